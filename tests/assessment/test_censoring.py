import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.duration.survfunc import CumIncidenceRight

from weighup.assessment.censoring import observed_shares, settle
from weighup.distributions.spells import Spells, rounded


def spells(rows=500, seed=0):
    random = np.random.default_rng(seed)
    return Spells(random.integers(0, 3, rows), 1.0 * random.integers(1, 20, rows), np.zeros(rows))


def test_the_shares_are_those_of_aalen_and_johansen():
    cases = spells()
    theirs = CumIncidenceRight(cases.duration, cases.ending)
    ours = observed_shares(cases, np.ones(500), 3, theirs.times)
    np.testing.assert_allclose(ours[:, 1:].T, theirs.cinc)


@given(st.integers(0, 1000), st.integers(1, 14))
def test_the_weighted_cases_have_those_shares_at_the_horizon(seed, horizon):
    cases, weight = spells(seed=seed), np.random.default_rng(seed).random(500)
    settled = settle(cases, horizon, weight)
    shares = np.bincount(settled.label, weight * settled.factor, 3) / weight.sum()
    np.testing.assert_allclose(shares, observed_shares(cases, weight, 3, np.array([horizon]))[0])


def test_nothing_is_settled_beyond_what_was_watched():
    assert settle(spells(), 25, np.ones(500)) is None


@given(st.integers(0, 20), st.floats(0, 1e12), st.integers(0, 131_072))
def test_a_code_keeps_its_spell(ending, duration, entry):
    code = Spells(np.array([ending]), np.array([duration]), np.array([1.0 * entry])).codes()
    found = Spells.of(code)
    assert (int(code[0]), found.ending, found.duration, found.entry) == (
        ending,
        ending,
        rounded(duration),
        entry,
    )
    np.testing.assert_allclose(found.duration, duration, rtol=1e-5, atol=1e-30)
