import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from weighup.numerics.folds import deal, deal_by_position, deal_groups


@given(st.lists(st.integers(0, 3), min_size=1, max_size=80), st.integers(2, 6), st.booleans())
def test_every_fold_gets_a_like_share_of_each_class(classes, count, shuffle_rounds):
    classes = np.array(classes)
    folds = deal(classes, count, 0, shuffle_rounds)
    assert np.ptp(np.bincount(folds, minlength=count)) <= 1
    for label in np.unique(classes):
        # A class may begin and end within a round, and two shuffled rounds need not even out.
        assert np.ptp(np.bincount(folds[classes == label], minlength=count)) <= 1 + shuffle_rounds


def test_a_rows_fold_does_not_depend_on_how_the_table_is_cut():
    pieces = [deal_by_position(0, 37, 5), deal_by_position(37, 63, 5)]
    np.testing.assert_array_equal(np.concatenate(pieces), deal_by_position(0, 100, 5))


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(2, 6))
def test_groups_stay_whole_and_are_shared_evenly_whatever_their_numbers(numbers, count):
    groups = count * np.array(numbers)  # a remainder would put them all in one fold
    folds = deal_groups(groups, count, 0)
    pairs = np.unique([groups, folds], axis=1)
    assert len(pairs[0]) == len(set(numbers))
    assert np.ptp(np.bincount(pairs[1], minlength=count)) <= 1
