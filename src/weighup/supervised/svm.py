"""The linear support vector machine: minimise  ½‖w‖² + C Σ weight · loss(1 − sign · (w·x + b)).

The squared hinge is smooth, and is one more family for the linear models' solver. The hinge is
reached exactly by the method of multipliers, each round of which is such a fit. Where a Hessian
would cost too much, both go by coordinate descent on the dual (Hsieh and others, 2008), unless
gradient steps promise to be quicker.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from weighup.data.source import Arrays, Block
from weighup.errors import InputError, WeighupWarning, check_choice, check_range
from weighup.inference import lasso
from weighup.inference.design import Design
from weighup.inference.families.margins import RoundedHinge, SquaredHinge
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import find_mode, hessian_cost
from weighup.inference.priors import Prior
from weighup.inference.scaling import Scaling
from weighup.numerics.finite import refuse_overflow
from weighup.numerics.jit import jit
from weighup.numerics.products import Rows, add_row, as_rows, fetch_row, row_dot
from weighup.numerics.simd import prefetch
from weighup.numerics.threads import in_parallel, serial_blas
from weighup.supervised.margin_model import MarginModel, signs_of

_GAP = 1e-8  # between the objective and its dual, as a share of the objective
_MANY_ROWS = 10_000  # with so many kinks, the objective is smooth enough for BFGS


class LinearSVC(MarginModel):
    """A linear SVM for each class against the rest, with scikit-learn's objective.

    As there, the intercept is the weight of a constant column `intercept_scaling`, and is penalised
    too. The optimum is unique and is found to about eight digits, so `tol`, `max_iter` and
    `random_state` matter only on wide or sparse tables.

    >>> LinearSVC(loss="hinge").fit([[-2.0], [2.0]], ["no", "yes"]).coef_.round(6)
    array([[0.5]])
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        C: float = 1.0,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        class_weight: Any = None,
        max_iter: int = 1000,
        random_state: Any = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.C = C
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.random_state = random_state

    def _learn(self, rows: Block, class_weights: np.ndarray) -> None:
        check_choice("penalty", self.penalty, ("l2", "l1"))
        check_choice("loss", self.loss, ("squared_hinge", "hinge"))
        for name in ("C", "intercept_scaling", "tol"):
            check_range(name, getattr(self, name), 1e-100)
        check_range("max_iter", self.max_iter, 1, whole=True)
        if (self.penalty, self.loss) == ("l1", "hinge"):
            raise InputError("penalty='l1' takes loss='squared_hinge' only.")
        y, signs = rows.y.astype(np.intp), signs_of(len(self.classes_))
        costs = self.C * (
            class_weights[None] if len(signs) == 1 else np.where(signs > 0, class_weights, 1)
        )
        scaling = Scaling.of(Arrays(rows), centre=False, exact=False)
        design = Design(SquaredHinge(), scaling, bool(self.fit_intercept))

        def solve(k: int) -> tuple[np.ndarray, int]:
            line = Block(rows.X, signs[k, y], rows.weight * costs[k, y])
            return self._solve(Likelihood(design, Arrays(line)))

        with serial_blas():
            lines, steps = zip(*in_parallel(solve, range(len(signs))), strict=True)
        self.coef_, self.n_iter_ = np.array(lines)[:, design.intercepts :], max(*steps, 1)
        self.intercept_ = np.array(lines)[:, 0] * design.intercepts + 0.0

    def _solve(self, likelihood: Likelihood) -> tuple[np.ndarray, int]:
        """The intercept, if there is one, then the slopes; and the steps taken."""
        design, rows = likelihood.design, likelihood.source.sample(likelihood.source.rows).whole
        if self.penalty == "l1":
            prior = Prior.lasso(design, 1.0, standardize=False)
            return design.in_user_units(next(lasso.path(likelihood, prior, np.ones(1)))), 1
        constant, hinge = self.fit_intercept * float(self.intercept_scaling), self.loss == "hinge"
        prior = Prior.ridge(design, 1.0, standardize=False)
        prior.precision[: design.intercepts] = self.intercept_scaling**-2.0
        if hessian_cost(likelihood) > 100:
            if not hinge and _dual_is_slow(likelihood):
                mode = find_mode(likelihood, prior, curvature=False)
                if mode.converged:
                    return design.in_user_units(mode.theta), mode.steps
            line, passes = _by_dual(rows, constant, hinge, self.tol, self.max_iter)
            if passes < self.max_iter or design.size > 4000:
                _warn_if(passes >= self.max_iter)
                return line[1 - design.intercepts :], passes
        if hinge:
            return _by_multipliers(likelihood, rows, prior)
        # Kinks can mislead BFGS, so Newton's method has the last word unless they are many.
        mode = find_mode(likelihood, prior, curvature=likelihood.source.rows < _MANY_ROWS)
        if not mode.converged:
            mode = find_mode(likelihood, prior, curvature=True, start=mode, solver="newton")
        return design.in_user_units(mode.theta), mode.steps


def _dual_is_slow(likelihood: Likelihood) -> bool:
    """Whether BFGS should beat the dual's descent on the squared hinge.

    The descent takes more passes as C · ‖x‖² grows. On a tall table BFGS takes about a hundred.
    """
    rows, scale = likelihood.source.rows, likelihood.design.scaling.scale
    stiffness = likelihood.weight / rows * np.square(scale[np.isfinite(scale)]).sum()
    return bool(rows >= max(_MANY_ROWS, 2 * len(scale)) and stiffness > 8)


def _warn_if(unfinished: bool) -> None:
    if unfinished:
        message = "The SVM stopped short of its optimum. Raise max_iter, or scale the columns."
        warnings.warn(message, WeighupWarning, stacklevel=3)


def _by_multipliers(likelihood: Likelihood, rows: Block, prior: Prior) -> tuple[np.ndarray, int]:
    """Fit a hinge whose corner is rounded over a `width`, and shifted by each row's multiplier."""
    design = replace(likelihood.design, family=RoundedHinge())
    multipliers, width, steps = np.zeros(len(rows)), 1.0, 0
    mode = find_mode(likelihood, prior, curvature=False)
    for _ in range(60):
        # In units of the width, the loss is that of `RoundedHinge`.
        shifted = replace(rows, offset=-rows.y * (1 / width + multipliers))
        rounded = Likelihood(design, Arrays(shifted))
        mode = find_mode(rounded, prior * width, curvature=True, start=mode, solver="newton")
        theta, steps = mode.theta * width, steps + mode.steps
        short = 1 - rows.y * design.eta(rows.X, theta)[0]
        multipliers = np.clip(multipliers + short / width, 0, 1)
        hinges = rows.weight @ np.maximum(short, 0)
        if hinges - rows.weight @ (multipliers * short) <= _GAP * (
            hinges + prior.precision @ theta**2 / 2
        ):
            break
        narrower = max(width / 4, 1e-7)
        mode, width = replace(mode, theta=theta / narrower), narrower
    else:
        _warn_if(True)
    return design.in_user_units(theta), steps


def _by_dual(
    rows: Block, constant: float, hinge: bool, tol: float, most: int
) -> tuple[np.ndarray, int]:
    """Passes skip the rows that seem settled at a bound, until a pass over all confirms it."""
    table, random, line = as_rows(rows.X), np.random.default_rng(0), np.zeros(rows.X.shape[1] + 1)
    everyone = np.flatnonzero(rows.weight)
    squares = np.add.reduceat(np.append(np.square(table[0], dtype=float), 0), table[2][:-1]) * (
        np.diff(table[2]) > 0
    )
    if not np.isfinite(squares.sum()):
        refuse_overflow(rows.X)
    problem = table, np.stack([rows.y, rows.weight, squares, np.zeros(len(rows))], axis=1)
    order, margin = everyone.copy(), np.inf
    for passes in range(1, most + 1):  # noqa: B007
        random.shuffle(order)
        whole = len(order) == len(everyone)
        count, margin = _descend(*problem, order, constant, hinge, margin, line)
        order = order[:count]
        if margin <= tol / 2:
            if whole:
                break
            order, margin = everyone.copy(), np.inf
    return np.roll(line, 1), passes


@jit
def _descend(
    rows: Rows,
    cases: np.ndarray,
    order: np.ndarray,
    constant: float,
    hinge: bool,
    margin: float,
    line: np.ndarray,
) -> tuple[int, float]:
    """One pass. A case is its sign, cost, squared length and dual value.

    The rows that stay in play move to the front of `order`. Returns their number, and the largest
    projected gradient.
    """
    kept, largest = 0, 0.0
    for turn in range(len(order)):
        i, soon = order[turn], order[min(turn + 4, len(order) - 1)]
        fetch_row(rows, soon, order[min(turn + 8, len(order) - 1)])
        prefetch(cases, (soon, 0))
        sign, cost, square, dual = cases[i, 0], cases[i, 1], cases[i, 2], cases[i, 3]
        give, bound = (0.0, cost) if hinge else (0.5 / cost, np.inf)
        gradient = sign * (row_dot(rows, i, line) + line[-1]) - 1 + give * dual
        pressed = gradient if dual == 0 else -gradient if dual == bound else -abs(gradient)
        if pressed <= margin:
            order[kept], kept = i, kept + 1
        if pressed < 0:
            curvature = max(square + constant * constant + give, 1e-300)
            cases[i, 3], largest = (
                min(max(dual - gradient / curvature, 0.0), bound),
                max(largest, -pressed),
            )
            add_row(rows, i, (cases[i, 3] - dual) * sign, line)
            line[-1] += (cases[i, 3] - dual) * sign * constant * constant
    return kept, largest
