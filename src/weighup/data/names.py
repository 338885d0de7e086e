"""When two spellings of a column's name, or of a label, mean the same."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from weighup.errors import listing

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]000")
_FLAGS = dict.fromkeys(["true", "yes", "y", "t", "1"], "1") | dict.fromkeys(
    ["false", "no", "n", "f", "0"], "0"
)


def label_key(label: object) -> str:
    """A label without its letter case, padding and full stop. 1.0 is 1, but 1,000 may not be.

    >>> label_key("  New   YORK "), label_key(1.0), label_key("1,000")
    ('new york', '1', '1,000')
    """
    text = " ".join(unicodedata.normalize("NFKC", str(label)).replace("’", "'").casefold().split())
    text = text[:-1] if text[-1:] == "." and text[-2:-1].isalpha() else text
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole and not _THOUSANDS.fullmatch(text) else text


def match_labels(given: Iterable[object], known: Iterable[object]) -> list[int]:
    """The position of each given label among the known ones, or −1.

    Where all the known labels are yes-or-no flags, any spelling of a flag matches. A code matches
    with or without the zeros in front, which spreadsheets drop.

    >>> match_labels(["BAD ", "ugly"], ["good", "bad"]), match_labels([True], ["no", "yes"])
    ([1, -1], [1])
    """
    return [*map(label_matcher(known), given)]


def label_matcher(known: Iterable[object]) -> Callable[[object], int]:
    """`match_labels` for one label at a time.

    Known labels that differ only in their letter case are matched by their exact spellings alone.
    """
    names = [str(label) for label in known]
    exact = {name: place for place, name in enumerate(names)}
    keys: dict[str, int] = {}
    for name, place in exact.items():
        key = label_key(name)
        keys[key] = -1 if key in keys else place

    # Looser matches come first in these unions, so that a label's own key overrides them.
    keys = {key.removesuffix(".000"): place for key, place in keys.items()} | keys
    flags = {_FLAGS.get(key): place for key, place in keys.items() if not key.endswith(".000")}
    if None not in flags and len(flags) == len(exact):
        keys = {word: flags[flag] for word, flag in _FLAGS.items() if flag in flags}
    keys = {key.lstrip("0"): place for key, place in keys.items() if key.isdigit()} | keys

    def place_of(label: object) -> int:
        text = str(label)
        if text in exact:
            return exact[text]
        key = label_key(text)
        if key not in keys:
            key = key.removesuffix(".000")  # as a program writes a whole number
        if key not in keys and key.isdigit():
            key = key.lstrip("0")
        return exact.get(text.strip(), keys.get(key, -1))

    return place_of


def usual_spellings(labels: Iterable[str]) -> list[str]:
    """The labels, and the likeliest other texts that may match them, apart from letter case.

    >>> usual_spellings(["007", "Inc."])
    ['007', '007.0', '7', '7.0', 'Inc.', 'inc']
    """
    found = []
    for label in filter(None, labels):
        key = label_key(label)
        found += [label, key]
        if key.removeprefix("-").isdigit():
            bare = key.lstrip("0") or "0"
            found += [f"{key}.0", bare, f"{bare}.0"]
        if key in _FLAGS:
            found += [*_FLAGS, "0.0", "1.0"]
    return list(dict.fromkeys(found))


def find_name(name: str, names: Sequence[str]) -> str | None:
    """The name itself, or the only one that differs from it in letter case and word breaks.

    >>> find_name("amount_dm", ["Age", "Amount DM"])
    'Amount DM'
    """
    if name in names:
        return name
    alike = [other for other in names if name_key(other) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def name_key(name: str) -> str:
    return re.sub(r"[\s_]+|(?<=[^\W\d])[.-](?=\w)", "", label_key(name))


def suggest(name: str, names: Sequence[str], taken: Iterable[str | None] = ()) -> str:
    """A sentence that points to the likeliest name that is not `taken`, or lists them all."""
    close = difflib.get_close_matches(name, sorted(set(names).difference(taken)), n=1, cutoff=0.75)
    return f"Did you mean {close[0]!r}?" if close else f"It has {listing(names, 12)}."


def declared_order(column: Any) -> list[Any] | None:
    """The levels of a Polars Enum or an ordered pandas categorical, from lowest to highest."""
    kind: Any = getattr(column, "dtype", None)
    return (
        list(kind.categories)
        if type(kind).__name__ == "Enum" or getattr(kind, "ordered", False)
        else None
    )
