"""Beam search for the likeliest paths of graphones through a source, from left to right.

A path's score is its log chance under the n-grams, plus a local score for each graphone. Paths
that are in the same n-gram context have the same future, and the best of them is its *leader*. The
leaders' extensions have a beam to themselves. Without it, a long source's beam would fill with
variants of its distant past, and the search would become greedy.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from weighup.numerics.heap import replace_farthest
from weighup.numerics.jit import jit, jit_inner
from weighup.transduction.graphones import MOST_OPTIONS
from weighup.transduction.ngrams import NGrams, advance, start_token
from weighup.transduction.ragged import Ragged, starts_of


@dataclass(frozen=True)
class Beam:
    """At most `width` paths go on in each of the two beams, and none that is more than `margin`
    below the best. Nor does a graphone whose local score is `local_margin` below the best."""

    width: int
    margin: float = np.inf
    local_margin: float = np.inf

    def __post_init__(self) -> None:
        if not (self.width >= 1 and self.margin >= 0 and self.local_margin >= 0):
            raise ValueError("this beam would keep no path")


class Paths(NamedTuple):
    """Each path's graphones, its source's row, and its score. A source's paths are together."""

    graphones: Ragged
    sources: np.ndarray
    scores: np.ndarray


def search(ngrams: NGrams, firsts: Ragged, local: Ragged, beam: Beam) -> Paths:
    """The paths that reach the end of each source.

    `firsts` has a row for each source, with the first graphone that each place can take. `local`
    has a row for each place, with the scores of that graphone and of the next ones.
    """
    most = 2 * beam.width
    counts = np.empty(len(firsts), np.int64)
    scores = np.empty(most * len(firsts))
    graphones = np.empty(most * len(firsts.values), np.int32)
    live = np.empty(most), np.empty(most, np.int64)
    extensions = np.empty((most * MOST_OPTIONS, 3), np.int64)
    heaps = np.empty((2, beam.width)), np.empty((2, beam.width), np.int64)
    _search(
        ngrams.trie,
        (firsts.values, firsts.starts, local.values, local.starts),
        (float(beam.margin), float(beam.local_margin)),
        (live, extensions, heaps, np.empty(MOST_OPTIONS, np.int64)),
        np.empty((firsts.lengths.max(), most, 2), np.int32),
        (counts, scores, graphones),
    )
    sources = np.repeat(np.arange(len(firsts)), counts)
    starts = starts_of(firsts.lengths[sources])
    return Paths(Ragged(graphones[: starts[-1]], starts), sources, scores[: len(sources)])


# What is kept of a path's extension by one graphone.
PARENT, GRAPHONE, CONTEXT = range(3)


@jit_inner
def _is_follower(scores: np.ndarray, contexts: np.ndarray, count: int, path: int) -> bool:
    for other in range(count):
        if contexts[other] == contexts[path] and (
            scores[other] > scores[path] or (scores[other] == scores[path] and other < path)
        ):
            return True
    return False


@jit_inner
def _extend(
    trie: tuple,
    first: int,
    local: np.ndarray,
    is_last: bool,
    margins: tuple,
    scratch: tuple,
    count: int,
    trail: np.ndarray,
) -> int:
    """Replace the `count` live paths by their best extensions, and return the number of those."""
    (scores, contexts), extensions, (losses, members), options = scratch
    margin, local_margin = margins
    width = losses.shape[1]

    best_local = -np.inf
    for score in local:
        best_local = max(best_local, score)
    option_count = 0
    for option, score in enumerate(local):
        if score >= best_local - local_margin:
            options[option_count] = option
            option_count += 1

    # Each beam is a heap of losses, which are scores with the sign changed, the worst on top.
    losses[:] = np.inf
    best, made = -np.inf, 0
    for path in range(count):
        beam = int(_is_follower(scores, contexts, count, path))
        for option in options[:option_count]:
            score = scores[path] + local[option]
            if score < best - margin or -score >= losses[beam, 0]:
                continue  # the n-grams could only lower it
            step, context = advance(trie, contexts[path], first + option)
            score += step
            if is_last:
                score += advance(trie, context, start_token(trie) + 1)[0]
            if score >= best - margin and -score < losses[beam, 0]:
                extensions[made, PARENT] = path
                extensions[made, GRAPHONE] = first + option
                extensions[made, CONTEXT] = context
                replace_farthest(losses[beam], members[beam], width, -score, made)
                best = max(best, score)
                made += 1

    count = 0
    for beam in range(2):
        for place in range(width - 1, -1, -1):  # the better ones tend to lie last
            score = -losses[beam, place]
            if score > -np.inf and score >= best - margin:
                extension = extensions[members[beam, place]]
                scores[count] = score
                contexts[count] = extension[CONTEXT]
                trail[count, PARENT] = extension[PARENT]
                trail[count, GRAPHONE] = extension[GRAPHONE]
                count += 1
    return count


@jit
def _search(
    trie: tuple, places: tuple, margins: tuple, scratch: tuple, trails: np.ndarray, found: tuple
) -> None:
    firsts, source_starts, local, local_starts = places
    scores, contexts = scratch[0]
    counts, path_scores, graphones = found
    paths, written = 0, 0
    for source in range(len(counts)):
        start = source_starts[source]
        length = source_starts[source + 1] - start
        scores[0] = 0.0
        contexts[0] = 1 + start_token(trie)
        count = np.int64(1)
        for step in range(length):
            at = start + step
            own = local[local_starts[at] : local_starts[at + 1]]
            is_last = step == length - 1
            count = _extend(trie, firsts[at], own, is_last, margins, scratch, count, trails[step])

        counts[source] = count
        for path in range(count):
            path_scores[paths] = scores[path]
            place = path
            for step in range(length - 1, -1, -1):
                graphones[written + step] = trails[step, place, GRAPHONE]
                place = trails[step, place, PARENT]
            paths += 1
            written += length
