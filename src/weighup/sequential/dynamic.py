"""The dynamic linear model, as an estimator."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np

from weighup.core.estimator import Estimator
from weighup.distributions.normal import Normal
from weighup.errors import InputError, WeighupWarning, check_range
from weighup.sequential.structural import fit_structure


class DynamicLinearModel(Estimator):
    """A series' level, `trend` and `seasons`, all of which may wander, plus regressors.

    `seasons` is a period in steps, several, or a dict of each one's number of sine waves (by
    default up to 6). `variances` fixes them all by name, as in `variances_`.

    After `fit`, `one_step_` has each step's forecast from those before it. `filtered_` and
    `smoothed_` have each part by name, given the steps so far and given all. All are distributions.

    >>> sales = 100 + 2 * np.arange(40) + 10 * (np.arange(40) % 4 == 0)
    >>> DynamicLinearModel(trend=True, seasons=4).fit(sales).forecast(2).mean().round(3)
    array([190., 182.])
    """

    fitted_state = (
        *Estimator.fitted_state,
        "structure_",
        "log_likelihood_",
        "one_step_",
        "filtered_",
        "smoothed_",
    )

    def __init__(
        self, *, trend: bool = False, seasons: Any = None, variances: dict[str, float] | None = None
    ) -> None:
        self.trend = trend
        self.seasons = seasons
        self.variances = variances

    def fit(self, y: Any, regressors: Any = None) -> Self:
        """`y` has one value for each even step, with NaN for a gap."""
        y = _series(y)
        start, self.log_likelihood_ = fit_structure(
            y, regressors, bool(self.trend), self.seasons, self.variances
        )
        forward = start.run(y, regressors, trail=True)
        self.structure_ = replace(start, belief=forward.belief)
        self.one_step_ = start.forecasts(forward)
        self.filtered_ = start.parts(forward.moments[:, 1:])
        self.smoothed_ = start.smoothed(forward)
        return self

    def update(self, y: Any, regressors: Any = None) -> Self:
        """Take in the next value or values, in constant time each. The variances stay.

        `one_step_` and `filtered_` then describe these values alone.
        """
        self._check_fitted()
        forward = self.structure_.run(_series(y), regressors)
        self.one_step_, self.filtered_ = (
            self.structure_.forecasts(forward),
            self.structure_.parts(forward.moments[:, 1:]),
        )
        self.structure_ = replace(self.structure_, belief=forward.belief)
        return self

    @property
    def variances_(self) -> dict[str, float]:
        fitted = self.structure_
        return dict(zip(fitted.names, (fitted.variances * fitted.unit**2).tolist(), strict=True))

    @property
    def coef_(self) -> np.ndarray:
        return self.structure_.coefficients.mean()

    def forecast(self, horizon: int = 1, regressors: Any = None) -> Normal:
        """A distribution for each of the next steps.

        A regressor that never varied, or a part of a season that was never seen, has no effect.
        """
        self._check_fitted()
        structure, horizon = self.structure_, check_range("horizon", horizon, 1, whole=True)
        belief = structure.ahead(horizon, regressors)
        vague = structure.forecasts(structure.run(np.full(horizon, np.nan), regressors))
        if (vague.std() > 100 * belief.std()).any():
            warnings.warn(
                "The forecast needs an effect that the past does not show, such as that of a "
                "regressor that never varied. It is taken to be none.",
                WeighupWarning,
                stacklevel=2,
            )
        return belief

    predict_dist = forecast

    def predict(self, horizon: int = 1, regressors: Any = None) -> np.ndarray:
        return self.forecast(horizon, regressors).mean()

    def sample_paths(
        self, horizon: int, n: int = 1000, regressors: Any = None, random_state: Any = None
    ) -> np.ndarray:
        """Whole futures, of shape (n, horizon). `Quantiles.of_draws` makes a total decidable."""
        self._check_fitted()
        horizon, n = (
            check_range(*pair, 1, whole=True) for pair in (("horizon", horizon), ("n", n))
        )
        return self.structure_.paths(horizon, regressors, n, np.random.default_rng(random_state))


def _series(y: Any) -> np.ndarray:
    y = np.array(y, dtype=float, ndmin=1)
    if y.size != len(y) or np.isinf(y).any():
        raise InputError("y must be one series of finite numbers, with NaN for a gap.")
    return y.ravel()
