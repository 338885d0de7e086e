"""Counting the people behind a value, so that a model keeps nothing that only a few share."""

import numpy as np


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
