"""Why a case got its prediction: how it would change if one column had its typical value."""

import numpy as np
import polars as pl

from weighup.features.columns import Column
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.workflow.batch import Batch, owners, typical_inputs
from weighup.workflow.keywords import keywords
from weighup.workflow.outcome import Outcome
from weighup.workflow.stack import Stack

_SPARE = 2  # further columns checked exactly, where a score's change only roughly ranks them


def reasons(
    stack: Stack, batch: Batch, outcome: Outcome, fold_scores: np.ndarray, count: int
) -> pl.Series:
    """Each row's strongest reasons, such as "duration = 48 (bad +12.3 points)"."""
    if not count or not len(batch.table):
        return pl.Series("reasons", dtype=pl.String).extend_constant(None, len(batch.table))
    stack, typical = stack.reading(batch.contents), typical_inputs(batch.columns)
    owner = owners(batch.columns)
    scores = fold_scores.mean(axis=0)
    count = min(count, len(batch.columns))

    def of_rows(rows: slice) -> tuple[np.ndarray, ...]:
        inputs = np.ascontiguousarray(batch.inputs[:, rows])
        return _strongest(
            stack, inputs, batch.offset[rows], scores[:, rows], typical, owner, outcome, count
        )

    blocks = row_blocks(len(batch.table), 4 * len(typical) * len(scores))
    column, about, now, without = (
        np.concatenate(parts, axis=1) for parts in zip(*in_parallel(of_rows, blocks), strict=True)
    )
    subject = pl.Series(outcome.labels or [outcome.name]).gather(about.ravel())
    parts = pl.DataFrame(
        {
            "value": _values(
                stack,
                batch,
                column,
                about,
                np.sign(now - without)
                * (-1 if len(outcome.labels) == 2 and not outcome.focus else 1),
            ),
            "subject": subject,
            "now": now.ravel(),
            "without": without.ravel(),
        }
    )
    effect = _of_chance() if outcome.labels else _of_mean()
    texts = (
        parts.lazy()
        .select(pl.concat_str("value", pl.lit(" ("), "subject", effect, pl.lit(")")))
        .collect()
        .to_series()
    )
    rows = len(batch.table)
    ranks = pl.DataFrame({str(rank): texts.slice(rank * rows, rows) for rank in range(count)})
    return ranks.select(
        reasons=pl.concat_str(pl.all(), separator="; ", ignore_nulls=True).replace("", None)
    ).to_series()


def reasons_of_one(
    stack: Stack,
    columns: list[Column],
    outcome: Outcome,
    inputs: np.ndarray,
    scores: np.ndarray,
    offset: float,
    cells: list[str],
    count: int,
) -> str | None:
    """The same words for one case, without Polars. `cells` has each column's "name = value"."""
    found = _strongest(
        stack,
        inputs,
        np.array([offset]),
        scores[:, None],
        typical_inputs(columns),
        owners(columns),
        outcome,
        count,
    )
    texts = []
    for column, about, now, without in zip(*(part[:, 0].tolist() for part in found), strict=True):
        move, effect = float(f"{now - without:.3g}"), ""
        if outcome.labels:
            now, without = (min(max(chance, 1e-15), 1 - 1e-15) for chance in (now, without))
            move, ratio = (
                round(100 * (now - without), 1),
                now / (1 - now) / (without / (1 - without)),
            )
            factor = round(max(ratio, 1 / ratio), 1)
            effect = (
                f"odds {'x' if ratio > 1 else '/'}{factor}"
                if abs(move) < 1 and factor >= 1.2
                else f"{move:+} points" * bool(move)
            )
        elif abs(move) > 1e-9 * abs(now):
            effect = f"{move:+}".removesuffix(".0")
        texts += [f"{cells[column]} ({(outcome.labels or [outcome.name])[about]} {effect})"] * bool(
            effect
        )
    return "; ".join(texts) or None


def _signed(move: pl.Expr, size: pl.Expr) -> pl.Expr:
    return pl.when(move > 0).then(" +" + size).when(move < 0).then(" " + size)


def _of_mean() -> pl.Expr:
    move = (pl.col("now") - pl.col("without")).round_sig_figs(3)
    telling = move.abs() > 1e-9 * pl.col("now").abs()  # more than rounding
    return pl.when(telling).then(_signed(move, move.cast(pl.String).str.strip_suffix(".0")))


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


def _strongest(
    stack: Stack,
    inputs: np.ndarray,
    offset: np.ndarray,
    scores: np.ndarray,
    typical: np.ndarray,
    owner: np.ndarray,
    outcome: Outcome,
    count: int,
) -> tuple[np.ndarray, ...]:
    """For each rank and row: the column, the outcome that it moved, and its mean with and
    without."""
    changes, rows = stack.changes(inputs, typical, owner), np.arange(inputs.shape[1])
    sizes = np.ptp(changes, axis=1) if len(scores) > 1 else np.abs(changes[:, 0])
    candidates = np.argsort(-sizes, axis=0, kind="stable")[
        : count + _SPARE if outcome.kind == "number" else len(changes)
    ]

    def mean(scores: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        belief = stack.head.distribution(
            scores, stack.head.context(scores, stack.base_inputs(inputs), offset)
        )
        return belief.mean().reshape(len(rows), -1)

    def without(column: np.ndarray) -> np.ndarray:
        swapped = (
            inputs
            if outcome.kind != "number"
            else np.where(owner[:, None] == column, typical[:, None], inputs)
        )
        return mean(scores + changes[column, :, rows].T, swapped)

    now, others = mean(scores, inputs), np.array([without(column) for column in candidates])
    about = (
        np.full(candidates.shape, outcome.focus)
        if len(outcome.labels) < 3
        else np.abs(now - others).argmax(axis=2)
    )
    now, others = now[rows, about], np.take_along_axis(others, about[:, :, None], axis=2)[:, :, 0]
    order = np.argsort(-np.abs(now - others), axis=0, kind="stable")[:count]
    return tuple(
        np.take_along_axis(part, order, axis=0) for part in (candidates, about, now, others)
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
