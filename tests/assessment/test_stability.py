import numpy as np
import pytest

from weighup.assessment.stability import Change, Histogram, Partition


def test_psi_is_the_textbooks():
    old, new = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.3, 0.5])
    change = Change.of(Histogram(old.tolist(), 1000), new[None], np.array([500.0]))
    assert change.psi == pytest.approx([0.6 * np.log(2.5)])


@pytest.mark.parametrize("copies", [1, 5])
def test_p_values_hold_without_a_change_even_if_people_repeat(copies):
    random, parts, people = np.random.default_rng(0), 2000, 150
    bins = random.integers(6, size=parts * people).repeat(copies)
    units = np.arange(parts * people).repeat(copies)
    partition = Partition(units // people, parts, np.ones(len(bins)), units)
    change = Change.of(Histogram([1 / 6] * 6, 1e9), *partition.shares(bins, 6))
    assert np.mean(change.p_values(np.zeros(parts)) < 0.1) == pytest.approx(0.1, abs=0.03)
