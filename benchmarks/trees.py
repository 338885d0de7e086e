"""Boosted trees

`BoostedClassifier` and `BoostedRegressor` with their defaults, on pandas frames, beside three peers
that read categories natively and stop early on 15% of the rows (40,000 at most). Each peer is tried
with its own defaults and with settings tuned to the table's size: a higher learning rate, larger
trees and sampled rows. CatBoost's defaults take minutes on the larger tables, and are tried only
below 10,000 rows. A peer is shown with its quickest setting that comes within 0.5% of weighup's
loss, or else with its best loss.

A cell has the time to fit, and the log loss or root mean squared error on a held-out fifth of the
table. *Fit* is the time of the quickest peer within 0.5% over weighup's or, in brackets, that of
the peer with the best loss if none comes so near. *Scoring* is the same for `predict_proba` or
`predict` on up to 250,000 training rows, against each peer in turn. Every library runs on one
thread and its CPU time is taken, once for calls of over a second.
"""

import os
import statistics
import time
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.metrics import log_loss, root_mean_squared_error

import weighup as wu
from benchmarks import simulated, tables
from benchmarks.race import duration

NEAR = 1.005
PATIENCE = 20
ROUNDS = 2000


class Result(NamedTuple):
    fitting: float
    loss: float
    predict: object


def flights():
    table = tables.load("nycflights13/flights").dropna(subset="arr_delay")
    names = ["month", "day", "sched_dep_time", "sched_arr_time", "carrier", "origin", "dest"]
    return table[[*names, "distance", "hour"]], table["arr_delay"] > 15


def public(name, target, columns=None):
    table = tables.load(name)
    return table[columns] if columns else table.drop(columns=target), table[target]


def with_interactions(rows, columns, classes):
    """Each class's score has lines, waves and products of the first dozen columns."""
    X = simulated.columns(rows, columns).astype(np.float32)
    terms = np.hstack([X[:, :6], np.sin(2 * X[:, 6:9]), X[:, 9:12] * X[:, :3]])
    return pd.DataFrame(X).add_prefix("x"), pd.Series(simulated.classes(terms, classes))


STORM = ["name", "year", "month", "day", "hour", "lat", "long"]
TASKS = {
    "churn, 4,000 × 19": partial(public, "modeldata/mlc_churn", "churn"),
    "storms, 15,600 × 7, 9 classes": partial(public, "dplyr/storms", "status", STORM),
    "diamonds' prices, 43,000 × 9": partial(public, "ggplot2/diamonds", "price"),
    "late flights, 262,000 × 9": flights,
    "simulated, 1,000,000 × 20": partial(with_interactions, 1_250_000, 20, 2),
    "simulated, 30,000 × 500": partial(with_interactions, 37_500, 500, 2),
    "simulated, 50,000 × 20, 20 classes": partial(with_interactions, 62_500, 20, 20),
}


def parted(X, y):
    """The rows to fit and those to stop on. They are in random order already."""
    count = min(round(0.15 * len(X)), 40_000)
    return (X[count:], y[count:]), (X[:count], y[:count])


def tuned(rows):
    """A learning rate and a depth."""
    return (0.05, 5) if rows < 10_000 else (0.12, 6) if rows < 100_000 else (0.2, 7)


def fit_weighup(X, y, is_number):
    return (wu.BoostedRegressor() if is_number else wu.BoostedClassifier()).fit(X, y)


def fit_lightgbm(X, y, is_number, is_tuned):
    rate, depth = tuned(len(X))
    options = {"learning_rate": rate, "num_leaves": 2**depth - 1, "reg_lambda": 10}
    options |= {"subsample": 0.5, "subsample_freq": 1}
    kind = lightgbm.LGBMRegressor if is_number else lightgbm.LGBMClassifier
    model = kind(n_estimators=ROUNDS, n_jobs=1, verbosity=-1, **(options if is_tuned else {}))
    rows, (X_stop, y_stop) = parted(X, y)
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
    return model.fit(*rows, eval_X=X_stop, eval_y=y_stop, callbacks=[stop])


def fit_xgboost(X, y, is_number, is_tuned):
    rate, depth = tuned(len(X))
    options = {"learning_rate": rate, "max_depth": depth + 1, "reg_lambda": 10, "subsample": 0.8}
    kind = xgboost.XGBRegressor if is_number else xgboost.XGBClassifier
    model = kind(
        n_estimators=ROUNDS,
        early_stopping_rounds=PATIENCE,
        n_jobs=1,
        enable_categorical=True,
        **(options if is_tuned else {}),
    )
    rows, stop_on = parted(X, y)
    return model.fit(*rows, eval_set=[stop_on], verbose=False)


def fit_catboost(X, y, is_number, is_tuned):
    rate, depth = tuned(len(X))
    options = {"learning_rate": 1.5 * rate, "depth": depth, "iterations": 1000}
    options |= {"max_ctr_complexity": 1, "one_hot_max_size": 16, "border_count": 128}
    kind = catboost.CatBoostRegressor if is_number else catboost.CatBoostClassifier
    model = kind(
        thread_count=1, verbose=0, allow_writing_files=False, **(options if is_tuned else {})
    )
    rows, stop_on = parted(X, y)
    categories = list(X.select_dtypes("category"))
    return model.fit(
        *rows, cat_features=categories, eval_set=stop_on, early_stopping_rounds=PATIENCE
    )


def timed(run):
    with patch.dict(os.environ, WEIGHUP_NUM_THREADS="1"):
        start = time.process_time()
        answer = run()
        return time.process_time() - start, answer


def median_time(run):
    """Of three calls, or of one if it is slow, and the answer."""
    seconds, answer = timed(run)
    if seconds < 1:
        seconds = statistics.median([seconds, timed(run)[0], timed(run)[0]])
    return seconds, answer


def chosen(results, our_loss):
    near = [result for result in results if result.loss <= NEAR * our_loss]
    return min(near) if near else min(results, key=lambda result: result.loss)


def row(task):
    X, y = TASKS[task]()
    is_number = y.nunique() > 20
    y = y.to_numpy(float) if is_number else pd.factorize(y)[0]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    order = np.random.default_rng(0).permutation(len(X))
    train, test = order[len(X) // 5 :], order[: len(X) // 5]
    X_train = X.iloc[train]

    def entered(fit, *setting):
        seconds, model = median_time(partial(fit, X_train, y[train], is_number, *setting))
        predict = model.predict if is_number else model.predict_proba
        if fit is fit_catboost:
            predict = partial(predict, thread_count=1)
        score = root_mean_squared_error if is_number else log_loss
        return Result(seconds, score(y[test], predict(X.iloc[test])), predict)

    warm = fit_weighup(X_train[:6000], y[train][:6000], is_number)  # which loads the kernels
    warm.predict(X_train[:10])
    ours = entered(fit_weighup)
    peers = []
    for fit in (fit_lightgbm, fit_xgboost, fit_catboost):
        is_slow = fit is fit_catboost and len(train) >= 10_000
        settings = [True] if is_slow else [False, True]
        peers.append(chosen([entered(fit, setting) for setting in settings], ours.loss))

    rival = chosen(peers, ours.loss)
    ratio = f"{rival.fitting / ours.fitting:.1f}x"
    scoring = [median_time(partial(each.predict, X_train[:250_000]))[0] for each in (ours, *peers)]
    return [
        task,
        *(f"{duration(each.fitting)}, {each.loss:.4g}" for each in (ours, *peers)),
        ratio if rival.loss <= NEAR * ours.loss else f"({ratio})",
        ", ".join(f"{seconds / scoring[0]:.1f}x" for seconds in scoring[1:]),
    ]


def table():
    yield ["table", "weighup", "LightGBM", "XGBoost", "CatBoost", "fit", "scoring"]
    yield from map(row, TASKS)
