"""The Kalman filter and smoother, for  y = z·α + x·β + noise  and  α′ = T·α + disturbances.

Nothing is known of the first state or of β. The filter carries the state as a linear function of
them (de Jong, 1991), and their least-squares problem as a triangle updated by rotations. No
variance is ever huge, so none is lost to cancellation.
"""

from dataclasses import dataclass

import numpy as np

from weighup.numerics.jit import jit, jit_exact

VAGUE = 1e-8  # the unknowns' prior precision, as a square root


@dataclass(frozen=True, eq=False)
class System:
    """T has one entry `diagonal[i]` and one `beside[i]` in column `partner[i]` of each row.

    `parts` has a row for each named part of the state. `kinds` numbers each state's variance, and
    the noise's is 0.
    """

    z: np.ndarray
    diagonal: np.ndarray
    beside: np.ndarray
    partner: np.ndarray
    kinds: np.ndarray
    parts: np.ndarray

    def __post_init__(self) -> None:
        size = len(self.z)
        shaped = all(
            a.shape == (size,) for a in (self.diagonal, self.beside, self.partner, self.kinds)
        )
        if not (
            shaped
            and self.parts.shape[1:] == (size,)
            and 0 <= self.partner.min() <= self.partner.max() < size
        ):
            raise ValueError("a dynamic model's parts do not match")

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.z, self.diagonal, self.beside, self.partner


@dataclass(frozen=True, eq=False)
class Belief:
    """The next state is `state @ (unknowns, 1)` with the `covariance`, and the unknowns solve
    `triangle @ (unknowns, 1) = 0` but for its last row, which holds the residual."""

    state: np.ndarray
    covariance: np.ndarray
    triangle: np.ndarray

    def __post_init__(self) -> None:
        size, width = self.state.shape
        if (self.covariance.shape, self.triangle.shape) != (
            (size, size),
            (width, width),
        ) or width <= size:
            raise ValueError("a filter's parts do not match")

    @classmethod
    def vague(cls, size: int, regressors: int) -> "Belief":
        triangle = VAGUE * np.eye(size + regressors + 1)
        return cls(np.eye(size, len(triangle)), np.eye(size), triangle)

    def unknowns(self) -> tuple[np.ndarray, np.ndarray]:
        """Their mean with a 1 after it, and a root of their covariance with a row of zeros."""
        root = np.linalg.inv(self.triangle[:-1, :-1])
        return np.append(-root @ self.triangle[:-1, -1], 1), np.pad(root, ((0, 1), (0, 0)))

    def settled(self) -> "Belief":
        """With every combination of the unknowns that no value has told about fixed at 0.

        The effect of a regressor that never varied is one. Left vague, it would give a forecast
        that needs it an all but infinite spread.
        """
        if not np.isfinite(self.triangle).all():  # a series without any noise can break the filter
            return self
        _, sizes, directions = np.linalg.svd(self.triangle[:-1, :-1])
        untold = directions[sizes < 100 * VAGUE + 1e-13 * sizes[0]]
        if not len(untold):
            return self
        rows = np.pad(untold * max(1e4, sizes[0]), ((0, 0), (0, 1)))
        triangle = np.linalg.qr(np.vstack([rows, self.triangle]), mode="r")
        return Belief(self.state, self.covariance, np.ascontiguousarray(triangle))


@dataclass(frozen=True, eq=False)
class Pass:
    """The belief after some steps, and each step's `moments`: (steps, 1 + parts, mean and
    variance).

    The first is the forecast of y before it was seen, and the others are the parts after.
    """

    belief: Belief
    moments: np.ndarray
    trail: np.ndarray


def run_filter(
    system: System,
    variances: np.ndarray,
    start: Belief,
    y: np.ndarray,
    X: np.ndarray,
    trail: bool = False,
) -> Pass:
    """NaN in y is a gap, or the future. The `trail` is what `smooth` needs."""
    belief = Belief(start.state.copy(), start.covariance.copy(), start.triangle.copy())
    size, width = start.state.shape
    if size != len(system.z) or X.shape != (len(y), width - size - 1):
        raise ValueError("a filter does not match its series")
    moments = np.empty((len(y), 1 + len(system.parts), 2))
    kept = np.empty((len(y) * trail, 1 + len(system.parts), width + size + 1))
    noises = variances[0], variances[system.kinds]
    _filter(
        system.arrays,
        system.parts,
        *noises,
        y,
        X,
        belief.state,
        belief.covariance,
        belief.triangle,
        moments,
        kept,
        np.empty((size + 3, width)),
    )
    return Pass(belief, moments, kept)


def deviances(system: System, variances: np.ndarray, y: np.ndarray, X: np.ndarray) -> np.ndarray:
    """For each row of variances: Σ log(forecast variance), and the sum of squared residuals."""
    size, out = len(system.z), np.empty((len(variances), 2))
    width = size + X.shape[1] + 1
    scratch = (
        np.empty((size, width)),
        np.empty((size, size)),
        np.empty((width, width)),
        np.empty((0, 0, 0)),
        np.empty((size + 3, width)),
    )
    _deviances(
        system.arrays,
        system.parts,
        variances[:, 0].copy(),
        np.ascontiguousarray(variances[:, system.kinds]),
        y,
        X,
        *scratch,
        out,
    )
    return out


def smooth(system: System, forward: Pass) -> np.ndarray:
    """Each part's mean and variance given the whole series: (steps, parts, 2)."""
    (size, width), trail = forward.belief.state.shape, forward.trail.copy()
    own = np.empty((len(trail), len(system.parts)))
    scratch = np.zeros((size, width)), np.zeros((size, size)), np.empty((size + 3, width))
    back = (
        system.z,
        system.diagonal,
        np.bincount(system.partner, system.beside, size),
        system.partner,
    )
    _smooth(back, trail, own, system.parts, *scratch)
    (mean, root), linear = forward.belief.unknowns(), trail[:, 1:, :width]
    return np.stack(
        [linear @ mean, np.maximum(own, 0) + np.square(linear @ root).sum(axis=2)], axis=2
    )


@jit
def _deviances(
    system: tuple,
    parts: np.ndarray,
    noises: np.ndarray,
    disturbances: np.ndarray,
    y: np.ndarray,
    X: np.ndarray,
    state: np.ndarray,
    covariance: np.ndarray,
    triangle: np.ndarray,
    nothing: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    for k in range(len(out)):
        for matrix, diagonal in ((state, 1.0), (covariance, 1.0), (triangle, VAGUE)):
            for i in range(len(matrix)):
                for j in range(matrix.shape[1]):
                    matrix[i, j] = diagonal * (i == j)
        out[k, 0] = _filter(
            system,
            parts,
            noises[k],
            disturbances[k],
            y,
            X,
            state,
            covariance,
            triangle,
            nothing,
            nothing,
            scratch,
        )
        for i in range(len(triangle) - 1):
            out[k, 0] += 2 * np.log(triangle[i, i])
        out[k, 1] = triangle[-1, -1] ** 2


@jit
def _filter(
    system: tuple,
    parts: np.ndarray,
    noise: float,
    disturbances: np.ndarray,
    y: np.ndarray,
    X: np.ndarray,
    state: np.ndarray,
    covariance: np.ndarray,
    triangle: np.ndarray,
    moments: np.ndarray,
    trail: np.ndarray,
    scratch: np.ndarray,
) -> float:
    z, (size, width), logs = system[0], state.shape, 0.0
    row, gain, spare = scratch[size], scratch[size + 1], scratch[size + 2]
    for t in range(len(y)):
        for p in range(len(parts) if len(trail) else 0):
            _project(parts[p], state, covariance, trail[t, p + 1, :width], trail[t, p + 1, width:])
        variance, seen = _project(z, state, covariance, row, gain) + noise, y[t] == y[t]
        for j in range(X.shape[1]):
            row[size + j] += X[t, j]
        if len(moments):
            _moments(row, variance, triangle, spare, moments[t, 0])
        row[width - 1] -= y[t] if seen else 0.0
        inverse = 1 / variance if seen else 0.0
        for j in range(width + size + 1 if len(trail) else 0):
            trail[t, 0, j] = (
                row[j] if j < width else gain[j - width] if j < width + size else inverse
            )
        if seen:
            logs += np.log(variance)
            for i in range(size):
                share = gain[i] * inverse
                for j in range(width):
                    entry = state[i, j] - share * row[j]
                    state[i, j] = entry if abs(entry) > 1e-30 else 0.0  # the start is forgotten
                for j in range(size):
                    covariance[i, j] -= share * gain[j]
            _rotate_in(triangle, row, np.sqrt(inverse))
        for p in range(len(parts) if len(moments) else 0):
            _moments(
                row,
                _project(parts[p], state, covariance, row, gain),
                triangle,
                spare,
                moments[t, p + 1],
            )
        _advance(system, state, covariance, scratch)
        for i in range(size):
            covariance[i, i] += disturbances[i]
    return logs


@jit_exact
def _project(
    z: np.ndarray, state: np.ndarray, covariance: np.ndarray, row: np.ndarray, gain: np.ndarray
) -> float:
    """row = z·state and gain = z·covariance. Returns z·covariance·z."""
    (size, width), variance = state.shape, 0.0
    for j in range(width):
        row[j] = z[0] * state[0, j]
    for j in range(size):
        gain[j] = z[0] * covariance[0, j]
    for i in range(1, size):
        if z[i]:
            for j in range(width):
                row[j] += z[i] * state[i, j]
            for j in range(size):
                gain[j] += z[i] * covariance[i, j]
    for i in range(size):
        variance += z[i] * gain[i]
    return variance


@jit
def _moments(
    row: np.ndarray, variance: float, triangle: np.ndarray, solved: np.ndarray, out: np.ndarray
) -> None:
    """The mean and variance of row·(unknowns, 1), plus a part of its own with this variance."""
    last = len(triangle) - 1
    mean = row[last]
    for i in range(last):
        entry = row[i]
        for k in range(i):
            entry -= triangle[k, i] * solved[k]
        solved[i] = entry / triangle[i, i]
        mean, variance = mean - solved[i] * triangle[i, last], variance + solved[i] ** 2
    out[0], out[1] = mean, max(variance, 0.0)


@jit_exact
def _rotate_in(triangle: np.ndarray, row: np.ndarray, scale: float) -> None:
    """Givens's rotations add the scaled row to the least-squares problem."""
    for j in range(len(triangle)):
        row[j] *= scale
    for i in range(len(triangle)):
        if row[i]:
            length = np.sqrt(triangle[i, i] ** 2 + row[i] ** 2)
            cosine = triangle[i, i] / length
            sine = row[i] / length
            upper = triangle[i, i:]
            lower = row[i:]
            for j in range(len(upper)):
                upper[j], lower[j] = (
                    cosine * upper[j] + sine * lower[j],
                    cosine * lower[j] - sine * upper[j],
                )


@jit_exact
def _advance(system: tuple, state: np.ndarray, covariance: np.ndarray, scratch: np.ndarray) -> None:
    """state = T·state, and covariance = T·covariance·Tᵀ, which is kept exactly symmetric."""
    (_, diagonal, beside, partner), (size, width) = system, state.shape
    for i in range(size):
        other = np.uintp(partner[i])
        for j in range(width if other > i else 0):
            a, b = state[i, j], state[other, j]
            state[i, j], state[other, j] = (
                diagonal[i] * a + beside[i] * b,
                diagonal[other] * b + beside[other] * a,
            )
        for j in range(width if other == i else 0):
            state[i, j] *= diagonal[i]
        for j in range(size):
            scratch[i, j] = diagonal[i] * covariance[i, j] + beside[i] * covariance[other, j]
    for i in range(size):
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = (
                diagonal[j] * scratch[i, j] + beside[j] * scratch[i, np.uintp(partner[j])]
            )


@jit
def _smooth(
    back: tuple,
    trail: np.ndarray,
    own: np.ndarray,
    parts: np.ndarray,
    pull: np.ndarray,
    weight: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Durbin and Koopman's r (`pull`) and N (`weight`), run backwards with Tᵀ in `back`.

    Each part's linear function in the trail is corrected in place, and `own` gets its variance.
    """
    z, (size, width) = back[0], pull.shape
    row, bent = scratch[size], scratch[size + 1]
    for t in range(len(trail) - 1, -1, -1):
        _advance(back, pull, weight, scratch)
        gain, inverse = trail[t, 0, width : width + size], trail[t, 0, width + size]
        both = _project(gain, pull, weight, row, bent) * inverse + 1
        for i in range(size):
            for j in range(width):
                pull[i, j] -= z[i] * inverse * (trail[t, 0, j] + row[j])
            for j in range(size):
                weight[i, j] += inverse * (z[i] * z[j] * both - z[i] * bent[j] - bent[i] * z[j])
        for p in range(len(parts)):
            spread = trail[t, p + 1, width : width + size]
            own[t, p] = -_project(spread, pull, weight, row, bent)
            for i in range(size):
                own[t, p] += parts[p, i] * spread[i]
            for j in range(width):
                trail[t, p + 1, j] += row[j]
