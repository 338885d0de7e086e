"""The distribution of a forecast: a chance of exactly 0, and a calibrated shape for the rest."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from weighup.distributions.base import Numeric
from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.outcomes.number_head import LEVELS

#: The columns of a row's parameters.
CHANCE, CENTRE, SPREAD, SKEW, LOWEST, HIGHEST, IS_WHOLE, SHAPE = range(8)

_NODES = 96


@jit_inner
def _value(row: np.ndarray, score: float) -> float:
    """A value other than 0. With a skew it is a cube, whose mean is the centre."""
    skew = row[SKEW]
    root = max(1 - skew * skew / 9 + skew * score / 3, 0.0)
    value = row[CENTRE] * root**3 if skew > 0 else row[CENTRE] + row[SPREAD] * score
    value = min(max(value, row[LOWEST]), row[HIGHEST])
    return math.floor(value + 0.5) if row[IS_WHOLE] and abs(value) < 2**52 else value


@jit
def _fill_quantiles(
    rows: np.ndarray, shapes: np.ndarray, grid: np.ndarray, levels: np.ndarray, out: np.ndarray
) -> None:
    """`levels` has a row for each row, or one for all. `grid` has the levels of the `shapes`."""
    for place in range(len(rows)):
        row, shape = rows[place], shapes[int(rows[place, SHAPE])]
        for k in range(out.shape[1]):
            level = 1 - (1 - levels[min(place, len(levels) - 1), k]) / row[CHANCE]
            if level < 0 or row[CHANCE] == 0 or (level == 0 and row[CHANCE] < 1):
                out[place, k] = 0.0
                continue
            piece, span = 0, len(grid) - 1
            while span > 1:  # a binary search without branches
                half = span // 2
                piece += half * (grid[piece + half] <= level)
                span -= half
            share = (level - grid[piece]) / (grid[piece + 1] - grid[piece])
            out[place, k] = _value(row, shape[piece] + share * (shape[piece + 1] - shape[piece]))


@jit
def _fill_values(rows: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    for place in range(len(rows)):
        row, own = rows[place], scores[int(rows[place, SHAPE])]
        for k in range(len(own)):
            out[place, k] = _value(row, own[k])


@dataclass(frozen=True, eq=False)
class Demand(Numeric):
    """Each row of `parameters` names one of the `shapes`: standard scores' quantiles at LEVELS."""

    parameters: np.ndarray
    shapes: np.ndarray

    by_row = ("parameters",)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        out = np.empty((len(self), levels.shape[1]))
        rows, levels = np.ascontiguousarray(self.parameters), np.array(levels, float, order="C")
        _fill_quantiles(rows, self.shapes, LEVELS, levels, out)
        return np.where(np.isnan(rows[:, :1]), np.nan, out)

    def nodes(self, count: int = _NODES) -> tuple[np.ndarray, np.ndarray]:
        """0, and quantiles of the other values, so that a rare sale is not missed."""
        edges = np.sin(np.linspace(0, np.pi / 2, count + 1)) ** 2
        levels = np.append(0, (edges[1:] + edges[:-1]) / 2)
        scores = np.array([np.interp(levels, LEVELS, shape) for shape in self.shapes])
        values = np.empty((len(self), count + 1))
        _fill_values(np.ascontiguousarray(self.parameters), scores, values)
        values[:, 0] = 0
        chance = self.parameters[:, CHANCE]
        probabilities = chance[:, None] * np.append(0, np.diff(edges))
        probabilities[:, 0] = 1 - chance
        return values, probabilities

    def _average(self, f: np.ufunc, threshold: ArrayLike) -> np.ndarray:
        """The mean of f(value − threshold), in blocks that stay in the cache."""
        thresholds = np.broadcast_to(threshold, len(self))

        def of_block(rows: slice) -> np.ndarray:
            values, probabilities = self[rows].nodes()
            values -= thresholds[rows, None]
            return np.vecdot(f(values), probabilities)

        blocks = row_blocks(len(self), _NODES, largest=2**17)
        return np.concatenate(list(in_parallel(of_block, blocks)))

    def mean(self) -> np.ndarray:
        return self._average(np.positive, 0.0)

    def std(self) -> np.ndarray:
        return np.sqrt(self._average(np.square, self.mean()))

    def excess(self, threshold: ArrayLike) -> np.ndarray:
        return (self._average(np.absolute, threshold) + self.mean() - threshold) / 2

    def cdf(self, y: ArrayLike, precision: float = 1e-10) -> np.ndarray:
        """By bisection of the level."""
        low, high = np.zeros(len(self)), np.ones(len(self))
        for _ in range(math.ceil(-math.log2(precision))):
            middle = (low + high) / 2
            is_below = self.quantiles(middle[:, None])[:, 0] <= y
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return np.where(high == 1, 1.0, low)

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        """The log probability of a whole number or of a likely 0, and else the log density."""
        y, rows = np.asarray(y, float), self.parameters
        is_mass = (rows[:, IS_WHOLE] > 0) | ((y == 0) & (rows[:, CHANCE] < 1))
        step = np.where(is_mass, 1e-9 * (1 + np.abs(y)), 1e-3 * rows[:, SPREAD])
        with np.errstate(divide="ignore"):
            return np.log((self.cdf(y) - self.cdf(y - step)) / np.where(is_mass, 1, step))
