"""A linear model's summed loss over a source, with its gradient and Hessian by θ."""

import operator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import DTypeLike

from weighup.data.source import Block, Source
from weighup.inference.design import Design
from weighup.inference.row_losses import CHUNK, gradient_by_theta, sweep, sweep_many, sweep_sparse
from weighup.numerics.gram import aligned_zeros, gram
from weighup.numerics.products import THIN, as_lines, as_rows, combine_rows, read_only
from weighup.numerics.sparse_runs import owners_scratch
from weighup.numerics.threads import SHORT_PASS, on_this_thread

_NOTHING = read_only(np.empty(0))
_MANY_ROWS = 128  # in a chunk of `sweep_many`


def _outcomes(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offset = _NOTHING if block.offset is None else read_only(block.offset)
    return read_only(block.y), read_only(block.weight), offset


@dataclass(frozen=True, eq=False)
class Sums:
    """A loss with its derivatives. Those of two blocks add."""

    loss: float
    gradient: np.ndarray
    hessian: np.ndarray

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.loss + other.loss, self.gradient + other.gradient, self.hessian + other.hessian
        )


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The loss of a design's θ on a source. `multiple` makes a sample stand for a larger table."""

    design: Design
    source: Source
    multiple: float = 1.0

    @cached_property
    def _totals(self) -> np.ndarray:
        def totals(block: Block) -> np.ndarray:
            weight = block.weight.sum()
            exposure = (
                weight
                if block.offset is None
                else block.weight @ np.exp(block.offset.clip(-300, 300))
            )
            return np.concatenate(
                [(weight, exposure), self.design.family.totals(block.y, block.weight)]
            )

        return self.source.sum(totals)

    @property
    def weight(self) -> float:
        """The rows' total weight."""
        return self.multiple * self._totals[0]

    @property
    def totals(self) -> np.ndarray:
        """The family's sums over the outcomes."""
        return self._totals[2:]

    def baseline(self) -> np.ndarray:
        """θ with no slopes, and intercepts that match the outcomes."""
        theta, (weight, exposure) = np.zeros(self.design.size), self._totals[:2]
        intercepts = self.design.family.baseline(self.totals) - np.log(exposure / weight)
        theta[: self.design.intercepts] = intercepts[: self.design.intercepts]
        return theta

    def sample(self, rows: int) -> "Likelihood":
        sample = self.source.sample(rows)
        return replace(self, source=sample, multiple=self.multiple * self.source.rows / sample.rows)

    def at(self, theta: np.ndarray, hessian: DTypeLike | None = None) -> Sums:
        """The loss and gradient, and the Hessian if a precision is given for it."""
        design, scaling = self.design, self.design.scaling
        of_rows = self._by_family if design.family.code is None else self._by_kernel

        def of_block(block: Block) -> Sums:
            if scaling.far_off and isinstance(block.X, np.ndarray):  # shifting makes a copy
                parts = (of_rows(part, theta, hessian) for part in block.dense_parts())
                return reduce(operator.add, parts)
            return of_rows(block, theta, hessian)

        if design.family.couples_rows:
            sums = of_rows(self.source.sample(self.source.rows).whole, theta, hessian)
        elif hessian is None and self._is_short_pass:
            sums = on_this_thread(self.source.sum, of_block)
        else:
            sums = self.source.sum(of_block)
        gradient = np.empty(design.size)
        shift = np.zeros(design.columns) if scaling.far_off else scaling.shift
        gradient_by_theta(
            sums.gradient, shift, scaling.scale, design.intercepts, self.multiple, gradient
        )
        if self.multiple == 1:
            return Sums(sums.loss, gradient, sums.hessian)
        with np.errstate(over="ignore"):  # a step too far is for the solver to undo
            return Sums(self.multiple * sums.loss, gradient, self.multiple * sums.hessian)

    @property
    def _is_short_pass(self) -> bool:
        """A row's loss takes about as long as 16 dense numbers, and a sparse entry as 6."""
        source, family = self.source, self.design.family
        entries = source.width * (1 if source.width == source.columns else 6)
        work = source.rows * (entries + 16) * family.predictors
        return family.code is not None and work < SHORT_PASS

    def _by_kernel(self, block: Block, theta: np.ndarray, hessian: DTypeLike | None) -> Sums:
        """A block's sums in one compiled pass, with the gradient in the layout of `sweep`.

        If the columns are `far_off`, the gradient is that for the shifted ones.
        """
        design, family, scaling = self.design, self.design.family, self.design.scaling
        predictors, dense = family.predictors, isinstance(block.X, np.ndarray)
        if dense:
            kernel = sweep
            table: tuple = as_lines(block.X - scaling.shift if scaling.far_off else block.X)
        else:
            kernel = sweep_sparse
            table = as_rows(block.X), owners_scratch(CHUNK)
        gradient = np.zeros((predictors, design.columns + 1))
        eta = np.empty((predictors, 0 if hessian is None else len(block)))
        loss = kernel(
            family.code,
            *table,
            *_outcomes(block),
            *design.unpack(theta, shifted=dense and scaling.far_off),
            gradient,
            eta,
            np.empty((2, predictors, CHUNK)),
            family.work(CHUNK),
        )
        if scaling.far_off and not dense:
            self._shift_gradient(gradient)
        return Sums(
            loss, gradient, _NOTHING if hessian is None else self._hessian(block, eta, hessian)
        )

    def _by_family(self, block: Block, theta: np.ndarray, hessian: DTypeLike | None) -> Sums:
        """The same for a family that has no kernel, by its own `loss`."""
        family = self.design.family
        gradient = np.zeros((family.predictors, self.design.columns + 1))
        eta = self.eta(block, theta)
        loss, slope = family.loss(eta, block.y, block.weight)
        gradient[:, -1] = slope.sum(axis=1)
        slope = slope.sum(axis=0, keepdims=True) if family.shares_slopes else slope
        if isinstance(block.X, np.ndarray):
            gradient[: len(slope), :-1] = slope @ block.X
        else:
            for line, factors in zip(gradient, np.ascontiguousarray(slope), strict=False):
                combine_rows(as_rows(block.X), factors, line)
        if self.design.scaling.far_off:
            self._shift_gradient(gradient)
        return Sums(
            loss, gradient, _NOTHING if hessian is None else self._hessian(block, eta, hessian)
        )

    def _shift_gradient(self, gradient: np.ndarray) -> None:
        """Make a gradient that was summed over the columns as they are that of the shifted ones."""
        totals = gradient[:, -1].reshape(self.design.vectors, -1).sum(axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            gradient[: len(totals), :-1] -= np.outer(totals, self.design.scaling.shift)

    def at_each(self, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss and gradient at each of a stack of θ, which share their products with X."""
        if self.design.family.code is None:
            each = [self.at(theta) for theta in thetas]
            return np.array([s.loss for s in each]), np.array([s.gradient for s in each])
        design, family, count = self.design, self.design.family, len(thetas)
        intercepts, coef = design.unpack(thetas)
        used = count * design.vectors
        width = -(-used // THIN) * THIN
        lanes = aligned_zeros(design.columns * width).reshape(-1, width)
        lanes[:, :used] = coef.reshape(used, -1).T

        def of_block(block: Block) -> np.ndarray:
            totals, products = np.zeros((count, 1 + family.predictors)), np.zeros(lanes.shape)
            scratch = (
                aligned_zeros(_MANY_ROWS * width).reshape(-1, width),
                np.empty((2, family.predictors, _MANY_ROWS)),
            )
            for part in [block] if isinstance(block.X, np.ndarray) else block.dense_parts():
                sweep_many(
                    family.code,
                    read_only(part.X),
                    *_outcomes(part),
                    intercepts,
                    lanes,
                    design.vectors,
                    totals,
                    products,
                    *scratch,
                    family.work(_MANY_ROWS),
                )
            return np.concatenate([totals, products[:, :used].T.reshape(count, -1)], axis=1)

        sums, first = self.multiple * self.source.sum(of_block), 1 + family.predictors
        shared = sums[:, 1:first].reshape(used, -1).sum(axis=1, keepdims=True)
        by_slope = sums[:, first:].reshape(used, -1) - shared * design.scaling.shift
        by_slope /= design.scaling.scale
        by_intercept = sums[:, 1 : 1 + design.intercepts]
        return sums[:, 0], np.concatenate([by_intercept, by_slope.reshape(count, -1)], axis=1)

    def eta(self, block: Block, theta: np.ndarray) -> np.ndarray:
        eta = self.design.eta(block.X, theta)
        return eta if block.offset is None else eta + block.offset

    def gram(
        self, block: Block, weight: np.ndarray, precision: DTypeLike = np.float64
    ) -> np.ndarray:
        """The weighted Gram matrix of a block's standardised columns, after the intercept's."""
        X, scaling = block.X, self.design.scaling
        if 3 * np.count_nonzero(weight) < len(weight):  # as where few rows are on an SVM's margin
            used = weight.nonzero()[0]
            X, weight = X[used], weight[used]
        ones = np.ones((int(self.design.has_intercept), len(weight)))
        return gram(X, scaling.shift, scaling.scale, weight, ones, precision)

    def _signed_gram(self, block: Block, weight: np.ndarray, precision: DTypeLike) -> np.ndarray:
        """`gram`, for weights that may be negative."""
        if weight.max(initial=0) <= 0:
            return -self.gram(block, -weight, precision)
        if weight.min() >= 0:
            return self.gram(block, weight, precision)
        above, below = np.maximum(weight, 0), np.maximum(-weight, 0)
        return self.gram(block, above, precision) - self.gram(block, below, precision)

    def _hessian(self, block: Block, eta: np.ndarray, precision: DTypeLike) -> np.ndarray:
        design = self.design
        if design.family.couples_rows:
            weight, others = design.family.coupled_curvature(eta, block)
            return self.gram(block, weight, precision) - self.gram(others, others.weight, precision)
        curvatures = design.family.curvatures(eta, block.y)
        if len(eta) == 1:
            return self.gram(block, block.weight * next(curvatures)[2], precision)
        hessian = np.zeros((design.size, design.size))
        if design.family.shares_slopes:  # one Gram matrix then serves all the predictors
            count, mixed = len(eta), np.zeros(eta.shape)
            for a, b, curvature in curvatures:
                hessian[a, b] = hessian[b, a] = block.weight @ curvature
                mixed[list({a, b})] += block.weight * curvature
            cross = sum(
                mixed[:, part.start - block.start :][:, : len(part)]
                @ design.standardized(part.X)[:, 1:]
                for part in block.dense_parts()
            )
            hessian[:count, count:], hessian[count:, :count] = cross, np.transpose(cross)
            hessian[count:, count:] = self.gram(block, np.abs(mixed.sum(axis=0)), precision)[1:, 1:]
            return hessian
        for a, b, curvature in curvatures:
            part = self._signed_gram(block, block.weight * curvature, precision)
            hessian[np.ix_(design.places(a), design.places(b))] = part
            hessian[np.ix_(design.places(b), design.places(a))] = part
        return hessian
