"""How well held-out rows were put in order: normalised discounted cumulative gain."""

from dataclasses import replace

import numpy as np

from weighup.assessment.assessment import Assessment, Trial
from weighup.assessment.figures import RankingFigures
from weighup.assessment.intervals import Interval, Sample
from weighup.data.table import Table
from weighup.outcomes.base import Outcome
from weighup.ranking.queries import Queries, query_codes
from weighup.ranking.relevance import Relevance

DEPTHS = 1, 3, 10


def discounted_gains(
    gains: np.ndarray, scores: np.ndarray, queries: Queries, depth: int
) -> np.ndarray:
    """Each query's sum of gain / log₂(1 + rank), down to a `depth`.

    Tied scores share their discounts, so that a table sorted by its outcome gains nothing.
    """
    ranks = queries.ranks(scores)
    discounts = np.where(ranks <= depth, 1 / np.log2(1 + ranks), 0)
    levels = np.unique(scores, return_inverse=True)[1]
    ties = Queries.of(queries.of_row * (levels.max() + 1) + levels)
    return queries.totals(gains * (ties.totals(discounts) / ties.sizes)[ties.of_row])


def with_ranking(
    result: Assessment, among: str, table: Table, outcome: Outcome, trial: Trial
) -> Assessment:
    """The assessment of these tested rows, with their NDCG if any query can be put in order."""
    relevance = Relevance.of(outcome)
    queries = Queries.of(query_codes(table, among))
    gains = relevance.observed(trial.y)
    gains = gains - min(gains.min(), 0)
    scores, alike = relevance.expected(trial.belief), np.zeros(len(gains))

    # A query whose rows all have one outcome is in order however they are ranked.
    highest, lowest = np.zeros(len(queries)), np.full(len(queries), np.inf)
    np.maximum.at(highest, queries.of_row, gains)
    np.minimum.at(lowest, queries.of_row, gains)
    telling = highest > lowest
    if (count := int(telling.sum())) < 2:
        return result
    # One person's queries are not independent. Without people, each row is a unit of its own.
    first_rows = np.unique(queries.of_row, return_index=True)[1]
    sample = Sample(np.ones(count), trial.sample.units[first_rows[telling]])
    ndcg, at_random = {}, {}
    for depth in DEPTHS:
        ideal, own, random = (
            discounted_gains(gains, order, queries, depth)[telling]
            for order in (gains, scores, alike)
        )
        found = sample.interval(own / ideal)
        ndcg[str(depth)] = Interval(found.value, max(found.low, 0.0), min(found.high, 1.0))
        at_random[str(depth)] = sample.mean(random / ideal)
    lead = sample.interval((own - random) / ideal)  # at the last depth
    figures = RankingFigures(among, relevance.words, count, ndcg, at_random, lead)
    return replace(result, ranking=figures)
