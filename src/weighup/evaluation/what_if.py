"""How the decisions and their savings depend on the capacities and on the costs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from weighup.decisions.capacity import assign
from weighup.decisions.decide import Decision, choose
from weighup.distributions.base import Distribution
from weighup.evaluation.rules import Ledger

#: A rule has changed when this share of its decisions has, or its quantities by this much.
CHANGE = 0.05

_FACTORS = np.array([1.1, 1.25, 1.5, 2, 3, 5, 10])
_MOST_ENTRIES = 12


@dataclass(frozen=True)
class CapacityCurve:
    """The saving per case if at most each share of the cases could get the action."""

    action: str
    limit: float | None
    shares: list[float]
    savings: list[float]


@dataclass(frozen=True)
class Leeway:
    """The factors by which one cost can be too high or too low before the rule changes."""

    cost: str
    stated: str
    lowest: float
    highest: float


def capacity_curves(ledger: Ledger, decision: Decision, baseline: float) -> list[CapacityCurve]:
    """For each limited action, or else for each action that is taken, bar the commonest."""
    costs, rows = ledger.cases.costs, len(ledger.y)
    limits = costs.limits(rows)
    wanted = np.bincount(decision.costs.argmin(axis=1), minlength=len(costs.actions))
    places = [
        a
        for a, name in enumerate(costs.actions)
        if (name in costs.capacity if costs.capacity else wanted[a] and a != wanted.argmax())
    ]
    curves = []
    for place in places[:3]:
        own = limits[place]
        others = sum(
            rows if limit is None else limit for a, limit in enumerate(limits) if a != place
        )
        most = min(rows, max(min(1.2 * wanted[place], 4 * (own or rows)), 1.5 * (own or 0), 10))
        counts = np.unique(
            [
                *np.linspace(max(rows - others, 0), most, 13).astype(int),
                *([] if own is None else [min(own, rows)]),
            ]
        )
        chosen = (
            assign(decision.costs, [*limits[:place], int(count), *limits[place + 1 :]])[0]
            for count in counts
        )
        savings = [baseline - ledger.sample.mean(ledger.paid(choice)) for choice in chosen]
        curves.append(
            CapacityCurve(
                decision.actions[place],
                None if own is None else min(own / rows, 1),
                (counts / rows).tolist(),
                savings,
            )
        )
    return curves


def leeways(ledger: Ledger, belief: Distribution, decision: Decision) -> list[Leeway]:
    cases, costs = ledger.cases, ledger.cases.costs
    if costs.quantity:
        under, over = cases.rates()

        def moved(factor: float) -> float:
            level = (factor * under / (factor * under + over)).clip(1e-9, 1 - 1e-9)
            return np.abs(belief.quantile(level) - decision.action).sum() / max(
                np.abs(decision.action).sum(), 1e-300
            )

        return [
            _leeway("a unit too low", costs.quantity["under"], moved),
            _leeway("a unit too high", costs.quantity["over"], lambda factor: moved(1 / factor)),
        ]
    parts = []  # an entry's name and text, its action, and its part of that action's expected cost
    by_class = None if cases.labels is None else cases.by_class() * belief.mean()
    for a, (action, given) in enumerate(costs.actions.items()):
        if by_class is not None and cases.labels is not None and isinstance(given, dict):
            parts += [
                (f"{action}, when {label}", cases.formulas[a][k].text, a, by_class[a, :, k])
                for k, label in enumerate(cases.labels)
            ]
        else:
            parts.append((action, given, a, decision.costs[:, a]))

    def changed(action: int, part: np.ndarray) -> Callable[[float], float]:
        def share(factor: float) -> float:
            expected = decision.costs.copy()
            expected[:, action] += (factor - 1) * part
            return ledger.sample.mean(choose(expected, costs)[0] != decision.choice)

        return share

    parts = sorted(
        (part for part in parts if part[3].any()), key=lambda part: -np.abs(part[3]).sum()
    )
    return [
        _leeway(name, stated, changed(action, part))
        for name, stated, action, part in parts[:_MOST_ENTRIES]
    ]


def _leeway(name: str, stated: float | str, change: Callable[[float], float]) -> Leeway:
    def furthest(factors: np.ndarray) -> float:
        last, before = 1.0, 0.0
        for factor in factors:
            if (now := change(factor)) > CHANGE:
                return float(last * (factor / last) ** ((CHANGE - before) / (now - before)))
            last, before = factor, now
        return float(last)

    return Leeway(name, str(stated).removesuffix(".0"), furthest(1 / _FACTORS), furthest(_FACTORS))
