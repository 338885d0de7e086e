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

from weighup.assessment.intervals import LEVEL
from weighup.distributions.base import Numeric
from weighup.distributions.beta import Beta, Successes, check_trials
from weighup.errors import InputError

MOST_OPTIONS = 100

_EXACT_TRIALS = 3000  # beyond these, a beta of the same mean and variance stands for the outcomes


@dataclass(frozen=True)
class Option:
    """`rate` is the share of successes, `mean` the posterior's mean, and `low` and `high` a 90%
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


@dataclass(frozen=True)
class Stakes:
    """The `value` of a success, the `horizon` of cases ahead, and a further trial's cost."""

    value: float
    horizon: float | None
    trial_cost: float

    def __post_init__(self) -> None:
        has_value = self.value != 0 and math.isfinite(self.value)
        has_horizon = self.horizon is None or 0 < self.horizon < 2**53
        if not (has_value and has_horizon and 0 <= self.trial_cost < math.inf):
            raise InputError(
                "The value must be a number other than 0, the horizon above 0, and a trial's cost "
                "0 or more."
            )
        if self.trial_cost and self.horizon is None:
            raise InputError(
                "A trial's cost can only be weighed against a horizon. Give --horizon."
            )


@dataclass(frozen=True, eq=False)
class Verdict:
    """Each option's chance of being best and its loss per case, and the rest of a `Comparison`."""

    best: int
    chances: np.ndarray
    losses: np.ndarray
    horizon_loss: float | None = None
    more_trials: int | None = None
    more_trials_gain: float | None = None


def compare_options(
    results: Mapping[str, tuple[int, int]],
    value: float = 1.0,
    horizon: int | None = None,
    trial_cost: float = 0.0,
    prior: tuple[float, float] | None = None,
) -> Comparison:
    """Compare options given as name: (successes, trials).

    Parameters
    ----------
    results : Each option's successes and trials, by its name.
    value : What a success is worth. It is negative if a success is a bad thing.
    horizon : How many cases the choice will apply to. Further trials come out of those.
    trial_cost : What each further trial costs.
    prior : The two parameters of the beta prior on each option's rate. (1, 1) is flat. The default
        is as flat as it can be without expecting a rate beyond all those that were seen.

    >>> comparison = compare_options({"old": (40, 100), "new": (50, 100)})
    >>> comparison.best, round(comparison.options[1].chance_best, 3)
    ('new', 0.921)
    """
    if not 2 <= len(results) <= MOST_OPTIONS:
        raise InputError(
            f"Give from 2 to {MOST_OPTIONS} options to compare, such as old=40/100 new=50/100."
        )
    stakes = Stakes(value, horizon, trial_cost)
    successes, trials = check_trials(*np.array(list(results.values()), dtype=float).T)
    if prior is None:
        posterior = rates_after(successes, trials)
        lows, highs = rate_intervals(successes, trials)
    else:
        posterior = Beta(*np.array(prior)).after(successes, trials)
        lows, highs = posterior.interval(LEVEL)
    verdict = judge(posterior, trials, stakes)

    options = []
    for place, name in enumerate(results):
        above = max(posterior.a.item(place) - 1, 0)
        below = max(posterior.b.item(place) - 1, 0)
        option = Option(
            name=str(name),
            successes=int(successes[place]),
            trials=int(trials[place]),
            rate=float(successes[place] / trials[place]) if trials[place] else None,
            mode=above / (above + below) if above + below else None,
            mean=posterior.mean().item(place),
            low=lows.item(place),
            high=highs.item(place),
            chance_best=verdict.chances.item(place),
            expected_loss=verdict.losses.item(place),
        )
        options.append(option)
    best = options[verdict.best].name
    return Comparison(
        options, best, verdict.horizon_loss, verdict.more_trials, verdict.more_trials_gain
    )


def rates_after(successes: np.ndarray, trials: np.ndarray) -> Beta:
    """The options' rates under the default prior. The counts need not be whole.

    A flat prior expects a rate of a half, so where successes are rare it favours whichever option
    was tried least. This one expects the observed rate that is nearest to a half, and is worth one
    case of the rarer outcome. So no option overtakes the one that did best for want of trials.

    If all the trials ended alike, nothing tells the options apart, and they share one posterior.
    """
    failures = trials - successes
    if not successes.any() or not failures.any():
        shared = np.ones(len(trials))
        return Beta(shared + successes.sum(), shared + failures.sum())
    seen = successes[trials > 0] / trials[trials > 0]
    centre = np.clip(0.5, seen.min(), seen.max())
    size = 1 / min(centre, 1 - centre)
    return Beta(centre * size + successes, (1 - centre) * size + failures)


def rate_intervals(successes: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Intervals that also hold what each option's own trials allow, whatever the others did."""
    lows, highs = rates_after(successes, trials).interval(LEVEL)
    own_lows, own_highs = Beta(1 + successes, 1 + trials - successes).interval(LEVEL)
    return np.minimum(lows, own_lows), np.maximum(highs, own_highs)


def judge(rates: Beta, trials: np.ndarray, stakes: Stakes) -> Verdict:
    """Of options that are equally good, the best is the one with the most `trials`."""
    wanted = rates if stakes.value > 0 else Beta(rates.b, rates.a)
    worth, means = abs(stakes.value), wanted.mean()
    chances, top = _best_of(_grid(wanted, 2000), lambda points: wanted.cdf(points[:, None]).T)
    losses = worth * (top - means).clip(0)
    best = int(np.where(means >= means.max() * (1 - 1e-14), trials, -1).argmax())
    if stakes.horizon is None:
        return Verdict(best, chances, losses)
    more, gain = _best_further_trials(wanted, worth, stakes.horizon, stakes.trial_cost, top)
    return Verdict(best, chances, losses, float(stakes.horizon * losses[best]), more, gain)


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
    rates: Beta, value: float, horizon: float, trial_cost: float, top: float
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
