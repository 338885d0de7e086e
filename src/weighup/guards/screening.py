"""Choosing the columns to learn from, and saying why the others are set aside."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from weighup.data.names import name_key
from weighup.data.table import Table
from weighup.dataset.roles import Roles
from weighup.errors import InputError
from weighup.features import column_names
from weighup.features.association import are_codes, levels_by_case, outcome_scores
from weighup.features.column_names import is_id_name
from weighup.features.columns.base import Column
from weighup.features.columns.embedded import content_kind
from weighup.features.missing_codes import missing_codes
from weighup.outcomes import leaks
from weighup.outcomes.base import Outcome

_SAMPLE = 20_000  # rows searched for leaks


@dataclass(frozen=True)
class SetAside:
    """`kind` is "id", "leak", "text", "constant", "rare" or "time"."""

    column: str
    kind: str
    reason: str


def screen(
    table: Table,
    outcome: Outcome,
    y: np.ndarray,
    weight: np.ndarray,
    roles: Roles,
    priced: list[str],
    kinds: dict[str, str] | None = None,
    amounts: Collection[str] = (),
) -> tuple[list[Column], list[SetAside], list[str]]:
    """The model's columns, those set aside, and the IDs.

    The costs and their rules read the `priced` columns, and the costs take `amounts` as numbers.
    """
    columns, aside, ids = [], [], []
    vouched = {*roles.keep, *roles.increasing, *roles.decreasing, roles.time}
    skipped = {outcome.name, roles.weight, *roles.protect, *({roles.exposure} & roles.unused)}
    scores = outcome_scores(y, outcome.kind == "class")
    for name in table.columns:
        if name in skipped or (name in roles.drop and not _is_plain(table, name)):
            continue
        kind = (kinds or {}).get(name)
        if kind is None and name not in roles.unused and name != roles.time:
            kind = content_kind(table, name)
        is_trusted = name in vouched or name in amounts
        finding = None if kind or is_trusted else identifies(table, name)
        is_id = finding is not None and finding.kind == "id"
        if is_id or (name == roles.group and "group" not in roles.found):
            ids.append(name)
        if name in roles.unused:
            continue
        if is_id and _is_returning_thing(table, name):
            finding = None
        if finding:
            aside.append(finding)
            continue

        is_quantity = name in amounts or name == roles.time or bool(roles.direction(name))
        kind = kind or _kind_of(table, name, is_quantity, scores)
        column = _learn(table, name, weight, kind, scores)
        if roles.direction(name):
            column = _directed(column, table)
        elif not is_trusted:
            column = _without_codes(column, table, weight)
        if _is_constant(column):
            aside.append(SetAside(name, "constant", "it is the same in every row"))
        else:
            columns.append(column)

    # What the costs read must be known in time, even if the model does not use it.
    unlearned = sorted(set(priced) - {column.name for column in columns} - {outcome.name})
    judged = columns + [Column.learn(table, name, weight) for name in unlearned]
    judged = [column for column in judged if column.name not in vouched]
    signs = _leak_signs(table, judged, outcome, y, priced, amounts)
    for name, sign in signs.items():
        if name in priced:
            raise _priced_leak(name, sign)
        aside.append(SetAside(name, "leak", f"{sign}, so it looks filled in afterwards"))
    columns = [column for column in columns if column.name not in signs]
    require_columns(table, columns, aside)
    # In one order however the file has them, since the order seeds the folds and the trees.
    return sorted(columns, key=lambda column: name_key(column.name)), aside, ids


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
        f"it is truly known by then, say so with --keep {name}."
    )


def _is_plain(table: Table, name: str) -> bool:
    """Whether a dropped column can be looked at, to see if it is an ID, without a complaint."""
    try:
        table.text(name), table.kind(name)
    except InputError:
        return False
    return True


def _is_returning_thing(table: Table, name: str) -> bool:
    """A shop or a product has an ID, but comes back, so its own effect can be learned."""
    cells = table.column(name).drop_nulls()
    return column_names.names_a_thing(name) and cells.n_unique() <= len(cells) / 3


def _kind_of(table: Table, name: str, is_quantity: bool, scores: np.ndarray) -> str:
    kind = table.kind(name)
    if kind not in ("number", "date"):
        return "category"
    if is_quantity:
        return kind
    is_code = is_id_name(name) or (kind == "number" and are_codes(table, name, scores))
    return "category" if is_code else kind


def _learn(table: Table, name: str, weight: np.ndarray, kind: str, scores: np.ndarray) -> Column:
    if kind == "category":
        return Column.of_labels(name, *levels_by_case(table, name, scores), weight)
    return Column.learn(table, name, weight, kind)


def _directed(column: Column, table: Table) -> Column:
    """A date's cycles would go against any direction."""
    if column.kind in ("category", "content"):
        raise InputError(
            f"{table.name}, column {column.name!r} is not a number or a date, so it has no "
            "direction. Write it as numbers."
        )
    return replace(column, cycles=[])


def _without_codes(column: Column, table: Table, weight: np.ndarray) -> Column:
    """A number that takes for missing what its cells use for that, such as −999."""
    if column.kind != "number":
        return column
    values = column.read(table, column.name).values
    values = np.where(np.abs(values) < 1e100, values, np.nan)
    if not (codes := missing_codes(values, column.name)):
        return column
    values[np.isin(values, codes)] = np.nan
    clean = Column.of_values(column.name, column.kind, values, weight)
    return replace(clean, unit=column.unit, missing_codes=codes)


def _is_constant(column: Column) -> bool:
    if column.levels or column.content:
        return len(column.levels) == 1
    return column.profile[0] == column.profile[-1] and not column.missing_share


def identifies(table: Table, name: str) -> SetAside | None:
    kind, cells = table.kind(name), table.column(name).drop_nulls()
    if kind in ("date", "empty") or len(cells) < 10:
        return None
    distinct = cells.n_unique()
    if is_id_name(name) and distinct > max(20, len(cells) / 20):
        return SetAside(name, "id", "it is an ID")
    if distinct < 0.9 * len(cells):
        return None
    if (
        kind == "text"
        and table.text(name).str.contains(r"^[^:]*\.[A-Za-z]\w{2,3}$|://").mean() == 1
        and not table.text(name).str.contains("@").any()
    ):
        return SetAside(name, "id", "it names files or addresses that are not beside the table")
    if kind == "text":
        wordy = table.text(name).drop_nulls().str.count_matches(" ").mean() > 3  # type: ignore[operator]
        return (
            SetAside(name, "text", "it is free text")
            if wordy
            else SetAside(name, "id", "it is an ID: each row has its own")
        )
    if column_names.measure_named(name):
        return None
    values = table.numbers(name).values
    values = values[np.abs(values) < 2**63]
    if not len(values) or (values % 1 != 0).any():
        return None
    counted = np.ptp(values) < 1.5 * distinct or (
        distinct > 30 and (np.diff(values) > 0).all() and np.ptp(values) < 20 * distinct
    )
    if counted or is_id_name(name) or column_names.is_serial_name(name):
        return SetAside(name, "id", "it is an ID: each row has its own number")
    return None


def _leak_signs(
    table: Table,
    columns: list[Column],
    outcome: Outcome,
    y: np.ndarray,
    priced: list[str],
    amounts: Collection[str],
) -> dict[str, str]:
    rows = np.arange(len(y))
    if len(y) > _SAMPLE:  # a rare class keeps all its rows
        sizes = np.bincount(y.astype(np.intp))[y.astype(np.intp)] if outcome.labels else len(y)
        rows = rows[
            np.random.default_rng(0).random(len(y)) < np.maximum(_SAMPLE / len(y), 200 / sizes)
        ]
    values = {
        # Of text or media, only whether there is any can be judged here.
        column.name: column.read(table, column.name)
        .values[rows]
        .clip(-1e100, 0 if column.content else 1e100)
        for column in columns
    }
    categories = {column.name for column in columns if column.levels}
    if outcome.labels:
        signs = leaks.of_classes(values, categories, y[rows], outcome.labels, amounts)
        unblamed = sorted((values.keys() & set(amounts)) - categories - signs.keys())
        money = {name: values[name] for name in unblamed}
        return leaks.of_pairs(money, y[rows], outcome.labels) | signs
    return leaks.of_numbers(values, categories, y[rows], outcome.name, priced)
