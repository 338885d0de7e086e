"""The past cases that a fit learns from: their outcome, their time, whose they are, their costs."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from weighup.advisor.cost_columns import costs_at_fit
from weighup.advisor.fitting.options import FitOptions
from weighup.assessment.assessment import AnyTrial
from weighup.dataset.dataset import Dataset, check_size, read_dataset, weighed_rows
from weighup.dataset.roles import Roles
from weighup.dataset.sampling import TableSample
from weighup.dataset.subject_column import find_subject
from weighup.dataset.time_column import find_time, moments
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.errors import InputError
from weighup.guards.action_column import refuse_unnamed_action
from weighup.history.recipe import HistoryRecipe
from weighup.outcomes.detection import learn_outcome
from weighup.ranking.rivals import Rivals


@dataclass(frozen=True, eq=False)
class PastCases:
    """`whole` has every row of the `sample`, and `dataset` and `case_costs` its labelled ones."""

    sample: TableSample
    whole: Dataset
    dataset: Dataset
    case_costs: CaseCosts | None
    #: The kinds that the user gave some columns.
    kinds: dict[str, str]
    #: The classes' shares in real life, if the user gave them.
    real_shares: list[float]
    #: How its derived columns were made, if it has any.
    history: HistoryRecipe | None = None
    #: The pretrained encoders that the user chose for some columns.
    encoders: dict[str, Any] = field(default_factory=dict)
    rivals: Rivals | None = None

    def with_roles(self, roles: Roles) -> "PastCases":
        return replace(self, dataset=replace(self.dataset, roles=roles))

    @property
    def unlabelled(self) -> np.ndarray:
        """Marks the rows of `whole` that have a weight but no outcome."""
        return np.isnan(self.whole.y) & (self.whole.weight > 0)

    @property
    def needs_every_case_tested(self) -> bool:
        """A day's few places cannot be judged on a few of its cases, nor a small minority's lot."""
        has_places = self.case_costs and self.case_costs.groups
        return bool(self.dataset.roles.protect or has_places or self.rivals)

    @property
    def can_count_money(self) -> bool:
        """What "200 per day" saves depends on the cases in a day, which undated rows do not say."""
        cases = self.case_costs
        return cases is not None and all(own.keys != [None] for own in cases.groups.values())

    def to_quote(self, trial: AnyTrial) -> AnyTrial:
        """The trial, without its costs if no figure in money would be true."""
        return trial if self.can_count_money else replace(trial, cases=None)

    @property
    def amounts(self) -> list[str]:
        """The columns that the costs read as numbers."""
        names = self.case_costs.values if self.case_costs else ()
        return self.dataset.table.require(names, "the costs read")

    @property
    def priced(self) -> list[str]:
        """The columns that the costs and the rules read."""
        if (cases := self.case_costs) is None:
            return []
        names = [*cases.costs.priced, *cases.costs.ruled]
        names = [name for name in names if name not in cases.outcome_names]
        return list(dict.fromkeys(self.dataset.table.require(names, "the costs read")))


def read_past_cases(
    sample: TableSample, target: str, costs: Costs | None, options: FitOptions
) -> PastCases:
    table = sample.table
    (target,) = table.require([target], "is the target")
    roles = options.roles_in(table, target)
    kinds = options.kinds_in(table)
    check_size(table, roles)
    weight = roles.weights(table)
    if not weight.any():
        raise InputError(
            f"{table.name}, column {roles.weight!r}: every weight is 0. Give some rows a weight."
        )

    weighed = weighed_rows(table, weight)
    has_exposure = roles.exposure is not None
    follow_up = options.follow_up_in(table, target, roles)
    outcome = learn_outcome(
        weighed, target, costs, options.outcome, options.order, has_exposure, follow_up
    )
    if target not in roles.keep:
        outcome = outcome.with_codes_of(weighed)
    if roles.increasing or roles.decreasing:
        outcome.check_monotone()

    whole = read_dataset(table, outcome, roles, sample.weight)
    dataset = whole.labelled()
    roles.require_times(dataset.table)
    rows = dataset.block  # which checks the exposures
    outcome = outcome.with_focus(rows.y, rows.weight)
    dataset = replace(dataset, outcome=outcome)

    if costs and not roles.action:
        costs.refuse_effects()
        refuse_unnamed_action(dataset, costs)
    case_costs = costs_at_fit(costs, dataset.table, outcome, roles.time) if costs else None
    real_shares = []
    if options.rates:
        real_shares = outcome.real_shares(options.rates, dataset.label_shares).tolist()
    past = PastCases(sample, whole, dataset, case_costs, kinds, real_shares, options.stage)
    past = replace(past, encoders=options.encoders_in(table), rivals=options.rivals)
    return _with_found_roles(past, options.roles_to_find)


def _with_found_roles(past: PastCases, to_find: list[str]) -> PastCases:
    """The cases with their time and their group, of those `to_find`, where a column fits."""
    dataset = past.dataset
    table, outcome, roles = dataset.table, dataset.outcome, dataset.roles
    taken = {*outcome.own_columns, roles.weight, roles.offset_column, roles.time, roles.group}
    taken |= {roles.action, roles.propensity}
    free = [name for name in table.columns if name not in taken]
    if "time" in to_find and (time := _time_among(dataset, free)):
        roles = replace(roles, time=time, found=["time"])
        if past.case_costs and past.case_costs.groups:  # capacities are counted by the time
            past = replace(
                past, case_costs=costs_at_fit(past.case_costs.costs, table, outcome, time)
            )

    if "group" in to_find:
        inputs = {roles.time, *roles.keep, *roles.increasing, *roles.decreasing}
        inputs |= {*past.kinds, *past.amounts}
        free = [name for name in free if name not in inputs]
        if group := find_subject(table, free, roles.drop, outcome.name, dataset.y):
            roles = replace(roles, group=group, found=[*roles.found, "group"])
    return past.with_roles(roles)


def _time_among(dataset: Dataset, candidates: list[str]) -> str | None:
    """A date that is blank for one outcome, as that of a repayment is, dates no case."""
    while time := find_time(dataset.table, candidates):
        blank = ~np.isfinite(moments(dataset.table, time))
        if not blank.any() or not dataset.outcome.leak_signs({"": 1.0 * blank}, {""}, dataset.y):
            return time
        candidates = [name for name in candidates if name != time]
    return None
