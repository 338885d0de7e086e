"""`--model neighbors`: a case's outcome is like those of the nearest past cases.

Features are put on one scale, and then stretched by how much each matters to an additive model.
Held-out cases choose how far to stretch, and how many neighbours to ask.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.fold_data import FoldData
from weighup.ensemble.members.base import Fitted, Learner, Member, Recipe
from weighup.features.splines import Term, design_matrix
from weighup.inference.families.base import Family
from weighup.supervised.additive import Estimate, fit_additive
from weighup.supervised.neighbor_averages import Neighbourhood, sizes_to_try

_STRETCHES = (0.0, 0.5, 1.0)  # powers of a feature's importance


@dataclass(frozen=True, eq=False)
class NeighborsMember(Member):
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
            raise ValueError("the past cases do not match their features")

    def linked(self, means: np.ndarray, k: int) -> np.ndarray:
        """The scores of rows whose k neighbours have these mean values."""
        sums = means[:, :-1].T
        if self.link == "identity":
            return sums[:-1] / sums[-1]
        sums = sums + self.usual[:, None] / k
        shares = sums[:-1] / sums[-1]
        return np.log(shares / (1 - shares) if self.link == "logit" else shares)

    def scores(self, features: np.ndarray) -> np.ndarray:
        means = self.near.averages(design_matrix(self.terms, features), self.k)
        return self.linked(means, self.k)

    def nearest(self, features: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        index = self.near.index
        points = design_matrix(self.terms, features)
        distances, found = index.nearest(points, min(count, self.k, index.size))
        return distances, self.cases[found]


class _Tuning(NamedTuple):
    guide: Estimate
    stretch: float
    k: int


class NeighborsLearner(Learner):
    def fit(self, data: FoldData, tuning: _Tuning | None, first: Fitted | None) -> Fitted:
        start = tuning.guide if tuning else None
        guide, estimate = fit_additive(data.terms, data.features, data.rows, data.family, start)
        spreads = [guide.curve(j, x).std(axis=0).mean() for j, x in enumerate(data.features)]
        importances = np.array(spreads) / (max(spreads) or 1) + 0.02

        data = data.with_link()
        family = data.family
        terms = _standardised(data.linear_terms(), data.features)
        values = _values(family, data.rows)
        # Half a case of each outcome keeps even the average case's chances above 0.
        prior = np.append(np.full(values.shape[1] - 1, 0.5), max(family.predictors, 2) / 2)
        usual = (values.sum(axis=0) + prior) / len(values)

        def build(stretch: float, k: int) -> NeighborsMember:
            stretched = [
                replace(term, basis=term.basis * importance**stretch)
                for term, importance in zip(terms, importances, strict=True)
            ]
            near, points = Neighbourhood.of(design_matrix(stretched, data.features), values)
            cases = data.cases[np.unique(points, return_index=True)[1]]
            return NeighborsMember(stretched, near, cases, usual, str(family.link), k, stretch)

        if tuning:
            stretch, k = tuning.stretch, tuning.k
        else:
            assert data.held_out is not None
            sizes = [k for k in sizes_to_try(len(values)) if k >= min(5, len(values) - 1)]
            losses = np.array(
                [_losses(build(each, 1), sizes, family, data.held_out) for each in _STRETCHES]
            )
            best_stretch, best_size = np.unravel_index(losses.argmin(), losses.shape)
            stretch, k = _STRETCHES[best_stretch], sizes[best_size]
        return Fitted(build(stretch, k), _Tuning(estimate, stretch, k))


def _standardised(terms: list[Term], features: np.ndarray) -> list[Term]:
    """Terms whose coordinates have a total variance of 1 each."""
    scaled = []
    for term, x in zip(terms, features, strict=True):
        spread = np.sqrt(design_matrix([term], x[None]).var(axis=0).sum())
        scaled.append(replace(term, basis=term.basis / (spread or 1)))
    return scaled


def _values(family: Family, rows: Block) -> np.ndarray:
    outcomes = rows.y[:, None]
    if family.link == "softmax":
        outcomes = outcomes == np.arange(family.predictors)
    out_of = np.ones(len(rows)) if rows.offset is None else np.exp(rows.offset)
    return np.c_[outcomes, out_of] * rows.weight[:, None]


def _losses(
    model: NeighborsMember, sizes: list[int], family: Family, held_out: Block
) -> np.ndarray:
    """The held-out loss with each number of neighbours."""
    losses = np.zeros(len(sizes))

    def add(some: np.ndarray, means: np.ndarray) -> None:
        if not len(some):
            return
        part = held_out.take(some)
        for place, k in enumerate(sizes):
            eta = model.linked(means[:, place], k) + (0 if part.offset is None else part.offset)
            losses[place] += family.loss(eta, part.y, part.weight)[0]

    model.near.visit(design_matrix(model.terms, held_out.X.T), sizes, add)
    return losses


NEIGHBORS = Recipe((NeighborsLearner(),), keeps_rows=True)
