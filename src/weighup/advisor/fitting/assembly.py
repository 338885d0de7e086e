"""From a tested stack to the three parts of an advisor: its model, its policy and its card."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from weighup.advisor import cost_columns
from weighup.advisor.baseline import baseline_of
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.fitting.cautions import cautions, how_tested
from weighup.advisor.fitting.learning import Learned
from weighup.advisor.fitting.past_cases import PastCases
from weighup.advisor.fitting.returning_subjects import saving_if_known
from weighup.advisor.model import Model
from weighup.advisor.policy import Policy
from weighup.advisor.pricing import first_demand
from weighup.advisor.summary import Summary
from weighup.advisor.validation import validation_of_test
from weighup.assessment.assessment import Assessment, Trial, assess
from weighup.assessment.intervals import Interval
from weighup.data.table import Spelling
from weighup.dataset.batch import Batch, owners
from weighup.dataset.dataset import Dataset
from weighup.ensemble.stack import Stack
from weighup.explain.effects import Effect, effects
from weighup.explain.similar_cases import describe_cases
from weighup.features.columns.base import Column
from weighup.features.columns.detection import learn_column
from weighup.features.columns.frequencies import is_common
from weighup.guards import shared_values
from weighup.guards.seen_rows import Sketch
from weighup.ranking.ndcg import with_ranking

if TYPE_CHECKING:
    from weighup.assessment.action_trial import ActionTrial
    from weighup.causal.action_stack import ActionStack

_MOST_ROWS = 50_000  # in which shared values are sought


def assemble(learned: Learned, stack: Stack, model_name: str) -> tuple[Model, Policy, Summary]:
    with_costs = learned.trial()
    trial = learned.past.to_quote(with_costs)
    assessment = assess(trial)
    outcome = learned.past.dataset.outcome
    if rivals := learned.past.rivals:
        tested = learned.past.dataset.table.take(learned.tested_rows()[0])
        assessment = with_ranking(assessment, rivals.among, tested, outcome, trial)
    found = effects(stack.plan, learned.batch.columns, learned.fitter.cases, outcome)
    if_known = saving_if_known(learned, assessment)
    summary = summarise(learned, found, model_name, assessment, if_known)
    dataset = learned.past.dataset
    rows = learned.tested_rows()[0]
    validation = validation_of_test(trial, assessment, dataset.table, rows, dataset.roles.time)
    summary = replace(summary, validation=validation)
    model = build_model(learned, stack, summary)
    return model, *with_policy(learned, model, summary, with_costs)


def with_policy(
    learned: Learned, model: Model, summary: Summary, trial: "Trial | ActionTrial"
) -> tuple[Policy, Summary]:
    """The policy, with its limits priced, and the card with its baseline and cautions."""
    past = learned.past
    dataset = past.dataset
    costs = past.case_costs.costs if past.case_costs else None
    weight = dataset.weight_at(past.real_shares)
    held_out = trial.belief, trial.sample.weight
    summary = replace(summary, baseline=baseline_of(model, learned.batch, weight, held_out))
    budget = summary.assessment.budget
    policy = Policy(costs, budget_price=budget.value if budget else None)
    if costs is None or not (costs.columns or costs.capacity):
        return policy, summary
    cases = Decider(model, policy).priced(dataset.table)
    of_costs = cost_columns.cautions(costs, dataset.table, dataset.outcome, cases)
    summary = replace(summary, cautions=[*summary.cautions, *of_costs])
    if costs.capacity:
        policy = replace(policy, demand=first_demand(model, learned.batch, cases, weight, trial))
    return policy, summary


def summarise(
    learned: Learned,
    found: list[Effect],
    model_name: str,
    assessment: Assessment,
    if_known: Interval | None = None,
) -> Summary:
    past = learned.past
    dataset = past.dataset
    outcome, roles = dataset.outcome, dataset.roles
    totals = outcome.label_totals(dataset.y, dataset.stands_for)
    return Summary(
        table=Path(dataset.table.name).name,
        model=model_name,
        rows=round(dataset.stands_for.sum()),
        rows_without_outcome=round(past.sample.weight @ past.unlabelled),
        outcomes=dict(zip(outcome.labels, map(round, totals), strict=True)),
        effects=found,
        set_aside=learned.set_aside,
        cautions=cautions(learned, [effect.influence for effect in found], if_known),
        tested=how_tested(learned),
        assessment=assessment,
        prices=assessment.capacity_value,
        real_shares=past.real_shares,
        time=roles.time,
        group=roles.group,
        saving_if_known=if_known if assessment.saving_per_case else None,
    )


def build_model(
    learned: Learned,
    stack: "Stack | ActionStack",
    summary: Summary,
    kind: Callable[..., Model] = Model,
) -> Model:
    past, batch = learned.past, learned.batch
    dataset = past.dataset
    described = None
    if learned.fitter.recipe.keeps_rows:
        described = describe_cases(dataset, learned.fitter.cases, learned.ids, summary.effects)
    sampled_share = len(past.whole) / past.sample.rows
    identity = dataset.outcome.identity(dataset.y)
    sketch = Sketch.of(summary.table, batch, identity, np.arange(len(dataset)), sampled_share)
    spelling = Spelling(**dataset.table.found)
    side_columns = _cost_columns(past, batch)
    return kind(
        outcome=dataset.outcome,
        columns=batch.columns,
        stack=stack,
        roles=dataset.roles,
        spelling=spelling,
        ids=list(dict.fromkeys([*learned.ids, past.rivals.among])) if past.rivals else learned.ids,
        rows=summary.rows,
        influences=[effect.influence for effect in summary.effects],
        real_shares=past.real_shares,
        cost_columns=side_columns,
        often_unreadable=_often_unreadable(dataset, batch, summary.rows),
        shared=_shared_columns(dataset, batch, side_columns),
        described_cases=described,
        sketches=[sketch],
        rivals=past.rivals,
        history=past.history and past.history.keeping({column.name for column in batch.columns}),
    )


def _cost_columns(past: PastCases, batch: Batch) -> list[Column]:
    """The exposure, and the columns that the costs or the rules read and the model does not."""
    dataset = past.dataset
    names = {*past.priced, *filter(None, [dataset.roles.exposure])} - set(batch.names)
    columns = []
    for name in sorted(names):
        column = learn_column(dataset.table, name, dataset.weight)
        column = column.with_blurred_extremes(dataset.table, dataset.holders)
        if kept := column.without_rare(dataset.table, dataset.holders):
            columns.append(kept)
    return columns


def _often_unreadable(dataset: Dataset, batch: Batch, rows: int) -> list[str]:
    """A level that is unreadable was only too rare to keep, so columns of levels do not count."""
    weight = dataset.weight
    return [
        column.name
        for column, cells in batch.by_column()
        if not column.level_count and is_common(weight[cells.unreadable].sum() / weight.sum(), rows)
    ]


def _shared_columns(dataset: Dataset, batch: Batch, side_columns: list[Column]) -> list[str]:
    """The columns of many values that whole groups of cases have in common."""
    rows = slice(0, _MOST_ROWS)  # one stretch, so that neighbours stay neighbours
    compared = slice(0, shared_values.COMPARED)
    lines = batch.input_lines(rows)[compared]
    inputs = list(zip(owners(batch.columns)[compared], lines, strict=True))
    shared = [
        column.name
        for column, cells in batch.by_column()
        if column.has_features and shared_values.has_repeated_cells(cells.values)
    ]
    for column in (*batch.columns, *side_columns):
        if not column.repeats_values(len(dataset)):
            continue
        others = [x for owner, x in inputs if batch.columns[owner] is not column]
        if dataset.groups is not None:
            others.append(dataset.groups[rows])
        times = None if dataset.times is None else dataset.times[rows]
        values = column.read(dataset.table, column.name).values[rows]
        if shared_values.is_shared(values, others, times):
            shared.append(column.name)
    return shared
