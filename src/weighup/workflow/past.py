"""The past cases that a fit learns from: the rows that have an outcome and a weight."""

from dataclasses import dataclass

import numpy as np

from weighup.data.source import Block
from weighup.data.table import Table
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.errors import InputError, listing
from weighup.evaluation.wording import counted, percent
from weighup.features.contents import KINDS
from weighup.workflow.batch import Batch
from weighup.workflow.outcome import Outcome
from weighup.workflow.roles import Roles
from weighup.workflow.sampling import Drawn
from weighup.workflow.shift import differing, problems_of

MOST_COLUMNS = 2000


@dataclass(frozen=True, eq=False)
class Past:
    """`table` has the usable rows of `whole`, and `unlabelled` marks those without an outcome."""

    whole: Table
    table: Table
    outcome: Outcome
    rows: Block
    roles: Roles
    case_costs: CaseCosts | None
    unlabelled: np.ndarray
    drawn: Drawn
    #: Those of `table`'s rows, in the table that was drawn from.
    positions: np.ndarray

    @classmethod
    def of(
        cls,
        drawn: Drawn,
        target: str,
        costs: Costs | None,
        roles: Roles,
        kind: str | None,
        order: list[str],
    ) -> "Past":
        check_size(whole := drawn.table, roles)
        weight = roles.weights(whole) * drawn.weight
        if not weight.any():
            raise InputError(
                f"{whole.name}, column {roles.weight!r}: every weight is 0. Give some rows a "
                "weight."
            )
        if roles.exposure and kind not in (None, "count"):
            raise InputError("--exposure is for a count. Leave out --outcome, or make it count.")
        weighed = whole if weight.all() else whole.take(np.flatnonzero(weight))
        outcome = Outcome.learn(weighed, target, costs, "count" if roles.exposure else kind, order)
        y = np.full(len(whole), np.nan)
        y[weight > 0] = outcome.read(weighed)
        usable = np.flatnonzero(~np.isnan(y))
        table = whole if len(usable) == len(whole) else whole.take(usable)
        if (
            outcome.kind == "class"
            and len(outcome.labels) > 2
            and (roles.increasing or roles.decreasing)
        ):
            raise InputError(
                "Several classes have no direction for --increasing or --decreasing. If they are "
                "ordered, give their --order."
            )
        offset = roles.offsets(table, y[usable]) if outcome.kind == "count" else None
        rows = Block(None, y[usable], weight[usable], offset)
        case_costs = None
        if costs is not None:
            case_costs = CaseCosts.of(costs, table, len(table), target, outcome.labels or None)
        return cls(
            whole,
            table,
            outcome.with_focus(rows.y, rows.weight),
            rows,
            roles,
            case_costs,
            np.isnan(y) & (weight > 0),
            drawn,
            drawn.positions[usable],
        )

    @property
    def priced(self) -> list[str]:
        """The columns that the costs read."""
        return self.table.require(
            self.case_costs.values if self.case_costs else (), "the costs read"
        )

    def direction(self, name: str) -> int:
        """The way in which a column may move the model's score, which rises with the last label."""
        flipped = self.outcome.labels and self.outcome.focus == 0
        return self.roles.direction(name) * (-1 if flipped else 1)

    def class_totals(self, weight: np.ndarray | None = None) -> np.ndarray:
        return (
            np.bincount(self.rows.y.astype(np.intp), weight) if self.outcome.labels else np.empty(0)
        )

    def cautions(self, batch: Batch, real_shares: np.ndarray | None) -> list[str]:
        """What the user should know about the data, and about the rules that were applied."""
        outcome, roles, cautions = self.outcome, self.roles, []
        for column, reading in zip(batch.columns, batch.readings, strict=True):
            if column.content:
                cautions.append(
                    f"Took {column.name!r} for {KINDS[column.content.kind]}. If that is wrong, "
                    "say what it is with --as."
                )
                if len(odd := reading.unreadable):
                    cell, line = self.table.text(column.name, odd)[0][:200], self.table.line(odd[0])
                    cautions.append(
                        f"In {column.name!r}, {counted(len(odd), 'cell')} counted as missing. In "
                        f"row {line}, {cell!r} {problems_of(reading)[0]}."
                    )
            elif not column.levels and len(odd := reading.unreadable):
                cell, line = self.table.text(column.name, odd)[0], self.table.line(odd[0])
                cautions.append(
                    f"In {column.name!r}, {counted(len(odd), 'cell')} with no {column.kind} "
                    f"counted as missing, such as {cell!r} in row {line}."
                )
        if self.unlabelled.any() and (
            names := differing(batch.columns, self.whole, self.unlabelled)
        ):
            cautions.append(
                f"The rows without an outcome differ from the others in {listing(names, 3)}. The "
                "model has seen few cases like them, and its savings may not hold there."
            )
        label = outcome.labels[outcome.focus] if outcome.labels else None
        if real_shares is not None:
            sampled = self.class_totals(self.rows.weight)[outcome.focus] / self.rows.weight.sum()
            cautions.append(
                f"Chances and savings are corrected from {percent(sampled)} {label} in the table "
                f"to {percent(real_shares[outcome.focus])} in real life."
            )
        if outcome.kind == "ordered":
            cautions.append(f"The outcomes rise in the order {listing(outcome.labels, 12)}.")
        if roles.exposure:
            cautions.append(f"Counts are in proportion to {roles.exposure!r}.")
        subject = f"the chance of {label}" if label else outcome.name
        for names, verb in ((roles.increasing, "falls"), (roles.decreasing, "rises")):
            cautions += [f"As {name!r} rises, {subject} never {verb}." for name in names]
        return cautions + [
            f"Kept {name!r} out of the model and its reasons." for name in roles.protect
        ]


def check_size(whole: Table, roles: Roles) -> None:
    if not len(whole):
        raise InputError(f"{whole.name} has a header but no rows. Give past cases to learn from.")
    if len(whole.columns) - len(roles.drop) > MOST_COLUMNS:
        raise InputError(
            f"{whole.name} has {len(whole.columns):,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep the most promising."
        )
