"""From a stack's scores to the time and the way in which each case ends."""

from dataclasses import dataclass, replace

import numpy as np

from weighup.data.source import Block
from weighup.distributions.base import Distribution
from weighup.inference.families.base import Family
from weighup.inference.families.hazards import Hazards
from weighup.outcomes.head import Head


@dataclass(frozen=True, eq=False)
class HazardHead(Head):
    """A row's offset is how long it has already run."""

    family: Hazards
    intercepts: np.ndarray

    def context(self, scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return offset[None, :]

    def distribution(self, scores: np.ndarray, context: np.ndarray) -> Distribution:
        return self.family.of_running(scores + self.intercepts[:, None], context[0])

    def with_horizon(self, within: float) -> Head:
        return replace(self, family=replace(self.family, within=within))

    def correction_family(self) -> tuple[Family, np.ndarray]:
        return self.family, self.intercepts

    def correction_rows(self, rows: Block, belief: Distribution, scores: np.ndarray) -> Block:
        return Block(None, self.family.outcomes(rows.y), rows.weight)
