"""How a policy would have fared on held-out cases, if its action changes the outcome."""

from dataclasses import replace

import numpy as np

from weighup.assessment import action_findings
from weighup.assessment.accuracy import accuracy
from weighup.assessment.action_figures import ActionFigures, Overlap, Responders, ShortRule
from weighup.assessment.action_trial import ActionLedger, ActionTrial
from weighup.assessment.assessment import Assessment
from weighup.assessment.groups import Group, groups
from weighup.assessment.intervals import Interval
from weighup.assessment.rule_wording import undecided_notes
from weighup.assessment.short_rule import distinctive, short_rule
from weighup.assessment.what_if import CapacityCurve, capacity_curves
from weighup.decisions.allocation import Together, make_offers
from weighup.decisions.budget import total_used
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import Decision, decide_cases, expected_costs, within_budget
from weighup.errors import InputError
from weighup.wording import percent

AS_DONE = "what was really done"
_CURRENT = "the current rule"
_MOST_LISTED = 7  # steps of a range
_MOST_RESPONDERS = 4
_LEAST_COMPARED = 0.25  # the share of the cases that could have got both, for an average effect
_FIFTHS = 5
_FEWEST_IN_A_FIFTH = 40
_DEALT_ROWS = 20_000  # at least, when weighted rows compete for a capacity or a budget


def assess_actions(trial: ActionTrial, column: str, subject: str, assignment: str) -> Assessment:
    """`column` holds the actions. For `subject` and `assignment`, see `ActionFigures`."""
    labels = getattr(trial.as_done, "labels", None)
    seen = np.flatnonzero(trial.known > 0)
    sample = replace(trial.sample, weight=trial.sample.weight * trial.known).take(seen)
    listed = _listed(trial)
    figures = ActionFigures(
        column,
        subject,
        assignment,
        is_number=trial.numbers is not None,
        average_effects=_average_effects(trial, listed),
        overlap=_overlap(trial, listed),
        responders=_responders(trial, listed),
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


def _listed(trial: ActionTrial) -> list[int]:
    """The actions that get a line of their own: of a range, a few that most cases could get."""
    places = np.arange(len(trial.belief.actions))
    if trial.cases is None or not trial.cases.costs.is_range:
        return places.tolist()
    shares = trial.tried.mean(axis=0)
    places = places[shares >= shares.max() / 10]
    return np.unique(places[np.linspace(0, len(places) - 1, _MOST_LISTED, dtype=int)]).tolist()


def _difference(trial: ActionTrial, place: int, rival: int, of: np.ndarray) -> np.ndarray:
    """`of` under one action less under another. It is NaN for a row on which they cannot be
    compared, but a number that was not tried gives way to the nearest that was."""
    if trial.numbers is None:
        both = trial.tried[:, place] & trial.tried[:, rival]
        return np.where(both, of[:, place] - of[:, rival], np.nan)
    rows = np.arange(len(of))
    own, other = (
        trial.nearest(np.full(len(rows), each), trial.tried, np.empty(0)) for each in (place, rival)
    )
    return np.where(trial.tried.any(axis=1), of[rows, own] - of[rows, other], np.nan)


def _average_effects(trial: ActionTrial, listed: list[int]) -> dict[str, Interval]:
    return {trial.belief.actions[a]: _average_effect(trial, a, listed[0]) for a in listed}


def _average_effect(trial: ActionTrial, place: int, rival: int) -> Interval:
    """For the cases like which none got one of two named actions, it is the model's guess. The
    interval then also reaches as far as if their effect were that of the other cases."""
    compared = _difference(trial, place, rival, trial.outcomes)
    rows = np.flatnonzero(~np.isnan(compared))
    if place == rival:
        return Interval(0.0, 0.0, 0.0)
    if len(rows) < max(_LEAST_COMPARED * len(compared), 2):
        return Interval(np.nan, -np.inf, np.inf)
    # An average over the cases of the log is not a forecast for its next period.
    sample = replace(trial.sample, periods=None)
    known = sample.take(rows).interval(compared[rows])
    if len(rows) == len(compared) or trial.numbers is not None:
        return known
    whole = sample.interval(trial.outcomes[:, place] - trial.outcomes[:, rival])
    return Interval(whole.value, min(whole.low, known.low), max(whole.high, known.high))


def _overlap(trial: ActionTrial, listed: list[int]) -> list[Overlap]:
    taken, mean = trial.taken, trial.sample.mean
    if trial.numbers is not None:
        is_listed = np.isin(np.arange(len(trial.numbers)), listed)
        taken = trial.nearest(taken, is_listed, np.empty(0))
    return [
        Overlap(trial.belief.actions[place], mean(taken == place), mean(trial.tried[:, place]))
        for place in listed
    ]


def _responders(trial: ActionTrial, listed: list[int]) -> list[Responders]:
    names = trial.belief.actions
    pairs = [(place, trial.passive) for place in listed if place != trial.passive]
    if trial.numbers is not None:
        ordered = sorted(listed, key=trial.numbers.__getitem__)
        quarter = (len(ordered) - 1) // 4
        pairs = [(ordered[-1 - quarter], ordered[quarter])] if len(ordered) > 1 else []
    found = []
    for place, rival in pairs[:_MOST_RESPONDERS]:
        foreseen = _difference(trial, place, rival, trial.foreseen)
        rows = np.flatnonzero(~np.isnan(foreseen))
        # The folds' constants differ a little, which is no difference between cases.
        if len(rows) < _FIFTHS * _FEWEST_IN_A_FIFTH or _distinct(foreseen[rows]) <= _FIFTHS:
            continue
        direction = -1 if foreseen[rows].mean() < 0 else 1
        fifths = np.array_split(
            rows[np.argsort(direction * foreseen[rows], kind="stable")], _FIFTHS
        )
        measured = _difference(trial, place, rival, trial.outcomes)
        sample = replace(trial.sample, periods=None)
        traits = [trait.take(rows) for trait in trial.traits]
        found.append(
            Responders(
                names[place],
                names[rival],
                [sample.take(own).mean(foreseen[own]) for own in fifths],
                [sample.take(own).interval(measured[own]) for own in fifths],
                distinctive(traits, np.isin(rows, fifths[-1])),
            )
        )
    return found


def _distinct(values: np.ndarray) -> int:
    return len(np.unique((values / (np.abs(values).max() or 1)).round(6)))


def priced_rows(trial: ActionTrial) -> ActionTrial:
    """The rows on which costs can be compared, with only the tested actions allowed.

    A capacity or a budget counts cases, so weighted rows are dealt out in proportion to weight.
    """
    assert trial.paid is not None
    cases = replace(_cases_of(trial), untried=~trial.tried)
    allowed = cases.forbidden == 0
    is_known = np.isfinite(trial.costs + expected_costs(trial.belief, cases)) | ~allowed
    usable = is_known.all(axis=1) & allowed.any(axis=1) & np.isfinite(trial.paid)
    if not usable.any():
        raise InputError(
            "No row has an action that is allowed, was tried on cases like it, and has a cost that "
            "can be computed. Check the actions on offer, and the columns that the formulas read."
        )
    trial = replace(trial, cases=cases)
    if not usable.all():
        trial = replace(trial, cases=cases.for_share(usable.mean())).take(np.flatnonzero(usable))
    weight, costs = trial.sample.weight, _cases_of(trial).costs
    if not (costs.capacity or costs.budget) or (weight == 1).all():
        return trial
    total, most = weight.sum(), max(_DEALT_ROWS, 2 * len(weight))
    count = int(total) if (weight % 1 == 0).all() and total <= most else most
    trial = replace(trial, cases=_cases_of(trial).weighted(weight).for_share(count / total))
    dealt = trial.take(np.searchsorted(weight.cumsum(), (np.arange(count) + 0.5) * total / count))
    return replace(dealt, sample=replace(dealt.sample, weight=np.ones(count)))


def _cases_of(trial: ActionTrial) -> CaseCosts:
    assert trial.cases is not None
    return trial.cases


def _with_money(result: Assessment, whole: ActionTrial, listed: list[int]) -> Assessment:
    trial = priced_rows(whole)
    cases, sample = _cases_of(trial), trial.sample
    assert trial.paid is not None
    assert result.of_actions is not None
    decision = decide_cases(trial.belief, cases, explain=False)
    uses = None
    if cases.costs.budget:
        uses = np.nan_to_num(expected_costs(trial.belief, cases.of_budget()))
    ledger = ActionLedger(cases, trial.y, sample, trial.focus, trial, decision.costs, uses)
    taken = decision.choice
    paid = ledger.paid(taken)
    constant, constant_paid = ledger.best_constant()
    baseline = sample.mean(constant_paid)
    saving = sample.interval(constant_paid - paid)

    model = ledger.rule("model", "weighup", taken)
    rules = [
        model,
        replace(model, kind="current", name=AS_DONE, cost_per_case=sample.mean(trial.paid)),
    ]
    saving_over = {AS_DONE: sample.interval(trial.paid - paid)}
    if trial.current is not None:
        current = ledger.where_allowed(trial.current.astype(np.intp))
        rules.append(ledger.rule("current", _CURRENT, current))
        saving_over[_CURRENT] = sample.interval(ledger.paid(current) - paid)
    constants = ledger.constants()
    for place, (rule, name) in enumerate(zip(ledger.constant_rules(), constants, strict=True)):
        if place in listed or name == constant:
            rules.append(rule)
            if rule.kind == "constant":
                saving_over[rule.name] = sample.interval(ledger.paid(constants[name]) - paid)

    figures = replace(
        result.of_actions,
        short_rule=_short_rule(ledger, decision),
        hidden_cause=_hidden_causes(ledger, taken, constant, saving, saving_over[AS_DONE]),
    )
    if uses is not None:
        figures = _with_budget(figures, ledger, decision, baseline)
    shown = listed if cases.costs.is_range else range(len(decision.actions))
    nearest = taken
    if cases.costs.is_range:
        is_listed = np.isin(np.arange(len(decision.actions)), listed)
        nearest = np.where(taken < 0, -1, trial.nearest(taken, is_listed, np.empty(0)))
    return replace(
        result,
        of_actions=figures,
        notes=[*_untested(whole), *undecided_notes(decision, cases)],
        rows_without_cost=max(len(whole.y) - len(trial.y), 0),
        groups=_groups(trial, (ledger, taken)),
        cost_per_case=sample.mean(paid),
        best_constant=constant,
        best_constant_cost=baseline,
        saving_per_case=saving,
        saving_over_current=saving_over.get(_CURRENT, saving_over[AS_DONE]),
        saving_over=saving_over,
        rules=rules,
        actions={decision.actions[a]: {"all": sample.mean(nearest == a)} for a in shown},
        capacity_value=decision.capacity_value,
        capacity_curves=_gain_curves(ledger, decision, baseline),
    )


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
    for fold in np.unique(trial.folds) if trial.folds is not None else ():
        own = np.flatnonzero(trial.folds == fold)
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


def _gain_curves(ledger: ActionLedger, decision: Decision, baseline: float) -> list[CapacityCurve]:
    """The saving against each capacity or, without any, against the share that gets an action."""
    cases, trial = ledger.cases, ledger.trial
    if cases.costs.budget or (trial.numbers is not None and not cases.costs.capacity):
        return []
    if cases.costs.capacity:
        return capacity_curves(ledger, decision, baseline)
    rows = np.arange(len(ledger.y))
    offers = make_offers(decision.costs, cases)[0]
    idle = ledger.constants()[decision.actions[trial.passive]]
    active = np.where(np.arange(offers.shape[1]) == trial.passive, np.inf, offers)
    can_move = np.isfinite(active).any(axis=1) & (idle == trial.passive) & ~decision.withheld
    movers = np.random.default_rng(0).permutation(rows[can_move])  # so that ties are in no order
    gains = offers[movers, trial.passive] - active[movers].min(axis=1)
    movers = movers[np.argsort(-gains, kind="stable")]

    untreated = np.where(can_move, trial.passive, decision.choice)
    steps = ledger.paid(untreated) - ledger.paid(
        np.where(can_move, active.argmin(axis=1), untreated)
    )
    weight = ledger.sample.weight / ledger.sample.weight.sum()
    start = baseline - weight @ ledger.paid(untreated)
    savings = start + np.append(0, np.cumsum((weight * steps)[movers]))
    shares = weight @ (untreated != trial.passive) + np.append(0, np.cumsum(weight[movers]))
    chosen = np.count_nonzero(decision.choice[movers] != trial.passive)
    points = np.unique([*np.linspace(0, len(movers), 21, dtype=int), chosen])
    others = [name for place, name in enumerate(decision.actions) if place != trial.passive]
    name = others[0] if len(others) == 1 else f"anything but {decision.actions[trial.passive]}"
    return [CapacityCurve(name, None, shares[points].tolist(), savings[points].tolist())]


def _with_budget(
    figures: ActionFigures, ledger: ActionLedger, decision: Decision, baseline: float
) -> ActionFigures:
    cases, uses = ledger.cases, ledger.uses
    assert uses is not None
    assert cases.costs.allowance is not None
    offers = make_offers(decision.costs, cases)[0]
    rationing = Together(cases.costs)
    least, most = (
        total_used(uses, rationing.choose(charged, cases.groups).choice) / cases.rows
        for charged in (np.where(np.isfinite(offers), uses, np.inf), offers)
    )
    own = cases.costs.allowance.for_cases(cases.rows) / cases.rows
    points = {own: baseline - ledger.sample.mean(ledger.paid(decision.choice))}
    for budget in np.linspace(least, max(1.1 * most, 1.1 * own), 9)[1:].tolist():
        costs = replace(
            cases.costs, budget=cases.costs.budget | {"total": max(budget, 0) * cases.rows}
        )
        choice = within_budget(rationing, offers, uses, replace(cases, costs=costs))[0].choice
        points.setdefault(budget, baseline - ledger.sample.mean(ledger.paid(choice)))
    budgets = sorted(points)
    return replace(
        figures,
        budget_value=decision.budget_value,
        budget_limit=own,
        budget_used=total_used(uses, decision.choice) / cases.rows,
        budgets=budgets,
        budget_savings=[points[budget] for budget in budgets],
    )


def _groups(trial: ActionTrial, decided: tuple[ActionLedger, np.ndarray] | None) -> list[Group]:
    observed = np.where(trial.known > 0, trial.observed, 0.0)
    observed = trial.expected + trial.known * (observed - trial.expected)
    return [
        group
        for name, split in trial.protected.items()
        for group in groups(name, split, trial.sample, observed, trial.expected, decided)
    ]
