"""Some rounds of boosting in one kernel, which any number of threads run together.

A round is a series of phases, each of which has tasks that can run side by side:

    DIFFERENTIATE   for each block of rows: the gradients and curvatures, and their sizes
    DRAW            for each block: its part of the sample
    DIVIDE, SEARCH  for each shard of the sample, and then each share of the columns; once a split
    ROUTE           for each block: every row's leaf, and each leaf's sums
    UPDATE          for each block: the leaves' values are added to the scores

A phase may take microseconds, which is too short to hand out from Python. So each thread takes the
next open task, and the one that finishes a phase's last task prepares and opens the next phase.
No thread waits for another to arrive, and one that has long had no task leaves the rest to the
others.
"""

import numpy as np

from weighup.numerics.atomics import increment, increment_from, read_counter
from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.routing import COLUMN, STEP_FIELDS
from weighup.supervised.trees.blocks import COPIES, Blocks, add_values, find_leaves, sum_by_leaf
from weighup.supervised.trees.choosing import choose_split
from weighup.supervised.trees.derivatives import write_plain_derivatives
from weighup.supervised.trees.sampling import draw, magnitudes, plan_sample
from weighup.supervised.trees.searching import divide_rows, search_columns
from weighup.supervised.trees.state import (
    CURVATURE_UNITS,
    DEPTH,
    GRADIENT_UNITS,
    L2,
    LEAST_CURVATURE,
    LEVELS,
    LIGHTER,
    PENDING,
    RANDOM,
    SPLITS,
    TOTAL_CURVATURE,
    Batch,
    Constants,
    Derivatives,
    Sample,
    Workspace,
)

DIFFERENTIATE, DRAW, DIVIDE, SEARCH, ROUTE, UPDATE, DONE = range(7)

#: The places in `progress`. Tasks are numbered through all the phases, and the first three count
#: them. Threads contend for those, so each has a cache line to itself.
OPENED, CLAIMED, FINISHED = 0, 8, 16
PHASE, TASKS, LAST_TASK, TURN, ROUND, END_ROUND = range(24, 30)
#: From here on, each block or shard has a 1 if a thread has taken it in this phase.
TAKEN = 32

_PATIENCE = 20_000_000  # looks at a counter, which take about 10 ms


def open_rounds(progress: np.ndarray, first: int, end: int, blocks: int) -> None:
    """Prepare for `run` to grow the batch's trees from `first` up to `end`."""
    progress[:] = 0
    progress[ROUND] = first
    progress[END_ROUND] = end
    progress[TASKS] = blocks
    progress[LAST_TASK] = blocks - 1
    progress[OPENED] = blocks


@jit
def run(
    place: float,
    progress: np.ndarray,
    blocks: Blocks,
    derivatives: Derivatives,
    sample: Sample,
    work: Workspace,
    batch: Batch,
    constants: Constants,
) -> None:
    """Take part in the open rounds. If a gradient overflows, ROUND is left short of END_ROUND.

    Each thread has its own `place` from 0 to 1. It prefers the blocks and shards from there on,
    whose rows it is likely to have in its cache.
    """
    waited = 0
    while waited < _PATIENCE and read_counter(progress, PHASE) != DONE:
        task = read_counter(progress, CLAIMED)
        if not (task < read_counter(progress, OPENED) and increment_from(progress, CLAIMED, task)):
            waited += 1
            continue
        waited = 0
        phase = progress[PHASE]
        tree = progress[ROUND]
        last_task = progress[LAST_TASK]
        part = int(place * progress[TASKS])
        while not increment_from(progress, TAKEN + part, 0):
            part = (part + 1) % progress[TASKS]

        if phase == DIFFERENTIATE:
            gradient = derivatives.channels[part]
            curvature = derivatives.mean_curvature[part]
            rows = slice(part * len(curvature), (part + 1) * len(curvature))
            score = blocks.scores[part, 0]
            write_plain_derivatives(
                constants.family, score, blocks.y[rows], blocks.weight[rows], gradient[0], curvature
            )
            magnitudes(gradient, curvature, derivatives.magnitudes[part])
        elif phase == DRAW:
            draw(blocks.tiles[part], derivatives, part, batch.columns[tree], sample)
        elif phase == DIVIDE:
            divide_rows(sample, work, progress[TURN], part)
        elif phase == SEARCH:
            search_columns(work, progress[TURN], part)
        elif phase == ROUTE:
            size = batch.sizes[tree]
            find_leaves(blocks.tiles[part], batch.steps[tree, :size], blocks.leaves[part])
            sum_by_leaf(
                blocks.leaves[part],
                derivatives.gradient[part],
                derivatives.curvature[part],
                derivatives.leaf_sums[part],
            )
        else:
            add_values(blocks.leaves[part], batch.values[tree], blocks.scores[part])

        finished = read_counter(progress, FINISHED)
        while not increment_from(progress, FINISHED, finished):
            finished = read_counter(progress, FINISHED)
        if finished < last_task:
            continue

        following = phase + 1
        if phase == DIFFERENTIATE:
            if not plan_sample(derivatives, constants, batch.seeds[tree], sample):
                following = DONE
        elif phase in (DRAW, SEARCH):
            if phase == DRAW:
                _begin_tree(work, sample.scales, batch, tree, constants)
            progress[TURN] = 0 if phase == DRAW else progress[TURN] + 1
            following = DIVIDE
            if not choose_split(work, constants.columns_tried, progress[TURN]):
                _keep_splits(work, batch, tree)
                following = ROUTE
        elif phase == ROUTE:
            values = batch.values[tree]
            _write_values(derivatives.leaf_sums, work.bounds, sample.scales, constants, values)
        elif phase == UPDATE:
            progress[ROUND] += 1
            following = DIFFERENTIATE if progress[ROUND] < progress[END_ROUND] else DONE

        tasks = len(work.counted) if following in (DIVIDE, SEARCH) else len(blocks.tiles)
        progress[PHASE] = following
        progress[TASKS] = tasks
        for part in range(tasks):
            progress[TAKEN + part] = 0
        progress[LAST_TASK] = last_task + tasks
        for _ in range(0 if following == DONE else tasks):
            increment(progress, OPENED)


@jit_inner
def _begin_tree(
    work: Workspace, scales: np.ndarray, batch: Batch, tree: int, constants: Constants
) -> None:
    counters = work.counters
    counters[SPLITS] = counters[LIGHTER] = counters[LEVELS] = counters[PENDING] = 0
    counters[RANDOM] = batch.seeds[tree]
    counters[DEPTH] = batch.depths[tree]
    for place in range(len(work.code_counts)):
        work.code_counts[place] = batch.code_counts[tree, place]
        work.directions[place] = batch.directions[tree, place]
    # The least is a little less, so that rounding does not rule out a leaf of exactly that weight.
    least = 0.999 * constants.least_share * scales[TOTAL_CURVATURE]
    work.limits[L2] = max(constants.l2 * scales[CURVATURE_UNITS], 1.0)
    work.limits[LEAST_CURVATURE] = max(least * scales[CURVATURE_UNITS], 1.0)


@jit_inner
def _keep_splits(work: Workspace, batch: Batch, tree: int) -> None:
    """Copy the finished tree to the batch, with the table's columns in place of the sample's."""
    batch.sizes[tree] = work.counters[SPLITS]
    for s in range(batch.sizes[tree]):
        for field in range(STEP_FIELDS):
            batch.steps[tree, s, field] = work.steps[s, field]
        batch.steps[tree, s, COLUMN] = batch.columns[tree, work.steps[s, COLUMN]]


@jit_inner
def _write_values(
    sums: np.ndarray,
    bounds: np.ndarray,
    scales: np.ndarray,
    constants: Constants,
    values: np.ndarray,
) -> None:
    """Each leaf's share of its Newton step, from all the rows' `sums`, within its `bounds`."""
    units = scales[CURVATURE_UNITS] / scales[GRADIENT_UNITS]
    for k in range(len(values)):
        for leaf in range(values.shape[1]):
            gradient = 0.0
            curvature = 1e-30 + constants.l2
            for block in range(len(sums)):
                for copy in range(COPIES):
                    gradient += sums[block, k, leaf, copy, 0]
                    curvature += sums[block, k, leaf, copy, 1]
            step = max(-gradient / curvature, bounds[0, leaf] * units)
            step = constants.learning_rate * min(step, bounds[1, leaf] * units)
            values[k, leaf] = min(max(step, -constants.longest_step), constants.longest_step)
