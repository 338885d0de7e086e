"""A policy applied to a model's beliefs.

A batch and a single case both come through here, so that they are decided, and withheld, alike.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.advisor import results
from weighup.advisor.cost_columns import known_of
from weighup.advisor.deciding.action_notes import action_notes
from weighup.advisor.model import Model
from weighup.advisor.policy import Policy
from weighup.data.table import Table
from weighup.dataset.batch import Batch
from weighup.dataset.result_tables import beside
from weighup.decisions.allocation import Rationing
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import Decision, decide_cases
from weighup.decisions.rationing import Rationer
from weighup.distributions.base import Distribution
from weighup.errors import check_range
from weighup.explain.contrast import Contrast
from weighup.explain.contributions import Explainer
from weighup.explain.reasons import reasons
from weighup.explain.similar_cases import similar_cases
from weighup.guards.gap_probing import Prober, Rows


class Decider:
    """The policy must have costs."""

    def __init__(self, model: Model, policy: Policy) -> None:
        model, self.costs = model.offering(policy.required_costs())
        self.model = model
        self.policy = policy
        self.known = known_of(self.costs, [*model.columns, *model.cost_columns], model.rows)
        self.rationer = Rationer(self.costs, policy.demand, policy.usage, policy.budget_price)
        prices = self.rationer.standing if self.rationer.knows_prices else None
        self.prober = Prober(model.plan, model.columns, prices)

    def for_single_cases(self) -> "Decider":
        """One that gives the same answers and shares the places, and is quicker for one row."""
        model = replace(self.model, stack=self.model.stack.for_single_cases())
        twin = Decider(model, self.policy)
        twin.rationer = self.rationer
        return twin

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.model.plan, self.model.columns, self.model.outcome)

    def decide(
        self, batch: Batch, reason_count: int | None, rationing: Rationing | None = None
    ) -> tuple[pl.DataFrame, Decision]:
        """`decide`'s table. Without a `rationing`, the batch meets the capacities by itself."""
        model = self.model
        count = model.usual_reasons if reason_count is None else reason_count
        count = check_range("reasons", count, 0, whole=True) if len(batch.table) else 0

        scores = model.plan.scores(batch.inputs, batch.embeddings)
        belief = model.plan.distribution(scores, batch.inputs, batch.offset)
        cases = self.case_costs(batch, belief)
        decision = decide_cases(
            belief, cases, given=rationing or self.rationer.for_batch(cases.rows)
        )

        why: Any = None
        coded = {}
        if codes := self.policy.reason_codes:
            weighed = decision.weighed()
            against = Contrast.of(belief, cases, weighed, decision.charges) if count else None
            rows = batch.inputs, batch.embeddings, batch.offset
            blended = scores.mean(axis=0)
            coded = codes.columns_for(
                self.explainer, rows, blended, against, count, decision.action
            )
        elif of_actions := model.action_reasons:
            why = of_actions.of_batch(batch, scores, cases, decision, count)
        elif count and model.described_cases is not None:
            described = model.described_cases
            why = pl.Series(
                similar_cases(model.stack, batch.inputs, batch.embeddings, described, count)
            )
        else:
            contrast = None
            if count:
                contrast = Contrast.of(belief, cases, decision.weighed(), decision.charges)
            why = reasons(self.explainer, batch, scores, count, contrast)
        first_notes = action_notes(decision, cases) + model.outcome.row_notes(batch.offset)
        notes = batch.notes(first_notes, model.usual_cells)

        figures = model.decision_columns(decision, belief)
        columns = figures | {"reasons": why, **coded, "notes": notes}
        return beside(results.case_names(model, batch), columns), decision

    def priced(self, table: Table) -> CaseCosts:
        """The costs of a table's rows, before any is looked at for gaps."""
        outcome, time = self.model.outcome, self.model.roles.time
        labels = outcome.labels or None
        return CaseCosts.of(
            self.costs, table, len(table), outcome.name, labels, self.known, time, outcome.duration
        )

    def case_costs(self, batch: Batch, belief: Distribution) -> CaseCosts:
        """The costs of a batch's rows, with those marked that cannot be decided."""
        rows = Rows(batch.inputs, batch.embeddings, batch.offset)
        gaps = batch.gaps(self.model.usual_cells)
        return self.with_doubts(self.priced(batch.table), rows, gaps, belief)

    def with_doubts(
        self, cases: CaseCosts, rows: Rows, gaps: dict[int, np.ndarray], belief: Distribution
    ) -> CaseCosts:
        """`gaps` has, for a column's position, the rows with a gap in it."""
        cases = cases.given(belief)
        doubtful = np.zeros(cases.rows, bool)
        for name, values in cases.values.items():
            known = self.known.get(name)
            if known and known.rule_codes != known.codes:  # a cost was computed from the code
                doubtful |= np.isin(values[:, 0], known.rule_codes)
        to_probe = {}
        # The strongest columns come first, as a row is probed only until its action changes.
        for place in sorted(gaps, key=lambda place: -self.model.influences[place]):
            own = gaps[place]
            if self.prober.fillings(place) is not None:
                to_probe[place] = own
            elif self.model.relies_on(place):  # no few texts or pictures can stand for all
                doubtful[own] = True
        if to_probe:
            doubtful |= self.prober.doubtful(rows, to_probe, belief, cases)
        return replace(cases, doubtful=doubtful) if doubtful.any() else cases
