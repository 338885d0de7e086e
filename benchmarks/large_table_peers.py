"""What a user of a boosting library would write: `large_table_peers.py LIBRARY fit|decide FILE`."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

ROUNDS, PATIENCE = 2000, 20
LEVEL = 0.75  # the best quantile when a unit short costs three times a unit over
THRESHOLD = 0.2  # the chance of "bad" above which to decline


def fit_lightgbm(train, held_out, classes):
    import lightgbm

    options = {"objective": "quantile", "alpha": LEVEL}
    if classes:
        options = {"objective": "multiclass", "num_class": classes}
    if classes == 2:
        options = {"objective": "binary"}
    rows = lightgbm.Dataset(*train)
    return lightgbm.train(
        options | {"verbose": -1, "num_threads": 0},
        rows,
        ROUNDS,
        valid_sets=[rows.create_valid(*held_out)],
        callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
    )


def fit_xgboost(train, held_out, classes):
    import xgboost

    options = {"objective": "reg:quantileerror", "quantile_alpha": LEVEL}
    if classes:
        options = {"objective": "multi:softprob", "num_class": classes}
    if classes == 2:
        options = {"objective": "binary:logistic"}
    rows = xgboost.QuantileDMatrix(*train, enable_categorical=True)
    watched = xgboost.QuantileDMatrix(*held_out, enable_categorical=True, ref=rows)
    model = xgboost.train(
        options,
        rows,
        ROUNDS,
        evals=[(watched, "held_out")],
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    return model[: model.best_iteration + 1]


def fit_catboost(train, held_out, classes):
    import catboost

    loss = {0: f"Quantile:alpha={LEVEL}", 2: "Logloss"}.get(classes, "MultiClass")
    categories = list(train[0].select_dtypes("category"))
    # Its own choice of rate is for a thousand slow rounds. This one gets as far sooner.
    options = {"learning_rate": 0.3, "one_hot_max_size": 16, "allow_writing_files": False}
    model = catboost.CatBoost(options | {"loss_function": loss, "iterations": ROUNDS})
    model.fit(*train, categories, eval_set=held_out, early_stopping_rounds=PATIENCE, verbose=0)
    return model


def fit(library, X):
    y, labels = X.pop("y"), []
    if not pd.api.types.is_numeric_dtype(y):
        y, labels = pd.factorize(y, sort=True)
    y = np.asarray(y)
    kinds = {name: X[name].astype("category").dtype for name in X.select_dtypes(exclude="number")}
    X = X.astype(kinds)
    cut = int(0.85 * len(X))
    order = np.random.default_rng(0).permutation(len(X))
    train, held_out = ((X.iloc[rows], y[rows]) for rows in map(np.sort, np.split(order, [cut])))
    del X
    fitter = {"LightGBM": fit_lightgbm, "XGBoost": fit_xgboost, "CatBoost": fit_catboost}[library]
    model = fitter(train, held_out, len(labels))
    Path(library).write_bytes(pickle.dumps((model, kinds, list(labels))))


def decide(library, X):
    model, kinds, labels = pickle.loads(Path(library).read_bytes())
    X = X.drop(columns="y").astype(kinds)
    if library == "XGBoost":
        predicted = model.inplace_predict(X)
    elif library == "CatBoost" and labels:
        predicted = model.predict(X, prediction_type="Probability")
    else:
        predicted = model.predict(X)
    if not labels:
        pd.DataFrame({"action": predicted}).to_csv("out.csv")
        return
    chances = np.c_[1 - predicted, predicted] if predicted.ndim == 1 else predicted
    answers = pd.DataFrame(chances, columns=[f"p_{label}" for label in labels])
    answers["action"] = chances.argmax(axis=1)
    if len(labels) == 2:
        answers["action"] = np.where(answers["p_bad"] > THRESHOLD, "decline", "approve")
    answers.to_csv("out.csv")


if __name__ == "__main__":
    library, task, path = sys.argv[1:]
    {"fit": fit, "decide": decide}[task](library, pd.read_csv(path, engine="pyarrow"))
