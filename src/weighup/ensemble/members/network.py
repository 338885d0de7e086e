"""`--model network`: a small network on the scaled columns, stopped by held-out cases."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.members.base import Swapped
from weighup.features.splines import Term, design_matrix
from weighup.inference.families.base import Family
from weighup.inference.families.classes import Binomial, Multinomial
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.neural import layers
from weighup.neural.network import Network
from weighup.neural.training import Examples, Optimizer, Trainer

_LOSSES = {
    Gaussian: layers.SQUARED,
    Binomial: layers.BERNOULLI,
    Multinomial: layers.SOFTMAX,
    Poisson: layers.POISSON,
}


@dataclass(frozen=True, eq=False)
class NetworkMember(Swapped):
    terms: list[Term]
    network: Network
    epochs: int

    @cached_property
    def _precise(self) -> Network:
        """In float32, a case's seventh digit would depend on the processor and on its batch."""
        return replace(self.network, parameters=self.network.parameters.astype(float))

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self._precise.outputs(_points(self.terms, features)).T


def _points(terms: list[Term], features: np.ndarray) -> np.ndarray:
    return np.pad(design_matrix(terms, features).clip(-6, 6), ((0, 0), (0, 1)))


def fit_network(
    terms: list[Term], family: Family, rows: Block, choice: "Block | NetworkMember", seed: int
) -> NetworkMember:
    """`rows.X` holds features by row. `choice` is held-out rows, or a fit whose epochs to
    repeat."""

    def examples(block: Block) -> Examples:
        offset = np.zeros(len(block)) if block.offset is None else block.offset
        targets = np.c_[block.y, offset] if isinstance(family, Poisson) else block.y[:, None]
        return Examples(_points(terms, block.X.T), targets, block.weight, _LOSSES[type(family)])

    taught, random = examples(rows), np.random.default_rng(seed + len(rows))
    network = Network.new(taught.X.shape[1], (64, 32), family.predictors, "relu", random)
    network.parameters[-33 * family.predictors :] *= 0.1
    exposure = 1 if rows.offset is None else np.average(np.exp(rows.offset), weights=rows.weight)
    network.parameters[-family.predictors :] = family.baseline(
        family.totals(rows.y, rows.weight) + 0.5
    ) - np.log(exposure)
    batch = int(np.clip(len(rows) // 20, 16, 256))
    trainer = Trainer(
        network, Optimizer.of(network, 2e-3, 2 * batch / len(rows)), taught, batch, random
    )
    if isinstance(choice, NetworkMember):
        return NetworkMember(terms, network, len(trainer.run(choice.epochs, 0, choice.epochs)))
    return NetworkMember(
        terms, network, 1 + int(np.argmin(trainer.run(200, 1e-5, 12, examples(choice))))
    )
