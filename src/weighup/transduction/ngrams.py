"""An n-gram model with interpolated, modified Kneser-Ney smoothing (Chen and Goodman, 1998).

The n-grams form a trie, whose nodes are numbered by length and then in sorted order. Node 0 is the
empty context, and node 1 + t the unigram of token t. The last two tokens start and end a sequence.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.transduction.ragged import Ragged, are_starts, are_within, starts_of


class _Level(NamedTuple):
    """The n-grams of one length. A parent lacks the last token, and a suffix the first."""

    parents: np.ndarray
    tokens: np.ndarray
    suffixes: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class NGrams:
    """Each node has its last token, its suffix, its log chance after its parent, and the log weight
    with which it backs off. Its children are the nodes from `children[n]` up to `children[n + 1]`.
    """

    tokens: np.ndarray
    suffixes: np.ndarray
    children: np.ndarray
    log_chances: np.ndarray
    log_backoffs: np.ndarray

    def __post_init__(self) -> None:
        nodes = len(self.tokens)
        shapes = {each.shape for each in (self.suffixes, self.log_chances, self.log_backoffs)}
        if not (
            shapes == {(nodes,), self.tokens.shape}
            and len(self.children) == nodes + 1
            and are_starts(self.children - 1, nodes - 1)
            and self.size >= 0
            and are_within(self.suffixes, 0, nodes)
            and (self.suffixes[1:] < np.arange(1, nodes)).all()
            and np.isfinite(self.log_chances.sum() + self.log_backoffs.sum())
        ):
            raise ValueError("these n-grams are not a trie")

    @classmethod
    def fit(cls, sequences: Ragged, size: int, order: int) -> "NGrams":
        """Learn from sequences of tokens below `size`, with contexts of up to `order` − 1."""
        levels = _count(sequences.framed(size, size + 1), size + 2, order)
        bounds = 1 + starts_of(np.array([len(level.tokens) for level in levels]))
        nodes = bounds[-1]
        suffixes = np.concatenate([[0], *(level.suffixes for level in levels)])
        left_contexts = np.bincount(suffixes, minlength=nodes)

        chances, backoffs = np.ones(nodes), np.ones(nodes)
        chances[0] = 1 / (size + 1)  # what the unigrams back off to: any token but the start
        for level, start, end in zip(levels, bounds, bounds[1:], strict=False):
            # An n-gram counts once for each token seen before it, if there can be any.
            counts = np.where(left_contexts[start:end], left_contexts[start:end], level.counts)
            discounts = _discounts(counts)[np.minimum(counts, 3)]
            parents = level.parents - level.parents[0]
            totals = np.bincount(parents, counts)[parents]
            spared = np.bincount(parents, discounts)[parents] / totals
            chances[start:end] = (counts - discounts) / totals + spared * chances[level.suffixes]
            backoffs[level.parents] = spared

        parents = np.concatenate([level.parents for level in levels])
        return cls(
            tokens=np.concatenate([[0], *(level.tokens for level in levels)]).astype(np.int32),
            suffixes=suffixes.astype(np.int32),
            children=(1 + starts_of(np.bincount(parents, minlength=nodes))).astype(np.int32),
            log_chances=np.log(chances).astype(np.float32),
            log_backoffs=np.log(backoffs).astype(np.float32),
        )

    @property
    def size(self) -> int:
        """The number of tokens, without the start and the end."""
        return int(self.children[1]) - 3

    @cached_property
    def trie(self) -> tuple:
        """What the kernels take."""
        return self.tokens, self.suffixes, self.children, self.log_chances, self.log_backoffs

    def score(self, sequences: Ragged) -> np.ndarray:
        """The log chance of each sequence. A token of `size` or more only clears the context."""
        scores = np.empty(len(sequences))
        _score(self.trie, sequences.values, sequences.starts, scores)
        return scores


def _count(framed: Ragged, size: int, order: int) -> list[_Level]:
    counts = np.bincount(framed.values, minlength=size)
    counts[size - 2] = 0  # the start is never predicted
    levels = [_Level(np.zeros(size, np.int64), np.arange(size), np.zeros(size, np.int64), counts)]
    ending_at = framed.values.astype(np.int64) + 1  # the node of the n-gram that ends at each place
    offsets, nodes = framed.offsets(), size + 1
    for context in range(1, order):
        places = np.flatnonzero(offsets >= context)
        if not len(places):
            break
        keys = ending_at[places - 1] * size + framed.values[places]
        keys, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        suffixes = np.empty(len(keys), np.int64)
        suffixes[inverse] = ending_at[places]
        levels.append(_Level(keys // size, keys % size, suffixes, counts))
        ending_at[places] = nodes + inverse
        nodes += len(keys)
    return levels


def _discounts(counts: np.ndarray) -> np.ndarray:
    """What is taken from a count of 0, 1, 2 and more. The bounds matter only with few n-grams."""
    times = np.arange(1, 4)
    having = np.bincount(np.minimum(counts, 5), minlength=6)[1:5] + 1.0
    ratio = having[0] / (having[0] + 2 * having[1])
    discounts = times - (times + 1) * ratio * having[1:] / having[:-1]
    return np.append(0.0, discounts.clip(0.2 * times, 0.95 * times))


@jit_inner
def start_token(trie: tuple) -> int:
    """It is the last token but one. The end is the last."""
    return trie[2][1] - 3


@jit_inner
def advance(trie: tuple, context: int, token: int) -> tuple[float, Any]:
    """The log chance of a token after a context's node, and the node of the next context."""
    tokens, suffixes, children, log_chances, log_backoffs = trie
    score, node = 0.0, 1 + np.int64(token)
    while context:
        low, count = np.int64(children[context]), children[context + 1] - children[context]
        while count > 1:  # a binary search, without branches to guess
            half = count >> 1
            low += half if tokens[low + half] <= token else 0
            count -= half
        if count and tokens[low] == token:
            node = low
            break
        score += log_backoffs[context]
        context = suffixes[context]
    score += log_chances[node]
    while node and children[node] == children[node + 1]:
        node = suffixes[node]
    return score, node


@jit
def _score(trie: tuple, tokens: np.ndarray, starts: np.ndarray, scores: np.ndarray) -> None:
    start = start_token(trie)
    for row in range(len(scores)):
        total, context = 0.0, 1 + start
        for token in tokens[starts[row] : starts[row + 1]]:
            if token >= start:
                context = 0
            else:
                score, context = advance(trie, context, np.int64(token))
                total += score
        scores[row] = total + advance(trie, context, start + 1)[0]
