"""The members' weights."""

import numpy as np
import pytest

from weighup.data.source import Block
from weighup.ensemble.blend import fit_blend
from weighup.inference.families.numbers import Gaussian


def test_the_weights_are_those_of_least_squares_and_a_useless_member_gets_none():
    random = np.random.default_rng(0)
    scores = random.normal(size=(3, 1, 20_000))
    y = 0.7 * scores[0, 0] + 0.3 * scores[1, 0] + random.normal(0, 0.5, 20_000)
    weights, _ = fit_blend(Gaussian(), scores, Block(None, y, np.ones(len(y))))
    assert weights[:2] == pytest.approx([0.7, 0.3], abs=0.03)
    assert weights[2] == 0
