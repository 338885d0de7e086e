"""From a network to its model: hide ties, learn to find them, calibrate and test."""

import math
from dataclasses import replace

import numpy as np

from weighup.link_prediction.backtest import Backtest, highest_unknown_share
from weighup.link_prediction.calibration import OddsCurve
from weighup.link_prediction.chances import chances_of, unknown_per_hidden
from weighup.link_prediction.examples import Examples, hide_in_turn
from weighup.link_prediction.graph import Graph
from weighup.link_prediction.model import LinkModel
from weighup.link_prediction.network import Network
from weighup.link_prediction.pair_features import Feature
from weighup.link_prediction.profiles import Profiles
from weighup.link_prediction.scorer import fit_scorer
from weighup.link_prediction.splits import PARTS

USUAL_UNKNOWN_SHARE = 0.1
#: A share is contradicted if it is so many times the highest that the hidden ties allow.
CONTRADICTED = 1.25

_EXACT_UP_TO = 10_000  # nodes
_REACH = 200.0
_NEWCOMER_TIES = 1.5


def fit_links(network: Network, unknown_share: float | None, seed: int | None) -> LinkModel:
    """Without an `unknown_share`, it is the usual one, unless the hidden ties contradict that."""
    graph = network.graph
    random = np.random.default_rng(seed)
    reach = math.inf if graph.size <= _EXACT_UP_TO else _REACH
    examples = hide_in_turn(graph, network.columns, reach, random)
    trees_seed = int(random.integers(2**31))
    scorer, held_out = fit_scorer(examples, trees_seed)
    only_degrees = replace(examples, features=examples.features[: Feature.SHARED_PARTNERS])
    _, of_degrees = fit_scorer(only_degrees, trees_seed)

    tested = _calibrated_in_turn(examples, held_out)
    highest_share = highest_unknown_share(examples, held_out)
    if unknown_share is None:
        is_contradicted = CONTRADICTED * highest_share < USUAL_UNKNOWN_SHARE
        unknown_share = highest_share if is_contradicted else USUAL_UNKNOWN_SHARE
    scale = unknown_per_hidden(unknown_share, examples.hidden_share)
    return LinkModel(
        network=network,
        profiles=Profiles.of(graph, reach, random),
        reach=reach,
        scorer=scorer,
        curve=OddsCurve.of(examples, held_out, np.arange(len(held_out))),
        newcomer_shift=_newcomer_shift(graph, examples.hidden_share),
        hidden_share=examples.hidden_share,
        unknown_share=unknown_share,
        highest_unknown_share=highest_share,
        backtest=Backtest.of(examples, tested, of_degrees, chances_of(tested, scale), scale),
    )


def _calibrated_in_turn(examples: Examples, log_odds: np.ndarray) -> np.ndarray:
    """Each part's log-odds by the curve of the others."""
    calibrated = np.empty(len(log_odds))
    for part in range(PARTS):
        is_own = examples.parts == part
        curve = OddsCurve.of(examples, log_odds, np.flatnonzero(~is_own))
        calibrated[is_own] = curve(log_odds[is_own])
    return calibrated


def _newcomer_shift(graph: Graph, hidden_share: float) -> float:
    """Most nodes are known only by their ties, so one that a round leaves with none is sure to have
    a hidden one. A real newcomer is not, so it is held to what a node with a tie or two expects.
    """
    without_ties, with_one = (np.count_nonzero(graph.degrees[: graph.size] == k) for k in (0, 1))
    if not with_one:
        return 0.0
    return min(math.log(_NEWCOMER_TIES * (without_ties / with_one + hidden_share)), 0.0)
