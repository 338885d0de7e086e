"""Finding the column that says whose each case is: a person, an account or a trial's subject."""

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features import column_names
from weighup.features.columns.detection import special_kind

_FEWEST_SUBJECTS = 10
_SAMPLE = 50_000  # rows in which repeats are compared
_MOST_COLUMNS = 60  # that are compared in them
#: A value that more of the rows have is a stand-in, such as "guest", and is nobody's own.
MOST_OF_ONE = 0.2
_MANY_OWNERS = 50
_FEW_ROWS = 30  # of the median subject
#: An e-mail address, an IP address or an IBAN is somebody's under any name.
_PERSONAL_CELL = r"^(\S+@\S+\.\w+|\d{1,3}(\.\d{1,3}){3}|[A-Z]{2}\d\d ?[A-Z\d ]{11,37})$"


def find_subject(
    table: Table, candidates: list[str], dropped: list[str], target: str, y: np.ndarray
) -> str | None:
    """The candidate whose repeats are one person's rows, if there is one.

    Of several, a name such as `customer` beats one such as `order_id`, and then the one with the
    fewest subjects is taken, as a customer's rows include those of each of their cards. A column
    that the user `dropped` counts by its name only.
    """
    ranks = {}
    for name in candidates:
        if column_names.names_a_thing(name) or (keys := _repeating_keys(table, name)) is None:
            continue
        subjects = int(keys.max()) + 1
        is_id = column_names.is_id_name(name) and subjects > min(max(20, len(table) / 20), 50)
        if _is_named(table, name, subjects):
            ranks[name] = (0, subjects, name)
        elif is_id or _looks_like_owners(table, name, keys):
            ranks[name] = (1, subjects, name)
        elif name not in dropped and _behaves_as_subject(table, name, keys, target, y):
            ranks[name] = (2, subjects, name)
    return min(ranks, key=ranks.__getitem__, default=None)


def _repeating_keys(table: Table, name: str) -> np.ndarray | None:
    """Each row's key, from 0, or −1 if blank. None if the column cannot be a repeating key."""
    try:
        kind = table.kind(name)
        if kind == "number" and _could_be_key(name):
            cells = pl.Series(table.numbers(name).values, nan_to_null=True)
            if (cells % 1 != 0).any():
                return None
        elif kind == "text":
            cells = table.text(name).str.strip_chars().replace("", None)
        else:
            return None
    except InputError:  # an unusable column is complained of only if the model needs it
        return None
    if not _FEWEST_SUBJECTS <= cells.drop_nulls().n_unique() <= 0.99 * cells.count():
        return None
    keys = cells.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    second_largest = np.sort(np.bincount(keys[keys >= 0]))[-2]
    if second_largest > 0.75 * MOST_OF_ONE * len(keys) or special_kind(table, name):
        return None
    return keys


def _could_be_key(name: str) -> bool:
    """Numbers that repeat are usually a measurement, so they need a name that allows a key."""
    return (
        column_names.names_a_subject(name)
        or column_names.is_id_name(name)
        or column_names.is_serial_name(name)
        or column_names.may_name_an_owner(name)
    )


def _looks_like_owners(table: Table, name: str, keys: np.ndarray) -> bool:
    """Whether there are many keys of a few rows each, whose spelling or name says "somebody"."""
    sizes = np.bincount(keys[keys >= 0])
    if len(sizes) < _MANY_OWNERS or np.median(sizes) > _FEW_ROWS:
        return False
    firsts = np.unique(keys, return_index=True)[1][-len(sizes) :]
    cells = table.text(name, firsts[:: -(-len(firsts) // 1000)]).str.strip_chars()

    def mostly(pattern: str) -> bool:
        return bool(cells.str.contains(pattern).sum() >= 0.9 * len(cells))

    if mostly(_PERSONAL_CELL):
        return True
    if table.kind(name) == "number":
        # An amount has all sizes, or is round. A key has as many digits as the others.
        values = table.numbers(name).values[firsts]
        is_key = 1000 <= values.min() >= values.max() / 20 and np.mean(values % 5 == 0) < 0.5
        return bool(is_key) and column_names.may_name_an_owner(name)
    has_owners_name = column_names.may_name_an_owner(name) or column_names.names_a_party(name)
    return has_owners_name and mostly(r"\d")


def _is_named(table: Table, name: str, subjects: int) -> bool:
    """A few plain words under "subject" or "account" are school subjects or kinds of account."""
    if not column_names.names_a_subject(name):
        return False
    if not column_names.is_bare_noun(name) or subjects >= 30:
        return True
    return bool(table.text(name).drop_nulls().str.contains(r"\d").all())


def _behaves_as_subject(
    table: Table, name: str, keys: np.ndarray, target: str, y: np.ndarray
) -> bool:
    """Whether there are many keys of a few rows each, within which facts never vary.

    One fact must be the outcome or a personal trait. It takes two, as a first name fixes the sex.
    """
    sizes = np.bincount(keys[keys >= 0])
    if len(sizes) < 30 or np.median(sizes) > _FEW_ROWS or sizes[sizes > 1].sum() < 0.5 * len(keys):
        return False
    order = np.argsort(keys, kind="stable")[-_SAMPLE:]
    together = (keys[order[1:]] == keys[order[:-1]]) & (keys[order[1:]] >= 0)
    first, second = order[:-1][together], order[1:][together]

    pairs = np.append(first, second)

    def is_fixed(values: np.ndarray) -> bool:
        """`values` are those of the `pairs`."""
        shares = np.unique(values, return_counts=True)[1] / len(values)
        differing_by_chance = (1 - shares @ shares) * len(first)
        differing = np.count_nonzero(values[: len(first)] != values[len(first) :])
        return bool(differing_by_chance >= 20 and differing <= 0.03 * differing_by_chance)

    others = [other for other in table.columns[:_MOST_COLUMNS] if other not in (name, target)]
    has_fixed_outcome = is_fixed(y[pairs])
    if not has_fixed_outcome and not any(map(column_names.trait_named, others)):
        return False
    fixed = [other for other in others if is_fixed(_ranks(table, other, pairs))]
    if has_fixed_outcome:
        return len(fixed) >= 1
    return len(fixed) >= 2 and any(map(column_names.trait_named, fixed))


def _ranks(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """Equal numbers for equal cells. A column that cannot be read counts as constant."""
    try:
        return table.text(name, rows).rank("dense").fill_null(0).to_numpy()
    except InputError:
        return np.zeros(len(rows))
