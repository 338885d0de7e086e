"""The short motifs of DNA, RNA or protein sequences, as numbers and as sparse counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from weighup.features.tokens import count_matrix

BASES = "ACGT"
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
_GAP = "-"  # in an alignment, which is a letter like the others
_BLOCK = 500_000  # letters whose motifs are held at once
_MOST_MOTIFS = 200_000


@dataclass(frozen=True, eq=False)
class Letters:
    """Sequences end to end, as `codes` from 1 to under `radix`. A letter in doubt is 0.

    Sequence i is `codes[ends[i]:ends[i + 1]]`.
    """

    codes: np.ndarray
    ends: np.ndarray
    radix: int

    @classmethod
    def of(cls, sequences: pl.Series, alphabet: str) -> "Letters":
        """From sequences in ASCII capitals."""
        table = np.zeros(256, np.uint8)
        table[list((alphabet + _GAP).encode())] = 1 + np.arange(len(alphabet) + 1)
        if alphabet == BASES:
            table[ord("U")] = table[ord("T")]
        codes = table[np.frombuffer("".join(sequences.to_list()).encode(), np.uint8)]
        lengths = sequences.str.len_bytes().to_numpy()
        return cls(codes, np.append(0, lengths.cumsum(dtype=np.int64)), len(alphabet) + 2)

    def __len__(self) -> int:
        return len(self.ends) - 1

    def by_sequence(self, of_letters: np.ndarray) -> list[np.ndarray]:
        return np.split(of_letters, self.ends[1:-1])

    def blocks(self) -> Iterator[tuple[int, "Letters"]]:
        """Runs of whole sequences, each with the number of its first."""
        cuts = np.flatnonzero(np.diff(self.ends[:-1] // _BLOCK)) + 1
        for first, stop in zip([0, *cuts], [*cuts, len(self)], strict=True):
            ends = self.ends[first : stop + 1]
            yield first, Letters(self.codes[ends[0] : ends[-1]], ends - ends[0], self.radix)

    def motifs(
        self, sizes: tuple[int, ...], are_placed: bool
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """For each size: that, and every motif's sequence, first letter and code.

        A motif's code has its letters as digits, and above them its place if they `are_placed`.
        """
        rows = np.repeat(np.arange(len(self)), np.diff(self.ends))
        starts = np.arange(len(self.codes))
        places = (starts - self.ends[rows]) * self.radix ** max(sizes) * are_placed
        room = self.ends[rows + 1] - starts
        padded = np.append(self.codes, np.zeros(max(sizes), np.uint8))
        codes = np.zeros(len(starts), np.int64)
        is_whole = np.ones(len(starts), bool)
        for size in range(1, max(sizes) + 1):
            following = padded[size - 1 : size - 1 + len(starts)]
            codes = codes * self.radix + following
            is_whole &= (following > 0) & (room >= size)
            if size in sizes:
                yield size, rows[is_whole], starts[is_whole], (codes + places)[is_whole]


@dataclass(frozen=True, eq=False)
class Motifs:
    """The sorted `codes` of the motifs that are features, and their `weights`."""

    sizes: tuple
    are_placed: bool
    codes: np.ndarray
    weights: np.ndarray

    @classmethod
    def learn(cls, letters: Letters, sizes: tuple[int, ...], are_placed: bool) -> "Motifs":
        counts = np.zeros(1)
        for _, block in letters.blocks():
            for *_, codes in block.motifs(sizes, are_placed):
                found = np.bincount(codes, minlength=len(counts))
                counts = np.pad(counts, (0, len(found) - len(counts))) + found
        commonest = np.argsort(-counts, kind="stable")[
            : min(np.count_nonzero(counts), _MOST_MOTIFS)
        ]
        codes = np.sort(commonest)
        # A motif that comes many times in every sequence is damped, so that it does not drown a
        # rarer one. A usual sequence's features then have a length of about 1.
        per_sequence = counts[codes] / len(letters)
        weights = 1 / np.maximum(per_sequence, 1)
        usual_length = np.sqrt(np.minimum(per_sequence, 1).sum())
        return cls(sizes, are_placed, codes, (weights / usual_length).astype(np.float32))

    def only(self, kept: np.ndarray) -> "Motifs":
        return replace(self, codes=self.codes[kept], weights=self.weights[kept])

    def _found(self, letters: Letters) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """As `Letters.motifs`, for those that are features, with their columns."""
        column_of = np.full(self.codes[-1] + 2, -1, np.int32)
        column_of[self.codes] = np.arange(len(self.codes))
        for size, rows, starts, codes in letters.motifs(self.sizes, self.are_placed):
            columns = column_of.take(codes, mode="clip")
            known = columns >= 0
            yield size, rows[known], starts[known], columns[known]

    def features(self, letters: Letters) -> Any:
        """A sparse row of weighted counts for each sequence."""
        from scipy.sparse import vstack

        parts = []
        for _, block in letters.blocks():
            _, rows, _, columns = zip(*self._found(block), strict=True)
            shape = len(block), len(self.codes)
            counts = count_matrix(np.concatenate(rows), np.concatenate(columns), shape)
            counts.data = counts.data.astype(np.float32) * self.weights[counts.indices]
            parts.append(counts)
        return vstack(parts, format="csr")

    def credit(self, letters: Letters, coef: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Each letter's share of the motifs that it is in, in its sequence's one of `outputs`."""
        credit = np.zeros(len(letters.codes))
        for first, block in letters.blocks():
            own = credit[letters.ends[first] :]
            for size, rows, starts, columns in self._found(block):
                share = self.weights[columns] * coef[columns, outputs[first + rows]] / size
                for step in range(size):
                    own[starts + step] += share
        return credit
