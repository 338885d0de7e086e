"""Published fits, from the tables in ../shared/data. Its README credits each one's makers."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import weighup as wu

NIST = [
    "Norris",
    "Pontius",
    "NoInt1",
    "NoInt2",
    "Filip",
    "Longley",
    *(f"Wampler{k}" for k in range(1, 6)),
]


@pytest.fixture
def read(shared_data):
    return lambda name: (
        json.loads((shared_data / name).read_text())
        if name.endswith("json")
        else pl.read_csv(shared_data / name, infer_schema_length=None)
    )


@pytest.mark.parametrize("name", NIST)
def test_nist_to_thirteen_digits_and_filip_to_seven(read, name):
    certified = read("nist_strd/certified.json")[name]
    table = read(f"nist_strd/{name}.csv").cast(pl.Float64)
    X = table.drop("y").to_numpy()
    X = X if name == "Longley" else X ** np.arange(1, certified["degree"] + 1)
    summary = wu.LinearRegression(fit_intercept=certified["intercept"]).fit(X, table["y"]).summary()
    np.testing.assert_allclose(
        summary["estimate"], certified["coef"], rtol=1e-7 if name == "Filip" else 1e-13
    )
    np.testing.assert_allclose(summary["std_error"], certified["coef_sd"], rtol=1e-6, atol=1e-14)


def test_kidney_function(read):
    published, table = read("casi/published.json")["kidney_table_1_1"], read("casi/kidney.csv")
    X, ages = table.select("age").to_numpy(), np.c_[published["age"]]
    plain, laplace = (
        wu.LinearRegression(inference=kind).fit(X, table["tot"]).predict_dist(ages)
        for kind in ("point", "laplace")
    )
    assert plain.mean().round(2).tolist() == published["fit"]
    assert np.sqrt(laplace.std() ** 2 - plain.std() ** 2).round(2).tolist() == published["se"]


def test_dose_response_from_grouped_counts(read):
    expected = read("casi/published.json")["recomputed_not_published"]["dose"]
    table = read("casi/dose_response.csv")
    summary = (
        wu.LogisticRegression()
        .fit(table.select("dose"), table["deaths"], trials=table["n"])
        .summary()
    )
    np.testing.assert_allclose(
        summary.select("estimate", "std_error"), np.c_[expected["coef"], expected["se"]], atol=2e-6
    )


def test_prostate_by_least_squares_and_lasso(read):
    published, table = read("esl_prostate/published.json"), read("esl_prostate/prostate.csv")
    X = table.select(published["terms"][1:]).to_numpy()
    y = table["lpsa"].to_numpy()
    train = table["train"].to_numpy() == 1
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    for name, model in {
        "least_squares": wu.LinearRegression(),
        "lasso": wu.LinearRegression("lasso", strength=67 * 0.2092),
    }.items():
        assert (
            model.fit(X[train], y[train]).summary()["estimate"].round(3).to_list()
            == published["table_3_3"][name]["coef"]
        )
        assert (
            np.mean((model.predict(X[~train]) - y[~train]) ** 2).round(3)
            == published["table_3_3"][name]["test_mse"]
        )
    assert (
        wu.LinearRegression().fit(X[train], y[train]).summary()["std_error"].round(2).to_list()
        == published["table_3_2"]["se"]
    )


def test_the_simulated_default_table(read):
    published = read("islr_default/published.json")["table_4_3"]
    table = read("islr_default/default.csv")
    X = table.select(
        "balance", pl.col("income") / 1000, (pl.col("student") == "Yes").cast(pl.Float64)
    )
    summary = wu.LogisticRegression().fit(X, table["default"]).summary()
    assert summary["estimate"].round(4).to_list() == published["coef"]
    np.testing.assert_allclose(summary["std_error"], published["se"], atol=1e-4)


@pytest.mark.parametrize("name", ["kidiq", "earnings", "mesquite", "kilpisjarvi_mod"])
def test_posteriordb(read, name):
    (reference,) = (
        entry
        for entry in read("posteriordb/reference.json").values()
        if entry["file"] == f"{name}.csv"
    )
    table = read(f"posteriordb/{name}.csv").cast(pl.Float64)
    y, *X = (
        table[term[4:-1]].log() if term.startswith("log(") else table[term]
        for term in (reference["response"], *reference["terms"][1:])
    )
    prior = (
        wu.Normal(reference["prior_mean"], reference["prior_sd"])
        if "prior_mean" in reference
        else "flat"
    )
    posterior = (
        wu.LinearRegression(prior, inference="bayes", random_state=0)
        .fit(np.transpose(X), y)
        .posterior_
    )
    noise = posterior.noise.ravel()
    draws = np.c_[posterior.draws.reshape(len(noise), -1), noise]
    # From weighup's 1/σ to the reference's prior on σ, by importance weights.
    weights = noise * (stats.cauchy(0, 2.5).pdf(noise) if name == "kidiq" else 1)
    mean = np.average(draws, axis=0, weights=weights)
    assert np.abs((mean - reference["quadrature_mean"]) / reference["sd"]).max() < 0.05
    np.testing.assert_allclose(
        np.average((draws - mean) ** 2, axis=0, weights=weights) ** 0.5,
        reference["quadrature_sd"],
        rtol=0.04,
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_skewed_bioassay_posterior(read, seed):
    table = read("bioassay/bioassay.csv")
    point, bayes = (
        wu.LogisticRegression(inference=kind, random_state=seed)
        .fit(table.select("log_dose"), table["deaths"], trials=5)
        .summary()
        for kind in ("point", "bayes")
    )
    assert (point["estimate"].round(1).to_list(), point["std_error"].round(1).to_list()) == (
        [0.8, 7.7],
        [1.0, 4.9],
    )
    np.testing.assert_allclose(
        (bayes["estimate"].to_numpy() - [1.3147, 11.6356]) / [1.1021, 5.7731], 0, atol=0.1
    )
    np.testing.assert_allclose(bayes["std_error"], [1.1021, 5.7731], rtol=0.1)
    assert bayes["ess"].min() >= 1000


def test_cookie_cats(read):
    table = read("ab_test/cookie_cats_counts.csv")
    for column, z in (("retained_day7", 3.164), ("retained_day1", 1.784)):
        comparison = wu.compare_options(
            {
                name: (kept, players)
                for name, kept, players in table.select("version", column, "players").rows()
            }
        )
        assert (comparison.best, comparison.options[0].chance_best) == (
            "gate_30",
            pytest.approx(stats.norm.cdf(z), abs=1e-4),
        )
