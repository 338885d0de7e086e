"""Reading the cells that formulas and rules name, each by itself, whatever else its batch holds."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from weighup.data.names import label_key, label_matcher, match_labels
from weighup.data.table import Reading, Table
from weighup.errors import InputError

#: How programs write "no value" in a column of categories. "None" and "unknown" may be real ones.
NULL_WORD = re.compile(r"[-?]*|na|n/a|#n/a|nan|nat|null|<na>|\\n|-9{2,}(\.0+)?", re.IGNORECASE)
#: The usual ones among those, for an export, which cannot match a pattern.
NULL_WORDS = ["", "-", "--", "---", "?", "??", "na", "n/a", "#n/a", "nan", "nat", "null", "<na>"]
NULL_WORDS += ["\\n", *(f"-{'9' * nines}{end}" for nines in range(2, 8) for end in ("", ".0"))]

_FLAG_WORDS = ("yes", "no", "true", "false")


@dataclass(frozen=True)
class Known:
    """What the training data showed of a column. The default stands for a column never seen."""

    #: "number", "category" or "date", or None.
    kind: str | None = None
    unit: str | None = None
    levels: Sequence[str] = ()
    #: Numbers that stand for a missing value, in a cost and in a rule.
    codes: Sequence[float] = ()
    rule_codes: Sequence[float] = ()
    blanks_are_common: bool = False
    #: Of percentages or other shares: the range that held nearly all of them.
    usual_shares: tuple[float, float] | None = None
    #: A number beyond this size is unknown, as a bare 20 is where training had 20%.
    largest: float = math.inf

    @property
    def is_tick_box(self) -> bool:
        """Whether the column has one mark or nothing, so that a blank plainly means no."""
        return self.blanks_are_common and len(self.levels) == 1

    @property
    def blank_is_zero(self) -> bool:
        return self.is_tick_box and match_labels(self.levels, ["0", "1"]) == [1]


def read_numbers(table: Table, column: str, known: Known) -> np.ndarray:
    """A column in the unit of the training data. Yes and no are 1 and 0, and NaN is unknown."""
    if known.kind == "number":
        values = with_booleans(table.numbers(column, known.unit), table, column).values
    else:
        if known.kind is None:
            check_numbers(table, column)
        values = table.numbers(column, table.unit(column)).values
        if table.kind(column) in ("text", "empty") or known.kind == "category":
            positions, labels = table.labels(column)
            flags = np.array([*match_labels(labels, ["0", "1"]), -1])[positions]
            if known.kind == "category" or (flags[positions >= 0] >= 0).all():
                values = np.where(flags >= 0, flags, values)
    if known.blank_is_zero:
        values = np.where(table.labels(column)[0] < 0, 0.0, values)
    return np.where(np.isinf(values) | (np.abs(values) > known.largest), np.nan, values)


def with_booleans(reading: Reading, table: Table, column: str) -> Reading:
    """Numbers in which the words true and false are 1 and 0, as the typed values are."""
    if not len(odd := reading.unreadable):
        return reading
    words = table.text(column, odd).str.strip_chars().str.to_lowercase()
    is_boolean = words.is_in(["true", "false"]).to_numpy()
    if not is_boolean.any():
        return reading
    values = reading.values.copy()
    values[odd[is_boolean]] = (words == "true").to_numpy()[is_boolean]
    return Reading(values, odd[~is_boolean])


def check_numbers(table: Table, column: str) -> None:
    """Refuse a column that is mostly neither numbers nor yes and no."""
    odd = table.numbers(column, table.unit(column)).unreadable
    if len(odd) <= max(1, len(table) / 2):
        return
    if min(match_labels(table.labels(column)[1], ["0", "1"])) < 0:
        cell = table.text(column)[int(odd[0])]
        raise InputError(
            f"{table.where(odd[0], column)}: {cell!r} is not a finite number, and a value in a "
            "cost formula must be one. Correct it, or leave the cell empty. To compare a category "
            f"with a name, put the name in quotes: {column} == {cell!r}"
        )


def without_codes(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    return np.where(np.isin(values, codes), np.nan, values) if len(codes) else values


def matcher(label: str, known: Known, in_rule: bool) -> Callable[[str], float]:
    """A function from a cell's text to 1 if it is this label, 0 if it is not, or NaN if unknown.

    A blank is unknown, unless the label is itself blank. Where blanks were common in training they
    are, to a cost, a category like any other. A rule must be sure, so only a tick box will do.
    """
    is_label = _same_label(label, known.levels)
    level_of = label_matcher(known.levels)
    blank_is_a_category = known.is_tick_box if in_rule else known.blanks_are_common

    def is_blank(text: str) -> bool:
        if not NULL_WORD.fullmatch(text):
            return False
        if text and level_of(text) >= 0:
            return in_rule and text.lower() != "na"  # which may be Namibia or North America
        return True

    def of_cell(text: str) -> float:
        text = text.strip()
        if not label:
            return float(is_blank(text))
        if text and is_label(text):
            return 1.0
        return math.nan if is_blank(text) and not blank_is_a_category else 0.0

    return of_cell


def _same_label(label: str, levels: Sequence[str]) -> Callable[[str], bool]:
    level_of = label_matcher(levels)
    if (place := level_of(label)) >= 0 and len(levels) > 1:
        return lambda text: level_of(text) == place
    if label_key(label) in _FLAG_WORDS:
        flag_of = label_matcher([label])
        return lambda text: flag_of(text) == 0
    # A lone "F" or "N" is no flag: it may be a sex, a grade or a point of the compass.
    key = group_key(label)
    return lambda text: group_key(text) == key


def group_key(text: str) -> str:
    """What is equal for two spellings of one label, zeros in front of a code included."""
    key = label_key(text)
    return (key.lstrip("0") or "0") if key.isdigit() else key


def distinct_texts(table: Table, column: str) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the column's different cells, and those as text."""
    text = table.text(column).fill_null("")
    return text.rank("dense").to_numpy().astype(np.intp) - 1, text.unique().sort().to_list()


def read_match(table: Table, column: str, of_cell: Callable[[str], float]) -> np.ndarray:
    positions, texts = distinct_texts(table, column)
    return np.array([of_cell(text) for text in texts], dtype=float)[positions]
