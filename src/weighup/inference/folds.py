"""Scoring a fit on rows held out from it, for where leave-one-out has no shortcut."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from weighup.data.source import Block, Result, Source
from weighup.inference.likelihood import Likelihood

FOLDS = 5


def fold_of(block: Block) -> np.ndarray:
    """Each row's fold. The golden ratio spreads neighbours, and any period in the rows, evenly."""
    positions = np.arange(block.start, block.start + len(block))
    return (positions * 0.6180339887498949 % 1 * FOLDS).astype(np.intp)


class _Masked(Source):
    """A source in which the rows of one fold, or all the others, weigh nothing."""

    def __init__(self, source: Source, fold: int, inside: bool) -> None:
        self._source, self._fold, self._inside = source, fold, inside
        self.rows, self.columns, self.width = source.rows, source.columns, source.width

    def map(self, f: Callable[[Block], Result]) -> Iterator[Result]:
        def masked(block: Block) -> Result:
            kept = (fold_of(block) == self._fold) == self._inside
            return f(replace(block, weight=block.weight * kept))

        return self._source.map(masked)


def splits(likelihood: Likelihood) -> list[tuple[Likelihood, Likelihood]]:
    """For each fold that leaves rows on both sides, the likelihood without it and of it."""
    pairs = [
        [
            replace(likelihood, source=_Masked(likelihood.source, fold, inside))
            for inside in (False, True)
        ]
        for fold in range(FOLDS)
    ]
    return [(rest, held) for rest, held in pairs if rest.weight > 0 and held.weight > 0]
