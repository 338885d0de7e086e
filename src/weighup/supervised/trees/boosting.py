"""Gradient boosting for any family: each tree takes a short Newton step from the scores so far."""

from dataclasses import dataclass

import numpy as np

from weighup.inference.families.base import Family
from weighup.numerics.threads import in_parallel
from weighup.supervised.forest import Forest
from weighup.supervised.trees.binning import Rows
from weighup.supervised.trees.blocks import Blocks, add_trees
from weighup.supervised.trees.derivatives import linear_predictors
from weighup.supervised.trees.grower import BATCH, Grower, to_forest
from weighup.supervised.trees.settings import Settings
from weighup.supervised.trees.state import Batch

MOST_ROUNDS = 2000

_PATIENCE = 3.2  # the rounds that may pass without a gain, times the learning rate
_LEAST_GAIN = 2e-4  # as a share of the loss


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
        grower = self._grower(rows)
        batches = [grower.next_batch(min(BATCH, rounds - done)) for done in range(0, rounds, BATCH)]
        return to_forest(batches, rows.binned.binning, self.intercept)

    def grow_while_better(
        self, rows: Rows, held_out: Rows, most_rounds: int = MOST_ROUNDS
    ) -> tuple[Forest, int]:
        """Stop when the loss of the `held_out` rows does, or after `most_rounds`.

        Returns the forest of the best rounds, and their number.
        """
        grower = self._grower(rows)
        watched = Blocks.of(held_out, self.intercept, self.settings.leaves)
        outcomes = watched.outcomes()
        batches: list[Batch] = []

        def loss_after_newest(block: int) -> float:
            newest = batches[-1]
            scores = watched.scores[block]
            trees = newest.sizes, newest.steps, newest.values
            add_trees(watched.tiles[block], watched.leaves[block], scores, *trees)
            return self.family.loss(linear_predictors(scores, self.thresholds), *outcomes[block])[0]

        patience = max(_PATIENCE / self.settings.learning_rate, 2 * BATCH)
        # Less than one average row's loss is no evidence of a gain.
        least_gain = max(_LEAST_GAIN, min(1 / len(held_out.y), 0.02))
        least_loss = np.inf
        rounds = 0
        best = 0
        # The longer the gains have lasted, the smaller they are beside the loss's noise.
        while rounds < most_rounds and rounds - best < max(patience, best / 8):
            batches.append(grower.next_batch(min(BATCH, most_rounds - rounds)))
            rounds += len(batches[-1].sizes)
            loss = sum(in_parallel(loss_after_newest, range(len(outcomes))))
            if loss < least_loss - least_gain * abs(loss) or not best:
                best = rounds
                least_loss = loss
        kept = batches[: -(-best // BATCH)]
        return to_forest(kept, rows.binned.binning, self.intercept), best

    def _grower(self, rows: Rows) -> Grower:
        return Grower(
            rows,
            self.family,
            self.intercept,
            self.settings,
            self.directions,
            self.thresholds,
            self.seed,
        )
