"""Hamiltonian Monte Carlo in coordinates where the Laplace approximation is a standard normal.

With θ = centre + root·z, the energy is |z|²/2 plus a remainder. The first part's motion is a
rotation, followed exactly, and the remainder gives kicks in between (Shahbaba and others, 2014). A
quarter turn carries a normal posterior to an independent draw, so one gradient for each draw often
does. All the chains move together, sharing each product with X.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from weighup.errors import WeighupWarning
from weighup.inference.diagnostics import effective_size, r_hat

CHAINS = 16
ENOUGH = 1000  # effective draws
LARGEST_R_HAT = 1.01

_MOST_KICKS = 64  # in one trajectory
_MOST_DRAWS = 3000  # in one chain
_DIVERGENT = 1000  # an energy error this large means that the integrator broke down

#: From a stack of θ to minus their log densities, and the gradients of those.
Energy = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Sampled:
    draws: np.ndarray
    diverging: np.ndarray


def sample(
    energy: Energy,
    mode: np.ndarray,
    root: np.ndarray,
    random: np.random.Generator,
    report: Callable[[np.ndarray], np.ndarray],
) -> Sampled:
    """Draw θ until the parameters that `report` makes of it can be trusted."""
    chains = _Chains(energy, mode, root, random)
    chains.warm_up()
    draws, diverging = chains.run(90 if chains.kicks == 1 and chains.acceptance > 0.95 else 150)
    while True:
        reported = report(draws)
        size, spread = np.nanmin(effective_size(reported), initial=np.inf), np.inf
        if size >= 1.02 * ENOUGH:
            spread = np.nanmax(r_hat(reported), initial=1.0)
        length, broke = draws.shape[1], diverging.mean() > 0.002
        if broke and chains.kicks < _MOST_KICKS:  # those draws may have missed a region
            chains.kicks = min(2 * chains.kicks, _MOST_KICKS)
            draws, diverging = chains.run(100)
        elif spread <= LARGEST_R_HAT or length >= _MOST_DRAWS:
            break
        else:
            growth = max(1.15 * ENOUGH / size - 1, 0.2 if np.isinf(spread) else 0.4)
            more = chains.run(min(int(length * min(growth, 3)), _MOST_DRAWS - length))
            draws, diverging = np.hstack([draws, more[0]]), np.hstack([diverging, more[1]])
    if broke or spread > LARGEST_R_HAT:
        warnings.warn(
            f"The posterior draws cannot be trusted: {size:.0f} are effective and "
            f"{diverging.sum()} diverged. The data says too little about some coefficient. Use "
            "prior='ridge', or state a prior.",
            WeighupWarning,
            stacklevel=2,
        )
    return Sampled(draws, diverging)


class _Chains:
    def __init__(
        self, energy: Energy, centre: np.ndarray, root: np.ndarray, random: np.random.Generator
    ) -> None:
        self.energy = energy
        self.centre = centre
        self.root = root
        self.random = random
        self.kicks = 1
        self.acceptance = 1.0  # of late
        z = random.standard_normal((CHAINS, root.shape[1]))
        # A start that is far less likely than the normal promised could hold its chain for long.
        usual = self._remainder(z[:1] * 0)[0][0] + np.sqrt(z.shape[1]) + 2
        for _ in range(30):
            self.z, (self.rest, self.force) = z, self._remainder(z)
            if (fine := self.rest < usual).all():
                break
            z = np.where(fine[:, None], z, 0.7 * z)

    def _remainder(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(all="ignore"):
            values, gradients = self.energy(self.centre + z @ self.root.T)
            return values - np.vecdot(z, z) / 2, z - gradients @ self.root

    def _move(self) -> tuple[float, np.ndarray]:
        """One trajectory for each chain. Returns the mean chance of acceptance, and who
        diverged."""
        z, force, speed = self.z, self.force, self.random.standard_normal(self.z.shape)
        angle = self.random.uniform(1.35, 1.95, (CHAINS, 1)) / self.kicks
        cosine, sine, kick = np.cos(angle), np.sin(angle), angle / 2
        before = self.rest + (np.vecdot(z, z) + np.vecdot(speed, speed)) / 2
        with np.errstate(all="ignore"):
            for _ in range(self.kicks):
                speed = speed + kick * force
                z, speed = cosine * z + sine * speed, cosine * speed - sine * z
                rest, force = self._remainder(z)
                speed = speed + kick * force
            error = rest + (np.vecdot(z, z) + np.vecdot(speed, speed)) / 2 - before
        error[~np.isfinite(error)] = np.inf
        chance = np.exp(-error.clip(0, 700))
        taken = self.random.random(CHAINS) < chance
        np.copyto(self.z, z, where=taken[:, None])
        np.copyto(self.rest, rest, where=taken)
        np.copyto(self.force, force, where=taken[:, None])
        mean_chance = float(chance.sum()) / CHAINS
        self.acceptance += (mean_chance - self.acceptance) / 4
        return mean_chance, error > _DIVERGENT

    def _tune(self) -> None:
        """Add kicks until most moves are accepted."""
        while np.mean([self._move()[0] for _ in range(4)]) < 0.82 and self.kicks < _MOST_KICKS:
            self.kicks = min(self.kicks + 1 + self.kicks // 3, _MOST_KICKS)

    def warm_up(self) -> None:
        self._tune()
        if self.kicks > 2:  # far from normal, so move the coordinates to where the draws are
            for _ in range(2):
                z = np.concatenate([(self._move(), self.z.copy())[1] for _ in range(15)])
                self._recentre(z)
            self.kicks = max(1, self.kicks // 2)
        self._tune()

    def _recentre(self, z: np.ndarray) -> None:
        mean, size = z.mean(axis=0), z.shape[1]
        covariance, trust = np.atleast_2d(np.cov(z.T)), len(z) / (len(z) + 4 * size**2)
        lower = np.linalg.cholesky(
            trust * covariance + (1 - trust) * max(covariance.trace() / size, 1e-3) * np.eye(size)
        )
        self.centre, self.root = self.centre + self.root @ mean, self.root @ lower
        self.z = np.linalg.solve(lower, (self.z - mean).T).T.copy()
        self.rest, self.force = self._remainder(self.z)

    def run(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        z = np.empty((CHAINS, count, self.z.shape[1]))
        diverging = np.empty((CHAINS, count), dtype=bool)
        for draw in range(count):
            diverging[:, draw], z[:, draw] = self._move()[1], self.z
        return self.centre + z @ self.root.T, diverging
