"""A boosted estimator's fit: bin the rows, hold some out, and stop when their loss does.

A table in memory is binned where it lies. One that comes in batches or from Dask is binned block
by block, and only its bytes are kept: in a temporary file, if they would crowd the memory.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup.data.memory import memory_limit
from weighup.data.source import Arrays, Block, Source
from weighup.errors import InputError
from weighup.inference.families.base import Family
from weighup.numerics.bins import MOST_CUTS
from weighup.supervised.forest import Forest
from weighup.supervised.trees.binning import SAMPLE_ROWS, Binned, Binning, Rows
from weighup.supervised.trees.blocks import zeros
from weighup.supervised.trees.boosting import Booster
from weighup.supervised.trees.categories import LevelMeans, encode_categories
from weighup.supervised.trees.predictor import BoostedPredictor
from weighup.supervised.trees.settings import Settings

_REFIT_BELOW = 20_000  # rows. A larger table does not miss those that were held out
_MOST_HELD_OUT = 40_000
_AVERAGED_CLASSES = 8  # the commonest, whose shares are a category's level means
_MEMORY_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Plan:
    """What a fit is asked for. `directions` has 1, −1 or 0 for each column of X."""

    family: Family
    settings: Settings
    most_rounds: int
    categories: list[int]
    directions: np.ndarray
    seed: int | None


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows that the trees had not seen, as they stood when the rounds were chosen."""

    y: np.ndarray
    weight: np.ndarray
    scores: np.ndarray


def fit_boosted(source: Source, plan: Plan) -> tuple[BoostedPredictor, HeldOut]:
    """The trees for the rows of a `source`, and the evidence of how well they predict."""
    random = np.random.default_rng(plan.seed)
    encodings: list[LevelMeans] = []
    if isinstance(source, Arrays):
        rows, encodings = _binned_table(source.whole, plan, random)
    else:
        rows = _binned_stream(source, plan)

    weight = rows.weight
    counted = int(np.count_nonzero(weight))
    if counted < 2:
        raise InputError("X has only 1 sample with any weight. Trees need many more rows.")
    if weight.sum() < counted:  # they cannot be counts of rows, and only their ratios matter
        weight = weight * (counted / weight.sum())
    # Gradients are float32, so numbers of any size are fitted on a scale near 1.
    scale = _spread(rows.y, weight) if plan.family.link == "identity" else 1.0
    rows = replace(rows, weight=weight, y=rows.y / scale if scale != 1 else rows.y)

    directions = np.pad(plan.directions, (0, rows.binned.binning.features - len(plan.directions)))
    seed = int(random.integers(2**63))
    booster = Booster(
        plan.family, _intercept(plan.family, rows), plan.settings, directions, seed=seed
    )
    chosen = _rows_to_hold_out(weight, counted, random)
    offset = None if rows.offset is None else rows.offset[chosen]
    held_out = Rows(rows.binned.take(chosen), rows.y[chosen], weight[chosen], offset)
    without_them = weight.copy()
    without_them[chosen] = 0
    pilot = replace(rows, weight=without_them)
    forest, rounds = booster.grow_while_better(pilot, held_out, plan.most_rounds)

    scores = forest.scores(held_out.binned.upper_cuts()) + (0 if offset is None else offset)
    if counted < _REFIT_BELOW:  # more rows bear more trees
        forest = booster.grow(rows, min(round(1.2 * rounds), plan.most_rounds))
    predictor = BoostedPredictor(plan.family, encodings, _rescaled(forest, scale))
    return predictor, HeldOut(held_out.y * scale, held_out.weight, scores * scale)


def _binned_table(
    table: Block, plan: Plan, random: np.random.Generator
) -> tuple[Rows, list[LevelMeans]]:
    features = table.X.T
    binned = Binning.of(features, table.weight).apply(features)
    free = np.flatnonzero(plan.directions == 0).tolist()
    numbers = [column for column in free if column not in plan.categories]
    outcomes = _outcomes_to_average(plan.family, table)
    encodings, own_values = encode_categories(
        features, plan.categories, numbers, outcomes, table.weight, random
    )
    if encodings:
        means = np.vstack(own_values)
        # A category's means for all the outputs share about one column's worth of cuts.
        binning = Binning.of(means, table.weight, most_cuts=MOST_CUTS // len(outcomes))
        binned = binned.beside(binning.apply(means))
    return Rows(binned, table.y, table.weight, table.offset), encodings


def _outcomes_to_average(family: Family, table: Block) -> np.ndarray:
    """Shape (outputs, rows)."""
    if family.predictors > 1:
        commonest = np.argsort(-family.totals(table.y, table.weight), kind="stable")
        return table.y == commonest[:_AVERAGED_CLASSES, None]
    if table.offset is None:
        return table.y[None]
    exposure = np.exp(table.offset)  # counts beyond those of the average rate
    return table.y[None] - exposure * (table.weight @ table.y) / (table.weight @ exposure)


def _binned_stream(source: Source, plan: Plan) -> Rows:
    sample = Block.join(list(source.sample(SAMPLE_ROWS).whole.dense_parts()))
    binning = Binning.of(sample.X.T, sample.weight)

    def encoded(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        parts = [binning.apply(part.X.T).codes for part in block.dense_parts()]
        return np.hstack(parts), block.y, block.weight

    columns = len(binning.feature)
    row_bytes = 2 * columns + 16 * plan.family.predictors + 40
    on_disk = source.rows * row_bytes > _MEMORY_SHARE * memory_limit()
    codes = zeros((columns, source.rows), np.uint8, on_disk)
    y, weight = zeros((2, source.rows), float, on_disk)
    start = 0
    for block_codes, block_y, block_weight in source.map(encoded):
        rows = slice(start, start + len(block_y))
        codes[:, rows] = block_codes
        y[rows] = block_y
        weight[rows] = block_weight
        start = rows.stop
    return Rows(Binned(binning, codes), np.asarray(y), np.asarray(weight))


def _rows_to_hold_out(weight: np.ndarray, counted: int, random: np.random.Generator) -> np.ndarray:
    """A random fifth of the `counted` rows that have weight, and less of a large table."""
    count = max(1, min(counted // 5, 2000 + counted // 20, _MOST_HELD_OUT))
    chosen = np.sort(random.choice(counted, count, replace=False))
    return chosen if counted == len(weight) else np.flatnonzero(weight)[chosen]


def _spread(y: np.ndarray, weight: np.ndarray) -> float:
    """A power of two near the outcomes' range, so that dividing by it rounds nothing."""
    counts = weight > 0
    span = y.max(where=counts, initial=-np.inf) - y.min(where=counts, initial=np.inf)
    return float(2.0 ** np.frexp(span)[1])


def _intercept(family: Family, rows: Rows) -> np.ndarray:
    intercept = family.baseline(family.totals(rows.y, rows.weight))
    if rows.offset is None:
        return intercept
    return intercept - np.log(np.average(np.exp(rows.offset), weights=rows.weight))


def _rescaled(forest: Forest, scale: float) -> Forest:
    return replace(forest, values=forest.values * scale, intercept=forest.intercept * scale)
