import numpy as np
import pytest
import scipy.sparse

from weighup.data.source import Arrays, Batches, Block
from weighup.inference.design import Design
from weighup.inference.families.classes import Binomial, Multinomial, Ordinal
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.inference.fit import Settings, fit_linear
from weighup.inference.likelihood import Likelihood
from weighup.inference.scaling import Scaling

FAMILIES = [
    Gaussian(),
    Poisson(),
    Binomial(np.arange(2)),
    Multinomial(np.arange(3)),
    Ordinal(np.arange(4)),
]
each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: type(family).__name__)


def rows_of(family, count):
    random = np.random.default_rng(0)
    X = random.normal(3, 2, size=(count, 3)) * (random.random((count, 3)) < 0.7)
    classes = len(getattr(family, "labels", range(5)))
    return Block(X, random.permutation(count) % classes * 1.0, random.uniform(0.5, 2, count))


@each_family
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_derivatives_equal_finite_differences_of_the_log_probability(family, layout):
    rows = rows_of(family, 600)
    source = Arrays(Block(layout(rows.X), rows.y, rows.weight))
    likelihood = Likelihood(design := Design(family, Scaling.of(source)), source)
    theta = likelihood.baseline() + np.random.default_rng(1).normal(0, 0.1, design.size)
    sums, steps = likelihood.at(theta, np.float64), 1e-5 * np.eye(design.size)

    def loss(theta):
        return -rows.weight @ family.distribution(design.eta(rows.X, theta)[None]).log_prob(rows.y)

    assert sums.loss - likelihood.at(theta * 1.1).loss == pytest.approx(
        loss(theta) - loss(theta * 1.1)
    )
    np.testing.assert_allclose(
        sums.gradient, [(loss(theta + h) - loss(theta - h)) / 2e-5 for h in steps], atol=1e-5
    )
    losses, gradients = likelihood.at_each(np.array([theta * 1.1, theta, theta]))
    np.testing.assert_allclose([losses[1], *gradients[1]], [sums.loss, *sums.gradient], atol=1e-9)
    bends = [
        (likelihood.at(theta + h).gradient - likelihood.at(theta - h).gradient) / 2e-5
        for h in steps
    ]
    np.testing.assert_allclose(sums.hessian, bends, atol=1e-4)


@each_family
@pytest.mark.parametrize(("count", "size"), [(21, 10), (20_000, 3001)])
@pytest.mark.parametrize(
    "settings", [Settings(), Settings("ridge", inference="laplace")], ids=["flat", "ridge"]
)
def test_batches_give_the_fit_of_the_whole_table(family, count, size, settings):
    rows = rows_of(family, count)
    batches = Batches(
        lambda: (rows.take(slice(start, start + size)) for start in range(0, count, size))
    )
    whole, batched = (
        fit_linear(source, family, settings, "abc") for source in (Arrays(rows), batches)
    )
    assert batched.strength == pytest.approx(whole.strength)
    np.testing.assert_allclose(
        batched.predictor.coefficients, whole.predictor.coefficients, atol=1e-9
    )


@pytest.mark.parametrize("inference", ["laplace", "bayes"])
def test_a_family_without_a_kernel_needs_only_its_loss(inference):
    class Plain(Poisson):
        code = None

        def loss(self, eta, y, weight):
            return weight @ (np.exp(eta[0]) - y * eta[0]), weight * (np.exp(eta) - y)

    X = np.random.default_rng(0).normal(size=(200, 2))
    rows = Arrays(Block(X, np.exp(X[:, 0]).round(), np.ones(200)))
    fits = (
        fit_linear(rows, kind(), Settings(inference=inference, seed=0), "ab")
        for kind in (Plain, Poisson)
    )
    np.testing.assert_allclose(*(fit.predictor.coefficients for fit in fits), atol=1e-5)


@each_family
@pytest.mark.parametrize("far", [0, 1e6])
def test_sparse_rows_of_any_length_give_the_sums_of_dense_ones(family, far):
    """One chunk has short rows among which some are empty or long, one none, and one long rows."""
    random = np.random.default_rng(0)
    filled = np.r_[random.choice([0, 0.05, 0.9], 512, p=[0.3, 0.6, 0.1]), [0] * 512, [0.8] * 300]
    X = random.normal(size=(len(filled), 50)) * (random.random((len(filled), 50)) < filled[:, None])
    X[:, 0] += far * (1 + X[:, 1] / 1e7)
    rows, offset = rows_of(family, len(X)), random.normal(0, 0.1, len(X))
    dense, sparse = (
        Arrays(Block(table, rows.y, rows.weight, offset))
        for table in (X, scipy.sparse.csr_array(X))
    )
    scaling = Scaling.of(sparse)
    mean = np.average(X, axis=0, weights=rows.weight)
    np.testing.assert_allclose(scaling.shift, mean, atol=1e-12)
    variance = np.average((X - mean) ** 2, axis=0, weights=rows.weight)
    np.testing.assert_allclose(scaling.scale**2, variance)
    expected, found = (Likelihood(Design(family, scaling), source) for source in (dense, sparse))
    theta = expected.baseline() + random.normal(0, 0.02, expected.design.size)
    assert found.at(theta).loss == pytest.approx(expected.at(theta).loss)
    np.testing.assert_allclose(found.at(theta).gradient, expected.at(theta).gradient, atol=1e-5)


@pytest.mark.parametrize("rows", [slice(None), slice(3, 7), slice(-4, 99), slice(6, 2)])
def test_a_slice_of_a_sparse_block_has_those_rows(rows):
    whole = rows_of(Gaussian(), 10)
    part = Block(scipy.sparse.csr_array(whole.X), whole.y, whole.weight).take(rows)
    np.testing.assert_array_equal(part.X.toarray(), whole.X[rows])
