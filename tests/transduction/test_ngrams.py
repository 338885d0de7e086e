from collections import Counter

import numpy as np
import pytest

from weighup.transduction.ngrams import NGrams
from weighup.transduction.ragged import Ragged

SIZE, START, END = 6, 6, 7


def simulate(count, seed):
    """Token 5 never occurs."""
    random = np.random.default_rng(seed)
    shares = [0.5, 0.25, 0.15, 0.07, 0.03]
    return [random.choice(5, random.integers(7), p=shares).tolist() for _ in range(count)]


def textbook(rows, order):
    """Chen and Goodman's recursion on dictionaries, with the same bounds on the discounts."""
    framed = [(START, *row, END) for row in rows]
    seen = Counter(
        row[end - length : end]
        for row in framed
        for end in range(2, len(row) + 1)
        for length in range(1, min(order, end) + 1)
    )
    lefts = Counter(gram[1:] for gram in seen)
    counts = {g: seen[g] if len(g) == order or g[0] == START else lefts[g] for g in seen}

    def chance(context, token):
        lower = chance(context[1:], token) if context else 1 / (SIZE + 1)
        after = {g[-1]: count for g, count in counts.items() if g[:-1] == context}
        if not after:
            return lower
        n = Counter(count for g, count in counts.items() if len(g) == len(context) + 1)
        y = (n[1] + 1) / (n[1] + 1 + 2 * (n[2] + 1))

        def discount(count):
            k = min(count, 3)
            return np.clip(k - (k + 1) * y * (n[k + 1] + 1) / (n[k] + 1), 0.2 * k, 0.95 * k)

        own = after[token] - discount(after[token]) if token in after else 0
        return (own + sum(map(discount, after.values())) * lower) / sum(after.values())

    return chance


@pytest.mark.parametrize("order", [1, 2, 4, 12])
def test_scores_are_those_of_the_textbook_recursion(order):
    rows, new = simulate(80, 0), [*simulate(8, 1), [5, 0, 5]]
    chance, expected = textbook(rows, order), []
    for row in ((START, *row, END) for row in new):
        steps = [chance(row[max(0, i - order + 1) : i], row[i]) for i in range(1, len(row))]
        expected.append(np.log(steps).sum())
    scores = NGrams.fit(Ragged.of(rows), SIZE, order).score(Ragged.of(new))
    np.testing.assert_allclose(scores, expected, rtol=1e-5)


@pytest.mark.parametrize("count", [1, 300])
def test_the_chances_after_every_context_add_up_to_one(count):
    model = NGrams.fit(Ragged.of(simulate(count, 0)), SIZE, 4)
    chances = np.zeros((len(model.tokens), SIZE + 2))
    for node in range(len(chances)):
        chances[node] = chances[model.suffixes[node]] * np.exp(model.log_backoffs[node])
        children = slice(*model.children[node : node + 2])
        chances[node, model.tokens[children]] = np.exp(model.log_chances[children])
    np.testing.assert_allclose(np.delete(chances, START, axis=1).sum(axis=1), 1, rtol=1e-5)
