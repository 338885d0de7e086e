"""Marks that nearly every target has the same number of, which no n-gram can keep count of.

An English word has one primary stress, written as a 1 in one of its phonemes, and a date has two
hyphens. A mark is any character in the spelling of the target symbols.
"""

from dataclasses import dataclass

import numpy as np

from weighup.transduction.ragged import Ragged
from weighup.transduction.sequences import Sequences

#: The share of targets that must agree on a mark's number.
_AGREEMENT = 0.8


@dataclass(frozen=True, eq=False)
class Marks:
    """`counts` is (marks, target symbols), and `usual` has each mark's number in a whole target."""

    counts: np.ndarray
    usual: np.ndarray

    @classmethod
    def learn(cls, targets: Sequences) -> "Marks":
        spellings = [str(symbol) for symbol in targets.symbols]
        uses = np.bincount(targets.codes.values, minlength=len(spellings))
        totals: dict[str, int] = {}
        for spelling, count in zip(spellings, uses.tolist(), strict=True):
            for mark in spelling:
                totals[mark] = totals.get(mark, 0) + count

        counts, usual = [], []
        for mark in sorted(totals, key=totals.__getitem__, reverse=True)[:100]:
            if totals[mark] < _AGREEMENT * len(targets):
                break
            in_symbols = np.array([spelling.count(mark) for spelling in spellings])
            in_targets = targets.codes.with_values(in_symbols[targets.codes.values]).sums()
            having = np.bincount(in_targets.astype(np.int64))
            if having[1:].max() >= _AGREEMENT * len(targets):
                counts.append(in_symbols)
                usual.append(having.argmax())
        return cls(np.reshape(counts, (len(usual), len(spellings))), np.array(usual))

    def broken(self, targets: Ragged) -> np.ndarray:
        """How many marks each target has an unusual number of. Unknown symbols have none."""
        broken = np.zeros(len(targets))
        for counts, usual in zip(self.counts, self.usual, strict=True):
            in_symbols = np.append(counts, 0).take(targets.values, mode="clip")
            broken += targets.with_values(in_symbols).sums() != usual
        return broken
