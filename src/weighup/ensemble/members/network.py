"""`--model network`: a small network on the scaled features, stopped by held-out cases."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.fold_data import FoldData
from weighup.ensemble.members.base import Fitted, Learner, Member, Recipe
from weighup.features.splines import Term, design_matrix
from weighup.inference.families.base import Family
from weighup.neural import layers
from weighup.neural.network import Network
from weighup.neural.training import Examples, Optimizer, Trainer

_HIDDEN = (64, 32)
_LOSSES = {
    "identity": layers.SQUARED,
    "logit": layers.BERNOULLI,
    "softmax": layers.SOFTMAX,
    "log": layers.POISSON,
}


@dataclass(frozen=True, eq=False)
class NetworkMember(Member):
    terms: list[Term]
    network: Network
    epochs: int

    @cached_property
    def _precise(self) -> Network:
        """In float32, a case's seventh digit would depend on the processor and on its batch."""
        return replace(self.network, parameters=self.network.parameters.astype(float))

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self._precise.outputs(_points(self.terms, features)).T


class NetworkLearner(Learner):
    """Its tuning is the number of epochs at which the pilot's held-out loss was least."""

    def fit(self, data: FoldData, tuning: int | None, first: Fitted | None) -> Fitted:
        data = data.with_link()
        rows, family = data.rows, data.family
        terms = data.linear_terms()
        examples = _examples(terms, family, rows)
        random = np.random.default_rng(data.seed + len(rows))
        network = _starting_network(examples.X.shape[1], family, rows, random)

        batch = int(np.clip(len(rows) // 20, 16, 256))
        optimizer = Optimizer.of(network, 2e-3, 2 * batch / len(rows))
        trainer = Trainer(network, optimizer, examples, batch, random)
        if tuning is not None:
            epochs = len(trainer.run(tuning, 0, tuning))
        else:
            assert data.held_out is not None
            losses = trainer.run(200, 1e-5, 12, _examples(terms, family, data.held_out))
            epochs = 1 + int(np.argmin(losses))
        return Fitted(NetworkMember(terms, network, epochs), epochs)


def _starting_network(
    inputs: int, family: Family, rows: Block, random: np.random.Generator
) -> Network:
    """Its last layer is small, and has the biases that fit the outcomes without any feature."""
    outputs = family.predictors
    network = Network.new(inputs, _HIDDEN, outputs, "relu", random)
    network.parameters[-(_HIDDEN[-1] + 1) * outputs :] *= 0.1
    exposure = 1 if rows.offset is None else np.average(np.exp(rows.offset), weights=rows.weight)
    biases = family.baseline(family.totals(rows.y, rows.weight) + 0.5) - np.log(exposure)
    network.parameters[-outputs:] = biases
    return network


def _examples(terms: list[Term], family: Family, rows: Block) -> Examples:
    targets = rows.y[:, None]
    if family.link == "log":  # its loss takes the offset beside the count
        targets = np.c_[rows.y, np.zeros(len(rows)) if rows.offset is None else rows.offset]
    return Examples(_points(terms, rows.X.T), targets, rows.weight, _LOSSES[str(family.link)])


def _points(terms: list[Term], features: np.ndarray) -> np.ndarray:
    """A column of zeros gives the network an input even if no feature varies."""
    return np.pad(design_matrix(terms, features).clip(-6, 6), ((0, 0), (0, 1)))


NETWORK = Recipe((NetworkLearner(),), can_extrapolate=True)
