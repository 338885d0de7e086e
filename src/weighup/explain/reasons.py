"""A case's reasons in words: what would change if one column had its usual value."""

import math
from typing import Any

import numpy as np
import polars as pl

from weighup.dataset.batch import Batch, first_inputs
from weighup.explain.contrast import Contrast
from weighup.explain.contributions import Contributions, Explainer
from weighup.features.columns.base import Pushes
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.outcomes.base import Outcome
from weighup.outcomes.change_wording import Phrase

_SEPARATOR = "; "


def reasons(
    explainer: Explainer,
    batch: Batch,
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
    outcome = explainer.outcome
    scores = fold_scores.mean(axis=0)
    count = min(count, len(batch.columns))
    embeddings = batch.embeddings

    def of_block(block: slice) -> Contributions:
        inputs = np.ascontiguousarray(batch.inputs[:, block])
        own = contrast and contrast.take(block)
        return explainer.strongest(
            inputs, embeddings, batch.offset[block], scores[:, block], own, count
        )

    blocks = row_blocks(rows, 4 * len(explainer.usual) * len(scores), largest=2**22, shares=4)
    found = Contributions.joined(list(in_parallel(of_block, blocks)))

    phrases = {str(k): _worded(phrase) for k, phrase in enumerate(_phrases(outcome, found))}
    cells = _quoted_cells(explainer, batch, found)
    subjects = pl.Series(_subjects(outcome)).gather(found.about.ravel())
    parts = pl.DataFrame({"cell": cells, "subject": subjects, **phrases})
    text = _reason(pl.col("cell"), pl.col("subject"), _joined(list(phrases), ""))
    texts = parts.lazy().select(text).collect().to_series()

    ranks = pl.DataFrame({str(rank): texts.slice(rank * rows, rows) for rank in range(count)})
    return ranks.select(reasons=_joined(ranks.columns, _SEPARATOR)).to_series()


def reasons_of_one(
    explainer: Explainer,
    inputs: np.ndarray,
    scores: np.ndarray,
    offset: float,
    cells: list[str],
    count: int,
    contrast: Contrast,
) -> str | None:
    """The same for one case, without Polars. `cells` has each column's "name = value"."""
    found = explainer.strongest(inputs, {}, np.array([offset]), scores[:, None], contrast, count)
    phrases = _phrases(explainer.outcome, found)
    subjects = _subjects(explainer.outcome)
    texts = []
    for rank, column in enumerate(found.column[:, 0]):
        amounts = [(phrase.amounts.item(rank), phrase.word) for phrase in phrases]
        change = "".join(word(amount) for amount, word in amounts if not math.isnan(amount))
        if change:
            texts.append(_reason(cells[column], subjects[found.about.item(rank)], change))
    return _SEPARATOR.join(texts) or None


def _reason(cell: Any, subject: Any, change: Any) -> Any:
    """Of texts, or of Polars' expressions for them."""
    return cell + " (" + subject + change + ")"


def _subjects(outcome: Outcome) -> list[str]:
    return outcome.label_words or [outcome.name]


def _phrases(outcome: Outcome, found: Contributions) -> list[Phrase]:
    return outcome.change_phrases(found.now.ravel(), found.without.ravel(), found.quantity.ravel())


def _worded(phrase: Phrase) -> pl.Series:
    amounts = pl.Series(phrase.amounts, nan_to_null=True)
    distinct = amounts.drop_nulls().unique()
    words = pl.Series([phrase.word(amount) for amount in distinct.to_list()], dtype=pl.String)
    return amounts.replace_strict(distinct, words, default=None, return_dtype=pl.String)


def _joined(columns: list[str], separator: str) -> pl.Expr:
    """The texts that are not null, or null if there are none."""
    return pl.concat_str(columns, separator=separator, ignore_nulls=True).replace("", None)


def _quoted_cells(explainer: Explainer, batch: Batch, found: Contributions) -> pl.Series:
    """The text "name = cell" for the column at each rank and row, in the user's own spelling."""
    ridges = {ridge.input: ridge for ridge in explainer.plan.folds[0].features.ridges}
    about = found.about.ravel()
    signs = explainer.outcome.score_sign * np.sign(found.now - found.without).ravel()

    # The entries are sorted by column, so that each column quotes all of its own at once.
    chosen = found.column.ravel()
    order = np.argsort(chosen.astype(np.int16), kind="stable")
    runs = np.split(order, np.bincount(chosen, minlength=len(batch.columns)).cumsum()[:-1])
    texts = []
    for (column, own), first, entries in zip(
        batch.by_column(), first_inputs(batch.columns), runs, strict=True
    ):
        rows = entries % len(batch.table)
        cells = batch.table.text(own.name, rows).str.strip_chars().replace("", None)
        pushes = None
        if first in ridges:
            pushes = Pushes(ridges[first].coef, about[entries], signs[entries])
        texts.append(column.quote(own.name, cells, pushes).rename(""))
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return pl.concat(texts).gather(back)
