"""Molecules from SMILES, as Morgan fingerprints and descriptors, through RDKit."""

from functools import lru_cache
from itertools import chain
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


def parse_all(encode: Any, items: list[Any]) -> Any:
    """Run `encode_each` or `encode_all` on SMILES, with RDKit's own complaints held back."""
    chemistry, base = (require_extra(f"rdkit.{name}", "molecules") for name in ("Chem", "rdBase"))

    def parse(smiles: Any) -> Any:
        if len(smiles := smiles.strip()) > LONGEST:
            raise UnreadableError(f"is longer than {LONGEST:,} characters")
        # RDKit would take what follows a space for the molecule's name.
        plain = smiles and " " not in smiles.split(" |")[0]
        if not plain or (molecule := chemistry.MolFromSmiles(smiles)) is None:
            raise UnreadableError("is not valid SMILES")
        return molecule

    with base.BlockLogs():
        return encode(items, parse, "SMILES", threads=False)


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
    found = [each.GetNonzeroElements() for each in prints]
    rows = np.repeat(np.array(present, np.int64), [*map(len, found)])
    columns = np.fromiter(chain.from_iterable(found), np.int64)
    counts = np.fromiter(chain.from_iterable(each.values() for each in found), np.int64)
    counts = np.minimum(counts, layers) if layers else counts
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
