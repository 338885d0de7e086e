"""From users' strings and lists of tokens to numbered symbols, and back."""

import unicodedata
from collections.abc import Mapping, Set
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from weighup.errors import InputError
from weighup.transduction.ragged import Ragged, starts_of

#: The most letters or tokens in one source or target.
LONGEST = 100_000

Symbol = str | int


@dataclass(frozen=True, eq=False)
class Sequences:
    """`codes` are places among the distinct `symbols`. Text is a string, and not a list."""

    codes: Ragged
    symbols: list[Symbol]
    is_text: bool

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: np.ndarray) -> "Sequences":
        """These rows, with only their own symbols, the commonest first."""
        codes = self.codes.take(rows)
        used, firsts, inverse, counts = np.unique(
            codes.values, return_index=True, return_inverse=True, return_counts=True
        )
        order = np.lexsort((firsts, -counts))
        ranks = np.argsort(order).astype(np.int32)
        symbols = [self.symbols[code] for code in used[order].tolist()]
        return Sequences(codes.with_values(ranks[inverse]), symbols, self.is_text)

    def recoded(self, known: dict[Symbol, int]) -> Ragged:
        """The rows in other codes, with −1 for a symbol that has none."""
        codes = np.array([known.get(symbol, -1) for symbol in self.symbols], np.int32)
        return self.codes.with_values(codes[self.codes.values])

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each distinct sequence, in order, and each row's number among those."""
        _, firsts, groups = np.unique(self.codes.hashes(), return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        return firsts[order], np.argsort(order)[groups]

    def tolist(self, rows: np.ndarray | None = None) -> list:
        """The strings or the lists of tokens, of these rows or of all."""
        codes = self.codes if rows is None else self.codes.take(rows)
        lists: list = [[self.symbols[code] for code in row] for row in codes.tolist()]
        return ["".join(letters) for letters in lists] if self.is_text else lists


def read_sequences(given: Any, name: str, may_decompose: bool = False) -> Sequences:
    """Check and number a collection of strings, or of lists of tokens.

    Accents are composed with their letters (Unicode's NFC). With `may_decompose`, a collection in
    which every accent stands apart stays so.
    """
    items = _items(given, name)
    is_text = not items or isinstance(items[0], str)
    kinds: Any = str if is_text else (list, tuple)
    for row, item in enumerate(items):
        if not isinstance(item, kinds):
            items[row] = _as_tokens(item, is_text, f"Row {row} of the {name} (counting from 0)")

    if is_text:
        items = _normalised(items, may_decompose)
    lengths = np.fromiter(map(len, items), np.int64, len(items))
    if lengths.max(initial=0) > LONGEST:
        raise InputError(
            f"Row {lengths.argmax()} of the {name} (counting from 0) has {lengths.max():,} "
            f"symbols, and the limit is {LONGEST:,}. Split it, into words or lines."
        )
    codes, symbols = (
        _number_letters(items) if is_text else _number_tokens(items, name, may_decompose)
    )
    return Sequences(Ragged(codes.astype(np.int32), starts_of(lengths)), symbols, is_text)


def _items(given: Any, name: str) -> list:
    shape: Any = getattr(given, "shape", ())
    if len(shape) == 2 and shape[1] == 1:
        given = np.asarray(given)[:, 0]
    elif len(shape) == 2 and not isinstance(given, np.ndarray):
        raise InputError(f"The {name} are a table of {shape[1]} columns. Pass one of its columns.")
    if isinstance(given, str | bytes | Mapping | Set) or not np.iterable(given):
        raise InputError(
            f"The {name} must be a list, an array or a column, and not a {type(given).__name__}. "
            "Put a single one in a list."
        )
    return given.to_list() if hasattr(given, "to_list") else list(given)


def _as_tokens(item: Any, is_text: bool, where: str) -> list:
    """An array or a series as a list. Anything else that is not like the first row is refused."""
    is_array = len(getattr(item, "shape", ())) == 1
    if is_array and not is_text:
        return list(item)
    if is_array or isinstance(item, str | list | tuple):
        raise InputError(f"{where} is not of the first row's form. Give all strings, or all lists.")
    if item is None or str(item) in ("nan", "<NA>"):
        raise InputError(
            f"{where} is missing. Drop the row, or give an empty one. pandas reads words such as "
            "'null' and 'nan' as missing, unless it is given keep_default_na=False."
        )
    raise InputError(f"{where} is {item!r}. It must be a string or a list of tokens.")


def _normalised(texts: list[str], may_decompose: bool) -> list[str]:
    if may_decompose and all(unicodedata.is_normalized("NFD", text) for text in texts):
        return texts
    return [unicodedata.normalize("NFC", text) for text in texts]


def _number_letters(texts: list[str]) -> tuple[np.ndarray, list[Symbol]]:
    points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    distinct = np.unique(points)
    return np.searchsorted(distinct, points), [chr(point) for point in distinct.tolist()]


def _number_tokens(rows: list, name: str, may_decompose: bool) -> tuple[np.ndarray, list[Symbol]]:
    tokens = list(chain.from_iterable(rows))
    wrong = {kind for kind in set(map(type, tokens)) if not issubclass(kind, str | Integral)}
    if wrong:
        row, token = next((i, t) for i, row in enumerate(rows) for t in row if type(t) in wrong)
        raise InputError(
            f"Row {row} of the {name} (counting from 0) has the token {token!r}. A token must be "
            "a string or a whole number."
        )
    distinct = list(dict.fromkeys(tokens))
    words = [token for token in distinct if isinstance(token, str)]
    spellings = dict(zip(words, _normalised(list(map(str, words)), may_decompose), strict=True))
    places: dict[Symbol, int] = {}
    codes = {}
    for token in distinct:
        symbol = spellings[token] if isinstance(token, str) else int(token)
        codes[token] = places.setdefault(symbol, len(places))
    return np.fromiter(map(codes.__getitem__, tokens), np.int32, len(tokens)), list(places)
