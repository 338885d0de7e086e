"""A small network that reads the source on both sides of a symbol, and weighs its graphones.

An n-gram sees one side, and only contexts that it has met. This learns that letters or words are
alike. Its hidden layer is the rectified sum of an embedding for each input: the symbols in a
window, the distances to the source's ends, and the spelling of the middle symbol, which is all that
is known of an unseen word. Its output is a softmax over that symbol's own graphones.
"""

import math
import unicodedata
import zlib
from dataclasses import dataclass

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.transduction.graphones import (
    END,
    FIRST_SEEN,
    MOST_OPTIONS,
    START,
    UNSEEN,
    Examples,
    Graphones,
)
from weighup.transduction.ragged import Ragged, starts_of
from weighup.transduction.sequences import Sequences, Symbol

_HIDDEN = 128
_RATE = 0.05
_INITIAL_SPREAD = 0.1
#: A small training set is gone through more often, to make up about so many steps.
_STEPS, _LEAST_EPOCHS, _MOST_EPOCHS = 300_000, 4, 30
#: The share of inputs that are dropped from a step.
_DROPOUT = 0.1
#: Rarer symbols have no embeddings of their own.
_MOST_CODES = 2000
#: Distances from the ends are told apart up to this.
_FARTHEST = 12


@dataclass(frozen=True)
class Window:
    """The inputs. There are `radius` symbols on each side. Source codes below `codes` have
    embeddings, and spellings are hashed into `buckets`."""

    radius: int
    codes: int
    buckets: int

    @classmethod
    def of(cls, sources: Sequences) -> "Window":
        size = len(sources.symbols)
        is_alphabet = size < 200  # with words, distant ones are too many to learn from
        return cls(
            radius=5 if is_alphabet else 2,
            codes=min(FIRST_SEEN + size, _MOST_CODES),
            buckets=64 if sources.is_text else min(8 * size, 8192),
        )

    @property
    def size(self) -> int:
        """The number of embeddings."""
        symbols = 2 * self.radius + 1
        return symbols * self.codes + 2 * (_FARTHEST + 1) + self.buckets

    def inputs(self, sources: Sequences, framed: Ragged) -> np.ndarray:
        """The embeddings to add at each place of the framed sources, the middle symbol's first."""
        # The two ends are spelled as a space.
        spellings = [
            [zlib.crc32(trait.encode(errors="replace")) % self.buckets for trait in traits]
            for traits in (_traits(symbol, sources.is_text) for symbol in [*sources.symbols, " "])
        ]
        spelled = np.array(spellings, np.int32)[sources.codes.framed(-1, -1).values]
        width = 2 * self.radius + 3 + spelled.shape[1]
        inputs = np.empty((len(framed.values), width), np.int32)
        codes = np.where(framed.values < self.codes, framed.values, UNSEEN)
        _fill_inputs(codes, framed.starts, self.radius, self.codes, inputs)
        inputs[:, -spelled.shape[1] :] = spelled + (self.size - self.buckets)
        return inputs


def _traits(symbol: Symbol, is_letter: bool) -> list[str]:
    """A letter's Unicode category. A token's, for its two ends and in all; and its affixes."""
    text = str(symbol)
    kinds = [unicodedata.category(letter) for letter in text]
    if is_letter:
        return kinds
    text = text.lower()
    suffixes = [f"{length}-{text[-length:]}" for length in (1, 2, 3)]
    return [
        "".join(kinds[:1] + kinds[-1:]),
        " ".join(sorted(set(kinds))),
        f"{text[:2]}-",
        *suffixes,
    ]


@dataclass(frozen=True, eq=False)
class WindowNetwork:
    """Each chunk has a row of `outputs`, and each graphone one of the `biases`."""

    window: Window
    embeddings: np.ndarray
    outputs: np.ndarray
    biases: np.ndarray

    def __post_init__(self) -> None:
        window = self.window
        if not (
            min(window.radius, window.codes - FIRST_SEEN, window.buckets - 1) >= 0
            and self.outputs.ndim == 2
            and self.embeddings.shape == (window.size, self.outputs.shape[1])
            and np.isfinite(self.embeddings.sum() + self.outputs.sum() + self.biases.sum())
        ):
            raise ValueError("this network does not fit its window")

    @classmethod
    def fit(
        cls,
        sources: Sequences,
        graphones: Graphones,
        examples: Examples,
        random: np.random.Generator,
    ) -> "WindowNetwork":
        """Stochastic gradient descent on the log loss, at a rate that falls to zero."""
        window = Window.of(sources)
        inputs = window.inputs(sources, examples.sources)
        disguised = inputs[examples.disguised]
        disguised[:, 0] = UNSEEN
        inputs = np.concatenate([inputs, disguised])
        codes = np.append(examples.sources.values, np.full(len(disguised), UNSEEN))
        answers = np.append(examples.graphones.values, examples.disguises)
        firsts, counts = graphones.starts[codes], graphones.option_counts[codes]
        choices = np.column_stack([firsts, counts, answers - firsts]).astype(np.int32)
        useful = np.flatnonzero((counts > 1) & (answers - firsts < counts))

        network = cls(
            window,
            embeddings=_INITIAL_SPREAD * random.standard_normal((window.size, _HIDDEN), np.float32),
            outputs=np.zeros((len(graphones.chunks), _HIDDEN), np.float32),
            biases=np.log(np.bincount(answers, minlength=len(graphones)) + 0.1).astype(np.float32),
        )
        epochs = int(np.clip(_STEPS // (len(useful) + 1), _LEAST_EPOCHS, _MOST_EPOCHS))
        for epoch in range(epochs):
            rates = _RATE * (1 - (epoch + np.linspace(0, 1, len(useful))) / epochs)
            order = random.permutation(useful)
            _descend(
                network._weights(graphones),
                inputs.take(order, axis=0),
                choices.take(order, axis=0),
                rates.astype(np.float32),
                random.integers(0, 256, (len(order), inputs.shape[1]), np.uint8) >= 256 * _DROPOUT,
                np.empty((2, _HIDDEN), np.float32),
                np.empty(MOST_OPTIONS, np.float32),
            )
        network.embeddings[:] *= 1 - _DROPOUT  # from now on, every input is added
        return network

    def _weights(self, graphones: Graphones) -> tuple:
        return self.embeddings, self.outputs, self.biases, graphones.chunk_of

    def log_chances(self, sources: Sequences, framed: Ragged, graphones: Graphones) -> Ragged:
        """For each place of the framed sources, the log chance of each of its symbol's options."""
        starts = starts_of(graphones.option_counts[framed.values])
        scores = np.empty(starts[-1], np.float32)
        _predict(
            self._weights(graphones),
            self.window.inputs(sources, framed),
            graphones.starts[framed.values],
            starts,
            np.empty(self.outputs.shape[1], np.float32),
            scores,
        )
        return Ragged(scores, starts)


@jit
def _fill_inputs(
    codes: np.ndarray, starts: np.ndarray, radius: int, size: int, inputs: np.ndarray
) -> None:
    """Each column has `size` embeddings of its own. Past an end, that end is repeated."""
    for row in range(len(starts) - 1):
        first, last = starts[row], starts[row + 1] - 1
        for at in range(first, last + 1):
            own = inputs[at]
            own[0] = codes[at]
            column = 1
            for step in range(1, radius + 1):
                before, after = at - step, at + step
                own[column] = column * size + (codes[before] if before > first else START)
                own[column + 1] = (column + 1) * size + (codes[after] if after < last else END)
                column += 2
            own[column] = column * size + min(at - first, _FARTHEST)
            own[column + 1] = column * size + _FARTHEST + 1 + min(last - at, _FARTHEST)


@jit_inner
def _add(vector: np.ndarray, factor: float, total: np.ndarray) -> None:
    for unit in range(len(total)):
        total[unit] += factor * vector[unit]


@jit_inner
def _logits(weights: tuple, first: int, hidden: np.ndarray, logits: np.ndarray) -> None:
    """Rectify the hidden layer, and score the graphones from `first` on. The best gets 0."""
    _, outputs, biases, chunk_of = weights
    for unit in range(len(hidden)):
        hidden[unit] = max(hidden[unit], np.float32(0))
    best = np.float32(-np.inf)
    for option in range(len(logits)):
        output = outputs[chunk_of[first + option]]
        logit = biases[first + option]
        for unit in range(len(hidden)):
            logit += output[unit] * hidden[unit]
        logits[option] = logit
        best = max(best, logit)
    for option in range(len(logits)):
        logits[option] -= best


@jit
def _predict(
    weights: tuple,
    inputs: np.ndarray,
    firsts: np.ndarray,
    starts: np.ndarray,
    hidden: np.ndarray,
    scores: np.ndarray,
) -> None:
    embeddings = weights[0]
    for at, first in enumerate(firsts):
        logits = scores[starts[at] : starts[at + 1]]
        if len(logits) == 1:
            logits[0] = 0.0
            continue
        hidden[:] = 0.0
        for column in range(inputs.shape[1]):
            _add(embeddings[inputs[at, column]], np.float32(1), hidden)
        _logits(weights, first, hidden, logits)
        total = np.float32(0)
        for logit in logits:
            total += math.exp(logit)
        for option in range(len(logits)):
            logits[option] -= math.log(total)


@jit
def _descend(
    weights: tuple,
    inputs: np.ndarray,
    choices: np.ndarray,
    rates: np.ndarray,
    is_kept: np.ndarray,
    layers: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """A step for each example, whose `choices` are its first option, their number, its answer."""
    embeddings, outputs, biases, chunk_of = weights
    hidden, change = layers[0], layers[1]
    for at, rate in enumerate(rates):
        first, answer = np.int64(choices[at, 0]), choices[at, 2]
        odds = scratch[: choices[at, 1]]
        hidden[:] = 0.0
        for column in range(inputs.shape[1]):
            if is_kept[at, column]:
                _add(embeddings[inputs[at, column]], np.float32(1), hidden)
        _logits(weights, first, hidden, odds)
        total = np.float32(0)
        for option in range(len(odds)):
            odds[option] = math.exp(odds[option])
            total += odds[option]
        if odds[answer] > 0.998 * total:
            continue  # there is next to nothing to learn

        change[:] = 0.0
        for option in range(len(odds)):
            error = np.float32(option == answer) - odds[option] / total
            if abs(error) > 0.001:
                output = outputs[chunk_of[first + option]]
                _add(output, rate * error, change)
                _add(hidden, rate * error, output)
                biases[first + option] += rate * error
        for unit in range(len(hidden)):
            change[unit] = change[unit] if hidden[unit] > 0 else np.float32(0)
        for column in range(inputs.shape[1]):
            if is_kept[at, column]:
                _add(change, np.float32(1), embeddings[inputs[at, column]])
