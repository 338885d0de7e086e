from itertools import product

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn import datasets, linear_model, neural_network
from sklearn.model_selection import train_test_split

import weighup as wu
from weighup.neural import adversarial, layers, variational
from weighup.neural.network import Network
from weighup.neural.training import Examples, Optimizer, Trainer

DIGITS, LABELS = datasets.load_digits(return_X_y=True)


def differences(loss, parameters):
    slopes = np.empty(len(parameters))
    for j, value in enumerate(parameters.copy()):
        parameters[j] = value + 1e-6
        up = loss()
        parameters[j] = value - 1e-6
        slopes[j], parameters[j] = (up - loss()) / 2e-6, value
    return slopes


@pytest.mark.parametrize("activation", layers.ACTIVATIONS)
@pytest.mark.parametrize(
    ("loss", "outputs", "columns"),
    [
        (layers.SQUARED, 2, 2),
        (layers.BERNOULLI, 2, 2),
        (layers.SOFTMAX, 3, 1),
        (layers.POISSON, 1, 2),
        (layers.SPREAD, 1, 1),
    ],
)
def test_gradients_equal_finite_differences(activation, loss, outputs, columns):
    random = np.random.default_rng(0)
    rows = Examples(
        random.normal(size=(7, 3)),
        random.integers(2, size=(7, columns)) * 1.0,
        random.random(7),
        loss,
    )
    network = Network.new(3, (5, 4), outputs, activation, random, np.float64)

    def objective():
        return (
            rows.loss_of(network)
            + 0.3 * sum(np.sum(m[:-1] ** 2) for m in network.matrices()) / 2 / rows.weight.sum()
        )

    expected, optimizer = (
        differences(objective, network.parameters),
        Optimizer.of(network, 0.1, 0.3),
    )
    Trainer(network, optimizer, rows, 7, random).epoch()
    np.testing.assert_allclose(optimizer.state[0], expected, atol=1e-7)


@pytest.mark.parametrize("kind", ["variational", "adversarial"])
def test_the_generative_gradients_equal_finite_differences(kind):
    random = np.random.default_rng(0)
    networks = [
        Network.new(a, 4, b, "tanh", random, np.float64)
        for a, b in ([(3, 4), (2, 3)] if kind == "variational" else [(2, 3), (3, 1)])
    ]
    optimizers, (X, normals) = (
        [Optimizer.of(network, 0.1) for network in networks],
        random.normal(size=(2, 30)),
    )

    def losses():
        first, second = (network.tapes(10) for network in networks)
        first[0, 0, :15], second[0, 0, 15:30] = X[:15], X[15:]
        model = *(n.net for n in networks), *(o.arrays for o in optimizers), first, second
        if kind == "adversarial":
            return adversarial.batch_gradients(*model, 5, 0.1, normals, np.empty((2, 10)))
        return [
            np.dot(
                variational.batch_gradients(*model, normals[:10].reshape(5, 2), 0.7, np.empty(5)),
                [1, 0.7],
            )
        ] * 2

    for k in range(2):
        expected = differences(lambda k=k: losses()[k], networks[k].parameters)
        losses()
        np.testing.assert_allclose(optimizers[k].state[0], expected, atol=1e-7)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_real_digits_as_accurately_as_scikit_learn():
    train, test, known, unseen = train_test_split(
        DIGITS / 16, LABELS, test_size=0.4, random_state=0
    )
    peer = neural_network.MLPClassifier(random_state=0).fit(train, known).score(test, unseen)
    assert wu.MLPClassifier(random_state=0).fit(train, known).score(test, unseen) >= peer - 0.005
    stopped = wu.MLPClassifier(
        solver="sgd", learning_rate_init=0.1, early_stopping=True, random_state=0
    ).fit(scipy.sparse.csr_array(train), known)
    assert stopped.n_iter_ < 200
    assert stopped.score(test, unseen) >= peer - 0.015


@pytest.mark.parametrize("options", [{}, {"early_stopping": True, "validation_fraction": 0.25}])
def test_a_regressors_spread_is_the_true_one_in_any_units(options):
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (4000, 2))
    spread, stamps = 0.1 + 0.4 * (X[:, 1] + 1), X * [1e7, 1e-3] + [1.7e9, 0]
    y = 1e4 * (np.sin(3 * X[:, 0]) + spread * random.normal(size=4000))
    model = wu.MLPRegressor(random_state=0, **options).fit(stamps[:2000], y[:2000])
    low, high = (belief := model.predict_dist(stamps[2000:])).interval(0.9)
    assert np.mean((low < y[2000:]) & (y[2000:] < high)) == pytest.approx(0.9, abs=0.03)
    assert np.corrcoef(belief.std(), spread[2000:])[0, 1] > 0.85
    hidden = np.maximum(stamps[2000:] @ model.coefs_[0] + model.intercepts_[0], 0)
    np.testing.assert_allclose(
        (hidden @ model.coefs_[1] + model.intercepts_[1])[:, 0], belief.mean(), atol=0.1
    )


def test_divergence_is_an_error_that_leaves_the_model_as_it_was():
    model = wu.MLPRegressor(solver="sgd", random_state=0).partial_fit(DIGITS, LABELS)
    before = model.predict(DIGITS)
    with pytest.raises(wu.InputError, match="diverged"):
        model.partial_fit(DIGITS, LABELS * 1e12)
    np.testing.assert_array_equal(model.predict(DIGITS), before)
    with pytest.raises(wu.InputError, match="Lower learning_rate_init"):
        wu.MLPRegressor(solver="sgd", learning_rate_init=50).fit(DIGITS, LABELS)


def test_a_linear_autoencoder_reaches_pcas_error_and_a_deep_one_beats_it():
    best = np.sum(np.linalg.svd(DIGITS - DIGITS.mean(axis=0), compute_uv=False)[5:] ** 2)
    linear, deep = (
        wu.Autoencoder(5, hidden, random_state=0).fit(DIGITS) for hidden in ((), (128,))
    )
    assert np.square(
        linear.inverse_transform(linear.transform(DIGITS)) - DIGITS
    ).sum() == pytest.approx(best, rel=0.003)
    assert np.square(deep.reconstruct(DIGITS) - DIGITS).sum() < 0.6 * best
    assert deep.outlier_score(DIGITS[:9, ::-1].copy() % 7).min() > np.median(
        deep.outlier_score(DIGITS)
    )


@pytest.mark.parametrize(
    ("kind", "seed"),
    [*product([wu.VariationalAutoencoder], range(12)), *product([wu.GAN], range(3))],
)
def test_all_eight_modes_of_a_ring_are_covered(kind, seed):
    modes = 2 * np.c_[np.cos(angles := np.arange(8) * np.pi / 4), np.sin(angles)]
    X = np.tile(modes, (250, 1)) + 0.05 * np.random.default_rng(seed).normal(size=(2000, 2))
    apart = cdist(kind(random_state=seed).fit(X).sample(4000), modes)
    shares = (apart < 0.25).mean(axis=0)
    assert shares.min() > 0.05
    assert shares.sum() > (0.7 if kind is wu.GAN else 0.98)


@pytest.mark.parametrize("kind", [wu.VariationalAutoencoder, wu.GAN])
def test_drawn_digits_are_recognised(kind):
    drawn = kind(random_state=0).fit(DIGITS).sample(1000)
    chances = linear_model.LogisticRegression().fit(DIGITS / 4, LABELS).predict_proba(drawn / 4)
    assert np.mean(chances.max(axis=1) > 0.8) > 0.65
    assert np.bincount(chances.argmax(axis=1), minlength=10).min() > 40


@pytest.mark.parametrize("hidden", [(), (3,), (37, 5)])
def test_sparse_rows_have_the_outputs_of_dense_ones(hidden):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 40)) * (random.random((300, 40)) < 0.05)
    X[:, 0] = 1.7e9 + random.normal(size=300)
    scaling = np.array([X.mean(axis=0), 1 / X.std(axis=0)])
    network = Network.new(scaling, hidden, 2, "tanh", random)
    expected = X
    for layer, matrix in enumerate(network.matrices()):
        expected = (np.tanh(expected) if layer else expected) @ matrix[:-1] + matrix[-1]
    for table in (X, scipy.sparse.csr_array(X)):
        np.testing.assert_allclose(network.outputs(table), expected, atol=1e-4)
