"""The arrays that the threads of a fit share. Kernels allocate nothing, so all are made here."""

from typing import NamedTuple

import numpy as np

from weighup.numerics.bins import CODES
from weighup.numerics.routing import STEP_FIELDS
from weighup.numerics.row_vectors import TILE
from weighup.supervised.trees.blocks import COPIES, zeros

#: The columns whose codes lie side by side in a sample.
GROUP = 8
#: A histogram's length in memory. At a power of two, all columns would share a few cache sets.
STRIDE = CODES + 8

#: The places in `Sample.scales`. A row's chance of being drawn is |gradient| × PER_GRADIENT +
#: curvature × PER_CURVATURE, up to 1. The UNITS are the whole units that stand for a gradient, or a
#: curvature, of 1. START is where the running sum of the chances starts.
PER_GRADIENT, PER_CURVATURE, GRADIENT_UNITS, CURVATURE_UNITS, TOTAL_CURVATURE, START = range(6)

#: The places in `Workspace.counters`: the splits so far, a random generator's state, and the newest
#: split's lighter child. Then the levels that a symmetric tree may have (0 for one that grows best
#: first), those that it has begun, and the leaves that the latest has still to split.
SPLITS, RANDOM, LIGHTER, DEPTH, LEVELS, PENDING = range(6)

#: The places in `Workspace.limits`, which are in the sample's units of curvature.
L2, LEAST_CURVATURE = range(2)


class Constants(NamedTuple):
    """What stays the same through a fit."""

    #: The family's code if `write_plain_derivatives` knows it. Otherwise it is −1, and the
    #: derivatives and channels are written from Python before each round.
    family: int
    learning_rate: float
    longest_step: float
    l2: float
    #: The least share of all the rows' curvature in a leaf.
    least_share: float
    #: The most rows in a sample, or 0 for all of them.
    sampled_rows: float
    #: How many more rows a block may give to it by rounding.
    spare_rows: int
    #: How many columns, chosen at random, each search looks at.
    columns_tried: int


class Derivatives(NamedTuple):
    """Each block's derivatives of the loss. The first axis of every array is the block."""

    #: For each output and row.
    gradient: np.ndarray
    curvature: np.ndarray
    #: What splits are chosen by. With one output, they are the two arrays above.
    channels: np.ndarray
    mean_curvature: np.ndarray
    #: The sums of the channels' absolute values, and of the mean curvature.
    magnitudes: np.ndarray
    #: As `blocks.sum_by_leaf` writes them.
    leaf_sums: np.ndarray

    @classmethod
    def of_size(
        cls, shape: tuple[int, ...], channels: int, leaves: int, on_disk: bool
    ) -> "Derivatives":
        """For scores whose `shape` is (blocks, outputs, rows in a block)."""
        blocks, outputs, rows = shape
        gradient, curvature = np.asarray(zeros((2, *shape), np.float32, on_disk))
        mixed = gradient
        mean_curvature = curvature.reshape(blocks, -1)
        if outputs > 1:
            mixed = np.asarray(zeros((blocks, channels, rows), np.float32, on_disk))
            mean_curvature = np.asarray(zeros((blocks, rows), np.float32, on_disk))
        leaf_sums = np.zeros((blocks, outputs, leaves, COPIES, 2))
        return cls(gradient, curvature, mixed, mean_curvature, np.zeros((blocks, 2)), leaf_sums)


class Sample(NamedTuple):
    """The rows that one tree's splits are chosen from."""

    #: Shape (groups, rows, GROUP). A *column* of the sample is a place among these.
    codes: np.ndarray
    #: Each channel's gradient and the curvature in one int64: (channels, rows).
    packed: np.ndarray
    #: Where each block's rows start and end. There may be gaps between the blocks.
    stretches: np.ndarray
    scales: np.ndarray
    scratch: np.ndarray

    @classmethod
    def of_size(cls, rows: int, columns: int, channels: int, blocks: int) -> "Sample":
        return cls(
            codes=np.zeros((-(-columns // GROUP), rows, GROUP), np.uint8),
            packed=np.empty((channels, rows), np.int64),
            stretches=np.zeros((blocks, 2), np.int64),
            scales=np.zeros(START + 1),
            scratch=np.empty((blocks, 2, TILE + 16), np.uint32),
        )


class Workspace(NamedTuple):
    """One tree, while its splits are chosen."""

    #: Each column's number of codes, and 1, −1 or 0 for the way in which the values must run.
    code_counts: np.ndarray
    directions: np.ndarray
    #: The sample's rows, by shard and leaf, and where each (shard, leaf) starts and ends.
    order: np.ndarray
    spare: np.ndarray
    ranges: np.ndarray
    #: Each shard's plain histograms; running sums; and which of the latter is each leaf's.
    counted: np.ndarray
    sums: np.ndarray
    slots: np.ndarray
    #: For the two newest leaves, each column's best key if missing values go left, and right.
    #: A key is the bits of a split's gain as a float32, which order as it does, with the last code
    #: that goes left in their lowest byte. A key below 256 stands for no split.
    keys: np.ndarray
    #: Each thread's scratch space for a column's gains, as float32 and as int32.
    gains: np.ndarray
    gain_bits: np.ndarray
    #: Each leaf's best key, with its column and whether missing values go right.
    best: np.ndarray
    #: The tree as `routing` steps, and each leaf's least and greatest value in the sample's units.
    steps: np.ndarray
    bounds: np.ndarray
    limits: np.ndarray
    counters: np.ndarray

    @classmethod
    def of_size(
        cls, rows: int, columns: int, channels: int, leaves: int, shards: int
    ) -> "Workspace":
        """For samples of up to so many `rows`, which so many threads take `shards` of."""
        gains = np.zeros((shards, CODES), np.float32)
        return cls(
            code_counts=np.zeros(columns, np.int64),
            directions=np.zeros(columns, np.int64),
            order=np.empty(rows, np.uint32),
            spare=np.empty(rows, np.uint32),
            ranges=np.zeros((shards, leaves, 2), np.int64),
            counted=np.zeros((shards, channels, columns, STRIDE), np.int64),
            sums=np.empty((leaves, channels, columns, STRIDE), np.int64),
            slots=np.zeros(leaves, np.int64),
            keys=np.zeros((2, columns, 2), np.int64),
            gains=gains,
            gain_bits=gains.view(np.int32),
            best=np.zeros((3, leaves), np.int64),
            steps=np.zeros((leaves, STEP_FIELDS), np.int32),
            bounds=np.zeros((2, leaves), np.float32),
            limits=np.zeros(2, np.float32),
            counters=np.zeros(PENDING + 1, np.int64),
        )


class Batch(NamedTuple):
    """The trees that are grown without a return to Python. The first axis is the tree."""

    #: What is decided beforehand: a seed, and the DEPTH.
    seeds: np.ndarray
    depths: np.ndarray
    #: The table's columns that the sample takes, with their numbers of codes and directions.
    columns: np.ndarray
    code_counts: np.ndarray
    directions: np.ndarray
    #: The results: the number of splits, their `routing` steps, and (outputs, leaves) of values.
    #: Entries past a tree's size mean nothing.
    sizes: np.ndarray
    steps: np.ndarray
    values: np.ndarray
