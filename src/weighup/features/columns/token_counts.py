"""What text and tags share: their features are weighted counts of tokens."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.features.columns.base import Column, Pushes
from weighup.features.columns.embedded import Embedded, Embedding
from weighup.features.extremes import FEWEST_SHARING
from weighup.features.privacy import Holders
from weighup.features.tokens import HashedVocabulary, Vocabulary, tokens_of
from weighup.features.views import Views, commonest

_MOST_TOKENS = 100_000  # in one vocabulary
_NAMED = 3  # tokens in a reason


@dataclass(frozen=True, eq=False)
class TokenCounts(Embedded):
    """There is a view for each of the `vocabularies`."""

    #: Whether tokens that few people share are hashed. If not, they are dropped.
    hashes_rare: ClassVar[bool] = False
    #: The analyzer whose tokens a reason names.
    named_by: ClassVar[str]

    vocabularies: list[Vocabulary]

    @classmethod
    @abstractmethod
    def analyzers(cls, cells: pl.Series) -> list[tuple[str, tuple[int, int]]]:
        """For each vocabulary, how cells are cut up and the range of its n-grams' lengths."""

    @abstractmethod
    def view(self, cells: pl.Series, vocabulary: Vocabulary) -> Any:
        """The cells' sparse features in one vocabulary."""

    def token_coefficients(self, coef: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
        """What one occurrence of each token adds, given the coefficients of its feature."""
        return coef

    @classmethod
    def learn_embedding(
        cls, name: str, missing_share: float, table: Table, cells: pl.Series
    ) -> tuple[Self, Embedding]:
        vocabularies = [
            Vocabulary.learn(cells, analyzer, sizes=lengths, least=2, most=_MOST_TOKENS)
            for analyzer, lengths in cls.analyzers(cells)
        ]
        column = cls(name, missing_share, vocabularies)
        return column, column.embed(table, cells)

    def embed(self, table: Table, cells: pl.Series) -> Embedding:
        return Embedding(Views([self.view(cells, each) for each in self.vocabularies]), {})

    def _by_vocabulary(self, of_features: np.ndarray) -> list[tuple[Vocabulary, np.ndarray]]:
        """Any features after the vocabularies' own are left out."""
        ends = np.cumsum([len(vocabulary.shares) for vocabulary in self.vocabularies])
        return list(zip(self.vocabularies, np.split(of_features, ends)[:-1], strict=True))

    def with_most_features(self, table: Table, count: int) -> Column:
        """The commonest tokens of the first two views, as the others refine what few rows show."""
        first = self.vocabularies[:2]
        marks = commonest([vocabulary.shares for vocabulary in first], count)
        return replace(self, vocabularies=list(map(Vocabulary.only, first, marks)))

    def without_rare(self, table: Table, holders: Holders) -> Column | None:
        reading = self.read(table, self.name)
        views = reading.items[0].features.parts[: len(self.vocabularies)]
        sharing = np.concatenate([holders.count_tokens(reading.values, view) for view in views])
        if (sharing >= FEWEST_SHARING).all():
            return self
        vocabularies: list[Vocabulary] = []
        for vocabulary, counts in self._by_vocabulary(sharing):
            kept = counts >= FEWEST_SHARING
            hashed = ~kept & (counts >= 2)  # what only one person says is not learned at all
            if self.hashes_rare and hashed.any():
                vocabularies.append(HashedVocabulary.of(vocabulary, kept, hashed))
            elif kept.any():
                vocabularies.append(vocabulary.only(kept))
        return replace(self, vocabularies=vocabularies) if vocabularies else None

    @property
    def withheld_when_rare(self) -> str:
        return "words"

    def quote(self, name: str, cells: pl.Series, pushes: Pushes | None) -> pl.Series:
        """The tokens that weigh most, or failing those the start of the cell."""
        start = super().quote(name, cells.str.head(40), pushes)
        if pushes is None or cells.is_empty():
            return start
        return (f"{name} has " + self._keywords(cells, pushes)).fill_null(start)

    def can_be_named(self, tokens: pl.Series) -> np.ndarray:
        """Whether a reason may name each. One that was never seen still has its pieces."""
        return np.ones(len(tokens), bool)

    def _keywords(self, cells: pl.Series, pushes: Pushes) -> pl.Series:
        """For each cell, its tokens that push hardest the way that the whole cell does."""
        found = tokens_of(cells, self.named_by).unique(maintain_order=True)
        tokens = found["token"].unique()
        effects = np.zeros((len(tokens), pushes.coef.shape[1]))
        for vocabulary, coef in self._by_vocabulary(pushes.coef):
            effects += vocabulary.own_counts(tokens) @ self.token_coefficients(coef, vocabulary)
        effects[~self.can_be_named(tokens)] = 0

        rows = found["row"].to_numpy().astype(np.intp)
        places = found["token"].replace_strict(
            tokens, np.arange(len(tokens)), default=0, return_dtype=pl.Int64
        )
        outputs = pushes.output[rows] % effects.shape[1]
        push = pl.col("push")
        named = (
            found.with_columns(push=effects[places.to_numpy(), outputs] * pushes.sign[rows])
            .filter(push > 0.15 * push.max().over("row"), push > 0)
            .sort("row", -push, "token")
            .group_by("row", maintain_order=True)
            .agg(token=("'" + pl.col("token").head(_NAMED) + "'").str.join(", "))
        )
        nothing = pl.Series(dtype=pl.String).extend_constant(None, len(cells))
        return nothing.scatter(named["row"], named["token"])
