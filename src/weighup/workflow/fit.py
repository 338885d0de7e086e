"""The main job: from a table of past cases and their costs to an advisor."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from weighup.data.read import open_table
from weighup.data.source import Block
from weighup.data.table import Spelling, Table
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.distributions.base import concatenate
from weighup.errors import InputError, listing
from weighup.evaluation.assessment import Trial, assess
from weighup.evaluation.groups import split_by
from weighup.evaluation.intervals import Sample
from weighup.features.columns import Column
from weighup.workflow.advisor import Advisor
from weighup.workflow.batch import Batch
from weighup.workflow.cases import Cases
from weighup.workflow.effects import effects
from weighup.workflow.outcome import Outcome
from weighup.workflow.progress import Progress
from weighup.workflow.rates import class_shares, real_shares
from weighup.workflow.roles import Roles
from weighup.workflow.screening import screen
from weighup.workflow.sentences import counted, percent
from weighup.workflow.shift import differing
from weighup.workflow.summary import Summary
from weighup.workflow.training import MODELS, Tested, Training

MOST_COLUMNS = 2000

Names = str | Iterable[str]


def fit(
    data: Any,
    target: str,
    costs: Any = None,
    *,
    model: str = "best",
    outcome: str | None = None,
    drop: Names = (),
    keep: Names = (),
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    increasing: Names = (),
    decreasing: Names = (),
    protect: Names = (),
    rates: Mapping[Any, float | str] | None = None,
    seed: int = 0,
    progress: bool = True,
    **reading: str | None,
) -> Advisor:
    """Learn from past cases. The options are those of `weighup fit`, and of `read_table`.

    `data` is a path or a data frame, and `costs` a path, a dict or a `Costs`.

    >>> from sklearn.datasets import load_breast_cancer
    >>> cases = load_breast_cancer(as_frame=True).frame
    >>> advisor = fit(cases, "target", {"treat": {0: 0, 1: 1}, "wait": {0: 10, 1: 0}})
    >>> advisor.decide(cases.head(2))["action"].tolist()
    ['treat', 'treat']
    """
    if model not in MODELS:
        raise InputError(f"There is no model {model!r}. Choose one of {listing(MODELS)}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is {seed!r}. Give a whole number of 0 or more.")
    costs, whole = (
        None if costs is None else Costs.of(costs),
        open_table(data, [str(target)], **reading),
    )
    (target,) = whole.require([str(target)], "is the target")
    roles = Roles.of(
        whole,
        target,
        drop=drop,
        keep=keep,
        weight=weight,
        group=group,
        time=time,
        increasing=increasing,
        decreasing=decreasing,
        protect=protect,
    )
    past = _Past.of(whole, target, costs, outcome, roles)
    real = None if not rates else real_shares(rates, past.outcome, past.shares)
    ratios = None if real is None else real / past.shares
    known = [
        name
        for name in map(past.table.find, past.case_costs.values if past.case_costs else ())
        if name
    ]
    columns, aside, ids = screen(past.table, past.outcome, past.y, past.weight, roles, known)
    batch = Batch.of(past.table, columns)
    cases = Cases.of(
        batch.inputs,
        Block(None, past.y, past.weight),
        roles.groups(past.table),
        roles.times(past.table),
    )
    directions = [past.sign * roles.direction(column.name) for column in columns]
    with Progress("Learning", progress) as meter:
        training = Training(
            cases,
            columns,
            directions,
            past.outcome,
            model,
            int(seed),
            None if ratios is None else np.log(ratios),
        )
        stack, tested = training.run(meter.advance)
    summary = Summary(
        Path(whole.name).name,
        model,
        len(past.y),
        int(np.count_nonzero(past.unlabelled)),
        dict(
            zip(
                past.outcome.labels,
                np.bincount(past.y.astype(int)).tolist() if past.outcome.labels else [],
                strict=True,
            )
        ),
        effects(stack, columns, cases.inputs, past.outcome),
        aside,
        _cautions(past, whole, batch, roles, real),
        _how_tested(roles),
        assess(_trial(past, roles, cases, tested, ratios)),
    )
    watched = [
        Column.learn(past.table, name, past.weight) for name in known if name not in batch.names
    ]
    return Advisor(
        past.outcome, columns, watched, ids, roles, Spelling(**whole.found), stack, costs, summary
    )


@dataclass(frozen=True, eq=False)
class _Past:
    """The rows that have an outcome and a weight. `unlabelled` marks those of the whole table
    without."""

    table: Table
    outcome: Outcome
    y: np.ndarray
    weight: np.ndarray
    case_costs: CaseCosts | None
    unlabelled: np.ndarray

    @classmethod
    def of(
        cls, whole: Table, target: str, costs: Costs | None, kind: str | None, roles: Roles
    ) -> "_Past":
        if not len(whole):
            raise InputError(
                f"{whole.name} has a header but no rows. Give past cases to learn from."
            )
        if len(whole.columns) - len(roles.drop) > MOST_COLUMNS:
            raise InputError(
                f"{whole.name} has {len(whole.columns):,} columns, and the limit is "
                f"{MOST_COLUMNS:,}. Keep the most promising."
            )
        weight = roles.weights(whole)
        if not weight.any():
            raise InputError(
                f"{whole.name}, column {roles.weight!r}: every weight is 0. Give some rows a "
                "weight."
            )
        table = whole if weight.all() else whole.take(np.flatnonzero(weight))
        outcome = Outcome.learn(table, target, costs, kind)
        y, weight, unlabelled = (
            outcome.read(table),
            weight[weight > 0],
            np.zeros(len(whole), dtype=bool),
        )
        if np.isnan(y).any():
            unlabelled[roles.weights(whole) > 0] = np.isnan(y)
            table, weight, y = (
                table.take(np.flatnonzero(~np.isnan(y))),
                weight[~np.isnan(y)],
                y[~np.isnan(y)],
            )
        if (
            outcome.kind == "class"
            and len(outcome.labels) > 2
            and (roles.increasing or roles.decreasing)
        ):
            raise InputError(
                "--increasing and --decreasing need a number or two outcomes: several classes "
                "have no direction."
            )
        case_costs = (
            None
            if costs is None
            else CaseCosts.of(costs, table, len(table), target, outcome.labels or None)
        )
        return cls(table, outcome.with_focus(y, weight), y, weight, case_costs, unlabelled)

    @property
    def sign(self) -> int:
        """Whether the model's score rises or falls with the outcome in focus."""
        return -1 if self.outcome.labels and self.outcome.focus == 0 else 1

    @property
    def shares(self) -> np.ndarray:
        return (
            class_shares(self.y, self.weight, len(self.outcome.labels))
            if self.outcome.labels
            else np.ones(1)
        )


def _trial(
    past: _Past, roles: Roles, cases: Cases, tested: list[Tested], ratios: np.ndarray | None
) -> Trial:
    """The table's rows, each with the belief of the model that did not see it."""
    held_out = np.concatenate([t.cases for t in tested])
    place = np.full(len(cases), -1)
    place[held_out] = np.arange(len(held_out))
    rows = np.flatnonzero(place[cases.of_row] >= 0)
    places = place[cases.of_row[rows]]
    belief, *simple = (
        concatenate(beliefs)[places] for beliefs in zip(*(t.beliefs for t in tested), strict=True)
    )
    weight = past.weight * (1 if ratios is None else ratios[past.y.astype(np.intp)])
    periods = (
        np.repeat(np.arange(len(tested)), [len(t.cases) for t in tested])[places]
        if roles.time
        else None
    )
    sample = Sample(weight[rows], cases.unit[cases.of_row[rows]], periods)
    protected = {name: split_by(past.table.take(rows), name) for name in roles.protect}
    costs = past.case_costs and past.case_costs.take(rows)
    costs = costs and replace(costs, costs=costs.costs.for_sample(len(rows) / len(past.y)))
    return Trial(
        past.outcome.name,
        past.outcome.focus,
        belief,
        past.y[rows],
        sample,
        costs,
        next(iter(simple), None),
        None,
        protected,
    )


def _how_tested(roles: Roles) -> str:
    if roles.time:
        return f"the later half by {roles.time}, each period by a model of the earlier ones"
    return (
        f"each {roles.group} by a model that never saw it"
        if roles.group
        else "each case by a model that never saw it"
    )


def _cautions(
    past: _Past, whole: Table, batch: Batch, roles: Roles, real: np.ndarray | None
) -> list[str]:
    cautions, outcome = [], past.outcome
    for column, reading in zip(batch.columns, batch.readings, strict=True):
        if not column.levels and len(odd := reading.unreadable):
            cell, line = past.table.text(column.name)[int(odd[0])], past.table.line(odd[0])
            cautions.append(
                f"In {column.name!r}, {counted(len(odd), 'cell')} with no {column.kind} counted "
                f"as missing, such as {cell!r} in row {line}."
            )
    if past.unlabelled.any() and (names := differing(batch.columns, whole, past.unlabelled)):
        cautions.append(
            f"The rows without an outcome differ from the others in {listing(names, 3)}. The "
            "model has seen few cases like them, and its savings may not hold there."
        )
    if real is not None:
        label, focus = outcome.labels[outcome.focus], outcome.focus
        cautions.append(
            f"Chances and savings are corrected from {percent(past.shares[focus])} {label} in the "
            f"table to {percent(real[focus])} in real life."
        )
    subject = f"the chance of {outcome.labels[outcome.focus]}" if outcome.labels else outcome.name
    for names, verb in ((roles.increasing, "falls"), (roles.decreasing, "rises")):
        cautions += [f"As {name!r} rises, {subject} never {verb}." for name in names]
    return cautions + [f"Kept {name!r} out of the model and its reasons." for name in roles.protect]
