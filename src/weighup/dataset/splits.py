"""Dividing the cases into those to learn from and those to test on."""

from dataclasses import dataclass

import numpy as np

from weighup.dataset.cases import FEWEST_CASES, Cases
from weighup.errors import InputError
from weighup.numerics.folds import deal

FOLDS = 5

#: If more of a period's cases than this belong to units seen before, they cannot just be left out.
_MOST_RETURNING = 0.3
#: The parts into which returning units are dealt. One part is tested while the others train.
_PARTS = 3
#: Up to so many cases, every part is tested in every period. More cases need only one.
_FEW_CASES = 20_000


@dataclass(frozen=True, eq=False)
class Split:
    """Positions of the cases to learn from and to test on.

    Within `train`, a first fit to the `pilot` cases uses the `tuning` ones to choose what cannot
    be fitted. Splits that test the same stretch of time have the same `period`.
    """

    train: np.ndarray
    pilot: np.ndarray
    tuning: np.ndarray
    test: np.ndarray
    period: int = 0


def random_splits(cases: Cases, seed: int) -> list[Split]:
    """Five folds of whole units, each with a like share of every outcome."""
    units = cases.unit.max() + 1
    if units < FEWEST_CASES:
        raise InputError(
            f"There are only {units} distinct cases or groups, and it takes {FEWEST_CASES} to "
            "learn and to check. Give more rows."
        )
    fold = _dealt(cases, FOLDS, seed)
    splits = []
    for k in range(FOLDS):
        tested, tuning = fold == k, fold == (k + 1) % FOLDS
        train = np.flatnonzero(~tested)
        pilot = np.flatnonzero(~tested & ~tuning)
        splits.append(Split(train, pilot, np.flatnonzero(tuning), np.flatnonzero(tested)))
    return splits


def forward_splits(cases: Cases, seed: int = 0) -> list[Split]:
    """The later half in five periods, each tested on a model of what came before it.

    A model learns only the outcomes that were known when its period began, and no unit is on both
    sides of a split. A case whose time is infinite is in none. There are no splits if time leaves
    nothing to test on.
    """
    assert cases.time is not None
    time, moments = cases.time, np.sort(cases.time[np.isfinite(cases.time)])
    starts = np.unique(moments[(np.linspace(0.5, 0.9, FOLDS) * len(moments)).astype(int)])
    part = _dealt(cases, _PARTS, seed)
    splits = []
    for period, (start, end) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
        earlier = np.flatnonzero((time < start) & (time + cases.known_after <= start))
        later = np.flatnonzero((time >= start) & (time < end))
        turns = range(_PARTS) if len(cases) <= _FEW_CASES else [period % _PARTS]
        for train, test in _kept_apart(cases, earlier, later, [part == k for k in turns]):
            if len(train) >= FEWEST_CASES and len(test):
                splits.append(Split(train, *_pilot_and_tuning(cases, train), test, period))
    return splits


def _dealt(cases: Cases, count: int, seed: int) -> np.ndarray:
    """Each case's fold. Whole units are dealt, in the order of their mean outcome."""
    mean_outcomes = np.bincount(cases.unit, cases.y) / np.bincount(cases.unit)
    return deal(mean_outcomes, count, seed, shuffle_rounds=True)[cases.unit]


def _kept_apart(
    cases: Cases, earlier: np.ndarray, later: np.ndarray, parts: list[np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs of earlier and later cases that share no unit.

    If few units return, their later cases are left out. If many do, each of the `parts` in turn
    gives the later cases, and their units' earlier ones are left out.
    """
    returning = np.isin(cases.unit[later], cases.unit[earlier])
    if returning.sum() <= _MOST_RETURNING * len(later):
        return [(earlier, later[~returning])]
    tests = [later[part[later]] for part in parts]
    return [(earlier[~np.isin(cases.unit[earlier], cases.unit[test])], test) for test in tests]


def _pilot_and_tuning(cases: Cases, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The latest quarter tunes. It is later than the pilot's cases, and of other units."""
    assert cases.time is not None
    in_order = train[np.argsort(cases.time[train], kind="stable")]
    cut = len(train) - len(train) // 4
    earlier, later = np.sort(in_order[:cut]), np.sort(in_order[cut:])
    known = earlier[cases.time[earlier] + cases.known_after <= cases.time[in_order[cut]]]
    if 2 * len(known) >= len(earlier):  # or else the pilot would be too unlike the full fit
        earlier = known
    ((pilot, tuning),) = _kept_apart(cases, earlier, later, [cases.unit % 2 == 0])
    if len(pilot) < FEWEST_CASES // 2 or len(tuning) < 2:  # too few units to keep apart
        return earlier, later
    return pilot, tuning
