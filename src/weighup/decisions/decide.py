"""The action that loses least.

The best action minimises E cost(action, Y). For a quantity with costs u and o per unit under and
over, that is the quantile at u / (u + o). Learning Y first would leave E min cost(action, Y), and
the difference is the value of that information.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from weighup.data.read import open_table
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.distributions.base import QUADRATURE_NODES, Distribution, Numeric
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError
from weighup.numerics.threads import in_parallel, row_blocks

_ROUGH_NODES = 48  # enough to rank actions under each of many plausible models


@dataclass(frozen=True, eq=False)
class Decision:
    """An action for each row. Where a row's costs cannot be computed it has None, or NaN.

    `choice` is the action's position among `actions`, or −1, and `costs` holds every action's
    expected cost. `capacity_value` is what one more unit of each limited action would save.
    """

    action: np.ndarray
    expected_cost: np.ndarray
    confidence: np.ndarray
    information_value: np.ndarray
    actions: list[str]
    choice: np.ndarray
    costs: np.ndarray
    capacity_value: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Given:
    """Capacities that were settled over more rows than these.

    Each row takes its cheapest action at the `settled` prices, by default the `prices`, but for the
    `rows` that have `choices` of their own.
    """

    prices: np.ndarray
    settled: np.ndarray | None = None
    rows: Any = ()
    choices: Any = ()

    def choose(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        charged = expected + (self.prices if self.settled is None else self.settled)
        choice = np.where(np.isnan(charged).any(axis=1), -1, charged.argmin(axis=1))
        choice[np.asarray(self.rows, dtype=np.intp)] = self.choices
        return choice, self.prices


def decide(
    belief: Distribution, costs: Any, data: Any = None, *, target: str | None = None
) -> Decision:
    """Choose each row's least-cost action.

    `costs` is a `Costs`, a dict or a file's path. `data` holds the columns that its formulas read.
    `target` is the name by which they call the outcome; it is needed only if `data` has it too.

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
    if table is not None and len(table) != len(belief):
        raise InputError(
            f"{table.name} has {len(table):,} rows, but the belief has {len(belief):,}. Give the "
            "same cases."
        )
    labels = belief.labels.tolist() if isinstance(belief, Categorical) else None
    if target is None and costs.actions and not costs.outcomes:
        unknown = [name for name in costs.columns if table is None or table.find(name) is None]
        if len(unknown) != 1:
            raise InputError(
                "It is not clear which name in the formulas is the outcome. Say so with target=, "
                "and pass the other columns as data=."
            )
        target = unknown[0]
    return decide_cases(belief, CaseCosts.of(costs, table, len(belief), target, labels))


def decide_cases(
    belief: Distribution, cases: CaseCosts, explain: bool = True, given: Given | None = None
) -> Decision:
    """Without `explain`, the confidence and the value of information are left as NaN."""
    if cases.costs.quantity:
        return _set_quantity(belief, cases)
    expected = expected_costs(belief, cases)
    choice, prices = choose(expected, cases.costs) if given is None else given.choose(expected)
    names, decided = list(cases.costs.actions), choice >= 0
    confidence, information = np.full((2, len(belief)), np.nan)
    if explain:
        for rows, parts in _by_block(
            belief, cases, lambda b, c, rows: _doubts(b, c, expected[rows], choice[rows], prices)
        ):
            confidence[rows], information[rows] = np.where(decided[rows], parts, np.nan)
    paid = np.where(decided, expected[np.arange(len(choice)), choice], np.nan)
    values = {name: float(prices[names.index(name)]) for name in cases.costs.capacity}
    action = np.array([*names, None], dtype=object)[choice]
    return Decision(action, paid, confidence, information, names, choice, expected, values)


def choose(expected: np.ndarray, costs: Costs) -> tuple[np.ndarray, np.ndarray]:
    """Each row's action within the capacities, or −1, and the value of a unit of each capacity."""
    known, choice = ~np.isnan(expected).any(axis=1), np.full(len(expected), -1)
    if not costs.capacity:
        return np.where(known, expected.argmin(axis=1), -1), np.zeros(expected.shape[1])
    from weighup.decisions.capacity import assign

    choice[known], prices = assign(expected[known], costs.limits(len(expected)))
    return choice, prices


def expected_costs(belief: Distribution, cases: CaseCosts) -> np.ndarray:
    """Each action's expected cost: (rows, actions)."""
    parts = _by_block(
        belief, cases, lambda belief, cases, _: _expected(belief, cases, QUADRATURE_NODES)
    )
    return np.concatenate([part for _, part in parts])


def _by_block(belief: Distribution, cases: CaseCosts, f: Any) -> Iterator[tuple[slice, Any]]:
    outcomes = QUADRATURE_NODES if cases.labels is None else 8 * len(cases.labels)
    blocks = row_blocks(len(belief), outcomes * len(cases.formulas))
    return zip(
        blocks,
        in_parallel(lambda rows: f(belief[rows], cases.take(rows), rows), blocks),
        strict=True,
    )


def _expected(belief: Distribution, cases: CaseCosts, nodes: int) -> np.ndarray:
    if cases.is_linear:
        return cases.realised(belief.mean())
    return np.vecdot(*cases.scenarios(belief, nodes)).T


def _doubts(
    belief: Distribution,
    cases: CaseCosts,
    expected: np.ndarray,
    choice: np.ndarray,
    prices: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Confidence and the value of information. A limited action is charged its capacity's price."""
    rows = np.arange(len(choice))
    scenarios, probabilities = cases.scenarios(belief)
    charged = scenarios + prices[:, None, None]
    information = np.vecdot(charged[choice, rows] - charged.min(axis=0), probabilities)
    if belief.plausible is None:
        return np.full(len(rows), np.nan), information
    agreed, slack = np.zeros(len(rows)), 1e-12 * np.abs(expected).max(axis=1)
    for other in belief.plausible:
        if cases.labels is None:
            costs = _expected(other, cases, _ROUGH_NODES).T + prices[:, None]
        else:
            costs = np.einsum("ark,rk->ar", charged, other.mean())
        agreed += costs[choice, rows] <= costs.min(axis=0) + slack
    return agreed / belief.plausible.count, information


def _set_quantity(belief: Distribution, cases: CaseCosts) -> Decision:
    assert isinstance(belief, Numeric)
    under, over = cases.rates()
    quantity = belief.quantile(np.nan_to_num(under / (under + over), nan=0.5))
    decided = np.isfinite(quantity) & np.isfinite(under)
    quantity = np.where(decided, quantity, 0.0)
    blocks = row_blocks(len(belief), 64)
    short = np.concatenate(
        list(in_parallel(lambda rows: belief[rows].excess(quantity[rows]), blocks))
    )
    cost = np.where(decided, under * short + over * (short + quantity - belief.mean()), np.nan)
    # With the outcome known the quantity would be exact, so the whole cost is what knowing is
    # worth.
    nothing = np.full(len(belief), np.nan)
    return Decision(
        np.where(decided, quantity, np.nan),
        cost,
        nothing,
        cost,
        [],
        decided - 1,
        np.empty((len(belief), 0)),
    )
