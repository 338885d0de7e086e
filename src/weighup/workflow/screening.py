"""Choosing the columns to learn from, and saying why the others are set aside."""

import re
from dataclasses import dataclass, replace

import numpy as np

from weighup.data.names import name_key
from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features.columns import Column
from weighup.features.contents import content_kind
from weighup.workflow import leaks
from weighup.workflow.outcome import Outcome
from weighup.workflow.roles import Roles

_SAMPLE = 20_000  # rows searched for leaks
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](ID|Id)$")
_SERIAL_NAME = re.compile(
    r"(?i)(^|[\W_])(no|nr|num|number|key|index|ref|reference|code|row|rownames|case)\.?$|#|^unnamed|^column_1$"
)


@dataclass(frozen=True)
class SetAside:
    """`kind` is "id", "leak", "text" or "constant"."""

    column: str
    kind: str
    reason: str


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def screen(
    table: Table,
    outcome: Outcome,
    y: np.ndarray,
    weight: np.ndarray,
    roles: Roles,
    known: list[str],
    kinds: dict[str, str] | None = None,
) -> tuple[list[Column], list[SetAside], list[str]]:
    """The model's columns, those set aside, and the IDs. Columns in `known` are never leaks."""
    columns, aside, ids = [], [], []
    vouched = {*roles.keep, *roles.increasing, *roles.decreasing, *known}
    for name in table.columns:
        if name in (
            outcome.name,
            roles.weight,
            *roles.protect,
            *({roles.exposure} & roles.unused),
        ) or (name in roles.drop and not _is_plain(table, name)):
            continue
        kind = (kinds or {}).get(name)
        if kind is None and name not in roles.unused and name != roles.time:
            kind = content_kind(table, name)
        finding = None if kind or name in vouched or name == roles.time else identifies(table, name)
        ids += [name] if name == roles.group or (finding and finding.kind == "id") else []
        if name in roles.unused:
            continue
        column = _learn(table, name, weight, roles, kind) if finding is None else None
        if column and _is_constant(column):
            finding = SetAside(name, "constant", "it is the same in every row")
        if finding:
            aside.append(finding)
        elif column:
            columns.append(column)
    signs = _leak_signs(
        table, [c for c in columns if c.name not in vouched and c.name != roles.time], outcome, y
    )
    aside += [
        SetAside(name, "leak", f"{sign}, so it looks filled in afterwards")
        for name, sign in signs.items()
    ]
    columns = [column for column in columns if column.name not in signs]
    if not columns:
        reasons = "".join(f" {each.column!r} is set aside: {each.reason}." for each in aside[:5])
        raise InputError(
            f"{table.name} has no column to learn from.{reasons} Add columns, or bring one back "
            "with --keep."
        )
    # In one order however the file has them, since the order seeds the folds and the trees.
    return sorted(columns, key=lambda column: name_key(column.name)), aside, ids


def _is_plain(table: Table, name: str) -> bool:
    """Whether a dropped column can be looked at, to see if it is an ID, without a complaint."""
    try:
        table.text(name), table.kind(name)
    except InputError:
        return False
    return True


def _learn(table: Table, name: str, weight: np.ndarray, roles: Roles, kind: str | None) -> Column:
    is_code = is_id_name(name) and not roles.direction(name)  # a store's number is not a quantity
    column = Column.learn(table, name, weight, kind or ("category" if is_code else None))
    if roles.direction(name) and column.kind in ("category", "content"):
        raise InputError(
            f"{table.name}, column {name!r} is not a number or a date, so it has no direction. "
            "Write it as numbers."
        )
    return replace(column, cycles=[]) if roles.direction(name) else column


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
        repeats = "; if its rows belong together, name it with --group" * (
            distinct < 0.95 * len(cells)
        )
        return SetAside(name, "id", f"it is an ID{repeats}")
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
    values = table.numbers(name).values
    values = values[np.abs(values) < 2**63]
    if not len(values) or (values % 1 != 0).any():
        return None
    counted = np.ptp(values) < 1.5 * distinct or (
        distinct > 30 and (np.diff(values) > 0).all() and np.ptp(values) < 20 * distinct
    )
    if counted or is_id_name(name) or _SERIAL_NAME.search(name):
        return SetAside(name, "id", "it is an ID: each row has its own number")
    return None


def _leak_signs(
    table: Table, columns: list[Column], outcome: Outcome, y: np.ndarray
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
        return leaks.of_classes(values, categories, y[rows], outcome.labels)
    return leaks.of_numbers(values, categories, y[rows], outcome.name)
