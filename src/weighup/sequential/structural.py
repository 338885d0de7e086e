"""A series as a wandering level, trend and seasons, plus regressors and noise (Harvey, 1989).

A season is a few sine waves whose heights wander. The variances are those of greatest likelihood.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.distributions.normal import Normal
from weighup.errors import InputError, check_range, listing
from weighup.optimize.driver import Point, run
from weighup.optimize.quasi_newton import QuasiNewton
from weighup.sequential.kalman import Belief, Pass, System, deviances, run_filter, smooth

_MOST_WAVES = 6


def system_of(trend: bool, seasons: Any) -> tuple[System, list[str]]:
    """The system, and the names of its variances. `seasons` may map a period to its waves."""
    states = [(1.0, 1.0, 1.0, 1, 1), (0.0, 1.0, 0.0, 0, 2)] if trend else [(1.0, 1.0, 0.0, 0, 1)]
    names, taken = ["noise", "level", *["trend"] * trend], set[float]()
    periods = (
        seasons
        if isinstance(seasons, dict)
        else dict.fromkeys(np.atleast_1d(seasons or []).tolist(), _MOST_WAVES)
    )
    for period, waves in periods.items():
        most = min(
            check_range("waves", waves, 1, 200, whole=True),
            int(check_range("a season's period", period, 2) // 2),
        )
        kind = len(names)
        names.append(f"season {period:g}")
        for turn in sorted({round(k / period, 12) for k in range(1, most + 1)} - taken):
            cosine, sine, at = np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn), len(states)
            pair = [(1.0, cosine, sine, at + 1, kind), (0.0, cosine, -sine, at, kind)]
            states += [(1.0, -1.0, 0.0, at, kind)] if turn == 0.5 else pair
            taken.add(turn)
    z, diagonal, beside, partner, kinds = map(np.array, zip(*states, strict=True))
    parts = (kinds == np.arange(1, len(names))[:, None]) * (z + (kinds == 2) * trend)
    return System(z, diagonal, beside, partner, kinds, parts), names


@dataclass(frozen=True, eq=False)
class Structure:
    """A fitted series, and the `belief` about its next step.

    It works on (y − centre) / unit and on (X − shift) / scale, and the variances are in those
    units.
    """

    system: System
    names: list[str]
    variances: np.ndarray
    belief: Belief
    centre: float
    unit: float
    shift: np.ndarray
    scale: np.ndarray

    def _regressors(self, X: Any, steps: int) -> np.ndarray:
        X = np.empty((steps, 0)) if X is None else np.asarray(X, dtype=float)
        if X.size != steps * len(self.shift) or not np.isfinite(X).all():
            raise InputError(
                f"Give X with a finite number for each of {steps:,} steps and {len(self.shift)} "
                "regressors."
            )
        return np.ascontiguousarray((X.reshape(steps, len(self.shift)) - self.shift) / self.scale)

    def run(self, y: np.ndarray, X: Any, trail: bool = False) -> Pass:
        return run_filter(
            self.system,
            self.variances,
            self.belief,
            (y - self.centre) / self.unit,
            self._regressors(X, len(y)),
            trail,
        )

    def forecasts(self, forward: Pass) -> Normal:
        """Each step's, from before it was seen."""
        return Normal(
            self.centre + self.unit * forward.moments[:, 0, 0],
            self.unit * np.sqrt(forward.moments[:, 0, 1]),
        )

    def ahead(self, horizon: int, X: Any) -> Normal:
        """The coming steps' forecasts, in which what the past could not tell has no effect."""
        settled = replace(self, belief=self.belief.settled())
        return self.forecasts(settled.run(np.full(horizon, np.nan), X))

    def parts(self, moments: np.ndarray) -> dict[str, Normal]:
        """From (steps, parts, 2). With regressors, the level is that at their means."""
        return {
            name: Normal(
                self.unit * mean + self.centre * (name == "level"), self.unit * np.sqrt(variance)
            )
            for name, (mean, variance) in zip(
                self.names[1:], moments.transpose(1, 2, 0), strict=True
            )
        }

    def smoothed(self, forward: Pass) -> dict[str, Normal]:
        return self.parts(smooth(self.system, forward))

    @property
    def coefficients(self) -> Normal:
        (mean, root), own = self.belief.unknowns(), slice(len(self.system.z), -1)
        return Normal(
            mean[own] * self.unit / self.scale,
            np.linalg.norm(root[own], axis=1) * self.unit / self.scale,
        )

    def paths(self, horizon: int, X: Any, count: int, random: np.random.Generator) -> np.ndarray:
        mean, root = self.belief.settled().unknowns()
        system, size = self.system, len(self.system.z)
        unknowns = mean + random.standard_normal((count, root.shape[1])) @ root.T
        state = unknowns @ self.belief.state.T + random.multivariate_normal(
            np.zeros(size), self.belief.covariance, count, method="eigh", check_valid="ignore"
        )
        paths = unknowns[:, size:-1] @ self._regressors(X, horizon).T + self.variances[
            0
        ] ** 0.5 * random.standard_normal((count, horizon))
        for step in range(horizon):
            paths[:, step] += state @ system.z
            state = system.diagonal * state + system.beside * state[:, system.partner]
            state += np.sqrt(self.variances[system.kinds]) * random.standard_normal(state.shape)
        return self.centre + self.unit * paths


@dataclass(frozen=True, eq=False)
class _Profile:
    """Minus the log likelihood, with the variances' common size already at its best.

    x holds standard deviations in units of their usual sizes, so that any of them can reach 0.
    """

    system: System
    y: np.ndarray
    X: np.ndarray
    usual: np.ndarray
    freedom: int

    def variances(self, points: np.ndarray) -> np.ndarray:
        variances = np.square(points * self.usual)
        variances[..., 0] += 1e-10
        return variances

    def values(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs, squares = deviances(self.system, self.variances(points), self.y, self.X).T
        size = np.maximum(squares / self.freedom, 1e-12)
        return (logs + self.freedom * (np.log(2 * np.pi * size) + 1)) / 2, size

    def at(self, x: np.ndarray, curvature: bool = False) -> Point:
        # No change of x's length changes the value, which gives the largest entry's slope free.
        largest = int(np.abs(x).argmax())
        steps = np.vstack([0 * x, 1e-6 * np.eye(len(x))[np.arange(len(x)) != largest]])
        values = self.values(x + steps)[0]
        gradient = (values - values[0]) @ steps / 1e-12
        gradient[largest] = -gradient @ x / x[largest]
        return Point(
            x,
            values[0] + self.freedom * (x @ x - 1) ** 2 / 8,
            gradient + self.freedom * (x @ x - 1) * x / 2,
        )


def never_varies(X: np.ndarray) -> np.ndarray:
    """Whether each column is constant, but for rounding."""
    return np.ptp(X, axis=0) <= 1e-12 * np.abs(X).max(axis=0)


def fit_structure(
    y: np.ndarray, X: Any, trend: bool, seasons: Any, given: dict[str, float] | None = None
) -> tuple[Structure, float]:
    """The structure before any step, and the log likelihood. NaN in y is a gap."""
    (system, names), known = system_of(trend, seasons), y[~np.isnan(y)]
    X = np.empty((len(y), 0)) if X is None else np.asarray(X, dtype=float).reshape(len(X), -1)
    unknowns = len(system.z) + X.shape[1]
    if np.isinf(y).any() or len(known) < unknowns + 2:
        raise InputError(
            f"This model needs {unknowns + 2} values or more, all finite, and y has {len(known)}. "
            "Give a longer series, or fewer parts."
        )
    unit = float(np.sqrt(np.mean(np.diff(known) ** 2))) or 1e-6 * abs(known[0]) or 1e-6
    shift, scale = X.mean(axis=0), X.std(axis=0)
    if len(X) == len(y):  # or else it is refused below
        seen = X[~np.isnan(y)]
        constant = never_varies(seen)
        shift[constant] = seen[0, constant]
        scale[constant] = np.maximum(np.abs(shift[constant]), 1)
    start = Structure(
        system,
        names,
        np.ones(len(names)),
        Belief.vague(len(system.z), X.shape[1]),
        float(known[0]),
        unit,
        shift,
        scale,
    )
    usual = np.array([{"noise": 1, "level": 0.7, "trend": 0.07}.get(name, 0.07) for name in names])
    profile = _Profile(
        system,
        (y - start.centre) / unit,
        start._regressors(X, len(y)),
        usual,
        len(known) - unknowns,
    )
    if given is None:
        starts = np.vstack([np.ones(len(names)), 0.15 + np.eye(len(names))])
        starts /= np.linalg.norm(starts, axis=1, keepdims=True)
        x = run(
            QuasiNewton(2.0 * profile.freedom),
            profile,
            starts[profile.values(starts)[0].argmin()],
            gap=1e-8,
            max_steps=60,
        ).state.point.x
        variances = profile.variances(x) * profile.values(x[None])[1]
    elif set(given) != set(names):
        raise InputError(f"variances must name {listing(names)}.")
    else:
        variances = np.array(
            [check_range(name, given[name], 0) for name in names]
        ) / unit**2 + 1e-14 * (np.arange(len(names)) == 0)
    logs, squares = deviances(system, variances[None], profile.y, profile.X)[0]
    return replace(start, variances=variances), -(
        logs + squares + profile.freedom * np.log(2 * np.pi * unit**2)
    ) / 2
