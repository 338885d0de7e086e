"""Write the corpus of a format that is being released: models, their inputs and their answers.

Run `python tests/storage/corpus/freeze.py` once, with the code that is released. A corpus that
exists is never written again, as it stands for the files that users have saved. For a trial, name
another folder after the command. It needs `weighup[all]`, and downloads two pretrained encoders.
"""

import gzip
import json
import os
import sys
import tempfile
import warnings
from itertools import chain
from pathlib import Path

import gymnasium
import numpy as np
import polars as pl
import questions
import simulate
import subjects
from questions import ITEMS, USERS, X
from stored_tags import missing_tags

import weighup as wu
from weighup.storage.model_file import FORMAT

MEMBERS = ("best", "additive", "linear", "neighbors", "trees", "network")
QUANTITY = {"quantity": {"under": 3, "over": "size / 20"}}
#: Each target column, with its costs and options.
OUTCOMES = {
    "binary": ({"approve": {"good": 0, "bad": "size / 10"}, "decline": {"good": 1, "bad": 0}}, {}),
    "classes": (
        {"feed": {"cat": 0, "dog": 1, "eel": 3}, "walk": {"cat": 2, "dog": 0, "eel": 1}},
        {},
    ),
    "ordered": (
        {"act": {"low": 2, "middle": 1, "high": 0}, "wait": {"low": 0, "middle": 1, "high": 3}},
        {"order": simulate.GRADES},
    ),
    "count": (QUANTITY, {"exposure": "years"}),
    "number": (QUANTITY, {}),
    "claim": ({"insure": "claim - 60", "refuse": 0}, {}),
    "balance": (QUANTITY, {}),
}
PLAIN = ["size", "age", "term", "price", "colour", "shop", "plan", "member", "opened", "paid"]
COLUMNS = {
    "plain": PLAIN,
    "words": [*PLAIN, "remark", "labels"],
    "media": ["size", "smiles", "photo", "sound", "clip"],
}


def advisor(folder, columns, target, costs=None, **options):
    usual_costs, usual_options = OUTCOMES[target]
    options = usual_options | options
    named = [options.get(role) for role in ("exposure", "protect", "weight", "group")]
    wanted = {"case_id", target, *COLUMNS[columns], *named}
    dropped = [name for name in pl.read_csv(folder / "past.csv").columns if name not in wanted]
    return wu.fit(folder / "past.csv", target, costs or usual_costs, drop=dropped, **options)


def advisors(folder):
    """Every pair of outcome, member and kind of column, and each option that is stored."""
    for row, target in enumerate(("binary", "classes", "ordered", "count", "number")):
        for place, member in enumerate(MEMBERS):
            columns = list(COLUMNS)[(row + place) % len(COLUMNS)]
            yield f"{target}-{member}-{columns}", advisor(folder, columns, target, model=member)
    for target in OUTCOMES:
        fitted = advisor(folder, "plain", target, model="additive")
        yield f"{target}-updated", fitted.update(folder / "later.csv", allow_shift=True)
    actions = OUTCOMES["binary"][0] | {"review": 0.2}
    variants = {
        "share": {"costs": wu.Costs(actions, capacity={"review": "10%"})},
        "timed": {"time": "opened", "protect": "team"},
        "grouped": {"group": "shop", "weight": "years"},
        "bound": {"increasing": "size", "rates": {"bad": "5%"}},
        "sampled": {"sample_rows": 150},
    }
    for name, options in variants.items():
        yield f"binary-{name}", advisor(folder, "plain", "binary", model="additive", **options)


def estimators():
    y = X[:, 0] * (1 + X[:, 1]) / 10 + np.random.default_rng(0).normal(size=len(X))
    grades, counts = np.digitize(y, [1, 3]), y.round().clip(0)
    seed = {"random_state": 0}
    yield "LinearRegression", wu.LinearRegression().fit(X, y)
    yield "LinearRegression-bayes", wu.LinearRegression("ridge", inference="bayes").fit(X, y)
    yield "LogisticRegression", wu.LogisticRegression("lasso").fit(X, grades)
    yield "PoissonRegression", wu.PoissonRegression(inference="laplace").fit(X, counts)
    yield "OrdinalRegression", wu.OrdinalRegression(inference="laplace").fit(X, grades)
    spells = np.c_[1 + counts, np.arange(len(X)) % 4 > 0]
    yield "CoxRegression", wu.CoxRegression(inference="laplace").fit(X, spells)
    yield "BoostedClassifier", wu.BoostedClassifier(max_rounds=30).fit(X, grades)
    yield "BoostedRegressor", wu.BoostedRegressor(max_rounds=30, categories=[0]).fit(X, y)
    yield "MultiResponse", wu.MultiResponse().fit(X, pl.DataFrame({"size": y, "large": y > 2}))
    yield "Calibrated", wu.Calibrated(wu.LinearSVC()).fit(X, grades)
    yield "LinearSVC", wu.LinearSVC().fit(X, grades)
    yield "Perceptron", wu.Perceptron(**seed).fit(X, y > 2)
    yield "LinearDiscriminantAnalysis", wu.LinearDiscriminantAnalysis().fit(X, grades)
    yield "NearestNeighbors", wu.NearestNeighbors().fit(X)
    yield "KNeighborsClassifier", wu.KNeighborsClassifier().fit(X, grades)
    yield "KNeighborsRegressor", wu.KNeighborsRegressor().fit(X, y)
    yield "PCA", wu.PCA(2).fit(X)
    yield "KernelPCA", wu.KernelPCA(2, kernel="rbf").fit(X)
    yield "KernelPCA-landmarks", wu.KernelPCA(2, kernel="rbf", n_landmarks=15).fit(X)
    yield "KMeans", wu.KMeans(3, **seed).fit(X)
    yield "GaussianMixture", wu.GaussianMixture(2, covariance_type="diag", **seed).fit(X)
    yield "KernelDensity", wu.KernelDensity().fit(X)
    yield "LocalOutlierFactor", wu.LocalOutlierFactor(novelty=True).fit(X)
    yield "MLPClassifier", wu.MLPClassifier(4, max_iter=20, **seed).fit(X, grades)
    yield "MLPRegressor", wu.MLPRegressor(4, max_iter=20, **seed).fit(X, y)
    for kind in (wu.Autoencoder, wu.VariationalAutoencoder, wu.GAN):
        yield kind.__name__, kind(hidden_layer_sizes=(6,), max_iter=10, **seed).fit(X)
    yield "BetaBinomial", wu.BetaBinomial().fit(9, 12)
    yield "DynamicLinearModel", wu.DynamicLinearModel(seasons=4).fit(y[:20])
    ratings = np.resize(counts, len(USERS))
    yield "Recommender", wu.Recommender(2).fit(USERS, ITEMS, ratings)
    lake = gymnasium.make("FrozenLake-v1")
    yield "MDP", wu.MDP.from_gymnasium(lake)
    yield "Solution", wu.MDP.from_gymnasium(lake).solve()
    yield "Learned", wu.q_learning(lake, 3000, **seed)


def encoders(folder):
    past = pl.read_csv(folder / "past.csv")
    yield "TableEncoder", wu.TableEncoder().fit(past.select(PLAIN))
    variants = {
        "TextEncoder": wu.TextEncoder(ngram_range=(1, 2)),
        "TextEncoder-pieces": wu.TextEncoder("counts", analyzer="char_wb", ngram_range=(2, 3)),
        "TextEncoder-hashing": wu.TextEncoder("hashing", n_features=64),
        "TextEncoder-word2vec": wu.TextEncoder("word2vec", n_features=4, random_state=0),
        "SetEncoder": wu.SetEncoder(),
        "MoleculeEncoder": wu.MoleculeEncoder(),
        "ImageEncoder": wu.ImageEncoder(4, mode="rgb"),
        "AudioEncoder": wu.AudioEncoder(n_features=4, n_segments=2),
        "AudioEncoder-spectrum": wu.AudioEncoder("spectrum", n_features=4, n_segments=2),
        "VideoEncoder": wu.VideoEncoder(2, 4),
    }
    for name, encoder in variants.items():
        yield name, encoder.fit(questions.items(type(encoder).__name__, past, folder))


def values():
    """Distributions and costs are no models, but they can be saved."""
    yield "Beta", wu.Beta(2, 5)
    yield "Successes", wu.BetaBinomial().fit(9, 12).predict_dist(7)
    yield "Categorical", wu.Categorical([[0.3, 0.7]], ["a", "b"])
    yield "Normal", wu.Normal([1.0, 2.0], [0.5, 3.0])
    yield "StudentT", wu.StudentT([1.0, 2.0], [0.5, 3.0], 5)
    yield "Counts", wu.Counts(np.array([1.0, 2.0]), np.array([0.0, 0.5]))
    yield "Quantiles", wu.Quantiles(np.array([[1.0, 2.0, 5.0]]), np.array([0, 0.5, 1]))
    ratings = np.arange(len(USERS)) % 5 + 1
    yield "Levels", wu.Recommender(2).fit(USERS, ITEMS, ratings).predict_dist(USERS[:3], ITEMS[:3])
    yield "Costs", wu.Costs(OUTCOMES["binary"][0], capacity={"decline": 1})


def freeze(folder):
    simulate.write_media(folder / "media")
    simulate.cases(300, seed=0).write_csv(folder / "past.csv")
    simulate.cases(100, seed=1).write_csv(folder / "later.csv")
    (new := simulate.cases(30, seed=2)).write_csv(folder / "new.csv")
    simulate.odd_cases(new).write_csv(folder / "odd.csv")
    expected = {}
    models = chain(
        values(), estimators(), encoders(folder), subjects.models(folder), advisors(folder)
    )
    for name, model in models:
        path = folder / f"{name}.weighup"
        wu.save(model, path)
        expected[name] = questions.answers(model, path)
    (folder / "answers.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))
    (folder / "past.csv").unlink()
    (folder / "later.csv").unlink()
    if missing := missing_tags(folder):
        sys.exit(f"Nothing was frozen, as no model holds these classes: {', '.join(missing)}")


def main():
    usual = Path(__file__).parent / f"format-{FORMAT}"
    folder = Path(sys.argv[1] if sys.argv[1:] else usual).resolve()
    if folder.exists():
        sys.exit(f"{folder} exists, and a corpus is never written again.")
    warnings.simplefilter("ignore", wu.WeighupWarning)
    os.environ["WEIGHUP_PRETRAINED"] = "0"  # a model that wants an encoder names it
    # The corpus appears whole, or not at all.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        freeze(draft)
        draft.rename(folder)


if __name__ == "__main__":
    main()
