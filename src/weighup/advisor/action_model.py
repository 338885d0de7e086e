"""What an advisor believes if its action changes the outcome."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from weighup.advisor.model import Model
from weighup.causal.action_stack import ActionPlan, ActionStack
from weighup.causal.reasons import ActionReasons
from weighup.dataset.batch import inputs_of
from weighup.dataset.result_tables import choices
from weighup.decisions.costs import Costs
from weighup.decisions.decide import Decision
from weighup.distributions.base import Distribution
from weighup.distributions.by_action import ByAction

_SHOWN_STEPS = 5  # of a range, by `predict`


@dataclass(frozen=True, eq=False, kw_only=True)
class ActionModel(Model):
    """Its beliefs are `ByAction`, for the actions of the costs that are `offered`."""

    stack: ActionStack  # type: ignore[assignment]
    offered: Costs | None = None

    def __post_init__(self) -> None:
        # One blank case goes all the way through, so a file with mismatched parts fails to load.
        inputs = inputs_of(self.columns, [np.nan] * len(self.columns))[:, None]
        plan = self.plan
        belief = plan.distribution(plan.fold_scores(inputs, {}), inputs, np.zeros(1))
        if belief.beliefs[0].mean().size != (len(self.outcome.labels) or 1):
            raise ValueError("a model's head does not match its outcome")
        if len(self.influences) != len(self.columns):
            raise ValueError("a model's influences do not match its columns")

    @cached_property
    def plan(self) -> ActionPlan:
        return self.stack.plan_for(self.stack.action.options(self.offered))

    @cached_property
    def action_reasons(self) -> ActionReasons:
        return ActionReasons(self.plan, self.columns)

    def offering(self, costs: Costs) -> tuple[Model, Costs]:
        bound = self.stack.action.bound(costs)
        return self if bound == self.offered else replace(self, offered=bound), bound

    def belief_columns(self, belief: Distribution) -> dict[str, np.ndarray]:
        """The outcome's own columns for each action, with its name after theirs. They are blank
        where it was not tried on cases like the row."""
        assert isinstance(belief, ByAction)
        places = np.arange(len(belief.actions))
        if self.offered and self.offered.is_range:
            places = np.unique(np.linspace(0, places[-1], _SHOWN_STEPS).round().astype(int))
        return {
            f"{name}_{belief.actions[place]}": np.where(belief.tried[:, place], column, np.nan)
            for place in places
            for name, column in self.outcome.result_columns(belief.beliefs[place]).items()
        }

    def decision_columns(self, decision: Decision, belief: Distribution) -> dict[str, Any]:
        """The outcome's own columns are for the action that was chosen."""
        assert isinstance(belief, ByAction)
        chosen = self.outcome.result_columns(belief.taking(np.maximum(decision.choice, 0)))
        chosen = {name: np.where(decision.choice < 0, np.nan, own) for name, own in chosen.items()}
        return choices(decision) | chosen | {"confidence": decision.confidence}
