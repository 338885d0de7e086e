from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest

from weighup.transduction import alignment
from weighup.transduction.ragged import Ragged, starts_of
from weighup.transduction.sequences import read_sequences


def random_model(random):
    """Three source symbols and the two ends, and four target symbols."""
    counts = random.exponential(2, (5, 4, 2))
    return alignment.EditModel(
        counts=counts.reshape(20, 2),
        totals=counts.sum(axis=1),
        silent=random.uniform(0.1, 0.6, 5),
        goes_on=random.uniform(0.1, 0.6, 5),
        usual=random.dirichlet([5] * 4),
        source_spelling=np.full(5, -1),
        target_spelling=np.arange(4),
    )


def every_alignment(model, source, target):
    """Each way of cutting the target into a stretch for each source symbol, with its chance."""
    counts = model.counts.reshape(5, 4, 2)
    gives = (counts + model.usual[:, None]) / (counts.sum(axis=1, keepdims=True) + 1)
    for cuts in combinations_with_replacement(range(len(target) + 1), len(source) - 1):
        stretches = [target[a:b] for a, b in pairwise([0, *cuts, len(target)])]
        chance = 1.0
        for symbol, stretch in zip(source, stretches, strict=True):
            if not stretch:
                chance *= model.silent[symbol]
                continue
            chance *= (1 - model.silent[symbol]) * gives[symbol, stretch[0], 0]
            chance *= np.prod([model.goes_on[symbol] * gives[symbol, t, 1] for t in stretch[1:]])
            chance *= 1 - model.goes_on[symbol]
        yield stretches, chance


@pytest.fixture(params=[(0, 0), (0, 3), (3, 0), (1, 6), (4, 2), (4, 5)], ids=str)
def case(request):
    random = np.random.default_rng(sum(request.param))
    source = [3, *random.integers(3, size=request.param[0]).tolist(), 4]
    return random_model(random), source, random.integers(4, size=request.param[1]).tolist()


def test_expected_counts_are_the_sums_over_every_alignment(case):
    model, source, target = case
    ways = list(every_alignment(model, source, target))
    total = sum(chance for _, chance in ways)
    by_slot, silences = np.zeros((5, 4, 2)), np.zeros(5)
    for stretches, chance in ways:
        for symbol, stretch in zip(source, stretches, strict=True):
            silences[symbol] += (not stretch) * chance / total
            for place, given in enumerate(stretch):
                by_slot[symbol, given, min(place, 1)] += chance / total

    counts = alignment.expected_counts(model, Ragged.of([source]), Ragged.of([target]), slice(0, 1))
    np.testing.assert_allclose(counts.by_slot, by_slot.reshape(20, 2), atol=1e-12)
    np.testing.assert_allclose(counts.by_symbol, np.c_[by_slot.sum(axis=1), silences], atol=1e-12)


def test_viterbi_finds_the_likeliest_alignment(case):
    model, source, target = case
    ways = every_alignment(model, source, target)
    chances = {tuple(map(len, stretches)): chance for stretches, chance in ways}
    spans = alignment.likeliest_spans(model, Ragged.of([source]), Ragged.of([target]), slice(0, 1))
    assert chances[tuple(spans)] == pytest.approx(max(chances.values()), rel=1e-5)


def test_a_long_pair_in_its_band_counts_every_symbol_once():
    random = np.random.default_rng(0)
    source, target = [3, *random.integers(3, size=300), 4], random.integers(4, size=420)
    pair = Ragged.of([source]), Ragged.of([target])
    counts = alignment.expected_counts(random_model(random), *pair, slice(0, 1))
    given = counts.by_slot.reshape(5, 4, 2).sum(axis=(0, 2))
    np.testing.assert_allclose(given, np.bincount(target))
    np.testing.assert_allclose(counts.by_symbol[:, [0, 2]].sum(axis=1), np.bincount(source))


def stretches_of(sources, targets):
    targets = read_sequences(targets, "targets")
    spans = alignment.align(read_sequences(sources, "sources"), targets)
    np.testing.assert_array_equal(spans.sums(), targets.codes.lengths)
    stretches = Ragged(targets.codes.values, starts_of(spans.values)).tolist()
    return ["".join(targets.symbols[code] for code in stretch) for stretch in stretches]


def test_a_planted_code_is_recovered_in_short_pairs_and_in_one_far_longer_than_the_band():
    random = np.random.default_rng(0)
    code = {"a": "1", "b": "", "c": "23", "d": "45678", "e": "9"}
    sources = ["".join(random.choice(list(code), size)) for size in [*[5] * 300, 400]]
    found = stretches_of(sources, ["".join(map(code.get, source)) for source in sources])
    assert found == [each for source in sources for each in ["", *map(code.get, source), ""]]


def test_no_pair_is_lost_however_unequal_its_lengths():
    sources, targets = ["", "a", "b" * 3000, "ab", ""], ["xy", "xyz" * 1000, "x", "", ""]
    assert "".join(stretches_of(sources, targets)) == "".join(targets)
