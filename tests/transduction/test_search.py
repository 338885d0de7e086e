from itertools import product

import numpy as np
import pytest

from weighup.transduction.ngrams import NGrams
from weighup.transduction.ragged import Ragged, starts_of
from weighup.transduction.search import Beam, search


def simulate(length, order, seed):
    """N-grams of nine graphones, and a source each of whose places has three of them."""
    random = np.random.default_rng(seed)
    rows = random.choice(9, (60, 6), p=random.dirichlet([2] * 9)).tolist()
    firsts = Ragged(3 * random.integers(3, size=length), np.array([0, length]))
    local = random.normal(size=3 * length).astype(np.float32)
    return NGrams.fit(Ragged.of(rows), 9, order), firsts, Ragged(local, starts_of([3] * length))


def exhaustive(ngrams, firsts, local):
    options = np.array(list(product(range(3), repeat=len(local))))
    paths = (firsts.values + options).tolist()
    scores = ngrams.score(Ragged.of(paths)) + local.values[local.starts[:-1] + options].sum(axis=1)
    return dict(zip(map(tuple, paths), scores, strict=True))


def found_by(beam, *case):
    paths = search(*case, beam)
    return dict(zip(map(tuple, paths.graphones.tolist()), paths.scores, strict=True))


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_beam_finds_every_path_with_its_score(seed):
    case = simulate(5, 4, seed)
    assert found_by(Beam(3**5), *case) == pytest.approx(exhaustive(*case), abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_a_narrow_beam_finds_the_best_path(seed):
    case = simulate(8, 2, seed)
    expected, found = exhaustive(*case), found_by(Beam(9, 12.0, 9.0), *case)
    assert max(found, key=found.get) == max(expected, key=expected.get)


def test_the_search_of_a_long_source_does_not_become_greedy():
    ngrams, firsts, local = simulate(3000, 2, 0)
    # In a bigram model, P(b | a) · P(end | b) / P(end | a) is the ratio of the chances of ab and a.
    # The ends cancel along a path, so Viterbi's recursion can run on these ratios.
    singles = ngrams.score(Ragged.of([[a] for a in range(9)]))
    pairs = ngrams.score(Ragged.of(list(product(range(9), repeat=2)))).reshape(9, 9)
    steps = pairs - singles[:, None]
    options, scores = firsts.values[:, None] + np.arange(3), local.values.reshape(-1, 3)
    best = singles[options[0]] + scores[0]
    for before, now, own in zip(options, options[1:], scores[1:], strict=False):
        best = (best[:, None] + steps[np.ix_(before, now)]).max(axis=0) + own
    assert search(ngrams, firsts, local, Beam(9)).scores.max() == pytest.approx(
        best.max(), abs=0.01
    )
