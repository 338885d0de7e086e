"""What an advisor does about its beliefs: the costs, the rules, and the capacities' prices."""

from dataclasses import dataclass, field, replace
from typing import Any

from weighup.advisor.model import Model
from weighup.decisions.costs import Costs
from weighup.decisions.demand import Demand
from weighup.decisions.rationing import Usage
from weighup.errors import InputError
from weighup.explain.reason_codes import ReasonCodes
from weighup.outcomes.base import Span


@dataclass(frozen=True, eq=False)
class Policy:
    """A model that was fitted without costs has a policy without any."""

    costs: Costs | None
    #: For each limited action, what the past cases would have gained from it.
    demand: dict[str, Demand] = field(default_factory=dict)
    #: What a unit of the budget was worth at the fit, if there is one.
    budget_price: float | None = field(default=None, kw_only=True)
    #: The places that this process has handed out. An updated advisor goes on counting them.
    usage: Usage = field(default_factory=Usage, metadata={"stored": False})
    #: The user's own codes and words for the reasons, which are given when deciding.
    reason_codes: ReasonCodes | None = field(default=None, metadata={"stored": False})

    def with_reason_codes(self, given: Any, model: Model) -> "Policy":
        """The policy with these codes for the model's columns, or as it is if they are None."""
        if given is None:
            return self
        if model.keeps_rows or model.action_reasons:
            kind = "--model neighbors" if model.keeps_rows else "--action"
            raise InputError(f"A model fitted with {kind} has no reason codes. Leave them out.")
        codes = ReasonCodes.of(given, model.column_names, list(self.required_costs().actions))
        return replace(self, reason_codes=codes)

    def with_costs(self, given: Any) -> "Policy":
        """The policy under these costs, or as it is if they are None."""
        if given is None:
            return self
        costs = Costs.of(given)
        # The demand for places was measured under the costs of the fit, and holds for no others.
        if costs == self.costs:
            return self
        return replace(self, costs=costs, demand={}, budget_price=None)

    def required_costs(self) -> Costs:
        if self.costs is None:
            raise InputError("This model was fitted without costs. Give them with --costs.")
        return self.costs


def looking_ahead(
    model: Model, policy: Policy, within: Span | None, elapsed: str | None
) -> tuple[Model, Policy]:
    """Both for another `within` or `elapsed`, or the very same if that changes nothing."""
    if within is None and elapsed is None:
        return model, policy
    moved = model.looking_ahead(within, elapsed)
    if moved.outcome == model.outcome and moved.roles == model.roles:
        return model, policy
    # The capacities were priced for the cases and the horizon of the fit.
    return moved, replace(policy, demand={}, budget_price=None)
