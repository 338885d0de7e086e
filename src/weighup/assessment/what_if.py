"""How the decisions and their savings depend on the capacities and on the costs."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from weighup.assessment.rules import Ledger
from weighup.decisions.allocation import allocate, cheapest, make_offers
from weighup.decisions.decide import Decision, best_quantity
from weighup.distributions.base import Distribution, Numeric

#: A wrong cost is harmless while it loses less than this share of the saving.
HARMLESS = 0.05

_FACTORS = np.array([1.1, 1.25, 1.5, 2, 3, 5, 10])
_MOST_ENTRIES = 12
_MOST_CURVES = 3
_MOST_MOVING = 30_000  # cases that are dealt out again at each point of a curve

#: From the factor by which a cost is truly higher than stated, to the money lost per case.
Loss = Callable[[float], float]


@dataclass(frozen=True)
class CapacityCurve:
    """The saving per case if at most each share of the cases could get the action."""

    action: str
    limit: float | None
    shares: list[float]
    savings: list[float]


@dataclass(frozen=True)
class Leeway:
    """What it costs to decide by a stated cost that is wrong, by the model's own chances.

    `lost_if_half` and `lost_if_double` are per case, against deciding by the true cost. While that
    is from `lowest` to `highest` times the stated one, the loss is `HARMLESS`. A model saved in
    format 1 has no losses, and its range is that in which 95% of the decisions stay the same.
    """

    cost: str
    stated: str
    lowest: float
    highest: float
    lost_if_half: float | None = None
    lost_if_double: float | None = None


def capacity_curves(
    ledger: Ledger, decision: Decision, baseline: float, is_one_batch: bool = True
) -> list[CapacityCurve]:
    """For each limited action, or else for each action that is taken, bar the commonest.

    One of a curve's points is the decision as it stands, so it passes through the quoted saving.
    Unless the cases are one batch, the ledger deals them out anew for each point.
    """
    cases = ledger.cases
    costs = ledger.cases.costs
    rows = len(ledger.y)
    limits = cases.limits()
    unlimited = cheapest(make_offers(decision.costs, cases)[0])
    wanted = np.bincount(unlimited[unlimited >= 0], minlength=len(costs.actions))
    if costs.capacity:
        places = [a for a, limit in enumerate(limits) if limit is not None]
    else:
        places = [a for a, count in enumerate(wanted) if count and a != wanted.argmax()]
    saving = baseline - ledger.sample.mean(ledger.paid(decision.choice))
    curves = []
    for place in places[:_MOST_CURVES]:
        counts = _counts_to_try(limits, place, wanted[place], rows)
        own = limits[place]
        if is_one_batch:
            cost_at = _cost_by_capacity(ledger, decision, unlimited, place)
        else:
            cost_at = cache(partial(_cost_with_limit, ledger, decision, place))
        cost_now = cost_at(int(wanted[place]) if own is None else min(own, rows))
        savings = [saving + cost_now - cost_at(count) for count in counts]
        limit = None if own is None else min(own / rows, 1)
        shares = [count / rows for count in counts]
        curves.append(CapacityCurve(decision.actions[place], limit, shares, savings))
    return curves


def _cost_with_limit(ledger: Ledger, decision: Decision, place: int, count: int) -> float:
    limited = replace(ledger, cases=ledger.cases.with_limit(decision.actions[place], count))
    return ledger.sample.mean(ledger.paid(limited.allocate(decision.costs)))


def _cost_by_capacity(
    ledger: Ledger, decision: Decision, unlimited: np.ndarray, place: int
) -> Callable[[int], float]:
    """The cost per case, up to a constant, if a given number could get the action at `place`.

    Only the cases whose `unlimited` choice has a limit can move, and a sample stands for them if
    they are very many. A limit per period or per column needs all the cases.
    """
    cases, rows, share = ledger.cases, np.arange(len(ledger.y)), 1.0
    if not cases.groups:
        named = zip(decision.actions, cases.limits(), strict=True)
        limits = {action: limit for action, limit in named if limit is not None}
        rows = rows[np.isin(unlimited, [place, *map(decision.actions.index, limits)])]
        if len(rows) > _MOST_MOVING:
            share = _MOST_MOVING / len(rows)
            rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_MOVING, replace=False))
        cases = replace(cases.take(rows), costs=replace(cases.costs, capacity=limits))
        cases = cases.for_share(share)
    expected, prices = decision.costs[rows], ledger.price_list(rows)
    weight = ledger.sample.weight[rows] / ledger.sample.weight.sum() / share

    @cache
    def cost_at(count: int) -> float:
        limited = cases.with_limit(decision.actions[place], math.ceil(count * share))
        choice = allocate(expected, limited).choice
        return float(weight @ prices[np.arange(len(rows)), choice])

    return cost_at


def _counts_to_try(limits: list[int | None], place: int, wanted: int, rows: int) -> list[int]:
    """From the least capacity that leaves every case an action, to more than is of any use."""
    own = limits[place]
    others = sum(rows if limit is None else limit for a, limit in enumerate(limits) if a != place)
    most = max(min(1.2 * wanted, 4 * (own or rows)), 1.5 * (own or 0), 10)
    counts = np.linspace(max(rows - others, 0), min(most, rows), 13).astype(int).tolist()
    return sorted({*counts, int(wanted) if own is None else min(own, rows)})


def leeways(
    ledger: Ledger, belief: Distribution, decision: Decision, saving: float
) -> list[Leeway]:
    """For the largest entries of the costs. `saving` is the quoted one."""
    if ledger.cases.costs.quantity:
        assert isinstance(belief, Numeric)
        losses = _losses_of_quantity(ledger, belief, decision)
    else:
        losses = _losses_of_actions(ledger, belief, decision)
    harmless = HARMLESS * max(saving, 0)
    results = []
    for name, stated, loss in losses:
        loss = cache(loss)
        lowest = _furthest(loss, 1 / _FACTORS, harmless)
        highest = _furthest(loss, _FACTORS, harmless)
        text = str(stated).removesuffix(".0")
        results.append(Leeway(name, text, lowest, highest, loss(0.5), loss(2.0)))
    return results


def _losses_of_quantity(
    ledger: Ledger, belief: Numeric, decision: Decision
) -> list[tuple[str, object, Loss]]:
    stated_under, stated_over = ledger.cases.rates()
    taken = best_quantity(belief, ledger.cases)
    shortfall = belief.excess(taken)

    def loss(under: np.ndarray, over: np.ndarray) -> float:
        best = belief.quantile((under / (under + over)).clip(1e-9, 1 - 1e-9))
        # A quantity's expected cost is (under + over) · shortfall + over · (quantity − mean).
        more = (under + over) * (shortfall - belief.excess(best)) + over * (taken - best)
        return max(ledger.sample.mean(np.where(decision.withheld, 0, more)), 0.0)

    given = ledger.cases.costs.quantity
    return [
        ("a unit too low", given["under"], lambda f: loss(f * stated_under, stated_over)),
        ("a unit too high", given["over"], lambda f: loss(stated_under, f * stated_over)),
    ]


def _losses_of_actions(
    ledger: Ledger, belief: Distribution, decision: Decision
) -> list[tuple[str, object, Loss]]:
    cases = ledger.cases
    costs = ledger.cases.costs
    rows = np.arange(len(ledger.y))
    # An entry's name and text, its action, and its part of that action's expected cost.
    entries: list[tuple[str, object, int, np.ndarray]] = []
    for a, (action, given) in enumerate(costs.actions.items()):
        if cases.labels is not None and isinstance(given, dict):
            parts = ledger.by_class[a] * belief.mean()
            largest = np.argsort(-np.abs(parts).sum(axis=0), kind="stable")[:_MOST_ENTRIES]
            for k in sorted(largest):
                name = f"{action}, when {cases.labels[k]}"
                entries.append((name, cases.formulas[a][k].text, a, parts[:, k].copy()))
        else:
            entries.append((action, given, a, decision.costs[:, a]))
    entries = [entry for entry in entries if entry[3].any()]
    entries.sort(key=lambda entry: -np.abs(entry[3]).sum())

    def loss_of(action: int, part: np.ndarray) -> Loss:
        def loss(factor: float) -> float:
            expected = decision.costs.copy()
            expected[:, action] += (factor - 1) * part
            best = allocate(expected, cases).choice
            more = expected[rows, decision.choice] - expected[rows, best]
            weighed = (decision.weighed().choice >= 0) & (best >= 0)
            return max(ledger.sample.mean(np.where(weighed, more, 0)), 0.0)

        return loss

    return [(name, stated, loss_of(a, part)) for name, stated, a, part in entries[:_MOST_ENTRIES]]


def _furthest(loss: Loss, factors: np.ndarray, harmless: float) -> float:
    """Where the loss passes what is harmless. It grows about as the square of the error."""
    steps = [1.0, *factors.tolist()]
    beyond = bisect_right(steps, harmless, lo=1, key=loss)
    if beyond == len(steps):
        return steps[-1]
    last, factor = steps[beyond - 1 : beyond + 1]
    before = loss(last) ** 0.5 if beyond > 1 else 0.0
    part = (harmless**0.5 - before) / (loss(factor) ** 0.5 - before)
    return last * (factor / last) ** part
