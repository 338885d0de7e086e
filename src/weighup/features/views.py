"""Several descriptions of the same cells, such as their words and an encoder's vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Views:
    """Dense or sparse `parts` with a row for each cell. It acts as they would side by side.

    A ridge is fitted to each part on its own, and held-out cases weigh the parts.
    """

    parts: list[Any]

    @classmethod
    def of(cls, *features: Any) -> "Views":
        """From matrices, and from other views."""
        lists = [each.parts if isinstance(each, Views) else [each] for each in features]
        return cls([part for parts in lists for part in parts])

    @property
    def shape(self) -> tuple[int, int]:
        return self.parts[0].shape[0], sum(part.shape[1] for part in self.parts)

    def __getitem__(self, rows: np.ndarray) -> "Views":
        return Views([part[rows] for part in self.parts])

    def __matmul__(self, coef: np.ndarray) -> np.ndarray:
        ends = np.cumsum([part.shape[1] for part in self.parts])
        pairs = zip(self.parts, np.split(coef, ends[:-1]), strict=True)
        return np.sum([part @ own for part, own in pairs], axis=0)


def commonest(frequencies: list[np.ndarray], count: int) -> list[np.ndarray]:
    """For each view, marks on its commonest features, of which there are at most `count` in all.

    The views share that evenly, and a small one leaves its room to the others.

    >>> commonest([np.array([5, 1, 4, 3]), np.array([2])], 4)
    [array([ True, False,  True,  True]), array([ True])]
    """
    marks = [np.zeros(len(each), bool) for each in frequencies]
    for done, view in enumerate(np.argsort([len(each) for each in frequencies])):
        room = count // (len(frequencies) - done)
        kept = np.argsort(-frequencies[view], kind="stable")[:room]
        marks[view][kept] = True
        count -= len(kept)
    return marks
