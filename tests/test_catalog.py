"""What every public name, and every estimator, must satisfy."""

import inspect

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import weighup as wu
from weighup import catalog

PUBLIC = [getattr(wu, name) for name in catalog.PUBLIC]
CLASSES = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
CLASSES = [kind for kind in CLASSES if "X" in inspect.signature(kind.fit).parameters]
CLASSES = [kind for kind in CLASSES if get_tags(kind()).input_tags.two_d_array]
ESTIMATORS = [kind() for kind in CLASSES]
for slow in (each for each in ESTIMATORS if isinstance(each, wu.Autoencoder | wu.GAN)):
    slow.set_params(max_iter=10)
ESTIMATORS += [
    wu.LocalOutlierFactor(novelty=True),
    wu.GaussianMixture(2, covariance_type="diag"),
    wu.KernelPCA(2, kernel="rbf", n_landmarks=15),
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
    assert all(catalog.resolve(name).__name__ == name for name in catalog.PUBLIC | catalog.PARTS)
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
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, reason) if reason else {}


# The checks' tiny tables are separable, and their labels have no order. The models say so.
@pytest.mark.filterwarnings(
    "ignore:The outcome is perfectly predicted", "ignore:The classes are taken", "ignore:X has only"
)
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_estimator_survives_a_model_file(estimator, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 3
    wu.save(fitted := clone(estimator).fit(X, y), tmp_path / "model")
    loaded = wu.load(tmp_path / "model")
    assert repr(loaded) == repr(fitted)
    assert {name for name in vars(fitted) if name[0] != "_"} == vars(loaded).keys()
    np.testing.assert_array_equal(answers(loaded, X), answers(fitted, X))
