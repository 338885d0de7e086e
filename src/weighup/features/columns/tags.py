"""A column of lists, such as "Comedy|Drama", with a flag for each tag."""

from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from weighup.features.columns.base import RawColumn
from weighup.features.columns.token_counts import TokenCounts
from weighup.features.tokens import Vocabulary, is_tags


@dataclass(frozen=True, eq=False)
class TagsColumn(TokenCounts):
    description: ClassVar[str] = "lists of tags"
    named_by: ClassVar[str] = "tags"

    @classmethod
    def detects(cls, raw: RawColumn) -> bool:
        holds_lists = raw.table.column(raw.name).dtype == pl.List
        return (holds_lists or not raw.sample.is_empty()) and is_tags(raw.table, raw.name)

    @classmethod
    def analyzers(cls, cells: pl.Series) -> list[tuple[str, tuple[int, int]]]:
        return [("tags", (1, 1))]

    def view(self, cells: pl.Series, vocabulary: Vocabulary) -> Any:
        return vocabulary.counts(cells).sign() / 2
