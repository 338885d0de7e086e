"""Text as counts of its tokens: words in any script, their n-grams, pieces of words, or tags.

Polars cuts the text, on all cores. A word is a run of letters, marks and digits, so a vowel sign
stays with its consonant. Each Chinese or Japanese character is a word, as they have no spaces.

Two analyzers keep some of the words' order, and take each punctuation mark for a word too:
"phrases" and "ends".
"""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.data.table import Table

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = rf"[{_UNSPACED}]|[[\w\p{{M}}]--[{_UNSPACED}]]+"
_WORD_OR_MARK = rf"{_WORD}|[^\w\s]"
_START, _END = "<start>", "<end>"  # no word has a bracket
#: How many of a text's first words, and of its last, make up each of its ends.
_OPENINGS, _CLOSINGS = (1, 2, 4, 8), (2, 4)
_TAG = r"[^,;|\[\]{}'\"\s](?:[^,;|\[\]{}\"]*[^,;|\[\]{}'\"\s])?"
_SPARSITY = 8  # possible buckets for each hashed token


def tokens_of(
    cells: pl.Series, analyzer: str, sizes: tuple[int, int] = (1, 1), lowercase: bool = True
) -> pl.DataFrame:
    """A row for each token that occurs: the cell's `row`, and the `token`."""
    frame = pl.LazyFrame({"token": cells}).with_row_index("row")
    token = pl.col("token")
    if cells.dtype.is_nested():
        frame = frame.explode("token")
    text = token.cast(pl.String).str.normalize("NFKC")
    text = text.str.to_lowercase() if lowercase else text
    if analyzer in ("phrases", "ends"):
        words = frame.with_columns(text.str.extract_all(_WORD_OR_MARK)).collect().lazy()
        grams = (_phrases if analyzer == "phrases" else _ends)(words, sizes[1])
        return pl.concat(grams).drop_nulls().collect()
    if analyzer == "char":
        frame = frame.with_columns(text.str.replace_all(r"\s+", " "))
    elif cells.dtype.is_nested():
        frame = frame.with_columns(text.str.strip_chars())
    else:
        pattern = {"word": _WORD, "tags": _TAG}.get(analyzer, r"\S+")
        frame = frame.with_columns(text.str.extract_all(pattern)).explode("token")
    frame = frame.drop_nulls().collect().lazy()
    if analyzer == "char_wb":
        frame = frame.with_columns(token=" " + token + " ")
    grams = [
        (_pieces if analyzer.startswith("char") else _runs)(frame, size)
        for size in range(sizes[0], sizes[1] + 1)
    ]
    return pl.concat(grams).drop_nulls().collect()


def _runs(words: pl.LazyFrame, size: int) -> pl.LazyFrame:
    if size == 1:
        return words
    joined = pl.concat_str([pl.col("token").shift(-k) for k in range(size)], separator=" ")
    return words.with_columns(token=joined).filter(pl.col("row") == pl.col("row").shift(1 - size))


def _phrases(texts: pl.LazyFrame, longest: int) -> list[pl.LazyFrame]:
    """From lists of words: the words, and if the `longest` is 2 their pairs.

    A pair is of neighbours, or passes over one word and any marks, as "not very good" has
    "not _ good". The text's start and end are in pairs too.
    """
    token, row = pl.col("token"), pl.col("row")
    words = texts.explode("token")
    if longest == 1:
        return [words]
    marked = (
        texts.filter(token.list.len() > 0)
        .with_columns(token=pl.concat_list(pl.lit(_START), token, pl.lit(_END)))
        .explode("token")
    )
    apart = (
        marked.filter(token.str.contains(r"\w"))
        .with_columns(token + " _ " + token.shift(-2))
        .filter(row == row.shift(-2))
    )
    return [words, _runs(marked, 2), apart]


def _ends(texts: pl.LazyFrame, longest: int) -> list[pl.LazyFrame]:
    """From lists of words: those near either end, and the opening runs of up to `longest` words.

    "Who" at the start says what is asked, and "who" further on does not.
    """
    token = pl.col("token")
    near = {f"first {count}: ": token.list.head(count) for count in _OPENINGS}
    near |= {f"last {count}: ": token.list.tail(count) for count in _CLOSINGS}
    grams = [
        texts.with_columns(words).explode("token").with_columns(token=place + token)
        for place, words in near.items()
    ]
    for size in range(2, longest + 1):
        opening = f"{_START} " + token.list.head(size).list.join(" ")
        grams.append(texts.filter(token.list.len() >= size).with_columns(token=opening))
    return grams


def _pieces(texts: pl.LazyFrame, size: int) -> pl.LazyFrame:
    # Cut into single characters first: slicing from each position would rescan a long text.
    letters = (
        texts.with_row_index("text").with_columns(pl.col("token").str.split("")).explode("token")
    )
    joined = pl.concat_str([pl.col("token").shift(-k) for k in range(size)])
    return (
        letters.with_columns(token=joined)
        .filter(pl.col("text") == pl.col("text").shift(1 - size))
        .drop("text")
    )


def count_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    keys, counts = np.unique(rows.astype(np.int64) * shape[1] + columns, return_counts=True)
    kind = np.int32 if len(keys) < 2**31 else np.int64
    ends = keys.searchsorted(np.arange(shape[0] + 1) * shape[1]).astype(kind)
    return csr_array(
        (counts.astype(float), (keys % max(shape[1], 1)).astype(kind), ends), shape=shape
    )


def unit_rows(counts: Any, weights: np.ndarray) -> Any:
    """Weight the columns of sparse counts and scale each row to unit length, in place."""
    counts.data *= weights[counts.indices]
    counts.data /= np.repeat(np.sqrt(counts.power(2).sum(axis=1)), np.diff(counts.indptr))
    return counts


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Some `tokens`, and the share of the `rows` learned from in which each occurred."""

    analyzer: str
    sizes: tuple
    lowercase: bool
    tokens: list[str]
    shares: np.ndarray
    rows: int

    @classmethod
    def learn(cls, cells: pl.Series, analyzer: str, **options: Any) -> "Vocabulary":
        return cls.learn_and_count(cells, analyzer, **options)[0]

    @classmethod
    def learn_and_count(
        cls,
        cells: pl.Series,
        analyzer: str,
        sizes: tuple[int, int] = (1, 1),
        lowercase: bool = True,
        least: int = 1,
        most: int | None = None,
    ) -> tuple["Vocabulary", Any]:
        """Keep the `most` tokens that occur in the most rows, and in at `least` so many."""
        tokens, counts = _count(cells, None, analyzer, sizes, lowercase)
        spread = np.bincount(counts.indices, minlength=len(tokens))
        kept = np.sort(
            np.argsort(-spread, kind="stable")[: np.count_nonzero(spread >= least)][:most]
        )
        vocabulary = cls(
            analyzer,
            sizes,
            lowercase,
            tokens[kept].to_list(),
            spread[kept] / max(len(cells), 1),
            len(cells),
        )
        return vocabulary, counts if len(kept) == len(tokens) else counts[:, kept]

    @cached_property
    def _series(self) -> pl.Series:
        return pl.Series("token", self.tokens, pl.String)

    def counts(self, cells: pl.Series) -> Any:
        """A sparse row for each cell. Unknown tokens are dropped."""
        return _count(cells, self._series, self.analyzer, self.sizes, self.lowercase)[1]

    def tf_idf(self, cells: pl.Series) -> Any:
        """Logarithmic counts times rarity, in rows that have unit length with their unknown tokens.

        A held-out cell's rare tokens are known, as it helped to make the vocabulary, and a new
        cell's are not. If only known ones counted, a new cell's others would be the longer for it,
        and its chances too sure.
        """
        found, counts = _count(cells, None, self.analyzer, self.sizes, self.lowercase)
        columns = self._columns(found)
        of_two_rows = 1 + np.log((1 + self.rows) / 3)
        rarity = np.append(self.rarity, max(of_two_rows, 1))[columns]
        lengths = np.sqrt(counts.log1p().power(2) @ rarity**2)
        features = self._by_feature(counts, columns).log1p()
        features.data *= self.rarity[features.indices]
        features.data /= np.repeat(lengths, np.diff(features.indptr))
        return features

    def _columns(self, found: pl.Series) -> np.ndarray:
        """Each token's feature, or −1."""
        own_places = np.arange(len(self.tokens))
        stored = found.replace_strict(self._series, own_places, default=-1, return_dtype=pl.Int64)
        return stored.to_numpy(writable=True)

    def _by_feature(self, counts: Any, columns: np.ndarray) -> Any:
        used = np.flatnonzero(columns >= 0)
        to_features = count_matrix(used, columns[used], (len(columns), len(self.shares)))
        return (counts @ to_features).sorted_indices()

    def only(self, kept: np.ndarray) -> "Vocabulary":
        """With the marked tokens alone."""
        tokens = [self.tokens[place] for place in np.flatnonzero(kept)]
        return replace(self, tokens=tokens, shares=self.shares[kept])

    def own_counts(self, words: pl.Series) -> Any:
        """What each word adds to a text's counts wherever it stands, by which it is credited."""
        if self.analyzer.startswith("char"):
            return self.counts(words) / 3  # a word has many pieces
        if self.analyzer == "ends":
            return self.counts(words) * 0
        return replace(self, sizes=(1, 1)).counts(words)

    @cached_property
    def rarity(self) -> np.ndarray:
        """The smoothed inverse document frequency."""
        return 1 + np.log((1 + self.rows) / (1 + self.shares * self.rows))


@dataclass(frozen=True, eq=False)
class HashedVocabulary(Vocabulary):
    """After the `tokens` come features for some `buckets`, of tokens that are not stored.

    A token's bucket is its checksum's remainder by the `modulus`. That is so small that one in
    eight of all possible words falls in one of the buckets, which so cannot be read back.
    """

    buckets: np.ndarray
    modulus: int

    @classmethod
    def of(cls, vocabulary: Vocabulary, kept: np.ndarray, hashed: np.ndarray) -> "HashedVocabulary":
        """`kept` and `hashed` mark some of the vocabulary's tokens."""
        tokens = pl.Series(vocabulary.tokens, dtype=pl.String)
        modulus = _SPARSITY * int(hashed.sum()) + 1
        buckets, places = np.unique(
            _checksums(tokens.filter(hashed)) % modulus, return_inverse=True
        )
        shares = np.append(vocabulary.shares[kept], np.bincount(places, vocabulary.shares[hashed]))
        cutting = vocabulary.analyzer, vocabulary.sizes, vocabulary.lowercase
        stored = tokens.filter(kept).to_list()
        return cls(*cutting, stored, shares.clip(max=1), vocabulary.rows, buckets, modulus)

    def counts(self, cells: pl.Series) -> Any:
        found, counts = _count(cells, None, self.analyzer, self.sizes, self.lowercase)
        return self._by_feature(counts, self._columns(found))

    def _columns(self, found: pl.Series) -> np.ndarray:
        columns = super()._columns(found)
        unknown = np.flatnonzero(columns < 0)
        buckets = _checksums(found.gather(unknown)) % self.modulus
        places = len(self.tokens) + self.buckets.searchsorted(buckets)
        columns[unknown] = np.where(np.isin(buckets, self.buckets), places, -1)
        return columns


def _checksums(tokens: pl.Series) -> np.ndarray:
    """CRC-32, which unlike Polars' hash is the same in every version."""
    return np.fromiter(map(zlib.crc32, tokens.cast(pl.Binary).to_list()), np.int64, len(tokens))


def _count(
    cells: pl.Series, tokens: pl.Series | None, analyzer: str, sizes: Any, lowercase: bool
) -> tuple[pl.Series, Any]:
    """The `tokens`, by default all that occur, and each cell's counts of them."""
    if analyzer == "char_wb":  # each distinct word is cut up only once
        words, uses = _count(cells, None, "spaced", (1, 1), lowercase)
        tokens, pieces = _count(" " + words + " ", tokens, "char", sizes, False)
        return tokens, (uses @ pieces).sorted_indices()
    found = tokens_of(cells, analyzer, sizes, lowercase)
    tokens = found["token"].unique().sort() if tokens is None else tokens
    known = found.join(tokens.rename("token").to_frame().with_row_index("column"), on="token")
    return tokens, count_matrix(
        known["row"].to_numpy(), known["column"].to_numpy(), (len(cells), len(tokens))
    )


def is_tags(table: Table, name: str) -> bool:
    """Whether cells are lists of a few recurring items, such as "Comedy|Drama"."""
    cells = table.column(name).drop_nulls()
    if cells.dtype == pl.List or not len(cells):
        return bool(len(cells)) and not cells.dtype.inner.is_nested()  # type: ignore[attr-defined]
    if (
        table.kind(name) != "text"
        or (cells := table.text(name).drop_nulls().gather_every(1 + len(cells) // 2000)).is_empty()
    ):
        return False
    found = tokens_of(cells, "tags")
    sizes, spread = found["row"].value_counts()["count"], found["token"].value_counts()["count"]
    short = len(found) > 0 and found["token"].str.count_matches(" ").mean() < 1.5  # type: ignore[operator]
    # "Paris, France" always has two parts, and is one place.
    varied = (
        sizes.n_unique() > 2 or (sizes.n_unique() == 2 and sizes.min() == 1) or (sizes > 2).all()
    )
    return bool(
        short
        and varied
        and len(found) > 1.2 * len(cells)
        and (spread == 1).sum() < 0.4 * len(found)
        and cells.n_unique() > 10
    )
