"""The figures of an assessment, as plain data."""

from dataclasses import dataclass, field

from weighup.assessment.accuracy import Accuracy
from weighup.assessment.action_figures import ActionFigures
from weighup.assessment.budget_figures import BudgetFigures
from weighup.assessment.censoring import SurvivalCurves
from weighup.assessment.groups import Group
from weighup.assessment.intervals import Interval
from weighup.assessment.rules import Rule
from weighup.assessment.what_if import CapacityCurve, Leeway


@dataclass(frozen=True)
class RankingFigures:
    """Mean NDCG by depth ("1", "3" and "10"), over the `queries` whose rows' outcomes differ.

    The gain is the outcome itself. `at_random` is what a random order would get, and `lead` is
    the paired difference from that at 10.
    """

    among: str
    ranked_by: str
    queries: int
    ndcg: dict[str, Interval]
    at_random: dict[str, float]
    lead: Interval | None = None


@dataclass(frozen=True, repr=False)
class Figures:
    """Everything from `cost_per_case` on needs costs. Savings are against the best constant action,
    and `savings` is that same interval as a share of its cost, if no cost is negative.
    With a capacity per column, its places filled at random count as a constant.
    `saving_over` has the saving over each of the other `rules` by name, on the same cases.

    `actions` holds, for each action, the share of all cases that got it and had each outcome.
    """

    target: str
    focus: str | None
    rows: int
    accuracy: Accuracy
    groups: list[Group] = field(default_factory=list)
    rows_without_cost: int = 0
    #: The size of the table, if the rows are a sample of it.
    sampled_from: int | None = None
    cost_per_case: float | None = None
    best_constant: str | None = None
    best_constant_cost: float | None = None
    saving_per_case: Interval | None = None
    savings: Interval | None = None
    saving_over_current: Interval | None = None
    rules: list[Rule] = field(default_factory=list)
    rule_in_words: list[str] = field(default_factory=list)
    actions: dict[str, dict[str, float]] = field(default_factory=dict)
    capacity_value: dict[str, float] = field(default_factory=dict)
    capacity_curves: list[CapacityCurve] = field(default_factory=list)
    leeways: list[Leeway] = field(default_factory=list)
    #: Whole sentences about the test, such as which rows it left out.
    notes: list[str] = field(default_factory=list)
    saving_over: dict[str, Interval] = field(default_factory=dict)
    #: If the action changes the outcome, its effects, the overlap and a short rule.
    of_actions: ActionFigures | None = None
    #: For time to an event, what was expected of the tested cases over time, and what came.
    curves: SurvivalCurves | None = None
    budget: BudgetFigures | None = None
    #: If rows compete, how well they were put in order.
    ranking: RankingFigures | None = None

    @property
    def beats_constant(self) -> bool:
        """Whether the gain over a constant action, or a constant forecast, is beyond doubt."""
        return (self.saving_per_case or self.accuracy.skill).low > 0
