"""What ways of deciding would have cost, on cases whose outcomes are known."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from weighup.assessment.intervals import Foreseen, Sample
from weighup.decisions.allocation import Together, allocate, cheapest, make_offers
from weighup.decisions.budget import total_used
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import Decision, decide_cases, expected_costs, within_budget
from weighup.distributions.base import Distribution
from weighup.numerics.order_statistics import weighted_quantiles

RANDOM_PLACES = "places filled at random"


@dataclass(frozen=True)
class Rule:
    """`kind` is "model", "constant", "infeasible", "usual", "current", "simple" or "random".

    With two outcomes, a positive is the one in focus. A false positive is a negative case that did
    not get the action best for negatives, and a false negative is a positive case that did.
    """

    kind: str
    name: str
    cost_per_case: float
    false_positive_rate: float | None = None
    false_negative_rate: float | None = None


def expected_uses(belief: Distribution, cases: CaseCosts) -> np.ndarray | None:
    """A ledger's `uses`. A case whose use is unknown is not decided, and uses nothing."""
    if not cases.costs.budget:
        return None
    return np.nan_to_num(expected_costs(belief, cases.of_budget()))


def allocate_batch(expected: np.ndarray, cases: CaseCosts, uses: np.ndarray | None) -> np.ndarray:
    """Each row's action, if the rows share the capacities and any budget."""
    if uses is None:
        return allocate(expected, cases).choice
    offers = make_offers(expected, cases)[0]
    return within_budget(Together(cases.costs), offers, uses, cases)[0].choice


@dataclass(frozen=True, eq=False)
class Ledger:
    """Cases whose costs and outcomes are all known. An action is its position, or a quantity.

    A case that is left without an action, at −1, is charged what the best constant action would
    have cost it. So withholding an action saves nothing.
    """

    cases: CaseCosts
    y: np.ndarray
    sample: Sample
    focus: int
    #: Under a budget, what each action is expected to use of it: (rows, actions).
    uses: np.ndarray | None = field(default=None, kw_only=True)

    @cached_property
    def _realised(self) -> np.ndarray:
        if self.cases.labels is None or self.cases.duration_names:
            return self.cases.realised(self.y)
        return self._under(self.y)

    def _under(self, classes: np.ndarray) -> np.ndarray:
        """Each action's cost, of shape (rows, actions), if the cases had these classes."""
        if self._shared_costs is not None:
            return self._shared_costs[:, classes.astype(np.intp)].T
        actions, _, count = self.by_class.shape
        places = self._rows * count + classes.astype(np.intp)
        return self.by_class.reshape(actions, -1).take(places, axis=1).T

    @cached_property
    def by_class(self) -> np.ndarray:
        """`CaseCosts.by_class`, which every comparison needs."""
        return self.cases.by_class()

    @property
    def _shared_costs(self) -> np.ndarray | None:
        """(actions, classes), if the rows have one table, which a reshape would copy to each."""
        return self.by_class[:, 0] if self.by_class.strides[1] == 0 and len(self.y) else None

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self.y))

    def paid(self, actions: np.ndarray) -> np.ndarray:
        """What each case cost."""
        if self.cases.costs.quantity:
            under, over = self.cases.rates()
            return np.maximum(under * (self.y - actions), over * (actions - self.y))
        if (actions < 0).any():
            return np.where(actions < 0, self.best_constant()[1], self._cost_of(actions))
        return self._cost_of(actions)

    def _cost_of(self, actions: np.ndarray) -> np.ndarray:
        """A constant leaves a case without an action only if no way of deciding has one for it."""
        if actions[0] >= 0 and (actions == actions[0]).all():
            return self._realised[:, int(actions[0])].copy()
        paid = self._realised[self._rows, actions.astype(np.intp, copy=False)]
        return np.where(actions < 0, 0.0, paid)

    def price_list(self, rows: np.ndarray) -> np.ndarray:
        """What each action would have cost these cases. A last column, at −1, is for no action."""
        return np.c_[self._realised[rows], self.best_constant()[1][rows]]

    def least_possible(self) -> np.ndarray:
        """What each case would have cost with its best allowed action."""
        least = np.where(self.cases.forbidden == 0, self._realised, np.inf).min(axis=1)
        return np.where(np.isfinite(least), least, 0.0)

    def actions(self, decision: Decision) -> np.ndarray:
        if not self.cases.costs.quantity:
            return decision.choice
        return self._or_constant(decision.action)

    def _or_constant(self, quantities: np.ndarray) -> np.ndarray:
        if not np.isnan(quantities).any():
            return quantities
        (constant,) = self.constants().values()
        return np.where(np.isnan(quantities), constant, quantities)

    def decide(self, belief: Distribution) -> np.ndarray:
        return self.actions(decide_cases(belief, self.cases, explain=False))

    def allocate(self, expected: np.ndarray) -> np.ndarray:
        """The actions that are cheapest by these costs, within the rules and every limit."""
        return allocate_batch(expected, self.cases, self.uses)

    def rule(
        self, kind: str, name: str, actions: np.ndarray, rows: np.ndarray | None = None
    ) -> Rule:
        """A rule's record on all the cases, or on those marked in `rows`."""
        weight = self.sample.weight * (True if rows is None else rows)
        rates: list[float | None] = [None, None]
        if self.cases.labels is not None and len(self.cases.labels) == 2:
            flagged = actions != self._for_negatives
            positive = self.y == self.focus
            sides = ((~positive, flagged), (positive, ~flagged))
            rates = [
                float(weight @ (side & wrong) / total) if (total := weight @ side) else None
                for side, wrong in sides
            ]
        return Rule(kind, name, float(weight @ self.paid(actions) / weight.sum()), *rates)

    @cached_property
    def _for_negatives(self) -> int:
        """Of actions that are alike for them, as to show and to hide may be, the one that is worst
        for positives."""
        totals = self.sample.weight @ self.by_class
        return int(np.lexsort((-totals[:, self.focus], totals[:, 1 - self.focus]))[0])

    def constants(self) -> dict[str, np.ndarray]:
        """Each action taken for every case, or the best single quantity.

        Where a rule does not allow it, a case gets the allowed action that is cheapest on average.
        If the capacities lack room for that, it gets one without a limit that uses least budget.
        """
        if self.cases.costs.quantity:
            under, over = (self.sample.weight * rate for rate in self.cases.rates())
            best = weighted_quantiles(
                self.y, under + over, np.array([under.sum() / (under + over).sum()])
            )[0]
            return {f"{best:,.6g}": np.full(len(self.y), best)}
        names = list(self.cases.costs.actions)
        if not self.cases.costs.forbid:
            return {name: np.full(len(self.y), place) for place, name in enumerate(names)}
        return self._constants_where_allowed

    @cached_property
    def _constants_where_allowed(self) -> dict[str, np.ndarray]:
        limits = np.array([np.inf if each is None else each for each in self.cases.limits()])
        allowed = (self.cases.forbidden == 0) & (limits > 0)
        unlimited = allowed & (limits >= len(self.y))
        if self.uses is not None:
            unlimited &= self.uses <= self.uses.min(1, where=allowed, initial=np.inf)[:, None]
        best = self._cheapest_of(allowed)
        safe = self._cheapest_of(np.where(unlimited.any(axis=1, keepdims=True), unlimited, allowed))

        constants = {}
        for place, name in enumerate(self.cases.costs.actions):
            is_denied = self.cases.forbidden[:, place] != 0
            fits = self.uses is None and self._have_room(np.where(is_denied, best, -1))
            constants[name] = np.where(is_denied, best if fits else safe, place)
        return constants

    def _have_room(self, actions: np.ndarray) -> bool:
        """Whether these actions keep within every capacity."""
        costs = self.cases.costs
        for place, (name, limit) in enumerate(zip(costs.actions, self.cases.limits(), strict=True)):
            takers = actions == place
            if groups := self.cases.groups.get(name):
                if (groups.counts(takers) > groups.rooms(costs.limit_of[name].count)).any():
                    return False
            elif limit is not None and takers.sum() > limit:
                return False
        return True

    def _cheapest_of(self, allowed: np.ndarray) -> np.ndarray:
        """For each case, the action that is cheapest over all the cases that allow the same."""
        packed = np.packbits(allowed, axis=1)
        kind = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
        totals = [np.bincount(kind, self.sample.weight * paid) for paid in self._realised.T]
        return cheapest(np.where(allowed, np.transpose(totals)[kind], np.inf))

    def _room_for(self) -> dict[str, float]:
        """For each constant, the share of the cases that want it for which it has capacity and
        budget."""
        if self.cases.costs.quantity:
            return dict.fromkeys(self.constants(), 1.0)
        wanted = (self.cases.forbidden == 0).sum(axis=0).tolist()
        room = {
            name: 1.0 if limit is None else limit / max(count, 1)
            for name, limit, count in zip(
                self.cases.costs.actions, self.cases.limits(), wanted, strict=True
            )
        }
        if self.uses is not None and (allowance := self.cases.costs.allowance):
            total = allowance.for_cases(len(self.y))
            for name, actions in self.constants().items():
                if (used := total_used(self.uses, actions)) > total * (1 + 1e-9):
                    room[name] = min(room[name], total / used)
        return room

    @property
    def _over_limit(self) -> str:
        costs = self.cases.costs
        if not costs.budget:
            return "over capacity"
        return "over capacity or budget" if costs.capacity else "over budget"

    def constant_rules(self) -> list[Rule]:
        room, rules = self._room_for(), []
        for name, actions in self.constants().items():
            words = f"always {name}"
            if name in self.cases.costs.forbid:
                words += " where allowed"
            if room[name] < 1:
                rules.append(self.rule("infeasible", f"{words} ({self._over_limit})", actions))
            else:
                rules.append(self.rule("constant", words, actions))
        return rules

    def best_constant(self) -> tuple[str, np.ndarray]:
        """The cheapest action that every case could get, and what each would then have cost.

        If the capacities leave none, it is the cheapest mix of actions, dealt out at random.
        """
        return self._best_constant

    @cached_property
    def _best_constant(self) -> tuple[str, np.ndarray]:
        cost_of = self.paid if self.cases.costs.quantity else self._cost_of
        paid = {name: cost_of(actions) for name, actions in self.constants().items()}
        ranked = sorted(paid, key=lambda name: self.sample.mean(paid[name]))
        room = self._room_for()
        for name in ranked:
            if room[name] >= 1:
                return name, paid[name]
        filled = np.diff(np.minimum(np.cumsum([0, *(room[name] for name in ranked)]), 1))
        return "a random mix", (filled / (filled.sum() or 1)) @ np.array([paid[n] for n in ranked])

    def baseline(self) -> tuple[str, np.ndarray]:
        """What savings are counted against: its name, and what each case would then have cost.

        It is the best constant. But the places of a capacity such as "3 per query" may earn
        something however they are filled, and that is not the model's doing.
        """
        name, paid = self.best_constant()
        if any(limit.column for limit in self.cases.costs.limit_of.values()):
            at_random = self._filled_at_random()
            if self.sample.mean(paid - at_random) > 1e-9 * self.sample.mean(np.abs(paid)):
                return RANDOM_PLACES, at_random
        return name, paid

    def _filled_at_random(self) -> np.ndarray:
        """Each case's expected cost, if the actions, the cheapest first, are dealt out by lot."""
        cases, costs, rows = self.cases, self.cases.costs, len(self.y)
        means = [self.sample.mean(self._cost_of(each)) for each in self.constants().values()]
        names, limits = list(costs.actions), cases.limits()
        budget = costs.allowance.for_cases(rows) if costs.allowance else np.inf
        left, paid = np.ones(rows), np.zeros(rows)  # `left` is the chance of no action yet
        for place in np.argsort(means, kind="stable"):
            chance = left * (cases.forbidden[:, place] == 0)
            if groups := cases.groups.get(names[place]):
                rooms = groups.rooms(costs.limit_of[names[place]].count)
                chance *= np.minimum(rooms / groups.counts(chance).clip(1e-12), 1)[groups.of_row]
            elif (limit := limits[place]) is not None:
                chance *= min(limit / max(chance.sum(), 1e-12), 1)
            if self.uses is not None and (used := chance @ self.uses[:, place]) > 0:
                chance *= min(budget / used, 1)
                budget -= min(used, budget)
            paid += chance * self._realised[:, place]
            left -= chance
        return paid + left * self.best_constant()[1]

    def foreseen(
        self, belief: Distribution, actions: np.ndarray, rival: np.ndarray | None
    ) -> Foreseen | None:
        """The saving over a rival's actions, had each class happened. None for a number."""
        if self.cases.labels is None or rival is None:
            return None
        theirs = self._under_each_class(rival)
        saved = theirs - self._under_each_class(actions)
        saved[(actions < 0) | (rival < 0)] = 0
        return Foreseen(saved, theirs, belief.mean())

    def _under_each_class(self, actions: np.ndarray) -> np.ndarray:
        """(rows, classes). One flat look-up is several times faster than indexing two axes."""
        if self._shared_costs is not None:
            return self._shared_costs.take(actions.astype(np.intp), axis=0)
        lines = self.by_class.reshape(-1, self.by_class.shape[2])
        return lines.take(actions.astype(np.intp) * len(self.y) + self._rows, axis=0)

    def usual(self, belief: Distribution) -> tuple[str, np.ndarray]:
        """Acting as if the likeliest outcome, or the mean, were certain."""
        mean, cases = belief.mean(), self.cases
        if cases.costs.quantity:
            if cases.doubtful is not None:
                instead = np.nan if cases.costs.otherwise is None else float(cases.costs.otherwise)
                mean = self._or_constant(np.where(cases.doubtful, instead, mean))
            return "trust the mean", mean
        if cases.labels is None:
            return "trust the mean", self.allocate(cases.realised(mean))
        name = "the 50% rule" if mean.shape[1] == 2 else "trust the likeliest outcome"
        return name, self.allocate(self._under(mean.argmax(axis=1)))
