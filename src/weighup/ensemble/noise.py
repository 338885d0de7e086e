"""How far a model of other data would differ, for a stack whose folds are no jackknife.

Two small models are fitted to disjoint cases. Their difference on held-out ones is the noise at
their size, and an additive model of its logarithm says where it is large, as at extreme values. It
is then scaled down to the stack's own size (subsampling, after Politis and Romano).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from weighup.data.source import Block
from weighup.features.splines import Term, add_interpolated
from weighup.inference.families.numbers import Poisson
from weighup.numerics.jit import jit
from weighup.supervised.additive import Additive, fit_additive

#: The models that stand in for a jackknife's folds.
STAND_INS = 5
#: The error falls as this power of the rows. That of a fixed set of parameters would fall as 0.5,
#: but more rows bear more trees: it was 0.2 on a smooth simulated table, and 0 on flight delays.
_DECAY = 0.125
_LARGEST = 5.0  # logarithm of an error


@dataclass(frozen=True, eq=False)
class Noise:
    """`log_error` gives, from the inputs, the logarithm of the scores' standard error."""

    log_error: Additive

    @classmethod
    def of(cls, differences: np.ndarray, inputs: np.ndarray, terms: list[Term]) -> "Noise":
        """That of either of two models, from their `differences` of shape (outputs, cases)."""
        sizes = np.sqrt(np.mean(differences**2, axis=0) / 2)
        unit = max(sizes.mean(), 1e-12)
        rows = Block(None, (sizes / unit).clip(0.01, 20), np.ones(len(sizes)))
        curves, _ = fit_additive(terms, inputs, rows, Poisson())
        # The curves are of the mean size, and a standard error is its root mean square.
        excess = np.sqrt(np.mean((rows.y / np.exp(curves.scores(inputs)[0])) ** 2))
        return cls(replace(curves, intercept=curves.intercept + np.log(unit * excess)))

    def with_more_rows(self, multiple: float) -> "Noise":
        """That of a model which has learned from this `multiple` of the rows."""
        intercept = self.log_error.intercept - _DECAY * np.log(multiple)
        return Noise(replace(self.log_error, intercept=intercept))

    def around(self, scores: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Stand-ins for the folds' scores, whose mean is these `scores` of (outputs, rows)."""
        errors = np.exp(self.log_error.scores(inputs)[0].clip(max=_LARGEST))
        return scores + deviations(len(scores))[:, :, None] * errors

    def bound(
        self, inputs: np.ndarray, fold_scores: np.ndarray
    ) -> tuple[np.ndarray, Callable[[], None]]:
        """For one case at a time: the stand-ins' scores, and a call that fills them in.

        It reads the case from these arrays, of which `fold_scores` has shape (folds, outputs).
        """
        curves, pattern = self.log_error, deviations(fold_scores.shape[1])
        out = np.empty(pattern.shape)
        model = curves.knots, curves.ends, curves.values, float(curves.intercept[0]), pattern
        call = partial(_around_one, *model, inputs, fold_scores, np.empty((1, 1)), out)
        call()  # so that the kernel is loaded before any case waits on it
        return out, call


@cache
def deviations(outputs: int) -> np.ndarray:
    """Fixed departures of the stand-ins, whose jackknife variance is 1: (stand-ins, outputs)."""
    normals = np.random.default_rng(0).standard_normal((STAND_INS, outputs))
    normals -= normals.mean(axis=0)
    # Up to four outputs can be made exactly uncorrelated.
    few = min(outputs, STAND_INS - 1)
    normals[:, :few] = np.linalg.qr(normals[:, :few])[0]
    return normals / np.linalg.norm(normals, axis=0) * np.sqrt(STAND_INS / (STAND_INS - 1))


@jit
def _around_one(
    knots: np.ndarray,
    ends: np.ndarray,
    values: np.ndarray,
    intercept: float,
    pattern: np.ndarray,
    inputs: np.ndarray,
    fold_scores: np.ndarray,
    log_error: np.ndarray,
    out: np.ndarray,
) -> None:
    log_error[0, 0] = intercept
    for j in range(len(ends)):
        first = ends[j - 1] if j else 0
        own = values[first + j : ends[j] + j + 1]
        add_interpolated(inputs[j : j + 1], knots[first : ends[j]], own, log_error, 0)
    error = np.exp(min(log_error[0, 0], _LARGEST))
    for output in range(out.shape[1]):
        mean = 0.0
        for fold in range(len(fold_scores)):
            mean += fold_scores[fold, output] / len(fold_scores)
        for stand_in in range(len(out)):
            out[stand_in, output] = mean + pattern[stand_in, output] * error
