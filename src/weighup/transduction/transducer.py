"""The estimator that learns a map from sequences to sequences."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from weighup.core.estimator import Estimator
from weighup.core.validation import seed_of
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError, check_range
from weighup.numerics.threads import in_parallel
from weighup.transduction.chances import Ranking
from weighup.transduction.fitting import blocks_of, fit_pairs
from weighup.transduction.search import Beam
from weighup.transduction.sequences import Sequences, read_sequences

#: How far below the best, in log units, a path and a graphone may be. See `Beam`.
_MARGINS = 12.0, 9.0
_WIDEST = 1000


class Transducer(Estimator):
    """Learns a map between sequences from pairs of them: spelling to sound, one script or house
    style to another, words to tags.

    A source or a target is a string of letters, or a list of tokens. Pairs are aligned by EM. A
    beam search proposes targets under a joint n-gram model and a small network, and held-out pairs
    turn their scores into chances. It keeps the order of the source, so it cannot move a part, and
    is not for translating free prose. A source that was seen in training gets its own targets back.

    Parameters
    ----------
    order : The length of the n-grams, in source symbols.
    beam : How many paths the search keeps. More are slower, and give more candidates.
    random_state : Fixes the held-out pairs and the network's start.

    After `fit`, `held_out_error_` is the share of `held_out_count_` unseen sources whose likeliest
    target was wrong in any part.

    >>> words = ["cat", "cot", "city", "cite", "tic", "act", "icy"]
    >>> sounds = ["kat", "kot", "siti", "sit", "tik", "akt", "isi"]
    >>> Transducer().fit(words, sounds).predict(["tact", "cit"])
    ['takt', 'sit']
    """

    fitted_state = (
        *Estimator.fitted_state,
        "proposer_",
        "chances_",
        "memory_",
        "beam_",
        "held_out_error_",
        "held_out_count_",
    )

    def __init__(self, order: int = 7, *, beam: int = 16, random_state: Any = 0) -> None:
        self.order = order
        self.beam = beam
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        tags.target_tags.required = True
        return tags

    def fit(self, sources: Any, targets: Any) -> "Transducer":
        """Learn from `sources` and their `targets`. A source with several right targets has a row
        for each."""
        check_range("order", self.order, 1, 20, whole=True)
        beam = Beam(int(check_range("beam", self.beam, 1, _WIDEST, whole=True)), *_MARGINS)
        sources, targets = _read_pairs(sources, targets)
        if not sources.symbols:
            raise InputError("Every source is empty, so there is nothing to learn from.")
        fit = fit_pairs(sources, targets, self.order, beam, seed_of(self.random_state))
        self.proposer_ = fit.proposer
        self.chances_ = fit.chances
        self.memory_ = fit.memory
        self.beam_ = beam  # the chances hold for this search alone
        self.held_out_count_ = len(fit.held_out)
        self.held_out_error_ = float(1 - fit.held_out.mean()) if len(fit.held_out) else np.nan
        return self

    def predict(self, sources: Any) -> list:
        """The likeliest target of each of the `sources`: strings or lists, as in training."""
        return self._likeliest(self._read(sources))[0]

    def predict_dist(self, sources: Any) -> Categorical:
        """Whether the target that `predict` gives each of the `sources` is "right" or "wrong".

        With `weighup.decide`, this sends the doubtful ones to a person.
        """
        _, chances = self._likeliest(self._read(sources))
        return Categorical(np.column_stack([chances, 1 - chances]), np.array(["right", "wrong"]))

    def candidates(self, source: Any, n: int = 5) -> list[tuple[Any, float]]:
        """The `n` likeliest targets of one `source`, or all that it can have, with their chances.

        What the chances leave of 1 is the chance that none of them is right.
        """
        check_range("n", n, 1, _WIDEST, whole=True)
        sources = self._read([source])
        found = self._candidates(sources, self.beam_, n)
        if len(found) < n:
            # The usual search drops long shots. They come after the rest, out of the remainder.
            usual = [target for target, _ in found]
            remainder = max(1 - sum(chance for _, chance in found), 0.0)
            for target, chance in self._candidates(
                sources, Beam(max(self.beam_.width, 2 * n)), 2 * n
            ):
                if target not in usual:
                    found.append((target, min(chance, found[-1][1], remainder / 2)))
                    remainder -= found[-1][1]
        return found[:n]

    def score(self, sources: Any, targets: Any) -> float:
        """The share of the distinct `sources` whose likeliest target is one of their `targets`."""
        sources, targets = _read_pairs(sources, targets)
        self._check_fitted()
        _check_form(sources, self.proposer_.reads_text, "sources")
        _check_form(targets, self.proposer_.writes_text, "targets")
        answers = self._likeliest(sources)[0]
        # Read together, the two have their accents in one form.
        hashes = read_sequences(answers + targets.tolist(), "targets").codes.hashes()
        is_right = hashes[: len(answers)] == hashes[len(answers) :]
        return float(np.mean(np.bincount(sources.distinct()[1], is_right) > 0))

    def _read(self, sources: Any) -> Sequences:
        self._check_fitted()
        sequences = read_sequences(sources, "sources")
        _check_form(sequences, self.proposer_.reads_text, "sources")
        return sequences

    def _rank(self, sources: Sequences, beam: Beam) -> tuple[Sequences, Ranking]:
        proposals = self.proposer_.propose(sources, beam)
        ranking = self.chances_.of(proposals)
        return self.memory_.revise(sources, self.proposer_.graphones, proposals.targets, ranking)

    def _candidates(self, source: Sequences, beam: Beam, n: int) -> list[tuple[Any, float]]:
        targets, ranking = self._rank(source, beam)
        chances = ranking.chances[:n].clip(0, 1).tolist()
        return list(zip(targets.tolist(ranking.rows[:n]), chances, strict=True))

    def _likeliest(self, sources: Sequences) -> tuple[list, np.ndarray]:
        """Each source's likeliest target, and its chance. Equal sources are searched once."""
        if not len(sources):
            return [], np.zeros(0)
        firsts, groups = sources.distinct()

        def of_block(block: np.ndarray) -> tuple[list, np.ndarray]:
            targets, ranking = self._rank(sources.take(firsts[block]), self.beam_)
            return targets.tolist(ranking.rows[ranking.firsts]), ranking.chances[ranking.firsts]

        parts = list(in_parallel(of_block, blocks_of(sources.codes.take(firsts))))
        targets = [target for part, _ in parts for target in part]
        chances = np.concatenate([part for _, part in parts]).clip(0, 1)
        return [targets[group][:] for group in groups.tolist()], chances[groups]


def _read_pairs(sources: Any, targets: Any) -> tuple[Sequences, Sequences]:
    sources = read_sequences(sources, "sources")
    targets = read_sequences(targets, "targets", may_decompose=True)
    if len(sources) != len(targets) or not len(sources):
        raise InputError(
            f"There are {len(sources):,} sources and {len(targets):,} targets. Give one target for "
            "each source, and at least one pair."
        )
    return sources, targets


def _check_form(sequences: Sequences, is_text: bool, name: str) -> None:
    if len(sequences) and sequences.is_text != is_text:
        learned, advice = (
            ("strings", "Give each as one string.")
            if is_text
            else ("lists of tokens", "Give each as a list, such as text.split().")
        )
        raise InputError(f"This transducer learned from {name} that were {learned}. {advice}")
