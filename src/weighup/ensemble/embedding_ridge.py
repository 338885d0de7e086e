"""A ridge regression on the features of one column of text, tags, molecules or media.

It is fitted to the outcomes' working response, and then stretched to the family's own scale. Its
scores for the training cases are out-of-fold, so the members can take them as one more feature
without being misled.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.source import Block
from weighup.inference.families.base import Family
from weighup.numerics.folds import deal_groups

_STRENGTHS = np.geomspace(0.01, 100, 9)
_FOLDS = 4


@dataclass(frozen=True, eq=False)
class EmbeddingRidge:
    """It reads the cell whose place stands in the input `input`. A blank scores 0."""

    input: int
    coef: np.ndarray
    level: np.ndarray
    strength: float

    def scores(self, embedding: Any, places: np.ndarray) -> np.ndarray:
        """Shape (outputs, rows)."""
        known = ~np.isnan(places)
        out = np.zeros((len(self.level), len(places)))
        used, back = np.unique(places[known].astype(np.intp), return_inverse=True)
        if len(used):
            out[:, known] = (embedding[used] @ self.coef + self.level)[back].T
        return out


def fit_ridge(
    place: int,
    embedding: Any,
    places: np.ndarray,
    rows: Block,
    units: np.ndarray,
    family: Family,
    baseline: np.ndarray,
    strength: float | None = None,
) -> tuple[EmbeddingRidge, np.ndarray]:
    """The ridge of the input at `place`, and the rows' out-of-fold scores.

    `places` has each row's cell in the `embedding`. Unless it is given, the strength is chosen.
    """
    known = np.flatnonzero(~np.isnan(places))
    eta = baseline[:, None] + np.zeros(len(rows))
    if rows.offset is not None:
        eta = eta + rows.offset
    out_of_fold = np.zeros(eta.shape)
    if len(known) < 2 * _FOLDS:
        coef = np.zeros((embedding.shape[1], len(eta)), np.float32)
        return EmbeddingRidge(place, coef, np.zeros(len(eta)), 1.0), out_of_fold

    targets = -family.loss(eta, rows.y, np.ones(len(rows)))[1].T[known]
    cells = places[known].astype(np.intp)
    weight = rows.weight[known]
    X = embedding[cells]
    mean = np.average(targets, axis=0, weights=weight)
    # Leaving out one row is honest only if it has no twin, of its unit or of its cell.
    has_few_twins = min(len(np.unique(units[known])), len(np.unique(cells))) > 0.9 * len(known)
    if isinstance(X, np.ndarray) and has_few_twins:
        coef, held_out, strength = _by_leaving_out(X, targets - mean, weight, strength)
    else:
        folds = deal_groups(units[known], _FOLDS, seed=0)
        coef, held_out, strength = _by_folds(X, targets - mean, weight, folds, strength)
    out_of_fold[:, known] = (held_out + mean).T

    def loss(stretch: float) -> float:
        return family.loss(eta + stretch * out_of_fold, rows.y, rows.weight)[0]

    curvature = family.typical_curvature(family.totals(rows.y, rows.weight))
    stretch = min(np.append(0, np.geomspace(0.05, 20, 25)) / curvature, key=loss)
    ridge = EmbeddingRidge(place, (stretch * coef).astype(np.float32), stretch * mean, strength)
    return ridge, stretch * out_of_fold


def _by_leaving_out(
    X: np.ndarray, targets: np.ndarray, weight: np.ndarray, strength: float | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Exact leave-one-out, in whichever is smaller of the rows' space and the features'."""
    root = np.sqrt(weight)[:, None]
    Z = X * root
    wanted = targets * root
    if len(Z) < Z.shape[1]:
        eigenvalues, vectors = np.linalg.eigh(Z @ Z.T)
    else:
        eigenvalues, axes = np.linalg.eigh(Z.T @ Z)
        vectors = Z @ axes / np.sqrt(eigenvalues.clip(1e-9))
    eigenvalues = eigenvalues.clip(0)
    along = vectors.T @ wanted
    squares = vectors**2

    def misses(strength: float) -> np.ndarray:
        kept = eigenvalues / (eigenvalues + strength)
        leverage = squares @ kept
        return (wanted - vectors @ (kept[:, None] * along)) / (1 - leverage)[:, None].clip(1e-9)

    chosen = strength or min(_STRENGTHS, key=lambda each: np.square(misses(each)).sum())
    coef = Z.T @ (vectors @ (along / (eigenvalues + chosen)[:, None]))
    return coef, targets - misses(chosen) / root, float(chosen)


def _by_folds(
    X: Any, targets: np.ndarray, weight: np.ndarray, folds: np.ndarray, strength: float | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """All the folds and the whole are solved together, each with the others' rows weighing 0."""
    outputs = targets.shape[1]

    def solved(weights: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """Coefficients of shape (features, fits, outputs)."""
        repeated = np.tile(targets, len(strengths))
        coef = _ridge(X, repeated, weights.repeat(outputs, axis=1), strengths.repeat(outputs))
        return coef.reshape(X.shape[1], -1, outputs)

    if not strength:  # the first fold chooses it
        tried = _STRENGTHS[2::2]
        coefs = solved(np.tile((weight * (folds != 0))[:, None], len(tried)), tried)
        errors = [
            weight * (folds == 0) @ np.square(X @ coefs[:, k] - targets).sum(axis=1)
            for k in range(len(tried))
        ]
        strength = float(tried[np.argmin(errors)])

    # The last fit leaves out no fold.
    weights = weight[:, None] * (folds[:, None] != np.arange(_FOLDS + 1))
    coefs = solved(weights, np.full(_FOLDS + 1, strength))
    predictions = (X @ coefs.reshape(X.shape[1], -1)).reshape(len(folds), -1, outputs)
    return coefs[:, -1], predictions[np.arange(len(folds)), folds], float(strength)


def _ridge(X: Any, targets: np.ndarray, weights: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Conjugate gradients on a ridge regression for each column, in the space of the rows."""
    X = X.astype(np.float32)
    root = np.sqrt(weights, dtype=np.float32)
    strengths = strengths.astype(np.float32)
    residual = (root * targets).astype(np.float32)
    dual = np.zeros_like(residual)
    direction = residual.copy()
    size = np.square(residual).sum(axis=0)
    enough = 1e-4 * size
    for _ in range(200):
        if (size <= enough).all():
            break
        pushed = root * (X @ (X.T @ (root * direction))) + strengths * direction
        step = size / (direction * pushed).sum(axis=0).clip(1e-30)
        dual = dual + step * direction
        residual = residual - step * pushed
        before = size
        size = np.square(residual).sum(axis=0)
        direction = residual + size / before.clip(1e-30) * direction
    return X.T @ (root * dual)
