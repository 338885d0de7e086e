"""The exact weights that maximise mean − risk aversion × variance / 2 − fees, within limits.

The covariance is a diagonal plus a few factors. Given a price for each factor's risk and one for
the budget, every weight has a closed form. So Newton's method finds those few prices (the dual
problem), and a step takes time in proportion to the number of assets. The dual is piecewise
quadratic, so the last step lands on the optimum.
"""

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.tasks.trading.outlook import Outlook

_TOLERANCE = 1e-12
_MOST_STEPS = 200


def best_weights(
    outlook: Outlook,
    risk_aversion: float,
    fee: float,
    held: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    allows_cash: bool,
) -> np.ndarray:
    """The weights to move to from those `held`. The fee is spread over the outlook's horizon.

    They add up to 1, or as near to it as the limits allow. If it `allows_cash`, they may be less.
    """
    size = len(outlook.loadings) + 1
    exposures = np.ones((size, len(held)))  # the last row is the budget's
    exposures[:-1] = outlook.loadings
    weights = np.empty(len(held))
    error = _solve(
        exposures,
        outlook.means / risk_aversion,
        outlook.specific,
        fee / outlook.horizon / risk_aversion,
        held,
        lower,
        upper,
        allows_cash,
        weights,
        np.empty((4, len(held))),
        np.empty((size + 3, size)),
    )
    if not error < 1e-6:
        raise ArithmeticError(f"The weights were not found: their conditions are off by {error:g}.")
    return weights


@jit_inner
def _respond(
    pulls: np.ndarray,
    specific: np.ndarray,
    cost: float,
    held: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    weights: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Each asset's best weight at its net expected return, and its slope in that return."""
    for i in range(len(pulls)):
        inverse = 1 / specific[i]
        free = min(max(held[i], (pulls[i] - cost) * inverse), (pulls[i] + cost) * inverse)
        weights[i] = min(max(free, lower[i]), upper[i])
        is_moving = (free != held[i] or cost == 0) and lower[i] < free < upper[i]
        slopes[i] = inverse if is_moving else 0.0


@jit_inner
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@jit_inner
def _eliminate(matrix: np.ndarray, vector: np.ndarray, size: int) -> None:
    """Solve a positive definite system, of which the upper triangle is given, in place."""
    for a in range(size):
        for b in range(a + 1, size):
            factor = matrix[a, b] / matrix[a, a]
            vector[b] -= factor * vector[a]
            for c in range(b, size):
                matrix[b, c] -= factor * matrix[a, c]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            vector[a] -= matrix[a, b] * vector[b]
        vector[a] /= matrix[a, a]


@jit
def _solve(
    exposures: np.ndarray,
    means: np.ndarray,
    specific: np.ndarray,
    cost: float,
    held: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    allows_cash: bool,
    weights: np.ndarray,
    by_asset: np.ndarray,
    by_price: np.ndarray,
) -> float:
    """Fill `weights`, for a risk aversion of 1, and return how far they are from the optimum."""
    factors, assets = len(exposures) - 1, len(means)
    pulls, slopes, shifts, scaled = by_asset[0], by_asset[1], by_asset[2], by_asset[3]
    prices, gradient, step, hessian = by_price[0], by_price[1], by_price[2], by_price[3:]
    least = most = typical = 0.0
    for i in range(assets):
        least += lower[i]
        most += upper[i]
        typical += specific[i] / assets
    # A loop that also stores is vectorised or not by where its arrays lie in memory, and the sums
    # above would then be rounded differently from run to run.
    for i in range(assets):
        pulls[i] = means[i]
    budget = min(max(1.0, least), most)
    for a in range(factors + 1):
        prices[a] = 0.0
    _respond(pulls, specific, cost, held, lower, upper, weights, slopes)

    # With cash, the budget has no price unless the weights would exceed it.
    size = factors if allows_cash else factors + 1
    error = np.inf
    for count in range(_MOST_STEPS):
        error = 0.0
        for a in range(factors):
            gradient[a] = _dot(exposures[a], weights) - prices[a]
            error = max(error, abs(gradient[a]) / np.sqrt(typical))
        gradient[factors] = _dot(exposures[factors], weights) - budget
        tolerance = _TOLERANCE * 1.1**count  # rounding may keep an ill-scaled problem from less
        if size == factors and error <= tolerance and gradient[factors] > tolerance:
            size += 1
        if size > factors:
            error = max(error, abs(gradient[factors]))
        if error <= tolerance:
            break

        for a in range(size):
            for i in range(assets):
                scaled[i] = exposures[a, i] * slopes[i]
            for b in range(a, size):
                hessian[a, b] = _dot(scaled, exposures[b])
            if a < factors:
                hessian[a, a] += 1
            step[a] = gradient[a]
        if size > factors and hessian[factors, factors] == 0:
            # No weight responds yet. If the budget is off, its price alone moves until one does.
            hessian[factors, factors] = 1 / typical
            if abs(gradient[factors]) > tolerance:
                for a in range(factors):
                    step[a] = 0.0
            else:
                step[factors] = 0.0
        _eliminate(hessian, step, size)
        for i in range(assets):
            shifts[i] = 0.0
        for a in range(size):
            for i in range(assets):
                shifts[i] += step[a] * exposures[a, i]

        # Search along the step for where the dual stops rising, by Newton's method in a bracket.
        first_rise = _dot(gradient[:size], step[:size])
        own_curvature = _dot(step[:factors], step[:factors])
        offset = _dot(prices[:factors], step[:factors])
        if size > factors:
            offset += step[factors] * budget
        low, high, length, taken = 0.0, np.inf, 1.0, 0.0
        for _ in range(60):
            for i in range(assets):
                pulls[i] -= (length - taken) * shifts[i]
            taken = length
            _respond(pulls, specific, cost, held, lower, upper, weights, slopes)
            rise = _dot(shifts, weights) - offset - length * own_curvature
            if abs(rise) <= 1e-3 * first_rise + 1e-15 * abs(offset):
                break
            if rise > 0:
                low = length
            else:
                high = length
            curvature = own_curvature
            for i in range(assets):
                curvature += slopes[i] * shifts[i] ** 2
            length += rise / curvature
            if not low < length < min(high, 8 * taken):
                length = 8 * taken if high == np.inf else (low + high) / 2
        for a in range(size):
            prices[a] += taken * step[a]
    return error
