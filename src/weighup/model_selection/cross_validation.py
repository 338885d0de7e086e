"""Comparing models on rows that they did not see: by folds, or by leaving out one row at a time.

Every model is tested on the same rows, so the interval for a difference is a paired one. It treats
rows, or groups, as the independent units (Bayle and others, 2020).
"""

import time as clock
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, indexable

from weighup.assessment.intervals import Interval, Sample
from weighup.core.estimator import Estimator
from weighup.data.printed import Printed
from weighup.distributions.base import Distribution
from weighup.errors import InputError, check_range
from weighup.inference.leave_one_out import least_squares_left_out
from weighup.model_selection.scoring import LOSSES, Scoring, guesses_of
from weighup.numerics.threads import in_parallel
from weighup.supervised.calibration import dealt_folds

Splits = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Printed, Mapping[str, np.ndarray]):
    """Each model's `losses` and `predictions` on the tested `rows`.

    As a mapping it is scikit-learn's result for the first model: "test_score" for each fold, where
    higher is better, "fit_time" and "score_time".
    """

    title: str
    rows: np.ndarray
    losses: dict[str, np.ndarray]
    predictions: dict[str, np.ndarray]
    sample: Sample
    by_fold: dict[str, np.ndarray]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.by_fold[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_fold)

    def __len__(self) -> int:
        return len(self.by_fold)

    def _interval(self, values: np.ndarray) -> Interval:
        known = np.flatnonzero(~np.isnan(values))  # a row whose costs cannot be computed has none
        return self.sample.take(known).interval(values[known])

    def loss(self, model: str | None = None) -> Interval:
        """A model's mean loss, by default the first's, with a 90% interval."""
        return self._interval(self.losses[model or next(iter(self.losses))])

    def difference(self, model: str, other: str) -> Interval:
        """How much more `model` loses than `other`, with a paired 90% interval."""
        return self._interval(self.losses[model] - self.losses[other])

    @property
    def best(self) -> str:
        return min(self.losses, key=lambda name: np.nanmean(self.losses[name]))

    @property
    def table(self) -> pl.DataFrame:
        rows = []
        for name in self.losses:
            own = self.loss(name)
            behind = self.difference(name, self.best)
            row = {"model": name, self.title: own.value, "low": own.low, "high": own.high}
            gap = {
                "behind best": behind.value,
                "behind, low": behind.low,
                "behind, high": behind.high,
            }
            rows.append(row | gap if len(self.losses) > 1 else row)
        return pl.DataFrame(rows).sort(self.title)

    def plot(self, ax: Any = None) -> Any:
        """Each model's loss and its interval, as a Matplotlib figure."""
        from weighup.plots.figures import intervals

        names, values, lows, highs = (column.to_list() for column in self.table[:, :4])
        return intervals(names, values, lows, highs, self.title, ax)


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    time: Any = None,
    scoring: Any = None,
    costs: Any = None,
    data: Any = None,
    random_state: int = 0,
) -> Validation:
    """Test an estimator, or a list or dict of them, by folds.

    Parameters
    ----------
    estimator : One estimator, or a list or dict of them to compare on the same folds.
    X, y : The rows and their outcomes.
    cv : A number of shuffled folds, stratified for classes, or a scikit-learn splitter.
    groups : Each row's group. A group stays on one side of each split.
    time : Each row's time. Each period is then tested on a fit to earlier ones.
    scoring : "error", "log_loss", "money" or a scikit-learn scorer.
    costs, data : Money needs costs, whose formulas read `data`, or X if that is a frame.
    random_state : Fixes the folds.

    >>> import weighup as wu
    >>> X = np.arange(40.0)[:, None]
    >>> models = {"line": wu.LinearRegression(), "near": wu.KNeighborsRegressor()}
    >>> cross_validate(models, X, 2 * X[:, 0] + np.sin(X[:, 0])).best
    'line'
    """
    test = Test.of(estimator, X, y, scoring, costs, data)
    splits = make_splits(test.scoring, cv, groups, time, random_state)
    return test.run(splits, groups, by_period=time is not None)


def leave_one_out(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: str | None = None,
    costs: Any = None,
    data: Any = None,
) -> Validation:
    """Test each row on a fit to all the others.

    Least squares, ridge, neighbours and LDA have exact shortcuts. Other models are fitted n times.

    Parameters
    ----------
    estimator, X, y, scoring, costs, data : As in `cross_validate`.

    >>> import weighup as wu
    >>> result = leave_one_out(wu.LinearRegression(), [[0.0], [1.0], [2.0]], [0.0, 1.0, 4.0])
    >>> result.predictions["LinearRegression"].round(9)
    array([-2.,  2.,  2.])
    """
    if scoring not in (None, *LOSSES):
        raise InputError("One row at a time is scored by 'error', 'log_loss' or 'money'.")
    test = Test.of(estimator, X, y, scoring, costs, data)
    rows, losses, predictions = np.arange(len(test.y)), {}, {}
    check_range("the number of rows", len(rows), 2)
    for name, model in test.models.items():
        if (known := _shortcut(clone(model), test)) is None:
            folds = test.folds(model, [(row, rows[[row]]) for row in rows])
            losses[name], predictions[name] = (
                np.concatenate([f[k] for f in folds]) for k in (0, 1)
            )
            continue
        predictions[name] = guesses_of(known) if isinstance(known, Distribution) else known
        plain = test.scoring.name == "error"
        losses[name] = (
            test.scoring.of_guesses(predictions[name], rows)
            if plain
            else test.scoring.of_belief(known, rows)
        )
    by_fold = {"test_score": -next(iter(losses.values()))}
    return Validation(
        test.scoring.title, rows, losses, predictions, Sample(np.ones(len(rows)), rows), by_fold
    )


def _shortcut(model: Any, test: "Test") -> Any:
    """Every row's distribution, or its prediction if that is enough, without refitting."""
    if test.y.ndim > 1:
        return None
    if hasattr(model, "left_out_dist"):
        return model.left_out_dist(test.X, test.y)
    kind = (type(model).__module__.split(".")[0], type(model).__name__)
    options = model.get_params()
    if test.scoring.name != "error" or options.get("positive"):
        return None
    if kind in (("sklearn", "LinearRegression"), ("sklearn", "Ridge")):
        options = {"strength": options.get("alpha", 0.0), "standardize": False}
    elif kind != ("weighup", "LinearRegression") or model.prior not in ("flat", "ridge"):
        return None
    strength = 0.0 if options.get("prior") == "flat" else options["strength"]
    if strength == "auto" or np.ndim(strength):
        return None
    from weighup.supervised.linear import LinearRegression

    rows = LinearRegression()._problem(test.X, test.y, None)[1]
    return least_squares_left_out(
        rows, model.fit_intercept, float(strength), options["standardize"]
    )


@dataclass(frozen=True, eq=False)
class Test:
    """Named models and the rows to try them on. `scorer` is a scikit-learn one, if one was
    asked."""

    models: dict[str, Any]
    X: Any
    y: np.ndarray
    scoring: Scoring
    scorer: Any
    default: bool

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, scoring: Any, costs: Any, data: Any) -> "Test":
        models = estimator
        if not isinstance(estimator, dict):
            given = estimator if isinstance(estimator, list | tuple) else [estimator]
            kinds = [type(model).__name__ for model in given]
            names = (
                kinds
                if len(set(kinds)) == len(kinds)
                else [" ".join(repr(m).split()) for m in given]
            )
            models = dict(zip(names, given, strict=True))
        classifies = {is_classifier(model) for model in models.values() if hasattr(model, "fit")}
        if len(classifies) != 1 or not all(hasattr(model, "fit") for model in models.values()):
            raise InputError(
                "Give an estimator, or several that are all classifiers or all regressors."
            )
        X = np.asarray(X) if isinstance(X, list) and not isinstance(X[0], str | dict) else X
        if (rows := X.shape[0] if hasattr(X, "shape") else len(X)) != len(y):
            raise InputError(f"X has {rows:,} rows but y has {len(y):,}. Give one for each row.")
        own = scoring is None or scoring in LOSSES
        losses = Scoring.of(
            scoring if own else None, y, classifies.pop(), costs, X if data is None else data
        )
        scorer = None if own else check_scoring(next(iter(models.values())), scoring)
        return cls(
            models, indexable(X)[0], losses.y, losses, scorer, scoring is None and costs is None
        )

    def take(self, rows: np.ndarray) -> Any:
        return (
            self.X.take(rows, axis=0)
            if type(self.X) is np.ndarray
            else _safe_indexing(self.X, rows)
        )

    def tried(self, fitted: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The rows' losses and predictions, and their score as scikit-learn would give it."""
        X = self.take(rows)
        losses, guesses = self.scoring.of_model(fitted, X, rows)
        if self.scorer is not None:
            score = self.scorer(fitted, X, self.y[rows])
            return np.full(len(rows), -score), guesses, score
        score = -np.nanmean(losses)
        if self.default:  # accuracy, or R²
            spread = 1.0 if self.scoring.labels is not None else self.y[rows].var(axis=0).mean()
            score = 1 + score / spread if spread else np.nan
        return losses, guesses, score

    def folds(self, model: Any, splits: Any, on_training: bool = False) -> list[tuple[Any, ...]]:
        """For each split: what `tried` gives, two times, and if asked `tried` on the training
        rows."""

        def fold(split: Any) -> tuple[Any, ...]:
            train, test = split
            train = np.delete(np.arange(len(self.y)), train) if np.ndim(train) == 0 else train
            start = clock.perf_counter()
            fitted = clone(model).fit(self.take(train), self.y[train])
            middle = clock.perf_counter()
            result = self.tried(fitted, test)
            times = middle - start, clock.perf_counter() - middle
            return *result, *times, self.tried(fitted, train) if on_training else None

        # Other libraries' estimators may share state, so only weighup's run side by side.
        size = int(getattr(self.X, "size", 0) or 0) if isinstance(model, Estimator) else 0
        return list(in_parallel(fold, splits) if 2**15 < size < 2**26 else map(fold, splits))

    def run(self, splits: Splits, groups: Any, by_period: bool) -> Validation:
        rows = np.concatenate([test for _, test in splits])
        fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
        results = {
            name: list(zip(*self.folds(model, splits), strict=True))
            for name, model in self.models.items()
        }
        losses, predictions = (
            {name: np.concatenate(parts[k]) for name, parts in results.items()} for k in (0, 1)
        )
        units = (
            rows if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1][rows]
        )
        order = np.argsort(rows, kind="stable")
        # A scorer gives one number for a whole fold, so the folds are then the units.
        sample = Sample(
            np.ones(len(rows)),
            units if self.scorer is None else fold,
            fold if by_period and self.scorer is None else None,
        )
        first = next(iter(results.values()))
        return Validation(
            self.scoring.title if self.scorer is None else "minus the score",
            rows[order],
            {name: values[order] for name, values in losses.items()},
            {name: values[order] for name, values in predictions.items()},
            sample.take(order),
            {
                "fit_time": np.array(first[3]),
                "score_time": np.array(first[4]),
                "test_score": np.array(first[2]),
            },
        )


def make_splits(scoring: Scoring, cv: Any, groups: Any, time: Any, seed: int) -> Splits:
    y, rows = scoring.y, np.arange(len(scoring.y))
    for name, given in (("groups", groups), ("time", time)):
        if given is not None and len(given) != len(y):
            raise InputError(
                f"{name} has {len(given):,} entries for {len(y):,} rows. Give one each."
            )
    cv = 5 if cv is None else cv
    if not isinstance(cv, Integral):
        return [
            (np.asarray(a), np.asarray(b))
            for a, b in (cv.split(rows, y, groups) if hasattr(cv, "split") else cv)
        ]
    count = check_range(
        "cv", cv, 2, len(y) if groups is None else len(np.unique(groups)), whole=True
    )
    if time is not None:
        if groups is not None:
            raise InputError("Give groups or time, not both: each is a way of holding rows out.")
        moments, rank = np.unique(np.asarray(time), return_inverse=True)
        check_range("the number of different times", len(moments), count + 1)
        periods = model_selection.TimeSeriesSplit(count).split(moments)
        return [
            (rows[rank < later[0]], rows[(rank >= later[0]) & (rank <= later[-1])])
            for _, later in periods
        ]
    if groups is not None:
        kind = (
            model_selection.GroupKFold
            if scoring.labels is None
            else model_selection.StratifiedGroupKFold
        )
        return [
            s
            for s in kind(count, shuffle=True, random_state=seed).split(rows, y, groups)
            if len(s[1])
        ]
    return dealt_folds(
        0 * rows if scoring.labels is None else scoring.labels.searchsorted(y), count, seed
    )
