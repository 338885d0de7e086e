"""A 64-bit hash of a text, the same for a column and for one cell. Model files depend on it."""

import numpy as np
import polars as pl

from weighup.numerics.jit import jit

_MIX = 0x2545F4914F6CDD1D


def hash_of(word: str) -> int:
    letters = np.frombuffer(word.encode(errors="replace"), np.uint8)
    return _hash(letters, 0, len(letters))


def hashes_of(words: pl.Series) -> np.ndarray:
    letters = np.frombuffer(words.str.join("").item().encode(), np.uint8)
    ends = words.str.len_bytes().cast(pl.Int64).cum_sum().to_numpy()
    codes = np.empty(len(words), np.int64)
    _hash_all(letters, ends, codes)
    return codes


@jit
def _hash(letters: np.ndarray, start: int, stop: int) -> int:
    digest = stop - start
    for at in range(start, stop):
        digest = (digest ^ np.int64(letters[at])) * _MIX  # type: ignore[assignment]
        digest ^= (digest >> 29) & 0x7FFFFFFFF
    return digest * _MIX


@jit
def _hash_all(letters: np.ndarray, ends: np.ndarray, codes: np.ndarray) -> None:
    start = 0
    for row in range(len(ends)):
        codes[row] = _hash(letters, start, ends[row])
        start = ends[row]
