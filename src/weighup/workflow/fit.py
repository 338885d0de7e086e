"""The main job: from a table of past cases and their costs to an advisor."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from weighup.data.names import declared_order
from weighup.data.pieces import Pieces, open_pieces
from weighup.data.table import Spelling
from weighup.decisions.costs import Costs
from weighup.distributions.base import concatenate
from weighup.errors import InputError, check_choice, check_range, listing
from weighup.evaluation.assessment import Trial, assess
from weighup.evaluation.groups import split_by
from weighup.evaluation.intervals import Sample
from weighup.features.columns import Column
from weighup.features.contents import KINDS
from weighup.workflow.advisor import Advisor
from weighup.workflow.all_rows import refit
from weighup.workflow.batch import Batch
from weighup.workflow.cases import Cases
from weighup.workflow.effects import effects
from weighup.workflow.past import Past
from weighup.workflow.precedents import describe_cases
from weighup.workflow.progress import Progress
from weighup.workflow.rates import real_shares
from weighup.workflow.roles import Roles
from weighup.workflow.sampling import draw
from weighup.workflow.screening import screen
from weighup.workflow.summary import Summary
from weighup.workflow.training import MODELS, Tested, Training

Names = str | Iterable[str]

_SHAPING = 60_000  # rows from which a linear or additive model of a larger table takes its shape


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
    sample_rows: int | None = None,
    scheduler: Any = None,
    seed: int = 0,
    progress: bool = True,
    **reading: Any,
) -> Advisor:
    """Learn from past cases. The options are those of `weighup fit`, and of `read_table`.

    `data` is a file, a folder, a pattern, a `Query` or a data frame, Dask's included. `costs` is a
    path, a dict or a `Costs`.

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
    limit = sample_rows or (_SHAPING if model in ("linear", "additive") else None)
    with (
        open_pieces(data, [str(target)], scheduler, **reading) as pieces,
        Progress("Learning", progress) as meter,
    ):
        drawn = draw(
            pieces,
            str(target),
            limit and check_range("sample_rows", limit, 100, whole=True),
            int(seed),
        )
        (target,) = (whole := drawn.table).require([str(target)], "is the target")
        single = {"weight": weight, "exposure": exposure, "group": group, "time": time}
        bounds = {"increasing": increasing, "decreasing": decreasing}
        roles = Roles.of(whole, target, drop=drop, keep=keep, protect=protect, **single, **bounds)
        if model in ("neighbors", "network") and (roles.increasing or roles.decreasing):
            raise InputError(
                f"The {model} model cannot be bound to a direction. Use another --model."
            )
        if order is None and outcome == "ordered" and target in getattr(data, "columns", ()):
            order = declared_order(data[target])
        levels = order.split(",") if isinstance(order, str) else [*map(str, order or ())]
        told = dict(
            zip(whole.require(kinds or (), "--as names"), (kinds or {}).values(), strict=True)
        )
        for name, kind in told.items():
            check_choice(name, kind, (*KINDS, "category", "number", "date"))
        past = Past.of(drawn, target, costs, roles, outcome, levels)
        return _learn(past, pieces, costs, model, rates, told, int(seed), meter)


def _learn(
    past: Past,
    pieces: Pieces,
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
    training = Training(
        cases, columns, directions, outcome, model, seed, None if ratios is None else np.log(ratios)
    )
    again = not past.drawn.is_whole and model in ("best", "additive", "linear")
    stack, tested = training.run(lambda share: meter.advance(share / (1 + again)))
    if again:
        stack = refit(training, stack, past, batch, pieces, lambda: meter.advance(0.05))
    assessment, stands_for = (
        assess(_trial(past, cases, tested, ratios)),
        rows.weight / roles.weights(table),
    )
    summary = Summary(
        table=Path(table.name).name,
        model=model,
        rows=round(stands_for.sum()),
        rows_without_outcome=round(past.drawn.weight @ past.unlabelled),
        outcomes=dict(zip(outcome.labels, map(round, past.class_totals(stands_for)), strict=True)),
        effects=effects(stack.reading(batch.contents), columns, cases, outcome),
        set_aside=aside,
        cautions=[*_what_was_used(past, model), *past.cautions(batch, real)],
        tested=_how_tested(roles),
        assessment=assessment,
        prices=assessment.capacity_value,
        real_shares=[] if real is None else real.tolist(),
    )
    scaling = {*past.priced, *filter(None, [roles.exposure])} - set(batch.names)
    watched = [Column.learn(table, name, rows.weight) for name in sorted(scaling)]
    told = describe_cases(past, cases, ids, summary.effects) if model == "neighbors" else None
    return Advisor(
        outcome, columns, watched, ids, roles, Spelling(**table.found), stack, costs, summary, told
    )


def _what_was_used(past: Past, model: str) -> list[str]:
    sample = f"a sample of {len(past.rows):,} rows"
    sample += ", with more of the rare outcomes" * bool(np.ptp(past.drawn.weight))
    told = {
        "best": f"The additive model learned from every row. The trees and the test used {sample}.",
        "additive": f"The curves were fitted to every row. The knots and the test used {sample}.",
        "linear": f"The lines were fitted to every row. The test used {sample}.",
    }
    return (
        [] if past.drawn.is_whole else [told.get(model, f"The model and the test used {sample}.")]
    )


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
