import numpy as np

from weighup.history.selection import binned, select


def chosen_for(y, given, offered):
    scores = ((y - y.mean()) / y.std())[None]
    given, offered = (np.array([binned(x) for x in each]) for each in (given, offered))
    return select(given, offered, scores, np.ones(len(offered)), 30)[0]


def test_what_adds_to_the_given_columns_is_chosen_and_noise_is_not():
    random = np.random.default_rng(0)
    given, useful, *noise = random.normal(size=(52, 5000))
    y = given + 0.5 * (useful > 1) + random.normal(size=5000)
    chosen = chosen_for(y, [given], [*noise, useful])
    assert chosen[0] == 50
    assert len(chosen) <= 5


def test_a_feature_that_only_counts_time_does_not_pass_for_a_cause():
    random = np.random.default_rng(0)
    y = np.repeat([0, 1, 0, 1, 0], 1000) + random.normal(size=5000)
    assert chosen_for(y, [random.normal(size=5000)], [np.arange(5000.0)]) == []


def test_a_feature_is_found_when_the_given_columns_say_nothing():
    random = np.random.default_rng(0)
    given, useful, *noise = random.normal(size=(12, 20_000))
    y = 1.0 * (useful / 2 + random.logistic(size=20_000) > 2.5)
    assert chosen_for(y, [given], [*noise, useful])[0] == 10
