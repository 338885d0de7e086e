"""A column of free text, as TF-IDF of its words, its pairs of words and its pieces of words."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from weighup.features.columns.base import RawColumn
from weighup.features.columns.token_counts import TokenCounts
from weighup.features.tokens import Vocabulary, unit_rows

#: A space between letters, or a word's worth of a script that is written without spaces.
_WORD_BREAK = r"\p{L}\p{M}*\s+\p{L}|\p{Han}|\p{Hiragana}|\p{Thai}{4}"
_MOST_CHARACTERS = 5_000_000  # up to which pieces of words are features too


@dataclass(frozen=True, eq=False)
class TextColumn(TokenCounts):
    description: ClassVar[str] = "free text"

    @classmethod
    def detects(cls, raw: RawColumn) -> bool:
        if raw.sample.is_empty():
            return False
        words = 1 + raw.sample.str.count_matches(_WORD_BREAK).sum() / len(raw.sample)
        return bool(words > 3.5) and raw.distinct > min(0.3 * len(raw.texts), 200)

    @classmethod
    def analyzers(cls, cells: pl.Series) -> list[tuple[str, tuple[int, int]]]:
        if cells.str.len_chars().sum() < _MOST_CHARACTERS:
            return [("word", (1, 2)), ("char_wb", (2, 4))]
        return [("word", (1, 2))]

    def weighted(self, counts: Any, vocabulary: Vocabulary) -> Any:
        return unit_rows(counts.log1p(), vocabulary.rarity)

    def token_coefficients(self, coef: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
        return coef * vocabulary.rarity[:, None]
