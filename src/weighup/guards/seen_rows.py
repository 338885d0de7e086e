"""Recognising rows that a model has learned from, without being able to point to any one.

Each row is hashed to a bucket and a sign, and a bucket keeps one bit: the sign of its rows' sum.
About three rows share a bit. So a learned row agrees with its bucket seven times in ten, and any
other row five times in ten. That says next to nothing of one row, and a great deal of hundreds.
"""

from dataclasses import dataclass

import numpy as np

from weighup.dataset.batch import Batch
from weighup.features.columns.base import to_seven_digits
from weighup.numerics.hashing import row_hashes

_ROWS_PER_BIT = 3
#: How much more often than half the time a learned row agrees with its bucket.
_LIFT = 0.21
#: A run's ends are not known exactly, so it is widened to every end whose log likelihood is within
#: this much of the best. A learned row then stays outside it about once in e**8 runs.
_DOUBT = 8.0
#: The log likelihood ratio that a run must reach. Chance reaches it about once in e**13 rows.
_EVIDENCE = 13.0
_FEWEST_ROWS = 30
#: Fewer rows than this, beside a run of learned ones, cannot show that they are new.
_FEWEST_LEFT = 150


@dataclass(frozen=True, eq=False)
class Sketch:
    """One table that was learned from.

    `digest` stands for the whole table in any order, and recognises one too small for the `bits`.
    `repeats` is the share of its rows with a twin, and so of new rows that repeat one by chance.
    `share` of its rows were hashed, if it was sampled. `levels` counts each column's levels then.
    """

    table: str
    bits: np.ndarray
    digest: str
    repeats: float
    share: float
    levels: list[int]

    def __post_init__(self) -> None:
        if self.bits.dtype != np.uint8 or self.bits.ndim != 1 or not len(self.bits):
            raise ValueError("a sketch has no bits")

    @classmethod
    def of(
        cls, table: str, batch: Batch, y: np.ndarray, rows: np.ndarray, share: float
    ) -> "Sketch":
        """Of these `rows` of the batch. `y` has the outcome of every row."""
        levels = [column.level_count for column in batch.columns]
        hashes = _hashes(batch, y, levels)[rows]
        distinct, counts = np.unique(hashes, return_counts=True)
        size = 8 * max(1, round(len(distinct) / _ROWS_PER_BIT / 8))
        buckets, signs = _buckets_and_signs(distinct, size)
        sums = np.bincount(buckets, np.where(signs, 1.0, -1.0), size)
        # An even bucket gets a bit by lot, so that it looks like any other.
        lots = _mixed([np.arange(size)]) >> np.uint64(63) == 1
        bits = np.packbits(np.where(sums == 0, lots, sums > 0))
        repeats = float(counts[counts > 1].sum() / counts.sum())
        return cls(table, bits, _digest(hashes), repeats, share, levels)

    def learned_rows(self, batch: Batch, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Those of the `rows` that cannot be taken for new.

        Learned rows can be left out where they stand together in the order of `rows`, as in an
        export that has grown. Where they are mixed with the new ones, no row can be trusted.
        """
        hashes = _hashes(batch, y, self.levels)[rows]
        is_coarse = self.repeats > 0.5
        if _digest(hashes) == self.digest and (len(rows) >= _FEWEST_ROWS or not is_coarse):
            return rows
        if is_coarse:
            return rows[:0]

        # Twins agree or disagree together, so only the first of them is evidence.
        firsts = np.sort(np.unique(hashes, return_index=True)[1])
        buckets, signs = _buckets_and_signs(hashes[firsts], 8 * len(self.bits))
        agrees = np.unpackbits(self.bits)[buckets] == signs

        suspect = np.zeros(len(rows), bool)
        unsettled = np.arange(len(firsts))
        while (run := self._likeliest_run(agrees[unsettled])) is not None:
            if self._overlap(agrees[unsettled[run]])[0] < 0.7:
                break
            run = self._widened(run, agrees[unsettled])
            places = firsts[unsettled[run]]
            suspect[places[0] : places[-1] + 1] = True
            unsettled = np.delete(unsettled, run)

        if suspect.any() and len(unsettled) < _FEWEST_LEFT:
            return rows
        if len(unsettled) < _FEWEST_ROWS:
            return rows[:0]
        overlap, error = self._overlap(agrees[unsettled])
        # Once some rows are known to be old, less evidence is needed of the rest.
        if overlap > max(0.15, (2.5 if suspect.any() else 4.5) * error):
            return rows
        return rows[np.isin(hashes, hashes[suspect])]

    @property
    def _agreement(self) -> tuple[float, float]:
        """How often a new row agrees with its bucket, and how often a row of this table does."""
        new = 0.5 + _LIFT * self.repeats
        return new, new + _LIFT * (1 - self.repeats) * self.share

    def _overlap(self, agrees: np.ndarray) -> tuple[float, float]:
        """The estimated share of some rows that are from this table, and its standard error."""
        new, old = self._agreement
        return (agrees.mean() - new) / (old - new), 0.5 / np.sqrt(len(agrees)) / (old - new)

    def _running_evidence(self, agrees: np.ndarray) -> np.ndarray:
        """The log likelihood ratio that the first 0, 1, 2, ... rows were learned."""
        new, old = self._agreement
        evidence = np.log(np.where(agrees, old / new, (1 - old) / (1 - new)))
        return np.append(0, evidence.cumsum())

    def _likeliest_run(self, agrees: np.ndarray) -> slice | None:
        """The stretch of rows that most looks learned, if it does so beyond chance (a CUSUM)."""
        total = self._running_evidence(agrees)
        gains = total - np.minimum.accumulate(total)
        stop = int(gains.argmax())
        if gains[stop] < _EVIDENCE + np.log1p(len(agrees) / 100):
            return None
        return slice(int(total[:stop].argmin()), stop)

    def _widened(self, run: slice, agrees: np.ndarray) -> slice:
        """The run from its earliest plausible start to its latest plausible end."""
        total = self._running_evidence(agrees)
        starts = np.flatnonzero(total[: run.start + 1] <= total[run.start] + _DOUBT)
        stops = np.flatnonzero(total[run.stop :] >= total[run.stop] - _DOUBT)
        return slice(int(starts[0]), run.stop + int(stops[-1]))


def _hashes(batch: Batch, y: np.ndarray, levels: list[int]) -> np.ndarray:
    """One for each row, by its inputs and outcome, however its file spells them."""
    parts = [to_seven_digits(y)]
    for column, cells, count in zip(batch.columns, batch.cells, levels, strict=True):
        parts.append(column.fingerprint(cells, count))
    return _mixed(parts)


def _mixed(columns: list[np.ndarray]) -> np.ndarray:
    """Two further rounds make a hash's highest bit independent of its lowest."""
    return row_hashes([*columns, np.ones(1), np.ones(1)])


def _buckets_and_signs(hashes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    return (hashes % np.uint64(size)).astype(np.intp), hashes >> np.uint64(63) == 1


def _digest(hashes: np.ndarray) -> str:
    return f"{int(hashes.sum()):016x}"
