"""What a likelihood must say for every kind of inference to work with it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from weighup.data.source import Block
from weighup.distributions.base import Distribution
from weighup.expressions.form import Expression, NotExportableError
from weighup.inference.row_losses import MULTINOMIAL, ORDINAL, row_losses
from weighup.numerics.products import read_only

#: (a, b, ∂²loss/∂ηₐ∂η_b for each row), for a ≥ b.
Curvatures = Iterator[tuple[int, int, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """A likelihood. `eta` always has shape (predictors, rows)."""

    #: The family's number in `row_losses`. One that has none overrides `loss`, and is slower.
    code: ClassVar[int | None] = None
    #: Its canonical link, by which another learner finds the same loss: "identity", "log", "logit"
    #: or "softmax". A family that has none is fitted by least squares on its working response.
    link: ClassVar[str | None] = None
    #: Whether the predictors differ by their intercepts only.
    shares_slopes: ClassVar[bool] = False
    #: Whether adding one number to every predictor changes nothing.
    shift_invariant: ClassVar[bool] = False
    #: Whether a row's loss depends on the other rows, so that all must be given together.
    couples_rows: ClassVar[bool] = False

    @property
    def predictors(self) -> int:
        return 1

    def expressed_chances(self, eta: list[Expression]) -> list[Expression]:
        """For an export, each class's chance."""
        raise NotExportableError(f"The family {type(self).__name__} cannot be exported.")

    def work(self, rows: int) -> np.ndarray | None:
        """The scratch space that the family's kernel needs."""
        return np.empty((2, rows)) if self.code in (MULTINOMIAL, ORDINAL) else None

    def loss(self, eta: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        """The weighted negative log-likelihood, up to a constant, and its derivatives by eta."""
        slope = np.empty(eta.shape)
        y, weight = (read_only(np.ascontiguousarray(part, dtype=float)) for part in (y, weight))
        return row_losses(
            self.code, np.ascontiguousarray(eta), y, weight, slope, self.work(len(y))
        ), slope

    @abstractmethod
    def curvatures(self, eta: np.ndarray, y: np.ndarray) -> Curvatures:
        """The second derivatives of each row's loss, unweighted. Entries left out are zero."""

    def coupled_curvature(self, eta: np.ndarray, rows: Block) -> tuple[np.ndarray, Block]:
        """For a family that couples rows, weights for them and some other weighted rows.

        The Hessian by the slopes is the Gram matrix of the first less that of the second.
        """
        raise NotImplementedError

    def dispersion(self, eta: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        """How many times more the outcomes vary about eta than the loss assumes."""
        return 1.0

    def totals(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Sums over rows that determine `baseline`."""
        return np.array([weight.sum(), weight @ y])

    @abstractmethod
    def baseline(self, totals: np.ndarray) -> np.ndarray:
        """Intercepts that fit the outcomes well without any column."""

    @abstractmethod
    def typical_curvature(self, totals: np.ndarray) -> float:
        """A row's second derivative at the baseline, roughly. It sets the scale of tolerances."""

    @abstractmethod
    def distribution(self, eta: np.ndarray) -> Distribution:
        """The outcome's distribution, averaged over the draws in eta: (draws, predictors, rows)."""
