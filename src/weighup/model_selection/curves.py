"""How a model's error changes with its flexibility, and with more rows.

At a point x with the true mean f,  E (y − f̂)² = (E f̂ − f)² + Var f̂ + Var y:  bias², variance
and noise.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from weighup.core.validation import check_numbers
from weighup.data.printed import Printed
from weighup.errors import InputError, check_range
from weighup.model_selection.cross_validation import Test, make_splits
from weighup.numerics.nearest import Index


@dataclass(frozen=True, eq=False, repr=False)
class Tradeoff(Printed):
    """One entry for each of the `values`. `error` is measured on outcomes that no fit saw."""

    parameter: str
    values: list[Any]
    bias_squared: np.ndarray
    variance: np.ndarray
    noise: np.ndarray
    error: np.ndarray

    @property
    def table(self) -> pl.DataFrame:
        parts = {"bias²": self.bias_squared, "variance": self.variance, "noise": self.noise}
        return pl.DataFrame(
            {self.parameter: self.values, **parts, "error": self.error}, strict=False
        )

    def plot(self, ax: Any = None) -> Any:
        from weighup.plots.figures import curves

        lines = self.table.drop(self.parameter).to_dict(as_series=False)
        return curves(self.values, lines, self.parameter, "mean squared error", ax)


def bias_variance(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    param_name: str | None = None,
    param_range: Sequence[Any] = (),
    truth: Callable[[np.ndarray], Any] | None = None,
    noise: float | None = None,
    repeats: int = 100,
    random_state: int = 0,
) -> Tradeoff:
    """Split a regressor's squared error into its parts, for each value of a parameter.

    Parameters
    ----------
    estimator : A regressor, or a dict of models by their flexibility.
    X, y : The rows, and their real outcomes if there is no `truth`. Each repeat then fits a random
        half and tests the other.
    param_name, param_range : The parameter to vary, and its values.
    truth : The true mean as a function of X, from which outcomes are simulated afresh for each
        repeat.
    noise : The outcomes' standard deviation about the truth. With real outcomes it is by default
        estimated from nearest neighbours, and bias² is the rest, so both are rough.
    repeats : How many fits there are of each model.
    random_state : Fixes the simulations, or the halves.

    >>> import weighup as wu
    >>> X = np.linspace(0, 6, 60)[:, None]
    >>> parts = bias_variance(wu.KNeighborsRegressor(), X, truth=lambda X: np.sin(X[:, 0]),
    ...                       noise=0.5, param_name="n_neighbors", param_range=[1, 9, 45])
    >>> int(parts.variance.argmax()), int(parts.error.argmin()), int(parts.bias_squared.argmax())
    (0, 1, 2)
    """
    models = estimator if isinstance(estimator, dict) else {type(estimator).__name__: estimator}
    if param_name is not None:
        models = {
            value: clone(estimator).set_params(**{param_name: value}) for value in param_range
        }
    if not models or (truth is None) == (y is None) or (y is None and noise is None):
        raise InputError("Give y, or else truth= and noise=; and with param_name= a param_range=.")
    check_range("repeats", repeats, 2, whole=True)
    X, random = np.asarray(X), np.random.default_rng(random_state)
    mean = check_numbers(y if truth is None else np.ravel(truth(X)), len(X), "y")
    shape = repeats, len(X)
    if truth is None:
        taught = tested = np.broadcast_to(mean, shape)
        seen = random.permuted(np.broadcast_to(np.arange(len(X)) % 2 == 0, shape), axis=1)
        seen[1::2], level = (
            ~seen[:-1:2],
            _noise_by_neighbours(X, mean) if noise is None else noise**2,
        )
    else:
        level = check_range("noise", noise, 0) ** 2
        taught, tested = mean + level**0.5 * random.standard_normal((2, *shape))
        seen = np.ones(shape, dtype=bool)
    counted, parts = seen if truth else ~seen, []
    for model in models.values():
        fits = (
            clone(model).fit(X[rows], outcomes[rows])
            for rows, outcomes in zip(seen, taught, strict=True)
        )
        guesses = np.ma.array([np.ravel(fit.predict(X)) for fit in fits], mask=~counted)
        variance = guesses.var(axis=0, ddof=1).mean()
        error = np.square(guesses - tested).mean()
        # The mean of a few fits is itself a little off, which is variance and not bias.
        bias = (
            np.square(guesses.mean(axis=0) - mean).mean() - variance / repeats
            if truth
            else error - variance - level
        )
        parts.append((max(bias, 0.0), variance, level, error))
    return Tradeoff(param_name or "model", list(models), *np.array(parts).T)


def _noise_by_neighbours(X: np.ndarray, y: np.ndarray) -> float:
    """Half the squared difference between neighbours' outcomes, continued to no distance."""
    points = X.astype(float) / np.where((spread := X.std(axis=0)) > 0, spread, 1)
    distances, found = Index(points).nearest_others(points, min(10, len(y) - 1))
    halves = np.square(y[found] - y[:, None]).mean(axis=0) / 2
    squares = np.square(distances).mean(axis=0)
    apart = squares - squares.mean()
    slope = max(apart @ halves / (apart @ apart or 1.0), 0.0)
    return max(float(halves.mean() - slope * squares.mean()), 0.0)


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurve(Printed):
    """Mean losses of shape (sizes, folds). It unpacks as scikit-learn's sizes and two scores."""

    title: str
    train_sizes: np.ndarray
    train_losses: np.ndarray
    test_losses: np.ndarray
    train_scores: np.ndarray
    test_scores: np.ndarray

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.train_sizes, self.train_scores, self.test_scores))

    @property
    def table(self) -> pl.DataFrame:
        means = {
            "training rows": self.train_losses.mean(axis=1),
            "unseen rows": self.test_losses.mean(axis=1),
        }
        return pl.DataFrame(
            {"rows": self.train_sizes} | {f"{self.title} on {k}": v for k, v in means.items()}
        )

    def plot(self, ax: Any = None) -> Any:
        from weighup.plots.figures import curves

        lines = {"training rows": self.train_losses, "unseen rows": self.test_losses}
        return curves(self.train_sizes.tolist(), lines, "rows learned from", self.title, ax)


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    train_sizes: Sequence[float] = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = 5,
    groups: Any = None,
    time: Any = None,
    scoring: Any = None,
    costs: Any = None,
    data: Any = None,
    random_state: int = 0,
) -> LearningCurve:
    """The loss at several numbers, or shares, of each fold's training rows.

    Parameters
    ----------
    train_sizes : The numbers, or shares, of rows. They are drawn at random, with every class among
        them.
    estimator, X, y, cv, groups, time, scoring, costs, data, random_state : As in `cross_validate`.

    >>> import weighup as wu
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> curve = learning_curve(wu.KNeighborsRegressor(), X, np.sin(X[:, 0]), train_sizes=[10, 160])
    >>> bool(curve.test_losses[1].mean() < curve.test_losses[0].mean() / 10)
    True
    """
    test = Test.of(estimator, X, y, scoring, costs, data)
    splits = make_splits(test.scoring, cv, groups, time, random_state)
    random = np.random.default_rng(random_state)
    most = min(len(train) for train, _ in splits)
    sizes = np.asarray(train_sizes)
    sizes = np.unique((sizes * most).astype(int) if sizes.dtype.kind == "f" else sizes)
    if len(test.models) > 1 or not len(sizes) or sizes[0] < 1 or sizes[-1] > most:
        raise InputError(
            "Give one estimator, and train_sizes that are shares up to 1.0 or counts up to "
            f"{most:,}."
        )
    shuffled = [(_dealt(random.permutation(train), test), held) for train, held in splits]
    (model,) = test.models.values()
    folds = test.folds(
        model, [(train[:size], held) for size in sizes for train, held in shuffled], True
    )
    figures = np.array([(np.nanmean(f[5][0]), np.nanmean(f[0]), f[5][2], f[2]) for f in folds])
    title = test.scoring.title if test.scorer is None else "minus the score"
    return LearningCurve(title, sizes, *figures.T.reshape(4, len(sizes), -1))


def _dealt(rows: np.ndarray, test: Test) -> np.ndarray:
    """An order of the rows in which every beginning has the classes in proportion."""
    if test.scoring.labels is None:
        return rows
    place = np.empty(len(rows))
    for label in test.scoring.labels:
        members = test.y[rows] == label
        place[members] = np.arange(members.sum()) / max(members.sum(), 1)
    return rows[np.argsort(place, kind="stable")]
