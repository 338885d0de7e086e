"""Aligning pairs by EM: which stretch of its target each source symbol gives.

The model is a stochastic edit distance, after Ristad and Yianilos (1998), given the source. A
source symbol s gives nothing with chance `silent[s]`. Otherwise it gives a first target symbol,
and after each symbol it goes on with chance `goes_on[s]`. First and later symbols have a table
each. A stretch can so have any length, and every pair has an alignment. The two ends of a source
are symbols too, and can give a prefix or a suffix.

Cell (i, j) of a pair's lattice is reached when i source symbols have given j target symbols. Only
a band about the diagonal is visited, so time is linear in a long pair's length.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.transduction.ragged import Ragged
from weighup.transduction.sequences import Sequences

#: How far an alignment may stray from the diagonal, in target symbols.
BAND = 48
ROUNDS = 10
#: With more pairs of a source and a target symbol than this prime, some share a count.
_MOST_SLOTS = 4_194_301
#: The weight of each prior, in observations.
PRIOR = 1.0
#: Equally likely alignments, as of a doubled letter, are settled alike, whatever the rounding.
TIE = 1e-7
#: The columns of the counts.
FIRST, LATER, SILENT = range(3)


class Counts(NamedTuple):
    """Expected counts: of first and later symbols by slot, and by source symbol of those two and
    of silences."""

    by_slot: np.ndarray
    by_symbol: np.ndarray


class EditModel(NamedTuple):
    """A target symbol's chance is its count and its `usual` share, scaled. A source symbol's prior
    also favours the target symbol of the same `spelling`."""

    counts: np.ndarray
    totals: np.ndarray
    silent: np.ndarray
    goes_on: np.ndarray
    usual: np.ndarray
    source_spelling: np.ndarray
    target_spelling: np.ndarray


def align(sources: Sequences, targets: Sequences) -> Ragged:
    """For each source's start, symbols and end: the number of target symbols that it gives."""
    size = len(sources.symbols)
    framed = sources.codes.framed(size, size + 1)
    model = first_model(sources, targets)
    # Each block has counts of its own, so a large table is not worth sharing out.
    shares = 8 if len(model.counts) < 2**18 else 1
    work = (len(framed.values) + 10 * len(targets.codes.values)) // len(framed)  # of one pair
    blocks = row_blocks(len(framed), work, largest=2**62, shares=shares)

    for _ in range(ROUNDS):
        parts = in_parallel(partial(expected_counts, model, framed, targets.codes), blocks)
        model = _maximised(model, Counts._make(map(sum, zip(*parts, strict=True))))

    parts_of_spans = in_parallel(partial(likeliest_spans, model, framed, targets.codes), blocks)
    return framed.with_values(np.concatenate(list(parts_of_spans)))


def first_model(sources: Sequences, targets: Sequences) -> EditModel:
    """No counts yet, and as many silences and later symbols as the pairs' lengths call for."""
    size = len(sources.symbols) + 2
    surplus = targets.codes.lengths - sources.codes.lengths
    silent = np.full(size, np.maximum(-surplus, 0).sum() / (len(sources.codes.values) + 1))
    goes_on = np.full(size, np.maximum(surplus, 0).sum() / (len(targets.codes.values) + 1))
    silent[-2:] = 1.0

    spellings: dict[str, int] = {}

    def numbered(symbols: list) -> list[int]:
        return [spellings.setdefault(str(each).casefold(), len(spellings)) for each in symbols]

    usual = np.bincount(targets.codes.values, minlength=len(targets.symbols)) + 1.0
    return EditModel(
        counts=np.zeros((min(size * len(usual), _MOST_SLOTS), 2)),
        totals=np.zeros((size, 2)),
        silent=silent.clip(0.001, 0.99),
        goes_on=goes_on.clip(0.001, 0.99),
        usual=usual / usual.sum(),
        source_spelling=np.array([*numbered(sources.symbols), -1, -1], np.int64),
        target_spelling=np.array(numbered(targets.symbols), np.int64),
    )


def _maximised(model: EditModel, counts: Counts) -> EditModel:
    """The M step. Each symbol's rates are shrunk to those of all symbols."""
    firsts, laters, silences = counts.by_symbol.T

    def shrunk(events: np.ndarray, trials: np.ndarray) -> np.ndarray:
        pooled = events[:-2].sum() / (trials[:-2].sum() + 1e-9)  # without the two ends
        return ((events + PRIOR * pooled) / (trials + PRIOR)).clip(1e-6, 1 - 1e-6)

    return model._replace(
        counts=counts.by_slot,
        totals=np.column_stack([firsts, laters]),
        silent=shrunk(silences, silences + firsts),
        goes_on=shrunk(laters, firsts + laters),
    )


def expected_counts(model: EditModel, sources: Ragged, targets: Ragged, rows: slice) -> Counts:
    """The E step for some pairs, whose sources are framed by their ends."""
    counts = Counts(np.zeros_like(model.counts), np.zeros((len(model.silent), 3)))
    pairs, cells = _pairs_and_cells(sources, targets, rows)
    scales = np.empty(sources.lengths[rows].max() + 1)
    _expect(tuple(model), *pairs, np.empty((cells, 5)), scales, *counts)
    return counts


def likeliest_spans(model: EditModel, sources: Ragged, targets: Ragged, rows: slice) -> np.ndarray:
    """The Viterbi alignment of some pairs, as the lengths of their symbols' stretches."""
    spans = np.empty(sources.starts[rows.stop] - sources.starts[rows.start], np.int32)
    pairs, cells = _pairs_and_cells(sources, targets, rows)
    _viterbi(tuple(model), *pairs, np.empty(cells), np.empty(cells, np.int32), spans)
    return spans


def _pairs_and_cells(sources: Ragged, targets: Ragged, rows: slice) -> tuple[tuple, int]:
    """The kernels' view of some pairs, and the size of the largest lattice."""
    source_lengths, target_lengths = sources.lengths[rows], targets.lengths[rows]
    widths = np.minimum(target_lengths, 2 * (BAND + target_lengths // source_lengths)) + 1
    bounds = slice(rows.start, rows.stop + 1)
    pairs = sources.values, sources.starts[bounds], targets.values, targets.starts[bounds], widths
    return pairs, int(((source_lengths + 1) * widths).max())


@jit_inner
def _band_start(i: int, source_length: int, target_length: int, width: int) -> int:
    """The least j of the band's row i."""
    return max(0, min(i * target_length // source_length - width // 2, target_length + 1 - width))


@jit_inner
def _slot(model: tuple, source: int, target: int) -> int:
    counts, usual = model[0], model[4]
    slot = source * len(usual) + target
    return slot if slot < len(counts) else slot % len(counts)


@jit_inner
def _steps(model: tuple, source: int, target: int) -> tuple[float, float]:
    """The chances of giving this target symbol first, and later.

    Both are divided by its usual share. That changes every alignment alike, and keeps sums near 1.
    """
    counts, totals, silent, goes_on, usual, source_spelling, target_spelling = model
    slot = _slot(model, source, target)
    copy = PRIOR if source_spelling[source] == target_spelling[target] else 0.0
    prior = PRIOR * usual[target]
    first = min(counts[slot, FIRST], totals[source, FIRST]) + prior + copy
    later = min(counts[slot, LATER], totals[source, LATER]) + prior
    first *= (1 - silent[source]) / ((totals[source, FIRST] + PRIOR) * usual[target])
    later *= goes_on[source] / ((totals[source, LATER] + PRIOR) * usual[target])
    return first, later


# What a cell holds: the forward sums with the row's symbol done and still giving, the chances of
# the two steps into it, and the backward sum.
DONE, GIVING, FIRST_STEP, LATER_STEP, BACKWARD = range(5)


@jit_inner
def _forward(
    model: tuple,
    source: np.ndarray,
    target: np.ndarray,
    width: int,
    cells: np.ndarray,
    scales: np.ndarray,
) -> float:
    """Fill in the forward sums, and return the last. Row i is too large by `1 / scales[i]`."""
    silent, goes_on = model[2], model[3]
    for at in range(width):
        cells[at, DONE] = 0.0
    cells[0, DONE] = 1.0
    scales[0] = 1.0
    above_start = 0
    for i in range(1, len(source) + 1):
        symbol = source[i - 1]
        start = _band_start(i, len(source), len(target), width)
        giving, total, diagonal = 0.0, 0.0, 0.0
        for j in range(start, start + width):
            cell = i * width + j - start
            if j > start:
                first, later = _steps(model, symbol, target[j - 1])
                giving = diagonal * first + giving * later
                cells[cell, FIRST_STEP] = first
                cells[cell, LATER_STEP] = later
            above = 0.0
            if j < above_start + width:
                above = cells[(i - 1) * width + j - above_start, DONE] * scales[i - 1]
            done = above * silent[symbol] + giving * (1 - goes_on[symbol])
            cells[cell, DONE] = done
            cells[cell, GIVING] = giving
            total += done
            diagonal = above
        scales[i] = 1 / total
        above_start = start
    return cells[(len(source) + 1) * width - 1, DONE]


@jit
def _expect(
    model: tuple,
    sources: np.ndarray,
    source_starts: np.ndarray,
    targets: np.ndarray,
    target_starts: np.ndarray,
    widths: np.ndarray,
    cells: np.ndarray,
    scales: np.ndarray,
    by_slot: np.ndarray,
    by_symbol: np.ndarray,
) -> None:
    silent, goes_on = model[2], model[3]
    for pair, width in enumerate(widths):
        source = sources[source_starts[pair] : source_starts[pair + 1]]
        target = targets[target_starts[pair] : target_starts[pair + 1]]
        total = _forward(model, source, target, width, cells, scales)
        if not 1e-200 < total < 1e200:
            continue  # It adds no counts in this round. Viterbi, in logarithms, still aligns it.
        size = (len(source) + 1) * width
        for cell in range(size):
            cells[cell, BACKWARD] = 0.0
        cells[size - 1, BACKWARD] = 1 / total

        for i in range(len(source), 0, -1):
            symbol, scale = source[i - 1], scales[i - 1]
            start = _band_start(i, len(source), len(target), width)
            above_start = _band_start(i - 1, len(source), len(target), width)
            onward = 0.0  # the backward sum of giving the next target symbol too
            for j in range(start + width - 1, start - 1, -1):
                cell = i * width + j - start
                above = (i - 1) * width + j - above_start
                if j < above_start + width:
                    by_silence = cells[cell, BACKWARD] * silent[symbol] * scale
                    cells[above, BACKWARD] += by_silence
                    by_symbol[symbol, SILENT] += cells[above, DONE] * by_silence
                if j == start:
                    break
                giving = cells[cell, BACKWARD] * (1 - goes_on[symbol]) + onward
                slot = _slot(model, symbol, target[j - 1])
                if j <= above_start + width:
                    by_first = giving * cells[cell, FIRST_STEP] * scale
                    cells[above - 1, BACKWARD] += by_first
                    by_slot[slot, FIRST] += cells[above - 1, DONE] * by_first
                    by_symbol[symbol, FIRST] += cells[above - 1, DONE] * by_first
                onward = giving * cells[cell, LATER_STEP]
                by_slot[slot, LATER] += cells[cell - 1, GIVING] * onward
                by_symbol[symbol, LATER] += cells[cell - 1, GIVING] * onward


@jit
def _viterbi(
    model: tuple,
    sources: np.ndarray,
    source_starts: np.ndarray,
    targets: np.ndarray,
    target_starts: np.ndarray,
    widths: np.ndarray,
    best: np.ndarray,
    lengths: np.ndarray,
    spans: np.ndarray,
) -> None:
    """A cell has the `best` log chance of reaching it, and the length of the last stretch."""
    silent, goes_on = model[2], model[3]
    for pair, width in enumerate(widths):
        source = sources[source_starts[pair] : source_starts[pair + 1]]
        target = targets[target_starts[pair] : target_starts[pair + 1]]
        for at in range(width):
            best[at] = -np.inf
        best[0] = 0.0
        above_start = 0
        for i in range(1, len(source) + 1):
            symbol = source[i - 1]
            silence, stop = math.log(silent[symbol]), math.log(1 - goes_on[symbol])
            start = _band_start(i, len(source), len(target), width)
            giving, diagonal, length = -np.inf, -np.inf, 0
            for j in range(start, start + width):
                if j > start:
                    first, later = _steps(model, symbol, target[j - 1])
                    giving += math.log(later)
                    length += 1
                    if diagonal + math.log(first) + TIE > giving:
                        giving, length = diagonal + math.log(first), 1
                above = -np.inf
                if j < above_start + width:
                    above = best[(i - 1) * width + j - above_start]
                cell = i * width + j - start
                if above + silence + TIE > giving + stop:
                    best[cell], lengths[cell] = above + silence, 0
                else:
                    best[cell], lengths[cell] = giving + stop, length
                diagonal = above
            above_start = start

        j = len(target)
        for i in range(len(source), 0, -1):
            length = lengths[i * width + j - _band_start(i, len(source), len(target), width)]
            spans[source_starts[pair] - source_starts[0] + i - 1] = length
            j -= length
