"""The stack's member for a column of text, tags, molecules or media: a ridge on its features.

It is fitted to the outcomes' working response, and then stretched to the family's own scale. Its
scores for the training cases are those of fits that left them out, so the other members can take
them as one more input without being misled.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.members.base import Swapped
from weighup.inference.families.base import Family

_STRENGTHS = np.geomspace(0.01, 100, 9)
_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Specialist:
    """It reads the cell whose place stands in the input `input`. A blank scores 0."""

    input: int
    coef: np.ndarray
    level: np.ndarray
    strength: float

    def scores(self, features: Any, places: np.ndarray) -> np.ndarray:
        """Shape (outputs, rows)."""
        known, out = ~np.isnan(places), np.zeros((len(self.level), len(places)))
        used, back = np.unique(places[known].astype(np.intp), return_inverse=True)
        if len(used):
            out[:, known] = (features[used] @ self.coef + self.level)[back].T
        return out


@dataclass(frozen=True, eq=False)
class Specialists(Swapped):
    """The member that is just the specialists' scores, which are the last features, added up."""

    count: int
    intercept: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        own = features[-self.count * len(self.intercept) :].reshape(
            self.count, len(self.intercept), -1
        )
        return own.sum(axis=0) + self.intercept[:, None]


def fit_specialist(
    place: int,
    features: Any,
    places: np.ndarray,
    rows: Block,
    units: np.ndarray,
    family: Family,
    baseline: np.ndarray,
    strength: float,
) -> tuple[Specialist, np.ndarray]:
    """The specialist, and the rows' own scores. A `strength` of 0 is still to be chosen."""
    known, eta = np.flatnonzero(~np.isnan(places)), baseline[:, None] + np.zeros(len(rows))
    eta = eta if rows.offset is None else eta + rows.offset
    targets, own = -family.loss(eta, rows.y, np.ones(len(rows)))[1].T[known], np.zeros(eta.shape)
    if len(known) < 2 * _FOLDS:
        return Specialist(
            place, np.zeros((features.shape[1], len(eta)), np.float32), np.zeros(len(eta)), 1.0
        ), own
    cells, weight = places[known].astype(np.intp), rows.weight[known]
    X, mean = features[cells], np.average(targets, axis=0, weights=weight)
    alone = len(np.unique(units[known])) > 0.9 * len(known) < len(np.unique(cells))
    solve = _by_leaving_out if isinstance(X, np.ndarray) and alone else _by_folds
    coef, held_out, strength = solve(X, targets - mean, weight, units[known] % _FOLDS, strength)
    own[:, known] = (held_out + mean).T
    stretches = np.append(0, np.geomspace(0.05, 20, 25)) / family.typical_curvature(
        family.totals(rows.y, rows.weight)
    )
    stretch = min(stretches, key=lambda each: family.loss(eta + each * own, rows.y, rows.weight)[0])
    return Specialist(
        place, (stretch * coef).astype(np.float32), stretch * mean, strength
    ), stretch * own


def _by_leaving_out(
    X: np.ndarray,
    targets: np.ndarray,
    weight: np.ndarray,
    folds: np.ndarray,
    strength: float,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Exact leave-one-out, in whichever is smaller of the rows' space and the features'."""
    root = np.sqrt(weight)[:, None]
    Z, wanted = X * root, targets * root
    if len(Z) < Z.shape[1]:
        sizes, mixes = np.linalg.eigh(Z @ Z.T)
    else:
        sizes, axes = np.linalg.eigh(Z.T @ Z)
        mixes = Z @ axes / np.sqrt(sizes.clip(1e-9))
    sizes, along, squares = sizes.clip(0), mixes.T @ wanted, mixes**2

    def misses(strength: float) -> np.ndarray:
        kept = sizes / (sizes + strength)
        return (wanted - mixes @ (kept[:, None] * along)) / (1 - squares @ kept)[:, None].clip(1e-9)

    strength = strength or min(_STRENGTHS, key=lambda each: np.square(misses(each)).sum())
    return (
        Z.T @ (mixes @ (along / (sizes + strength)[:, None])),
        targets - misses(strength) / root,
        float(strength),
    )


def _by_folds(
    X: Any, targets: np.ndarray, weight: np.ndarray, folds: np.ndarray, strength: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """All the folds and the whole are solved together, each with the others' rows weighing 0."""
    outputs = targets.shape[1]

    def solved(weights: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        return _ridge(
            X,
            np.tile(targets, len(strengths)),
            weights.repeat(outputs, axis=1),
            strengths.repeat(outputs),
        ).reshape(X.shape[1], -1, outputs)

    if not strength:
        tried = _STRENGTHS[2::2]
        coefs = solved(np.tile((weight * (folds != 0))[:, None], len(tried)), tried)
        strength = min(
            zip(
                (
                    weight * (folds == 0) @ np.square(X @ coefs[:, k] - targets).sum(axis=1)
                    for k in range(len(tried))
                ),
                tried,
                strict=True,
            )
        )[1]
    coefs = solved(
        weight[:, None] * (folds[:, None] != np.arange(_FOLDS + 1)), np.full(_FOLDS + 1, strength)
    )
    held_out = (X @ coefs.reshape(X.shape[1], -1)).reshape(len(folds), -1, outputs)[
        np.arange(len(folds)), folds
    ]
    return coefs[:, -1], held_out, float(strength)


def _ridge(X: Any, targets: np.ndarray, weights: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Conjugate gradients on a ridge regression for each column, in the space of the rows."""
    X, root = X.astype(np.float32), np.sqrt(weights, dtype=np.float32)
    residual, strengths = (root * targets).astype(np.float32), strengths.astype(np.float32)
    dual, direction, size = (
        np.zeros_like(residual),
        residual.copy(),
        np.square(residual).sum(axis=0),
    )
    enough = 1e-4 * size
    for _ in range(200):
        if (size <= enough).all():
            break
        pushed = root * (X @ (X.T @ (root * direction))) + strengths * direction
        step = size / (direction * pushed).sum(axis=0).clip(1e-30)
        dual, residual, before = dual + step * direction, residual - step * pushed, size
        size = np.square(residual).sum(axis=0)
        direction = residual + size / before.clip(1e-30) * direction
    return X.T @ (root * dual)
