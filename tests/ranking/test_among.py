import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import ndcg_score

import weighup as wu
from weighup.data import pieces

COSTS = {
    "actions": {"show": {"yes": "-margin", "no": 0}, "hide": 0},
    "capacity": {"show": "3 per search"},
}


def offers(seed, searches=400):
    """Simulated searches, whose rows are scattered. An offer that is cheap for its search sells."""
    random = np.random.default_rng(seed)
    search = np.repeat(np.arange(searches), 8)
    markup, stars = random.normal(size=len(search)), random.normal(size=len(search))
    chance = 1 / (1 + np.exp(1 + 2 * markup - 0.5 * stars))
    table = {
        "search": [f"trip {seed}-{each}" for each in search],
        "price": (random.uniform(100, 900, searches)[search] + 10 * markup).round(2),
        "stars": stars.round(2),
        "margin": random.integers(1, 20, len(search)),
        "booked": np.where(random.random(len(search)) < chance, "yes", "no"),
    }
    return pl.DataFrame(table)[random.permutation(len(search))]


@pytest.fixture(scope="module")
def advisor():
    return wu.fit(offers(0), "booked", COSTS, among="search")


@pytest.fixture(scope="module")
def new():
    return offers(1, 300)


def test_the_rivals_reveal_what_a_row_alone_does_not(advisor, new):
    alone = wu.fit(offers(0), "booked", group="search", model="additive")
    loss = advisor.evaluate(new).accuracy.log_loss
    assert loss < 0.85 * alone.evaluate(new).accuracy.log_loss
    assert "price less the rivals' mean" in advisor.derive(new).columns
    assert (advisor.summary.group, "search" in advisor.model.column_names) == ("search", False)


def test_ndcg_is_that_of_the_predictions(advisor, new):
    table = new.with_columns(advisor.predict(new)["p_yes"]).sort("search")
    gains = (table["booked"] == "yes").to_numpy().reshape(-1, 8)
    telling = gains.any(axis=1) & ~gains.all(axis=1)
    scores = table["p_yes"].to_numpy().reshape(-1, 8)
    result = advisor.evaluate(new)
    expected = ndcg_score(gains[telling], scores[telling], k=3)
    assert result.ranking.ndcg["3"].value == pytest.approx(expected)
    assert f"at 3 is {expected:.3f}" in repr(result)
    assert advisor.summary.assessment.ranking.ndcg["3"].value == pytest.approx(expected, abs=0.1)


def test_the_saving_leaves_out_what_any_three_would_earn(advisor, new):
    result = advisor.evaluate(new)
    earned = new["margin"] * (new["booked"] == "yes")
    shown = earned * (advisor.decide(new, reasons=0)["action"] == "show")
    assert result.best_constant_cost == pytest.approx(-3 / 8 * earned.mean())
    assert result.saving_per_case.value == pytest.approx(shown.mean() - 3 / 8 * earned.mean())
    assert result.saving_over["always hide"].value == pytest.approx(shown.mean())
    assert "for places filled at random" in repr(result)


def test_random_places_keep_to_the_rules_and_to_a_share(advisor, new):
    assert advisor.evaluate(new, COSTS | {"capacity": {"show": "10%"}}).best_constant == "hide"
    allowed = new.filter(pl.col("stars") >= 0)
    share = (3 / pl.len().over("search")).clip(upper_bound=1)
    earned = allowed.select(share * pl.col("margin") * (pl.col("booked") == "yes")).sum().item()
    result = advisor.evaluate(new, COSTS | {"forbid": {"show": "stars < 0"}})
    assert result.best_constant_cost == pytest.approx(-earned / len(new))


def test_a_model_that_knows_only_which_queries_sell_is_not_credited():
    """Its chances are good, but they are the same for all the rows of a search."""
    search = np.repeat(np.arange(200), 4)
    is_keen = search % 2 == 1
    booked = np.where(is_keen & (np.random.default_rng(0).random(800) < 0.7), "yes", "no")
    table = {"search": search, "keen": is_keen, "margin": np.full(800, 5), "booked": booked}
    fitted = wu.fit(table, "booked", COSTS, among="search", model="linear", keep="keen")
    assert fitted.summary.assessment.accuracy.skill.low > 0
    assert "no better than choosing at random within the capacities" in repr(fitted)
    assert "no better than a random order" in repr(fitted)


def test_a_clear_runner_up_is_hidden_with_confidence(advisor):
    prices = [470.0, 470.0, 470.0, 520.0, 530.0, 530.0, 530.0, 530.0]
    table = advisor.decide(
        {"search": ["a"] * 8, "price": prices, "stars": [0] * 8, "margin": [9] * 8}
    )
    assert table["action"].to_list() == ["show"] * 3 + ["hide"] * 5
    assert table["confidence"].min() == 1


def test_the_errors_and_the_rule_are_those_of_places(advisor, new):
    result = advisor.evaluate(new)
    shown, booked = advisor.decide(new, reasons=0)["action"] == "show", new["booked"] == "yes"
    assert result.rules[0].false_positive_rate == pytest.approx(shown.filter(~booked).mean())
    assert not any("%" in line for line in result.rule_in_words)  # no one threshold holds


def test_one_customers_searches_are_tested_together_unless_they_come_back(new):
    table = new.with_columns(customer=(pl.col("search").rank("dense") - 1) // 5)
    fitted = wu.fit(table, "booked", among="search", model="linear")
    assert fitted.summary.group == "customer"
    assert {"customer", "search"}.isdisjoint(fitted.model.column_names)
    kept = wu.fit(table, "booked", among="search", model="linear", keep="customer")
    assert (kept.summary.group, "customer" in kept.model.column_names) == ("search", True)
    rivals = new.with_columns(customer=pl.int_range(pl.len()) % 60)
    assert wu.fit(rivals, "booked", among="search", model="linear").summary.group == "search"


def test_a_comparison_is_found_among_many_columns(new):
    noise = np.random.default_rng(0).normal(size=(80, len(new)))
    wide = new.with_columns(pl.Series(f"x{k}", line) for k, line in enumerate(noise))
    wide = wide.with_columns(pl.col("price") + 10_000 * (pl.col("search").rank("dense") % 7))
    fitted = wu.fit(wide, "booked", among="search", model="linear")
    assert "price less the rivals' mean" in fitted.model.rivals.derived


def test_predict_ranks_by_the_chance(advisor, new):
    table = advisor.predict(new)
    by_chance = pl.col("p_yes").rank("ordinal", descending=True).over("search").cast(pl.Int64)
    assert table["search"].equals(new["search"])
    assert table.columns[:3] == ["search", "row", "rank"]
    assert table["rank"].to_list() == table.select(by_chance).to_series().to_list()


def test_the_places_go_to_the_first_three_which_save_most(advisor, new):
    table = advisor.decide(new)
    assert ((table["action"] == "show") == (table["rank"] <= 3)).all()
    rises = table.sort("search", "rank").select(pl.col("cost_show").diff().over("search"))
    assert rises.to_series().min() >= 0
    assert_frame_equal(advisor.advise(new).table, table)


def test_a_saved_model_answers_a_file_in_pieces_as_it_does_whole(
    advisor, new, tmp_path, monkeypatch
):
    whole = advisor.decide(new, reasons=0)
    new.write_csv(tmp_path / "new.csv")
    wu.save(advisor, tmp_path / "model")
    monkeypatch.setattr(pieces, "BYTES", 20_000)
    with pieces.open_pieces(tmp_path / "new.csv") as opened:
        assert len(opened.parts) > 2
    assert_frame_equal(wu.load(tmp_path / "model").decide(tmp_path / "new.csv", reasons=0), whole)


def test_one_query_and_a_row_without_rivals_are_decided(advisor, new):
    one = new.filter(search=new["search"][0])
    expected = advisor.decide(new).filter(search=new["search"][0])
    assert_frame_equal(advisor.decide(one).drop("row"), expected.drop("row"), abs_tol=1e-5)
    assert advisor.decide(one.head(1)).select("rank", "action").row(0) == (1, "show")
    assert advisor.decide(one.head(0)).is_empty()


def test_a_sample_holds_whole_queries(advisor, new):
    sampled = advisor.evaluate(new, sample_rows=1001)
    assert sampled.rows == 1000
    assert sum(sampled.actions["show"].values()) == pytest.approx(3 / 8)
    fitted = wu.fit(new, "booked", among="search", model="linear", sample_rows=1001)
    assert (fitted.summary.rows, "125 values of search" in repr(fitted)) == (1000, True)


def test_an_update_a_report_and_the_monitor_compare_rivals_too(advisor, new, tmp_path):
    before = advisor.evaluate(offers(2)).accuracy.log_loss
    assert advisor.update(new).evaluate(offers(2)).accuracy.log_loss < 1.03 * before
    wu.report(advisor, tmp_path / "page.html", new)
    assert "NDCG at 10" in (tmp_path / "page.html").read_text("utf-8")
    assert "2,400" in repr(wu.monitor(advisor, new))


def test_nothing_is_derived_from_a_dropped_or_bound_column(new):
    for option in ("drop", "protect", "decreasing"):
        fitted = wu.fit(new, "booked", among="search", model="additive", **{option: "price"})
        assert not any("price" in name for name in fitted.model.rivals.derived)


def test_graded_classes_are_ranked_by_their_numbers(new):
    grade = (pl.col("stars") + 2).round().clip(0, 3).cast(pl.Int64)
    table = new.with_columns(grade=grade).drop("booked")
    fitted = wu.fit(table, "grade", among="search", outcome="class", model="linear", keep="stars")
    assert fitted.summary.assessment.ranking.ndcg["10"].value > 0.98


def test_named_classes_are_not_ranked_upside_down(new):
    is_poor = pl.col("stars") + pl.col("margin") / 10 < 0
    table = new.select("search", "stars", label=pl.when(is_poor).then(pl.lit("irrelevant")))
    table = table.fill_null("relevant")
    ranks = wu.fit(table, "label", among="search", model="linear").predict(table)["rank"]
    assert table.filter(ranks == 1)["stars"].mean() > 1
    graded = table.with_columns(label=np.array(["poor", "fair", "good"])[new["margin"] % 3])
    with pytest.raises(wu.InputError, match="order="):
        wu.fit(graded, "label", among="search")


def test_a_date_is_tested_forward_and_a_history_can_be_compared(new):
    day = pl.date(2024, 1, 1) + pl.duration(days=pl.col("search").rank("dense"))
    table = new.with_columns(date=day, hotel=pl.int_range(pl.len()) % 200).drop("search")
    fitted = wu.fit(table, "booked", among="date", history="hotel", model="linear")
    assert (fitted.summary.time, fitted.summary.group) == ("date", None)
    ranks = fitted.predict(table, past=table)
    assert (ranks.group_by("date").agg(pl.col("rank").sum())["rank"] == 36).all()


def test_what_cannot_see_the_rivals_is_refused_by_name(advisor, new, tmp_path):
    with pytest.raises(wu.InputError, match="among='search'"):
        wu.export(advisor, tmp_path / "model.sql")
    with pytest.raises(wu.InputError, match="among='search'"):
        advisor.decide_one(new.row(0, named=True))
    for option in ("action", "duration", "weight"):
        with pytest.raises(wu.InputError, match=f"among= cannot be combined with {option}="):
            wu.fit(new, "booked", among="search", **{option: "margin"})
    with pytest.raises(wu.InputError, match="no column 'search'"):
        advisor.predict(new.drop("search"))
    with pytest.raises(wu.InputError, match="row 1, column 'search': the cell is blank"):
        advisor.predict(new.with_columns(pl.col("search").shift()))
    with pytest.raises(wu.InputError, match="no row has a rival"):
        wu.fit(new.with_row_index("n"), "booked", among="n")
    with pytest.raises(wu.InputError, match="Leave out group="):
        wu.fit(new, "booked", among="search", group="margin")
