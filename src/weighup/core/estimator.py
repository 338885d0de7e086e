"""The base of every estimator: a thin scikit-learn shell around what a fit leaves."""

from typing import ClassVar

from sklearn.base import BaseEstimator


class Estimator(BaseEstimator):
    """Constructors only store. `fitted_state` names all that `fit` sets, and a model file keeps."""

    fitted_state: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_")

    def _column_names(self) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{j}" for j in range(self.n_features_in_)] if names is None else list(names)
