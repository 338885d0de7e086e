"""What a fit leaves: the graph, and all that gives a pair of its nodes a chance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.link_prediction.backtest import Backtest
from weighup.link_prediction.calibration import OddsCurve
from weighup.link_prediction.chances import chances_of, unknown_per_hidden
from weighup.link_prediction.graph import is_among
from weighup.link_prediction.network import Network
from weighup.link_prediction.pair_features import PairFeatures
from weighup.link_prediction.profiles import Profiles
from weighup.link_prediction.scorer import Scorer
from weighup.numerics.threads import in_parallel

_BATCH = 20_000  # pairs, whose features stay in the cache


@dataclass(frozen=True, eq=False)
class LinkModel:
    """`reach` bounds the longer walks, and `newcomer_shift` is added to a pair's log-odds for each
    end that has no known tie. `highest_unknown_share` is the most that the hidden ties allow."""

    network: Network
    profiles: Profiles
    reach: float
    scorer: Scorer
    curve: OddsCurve
    newcomer_shift: float
    hidden_share: float
    unknown_share: float
    highest_unknown_share: float
    backtest: Backtest

    def chances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """For any pairs: 1 for a known tie, and 0 for a pair that is ruled out or cannot tie."""
        graph = self.network.graph
        keys = graph.keys(a, b)
        chances = graph.is_tied(keys).astype(float)
        is_open = graph.can_tie(a, b) & (chances == 0) & ~is_among(keys, self.network.ruled_out)
        chances[is_open] = self.chances_at(self.log_odds(keys[is_open]))
        return chances

    def chances_at(self, log_odds: np.ndarray) -> np.ndarray:
        return chances_of(log_odds, unknown_per_hidden(self.unknown_share, self.hidden_share))

    def log_odds(self, keys: np.ndarray) -> np.ndarray:
        """For open pairs, calibrated."""
        graph = self.network.graph
        sources, targets = graph.by_degree(keys)
        # A source's walks are worked out once for all its pairs in a batch.
        order = np.argsort(sources, kind="stable")
        batches = [order[start : start + _BATCH] for start in range(0, len(keys), _BATCH)]
        features = self._features

        def of_batch(rows: np.ndarray) -> np.ndarray:
            return self.curve(self.scorer.log_odds(features.of(keys[rows])))

        log_odds = np.empty(len(keys))
        for rows, own in zip(batches, in_parallel(of_batch, batches), strict=True):
            log_odds[rows] = own
        for nodes in (sources, targets):
            log_odds[graph.degrees[nodes] == 0] += self.newcomer_shift
        return log_odds

    @cached_property
    def _features(self) -> PairFeatures:
        return PairFeatures(self.network.graph, self.network.columns, self.profiles, self.reach)
