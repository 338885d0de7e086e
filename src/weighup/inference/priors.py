"""Priors on θ, written as penalties: minus the log density, up to a constant."""

from dataclasses import dataclass

import numpy as np

from weighup.inference.design import Design


@dataclass(frozen=True, eq=False)
class Prior:
    """Σ precision · (θ − mean)² / 2 + Σ sparsity · |θ|, with an entry for each parameter.

    Ridge has only a precision, lasso has only a sparsity, and the flat prior has neither.
    """

    precision: np.ndarray
    mean: np.ndarray
    sparsity: np.ndarray

    @classmethod
    def flat(cls, design: Design) -> "Prior":
        return cls(*np.zeros((3, design.size)))

    @classmethod
    def ridge(cls, design: Design, strength: float, standardize: bool = True) -> "Prior":
        precision = design.per_slope(strength * _units(design, standardize) ** 2)
        return cls(precision, *np.zeros((2, design.size)))

    @classmethod
    def lasso(cls, design: Design, strength: float, standardize: bool = True) -> "Prior":
        sparsity = design.per_slope(strength * _units(design, standardize))
        return cls(np.zeros(design.size), np.zeros(design.size), sparsity)

    def __mul__(self, strength: float) -> "Prior":
        return Prior(self.precision * strength, self.mean, self.sparsity * strength)

    def tethered(self, precision: np.ndarray | float, mean: np.ndarray) -> "Prior":
        """This prior times a normal one."""
        total = self.precision + precision
        pull = self.precision * self.mean + precision * mean
        return Prior(
            total, np.divide(pull, total, out=np.zeros(len(pull)), where=total > 0), self.sparsity
        )


def _units(design: Design, standardize: bool) -> np.ndarray:
    """What turns a standardised slope into the coefficient that is penalised."""
    scale = design.scaling.scale
    return np.where(standardize | np.isinf(scale), 1.0, 1 / scale)
