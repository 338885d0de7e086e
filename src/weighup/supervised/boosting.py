"""Growing boosted trees with LightGBM, and turning them into a `Forest`."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.data.source import Block
from weighup.supervised.forest import Forest
from weighup.supervised.lightgbm_api import training

_CHECK_EVERY = 10  # rounds
_MOST_ROUNDS = 1000
_NO_SPLIT = "\nnum_leaves=1\nleaf_value=0"  # a tree that adds nothing, in LightGBM's text format


@dataclass(frozen=True, eq=False)
class Booster:
    """`objective` is LightGBM's name for the loss. `directions` holds 1, −1 or 0 for each feature.

    The trees start from `intercept` plus the rows' offsets, of shape (rows, outputs). Their size
    follows the table's number of `rows`.
    """

    objective: str
    intercept: np.ndarray
    directions: np.ndarray
    rows: int
    seed: int
    threads: int = 1

    def _parameters(self) -> dict[str, Any]:
        leaves = int(np.clip(0.8 * self.rows**0.4, 4, 63))
        parameters = {
            "objective": self.objective,
            "num_class": len(self.intercept),
            "boost_from_average": False,
            "learning_rate": 0.08 if self.rows < 50_000 else 0.15,
            "num_leaves": leaves,
            "min_data_in_leaf": int(np.clip(self.rows // 100, 3, 10)),
            "lambda_l2": 2.0,
            "feature_fraction_bynode": 0.35,
            "max_bin": 63 if self.rows < 20_000 else 255,
            "feature_pre_filter": False,
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": self.threads,
            "seed": self.seed,
            "verbosity": -1,
        }
        if self.directions.any():
            parameters["monotone_constraints"] = ",".join(str(int(d)) for d in self.directions)
        return parameters

    def _started(self, rows: Block) -> Block:
        """The rows, with the scores that the trees start from as their offsets."""
        start = np.tile(self.intercept, (len(rows), 1))
        return replace(rows, offset=start if rows.offset is None else start + rows.offset)

    def _has_nothing_to_learn(self, rows: Block) -> bool:
        """Counts that are all zero, as a rare count's are in some folds. LightGBM refuses them."""
        return self.objective == "poisson" and not rows.y.any()

    def grow(self, rows: Block, rounds: int) -> Forest:
        if self._has_nothing_to_learn(rows):
            return to_forest(_NO_SPLIT, self.intercept)
        with training(self._parameters(), self._started(rows)) as model:
            for _ in range(rounds):
                model.add_round()
            return to_forest(model.as_text(rounds), self.intercept)

    def grow_while_better(self, rows: Block, held_out: Block) -> tuple[Forest, int]:
        """Stop when the loss on the held-out rows does. Returns the best rounds, and their
        number."""
        best, least = _CHECK_EVERY, np.inf
        if self._has_nothing_to_learn(rows):
            return to_forest(_NO_SPLIT, self.intercept), best
        with training(self._parameters(), self._started(rows), self._started(held_out)) as model:
            for rounds in range(1, _MOST_ROUNDS + 1):
                model.add_round()
                if rounds % _CHECK_EVERY == 0:
                    if (loss := model.held_out_loss()) < least - 5e-4 * abs(loss):
                        best, least = rounds, loss
                    elif rounds - best >= 30:
                        break
            return to_forest(model.as_text(best), self.intercept), best


def to_forest(text: str, intercept: np.ndarray) -> Forest:
    """Read LightGBM's text format, for trees of numeric splits and at most 64 leaves."""
    counts = np.array(re.findall(r"\nnum_leaves=(\d+)", text), dtype=int)
    width, trees = max(counts.max(initial=0) - 1, 1), np.arange(len(counts))
    real = np.arange(width) < counts[:, None] - 1

    def field(name: str, kind: type, filled: np.ndarray = real) -> np.ndarray:
        table: np.ndarray = np.zeros(filled.shape, dtype=kind)
        table[filled] = np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), dtype=kind)
        return table

    # LightGBM writes leaf k as ~k, so as an index it counts from the end of a row of these tables.
    left, right = field("left_child", int), field("right_child", int)
    size = np.ones((len(counts), 2 * width + 1), dtype=np.uint64)
    first = np.zeros((len(counts), 2 * width + 1), dtype=np.uint64)
    for node in reversed(range(width)):  # children come after their parents
        size[:, node] = size[trees, left[:, node]] + size[trees, right[:, node]]
    for node in range(width):
        t = trees[real[:, node]]
        first[t, left[t, node]] = first[t, node]
        first[t, right[t, node]] = first[t, node] + size[t, left[t, node]]
    on_left = ((np.uint64(1) << np.take_along_axis(size, left, 1)) - np.uint64(1)) << first[
        :, :width
    ]
    has_leaf = np.arange(width + 1) < counts[:, None]
    leaves = np.zeros(has_leaf.shape)
    leaves[has_leaf.nonzero()[0], first[:, : width - 1 : -1][has_leaf]] = field(
        "leaf_value", float, has_leaf
    )[has_leaf]
    feature = field("split_feature", np.int32)
    threshold = field("threshold", float)
    rule = field("decision_type", int)
    # Bit 1 sends missing values left. Bit 3 says that there were some; if not, they count as 0.
    missing_right = np.where(rule & 8, rule & 2 == 0, threshold < 0)
    return Forest(feature, threshold, missing_right, ~(on_left * real), leaves, intercept)
