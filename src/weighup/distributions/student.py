"""Student's t distribution: a normal outcome whose variance is itself uncertain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from weighup.distributions.normal import Normal


@dataclass(frozen=True, eq=False)
class StudentT(Normal):
    """loc + scale · t for each row, where t has `dof` degrees of freedom.

    >>> StudentT([0.0], 1.0, dof=4).quantile(0.975).round(3)
    array([2.776])
    """

    dof: float

    def std(self) -> np.ndarray:
        return self.scale * (np.sqrt(self.dof / (self.dof - 2)) if self.dof > 2 else np.inf)

    def _log_density(self, z: np.ndarray) -> np.ndarray:
        constant = betaln(0.5, self.dof / 2) + np.log(self.dof) / 2
        return -(self.dof + 1) / 2 * np.log1p(z**2 / self.dof) - constant

    def _cdf(self, z: np.ndarray) -> np.ndarray:
        return stdtr(self.dof, z)

    def _quantile(self, levels: np.ndarray) -> np.ndarray:
        return np.where(levels == 0, -np.inf, stdtrit(self.dof, levels))

    def _tail_mean(self, z: np.ndarray) -> np.ndarray:
        if self.dof <= 1:
            return np.full_like(z, np.inf)
        return (self.dof + z**2) / (self.dof - 1) * np.exp(self._log_density(z))
