"""An autoencoder: a network that must give back each row through a narrow layer."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from weighup.errors import check_range
from weighup.neural.network import Network
from weighup.neural.training import Examples, Optimizer, Trainer
from weighup.neural.unlabelled import UnlabelledNetwork


class Autoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, UnlabelledNetwork):
    """`transform` gives `n_components` numbers for each row, and `inverse_transform` the row again.

    The decoder mirrors the encoder's `hidden_layer_sizes`. With none, it finds what PCA does.

    >>> line = np.linspace(-1, 1, 200)[:, None] * [1.0, 2.0]
    >>> on, off = Autoencoder(1, (), random_state=0).fit(line).outlier_score([[0.5, 1], [2, -1]])
    >>> bool(on < 0.1 < 1 < off)
    True
    """

    fitted_state = (*UnlabelledNetwork.fitted_state, "encoder_")

    def __init__(
        self,
        n_components: int = 8,
        hidden_layer_sizes: Any = (128,),
        *,
        activation: str = "leaky_relu",
        alpha: float = 1e-4,
        batch_size: int = 128,
        learning_rate_init: float = 3e-3,
        max_iter: int | None = None,
        standardize: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.standardize = standardize
        self.random_state = random_state

    def _halves(self, outputs: int, random: np.random.Generator) -> tuple[Network, Network]:
        """A new encoder with so many outputs for each component, and a new decoder."""
        hidden = np.atleast_1d(self.hidden_layer_sizes)
        size = check_range("n_components", self.n_components, 1, whole=True)
        return (
            Network.new(self.scaling_, hidden, outputs * size, self.activation, random),
            Network.new(size, hidden[::-1], self.n_features_in_, self.activation, random),
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        X, batch, random = self._begin(X)
        encoder, decoder = self._halves(1, random)
        network = encoder.then(decoder)
        optimizer = Optimizer.of(network, self.learning_rate_init, self.alpha)
        trainer = Trainer(
            network, optimizer, Examples(X, np.empty((len(X), 0)), np.ones(len(X))), batch, random
        )
        self.loss_curve_ = [trainer.epoch() for _ in self._epochs(len(X), batch, 4000, optimizer)]
        self.encoder_, self.decoder_ = network.split(len(encoder.kinds))
        return self

    @property
    def _n_features_out(self) -> int:
        return int(self.decoder_.sizes[0])

    def transform(self, X: Any) -> np.ndarray:
        X = self._features(X)
        return self.encoder_.outputs(X)[:, : self._n_features_out]

    def inverse_transform(self, X: Any) -> np.ndarray:
        return self._decode(X)

    def reconstruct(self, X: Any) -> np.ndarray:
        """Each row as the network gives it back."""
        X = self._features(X)
        return self._decode(self.encoder_.outputs(X)[:, : self._n_features_out])

    def outlier_score(self, X: Any) -> np.ndarray:
        """Each row's mean squared miss, in units of the columns' variance. Higher is odder."""
        return np.square((self.reconstruct(X) - self._features(X)) * self.scaling_[1]).mean(axis=1)

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus `outlier_score`, as scikit-learn's detectors have it."""
        return -self.outlier_score(X)
