import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import weighup as wu
from weighup.assessment.assessment import Trial
from weighup.assessment.discrimination import REACH, Ranking, rank_correlation
from weighup.assessment.intervals import Sample
from weighup.assessment.performance import PERIOD, validate


def cases(rows, seed=0):
    random = np.random.default_rng(seed)
    chance = random.beta(2, 5, rows).round(2).clip(0.01, 0.99)  # with ties
    return chance, (random.random(rows) < chance).astype(float), random


def trial_of(chance, y, weight, **more):
    belief = wu.Categorical(np.c_[1 - chance, chance], ["good", "bad"])
    return Trial("risk", 1, belief, y, Sample(weight, np.arange(len(y))), **more)


def test_the_figures_of_each_period_are_scikit_learns():
    chance, y, random = cases(900)
    weight, month = random.uniform(0.5, 3, 900), random.integers(3, size=900)
    found = validate(trial_of(chance, y, weight, protected={PERIOD: (month, ["a", "b", "c"])}))
    parts = [(found.overall, month >= 0), *((found.periods[k], month == k) for k in range(3))]
    for figures, rows in parts:
        given = (y[rows], chance[rows])
        weighted = {"sample_weight": weight[rows]}
        auc = metrics.roc_auc_score(*given, **weighted)
        false, true, _ = metrics.roc_curve(*given, **weighted)
        assert figures.auc.value == pytest.approx(auc, abs=1e-12)
        assert figures.gini.value == pytest.approx(2 * auc - 1, abs=1e-12)
        assert figures.ks.value == pytest.approx(np.abs(true - false).max(), abs=1e-12)
        assert figures.brier == pytest.approx(metrics.brier_score_loss(*given, **weighted))
        assert figures.log_loss == pytest.approx(metrics.log_loss(*given, **weighted))


def test_the_interval_of_auc_is_delongs():
    chance, y, _ = cases(200)
    wins = np.sign(chance[y == 1, None] - chance[y == 0]) / 2 + 0.5
    variance = sum(wins.mean(axis=k).var(ddof=1) / wins.shape[1 - k] for k in (0, 1))
    auc = Ranking.of(chance, y == 1, Sample(np.ones(200), np.arange(200))).auc()
    on_logit = np.log(auc.high / (1 - auc.high) / auc.value * (1 - auc.value))
    assert on_logit * auc.value * (1 - auc.value) / REACH == pytest.approx(np.sqrt(variance))


def test_copies_of_a_person_do_not_narrow_the_interval():
    chance, y, _ = cases(300)
    once = Ranking.of(chance, y == 1, Sample(np.ones(300), np.arange(300))).auc()
    copies = Sample(np.ones(1200), np.arange(300).repeat(4))
    repeated = Ranking.of(chance.repeat(4), y.repeat(4) == 1, copies).auc()
    assert repeated.high - repeated.low == pytest.approx(once.high - once.low, rel=0.01)


def test_rank_correlation_is_spearmans():
    chance, _, random = cases(300)
    y = (10 * chance + random.normal(size=300)).round()
    found = rank_correlation(chance, y, Sample(np.ones(300), np.arange(300)))
    assert found.value == pytest.approx(stats.spearmanr(chance, y).statistic)


def test_no_period_tells_the_outcomes_of_a_few_people():
    chance, y, _ = cases(100)
    month = np.repeat([0, 1, 2, 3], [2, 60, 37, 1])
    found = validate(trial_of(chance, y, np.ones(100), protected={PERIOD: (month, list("abcd"))}))
    assert [(each.name, each.rows) for each in found.periods] == [("a to b", 62), ("c to d", 38)]


def test_the_interval_of_ks_is_wide_if_the_positives_are_few():
    random = np.random.default_rng(0)
    is_positive = np.arange(2000) < 6
    sample = Sample(np.ones(2000), np.arange(2000))
    for _ in range(300):
        ks = Ranking.of(random.normal(size=2000) + is_positive, is_positive, sample).ks()
        assert ks.high - ks.low > 0.15
