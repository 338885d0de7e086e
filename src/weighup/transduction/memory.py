"""The pairs that were given, so that a source from training gets its own targets back.

A source's targets are taken to come from a Dirichlet process about the model. If it was seen n
times, and c of those with some target, that target's chance is (c + α · model's) / (n + α).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from weighup.transduction.chances import Ranking, merge
from weighup.transduction.graphones import Graphones
from weighup.transduction.ragged import Ragged, are_starts, are_within, starts_of
from weighup.transduction.sequences import Sequences

#: The bounds of α. Below 1, a single sighting outweighs the model.
_LEAST_CONCENTRATION, _MOST_CONCENTRATION = 0.02, 0.9


@dataclass(frozen=True, eq=False)
class Memory:
    """Each distinct pair's source, as a hash in rising order, its target, and its count."""

    sources: np.ndarray
    targets: Ragged
    counts: np.ndarray
    concentration: float

    def __post_init__(self) -> None:
        if not (
            self.sources.shape == self.counts.shape == (len(self.targets),)
            and are_starts(self.targets.starts, len(self.targets.values))
            and are_within(self.counts, 1, 2**62)
            and self.concentration > 0
        ):
            raise ValueError("these pairs are not whole")

    @classmethod
    def of(
        cls, sources: Sequences, targets: Sequences, counts: np.ndarray, graphones: Graphones
    ) -> "Memory":
        """From the distinct pairs, and how often each was given."""
        hashes = sources.recoded(graphones.source_codes).hashes()
        order = np.argsort(hashes, kind="stable")
        sightings = np.bincount(np.unique(hashes, return_inverse=True)[1], counts)
        # Of a source's later sightings, about α · (1 + 1/2 + ... + 1/(n − 1)) bring a new target.
        new = len(counts) - len(sightings)
        concentration = new / ((digamma(sightings) - digamma(1)).sum() + 1)
        if counts.sum() - len(counts) < new / 10:  # a list of right answers, and not a sample
            concentration = 0.0
        return cls(
            sources=hashes[order],
            targets=targets.recoded(graphones.target_codes).take(order),
            counts=counts[order],
            concentration=float(np.clip(concentration, _LEAST_CONCENTRATION, _MOST_CONCENTRATION)),
        )

    def revise(
        self, sources: Sequences, graphones: Graphones, targets: Sequences, ranking: Ranking
    ) -> tuple[Sequences, Ranking]:
        """The model's `ranking` of `targets`, with what was seen of the same `sources` added."""
        hashes = sources.recoded(graphones.source_codes).hashes()
        firsts = np.searchsorted(self.sources, hashes)
        sizes = np.searchsorted(self.sources, hashes, side="right") - firsts
        if not sizes.any():
            return targets, ranking
        owners = np.repeat(np.arange(len(sources)), sizes)
        pairs = np.arange(len(owners)) + (firsts - starts_of(sizes)[:-1])[owners]
        totals = np.bincount(owners, self.counts[pairs], len(sources)) + self.concentration

        codes = targets.codes.take(ranking.rows).followed_by(self.targets.take(pairs))
        by_model = ranking.chances * (self.concentration / totals)[ranking.sources]
        chances = np.append(by_model, self.counts[pairs] / totals[owners])
        revised = merge(np.append(ranking.sources, owners), codes, chances)
        return Sequences(codes, targets.symbols, targets.is_text), revised
