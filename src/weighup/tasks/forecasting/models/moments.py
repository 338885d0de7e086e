"""From a case's expected value to the parts of its distribution, before any calibration."""

from dataclasses import dataclass

import numpy as np

from weighup.numerics.threads import in_parallel, row_blocks
from weighup.tasks.forecasting.models import local
from weighup.tasks.forecasting.models.cases import Cases

#: What each part of the variance counts for, until past origins show otherwise.
USUAL_WEIGHTS = np.array([1.0, 0.6, 0.4, 1.0, 0.5, 0.1, 0.25, 0.05, 0.01])


@dataclass(frozen=True, eq=False)
class Moments:
    """The `chance` of a value other than 0, such a value's mean `size`, and the `parts` of its
    variance. The first two have shape (cases, steps), and the parts one more axis before those."""

    chance: np.ndarray
    size: np.ndarray
    parts: np.ndarray

    @classmethod
    def of(cls, cases: Cases, mean: np.ndarray, usual_noise: float = 0.0) -> "Moments":
        """`usual_noise` is that of all the series, as a share of their sizes."""
        facts, lead = cases.facts, cases.lead
        largest = np.maximum(np.abs(facts[local.LEAST]), np.abs(facts[local.MOST]))
        is_count = cases.is_whole & ~cases.is_signed
        # What has never sold may yet do so.
        least = np.where(is_count, 0.1 / (facts[local.COUNT] + 1), 1e-6 * largest + 1e-100)
        positive = np.maximum(mean, least)
        lump = np.where(largest == 0, 1.0 * is_count, facts[local.LUMP])
        with np.errstate(divide="ignore"):
            chance = -np.expm1(-positive / lump)
        chance = np.where(is_count, np.minimum(chance, positive), chance)
        size = np.where(cases.is_signed, mean, positive / chance)
        extent = np.where(cases.is_signed, largest, size) ** 2

        relative = np.clip(np.abs(size) / facts[local.USUAL], 1e-3, 1e3)
        noise = (facts[local.NOISE] * relative ** facts[local.POWER]) ** 2 + 1e-18 * extent
        errors = facts[local.ERRORS]
        parts = np.stack(
            np.broadcast_arrays(
                noise,
                noise * cases.forecasts[local.GROWTH],  # by the smoother's own theory
                noise * facts[local.SHOWN_GROWTH] * (lead - 1),  # by its past errors
                noise * lead / (facts[local.COUNT] + 1),  # for parameters that are not known
                cases.disagreement,
                extent * (1 - chance) / (1 + errors),  # a few sales say little of their sizes
                extent * np.exp(-1.5 * errors),  # and one or two values of anything
                extent * usual_noise**2,  # a calm series may turn out like the others
                extent * usual_noise**2 * lead,
            )
        )
        return cls(chance, size, parts + 1e-250)

    def spread(self, weights: np.ndarray) -> np.ndarray:
        """The standard deviation of a value other than 0."""
        return np.sqrt(np.tensordot(weights, self.parts, 1))


def error_scale(cases: Cases, mean: np.ndarray) -> np.ndarray:
    """About how far a value falls from the mean, zeros included, so that errors can be pooled."""
    blocks = row_blocks(len(cases), 16 * mean.shape[1])
    return np.concatenate(list(in_parallel(lambda rows: _scale(cases[rows], mean[rows]), blocks)))


def _scale(cases: Cases, mean: np.ndarray) -> np.ndarray:
    moments = Moments.of(cases, mean)
    chance, size = moments.chance, moments.size
    variance = chance * (moments.spread(USUAL_WEIGHTS) ** 2 + (1 - chance) * size**2)
    return np.sqrt(variance + 0.2 * (cases.is_whole & (chance < 1)) + 1e-250)
