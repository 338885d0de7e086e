import numpy as np
import polars as pl
import pytest

import weighup as wu

DAY_ONE = np.datetime64("2023-01-01")


@pytest.fixture(scope="module")
def book():
    """Simulated customers, their repayments and one loan each. Lateness and low pay are risks."""
    random = np.random.default_rng(0)
    count = 1500
    income, habit = random.normal(size=(2, count))
    customers = pl.DataFrame(
        {
            "customer": np.arange(count) + 1000,
            "income": income,
            "plan": random.choice(["a", "b"], count),
        }
    )
    who = random.integers(0, count, 12 * count)
    repayments = pl.DataFrame(
        {
            "customer": (who + 1000).astype(float),
            "paid_on": DAY_ONE + random.integers(0, 500, len(who)),
            "days_late": (5 + 3 * habit[who] + random.normal(size=len(who))).round(1),
        }
    )
    hours = random.integers(250 * 24, 500 * 24, count).astype("timedelta64[h]")
    is_bad = 2 * habit - 2 * income + random.logistic(size=count) > 1
    loans = pl.DataFrame(
        {
            "customer": customers["customer"].cast(str),
            "applied": (DAY_ONE + hours).astype("datetime64[us]"),
            "amount": random.lognormal(6, 0.5, count).round(),
            "risk": np.where(is_bad, "bad", "good"),
        }
    )
    return loans, customers, repayments


@pytest.fixture(scope="module")
def joins(book):
    _, customers, repayments = book
    return [
        wu.Join(customers, on="customer"),
        wu.Join(repayments, "customer", "paid_on", "repayments"),
    ]


@pytest.fixture(scope="module")
def advisor(book, joins):
    costs = {"approve": {"good": 0, "bad": 3}, "decline": {"good": 1, "bad": 0}}
    return wu.fit(book[0], "risk", costs, time="applied", join=joins, model="additive")


def fit_with(cases, join, **options):
    return wu.fit(cases, "risk", join=join, model="linear", **options)


def test_both_tables_are_learned_from_and_no_case_is_multiplied(advisor, book):
    assert advisor.summary.rows == len(book[0])
    strongest = sorted(advisor.summary.effects, key=lambda effect: -effect.importance)
    assert {"income", "days_late"} <= {
        word for each in strongest[:3] for word in each.column.split()
    }
    assert advisor.summary.assessment.accuracy.skill.low > 0.25


def test_a_row_of_the_case_s_own_day_or_later_does_not_count(advisor, book, joins):
    loans, customers, repayments = book
    applied = loans.select(pl.col("customer").cast(float), day=pl.col("applied").dt.date())
    before = repayments.join(applied, on="customer").filter(pl.col("paid_on") < pl.col("day"))
    found = advisor.derive(loans, join=[customers, before], allow_shift=True)
    assert found.equals(advisor.derive(loans, join=joins))


def test_single_cases_are_decided_as_a_table_is_and_new_rows_count(advisor, book, joins):
    loans, customers, repayments = book
    loans = loans.with_columns(pl.col("applied").dt.to_string("%F %T"))
    past = advisor.load_past(join=[customers, repayments.tail(-200)])
    for row in repayments.head(200).to_dicts():
        past.add_row(row, join=1)
    expected = advisor.decide(loans, join=joins).head(100)
    found = [advisor.decide_one(case, past=past, reasons=3) for case in loans.head(100).to_dicts()]
    assert [each["p_bad"] for each in found] == pytest.approx(expected["p_bad"].to_list())
    assert [each["reasons"] for each in found] == expected["reasons"].to_list()


def test_the_tables_must_be_given_again_in_their_order(advisor, book, joins):
    with pytest.raises(wu.InputError, match="TABLE on customer at paid_on"):
        advisor.decide(book[0])
    with pytest.raises(wu.InputError, match="order"):
        advisor.decide(book[0], join=joins[::-1])


def test_a_joined_table_that_is_out_of_date_is_refused(advisor, book):
    loans, customers, repayments = book
    old = repayments.filter(pl.col("paid_on") < pl.date(2024, 3, 1))
    with pytest.raises(wu.InputError, match="ends at 2024-02-29"):
        advisor.decide(loans, join=[customers, old])


def test_unmatched_cases_are_counted_and_keys_that_disagree_are_blank(book):
    loans, customers, _ = book
    twice = pl.concat(
        [customers.head(-30), customers.head(2), customers[2:3].with_columns(income=9.0)]
    )
    advisor = fit_with(loans, wu.Join(twice, "customer"))
    assert "30 of 1,500 cases have no customer" in repr(advisor)
    assert "the rows of 1 key disagree" in repr(advisor)
    found = advisor.derive(loans.head(4), join=twice)
    assert found["income"].is_null().to_list() == [False, False, True, False]
    assert found["plan"].equals(customers["plan"].head(4))


def test_keys_that_never_match_are_refused(book):
    loans, customers, _ = book
    with pytest.raises(wu.InputError, match="No case's customer is in"):
        fit_with(loans, wu.Join(customers.with_columns(-pl.col("customer")), "customer"))


def test_a_dated_table_is_not_joined_blindly(book):
    loans, customers, repayments = book
    with pytest.raises(wu.InputError, match="on customer at paid_on"):
        fit_with(loans, wu.Join(repayments, "customer"))
    reviewed = customers.with_columns(reviewed=pl.date(2025, 1, 1))
    with pytest.raises(wu.InputError, match="'reviewed' is later than the case"):
        fit_with(loans, wu.Join(reviewed, "customer"))
    advisor = fit_with(loans, wu.Join(repayments, "customer", at=False))
    assert "this customer's mean days_late in table 1" in advisor.model.column_names


def test_the_leak_guards_apply_to_a_table_without_times(book):
    loans, customers, repayments = book
    is_bad = (
        pl.col("customer").cast(int).is_in(loans.filter(risk="bad")["customer"].cast(int).to_list())
    )
    undated = repayments.drop("paid_on")
    with pytest.raises(wu.InputError, match="look added after the outcome"):
        fit_with(loans, wu.Join(undated.filter(is_bad), "customer"))
    fees = undated.with_columns(fee=is_bad * pl.col("days_late").abs())
    written_off = customers.with_columns(written_off=is_bad * 100.0)
    advisor = fit_with(loans, [wu.Join(fees, "customer"), wu.Join(written_off, "customer")])
    assert not any("fee" in name or "written_off" in name for name in advisor.model.column_names)
    assert "Set aside 'fee'" in repr(advisor)


class TestCellsFilledInLater:
    @pytest.fixture(scope="class")
    @staticmethod
    def repayments(book):
        """With whether the customer's loan went bad in the end."""
        loans, _, repayments = book
        risks = loans.select(pl.col("customer").cast(float), went_bad=pl.col("risk") == "bad")
        return repayments.join(risks, on="customer", maintain_order="left")

    @staticmethod
    def columns_read(advisor):
        (aggregation,) = advisor.model.history.aggregations
        return {quantity.column for quantity in aggregation.quantities}

    def test_a_column_that_gives_the_outcome_away_is_set_aside(self, book, repayments):
        join = wu.Join(repayments, "customer", "paid_on")
        advisor = fit_with(book[0], join)
        assert self.columns_read(advisor) == {"days_late"}
        assert "Set aside 'went_bad'" in repr(advisor)
        assert "went_bad" in self.columns_read(fit_with(book[0], join, keep="went_bad"))

    @pytest.mark.parametrize("waiting", [None, "Pending"])
    def test_a_column_that_the_newest_rows_lack_is_set_aside(self, book, repayments, waiting):
        """It is too noisy to give the outcome away."""
        is_wrong = pl.col("customer") % 5 == 0
        verdict = (
            pl.when(pl.col("went_bad") ^ is_wrong).then(pl.lit("lost")).otherwise(pl.lit("paid"))
        )
        is_old = pl.col("paid_on") < pl.date(2024, 4, 1)
        table = repayments.with_columns(
            verdict=pl.when(is_old).then(verdict).otherwise(pl.lit(waiting))
        ).drop("went_bad")
        advisor = fit_with(book[0], wu.Join(table, "customer", "paid_on"))
        assert self.columns_read(advisor) == {"days_late"}
        assert "Set aside 'verdict'" in repr(advisor)

    def test_rows_that_were_finished_after_a_case_are_refused(self, book):
        loans, _, repayments = book
        later = pl.col("paid_on") + pl.duration(days=10)
        table = repayments.with_columns(cleared=later, next_due=later)
        pairs = table.join(loans.with_columns(pl.col("customer").cast(float)), on="customer")
        day = pl.col("applied").dt.date()
        overtaken = pairs.filter(pl.col("paid_on") < day, pl.col("cleared") > day)
        share = overtaken["customer"].n_unique() / len(loans)
        with pytest.raises(wu.InputError, match=f"{share:.0%} of the cases .* 'cleared' is later"):
            fit_with(loans, wu.Join(table, "customer", "paid_on"))
        finished = fit_with(loans, wu.Join(table, "customer", "cleared"))
        assert self.columns_read(finished) == {"days_late"}
        # Without the date, what was filled in on it would still leak.
        join = wu.Join(table, "customer", "paid_on")
        assert not self.columns_read(fit_with(loans, join, drop="cleared"))
        vouched_for = fit_with(loans, join, drop="cleared", keep="days_late")
        assert self.columns_read(vouched_for) == {"days_late"}

    def test_rows_that_come_in_time_may_tell_the_outcome(self, book, repayments):
        warnings = repayments.filter("went_bad").drop("went_bad")
        advisor = fit_with(book[0], wu.Join(warnings, "customer", "paid_on"))
        assert "Set aside 'days_late'" not in repr(advisor)
        assert advisor.summary.assessment.accuracy.skill.low > 0.5


def test_a_column_with_the_target_s_name_is_not_left_out_in_silence(book):
    loans, _, repayments = book
    join = wu.Join(repayments.rename({"days_late": "risk"}), "customer", "paid_on")
    assert "'risk' of table 1 has the target's name" in repr(fit_with(loans, join))


def test_a_calendar_is_looked_up_however_each_table_writes_its_dates(book):
    days = pl.Series("day", DAY_ONE + np.arange(500))
    calendar = pl.DataFrame({"day": days.cast(pl.Datetime), "heat": np.arange(500.0) % 37})
    loans = book[0].select("amount", "risk", day=pl.col("applied").dt.to_string("%d/%m/%Y"))
    advisor = fit_with(loans, wu.Join(calendar, "day"))
    case = {"amount": 400, "day": "01/02/2023"}  # the first of February, as the fit's were written
    assert advisor.derive(pl.DataFrame([case]), join=calendar)["heat"].item() == 31
    assert advisor.load_past(join=calendar).describe(case) == {"heat": 31}


def test_a_joined_column_can_be_dropped(book, joins):
    advisor = fit_with(book[0], joins, drop=["income", "days_late"])
    assert not any("income" in name or "late" in name for name in advisor.model.column_names)


def test_one_snapshot_of_nothing_but_keys_is_tested_at_random(book, joins):
    snapshot = book[0].select("customer", "risk", cutoff=pl.date(2024, 1, 1))
    advisor = fit_with(snapshot, joins[1], time="cutoff")
    assert advisor.summary.time is None
    assert advisor.summary.assessment.beats_constant


def test_the_command_line_joins_files_by_their_own_names_and_spelling(book, tmp_path, monkeypatch):
    from weighup.cli.main import main

    loans, customers, repayments = book
    monkeypatch.chdir(tmp_path)
    loans.write_csv("loans.csv")
    customers.rename({"customer": "id"}).write_csv("people.csv", separator=";", decimal_comma=True)
    repayments.write_parquet("paid.parquet")
    joins = ["--join", "people.csv on customer=id", "--join", "paid.parquet on customer at paid_on"]

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["weighup", *arguments, *joins])
        with pytest.raises(SystemExit) as stop:
            raise SystemExit(main())
        return stop.value.code or 0

    assert (
        run("fit", "loans.csv", "--target", "risk", "--model", "linear", "--out", "m.weighup") == 0
    )
    assert run("predict", "m.weighup", "loans.csv", "--out", "p.csv") == 0
    expected = wu.load("m.weighup").predict(loans, join=["people.csv", repayments])
    assert pl.read_csv("p.csv")["p_bad"].to_list() == pytest.approx(
        expected["p_bad"].to_list(), abs=1e-5
    )
    assert run("predict", "m.weighup", "loans.csv", "--out", "paid.parquet") != 0
    assert pl.read_parquet("paid.parquet").equals(repayments)
