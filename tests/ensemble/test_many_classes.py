import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import weighup as wu
from weighup.data import pieces
from weighup.data.source import Block
from weighup.dataset import sampling
from weighup.ensemble import margins
from weighup.ensemble.members import discriminant, many_classes
from weighup.errors import InputError

CLASSES = 320
CENTRES = np.random.default_rng(7).normal(size=(CLASSES, 3))
NAMES = np.array([f"c{k:03}" for k in range(CLASSES)])
TEAMS = {f"team{a}": {name: int(k % 2 != a) for k, name in enumerate(NAMES)} for a in range(2)}


def simulate(rows, seed):
    """A table, and its true chances. One number is skewed, and one often blank."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % CLASSES
    X = CENTRES[y] + random.normal(0, 0.3, (rows, 3))
    X[random.random(rows) < 0.3, 2] = np.nan
    scores = -np.nansum((X[:, None] - CENTRES) ** 2, axis=2) / 0.18
    scores[y[:, None] % 4 != np.arange(CLASSES) % 4] = -np.inf
    columns = {"a": X[:, 0], "b": np.exp(X[:, 1]), "c": X[:, 2], "aisle": NAMES[y % 4]}
    return pl.DataFrame(columns | {"y": NAMES[y]}), softmax(scores, axis=1)


@pytest.fixture(scope="module")
def advisor():
    return wu.fit(simulate(10 * CLASSES, 0)[0], "y", TEAMS, progress=False)


def test_the_chances_are_near_the_true_ones(advisor):
    new, truth = simulate(5 * CLASSES, 1)
    happened = np.arange(len(new)), np.arange(len(new)) % CLASSES
    regret = np.log(truth[happened] / advisor.predict_dist(new).mean()[happened]).mean()
    assert regret < 0.35  # a constant's is 4.4


def test_the_file_is_small_and_decides_alike(advisor, tmp_path):
    wu.save(advisor, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 1e6
    new = simulate(40, 1)[0]
    decided = wu.load(tmp_path / "model").decide(new)
    assert decided["action"].to_list() == ["team0", "team1"] * 20
    assert advisor.decide_one(new.row(3, named=True))["action"] == "team1"


def test_calibration_is_that_of_the_likeliest_class(advisor):
    accuracy = advisor.summary.assessment.accuracy
    assert accuracy.of_likeliest
    assert 0.3 < np.mean(accuracy.observed) < 0.7
    assert 0.002 < accuracy.calibration_error < 0.08


def test_pieces_and_samples_shrink_with_the_classes(advisor, monkeypatch):
    sizes = []
    read = type(advisor.model).read

    def noting(model, table):
        sizes.append(len(table))
        return read(model, table)

    table = simulate(3000, 2)[0]
    monkeypatch.setattr(type(advisor.model), "read", noting)
    monkeypatch.setattr(pieces, "CELLS", 100_000)
    advisor.predict(table)
    assert sizes[-3:] == [1000] * 3

    monkeypatch.setattr(sampling, "affordable_rows", lambda columns: 1_500_000 // columns)
    fitted = wu.fit(table, "y", progress=False)
    assert "a sample of 1," in " ".join([str(fitted), *fitted.summary.cautions])


def test_what_would_not_end_is_refused(advisor):
    table = simulate(3 * CLASSES, 0)[0]
    with pytest.raises(InputError, match="at most 100 classes"):
        wu.fit(table, "y", model="network", progress=False)
    with pytest.raises(InputError, match="may be 312 actions"):
        advisor.decide(table, costs=dict.fromkeys(NAMES.tolist(), 1))


def test_with_many_rows_the_discriminant_is_scikit_learns():
    random = np.random.default_rng(0)
    y = np.arange(20_000) % 5
    X = (CENTRES[y] + random.normal(size=(20_000, 3))) @ np.tri(3)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    slopes, intercepts = discriminant.linear_discriminant(X, y, np.ones(len(y)), 5)
    theirs = LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)
    assert np.abs(softmax(X @ slopes + intercepts, axis=1) - theirs).mean() < 0.005


def test_a_level_that_is_not_kept_has_no_effect(monkeypatch):
    monkeypatch.setattr(discriminant, "_MOST_LEVEL_CELLS", 4)
    codes = np.repeat([0.0, 3, 7], [30, 2, 30])
    knots = discriminant._level_knots(codes, 2)
    rows = Block(None, 1.0 * (codes > 0), np.ones(62))
    table = discriminant._naive_bayes(codes, knots, rows, 2)
    curves = discriminant._curves([knots], [table], np.zeros(2))
    scores = curves.scores(np.array([[0, 7, 3, 9, np.nan]]))
    assert scores[:, :2].argmax(axis=0).tolist() == [0, 1]
    assert not scores[:, 2:].any()


def test_margins_in_blocks_are_those_of_one_fit(monkeypatch):
    monkeypatch.setattr(margins, "_CLOSE_ENOUGH", 1e-12)
    monkeypatch.setattr(margins, "_MOST_PASSES", 2000)
    y = np.arange(200) % 40
    X = (np.random.default_rng(0).normal(size=(200, 40)) / 9 + np.eye(40)[y]).astype(np.float32)
    targets = (2 * np.eye(40)[y] - 1).astype(np.float32)

    def scores(block):
        monkeypatch.setattr(margins, "_BLOCK", block)
        fit = margins.Margins(csr_array(X), targets, np.ones(200), np.arange(200), False)
        np.testing.assert_allclose(fit.solve(1.0).scores(X), X @ fit.coef + fit.level, atol=1e-4)
        return fit.scores(X)

    np.testing.assert_allclose(scores(7), scores(128), atol=2e-3)


def test_a_texts_features_are_limited_and_small_coefficients_dropped(monkeypatch):
    monkeypatch.setattr(many_classes, "_MOST_COEFFICIENTS", 110 * 1200)
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefghijklmnop"), 7)) for _ in range(400)]
    texts = [" ".join([words[k % 110], *random.choice(words[110:], 4)]) for k in range(880)]
    table = pl.DataFrame({"text": texts, "y": NAMES[np.arange(880) % 110]})
    fitted = wu.fit(table[:660], "y", progress=False)
    coef = fitted.model.stack.folds[0].features.ridges[0].coef
    assert len(coef) <= 1200
    assert coef.all(axis=1).sum() < len(coef) / 2
    assert np.abs(coef[coef != 0]).min() >= 0.05
    assert np.mean(fitted.predict_dist(table[660:]).mean().argmax(1) == np.arange(220) % 110) > 0.9
