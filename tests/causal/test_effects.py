"""What is learned of an action, against the formulas that the logs were simulated from."""

import math

import numpy as np
import polars as pl
import pytest

import weighup as wu

#: E max(b, 0) for a standard normal b: what mailing only those with b > 0 saves.
BEST_SAVING = 1 / math.sqrt(2 * math.pi)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_the_average_effect_is_not_the_difference_between_the_groups(mailer, simulate, near):
    means = dict(simulate(4000).group_by("done").agg(pl.mean("y")).rows())
    assert means["mail"] - means["none"] > 1.8
    effect = mailer.average_effects["mail"]
    assert near(effect, 0.5)
    assert effect.high - effect.low < 0.25
    assert mailer.average_effects["none"].value == 0


def test_each_case_gets_its_own_effect(mailer, new):
    means = mailer.predict(new).drop_nulls(["mean_mail", "mean_none"])
    rows = means["row"].to_numpy() - 1
    errors = (means["mean_mail"] - means["mean_none"]) - (0.5 + new["b"][rows])
    assert errors.abs().mean() < 0.2


def test_the_quoted_saving_is_the_true_one(mailer, near):
    result = mailer.summary.assessment
    assert near(result.saving_per_case, BEST_SAVING)
    assert near(result.saving_over_current, BEST_SAVING)
    assert result.beats_constant


def test_an_effect_that_is_the_same_for_all_is_hardly_spread(simulate, fit, new):
    log = simulate(4000).with_columns(pl.col("y") - (pl.col("done") == "mail") * pl.col("b"))
    means = fit(log).predict_dist(new).mean()
    assert np.std(means[:, 1] - means[:, 0]) < 0.1


def test_with_no_effect_nobody_is_mailed(simulate, fit, new, near):
    log = simulate(4000).with_columns(
        pl.col("y") - (pl.col("done") == "mail") * (0.5 + pl.col("b"))
    )
    advisor = fit(log)
    assert near(advisor.average_effects["mail"], 0)
    assert (advisor.decide(new)["action"] == "mail").mean() < 0.03


def test_a_sampled_table_says_so(simulate, fit, near):
    advisor = fit(simulate(4000), sample_rows=1500)
    assert "The model and the test used a sample" in repr(advisor)
    assert near(advisor.average_effects["mail"], 0.5)


def test_effects_are_over_the_first_action_in_the_costs(simulate, fit, near):
    advisor = fit(simulate(2000), {"mail": "0.5 - y", "none": "-y"})
    assert near(advisor.average_effects["none"], -0.5)


@pytest.mark.parametrize("kind", ["two classes", "three classes", "ordered", "count", "amount"])
def test_every_kind_of_outcome(kind, near, tmp_path):
    random = np.random.default_rng(0)
    rows = 4000
    a, b = random.normal(size=(2, rows))
    mailed = random.random(rows) < sigmoid(a)
    scores = 0.6 * a + np.array([0 * b, 0.5 + 0.8 * b])
    score = np.where(mailed, scores[1], scores[0])
    log = pl.DataFrame({"a": a, "b": b, "done": np.where(mailed, "mail", "none")})
    options, gain = {}, "(y == 'won')"
    if kind == "two classes":
        y, means = (
            np.where(random.random(rows) < sigmoid(score - 1), "won", "lost"),
            sigmoid(scores - 1),
        )
    elif kind == "three classes":
        utilities = np.c_[score - 1.5, np.zeros((rows, 2))] + random.gumbel(size=(rows, 3))
        y = np.array(["won", "lost", "tied"])[utilities.argmax(axis=1)]
        means = sigmoid(scores - 1.5 - np.log(2))
    elif kind == "ordered":
        y = np.array(["lost", "tied", "won"])[
            np.digitize(score + random.logistic(size=rows), [-1, 1])
        ]
        means, options = sigmoid(scores - 1), {"order": "lost,tied,won"}
    elif kind == "count":
        log = log.with_columns(years=random.uniform(0.5, 2, rows))
        means = np.exp(scores / 2) * log["years"].to_numpy()
        y, options, gain = (
            random.poisson(np.where(mailed, means[1], means[0])),
            {"exposure": "years"},
            "y",
        )
    else:
        y = (random.random(rows) < sigmoid(score - 1)) * random.gamma(4, 0.25, rows)
        means, gain = sigmoid(scores - 1), "y"

    costs = {"none": f"-{gain}", "mail": f"0.1 - {gain}"}
    advisor = wu.fit(log.with_columns(y=y), "y", costs, action="done", **options)
    assert near(advisor.average_effects["mail"], (means[1] - means[0]).mean())
    wu.save(advisor, tmp_path / "model.weighup")
    chosen = wu.load(tmp_path / "model.weighup").decide(log.drop("done"))["action"].to_numpy()
    assert (chosen == advisor.decide(log)["action"].to_numpy()).all()
    true = np.array([[0], [0.1]]) - means
    constant = true.mean(axis=1).min()
    saved = constant - np.where(chosen == "mail", true[1], true[0]).mean()
    assert saved > 0.7 * (constant - true.min(axis=0).mean())


def test_each_action_is_priced_at_its_own_spread(fit):
    random = np.random.default_rng(0)
    steadied = random.random(4000) < 0.5
    y = random.normal(size=4000) * np.where(steadied, 0.5, 2)
    log = pl.DataFrame(
        {"a": random.normal(size=4000), "done": np.where(steadied, "steady", "none"), "y": y}
    )
    decided = fit(log, {"none": "y ** 2", "steady": "1 + y ** 2"}).decide(log.head(50))
    assert decided["cost_none"].mean() == pytest.approx(4, abs=0.7)
    assert decided["cost_steady"].mean() == pytest.approx(1.25, abs=0.1)


def test_logged_propensities_undo_a_cause_that_the_table_lacks(simulate, fit, near):
    chance = 1 / (1 + (-0.7 * pl.col("a")).exp())
    log = simulate(8000, bias=0.7)
    log = log.with_columns(p=pl.when(done=pl.lit("mail")).then(chance).otherwise(1 - chance)).drop(
        "a"
    )
    assert fit(log.drop("p")).average_effects["mail"].low > 1.4
    advisor = fit(log, propensity="p")
    assert near(advisor.average_effects["mail"], 0.5)
    assert advisor.predict_dist(log.head(500)).mean().mean(axis=0) @ [-1, 1] == pytest.approx(
        0.5, abs=0.35
    )
    assert "p" not in advisor.model.column_names


def test_a_protected_cause_is_adjusted_for_and_sways_no_decision(simulate, fit, new, near):
    advisor = fit(simulate(4000), protect="a")
    assert near(advisor.average_effects["mail"], 0.5)
    assert advisor.decide(new).equals(advisor.decide(new.drop("a")))


def test_a_campaign_that_grew_as_the_rate_fell_is_not_blamed(fit, near):
    random = np.random.default_rng(0)
    day = random.integers(0, 200, 6000)
    mailed = random.random(6000) < 0.15 + 0.7 * day / 200
    y = random.random(6000) < 0.7 - 0.6 * day / 200
    log = pl.DataFrame(
        {"date": np.datetime64("2024-01-01") + day, "a": random.normal(size=6000), "y": 1 * y}
    ).with_columns(done=np.where(mailed, "mail", "none"))
    advisor = fit(log, time="date")
    assert "later half" in advisor.summary.tested
    assert near(advisor.average_effects["mail"], 0)
    means = advisor.predict_dist(log.head(200), allow_shift=True).mean()[:, :, 1].mean(axis=0)
    assert abs(means[1] - means[0]) < 0.06


def test_an_experiment_is_told_from_an_ordinary_log(simulate, fit, mailer):
    assert fit(simulate(2000, bias=0)).summary.assessment.of_actions.assignment == "experiment"
    assert mailer.summary.assessment.of_actions.assignment == "observed"
    assert "a hidden cause would have to explain" in repr(mailer)


def test_the_hidden_cause_is_that_of_the_partial_correlation(fit):
    """For a constant effect it is the robustness value of Cinelli and Hazlett, from f = 0.5."""
    random = np.random.default_rng(0)
    a = random.normal(size=8000)
    mailed = random.random(8000) < 0.5 + 0.1 * np.sign(a)
    y = a + mailed + random.normal(size=8000)
    log = pl.DataFrame({"a": a, "done": np.where(mailed, "mail", "none"), "y": y})
    found = fit(log, {"none": "-y", "mail": "-y"}).summary.assessment.of_actions.hidden_cause
    # Over what was done, half the effect is saved, and only the mailed cases' errors count.
    ratio = 0.5**2 / np.mean([1 / 0.4, 1 / 0.6])
    assert found["what was really done"] == pytest.approx(
        (math.sqrt(ratio**2 + 4 * ratio) - ratio) / 2, abs=0.04
    )


def test_evaluate_learns_how_the_new_log_was_assigned(mailer, simulate, near):
    result = mailer.evaluate(simulate(4000, seed=2, bias=-1))
    assert near(result.saving_per_case, BEST_SAVING)
    assert near(result.of_actions.average_effects["mail"], 0.5)


def test_evaluate_is_not_fooled_by_the_model(mailer, simulate, near):
    log = simulate(4000, seed=2, bias=0)
    reversed_effect = pl.col("y") - 2 * (pl.col("done") == "mail") * pl.col("b")
    result = mailer.evaluate(log.with_columns(reversed_effect))
    assert near(result.saving_over_current, -BEST_SAVING)
    assert result.saving_per_case.high < 0


def test_a_short_rule_finds_the_column_that_matters(mailer):
    figures = mailer.summary.assessment.of_actions
    assert all(line.startswith("If b is") for line in figures.short_rule.lines)
    assert abs(figures.short_rule.gives_up.value) < 0.06
    (responders,) = figures.responders
    assert responders.traits[0].startswith("b is over")
    assert responders.measured[-1].low > responders.measured[0].high


def test_a_text_column_can_say_who_responds(fit):
    random = np.random.default_rng(0)
    words = np.array([f"word{letter}{other}" for letter in "abcdefgh" for other in "abcde"])
    keen = random.random(1500) < 0.5
    notes = [" ".join([*random.choice(words, 6), "bargain" if k else "quality"]) for k in keen]
    mailed = random.random(1500) < 0.5
    y = 2 * mailed * keen + random.normal(size=1500)
    log = pl.DataFrame({"note": notes, "done": np.where(mailed, "mail", "none"), "y": y})
    chosen = fit(log, kinds={"note": "text"}).decide(log.select("note"))["action"].to_numpy()
    assert np.mean((chosen == "mail") == keen) > 0.9
