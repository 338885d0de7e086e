"""How a policy would have fared on held-out cases, if its action changes the outcome."""

from dataclasses import replace

import numpy as np

from weighup.assessment import action_findings
from weighup.assessment.accuracy import accuracy
from weighup.assessment.action_effects import average_effects, listed_actions, overlap, responders
from weighup.assessment.action_figures import ActionFigures, ShortRule
from weighup.assessment.action_trial import ActionLedger, ActionTrial
from weighup.assessment.assessment import Assessment, evenly_weighted
from weighup.assessment.budget_figures import budget_figures
from weighup.assessment.gain_curves import gain_curves
from weighup.assessment.groups import Group, groups
from weighup.assessment.intervals import Interval
from weighup.assessment.lottery import AT_RANDOM, exceeds_limits, lottery_costs
from weighup.assessment.rule_wording import undecided_notes
from weighup.assessment.rules import RANDOM_PLACES, Rule, expected_uses
from weighup.assessment.short_rule import short_rule
from weighup.decisions.allocation import make_offers
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import Decision, decide_cases, expected_costs
from weighup.errors import InputError
from weighup.wording import counted, percent

AS_DONE = "what was really done"
_CURRENT = "the current rule"
_FOLDS = 5
_CLOSE_RIVALS = 3


def assess_actions(trial: ActionTrial, column: str, subject: str, assignment: str) -> Assessment:
    """`column` holds the actions. For `subject` and `assignment`, see `ActionFigures`."""
    labels = getattr(trial.as_done, "labels", None)
    seen = np.flatnonzero(trial.known > 0)
    sample = replace(trial.sample, weight=trial.sample.weight * trial.known).take(seen)
    listed = listed_actions(trial)
    figures = ActionFigures(
        column,
        subject,
        assignment,
        is_number=trial.numbers is not None,
        average_effects=average_effects(trial, listed),
        overlap=overlap(trial, listed),
        responders=responders(trial, listed),
    )
    result = Assessment(
        trial.target,
        None if labels is None else str(labels[trial.focus]),
        len(trial.y),
        accuracy(trial.as_done[seen], trial.y[seen], sample, trial.focus),
        of_actions=figures,
        notes=trial.notes,
        curves=trial.curves,
    )
    if trial.cases is None:
        result = replace(result, groups=_groups(trial, None))
    else:
        result = _with_money(result, trial, listed)
    return replace(result, notes=[*action_findings.sentences(result), *result.notes])


def _priced_rows(trial: ActionTrial) -> tuple[ActionTrial, int, int]:
    """The rows on which costs can be compared, with only the tested actions allowed.

    After them come the numbers of rows that have no such action, and that lack a cost.
    """
    assert trial.paid is not None
    cases = replace(_cases_of(trial), untried=~trial.tried)
    allowed = cases.forbidden == 0
    has_action = allowed.any(axis=1)
    is_known = np.isfinite(trial.costs + expected_costs(trial.belief, cases)) | ~allowed
    usable = is_known.all(axis=1) & has_action & np.isfinite(trial.paid)
    if not usable.any():
        raise InputError(
            "No row has an action that is allowed, was tried on cases like it, and has a cost that "
            "can be computed. Check the actions on offer, and the columns that the formulas read."
        )
    trial = replace(trial, cases=cases)
    if not usable.all():
        trial = replace(trial, cases=cases.for_share(usable.mean())).take(np.flatnonzero(usable))
    return evenly_weighted(trial), int((~has_action).sum()), int((has_action & ~usable).sum())


def _cases_of(trial: ActionTrial) -> CaseCosts:
    assert trial.cases is not None
    return trial.cases


def _with_money(result: Assessment, whole: ActionTrial, listed: list[int]) -> Assessment:
    trial, without_action, without_cost = _priced_rows(whole)
    cases, sample = _cases_of(trial), trial.sample
    assert trial.paid is not None
    assert result.of_actions is not None
    decision = decide_cases(trial.belief, cases, explain=False)
    uses = expected_uses(trial.belief, cases)
    ledger = ActionLedger(cases, trial.y, sample, trial.focus, trial, decision.costs, uses=uses)
    if cases.costs.is_limited:
        decision = replace(decision, choice=ledger.allocate(decision.costs))
    taken = decision.choice
    paid = ledger.paid(taken)
    constant, constant_paid = ledger.baseline()
    baseline = sample.mean(constant_paid)
    if constant == RANDOM_PLACES:
        saving = sample.interval(constant_paid - paid)
    else:
        saving = _saving_over_best(ledger, paid)

    model = ledger.rule("model", "weighup", taken)
    rules = [
        model,
        replace(model, kind="current", name=AS_DONE, cost_per_case=sample.mean(trial.paid)),
    ]
    over_done = sample.interval(trial.paid - paid)
    if trial.folds is not None:
        # Where actions tie, each fold picks the one that its own cases do least well with.
        bad_luck = saving.high - sample.interval(constant_paid - paid).high
        over_done = replace(over_done, high=over_done.high + bad_luck)
    saving_over = {AS_DONE: over_done}
    if trial.current is not None:
        current = ledger.where_allowed(trial.current.astype(np.intp))
        rules.append(ledger.rule("current", _CURRENT, current))
        saving_over[_CURRENT] = sample.interval(ledger.paid(current) - paid)
    if constant == RANDOM_PLACES:
        rules.append(Rule("random", constant, baseline))
        saving_over[constant] = saving
    elif (at_random := lottery_costs(ledger)) is not None:
        rules.append(Rule("random", AT_RANDOM, sample.mean(at_random)))
        saving_over[AT_RANDOM] = sample.interval(at_random - paid)
    constants = ledger.constants()
    for place, (rule, name) in enumerate(zip(ledger.constant_rules(), constants, strict=True)):
        if place in listed or name == constant:
            rules.append(rule)
            if rule.kind == "constant":
                over = sample.interval(ledger.paid(constants[name]) - paid)
                saving_over[rule.name] = saving if name == constant else over

    figures = replace(
        result.of_actions,
        short_rule=_short_rule(ledger, decision),
        hidden_cause=_hidden_causes(ledger, taken, constant, saving, saving_over[AS_DONE]),
    )
    notes = [*_untested(whole), *undecided_notes(decision, cases)]
    if over_done.value < 0 and exceeds_limits(ledger, trial.taken):
        notes.append("What was really done went beyond the limits that the model must keep to.")
    if without_action:
        notes.append(
            "Left out of the savings, as no action is both allowed and tried on cases like them: "
            f"{counted(without_action, 'row')}."
        )
    nearest, about = taken, ""
    if cases.costs.is_range:
        about = "about "
        is_listed = np.isin(np.arange(len(decision.actions)), listed)
        nearest = np.where(taken < 0, -1, trial.nearest(taken, is_listed, np.empty(0)))
    return replace(
        result,
        of_actions=figures,
        notes=notes,
        rows_without_cost=without_cost,
        groups=_groups(trial, (ledger, taken)),
        cost_per_case=sample.mean(paid),
        best_constant=constant,
        best_constant_cost=baseline,
        saving_per_case=saving,
        saving_over_current=saving_over.get(_CURRENT, saving_over[AS_DONE]),
        saving_over=saving_over,
        rules=rules,
        actions={about + decision.actions[a]: {"all": sample.mean(nearest == a)} for a in listed},
        capacity_value=decision.capacity_value,
        capacity_curves=gain_curves(ledger, decision, baseline),
        budget=budget_figures(ledger, decision, baseline),
    )


def _saving_over_best(ledger: ActionLedger, paid: np.ndarray) -> Interval:
    """Of several constants that are about as good, the one that looks best has also had luck.

    So the interval reaches down to that over any of them, and up to that over the constant which
    the other folds would have chosen for each.
    """
    sample = ledger.sample
    saving = sample.interval(ledger.best_constant()[1] - paid)
    rules = zip(ledger.constant_rules(), ledger.constants().values(), strict=True)
    rivals = np.array([ledger.paid(actions) for rule, actions in rules if rule.kind == "constant"])
    if len(rivals) < 2:
        return saving
    folds = sample.units % _FOLDS if ledger.trial.folds is None else ledger.trial.folds
    by_fold = np.array([np.bincount(folds, sample.weight * own) for own in rivals])
    chosen = (by_fold.sum(axis=1, keepdims=True) - by_fold).argmin(axis=0)
    high = sample.interval(rivals[chosen[folds], np.arange(len(paid))] - paid).high
    closest = np.argsort(by_fold.sum(axis=1))[:_CLOSE_RIVALS]
    low = min(sample.interval(own - paid).low for own in rivals[closest])
    return Interval(saving.value, min(saving.low, low), max(saving.high, high))


def _untested(trial: ActionTrial) -> list[str]:
    """A sentence, if the log cannot test some of the policy's choices."""
    cases = _cases_of(trial).given(trial.belief)
    choice = make_offers(expected_costs(trial.belief, cases), cases)[0].argmin(axis=1)
    rows = np.arange(len(choice))
    share = trial.sample.mean(trial.belief.tried[rows, choice] & ~trial.tried[rows, choice])
    if share < 0.005:
        return []
    return [
        f"For {percent(share)} of the cases, this log cannot test the action that the model "
        "prefers. The figures are for the best one that it can test."
    ]


def _short_rule(ledger: ActionLedger, decision: Decision) -> ShortRule:
    """It is fitted to the model's costs, with the prices of the capacities and of the budget."""
    rows = np.arange(len(ledger.y))
    charges = np.where(np.isfinite(decision.charges), decision.charges, 0.0)
    charged = decision.costs + charges
    costs = np.transpose([charged[rows, actions] for actions in ledger.constants().values()])
    is_closed = np.array([limit == 0 for limit in ledger.cases.limits()])
    costs[:, is_closed] = costs.max(axis=1, keepdims=True) + 1
    trial, weight = ledger.trial, ledger.sample.weight
    lines, actions = short_rule(trial.traits, costs, weight, decision.actions)
    # The other folds' models have seen a row's outcome, so it is tested by its own fold's rule.
    for own in trial.by_fold() if trial.folds is not None else ():
        traits = [trait.take(own) for trait in trial.traits]
        actions[own] = short_rule(traits, costs[own], weight[own], decision.actions)[1]
    actions = ledger.where_allowed(actions)

    # A rule that takes more places than the model does is charged for them.
    charges = np.broadcast_to(charges, charged.shape)
    dearer = ledger.paid(actions) - ledger.paid(decision.choice)
    dearer += charges[rows, actions] - charges[rows, decision.choice]
    return ShortRule(lines, ledger.sample.interval(dearer))


def _hidden_causes(
    ledger: ActionLedger, taken: np.ndarray, constant: str, saving: Interval, over_done: Interval
) -> dict[str, float]:
    """The robustness value of each saving (Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis).

    A hidden cause that explains the share r of what is left of both the action and the outcome can
    bias an estimate by at most S · r / √(1 − r), where S is its corrections' root mean square.
    """
    trial, rows = ledger.trial, np.arange(len(taken))
    corrections = trial.corrections
    own = np.where(taken >= 0, corrections[rows, taken], 0.0)
    rivals = {AS_DONE: (over_done, own)}
    if (actions := ledger.constants().get(constant)) is not None:
        rivals = {f"always {constant}": (saving, own - corrections[rows, actions]), **rivals}
    found = {}
    for name, (interval, apart) in rivals.items():
        if interval.low > 0 and (square := ledger.sample.mean(apart**2)):
            ratio = interval.value**2 / square
            found[name] = float(np.sqrt(ratio**2 + 4 * ratio) - ratio) / 2
    return found


def _groups(trial: ActionTrial, decided: tuple[ActionLedger, np.ndarray] | None) -> list[Group]:
    observed = np.where(trial.known > 0, trial.observed, 0.0)
    observed = trial.expected + trial.known * (observed - trial.expected)
    return [
        group
        for name, split in trial.protected.items()
        for group in groups(name, split, trial.sample, observed, trial.expected, decided)
    ]
