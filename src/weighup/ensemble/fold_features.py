"""From a model's inputs to the features that one fold's members read."""

from dataclasses import dataclass, field

import numpy as np

from weighup.dataset.batch import Embeddings
from weighup.ensemble.derived_features import Derived, with_derived
from weighup.ensemble.embedding_ridge import EmbeddingRidge
from weighup.expressions import form
from weighup.expressions.form import Expression
from weighup.features.target_encoding import level_places


@dataclass(frozen=True, eq=False)
class FoldFeatures:
    """The features are the inputs, then level means, the `ridges`' scores and the `derived` ones.

    `tables` are the target encodings of the inputs `encoded`, each of shape (outputs, levels + 1).
    """

    encoded: np.ndarray
    tables: list[np.ndarray]
    ridges: list[EmbeddingRidge]
    derived: list[Derived] = field(default_factory=list)

    def of(self, inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
        """Shape (features, rows). A column whose cells are all blank needs no embedding."""
        return with_derived(self.underived(inputs, embeddings), self.derived)

    def underived(self, inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
        """The features before the derived ones, which are all that an additive model reads."""
        means = [
            table[:, level_places(inputs[place], table.shape[1] - 1)]
            for place, table in zip(self.encoded, self.tables, strict=True)
        ]
        scores = [
            each.scores(embeddings.get(each.input), inputs[each.input]) for each in self.ridges
        ]
        if not means and not scores:
            return inputs
        features = np.empty((len(inputs) + sum(map(len, means + scores)), inputs.shape[1]))
        features[: len(inputs)] = inputs
        self.complete(features, means, scores)
        return features

    def expressed(self, inputs: list[Expression]) -> list[Expression]:
        """The features for an export, which has no column with a ridge."""
        features = inputs.copy()
        for place, table in zip(self.encoded, self.tables, strict=True):
            features += [form.table(inputs[place], means) for means in table]
        for each in self.derived:
            features.append(each.expressed(features))
        return features

    def complete(
        self, features: np.ndarray, means: list[np.ndarray], scores: list[np.ndarray]
    ) -> None:
        """Fill in the `features` that follow the inputs."""
        if added := means + scores:
            np.concatenate(added, out=features[-sum(map(len, added)) :])
        # A cell's place in its embedding says nothing, except whether there is a cell.
        places = [each.input for each in self.ridges]
        features[places] = np.isnan(features[places])

    def owners(self, of_inputs: np.ndarray) -> np.ndarray:
        """Each underived feature's column, given each input's."""
        sources = [*self.encoded, *(each.input for each in self.ridges)]
        widths = [*map(len, self.tables), *(len(each.level) for each in self.ridges)]
        return np.append(of_inputs, np.repeat(of_inputs[sources], widths))

    def operand_owners(self, of_inputs: np.ndarray) -> np.ndarray:
        """The columns that some derived feature is made from, given each input's column."""
        owners = self.owners(of_inputs)
        operands = {place for each in self.derived for place in (each.left, each.right)}
        return np.unique(owners[[place for place in operands if place < len(owners)]])
