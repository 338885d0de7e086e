"""Telling the user of a repeating key and a time, which `--history` would use."""

from weighup.dataset.dataset import Dataset
from weighup.errors import InputError, listing
from weighup.features import column_names

_MOST_NAMED = 2
_ROWS_LOOKED_AT = 200_000
_FEWEST_KEYS = 10


def history_hint(dataset: Dataset) -> str | None:
    roles, table = dataset.roles, dataset.table
    if roles.time is None:
        return None
    skipped = {*dataset.outcome.own_columns, roles.time, roles.group, roles.action, *roles.protect}
    named = [name for name in table.columns if name not in skipped and _is_named_as_key(name)]
    keys = [name for name in (*filter(None, [roles.group]), *named) if _repeats(dataset, name)]
    if not keys:
        return None
    keys = keys[:_MOST_NAMED]
    flags = " ".join(f"--history {key!r}" for key in keys)
    return (
        f"The same {listing(keys)} {'comes' if len(keys) == 1 else 'come'} back over time, and "
        f"earlier rows are not used. To describe each case by them, fit with {flags}."
    )


def _is_named_as_key(name: str) -> bool:
    return column_names.is_id_name(name) or column_names.names_a_subject(name)


def _repeats(dataset: Dataset, name: str) -> bool:
    """Whether it has many values, and a good share of the rows follow another of theirs."""
    try:
        cells = dataset.table.column(name).head(_ROWS_LOOKED_AT).drop_nulls()
    except InputError:
        return False
    return _FEWEST_KEYS <= cells.n_unique() <= 0.8 * len(cells)
