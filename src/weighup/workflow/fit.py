"""The main job: from a table of past cases and their costs to an advisor."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from weighup.data.names import declared_order
from weighup.data.read import open_table
from weighup.data.table import Spelling
from weighup.decisions.costs import Costs
from weighup.distributions.base import concatenate
from weighup.errors import InputError, check_choice, listing
from weighup.evaluation.assessment import Trial, assess
from weighup.evaluation.groups import split_by
from weighup.evaluation.intervals import Sample
from weighup.features.columns import Column
from weighup.features.contents import KINDS
from weighup.workflow.advisor import Advisor
from weighup.workflow.batch import Batch
from weighup.workflow.cases import Cases
from weighup.workflow.effects import effects
from weighup.workflow.past import Past
from weighup.workflow.precedents import describe_cases
from weighup.workflow.progress import Progress
from weighup.workflow.rates import real_shares
from weighup.workflow.roles import Roles
from weighup.workflow.screening import screen
from weighup.workflow.summary import Summary
from weighup.workflow.training import MODELS, Tested, Training

Names = str | Iterable[str]


def fit(
    data: Any,
    target: str,
    costs: Any = None,
    *,
    model: str = "best",
    outcome: str | None = None,
    order: str | Iterable[Any] | None = None,
    exposure: str | None = None,
    drop: Names = (),
    keep: Names = (),
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    increasing: Names = (),
    decreasing: Names = (),
    protect: Names = (),
    rates: Mapping[Any, float | str] | None = None,
    kinds: Mapping[str, str] | None = None,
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
    costs = None if costs is None else Costs.of(costs)
    whole = open_table(data, [str(target)], **reading)
    (target,) = whole.require([str(target)], "is the target")
    single = {"weight": weight, "exposure": exposure, "group": group, "time": time}
    bounds = {"increasing": increasing, "decreasing": decreasing}
    roles = Roles.of(whole, target, drop=drop, keep=keep, protect=protect, **single, **bounds)
    if model in ("neighbors", "network") and (roles.increasing or roles.decreasing):
        raise InputError(f"The {model} model cannot be bound to a direction. Use another --model.")
    if (
        order is None
        and outcome == "ordered"
        and hasattr(data, "columns")
        and target in data.columns
    ):
        order = declared_order(data[target])
    levels = order.split(",") if isinstance(order, str) else [*map(str, order or ())]
    past = Past.of(whole, target, costs, roles, outcome, levels)
    told = dict(zip(whole.require(kinds or (), "--as names"), (kinds or {}).values(), strict=True))
    for name, kind in told.items():
        check_choice(name, kind, (*KINDS, "category", "number", "date"))
    with Progress("Learning", progress) as meter:
        return _learn(past, costs, model, rates, told, int(seed), meter)


def _learn(
    past: Past,
    costs: Costs | None,
    model: str,
    rates: Mapping[Any, float | str] | None,
    kinds: dict[str, str],
    seed: int,
    meter: Progress,
) -> Advisor:
    table, outcome, rows, roles = past.table, past.outcome, past.rows, past.roles
    sampled = past.class_totals(rows.weight) / rows.weight.sum()
    real = real_shares(rates, outcome, sampled) if rates else None
    ratios = None if real is None else real / sampled
    columns, aside, ids = screen(table, outcome, rows.y, rows.weight, roles, past.priced, kinds)
    batch = Batch.of(table, columns)
    cases = Cases.of(batch.inputs, rows, roles.groups(table), roles.times(table), batch.contents)
    directions = [past.direction(column.name) for column in columns]
    log_odds = None if ratios is None else np.log(ratios)
    stack, tested = Training(cases, columns, directions, outcome, model, seed, log_odds).run(
        meter.advance
    )
    summary = Summary(
        table=Path(table.name).name,
        model=model,
        rows=len(rows),
        rows_without_outcome=int(np.count_nonzero(past.unlabelled)),
        outcomes=dict(zip(outcome.labels, past.class_totals().tolist(), strict=True)),
        effects=effects(stack.reading(batch.contents), columns, cases, outcome),
        set_aside=aside,
        cautions=past.cautions(batch, real),
        tested=_how_tested(roles),
        assessment=assess(_trial(past, cases, tested, ratios)),
    )
    scaling = {*past.priced, *filter(None, [roles.exposure])} - set(batch.names)
    watched = [Column.learn(table, name, rows.weight) for name in sorted(scaling)]
    told = describe_cases(past, cases, ids, summary.effects) if model == "neighbors" else None
    spelling = Spelling(**table.found)
    return Advisor(outcome, columns, watched, ids, roles, spelling, stack, costs, summary, told)


def _trial(past: Past, cases: Cases, tested: list[Tested], ratios: np.ndarray | None) -> Trial:
    """The table's rows, each with the belief of the model that did not see it."""
    held_out = np.concatenate([t.cases for t in tested])
    place = np.full(len(cases), -1)
    place[held_out] = np.arange(len(held_out))
    rows = np.flatnonzero(place[cases.of_row] >= 0)
    places, y = place[cases.of_row[rows]], past.rows.y[rows]
    by_model = zip(*(t.beliefs for t in tested), strict=True)
    belief, *simple = (concatenate(beliefs)[places] for beliefs in by_model)
    weight = past.rows.weight[rows] * (1 if ratios is None else ratios[y.astype(np.intp)])
    periods = np.repeat(np.arange(len(tested)), [len(t.cases) for t in tested])[places]
    sample = Sample(weight, cases.unit[cases.of_row[rows]], periods if past.roles.time else None)
    protected = {name: split_by(past.table.take(rows), name) for name in past.roles.protect}
    costs = past.case_costs and past.case_costs.take(rows)
    costs = costs and costs.for_share(len(rows) / len(past.rows))
    trial = Trial(past.outcome.name, past.outcome.focus, belief, y, sample, costs)
    return replace(trial, simple=simple[0] if simple else None, protected=protected)


def _how_tested(roles: Roles) -> str:
    if roles.time:
        return f"the later half by {roles.time}, each period by a model of the earlier ones"
    return f"each {roles.group or 'case'} by a model that never saw it"
