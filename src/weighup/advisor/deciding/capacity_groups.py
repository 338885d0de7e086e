"""The period, or the value of a column, whose capacity one case draws on.

The keys are those that `decisions.periods` gives the rows of a table.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from numbers import Real
from typing import Any

from weighup.data.plain_values import NotPlainError, is_null, seconds_of, text_of
from weighup.data.read import open_table
from weighup.data.table import Spelling, Table
from weighup.decisions.cost_cells import group_key
from weighup.decisions.limits import Limit
from weighup.decisions.periods import no_dates, now, period_of
from weighup.decisions.rationing import Turn
from weighup.errors import InputError


def turn_of(
    limits: Mapping[str, Limit],
    cells: Mapping[str, Any],
    when: Any,
    time: str | None,
    spelling: Spelling,
) -> Turn:
    """`cells` has the case's time column, and the columns that the limits name, if it has them.

    The moment is `when`, or else that of the `time` column, or else the present.
    """
    turn: dict[str, tuple[Any, float | None]] = {}
    for action, limit in limits.items():
        if limit.period is None:
            turn[action] = _key(cells[limit.column or ""]), None
        elif when is None:
            turn[action] = _own_period(limit, cells, time or "", spelling)
        else:
            turn[action] = period_of(seconds_of(moment_of(when, spelling)), limit.period)
    return turn


def moment_of(when: Any, spelling: Spelling) -> datetime:
    """The moment that the caller gave, or else the present."""
    if when is None:
        return datetime.now().astimezone()
    if isinstance(when, datetime) and not is_null(when):
        return when
    if math.isnan(seconds := _seconds(when, spelling)):
        raise InputError(f"when={when!r} is no moment. Give a datetime, or 2024-01-31 14:05.")
    return datetime.fromtimestamp(seconds, UTC)


def _own_period(
    limit: Limit, cells: Mapping[str, Any], time: str, spelling: Spelling
) -> tuple[Any, float | None]:
    assert limit.period is not None
    dated, named = cells.get(time), cells.get(limit.period)
    for value in (dated, named):
        if not math.isnan(seconds := _seconds(value, spelling)):
            return period_of(seconds, limit.period)
    if not is_null(named):  # such as the week's number
        return _key(named), None
    if isinstance(dated, Real) and not is_null(dated):
        raise no_dates(limit, time)
    return period_of(now(), limit.period)


def _seconds(value: Any, spelling: Spelling) -> float:
    """The wall clock of a value, or NaN if it is no moment."""
    try:
        return seconds_of(value)
    except NotPlainError:
        if isinstance(value, Real) and not 19000101 <= value <= 22001231:  # type: ignore[operator]
            return math.nan
        return float(_as_table(value, spelling).clock("cell").values[0])


def _key(value: Any) -> str:
    try:
        return group_key(text_of(value))
    except NotPlainError:
        return group_key(str(value))


def _as_table(value: Any, spelling: Spelling) -> Table:
    return replace(open_table({"cell": [value]}), assumed=spelling)
