"""The main job: from a table of past cases and their costs to an advisor."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np

from weighup.advisor.advisor import Advisor
from weighup.advisor.fitting.cautions import cautions, how_tested
from weighup.advisor.fitting.learning import Recipe, learn
from weighup.advisor.fitting.past_cases import MOST_COLUMNS, Past
from weighup.advisor.fitting.returning_subjects import saving_if_known
from weighup.advisor.pricing import ready_to_decide
from weighup.advisor.progress import Progress
from weighup.advisor.summary import Summary
from weighup.assessment.assessment import assess
from weighup.data.names import declared_order
from weighup.data.pieces import Pieces, open_pieces
from weighup.data.table import Spelling, Table
from weighup.dataset.roles import Roles
from weighup.dataset.sampling import draw
from weighup.decisions.costs import Costs
from weighup.ensemble.all_rows import refit
from weighup.ensemble.cross_fitting import MODELS
from weighup.errors import InputError, check_choice, check_range, listing
from weighup.explain.effects import effects
from weighup.explain.similar_cases import describe_cases
from weighup.features.columns.embedded import KINDS
from weighup.guards.seen_rows import Sketch
from weighup.outcomes.base_rates import real_shares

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
    group: str | Literal[False] | None = None,
    time: str | Literal[False] | None = None,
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
    path, a dict or a `Costs`. Unless they are given, `time` and `group` are looked for among the
    columns. "none" or False says that there is no such column.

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
    drop = [drop] if isinstance(drop, str) else list(drop or ())
    most_columns = MOST_COLUMNS + len(drop)
    with (
        open_pieces(data, [str(target)], scheduler, most_columns=most_columns, **reading) as pieces,
        Progress("Learning", progress) as meter,
    ):
        drawn = draw(
            pieces,
            str(target),
            limit and check_range("sample_rows", limit, 100, whole=True),
            int(seed),
        )
        (target,) = (whole := drawn.table).require([str(target)], "is the target")
        structure = {"group": group, "time": time}
        single: dict[str, Any] = {"weight": weight, "exposure": exposure}
        single |= {role: name for role, name in structure.items() if not _declines(whole, name)}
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
        past = past.with_structure([role for role in structure if structure[role] is None], told)
        real = real_shares(rates, past.outcome, past.class_shares) if rates else None
        return _advisor(past, pieces, costs, Recipe(model, told, real, int(seed)), meter)


def _declines(table: Table, name: Any) -> bool:
    """Whether the user says that no column has a role, unless a column is called "none"."""
    return name is False or (
        str(name).lower() == "none" and name is not None and not table.find(name)
    )


def _advisor(
    past: Past, pieces: Pieces, costs: Costs | None, recipe: Recipe, meter: Progress
) -> Advisor:
    again = not past.drawn.is_whole and recipe.model in ("best", "additive", "linear")
    learned = learn(past, recipe, lambda share: meter.advance(share / (1 + again)))
    past, stack, batch = learned.past, learned.stack, learned.batch
    if again:
        stack = refit(learned.training, stack, past, batch, pieces, lambda: meter.advance(0.05))

    table, outcome, rows, roles = past.table, past.outcome, past.rows, past.roles
    cases, name = learned.training.cases, Path(table.name).name
    trial = learned.trial()
    assessment = assess(trial)
    found_effects = effects(stack.reading(batch.contents), batch.columns, cases, outcome)
    if_known = saving_if_known(learned, recipe, assessment)
    stands_for = rows.weight / roles.weights(table)
    every_row, sampled = np.arange(len(table)), len(past.whole) / past.drawn.rows
    summary = Summary(
        table=name,
        model=recipe.model,
        rows=round(stands_for.sum()),
        rows_without_outcome=round(past.drawn.weight @ past.unlabelled),
        outcomes=dict(zip(outcome.labels, map(round, past.class_totals(stands_for)), strict=True)),
        effects=found_effects,
        set_aside=learned.set_aside,
        cautions=cautions(learned, recipe, found_effects, if_known),
        tested=how_tested(roles),
        assessment=assessment,
        prices=assessment.capacity_value,
        real_shares=[] if recipe.real_shares is None else recipe.real_shares.tolist(),
        time=roles.time,
        group=roles.group,
        saving_if_known=if_known if assessment.saving_per_case else None,
        sketches=[Sketch.of(name, batch, rows.y, every_row, sampled)],
    )

    precedents = None
    if recipe.model == "neighbors":
        precedents = describe_cases(past, cases, learned.ids, found_effects)
    advisor = Advisor(
        outcome=outcome,
        columns=batch.columns,
        cost_columns=[],
        ids=learned.ids,
        roles=roles,
        spelling=Spelling(**table.found),
        stack=stack,
        costs=costs,
        summary=summary,
        precedents=precedents,
    )
    return ready_to_decide(advisor, past, batch, trial)
