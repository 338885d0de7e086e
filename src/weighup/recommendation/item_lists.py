"""A list of items for each of some users, and choosing the best items of a list or of all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.numerics.heap import replace_farthest, sort_heap
from weighup.numerics.jit import jit


@dataclass(frozen=True, eq=False)
class ItemLists:
    """List u is `items[ends[u]:ends[u + 1]]`, as a row is in a sparse matrix."""

    ends: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, owners: np.ndarray, items: np.ndarray, count: int) -> "ItemLists":
        """`count` lists, from each item's list. The items of one list keep their order."""
        ends = np.append(0, np.bincount(owners, minlength=count).cumsum())
        return cls(ends, items[np.argsort(owners, kind="stable")].astype(np.int32))

    def __len__(self) -> int:
        return len(self.ends) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.ends)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each entry's list."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def is_sound(self, lists: int, items: int) -> bool:
        """Whether a kernel can read so many lists of so many items without leaving an array."""
        if self.ends.shape != (lists + 1,) or self.items.ndim != 1:
            return False
        runs = self.ends[0] == 0 and self.ends[-1] == len(self.items) and (self.sizes >= 0).all()
        return bool(runs and ((self.items >= 0) & (self.items < items)).all())

    def take(self, lists: np.ndarray) -> "ItemLists":
        """Some of the lists, with an empty one for −1."""
        sizes = np.where(lists < 0, 0, self.sizes[lists])
        ends = np.append(0, sizes.cumsum())
        entries = np.arange(ends[-1]) + np.repeat(self.ends[lists] - ends[:-1], sizes)
        return ItemLists(ends, self.items[entries])

    def keeping(self, kept: np.ndarray) -> "ItemLists":
        """The entries that are marked."""
        return ItemLists(np.append(0, kept.cumsum())[self.ends], self.items[kept])

    def joined(self, other: "ItemLists") -> "ItemLists":
        """Each list, followed by the other's."""
        if not len(other.items):
            return self
        owners = np.append(self.owners, other.owners)
        return ItemLists.of(owners, np.append(self.items, other.items), len(self))

    def are_in(self, other: "ItemLists") -> np.ndarray:
        """For each entry, whether its item is in the other's list of the same number."""
        found = np.empty(len(self.items), bool)
        last_owner = np.full(1 + max(self.items.max(initial=0), other.items.max(initial=0)), -1)
        _look_up(self.ends, self.items, other.ends, other.items, last_owner, found)
        return found

    def best(self, scores: np.ndarray, count: int) -> "tuple[ItemLists, np.ndarray]":
        """Each list's `count` highest scores' items, the best first, and those entries."""
        count = max(min(count, self.sizes.max(initial=0)), 1)
        entries = np.full((len(self), count), -1)
        _best(self.ends, scores.astype(float), np.full(entries.shape, np.inf), entries)
        ends = np.append(0, (entries >= 0).sum(axis=1).cumsum())
        entries = entries[entries >= 0]
        return ItemLists(ends, self.items[entries]), entries


def highest(scores: np.ndarray, count: int) -> ItemLists:
    """For each row of `scores`, its `count` highest columns and a few more, but none that is −∞.

    The columns are dealt into groups. At least `count` scores reach the `count`-th highest of the
    groups' maxima, and finding that takes only vector instructions.
    """
    rows, columns = scores.shape
    groups = max(4 * count, 128)
    bar = np.full((rows, 1), np.finfo(scores.dtype).min)
    if columns > count:
        maxima = scores
        if columns >= 2 * groups:
            depth = columns // groups
            maxima = scores[:, : depth * groups].reshape(rows, depth, groups).max(axis=1)
        bar = np.maximum(bar, np.partition(maxima, -count, axis=1)[:, -count, None])
    found = np.flatnonzero(scores >= bar)
    ends = found.searchsorted(np.arange(rows + 1) * columns)
    return ItemLists(ends, (found % columns).astype(np.int32))


@jit
def _look_up(
    ends: np.ndarray,
    items: np.ndarray,
    other_ends: np.ndarray,
    other_items: np.ndarray,
    last_owner: np.ndarray,
    found: np.ndarray,
) -> None:
    for owner in range(len(ends) - 1):
        for entry in range(other_ends[owner], other_ends[owner + 1]):
            last_owner[other_items[entry]] = owner
        for entry in range(ends[owner], ends[owner + 1]):
            found[entry] = last_owner[items[entry]] == owner


@jit
def _best(ends: np.ndarray, scores: np.ndarray, costs: np.ndarray, entries: np.ndarray) -> None:
    """A heap for each list keeps its least negated scores."""
    for owner in range(len(ends) - 1):
        heap, found = costs[owner], entries[owner]
        for entry in range(ends[owner], ends[owner + 1]):
            if -scores[entry] < heap[0]:
                replace_farthest(heap, found, len(found), -scores[entry], entry)
        sort_heap(heap, found)
