"""Teaching a model new rows without the old ones. Its stack stays, and a correction learns."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from weighup.advisor.baseline import baseline_after_update
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.model import Model
from weighup.advisor.new_cases import NewCaseOptions, NewCases, read_new_cases
from weighup.advisor.policy import Policy
from weighup.advisor.pricing import repriced
from weighup.advisor.provenance import provenance_of
from weighup.advisor.summary import Summary
from weighup.advisor.validation import validation_of_test
from weighup.assessment.assessment import Assessment, Trial, assess
from weighup.data.source import Block
from weighup.dataset.batch import Batch, first_inputs
from weighup.dataset.dataset import Dataset
from weighup.distributions.base import Distribution
from weighup.ensemble.correction import Correction
from weighup.ensemble.stack import Stack
from weighup.errors import InputError, listing
from weighup.features.columns.base import Column
from weighup.features.splines import Term
from weighup.guards.ripeness import require_ripe
from weighup.guards.seen_rows import Sketch
from weighup.outcomes.base import Outcome
from weighup.wording import counted, percent

_PARAMETERS = 1500  # the most that a correction has
_MOST_ROWS = 500_000


def update(
    model: Model,
    policy: Policy,
    summary: Summary,
    data: Any,
    forget: float,
    options: NewCaseOptions,
) -> tuple[Model, Policy, Summary]:
    if len(model.outcome.labels) ** 2 > _PARAMETERS:
        raise InputError(
            "A model of so many classes cannot be updated. Fit it again on all the rows."
        )
    new = read_new_cases(model, data, replace(options, sample_rows=_MOST_ROWS))
    if model.roles.action:
        return _update_effects(model, policy, summary, data, new, forget, options.allow_shift)
    dataset = new.dataset
    rows = dataset.labelled_rows
    columns = _with_new_levels(model, new)
    batch = Batch.of(dataset.table, columns, model.roles)
    if not options.allow_shift:
        even = new.representative()
        checked = batch if even is None else Batch.of(even, columns, model.roles)
        model.refuse_shift(checked, policy.costs)

    # The rows are first a test of the model as it is.
    belief = model.believe(new.batch)
    shortfall: list[float] = []
    if not options.allow_shift and len(rows):
        counts = _as_cases(dataset.weight[rows], new)
        shortfall = require_ripe(
            dataset, belief[rows], counts, model.shortfall, bool(model.real_shares)
        )
    # If the fit's rows were sampled by their outcomes, the new ones are taken to be so too.
    weight = dataset.weight_at(model.real_shares) if len(rows) else dataset.weight
    is_priced = policy.costs is not None and all(map(dataset.table.find, policy.costs.columns))
    cases = Decider(model, policy).case_costs(new.batch, belief) if is_priced else None
    trial = new.trial(belief, cases, weight)
    result = assess(trial)

    taught = Block(None, dataset.y[rows], _as_cases(weight[rows], new), batch.offset[rows])
    updated = replace(
        model,
        columns=columns,
        stack=_corrected(model, new, batch, taught, belief[rows], forget),
        sketches=[*model.sketches, _sketch(dataset, batch)],
        shortfall=shortfall,
    )
    if is_priced:
        policy, summary = _with_prices(policy, summary, model, updated, new.batch, batch, weight)
    summary = replace(
        _with_record(summary, model, data, new, result),
        validation=validation_of_test(trial, result, dataset.table, rows, model.roles.time),
        baseline=baseline_after_update(summary.baseline, updated, batch, weight),
    )
    corrected = new.trial(updated.believe(updated.with_query_shifts(batch)), None, weight).belief
    due = _refit_signs(summary, result, model.outcome, trial, corrected)
    news = _news(summary, "as a linear correction", _new_levels(model.columns, columns), due)
    return updated, policy, replace(summary, news=news)


def _update_effects(
    model: Model,
    policy: Policy,
    summary: Summary,
    data: Any,
    new: NewCases,
    forget: float,
    allow_shift: bool,
) -> tuple[Model, Policy, Summary]:
    """The same for a model whose action changes the outcome."""
    from weighup.advisor.evaluate_actions import evaluate_actions
    from weighup.causal.updating import after_log

    dataset, batch = new.dataset, new.batch
    if not allow_shift:
        even = new.representative()
        model.refuse_shift(batch if even is None else model.read(even), policy.costs)
    new.require_outcomes()
    is_priced = policy.costs is not None and all(map(dataset.table.find, policy.costs.columns))
    log = dataset.labelled()
    log = replace(log, given_weight=log.weight_at(model.real_shares) / log.stands_for)
    judged = evaluate_actions(model, policy if is_priced else Policy(None), log, None)
    found = judged.evidence

    shortfall: list[float] = []
    if not allow_shift:
        counts = _as_cases(found.weight, new)
        shortfall = require_ripe(
            found.dataset, judged.trial.as_done, counts, model.shortfall, bool(model.real_shares)
        )
    stack: Any = after_log(found.plan, found.log, found.assigned, found.coefficients, forget)
    sketches = [*model.sketches, _sketch(dataset, batch)]
    updated = replace(model, stack=stack, sketches=sketches, shortfall=shortfall)

    weight = dataset.weight_at(model.real_shares)
    if is_priced:
        policy, summary = _with_prices(policy, summary, model, updated, batch, batch, weight)
    summary = replace(
        _with_record(summary, model, data, new, judged.assessment),
        baseline=baseline_after_update(summary.baseline, updated, batch, weight),
    )
    how = "to the level and the average effects, but not to who responds most"
    return updated, policy, replace(summary, news=_news(summary, how, [], _many_added(summary)))


def _added(dataset: Dataset) -> int:
    return round(dataset.stands_for[dataset.labelled_rows].sum())


def _sketch(dataset: Dataset, batch: Batch) -> Sketch:
    rows, identity = dataset.labelled_rows, dataset.outcome.identity(dataset.y)
    share = len(rows) / max(_added(dataset), len(rows))
    return Sketch.of(Path(dataset.table.name).name, batch, identity, rows, share)


def _with_prices(
    policy: Policy,
    summary: Summary,
    old: Model,
    updated: Model,
    old_batch: Batch,
    batch: Batch,
    weight: np.ndarray,
) -> tuple[Policy, Summary]:
    if not policy.demand:
        return policy, summary
    policy = repriced(policy, old, updated, old_batch, batch, weight)
    prices = {action: demand.usual_price() for action, demand in policy.demand.items()}
    return policy, replace(summary, prices=summary.prices | prices)


def _with_record(
    summary: Summary, model: Model, data: Any, new: NewCases, result: Assessment
) -> Summary:
    """The card with the new rows' count, their source, and the `result` of testing on them."""
    table, added = new.dataset.table, _added(new.dataset)
    record = provenance_of(data, table, [model.outcome.name, *model.column_names])
    return replace(
        summary,
        rows_added=summary.rows_added + added,
        tested=(
            f"the {counted(added, 'new row')} of {Path(table.name).name}, before they were "
            "learned from"
        ),
        assessment=replace(result, notes=[*new.notes, *result.notes]),
        provenance=[*summary.provenance, record],
    )


def _as_cases(weight: np.ndarray, new: NewCases) -> np.ndarray:
    """Whole weights count cases. Others say only how much each row matters."""
    if new.sampled_from is None and (weight % 1 == 0).all():
        return weight
    return weight * weight.sum() / (weight @ weight)


def _with_new_levels(model: Model, new: NewCases) -> list[Column]:
    columns = []
    for column, cells in new.batch.by_column():
        keeps_all = model.keeps_rows or column.name in model.roles.keep
        holders = None if keeps_all else new.dataset.holders
        columns.append(column.with_new_levels(cells.table, cells.name, holders))
    return columns


def _corrected(
    model: Model, new: NewCases, batch: Batch, taught: Block, belief: Distribution, forget: float
) -> Stack:
    """The stack after the labelled rows. `batch` has all the rows, read with their new levels."""
    rows = new.dataset.labelled_rows
    stack = model.stack
    inputs, embeddings = new.batch.inputs[:, rows], new.batch.embeddings
    uncorrected = replace(stack, correction=None).plan
    own_scores = uncorrected.scores(stack.plan.known_inputs(inputs), embeddings).mean(axis=0)
    scores = stack.plan.scores(inputs, embeddings).mean(axis=0) if stack.correction else own_scores

    correction = stack.correction or _first_correction(model, own_scores)
    for first, old, column in zip(
        first_inputs(model.columns), model.columns, batch.columns, strict=True
    ):
        if column.level_count > old.level_count:
            # The commonest new levels get effects, out of half the room that is left.
            room = max(_PARAMETERS - len(correction.belief.mean), 0) // len(scores) // 2
            commonest = np.argsort(-column.level_weights[old.level_count :], kind="stable")[:room]
            own = old.level_count + np.sort(commonest)
            correction = correction.with_levels(first, column.level_count, own)

    outcomes = stack.head.correction_rows(taught, belief, scores)
    correction = correction.after(own_scores, batch.inputs[:, rows], outcomes, forget)
    return replace(stack, head=stack.head.with_room_for(taught), correction=correction)


def _first_correction(model: Model, scores: np.ndarray) -> Correction:
    """Lines and levels for the columns that matter most. A monotone one keeps the stack's curve."""
    terms = {}
    room = _PARAMETERS // len(scores) // 3
    for place in np.argsort(-np.array(model.influences), kind="stable"):
        column = model.columns[place]
        if model.roles.direction(column.name) or room < max(column.level_count, 1):
            continue
        if (term := column.correction_term()) is not None:
            terms[column.name] = term
            room -= len(term.kinds)

    of_inputs = [column for column in model.columns for _ in range(column.width)]
    family, intercepts = model.stack.head.correction_family()
    return Correction.start(
        terms=[terms.get(column.name, Term.empty()) for column in of_inputs],
        known=np.array([column.level_count for column in of_inputs]),
        family=family,
        base=np.array(intercepts),
        centre=scores.mean(axis=1),
    )


def _refit_signs(
    summary: Summary, result: Assessment, outcome: Outcome, trial: Trial, corrected: Distribution
) -> list[str]:
    """Why it is time for a full refit, if it is."""
    signs = _many_added(summary)

    before = outcome.losses(trial.belief, trial.y)
    gain = trial.sample.interval(before - outcome.losses(corrected, trial.y), before + 1e-300)
    if gain.low > 0.03 and len(trial.y) >= 100:
        signs.append(
            f"things have changed, as the correction cut the error by {percent(gain.value)}"
        )

    coverage = result.accuracy.coverage
    if coverage is not None and coverage < 0.87 - 1 / len(trial.y) ** 0.5:
        signs.append(f"the 90% intervals held {percent(coverage)} of the new outcomes")
    return signs


def _many_added(summary: Summary) -> list[str]:
    if 2 * summary.rows_added <= summary.rows:
        return []
    return ["the new rows are more than half as many as the model was fitted to"]


def _new_levels(old: list[Column], new: list[Column]) -> list[str]:
    return [
        f"New in {after.name!r}: {listing(levels, 5)}."
        for before, after in zip(old, new, strict=True)
        if (levels := after.level_names[before.level_count :])
    ]


def _news(summary: Summary, how: str, levels: list[str], due: list[str]) -> list[str]:
    lines = [
        f"Updates have added {counted(summary.rows_added, 'row')}, {how}. "
        "The savings quoted before no longer apply.",
        *levels,
    ]
    if due:
        return [*lines, f"A full refit is due: {'; '.join(due)}."]
    return [*lines, "Nothing suggests that a full refit is due."]
