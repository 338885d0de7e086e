"""Rows that a model has seen, and outcomes that are not all in. The tables are simulated."""

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run
from weighup.guards import seen_rows


@pytest.fixture(scope="module")
def book(simulate_loans):
    return simulate_loans(9000, seed=11).drop("chance")


@pytest.fixture(scope="module")
def lender(book, loan_costs):
    return wu.fit(book[:3000], "risk", loan_costs, model="linear")


REPEATS = {
    "the same": lambda book: book[:3000],
    "shuffled, without IDs": lambda book: (
        book[:3000].drop("loan_id").sample(3000, shuffle=True, seed=0)
    ),
    "a part": lambda book: book[1000:1600],
    "as text": lambda book: book[:2500].cast(pl.String),
    "mixed with new rows": lambda book: book[:5000].sample(5000, shuffle=True, seed=0),
}


@pytest.mark.parametrize("repeat", REPEATS.values(), ids=REPEATS)
@pytest.mark.parametrize("use", ["evaluate", "update"])
def test_learned_rows_are_refused(lender, book, repeat, use):
    with pytest.raises(wu.InputError, match="largely repeats"):
        getattr(lender, use)(repeat(book), allow_shift=True)


def test_the_user_can_overrule_it(lender, book, tmp_path):
    wu.save(lender, model := tmp_path / "model")
    book[:3000].write_csv(path := tmp_path / "past.csv")
    assert run(["evaluate", str(model), str(path)]) == 2
    assert run(["evaluate", str(model), str(path), "--allow-seen"]) == 0


def test_of_an_export_that_has_grown_only_the_new_rows_count(simulate_loans, loan_costs):
    book = simulate_loans(30_000, seed=11).drop("chance")
    lender = wu.fit(book[:10_000], "risk", loan_costs, model="linear")
    grown = book[:20_000]
    result = lender.evaluate(grown)
    assert 9500 < result.rows <= 10_000
    assert result == lender.evaluate(grown, allow_shift=True)
    assert result.cost_per_case == lender.evaluate(grown.tail(result.rows)).cost_per_case
    assert "learned from" in str(result)
    updated = lender.update(grown)
    assert updated.summary.rows_added == result.rows
    assert 9400 < updated.update(book).summary.rows_added - result.rows <= 10_000


def test_a_small_table_is_recognised_whole(lender, book):
    updated = lender.update(book[3000:3040])
    with pytest.raises(wu.InputError, match="largely repeats"):
        updated.update(book[3000:3040].reverse())


def test_new_rows_are_never_taken_for_old(lender, simulate_loans):
    batch = lender.model.read(simulate_loans(100_000, seed=12))
    y, (sketch,) = lender.outcome.read(batch.table), lender.model.sketches
    for size in (50, 500, 5000, 100_000):
        for start in range(0, min(20 * size, 100_000), size):
            assert not len(sketch.learned_rows(batch, y, np.arange(start, start + size)))


@pytest.mark.parametrize("levels", [3, 8, 14, 25])
def test_chance_repeats_in_a_coarse_table_do_not_count(levels):
    def answers(seed):
        cells = np.random.default_rng(seed).integers(0, levels, (4, 3000))
        return {"a": cells[0], "b": cells[1], "c": cells[2], "y": cells[3] > cells[0]}

    advisor = wu.fit(answers(0), "y", model="linear")
    assert advisor.evaluate(answers(1)).rows == 3000
    with pytest.raises(wu.InputError, match="largely repeats"):
        advisor.evaluate(answers(0))


def test_the_sketch_cannot_tell_whether_one_row_was_learned(lender, book):
    (sketch,), batch = lender.model.sketches, lender.model.read(book)
    hashes = seen_rows._hashes(batch, lender.outcome.read(batch.table), sketch.levels)
    buckets, signs = seen_rows._buckets_and_signs(hashes, 8 * len(sketch.bits))
    agrees = np.unpackbits(sketch.bits)[buckets] == signs
    assert agrees[:3000].mean() == pytest.approx(0.5 + seen_rows._LIFT, abs=0.025)
    assert agrees[3000:].mean() == pytest.approx(0.5, abs=0.025)


ROW = pl.int_range(pl.len())
UNRIPE = {
    "a third reported": pl.when(ROW % 3 == 0).then("risk").otherwise(pl.lit("good")),
    "none reported": pl.lit("good"),
    "only the bad": pl.lit("bad"),
}


@pytest.mark.parametrize("risk", UNRIPE.values(), ids=UNRIPE)
def test_an_update_with_missing_outcomes_is_refused(lender, book, risk):
    month = book[3000:3400].with_columns(risk=risk)
    with pytest.raises(wu.InputError, match=r"not all in yet.*allow_shift=True"):
        lender.update(month)
    assert lender.update(month, allow_shift=True).summary.rows_added == 400


def test_an_update_whose_newest_rows_are_unripe_is_refused(book):
    dated = book.with_columns(issued=(19_000 + ROW // 10).cast(pl.Date))
    advisor, later = wu.fit(dated[:3000], "risk", model="linear"), dated[3000:]
    unripe = later.with_columns(risk=pl.when(ROW < 5000).then("risk").otherwise(pl.lit("good")))
    with pytest.raises(wu.InputError, match="newest fifth"):
        advisor.update(unripe)
    assert advisor.update(later).summary.rows_added == 6000


@pytest.mark.parametrize("outcome", ["count", "number"])
def test_claims_that_are_not_yet_made_are_refused(outcome):
    def policies(seed, reported):
        random = np.random.default_rng(seed)
        miles = random.random(3000)
        return {"miles": miles, "claims": random.poisson(reported * (0.2 + miles))}

    advisor = wu.fit(policies(0, 1), "claims", outcome=outcome, model="linear")
    assert advisor.update(policies(1, 1)).summary.rows_added == 3000
    with pytest.raises(wu.InputError, match="claims averages"):
        advisor.update(policies(1, 0.3))


def test_safer_cases_and_small_batches_are_welcome(lender, book):
    safest = book[3000:].top_k(1000, by="income")
    assert lender.update(safest, allow_shift=False).summary.rows_added == 1000
    assert lender.update(book[3000:].filter(risk="good").head(4)).summary.rows_added == 4
