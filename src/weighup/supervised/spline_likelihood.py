"""The likelihood of an additive model on many rows, without its design matrix.

The loss and the gradient are exact. They take one interpolation for each feature, where the design
has a column for each bend and level. The Hessian only guides the steps, so it is that of a sample
which favours the rows of high leverage: those with a large residual or a rare value.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from weighup.data.source import Arrays, Block, uniforms
from weighup.features.splines import Term, curve_values, design_matrix, joined_knots
from weighup.inference.likelihood import Likelihood, Sums
from weighup.numerics.interpolation import add_curves, sum_by_knot
from weighup.numerics.threads import in_parallel, row_blocks

_ROWS_PER_COLUMN = 30
_FEWEST_ROWS = 4000


def hessian_rows(terms: list[Term]) -> int:
    """How many rows make a Hessian that cuts a step's error to about a fifth."""
    return max(_ROWS_PER_COLUMN * sum(len(term.kinds) for term in terms), _FEWEST_ROWS)


@dataclass(frozen=True, eq=False)
class SplineLikelihood(Likelihood):
    """The source's X has the features, one for each of the `terms`. θ is that of their design."""

    source: Arrays
    terms: list[Term] = field(default_factory=list)

    def at(self, theta: np.ndarray, hessian: DTypeLike | None = None) -> Sums:
        loss, gradient, eta, slope = self._derivatives(theta)
        if hessian is None:
            return Sums(loss, gradient, np.empty(0))
        return Sums(loss, gradient, self._sampled_hessian(eta, slope, hessian))

    def eta(self, block: Block, theta: np.ndarray) -> np.ndarray:
        return self._derivatives(theta)[2]

    @cached_property
    def _latest(self) -> dict[bytes, tuple[float, np.ndarray, np.ndarray, np.ndarray]]:
        """The last pass over the rows. A step is first tried, and then its Hessian is wanted."""
        return {}

    @cached_property
    def _row_blocks(self) -> list[slice]:
        return row_blocks(self.source.rows, len(self.terms) + self.design.family.predictors)

    def _derivatives(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """The loss, its gradient, and each row's linear predictors and the size of its slopes."""
        if (known := self._latest.get(theta.tobytes())) is not None:
            return known
        self._latest.clear()
        design, family, whole = self.design, self.design.family, self.source.whole
        intercepts, slopes = design.unpack(theta)
        knots, ends = joined_knots(self.terms)
        table = curve_values(self.terms, slopes)
        eta = np.empty((family.predictors, len(whole)))
        sizes = np.empty(len(whole))

        def of_block(rows: slice) -> tuple[float, np.ndarray, np.ndarray]:
            block = whole.take(rows)
            features = np.ascontiguousarray(block.X.T)
            scores = np.zeros((len(block), design.vectors))
            add_curves(features, knots, ends, table, scores)
            eta[:, rows] = scores.T + intercepts[:, None]
            if block.offset is not None:
                eta[:, rows] += block.offset
            loss, slope = family.loss(eta[:, rows], block.y, block.weight)
            sizes[rows] = np.abs(slope).sum(axis=0)
            by_score = slope.sum(axis=0, keepdims=True) if family.shares_slopes else slope
            return loss, slope.sum(axis=1), sum_by_knot(features, knots, ends, by_score.T)

        losses, by_intercept, by_knot = zip(*in_parallel(of_block, self._row_blocks), strict=True)
        # A step too far is for the solver to undo.
        with np.errstate(invalid="ignore", over="ignore"):
            by_term = self._by_term(np.sum(by_knot, axis=0))
            by_slope = np.vstack(
                [term.basis.T @ part for term, part in zip(self.terms, by_term, strict=True)]
            )
            gradient = np.append(sum(by_intercept), by_slope.T)
        self._latest[theta.tobytes()] = found = sum(losses), gradient, eta, sizes
        return found

    @cached_property
    def _rarity(self) -> np.ndarray:
        """Each row's leverage if its residual were like any other's. It averages 1.

        A knot's is that within its own term, from the Gram matrix of the term's basis.
        """
        features = self.source.whole.X.T
        knots, ends = joined_knots(self.terms)

        def counts_in(rows: slice) -> np.ndarray:
            return sum_by_knot(features[:, rows], knots, ends, np.ones((rows.stop - rows.start, 1)))

        counts = np.sum(list(in_parallel(counts_in, self._row_blocks)), axis=0)
        by_knot = []
        for term, own in zip(self.terms, self._by_term(counts), strict=True):
            gram = term.basis.T @ (own * term.basis) + np.eye(len(term.kinds))
            by_knot.append(np.vecdot(term.basis, np.linalg.solve(gram, term.basis.T).T))
        table = np.concatenate(by_knot)[:, None]
        leverage = np.full((self.source.rows, 1), 1 / self.source.rows)  # the intercept's

        def add_leverage(rows: slice) -> None:
            add_curves(features[:, rows], knots, ends, table, leverage[rows])

        list(in_parallel(add_leverage, self._row_blocks))
        return leverage[:, 0] / leverage.mean()

    def _by_term(self, table: np.ndarray) -> list[np.ndarray]:
        return np.split(table, np.cumsum([len(term.basis) for term in self.terms[:-1]], dtype=int))

    def _sampled_hessian(
        self, eta: np.ndarray, slope_sizes: np.ndarray, precision: DTypeLike
    ) -> np.ndarray:
        """Each sampled row stands for those that were not, as in Horvitz and Thompson's sum."""
        whole = self.source.whole
        importance = whole.weight / whole.weight.mean() + slope_sizes / (slope_sizes.mean() or 1)
        importance *= self._rarity
        chance = np.minimum(importance * (hessian_rows(self.terms) / importance.sum()), 1)
        chosen = np.flatnonzero(self._lots < chance)

        def of_block(part: slice) -> np.ndarray:
            rows = chosen[part]
            X = design_matrix(self.terms, whole.X.T.take(rows, axis=1))
            block = Block(X, whole.y[rows], whole.weight[rows] / chance[rows])
            return self._hessian(block, eta[:, rows], precision)

        blocks = row_blocks(len(chosen), self.design.columns, largest=2**23, shares=2)
        return np.sum(list(in_parallel(of_block, blocks)), axis=0)

    @cached_property
    def _lots(self) -> np.ndarray:
        return uniforms(0, 0, self.source.rows)
