"""Taking out of a model's columns whatever fewer than five people share."""

from dataclasses import replace

import numpy as np

from weighup.data.table import Table
from weighup.features.columns.base import Column
from weighup.features.extremes import FEWEST_SHARING, blurred
from weighup.features.tokens import Vocabulary

#: With no more levels than this, a rare one is a rare kind of case, and not somebody's name.
MANY_LEVELS = 20


class Holders:
    """Who has each row: `people` numbers them from 0, or is None if they are not known.

    A row then counts once, or as often as its weight says if all the `weights` are whole and
    the column's levels repeat, as they do in a table of counts.
    """

    def __init__(self, people: np.ndarray | None, weights: np.ndarray) -> None:
        self.people = people
        self.copies = weights if (weights % 1 == 0).all() else np.ones(len(weights))

    def count(self, places: np.ndarray, size: int) -> np.ndarray:
        """How many hold each of `size` levels, given each row's level or NaN."""
        known = ~np.isnan(places)
        levels = places[known].astype(np.intp)
        if self.people is None:
            rows = np.bincount(levels, minlength=size)
            # Where most levels have one row, they are names, and a weight makes no one more people.
            are_names = 2 * np.count_nonzero(rows == 1) > np.count_nonzero(rows)
            return rows if are_names else np.bincount(levels, self.copies[known], size)
        pairs = np.unique(self.people[known].astype(np.int64) * size + levels)
        return np.bincount(pairs % size, minlength=size)

    def count_tokens(self, places: np.ndarray, tokens: object) -> np.ndarray:
        """How many hold each token. `tokens` has a sparse row for each distinct cell."""
        from scipy.sparse import csr_array

        has_token = csr_array(tokens).sign()
        if self.people is None:
            return self.count(places, has_token.shape[0]) @ has_token
        known = ~np.isnan(places)
        entries = self.people[known], places[known].astype(np.intp)
        shape = self.people.max() + 1, has_token.shape[0]
        has_cell = csr_array((np.ones(known.sum()), entries), shape=shape)
        return (has_cell @ has_token).sign().sum(axis=0)


def with_blurred_extremes(column: Column, table: Table, holders: Holders) -> Column:
    """A number or a date whose outermost quantiles are nobody's own value."""
    if column.levels or column.content:
        return column
    values = column.read(table, column.name).values
    values = np.where(np.abs(values) < 1e100, values, np.nan)
    profile = _moved_with(column.profile, values, holders)
    if column.sizes is None:
        return replace(column, profile=profile)
    sizes = _moved_with(column.sizes, np.where(values == 0, np.nan, np.abs(values)), holders)
    return replace(column, profile=profile, sizes=sizes)


def _moved_with(quantiles: np.ndarray, values: np.ndarray, holders: Holders) -> np.ndarray:
    """Quantiles are values that occur, so each goes where blurring takes that value."""
    moved = blurred(values, holders.people)
    changed = np.flatnonzero(np.abs(moved - values) > 0)
    new_places = dict(zip(values[changed].tolist(), moved[changed].tolist(), strict=True))
    return np.array([new_places.get(value, value) for value in quantiles.tolist()])


def without_rare(column: Column, table: Table, holders: Holders) -> Column | None:
    """A category without its rare levels, or text without rare words. None if none is left."""
    if column.levels:
        return _without_rare_levels(column, table, holders)
    if column.content and column.content.vocabularies:
        return _without_rare_tokens(column, table, holders)
    return column


def _without_rare_levels(column: Column, table: Table, holders: Holders) -> Column | None:
    if len(column.levels) < MANY_LEVELS / 2:
        return column
    counts = holders.count(column.read(table, column.name).values, len(column.levels))
    shared = (counts >= FEWEST_SHARING) | (np.array(column.levels) == "")
    rare_share = float(column.profile[~shared].sum() / column.profile.sum())
    if shared.all() or (len(column.levels) <= MANY_LEVELS and rare_share <= 0.5):
        return column
    if not shared.any():
        return None
    levels = [level for level, kept in zip(column.levels, shared, strict=True) if kept]
    return replace(column, levels=levels, profile=column.profile[shared], rare_share=rare_share)


def _without_rare_tokens(column: Column, table: Table, holders: Holders) -> Column | None:
    assert column.content is not None
    reading = column.read(table, column.name)
    shared = holders.count_tokens(reading.values, reading.items[0].features) >= FEWEST_SHARING
    if shared.all():
        return column
    ends = np.cumsum([len(vocabulary.tokens) for vocabulary in column.content.vocabularies])
    vocabularies = [
        _with_tokens(vocabulary, kept)
        for vocabulary, kept in zip(
            column.content.vocabularies, np.split(shared, ends[:-1]), strict=True
        )
        if kept.any()
    ]
    if not vocabularies:
        return None
    return replace(column, content=replace(column.content, vocabularies=vocabularies))


def _with_tokens(vocabulary: Vocabulary, kept: np.ndarray) -> Vocabulary:
    tokens = [vocabulary.tokens[place] for place in np.flatnonzero(kept)]
    return replace(vocabulary, tokens=tokens, shares=vocabulary.shares[kept])
