"""Priors on θ, written as penalties: minus the log density, up to a constant."""

from dataclasses import dataclass

import numpy as np

from weighup.distributions.normal import Normal
from weighup.errors import InputError
from weighup.inference.design import Design
from weighup.optimize.curvature import Curvature


@dataclass(frozen=True, eq=False)
class Prior:
    """Σ precision · (θ − mean)² / 2 + Σ sparsity · |θ|, with an entry for each parameter.

    Ridge has only a precision, lasso has only a sparsity, and the flat prior has neither.
    """

    precision: np.ndarray
    mean: np.ndarray
    sparsity: np.ndarray

    @classmethod
    def ridge(cls, design: Design, strength: float, standardize: bool = True) -> "Prior":
        precision = design.per_slope(strength * _units(design, standardize) ** 2)
        return cls(precision, *np.zeros((2, design.size)))

    @classmethod
    def lasso(cls, design: Design, strength: float, standardize: bool = True) -> "Prior":
        sparsity = design.per_slope(strength * _units(design, standardize))
        return cls(np.zeros(design.size), np.zeros(design.size), sparsity)

    @classmethod
    def stated(cls, design: Design, belief: Normal) -> "Prior":
        """Normal priors in the user's units: one for all the slopes, one for each, or one for the
        intercepts too. In the last case the design's columns must not be centred."""
        columns, intercepts = design.columns, design.intercepts
        whole = len(belief) == intercepts + columns > columns
        if len(belief) not in (1, columns) and not whole:
            raise InputError(
                f"The prior has {len(belief)} entries. Give 1, or {columns} for the slopes, or "
                f"{intercepts + columns} with the intercept first."
            )
        if not (np.isfinite(belief.loc).all() and (belief.scale > 1e-100).all()):
            raise InputError(
                "A prior needs finite means, and scales above 0. An infinite scale is flat."
            )
        if design.family.shift_invariant and (whole or belief.loc.any()):
            raise InputError(
                "With several classes, state a prior for the slopes only, with means of 0."
            )
        own = slice(intercepts * whole, None)
        precision = design.per_slope((belief.scale[own] * design.scaling.scale) ** -2)
        mean = design.per_slope(belief.loc[own] * design.scaling.scale)
        if whole:
            precision[:intercepts] = belief.scale[:intercepts] ** -2
            mean[:intercepts] = belief.loc[:intercepts]
        return cls(precision, mean, np.zeros(design.size))

    def shrinkage(
        self, curvature: Curvature, anchor: float, strengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """B and D with (H + s·P)⁻¹ = B·diag(D[:, s])·Bᵀ for every strength s of this precision P,
        from the curvature H + anchor·P."""
        root = curvature.root
        bends, rotation = np.linalg.eigh((root.T * self.precision) @ root)
        return root @ rotation, 1 / (
            1 + np.outer(bends.clip(0, 1 / anchor), strengths - anchor)
        ).clip(1e-300)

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
