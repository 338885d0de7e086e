"""A column of free text, as TF-IDF of its words and their pairs, its pieces of words and its ends.

With a pretrained encoder, it has that one's vectors as well.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.features.columns.base import Column, EncodedCells, RawColumn
from weighup.features.columns.embedded import Embedding
from weighup.features.columns.token_counts import TokenCounts
from weighup.features.pretrained.encoder import Choice, Encoder, is_declined
from weighup.features.pretrained.texts import TextNetwork
from weighup.features.tokens import Vocabulary, unit_rows
from weighup.features.views import Views

#: A space between letters, or a word's worth of a script that is written without spaces.
_WORD_BREAK = (
    r"\p{L}\p{M}*\s+\p{L}|[\p{Han}\p{Hiragana}]{1,2}"
    r"|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Katakana}]{4}"
)
#: A code such as "AB XKT 12 Q": capitals and digits in groups that are shorter than words.
_CODE, _SHORTEST_WORDS = r"^[A-Z\d\W]+$", 3
_MOST_CHARACTERS = 5_000_000  # up to which pieces of words are features too
_FEW_CHARACTERS = 500_000  # and pieces that reach across words, which help where pairs are scarce

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
#: A letter that English lacks, or a very common word of another language in the Latin script.
_FOREIGN = (
    r"(?i)[\p{L}--[a-z]]|\b(der|das|und|ist|nicht|ich|ein|eine|le|les|est|une|pas|je|et|que|el|por"
    r"|una|para|mi|che|il|di|nao|uma|het|een|niet|och|ikke|nie|jest|yang|tidak|saya|ang|kwa|hai"
    r"|zu|mit|sehr|auf|de|la|en|du|des|au|pour|los|las|con|muy|del|se|es|molto|della|muito|da|um"
    r"|van|voor|te|zijn|og|er|ja|bardzo|ini|untuk|sangat|sekali|dengan|bir|ve)\b"
)
_MOST_FOREIGN = 0.15  # of the cells, for the English encoder


@dataclass(frozen=True, eq=False)
class TextColumn(TokenCounts):
    description: ClassVar[str] = "free text"
    hashes_rare: ClassVar[bool] = True
    named_by: ClassVar[str] = "word"

    #: Whether unknown tokens count towards a cell's length. In format 1 they did not.
    counts_unknown: bool = field(default=True, kw_only=True)

    @classmethod
    def detects(cls, raw: RawColumn) -> bool:
        if raw.sample.is_empty():
            return False
        groups = raw.sample.str.extract_all(r"\w+").explode().str.len_chars().drop_nulls()
        if raw.share_matching(_CODE) > 0.9 and groups.sum() < _SHORTEST_WORDS * len(groups):
            return False
        words = 1 + raw.sample.str.count_matches(_WORD_BREAK).sum() / len(raw.sample)
        return bool(words > 3.5) and raw.distinct > min(0.3 * len(raw.texts), 200)

    @classmethod
    def analyzers(cls, cells: pl.Series) -> list[tuple[str, tuple[int, int]]]:
        characters = cells.str.len_chars().sum()
        analyzers = [("phrases", (1, 2))]
        if characters < _MOST_CHARACTERS:
            analyzers.append(("char_wb", (2, 4)))
        analyzers.append(("ends", (1, 3)))
        if characters < _FEW_CHARACTERS:
            analyzers.append(("char", (4, 5)))
        return analyzers

    def view(self, cells: pl.Series, vocabulary: Vocabulary) -> Any:
        if self.counts_unknown:
            return vocabulary.tf_idf(cells)
        return unit_rows(vocabulary.counts(cells).log1p(), vocabulary.rarity)

    def token_coefficients(self, coef: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
        return coef * vocabulary.rarity[:, None]

    def with_encoder(self, table: Table, choice: Choice | None) -> Column:
        if is_declined(choice):
            return self
        encoder = Encoder.find(choice or _default_encoder(table.text(self.name)), TextNetwork)
        return PretrainedTextColumn(self.name, self.missing_share, self.vocabularies, encoder)


@dataclass(frozen=True, eq=False)
class PretrainedTextColumn(TextColumn):
    """The `encoder`'s views follow those of the words."""

    is_slow_to_read: ClassVar[bool] = True

    encoder: Encoder

    def embed(self, table: Table, cells: pl.Series) -> Embedding:
        vectors = self.encoder.load(TextNetwork).views(cells.to_list())
        return Embedding(Views.of(super().embed(table, cells).features, *vectors), {})

    def can_be_named(self, tokens: pl.Series) -> np.ndarray:
        """Only a word that was learned. Of any other, the encoder knows more than its pieces do."""
        return self.vocabularies[0].own_counts(tokens).sum(axis=1) > 0

    def load_encoder(self) -> None:
        self.encoder.load(TextNetwork)

    def cautions(self, cells: EncodedCells) -> list[str]:
        return [*super().cautions(cells), self.encoder.caution(self.name)]


def _default_encoder(cells: pl.Series) -> str:
    """In English, the English one is more accurate, and a quarter of the size."""
    cells = cells.drop_nulls()
    starts = cells.gather_every(1 + len(cells) // 2000).str.head(100)
    foreign = starts.str.contains(_FOREIGN).sum()
    return MULTILINGUAL_ENCODER if foreign > _MOST_FOREIGN * len(starts) else ENGLISH_ENCODER
