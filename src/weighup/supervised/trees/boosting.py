"""Gradient boosting for any family: each tree takes a short Newton step from the scores so far."""

from dataclasses import dataclass

import numpy as np

from weighup.inference.families.base import Family
from weighup.numerics.products import read_only
from weighup.numerics.threads import in_parallel
from weighup.supervised.forest import Forest
from weighup.supervised.trees.binning import Binned
from weighup.supervised.trees.blocks import RowBlock
from weighup.supervised.trees.derivatives import linear_predictors, write_derivatives
from weighup.supervised.trees.grower import Grower, Tree, to_forest
from weighup.supervised.trees.settings import Settings

MOST_ROUNDS = 2000

_CHECK_EVERY = 10  # rounds
_PATIENCE = 3.2  # the rounds that may pass without a gain, times the learning rate
_LEAST_GAIN = 2e-4  # as a share of the loss
_LONGEST_STEP = 1.0  # on a scale of logarithms, where the quadratic approximation soon fails


@dataclass(frozen=True, eq=False)
class Rows:
    """Binned rows with their outcomes and weights.

    The `offset` has shape (outputs, rows) or (rows,). It is added to the scores while the trees
    grow, and is no part of the forest.
    """

    binned: Binned
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Booster:
    """The trees start from the `intercept`, which has an entry for each output.

    `directions` has 1, −1 or 0 for each feature, as the score must rise with it, fall, or may do
    either. A family whose predictors share their slopes has one output, and needs `thresholds`.
    """

    family: Family
    intercept: np.ndarray
    settings: Settings
    directions: np.ndarray | None = None
    thresholds: np.ndarray | None = None
    seed: int | None = 0

    def grow(self, rows: Rows, rounds: int) -> Forest:
        """A forest of so many `rounds`, with one tree for each."""
        run = _Run(self, rows)
        trees = [run.next_tree() for _ in range(rounds)]
        return to_forest(trees, rows.binned.binning, self.intercept)

    def grow_while_better(
        self, rows: Rows, held_out: Rows, most_rounds: int = MOST_ROUNDS
    ) -> tuple[Forest, int]:
        """Stop when the loss of the `held_out` rows does, or after `most_rounds`.

        Returns the forest of the best rounds, and their number.
        """
        run = _Run(self, rows)
        blocks = RowBlock.all_of(held_out.binned, self.settings.leaves, len(self.intercept))
        watched = [_Scored(block, held_out, self.intercept) for block in blocks]
        trees: list[Tree] = []

        def loss_after_newest(part: _Scored) -> float:
            for tree in newest:
                part.block.route(tree.steps)
                part.block.add_values(tree.values, part.scores)
            eta = linear_predictors(part.scores, run.thresholds)
            return self.family.loss(eta, part.y, part.weight)[0]

        best = 0
        least = np.inf
        patience = max(_PATIENCE / self.settings.learning_rate, 2 * _CHECK_EVERY)
        # The longer the gains have lasted, the smaller they are beside the loss's noise.
        while len(trees) < most_rounds and len(trees) - best < max(patience, best / 8):
            newest = [run.next_tree() for _ in range(min(_CHECK_EVERY, most_rounds - len(trees)))]
            trees += newest
            loss = sum(in_parallel(loss_after_newest, watched))
            if loss < least - _LEAST_GAIN * abs(loss) or not best:
                best = len(trees)
                least = loss
        return to_forest(trees[:best], rows.binned.binning, self.intercept), best


class _Scored:
    """A block of rows, with their outcomes, weights and scores so far."""

    def __init__(self, block: RowBlock, rows: Rows, intercept: np.ndarray) -> None:
        self.block = block
        self.y = read_only(np.ascontiguousarray(rows.y[block.rows], float))
        self.weight = read_only(np.ascontiguousarray(rows.weight[block.rows], float))
        self.scores = block.zeros((len(intercept), block.size), float)
        self.scores += intercept[:, None]
        if rows.offset is not None:
            self.scores += rows.offset[..., block.rows]


class _Run:
    """The state of one fit, between its rounds."""

    def __init__(self, booster: Booster, rows: Rows) -> None:
        family = booster.family
        if family.shares_slopes != (booster.thresholds is not None):
            raise ValueError("thresholds go with a family whose predictors share their slopes")
        self.thresholds = booster.thresholds
        self._booster = booster
        self._grower = Grower(
            rows.binned,
            float(rows.weight.sum()),
            len(booster.intercept),
            booster.settings,
            booster.directions,
            booster.seed,
        )
        self._parts = [_Scored(block, rows, booster.intercept) for block in self._grower.blocks]
        self._latest: Tree | None = None

    def next_tree(self) -> Tree:
        newton = self._grower.grow(self._differentiate)
        values = newton.values * self._booster.settings.learning_rate
        if self._booster.family.link != "identity":
            values = np.minimum(np.maximum(values, -_LONGEST_STEP), _LONGEST_STEP)
        self._latest = Tree(newton.steps, values)
        return self._latest

    def _differentiate(self, number: int, gradient: np.ndarray, curvature: np.ndarray) -> None:
        """The latest tree is added only now, so that a block's scores are fetched once a round."""
        part = self._parts[number]
        if self._latest is not None:
            part.block.add_values(self._latest.values, part.scores)
        family = self._booster.family
        write_derivatives(
            family, part.scores, part.y, part.weight, self.thresholds, gradient, curvature
        )
