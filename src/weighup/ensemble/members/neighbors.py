"""`--model neighbors`: a case's outcome is like those of the comparable past cases.

Columns are put on one scale, and then stretched by how much each matters to an additive model.
Held-out cases choose how far to stretch, and how many neighbours to ask.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.members.base import Swapped
from weighup.features.splines import Term, design_matrix
from weighup.inference.families.base import Family
from weighup.inference.families.classes import Binomial, Multinomial
from weighup.inference.families.numbers import Poisson
from weighup.supervised.additive import Additive
from weighup.supervised.neighbor_averages import Neighbourhood, sizes_to_try

_STRETCHES = (0.0, 0.5, 1.0)  # powers of a column's importance


@dataclass(frozen=True, eq=False)
class Comparables(Swapped):
    """`terms` give each feature's coordinates, and `cases` each point's place among the cases.

    A point's values are its outcomes and last what they are out of, all times its weight. One
    average case, `usual`, joins every neighbourhood, so that no chance or rate is 0.
    """

    terms: list[Term]
    near: Neighbourhood
    cases: np.ndarray
    usual: np.ndarray
    link: str
    k: int
    stretch: float

    def __post_init__(self) -> None:
        width = sum(len(term.kinds) for term in self.terms)
        if self.k < 1 or self.near.points.shape != (len(self.cases), width):
            raise ValueError("the comparable cases do not match their columns")

    def linked(self, means: np.ndarray, k: int) -> np.ndarray:
        sums = (means[:, :-1] + self.usual * (self.link != "identity") / k).T
        shares = sums[:-1] / sums[-1]
        if self.link == "identity":
            return shares
        return np.log(shares / (1 - shares) if self.link == "logit" else shares)

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self.linked(self.near.averages(design_matrix(self.terms, features), self.k), self.k)

    def nearest(self, features: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and places of up to `count` of the cases behind each row's score."""
        index = self.near.index
        distances, found = index.nearest(
            design_matrix(self.terms, features), min(count, self.k, index.size)
        )
        return distances, self.cases[found]


def scaled_terms(terms: list[Term], features: np.ndarray) -> list[Term]:
    """Terms whose coordinates have a total variance of 1 each."""
    spreads = (
        np.sqrt(design_matrix([t], x[None]).var(axis=0).sum())
        for t, x in zip(terms, features, strict=True)
    )
    return [replace(t, basis=t.basis / (s or 1)) for t, s in zip(terms, spreads, strict=True)]


def fit_comparables(
    terms: list[Term],
    guide: Additive,
    family: Family,
    rows: Block,
    cases: np.ndarray,
    choice: "Block | Comparables",
) -> Comparables:
    """`rows.X` holds features by row. `choice` is held-out rows, or a fit whose settings to
    keep."""
    terms, values = scaled_terms(terms, rows.X.T), _values(family, rows)
    effects = np.array([guide.curve(j, x).std(axis=0).mean() for j, x in enumerate(rows.X.T)])
    effects = effects / (effects.max() or 1) + 0.02
    link = {Binomial: "logit", Multinomial: "log", Poisson: "log"}.get(type(family), "identity")
    usual = (
        values.sum(axis=0)
        + np.append(np.full(values.shape[1] - 1, 0.5), max(family.predictors, 2) / 2)
    ) / len(values)

    def build(stretch: float, k: int) -> Comparables:
        stretched = [
            replace(t, basis=t.basis * e**stretch) for t, e in zip(terms, effects, strict=True)
        ]
        near, kinds = Neighbourhood.of(design_matrix(stretched, rows.X.T), values)
        return Comparables(
            stretched, near, cases[np.unique(kinds, return_index=True)[1]], usual, link, k, stretch
        )

    if isinstance(choice, Comparables):
        return build(choice.stretch, choice.k)
    sizes = [k for k in sizes_to_try(len(rows)) if k >= min(5, len(rows) - 1)]
    losses = np.array([_losses(build(stretch, 1), sizes, family, choice) for stretch in _STRETCHES])
    stretch, size = np.unravel_index(losses.argmin(), losses.shape)
    return build(_STRETCHES[stretch], sizes[size])


def _values(family: Family, rows: Block) -> np.ndarray:
    outcomes = (
        rows.y[:, None] == np.arange(family.predictors)
        if isinstance(family, Multinomial)
        else rows.y[:, None]
    )
    out_of = np.exp(rows.offset) if rows.offset is not None else np.ones(len(rows))
    return np.c_[outcomes, out_of] * rows.weight[:, None]


def _losses(model: Comparables, sizes: list[int], family: Family, held_out: Block) -> np.ndarray:
    losses = np.zeros(len(sizes))

    def add(some: np.ndarray, means: np.ndarray) -> None:
        part = held_out.take(some)
        for place, k in enumerate(sizes if len(some) else []):
            eta = model.linked(means[:, place], k) + (0 if part.offset is None else part.offset)
            losses[place] += family.loss(eta, part.y, part.weight)[0]

    model.near.visit(design_matrix(model.terms, held_out.X.T), sizes, add)
    return losses
