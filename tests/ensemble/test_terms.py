"""The additive model's size does not run away with the number of categories."""

import numpy as np
import pytest

from weighup.ensemble.terms import make_terms


def coefficients(levels, outputs=1):
    levels = np.array(levels)
    inputs = np.random.default_rng(0).integers(levels[:, None], size=(len(levels), 500))
    terms = make_terms(inputs.astype(float), levels, np.zeros(len(levels)), outputs, False)
    return [len(term.kinds) for term in terms]


@pytest.mark.parametrize("outputs", [1, 4])
@pytest.mark.parametrize(("columns", "size"), [(45, 52), (300, 7), (900, 3)])
def test_many_categories_of_one_size_stay_within_reach_of_the_budget(columns, size, outputs):
    assert sum(coefficients([size] * columns, outputs)) * outputs <= 1200


def test_small_categories_keep_their_levels_beside_many_large_ones():
    assert coefficients([4, 12, 2] + [52] * 45) == [4, 12, 1] + [0] * 45
    assert coefficients([52] * 10) == [52] * 10
