import numpy as np
import pandas as pd
import pytest
from sklearn import dummy, linear_model, model_selection
from sklearn.base import clone

import weighup as wu

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3)) * [1, 10, 0.1]
Y = X[:, 0] + RANDOM.normal(size=60)
CLASSES = np.array(["bad", "fair", "good"])[np.digitize(Y, [-0.6, 0.6])]


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_fold_scores_are_scikit_learns(scoring):
    options = {"cv": model_selection.KFold(4), "scoring": scoring}
    ours, theirs = (
        library.cross_validate(linear_model.Ridge(), X, Y, **options)
        for library in (wu, model_selection)
    )
    assert ours.keys() == theirs.keys()
    np.testing.assert_allclose(ours["test_score"], theirs["test_score"])


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (wu.LinearRegression(), Y),
        (wu.LinearRegression("ridge", strength=9.0), Y),
        (wu.LinearRegression("ridge", strength=9.0, standardize=False, fit_intercept=False), Y),
        (linear_model.Ridge(3.0), Y),
        (wu.KNeighborsRegressor(4, weights="distance"), Y),
        (wu.KNeighborsClassifier(7), CLASSES),
        (wu.LinearDiscriminantAnalysis(), CLASSES),
    ],
)
def test_shortcuts_equal_refits_and_make_none(model, y, monkeypatch):
    points, scoring = X.round(), None if y is Y else "log_loss"
    points[:, 2] = X[:, 2] if "Neighbors" not in repr(model) else 0
    refits = wu.cross_validate(
        model, points, y, cv=model_selection.LeaveOneOut(), scoring=scoring or "error"
    )
    monkeypatch.setattr("weighup.model_selection.cross_validation.Test.folds", None)
    quick = wu.leave_one_out(model, points, y, scoring=scoring)
    np.testing.assert_allclose(*quick.losses.values(), *refits.losses.values(), atol=1e-9)


def test_a_model_without_a_shortcut_is_refitted():
    (guesses,) = wu.leave_one_out(dummy.DummyRegressor(), X, Y).predictions.values()
    np.testing.assert_allclose(guesses, (Y.sum() - Y) / 59)


def test_groups_and_time_keep_the_answer_from_the_model():
    points, y, near = (
        X.repeat(3, axis=0),
        RANDOM.normal(size=60).repeat(3),
        wu.KNeighborsRegressor(1),
    )
    assert wu.cross_validate(near, points, y).loss().value < 0.3
    for held in ("groups", "time"):
        assert wu.cross_validate(near, points, y, **{held: np.arange(180) // 3}).loss().value > 1
    assert wu.cross_validate(near, points, y, time=np.arange(180)[::-1]).rows.max() == 149


def test_money_reads_each_rows_costs():
    frame, y = (
        pd.DataFrame({"x": X[:, 0], "amount": np.abs(X[:, 1])}),
        np.where(Y > 1, "bad", "good"),
    )
    costs = {"approve": {"good": 0, "bad": "amount"}, "decline": 1e6}
    result = wu.cross_validate(linear_model.LogisticRegression(), frame, y, costs=costs)
    assert result.loss().value == pytest.approx((frame["amount"] * (y == "bad")).mean())
    result = wu.cross_validate(
        wu.LinearRegression(), X, Y, costs={"quantity": {"under": 1, "over": 1}}
    )
    assert result.loss().value == pytest.approx(
        np.abs(result.predictions["LinearRegression"] - Y).mean()
    )


def test_a_class_missing_from_a_fold_has_its_column():
    y = np.append(CLASSES[1:], "awful")
    losses = wu.cross_validate(wu.LinearDiscriminantAnalysis(), X, y, scoring="log_loss").losses
    assert next(iter(losses.values())).argmax() == 59


def test_the_paired_interval_holds_the_true_difference():
    held, models = 0, {"line": wu.LinearRegression(), "flat": dummy.DummyRegressor()}
    for seed in range(100):
        x, noise = np.random.default_rng(seed).normal(size=(2, 300))
        gap = wu.cross_validate(models, x[:, None], x + noise).difference("flat", "line")
        held += gap.low < 1 < gap.high
    assert 83 <= held <= 97


def test_bias_variance_and_noise_add_up():
    points, truth = np.linspace(0, 6, 80)[:, None], lambda X: np.sin(X[:, 0])
    options = {"param_name": "n_neighbors", "param_range": [1, 7, 41], "repeats": 800}
    parts = wu.bias_variance(wu.KNeighborsRegressor(), points, truth=truth, noise=0.5, **options)
    np.testing.assert_allclose(parts.variance, 0.25 / np.array([1, 7, 41]), rtol=0.12)
    np.testing.assert_allclose(
        parts.bias_squared + parts.variance + parts.noise, parts.error, rtol=0.04
    )
    points = np.linspace(0, 6, 2000)[:, None]
    y = truth(points) + np.random.default_rng(1).normal(0, 0.5, 2000)
    real = wu.bias_variance(wu.LinearRegression(), points, y, repeats=10)
    assert real.noise == pytest.approx(0.25, rel=0.12)
    assert real.bias_squared == pytest.approx(
        np.var(
            truth(points) - np.polyval(np.polyfit(points[:, 0], truth(points), 1), points[:, 0])
        ),
        rel=0.2,
    )


def test_results_print_and_plot():
    curve = wu.learning_curve(wu.LinearRegression(), X, Y, train_sizes=[4, 48])
    sizes, seen, unseen = curve
    assert (sizes.tolist(), seen.shape, unseen.shape) == ([4, 48], (2, 5), (2, 5))
    np.testing.assert_allclose(seen[0], 1)
    models = [wu.LinearDiscriminantAnalysis(), wu.KNeighborsClassifier()]
    result = wu.cross_validate(models, X, CLASSES)
    assert "behind best" in repr(result)
    assert len(curve.plot().axes[0].lines) == 2
    assert result.plot().axes[0].get_yticklabels()[0].get_text() == result.best
    figure = wu.plot_boundary(clone(models[0]).fit(X[:, :2], CLASSES), X[:, :2], CLASSES)
    assert np.unique(figure.axes[0].images[0].get_array()).tolist() == [0, 1, 2]
