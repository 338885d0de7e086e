"""A variational autoencoder (Kingma and Welling, 2014).

The encoder gives a normal for each row's code. The loss is the squared miss over twice the noise's
variance, plus the code's divergence from a standard normal. That variance follows the mean squared
miss so far (Rybkin and others, 2021), so nothing needs tuning; a quarter of it gives sharp rows.
The codes never quite fill that normal, so new ones are drawn from a mixture that is fitted to them
(Ghosh and others, 2020).
"""

from typing import Any, Self

import numpy as np

from weighup.data.source import Arrays
from weighup.neural.autoencoder import Autoencoder
from weighup.neural.layers import SQUARED, Net, backward, forward, gather, lose
from weighup.neural.training import Optimizer, checked_loss, step, threads_for
from weighup.numerics.elementary import exp
from weighup.numerics.jit import jit
from weighup.numerics.products import Rows, as_rows
from weighup.unsupervised.em import EM, Mixture

_SHARPER = 0.25


class VariationalAutoencoder(Autoencoder):
    """An `Autoencoder` whose codes have a distribution, so that it can `sample` new rows.

    >>> X = np.random.default_rng(0).normal([5, -5], 1, (500, 2))
    >>> VariationalAutoencoder(random_state=0).fit(X).sample(1000).mean(axis=0).round()
    array([ 5., -5.])
    """

    fitted_state = (*Autoencoder.fitted_state, "codes_")

    def _codes(self, count: int, random: np.random.Generator) -> np.ndarray:
        return self.codes_.sample(count, random)[0]

    def fit(self, X: Any, y: Any = None) -> Self:
        X, batch, random = self._begin(X)
        networks, rows, self.loss_curve_ = self._halves(2, random), as_rows(X), []
        networks[0].parameters[-self.n_components :] = -4  # codes start out sharp
        optimizers = [
            Optimizer.of(network, self.learning_rate_init, self.alpha) for network in networks
        ]
        model = (
            *(n.net for n in networks),
            *(o.arrays for o in optimizers),
            *(n.tapes(batch) for n in networks),
        )
        noise, shares = np.array([0.01]), np.empty(batch, np.float32)
        with threads_for(networks[0], batch):
            for _ in self._epochs(len(X), batch, 6000, *optimizers):
                normals = random.standard_normal((len(X), self.n_components), np.float32)
                loss = _epoch(
                    *model, rows, self.scaling_, random.permutation(len(X)), normals, noise, shares
                )
                self.loss_curve_.append(checked_loss(loss, networks[1]))
        self.encoder_, self.decoder_ = networks
        self.codes_ = _mixture_of(
            self.encoder_.outputs(X[random.choice(len(X), 4000)]),
            int(np.clip(len(X) // 50, 1, 20)),
            random,
        )
        return self

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """New rows like the training rows, without their fine noise."""
        return self._sample(n_samples, random_state)


def _mixture_of(encoded: np.ndarray, count: int, random: np.random.Generator) -> Mixture:
    """So many normals, fitted to a code drawn for each row of the encoder's output.

    The first clusters are found among the means. In the drawn codes, the components that the
    decoder ignores are pure noise, and k-means would split that instead of the rows' modes.
    """
    mean, logs = np.split(encoded, 2, axis=1)
    variance, floor = np.exp(logs.clip(max=20)), np.full(mean.shape[1], 1e-4)
    start = EM(Arrays.of(mean), "full", floor + variance.mean(axis=0)).start(count, random)
    codes = Arrays.of(mean + np.sqrt(variance) * random.standard_normal(mean.shape))
    return EM(codes, "full", floor, tolerance=0.01, most=30).climb(start).mixture


@jit
def batch_gradients(
    encoder: Net,
    decoder: Net,
    first: tuple,
    second: tuple,
    inner: np.ndarray,
    outer: np.ndarray,
    normals: np.ndarray,
    noise: float,
    shares: np.ndarray,
) -> tuple[float, float]:
    """For the rows at the start of the `inner` tape: the mean half squared miss, and the mean
    divergence. The gradients, of the first plus `noise` times the second, go to the optimizers."""
    (rows, size), divergence = normals.shape, 0.0
    moments, codes, by_code, by_moment = inner[0, -1], outer[0, 0], outer[1, 0], inner[1, -1]
    forward(encoder, inner[0], rows)
    for i in range(rows):
        shares[i] = 1 / rows
        for j in range(size):
            by_code[i * size + j] = moments[(2 * i + 1) * size + j]
    for at in range(rows * size):
        codes[at] = exp(min(by_code[at], 20.0) / 2)
    for i in range(rows):
        for j in range(size):
            at, own = i * size + j, 2 * i * size + j
            mean, deviation, logarithm = moments[own], codes[at], by_code[at]
            divergence += (mean * mean + deviation * deviation - logarithm - 1) / 2
            codes[at], by_moment[own] = mean + deviation * normals[i, j], deviation
    forward(decoder, outer[0], rows)
    miss = lose(SQUARED, outer[0, -1], decoder[0][-1], inner[0, 0], shares[:rows], outer[1, -1])
    backward(decoder, outer[0], outer[1], rows, second[0][3] / rows, second[1][0], True)
    for i in range(rows):
        for j in range(size):
            own, pull = 2 * i * size + j, by_code[i * size + j]
            deviation = by_moment[own]
            by_moment[own] = pull + noise * moments[own] / rows
            by_moment[own + size] = (
                pull * normals[i, j] * deviation + noise * (deviation**2 - 1) / rows
            ) / 2
    backward(encoder, inner[0], inner[1], rows, first[0][3] / rows, first[1][0], False)
    return miss, divergence / rows


@jit
def _epoch(
    encoder: Net,
    decoder: Net,
    first: tuple,
    second: tuple,
    inner: np.ndarray,
    outer: np.ndarray,
    rows: Rows,
    scaling: np.ndarray,
    order: np.ndarray,
    normals: np.ndarray,
    noise: np.ndarray,
    shares: np.ndarray,
) -> float:
    """Returns minus the evidence's lower bound, for a row in its scaled units."""
    total, width = 0.0, scaling.shape[1]
    for start in range(0, len(order), len(shares)):
        some = order[start : start + len(shares)]
        gather(rows, some, scaling, inner[0, 0])
        miss, divergence = batch_gradients(
            encoder,
            decoder,
            first,
            second,
            inner,
            outer,
            normals[start : start + len(some)],
            noise[0],
            shares,
        )
        step(encoder[2], first)
        step(decoder[2], second)
        total += len(some) * (
            miss / noise[0] + width * np.log(2 * np.pi * noise[0]) / 2 + divergence
        )
        noise[0] += 0.01 * (min(max(2 * miss / width * _SHARPER, 1e-4), 0.3) - noise[0])
    return total / len(order)
