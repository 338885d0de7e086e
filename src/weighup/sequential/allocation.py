"""Spending a budget on measures against several risks, as a linear program for HiGHS.

A measure removes a share of each risk. Shares add, up to all of it. The loss that is left is linear
in what is left of each risk, and so is its tail mean (Rockafellar and Uryasev, 2000).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from weighup.data.printed import Printed
from weighup.errors import InputError, check_choice, check_range, listing

_SIZE = 1e4  # the loss is scaled to this, well above the solver's own tolerances


@dataclass(frozen=True, eq=False)
class _Program:
    """Each of the `rules` is a row of factors on the amounts, between `limits`."""

    losses: np.ndarray
    effects: np.ndarray
    costs: np.ndarray
    bounds: np.ndarray
    whole: np.ndarray
    rules: np.ndarray
    limits: np.ndarray
    tail: float | None
    spend_all: bool

    def left(self, amounts: np.ndarray) -> np.ndarray:
        """The loss in each draw."""
        return self.losses @ np.maximum(1 - amounts @ self.effects, 0)

    def objective(self, amounts: np.ndarray) -> float:
        worst = np.sort(self.left(amounts))[::-1]
        count = (self.tail or 1) * len(worst)
        return float(worst @ np.clip(count - np.arange(len(worst)), 0, 1) / count)

    def solve(self, budget: float, cheapest: bool = False) -> np.ndarray | None:
        """The variables are the amounts, each risk's share left, and for a tail its edge and each
        draw's excess over that."""
        (measures, risks), draws = self.effects.shape, len(self.losses) if self.tail else 0
        scale = _SIZE / (self.losses.sum(axis=1).mean() or 1)
        losses = self.losses * scale
        unit = np.abs(self.costs).max() or 1
        extra = draws + bool(draws)
        rows = [
            [self.effects.T, sparse.eye_array(risks)],
            [np.vstack([self.costs / unit, self.rules]), None],
        ]
        low, high = np.hstack(
            [np.tile([[1], [np.inf]], risks), [[-np.inf], [budget / unit]], self.limits.T]
        )
        # Money that is spent counts as a loss. If it does not, it still settles ties.
        price = 1e-5 / unit + (0 if self.spend_all else scale)
        goal = np.r_[
            price * self.costs, losses.mean(axis=0) * (1e-7 if draws else 1), np.zeros(extra)
        ]
        if self.tail:
            rows = [
                *([*row, None] for row in rows),
                [None, -losses, sparse.hstack([np.ones((draws, 1)), sparse.eye_array(draws)])],
            ]
            low, high = np.r_[low, np.zeros(draws)], np.r_[high, np.full(draws, np.inf)]
            goal[-extra:] = np.r_[1, np.full(draws, 1 / (self.tail * draws))]
        result = milp(
            np.r_[self.costs, np.zeros(risks + extra)] if cheapest else goal,
            constraints=LinearConstraint(
                sparse.block_array(
                    [[b if b is None else sparse.coo_array(b) for b in row] for row in rows]
                ),
                low,
                high,
            ),
            bounds=Bounds(
                np.r_[self.bounds[0], np.zeros(risks + extra)],
                np.r_[self.bounds[1], np.full(risks + extra, np.inf)],
            ),
            integrality=np.r_[self.whole, np.zeros(risks + extra)],
            options={"mip_rel_gap": 1e-9},
        )
        return (
            None
            if result.x is None
            else np.where(self.whole, result.x[:measures].round(), result.x[:measures]) + 0.0
        )


@dataclass(frozen=True, eq=False, repr=False)
class Allocation(Printed):
    """The `amounts` of each measure. `loss` is what is left: its mean, or its tail's mean."""

    amounts: dict[Any, float]
    budget: float
    spent: float
    loss: float
    draws: np.ndarray
    _program: _Program

    @property
    def chosen(self) -> list[Any]:
        return [name for name, amount in self.amounts.items() if amount > 1e-9]

    @property
    def expected_loss(self) -> float:
        return float(self.draws.mean())

    def loss_at(self, budget: float) -> float:
        """The best plan's loss with another budget, or NaN if none meets the constraints."""
        amounts = self._program.solve(budget)
        return np.nan if amounts is None else self._program.objective(amounts)

    @cached_property
    def marginal_value(self) -> float:
        """What one more unit of budget would save. With whole measures that is often nothing."""
        return max(self.loss - self.loss_at(self.budget + 1), 0.0)

    @cached_property
    def curve(self) -> pl.DataFrame:
        """The best plan's loss at budgets from nothing to twice this one."""
        budgets = np.linspace(0, 2 * self.budget or self._program.costs.sum(), 21)
        return pl.DataFrame({"budget": budgets, "loss": [*map(self.loss_at, budgets)]}).drop_nans()

    @property
    def table(self) -> pl.DataFrame:
        amounts = np.array(list(self.amounts.values()))
        return pl.DataFrame(
            {
                "measure": [*map(str, self.amounts)],
                "amount": amounts,
                "cost": amounts * self._program.costs,
            }
        )

    def plot(self, ax: Any = None) -> Any:
        from weighup.plots.figures import curves

        title = "mean loss" + (
            f" in the worst {self._program.tail:.0%}" if self._program.tail else ""
        )
        figure = curves(
            self.curve["budget"].to_list(),
            {title: self.curve["loss"].to_numpy()},
            "budget",
            title,
            ax,
        )
        (ax or figure.axes[0]).plot(
            self.budget, self.loss, "o", color="black", markersize=10, fillstyle="none"
        )
        return figure


def allocate(
    losses: Any,
    effects: Any,
    costs: Any,
    budget: float,
    *,
    divisible: Any = False,
    least: Any = 0,
    most: Any = 1,
    tail: float | None = None,
    constraints: Sequence[tuple[Mapping[Any, float], str, float]] = (),
    spend_all: bool = False,
) -> Allocation:
    """Choose the measures, within a budget, whose cost and remaining loss add up to least.

    `losses` are forecast draws of each risk's loss, of shape (draws, risks). `effects` has, for
    each measure, the share of each risk that one unit removes, and `costs` that unit's cost. Both
    may be dicts by name. Amounts run from `least` to `most`, in whole units unless `divisible`;
    each is one value, or one per measure.

    Parameters
    ----------
    budget : The most that the measures may cost together.
    tail : With 0.05, it minimises the mean of the worst 5% of draws, and not of all.
    constraints : Further limits on the amounts, each like `({"radar": 1, "lidar": 1}, "<=", 1)`.
    spend_all : Leave the least loss, even by measures that cost more than they save. Use it if the
        budget is there to be spent, or if losses and costs are not in the same unit.

    >>> effects = {"sprinklers": [0.8, 0], "locks": [0, 0.5], "guard": [0.2, 0.6]}
    >>> plan = allocate([[100, 40]], effects, {"sprinklers": 30, "locks": 5, "guard": 25}, 40)
    >>> plan.chosen, round(plan.loss, 6)
    (['sprinklers', 'locks'], 40.0)
    """
    names = list(effects) if isinstance(effects, Mapping) else list(range(len(effects)))

    def each(given: Any, what: str, default: float = np.nan) -> np.ndarray:
        if isinstance(given, Mapping) and (
            unknown := [name for name in given if name not in names]
        ):
            raise InputError(
                f"{what} names {listing(unknown)}, but the measures are {listing(names)}."
            )
        values = np.array(
            [given.get(name, default) for name in names] if isinstance(given, Mapping) else given,
            dtype=float,
        )
        if values.shape not in ((), (len(names),)) or np.isnan(values).any():
            raise InputError(f"{what} needs a number for each of the {len(names)} measures.")
        return np.broadcast_to(values, len(names))

    losses = np.asarray(losses, dtype=float)
    losses = losses.reshape(len(losses), -1)
    shares = np.array([np.atleast_1d(effects[name]) for name in names], dtype=float)
    if shares.shape[1:] != losses.shape[1:] or not (
        np.isfinite(shares).all() and np.isfinite(losses).all() and losses.min() >= 0
    ):
        raise InputError(
            "Give losses of 0 or more for (draws, risks), and a share of each risk for each "
            f"measure. Their shapes are {losses.shape} and {shares.shape}."
        )
    for _, sign, _ in constraints:
        check_choice("a constraint's sign", sign, ("<=", ">=", "=="))
    program = _Program(
        losses,
        shares,
        each(costs, "costs"),
        np.array([each(least, "least", 0), each(most, "most", 1)]),
        each(divisible, "divisible", 0) == 0,
        np.reshape(
            [each(factors, "a constraint", 0) for factors, _, _ in constraints], (-1, len(names))
        ),
        np.reshape(
            [
                (-np.inf if sign == "<=" else limit, np.inf if sign == ">=" else limit)
                for _, sign, limit in constraints
            ],
            (-1, 2),
        ),
        None if tail is None else check_range("tail", tail, 1e-100, 1),
        spend_all,
    )
    if (amounts := program.solve(check_range("budget", budget, 0))) is None:
        if (amounts := program.solve(np.inf, cheapest=True)) is None:
            raise InputError("No amounts meet the constraints, whatever the budget. Loosen one.")
        raise InputError(
            f"The constraints cannot be met for less than {amounts @ program.costs:,.6g}, and the "
            f"budget is {budget:,.6g}. Raise it, or loosen one."
        )
    chosen = dict(zip(names, amounts.tolist(), strict=True))
    return Allocation(
        chosen,
        budget,
        float(amounts @ program.costs),
        program.objective(amounts),
        program.left(amounts),
        program,
    )
