import numpy as np
import polars as pl
import pytest

import weighup as wu

MAILED = pl.col("done") == "mail"


def set_aside(advisor):
    return {each.column for each in advisor.summary.set_aside}


def test_an_action_is_not_recommended_where_it_was_never_tried(simulate, fit, new):
    log = simulate(6000, bias=0).filter(~MAILED | (pl.col("c") < 0.7))
    decided = fit(log, {"none": "-y", "mail": "-5 - y"}).decide(new)
    assert (decided.filter(new["c"] < 0.5)["action"] == "mail").all()
    beyond = decided.filter(new["c"] > 1.1)
    assert (beyond["action"] == "none").mean() > 0.98
    assert beyond["notes"].str.contains("hardly any case like this one got mail").mean() > 0.98


def test_a_log_in_which_a_rule_chose_every_action_is_refused(simulate, fit):
    with pytest.raises(wu.InputError, match="too little overlap"):
        fit(simulate(2000, bias=100))


@pytest.mark.parametrize(
    "column",
    [
        (MAILED & (pl.col("c") > 0)).alias("looked"),
        pl.when(MAILED).then(pl.col("c")).alias("minutes"),
        (0.1 * MAILED).alias("postage"),
        (pl.col("c") + MAILED > 0.5).alias("responded"),
    ],
    ids=lambda column: column.meta.output_name(),
)
def test_a_result_of_the_action_is_set_aside(column, simulate, fit):
    advisor = fit(simulate(1500).with_columns(column).drop("c"))
    assert set_aside(advisor) == {column.meta.output_name()}
    assert "looks like a result of the action" in repr(advisor)


def test_a_step_between_action_and_outcome_is_set_aside_in_an_experiment(simulate, fit, near):
    log = simulate(3000, bias=0).with_columns(level=pl.col("a") + MAILED + pl.col("c")).drop("c")
    advisor = fit(log.with_columns(pl.col("y") + pl.col("level")))
    assert set_aside(advisor) == {"level"}
    assert near(advisor.average_effects["mail"], 1.5)


def test_a_cause_of_the_action_stays_and_is_named(simulate, fit):
    advisor = fit(simulate(3000).with_columns(pl.col("c") + pl.col("a") * 0.3))
    assert not set_aside(advisor)
    assert "'done' went with 'a'" in repr(advisor)


def test_what_makes_a_case_eligible_stays(simulate, fit):
    log = simulate(3000, bias=0).with_columns(member=pl.col("c") > -0.7).drop("c")
    assert not set_aside(fit(log.filter(pl.col("member") | ~MAILED)))


def test_a_result_is_found_though_no_action_is_named_as_doing_nothing(simulate, fit):
    log = simulate(1500).with_columns(clicks=MAILED * pl.col("c").abs().round()).drop("c")
    renamed = log.with_columns(pl.col("done").replace({"none": "A", "mail": "B"}))
    assert set_aside(fit(renamed, {"A": "-y", "B": "0.5 - y"})) == {"clicks"}


def test_keep_brings_a_column_back(simulate, fit):
    log = simulate(1500).with_columns(responded=pl.col("c") + MAILED > 0.5)
    assert "responded" in fit(log, keep="responded").model.column_names


def test_a_column_of_the_actions_names_stops_a_fit_without_action(simulate, costs):
    log = simulate(300)
    with pytest.raises(wu.InputError, match=r"action='done'.*drop='done'"):
        wu.fit(log, "y", costs)
    assert wu.fit(log, "y", costs, drop="done").average_effects == {}


def test_a_flag_is_not_taken_for_actions_called_yes_and_no(simulate):
    log = simulate(300).with_columns(married=MAILED).drop("done")
    assert "married" in wu.fit(log, "y", {"yes": "-y", "no": 0}).model.column_names


def test_rows_without_an_action_are_left_out_and_counted(simulate, fit):
    log = simulate(600).with_columns(done=pl.when(pl.int_range(600) >= 25).then("done"))
    assert "Left out 25 rows with a blank 'done'" in repr(fit(log))


@pytest.mark.parametrize(
    ("change", "own_costs", "options", "message"),
    [
        ({"done": pl.lit("mail")}, None, {}, "only one action"),
        ({}, {"none": 0, "mail": 1, "call": 2}, {}, "'call', which no past case got"),
        (
            {"done": pl.when(pl.col("c") > 1).then(pl.lit("call")).otherwise("done")},
            None,
            {},
            "'call', which the costs do not have",
        ),
        (
            {"p": pl.when(pl.int_range(600) == 7).then(0).otherwise(0.5)},
            None,
            {"propensity": "p"},
            "above 0 and at most 1",
        ),
        ({"p": 50}, None, {"propensity": "p"}, "above 0 and at most 1"),
        ({"p": 1}, None, {"propensity": "p"}, "too little overlap"),
        (
            {"p": 1 / (1 + (-pl.col("a")).exp())},
            None,
            {"propensity": "p"},
            "chance of the action that the row got",
        ),
        (
            {"done": pl.when(pl.int_range(600) < 4).then(pl.lit("mail")).otherwise(pl.lit("none"))},
            None,
            {},
            "Only 4 distinct cases",
        ),
        ({}, {"none": "-y", "mail": "(done == 'mail') - y"}, {}, "a new case does not have yet"),
        ({}, {"quantity": {"under": 1, "over": 1}}, {}, r"under \[actions\]"),
        ({}, None, {"increasing": "a"}, "cannot be combined with action="),
        ({}, None, {"model": "neighbors"}, "cannot learn an action="),
    ],
)
def test_bad_input_is_refused(change, own_costs, options, message, simulate, fit, costs):
    with pytest.raises(wu.InputError, match=message):
        fit(simulate(600).with_columns(**change), own_costs or costs, **options)


def test_a_propensity_may_be_a_percentage(simulate, fit):
    log = simulate(600, bias=0.0)
    plain, written = (fit(log.with_columns(p=pl.lit(p)), propensity="p") for p in (0.5, "50%"))
    assert written.average_effects == plain.average_effects


def test_a_refusal_for_overlap_names_the_column_that_settles_the_action(simulate, fit):
    with pytest.raises(wu.InputError, match=r"all but settled by 'a'\."):
        fit(simulate(600, bias=40.0))


def test_what_needs_an_action_is_refused_without_one(simulate):
    log = simulate(100).drop("done")
    with pytest.raises(wu.InputError, match="Name that with action="):
        wu.fit(log, "y", propensity="c")
    with pytest.raises(wu.InputError, match=r"\[choice\] is for an action that changes"):
        wu.fit(log, "y", {"choice": {"values": [1, 2], "cost": "-c * y"}})


def test_the_caution_on_a_suspect_gives_the_effect_if_it_is_a_result(simulate, fit):
    log = simulate(1500, bias=0.0)
    noise = np.random.default_rng(1).normal(size=(2, 1500))
    later = log.select(MAILED).to_series() + noise[0]
    log = log.with_columns(later=later, y=pl.col("c") + 2 * later + 2 * noise[1])
    plain = log.filter(MAILED)["y"].mean() - log.filter(~MAILED)["y"].mean()
    assert f"the effect of mail over none is {plain:.2f}." in " ".join(fit(log).summary.cautions)


def test_a_new_log_must_have_both_actions_and_no_other(mailer, simulate):
    log = simulate(300, 3)
    with pytest.raises(wu.InputError, match="only one action"):
        mailer.evaluate(log.filter(MAILED), allow_shift=True)
    with pytest.raises(wu.InputError, match="but not 'call'"):
        mailer.evaluate(log.with_columns(pl.col("done").replace("mail", "call")))


@pytest.fixture(scope="module")
def lalonde(shared_data):
    return pl.read_csv(shared_data / "lalonde" / "lalonde.csv.gz", infer_schema_length=None)


def test_lalondes_experiment_gives_its_published_effect(lalonde):
    experiment = lalonde.filter(pl.col("data_id").str.starts_with("Dehejia"))
    effect = wu.fit(experiment, "re78", action="treat").average_effects["1"]
    assert 0 < effect.low < 1794 < effect.high


def test_lalondes_survey_controls_are_refused(lalonde):
    surveyed = lalonde.filter((pl.col("data_id") == "PSID") | (pl.col("treat") == 1))
    with pytest.raises(wu.InputError, match="too little overlap"):
        wu.fit(surveyed, "re78", action="treat")


def test_hillstroms_raw_table_gives_the_measured_lifts(shared_data):
    advisor = wu.fit(
        shared_data / "hillstrom" / "hillstrom.csv.gz", "spend", action="segment", model="linear"
    )
    assert set_aside(advisor) == {"visit", "conversion"}
    for whose, spend in {"Mens": 1.423, "Womens": 1.077}.items():
        lift = advisor.average_effects[f"{whose} E-Mail"]
        assert 0 < lift.low < spend - 0.653 < lift.high
