"""The state of a tree while it grows, which the threads that grow it share."""

from typing import NamedTuple

import numpy as np

from weighup.numerics.bins import CODES
from weighup.numerics.routing import STEP_FIELDS
from weighup.supervised.trees.histograms import STRIDE
from weighup.supervised.trees.sampling import GROUP

#: The counters of the tasks that were begun and finished, and of whether the tree is complete.
#: Threads contend for these, so each has a cache line to itself.
CLAIMED, FINISHED, STOPPED = 0, 8, 16
#: The splits so far; a random generator's state; the newest split's lighter child; and in a
#: symmetric tree, the levels begun and the leaves that the latest has still to split.
SPLITS, RANDOM, LIGHTER, LEVELS, PENDING = range(24, 29)


class Rules(NamedTuple):
    """What a tree's splits must obey. Both floats are in the sample's units of curvature."""

    l2: np.float32
    least_curvature: np.float32
    #: How many columns, chosen at random, each search looks at.
    columns_tried: int
    #: The levels of a symmetric tree, or 0 for one that grows best first.
    depth: int


class Workspace(NamedTuple):
    """All that `growing.grow` reads and writes. A *column* here is a place in the sample."""

    #: The sample, as `sampling.draw` leaves it, and where each block's rows start and end in it.
    codes: np.ndarray
    packed: np.ndarray
    blocks: np.ndarray
    #: Each column's number of codes, and 1, −1 or 0 for the way in which the values must run.
    code_counts: np.ndarray
    directions: np.ndarray
    #: The sample's rows, by shard and leaf, and where each (leaf, shard) starts and ends.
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
    #: The results: the tree as `routing` steps, and each leaf's least and greatest value.
    steps: np.ndarray
    bounds: np.ndarray
    counters: np.ndarray

    @classmethod
    def of_size(
        cls, rows: int, columns: int, channels: int, leaves: int, blocks: int, shards: int
    ) -> "Workspace":
        """For samples of up to so many `rows`, which come in `blocks`."""
        gains = np.zeros((shards, CODES), np.float32)
        return cls(
            codes=np.zeros((-(-columns // GROUP), rows, GROUP), np.uint8),
            packed=np.empty((channels, rows), np.int64),
            blocks=np.zeros((blocks, 2), np.int64),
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
            counters=np.zeros(32, np.int64),
        )
