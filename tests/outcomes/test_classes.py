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


def test_an_over_sampled_test_table_is_corrected_like_the_fits(simulate_loans, loan_costs):
    population = simulate_loans(40_000).drop("chance")
    bad, good = population.filter(risk="bad"), population.filter(risk="good")
    real = len(bad) / len(population)
    advisor = wu.fit(pl.concat([bad[:2400], good[:800]]), "risk", loan_costs, rates={"bad": real})
    held_out = pl.concat([bad[2400:4800], good[800:1600]])

    # The oracle is the same table with each class weighted by hand to its real share.
    is_bad = (held_out["risk"] == "bad").to_numpy()
    weight = np.where(is_bad, real / 2400, (1 - real) / 800)
    chances = advisor.predict(held_out)["p_bad"].to_numpy()
    losses = -np.log(np.where(is_bad, chances, 1 - chances))

    corrected = advisor.evaluate(held_out)
    assert corrected.accuracy.log_loss == pytest.approx(weight @ losses)
    assert "over-sampled" in str(corrected)
    assert advisor.evaluate(held_out, allow_shift=True).accuracy.log_loss == pytest.approx(
        losses.mean()
    )
    assert "over-sampled" not in str(advisor.evaluate(pl.concat([bad, good[1600:]])[4800:]))
