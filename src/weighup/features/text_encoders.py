"""Encoders of text, and of sets such as likes, tags and baskets."""

import os
import zlib
from typing import Any

import numpy as np
import polars as pl

from weighup.data.forks import refuse_after_fork
from weighup.errors import InputError, check_choice, check_range, require_extra
from weighup.features.item_encoder import ItemEncoder
from weighup.features.media import UnreadableError, local_file
from weighup.features.tokens import Vocabulary, count_matrix, tokens_of, unit_rows
from weighup.numerics.threads import thread_count


class TextEncoder(ItemEncoder):
    """Text in any script, by `method`:

    - "tfidf": sparse counts, weighted by rarity and scaled to unit length;
    - "counts": the bag of words;
    - "hashing": counts in `n_features` columns, with no vocabulary to learn;
    - "word2vec": the mean of the words' vectors, of size `n_features`. They are trained by gensim,
      or read from the local word2vec file `vectors`, which is binary if it ends in .bin.

    `analyzer` is "word", "char", or "char_wb" for pieces within words. `ngram_range` gives the
    least and greatest length. A token must occur in `min_df` rows, and the commonest `max_features`
    stay.

    >>> encoder = TextEncoder("counts").fit(["नमस्ते मेरे दोस्त", "Hello, hello!"])
    >>> encoder.get_feature_names_out().tolist(), encoder.transform(["HELLO hello"]).toarray()
    (['hello', 'दोस्त', 'नमस्ते', 'मेरे'], array([[2., 0., 0., 0.]]))
    """

    fitted_state = (*ItemEncoder.fitted_state, "tokens_", "vectors_")

    def __init__(
        self,
        method: str = "tfidf",
        *,
        analyzer: str = "word",
        ngram_range: tuple[int, int] = (1, 1),
        lowercase: bool = True,
        min_df: int = 1,
        max_features: int | None = None,
        n_features: int | None = None,
        vectors: str | None = None,
        random_state: int | None = None,
    ) -> None:
        self.method = method
        self.analyzer = analyzer
        self.ngram_range = ngram_range
        self.lowercase = lowercase
        self.min_df = min_df
        self.max_features = max_features
        self.n_features = n_features
        self.vectors = vectors
        self.random_state = random_state

    @property
    def _cutting(self) -> tuple[str, tuple[int, int], bool]:
        check_choice("analyzer", self.analyzer, ("word", "char", "char_wb"))
        least = check_range("ngram_range's start", self.ngram_range[0], 1, 20, whole=True)
        return (
            self.analyzer,
            (least, check_range("ngram_range's end", self.ngram_range[1], least, 20, whole=True)),
            bool(self.lowercase),
        )

    def _learn(self, items: list[Any]) -> Any:
        check_choice("method", self.method, ("tfidf", "counts", "hashing", "word2vec"))
        size = self.n_features and check_range("n_features", self.n_features, 1, 2**30, whole=True)
        if self.method == "hashing":
            self.n_features_out_ = size or 2**20
            return None
        if self.method == "word2vec":
            found = (
                self._trained(_texts(items), size or 100)
                if self.vectors is None
                else self._loaded()
            )
            self.tokens_ = Vocabulary(*self._cutting, list(found), np.zeros(len(found)), 0)
            self.vectors_ = np.array(list(found.values()))
            self.n_features_out_ = len(next(iter(found.values())))
            return None
        limits = (
            check_range("min_df", self.min_df, 1, whole=True),
            self.max_features and check_range("max_features", self.max_features, 1, whole=True),
        )
        self.tokens_, counts = Vocabulary.learn_and_count(_texts(items), *self._cutting, *limits)
        if not (size := len(self.tokens_.tokens)):
            raise InputError("The texts hold no tokens. Give some with words, or lower min_df.")
        self.n_features_out_ = size
        return self._weighted(counts)

    def _trained(self, texts: pl.Series, size: int) -> dict[str, np.ndarray]:
        """One thread is used if there is a seed, since more would race."""
        found = tokens_of(texts, *self._cutting)
        if found.is_empty() or found["token"].value_counts()["count"].max() < self.min_df:  # type: ignore[operator]
            raise InputError("The texts hold no tokens. Give some with words, or lower min_df.")
        trained = (
            require_extra("gensim.models", "word2vec")
            .Word2Vec(
                found.group_by("row", maintain_order=True).agg("token")["token"].to_list(),
                vector_size=size,
                sg=1,
                min_count=self.min_df,
                max_final_vocab=self.max_features,
                epochs=int(np.clip(1e6 / len(found), 5, 30)),
                seed=self.random_state or 0,
                workers=thread_count() if self.random_state is None else 1,
            )
            .wv
        )
        return dict(zip(trained.index_to_key, trained.vectors, strict=True))

    def _loaded(self) -> dict[str, np.ndarray]:
        kind = require_extra("gensim.models", "word2vec").KeyedVectors
        try:
            path = local_file(self.vectors).resolve()
            read = kind.load_word2vec_format(
                os.fspath(path), binary=".bin" in path.suffixes, limit=self.max_features
            )
        except (UnreadableError, ValueError, EOFError) as error:
            raise InputError(
                f"{self.vectors} is not a local file in word2vec's format. Check the path."
            ) from error
        words = pl.Series(read.index_to_key).str.normalize("NFKC")
        # The file lists common words first, and of two spellings the commoner is kept.
        return dict(
            zip(
                (words.str.to_lowercase() if self.lowercase else words).reverse(),
                read.vectors[::-1],
                strict=True,
            )
        )

    def _weighted(self, counts: Any) -> Any:
        if self.method == "word2vec":
            return (
                counts.astype(np.float32)
                @ self.vectors_
                / np.maximum(counts.sum(axis=1), 1)[:, None]
            )
        return unit_rows(counts, self.tokens_.rarity) if self.method == "tfidf" else counts

    def _encode(self, items: list[Any]) -> Any:
        if self.method != "hashing":
            return self._weighted(self.tokens_.counts(_texts(items)))
        found = tokens_of(_texts(items), *self._cutting)
        tokens = found["token"].unique()
        places = [zlib.crc32(token.encode()) % self.n_features_out_ for token in tokens.to_list()]
        columns = found["token"].replace_strict(tokens, places, default=0, return_dtype=pl.Int64)
        return count_matrix(
            found["row"].to_numpy(), columns.to_numpy(), (len(items), self.n_features_out_)
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = super().get_feature_names_out()
        return (
            np.array(self.tokens_.tokens, dtype=object)
            if self.method in ("tfidf", "counts")
            else names
        )


def _texts(items: list[Any]) -> pl.Series:
    refuse_after_fork()
    return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)


class SetEncoder(ItemEncoder):
    """A sparse 0/1 column for each member. A row is a collection, or text like "a, b" or "a|b".

    Members match whatever their letter case or padding, and unknown ones are dropped.

    >>> encoder = SetEncoder().fit(["Comedy|Drama", {"drama", "War"}])
    >>> encoder.get_feature_names_out().tolist(), encoder.transform(["war; jazz"]).toarray()
    (['comedy', 'drama', 'war'], array([[0., 0., 1.]]))
    """

    fitted_state = (*ItemEncoder.fitted_state, "tokens_")

    def __init__(self, *, min_count: int = 1, max_features: int | None = None) -> None:
        self.min_count = min_count
        self.max_features = max_features

    def _learn(self, items: list[Any]) -> Any:
        least = check_range("min_count", self.min_count, 1, whole=True)
        self.tokens_, counts = Vocabulary.learn_and_count(
            _sets(items), "tags", least=least, most=self.max_features
        )
        self.n_features_out_ = len(self.tokens_.tokens)
        return counts.sign()

    def _encode(self, items: list[Any]) -> Any:
        return self.tokens_.counts(_sets(items)).sign()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._check_fitted()
        return np.array(self.tokens_.tokens, dtype=object)


def _sets(items: list[Any]) -> pl.Series:
    if all(item is None or isinstance(item, str) for item in items):
        return _texts(items)
    cut = tokens_of(_texts([item if isinstance(item, str) else None for item in items]), "tags")
    listed = [
        []
        if item is None or isinstance(item, str)
        else [*map(str, item if np.iterable(item) else [item])]
        for item in items
    ]
    for row, token in cut.iter_rows():
        listed[row].append(token)
    return pl.Series(listed, dtype=pl.List(pl.String))
