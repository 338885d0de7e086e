"""Which rows at the top of a sheet are its header, and what they call the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from weighup.data.left_out import tell
from weighup.data.numbers import marks_missing
from weighup.errors import InputError, listing

#: How many rows from the top are searched for the header.
TOP_ROWS = 100

MOST_COLUMNS = 50_000

Row = Sequence[str | None]

_LONGEST_TITLE = 10  # rows
_SAMPLE = 12  # rows that show what a column holds
_NUMBER = re.compile(r"\W*\d[\d\W]*(?:[eET][\d\W]+Z?)?")  # dates and times too
_YEAR = re.compile(r"(?:19|20)\d\d(?:[/-]\d\d|\.0)?")
_PLAIN = re.compile(r"\W{0,2}\d*(?:[.,' ]\d{3})*[.,]?\d+(?:[eE][+-]?\d+)?\)?")
_PLACEHOLDER = re.compile(r"(?i)(?:[cfvx]|var|col|column|field|unnamed)[ _:]*\d+")


class NoHeaderError(InputError):
    """The first row looks like those below it."""


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number or a date, however it is spelled."""
    return _NUMBER.fullmatch(cell) is not None


def number_columns(rows: Sequence[Row]) -> list[int]:
    """The columns in which most of the filled cells are numbers or dates."""
    votes = Counter[int]()
    for row in [row for row in rows if any(row)][:_SAMPLE]:
        for place, cell in enumerate(row):
            if cell:
                votes[place] += 1 if is_number(cell) else -1
    return sorted(place for place, vote in votes.items() if vote > 0)


def words_among(row: Row, columns: Sequence[int]) -> list[str]:
    """The row's cells in these columns that are neither numbers nor marks for a missing one."""
    cells = [row[place] for place in columns if place < len(row)]
    return [cell for cell in cells if cell and not is_number(cell) and not marks_missing(cell)]


def find_header(rows: Sequence[Row], name: str) -> int:
    """The place of the header's last row: the first that is about as full as any, or one below.

    >>> find_header([["Loans", ""], [], ["amount", "risk"], ["5", "bad"]], "loans.csv")
    2
    """
    cells = _stripped(rows)
    filled = [len(row) - row.count("") for row in cells]
    for place in _overlong(cells):
        filled[place] = 0
    widest = max(filled, default=0)
    if not widest:
        raise InputError(f"{name} is empty. Give a table with a header and one row for each case.")
    if widest == 2 and _heads_a_series(cells):
        return 0
    wide = [place for place, count in enumerate(filled) if 2 * count > widest]
    place = next(
        (
            place
            for place, following in pairwise(wide)
            if not _is_title(cells[place], cells[following], cells[following + 1 :])
        ),
        wide[-1],
    )
    below = cells[place + 1 :]
    if len(below) > 1 and _continues(cells[place], below[0], below[1:]):
        place += 1
    if place and place + 2 < len(cells) and _names_an_index(*cells[place - 1 : place + 2]):
        place += 1
    return place


def _names_an_index(headings: list[str], names: list[str], row: list[str]) -> bool:
    """Whether a row names just the first columns, which a header of two rows left unnamed.

    This is how pandas saves the result of `groupby(...).agg(...)`.
    """
    unnamed = next((place for place, name in enumerate(names) if name), 0)
    if not unnamed or any(headings[:unnamed]) or not any(headings):
        return False
    return all(row[:unnamed]) and not any(row[unnamed:]) and not any(map(is_number, row))


def _stripped(rows: Sequence[Row]) -> list[list[str]]:
    return [[cell.strip() if cell else "" for cell in row] for row in rows]


def _overlong(rows: list[list[str]]) -> list[int]:
    """Rows amid the table with more cells than it has, as when a comma in a text is not quoted."""
    lengths = {place: len(row) for place, row in enumerate(rows) if any(row)}
    if not lengths:
        return []
    counts = Counter(lengths.values())
    usual = max(counts, key=lambda length: (counts[length], length))
    regular = [place for place, length in lengths.items() if length == usual]
    longer = [place for place, length in lengths.items() if length > usual and place > regular[0]]
    for place in longer:  # a run of them is the table itself, among many titles and notes
        if lengths[place] == lengths.get(place + 1) == lengths.get(place + 2):
            return []
    return longer if len(longer) == 1 or (longer and longer[0] < regular[-1]) else []


def _heads_a_series(rows: list[list[str]]) -> bool:
    """Whether the first row names one column beside an unnamed index, as pandas and R write it."""
    if len(rows) < 2 or len(rows[0]) != 2 or rows[0][0] or not rows[0][1] or not rows[1][0]:
        return False
    return not words_among(rows[1], number_columns(rows[2:]))


def _is_title(upper: list[str], lower: list[str], below: list[list[str]]) -> bool:
    """Whether a row is a title or a remark, so that the header is further down."""
    if _is_remark(upper):
        return True
    if upper[0].startswith("# ") and words_among(lower, number_columns(below)):  # a comment
        return True
    unnamed_index = not upper[0]
    more = sum(map(bool, lower)) - sum(map(bool, upper)) - unnamed_index
    if more <= 0 or any(re.fullmatch(r"[\d\W]+", cell) for cell in lower):
        return False
    if numeric := number_columns(below):
        return bool(words_among(lower, numeric))
    # In a table of words alone, the upper row may be a header that leaves one column unnamed.
    has_one_gap = more == 1 and len(upper) == len(lower) and bool(upper[-1])
    return not has_one_gap and not _recurring(lower, below)


def _is_remark(row: list[str]) -> bool:
    """As in "Exported:, 2024-05-01"."""
    cells = [cell for cell in row if cell]
    return len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":")


def _recurring(row: list[str], below: list[list[str]]) -> set[int]:
    """The places of a row's cells that come again in their columns, other than in its copies."""
    return {
        place
        for other in below
        if other != row
        for place, (cell, again) in enumerate(zip(row, other, strict=False))
        if cell and cell == again
    }


def _continues(upper: list[str], lower: list[str], below: list[list[str]]) -> bool:
    """Whether the lower row is the header's second, under placeholders or merged headings."""
    upper = upper + [""] * (len(lower) - len(upper))
    merged = [
        place
        for place in range(1, len(lower))
        if lower[place] and upper[place] in ("", upper[place - 1])
    ]
    placeholders = sum(_PLACEHOLDER.fullmatch(cell) is not None for cell in upper)
    has_placeholders = 2 * placeholders >= len(upper) and all(lower[1:])
    numbers = [place for place, cell in enumerate(lower) if is_number(cell)]
    if numbers:
        firsts = [cell for place in numbers for cell in _column(below, place)[:1]]
        years_below = any(map(_YEAR.fullmatch, firsts))
        are_years = all(_YEAR.fullmatch(lower[place]) for place in numbers) and not years_below
        return are_years and len(numbers) > 1 and not set(merged).isdisjoint(numbers)
    if not merged and not has_placeholders:
        return False
    numeric = number_columns(below)
    if has_placeholders:  # real columns are called x1 and x2 too, so a stray word is not enough
        are_all_words = 0 < len(words_among(lower, numeric)) >= len(numeric) - (not lower[0])
        return are_all_words and not _recurring(lower, below)
    return bool(words_among(lower, [*set(merged) & set(numeric)]))


def column_names(rows: Sequence[Row], place: int, name: str) -> list[str]:
    """The names in the header that ends at `place`, completed from any headings above them.

    >>> column_names([["shop", "Sales", "", "Costs", ""], ["", "a", "b", "a", "b"]], 1, "t.csv")
    ['shop', 'Sales a', 'Sales b', 'Costs a', 'Costs b']
    """
    cells = _stripped(rows)
    names = cells[place]
    refuse_too_wide(len(names), name)
    above = cells[place - 1] if place else []
    title = cells[:place]
    if place > 1 and _names_an_index(cells[place - 2], above, names):
        index = [cell for cell in names if cell]
        names, above, title = index + above[len(index) :], cells[place - 2], cells[: place - 2]
    if sum(map(bool, above)) > 1 and not _is_remark(above):
        names = _under_headings(above + [""] * (len(names) - len(above)), names)
    if _is_a_case(names, [row for row in cells[place + 1 :] if any(row)]):
        raise NoHeaderError(
            f"{name} seems to have no header: row {place + 1} ({listing(filter(None, names), 4)}) "
            "looks like the rows below it. Put a row of column names above it or, if these are "
            "names, start each with a letter."
        )
    # A title has few rows, and fewer of several cells. More may be cases, or another table.
    skipped = [sum(map(bool, row)) for row in title if any(row) and not _is_remark(row)]
    if len(skipped) > _LONGEST_TITLE or sum(count > 1 for count in skipped) > 2:
        tell(f"{name}, rows 1 to {place} stand above the header, and are left out.")
    return names


def _under_headings(headings: list[str], names: list[str]) -> list[str]:
    counts = Counter(names)
    whole, heading = [], ""
    for own_heading, own in zip(headings, names, strict=False):
        heading = own_heading or heading
        if not own:
            whole.append(own_heading)
        elif counts[own] > 1 and heading != own:
            whole.append(f"{heading} {own}".strip())
        else:
            whole.append(own)
    return whole


def _is_a_case(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row that should be the header holds values like those below it."""
    numbers = [place for place, cell in enumerate(row) if is_number(cell)]
    if not numbers:
        # Labels that come again below, beside whole sentences.
        recurring = _recurring(row, below) if len(row) < 10 else set()
        others = [cell for place, cell in enumerate(row) if place not in recurring]
        are_sentences = all(len(cell.split()) > 6 for cell in others)
        return bool(recurring and others) and are_sentences and not number_columns(below)
    if row == ["", *map(str, range(len(row) - 1))]:  # pandas' own names, beside its index
        return False
    numeric = number_columns(below)
    if not set(numbers) & set(numeric) or words_among(row, numeric):
        return False
    if not _recurring(row, below) - set(numbers):
        for place, cell in enumerate(row):
            if cell and place not in numeric and _names_its_column(cell, _column(below, place)):
                return False
    beneath = [_column(below, place) for place in numbers]
    return not _could_be_names([row[place] for place in numbers], beneath)


def _column(rows: list[list[str]], place: int) -> list[str]:
    """The filled cells of a column."""
    return [row[place] for row in rows if place < len(row) and row[place]]


def _names_its_column(word: str, cells: list[str]) -> bool:
    """Whether a word is unlikely to be one more of the cells below it."""
    are_numbered = len(cells) > 2 and all(re.search(r"\d", cell) for cell in cells)
    if are_numbered and not re.search(r"\d", word):  # "shop" above "shop 1" and "shop 2"
        return True
    # The share of labels that occur once is about the chance that a further one is new.
    once = sum(count == 1 for count in Counter(cells).values())
    return word not in cells and len(cells) >= _SAMPLE and once <= 0.02 * len(cells)


def _could_be_names(numbers: list[str], beneath: list[list[str]]) -> bool:
    """Whether numbers differ in form or in pattern from the cells of their columns."""
    cells = [cell for column in beneath for cell in column[:_SAMPLE] if is_number(cell)]
    if all(map(_YEAR.fullmatch, numbers)) and not all(map(_YEAR.fullmatch, cells)):
        return True
    for number, column in zip(numbers, beneath, strict=True):  # dates, or bands such as 18-24
        if column and _PLAIN.fullmatch(column[0]) and not _PLAIN.fullmatch(number):
            return True
    # Positions. A first case may count 0, 1 too, but then the next is of whole numbers as well.
    are_positions = numbers in ([str(first + k) for k in range(len(numbers))] for first in (0, 1))
    next_is_whole = all(column[0].isdigit() for column in beneath if column)
    if are_positions and (len(numbers) > 3 or not next_is_whole):
        return True
    are_whole = len(set(numbers)) == len(numbers) > 1 and all(map(str.isdigit, numbers))
    if are_whole and sum(map(str.isdigit, cells)) <= 0.1 * len(cells):  # doses above measurements
        return True
    # A scale, such as 36, 38, 40. Its pattern must be rare among the rows, or it may be chance.
    rows = list(zip(*beneath, strict=False))[:_SAMPLE]
    for is_scale in (_is_evenly_spaced, _is_long_and_ordered):
        alike = [is_scale(_steps(row)) for row in rows]
        if is_scale(_steps(numbers)) and not any(alike[:1]) and 3 * sum(alike) <= len(rows):
            return True
    return False


def _steps(cells: Sequence[str]) -> list[float]:
    try:
        return [round(after - before, 9) for before, after in pairwise(map(float, cells))]
    except ValueError:
        return []


def _is_evenly_spaced(steps: list[float]) -> bool:
    return len(steps) > 1 and min(steps) == max(steps) > 0


def _is_long_and_ordered(steps: list[float]) -> bool:
    return len(steps) > 3 and (min(steps) > 0 or max(steps) < 0)


def refuse_too_wide(columns: int, table: str, most: int | None = None) -> None:
    if columns > (most := most or MOST_COLUMNS):
        raise InputError(
            f"{table} has {columns:,} columns, and the limit is {most:,}. Give one row "
            "for each case, and only the columns that matter."
        )
