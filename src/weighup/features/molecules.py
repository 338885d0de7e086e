"""Molecules from SMILES, as Morgan fingerprints and descriptors, through RDKit."""

import re
from functools import lru_cache
from typing import Any

import numpy as np

from weighup.errors import require_extra
from weighup.features.media import UnreadableError
from weighup.features.tokens import count_matrix

LONGEST = 5000  # characters
_STRAY = re.compile(r"[^!-~]")
_INVISIBLE = " \ufeff\u200b"  # which pasting leaves at the ends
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
#: The places in a fingerprint that are not empty above their counts, and any descriptors.
Reading = tuple[np.ndarray, list[float]]


def read_all(
    encode: Any, items: list[Any], radius: int, bits: int, chirality: bool, described: bool = False
) -> Any:
    """Run `encode_each` or `encode_all` on SMILES, with RDKit's own complaints held back.

    Each gives a `Reading`. A parsed molecule takes some 30 kB, so none is kept.
    """
    chemistry, base, measures = (
        require_extra(f"rdkit.{name}", "molecules")
        for name in ("Chem", "rdBase", "Chem.rdMolDescriptors")
    )
    morgan = _generator(radius, bits, bool(chirality))
    properties = measures.Properties(list(DESCRIPTORS)) if described else None

    def read(smiles: Any) -> Reading:
        if len(smiles := smiles.strip().strip(_INVISIBLE)) > LONGEST:
            raise UnreadableError(f"is longer than {LONGEST:,} characters")
        # RDKit would take what follows a space for the molecule's name, and drop a letter that is
        # not ASCII from either end. After " |" come the extensions of CXSMILES.
        if stray := _STRAY.search(smiles.partition(" |")[0]):
            raise UnreadableError(f"is not valid SMILES, as it has {stray[0]!a} in it")
        if not smiles or (molecule := chemistry.MolFromSmiles(smiles)) is None:
            raise UnreadableError("is not valid SMILES")
        found = morgan.GetCountFingerprint(molecule).GetNonzeroElements()
        return (
            np.array([[*found], [*found.values()]], np.int32),
            list(properties.ComputeProperties(molecule)) if properties else [],
        )

    with base.BlockLogs():
        return encode(items, read, "SMILES", threads=False)


@lru_cache(8)
def _generator(radius: int, bits: int, chirality: bool) -> Any:
    return require_extra("rdkit.Chem.rdFingerprintGenerator", "molecules").GetMorganGenerator(
        radius, fpSize=bits, includeChirality=chirality
    )


def fingerprints(readings: list[Reading | None], bits: int, layers: int = 0) -> Any:
    """Sparse counts of each atom's surroundings. None gives an empty row.

    With `layers`, a count of k instead sets k flags, up to so many, each in a block of its own. The
    Tanimoto similarity of those flags is that of the counts.
    """
    nothing = np.empty((2, 0), np.int64)
    found = [nothing if each is None else each[0] for each in readings]
    rows = np.arange(len(found)).repeat([each.shape[1] for each in found])
    columns, counts = np.hstack([nothing, *found])
    counts = np.minimum(counts, layers) if layers else counts
    turns = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return count_matrix(
        rows.repeat(counts),
        columns.repeat(counts) + bits * turns * bool(layers),
        (len(found), bits * max(layers, 1)),
    )
