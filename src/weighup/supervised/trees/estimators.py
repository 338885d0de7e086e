"""Gradient-boosted trees as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from weighup.core.estimator import Estimator, ProbabilityClassifier
from weighup.core.sources import streamed, with_outcomes
from weighup.core.validation import check_features, check_numbers, check_weights, computed, seed_of
from weighup.data.source import Arrays, Block, Source
from weighup.distributions.base import Distribution
from weighup.distributions.categorical import Categorical
from weighup.distributions.counts import Counts
from weighup.distributions.student import StudentT
from weighup.errors import InputError, check_choice, check_range, listing
from weighup.inference.families.base import Family
from weighup.inference.families.classes import Binomial, Multinomial
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.supervised.counts import count_rows, log_exposure
from weighup.supervised.trees.boosting import MOST_ROUNDS
from weighup.supervised.trees.fitting import HeldOut, Plan, fit_boosted
from weighup.supervised.trees.settings import Settings
from weighup.supervised.trees.text_columns import with_codes

#: Each setting's least and greatest value, and whether it is a whole number.
_RANGES = {
    "learning_rate": (1e-4, 1, False),
    "leaves": (2, 4096, True),
    "l2": (0, 1e12, False),
    "min_leaf_weight": (0, 1e12, False),
    "row_share": (1e-3, 1, False),
    "column_share": (1e-3, 1, False),
}


class _Boosted(Estimator):
    """What the classifier and the regressor share. The classifier documents the parameters."""

    fitted_state = (*Estimator.fitted_state, "predictor_", "text_labels_")

    def __init__(
        self,
        *,
        max_rounds: int = MOST_ROUNDS,
        learning_rate: float | None = None,
        leaves: int | None = None,
        l2: float | None = None,
        min_leaf_weight: float | None = None,
        row_share: float | None = None,
        column_share: float | None = None,
        categories: Sequence[int | str] | None = None,
        monotone: Mapping[Any, int] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.max_rounds = max_rounds
        self.learning_rate = learning_rate
        self.leaves = leaves
        self.l2 = l2
        self.min_leaf_weight = min_leaf_weight
        self.row_share = row_share
        self.column_share = column_share
        self.categories = categories
        self.monotone = monotone
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def n_rounds_(self) -> int:
        """The number of trees."""
        return len(self.predictor_.forest.sizes)

    def _fit(self, source: Source, family: Family, given: Any, labels: dict[str, Any]) -> HeldOut:
        """`given` is X as the user gave it, and `labels` are those of its text columns."""
        categories = {self._column("categories", name) for name in self._listed_categories()}
        if labels:
            categories |= {j for j, name in enumerate(given.columns) if str(name) in labels}
        if categories and not isinstance(source, Arrays):
            raise InputError(
                "categories is for a table in memory. For a larger table with categories, use "
                "weighup.fit."
            )
        plan = Plan(
            family,
            self._settings(source.rows, family.predictors),
            check_range("max_rounds", self.max_rounds, 1, whole=True),
            sorted(categories),
            self._directions(family, categories),
            seed_of(self.random_state),
        )
        self.predictor_, held_out = fit_boosted(source, plan)
        self.text_labels_ = labels
        return held_out

    def _settings(self, rows: int, outputs: int) -> Settings:
        stated = {
            name: check_range(name, getattr(self, name), *limits)
            for name, limits in _RANGES.items()
            if getattr(self, name) is not None
        }
        return replace(Settings.for_table(rows, outputs), **stated)

    def _listed_categories(self) -> list[Any]:
        if self.categories is None:
            return []
        return [self.categories] if np.isscalar(self.categories) else list(self.categories)

    def _column(self, parameter: str, column: Any) -> int:
        """The position of a column that is given by its name or its position."""
        names = list(getattr(self, "feature_names_in_", []))
        if isinstance(column, str) and column in names:
            return names.index(column)
        is_position = isinstance(column, Integral) and not isinstance(column, bool)
        if is_position and 0 <= column < self.n_features_in_:
            return int(column)
        known = f", or one of the names {listing(names)}" if names else ""
        raise InputError(
            f"{parameter} has {column!r}, which is no column of X. Give a position from 0 to "
            f"{self.n_features_in_ - 1}{known}."
        )

    def _directions(self, family: Family, categories: set[int]) -> np.ndarray:
        directions = np.zeros(self.n_features_in_, int)
        if not isinstance(self.monotone, Mapping | None):
            raise InputError("monotone must map columns to 1 or -1, such as {'income': -1}.")
        for column, direction in (self.monotone or {}).items():
            check_choice(f"monotone[{column!r}]", direction, (1, -1, 0))
            directions[self._column("monotone", column)] = direction
        if directions[sorted(categories)].any():
            raise InputError("A category has no order, so it cannot be monotone. Leave it out.")
        if directions.any() and family.predictors > 1:
            raise InputError("monotone needs two classes or a number, and y has more classes.")
        return directions

    def _scores(self, X: Any) -> np.ndarray:
        self._check_fitted()
        X = self._features(with_codes(X, self.text_labels_)[0])
        return self.predictor_.scores(X)


class BoostedClassifier(ProbabilityClassifier, _Boosted):
    """Gradient-boosted trees for classes, stopped when the loss of held-out rows stops falling.

    NaN is a missing value. A frame's text columns are categories. A setting of None follows the
    table's size.

    - `max_rounds`: the most trees. One tree serves all the classes.
    - `learning_rate`: the share of its Newton step that each leaf takes.
    - `leaves`: the most leaves in a tree.
    - `l2`: what is added to a leaf's curvature, which shrinks the values of small leaves.
    - `min_leaf_weight`: the least weight in a leaf, counted in rows of average curvature.
    - `row_share`: the most of the rows from which a tree's splits are chosen.
    - `column_share`: the share of the columns that each split is chosen from.
    - `categories`: the columns whose numbers are labels, by name or position.
    - `monotone`: for some columns, 1 if the second class's chance may only rise with them, and −1
      if it may only fall.
    - `random_state`: the seed of the held-out rows and of the samples.

    >>> X = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    >>> model = BoostedClassifier().fit(X, np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite"))
    >>> model.predict([[0.5, 0.5], [0.5, -0.5]]).tolist()
    ['same', 'opposite']
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """X may be `Batches` or a Dask collection. A weight counts as so many copies of its row."""
        coded, text_labels = with_codes(X)
        source, classes = self._labelled(coded, y, sample_weight)
        family = Binomial(classes) if len(classes) == 2 else Multinomial(classes)
        self._fit(source, family, X, text_labels)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.predictor_.family.labels  # type: ignore[attr-defined]

    def predict_dist(self, X: Any) -> Categorical:
        """Each row's chance of each class."""
        scores = self._scores(X)
        return self.predictor_.family.distribution(scores[None])  # type: ignore[return-value]


class BoostedRegressor(RegressorMixin, _Boosted):
    """Gradient-boosted trees for a number, with the spread of held-out rows as their uncertainty.

    `family` is "gaussian" for least squares, or "poisson" for counts with the rate e^score. The
    other parameters are `BoostedClassifier`'s, and `monotone` is about the mean.

    >>> X = np.random.default_rng(0).uniform(-2, 2, (2000, 1))
    >>> BoostedRegressor().fit(X, X[:, 0] ** 2).predict([[-1.0], [0.0]]).round(1)
    array([1., 0.])
    """

    fitted_state = (*_Boosted.fitted_state, "dispersion_", "held_out_rows_")

    def __init__(
        self,
        family: str = "gaussian",
        *,
        max_rounds: int = MOST_ROUNDS,
        learning_rate: float | None = None,
        leaves: int | None = None,
        l2: float | None = None,
        min_leaf_weight: float | None = None,
        row_share: float | None = None,
        column_share: float | None = None,
        categories: Sequence[int | str] | None = None,
        monotone: Mapping[Any, int] | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            max_rounds=max_rounds,
            learning_rate=learning_rate,
            leaves=leaves,
            l2=l2,
            min_leaf_weight=min_leaf_weight,
            row_share=row_share,
            column_share=column_share,
            categories=categories,
            monotone=monotone,
            random_state=random_state,
        )
        self.family = family

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family == "poisson"
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, exposure: Any = None) -> Self:
        """X may be `Batches` or a Dask collection. A weight counts as so many copies of its row.

        A count's mean is its `exposure` times its rate.
        """
        check_choice("family", self.family, ("gaussian", "poisson"))
        family = Poisson() if self.family == "poisson" else Gaussian()
        coded, text_labels = with_codes(X)
        source = self._rows(coded, y, sample_weight, family, exposure)
        held_out = self._fit(source, family, X, text_labels)
        self.dispersion_ = _dispersion(family, held_out)
        self.held_out_rows_ = len(held_out.y)
        return self

    def _rows(self, X: Any, y: Any, sample_weight: Any, family: Family, exposure: Any) -> Source:
        are_counts = family.link == "log"
        source = streamed(self, X, y, sample_weight)
        if exposure is not None and (source is not None or not are_counts):
            raise InputError("exposure is for family='poisson', on a table in memory.")
        if source is not None:
            return with_outcomes(source, None, least=0 if are_counts else -np.inf)
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=True)
        weight = check_weights(sample_weight, len(X))
        if are_counts:
            return Arrays(count_rows(X, y, weight, exposure))
        return Arrays(Block(X, check_numbers(y, len(X), "y"), weight))

    def predict(self, X: Any, exposure: Any = None) -> np.ndarray:
        """Each row's mean. A count's is for an `exposure` of 1, unless one is given."""
        score = self._scores(X)[0]
        if self.predictor_.family.link == "log":
            offset = log_exposure(exposure, len(score))
            return np.exp(score if offset is None else score + offset)
        if exposure is not None:
            raise InputError("exposure is for family='poisson'.")
        return score

    def predict_dist(self, X: Any, exposure: Any = None) -> Distribution:
        """Student's t with one scale for all rows, or negative binomial counts.

        For a spread that varies with the columns, or a skewed one, use `weighup.fit`.
        """
        mean = self.predict(X, exposure)
        if self.predictor_.family.link == "log":
            return Counts(mean, np.array(self.dispersion_))
        return StudentT(mean, np.array(self.dispersion_), dof=self.held_out_rows_)


def _dispersion(family: Family, held_out: HeldOut) -> float:
    """The root mean squared error or, for counts, the a in: variance = mean + a · mean²."""
    if family.link == "log":
        mean = np.exp(held_out.scores[0])
        excess = held_out.weight @ ((held_out.y - mean) ** 2 - mean)
        return max(float(excess / (held_out.weight @ mean**2)), 0.0)
    errors = held_out.y - held_out.scores[0]
    largest = np.abs(errors).max() or np.finfo(float).tiny  # so that no square overflows
    mean_square = np.average((errors / largest) ** 2, weights=held_out.weight)
    return float(largest * np.sqrt(mean_square or 1.0))
