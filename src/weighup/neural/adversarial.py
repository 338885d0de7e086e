"""A generative adversarial network (Goodfellow and others, 2014).

A critic learns to tell real rows from generated ones, and the generator to be taken for real. Both
kinds are blurred by noise that fades as training goes on, which keeps distant modes from being
dropped (Sønderby and others, 2017).
"""

from typing import Any, Self

import numpy as np

from weighup.errors import check_range
from weighup.neural.layers import BERNOULLI, Net, backward, forward, gather, lose
from weighup.neural.network import Network
from weighup.neural.training import Optimizer, checked_loss, step, threads_for
from weighup.neural.unlabelled import UnlabelledNetwork
from weighup.numerics.jit import jit
from weighup.numerics.products import Rows, as_rows

_NORMALS = 2**18  # drawn once, and read from random places


class GAN(UnlabelledNetwork):
    """Learns to `sample` new rows from `n_components` normal numbers.

    >>> X = np.random.default_rng(0).normal([5, -5], 1, (300, 2))
    >>> GAN(random_state=0).fit(X).sample(1000).mean(axis=0).round()
    array([ 5., -5.])
    """

    def __init__(
        self,
        n_components: int = 16,
        hidden_layer_sizes: Any = (64, 64),
        *,
        batch_size: int = 128,
        learning_rate_init: float = 1e-3,
        max_iter: int | None = None,
        standardize: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.hidden_layer_sizes = hidden_layer_sizes
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        X, batch, random = self._begin(X)
        size, width = check_range("n_components", self.n_components, 1, whole=True), X.shape[1]
        networks = [
            Network.new(a, self.hidden_layer_sizes, b, "leaky_relu", random)
            for a, b in ((size, width), (width, 1))
        ]
        optimizers = [
            Optimizer.of(network, self.learning_rate_init, momentum=0.5) for network in networks
        ]
        model = (
            *(n.net for n in networks),
            *(o.arrays for o in optimizers),
            networks[0].tapes(batch),
            networks[1].tapes(2 * batch),
        )
        normals = random.standard_normal(
            min(_NORMALS, 100 * X.size) + batch * max(size, 2 * width), np.float32
        )
        rows, scratch, self.loss_curve_ = as_rows(X), np.empty((2, 2 * batch), np.float32), []
        with threads_for(networks[1], batch):
            for done in self._epochs(len(X), batch, 10_000, *optimizers):
                places = random.integers(
                    len(normals) - batch * max(size, 2 * width), size=(-(-len(X) // batch), 2)
                )
                blur = (1 - done) ** 2 + min(0.01 * width, 0.6)
                loss = _epoch(
                    *model,
                    rows,
                    self.scaling_,
                    random.permutation(len(X)),
                    normals,
                    places,
                    blur,
                    scratch,
                )
                self.loss_curve_.append(checked_loss(loss, networks[0]))
        self.decoder_ = networks[0]
        return self

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """New rows like the training rows."""
        return self._sample(n_samples, random_state)


@jit
def batch_gradients(
    generator: Net,
    critic: Net,
    first: tuple,
    second: tuple,
    made: np.ndarray,
    judged: np.ndarray,
    rows: int,
    blur: float,
    normals: np.ndarray,
    scratch: np.ndarray,
) -> tuple[float, float]:
    """Each network's loss, with its gradient in its optimizer.

    The noise stands at the start of the tape `made`, and the real rows in the second half of
    `judged`. One pass through the critic serves both losses.
    """
    count, targets, shares = rows * critic[0][0], scratch[0], scratch[1][: 2 * rows]
    forward(generator, made[0], rows)
    both, fakes, size = judged[0, 0], made[0, -1], scratch.dtype.type(blur)
    for at in range(count):
        both[at] = fakes[at]
    for at in range(2 * count):
        both[at] += size * normals[at]
    forward(critic, judged[0], 2 * rows)
    for i in range(2 * rows):
        targets[i], shares[i] = i >= rows, 1 / rows
    fooled = lose(BERNOULLI, judged[0, -1], 1, targets[rows:], shares[:rows], judged[1, -1])
    backward(critic, judged[0], judged[1], rows, 0.0, second[1][0][:0], True)
    pulls, by_input = made[1, -1], judged[1, 0]
    for at in range(count):
        pulls[at] = by_input[at]
    backward(generator, made[0], made[1], rows, 0.0, first[1][0], False)
    told = lose(BERNOULLI, judged[0, -1], 1, targets, shares, judged[1, -1])
    backward(critic, judged[0], judged[1], 2 * rows, 0.0, second[1][0], False)
    return fooled, told


@jit
def _epoch(
    generator: Net,
    critic: Net,
    first: tuple,
    second: tuple,
    made: np.ndarray,
    judged: np.ndarray,
    rows: Rows,
    scaling: np.ndarray,
    order: np.ndarray,
    normals: np.ndarray,
    places: np.ndarray,
    blur: float,
    scratch: np.ndarray,
) -> float:
    """Returns the critic's mean loss, which is 2 log 2 if it cannot tell."""
    total, batch = 0.0, scratch.shape[1] // 2
    for turn in range(len(places)):
        some = order[turn * batch : (turn + 1) * batch]
        codes = made[0, 0]
        drawn = normals[places[turn, 0] :]
        for at in range(len(some) * generator[0][0]):
            codes[at] = drawn[at]
        gather(rows, some, scaling, judged[0, 0][len(some) * critic[0][0] :])
        told = batch_gradients(
            generator,
            critic,
            first,
            second,
            made,
            judged,
            len(some),
            blur,
            normals[places[turn, 1] :],
            scratch,
        )[1]
        step(generator[2], first)
        step(critic[2], second)
        total += told * len(some)
    return total / len(order)
