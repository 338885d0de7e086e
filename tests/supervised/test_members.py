"""The additive model."""

import numpy as np
import pytest

from weighup.data.source import Block
from weighup.features.splines import Term
from weighup.inference.families.numbers import Gaussian
from weighup.supervised.additive import fit_additive


def test_the_additive_model_finds_a_curve_and_flattens_noise():
    random = np.random.default_rng(0)
    features, grid = random.uniform(-2, 2, (2, 30_000)), np.linspace(-1.9, 1.9, 40)
    rows = Block(None, np.sin(2 * features[0]) + random.normal(0, 0.5, 30_000), np.ones(30_000))
    model, estimate = fit_additive(
        [Term.of_numbers(x, 10) for x in features], features, rows, Gaussian()
    )
    np.testing.assert_allclose(
        model.scores(np.array([grid, 0 * grid]))[0], np.sin(2 * grid), atol=0.1
    )
    assert np.ptp(model.curve(1, grid)) < 0.12
    assert estimate.noise == pytest.approx(0.25, rel=0.1)
