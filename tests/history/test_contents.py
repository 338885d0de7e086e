"""A past whose rows are all there, but are not as the fit's were."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.history.contents import Contents


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda past: pl.concat([past, past.tail(700)]), "would count twice"),
        (lambda past: past.with_columns(amount=None), "'amount' is blank or unreadable in 100%"),
        (lambda past: past.with_columns(amount=pl.lit("hidden")), "'amount' is blank or unread"),
    ],
)
def test_a_spoilt_past_is_refused(card_advisor, earlier, today, spoil, message):
    with pytest.raises(wu.InputError, match=message):
        card_advisor.decide(today.head(3), past=spoil(earlier))
    with pytest.raises(wu.InputError, match=message):
        card_advisor.load_past(spoil(earlier))


def test_copies_are_found_across_the_pieces_of_a_large_table():
    random = np.random.default_rng(0)
    codes, times = random.integers(0, 1000, 90_000), random.integers(0, 10**7, 90_000) * 1.0
    values = random.normal(size=(1, 90_000))
    parts = [slice(0, 50_000), slice(40_000, 90_000)]
    contents = Contents.joined([Contents.of(codes[k], times[k], values[:, k]) for k in parts])
    assert contents.repeated_share == pytest.approx(0.1, abs=0.025)


def test_a_past_in_single_precision_still_has_the_very_cases(
    card_advisor, payments, earlier, today
):
    stored = payments.cast({"amount": pl.Float32})
    expected = card_advisor.derive(today, past=earlier).to_numpy()
    found = card_advisor.derive(today, past=stored).to_numpy()
    np.testing.assert_allclose(found, expected, rtol=1e-4)

    past = card_advisor.load_past(stored)
    for case in today.head(-1).to_dicts():
        past.add(case)
    last = past.describe(today.row(-1, named=True))
    np.testing.assert_allclose(list(last.values()), expected[-1], rtol=1e-4)


def test_a_message_says_which_frame_is_at_fault(card_advisor, earlier, today):
    with pytest.raises(wu.InputError, match="the past has no column 'amount'"):
        card_advisor.decide(today, past=earlier.drop("amount"))


def test_monitor_has_the_waiver_that_the_refusal_names(card_advisor, earlier, today):
    doubled = pl.concat([earlier, earlier.tail(700)])
    with pytest.raises(wu.InputError, match="allow_shift=True"):
        wu.monitor(card_advisor, today, past=doubled)
    assert wu.monitor(card_advisor, today, past=doubled, allow_shift=True).rows == len(today)


def test_one_key_s_rows_may_lack_a_column_that_is_often_blank(card_advisor):
    own = card_advisor.model.history.aggregations[0]
    own = replace(own, filled=[0.7] * len(own.quantities))
    blanks = np.full((len(own.quantities), 2000), np.nan)
    few, many = (
        Contents.of(np.zeros(n, int), np.arange(n) * 1.0, blanks[:, :n]) for n in (50, 2000)
    )
    assert few.problem(own, "the past") is None
    assert "against 30% at the fit" in many.problem(own, "the past")
