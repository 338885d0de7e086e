"""Molecules from SMILES, as Morgan fingerprints and descriptors, through RDKit."""

from functools import lru_cache
from typing import Any

import numpy as np

from weighup.errors import require_extra
from weighup.features.media import UnreadableError
from weighup.features.tokens import count_matrix
from weighup.numerics.threads import thread_count

LONGEST = 5000  # characters
DESCRIPTORS = (
    "amw",
    "CrippenClogP",
    "CrippenMR",
    "tpsa",
    "NumHBA",
    "NumHBD",
    "NumRotatableBonds",
    "NumRings",
    "NumAromaticRings",
    "NumHeavyAtoms",
    "FractionCSP3",
)


def molecule_of(smiles: Any) -> Any:
    chemistry, base = (require_extra(f"rdkit.{name}", "molecules") for name in ("Chem", "rdBase"))
    if len(smiles := smiles.strip()) > LONGEST:
        raise UnreadableError(f"is longer than {LONGEST:,} characters")
    with base.BlockLogs():
        molecule = (
            chemistry.MolFromSmiles(smiles) if smiles and " " not in smiles.split(" |")[0] else None
        )
    if molecule is None:
        raise UnreadableError("is not valid SMILES")
    return molecule


@lru_cache(8)
def _generator(radius: int, bits: int) -> Any:
    return require_extra("rdkit.Chem.rdFingerprintGenerator", "molecules").GetMorganGenerator(
        radius, fpSize=bits
    )


def fingerprints(molecules: list[Any], radius: int, bits: int, layers: int = 0) -> Any:
    """Sparse counts of each atom's surroundings. None gives an empty row.

    With `layers`, a count of k instead sets k flags, up to so many, each in a block of its own. The
    Tanimoto similarity of those flags is that of the counts.
    """
    present = [row for row, molecule in enumerate(molecules) if molecule is not None]
    prints = _generator(radius, bits).GetCountFingerprints(
        [molecules[row] for row in present], thread_count()
    )
    found = [
        (row, *entry)
        for row, each in zip(present, prints, strict=True)
        for entry in each.GetNonzeroElements().items()
    ]
    rows, columns, counts = np.reshape(found, (-1, 3)).astype(np.int64).T
    counts = counts.clip(max=layers or None)
    turns = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return count_matrix(
        rows.repeat(counts),
        columns.repeat(counts) + bits * turns * bool(layers),
        (len(molecules), bits * max(layers, 1)),
    )


def descriptors(molecules: list[Any]) -> np.ndarray:
    properties = require_extra("rdkit.Chem.rdMolDescriptors", "molecules").Properties(
        list(DESCRIPTORS)
    )
    return np.reshape(
        [list(properties.ComputeProperties(molecule)) for molecule in molecules],
        (-1, len(DESCRIPTORS)),
    )
