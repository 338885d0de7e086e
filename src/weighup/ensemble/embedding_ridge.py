"""A ridge regression on the features of one column of text, tags, sequences or media.

Each view of the column, such as its words or an encoder's vectors, is fitted to the outcomes'
working response. Held-out cases then weigh the views, on the family's own scale. The scores for the
training cases are out-of-fold, so the members can take them as features without being misled.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.fold_data import class_folds
from weighup.ensemble.margin_bend import bent, fit_bend
from weighup.ensemble.margins import FEW_CLASSES, Margins
from weighup.ensemble.view_weights import most_weighing_rows, weigh_views
from weighup.features.views import Views
from weighup.inference.families.base import Family
from weighup.numerics.folds import deal_groups

_STRENGTHS = np.geomspace(0.01, 100, 9)
_MARGIN_STRENGTHS = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1)
_FOLDS = 4
#: With more outputs, a token's coefficients below that size become 0. With 1,000 they are nine
#: in ten, and would be most of the model file.
_MOST_DENSE_OUTPUTS, _NEGLIGIBLE = 100, 0.05
_LEAST_SPREAD = 1e-5  # below which dense features differ only by rounding


@dataclass(frozen=True, eq=False)
class EmbeddingRidge:
    """It reads the cell whose place stands in the input `input`. A blank scores 0."""

    input: int
    coef: np.ndarray
    level: np.ndarray
    #: The penalties that were chosen, one for each view, which a next fit may take over.
    strength: Any
    #: With many classes, the share of their slope that high scores lose.
    bend: float = 0.0

    def scores(self, embedding: Any, places: np.ndarray) -> np.ndarray:
        """Shape (outputs, rows)."""
        known = ~np.isnan(places)
        out = np.zeros((len(self.level), len(places)))
        used, back = np.unique(places[known].astype(np.intp), return_inverse=True)
        if len(used):
            straight = (embedding[used] @ self.coef + self.level).T
            out[:, known] = bent(straight, self.bend)[:, back]
        return out


@dataclass(frozen=True, eq=False)
class _ViewFit:
    """The scores are X @ `coef` + `level`. The rows' own are `held_out`."""

    coef: np.ndarray
    level: np.ndarray
    held_out: np.ndarray
    strength: float


def fit_ridge(
    place: int,
    embedding: Any,
    places: np.ndarray,
    rows: Block,
    units: np.ndarray,
    family: Family,
    baseline: np.ndarray,
    strength: Any = None,
) -> tuple[EmbeddingRidge, np.ndarray]:
    """The ridge of the input at `place`, and the rows' out-of-fold scores.

    `places` has each row's cell in the `embedding`. The views' strengths are chosen, unless an
    earlier ridge's `strength` is given.
    """
    known = np.flatnonzero(~np.isnan(places))
    out_of_fold = np.zeros((len(baseline), len(rows)))
    if len(known) < 2 * _FOLDS:
        coef = np.zeros((embedding.shape[1], len(baseline)), np.float32)
        return EmbeddingRidge(place, coef, np.zeros(len(baseline)), None), out_of_fold

    rows = rows.take(known)
    targets = -family.loss(scores_without_columns(baseline, rows), rows.y, np.ones(len(rows)))[1].T
    are_classes = family.link in ("logit", "softmax") and bool((rows.y % 1 == 0).all())
    cells = places[known].astype(np.intp)
    # Leaving out one row is honest only if it has no twin, of its unit or of its cell.
    has_few_twins = min(len(np.unique(units[known])), len(np.unique(cells))) > 0.9 * len(known)
    if are_classes:
        targets = np.ascontiguousarray(targets, np.float32)
        folds = class_folds(units[known], rows.y, _FOLDS)
    else:
        folds = deal_groups(units[known], _FOLDS, seed=0)
    problem = _Problem(targets, rows.weight, folds, are_classes, has_few_twins)

    views = Views.of(embedding).parts
    strengths = strength or [None] * len(views)
    fits = [problem.fit(view[cells], own) for view, own in zip(views, strengths, strict=True)]
    step = -(-len(rows) // most_weighing_rows(len(views), len(baseline)))
    some = rows.take(slice(None, None, step))
    held_out = np.array([fit.held_out[::step].T for fit in fits], float)
    stretches, shift = weigh_views(
        family, held_out, scores_without_columns(baseline, some), some, are_classes
    )

    blend = np.tile(shift, (len(rows), 1))
    for stretch, fit in zip(stretches.tolist(), fits, strict=True):
        blend += stretch * fit.held_out
    bend = 0.0
    if are_classes and len(baseline) > FEW_CLASSES:
        further, bend = fit_bend(family, blend.T, scores_without_columns(baseline, rows), rows)
        stretches *= further
        shift *= further
        blend *= further
    out_of_fold[:, known] = bent(blend.T, bend)

    for stretch, fit, view in zip(stretches.tolist(), fits, views, strict=True):
        np.multiply(fit.coef, stretch, out=fit.coef)
        if len(baseline) > _MOST_DENSE_OUTPUTS and not isinstance(view, np.ndarray):
            fit.coef[np.abs(fit.coef) < _NEGLIGIBLE] = 0
    coef = np.vstack([fit.coef for fit in fits], dtype=np.float32)
    level = stretches @ np.array([fit.level for fit in fits]) + shift
    return EmbeddingRidge(place, coef, level, [fit.strength for fit in fits], bend), out_of_fold


def scores_without_columns(baseline: np.ndarray, rows: Block) -> np.ndarray:
    """Shape (outputs, rows)."""
    return baseline[:, None] + (np.zeros(len(rows)) if rows.offset is None else rows.offset)


@dataclass(frozen=True, eq=False)
class _Problem:
    """What the views share. `targets` has shape (rows, outputs)."""

    targets: np.ndarray
    weight: np.ndarray
    folds: np.ndarray
    are_classes: bool
    has_few_twins: bool

    def fit(self, X: Any, strength: float | None) -> _ViewFit:
        if not isinstance(X, np.ndarray):
            solve = self._margins if self.are_classes else self._least_squares
            return solve(X, strength)
        # An encoder's vectors differ little beside their mean, so they are standardised.
        centre = np.average(X, axis=0, weights=self.weight).astype(np.float32)
        X = X - centre
        scale = np.sqrt(np.vecdot(X, X).mean())
        X *= 1 / scale if scale > _LEAST_SPREAD else 0
        # With few classes, least squares does as well on dense features, and is quicker.
        has_many_classes = self.are_classes and self.targets.shape[1] > FEW_CLASSES
        fit = (self._margins if has_many_classes else self._least_squares)(X, strength)
        coef = fit.coef / max(scale, _LEAST_SPREAD)
        return replace(fit, coef=coef, level=fit.level - centre @ coef)

    def _least_squares(self, X: Any, strength: float | None) -> _ViewFit:
        mean = np.average(self.targets, axis=0, weights=self.weight)
        targets = self.targets - mean
        if isinstance(X, np.ndarray) and self.has_few_twins:
            coef, held_out, strength = _by_leaving_out(X, targets, self.weight, strength)
        else:
            coef, held_out, strength = _by_folds(X, targets, self.weight, self.folds, strength)
        return _ViewFit(coef, mean, held_out + mean, strength)

    def _margins(self, X: Any, strength: float | None) -> _ViewFit:
        from scipy.sparse import csr_array

        X = X.astype(np.float32, copy=False)
        matrix = csr_array(X)
        targets = np.ascontiguousarray(self.targets, np.float32)

        def without(fold: int) -> Margins:
            rows = np.flatnonzero(self.folds != fold)
            return Margins(matrix, targets, self.weight, rows, not isinstance(X, np.ndarray))

        def scores(fit: Margins, fold: int) -> np.ndarray:
            return fit.scores(X[self.folds == fold])

        held_out = np.zeros(targets.shape, np.float32)
        unscored = list(range(_FOLDS))
        if not strength:  # it falls for as long as the first fold gains
            fit, least = without(unscored.pop(0)), np.inf
            wanted = targets[self.folds == 0]
            for candidate in _MARGIN_STRENGTHS:
                found = scores(fit.solve(candidate), 0)
                short = ((wanted - found) * np.sign(wanted)).clip(0)
                loss = self.weight[self.folds == 0] @ np.square(short).sum(axis=1)
                if loss >= least:
                    break
                strength, least = candidate, loss
                held_out[self.folds == 0] = found
            del fit
        assert strength is not None

        for fold in unscored:
            held_out[self.folds == fold] = scores(without(fold).solve(strength), fold)
        whole = without(_FOLDS).solve(strength)
        return _ViewFit(whole.coef, whole.level, held_out, strength)


def _by_leaving_out(
    X: np.ndarray, targets: np.ndarray, weight: np.ndarray, strength: float | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Exact leave-one-out, for a centred X, in the smaller of the rows' and the features' space."""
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
        leverage = squares @ kept + weight / weight.sum()  # the mean is fitted too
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
