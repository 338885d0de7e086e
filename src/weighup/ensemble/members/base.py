"""The interface of a stack's member: a `Learner` is fitted to a fold, and leaves a `Member`.

A `Recipe` lists the learners behind one name for `--model`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from weighup.ensemble.fold_data import FoldData
from weighup.expressions.form import Expression, NotExportableError
from weighup.supervised.additive import Additive
from weighup.supervised.forest import Forest


class Member(ABC):
    """A fitted model of the scores: a frozen dataclass of arrays, with a tag in the catalog."""

    @abstractmethod
    def scores(self, features: np.ndarray) -> np.ndarray:
        """From features of shape (features, rows) to scores of shape (outputs, rows)."""

    def lowered(self) -> "Additive | Forest | Member":
        """For the scoring plan, the curves or the trees that it is made of, or else itself."""
        return self

    def expressed(self, features: list[Expression], weight: float = 1.0) -> list[list[Expression]]:
        """For an export: each output's terms, whose sum is `weight` times its score."""
        raise NotExportableError(
            f"The model's {type(self).__name__} is made of neither curves nor trees, so it cannot "
            "be exported. Fit with --model best, additive, linear or trees."
        )

    def add_changes(
        self,
        features: np.ndarray,
        usual: np.ndarray,
        owners: np.ndarray,
        scale: float,
        out: np.ndarray,
    ) -> None:
        """Add to out[c] the scaled change in the scores if column c's features were `usual`.

        `owners` gives each feature's column. This default scores the rows anew for each column.
        """
        actual = self.scores(features)
        for owner in np.unique(owners):
            swapped = np.where((owners == owner)[:, None], usual[:, None], features)
            out[owner] += scale * (self.scores(swapped) - actual)

    def nearest(self, features: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray] | None:
        """If it keeps its cases, the distances and positions of up to `count` behind each row."""
        return None


@dataclass(frozen=True, eq=False)
class Fitted:
    """A member, and the `tuning` that its learner wants back at the next fit."""

    member: Member
    tuning: Any = None
    #: The thresholds that go with its scores, if the family has them and the learner fitted them.
    thresholds: np.ndarray | None = None


class Learner(ABC):
    """It is fitted twice in a fold: as a pilot with held-out cases, and then to all of them."""

    #: The share of the recipe's first member that its own scores start from, and leave out.
    head_start: float = 0.0
    #: Whether features are to be derived for it from what the first member misses.
    reads_derived: ClassVar[bool] = False
    #: Whether categories are to be given to it as their level means too.
    reads_level_means: ClassVar[bool] = True

    @abstractmethod
    def fit(self, data: FoldData, tuning: Any, first: Fitted | None) -> Fitted | None:
        """Fit one member, or return None if there is nothing for this learner in the table.

        In a pilot, `tuning` is None and `data.held_out` has the cases to tune on. Afterwards it is
        what the last fit returned. The later learners of a recipe are given the `first` one's fit.
        """

    def pooled(self, tunings: list[Any]) -> Any:
        """One tuning from those of the forward tests, which come in the order of time."""
        return tunings[-1]


@dataclass(frozen=True)
class Recipe:
    """The learners of one `--model`, and what the rest of a fit must know of them."""

    learners: tuple[Learner, ...]
    #: Whether the additive terms are straight lines.
    straight: bool = False
    #: Whether every learner honours `--increasing` and `--decreasing`.
    can_be_monotone: bool = False
    #: Whether it can carry a straight trend on past the last date.
    can_extrapolate: bool = False
    #: Whether the model file holds the training rows, which are then its reasons.
    keeps_rows: bool = False
    #: Whether the report says what the first member, an additive one, would save alone.
    compares_first: bool = False
    #: If the first member is additive and is refitted to every row of a table that was sampled,
    #: the sentence that says so, with a place for the `{sample}`.
    refit_sentence: str | None = None
    #: The rows to sample by default, if fewer than memory allows will do.
    sample_rows: int | None = None
