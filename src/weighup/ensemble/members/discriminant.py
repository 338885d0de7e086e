"""The additive member for hundreds of classes, which has a closed form.

A softmax regression of so many classes takes minutes, and has few rows for each coefficient. This
member describes each class instead: the numbers by linear discriminant analysis, and each category
by naive Bayes. Each such part gives a log likelihood ratio for every class. The parts repeat one
another's evidence, so held-out cases weigh them.
"""

from dataclasses import dataclass

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.fold_data import FoldData, baseline, class_folds
from weighup.ensemble.members.additive import AdditiveMember
from weighup.ensemble.members.base import Fitted, Learner
from weighup.ensemble.view_weights import most_weighing_rows, weigh_views
from weighup.features.extremes import blurred
from weighup.supervised.additive import Additive

_FOLDS = 4  # of which the first weighs the parts
#: The quantiles at which a number's curve may bend.
_KNOT_SHARES = np.array([0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1])
#: Numbers are rounded to this share of their spread, so a class of one row does not store its own.
_GRAIN = 1 / 64
_LEAST_VARIANCE = _GRAIN**2  # within a class
_FEW_BLANKS = 0.01  # of the rows. A number with more is a part of its own.
_MOST_LEVEL_CELLS = 1_000_000  # of a category's levels × classes. Rarer levels have no effect.
#: The rows of the usual classes that a level may be taken to have too.
_PRIOR_ROWS = np.geomspace(0.1, 10_000, 11)

#: For some features, a row of scores for each of its knots and a last one for a blank.
Tables = dict[int, np.ndarray]


@dataclass(frozen=True)
class DiscriminantLearner(Learner):
    """With a `head_start` of 1, it adds to the first member what the other columns say."""

    head_start: float = 0.0
    reads_level_means = False

    def fit(self, data: FoldData, tuning: None, first: Fitted | None) -> Fitted:
        classes = data.family.predictors
        inputs = data.features[: len(data.features) - data.ridges * classes]
        parts = _Parts(inputs, data, classes)
        rates = baseline(data.family, data.rows)

        is_held_out = class_folds(data.units, data.rows.y, _FOLDS) == 0
        pilots = parts.fitted(data.rows, np.flatnonzero(~is_held_out))
        held_out = np.flatnonzero(is_held_out)[: most_weighing_rows(len(pilots), classes)]
        rows = data.rows.take(held_out)
        start = rates[:, None] + np.zeros(len(rows))
        if first is not None:
            start = first.member.scores(rows.X.T)
        stretches, intercept = np.zeros(0), np.zeros(classes)
        if pilots:
            scores = np.array([parts.scores(each, held_out) for each in pilots])
            stretches, intercept = weigh_views(data.family, scores, start, rows, are_classes=True)

        tables = [np.zeros((len(knots) + 1, classes)) for knots in parts.knots]
        wholes = parts.fitted(data.rows, np.arange(len(data.rows)))
        for stretch, part in zip(stretches, wholes, strict=True):
            for feature, table in part.items():
                tables[feature] += stretch * table
        if first is None:
            intercept = intercept + rates
        return Fitted(AdditiveMember(_curves(parts.knots, tables, intercept)))


class _Parts:
    """The `inputs` of a fold, with their knots and their division into parts."""

    def __init__(self, inputs: np.ndarray, data: FoldData, classes: int) -> None:
        self.inputs = inputs
        self.classes = classes
        self.knots = [np.zeros(1) for _ in inputs]
        self.categories: list[int] = []
        self.complete: list[int] = []
        self.incomplete: list[int] = []
        for feature, x in enumerate(inputs):
            known = x[~np.isnan(x)]
            if not len(known):
                continue
            if not data.is_number[feature]:
                self.knots[feature] = _level_knots(known, classes)
                self.categories.append(feature)
                continue
            quantiles = np.nanquantile(blurred(x, data.units), _KNOT_SHARES)
            self.knots[feature] = np.unique(quantiles)
            if len(known) < (1 - _FEW_BLANKS) * len(x):
                self.incomplete.append(feature)
            elif np.ptp(known):
                self.complete.append(feature)

    def fitted(self, all_rows: Block, chosen: np.ndarray) -> list[Tables]:
        """Each part, learned from the `chosen` rows.

        The numbers come twice: as they are, and as normal scores, which suit a skewed one.
        """
        rows = Block(None, all_rows.y, all_rows.weight / all_rows.weight.mean()).take(chosen)
        parts = []
        for feature in self.categories:
            codes = self.inputs[feature, chosen]
            parts.append({feature: _naive_bayes(codes, self.knots[feature], rows, self.classes)})
        for feature in self.incomplete:
            parts.append(self._with_blanks(feature, rows, chosen))
        if self.complete:
            parts.append(self._numbers(self.complete, rows, chosen, by_rank=False))
            parts.append(self._numbers(self.complete, rows, chosen, by_rank=True))
        return parts

    def scores(self, part: Tables, chosen: np.ndarray) -> np.ndarray:
        knots = [self.knots[feature] for feature in part]
        curves = _curves(knots, list(part.values()), np.zeros(self.classes))
        return curves.scores(self.inputs[list(part)][:, chosen])

    def _numbers(
        self, features: list[int], rows: Block, chosen: np.ndarray, by_rank: bool
    ) -> Tables:
        """A blank among them counts as the mean."""
        heights, columns = [], []
        for feature in features:
            x, knots = self.inputs[feature, chosen], self.knots[feature]
            height = _normal_scores(x, knots) if by_rank else knots
            values = np.interp(x, knots, height)
            known = values[~np.isnan(x)]
            centre, spread = (known.mean(), known.std() or 1.0) if len(known) else (0.0, 1.0)
            heights.append(np.append(height - centre, 0) / spread)
            columns.append(np.where(np.isnan(x), 0, (values - centre) / spread))
        X = _GRAIN * np.round(np.column_stack(columns) / _GRAIN)
        slopes, intercepts = linear_discriminant(X, rows.y, rows.weight, self.classes)
        return {
            feature: np.outer(height, slope) + intercepts / len(features)
            for feature, height, slope in zip(features, heights, slopes, strict=True)
        }

    def _with_blanks(self, feature: int, rows: Block, chosen: np.ndarray) -> Tables:
        """Whether it is blank is a category, and its value tells only where it has one."""
        is_blank = np.isnan(self.inputs[feature, chosen])
        known, blank, _ = _naive_bayes(1.0 * is_blank, np.arange(2.0), rows, self.classes)
        table = np.zeros((len(self.knots[feature]) + 1, self.classes))
        if not is_blank.all():
            table = self._numbers([feature], rows.take(~is_blank), chosen[~is_blank], True)[feature]
        table[:-1] += known
        table[-1] = blank
        return {feature: table}


def linear_discriminant(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes of shape (columns, classes) and intercepts, of each class's log likelihood ratio.

    X is standardised. The classes are normal with one covariance, and their means are drawn from
    another normal, so a mean is shrunk most along the directions in which classes differ least.
    """
    from scipy.linalg import eigh
    from scipy.sparse import csr_array

    labels = y.astype(np.intp)
    membership = csr_array((weight, (labels, np.arange(len(X)))), shape=(classes, len(X)))
    sizes = np.bincount(labels, weight, classes)
    means = membership @ X / sizes.clip(1e-300)[:, None]
    residuals = X - means[labels]
    freedom = weight.sum() * (1 - np.count_nonzero(sizes) / len(X))
    # One row's worth of unit variance stands in where no class has two rows.
    identity = np.eye(X.shape[1])
    within = ((residuals.T * weight) @ residuals + identity) / (freedom + 1)
    within += _LEAST_VARIANCE * identity
    total = (X.T * weight) @ X / weight.sum()

    # Along these axes the variance within a class is 1, and that between classes is `between`.
    between, axes = eigh(total - within, within)
    evidence = np.outer(sizes, between.clip(0))
    shrunk = means @ axes * evidence / (1 + evidence)
    return axes @ shrunk.T, -np.vecdot(shrunk, shrunk) / 2


def _naive_bayes(codes: np.ndarray, knots: np.ndarray, rows: Block, classes: int) -> np.ndarray:
    """For each level among the `knots`, the logarithm of each class's share over its usual one.

    The shares are smoothed by as many usual rows as predict best each row from the others.
    """
    labels = rows.y.astype(np.intp)
    usual = (np.bincount(labels, rows.weight, classes) + 0.5) / (rows.weight.sum() + classes / 2)
    is_counted = np.isin(codes, knots)
    places = knots.searchsorted(codes[is_counted])
    labels, weight = labels[is_counted], rows.weight[is_counted]
    counts = np.bincount(places * classes + labels, weight, (len(knots) + 1) * classes)
    counts = counts.reshape(-1, classes)
    totals = counts.sum(axis=1)

    def left_out_likelihood(prior: float) -> float:
        alike = (counts[places, labels] - weight).clip(0) + prior * usual[labels]
        return weight @ np.log(alike / (totals[places] - weight + prior))

    prior = max(_PRIOR_ROWS, key=left_out_likelihood)
    return np.log((counts / usual + prior) / (totals[:, None] + prior))


def _level_knots(codes: np.ndarray, classes: int) -> np.ndarray:
    """The commonest levels and their neighbours, so that no other level lies on their slopes."""
    levels, counts = np.unique(codes, return_counts=True)
    kept = levels[np.argsort(-counts, kind="stable")[: _MOST_LEVEL_CELLS // classes]]
    return np.unique([kept - 1, kept, kept + 1])


def _normal_scores(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Where each knot would lie if x were normal."""
    from scipy.special import ndtri

    ordered = np.sort(x[~np.isnan(x)])
    middle_ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / 2
    return ndtri((middle_ranks + 1) / (len(ordered) + 2))


def _curves(knots: list[np.ndarray], tables: list[np.ndarray], intercept: np.ndarray) -> Additive:
    ends = np.cumsum([len(each) for each in knots])
    return Additive(np.concatenate(knots), ends, np.vstack(tables), intercept)
