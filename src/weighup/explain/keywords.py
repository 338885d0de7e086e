"""The words or tags of a cell that weigh most with the model."""

import numpy as np
import polars as pl

from weighup.ensemble.stack import Stack
from weighup.features.columns.embedded import Content
from weighup.features.tokens import tokens_of

_NAMED = 3


def keywords(
    stack: Stack, place: int, content: Content, cells: pl.Series, about: np.ndarray
) -> pl.Series:
    """For each cell, its tokens that push hardest the way that the whole cell does, in quotes.

    `place` is the column's input. `about` has, for each cell, the class that its reason is about
    and the sign of its push.
    """
    coef = next(each.coef for each in stack.folds[0].specialists if each.input == place)
    found = tokens_of(cells, content.vocabularies[0].analyzer).unique(maintain_order=True)
    tokens = found["token"].unique()
    pushes = sum(
        vocabulary.counts(tokens)
        @ (part * (vocabulary.rarity[:, None] if content.kind == "text" else 1))
        / (1 + 2 * k)
        for k, (vocabulary, part) in enumerate(
            zip(
                content.vocabularies,
                np.split(coef, [len(content.vocabularies[0].tokens)]),
                strict=False,
            )
        )
    )
    rows = found["row"].to_numpy().astype(np.intp)
    own = np.asarray(pushes)[
        found["token"]
        .replace_strict(tokens, np.arange(len(tokens)), default=0, return_dtype=pl.Int64)
        .to_numpy(),
        about[rows, 0] % coef.shape[1],
    ]
    named = (
        found.with_columns(push=own * about[rows, 1])
        .filter(pl.col("push") > 0.15 * pl.col("push").max().over("row"), pl.col("push") > 0)
        .sort("row", -pl.col("push"), "token")
        .group_by("row", maintain_order=True)
        .agg(token=("'" + pl.col("token").head(_NAMED) + "'").str.join(", "))
    )
    return (
        pl.Series(dtype=pl.String)
        .extend_constant(None, len(cells))
        .scatter(named["row"], named["token"])
    )
