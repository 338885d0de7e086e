import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from weighup.data.source import Arrays, Block
from weighup.inference import leave_one_out
from weighup.inference.design import Design
from weighup.inference.families.classes import Binomial, Multinomial
from weighup.inference.families.numbers import Gaussian
from weighup.inference.least_squares import LeastSquares
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import find_mode
from weighup.inference.priors import Prior
from weighup.inference.scaling import Scaling

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(1, 2, size=(90, 6))


def likelihood_of(family, y):
    source = Arrays(Block(X, y * 1.0, np.ones(len(y))))
    likelihood = Likelihood(Design(family, Scaling.of(source)), source)
    return likelihood, Prior.ridge(likelihood.design, 1.0, standardize=False)


def test_squared_errors_equal_refitting_without_each_row():
    y = X[:, 0] + np.random.default_rng(1).normal(size=90)
    strengths = np.array([1e-3, 1.0, 30.0, 1e5])
    likelihood, unit = likelihood_of(Gaussian(), y)
    refitted = [
        np.sum((y - cross_val_predict(Ridge(s), X, y, cv=LeaveOneOut())) ** 2) for s in strengths
    ]
    np.testing.assert_allclose(
        leave_one_out.squared_errors(LeastSquares(likelihood), unit, strengths), refitted
    )


@pytest.mark.parametrize("family", [Binomial(np.arange(2)), Multinomial(np.arange(3))])
def test_the_approximate_loss_is_close_to_refitting(family):
    classes = len(family.labels)
    y = (0.5 * X[:, :classes] + np.random.default_rng(1).gumbel(size=(90, classes))).argmax(axis=1)
    likelihood, unit = likelihood_of(family, y)
    chances = cross_val_predict(
        LogisticRegression(C=0.2, solver="newton-cholesky"),
        X,
        y,
        cv=LeaveOneOut(),
        method="predict_proba",
    )
    mode = find_mode(likelihood, unit * 5.0, curvature=True)
    refitted = log_loss(y, chances, normalize=False)
    assert leave_one_out.approximate_loss(likelihood, mode) == pytest.approx(refitted, rel=0.015)
    assert likelihood.at(mode.theta).loss < 0.9 * refitted
