import numpy as np
import pytest

from weighup.recommendation.item_factors import Spectrum
from weighup.recommendation.item_lists import ItemLists, highest
from weighup.recommendation.item_neighbors import item_neighbors


def lists_of(matrix):
    return ItemLists.of(*np.nonzero(matrix), len(matrix))


@pytest.mark.parametrize("columns", [5, 200, 1111])
def test_the_highest_scores_are_those_of_a_sort(columns):
    random = np.random.default_rng(0)
    scores = random.standard_normal((20, columns), np.float32)
    scores[random.random(scores.shape) < 0.3] = -np.inf
    found = highest(scores, 12)
    best, _ = found.best(scores[found.owners, found.items], 12)
    for row, own in enumerate(scores):
        expected = np.argsort(-own)[: min(12, np.isfinite(own).sum())]
        assert best.items[best.owners == row].tolist() == expected.tolist()


def test_the_neighbours_are_those_of_the_dense_cosines():
    random = np.random.default_rng(0)
    taken = random.random((200, 50)) < 0.2
    shared = taken.T @ (taken / np.sqrt(taken.sum(axis=1, keepdims=True) + 1))
    lengths = np.sqrt(shared.diagonal() + 1)
    cosines = shared / np.outer(lengths, lengths) * (1 - np.eye(50))
    largest = np.sort(cosines**4)[:, -20:]
    neighbors, weights = item_neighbors(lists_of(taken), 50, random)
    np.testing.assert_allclose(np.sort(np.take_along_axis(cosines**4, neighbors, 1)), largest, 1e-4)
    expected = largest / (largest.sum(axis=1, keepdims=True) + 1e-3)
    np.testing.assert_allclose(np.sort(weights), expected, 1e-4)


def test_the_spectrum_is_that_of_the_dense_matrix():
    random = np.random.default_rng(0)
    taken = random.random((80, 20)) < 0.3
    scaled = taken * np.outer((taken.sum(axis=1) + 1) ** -0.35, (taken.sum(axis=0) + 1) ** -0.25)
    spectrum = Spectrum.of(lists_of(taken), random.standard_normal((20, 64), np.float32))
    np.testing.assert_allclose(spectrum.squares, np.linalg.svdvals(scaled) ** 2, rtol=1e-3)
