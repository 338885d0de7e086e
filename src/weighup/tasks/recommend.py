"""From a table of ratings or likes to each user's best unseen items."""

from typing import Any

import numpy as np
import polars as pl

from weighup.data.names import match_labels
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.errors import InputError, check_range
from weighup.recommendation.fitting import fit_factorization
from weighup.wording import counted


def recommend(
    data: Any,
    user: str,
    item: str,
    rating: str | None,
    top: int,
    users: Any,
    items: Any,
    **reading: Any,
) -> tuple[pl.DataFrame, list[str]]:
    """The table, and sentences on what it was learned from. `users` and `items` describe them."""
    check_range("--top", top, 1, whole=True)
    table = open_table(data, [user, item], **reading)
    (user,) = table.require([user], "--user names")
    (item,) = table.require([item], "--item names")
    if user == item:
        raise InputError("--user and --item name the same column. Give each its own.")
    pairs = [table.text(name).str.strip_chars().replace("", None) for name in (user, item)]
    ratings = (
        np.ones(len(table))
        if rating is None
        else _ratings(table, *table.require([rating], "--rating names"))
    )
    usable = (pairs[0].is_not_null() & pairs[1].is_not_null()).to_numpy() & ~np.isnan(ratings)
    if not usable.any():
        raise InputError(f"{table.name} has no row with a user, an item and a rating. Give some.")
    ratings = ratings[usable]
    sides = [side and open_table(side, decimal=reading.get("decimal")) for side in (users, items)]
    who, what = (names.filter(usable) for names in pairs)
    model = fit_factorization(who, what, ratings if np.ptp(ratings) else None, sides[0], sides[1])
    result = model.top(model.users.series, top)
    own = {
        fixed: name
        for fixed, name in (("user", user), ("item", item))
        if name not in result.columns
    }
    learned = counted(len(model.seen), "rating" if model.odds is None else "like")
    lines = [
        f"Learned from {learned} by {counted(len(model.users.names), 'user')} of "
        f"{counted(len(model.items.names), 'item')}."
    ]
    if not usable.all():
        lines.append(f"Left out, as a cell is blank: {counted(int((~usable).sum()), 'row')}.")
    if rating is None and (unused := [name for name in table.columns if "rating" in name.lower()]):
        lines.append(
            f"Every row was taken for a like. To use {unused[0]!r}, name it with --rating."
        )
    return result.rename(own), lines


def _ratings(table: Table, column: str) -> np.ndarray:
    if table.kind(column) == "text":
        positions, labels = table.labels(column)
        if min(flags := match_labels(labels, ["0", "1"]), default=-1) >= 0:
            return np.array([*flags, np.nan])[positions]
    return table.strict_numbers(column, "a rating", table.unit(column))
