"""What rows are ranked by: an outcome as one number, of which more is better."""

import re
from dataclasses import dataclass

import numpy as np

from weighup.distributions.base import Distribution
from weighup.outcomes.base import Outcome

_NEGATION = re.compile(r"(?:not?|non|un|ir|in|im|dis)[\s_-]*(.+)")


@dataclass(frozen=True, eq=False)
class Relevance:
    """`grades` has each label's number, and is empty for an outcome that is a number itself."""

    grades: np.ndarray
    #: What is expected, to follow "ranked by".
    words: str
    #: Whether several named classes have no order, so that only one of them could count.
    is_partial: bool = False

    @classmethod
    def of(cls, outcome: Outcome) -> "Relevance":
        """Several labels count as their numbers or their order. Else only the one in focus does."""
        labels, expected = outcome.labels, f"the expected {outcome.name}"
        if not labels:
            return cls(np.empty(0), expected)
        if outcome.takes_order:
            return cls(np.arange(len(labels), dtype=float), expected)
        if sorted(labels) == ["0", "1"]:
            expected = f"the chance that {outcome.name} is 1"
        if all(_is_number(label) for label in labels):
            return cls(np.array([float(label) for label in labels]), expected)
        best = outcome.focus
        # The rarer of "relevant" and "irrelevant" is in focus, but need not be the better.
        negated = _NEGATION.fullmatch(labels[best].lower())
        if len(labels) == 2 and negated and labels[1 - best].lower().startswith(negated[1]):
            best = 1 - best
        grades = 1.0 * (np.arange(len(labels)) == best)
        return cls(grades, f"the chance of {labels[best]}", is_partial=len(labels) > 2)

    def observed(self, y: np.ndarray) -> np.ndarray:
        """NaN where there is no outcome."""
        if not len(self.grades):
            return y
        return np.append(self.grades, np.nan)[np.nan_to_num(y, nan=-1).astype(np.intp)]

    def expected(self, belief: Distribution) -> np.ndarray:
        return belief.mean() @ self.grades if len(self.grades) else belief.mean()


def _is_number(label: str) -> bool:
    return label.removeprefix("-").replace(".", "", 1).isdecimal()
