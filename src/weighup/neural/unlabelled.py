"""What the networks that learn from rows alone have in common."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from weighup.core.estimator import Estimator
from weighup.core.validation import check_features, seed_of
from weighup.errors import check_range
from weighup.neural.network import scaling_of
from weighup.neural.training import Optimizer


class UnlabelledNetwork(Estimator):
    """Columns are centred, and scaled together as pixels should be, or with `standardize` each
    alone.

    By default `max_iter`, the number of epochs, gives some thousands of updates whatever the rows.
    The learning rate falls to nothing over the last half of them.
    """

    fitted_state = (*Estimator.fitted_state, "scaling_", "bounds_", "decoder_", "loss_curve_")
    max_iter: int | None
    batch_size: int
    learning_rate_init: float
    standardize: bool
    random_state: Any
    n_iter_ = property(lambda self: len(self.loss_curve_))

    def _begin(self, X: Any) -> tuple[np.ndarray, int, np.random.Generator]:
        """The rows, the batch size and the source of randomness."""
        X = check_features(self, X, reset=True)
        self.scaling_ = scaling_of(X, together=not self.standardize)
        self.bounds_ = np.array([X.min(axis=0), X.max(axis=0)])
        batch = min(check_range("batch_size", self.batch_size, 1, whole=True), len(X))
        return X, batch, np.random.default_rng(seed_of(self.random_state))

    def _epochs(
        self, rows: int, batch: int, updates: int, *optimizers: Optimizer
    ) -> Iterator[float]:
        """Yields the share of the training that is done."""
        usual = int(np.clip(updates * batch / rows, 3, max(30 * np.sqrt(rows), 4 * rows)))
        count = (
            usual
            if self.max_iter is None
            else check_range("max_iter", self.max_iter, 1, whole=True)
        )
        for epoch in range(count):
            for optimizer in optimizers:
                optimizer.settings[1] = self.learning_rate_init * min(1, 2 * (1 - epoch / count))
            yield epoch / count

    def _decode(self, codes: Any) -> np.ndarray:
        self._check_fitted()
        return (
            self.decoder_.outputs(np.atleast_2d(np.asarray(codes, dtype=float))) / self.scaling_[1]
            + self.scaling_[0]
        )

    def _sample(self, count: int, random_state: Any) -> np.ndarray:
        """Decoded random codes, kept within the range of the training rows."""
        self._check_fitted()
        random = np.random.default_rng(
            seed_of(self.random_state if random_state is None else random_state)
        )
        return self._decode(
            self._codes(check_range("n_samples", count, 1, whole=True), random)
        ).clip(*self.bounds_)

    def _codes(self, count: int, random: np.random.Generator) -> np.ndarray:
        return random.standard_normal((count, self.decoder_.sizes[0]))
