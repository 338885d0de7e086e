"""How a model's beliefs and decisions fared on cases whose outcomes it had not seen."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, replace
from typing import TypeVar

import numpy as np

from weighup.assessment import findings
from weighup.assessment.accuracy import accuracy
from weighup.assessment.action_trial import ActionTrial
from weighup.assessment.budget_figures import budget_figures
from weighup.assessment.censoring import SurvivalCurves
from weighup.assessment.figures import Figures
from weighup.assessment.groups import Group, groups
from weighup.assessment.intervals import Interval, Sample
from weighup.assessment.rule_wording import rule_in_words, undecided_notes
from weighup.assessment.rules import RANDOM_PLACES, Ledger, Rule, expected_uses
from weighup.assessment.what_if import Leeway, capacity_curves, leeways
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import Decision, best_quantity, decide_cases, expected_costs
from weighup.distributions.base import Distribution
from weighup.errors import InputError
from weighup.flags import for_caller

#: The cases on which wrong costs are tried. Actions need enough to hold a rare outcome.
_LEEWAY_ROWS, _LEEWAY_QUANTITIES = 40_000, 5_000
_CURRENT = "the current rule"
_DEALT_ROWS = 20_000  # at least, when weighted rows compete for a capacity or a budget

AnyTrial = TypeVar("AnyTrial", "Trial", ActionTrial)


@dataclass(frozen=True, repr=False)
class Assessment(Figures):
    """The `Figures` of a test, which print as `weighup evaluate` prints them."""

    def __repr__(self) -> str:
        return for_caller("\n".join(findings.in_full(self)))


@dataclass(frozen=True, eq=False)
class Trial:
    """Held-out cases. `simple` is the readable model's belief, `current` the user's own actions,
    and `protected` each protected column's groups."""

    target: str
    focus: int
    belief: Distribution
    y: np.ndarray
    sample: Sample
    cases: CaseCosts | None = None
    simple: Distribution | None = None
    current: np.ndarray | None = None
    protected: dict[str, tuple[np.ndarray, list[str]]] = field(default_factory=dict)
    #: What the outcome adds to the assessment.
    notes: list[str] = field(default_factory=list)
    curves: SurvivalCurves | None = None

    def take(self, rows: np.ndarray) -> "Trial":
        return Trial(
            self.target,
            self.focus,
            self.belief[rows],
            self.y[rows],
            self.sample.take(rows),
            self.cases and self.cases.take(rows),
            None if self.simple is None else self.simple[rows],
            None if self.current is None else self.current[rows],
            {name: (positions[rows], names) for name, (positions, names) in self.protected.items()},
            self.notes,
            self.curves,
        )

    def ledger(self) -> Ledger:
        assert self.cases is not None
        uses = expected_uses(self.belief, self.cases)
        return Ledger(self.cases, self.y, self.sample, self.focus, uses=uses)


def assess(trial: Trial) -> Assessment:
    if not trial.sample.weight.all():  # others stand in for the rows whose outcome is not known yet
        trial = trial.take(np.flatnonzero(trial.sample.weight))
    labels = getattr(trial.belief, "labels", None)
    focus = None if labels is None else str(labels[trial.focus])
    result = Assessment(
        trial.target,
        focus,
        len(trial.y),
        accuracy(trial.belief, trial.y, trial.sample, trial.focus),
        notes=trial.notes,
        curves=trial.curves,
    )
    if trial.cases is None:
        return replace(result, groups=_groups(trial, None))
    usable = _computable(trial)
    trial = trial if usable.all() else trial.take(np.flatnonzero(usable))
    dealt = evenly_weighted(trial)
    result = _with_money(replace(result, rows_without_cost=int((~usable).sum())), dealt)
    if dealt is trial or (trial.sample.weight % 1 == 0).all():
        return result
    share = len(trial.y) / len(dealt.y)  # weights that count no cases must not swell the groups
    return replace(result, groups=[replace(g, rows=round(g.rows * share)) for g in result.groups])


def with_known_costs(trial: Trial) -> Trial:
    """The cases on which money is counted, as they compete for any capacity."""
    usable = _computable(trial)
    return evenly_weighted(trial if usable.all() else trial.take(np.flatnonzero(usable)))


def _computable(trial: Trial) -> np.ndarray:
    assert trial.cases is not None
    if trial.cases.costs.quantity:
        usable = np.isfinite(best_quantity(trial.belief, trial.cases))
    else:
        both = expected_costs(trial.belief, trial.cases) + trial.cases.realised(trial.y)
        usable = np.isfinite(both).all(axis=1)
    if not usable.any():
        raise InputError(
            "No row has a cost that can be computed. Check the columns that the formulas read."
        )
    return usable


def evenly_weighted(trial: AnyTrial) -> AnyTrial:
    """A capacity or a budget counts cases, so weighted rows are dealt out in proportion."""
    assert trial.cases is not None
    weight, costs = trial.sample.weight, trial.cases.costs
    if not costs.is_limited or (weight == 1).all():
        return trial
    total, most = weight.sum(), max(_DEALT_ROWS, 2 * len(weight))
    count = int(total) if (weight % 1 == 0).all() and total <= most else most
    trial = replace(trial, cases=trial.cases.weighted(weight))
    dealt = trial.take(np.searchsorted(weight.cumsum(), (np.arange(count) + 0.5) * total / count))
    assert dealt.cases is not None
    cases = replace(dealt.cases, costs=costs.for_sample(count / total))
    return replace(dealt, sample=replace(dealt.sample, weight=np.ones(count)), cases=cases)


def _with_money(result: Assessment, trial: Trial) -> Assessment:
    ledger, sample = trial.ledger(), trial.sample
    decision = decide_cases(trial.belief, ledger.cases, explain=False)
    taken = ledger.actions(decision)
    paid = ledger.paid(taken)
    unavoidable = _with_foresight(ledger)

    def saving_on(their_paid: np.ndarray, theirs: np.ndarray | None) -> Interval:
        foreseen = ledger.foreseen(trial.belief, taken, theirs)
        return sample.saving(their_paid - paid, their_paid - unavoidable, foreseen)

    constants = ledger.constants()
    constant, constant_paid = ledger.baseline()
    baseline = sample.mean(constant_paid)
    saving = saving_on(constant_paid, constants.get(constant))
    share = None
    if baseline > 0 and min(paid.min(), constant_paid.min()) >= 0:
        share = Interval(*(min(end / baseline, 1.0) for end in astuple(saving)))

    rules, saving_over = [ledger.rule("model", "weighup", taken)], {}
    for kind, name, actions in _rivals(trial, ledger):
        rules.append(ledger.rule(kind, name, actions))
        saving_over[name] = saving_on(ledger.paid(actions), actions)
    if constant == RANDOM_PLACES:
        rules.append(Rule("random", constant, baseline))
        saving_over[constant] = saving
    for rule, (name, actions) in zip(ledger.constant_rules(), constants.items(), strict=True):
        rules.append(rule)
        if rule.kind == "constant":
            is_best = name == constant
            saving_over[rule.name] = saving if is_best else saving_on(ledger.paid(actions), actions)

    result = replace(
        result,
        notes=[*result.notes, *undecided_notes(decision, ledger.cases)],
        groups=_groups(trial, (ledger, taken)),
        cost_per_case=sample.mean(paid),
        best_constant=constant,
        best_constant_cost=baseline,
        saving_per_case=saving,
        savings=share,
        saving_over_current=saving_over.get(_CURRENT),
        saving_over=saving_over,
        rules=rules,
        rule_in_words=rule_in_words(ledger.cases, trial.target, trial.focus, decision),
        actions=_action_shares(ledger, taken),
        capacity_value=decision.capacity_value,
    )
    if ledger.uses is not None:  # each point of the other figures would need its own price for it
        return replace(result, budget=budget_figures(ledger, decision, baseline))
    return replace(
        result,
        capacity_curves=capacity_curves(ledger, decision, baseline) if decision.actions else [],
        leeways=_leeways(trial, decision, saving.value),
    )


def _with_foresight(ledger: Ledger) -> np.ndarray:
    """What each case would have cost had its outcome been known. A quantity would be exact."""
    if ledger.cases.costs.quantity:
        return np.zeros(len(ledger.y))
    return ledger.least_possible()


def _rivals(trial: Trial, ledger: Ledger) -> Iterator[tuple[str, str, np.ndarray]]:
    """The other ways of deciding that look at the cases: each one's kind, name and actions."""
    if trial.simple is not None:
        yield "simple", "the additive model alone", ledger.decide(trial.simple)
    if trial.current is not None:
        yield "current", _CURRENT, trial.current
    yield "usual", *ledger.usual(trial.belief)


def _action_shares(ledger: Ledger, taken: np.ndarray) -> dict[str, dict[str, float]]:
    y, share = ledger.y, ledger.sample.mean
    if ledger.cases.costs.quantity:
        sides = {"too low": taken < y, "exact": taken == y, "too high": taken > y}
        return {name: {"all": share(side)} for name, side in sides.items() if side.any()}
    outcomes = {label: y == k for k, label in enumerate(ledger.cases.labels or [])} or {
        "all": np.ones(len(y), dtype=bool)
    }
    return {
        name: {label: share((taken == a) & rows) for label, rows in outcomes.items()}
        for a, name in enumerate(ledger.cases.costs.actions)
    }


def _leeways(trial: Trial, decision: Decision, saving: float) -> list[Leeway]:
    assert trial.cases is not None
    rows = len(trial.y)
    most = _LEEWAY_QUANTITIES if trial.cases.costs.quantity else _LEEWAY_ROWS
    if rows > most:
        chosen = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        cases = trial.cases.take(chosen).for_share(most / rows)
        trial = replace(trial.take(chosen), cases=cases)
        decision = decide_cases(trial.belief, cases, explain=False)
    return leeways(trial.ledger(), trial.belief, decision, saving)


def _groups(trial: Trial, decided: tuple[Ledger, np.ndarray] | None) -> list[Group]:
    if not trial.protected:
        return []
    outcomes, predictions = trial.y, trial.belief.mean()
    if predictions.ndim == 2:  # a chance for each class
        outcomes = trial.y == trial.focus
        predictions = predictions[:, trial.focus]
    return [
        group
        for name, split in trial.protected.items()
        for group in groups(name, split, trial.sample, outcomes, predictions, decided)
    ]
