"""Intervals for the next period, on simulated periods whose truth is known."""

import numpy as np
import pytest

from weighup.assessment.intervals import Foreseen, Sample

ROWS = 1000
PERIODS = np.arange(ROWS) // 200


def test_steady_periods_seldom_blow_an_interval_up():
    random, sample = np.random.default_rng(0), Sample(np.ones(ROWS), np.arange(ROWS), PERIODS)
    intervals = [sample.interval(random.normal(size=ROWS)) for _ in range(300)]
    widths = np.array([each.high - each.low for each in intervals]) / (2 * 1.645 / ROWS**0.5)
    assert np.mean([each.low <= 0 <= each.high for each in intervals]) > 0.9
    assert np.median(widths) < 2
    assert np.quantile(widths, 0.9) < 4.5


@pytest.mark.parametrize("kind", ["wandering", "swinging"])
def test_drift_is_seen_through_people_who_return_in_every_period(kind):
    random, people = np.random.default_rng(0), np.arange(ROWS) % 50
    held, widths = [], []
    sample = Sample(np.ones(ROWS), people, PERIODS)
    for _ in range(400):
        path = random.normal(0, 0.3, 6)
        path = path.cumsum() if kind == "wandering" else path
        values = random.normal(0, 2, 50)[people] + path[PERIODS] + random.normal(size=ROWS)
        interval = sample.interval(values)
        held.append(interval.low <= path[5] <= interval.high)
        widths.append(interval.high - interval.low)
    assert np.mean(held) > 0.88
    # Knowing the walk's true step, the interval would be this wide.
    assert np.median(widths) < 1.4 * 2 * 1.645 * np.sqrt(2**2 / 50 + 2.2 * 0.3**2)


@pytest.mark.parametrize("wave", range(5))
def test_a_wave_neither_hides_a_sure_saving_nor_promises_another_wave(wave):
    random, periods = np.random.default_rng(wave), np.arange(20_000) // 4000
    fraud = random.random(20_000) < np.where(periods == wave, 0.1, 0.004)
    blocked = random.random(20_000) < np.where(fraud, 0.9, 0.002)
    saved = blocked * np.where(fraud, 500.0, -30.0)
    interval = Sample(np.ones(20_000), np.arange(20_000), periods).saving(
        saved, 500.0 * fraud, None
    )
    in_a_quiet_period = 0.004 * 0.9 * 500 - 0.002 * 30
    assert 0 < interval.low < in_a_quiet_period


def test_a_saving_that_fades_is_not_called_sure():
    random = np.random.default_rng(0)
    fraud = random.random(ROWS) < 0.3
    blocked = random.random(ROWS) < np.where(
        fraud, np.array([1, 0.9, 0.7, 0.5, 0.25])[PERIODS], 0.1
    )
    saved = blocked * np.where(fraud, 1.0, -1.0)
    interval = Sample(np.ones(ROWS), np.arange(ROWS), PERIODS).saving(saved, 1.0 * fraud, None)
    assert interval.low < 0 < interval.value


def test_wild_periods_promise_no_more_than_one_case_can_save():
    random = np.random.default_rng(0)
    chance = np.array([0.9, 0.1, 0.95, 0.05, 0.9])[PERIODS]
    saved = np.where(random.random(ROWS) < chance, 1.0, -1.0)
    foreseen = Foreseen(
        np.tile([1.0, -1.0], (ROWS, 1)), np.ones((ROWS, 2)), np.full((ROWS, 2), 0.5)
    )
    interval = Sample(np.ones(ROWS), np.arange(ROWS), PERIODS).interval(saved, None, foreseen)
    assert (interval.low, interval.high) == (-1, 1)
