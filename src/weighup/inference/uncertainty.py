"""What a fit knows about its own errors."""

from dataclasses import dataclass

import numpy as np

from weighup.inference.design import Design
from weighup.optimize.curvature import Curvature


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """θ's covariance as root · rootᵀ, and which coefficients the data can tell apart.

    `dof` is finite where the errors follow Student's t, and `root` is then its scale. Under Bayes
    there are `draws` of θ, of shape (chains, draws, parameters), and for each draw whether it was
    `diverging` and, in a linear regression, its `noise`.
    """

    root: np.ndarray
    identifiable: np.ndarray
    dof: float = np.inf
    draws: np.ndarray | None = None
    diverging: np.ndarray | None = None
    noise: np.ndarray | None = None

    @classmethod
    def of(
        cls, design: Design, curvature: Curvature, noise: float = 1.0, dof: float = np.inf
    ) -> "Uncertainty":
        # What was pinned in the Hessian is no part of the errors.
        root = design.centred(curvature.root) * (noise if np.isfinite(noise) else 1.0)
        return cls(root, _identifiable(design, curvature), float(dof))


def _identifiable(design: Design, curvature: Curvature) -> np.ndarray:
    """False for a coefficient that can change, along with others, and leave the fit as it is."""
    loose = np.abs(curvature.null).max(axis=1, initial=0) > 1e-6
    if loose.any() and design.has_intercept:
        null = curvature.null * (np.abs(curvature.null) > 1e-6) / curvature.lengths[:, None]
        shift, scale = design.scaling.shift, design.scaling.scale
        moved = np.abs(design.unpack(null.T)[0])
        room = design.per_slope(1 + np.abs(shift) / scale, 1.0) @ np.abs(null)
        constant = (np.isinf(scale) & (shift != 0)).any()
        loose[: design.intercepts] = (moved > 1e-9 * room[:, None]).any(axis=0) | constant
    return ~loose
