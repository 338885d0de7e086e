"""What a fit of the main job leaves: everything needed to decide new cases."""

import html
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from weighup.data.frames import like
from weighup.data.read import open_table
from weighup.data.table import Spelling, Table
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import Decision, decide_cases
from weighup.distributions.base import Distribution
from weighup.errors import InputError
from weighup.evaluation.assessment import Assessment, assess
from weighup.features.columns import Column
from weighup.workflow import results, sentences
from weighup.workflow.batch import Batch
from weighup.workflow.evaluate import trial_on
from weighup.workflow.outcome import Outcome
from weighup.workflow.precedents import comparable_cases
from weighup.workflow.reasons import reasons as find_reasons
from weighup.workflow.roles import Roles
from weighup.workflow.shift import batch_problem
from weighup.workflow.stack import Stack
from weighup.workflow.summary import Summary

_NEGLIGIBLE = 0.005  # the importance below which a column cannot stop a batch


@dataclass(frozen=True, eq=False)
class Advice:
    """`decide`'s table, and the decision behind it, which knows what more capacity is worth."""

    table: Any
    decision: Decision


@dataclass(frozen=True, eq=False, repr=False)
class Advisor:
    """Made by `weighup.fit`. Its methods take a path or a data frame, and `read_table`'s options.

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

    def __post_init__(self) -> None:
        # One typical case goes all the way through, so a file with mismatched parts fails to load.
        blank = pl.DataFrame(
            {column.name: pl.Series([None], dtype=pl.Float64) for column in self.columns}
        )
        batch = Batch.of(Table(blank), self.columns)
        mean = self._believe(batch)[0].mean()
        levels = [len(column.levels) for column in self.columns for _ in range(column.width)]
        covered = all(
            table.shape[1] == levels[j] + 1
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
        **reading: str | None,
    ) -> Any:
        """Each row's least-cost action, with its uncertainty and reasons. New costs need no
        refit."""
        return self.advise(data, costs, reasons=reasons, allow_shift=allow_shift, **reading).table

    def advise(
        self,
        data: Any,
        costs: Any = None,
        *,
        reasons: int | None = None,
        allow_shift: bool = False,
        **reading: str | None,
    ) -> Advice:
        """`decide`, together with the `Decision`."""
        if reasons is not None and reasons < 0:
            raise InputError(f"The number of reasons is {reasons}. Give 0 or more.")
        batch = self._read(data, reading)
        cases = self._case_costs(costs, batch.table)
        if cases is None:
            raise InputError(
                "This model was fitted without costs. Give them with --costs (costs= in Python)."
            )
        self._check(batch, cases, allow_shift)
        belief, scores = self._believe(batch)
        decision = decide_cases(belief, cases)
        if self.precedents is not None and reasons != 0 and len(batch.table):
            why = comparable_cases(self.stack, batch, self.precedents, reasons or 5)
        else:
            why = find_reasons(
                self.stack, batch, self.outcome, scores, 3 if reasons is None else reasons
            )
        notes = batch.notes(results.cost_notes(decision, cases))
        return Advice(
            like(results.decisions(self._ids(batch), decision, belief, why, notes), data), decision
        )

    def predict(self, data: Any, *, allow_shift: bool = False, **reading: str | None) -> Any:
        """Each row's outcome probabilities, or its mean and 90% interval."""
        batch = self._read(data, reading)
        self._check(batch, None, allow_shift)
        return like(
            results.predictions(self._ids(batch), self._believe(batch)[0], batch.notes([])), data
        )

    def predict_dist(
        self, data: Any, *, allow_shift: bool = False, **reading: str | None
    ) -> Distribution:
        batch = self._read(data, reading)
        self._check(batch, None, allow_shift)
        return self._believe(batch)[0]

    def evaluate(
        self,
        data: Any,
        costs: Any = None,
        *,
        current: str | None = None,
        allow_shift: bool = False,
        **reading: str | None,
    ) -> Assessment:
        """How the model fares on new cases with known outcomes. `current` names the user's
        actions."""
        batch = self._read(data, reading)
        cases = self._case_costs(costs, batch.table)
        self._check(batch, cases, allow_shift)
        return assess(
            trial_on(batch, self._believe(batch)[0], cases, self.outcome, self.roles, current)
        )

    def _read(self, data: Any, reading: dict[str, Any]) -> Batch:
        table = open_table(data, [column.name for column in self.columns], **reading)
        return Batch.of(replace(table, assumed=self.spelling), self.columns, self.roles)

    def _case_costs(self, costs: Any, table: Table) -> CaseCosts | None:
        costs = self.costs if costs is None else Costs.of(costs)
        return costs and CaseCosts.of(
            costs, table, len(table), self.outcome.name, self.outcome.labels or None
        )

    def _check(self, batch: Batch, cases: CaseCosts | None, allow_shift: bool) -> None:
        if allow_shift:
            return
        table, scaling = batch.table, [*(cases.values if cases else ()), self.roles.exposure]
        priced = {table.find(name) for name in scaling if name}
        watched = [
            (column, name, reading)
            for column, name, reading, effect in zip(
                self.columns, batch.names, batch.readings, self.summary.effects, strict=True
            )
            if effect.importance > _NEGLIGIBLE or name in priced
        ]
        watched += [
            (c, name, c.read(table, name))
            for c in self.cost_columns
            if (name := table.find(c.name)) and name in priced
        ]
        found = [
            (name, batch_problem(column, reading, table, name, column.name == self.roles.time))
            for column, name, reading in watched
        ]
        if problems := [f"column {name!r}: {problem}" for name, problem in found if problem]:
            raise InputError(
                f"{table.name} is unlike the training data. In {'. In '.join(problems[:5])}. "
                "Check the units and the export. If the cases really are different, go on with "
                "--allow-shift (allow_shift=True in Python)."
            )

    def _believe(self, batch: Batch) -> tuple[Distribution, np.ndarray]:
        scores = self.stack.reading(batch.contents).scores(batch.inputs)
        return self.stack.distribution(scores, batch.inputs, batch.offset), scores

    def _ids(self, batch: Batch) -> pl.DataFrame:
        return results.ids(
            batch.table, self.ids, [*batch.names, self.outcome.name, *self.roles.protect]
        )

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
