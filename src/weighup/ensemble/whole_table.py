"""Reading every piece of a table in the way that its sample was read."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from weighup.data.pieces import Pieces
from weighup.data.table import Spelling, Table
from weighup.dataset.batch import Batch
from weighup.dataset.dataset import Dataset, read_dataset
from weighup.dataset.roles import Roles
from weighup.ensemble.cross_fitting import CrossFitter
from weighup.features.columns.base import Column
from weighup.outcomes.base import Outcome


@dataclass(frozen=True, eq=False)
class WholeTable:
    """The `pieces` that a sample was drawn from, and the position of each one's first row.

    `sampled` has the positions of the sample's labelled rows.
    """

    pieces: Pieces
    starts: np.ndarray
    sampled: np.ndarray


@dataclass(frozen=True, eq=False)
class PieceReader:
    """Workers get it, so it holds no table. `transform` puts outcomes on the members' scale."""

    columns: list[Column]
    outcome: Outcome
    roles: Roles
    spelling: Spelling
    transform: Callable[[np.ndarray], np.ndarray]
    starts: np.ndarray

    @classmethod
    def of(
        cls, fitter: CrossFitter, sample: Dataset, columns: list[Column], whole: WholeTable
    ) -> "PieceReader":
        spelling = Spelling(**sample.table.found)
        transform = fitter.target.transform
        return cls(columns, sample.outcome, sample.roles, spelling, transform, whole.starts)

    def read(self, table: Table, number: int) -> tuple[Dataset, Batch, np.ndarray] | None:
        """The labelled rows of the piece with this number, if any, and their positions."""
        if not len(table):
            return None
        piece = read_dataset(replace(table, assumed=self.spelling), self.outcome, self.roles)
        if not len(piece.labelled_rows):
            return None
        dataset = piece.labelled()
        positions = self.starts[number] + piece.labelled_rows
        return dataset, Batch.of(dataset.table, self.columns), positions
