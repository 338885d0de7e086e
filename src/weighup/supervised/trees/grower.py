"""From the rows' gradients and curvatures to one tree."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from weighup.errors import InputError
from weighup.numerics.routing import COLUMN, LIMIT, SHIFT, SOURCE, STEP_FIELDS
from weighup.numerics.row_vectors import TILE
from weighup.numerics.threads import in_parallel, thread_count
from weighup.supervised.forest import Forest
from weighup.supervised.trees import growing, sampling
from weighup.supervised.trees.binning import Binned, Binning
from weighup.supervised.trees.blocks import RowBlock
from weighup.supervised.trees.settings import MOST_SAMPLED_ROWS, Settings
from weighup.supervised.trees.workspace import RANDOM, SPLITS, Rules, Workspace

#: It is given a block's number, and fills that block's gradient and curvature: (outputs, rows).
Differentiate = Callable[[int, np.ndarray, np.ndarray], None]

_SHARD_VALUES = 100_000  # in a sample, for each thread that shares the growth of a tree
_MEMORY = 0.9  # the share of a column's usefulness that lasts from one tree to the next
_CODE_STEP = 16  # a histogram's length is a multiple of this, so that its loops are all vectors


@dataclass(frozen=True, eq=False)
class Tree:
    """Its splits as `routing` steps, and its leaves' `values`, of shape (outputs, leaves)."""

    steps: np.ndarray
    values: np.ndarray


class _Derivatives:
    """One block's gradient and curvature for each output, and for each channel."""

    def __init__(self, block: RowBlock, outputs: int, channels: int) -> None:
        self.gradient = block.zeros((outputs, block.size), np.float32)
        self.curvature = block.zeros((outputs, block.size), np.float32)
        self.channels = self.gradient
        self.mean_curvature = self.curvature[0]
        if outputs > 1:
            self.channels = block.zeros((channels, block.size), np.float32)
            self.mean_curvature = block.zeros((block.size,), np.float32)
        self.scratch = np.empty((2, TILE + 1), np.uint32)


class Grower:
    """It grows trees on one table, and leaves each row's leaf in the latest in its `blocks`.

    `total_weight` is that of all the rows. `directions` has 1, −1 or 0 for each feature, as the
    values must rise with it, fall, or may do either.
    """

    def __init__(
        self,
        binned: Binned,
        total_weight: float,
        outputs: int,
        settings: Settings,
        directions: np.ndarray | None,
        seed: int | None,
    ) -> None:
        binning = binned.binning
        self.blocks = RowBlock.all_of(binned, settings.leaves, outputs)
        self._settings = settings
        self._total_weight = total_weight
        self._outputs = outputs
        self._channels = min(outputs, settings.most_channels)
        self._random = np.random.default_rng(seed)
        self._derivatives = [_Derivatives(each, outputs, self._channels) for each in self.blocks]

        self._code_counts = -(-binning.code_counts // _CODE_STEP) * _CODE_STEP
        self._directions = np.zeros(len(binning.feature), np.int64)
        if directions is not None:
            self._directions[:] = directions[binning.feature]
        self._is_monotone = bool(self._directions.any())
        if self._is_monotone and outputs > 1:
            raise ValueError("only a tree with one output can be monotone")

        wanted = min(settings.row_share * len(binned), MOST_SAMPLED_ROWS)
        self._sampled_rows = wanted if wanted < len(binned) else None
        self._spare = [sampling.spare_rows(each.size, self._channels) for each in self.blocks]
        room = int(wanted) + sum(self._spare) + 1
        columns = min(len(binning.feature), settings.most_columns)
        shards = min(thread_count(), len(self.blocks), max(1, room * columns // _SHARD_VALUES))
        self._work = Workspace.of_size(
            room, columns, self._channels, settings.leaves, len(self.blocks), shards
        )
        share = settings.column_share * len(binning.feature)
        self._columns_tried = min(max(round(share), 2), columns)
        self._use_columns(np.arange(columns))
        self._usefulness = np.zeros(len(binning.feature))
        self._trees_grown = 0

    def grow(self, differentiate: Differentiate) -> Tree:
        """A tree whose values are the Newton steps of its leaves."""
        sizes = self._differentiate(differentiate)
        gradient = sum(size[0] for size in sizes)
        curvature = sum(size[1] for size in sizes)
        if not np.isfinite(gradient + curvature):
            raise InputError(
                "The outcomes, weights or offsets are too large to fit trees to. Rescale them."
            )
        if gradient == 0 or curvature == 0:
            steps = np.empty((0, STEP_FIELDS), np.int32)
            return Tree(steps, self._newton_steps(steps))

        is_wide = len(self._columns) < len(self._code_counts)
        if is_wide:
            self._use_columns(self._promising_columns())
        scales = sampling.scales_for(gradient, curvature, self._sampled_rows, sum(self._spare))
        self._draw_sample(sizes, scales)
        steps = self._choose_splits(scales, curvature / self._total_weight)
        self._trees_grown += 1
        if is_wide:
            self._usefulness *= _MEMORY
            # A tree's early splits say more about a column than its late ones.
            np.add.at(self._usefulness, steps[:, COLUMN], 1 / np.arange(1, len(steps) + 1))
        values = self._newton_steps(steps)
        if self._is_monotone:
            bounds = self._work.bounds[:, : len(steps) + 1].astype(float)
            values = values.clip(*bounds * (scales.curvature_units / scales.gradient_units))
        return Tree(steps, values)

    def _promising_columns(self) -> np.ndarray:
        """A random choice, about half of it by how much the latest trees used each column."""
        weights = self._usefulness + (self._usefulness.mean() or 1.0)
        arrivals = self._random.exponential(1 / weights)
        return np.sort(arrivals.argsort()[: len(self._columns)])

    def _use_columns(self, columns: np.ndarray) -> None:
        self._columns = columns
        self._work.code_counts[:] = self._code_counts[columns]
        self._work.directions[:] = self._directions[columns]

    def _differentiate(self, differentiate: Differentiate) -> list[tuple[float, float]]:
        """Fill each block's derivatives, and return their magnitudes."""
        mixtures = self._mixtures() if self._outputs > 1 else None

        def of_block(number: int) -> tuple[float, float]:
            own = self._derivatives[number]
            differentiate(number, own.gradient, own.curvature)
            if mixtures is not None:
                sampling.mix_outputs(
                    own.gradient, own.curvature, mixtures, own.channels, own.mean_curvature
                )
            return sampling.magnitudes(own.channels, own.mean_curvature)

        return list(in_parallel(of_block, range(len(self.blocks))))

    def _mixtures(self) -> np.ndarray:
        """Each channel's share of each output's gradient: (channels, outputs)."""
        if self._channels == self._outputs:
            return np.eye(self._outputs, dtype=np.float32)
        return self._random.standard_normal((self._channels, self._outputs), np.float32)

    def _draw_sample(self, sizes: list[tuple[float, float]], scales: sampling.Scales) -> None:
        """Each block fills a stretch of the sample, which is as long as it could need."""
        work = self._work
        starts = [0]
        for block, (gradient, curvature), spare in zip(
            self.blocks, sizes, self._spare, strict=True
        ):
            most = block.size
            if self._sampled_rows is not None:
                expected = gradient * scales.per_gradient + curvature * scales.per_curvature
                most = min(most, int(expected) + spare)
            starts.append(starts[-1] + most)
        phase = self._random.random()

        def draw(number: int) -> None:
            own = self._derivatives[number]
            end = sampling.draw(
                self.blocks[number].tiles,
                self._columns,
                own.channels,
                own.mean_curvature,
                scales,
                phase,
                work.codes,
                work.packed,
                starts[number],
                own.scratch,
            )
            work.blocks[number] = starts[number], end

        list(in_parallel(draw, range(len(self.blocks))))

    def _choose_splits(self, scales: sampling.Scales, row_curvature: float) -> np.ndarray:
        """The tree's steps. `row_curvature` is the average for a unit of weight."""
        work = self._work
        settings = self._settings
        l2 = max(settings.l2 * scales.curvature_units, 1.0)
        # A little less, so that rounding does not rule out a leaf of exactly the least weight.
        least = max(0.999 * settings.min_leaf_weight * row_curvature * scales.curvature_units, 1.0)
        is_symmetric = self._trees_grown < settings.symmetric_trees
        depth = math.ceil(math.log2(settings.leaves)) if is_symmetric else 0
        rules = Rules(np.float32(l2), np.float32(least), self._columns_tried, depth)
        work.counters[:] = 0
        work.counters[RANDOM] = self._random.bit_generator.random_raw() >> 1

        def take_part(thread: int) -> None:
            growing.grow(work, rules)

        list(in_parallel(take_part, range(len(work.counted))))
        steps = work.steps[: work.counters[SPLITS]].copy()
        steps[:, COLUMN] = self._columns[steps[:, COLUMN]]
        return steps

    def _newton_steps(self, steps: np.ndarray) -> np.ndarray:
        """Each leaf's, from all the rows: (outputs, leaves)."""

        def of_block(number: int) -> np.ndarray:
            block = self.blocks[number]
            own = self._derivatives[number]
            block.route(steps)
            return block.leaf_sums(own.gradient, own.curvature, len(steps) + 1)

        first, *others = in_parallel(of_block, range(len(self.blocks)))
        sums = sum(others, first)
        return sums[:, :, 0] / (-max(self._settings.l2, 1e-30) - sums[:, :, 1])


def to_forest(trees: list[Tree], binning: Binning, intercept: np.ndarray) -> Forest:
    """The trees with features and thresholds in place of columns and codes."""
    steps = np.concatenate([np.empty((0, STEP_FIELDS), np.int32), *(tree.steps for tree in trees)])
    values = np.hstack([np.empty((len(intercept), 0)), *(tree.values for tree in trees)])
    last_left = steps[:, LIMIT] + steps[:, SHIFT]
    return Forest(
        sizes=np.array([len(tree.steps) for tree in trees], np.int32),
        parent=steps[:, SOURCE].copy(),
        feature=binning.feature[steps[:, COLUMN]].astype(np.int32),
        threshold=binning.cuts[steps[:, COLUMN], last_left - 1],
        missing_right=steps[:, SHIFT] == 1,
        values=values.T.copy(),
        first_output=np.zeros(len(trees), np.int32),
        intercept=np.array(intercept, float),
    )
