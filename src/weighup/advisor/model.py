"""What an advisor believes: its stack, with every constant that bears on an answer."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from weighup.data.read import open_table
from weighup.data.table import Spelling
from weighup.dataset.batch import Batch, UsualCells, inputs_of
from weighup.dataset.result_tables import choices
from weighup.dataset.roles import Roles
from weighup.decisions.costs import Costs
from weighup.decisions.decide import Decision
from weighup.distributions.base import Distribution
from weighup.ensemble.scoring_plan import ScoringPlan
from weighup.ensemble.stack import Stack
from weighup.errors import InputError
from weighup.features.columns.base import NO_ROWS, Column, EncodedCells
from weighup.guards.seen_rows import Sketch
from weighup.guards.shift import batch_problems
from weighup.history.recipe import HistoryRecipe
from weighup.outcomes.base import Outcome, Span
from weighup.ranking.one_winner import ShiftedHead
from weighup.ranking.queries import Queries, query_codes
from weighup.ranking.rivals import Rivals

if TYPE_CHECKING:
    from weighup.causal.reasons import ActionReasons

_NEGLIGIBLE = 0.005  # the influence below which a column cannot stop a batch


@dataclass(frozen=True, eq=False)
class Model:
    outcome: Outcome
    columns: list[Column]
    stack: Stack
    roles: Roles
    #: How the training table wrote its numbers and dates, for a batch that leaves that open.
    spelling: Spelling
    #: The columns that name the cases.
    ids: list[str]
    #: How many rows it was fitted to.
    rows: int
    #: Each column's share of how far the columns move the scores.
    influences: list[float]
    #: The classes' shares in real life, if the user gave them.
    real_shares: list[float] = field(default_factory=list)
    #: The exposure, and the columns that the costs read and the stack does not.
    cost_columns: list[Column] = field(default_factory=list)
    #: The columns in which unreadable cells were common in training.
    often_unreadable: list[str] = field(default_factory=list)
    #: The columns that whole groups of cases had in common, such as a week's interest rate.
    shared: list[str] = field(default_factory=list)
    #: If its recipe keeps the training rows, each of them in words.
    described_cases: np.ndarray | None = None
    #: One for each table that it has learned from.
    sketches: list[Sketch] = field(default_factory=list)
    #: While updates bring too few of the class in focus: its count, expectation and variance.
    shortfall: list[float] = field(default_factory=list)
    #: How some columns are derived from earlier rows and other tables, and when outcomes are known.
    history: HistoryRecipe | None = None
    #: Which rows compete, if any do, and the columns that are derived from a row's rivals.
    rivals: Rivals | None = None

    def __post_init__(self) -> None:
        # One blank case goes all the way through, so a file with mismatched parts fails to load.
        inputs = inputs_of(self.columns, [np.nan] * len(self.columns))[:, None]
        belief = self.plan.distribution(self.plan.fold_scores(inputs, {}), inputs, np.zeros(1))
        if belief.mean().size != (len(self.outcome.labels) or 1):
            raise ValueError("a model's head does not match its outcome")
        if len(self.influences) != len(self.columns):
            raise ValueError("a model's influences do not match its columns")

        levels = self.plan.known_levels
        if levels is None:
            widths = [column.width for column in self.columns]
            levels = np.repeat([column.level_count for column in self.columns], widths)
        for fold in self.plan.folds:
            for place, table in zip(fold.features.encoded, fold.features.tables, strict=True):
                if table.shape[1] != levels[place] + 1:
                    raise ValueError("a model's level means do not match its levels")

    @property
    def plan(self) -> ScoringPlan:
        plan = self.stack.plan
        if self.rivals is None or self.rivals.winner is None:
            return plan
        family, intercepts = plan.head.correction_family()
        return replace(plan, head=ShiftedHead(family, intercepts))

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def needs_tables(self) -> bool:
        """Whether a case cannot be described without `--past` or `--join`."""
        return self.history is not None and self.history.needs_tables

    @property
    def given_names(self) -> list[str]:
        """The columns that a case must bring. Any others are derived from them."""
        stages = [stage for stage in (self.history, self.rivals) if stage is not None]
        derived = {name for stage in stages for name in stage.derived}
        names = [*self.column_names, *(name for stage in stages for name in stage.case_columns)]
        return [name for name in dict.fromkeys(names) if name not in derived]

    @property
    def usual_cells(self) -> UsualCells:
        return UsualCells(self.rows, self.often_unreadable)

    @property
    def keeps_rows(self) -> bool:
        return self.described_cases is not None

    @property
    def usual_reasons(self) -> int:
        """How many reasons a case gets by default."""
        return 5 if self.keeps_rows else 3

    def relies_on(self, place: int) -> bool:
        """Whether the column at this place matters to it at all."""
        return self.influences[place] > _NEGLIGIBLE

    def read(self, data: Any, **reading: Any) -> Batch:
        """A table that fits in memory, encoded by the model's columns."""
        table = open_table(data, self.column_names, **reading)
        return Batch.of(replace(table, assumed=self.spelling, found={}), self.columns, self.roles)

    def believe(self, batch: Batch) -> Distribution:
        return self.plan.believe(batch.inputs, batch.embeddings, batch.offset)

    def chances_alone(self, batch: Batch) -> np.ndarray:
        """The classes' chances before those of a query are made to add up: (rows, classes)."""
        return self.believe(replace(batch, offset=np.zeros(len(batch.table)))).mean()

    def with_query_shifts(self, batch: Batch) -> Batch:
        """A batch of whole queries, with the offsets that make each one's chances add up."""
        if self.rivals is None or self.rivals.winner is None:
            return batch
        queries = Queries.of(query_codes(batch.table, self.rivals.among))
        return replace(batch, offset=self.rivals.winner.shifts(self.chances_alone(batch), queries))

    def looking_ahead(self, within: Span | None, elapsed: str | None) -> "Model":
        """The model whose chances are for another span, or for cases that have already run for as
        long as the column `elapsed` says. Either may be None."""
        outcome = self.outcome.with_horizon(within)
        stack = self.stack if within is None else self.stack.with_horizon(outcome.horizon or 0.0)
        roles = self.roles
        if elapsed is not None:
            roles = replace(roles, entry=str(elapsed), exposure_unit=outcome.duration_unit)
        return replace(self, outcome=outcome, stack=stack, roles=roles)

    def offering(self, costs: Costs) -> tuple["Model", Costs]:
        """The model as it decides under these costs, and those with every action spelled out."""
        costs.refuse_effects()
        return self, costs

    @property
    def action_reasons(self) -> "ActionReasons | None":
        """What explains a choice, if the action changes the outcome."""
        return None

    def belief_columns(self, belief: Distribution) -> dict[str, np.ndarray]:
        """`predict`'s columns."""
        return self.outcome.result_columns(belief)

    def decision_columns(self, decision: Decision, belief: Distribution) -> dict[str, Any]:
        """`decide`'s columns between the IDs and the reasons."""
        doubts = {
            "confidence": decision.confidence,
            "information_value": decision.information_value,
        }
        return choices(decision) | self.belief_columns(belief) | doubts

    def shifts(self, batch: Batch, costs: Costs | None) -> list[str]:
        """How the batch is unlike the training data, in the columns that matter."""
        table = batch.table
        read = [*costs.priced, *costs.ruled] if costs else []
        priced = {table.find(name) for name in (*read, self.roles.exposure) if name}
        watched = [
            (column, cells)
            for place, (column, cells) in enumerate(batch.by_column())
            if self.relies_on(place) or cells.name in priced
        ]
        for column in self.cost_columns:
            name = table.find(column.name)
            if name and name in priced:
                watched.append(
                    (column, EncodedCells(table, name, column.read(table, name), NO_ROWS))
                )
        # A comparison with rivals depends on how many they are. Its own column is watched.
        unwatched = {self.roles.time, *(self.rivals.derived if self.rivals else ())}
        watched = [(column, cells) for column, cells in watched if column.name not in unwatched]
        return batch_problems(watched, self.shared)

    def refuse_shift(self, batch: Batch, costs: Costs | None) -> None:
        if problems := self.shifts(batch, costs):
            raise InputError(
                f"{batch.table.name} is unlike the training data. In {'. In '.join(problems[:5])}. "
                "Check the units and the export. If the cases really are different, go on with "
                "--allow-shift."
            )
