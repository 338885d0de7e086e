"""Choosing the columns to learn from, and saying why the others are set aside."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from weighup.data import decision_log
from weighup.data.column_threads import for_columns
from weighup.data.names import name_key
from weighup.data.table import Table
from weighup.dataset.dataset import Dataset
from weighup.errors import InputError
from weighup.features import column_names
from weighup.features.column_names import is_id_name
from weighup.features.columns.base import LARGEST, Column
from weighup.features.columns.detection import learn_column, plain_kind, special_kind

_FILE_OR_ADDRESS = r"^[^:]*\.[A-Za-z]\w{2,3}$|://"
_SAMPLE = 20_000  # rows searched for leaks


@dataclass(frozen=True)
class SetAside:
    """`kind` is "id", "leak", "text", "constant", "rare", "time" or "log"."""

    column: str
    kind: str
    reason: str


@dataclass(frozen=True, eq=False)
class Screened:
    """The columns to learn from, those that were set aside, and those that name the cases."""

    columns: list[Column]
    set_aside: list[SetAside]
    ids: list[str]


def screen(
    dataset: Dataset,
    kinds: Mapping[str, str] | None = None,
    priced: Collection[str] = (),
    amounts: Collection[str] = (),
) -> Screened:
    """`kinds` are the user's, for some columns.

    The costs and their rules read the `priced` columns, and the costs take `amounts` as numbers.
    """
    table, roles, outcome = dataset.table, dataset.roles, dataset.outcome
    columns, aside, ids = [], [], []
    vouched = {*roles.keep, *roles.increasing, *roles.decreasing, roles.time}
    skipped = {*outcome.own_columns, roles.weight, *roles.protect}
    skipped |= {roles.offset_column} & roles.unused
    skipped |= {roles.action, roles.propensity}
    of_server = decision_log.added_columns(table.columns) - {*roles.keep, *roles.unused}
    scores = outcome.association_scores(dataset.y)
    weight = dataset.weight

    def judge(name: str) -> tuple[Column | SetAside | None, bool]:
        """The column, or why it is set aside, or None if unused; and whether it names the cases."""
        if name in roles.drop and not _is_plain(table, name):
            return None, False
        if name in of_server:
            return SetAside(name, "log", "the server added it, and no new case has it"), False
        kind = (kinds or {}).get(name)
        if kind is None and name not in roles.unused and name != roles.time:
            kind = special_kind(table, name)
        is_trusted = name in vouched or name in amounts
        finding = None if kind or is_trusted else identifies(table, name)
        is_id = finding is not None and finding.kind == "id"
        names_cases = is_id or (name == roles.group and "group" not in roles.found)
        if name in roles.unused:
            return None, names_cases
        if finding and not (is_id and _is_returning_thing(table, name)):
            return finding, names_cases

        is_quantity = name in amounts or name == roles.time or bool(roles.direction(name))
        kind = kind or plain_kind(table, name, None if is_quantity else scores)
        column = learn_column(table, name, weight, kind, scores)
        if roles.direction(name):
            column = column.with_direction(table)
        elif not is_trusted:
            column = column.with_missing_codes(table, weight)
        if column.is_constant:
            return SetAside(name, "constant", "it is the same in every row"), names_cases
        return column, names_cases

    names = [name for name in table.columns if name not in skipped]
    for name, (found, names_cases) in zip(names, for_columns(judge, table, names), strict=True):
        if names_cases:
            ids.append(name)
        if isinstance(found, SetAside):
            aside.append(found)
        elif found is not None:
            columns.append(found)

    # What the costs read must be known in time, even if the model does not use it.
    unlearned = sorted(set(priced) - {column.name for column in columns} - {outcome.name})
    judged = columns + [learn_column(table, name, dataset.weight) for name in unlearned]
    judged = [column for column in judged if column.name not in vouched]
    signs = _leak_signs(dataset, judged, priced, amounts)
    for name, sign in signs.items():
        if name in priced:
            raise _priced_leak(name, sign)
        aside.append(SetAside(name, "leak", f"{sign}, so it looks filled in afterwards"))
    columns = [column for column in columns if column.name not in signs]
    require_columns(table, columns, aside)
    # In one order however the file has them, since the order seeds the folds and the trees.
    return Screened(sorted(columns, key=lambda column: name_key(column.name)), aside, ids)


def require_columns(table: Table, columns: list[Column], aside: list[SetAside]) -> None:
    if not columns:
        reasons = "".join(f" {each.column!r} is set aside: {each.reason}." for each in aside[:5])
        raise InputError(
            f"{table.name} has no column to learn from.{reasons} Add columns, or bring one back "
            "with --keep."
        )


def _priced_leak(name: str, sign: str) -> InputError:
    return InputError(
        f"The costs read {name!r}, which looks filled in after the outcome: {sign}. A new case has "
        "no such value yet. Write what you expect it to be instead, as a number or from columns "
        f'that are known when you decide, such as "0.6 * amount", and leave it out with --drop. If '
        f"it is truly known by then, say so with --keep {name!r}."
    )


def _is_plain(table: Table, name: str) -> bool:
    """Whether a dropped column can be looked at, to see if it is an ID, without a complaint."""
    if table.cells.get_column(name).dtype.is_float():
        return True
    try:
        table.text(name), table.kind(name)
    except InputError:
        return False
    return True


def _is_returning_thing(table: Table, name: str) -> bool:
    """A shop or a product has an ID, but comes back, so its own effect can be learned."""
    cells = table.column(name).drop_nulls()
    return column_names.names_a_thing(name) and cells.n_unique() <= len(cells) / 3


def identifies(table: Table, name: str) -> SetAside | None:
    """Why a column names its rows rather than describing them, if it does."""
    kind = table.kind(name)
    cells = table.column(name).drop_nulls()
    if kind in ("date", "empty") or len(cells) < 10:
        return None
    if kind == "number" and not is_id_name(name) and _has_fractions(table.numbers(name).values):
        return None
    distinct = cells.n_unique()
    if is_id_name(name) and distinct > max(20, len(cells) / 20):
        return SetAside(name, "id", "it is an ID")
    if distinct < 0.9 * len(cells):
        return None
    if kind == "text":
        return _of_unique_texts(name, table.text(name).drop_nulls())
    if _numbers_rows(name, table.numbers(name).values, distinct):
        return SetAside(name, "id", "it is an ID: each row has its own number")
    return None


def _has_fractions(values: np.ndarray) -> bool:
    """Whether the first few show a measurement, which spares counting the distinct ones."""
    first = values[:100]
    return bool((first[np.abs(first) < 2**63] % 1 != 0).any())


def _of_unique_texts(name: str, texts: pl.Series) -> SetAside:
    if texts.str.contains(_FILE_OR_ADDRESS).all() and not texts.str.contains("@").any():
        return SetAside(name, "id", "it names files or addresses that are not beside the table")
    if texts.str.count_matches(" ").sum() > 3 * len(texts):
        return SetAside(name, "text", "it is free text")
    return SetAside(name, "id", "it is an ID: each row has its own")


def _numbers_rows(name: str, values: np.ndarray, distinct: int) -> bool:
    """Whether numbers that hardly repeat are serial numbers, and no measurement."""
    values = values[np.abs(values) < 2**63]
    if column_names.measure_named(name) or not len(values) or (values % 1 != 0).any():
        return False
    is_dense = np.ptp(values) < 1.5 * distinct
    counts_up = distinct > 30 and (np.diff(values) > 0).all() and np.ptp(values) < 20 * distinct
    return bool(is_dense or counts_up or is_id_name(name) or column_names.is_serial_name(name))


def _leak_signs(
    dataset: Dataset, columns: list[Column], priced: Collection[str], amounts: Collection[str]
) -> dict[str, str]:
    count = len(dataset)
    rows = np.arange(count)
    if count > _SAMPLE:  # a rare class keeps all its rows
        chance = np.maximum(_SAMPLE / count, 200 / dataset.outcome.stratum_sizes(dataset.y))
        rows = rows[np.random.default_rng(0).random(count) < chance]
    values = {}
    for column in columns:
        # Of text or media, only whether there is any can be judged here.
        highest = 0 if column.has_features else LARGEST
        read = column.read(dataset.table, column.name).values
        values[column.name] = read[rows].clip(-LARGEST, highest)
    categories = {column.name for column in columns if column.level_count}
    return dataset.outcome.leak_signs(values, categories, dataset.y[rows], priced, amounts)
