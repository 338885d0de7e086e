import numpy as np

import weighup as wu
from weighup.outcomes.change_wording import chance_phrases


def test_medians_that_are_all_zero_are_not_called_zero_percent_better():
    random = np.random.default_rng(0)
    keenness = random.random(2000)
    spend = (random.random(2000) < 0.2 * keenness) * random.lognormal(3, 0.5, 2000)
    said = repr(wu.fit({"keenness": keenness, "spend": spend}, "spend", model="linear"))
    assert "the same as a constant forecast's" in said
    assert "0% better" not in said


def test_large_odds_are_whole_numbers():
    odds = chance_phrases(np.array([1e-6]), np.array([1.1654e-3]))[1]
    assert odds.word(odds.amounts[0]) == " odds /1167"
