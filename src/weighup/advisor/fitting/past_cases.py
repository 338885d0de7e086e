"""The past cases that a fit learns from: the rows that have an outcome and a weight."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weighup.advisor.cost_columns import costs_at_fit
from weighup.data.source import Block
from weighup.data.table import Table
from weighup.dataset.roles import Roles
from weighup.dataset.sampling import TableSample
from weighup.dataset.subject_column import find_subject
from weighup.dataset.time_column import find_time, moments
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.errors import InputError
from weighup.features.privacy import Holders
from weighup.outcomes import leaks
from weighup.outcomes.base import Outcome

MOST_COLUMNS = 2000


@dataclass(frozen=True, eq=False)
class Past:
    """`table` has the usable rows of `whole`, and `unlabelled` marks those without an outcome."""

    whole: Table
    table: Table
    outcome: Outcome
    rows: Block
    roles: Roles
    case_costs: CaseCosts | None
    unlabelled: np.ndarray
    drawn: TableSample
    #: Those of `table`'s rows, in the table that was drawn from.
    positions: np.ndarray

    @classmethod
    def of(
        cls,
        drawn: TableSample,
        target: str,
        costs: Costs | None,
        roles: Roles,
        kind: str | None,
        order: list[str],
    ) -> "Past":
        check_size(whole := drawn.table, roles)
        weight = roles.weights(whole) * drawn.weight
        if not weight.any():
            raise InputError(
                f"{whole.name}, column {roles.weight!r}: every weight is 0. Give some rows a "
                "weight."
            )
        if roles.exposure and kind not in (None, "count"):
            raise InputError("--exposure is for a count. Leave out --outcome, or make it count.")
        weighed = whole if weight.all() else whole.take(np.flatnonzero(weight))
        outcome = Outcome.learn(weighed, target, costs, "count" if roles.exposure else kind, order)
        if target not in roles.keep:
            outcome = outcome.with_codes_of(weighed)
        y = np.full(len(whole), np.nan)
        y[weight > 0] = outcome.read(weighed)
        usable = np.flatnonzero(~np.isnan(y))
        table = whole if len(usable) == len(whole) else whole.take(usable)
        if (
            outcome.kind == "class"
            and len(outcome.labels) > 2
            and (roles.increasing or roles.decreasing)
        ):
            raise InputError(
                "Several classes have no direction for --increasing or --decreasing. If they are "
                "ordered, give their --order."
            )
        roles.require_times(table)
        offset = roles.offsets(table, y[usable]) if outcome.kind == "count" else None
        rows = Block(None, y[usable], weight[usable], offset)
        case_costs = None
        if costs is not None:
            case_costs = costs_at_fit(costs, table, outcome, roles.time)
        return cls(
            whole,
            table,
            outcome.with_focus(rows.y, rows.weight),
            rows,
            roles,
            case_costs,
            np.isnan(y) & (weight > 0),
            drawn,
            drawn.positions[usable],
        )

    def with_structure(self, open_roles: list[str], told: Collection[str]) -> "Past":
        """These cases with the `open_roles`, of "time" and "group", filled where a column fits.

        The kinds of the columns in `told` were given by the user, and these are inputs.
        """
        table, roles = self.table, self.roles
        taken = {self.outcome.name, roles.weight, roles.exposure, roles.time, roles.group}
        free = [name for name in table.columns if name not in taken]
        if "time" in open_roles and (time := self._time_among(free)):
            roles = replace(roles, time=time, found=["time"])
        inputs = {roles.time, *roles.keep, *roles.increasing, *roles.decreasing, *told}
        free = [name for name in free if name not in inputs and name not in self.amounts]
        if "group" in open_roles and (
            group := find_subject(table, free, roles.drop, self.outcome.name, self.rows.y)
        ):
            roles = replace(roles, group=group, found=[*roles.found, "group"])
        cases = self.case_costs
        if cases and cases.groups and roles.time != self.roles.time:
            cases = costs_at_fit(cases.costs, table, self.outcome, roles.time)
        return replace(self, roles=roles, case_costs=cases)

    def _time_among(self, candidates: list[str]) -> str | None:
        """A date that is blank for one outcome, as that of a repayment is, dates no case."""
        if (time := find_time(self.table, candidates)) is None:
            return None
        blank = ~np.isfinite(moments(self.table, time))
        if blank.any() and leaks.blanks_tell(blank, self.rows.y, self.outcome.labels):
            return self._time_among([name for name in candidates if name != time])
        return time

    @property
    def amounts(self) -> list[str]:
        """The columns that the costs read as numbers."""
        names = self.case_costs.values if self.case_costs else ()
        return self.table.require(names, "the costs read")

    @property
    def priced(self) -> list[str]:
        """The columns that the costs and the rules read."""
        if (cases := self.case_costs) is None:
            return []
        names = [*cases.costs.priced, *cases.costs.ruled]
        names = [name for name in names if name not in cases.outcome_names]
        return list(dict.fromkeys(self.table.require(names, "the costs read")))

    def direction(self, name: str) -> int:
        """The way in which a column may move the model's score, which rises with the last label."""
        flipped = self.outcome.labels and self.outcome.focus == 0
        return self.roles.direction(name) * (-1 if flipped else 1)

    def class_totals(self, weight: np.ndarray | None = None) -> np.ndarray:
        return (
            np.bincount(self.rows.y.astype(np.intp), weight) if self.outcome.labels else np.empty(0)
        )

    @property
    def class_shares(self) -> np.ndarray:
        return self.class_totals(self.rows.weight) / self.rows.weight.sum()

    @cached_property
    def holders(self) -> Holders:
        return Holders(self.roles.groups(self.table), self.roles.weights(self.table))


def check_size(whole: Table, roles: Roles) -> None:
    if not len(whole):
        raise InputError(f"{whole.name} has a header but no rows. Give past cases to learn from.")
    if len(whole.columns) - len(roles.drop) > MOST_COLUMNS:
        raise InputError(
            f"{whole.name} has {len(whole.columns):,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep the most promising."
        )
