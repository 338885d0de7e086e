"""`--history` and `--known-after`, from the fit to every command that follows it."""

import json
import zipfile
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

import weighup as wu
from weighup.data import pieces

AT = pl.col("at")


@pytest.fixture(scope="module")
def plain_advisor(earlier, card_costs):
    return wu.fit(earlier, "fraud", card_costs, model="additive", drop="terminal")


def test_a_history_finds_what_no_single_row_shows(card_advisor, plain_advisor, earlier, later):
    is_fraud = later["fraud"] == "yes"
    found = average_precision_score(is_fraud, card_advisor.predict(later, past=earlier)["p_yes"])
    assert (
        found > 0.7 > 0.4 > average_precision_score(is_fraud, plain_advisor.predict(later)["p_yes"])
    )


def test_a_fit_says_when_a_repeating_key_and_a_time_go_unused(plain_advisor, card_advisor):
    assert "history='card'" in repr(plain_advisor)
    assert "history=" not in repr(card_advisor)


def test_the_key_is_neither_the_group_nor_an_input(card_advisor, plain_advisor):
    assert plain_advisor.summary.group == "card"
    assert card_advisor.summary.group is None
    assert not {"card", "terminal"} & set(card_advisor.model.column_names)


def test_reasons_are_in_plain_words(card_advisor, earlier, today):
    reasons = card_advisor.decide(today, past=earlier).filter(action="block")["reasons"]
    assert reasons.str.contains(r"amount is [\d.]+ times this card's \d+-day mean \(yes ").any()


def test_the_file_holds_the_recipe_and_nobody_s_history(card_advisor, earlier, today, tmp_path):
    wu.save(card_advisor, path := tmp_path / "cards.weighup")
    with zipfile.ZipFile(path) as archive:
        assert not any(b"T-1" in archive.read(name) for name in archive.namelist())
    expected = card_advisor.decide(today, past=earlier)
    assert wu.load(path).decide(today, past=earlier).equals(expected)


def test_a_past_that_holds_the_cases_and_later_rows_changes_nothing(
    card_advisor, payments, earlier, today
):
    assert card_advisor.decide(today, past=payments).equals(
        card_advisor.decide(today, past=earlier)
    )


def test_outcomes_among_the_cases_count_only_once_they_are_known(card_advisor, earlier, later):
    newest = later["at"].max() - pl.duration(days=3) < AT
    flipped = later.with_columns(fraud=pl.when(newest).then(pl.lit("yes")).otherwise("fraud"))
    assert card_advisor.derive(flipped, past=earlier).equals(
        card_advisor.derive(later, past=earlier)
    )


def test_files_in_pieces_and_in_any_spelling_give_the_frame_s_answers(
    card_advisor, earlier, today, tmp_path, monkeypatch
):
    expected = card_advisor.predict(today, past=earlier)["p_yes"]
    spelt = earlier.reverse().with_columns(
        AT.dt.to_string("%d/%m/%Y %H:%M:%S"),
        pl.col("card") * 1.0,
        pl.col("terminal").str.to_lowercase(),
    )
    spelt.write_csv(tmp_path / "past.csv")
    today.write_csv(tmp_path / "today.csv")
    monkeypatch.setattr(pieces, "BYTES", 100_000)
    found = card_advisor.predict(tmp_path / "today.csv", past=tmp_path / "past.csv")
    assert found["p_yes"].to_list() == pytest.approx(expected.to_list())


def test_a_cluster_gives_the_same_features_and_answers(card_advisor, earlier, later):
    import dask.dataframe as dd
    from distributed import Client

    expected = card_advisor.predict(later, past=earlier)["p_yes"].to_list()
    cases, past = (dd.from_pandas(each.to_pandas(), npartitions=3) for each in (later, earlier))
    with Client(
        processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None
    ) as client:
        found = card_advisor.predict(cases, past=past, scheduler=client)
        keys = ["card", "terminal"]
        fitted = wu.fit(
            past, "fraud", history=keys, known_after="3d", model="linear", scheduler=client
        )
    assert fitted.derive(later, past=earlier).equals(card_advisor.derive(later, past=earlier))
    assert list(found["p_yes"]) == pytest.approx(expected)


def test_outcomes_are_no_inputs_unless_their_delay_is_given(earlier):
    advisor = wu.fit(earlier.head(2000), "fraud", history="terminal", model="linear")
    assert not any("fraud" in name for name in advisor.model.column_names)
    assert "known_after=" in repr(advisor)


def test_a_leak_or_a_hidden_column_is_not_aggregated_either(earlier):
    table = earlier.head(3000).with_columns(
        refund=pl.col("amount") * (pl.col("fraud") == "yes"), age=pl.col("amount") + 1, fee="amount"
    )
    advisor = wu.fit(table, "fraud", history="terminal", protect="age", drop="fee", model="linear")
    read = {each.column for part in advisor.model.history.aggregations for each in part.quantities}
    assert read <= {"amount"}


def test_with_dates_alone_no_row_of_the_same_day_counts(earlier, today):
    advisor = wu.fit(earlier.with_columns(AT.dt.date()), "fraud", history="card", model="linear")
    timed = advisor.derive(today, past=earlier)
    assert timed.equals(advisor.derive(today.with_columns(AT.dt.date()), past=earlier))


def test_a_history_goes_with_an_action(earlier, today):
    random = np.random.default_rng(0)
    checked = random.random(len(earlier)) < 0.5
    table = earlier.with_columns(
        step=np.where(checked, "check", "pass"),
        lost=(earlier["fraud"] == "yes").to_numpy() & ~checked,
    ).drop("fraud")
    costs = {"pass": {"false": 0, "true": 20}, "check": {"false": 1, "true": 21}}
    advisor = wu.fit(
        table, "lost", costs, action="step", history="card", known_after="3d", model="additive"
    )
    assert set(advisor.decide(today, past=table)["action"]) == {"pass", "check"}


class TestKnownAfter:
    @pytest.fixture(scope="class")
    @staticmethod
    def loans():
        """Simulated. A fifth go bad, which shows after 30 days, so the newest all look good."""
        random = np.random.default_rng(0)
        day = np.sort(random.integers(0, 150, 6000))
        is_bad = (random.random(6000) < 0.2) & (day <= 149 - 30)
        return pl.DataFrame(
            {
                "issued": np.datetime64("2024-01-01") + day,
                "income": random.normal(size=6000),
                "risk": np.where(is_bad, "bad", "good"),
            }
        )

    @pytest.fixture(scope="class")
    @staticmethod
    def advisor(loans):
        return wu.fit(
            loans.head(4000), "risk", known_after="30d", as_of="2024-06-01", model="linear"
        )

    def test_unripe_rows_do_not_train(self, loans):
        advisor = wu.fit(loans, "risk", known_after="30d", model="linear")
        assert advisor.summary.rows == (loans["issued"] <= datetime(2024, 4, 29)).sum()
        assert advisor.predict(loans)["p_bad"].mean() == pytest.approx(0.2, abs=0.025)

    def test_as_of_says_that_the_outcomes_were_recorded_later(self, advisor):
        assert advisor.summary.rows == 4000

    def test_unripe_rows_neither_test_nor_update(self, advisor, loans):
        new = loans.tail(2000)
        ripe = (new["issued"] <= datetime(2024, 4, 29)).sum()
        assert advisor.evaluate(new).rows == advisor.update(new).summary.rows_added == ripe

    def test_a_table_shorter_than_the_delay_needs_to_say_when_it_was_written(self, advisor, loans):
        """So few good loans are no surprise, and one of them has no date."""
        unripe = loans.tail(8).with_columns(pl.col("issued").shift(1))
        for use in (advisor.evaluate, advisor.update):
            with pytest.raises(wu.InputError, match=r"takes 30 days to be known.*as_of="):
                use(unripe)
        assert advisor.evaluate(loans[4000:4600], as_of="2024-05-29").rows == 600

    def test_months_written_as_numbers_are_refused_as_they_jump_each_year(self, loans):
        months = loans.with_columns(pl.col("issued").dt.to_string("%Y%m").cast(int))
        with pytest.raises(wu.InputError, match="as 202401 does"):
            wu.fit(months, "risk", time="issued", known_after=1)

    def test_numpy_s_months_are_the_calendar_s(self, loans):
        advisor = wu.fit(loans, "risk", known_after=np.timedelta64(1, "M"), model="linear")
        assert advisor.summary.rows == (loans["issued"] <= datetime(2024, 4, 29)).sum()

    def test_the_forward_test_leaves_the_gap(self, loans):
        with pytest.raises(wu.InputError, match="none to test on"):
            wu.fit(loans.head(1000), "risk", known_after="30d", as_of="2025-01-01", model="linear")


def test_learned_rows_are_recognised_whatever_their_past(card_advisor, earlier, later):
    with pytest.raises(wu.InputError, match="largely repeats"):
        card_advisor.evaluate(earlier[3000:6000], past=earlier.gather_every(2), allow_shift=True)
    assert card_advisor.evaluate(later, past=earlier).saving_per_case.low > 0


def test_an_update_and_a_report_take_the_past(card_advisor, earlier, later, tmp_path):
    updated = card_advisor.update(later, past=earlier)
    assert (
        updated.summary.rows_added
        == (later["at"] <= later["at"].max() - np.timedelta64(3, "D").item()).sum()
    )
    wu.report(card_advisor, tmp_path / "page.html", later, past=earlier)
    assert "this card" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"history": "card", "time": "none"}, "Name that column with time="),
        ({"history": "at"}, "both name 'at'"),
        ({"history": "number"}, "occurs twice"),
        ({"history": "card", "known_after": "1y"}, "has none so old"),
        ({"as_of": "2024-05-01"}, "needs known_after="),
    ],
)
def test_options_that_make_no_sense_are_refused(earlier, options, message):
    with pytest.raises(wu.InputError, match=message):
        wu.fit(earlier.head(500).with_row_index("number"), "fraud", **options)


def test_a_past_for_a_model_without_a_history_is_refused(plain_advisor, earlier, today):
    with pytest.raises(wu.InputError, match="cannot use past="):
        plain_advisor.decide(today, past=earlier)


def test_json_lines_bring_cases_and_late_outcomes(card_advisor, earlier, today):
    from weighup.advisor.deciding.json_lines import answers

    first, second = today.head(2).to_dicts()
    sent = [first, {"late_outcome": first | {"fraud": "yes"}}, second]
    lines = [json.dumps(each, default=str).encode() for each in sent]
    found = list(answers(card_advisor._decider, lines, 0, True, card_advisor.load_past(earlier)))
    assert found[1] == {"row": 2, "added": "late_outcome"}
    expected = card_advisor.predict(today.head(2), past=earlier)["p_yes"].to_list()
    assert [found[0]["p_yes"], found[2]["p_yes"]] == pytest.approx(expected)


def test_a_count_that_grows_with_the_log_gives_the_odds_no_trend(simulate_payments):
    """The newest frauds have not been reported, and nobody said so with --known-after."""
    log = simulate_payments(6000)
    is_fraud = np.random.default_rng(1).random(6000) < np.linspace(0.4, 0, 6000)
    log = log.with_columns(fraud=is_fraud)
    advisor = wu.fit(log, "fraud", history="card", model="additive")
    newest = advisor.predict(log.tail(300), past=log, allow_shift=True)["p_true"]
    assert newest.mean() > 0.16  # with the trend it would be near 0.01


def test_a_level_that_only_one_card_has_is_not_stored(earlier):
    table = earlier.head(3000).with_columns(street="road " + pl.col("card").cast(str).str.reverse())
    advisor = wu.fit(table, "fraud", history="card", kinds={"street": "category"}, model="linear")
    assert not any(column.level_count > 100 for column in advisor.columns)


def test_the_forward_test_of_an_action_leaves_the_gap_too(earlier):
    table = earlier.head(1500).with_columns(step=np.resize(["check", "pass"], 1500))
    with pytest.raises(wu.InputError, match="none to test on"):
        wu.fit(table, "fraud", action="step", known_after="20d", as_of="2025-01-01", model="linear")
