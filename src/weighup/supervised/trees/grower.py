"""Setting up the kernel that grows trees, and feeding it batches of rounds."""

import math

import numpy as np

from weighup.errors import InputError
from weighup.inference.families.base import Family
from weighup.numerics.routing import COLUMN, LIMIT, SHIFT, SOURCE, STEP_FIELDS
from weighup.numerics.threads import in_parallel, thread_count
from weighup.supervised.forest import Forest
from weighup.supervised.trees import rounds
from weighup.supervised.trees.binning import Binning, Rows
from weighup.supervised.trees.blocks import Blocks
from weighup.supervised.trees.derivatives import PLAIN_FAMILIES, write_derivatives
from weighup.supervised.trees.sampling import mix_outputs, spare_rows
from weighup.supervised.trees.settings import MOST_SAMPLED_ROWS, Settings
from weighup.supervised.trees.state import Batch, Constants, Derivatives, Sample, Workspace

#: The trees in a batch.
BATCH = 10

_LONGEST_STEP = 1.0  # on a scale of logarithms, where the quadratic approximation soon fails
_SHARD_VALUES = 100_000  # in a sample, for each thread that shares the growth of a tree
_CODE_STEP = 16  # a histogram's length is a multiple of this, so that its loops are all vectors
_MEMORY = 0.5  # the share of a column's usefulness that lasts from one batch to the next


class Grower:
    """The state of one fit, between its batches. `Booster` documents the arguments."""

    def __init__(
        self,
        rows: Rows,
        family: Family,
        intercept: np.ndarray,
        settings: Settings,
        directions: np.ndarray | None,
        thresholds: np.ndarray | None,
        seed: int | None,
    ) -> None:
        binning = rows.binned.binning
        self._family = family
        self._settings = settings
        self._thresholds = thresholds
        self._random = np.random.default_rng(seed)
        self._trees_grown = 0
        self._usefulness = np.zeros(len(binning.feature))
        self._code_counts = -(-binning.code_counts // _CODE_STEP) * _CODE_STEP
        self._directions = np.zeros(len(binning.feature), np.int64)
        if directions is not None:
            self._directions[:] = directions[binning.feature]
        if self._directions.any() and len(intercept) > 1:
            raise ValueError("only a tree with one output can be monotone")
        if family.shares_slopes != (thresholds is not None):
            raise ValueError("thresholds go with a family whose predictors share their slopes")

        self._blocks = Blocks.of(rows, intercept, settings.leaves)
        self._outcomes = self._blocks.outcomes()
        blocks, outputs, block_rows = shape = self._blocks.scores.shape
        channels = min(outputs, settings.most_channels)
        columns = min(len(binning.feature), settings.most_columns)
        sampled = max(min(settings.row_share * len(rows.y), MOST_SAMPLED_ROWS), 1)
        spare = spare_rows(block_rows, channels)
        room = int(sampled) + blocks * (spare + 1)
        shards = min(thread_count(), blocks, max(1, room * columns // _SHARD_VALUES))
        on_disk = rows.binned.is_on_disk
        self._derivatives = Derivatives.of_size(shape, channels, settings.leaves, on_disk)
        self._sample = Sample.of_size(room, columns, channels, blocks)
        self._work = Workspace.of_size(room, columns, channels, settings.leaves, shards)
        self._progress = np.zeros(rounds.TAKEN + blocks, np.int64)
        self._constants = Constants(
            family=family.code if family.code in PLAIN_FAMILIES else -1,
            learning_rate=float(settings.learning_rate),
            longest_step=np.inf if family.link == "identity" else _LONGEST_STEP,
            l2=float(settings.l2),
            least_share=float(settings.min_leaf_weight / rows.weight.sum()),
            sampled_rows=float(sampled) if sampled < len(rows.y) else 0.0,
            spare_rows=spare,
            columns_tried=min(max(round(settings.column_share * len(binning.feature)), 2), columns),
        )

    def next_batch(self, count: int) -> Batch:
        """Grow `count` more trees, which is BATCH at every call but the last."""
        batch = self._planned_batch()
        if self._constants.family >= 0:
            self._run(batch, 0, count)
        else:
            for tree in range(count):
                self._differentiate()
                self._run(batch, tree, tree + 1)
        self._trees_grown += count
        batch = batch._replace(sizes=batch.sizes[:count])
        if batch.columns.shape[1] < len(self._usefulness):
            # A tree's early splits say more about a column than its late ones.
            trees, splits = _splits_made(batch).nonzero()
            self._usefulness *= _MEMORY
            np.add.at(self._usefulness, batch.steps[trees, splits, COLUMN], 1 / (splits + 1))
        return batch

    def _differentiate(self) -> None:
        """Write the derivatives of a family that the kernel does not know, and their channels."""
        own = self._derivatives
        outputs = own.gradient.shape[1]
        channels = own.channels.shape[1]
        if channels == outputs:
            mixtures = np.eye(outputs, dtype=np.float32)
        else:
            mixtures = self._random.standard_normal((channels, outputs), np.float32)

        def of_block(block: int) -> None:
            scores = self._blocks.scores[block]
            y, weight = self._outcomes[block]
            results = own.gradient[block], own.curvature[block]
            write_derivatives(self._family, scores, y, weight, self._thresholds, *results)
            if outputs > 1:
                mix_outputs(*results, mixtures, own.channels[block], own.mean_curvature[block])

        list(in_parallel(of_block, range(len(self._outcomes))))

    def _run(self, batch: Batch, first: int, end: int) -> None:
        blocks = len(self._outcomes)
        state = (self._progress, self._blocks, self._derivatives, self._sample, self._work)
        rounds.open_rounds(self._progress, first, end, blocks)
        threads = min(blocks, thread_count()) if blocks > 1 else 1
        places = [thread / threads for thread in range(threads)]
        list(in_parallel(lambda place: rounds.run(place, *state, batch, self._constants), places))
        if self._progress[rounds.ROUND] < end:
            raise InputError(
                "The outcomes, weights or offsets are too large to fit trees to. Rescale them."
            )

    def _planned_batch(self) -> Batch:
        settings = self._settings
        outputs = self._blocks.scores.shape[1]
        is_symmetric = np.arange(BATCH) < settings.symmetric_trees - self._trees_grown
        columns = self._columns()
        return Batch(
            seeds=self._random.bit_generator.random_raw(BATCH).view(np.int64),
            depths=is_symmetric * math.ceil(math.log2(settings.leaves)),
            columns=columns,
            code_counts=self._code_counts[columns],
            directions=self._directions[columns],
            sizes=np.zeros(BATCH, np.int64),
            steps=np.empty((BATCH, settings.leaves, STEP_FIELDS), np.int32),
            values=np.empty((BATCH, outputs, settings.leaves)),
        )

    def _columns(self) -> np.ndarray:
        """Each tree's: all, or a random choice, half by how much the latest trees used each."""
        count = len(self._work.code_counts)
        if count == len(self._usefulness):
            return np.arange(count)[None].repeat(BATCH, axis=0)
        weights = self._usefulness + (self._usefulness.mean() or 1.0)
        arrivals = self._random.standard_exponential((BATCH, len(weights))) / weights
        return np.sort(arrivals.argsort(axis=1)[:, :count], axis=1)


def _splits_made(batch: Batch) -> np.ndarray:
    """Marks the steps that mean something: (trees, leaves)."""
    return np.arange(batch.steps.shape[1]) < batch.sizes[:, None]


def to_forest(batches: list[Batch], binning: Binning, intercept: np.ndarray) -> Forest:
    """The trees, with features and thresholds in place of columns and codes."""
    sizes = [np.empty(0, np.int64)]
    all_steps = [np.empty((0, STEP_FIELDS), np.int32)]
    values = [np.empty((0, len(intercept)))]
    for batch in batches:
        trees = len(batch.sizes)
        is_leaf = np.arange(batch.steps.shape[1]) <= batch.sizes[:, None]
        sizes.append(batch.sizes)
        all_steps.append(batch.steps[:trees][_splits_made(batch)])
        values.append(batch.values[:trees].swapaxes(1, 2)[is_leaf])

    steps = np.concatenate(all_steps)
    last_left = steps[:, LIMIT] + steps[:, SHIFT]
    return Forest(
        sizes=np.concatenate(sizes).astype(np.int32),
        parent=steps[:, SOURCE].copy(),
        feature=binning.feature[steps[:, COLUMN]].astype(np.int32),
        threshold=binning.cuts[steps[:, COLUMN], last_left - 1],
        missing_right=steps[:, SHIFT] == 1,
        values=np.concatenate(values),
        first_output=np.zeros(sum(map(len, sizes)), np.int32),
        intercept=np.array(intercept, float),
    )
