"""Level means, and what a training row may know of its own outcome."""

import numpy as np

from weighup.features.target_encoding import level_means


def own_means(codes, y, folds):
    return level_means(codes, 2, y[None], np.ones(len(y)), folds)[1][0]


def test_only_a_well_filled_level_gives_all_its_rows_one_mean():
    codes = np.repeat([0.0, 1.0], [400, 30])
    y = codes + np.random.default_rng(0).normal(size=430)
    own = own_means(codes, y, np.arange(430) % 10)
    assert [len(np.unique(own[codes == level])) for level in (0, 1)] == [1, 10]


def test_a_level_whose_rows_are_all_of_one_fold_tells_them_nothing():
    codes = np.repeat([0.0, 1.0], 400)
    folds = np.where(codes == 0, np.arange(800) % 10, 3)
    assert not own_means(codes, codes, folds)[codes == 1].any()
