"""What is done about an advisor's beliefs: its costs, rules and capacities, applied to cases.

A batch and a single case both come through here, so that they are decided, and withheld, alike.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from weighup.advisor.cost_columns import known_of
from weighup.data.table import Table
from weighup.dataset.batch import Batch
from weighup.decisions.allocation import Rationing
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.rationing import Rationer
from weighup.distributions.base import Distribution
from weighup.guards.gap_probing import Prober, Rows

if TYPE_CHECKING:
    from weighup.advisor.advisor import Advisor


class Policy:
    def __init__(self, advisor: "Advisor", costs: Costs) -> None:
        self.costs, self.outcome, self.time = costs, advisor.outcome, advisor.roles.time
        self.stack, self.columns, self.matters = advisor.stack, advisor.columns, advisor.matters
        self.usual = advisor.usual_cells
        self.known = known_of(costs, [*advisor.columns, *advisor.cost_columns], self.usual.rows)
        # The demand for places was measured under the costs of the fit, and holds for no others.
        demand = advisor.demand if costs == advisor.costs else {}
        self.rationer = Rationer(costs, demand, advisor.usage)
        prices = self.rationer.standing if self.rationer.knows_prices else None
        self.prober = Prober(advisor.stack, advisor.columns, prices)

    def priced(self, table: Table) -> CaseCosts:
        """The costs of a table's rows, before any is looked at for gaps."""
        labels = self.outcome.labels or None
        return CaseCosts.of(
            self.costs, table, len(table), self.outcome.name, labels, self.known, self.time
        )

    def cases(self, batch: Batch, belief: Distribution | None = None) -> CaseCosts:
        """The costs of a batch's rows, with those marked that cannot be decided."""
        gaps = batch.gaps(self.usual)
        rows = Rows(self.stack.reading(batch.contents), batch.inputs, batch.offset)
        if gaps and belief is None:
            belief = rows.believe(batch.inputs, np.arange(len(batch.table)))
        return self.with_doubts(self.priced(batch.table), rows, gaps, belief)

    def with_doubts(
        self, cases: CaseCosts, rows: Rows, gaps: dict[int, np.ndarray], belief: Distribution | None
    ) -> CaseCosts:
        """`gaps` has, for a column's position, the rows with a gap in it."""
        doubtful, to_probe = np.zeros(cases.rows, bool), {}
        for name, values in cases.values.items():
            known = self.known.get(name)
            if known and known.rule_codes != known.codes:  # a cost was computed from the code
                doubtful |= np.isin(values[:, 0], known.rule_codes)
        for place, own in gaps.items():
            if not self.columns[place].content:
                to_probe[place] = own
            elif self.matters[place]:  # no few texts or pictures can stand for all the others
                doubtful[own] = True
        if to_probe:
            assert belief is not None
            doubtful |= self.prober.doubtful(rows, to_probe, belief, cases)
        return replace(cases, doubtful=doubtful) if doubtful.any() else cases

    def rationing(self, rows: int) -> Rationing:
        """How a whole batch of this many rows meets the capacities."""
        return self.rationer.for_batch(rows)
