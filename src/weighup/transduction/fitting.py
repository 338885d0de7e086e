"""From pairs to a proposer and its chances: align, fit pilots without some sources, and fit all."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from weighup.numerics.folds import deal_groups
from weighup.numerics.threads import in_parallel
from weighup.transduction.alignment import align
from weighup.transduction.chances import Chances, HeldOut
from weighup.transduction.memory import Memory
from weighup.transduction.proposer import Proposals, Proposer
from weighup.transduction.ragged import Ragged
from weighup.transduction.search import Beam
from weighup.transduction.sequences import Sequences

_FOLDS = 10
#: Pilots are fitted until so many sources have been held out. One pilot holds out about the most.
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 1000, 4000
#: A source's commonest target is learned from at most so many times.
_MOST_REPEATS = 8
#: The source symbols that are searched in one call.
_BLOCK = 4096


class Fit(NamedTuple):
    """`held_out` says, for each source that a pilot had not seen, whether it was got right."""

    proposer: Proposer
    chances: Chances
    memory: Memory
    held_out: np.ndarray


def fit_pairs(
    sources: Sequences, targets: Sequences, order: int, beam: Beam, seed: int | None
) -> Fit:
    """Equal sources stay on one side of every split, so the chances are for new sources."""
    rows, groups, counts = _distinct_pairs(sources, targets)
    distinct_pairs = sources.take(rows), targets.take(rows), counts
    repeats = _repeats(groups, counts)
    rows, groups = np.repeat(rows, repeats), np.repeat(groups, repeats)
    sources, targets = sources.take(rows), targets.take(rows)
    spans = align(sources, targets)

    distinct = int(groups.max()) + 1
    fold_count = max(_FOLDS, distinct // _MOST_HELD_OUT)
    folds = deal_groups(groups, fold_count, int(np.random.default_rng(seed).integers(2**31)))
    pilots = min(fold_count, distinct, -(-_ENOUGH_HELD_OUT * fold_count // distinct))
    # A pilot needs a symbol to learn from.
    usable = [fold for fold in range(pilots) if sources.codes.lengths[folds != fold].any()]

    def fit_without(fold: int) -> tuple[Proposer | None, HeldOut]:
        kept = np.flatnonzero(folds != fold)
        proposer = Proposer.fit(
            sources.take(kept), targets.take(kept), spans.take(kept), order, seed
        )
        if fold < 0:
            return proposer, []
        held = np.flatnonzero(folds == fold)
        return None, list(_test(proposer, sources.take(held), targets.take(held), beam))

    (proposer, _), *tests = in_parallel(fit_without, [-1, *usable])
    assert proposer is not None
    held_out = [block for _, blocks in tests for block in blocks]
    chances = Chances.fit(held_out)
    _, were_right = chances.of_firsts(held_out)
    memory = Memory.of(*distinct_pairs, proposer.graphones)
    return Fit(proposer, chances, memory, were_right)


def blocks_of(sources: Ragged) -> list[np.ndarray]:
    """The rows, in runs of about `_BLOCK` symbols."""
    blocks = np.cumsum(sources.lengths + 2) // _BLOCK
    return np.split(np.arange(len(sources)), np.flatnonzero(np.diff(blocks)) + 1)


def _distinct_pairs(
    sources: Sequences, targets: Sequences
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first row of each distinct pair, the number of its source, and its count."""
    _, groups = sources.distinct()
    keys = groups * len(groups) + targets.distinct()[1]
    _, rows, counts = np.unique(keys, return_index=True, return_counts=True)
    return rows, groups[rows], counts


def _repeats(groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How many times to learn from each distinct pair.

    A repeated pair says nothing more about new sources, and would mislead the smoothing. It is kept
    only as often as it takes to show that it is commoner than its source's other targets.
    """
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    least, most = np.minimum.reduceat(counts, firsts), np.maximum.reduceat(counts, firsts)
    return np.ceil(counts / np.maximum(least, most / _MOST_REPEATS)[groups]).astype(np.int64)


def _test(
    proposer: Proposer, sources: Sequences, targets: Sequences, beam: Beam
) -> Iterator[tuple[Proposals, np.ndarray]]:
    """Proposals for the distinct sources, with whether each path gives one of the right targets."""
    firsts, groups = sources.distinct()
    sources = sources.take(firsts)
    for block in blocks_of(sources.codes):
        proposals = proposer.propose(sources.take(block), beam)
        rows = np.flatnonzero((block[0] <= groups) & (groups <= block[-1]))
        known = {symbol: code for code, symbol in enumerate(proposals.targets.symbols)}
        wanted = targets.take(rows).recoded(known).hashes()
        # Adding the source's number to a target's hash gives a hash of the pair.
        found = proposals.targets.codes.hashes() + proposals.sources
        yield proposals, np.isin(found, wanted + (groups[rows] - block[0]))
