"""`fit` for an action that changes the outcome. The learning itself is in `weighup.causal`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from weighup.advisor.action_model import ActionModel
from weighup.advisor.cost_columns import costs_at_fit
from weighup.advisor.fitting import assembly
from weighup.advisor.fitting.learning import Learned, can_test_forward, choose_columns
from weighup.advisor.fitting.options import FitOptions
from weighup.advisor.fitting.past_cases import PastCases, read_past_cases
from weighup.advisor.model import Model
from weighup.advisor.policy import Policy
from weighup.advisor.summary import Summary
from weighup.assessment.action_trial import ActionTrial
from weighup.assessment.policy_value import assess_actions
from weighup.causal.action_stack import ActionPlan
from weighup.causal.actions import Action, learn_action
from weighup.causal.consequences import find_consequences
from weighup.causal.learning import LearnedEffects, learn_from_log
from weighup.causal.log import Log, logged_chances
from weighup.causal.regressions import Splits
from weighup.causal.trials import Evidence
from weighup.dataset.batch import Batch, inputs_of, owners
from weighup.dataset.cases import Cases
from weighup.dataset.sampling import TableSample
from weighup.dataset.splits import forward_splits, random_splits
from weighup.decisions.costs import Costs
from weighup.ensemble.cross_fitting import CrossFit
from weighup.errors import InputError, listing
from weighup.explain.effects import Effect
from weighup.features.columns.base import Column
from weighup.guards.screening import Screened, SetAside, require_columns
from weighup.wording import amount

_MOST_ROWS = 1000  # on which the columns' influence is measured
_MOST_SUSPECTS = 3  # that are named


def fit_actions(
    sample: TableSample,
    target: str,
    costs: Costs | None,
    options: FitOptions,
    advance: Callable[[float], None],
) -> tuple[Model, Policy, Summary]:
    """`advance` hears of each share of the work that is done."""
    _refuse_options(options)
    (target,) = sample.table.require([target], "is the target")
    column = str(options.roles_in(sample.table, target).action)
    action = learn_action(sample.table, column, costs)
    costs = costs and action.bound(costs)
    past = read_past_cases(sample, target, costs, options)
    rows, left_out = action.rows_with_one(past.dataset.table)
    dataset = replace(past.dataset.take(rows), outcome=past.dataset.outcome.for_effects())
    past = replace(past, dataset=dataset, case_costs=past.case_costs and past.case_costs.take(rows))
    chosen, suspects = _without_consequences(action, past, choose_columns(past, options.recipe))

    batch = Batch.of(dataset.table, chosen.columns, dataset.roles)
    weight = dataset.weight_at(past.real_shares)
    log = Log.of(action, dataset, batch, weight)
    seed, roles = int(options.seed), dataset.roles
    forward = []
    if roles.time and can_test_forward(log.cases, "time" in roles.found, seed):
        forward = forward_splits(log.cases, seed)
    regressions = 2 + action.varying * max(len(dataset.outcome.labels) - 1, 1)
    step = _stepper(advance, regressions)
    splits = Splits(random_splits(log.cases, seed), forward, options.recipe, seed, step)
    effects = learn_from_log(log, dataset.outcome, roles.time, splits)

    plan = effects.stack.plan_for(action.options(costs))
    price = partial(costs_at_fit, table=dataset.table, outcome=dataset.outcome, time=roles.time)
    evidence = Evidence(
        dataset, batch, weight, effects.log, plan, effects.assigned, effects.adjusted, price
    )
    rows, belief, folds = effects.tested(plan.options)
    periods = np.array([split.period for split in forward])[folds] if forward else None
    cases = past.case_costs and past.case_costs.take(rows).for_share(len(rows) / len(dataset))
    trial = replace(evidence.trial(rows, belief, cases, periods), folds=folds)
    quoted = past.to_quote(trial)
    assessment = assess_actions(quoted, column, dataset.outcome.subject, evidence.assignment)

    if not forward and roles.time:  # it stays a control, but does not order the test
        found = [role for role in roles.found if role != "time"]
        past = past.with_roles(replace(roles, time=None, found=found))
    learned = _as_learned(past, batch, chosen, effects)
    summary = assembly.summarise(
        learned, _influences(plan, batch.columns, log.cases), options.model, assessment
    )
    notes = _cautions(effects.stack.action, costs, suspects, evidence.assignment, trial)
    summary = replace(summary, cautions=[*left_out, *summary.cautions, *notes])
    if not forward and len(rows) < len(dataset):
        summary = replace(summary, tested=f"{len(rows):,} rows, {summary.tested}")
    model = assembly.build_model(
        learned, effects.stack, summary, partial(ActionModel, offered=costs)
    )
    return model, *assembly.with_policy(learned, model, summary, trial)


def _stepper(advance: Callable[[float], None], expected: int) -> Callable[[], None]:
    """An outcome may take more regressions than were `expected`, and those add nothing."""
    shares = iter([1 / (expected + 1)] * expected)
    return lambda: advance(next(shares, 0.0))


def _refuse_options(options: FitOptions) -> None:
    if options.increasing or options.decreasing:
        raise InputError(
            "--increasing and --decreasing cannot be combined with --action, as an effect would "
            "not honour them. Leave them out."
        )
    if options.recipe.keeps_rows:
        raise InputError(
            f"The {options.model} model cannot learn an --action. Use another --model."
        )


def _without_consequences(
    action: Action, past: PastCases, chosen: Screened
) -> tuple[Screened, list[str]]:
    """The columns that are no results of the action, and those of them that might be."""
    dataset = past.dataset
    weight = dataset.weight_at(past.real_shares)
    logged = logged_chances(action, dataset, weight)
    found = find_consequences(action, dataset, chosen.columns, logged, weight)
    aside = list(chosen.set_aside)
    for name, sign in found.results.items():
        if name in past.priced:
            raise InputError(
                f"The costs read {name!r}, which looks like a result of the action: {sign}. A new "
                "case has no such value yet. Write what you expect it to be into each action's "
                f"cost, and leave it out with --drop. If it is known by then, say --keep {name!r}."
            )
        aside.append(SetAside(name, "leak", f"{sign}, so it looks like a result of the action"))
    columns = [column for column in chosen.columns if column.name not in found.results]
    require_columns(dataset.table, columns, aside)
    return Screened(columns, aside, chosen.ids), found.suspects


def _as_learned(
    past: PastCases, batch: Batch, chosen: Screened, effects: LearnedEffects
) -> Learned:
    """The outcome's regression, as the rest of a fit knows one. It has no folds to refit."""
    has_trend = any(
        each.name == past.dataset.roles.time and each.has_trend for each in batch.columns
    )
    regression = effects.outcome
    return Learned(
        past=past,
        batch=batch,
        set_aside=chosen.set_aside,
        ids=chosen.ids,
        shape="level" if has_trend else "none",
        fitter=regression.fitter,
        fitted=CrossFit(regression.stacks[0], [], []),
    )


def _influences(plan: ActionPlan, columns: list[Column], cases: Cases) -> list[Effect]:
    """A column's share of how far the columns move the level, and the effects if any differ."""
    inputs = cases.inputs[:, :: 1 + len(cases) // _MOST_ROWS].copy()
    usual = inputs_of(columns, [column.usual for column in columns])
    variances = plan.changes(inputs, cases.embeddings, usual, owners(columns)).var(axis=2)
    outputs = plan.stack.folds[0].effects.constants.shape[1]
    of_level, of_effects = variances[:, :outputs].sum(axis=1), variances[:, outputs:].sum(axis=1)
    importance = _shares(of_effects if of_effects.any() else of_level)
    influence = _shares(_shares(np.sqrt(of_level)) + _shares(np.sqrt(of_effects)))
    return [
        Effect(column.name, column.value_kind, importance.item(place), influence.item(place))
        for place, column in enumerate(columns)
    ]


def _shares(sizes: np.ndarray) -> np.ndarray:
    return sizes / (sizes.sum() or 1)


def _cautions(
    action: Action, costs: Costs | None, suspects: list[str], assignment: str, trial: ActionTrial
) -> list[str]:
    sentences = action.cautions(costs)
    if assignment == "observed" and 0 < len(suspects) <= _MOST_SUSPECTS:
        sentences.append(
            f"{action.column!r} went with {listing(suspects)}, taken to be known before the "
            "action. If one is a result of it, leave that out with --drop."
            + _plain_difference(trial)
        )
    return sentences


def _plain_difference(trial: ActionTrial) -> str:
    """No test can tell a cause from a result, so the user is shown what hangs on it."""
    if trial.numbers is not None:
        return ""
    weight = trial.sample.weight * trial.known
    count = len(trial.belief.actions)
    totals = np.bincount(trial.taken, weight * np.nan_to_num(trial.observed), count)
    means = totals / np.bincount(trial.taken, weight, count).clip(1e-300)
    place = 1 + int(np.abs(means[1:] - means[0]).argmax())
    apart = means[place] - means[0]
    shown = f"{amount(100 * apart)} points" if hasattr(trial.as_done, "labels") else amount(apart)
    names = trial.belief.actions
    return f" With nothing allowed for, the effect of {names[place]} over {names[0]} is {shown}."
