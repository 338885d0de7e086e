import numpy as np
import pytest

from weighup.data.source import Arrays, Block
from weighup.ensemble.terms import make_terms
from weighup.features.splines import design_matrix
from weighup.inference.families.classes import Binomial, Multinomial, Ordinal
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.supervised.additive import fit_additive, fit_to_source
from weighup.supervised.spline_likelihood import hessian_rows

ROWS = 40_000


@pytest.mark.parametrize(
    ("family", "cuts"),
    [
        (Binomial(np.arange(2)), [1]),
        (Binomial(np.arange(2)), [6]),
        (Ordinal(np.arange(3)), [-1, 1]),
        (Multinomial(np.arange(3)), [-1, 1]),
        (Poisson(), [0, 1, 2, 3]),
        (Gaussian(), [-1, 0, 1]),
    ],
)
def test_many_rows_get_the_fit_of_the_whole_design_matrix(family, cuts):
    """The last level has ten rows, and a large effect, which a plain sample would miss."""
    random = np.random.default_rng(0)
    x = np.vstack([random.normal(size=(2, ROWS)), random.integers(5, size=ROWS)])
    x[2, :10] = 5
    effect = np.sin(2 * x[0]) + x[1] + 4 * (x[2] == 5)
    x[1, 50::200] = np.nan
    y = 1.0 * np.digitize(effect + random.logistic(size=ROWS), cuts)
    rows = Block(None, y, np.ones(ROWS))
    terms = make_terms(x, np.array([0, 0, 6]), np.array([0, 1, 0]), 1, False)
    assert 8 * hessian_rows(terms) < ROWS
    dense = Arrays(Block(design_matrix(terms, x), y, rows.weight))

    def loss(curves, estimate):
        thresholds = estimate.theta[: family.predictors, None] if family.shares_slopes else 0
        return family.loss(curves.scores(x) + thresholds, y, rows.weight)[0]

    exact = fit_to_source(terms, dense, family, None)
    curves, estimate = fit_additive(terms, x, rows, family)
    # The fit's own noise costs about 20.
    assert (loss(curves, estimate) - loss(*exact)) / exact[1].noise < 10
    assert (np.diff(curves.curve(1, np.linspace(-4, 4, 50)), axis=0) >= -1e-9).all()
