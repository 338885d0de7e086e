"""`partial_fit` for the linear models."""

from dataclasses import replace

import numpy as np

from weighup.data.source import Arrays, Block
from weighup.errors import InputError
from weighup.inference.covariance import Scatter, axes_of
from weighup.inference.families.base import Family
from weighup.inference.fit import Settings, likelihood_of
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import LARGEST_HESSIAN
from weighup.inference.online import Running
from weighup.inference.predictor import LinearPredictor
from weighup.inference.priors import Prior
from weighup.inference.scaling import Scaling
from weighup.inference.uncertainty import Uncertainty
from weighup.optimize.curvature import Curvature

_WEAK = 0.01  # the precision that keeps a flat fit finite while its rows are few


def scatter_of(rows: Block) -> Scatter:
    """Of y and the columns: all that least squares needs of the rows."""
    parts = (Scatter.of(Arrays.of(np.c_[p.y, p.X], p.weight)) for p in rows.dense_parts())
    return sum(parts, next(parts))


def stand_ins(scatter: Scatter) -> Block:
    """A few rows with this very weight, mean and scatter."""
    values, axes = axes_of(scatter.squares)
    spokes = axes * np.sqrt(values * len(values) / scatter.weights[0])[:, None]
    points = scatter.means + np.vstack([spokes, -spokes])
    return Block(
        points[:, 1:].copy(),
        points[:, 0].copy(),
        np.full(len(points), scatter.weights[0] / len(points)),
    )


def updated(
    old: LinearPredictor | None,
    family: Family,
    rows: Block,
    settings: Settings,
    strength: float,
    forget: float,
) -> LinearPredictor:
    """The earlier fit, with its normal errors, is the prior for these rows."""
    design = likelihood_of(Arrays(rows), family, settings).design
    if design.size > LARGEST_HESSIAN or (old is not None and old.uncertainty is None):
        raise InputError(
            f"partial_fit needs a fit's errors, of up to {LARGEST_HESSIAN:,} parameters. Fit with "
            "inference='laplace'."
        )
    own = design.scaling if old is None else old.design.scaling
    # A column that has not varied yet must stay open to rows in which it does.
    scaling = Scaling(
        own.shift,
        np.where(
            np.isinf(own.scale),
            np.where(np.isinf(design.scaling.scale), 1, design.scaling.scale),
            own.scale,
        ),
    )
    design = replace(design, scaling=scaling)
    floor = np.maximum(Prior.ridge(design, strength, settings.standardize).precision, _WEAK)
    belief = Running.start(np.zeros(design.size), floor)
    if old is None:
        belief.mean[: design.intercepts] = (
            np.linspace(0.5, -0.5, design.intercepts) * family.shares_slopes
        )
    else:
        assert old.uncertainty is not None
        intercepts = old.intercepts + old.slopes @ scaling.shift
        mean = np.append(intercepts[: design.intercepts], old.slopes * scaling.scale)
        precision = np.linalg.pinv(
            old.uncertainty.root @ old.uncertainty.root.T, 1e-13, hermitian=True
        )
        belief = Running(
            mean,
            precision + np.diag(np.where(precision.diagonal() > _WEAK / 2, 1e-9, floor)),
            floor,
        )
    belief = belief.after(Likelihood(design, Arrays(rows)), forget)
    known = Uncertainty.of(design, Curvature.of(belief.precision))
    return LinearPredictor(
        design, design.in_user_units(design.centred(belief.mean)), known, settings.inference
    )
