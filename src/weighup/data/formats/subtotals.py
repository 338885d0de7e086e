"""Finding the subtotals that a spreadsheet or a report has put among the cases.

A label alone proves nothing, since "Total" is also a firm and "subtotal" an operation. The numbers
must add up as well.
"""

import numpy as np
import polars as pl

_LABELLING_COLUMNS = 3  # the first few, in which a label is sought
_WORDS = ["total", "summe", "gesamt"]
_WORD = r"(?:(?:sub[- ]?)?totals?|(?:zwischen|gesamt)?summe|gesamt)"
#: Such as "Subtotal", "North Total" and "Total for March".
_LABEL = rf"(?i)^\W*(?:{_WORD}\b.{{0,40}}|.{{1,40}}\b{_WORD}\W*)$"
_MOST_LABELLED = 0.5  # of the rows, as every subtotal has at least one case above it


def subtotal_rows(body: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
    """The places, among these `rows` of the body, of those that add up the rows above them."""
    for column in body.get_columns()[:_LABELLING_COLUMNS]:
        if column.dtype != pl.String:
            continue
        has_word = column.str.contains_any(_WORDS, ascii_case_insensitive=True)
        if not has_word.any():
            continue
        is_label = column.str.contains(_LABEL).fill_null(False).to_numpy()
        places = np.flatnonzero(is_label[rows])
        if 0 < len(places) <= _MOST_LABELLED * len(rows) and _add_up(body[rows], places):
            return places
    return np.empty(0, np.intp)


def _add_up(cases: pl.DataFrame, places: np.ndarray) -> bool:
    """Whether most of the rows at these places total those since the one before.

    The others are then totals too: of a higher level, or of rows in the file's previous piece.
    """
    starts = np.append(0, places[:-1] + 1)
    sizes = places - starts
    filled, matching = np.zeros(len(places)), np.zeros(len(places))
    for column in cases.get_columns():
        has_number, is_sum = np.zeros(len(places), bool), np.zeros(len(places), bool)
        for numbers in _readings(column):
            running = np.append(0, np.nan_to_num(numbers, posinf=0, neginf=0).cumsum())
            stated = numbers[places]
            has_number |= np.isfinite(stated) & (stated != 0)
            is_sum |= np.isclose(stated, running[places] - running[starts], rtol=1e-4, atol=0)
        filled += has_number
        matching += has_number & is_sum
    # A row may also have a date, an average or a price, which are no sums.
    is_total = (matching > 0) & (3 * matching >= filled)
    telling = sizes >= 2  # a row that equals the one above it shows nothing
    return bool(telling.any() and is_total[telling].mean() >= 0.5)


def _readings(column: pl.Series) -> list[np.ndarray]:
    """A column's numbers with a decimal point, and with a decimal comma. Other cells are NaN."""
    if column.dtype.is_numeric():
        return [column.cast(pl.Float64).to_numpy()]
    if column.dtype != pl.String:
        return []
    bare = column.str.replace_all(r"[\s'\p{Sc}]", "")
    with_point = bare.str.replace_all(",", "", literal=True)
    with_comma = bare.str.replace_many([".", ","], ["", "."])
    return [text.cast(pl.Float64, strict=False).to_numpy() for text in (with_point, with_comma)]
