"""What every public name, and every estimator, must satisfy."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import weighup as wu
from weighup import catalog

PUBLIC = [getattr(wu, name) for name in catalog.PUBLIC]
CLASSES = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
ESTIMATORS = [kind() for kind in CLASSES]
ESTIMATORS += [
    kind(prior="ridge", inference="laplace") for kind in CLASSES if "prior" in kind().get_params()
]


def test_every_name_is_its_objects_own():
    assert all(catalog.resolve(name).__name__ == name for name in catalog.PUBLIC | catalog.PARTS)
    assert all(thing.__doc__ for thing in PUBLIC)


# The checks' tiny tables are separable, and say so.
@pytest.mark.filterwarnings("ignore:The outcome is perfectly predicted")
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_estimator_survives_a_model_file(estimator, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 3
    wu.save(fitted := clone(estimator).fit(X, y), tmp_path / "model")
    loaded = wu.load(tmp_path / "model")
    assert (loaded.get_params(), vars(loaded).keys()) == (fitted.get_params(), vars(fitted).keys())
    use = (
        (lambda m: m.predict_dist(X).std())
        if hasattr(fitted, "predict")
        else (lambda m: m.transform(X))
    )
    np.testing.assert_array_equal(use(loaded), use(fitted))
