"""A case's reasons in words: what would change if one column had its usual value."""

import numpy as np
import polars as pl

from weighup.dataset.batch import Batch, owners
from weighup.ensemble.stack import Stack
from weighup.explain.contrast import Contrast
from weighup.explain.contributions import Swapper, Swaps
from weighup.explain.keywords import keywords
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.outcomes.base import Outcome

_ROUNDING = 1e-9  # a smaller move, as a share of the mean, is none


def reasons(
    stack: Stack,
    batch: Batch,
    outcome: Outcome,
    fold_scores: np.ndarray,
    count: int,
    contrast: Contrast | None = None,
) -> pl.Series:
    """Each row's strongest reasons for its action, such as "duration = 48 (bad +12.3 points)".

    Where there is no action, and so no `contrast`, they are what moved the prediction either way.
    """
    rows = len(batch.table)
    if not count or not rows:
        return pl.Series("reasons", dtype=pl.String).extend_constant(None, rows)
    stack = stack.reading(batch.contents)
    swapper = Swapper(stack, batch.columns, outcome)
    scores = fold_scores.mean(axis=0)
    count = min(count, len(batch.columns))

    def of_block(block: slice) -> Swaps:
        inputs = np.ascontiguousarray(batch.inputs[:, block])
        own = contrast and contrast.take(block)
        return swapper.strongest(inputs, batch.offset[block], scores[:, block], own, count)

    blocks = row_blocks(rows, 4 * len(swapper.usual) * len(scores))
    swaps = Swaps.joined(list(in_parallel(of_block, blocks)))
    way = np.sign(swaps.now - swaps.without)
    if len(outcome.labels) == 2 and outcome.focus == 0:
        way = -way  # the one score is that of the second class
    parts = pl.DataFrame(
        {
            "value": _values(stack, batch, swaps.column, swaps.about, way),
            "subject": pl.Series(outcome.labels or [outcome.name]).gather(swaps.about.ravel()),
            "now": swaps.now.ravel(),
            "without": swaps.without.ravel(),
            "quantity": swaps.quantity.ravel(),
        }
    )
    effect = _of_chance() if outcome.labels else _of_number(bool(swaps.quantity.any()))
    text = pl.concat_str("value", pl.lit(" ("), "subject", effect, pl.lit(")"))
    texts = parts.lazy().select(text).collect().to_series()
    ranks = pl.DataFrame({str(rank): texts.slice(rank * rows, rows) for rank in range(count)})
    return ranks.select(
        reasons=pl.concat_str(pl.all(), separator="; ", ignore_nulls=True).replace("", None)
    ).to_series()


def reasons_of_one(
    swapper: Swapper,
    inputs: np.ndarray,
    scores: np.ndarray,
    offset: float,
    cells: list[str],
    count: int,
    contrast: Contrast,
) -> str | None:
    """The same words for one case, without Polars. `cells` has each column's "name = value"."""
    outcome = swapper.outcome
    swaps = swapper.strongest(inputs, np.array([offset]), scores[:, None], contrast, count)
    texts = []
    for rank, column in enumerate(swaps.column[:, 0]):
        now, without = swaps.now.item(rank), swaps.without.item(rank)
        if outcome.labels:
            subject = outcome.labels[swaps.about.item(rank)]
            effect = _one_chance(now, without)
        else:
            subject = outcome.name
            effect = _one_number(now, without, swaps.quantity.item(rank))
        if effect:
            texts.append(f"{cells[column]} ({subject} {effect})")
    return "; ".join(texts) or None


def _one_chance(now: float, without: float) -> str | None:
    now, without = (min(max(chance, 1e-15), 1 - 1e-15) for chance in (now, without))
    move = round(100 * (now - without), 1)
    ratio = now / (1 - now) / (without / (1 - without))
    factor = round(max(ratio, 1 / ratio), 1)
    if abs(move) < 1 and factor >= 1.2:
        return f"odds {'x' if ratio > 1 else '/'}{factor}"
    return f"{move:+} points" if move else None


def _one_number(now: float, without: float, quantity: float) -> str | None:
    def signed(move: float) -> str | None:
        if abs(move) <= _ROUNDING * abs(now):
            return None
        # Polars turns to an exponent one power of ten later than Python, and does not pad it.
        rounded = float(f"{move:.3g}")
        if 1e-5 <= abs(rounded) < 1e-4:
            return f"{rounded:+.7f}".rstrip("0")
        return f"{rounded:+}".removesuffix(".0").replace("e-0", "e-")

    if moved := signed(quantity):
        return f"{signed(now - without) or '+0'}, quantity {moved}"
    return signed(now - without)


def _signed(move: pl.Expr, size: pl.Expr) -> pl.Expr:
    return pl.when(move > 0).then(" +" + size).when(move < 0).then(" " + size)


def _of_number(with_quantity: bool) -> pl.Expr:
    """The change in the mean, and then in the quantity if that moved."""

    def signed(move: pl.Expr) -> pl.Expr:
        size = move.round_sig_figs(3).cast(pl.String).str.strip_suffix(".0")
        return pl.when(move.abs() > _ROUNDING * pl.col("now").abs()).then(_signed(move, size))

    mean = signed(pl.col("now") - pl.col("without"))
    if not with_quantity:
        return mean
    both = pl.concat_str(mean.fill_null(" +0"), pl.lit(", quantity"), signed(pl.col("quantity")))
    return pl.coalesce(both, mean)


def _of_chance() -> pl.Expr:
    """Points of chance, or near certainty, where points would hide a strong reason, the odds."""
    now, without = (pl.col(name).clip(1e-15, 1 - 1e-15) for name in ("now", "without"))
    move, ratio = (100 * (now - without)).round(1), now / (1 - now) / (without / (1 - without))
    factor = pl.max_horizontal(ratio, 1 / ratio).round(1)
    times = pl.when(ratio > 1).then(pl.lit(" odds x")).otherwise(pl.lit(" odds /")) + factor.cast(
        pl.String
    )
    return (
        pl.when((move.abs() < 1) & (factor >= 1.2))
        .then(times)
        .otherwise(_signed(move, move.cast(pl.String) + " points"))
    )


def _values(
    stack: Stack, batch: Batch, column: np.ndarray, about: np.ndarray, way: np.ndarray
) -> pl.Series:
    """The text "name = cell" for the column at each rank and row, in the user's own spelling."""
    flat, rows = column.ravel(), len(batch.table)
    order = np.argsort(flat.astype(np.int16), kind="stable")
    texts = []
    runs = np.split(order, np.bincount(flat, minlength=len(batch.names)).cumsum())
    for j, (name, places) in enumerate(zip(batch.names, runs, strict=False)):
        cells = batch.table.text(name, places % rows).str.strip_chars().replace("", None)
        shown = f"{name} = " + cells.fill_null("blank")
        if (content := batch.columns[j].content) and content.vocabularies and len(places):
            pushes = np.c_[about.ravel(), way.ravel()][places].astype(np.intp)
            named = keywords(
                stack, int(owners(batch.columns).searchsorted(j)), content, cells, pushes
            )
            shown = (f"{name} has " + named).fill_null(
                f"{name} = " + cells.str.head(40).fill_null("blank")
            )
        texts.append(shown.rename(""))
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return pl.concat(texts).gather(back)
