import numpy as np
import polars as pl
import pytest

import weighup as wu


def test_a_class_with_one_row_has_its_own_column(loans):
    table = loans.head(200).clone()
    table[7, "risk"] = "fraud"
    chances = wu.fit(table, "risk").predict(table).select("p_bad", "p_fraud", "p_good")
    np.testing.assert_allclose(
        chances.mean().row(0),
        [(table["risk"] == label).mean() for label in ("bad", "fraud", "good")],
        atol=0.03,
    )


def test_a_sample_of_other_rates_is_corrected_to_the_real_one(simulate_loans, loan_costs):
    population = simulate_loans(40_000)
    real = (population["risk"] == "bad").mean()
    sample = pl.concat(
        [population.filter(risk="bad").head(2400), population.filter(risk="good").head(800)]
    ).drop("chance")
    advisor = wu.fit(sample, "risk", loan_costs, rates={"BAD": f"{100 * real}%"})
    assert (advisor.predict(population)["p_bad"] - population["chance"]).abs().mean() < 0.04
    assert advisor.summary.assessment.cost_per_case == pytest.approx(
        advisor.evaluate(population).cost_per_case, rel=0.08
    )
