"""Noticing outcomes that are not all in yet, such as frauds that nobody has reported so far."""

import numpy as np

from weighup.distributions.base import Distribution
from weighup.outcomes.base import Outcome
from weighup.wording import amount, percent

#: An outcome that comes less than this share as often as expected is missing, and has not drifted.
_SHORTFALL = 0.6
#: Standard errors by which it must fall short. Chance does so about once in 4,000 times.
_SURE = 3.5
#: A run of updates in which a class was short ends when it reaches this share of its expectation.
_CAUGHT_UP = 0.7


def missing_outcomes(
    outcome: Outcome, y: np.ndarray, weight: np.ndarray, belief: Distribution
) -> str | None:
    """How new rows' outcomes fall short of what the model expects of those very rows, in words.

    `weight` counts cases.
    """
    if not outcome.labels:
        mean = belief.mean()
        if y.min() < 0 or not _falls_short(y, mean, belief.std() ** 2, weight):
            return None
        seen, expected = (np.average(each, weights=weight) for each in (y, mean))
        return (
            f"{outcome.name} averages {amount(seen, expected)}, where the model expects "
            f"{amount(expected)}"
        )
    chances = belief.mean()
    if (lone := only_outcome(outcome, y, weight, belief)) is not None:
        return lone
    happened = y[:, None] == np.arange(len(outcome.labels))
    seen, expected = (np.average(each, axis=0, weights=weight) for each in (happened, chances))
    # What is not yet reported is recorded as the usual outcome. A move between others is drift.
    usual, gainer = expected.argmax(), (seen - expected).argmax()
    for place, label in enumerate(outcome.labels):
        chance = chances[:, place]
        is_short = _falls_short(happened[:, place], chance, chance * (1 - chance), weight)
        if is_short and usual in (place, gainer):
            return (
                f"{percent(seen[place])} are {label!r}, where the model expects "
                f"{percent(expected[place])}"
            )
    return None


def surplus_outcome(
    outcome: Outcome, y: np.ndarray, weight: np.ndarray, belief: Distribution
) -> str | None:
    """Says so if a class is far commoner than expected, as when it becomes known the soonest."""
    for place, label in enumerate(outcome.labels):
        chance, happened = belief.mean()[:, place], y == place
        if _falls_short(chance, happened, chance * (1 - chance), weight):
            seen, expected = (np.average(each, weights=weight) for each in (happened, chance))
            return (
                f"many rows have no outcome, and of the others {percent(seen)} are {label!r}, "
                f"where the model expects {percent(expected)}"
            )
    return None


def shortfall_after(
    before: list[float], outcome: Outcome, y: np.ndarray, weight: np.ndarray, belief: Distribution
) -> list[float]:
    """The count of the class in focus, its expectation and its variance, over a run of updates.

    The run, which had reached `before`, ends when the class has caught up. It lets batches that
    are each too small to show anything be judged together. Of more than two classes, one may just
    have given way to another, so there is no run.
    """
    if len(outcome.labels) != 2:
        return []
    chance = belief.mean()[:, outcome.focus]
    totals = np.array([y == outcome.focus, chance, chance * (1 - chance)]) @ weight + (before or 0)
    return totals.tolist() if totals[0] < _CAUGHT_UP * totals[1] else []


def long_shortfall(outcome: Outcome, shortfall: list[float]) -> str | None:
    """Says so if the run of `shortfall_after` is beyond chance."""
    if not shortfall:
        return None
    seen, expected, variance = np.array(shortfall)[:, None]
    if not _falls_short(seen, expected, variance, np.ones(1)):
        return None
    return (
        f"{seen.item():,.0f} are {outcome.labels[outcome.focus]!r}, where the model expects "
        f"{expected.item():,.0f}"
    )


def only_outcome(
    outcome: Outcome, y: np.ndarray, weight: np.ndarray, belief: Distribution
) -> str | None:
    """Says so if all the rows have one class, and chance would do that less than once in 100."""
    if not outcome.labels or np.ptp(y):
        return None
    chances = belief.mean()[:, int(y[0])]
    if weight @ np.log(chances.clip(1e-300)) > np.log(0.01):
        return None
    return f"every outcome is {outcome.labels[int(y[0])]!r}"


def _falls_short(
    seen: np.ndarray, expected: np.ndarray, variance: np.ndarray, weight: np.ndarray
) -> bool:
    shortfall = weight @ (expected - seen)
    is_large = weight @ seen < _SHORTFALL * (weight @ expected)
    return bool(is_large and shortfall > _SURE * np.sqrt(weight @ variance))


def newest_rows(times: np.ndarray) -> np.ndarray:
    """Marks the latest fifth, whose outcomes have had the least time to come in."""
    return times >= np.quantile(times, 0.8, method="higher")


def unripe_caution(
    outcome: Outcome, y: np.ndarray, weight: np.ndarray, times: np.ndarray
) -> str | None:
    """Says so if the class in focus is far rarer among the newest of the training rows."""
    newest = newest_rows(times)
    if not outcome.labels or newest.all():
        return None
    happened = y == outcome.focus
    new, old = (np.average(happened[rows], weights=weight[rows]) for rows in (newest, ~newest))
    expected = np.full(newest.sum(), old)
    if not _falls_short(happened[newest], expected, expected * (1 - old), np.ones(len(expected))):
        return None
    return (
        f"The newest fifth of the cases are {percent(new)} {outcome.labels[outcome.focus]}, "
        f"against {percent(old)} before. If their outcomes are not all in yet, the chances are "
        "too low: leave those rows out."
    )
