"""How much cross-fitting a table needs.

A small table is short of cases, so every one is tested, and each fold is fitted twice. A large one
is short of time instead. A part of it gives a narrow interval, and a few percent are enough to tune
on, so the pilot is as good as a second fit. Between the two, the folds fall away one by one while
the time stays about level.

What counts is information, and not rows: a million payments with 500 frauds are a small table, and
so are a million rows of forty people.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from weighup.dataset.cases import Cases
from weighup.dataset.splits import FOLDS, Split, random_splits

#: The work of all the folds together, in cases of a table of 20 inputs and few classes.
_WORK = 250_000
#: In the same terms, the table that forward tests are thinned to, and a model of the noise.
_FORWARD_WORK, _REPLICA_WORK = 100_000, 25_000
_USUAL_INPUTS, _USUAL_OUTPUTS = 20, 4

#: The least that is tested, of cases, of those without the commonest outcome, and of units.
_LEAST_TESTED = np.array([5000, 2000, 500])
#: The same for tuning.
_LEAST_TUNING = np.array([4000, 400, 100])
#: The cases that are tested where that takes no further fold, and those beyond which none is.
_AMPLE_TESTED, _MOST_TESTED = 30_000, 100_000
_USUAL_SHARE = 0.04  # of a very large table, for the test and again for the tuning
#: If tuning takes more than this share of the cases, the members are fitted again with them.
_SPARABLE = 0.1
_LARGEST_REPLICA = 1 / 8


@dataclass(frozen=True)
class Schedule:
    """Each of the `folds` is tested on the share `tested` of the cases, and tuned on `tuning`.

    If it `refits`, a pilot's members are fitted again with the tuning cases. The tests of later
    periods learn from the share `forward` of the cases before them. Each of the two models that
    measure the noise, where the folds cannot, has the share `replica`.
    """

    folds: int = FOLDS
    tested: float = 1 / FOLDS
    tuning: float = 1 / FOLDS
    refits: bool = True
    forward: float = 1.0
    replica: float = _LARGEST_REPLICA

    @classmethod
    def of(cls, cases: Cases, outputs: int, tests_all: bool = False) -> "Schedule":
        """For members that give each case so many `outputs`."""
        count = len(cases)
        commonest = np.unique(cases.y, return_counts=True)[1].max()
        sizes = np.array([count, max(count - commonest, 1), cases.unit.max() + 1])
        least_tested = 1.0 if tests_all else min((_LEAST_TESTED / sizes).max(), 1.0)
        usual_share = min(_USUAL_SHARE, _MOST_TESTED / count)

        work = count * max(len(cases.inputs) / _USUAL_INPUTS, 1) * max(outputs / _USUAL_OUTPUTS, 1)
        folds = min(max(round(_WORK / work), math.ceil(least_tested * FOLDS)), FOLDS)
        tested = 1 / FOLDS
        if folds < FOLDS:
            tested = min(max(least_tested, _AMPLE_TESTED / count, usual_share) / folds, tested)

        tuning = max((_LEAST_TUNING / sizes).max(), usual_share)
        forward = min(max(_FORWARD_WORK / work, 2 * least_tested, 0.1), 1.0)
        replica = min(max(_REPLICA_WORK / work, least_tested), _LARGEST_REPLICA)
        refits = tuning > _SPARABLE
        return cls(folds, tested, 1 / FOLDS if refits else tuning, refits, forward, replica)

    @property
    def is_jackknife(self) -> bool:
        """Whether each case is left out of one fold, so that the folds differ as new data would."""
        return self.folds == FOLDS

    def splits(self, cases: Cases, seed: int) -> list[Split]:
        """Folds of whole units. Each is tuned on cases that follow its test cases in the draw."""
        if self.is_jackknife and self.refits:
            return random_splits(cases, seed)
        lots = unit_lots(cases, seed)
        splits = []
        for fold in range(self.folds):
            is_tested = (lots / self.tested).astype(int) == fold
            is_tuning = ~is_tested & ((lots - (fold + 1) * self.tested) % 1 < self.tuning)
            pilot = np.flatnonzero(~is_tested & ~is_tuning)
            train = np.flatnonzero(~is_tested)
            splits.append(Split(train, pilot, np.flatnonzero(is_tuning), np.flatnonzero(is_tested)))
        return splits

    def thinned(self, splits: list[Split], cases: Cases, seed: int) -> list[Split]:
        """Forward splits that learn from only the share `forward` of their cases."""
        if self.forward == 1:
            return splits
        is_kept = np.random.default_rng(seed).random(len(cases)) < self.forward
        thinned = []
        for split in splits:
            parts = {"train": split.train, "pilot": split.pilot, "tuning": split.tuning}
            kept = {name: part[is_kept[part]] for name, part in parts.items()}
            # A period may have little before it, once its own people are left out.
            if min(map(len, kept.values())) >= _LEAST_TUNING[1]:
                split = replace(split, **kept)
            step = -(-len(split.test) * len(splits) // max(_MOST_TESTED, int(is_kept.sum())))
            thinned.append(replace(split, test=split.test[::step]))
        return thinned


def unit_lots(cases: Cases, seed: int) -> np.ndarray:
    """For each case, a random number from 0 to 1 that its whole unit shares.

    The units' numbers are evenly spread, so any range of them holds its share of the units.
    """
    units = cases.unit.max() + 1
    return ((np.random.default_rng(seed).permutation(units) + 0.5) / units)[cases.unit]
