"""Features as bytes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from weighup.supervised.trees.binning import Binning


def distinct_codes(values):
    return np.unique(Binning.of(values[None]).apply(values[None]).codes, axis=1).shape[1]


@given(arrays(np.float64, (2, 12)))
def test_a_few_values_of_any_size_are_coded_by_their_rank(features):
    codes = Binning.of(features).apply(features).codes
    for values, own in zip(features, codes, strict=True):
        known = ~np.isnan(values)
        assert not own[~known].any()
        ranks = np.unique(values[known], return_inverse=True)[1]
        np.testing.assert_array_equal(own[known], ranks + 1)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_codes_count_the_cuts_below_a_value(kind, order):
    features = np.random.default_rng(0).normal(size=(3, 51_000)).astype(kind, order=order)
    binning = Binning.of(features)
    codes = binning.apply(features).codes
    for values, cuts, own in zip(features, binning.cuts, codes, strict=True):
        np.testing.assert_array_equal(own, 1 + np.searchsorted(cuts, values))
        assert np.bincount(own).max() <= 202  # of 51,000 / 255


def test_values_that_repeat_are_all_kept_apart():
    days = np.random.default_rng(1).permutation(np.tile(np.arange(730.0), 30))
    assert distinct_codes(days) == 730


def test_a_common_value_has_a_bin_to_itself_and_leaves_the_others_to_the_rest():
    random = np.random.default_rng(2)
    values = np.concatenate([random.normal(size=15_000), np.zeros(20_000), np.full(100, 0.99)])
    codes = Binning.of(values[None]).apply(values[None]).codes[0]
    assert (codes == codes[-1]).sum() == 100
    assert (codes == codes[16_000]).sum() == 20_000
    assert len(np.unique(codes)) > 240
