"""Savings on classes

The share of the best constant action's cost that is saved on a held-out quarter of each table,
averaged over 8 random splits. The costs are made up (see `benchmarks/tables.py`), and weighup's
defaults were chosen on other splits of these same tables. Peers have their default settings and
take the action with the least expected cost under their probabilities. "tuned" is
`TunedThresholdClassifierCV` on the true costs, which takes two outcomes only, so the last table
repeats the untuned figure. OJ and email have dates. A random split rewards a trend in their odds,
which the peers learn and weighup does not.
"""

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import weighup as wu
from benchmarks import tables

NAMES = ["weighup", "logistic", "LightGBM", "tuned logistic", "tuned LightGBM"]


def peers():
    categories = (
        OneHotEncoder(handle_unknown="ignore"),
        make_column_selector(dtype_include="category"),
    )
    prepare = make_column_transformer(categories, remainder=StandardScaler())
    return [make_pipeline(prepare, LogisticRegression(max_iter=1000)), LGBMClassifier(verbose=-1)]


def savings(train, test, target, costs):
    labels = sorted(train[target].unique())
    matrix = np.array([[costs[action][label] for label in labels] for action in costs])
    y, truth = (np.searchsorted(labels, part[target]) for part in (train, test))
    X, new = tables.with_categories(train.drop(columns=target), test.drop(columns=target))
    ours = wu.fit(train, target, costs, progress=False).decide(test, reasons=0)["action"]
    chosen = [[list(costs).index(action) for action in ours]]
    chosen += [(model.fit(X, y).predict_proba(new) @ matrix.T).argmin(axis=1) for model in peers()]
    if len(labels) == 2:
        best = matrix.argmin(axis=0)
        gain = make_scorer(lambda y, guess: -matrix[best[guess], y].mean())
        tuned = (TunedThresholdClassifierCV(model, scoring=gain) for model in peers())
        chosen += [best[model.fit(X, y).predict(new)] for model in tuned]
    else:
        chosen += chosen[1:]
    constant = matrix[matrix[:, y].mean(axis=1).argmin(), truth].mean()
    return [100 * (1 - matrix[actions, truth].mean() / constant) for actions in chosen]


def table():
    yield ["table", *NAMES]
    results = []
    for name, target, costly, ratio in tables.CLASSES:
        data = tables.load(name)
        costs = tables.costs(data[target].unique().tolist(), costly, ratio)
        results.append([savings(*split, target, costs) for split in tables.splits(data, 8)])
        yield [name, *(f"{share:.1f}%" for share in np.mean(results[-1], axis=0))]
    by_split = np.mean(results, axis=0)
    leads = by_split[:, :1] - by_split[:, 1:]
    yield ["**mean**", *(f"**{share:.1f}%**" for share in by_split.mean(axis=0))]
    errors = leads.std(axis=0, ddof=1) / np.sqrt(len(leads))
    yield [
        "weighup's lead, in points ± standard error over splits",
        "",
        *(f"{m:.1f} ± {e:.1f}" for m, e in zip(leads.mean(axis=0), errors, strict=True)),
    ]
