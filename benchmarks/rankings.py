"""Ranking among rivals

NDCG on LightGBM's ranking example (251 queries, 3,773 documents, 300 features), by five folds of
queries, with lambdarank's own gain of 2^relevance − 1. Every model gets the same folds. weighup is
`fit --among` with its defaults, which always tests itself on five folds of its training rows. So
the peer is timed both for one fit, and for that fit after the same test. The last column is
weighup's lead at 10, with its paired 90% interval over queries.
"""

import time
from functools import partial

import lightgbm
import numpy as np
import polars as pl
from sklearn.metrics import ndcg_score

import weighup as wu
from benchmarks.panel import DATA
from benchmarks.race import duration

SLOWLY = {"n_estimators": 300, "learning_rate": 0.03, "colsample_bytree": 0.3}


def documents():
    train, test = (
        pl.read_csv(DATA / "lightgbm_rank" / f"{name}.csv.gz", infer_schema_length=None)
        for name in ("train", "test")
    )
    test = test.with_columns(pl.col("query") + train["query"].max() + 1)
    return pl.concat([train, test], how="vertical_relaxed")


def by_weighup(train, test):
    advisor = wu.fit(train, "relevance", among="query", progress=False)
    return advisor.predict(test)["mean"].to_numpy()


def by_lambdarank(train, test, **settings):
    X, new = (part.drop("query", "relevance").to_numpy() for part in (train, test))
    sizes = np.unique(train["query"], return_counts=True)[1]
    ranker = lightgbm.LGBMRanker(verbose=-1, **settings)
    return ranker.fit(X, train["relevance"].to_numpy(), group=sizes).predict(new)


def folds_of(rows, seed):
    query = rows["query"].to_numpy()
    return np.random.default_rng(seed).permutation(query.max() + 1)[query] % 5


def cross_fitted(method, rows, seed=1):
    """Each row's score by a model that did not see its query, and each fold's seconds."""
    fold, scores, seconds = folds_of(rows, seed), np.empty(len(rows)), []
    for k in range(5):
        start = time.perf_counter()
        scores[fold == k] = method(rows.filter(fold != k), rows.filter(fold == k))
        seconds.append(time.perf_counter() - start)
    return scores, seconds


def table():
    yield ["model", "at 1", "at 3", "at 10", "one fit", "with a five-fold test", "weighup's lead"]
    rows = documents()
    query, gains = rows["query"].to_numpy(), 2.0 ** rows["relevance"].to_numpy() - 1
    queries = [own for each in np.unique(query) if np.ptp(gains[own := query == each])]
    ours = None
    for name, method in {
        "weighup": by_weighup,
        "lambdarank, defaults": by_lambdarank,
        "lambdarank, 300 slow rounds on 30% of the columns": partial(by_lambdarank, **SLOWLY),
    }.items():
        scores, seconds = cross_fitted(method, rows)
        ndcg = np.array(
            [[ndcg_score([gains[own]], [scores[own]], k=k) for own in queries] for k in (1, 3, 10)]
        )
        one_fit = np.median(seconds)
        if ours is None:
            ours, times, lead = ndcg[-1], ["", duration(one_fit)], ""
        else:
            of_test = sum(cross_fitted(method, rows.filter(folds_of(rows, 1) != 0), seed=2)[1])
            times = [duration(one_fit), duration(one_fit + of_test)]
            leads = ours - ndcg[-1]
            mean, margin = leads.mean(), 1.645 * leads.std() / np.sqrt(len(leads))
            lead = f"{mean:+.3f} ({mean - margin:+.3f} to {mean + margin:+.3f})"
        means = [f"{each:.3f}" for each in ndcg.mean(axis=1)]
        yield [name, *means, *times, lead]
