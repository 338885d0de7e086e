"""Judging chances by a horizon, when some cases were not watched for that long.

The cases whose state at the horizon is known stand in for the others. Each is weighted by the
inverse of the chance that a case like it was watched for as long as it needed (IPCW). Their
weighted shares are then those of Kaplan and Meier, or with several endings of Aalen and Johansen.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from weighup.assessment.intervals import FEWEST_PEOPLE
from weighup.distributions.event_times import EventTimes
from weighup.distributions.spells import Spells

_MOST_BANDS, _BAND_CASES = 5, 300  # of similar risk, each with its own chances of being watched
_LEAST_KEPT = 0.98  # of the weight, which is lost if nobody is left to stand in
#: A case may stand for more than this many only if there are `_ENOUGH_LEFT` such cases.
_MOST_WEIGHT, _ENOUGH_LEFT = 20, 20
_CURVE_POINTS, _CURVE_CASES = 24, 2000


@dataclass(frozen=True)
class CurveGroup:
    """Cases of a similar risk. `expected` and `observed` have each label's share at each time.

    They stop where few of the group were still being watched.
    """

    name: str
    cases: int
    times: list[float]
    expected: dict[str, list[float]]
    observed: dict[str, list[float]]


@dataclass(frozen=True)
class SurvivalCurves:
    """Held-out cases, in `groups` by their chance of the ending in focus `within` the horizon."""

    duration: str
    within: float
    groups: list[CurveGroup]


@dataclass(frozen=True, eq=False)
class Settled:
    """Each case's label at a horizon, and its `factor` of weight, which is 0 if that is unknown."""

    label: np.ndarray
    factor: np.ndarray


def settle(
    spells: Spells,
    horizon: float,
    weight: np.ndarray,
    risk: np.ndarray | None = None,
    kinds: np.ndarray | None = None,
) -> Settled | None:
    """The horizon is counted from each entry. It is None if too few were watched for so long.

    Cases of one of the `kinds`, such as a period, and of a similar `risk` stand in for each other.
    So it does no harm if the newest cases are the riskiest. Where that leaves too few, more do.
    """
    watched = spells.watched(horizon)
    label = np.where(watched <= horizon, spells.ending, 0)
    is_known = (label > 0) | (watched >= horizon)
    if is_known.all():
        return Settled(label, np.ones(len(label)))
    watched = np.minimum(watched, horizon)

    def factors_in(rows: np.ndarray) -> np.ndarray | None:
        bands = 1 if risk is None else int(np.clip(len(rows) // _BAND_CASES, 1, _MOST_BANDS))
        for count in range(bands, 0, -1):
            band = _bands(risk[rows], count) if risk is not None else np.zeros(len(rows))
            factor = _by_part(band, lambda own: _factors(watched, is_known, weight, rows[own]))
            if factor is not None:
                return factor
        return None

    factor = None if kinds is None else _by_part(kinds, factors_in)
    if factor is None:
        factor = factors_in(np.arange(len(label)))
    return None if factor is None else Settled(label, factor)


def _by_part(
    parts: np.ndarray, of_rows: Callable[[np.ndarray], np.ndarray | None]
) -> np.ndarray | None:
    joined = np.empty(len(parts))
    for part in np.unique(parts):
        rows = np.flatnonzero(parts == part)
        if (own := of_rows(rows)) is None:
            return None
        joined[rows] = own
    return joined


def _bands(risk: np.ndarray, count: int) -> np.ndarray:
    return np.searchsorted(np.quantile(risk, np.arange(1, count) / count), risk)


def _factors(
    watched: np.ndarray, is_known: np.ndarray, weight: np.ndarray, rows: np.ndarray
) -> np.ndarray | None:
    """A case that was last seen at some time would have been seen to end just then."""
    is_known, weight = is_known[rows], weight[rows]
    times, place = np.unique(watched[rows], return_inverse=True)
    lost = np.bincount(place, weight * ~is_known, len(times))
    later = np.append(np.bincount(place, weight)[:0:-1].cumsum()[::-1], 0)
    staying = np.where(lost > 0, later / np.maximum(later + lost, 1e-300), 1.0)
    still_watched = np.append(1, staying[:-1].cumprod())
    factor = is_known / still_watched[place].clip(1e-300)
    heavy = np.count_nonzero(factor > _MOST_WEIGHT)
    is_thin = heavy > 0 and np.count_nonzero(factor > _MOST_WEIGHT / 2) < _ENOUGH_LEFT
    return None if is_thin or weight @ factor < _LEAST_KEPT * weight.sum() else factor


def longest_testable(spells: Spells, weight: np.ndarray, most: float = np.inf) -> float | None:
    """The longest round horizon below `most` by which the cases' shares can be told, if any."""
    watched = spells.duration - spells.entry
    if len(watched) < FEWEST_PEOPLE or not watched.any():
        return None
    top = min(np.sort(watched)[-FEWEST_PEOPLE], most)
    for share in np.linspace(1, 0.05, 20):
        horizon = round_down(share * top, is_whole=bool((watched % 1 == 0).all()))
        if 0 < horizon < most and settle(spells, horizon, weight) is not None:
            return horizon
    return None


def round_down(span: float, is_whole: bool) -> float:
    """To two digits, and to a whole number if the durations are."""
    if span <= 0:
        return 0.0
    step = 10.0 ** (np.floor(np.log10(span)) - 1)
    step = max(step, 1.0) if is_whole else step
    return float(f"{np.floor(span / step + 1e-9) * step:.3g}")


def observed_shares(spells: Spells, weight: np.ndarray, labels: int, at: np.ndarray) -> np.ndarray:
    """Aalen and Johansen's estimate of each label's share at some times after entry."""
    times, place = np.unique(spells.duration - spells.entry, return_inverse=True)
    counts = np.bincount(place * labels + spells.ending, weight, len(times) * labels)
    counts = counts.reshape(-1, labels)
    at_risk = counts.sum(axis=1)[::-1].cumsum()[::-1]
    hazards = counts[:, 1:] / at_risk[:, None].clip(1e-300)
    running = np.append(1, (1 - hazards.sum(axis=1)).clip(0).cumprod())
    ended = np.pad((running[:-1, None] * hazards).cumsum(axis=0), ((1, 0), (0, 0)))
    return np.c_[running, ended][np.searchsorted(times, at, "right")]


def survival_curves(
    name: str, belief: EventTimes, spells: Spells, weight: np.ndarray, focus: int
) -> SurvivalCurves:
    """What was expected of the thirds of the cases by their risk, beside what became of them."""
    labels = belief.labels.tolist()
    watched = spells.duration - spells.entry
    band = _bands(belief.probabilities[:, focus], 3 if len(watched) >= 90 else 1)
    names = ["lowest third", "middle third", "highest third"]
    groups = []
    for part in np.unique(band):
        rows = np.flatnonzero(band == part)
        if len(rows) < 2 * FEWEST_PEOPLE:
            continue
        last = np.sort(watched[rows])[-max(2 * FEWEST_PEOPLE, len(rows) // 30)]
        times = np.linspace(0, min(last, belief.baseline.longest), _CURVE_POINTS + 1)
        if (watched % 1 == 0).all():
            times = np.unique(np.floor(times))
        some = rows[:: -(-len(rows) // _CURVE_CASES)]
        expected = np.average(belief[some].incidence(times), axis=0, weights=weight[some])
        observed = observed_shares(spells.take(rows), weight[rows], len(labels), times)
        groups.append(
            CurveGroup(
                name=names[part] if band.any() else "all",
                cases=len(rows),
                times=times.tolist(),
                expected=dict(zip(labels, expected.T.tolist(), strict=True)),
                observed=dict(zip(labels, observed.T.tolist(), strict=True)),
            )
        )
    return SurvivalCurves(name, belief.within, groups)
