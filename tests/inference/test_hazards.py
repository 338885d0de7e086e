import numpy as np
import pytest

from weighup.data.source import Arrays, Block
from weighup.distributions.baseline import Baseline
from weighup.distributions.spells import Spells
from weighup.inference.design import Design
from weighup.inference.families.hazards import Hazards
from weighup.inference.likelihood import Likelihood
from weighup.inference.scaling import Scaling

EDGES = np.array([0.0, 1, 2, 4, 8])
HAZARDS = np.array([[0.1, 0.2, 0.1, 0.4], [0.05, 0.1, 0.3, 0.2]])
STAGE_OF = np.array([[0, 0, 1, 2], [3, 3, 3, 3]])
LOADINGS = np.array([[1, -0.6, 0], [1, 0.1, 0], [1, 0.8, 0], [0, 0, 1]])
FAMILY = Hazards(
    np.array(["on", "a", "b"]), Baseline(EDGES[:-1], EDGES[1:], HAZARDS, STAGE_OF, LOADINGS, 8), 5
)


def cases(rows=300):
    random = np.random.default_rng(0)
    duration = random.integers(4, 64, rows) / 8
    entry = np.where(random.random(rows) < 0.5, 0, duration / 4)
    spells = Spells(random.integers(0, 3, rows), duration, entry)
    return (
        spells,
        FAMILY.outcomes(spells.codes()),
        random.normal(size=(3, rows)),
        random.random(rows),
    )


def test_the_loss_is_that_of_a_row_for_each_case_and_interval():
    spells, y, eta, weight = cases()
    total = 0.0
    for ending, k in np.ndindex(HAZARDS.shape):
        low, high = EDGES[k : k + 2]
        share = (spells.duration.clip(low, high) - spells.entry.clip(low, high)) / (high - low)
        z = LOADINGS[STAGE_OF[ending, k]] @ eta
        ended = (spells.ending == ending + 1) & (low < spells.duration) & (spells.duration <= high)
        total += weight @ (share * HAZARDS[ending, k] * np.exp(z) - ended * z)
    assert FAMILY.loss(eta, y, weight)[0] == pytest.approx(total)


def test_the_gradient_and_the_hessian_equal_differences():
    _, y, X, weight = cases()
    design = Design(FAMILY, Scaling(np.zeros(3), np.ones(3)))
    likelihood = Likelihood(design, Arrays(Block(X.T.copy(), y, weight)))
    theta = np.random.default_rng(1).normal(0, 0.3, design.size)
    sums = likelihood.at(theta, np.float64)
    for place, step in enumerate(1e-6 * np.eye(design.size)):
        up, down = likelihood.at(theta + step), likelihood.at(theta - step)
        assert sums.gradient[place] == pytest.approx((up.loss - down.loss) / 2e-6, abs=1e-5)
        slopes = (up.gradient - down.gradient) / 2e-6
        np.testing.assert_allclose(sums.hessian[place], slopes, atol=1e-5)


def test_the_chances_equal_a_fine_integration():
    eta, elapsed = np.array([[0.3], [-0.5], [0.7]]), 0.5
    times = elapsed + (np.arange(50_000) + 0.5) / 10_000
    k = np.searchsorted(EDGES, times) - 1
    rates = HAZARDS[:, k] / np.diff(EDGES)[k] * np.exp(LOADINGS @ eta)[STAGE_OF[:, k], 0]
    running = np.exp(-rates.sum(axis=0).cumsum() / 10_000)
    belief = FAMILY.of_running(eta, np.array([elapsed]))
    expected = [running[-1], *(rates @ running / 10_000)]
    np.testing.assert_allclose(belief.probabilities[0], expected, atol=1e-4)
    mean, median = belief.remaining()
    assert mean == pytest.approx(running.sum() / 10_000, rel=0.02)
    assert median == pytest.approx((running > 0.5).sum() / 10_000, rel=0.05)
