"""What an advisor does about its beliefs: the costs, the rules, and the capacities' prices."""

from dataclasses import dataclass, field, replace
from typing import Any

from weighup.decisions.costs import Costs
from weighup.decisions.demand import Demand
from weighup.decisions.rationing import Usage
from weighup.errors import InputError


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
            raise InputError(
                "This model was fitted without costs. Give them with --costs (costs= in Python)."
            )
        return self.costs
