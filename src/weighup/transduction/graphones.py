"""What each source symbol can give.

A *chunk* is a stretch of target symbols, which may be empty. A *graphone* is a source symbol with
a chunk, so an aligned pair is a sequence of graphones: one for each source symbol and each end.
"""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from weighup.transduction.ragged import Ragged, are_starts, are_within, starts_of
from weighup.transduction.sequences import Sequences, Symbol

#: The codes of the two ends of a source, of any symbol that was never seen, and of the first seen.
START, END, UNSEEN, FIRST_SEEN = range(4)
#: Only so many of a symbol's graphones, the commonest, are ever proposed.
MOST_OPTIONS = 128
#: In a chunk, −1, −2 and −3 stand for the source symbol itself: as it is, in capitals and in
#: small letters.
_COPIES = 3
#: A symbol that was seen fewer times than this may also give any chunk that has this share among
#: unseen symbols, and that so many symbols give.
_FEW_SIGHTINGS, _LENT_SHARE, _LEAST_LENDERS = 100, 0.05, 4


class Examples(NamedTuple):
    """The aligned pairs as `graphones`, over their framed `sources`. The symbols at the `disguised`
    places also serve as unseen ones, and then have the graphones in `disguises`."""

    sources: Ragged
    graphones: Ragged
    disguised: np.ndarray
    disguises: np.ndarray


@dataclass(frozen=True, eq=False)
class Graphones:
    """Source code s has the graphones from `starts[s]` up to `starts[s + 1]`, the commonest first.

    `chunk_of` gives each graphone's row of `chunks`. Unless the map `mostly_copies`, an unseen
    symbol is read as a known one that differs only in case or accents, where there is one.
    """

    source_symbols: list
    target_symbols: list
    chunks: Ragged
    chunk_of: np.ndarray
    starts: np.ndarray
    mostly_copies: bool
    #: The pairs of source codes that were seen side by side, as keys in rising order.
    neighbours: np.ndarray

    def __post_init__(self) -> None:
        if not (
            are_starts(self.chunks.starts, len(self.chunks.values))
            and are_within(self.chunks.values, -_COPIES, len(self.target_symbols))
            and are_within(self.chunk_of, 0, len(self.chunks))
            and are_starts(self.starts, len(self.chunk_of))
            and len(self.starts) == FIRST_SEEN + len(self.source_symbols) + 1
            and np.diff(self.starts).all()
        ):
            raise ValueError("these graphones do not fit their symbols")

    @classmethod
    def learn(
        cls, sources: Sequences, targets: Sequences, spans: Ragged, random: np.random.Generator
    ) -> tuple["Graphones", Examples]:
        """The graphones of aligned pairs, and those pairs in their terms."""
        framed = sources.codes.with_values(sources.codes.values + FIRST_SEEN).framed(START, END)
        stretches = Ragged(targets.codes.values, starts_of(spans.values))
        _, firsts, chunk_at = np.unique(stretches.hashes(), return_index=True, return_inverse=True)
        chunks = [tuple(chunk) for chunk in stretches.take(firsts).tolist()]
        numbers = {chunk: number for number, chunk in enumerate(chunks)}

        @cache
        def general(code: int, number: int) -> int:
            """The number of a symbol's chunk, as it would be for any other symbol."""
            if sources.is_text != targets.is_text:
                return number
            chunk = _with_copies(
                chunks[number], sources.symbols[code - FIRST_SEEN], targets.symbols
            )
            return numbers.setdefault(chunk, len(numbers))

        disguised = _rare_places(framed.values, random)
        disguised_pairs = zip(
            framed.values[disguised].tolist(), chunk_at[disguised].tolist(), strict=True
        )
        unseen_chunks = np.array([general(*pair) for pair in disguised_pairs])
        lent = _lent_options(framed.values, chunk_at, disguised, unseen_chunks, general)

        codes = np.concatenate([framed.values, np.full(len(disguised), UNSEEN), lent[:, 0]])
        keys = codes * len(numbers) + np.concatenate([chunk_at, unseen_chunks, lent[:, 1]])
        keys, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        code_of, chunk_of = np.divmod(keys, len(numbers))
        order = np.lexsort((-counts, code_of))
        numbered = np.argsort(order).astype(np.int32)[inverse]
        own, disguises, _ = np.split(numbered, np.cumsum([len(chunk_at), len(disguised)]))
        graphones = cls(
            source_symbols=sources.symbols,
            target_symbols=targets.symbols,
            chunks=Ragged.of(list(numbers)),
            chunk_of=chunk_of[order].astype(np.int32),
            starts=starts_of(np.bincount(code_of)),
            # The chunks with copies are those that `general` added.
            mostly_copies=bool(np.mean(unseen_chunks >= len(chunks)) > 2 / 3),
            neighbours=np.unique(_neighbour_keys(framed)),
        )
        return graphones, Examples(framed, framed.with_values(own), disguised, disguises)

    def __len__(self) -> int:
        return len(self.chunk_of)

    @cached_property
    def option_counts(self) -> np.ndarray:
        """How many graphones are proposed for each source code."""
        return np.minimum(np.diff(self.starts), MOST_OPTIONS)

    @cached_property
    def source_codes(self) -> dict[Symbol, int]:
        return {symbol: code for code, symbol in enumerate(self.source_symbols, FIRST_SEEN)}

    @cached_property
    def target_codes(self) -> dict[Symbol, int]:
        return {symbol: code for code, symbol in enumerate(self.target_symbols)}

    def encode(self, sources: Sequences) -> Ragged:
        """New sources in these graphones' codes, framed by their ends."""
        codes = np.array([self._code(symbol) for symbol in sources.symbols], np.int32)
        return sources.codes.with_values(codes[sources.codes.values]).framed(START, END)

    def _code(self, symbol: Symbol) -> int:
        known = self.source_codes
        if symbol in known or self.mostly_copies or not isinstance(symbol, str):
            return known.get(symbol, UNSEEN)
        parts = unicodedata.normalize("NFKD", symbol)
        plain = "".join(part for part in parts if not unicodedata.combining(part))
        likes = (*_copies(symbol), *_copies(plain))
        return next((known[like] for like in likes if like in known), UNSEEN)

    def novelties(self, framed: Ragged) -> np.ndarray:
        """For each source, its unseen symbols, and its known ones that were never side by side."""
        is_unseen = framed.values == UNSEEN
        keys = _neighbour_keys(framed)
        is_new = self.neighbours.take(np.searchsorted(self.neighbours, keys), mode="clip") != keys
        is_new &= ~is_unseen & ~np.roll(is_unseen, 1)
        counts = np.column_stack([framed.with_values(each).sums() for each in (is_unseen, is_new)])
        # To copy an unseen symbol is a far safer guess than to translate it.
        return counts * [0.25 if self.mostly_copies else 1, 1]

    def spell(self, paths: Ragged, read: np.ndarray, symbols: list) -> tuple[Ragged, list]:
        """The targets of some paths of graphones, and the symbols that their codes stand for.

        Each graphone has `read` one of the source's `symbols`. Copies may add to the known targets.
        """
        chunks = self.chunks.take(self.chunk_of[paths.values])
        codes = chunks.values
        added: dict[Symbol, int] = {}
        copying = np.flatnonzero(codes < 0)
        if len(copying):
            copied = read[chunks.owners()[copying]]
            table = np.empty((len(symbols), _COPIES), np.int32)
            for place in np.unique(copied):
                for way, copy in enumerate(_copies(symbols[place])):
                    code = self.target_codes.get(copy)
                    if code is None:
                        code = added.setdefault(copy, len(self.target_symbols) + len(added))
                    table[place, way] = code
            codes[copying] = table[copied, -1 - codes[copying]]
        return Ragged(codes, chunks.starts[paths.starts]), [*self.target_symbols, *added]


def _neighbour_keys(framed: Ragged) -> np.ndarray:
    """A number for each code and the one before it. A start always follows an end."""
    return (np.roll(framed.values, 1).astype(np.int64) << 32) + framed.values


def _copies(symbol: Symbol) -> tuple[Symbol, ...]:
    return (symbol, symbol.upper(), symbol.lower()) if isinstance(symbol, str) else (symbol,) * 3


def _with_copies(chunk: tuple, symbol: Symbol, target_symbols: list) -> tuple:
    copies = _copies(symbol)
    return tuple(
        -1 - copies.index(target_symbols[code]) if target_symbols[code] in copies else code
        for code in chunk
    )


def _lent_options(
    codes: np.ndarray,
    chunk_at: np.ndarray,
    disguised: np.ndarray,
    unseen_chunks: np.ndarray,
    general: Callable[[int, int], int],
) -> np.ndarray:
    """Rows of a rare symbol's code, and a chunk that it was never seen with but may well give.

    A Q that happened never to start a name can then still be a capital, and a noun a verb.
    """
    usual = [
        chunk
        for chunk in np.flatnonzero(np.bincount(unseen_chunks) >= _LENT_SHARE * len(disguised))
        if len(np.unique(codes[disguised[unseen_chunks == chunk]])) >= _LEAST_LENDERS
    ]
    is_rare = (codes >= FIRST_SEEN) & (np.bincount(codes)[codes] < _FEW_SIGHTINGS)
    seen = sorted(set(zip(codes[is_rare].tolist(), chunk_at[is_rare].tolist(), strict=True)))
    taken = {*seen, *((code, general(code, chunk)) for code, chunk in seen)}
    wanted = [(code, chunk) for code in np.unique(codes[is_rare]).tolist() for chunk in usual]
    return np.array([pair for pair in wanted if pair not in taken], np.int64).reshape(-1, 2)


def _rare_places(codes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A sample of places in which every distinct symbol is as likely, as an unseen one is rare."""
    counts = np.bincount(codes)
    weights = np.where(codes >= FIRST_SEEN, 1 / counts[codes], 0.0)
    size = max(len(counts), min(len(codes) // 5, 2000))
    return random.choice(len(codes), size, p=weights / weights.sum())
