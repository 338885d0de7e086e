"""What rows are ranked by: an outcome as one number, of which more is better."""

from dataclasses import dataclass

import numpy as np

from weighup.distributions.base import Distribution
from weighup.outcomes.base import Outcome


@dataclass(frozen=True, eq=False)
class Relevance:
    """`grades` has each label's number, and is empty for an outcome that is a number itself."""

    grades: np.ndarray
    #: What is expected, to follow "ranked by".
    words: str

    @classmethod
    def of(cls, outcome: Outcome) -> "Relevance":
        """Several labels count as their numbers or their order. Else only the one in focus does."""
        labels, expected = outcome.labels, f"the expected {outcome.name}"
        if not labels:
            return cls(np.empty(0), expected)
        if outcome.takes_order:
            return cls(np.arange(len(labels), dtype=float), expected)
        if len(labels) > 2 and all(_is_number(label) for label in labels):
            return cls(np.array([float(label) for label in labels]), expected)
        return cls(1.0 * (np.arange(len(labels)) == outcome.focus), outcome.subject)

    def observed(self, y: np.ndarray) -> np.ndarray:
        """NaN where there is no outcome."""
        if not len(self.grades):
            return y
        return np.append(self.grades, np.nan)[np.nan_to_num(y, nan=-1).astype(np.intp)]

    def expected(self, belief: Distribution) -> np.ndarray:
        return belief.mean() @ self.grades if len(self.grades) else belief.mean()


def _is_number(label: str) -> bool:
    return label.removeprefix("-").replace(".", "", 1).isdecimal()
