"""From a pair's features to its log-odds of being a hidden tie.

A weighted sum of a constant, the degrees' product and the walks gives the odds a first shape, which
is all that a small graph supports. Boosted trees correct it.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup.inference.families.classes import Binomial
from weighup.link_prediction.examples import Examples
from weighup.link_prediction.pair_features import Feature
from weighup.supervised.forest import Forest
from weighup.supervised.trees.binning import Binning, Rows
from weighup.supervised.trees.boosting import Booster
from weighup.supervised.trees.settings import Settings

_TERMS = [Feature.DEGREE_PRODUCT, *range(Feature.WALKS_2, Feature.WALKS_5 + 1)]
_EM_STEPS = 30
_MOST_ROUNDS = 400
_MANY_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Scorer:
    """`weights` are those of the constant and the terms. The `forests` are averaged."""

    weights: np.ndarray
    forests: list[Forest]

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        features = features.astype(float)
        log_odds = np.log(self.weights @ _terms(features))
        for forest in self.forests:
            log_odds += forest.scores(features)[0] / len(self.forests)
        return log_odds


def fit_scorer(examples: Examples, seed: int) -> tuple[Scorer, np.ndarray]:
    """The scorer, and each example's log-odds from the forest that saw its pair in no round."""
    features = examples.features
    weights = _fit_weights(examples)
    log_odds = np.log(weights @ _terms(features))
    # Untied pairs were sampled and hidden ties were not, which shifts the log-odds by this much.
    offset = log_odds - np.log(examples.inclusion)
    binned = Binning.of(features, most_cuts=126).apply(features)
    y = examples.is_hidden.astype(float)

    def rows_at(places: np.ndarray) -> Rows:
        return Rows(binned.take(places), y[places], np.ones(len(places)), offset[places])

    booster = Booster(Binomial(np.arange(2)), np.zeros(1), _settings(len(y)), seed=seed)
    forests = []
    for training, held_out in examples.splits:
        forest, _ = booster.grow_while_better(rows_at(training), rows_at(held_out), _MOST_ROUNDS)
        forests.append(forest)
        log_odds[held_out] += forest.scores(features[:, held_out])[0]
    return Scorer(weights, forests), log_odds


def _settings(rows: int) -> Settings:
    """Small trees with large leaves. The unknown ties are among the untied examples, several times
    over, and finer trees would learn by heart that they are no ties."""
    usual = Settings.for_table(rows)
    if rows >= _MANY_ROWS:  # with fewer, long steps make the highest chances too low
        usual = replace(usual, learning_rate=0.3, row_share=min(usual.row_share, 0.3))
    return replace(
        usual,
        leaves=16 if rows < 250_000 else 32,
        l2=float(np.clip(rows / 300, 20, 200)),
        min_leaf_weight=float(np.clip(rows / 600, 10, 100)),
        column_share=0.4,
    )


def _terms(features: np.ndarray) -> np.ndarray:
    present = [term for term in _TERMS if term < len(features)]
    return np.vstack([np.ones(features.shape[1]), features[present]])


def _fit_weights(examples: Examples) -> np.ndarray:
    """EM for a mixture: each term is credited with its share of every hidden tie's odds."""
    terms = _terms(examples.features)
    totals = terms @ examples.weight
    totals[totals == 0] = np.inf  # a term that is always 0 gets no weight
    of_hidden = terms[:, examples.is_hidden]
    weights = 1 / totals
    for _ in range(_EM_STEPS):
        credit = weights * (of_hidden @ (1 / (weights @ of_hidden)))
        weights = (credit + 0.5) / totals  # half a tie more, so that no pair's odds are 0
    return weights
