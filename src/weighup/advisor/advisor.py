"""What a fit of the main job leaves: everything needed to decide new cases."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from weighup.advisor import sentences
from weighup.advisor.deciding import streaming
from weighup.advisor.deciding.action_notes import action_notes
from weighup.advisor.deciding.decider import Policy
from weighup.advisor.deciding.streaming import Tally
from weighup.advisor.evaluate import evaluate
from weighup.advisor.summary import Summary
from weighup.assessment.assessment import Assessment
from weighup.data.files import FilePath, check_destination
from weighup.data.frames import like
from weighup.data.pieces import open_pieces
from weighup.data.read import open_table
from weighup.data.table import Spelling, Table
from weighup.data.write import stacked, write_parts
from weighup.dataset import results
from weighup.dataset.batch import Batch
from weighup.dataset.roles import Roles
from weighup.decisions.allocation import Rationing
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import Decision, decide_cases
from weighup.decisions.demand import Demand
from weighup.decisions.rationing import Usage
from weighup.distributions.base import Distribution
from weighup.ensemble.stack import Stack
from weighup.errors import InputError, check_range
from weighup.explain.contrast import Contrast
from weighup.explain.reasons import reasons as find_reasons
from weighup.explain.similar_cases import comparable_cases
from weighup.features.columns.base import Column
from weighup.features.columns.gaps import UsualCells
from weighup.guards.shift import batch_problems
from weighup.outcomes.base import Outcome

if TYPE_CHECKING:
    from weighup.advisor.deciding.single_case import OneCase

_NEGLIGIBLE = 0.005  # the influence below which a column cannot stop a batch


@dataclass(frozen=True, eq=False)
class Advice:
    """`decide`'s table, and the decision behind it, which knows what more capacity is worth."""

    table: Any
    decision: Decision


@dataclass(frozen=True, eq=False, repr=False)
class Advisor:
    """Made by `weighup.fit`. Its methods take a table as `fit` does, and `read_table`'s options.

    They stop at a batch that looks unlike the training data, unless `allow_shift` is set.
    `cost_columns` are the exposure, and columns that the costs read and the model does not.
    Only a neighbours model keeps training rows, and `precedents` has each in words.
    """

    outcome: Outcome
    columns: list[Column]
    cost_columns: list[Column]
    ids: list[str]
    roles: Roles
    spelling: Spelling
    stack: Stack
    costs: Costs | None
    summary: Summary
    precedents: np.ndarray | None = None
    #: For each limited action, what the past cases would have gained from it.
    demand: dict[str, Demand] = field(default_factory=dict)
    #: The columns in which unreadable cells were common in training.
    often_unreadable: list[str] = field(default_factory=list)
    #: The numbers that whole groups of cases had in common, such as a week's interest rate.
    shared: list[str] = field(default_factory=list)
    #: The places that this process has handed out. An updated advisor goes on counting them.
    usage: Usage = field(default_factory=Usage, metadata={"stored": False})

    def __post_init__(self) -> None:
        # One typical case goes all the way through, so a file with mismatched parts fails to load.
        blank = np.full(1, np.nan)
        inputs = np.array([x for column in self.columns for x in column.inputs(blank)])
        scores = self.stack.fold_scores(inputs)
        mean = self.stack.distribution(scores, inputs, np.zeros(1)).mean()
        levels = [len(column.levels) for column in self.columns for _ in range(column.width)]
        covered = all(
            table.shape[1] == (self.stack.known_levels or levels)[j] + 1
            for fold in self.stack.folds
            for j, table in zip(fold.encoded, fold.tables, strict=True)
        )
        counts = mean.size, len(self.summary.effects)
        if not covered or counts != (len(self.outcome.labels) or 1, len(self.columns)):
            raise ValueError("an advisor's parts do not match")

    def decide(
        self,
        data: Any,
        costs: Any = None,
        *,
        reasons: int | None = None,
        allow_shift: bool = False,
        out: FilePath | None = None,
        scheduler: Any = None,
        **reading: Any,
    ) -> Any:
        """Each row's least-cost action, with its uncertainty and reasons.

        New costs need no refit. With `out`, the table goes to that file and need not fit in memory.
        """
        return _deliver(
            self.stream(data, self.costs_or(costs), reasons, allow_shift, scheduler, **reading),
            data,
            out,
        )

    def predict(
        self,
        data: Any,
        *,
        allow_shift: bool = False,
        out: FilePath | None = None,
        scheduler: Any = None,
        **reading: Any,
    ) -> Any:
        """Each row's outcome probabilities, or its mean and 90% interval."""
        return _deliver(self.stream(data, None, 0, allow_shift, scheduler, **reading), data, out)

    def decide_one(
        self, case: Mapping[str, Any], *, reasons: int = 0, when: Any = None
    ) -> dict[str, Any]:
        """`decide` for one case, in microseconds. It is safe from many threads and after a fork.

        A share is met on average. A capacity such as "200 per day" is never exceeded by this
        advisor in this process. The case's moment is `when`, else its time column, else the clock.
        """
        return self._one_case.decide(case, reasons, when)

    @cached_property
    def _one_case(self) -> "OneCase":
        from weighup.advisor.deciding.single_case import OneCase

        return OneCase(self)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def advise(
        self,
        data: Any,
        costs: Any = None,
        *,
        reasons: int | None = None,
        allow_shift: bool = False,
        **reading: Any,
    ) -> Advice:
        """`decide` on a table that fits in memory, together with the `Decision`."""
        batch, costs = self.read(data, **reading), self.costs_or(costs)
        if not allow_shift:
            self.check(batch, costs)
        table, decision = self.decisions(batch, costs, reasons)
        return Advice(like(table, data), decision)

    def predict_dist(self, data: Any, *, allow_shift: bool = False, **reading: Any) -> Distribution:
        batch = self.read(data, **reading)
        if not allow_shift:
            self.check(batch, None)
        return self.believe(batch)[0]

    def evaluate(
        self,
        data: Any,
        costs: Any = None,
        *,
        current: str | None = None,
        allow_shift: bool = False,
        allow_seen: bool = False,
        sample_rows: int | None = None,
        **reading: Any,
    ) -> Assessment:
        """How the model fares on new cases with known outcomes.

        `current` names the user's own actions. A table too large for memory is sampled as in `fit`.
        Rows that the model has learned from are not tested, unless `allow_seen` is set.
        """
        return evaluate(self, data, costs, current, allow_shift, allow_seen, sample_rows, **reading)

    def update(
        self,
        data: Any,
        *,
        forget: float = 0.0,
        allow_shift: bool = False,
        allow_seen: bool = False,
        **reading: Any,
    ) -> "Advisor":
        """A new advisor that has also learned from these rows. This one stays as it is.

        `forget` is the share of the earlier updates' weight to drop. Rows that the model has
        learned from are not learned again, unless `allow_seen` is set.
        """
        from weighup.advisor.update import update

        return update(self, data, forget, allow_shift, allow_seen, **reading)

    # The steps that those are made of.

    def stream(
        self,
        data: Any,
        costs: Costs | None,
        reasons: int | None,
        allow_shift: bool,
        scheduler: Any,
        tally: Tally | None = None,
        **reading: Any,
    ) -> Iterator[pl.DataFrame]:
        """`decide`'s table in parts, or without costs `predict`'s. A `tally` counts the actions."""
        with open_pieces(
            data, [column.name for column in self.columns], scheduler, **reading
        ) as pieces:
            yield from streaming.results(
                self, pieces, costs, reasons, allow_shift, tally or Tally(), tally is not None
            )

    def costs_or(self, given: Any) -> Costs:
        if (costs := self.costs if given is None else Costs.of(given)) is None:
            raise InputError(
                "This model was fitted without costs. Give them with --costs (costs= in Python)."
            )
        return costs

    def read(self, data: Any, **reading: Any) -> Batch:
        table = open_table(data, [column.name for column in self.columns], **reading)
        return Batch.of(replace(table, assumed=self.spelling, found={}), self.columns, self.roles)

    def policy(self, costs: Costs) -> Policy:
        return self._policy if costs is self.costs else Policy(self, costs)

    @cached_property
    def _policy(self) -> Policy:
        return Policy(self, self.costs_or(None))

    @property
    def usual_cells(self) -> UsualCells:
        return UsualCells(self.summary.rows, self.often_unreadable)

    @property
    def matters(self) -> list[bool]:
        """For each column, whether the model relies on it at all."""
        return [effect.influence > _NEGLIGIBLE for effect in self.summary.effects]

    def case_costs(self, costs: Costs, table: Table) -> CaseCosts:
        """The costs of a table's rows, with those marked that cannot be decided."""
        return self.policy(costs).cases(Batch.of(table, self.columns, self.roles))

    def shifts(self, batch: Batch, costs: Costs | None) -> list[str]:
        """How the batch is unlike the training data, in the columns that matter."""
        table = batch.table
        read = [*costs.priced, *costs.ruled] if costs else []
        priced = {table.find(name) for name in (*read, self.roles.exposure) if name}
        watched = [
            (column, name, reading)
            for column, name, reading, matters in zip(
                self.columns, batch.names, batch.readings, self.matters, strict=True
            )
            if matters or name in priced
        ]
        watched += [
            (column, name, column.read(table, name))
            for column in self.cost_columns
            if (name := table.find(column.name)) and name in priced
        ]
        watched = [each for each in watched if each[0].name != self.roles.time]
        return batch_problems(watched, table, self.shared)

    def check(self, batch: Batch, costs: Costs | None) -> None:
        if problems := self.shifts(batch, costs):
            raise InputError(
                f"{batch.table.name} is unlike the training data. In {'. In '.join(problems[:5])}. "
                "Check the units and the export. If the cases really are different, go on with "
                "--allow-shift (allow_shift=True in Python)."
            )

    def believe(self, batch: Batch) -> tuple[Distribution, np.ndarray]:
        """The distribution, and the fold models' scores."""
        scores = self.stack.reading(batch.contents).scores(batch.inputs)
        return self.stack.distribution(scores, batch.inputs, batch.offset), scores

    def decisions(
        self, batch: Batch, costs: Costs, reasons: int | None, given: Rationing | None = None
    ) -> tuple[pl.DataFrame, Decision]:
        """Unless a rationing is `given`, the batch meets the capacities by itself."""
        if reasons is None:
            reasons = 3 if self.precedents is None else 5
        count = check_range("reasons", reasons, 0, whole=True) if len(batch.table) else 0
        policy = self.policy(costs)
        belief, scores = self.believe(batch)
        cases = policy.cases(batch, belief)
        decision = decide_cases(belief, cases, given=given or policy.rationing(cases.rows))
        if self.precedents is not None and count:
            stack = self.stack.reading(batch.contents)
            why = pl.Series(comparable_cases(stack, batch.inputs, self.precedents, count))
        else:
            contrast = None
            if count:
                contrast = Contrast.of(belief, cases, decision.weighed(), decision.charges)
            why = find_reasons(self.stack, batch, self.outcome, scores, count, contrast)
        notes = batch.notes(action_notes(decision, cases), self.usual_cells)
        ids = results.ids(batch.table, *self._id_names(batch))
        return results.decisions(ids, decision, belief, why, notes), decision

    def predictions(self, batch: Batch) -> pl.DataFrame:
        ids = results.ids(batch.table, *self._id_names(batch))
        return results.predictions(ids, self.believe(batch)[0], batch.notes([], self.usual_cells))

    def numbers_rows(self, batch: Batch) -> bool:
        """Whether the table has no ID, so that its rows are numbered."""
        return not results.id_columns(batch.table.columns, *self._id_names(batch))

    def _id_names(self, batch: Batch) -> tuple[list[str], list[str]]:
        return self.ids, [*batch.names, self.outcome.name, *self.roles.protect]

    def __repr__(self) -> str:
        return "\n".join(sentences.of_fit(self.summary))

    def _repr_html_(self) -> str:
        """A notebook shows the summary."""
        lines = [
            '<p style="margin:0.2em 0 0.2em '
            f'{1.5 * line.startswith(" ")}em">{html.escape(line.strip())}</p>'
            for line in sentences.of_fit(self.summary)
        ]
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><strong>weighup '
            f"advisor</strong>{''.join(lines)}</div>"
        )


def _deliver(parts: Iterator[pl.DataFrame], data: Any, out: FilePath | None) -> Any:
    if out is None:
        return like(stacked(list(parts)), data)
    check_destination(out, data)
    return write_parts(parts, out)
