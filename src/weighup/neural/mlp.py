"""Multi-layer perceptrons, with scikit-learn's parameters.

Columns and outcomes are standardised inside, so none needs preparing. `coefs_` and `intercepts_`
are in the user's units, and `alpha` penalises the standardised weights.
"""

from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin, clone

from weighup.core.deferred import Deferring, deferred
from weighup.core.estimator import Estimator, ProbabilityClassifier
from weighup.core.validation import (
    check_classes,
    check_features,
    check_labels,
    check_outcomes,
    check_weights,
    computed,
    seed_of,
)
from weighup.distributions.categorical import Categorical
from weighup.distributions.normal import Normal
from weighup.errors import InputError, check_range
from weighup.inference.families.classes import Binomial, Multinomial
from weighup.neural.layers import BERNOULLI, SOFTMAX, SPREAD
from weighup.neural.network import Network, scaling_of
from weighup.neural.training import Examples, Optimizer, Trainer

_RESIDUALS = 10_000  # the most that a spread is learned from


class _Perceptrons(Estimator):
    takes_sparse = True
    network_: Network
    optimizer_: Optimizer
    loss_curve_: list[float]
    fitted_state = (
        *Estimator.fitted_state,
        "network_",
        "optimizer_",
        "loss_curve_",
        "validation_losses_",
    )

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: Any = "auto",
        learning_rate_init: float = 1e-3,
        momentum: float = 0.9,
        max_iter: int = 200,
        shuffle: bool = True,
        tol: float = 1e-4,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.momentum = momentum
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.tol = tol
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state

    def _learn(self, rows: Examples, outputs: int, first: bool, whole: bool) -> Examples | None:
        """A `whole` fit or one epoch, which changes nothing if it fails. Returns any rows held
        out."""
        seed, past = seed_of(self.random_state), [] if first else self.loss_curve_
        random, held_out = np.random.default_rng(None if seed is None else [seed, len(past)]), None
        if first:
            network = Network.new(
                scaling_of(rows.X, rows.weight),
                self.hidden_layer_sizes,
                outputs,
                self.activation,
                random,
            )
            optimizer = Optimizer.of(
                network, self.learning_rate_init, self.alpha, self.solver, self.momentum
            )
        else:
            scaling_of(rows.X)  # which names a NaN
            network, optimizer = deepcopy((self.network_, self.optimizer_))
        if whole and self.early_stopping:
            share = check_range("validation_fraction", self.validation_fraction, 1e-100, 0.9)
            usable = np.flatnonzero(rows.weight)
            held = random.permutation(usable)[
                : max(1, round(share * check_range("n_samples", len(usable), 2)))
            ]
            held_out = rows.take(held)
            rows = replace(rows, weight=rows.weight * ~np.isin(np.arange(len(rows.weight)), held))
        trainer = Trainer(
            network,
            optimizer,
            rows,
            200 if self.batch_size == "auto" else self.batch_size,
            random,
            self.shuffle,
        )
        most = check_range("max_iter", self.max_iter, 1, whole=True) if whole else 1
        watched = trainer.run(
            most, check_range("tol", self.tol, 0), self.n_iter_no_change, held_out
        )
        self.network_, self.optimizer_, self.loss_curve_ = network, optimizer, past + trainer.losses
        self.validation_losses_ = None if held_out is None else watched
        return held_out

    def _matrices(self) -> list[np.ndarray]:
        return self.network_.matrices()

    coefs_ = property(lambda self: [matrix[:-1] for matrix in self._matrices()])
    intercepts_ = property(lambda self: [matrix[-1] for matrix in self._matrices()])
    loss_ = property(lambda self: self.loss_curve_[-1])
    best_loss_ = property(lambda self: min(self.loss_curve_))
    n_iter_ = property(lambda self: len(self.loss_curve_))
    n_layers_ = property(lambda self: len(self.network_.sizes))
    n_outputs_ = property(lambda self: int(self.network_.sizes[-1]))


class MLPClassifier(ProbabilityClassifier, _Perceptrons):
    """A network that gives each class's probability.

    `activation` is "relu", "leaky_relu", "tanh", "logistic" or "identity", and `solver` "adam" or
    "sgd". With `early_stopping`, the weights with the least loss on held-out rows are kept.

    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> MLPClassifier(random_state=0).fit(X, y).predict([[1, 0], [1, 1]]).tolist()
    ['differ', 'same']
    """

    fitted_state = (*_Perceptrons.fitted_state, "classes_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=True)
        weight = check_weights(sample_weight, X.shape[0])
        return self._fit(X, *check_classes(y, weight), weight, True, True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over more rows. The first call names all the `classes`."""
        first = not self.__sklearn_is_fitted__()
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=first)
        labels, y = check_labels(y, X.shape[0], classes, None if first else self.classes_)
        return self._fit(X, labels, y, check_weights(sample_weight, len(y)), first, False)

    def _fit(
        self, X: Any, labels: np.ndarray, y: np.ndarray, weight: np.ndarray, *how: bool
    ) -> Self:
        loss, outputs = (BERNOULLI, 1) if len(labels) == 2 else (SOFTMAX, len(labels))
        self._learn(Examples(X, y[:, None], weight, loss), outputs, *how)
        self.classes_ = labels
        return self

    def predict_dist(self, X: Any) -> Categorical:
        X = self._features(X)
        scores = self.network_.outputs(X).T
        return (Binomial if len(scores) == 1 else Multinomial)(self.classes_).distribution(
            scores[None]
        )


class MLPRegressor(MultiOutputMixin, RegressorMixin, Deferring, _Perceptrons):
    """A network for the mean, and a second for how far off it is. The options are
    `MLPClassifier`'s.

    The spread is learned from errors on rows that the mean had not seen. Unless early stopping has
    held some out, that takes a further fit, which waits until a distribution is asked for.

    >>> X = np.linspace(0, 6, 400)[:, None]
    >>> y = np.sin(X[:, 0]) + X[:, 0] / 10 * np.random.default_rng(0).normal(size=400)
    >>> near, far = MLPRegressor(random_state=0).fit(X, y).predict_dist([[1.0], [5.0]]).std()
    >>> bool(far > 2 * near)
    True
    """

    fitted_state = (*_Perceptrons.fitted_state, "outcome_scaling_", "spread_")
    outcome_scaling_: np.ndarray

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, True, True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over more rows."""
        return self._fit(X, y, sample_weight, not self.__sklearn_is_fitted__(), False)

    def _fit(self, X: Any, y: Any, sample_weight: Any, first: bool, whole: bool) -> Self:
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=first)
        y = check_outcomes(y, X.shape[0]).reshape(X.shape[0], -1)
        weight = check_weights(sample_weight, X.shape[0])
        scaling = scaling_of(y, weight) if first else self.outcome_scaling_
        if y.shape[1] != scaling.shape[1]:
            raise InputError(
                f"y has {y.shape[1]} columns, and the model {scaling.shape[1]}. Give the same "
                "outcomes."
            )
        rows = Examples(X, (y - scaling[0]) * scaling[1], weight)
        some = rows.take(np.flatnonzero(weight)[:: -(-len(y) // _RESIDUALS)])
        earlier = None if first else self._errors(some)  # before they are learned from
        held_out = self._learn(rows, y.shape[1], first, whole)
        self.outcome_scaling_ = scaling
        if earlier is not None:
            self._defer("spread_", (earlier, True))
        elif held_out is not None or len(y) > 20 * len(
            self.network_.parameters
        ):  # too many to overfit
            self._defer("spread_", (self._errors(held_out or some), True))
        else:
            self._defer("spread_", (rows.take(np.flatnonzero(weight)), False))
        return self

    def _errors(self, rows: Examples) -> Examples:
        return Examples(
            rows.X, (rows.targets - self.network_.outputs(rows.X))[:, :1], rows.weight, SPREAD
        )

    @deferred
    def spread_(self, evidence: tuple[Examples, bool]) -> Network:
        (errors, unseen), random = evidence, np.random.default_rng(0)
        if not unseen:
            rows, turn = errors, random.permutation(len(errors.weight)) % 3
            misses, epochs = np.ones(len(turn)), len(self.loss_curve_)
            for fold in range(3 * (len(turn) > 2)):
                pilot = clone(self).set_params(max_iter=epochs, early_stopping=False)
                pilot._learn(rows.take(np.flatnonzero(turn != fold)), self.n_outputs_, True, True)
                misses[turn == fold] = pilot._errors(
                    rows.take(np.flatnonzero(turn == fold))
                ).targets[:, 0]
            errors = Examples(rows.X, misses[:, None], rows.weight, SPREAD)
        size = max(np.sqrt(np.average(errors.targets[:, 0] ** 2, weights=errors.weight)), 1e-6)
        errors = replace(errors, targets=errors.targets / size)
        network = Network.new(self.network_.scaling, 16, 1, "tanh", random)
        network.parameters[-17:] = 0  # it starts from one spread for all
        if len(held := np.flatnonzero(random.random(len(errors.weight)) < 0.25)) >= 10:
            taught = errors.take(np.setdiff1d(np.arange(len(errors.weight)), held))
            Trainer(network, Optimizer.of(network, 5e-3, 0.3), taught, 64, random).run(
                100, 0, 10, errors.take(held)
            )
        network.parameters[-1] += 2 * np.log(size)
        return network

    def _matrices(self) -> list[np.ndarray]:
        matrices = self.network_.matrices()
        matrices[-1] /= self.outcome_scaling_[1]
        matrices[-1][-1] += self.outcome_scaling_[0]
        return matrices

    def predict(self, X: Any) -> np.ndarray:
        X = self._features(X)
        means = self.network_.outputs(X) / self.outcome_scaling_[1] + self.outcome_scaling_[0]
        return means[:, 0] if means.shape[1] == 1 else means

    def predict_dist(self, X: Any) -> Normal:
        if (mean := self.predict(X)).ndim > 1:
            raise InputError("predict_dist is for one outcome. For several, use MultiResponse.")
        return Normal(
            mean,
            np.exp(self.spread_.outputs(self._features(X))[:, 0] / 2) / self.outcome_scaling_[1],
        )
