"""The columns that a new case brings, for those who must declare them: a service or an export."""

from dataclasses import dataclass, field

from weighup.advisor.model import Model
from weighup.data.names import find_name
from weighup.decisions.costs import Costs
from weighup.features.columns.base import Column


@dataclass(frozen=True)
class CaseColumn:
    """`kind` is a `Column.value_kind`, or None if nothing is known of its values."""

    name: str
    kind: str | None
    is_required: bool
    levels: list[str] = field(default_factory=list)


def case_columns(model: Model, costs: Costs | None) -> list[CaseColumn]:
    """Those that the model or the costs read, and then the others that the fit gave a role."""
    roles = model.roles
    required = [column.name for column in model.columns if not is_filled_by_clock(model, column)]
    optional = [*model.ids, roles.time, roles.group, roles.weight, *roles.protect]
    if roles.offset_column:
        required.append(roles.offset_column)
    if costs is not None:
        required += [
            name for name in costs.columns if not find_name(name, model.outcome.own_columns)
        ]
        required += [limit.column for limit in costs.limit_of.values() if limit.column]
        optional += [limit.period for limit in costs.limit_of.values()]

    learned = {column.name: column for column in (*model.columns, *model.cost_columns)}
    found: dict[str, CaseColumn] = {}
    for names, is_required in ((required, True), (optional, False)):
        for written in filter(None, names):
            name = find_name(written, [*found, *learned.keys() - found.keys()]) or written
            if name in learned:
                levels = [level for level in learned[name].level_names if level]
                column = CaseColumn(name, learned[name].value_kind, is_required, levels)
            else:
                column = CaseColumn(name, None, is_required)
            found.setdefault(name, column)
    return list(found.values())


def is_filled_by_clock(model: Model, column: Column) -> bool:
    """Whether a single case may leave this input out, and is then given the present moment."""
    return column.name == model.roles.time and column.holds_moments
