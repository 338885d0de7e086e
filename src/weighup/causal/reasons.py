"""Why an action suits a case better than the next best: what would change with a usual value.

Among listed actions, a reason is how much a column adds to the choice's lead over the runner-up, in
the units of the costs. In a range, it is how far a column moves the best value.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weighup.causal.action_stack import ActionPlan
from weighup.dataset.batch import Batch, inputs_of, owners
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import ROUGH_NODES, Decision, expected_costs
from weighup.features.columns.base import Column
from weighup.guards.gap_probing import Rows
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.outcomes.change_wording import number_phrases
from weighup.wording import action_label

_NEGLIGIBLE = 0.01  # of a lead, or of a step of a range
_SEPARATOR = "; "
_USUAL = "as for a usual case"


@dataclass(frozen=True, eq=False)
class Found:
    """`column` and `amount` have shape (ranks, rows), with NaN where a row has no more reasons.

    `rival` is each row's runner-up, or −1, and `lead` how much more that would cost.
    """

    column: np.ndarray
    amount: np.ndarray
    rival: np.ndarray
    lead: np.ndarray


class ActionReasons:
    def __init__(self, plan: ActionPlan, columns: list[Column]) -> None:
        self.plan = plan
        self.columns = columns
        self.usual = inputs_of(columns, [column.usual for column in columns])
        self.owners = owners(columns)

    def of_batch(
        self, batch: Batch, scores: np.ndarray, cases: CaseCosts, decision: Decision, count: int
    ) -> pl.Series:
        """Such as "recency = 2 (lead over No E-Mail +0.12)". `scores` are the folds'."""
        if not count:
            return pl.Series("reasons", dtype=pl.String).extend_constant(None, cases.rows)
        found = self._found(
            Rows(batch.inputs, batch.embeddings, batch.offset), scores, cases, decision, count
        )
        quoted = []
        for column, own in batch.by_column():
            cells = batch.table.text(own.name).str.strip_chars().replace("", None)
            quoted.append(column.quote(own.name, cells, None).rename(""))
        every_cell = pl.concat(quoted)
        subject = pl.Series([*self._subjects(decision), None], dtype=pl.String).gather(found.rival)
        texts = [
            _reason(
                every_cell.gather(column * cases.rows + np.arange(cases.rows)),
                subject,
                _worded(amount),
            )
            for column, amount in zip(found.column, found.amount, strict=True)
        ]
        frame = pl.DataFrame({str(rank): text for rank, text in enumerate(texts)})
        joined = pl.concat_str(frame.columns, separator=_SEPARATOR, ignore_nulls=True)
        usual = pl.Series(np.where(decision.weighed().choice >= 0, 0, 1)).replace_strict(
            {0: _USUAL, 1: None}
        )
        fallback = (usual + " (" + subject + _worded(found.lead) + ")").fill_null(usual)
        return frame.select(reasons=joined.replace("", None).fill_null(fallback)).to_series()

    def of_one(
        self,
        row: Rows,
        scores: np.ndarray,
        cases: CaseCosts,
        decision: Decision,
        count: int,
        cells: list[str],
    ) -> str | None:
        """The same for one case, without Polars. `cells` has each column's "name = value"."""
        if decision.weighed().choice[0] < 0:
            return None
        found = self._found(row, scores, cases, decision, count)
        amounts, word = _phrase(np.append(found.amount, found.lead))
        subject = self._subjects(decision)[found.rival[0]]
        texts = [
            _reason(cells[column], subject, word(float(amount)))
            for column, amount in zip(found.column[:, 0], amounts, strict=False)
            if not np.isnan(amount)
        ]
        if texts or np.isnan(amounts[-1]):
            return _SEPARATOR.join(texts) or _USUAL
        return _reason(_USUAL, subject, word(float(amounts[-1])))

    def _subjects(self, decision: Decision) -> list[str]:
        if decision.is_range:
            return [self.plan.stack.action.column] * len(decision.actions)
        return [f"lead over {action_label(name)}" for name in decision.actions]

    def _found(
        self, given: Rows, scores: np.ndarray, cases: CaseCosts, decision: Decision, count: int
    ) -> Found:
        choice, everyone = decision.weighed().choice, np.arange(cases.rows)
        charges = np.broadcast_to(decision.charges, decision.costs.shape)
        charged = np.where(np.isfinite(charges), decision.costs + charges, np.inf)
        charged[everyone, choice] = np.inf
        has_rival = (choice >= 0) & np.isfinite(charged).any(axis=1)
        rival = np.where(has_rival, np.nan_to_num(charged, nan=np.inf).argmin(axis=1), -1)
        lead = decision.costs[everyone, rival] - decision.costs[everyone, choice]

        def of_block(block: slice) -> np.ndarray:
            rows = everyone[block]
            costs = self._swapped_costs(given.take(rows), scores[:, :, block], cases.take(block))
            if decision.is_range:
                best = _best_values(costs + charges[block], self.plan.options.values)
                return best[0] - best[1:]
            own = np.arange(len(rows))
            leads = costs[:, own, rival[block]] - costs[:, own, choice[block]]
            return leads[0] - leads[1:]

        width = (len(self.columns) + 1) * 4 * len(decision.actions)
        moves = np.hstack(list(in_parallel(of_block, row_blocks(cases.rows, width))))
        if decision.is_range:
            strength = np.abs(moves) - _NEGLIGIBLE * np.diff(self.plan.options.values).max()
            lead = np.full(cases.rows, np.nan)
        else:
            strength = moves - _NEGLIGIBLE * np.abs(lead)
        order = np.argsort(-strength, axis=0, kind="stable")[:count]
        is_reason = has_rival & (strength[order, everyone] > 0)
        amount = np.where(is_reason, moves[order, everyone], np.nan)
        return Found(order, amount, rival, np.where(has_rival, lead, np.nan))

    def _swapped_costs(self, rows: Rows, fold_scores: np.ndarray, cases: CaseCosts) -> np.ndarray:
        """Expected costs as they are, then with each column usual: (1 + columns, rows, actions)."""
        plan = self.plan
        changes = plan.changes(rows.inputs, rows.embeddings, self.usual, self.owners)
        scores = fold_scores.mean(axis=0)[: changes.shape[1]]
        versions = len(changes) + 1
        swapped = np.hstack([scores, *(scores + changes)])
        contexts = np.tile(plan.contexts(scores, rows.inputs, rows.offset), versions)
        belief = plan.beliefs(swapped, contexts, np.ones((swapped.shape[1], 1), bool))
        repeated = cases.take(np.tile(np.arange(cases.rows), versions))
        return expected_costs(belief, repeated, ROUGH_NODES).reshape(versions, cases.rows, -1)


def _best_values(costs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The value of least cost along the last axis, between the steps if a parabola says so."""
    costs = np.where(np.isnan(costs), np.inf, costs)
    best = costs.argmin(axis=-1)
    around = (best[..., None] + np.array([-1, 0, 1])).clip(0, len(values) - 1)
    x, y = values[around], np.take_along_axis(costs, around, axis=-1)
    with np.errstate(all="ignore"):
        slopes = np.diff(y) / np.diff(x)
        middles = (x[..., 1:] + x[..., :-1]) / 2
        vertex = middles[..., 0] - slopes[..., 0] * (np.diff(middles) / np.diff(slopes))[..., 0]
    return np.where(np.isfinite(vertex) & np.isfinite(slopes).all(axis=-1), vertex, values[best])


def _phrase(amounts: np.ndarray) -> Any:
    return number_phrases(amounts, np.zeros(len(amounts)), np.zeros(len(amounts)))[0]


def _worded(amounts: np.ndarray) -> pl.Series:
    rounded, word = _phrase(amounts)
    distinct, places = np.unique(rounded, return_inverse=True)
    words = [None if np.isnan(amount) else word(amount) for amount in distinct.tolist()]
    return pl.Series(words, dtype=pl.String).gather(places)


def _reason(cell: Any, subject: Any, change: Any) -> Any:
    """Of texts, or of series of them."""
    return cell + " (" + subject + change + ")"
