"""Under a limit, the saving that is due to the choice of cases. The logs are simulated."""

import math

import polars as pl
import pytest

import weighup as wu

AT_RANDOM = "choosing at random within the limits"
FREE_MAIL = {"none": "-y", "mail": "-y"}
#: Mailing the fifth of the cases with the highest standard normal `b` gains its density there.
TOP_FIFTH = math.exp(-(0.8416**2) / 2) / math.sqrt(2 * math.pi)


@pytest.mark.parametrize(
    "limit",
    [{"capacity": {"mail": "20%"}}, {"budget": {"total": "0.4 per case", "uses": {"mail": 2}}}],
)
def test_the_lottery_earns_its_share_of_the_average_effect(limit, simulate, fit, near):
    result = fit(simulate(4000, bias=0), {"actions": FREE_MAIL, **limit}).summary.assessment
    costs = {rule.name.split(" (")[0]: rule.cost_per_case for rule in result.rules}
    assert costs[AT_RANDOM] == pytest.approx(
        0.8 * costs["always none"] + 0.2 * costs["always mail"]
    )
    assert near(result.saving_per_case, 0.2 * 0.5 + TOP_FIFTH)
    assert near(result.saving_over[AT_RANDOM], TOP_FIFTH)


def test_an_effect_that_is_the_same_for_all_is_no_credit_to_the_model(
    simulate, fit, near, tmp_path
):
    is_mailed = pl.col("done") == "mail"
    log = simulate(3000, bias=0).with_columns(pl.col("y") + is_mailed * (2 - pl.col("b")))
    advisor = fit(log, {"actions": FREE_MAIL, "capacity": {"mail": "20%"}})
    assert near(advisor.summary.assessment.saving_over[AT_RANDOM], 0)
    wu.report(advisor, tmp_path / "page.html")
    for text in (repr(advisor), (tmp_path / "page.html").read_text()):
        assert f"Saving per case over {AT_RANDOM}" in text
        assert "went beyond the limits" in text


def test_there_is_no_lottery_where_the_action_loses_on_average(simulate, fit):
    costs = {"actions": {"none": "-y", "mail": "1.5 - y"}, "capacity": {"mail": "20%"}}
    assert AT_RANDOM not in fit(simulate(2000, bias=0), costs).summary.assessment.saving_over
