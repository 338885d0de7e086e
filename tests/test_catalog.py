"""What every public name, and every estimator, must satisfy."""

import inspect
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import weighup as wu
from weighup import catalog
from weighup.features.item_encoder import ItemEncoder

PUBLIC = [getattr(wu, name) for name in catalog.PUBLIC]
CLASSES = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
CLASSES = [kind for kind in CLASSES if "X" in inspect.signature(kind.fit).parameters]
CLASSES = [kind for kind in CLASSES if get_tags(kind()).input_tags.two_d_array]
CLASSES.remove(wu.CoxRegression)  # the checks give one outcome for each row, and it takes two
ESTIMATORS = [kind() for kind in CLASSES]
for slow in (each for each in ESTIMATORS if isinstance(each, wu.Autoencoder | wu.GAN)):
    slow.set_params(max_iter=10)
ESTIMATORS += [
    wu.LocalOutlierFactor(novelty=True),
    wu.GaussianMixture(2, covariance_type="diag"),
    wu.KernelPCA(2, kernel="rbf", n_landmarks=15),
    wu.BoostedRegressor("poisson"),
    wu.LinearRegression("lasso"),
    wu.LogisticRegression("lasso", strength=1.0),
    wu.LinearRegression("ridge", inference="bayes"),
]
ESTIMATORS += [
    kind(prior="ridge", inference="laplace") for kind in CLASSES if "prior" in kind().get_params()
]


def answers(model, X):
    if hasattr(model, "predict_dist") and not isinstance(model, wu.MultiResponse):
        return model.predict_dist(X).mean(), model.predict_dist(X).std()
    if isinstance(model, wu.GAN):
        return model.sample(5, random_state=0)
    uses = ("transform", "score_samples", "predict", "kneighbors")
    return next(getattr(model, use)(X) for use in uses if hasattr(model, use))


def test_every_name_is_its_objects_own():
    assert all(catalog.resolve(name).__name__ == name for name in catalog.PUBLIC)
    assert all(catalog.tag_of(catalog.resolve(tag)) == tag for tag in catalog.PARTS)
    assert all(thing.__doc__ for thing in PUBLIC)


def expected_failures(estimator):
    """Only a randomised fit may tell a row's weight from its copies."""
    reason = None
    if isinstance(estimator, wu.Calibrated) or (
        getattr(estimator, "prior", None) == "lasso" and estimator.strength == "auto"
    ):
        reason = "a row's copies fall into several folds, its weight into one"
    elif isinstance(estimator, wu.KMeans):
        reason = "the random start depends on the order of the rows"
    elif isinstance(estimator, wu.Perceptron | wu.MLPClassifier | wu.MLPRegressor):
        reason = "a row's copies are several shuffled steps, its weight is one"
    elif isinstance(estimator, wu.BoostedClassifier | wu.BoostedRegressor):
        reason = "some of a row's copies are held out, and all or none of its weight"
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, reason) if reason else {}


# The checks' tiny tables are separable, and their labels have no order. The models say so.
@pytest.mark.filterwarnings(
    "ignore:The outcome is perfectly predicted", "ignore:The classes are taken", "ignore:X has only"
)
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


X, Y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 3
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
LOOP = np.stack([np.eye(2), np.eye(2)[::-1]], axis=1), [[1, 0], [3, 0]], 0.9
CASE = {"size": 1.0, "kind": "a"}
#: The models that take no matrix: how to make each, and how to use it.
OTHERS = {
    "Advisor": (
        lambda: wu.fit(
            {"size": X[:, 0], "kind": ["a", "b"] * 30, "y": Y > 0},
            "y",
            {"go": "1 - 2 * y", "stop": 0},
        ),
        lambda model: model.decide_one(CASE)["expected_cost"],
    ),
    "BetaBinomial": (lambda: wu.BetaBinomial().fit(9, 12), lambda m: m.predict_dist(7).std()),
    "CoxRegression": (
        lambda: wu.CoxRegression("ridge", inference="laplace").fit(X, np.c_[np.arange(60), Y > 0]),
        lambda model: model.predict_dist(X).mean(),
    ),
    "Recommender": (
        lambda: wu.Recommender().fit(Y, np.arange(60) % 7, X[:, 0]),
        lambda m: m.predict([0, 9], ["1", "2"]),
    ),
    "LinkPredictor": (
        lambda: wu.LinkPredictor().fit(np.c_[np.arange(60) % 19, np.arange(60) % 7]),
        lambda model: model.predict_proba([(0, 9), ("1", "12"), (3, "new")]),
    ),
    "Transducer": (
        lambda: wu.Transducer().fit(["cat", "city", "act"], ["kat", "siti", "akt"]),
        lambda model: model.predict_dist(["tic", "cat", "Ça"]).mean(),
    ),
    "DynamicLinearModel": (lambda: wu.DynamicLinearModel().fit(X[:, 0]), lambda m: m.predict(2)),
    "MDP": (lambda: wu.MDP(*LOOP), lambda model: model.solve().values),
    "q_learning": (lambda: wu.q_learning(wu.MDP(*LOOP), 1000), lambda model: model.values),
}
MODELS = {
    repr(e): (lambda e=e: clone(e).fit(X, Y), lambda m: answers(m, X)) for e in ESTIMATORS
} | OTHERS


def test_no_model_is_left_out():
    fitting = {kind.__name__ for kind in PUBLIC if hasattr(kind, "fit")}
    tested = {name.split("(")[0] for name in MODELS}
    # These take files or text, and are saved and loaded in the tests of the encoders.
    assert all(issubclass(getattr(wu, name), ItemEncoder) for name in fitting - tested)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", MODELS)
def test_every_model_survives_a_file_threads_and_a_fork(name, tmp_path):
    make, use = MODELS[name]
    wu.save(fitted := make(), tmp_path / "model")
    expected, loaded = use(fitted), wu.load(tmp_path / "model")
    assert {n for n in vars(fitted) if n[0] != "_"} <= vars(loaded).keys()
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(use, [loaded] * 4)), [expected] * 4)

    def child():
        try:
            queue.put(use(loaded))
        except wu.InputError as error:
            queue.put(str(error))

    queue = (context := multiprocessing.get_context("fork")).Queue()
    context.Process(target=child, daemon=True).start()
    if isinstance(fitted, wu.TableEncoder):  # which needs Polars, and says so instead of hanging
        assert "forked" in queue.get(timeout=60)
    else:
        np.testing.assert_array_equal(queue.get(timeout=60), expected)


def seeded(estimator):
    seed = {"random_state": 0} if "random_state" in estimator.get_params() else {}
    return clone(estimator).set_params(**seed)


@each_estimator
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_every_estimator_takes_frames_in_a_pipeline(estimator, frame):
    table = frame(dict(zip("abc", X.T, strict=True)))
    piped = make_pipeline(FunctionTransformer(), seeded(estimator)).fit(table, Y)[-1]
    assert piped.feature_names_in_.tolist() == list("abc")
    np.testing.assert_allclose(
        answers(piped, table), answers(seeded(estimator).fit(X, Y), X), atol=1e-5
    )


@each_estimator
def test_no_estimator_minds_how_a_table_lies_in_memory(estimator):
    # Columns of unlike sizes, and more than fill a vector or suit a kd-tree.
    wide = np.random.default_rng(1).normal(np.arange(19), 1 + np.arange(19) % 3, (210, 19))
    by_column = np.asfortranarray(wide)
    strided = [np.repeat(wide, 2, axis=1)[:, ::2], np.repeat(by_column.T, 2, axis=1).T[::2]]
    expected = answers(seeded(estimator).fit(wide, y := np.arange(210) % 3), wide)
    for table in (by_column, *strided):
        np.testing.assert_allclose(
            answers(seeded(estimator).fit(table, y), table), expected, atol=1e-5
        )
