"""Averages over the k nearest cases, with ties shared fairly.

Cases at the same distance as the k-th share the places that are left. So no average depends on
the order of the rows or the names of the classes. Copies of a point are merged, and however many
there are, they are searched once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from weighup.numerics.distinct import distinct_rows
from weighup.numerics.jit import jit
from weighup.numerics.nearest import METRICS, Index
from weighup.numerics.threads import row_blocks

_TIE = 1 + 1e-10  # distances closer than this differ by their coordinates' rounding alone


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Distinct `points`, how many cases stand at each, and the mean of those cases' `values`."""

    points: Any
    counts: np.ndarray
    values: np.ndarray
    metric: str = "euclidean"
    by_distance: bool = False

    def __post_init__(self) -> None:
        size = self.points.shape[0]
        shaped = self.counts.shape == (size,) == self.values.shape[:-1] and self.points.ndim == 2
        if not (shaped and size and self.metric in METRICS):
            raise ValueError("a neighbourhood's points do not match their values")

    @classmethod
    def of(cls, X: Any, values: np.ndarray, **options: Any) -> tuple["Neighbourhood", np.ndarray]:
        """From cases and their values (cases, m). Also returns each case's point."""
        first, kinds = distinct_rows(X)
        counts = np.bincount(kinds).astype(float)
        if len(first) < len(kinds):
            X, values = X[first], np.stack([np.bincount(kinds, v) / counts for v in values.T], 1)
        return cls(X, counts, np.ascontiguousarray(values, dtype=float), **options), kinds

    @cached_property
    def index(self) -> Index:
        return Index(self.points, self.metric)

    def averages(
        self, queries: Any, k: int, without: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        """Each query's mean of the values, and last the sum of the squared shares behind it."""
        out = np.empty((queries.shape[0], self.values.shape[1] + 1))

        def keep(rows: np.ndarray, means: np.ndarray) -> None:
            out[rows] = means[:, 0]

        self.visit(queries, [k], keep, without)
        return out

    def visit(
        self,
        queries: Any,
        sizes: Sequence[int],
        use: Callable[[np.ndarray, np.ndarray], None],
        without: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Call use(rows, averages) for blocks of queries, with an average for each of the `sizes`.

        One search serves them all. `without` gives each query's own point and values, to leave out.
        """
        own, values = without or (np.full(queries.shape[0], -1), self.values[:0])
        waiting, reach = np.arange(queries.shape[0]), max(sizes) + 1 + (without is not None)
        while len(waiting):  # a tie that runs past the search needs a longer one
            reach, tied = min(reach, len(self.counts)), []
            width = reach + len(sizes) * (self.values.shape[1] + 1)
            for block in row_blocks(len(waiting), width, largest=2**23, shares=1):
                rows = waiting[block]
                some = queries if len(rows) == queries.shape[0] else queries[rows]
                out = np.zeros((len(rows), len(sizes), self.values.shape[1] + 1))
                whole = np.empty(len(rows), dtype=bool)
                left_out = own[rows], np.ascontiguousarray(values[rows] if without else values)
                cases = self.counts, self.values, self.by_distance
                _average(
                    *self.index.nearest(some, reach), *cases, np.array(sizes), *left_out, out, whole
                )
                use(rows[whole], out[whole])
                tied.append(rows[~whole])
            waiting, reach = np.concatenate(tied), 4 * reach


@jit
def _average(
    distances: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
    by_distance: bool,
    sizes: np.ndarray,
    own: np.ndarray,
    own_values: np.ndarray,
    out: np.ndarray,
    whole: np.ndarray,
) -> None:
    reach, width = found.shape[1], values.shape[1]
    for q in range(len(found)):
        for s in range(len(sizes)):
            places, start, total, sums = float(sizes[s]), 0, 0.0, out[q, s]
            while places > 0 and start < reach:
                stop, tied, distance = start, 0.0, distances[q, start]
                while stop < reach and distances[q, stop] <= distance * _TIE:
                    tied = tied + counts[found[q, stop]] - (found[q, stop] == own[q])
                    stop = stop + 1
                weight = min(places / tied, 1.0) if tied else 0.0
                if by_distance and tied:  # cases at the query itself outweigh all others
                    weight, places = (weight / distance, places) if distance else (1.0, 0.0)
                for point in found[q, start:stop]:
                    for j in range(width):
                        leaving = own_values[q, j] if point == own[q] else 0.0
                        sums[j] += weight * (counts[point] * values[point, j] - leaving)
                sums[width] += weight * weight * tied
                places, start, total = places - tied, stop, total + weight * tied
            for j in range(width):
                sums[j] /= total
            sums[width] /= total * total
            whole[q] = start < reach or reach == len(counts)


def sizes_to_try(cases: int) -> list[int]:
    """Values of k: every one up to 30, and then steps of a tenth up to 2√cases or so."""
    most = int(min(cases - 1, max(30, min(2 * cases**0.5, 300))))
    return sorted(
        {*range(1, min(most, 30) + 1), *(k for p in range(25) if (k := round(30 * 1.1**p)) <= most)}
    )
