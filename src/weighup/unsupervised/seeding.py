"""k-means++: first centres that lie far from each other (Arthur and Vassilvitskii, 2007)."""

from typing import Any

import numpy as np

from weighup.data.source import Block, Source, uniforms
from weighup.numerics.distinct import distinct_rows
from weighup.unsupervised.lloyd import dense, squares_to


def spread_centres(source: Source, count: int, random: np.random.Generator) -> np.ndarray:
    """It gives fewer than `count` centres if there are fewer distinct rows.

    A large table is stood in for by a weighted sample. That favours the rows far from a first set
    of centres, so a small and distant cluster is not missed.
    """
    size = max(3000, 40 * count)
    rows = source.sample(size if source.rows > 4 * size else source.rows).whole
    if len(rows) < source.rows and rows.weight.any():
        centres, seed = _plus_plus(rows, count, 1, random, source), int(random.integers(2**31))
        usual = rows.weight @ squares_to(rows, centres) / len(rows)

        def pick(block: Block) -> Block:
            squares = block.weight * squares_to(block, centres)
            chance = np.minimum(size / source.rows * (1 + squares / (usual or 1e-200)) / 2, 1)
            chosen = np.flatnonzero(~(uniforms(seed, block.start, len(block)) >= chance))
            return Block(block.X[chosen], block.y[chosen], block.weight[chosen] / chance[chosen])

        rows = Block.join(list(source.map(pick)))
    elif not rows.weight.any():
        rows = source.sample(source.rows).whole
    return _plus_plus(rows, count, 2 + int(np.log(count)), random, source)


def _plus_plus(
    rows: Block, count: int, trials: int, random: np.random.Generator, source: Source
) -> np.ndarray:
    """Each centre is the best of some rows, drawn by their squared distance from those so far."""
    rows = rows if rows.weight.all() else rows.take(np.flatnonzero(rows.weight))
    first, kinds = distinct_rows(rows.X)
    points, weight = rows.X[first], np.bincount(kinds, rows.weight)
    with np.errstate(invalid="ignore", over="ignore"):
        X = points - points.mean(axis=0, dtype=float) if isinstance(points, np.ndarray) else points
        lengths = np.vecdot(X, X) if isinstance(X, np.ndarray) else np.ravel(X.power(2).sum(axis=1))
    if not np.isfinite(lengths @ weight):
        source.check_finite()
    chosen, squares = list[int](), np.full(len(first), np.inf)
    while len(chosen) < count < len(first):
        chances = weight * (squares if chosen else 1)
        drawn: Any = chances.cumsum().searchsorted(
            (1 - random.random(trials if chosen else 1)) * chances.sum() * (1 - 1e-12)
        )
        after = -2 * dense(X[drawn]) @ X.T + lengths
        after += lengths[drawn, None]
        np.clip(after, 1e-200, squares, out=after)
        chosen.append(drawn[best := (after @ weight).argmin()])
        squares = after[best]
        squares[chosen] = 0
    return dense(points[chosen] if chosen else points)
