"""The columns that a new case brings, for those who must declare them: a service or an export."""

from dataclasses import dataclass

from weighup.advisor.model import Model
from weighup.data.names import find_name
from weighup.decisions.costs import Costs
from weighup.features.columns.base import Column


@dataclass(frozen=True)
class CaseColumn:
    """`learned` is what the fit learned of its values, if anything."""

    name: str
    is_required: bool
    learned: Column | None

    @property
    def levels(self) -> list[str]:
        return [level for level in self.learned.level_names if level] if self.learned else []

    @property
    def takes_lists(self) -> bool:
        """Whether a cell may be a list of texts, as one of tags is."""
        return self.learned is not None and self.learned.has_features


def case_columns(model: Model, costs: Costs | None) -> list[CaseColumn]:
    """Those that the model or the costs read, and then the others that the fit gave a role."""
    roles = model.roles
    required = [name for name in model.given_names if not is_filled_by_clock(model, name)]
    optional = [
        *model.ids,
        *model.given_names,
        roles.time,
        roles.group,
        roles.weight,
        *roles.protect,
    ]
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
    derived = model.history.derived if model.history else []
    for names, is_required in ((required, True), (optional, False)):
        for written in filter(None, names):
            if find_name(written, derived):
                continue
            name = find_name(written, [*found, *learned.keys() - found.keys()]) or written
            found.setdefault(name, CaseColumn(name, is_required, learned.get(name)))
    return list(found.values())


def is_filled_by_clock(model: Model, name: str) -> bool:
    """Whether a single case may leave this input out, and is then given the present moment."""
    recipe = model.history
    if recipe and name == recipe.time and name in recipe.case_columns:
        return recipe.case_scale.dated
    is_moment = any(column.name == name and column.holds_moments for column in model.columns)
    return is_moment and name == model.roles.time
