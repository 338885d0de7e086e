"""What molecules and media share: their features are similarities to some landmark cells.

The similarities are whitened, so that a ridge on them is a kernel method (Nyström's).
"""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features.columns.embedded import Embedded, Embedding

_MOST_LANDMARKS = 1500
_BLOCK = 2000  # cells whose similarities are held at once


@dataclass(frozen=True, eq=False)
class LandmarkKernel(Embedded):
    """`landmarks` are the descriptors of some training cells."""

    is_slow_to_read: ClassVar[bool] = True

    landmarks: Any = None
    whitening: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @abstractmethod
    def descriptors(self, table: Table, cells: pl.Series) -> tuple[Any, dict[int, str]]:
        """A row of numbers for each cell, and by their places why any could not be used."""

    @abstractmethod
    def similarities(self, descriptors: Any) -> np.ndarray:
        """The kernel, with shape (cells, landmarks)."""

    def prepared_for(self, table: Table, cells: pl.Series) -> Self:
        """The column with whatever it must settle before it can describe a cell."""
        return self

    def with_landmarks(self, landmarks: Any) -> Self:
        return replace(self, landmarks=landmarks)

    @classmethod
    def learn_embedding(
        cls, name: str, missing_share: float, table: Table, cells: pl.Series
    ) -> tuple[Self, Embedding]:
        column = cls(name, missing_share).prepared_for(table, cells)
        descriptors, problems = column.descriptors(table, cells)
        usable = np.setdiff1d(np.arange(len(cells)), list(problems))
        if len(usable) < len(cells) / 2:
            place, problem = next(iter(problems.items()))
            raise InputError(
                f"{table.name}: most of its {cls.description} are unusable. For one, "
                f"{cells[place][:200]!r} {problem}. Correct them, or use --drop or --as."
            )
        chosen = np.sort(np.random.default_rng(0).permutation(usable)[:_MOST_LANDMARKS])
        column = column.with_landmarks(descriptors[chosen])

        eigenvalues, axes = np.linalg.eigh(column.similarities(column.landmarks))
        real = eigenvalues > 1e-5 * eigenvalues.mean()
        whitening = (axes[:, real] / np.sqrt(eigenvalues[real])).astype(np.float32)
        column = replace(column, whitening=whitening)
        return column, column._embedding(descriptors, problems)

    def embed(self, table: Table, cells: pl.Series) -> Embedding:
        return self._embedding(*self.descriptors(table, cells))

    def _embedding(self, descriptors: Any, problems: dict[int, str]) -> Embedding:
        parts = []
        for start in range(0, max(descriptors.shape[0], 1), _BLOCK):
            similarities = self.similarities(descriptors[start : start + _BLOCK])
            parts.append(similarities.astype(np.float32) @ self.whitening)
        return Embedding(np.concatenate(parts), problems)
