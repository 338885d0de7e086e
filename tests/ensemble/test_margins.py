import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.stats import entropy
from sklearn.svm import LinearSVC

import weighup as wu
from weighup.data.source import Block
from weighup.ensemble import margins
from weighup.ensemble.embedding_ridge import fit_ridge
from weighup.errors import InputError
from weighup.features.views import Views
from weighup.inference.families.numbers import Gaussian


@pytest.mark.parametrize("classes", [3, 9])
def test_margins_are_liblinears(classes, monkeypatch):
    monkeypatch.setattr(margins, "_CLOSE_ENOUGH", 1e-12)
    monkeypatch.setattr(margins, "_MOST_PASSES", 2000)
    random = np.random.default_rng(0)
    y = np.arange(200) % classes
    X = (random.normal(size=(200, 12)) / 3 + np.eye(12)[y]).astype(np.float32)
    weight = random.uniform(0.5, 2, 200)
    targets = (2 * np.eye(classes)[y] - 1).astype(np.float32)
    fit = margins.Margins(csr_array(X), targets, weight, np.arange(150), False).solve(2.0)
    for k in range(classes):
        peer = LinearSVC(C=0.25, tol=1e-8).fit(X[:150], y[:150] == k, weight[:150])
        np.testing.assert_allclose(fit.coef[:, k], peer.coef_[0], atol=1e-3)
        assert fit.level[k] == pytest.approx(peer.intercept_[0], abs=1e-3)


def test_relevance_is_the_smoothed_divergence():
    random = np.random.default_rng(0)
    has = random.random((60, 30)) < 0.1
    classes = np.eye(5)[np.arange(60) % 7 % 5]
    shares = classes.mean(axis=0)
    divergence = entropy(has.T @ classes + 6 * shares, shares, axis=1).clip(0)
    found = margins._relevance(csr_array(has * 0.3), classes - 0.5)
    np.testing.assert_allclose(found, has.sum(axis=0) ** 0.15 * divergence**0.35, atol=1e-4)


def test_held_out_cases_give_a_view_of_noise_no_weight():
    random = np.random.default_rng(0)
    signal, noise = random.normal(size=(400, 5)), random.normal(size=(400, 600))
    y = signal[:, 0] + random.normal(0, 0.3, 400)
    rows, cells = Block(None, y, np.ones(400)), np.arange(400)
    views = Views([noise, signal])
    ridge, _ = fit_ridge(0, views, 1.0 * cells, rows, cells, Gaussian(), np.zeros(1))
    assert ridge.coef[600, 0] == pytest.approx(1, abs=0.08)
    assert np.linalg.norm(ridge.coef[:600]) < 0.1


def intents(rows, seed):
    """120 simulated classes. A text says which pair of them it is, and `size` which of the two."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 120
    filler = random.choice(["my", "card", "is", "late", "why", "fee", "help"], (rows, 4))
    texts = [f"{' '.join(words)} topic{k // 2}" for words, k in zip(filler, y, strict=True)]
    size = y % 2 + random.normal(0, 0.1, rows)
    return pl.DataFrame({"text": texts, "size": size, "intent": [f"c{k}" for k in y]})


def test_many_classes_are_learned_from_text_and_other_columns_together():
    new = intents(600, 1)
    belief = wu.fit(intents(960, 0), "intent", progress=False).predict_dist(new)
    found = belief.labels[belief.mean().argmax(axis=1)]
    assert np.mean(found == new["intent"].to_numpy()) > 0.9


@pytest.mark.parametrize(
    ("classes", "rows", "message"), [(1001, 3003, "limit is 1,000"), (150, 200, "most cannot")]
)
def test_too_many_classes_are_refused(classes, rows, message):
    with pytest.raises(InputError, match=message):
        wu.fit({"x": np.arange(rows) % 7, "y": [f"c{k % classes}" for k in range(rows)]}, "y")
