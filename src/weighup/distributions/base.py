"""A batch of distributions, one for each row.

A distribution on numbers needs only its quantile function Q, since E f(Y) = ∫₀¹ f(Q(u)) du.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from weighup.errors import InputError

#: Maps outcomes of shape (rows, k), or (1, k) if all rows share them, to values that broadcast to
#: (rows, k).
OutcomeFunction = Callable[[np.ndarray], ArrayLike]
Seed = int | np.random.Generator | None

QUADRATURE_NODES = 512


@dataclass(frozen=True, eq=False)
class Plausible:
    """The same rows' distributions under other models that the data supports about as well.

    They are built on demand: number i is `build(i, *arrays)`, each array having an entry per row.
    If they differ by one score alone, `build_end` gives each row's lowest for 0, and highest for 1.
    """

    count: int
    build: Callable[..., "Distribution"]
    arrays: tuple[Any, ...]
    build_end: Callable[..., "Distribution"] | None = None

    def ends(self) -> "Plausible | None":
        """The two between which all the others lie, if there are such."""
        return None if self.build_end is None else Plausible(2, self.build_end, self.arrays)

    def __iter__(self) -> Iterator["Distribution"]:
        return (self.build(index, *self.arrays) for index in range(self.count))


@dataclass(frozen=True, eq=False)
class Distribution(ABC):
    """What a model believes about each row's outcome.

    `plausible` yields the distributions under posterior draws. A point estimate has none.
    """

    plausible: Plausible | None = field(
        default=None, kw_only=True, repr=False, metadata={"stored": False}
    )

    #: The fields that have one entry for each row.
    by_row: ClassVar[tuple[str, ...]]

    def __len__(self) -> int:
        return len(getattr(self, self.by_row[0]))

    def __getitem__(self, rows: int | slice | np.ndarray) -> Self:
        """The distributions of some of the rows."""
        chosen = [rows] if isinstance(rows, int | np.integer) else rows
        parts: dict[str, Any] = {name: getattr(self, name)[chosen] for name in self.by_row}
        if others := self.plausible:
            parts["plausible"] = replace(others, arrays=tuple(a[chosen] for a in others.arrays))
        return replace(self, **parts)

    def explicit(self) -> "Distribution":
        """The same in a form whose rows can be joined to those of another model."""
        return self

    def _store(self, **values: object) -> None:
        """Replace fields by their checked form, while the frozen object is being built."""
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @abstractmethod
    def mean(self) -> np.ndarray: ...

    @abstractmethod
    def std(self) -> np.ndarray: ...

    @abstractmethod
    def log_prob(self, y: ArrayLike) -> np.ndarray:
        """The log probability, or log density, of each row's outcome."""

    @abstractmethod
    def nodes(self, count: int = QUADRATURE_NODES) -> tuple[np.ndarray, np.ndarray]:
        """Outcomes and their probabilities, which broadcast to (rows, k), to take averages with."""

    def expect(self, f: OutcomeFunction) -> np.ndarray:
        """The expected value of f(outcome) for each row."""
        outcomes, probabilities = self.nodes()
        terms = probabilities * np.asarray(f(outcomes), dtype=float)
        return np.broadcast_to(terms, (len(self), terms.shape[1])).sum(axis=1)

    @abstractmethod
    def cdf(self, y: ArrayLike) -> np.ndarray:
        """The probability of an outcome of at most y."""

    @abstractmethod
    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Quantiles of shape (rows, k), for levels of shape (rows, k) or (1, k)."""

    def quantile(self, q: ArrayLike) -> np.ndarray:
        """Each row's quantile at the level q: one number, or one for each row."""
        levels = np.asarray(q, dtype=float).reshape(-1, 1)
        if len(levels) not in (1, len(self)) or ((levels < 0) | (levels > 1)).any():
            raise InputError("A quantile takes one level from 0 to 1, or one such level per row.")
        return self.quantiles(levels)[:, 0]

    def interval(self, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends of each row's central interval."""
        if not 0 <= level <= 1:
            raise InputError(f"An interval's level lies from 0 to 1, such as 0.9. Got {level}.")
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def sample(self, n: int | None = None, random_state: Seed = None) -> np.ndarray:
        """One outcome for each row, or n of them with shape (n, rows)."""
        levels = np.random.default_rng(random_state).random((len(self), 1 if n is None else n))
        draws = self.quantiles(levels)
        return draws[:, 0] if n is None else draws.T


@dataclass(frozen=True, eq=False)
class Numeric(Distribution):
    """A distribution on numbers."""

    def nodes(self, count: int = QUADRATURE_NODES) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles. The default count places a step to within 0.2% of probability."""
        # Cells are even in the angle, so they shrink towards the tails, where Q is steep.
        edges = np.sin(np.linspace(0, np.pi / 2, count + 1))[None, :] ** 2
        return self.quantiles((edges[:, 1:] + edges[:, :-1]) / 2), np.diff(edges)

    @abstractmethod
    def excess(self, threshold: ArrayLike) -> np.ndarray:
        """E max(outcome − threshold, 0) for each row, exactly."""


def concatenate(
    beliefs: Sequence[Distribution], plausible: Plausible | None = None
) -> Distribution:
    """The rows of several distributions of one kind, one after another."""
    parts: dict[str, Any] = {
        name: np.concatenate([getattr(b, name) for b in beliefs]) for name in beliefs[0].by_row
    }
    return replace(beliefs[0], **parts, plausible=plausible)
