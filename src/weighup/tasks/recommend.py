"""From a table of ratings, purchases or likes to each user's best items."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weighup.data.names import match_labels
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.dataset.time_column import find_time, moments
from weighup.errors import InputError, check_range
from weighup.recommendation.factorization import Factorization
from weighup.recommendation.fitting import Feedback, fit_recommender, ratings_or_quantities
from weighup.recommendation.purchase_model import PurchaseModel
from weighup.wording import counted, percent

_QUANTITY_NAMES = "quantity", "qty", "units"
_MOST_OFFERED = 5  # items that are named


@dataclass(frozen=True)
class RecommendOptions:
    """Each field is the option of `weighup recommend` that has its name."""

    user: str
    item: str
    rating: str | None = None
    quantity: str | None = None
    time: str | None = None
    as_rating: bool = False
    again: bool = False
    top: int = 10
    users: Any = None
    items: Any = None
    exclude: Any = None
    worth: Any = None


def recommend(
    data: Any, options: RecommendOptions, **reading: Any
) -> tuple[pl.DataFrame, list[str]]:
    """The table, and sentences on what it was learned from and how it fared."""
    check_range("--top", options.top, 1, whole=True)
    table = open_table(data, [options.user, options.item], **reading)
    (user,) = table.require([options.user], "--user names")
    (item,) = table.require([options.item], "--item names")
    if user == item:
        raise InputError("--user and --item name the same column. Give each its own.")

    def opened(other: Any) -> Table | None:
        return None if other is None else open_table(other, decimal=reading.get("decimal"))

    exclude, worth = _users_first(opened(options.exclude), user), opened(options.worth)
    sides = opened(options.users), opened(options.items)
    feedback, notes = _feedback(table, user, item, options, sides)
    model = fit_recommender(feedback, options.again)
    result = model.top(model.users.series, options.top, None, exclude, worth)
    own = {
        fixed: name
        for fixed, name in (("user", user), ("item", item))
        if name not in result.columns
    }
    learned, *tested = _sentences(model, "like" if feedback.quantities is None else "purchase")
    return result.rename(own), [learned, *notes, *tested, *_most_offered(result)]


def _feedback(
    table: Table, user: str, item: str, options: RecommendOptions, sides: tuple[Any, Any]
) -> tuple[Feedback, list[str]]:
    """The rows that have all that is needed, and sentences on how they were read."""
    names = [table.text(name).str.strip_chars().replace("", None) for name in (user, item)]
    blanks = {user: names[0].is_null().to_numpy(), item: names[1].is_null().to_numpy()}
    quantity = _quantity_column(table, options)
    numbers = {}
    for role, name in (("rating", options.rating), ("quantity", quantity)):
        if name is not None:
            (column,) = table.require([name], f"--{role} names")
            numbers[role] = _numbers(table, column, role)
            blanks[column] = np.isnan(numbers[role])
    usable = ~np.any(list(blanks.values()), axis=0)
    if not usable.any():
        raise InputError(f"{table.name} has no row with a user, an item and a rating. Give some.")
    numbers = {role: values[usable] for role, values in numbers.items()}
    ratings, quantities = ratings_or_quantities(
        numbers.get("rating"), numbers.get("quantity"), options.rating or "", options.as_rating
    )

    notes = []
    if not usable.all():
        which = " or ".join(repr(name) for name, blank in blanks.items() if blank.any())
        notes.append(f"Left out, as {which} is blank: {counted(int((~usable).sum()), 'row')}.")
    if quantity and options.quantity is None:
        notes.append(f"Took {quantity!r} for how much. If that is wrong, give --quantity none.")
    if options.rating and quantities is not None:
        notes.append(
            f"Took {options.rating!r} for quantities, so more is stronger evidence and little is "
            "no dislike. If they are ratings, say so with --as-rating."
        )
    if quantities is not None and (returns := int((quantities < 0).sum())):
        notes.append(f"Taken off as returns: {counted(returns, 'row')} with a negative quantity.")
    if not numbers and (unused := [name for name in table.columns if "rating" in name.lower()]):
        notes.append(
            f"Every row was taken for a like. To use {unused[0]!r}, name it with --rating."
        )

    time = None
    if options.time is None and ratings is None:
        if time := find_time(table, [name for name in table.columns if name not in blanks]):
            notes.append(f"Took {time!r} for when each was. If that is wrong, give --time none.")
    elif options.time and not _is_none(table, options.time):
        (time,) = table.require([options.time], "--time names")
    times = None if time is None else _times(table, time)[usable]
    who, what = (each.filter(usable) for each in names)
    return Feedback(who, what, ratings, quantities, times, *sides), notes


def _is_none(table: Table, given: str) -> bool:
    """Whether an option says that there is no such column."""
    return given.lower() == "none" and not table.find(given)


def _quantity_column(table: Table, options: RecommendOptions) -> str | None:
    """The one that was named, or else one that is called so. A return must not pass for a like."""
    if options.quantity is not None:
        return None if _is_none(table, options.quantity) else options.quantity
    if options.rating is None:
        for name in filter(None, map(table.find, _QUANTITY_NAMES)):
            if table.kind(name) == "number" and np.isfinite(table.numbers(name).values).all():
                return name
    return None


def _numbers(table: Table, column: str, role: str) -> np.ndarray:
    if table.kind(column) == "text":
        positions, labels = table.labels(column)
        if min(flags := match_labels(labels, ["0", "1"]), default=-1) >= 0:
            return np.array([*flags, np.nan])[positions]
    return table.strict_numbers(column, f"a {role}", table.unit(column))


def _times(table: Table, column: str) -> np.ndarray:
    """A row without a time comes first."""
    times = moments(table, column)
    known = np.isfinite(times)
    if not known.any():
        raise InputError(f"{table.name}, column {column!r} has no dates or numbers for --time.")
    return np.where(known, times, times[known].min())


def _users_first(exclusions: Table | None, user: str) -> Any:
    """Two columns in their order, if the users' has the same name as in the purchases."""
    if exclusions is None or len(exclusions.columns) != 2:
        return exclusions
    first, second = exclusions.columns
    if exclusions.find(user) != second:
        return exclusions
    return {second: exclusions.text(second), first: exclusions.text(first)}


def _most_offered(result: pl.DataFrame) -> list[str]:
    """So that postage, a fee or a carrier bag is seen before the lists are sent out."""
    counts = result.group_by("item").len().sort("len", "item", descending=[True, False])
    if len(counts) <= _MOST_OFFERED:
        return []
    users = result["user"].n_unique()
    named = ", ".join(
        f"{str(item)!r} ({percent(count / users)})"
        for item, count in counts.head(_MOST_OFFERED).iter_rows()
    )
    return [f"Offered to the most users: {named}. To withdraw an item, list it in --exclude."]


def _sentences(model: Factorization | PurchaseModel, noun: str) -> list[str]:
    by_whom = (
        f"by {counted(len(model.users.names), 'user')} of {counted(len(model.items.names), 'item')}"
    )
    if isinstance(model, Factorization):
        return [f"Learned from {counted(len(model.seen), 'rating')} {by_whom}."]
    pairs = counted(len(model.signals.histories.taken.items), f"distinct {noun}")
    lines = [f"Learned from {pairs} {by_whom}, with {counted(model.factor_count, 'factor')}."]
    if (recall := model.recall) is None:
        return [*lines, "Too few users have enough items to test the recommendations on."]
    lines.append(
        f"Tested on {recall.held_out}, of {counted(recall.users, 'user')}: the top ten held "
        f"{recall.value:.1%} of a user's items, against {recall.of_popular:.1%} for the ten most "
        f"popular (a lead of {100 * recall.least_lead:.1f} to {100 * recall.most_lead:.1f} points)."
    )
    if recall.least_lead <= 0:
        lines.append("These lists are no better than the most popular items, as far as that shows.")
    return lines
