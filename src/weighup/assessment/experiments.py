"""Which of several options to adopt, from their successes and trials, and whether to test on.

The options' rates are independent, so the best one's cdf is the product of theirs. That gives each
option's chance of being best and its expected loss, E[best rate] − its own. More trials would move
each posterior mean by a known distribution, and the same product gives what they are worth.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from weighup.distributions.base import Numeric
from weighup.distributions.beta import Beta, Successes
from weighup.errors import InputError

MOST_OPTIONS = 100

_EXACT_TRIALS = 3000  # beyond these, a beta of the same mean and variance stands for the outcomes


@dataclass(frozen=True)
class Option:
    """`rate` is the share of successes, and `mean`, `low` and `high` the posterior's mean and 90%
    interval. `expected_loss` is per case: in successes, or in money if a success has a value."""

    name: str
    successes: int
    trials: int
    rate: float | None
    mode: float | None
    mean: float
    low: float
    high: float
    chance_best: float
    expected_loss: float


@dataclass(frozen=True)
class Comparison:
    """With a horizon, `horizon_loss` is the best option's expected loss over it, `more_trials` the
    best number of further trials for each option, and `more_trials_gain` their net worth."""

    options: list[Option]
    best: str
    horizon_loss: float | None = None
    more_trials: int | None = None
    more_trials_gain: float | None = None


def compare_options(
    results: Mapping[str, tuple[int, int]],
    value: float = 1.0,
    horizon: int | None = None,
    trial_cost: float = 0.0,
    prior: tuple[float, float] = (1, 1),
) -> Comparison:
    """Compare options given as name: (successes, trials).

    Parameters
    ----------
    results : Each option's successes and trials, by its name.
    value : What a success is worth. It is negative if a success is a bad thing.
    horizon : How many cases the choice will apply to. Further trials come out of those.
    trial_cost : What each further trial costs.
    prior : The two parameters of the beta prior on each option's rate.

    >>> comparison = compare_options({"old": (40, 100), "new": (50, 100)})
    >>> comparison.best, round(comparison.options[1].chance_best, 3)
    ('new', 0.921)
    """
    if not 2 <= len(results) <= MOST_OPTIONS:
        raise InputError(
            f"Give from 2 to {MOST_OPTIONS} options to compare, such as old=40/100 new=50/100."
        )
    if not (value and math.isfinite(value) and 0 <= trial_cost < math.inf) or (
        horizon is not None and not 0 < horizon < 2**53
    ):
        raise InputError(
            "The value must be a number other than 0, the horizon above 0, and a trial's cost 0 "
            "or more."
        )
    if trial_cost and horizon is None:
        raise InputError(
            "A trial's cost can only be weighed against a horizon. Give --horizon (horizon= in "
            "Python)."
        )
    successes, trials = np.array(list(results.values()), dtype=float).T
    posterior = Beta(*np.array(prior)).after(successes, trials)
    wanted = posterior if value > 0 else Beta(posterior.b, posterior.a)
    chances, top = _best_of(_grid(wanted, 2000), lambda points: wanted.cdf(points[:, None]).T)
    losses = abs(value) * (top - wanted.mean()).clip(0)
    best = int(wanted.mean().argmax())
    peaks = np.maximum(posterior.a - 1, 0), np.maximum(posterior.b - 1, 0)
    figures = zip(posterior.mean(), *posterior.interval(0.9), chances, losses, strict=True)
    options = [
        Option(
            str(name),
            int(s),
            int(n),
            float(s / n) if n else None,
            float(a / (a + b)) if a + b else None,
            *map(float, own),
        )
        for name, s, n, a, b, own in zip(results, successes, trials, *peaks, figures, strict=True)
    ]
    if horizon is None:
        return Comparison(options, options[best].name)
    more, gain = _best_further_trials(wanted, abs(value), horizon, trial_cost, top)
    return Comparison(options, options[best].name, float(horizon * losses[best]), more, gain)


def _grid(belief: Numeric, count: int) -> np.ndarray:
    levels = ndtr(np.linspace(-7.5, 7.5, max(count * 2 // len(belief), 200)))
    return np.unique(belief.quantiles(levels[None]))


def _best_of(
    points: np.ndarray, cdf: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, float]:
    """Each option's chance of being the largest, and the largest's mean, by Simpson's rule."""
    middles = (points[1:] + points[:-1]) / 2
    at_ends, at_middles = cdf(points), cdf(middles)
    ends, inner = at_ends.prod(axis=0), at_middles.prod(axis=0)
    top = points[-1] - np.diff(points) @ (ends[:-1] + 4 * inner + ends[1:]) / 6
    chances = (np.diff(at_ends) * inner / np.maximum(at_middles, 1e-300)).sum(axis=1)
    return chances / chances.sum(), float(top)


def expected_best_mean(rates: Beta, trials: int) -> float:
    """The expected largest posterior mean after so many more trials of each option."""
    size = rates.a + rates.b
    if trials > _EXACT_TRIALS:
        tighter = (size + 1) * (size + trials) / trials - 1
        means = Beta(rates.mean() * tighter, (1 - rates.mean()) * tighter)
        return _best_of(_grid(means, 200), lambda points: means.cdf(points[:, None]).T)[1]
    counts = np.arange(trials + 1)
    cumulative = np.exp(
        Successes(rates.a, rates.b, np.array(trials)).log_prob(counts[:, None])
    ).T.cumsum(axis=1)
    outcomes = (rates.a[:, None] + counts) / (size[:, None] + trials)
    points, below = np.unique(outcomes), 1.0
    for own, totals in zip(outcomes, cumulative, strict=True):
        below = below * np.append(0, totals / totals[-1])[np.searchsorted(own, points, "right")]
    return float(points @ np.diff(below, prepend=0))


def _best_further_trials(
    rates: Beta, value: float, horizon: int, trial_cost: float, top: float
) -> tuple[int, float]:
    options, means = len(rates), rates.mean()
    # Each round of trials forgoes some successes, and all rounds cannot cost more than certainty
    # gains.
    per_round = value * (means.max() - means).sum() + options * trial_cost
    most = min(horizon // options, horizon * value * (top - means.max()) / max(per_round, 1e-300))
    best, gain = 0, 0.0
    for trials in np.unique(np.geomspace(1, most, 40).astype(int)).tolist() if most >= 1 else ():
        net = (
            value * (horizon - options * trials) * (expected_best_mean(rates, trials) - means.max())
            - trials * per_round
        )
        if net > gain + 1e-12 * value * horizon:
            best, gain = trials, float(net)
    return best, gain
