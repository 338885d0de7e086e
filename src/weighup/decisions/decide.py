"""The action that loses least.

The best action minimises E cost(action, Y). For a quantity with costs u and o per unit under and
over, that is the quantile at u / (u + o). Learning Y first would leave E min cost(action, Y), and
the difference is the value of that information.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.data.read import open_table
from weighup.decisions.allocation import Allocation, Rationing, Together, closed, make_offers
from weighup.decisions.budget import budget_prices
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.doubts import doubts_of_cases
from weighup.decisions.rationing import InTurn
from weighup.distributions.base import QUADRATURE_NODES, Distribution, Numeric
from weighup.distributions.by_action import ByAction
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError
from weighup.numerics.products import read_only
from weighup.numerics.threads import in_parallel, row_blocks

ROUGH_NODES = 48  # enough to rank actions under each of many plausible models
#: A model agrees with a value from a range if its own best lies within this share of the range.
_NEAR = 0.1


@dataclass(frozen=True, eq=False)
class Decision:
    """An action for each row. A row that is `withheld` has the costs' `otherwise`, or None or NaN.

    `choice` is the action's position among `actions`, or −1, and `costs` holds every action's
    expected cost. `capacity_value` is what one more unit of each limited action would save.
    `charges` broadcast to (rows, actions), and were added to the costs in choosing: a capacity's
    price, or infinity where an action is not allowed.
    """

    action: np.ndarray
    expected_cost: np.ndarray
    confidence: np.ndarray
    information_value: np.ndarray
    actions: list[str]
    choice: np.ndarray
    costs: np.ndarray
    capacity_value: dict[str, float]
    charges: np.ndarray
    withheld: np.ndarray
    #: Whether the actions are only steps across a range, and so not worth listing.
    is_range: bool = False
    #: What one more unit of the budget would save, if there is one.
    budget_value: float | None = None

    @property
    def listed_actions(self) -> list[str]:
        return [] if self.is_range else self.actions

    def weighed(self) -> "Decision":
        """With no choice for the rows that got `otherwise`, as the model did not make it."""
        return replace(self, choice=np.where(self.withheld, -1, self.choice))


def decide(
    belief: Distribution,
    costs: Any,
    data: Any = None,
    *,
    target: str | None = None,
    time: str | None = None,
) -> Decision:
    """Choose each row's least-cost action, given the `belief`: a distribution for each row.

    `costs` is a `Costs`, a dict or a file's path. `data` holds the columns that its formulas read.
    `target` is the name by which they call the outcome; it is needed only if `data` has it too.
    `time` is the column that dates the cases, for a capacity per period. Without it they are all of
    one period.

    >>> belief = Categorical([[0.1, 0.9], [0.3, 0.7]], labels=["bad", "good"])
    >>> costs = Costs({"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}})
    >>> decide(belief, costs).action.tolist()
    ['approve', 'decline']
    """
    if not isinstance(belief, Distribution):
        raise InputError(
            "decide takes a distribution, which knows its outcomes' names. Use "
            "weighup.predict_dist(model, X), or weighup.Categorical(probabilities, labels)."
        )
    costs, table = Costs.of(costs), None if data is None else open_table(data)
    if isinstance(belief, ByAction):
        raise InputError("This belief depends on the action. Decide with its advisor's `decide`.")
    costs.refuse_effects()
    if table is not None and len(table) != len(belief):
        raise InputError(
            f"{table.name} has {len(table):,} rows, but the belief has {len(belief):,}. Give the "
            "same cases."
        )
    labels = belief.labels.tolist() if isinstance(belief, Categorical) else None
    if target is None and costs.actions and not costs.outcomes:
        unknown = [name for name in costs.priced if table is None or table.find(name) is None]
        if len(unknown) != 1:
            raise InputError(
                "It is not clear which name in the formulas is the outcome. Say so with target=, "
                "and pass the other columns as data=."
            )
        target = unknown[0]
    if time is not None:
        if table is None:
            raise InputError(f"time={time!r} names a column. Pass the cases' columns as data=.")
        table.require([time], "time= names")
    cases = CaseCosts.of(costs, table, len(belief), target, labels, time=time)
    return decide_cases(belief, cases, given=Together(costs, fair=True))


def decide_cases(
    belief: Distribution, cases: CaseCosts, explain: bool = True, given: Rationing | None = None
) -> Decision:
    """Without `explain`, the confidence and the value of information are left as NaN.

    Unless another rationing is `given`, the cases are one batch.
    """
    costs = cases.costs
    if costs.quantity:
        return _set_quantity(belief, cases)
    expected = expected_costs(belief, cases)
    rationing, budget_value = given or Together(costs), None
    if costs.budget:
        uses = expected_costs(belief, cases.of_budget())
        expected = np.where(np.isnan(uses), np.nan, expected)
        offers, withheld = make_offers(expected, cases)
        allocation, budget_value = within_budget(rationing, offers, np.nan_to_num(uses), cases)
    else:
        offers, withheld = make_offers(expected, cases)
        allocation = rationing.choose(offers, cases.groups)
    choice, charges, values = allocation
    if costs.capacity:
        charges = np.where(closed(costs), np.inf, charges)
    if cases.can_forbid:
        charges = np.where(cases.forbidden == 0, charges, np.inf)

    confidence, information = np.full((2, len(belief)), np.nan)
    if explain:
        weighed = np.where(withheld, -1, choice).astype(np.intp)

        def of_block(belief: Distribution, cases: CaseCosts, rows: slice) -> Any:
            own = charges[rows] if charges.ndim == 2 else charges[None]
            if isinstance(belief, ByAction):
                # Only one action's outcome could ever be learned, so that has no value to quote.
                return _confidence(belief, cases, weighed[rows], own), np.nan
            return _doubts(belief, cases, expected[rows], weighed[rows], own)

        for rows, parts in _by_block(belief, cases, of_block, with_plausible=True):
            confidence[rows], information[rows] = parts

    names = list(costs.actions)
    if costs.choice:
        actions = np.array([*map(float, names), np.nan])
    else:
        actions = np.array([*names, None], dtype=object)
    return Decision(
        action=actions[choice],
        expected_cost=np.where(choice >= 0, expected[np.arange(len(choice)), choice], np.nan),
        confidence=confidence,
        information_value=information,
        actions=names,
        choice=choice,
        costs=expected,
        capacity_value={name: float(values[names.index(name)]) for name in costs.capacity},
        charges=charges,
        withheld=withheld,
        is_range=costs.is_range,
        budget_value=budget_value,
    )


def within_budget(
    rationing: Rationing, offers: np.ndarray, uses: np.ndarray, cases: CaseCosts
) -> tuple[Allocation, float]:
    """The choice that meets the budget as well as the capacities, and the price of a unit of it."""
    assert cases.costs.allowance is not None
    if isinstance(rationing, InTurn):
        allocation = replace(rationing, uses=uses).choose(offers, cases.groups)
        return allocation, rationing.rationer.budget_price or 0.0

    def choose(charged: np.ndarray) -> np.ndarray:
        return rationing.choose(charged, cases.groups).choice

    prices = budget_prices(offers, uses, cases.costs.allowance.for_cases(cases.rows), choose)
    charges = prices[:, None] * uses
    choice, others, values = rationing.choose(offers + charges, cases.groups)
    return Allocation(choice, others + charges, values), float(prices.max(initial=0))


def expected_costs(
    belief: Distribution, cases: CaseCosts, nodes: int = QUADRATURE_NODES
) -> np.ndarray:
    """Each action's expected cost: (rows, actions). `nodes` outcomes stand for a number's."""
    parts = _by_block(belief, cases, lambda belief, cases, _: _expected(belief, cases, nodes))
    return np.concatenate([part for _, part in parts])


def _by_block(
    belief: Distribution, cases: CaseCosts, f: Any, with_plausible: bool = False
) -> Iterator[tuple[slice, Any]]:
    outcomes = QUADRATURE_NODES if cases.labels is None else len(cases.labels) + 14
    width = outcomes * len(cases.formulas)
    if isinstance(belief, ByAction):  # one action at a time, but all the plausible models at once
        width = len(cases.formulas) + (0 if cases.is_linear else outcomes)
        if with_plausible and belief.plausible:
            width *= belief.plausible.count // 4
    blocks = row_blocks(len(belief), width, shares=2)
    return zip(
        blocks,
        in_parallel(lambda rows: f(belief[rows], cases.take(rows), rows), blocks),
        strict=True,
    )


def _expected(belief: Distribution, cases: CaseCosts, nodes: int) -> np.ndarray:
    if isinstance(belief, ByAction):  # each action is priced at its own outcomes
        places = enumerate(belief.beliefs)
        return np.hstack([_expected(own, cases.of_action(place), nodes) for place, own in places])
    if cases.is_linear:
        return cases.realised(belief.mean())
    return np.vecdot(*cases.scenarios(belief, nodes)).T


def _confidence(
    belief: ByAction, cases: CaseCosts, choice: np.ndarray, charges: np.ndarray
) -> np.ndarray:
    """The share of the plausible models under which each row's choice is still the best."""
    models = belief.plausible
    if models is None:
        return np.full(cases.rows, np.nan)
    repeated = cases.take(np.tile(np.arange(cases.rows), models.count))
    expected = _expected(models.build(slice(None), *models.arrays), repeated, ROUGH_NODES)
    expected = expected.reshape(models.count, cases.rows, len(belief.actions))
    charged = np.where(np.isfinite(charges), expected + charges, np.inf)
    reach = int(_NEAR * len(belief.actions)) if cases.costs.is_range else 0
    is_near = np.abs(np.arange(len(belief.actions)) - choice[:, None]) <= reach
    own = charged.min(axis=2, where=is_near, initial=np.inf)
    best = charged.min(axis=2)
    stands = own <= best + 1e-12 * np.abs(best)
    return np.where(choice >= 0, stands.mean(axis=0), np.nan)


def _doubts(
    belief: Distribution,
    cases: CaseCosts,
    expected: np.ndarray,
    choice: np.ndarray,
    charges: np.ndarray,
) -> np.ndarray:
    """Confidence and the value of information, among the allowed actions and at their prices."""
    if belief.plausible and (ends := belief.plausible.ends()):
        # Most choices stand at both ends, and only the others need every plausible model.
        out = _doubts(replace(belief, plausible=ends), cases, expected, choice, charges)
        if len(unsure := np.flatnonzero(out[0] < 1)):
            every = replace(belief, plausible=replace(belief.plausible, build_end=None))[unsure]
            own = np.broadcast_to(charges, expected.shape)[unsure]
            some = cases.take(unsure), expected[unsure], choice[unsure], own
            out[:, unsure] = _doubts(every, *some)
        return out
    rows, actions = expected.shape
    scenarios, chances = cases.scenarios(belief)
    plausible = np.empty((belief.plausible.count if belief.plausible else 0, actions, rows))
    others = belief.plausible or ()
    if (models := belief.plausible) and cases.duration_names:  # they differ in timing too
        repeated = cases.take(np.tile(np.arange(rows), len(plausible)))
        together = _expected(models.build(slice(None), *models.arrays), repeated, ROUGH_NODES)
        plausible[:] = together.reshape(len(plausible), rows, actions).swapaxes(1, 2)
        others = ()
    for place, other in enumerate(others):
        if cases.labels is None:
            plausible[place] = _expected(other, cases, ROUGH_NODES).T
        elif rows and not scenarios.strides[1]:  # the costs are the same in every row
            np.matmul(scenarios[:, 0], other.mean().T, out=plausible[place])
        else:
            np.einsum("ark,rk->ar", scenarios, other.mean(), out=plausible[place])

    def whole(array: np.ndarray, *shape: int) -> np.ndarray:
        """In one layout, so that the kernel is compiled once."""
        return read_only(np.ascontiguousarray(np.broadcast_to(array, shape), dtype=float))

    outcomes = scenarios.shape[-1]
    out = np.full((2, rows), np.nan)
    doubts_of_cases(
        whole(scenarios, actions, rows, outcomes),
        whole(chances, rows, outcomes),
        whole(expected, rows, actions),
        plausible,
        whole(charges, rows, actions),
        choice,
        out,
    )
    return out


def best_quantity(belief: Distribution, cases: CaseCosts) -> np.ndarray:
    """Each row's quantity of least expected cost. NaN where its costs cannot be computed."""
    under, over = cases.rates()
    quantity = belief.quantile(np.nan_to_num(under / (under + over), nan=0.5))
    return np.where(np.isfinite(quantity) & np.isfinite(under), quantity, np.nan)


def quantity_cost(belief: Distribution, cases: CaseCosts, quantity: np.ndarray) -> np.ndarray:
    """The expected cost of each row's quantity, which may be NaN."""
    assert isinstance(belief, Numeric)
    under, over = cases.rates()
    known = np.nan_to_num(quantity)
    blocks = row_blocks(len(belief), 64)
    short = np.concatenate(list(in_parallel(lambda rows: belief[rows].excess(known[rows]), blocks)))
    return under * short + over * (short + quantity - belief.mean())


def _set_quantity(belief: Distribution, cases: CaseCosts) -> Decision:
    quantity = best_quantity(belief, cases)
    withheld = np.isnan(quantity)
    if cases.doubtful is not None:
        withheld |= cases.doubtful
    quantity[withheld] = np.nan if cases.costs.otherwise is None else cases.costs.otherwise
    cost = quantity_cost(belief, cases, quantity)
    return Decision(
        action=quantity,
        expected_cost=cost,
        confidence=np.full(len(belief), np.nan),
        # With the outcome known the quantity would be exact, so knowing is worth the whole cost.
        information_value=np.where(withheld, np.nan, cost),
        actions=[],
        choice=np.isfinite(quantity) - 1,
        costs=np.empty((len(belief), 0)),
        capacity_value={},
        charges=np.empty(0),
        withheld=withheld,
    )
