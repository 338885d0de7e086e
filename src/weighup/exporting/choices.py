"""From a belief to an action, as expressions: what `decisions.decide` does for one case."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from weighup.decisions.allocation import closed
from weighup.exporting.costs import Pricing
from weighup.expressions import form
from weighup.expressions.beliefs import Belief, NumberBelief
from weighup.expressions.form import MISSING, Expression, where
from weighup.guards.gap_probing import HARMLESS

_FORBIDDEN = 1e120  # the cost of an action that a case may not have


@dataclass(frozen=True, eq=False)
class Chooser(ABC):
    """A *choice* is a few numbers, which are all that is kept of a case's own belief."""

    pricing: Pricing

    @abstractmethod
    def choice(self, belief: Belief) -> list[Expression]: ...

    @abstractmethod
    def margins(self, choice: list[Expression], other: Belief) -> list[Expression]:
        """How much better each rival is than the choice, under another belief, in shares of the
        costs' size. It is `guards.gap_probing`'s measure."""

    @abstractmethod
    def action(self, choice: list[Expression], is_doubtful: Expression) -> Expression: ...


class ActionChooser(Chooser):
    """A choice is the best action's position, the size of the costs, and if it is withheld."""

    def _possible_costs(self, expected: list[Expression]) -> list[Expression]:
        pricing = self.pricing
        each = zip(expected, pricing.forbidden, closed(pricing.costs), strict=True)
        return [
            form.constant(_FORBIDDEN) if is_closed else where(abs(rule) > 0, _FORBIDDEN, cost)
            for cost, rule, is_closed in each
        ]

    def choice(self, belief: Belief) -> list[Expression]:
        expected = self.pricing.expected_costs(belief)
        possible = self._possible_costs(expected)
        least = form.reduced(form.minimum, possible)
        places = [
            where(cost.equals(least), place, len(possible)) for place, cost in enumerate(possible)
        ]
        best = form.reduced(form.minimum, places)
        sizes = [where(cost < _FORBIDDEN, abs(cost), 0) for cost in possible]

        unknown = [~(least < _FORBIDDEN), form.choose(best, self.pricing.forbidden).is_missing()]
        if not self.pricing.costs.forbid:
            unknown += [cost.is_missing() for cost in expected]
        return [best, form.reduced(form.maximum, sizes), where(form.any_of(unknown), 1, 0)]

    def margins(self, choice: list[Expression], other: Belief) -> list[Expression]:
        best, size, _ = choice
        possible = self._possible_costs(self.pricing.expected_costs(other))
        own = form.choose(best, possible)
        return [(own - cost) / (size + 1e-100) - 1e-9 for cost in possible]

    def action(self, choice: list[Expression], is_doubtful: Expression) -> Expression:
        best, _, withheld = choice
        costs = self.pricing.costs
        names = list(costs.actions)
        instead = MISSING
        if isinstance(costs.otherwise, str) and not closed(costs)[names.index(costs.otherwise)]:
            place = names.index(costs.otherwise)
            instead = where(self.pricing.forbidden[place].equals(0), place, MISSING)
        return form.label(where((withheld > 0) | is_doubtful, instead, best), names)


class QuantityChooser(Chooser):
    """A choice is the quantity and the mean. Its rivals are a larger quantity and a smaller one."""

    def _best(self, belief: NumberBelief) -> Expression:
        under, over = self.pricing.rates()
        level = under / (under + over)
        return where(level.is_missing(), MISSING, belief.quantile(form.filled(level, 0.5)))

    def _cost(self, belief: NumberBelief, quantity: Expression) -> Expression:
        under, over = self.pricing.rates()
        short = belief.excess(quantity)
        return under * short + over * (short + quantity - belief.mean)

    def choice(self, belief: Belief) -> list[Expression]:
        assert isinstance(belief, NumberBelief)
        return [self._best(belief), belief.mean]

    def margins(self, choice: list[Expression], other: Belief) -> list[Expression]:
        assert isinstance(other, NumberBelief)
        taken, mean = choice
        best = self._best(other)
        least = self._cost(other, best)
        regret = (self._cost(other, taken) - least) / form.clip(least, 1e-100, float("inf"))
        moved = (other.mean - mean) / (abs(mean) + 1e-100)
        push = (2 * form.sigmoid(2 * moved) - 1) * 1e-6  # a hyperbolic tangent
        direction = where(best > taken, 1, where(best < taken, -1, 0))
        upwards = form.filled(direction * regret + push, 0)
        return [upwards - HARMLESS, -upwards - HARMLESS]

    def action(self, choice: list[Expression], is_doubtful: Expression) -> Expression:
        otherwise = self.pricing.costs.otherwise
        instead = MISSING if otherwise is None else float(otherwise)
        return where(choice[0].is_missing() | is_doubtful, instead, choice[0])
