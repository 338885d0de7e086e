"""A column of molecules in SMILES, compared by Tanimoto's similarity of Morgan fingerprints."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.features.columns.base import RawColumn
from weighup.features.columns.landmarks import LandmarkKernel
from weighup.features.media import encode_each

_SMILES = r"^(?:Cl|Br|\[[^\]\s]+\]|[BCNOPSFIbcnops\d()=#$:/\\%.+@*-])+$"
_BRANCH_OR_RING = r"[Cc]\d?[(=]|c1cc"
_RADIUS = 3
_BITS = 16_384


@dataclass(frozen=True, eq=False)
class MoleculeColumn(LandmarkKernel):
    description: ClassVar[str] = "molecules in SMILES"

    #: Whether molecules that differ only in space, such as mirror images, are told apart.
    chirality: bool = True

    @classmethod
    def detects(cls, raw: RawColumn) -> bool:
        if raw.share_matching(_SMILES, "[Cc]") <= 0.8:
            return False
        return "smiles" in raw.name.lower() or raw.share_matching(_BRANCH_OR_RING) > 0.3

    def descriptors(self, table: Table, cells: pl.Series) -> tuple[Any, dict[int, str]]:
        from weighup.features.molecules import fingerprints, read_all

        readings, problems = read_all(encode_each, cells.to_list(), _RADIUS, _BITS, self.chirality)
        return fingerprints(readings, _BITS, layers=12), problems

    def similarities(self, descriptors: Any) -> np.ndarray:
        shared = (descriptors @ self.landmarks.T).toarray()
        either = descriptors.sum(axis=1)[:, None] + self.landmarks.sum(axis=1) - shared
        return shared / np.maximum(either, 1)
