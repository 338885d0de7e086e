"""The models of aligned pairs, which propose targets and give the evidence on them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from weighup.transduction.graphones import Graphones
from weighup.transduction.marks import Marks
from weighup.transduction.ngrams import NGrams
from weighup.transduction.ragged import Ragged
from weighup.transduction.search import Beam, search
from weighup.transduction.sequences import Sequences
from weighup.transduction.window_network import WindowNetwork

_TARGET_ORDER = 5

#: The columns of a path's evidence: its log chances under the n-grams of graphones from the left
#: and from the right, the network and the n-grams of targets; its target's length and broken marks.
FORWARD, BACKWARD, NETWORK, TARGET, LENGTH, BROKEN_MARKS = range(6)


class Proposals(NamedTuple):
    """Paths through some sources. Each path has its source's row, its target and its evidence.

    Several paths may have the same target. Each source has its length, and its novelties.
    """

    sources: np.ndarray
    targets: Sequences
    evidence: np.ndarray
    source_lengths: np.ndarray
    novelties: np.ndarray


@dataclass(frozen=True, eq=False)
class Proposer:
    """The search uses the `forward` n-grams and the network. The rest judge what it finds."""

    graphones: Graphones
    forward: NGrams
    backward: NGrams
    network: WindowNetwork
    target_ngrams: NGrams
    marks: Marks
    reads_text: bool
    writes_text: bool

    def __post_init__(self) -> None:
        graphones, symbols = len(self.graphones), len(self.graphones.target_symbols)
        if not (
            self.forward.size == self.backward.size == graphones
            and self.network.biases.shape == (graphones,)
            and len(self.network.outputs) == len(self.graphones.chunks)
            and self.target_ngrams.size == symbols
            and self.marks.counts.shape == (len(self.marks.usual), symbols)
        ):
            raise ValueError("these parts are not of one transducer")

    @classmethod
    def fit(
        cls, sources: Sequences, targets: Sequences, spans: Ragged, order: int, seed: int | None
    ) -> "Proposer":
        """Learn from pairs, and the `spans` that align them."""
        random = np.random.default_rng(seed)
        graphones, examples = Graphones.learn(sources, targets, spans, random)
        return cls(
            graphones=graphones,
            forward=NGrams.fit(examples.graphones, len(graphones), order),
            backward=NGrams.fit(examples.graphones.reversed(), len(graphones), order),
            network=WindowNetwork.fit(sources, graphones, examples, random),
            target_ngrams=NGrams.fit(
                targets.codes, len(targets.symbols), min(order, _TARGET_ORDER)
            ),
            marks=Marks.learn(targets),
            reads_text=sources.is_text,
            writes_text=targets.is_text,
        )

    def propose(self, sources: Sequences, beam: Beam) -> Proposals:
        """Search each source, and weigh the paths that are found by every model."""
        framed = self.graphones.encode(sources)
        firsts = framed.with_values(self.graphones.starts[framed.values])
        local = self.network.log_chances(sources, framed, self.graphones)
        paths = search(self.forward, firsts, local, beam)

        places = framed.places(paths.sources).values
        options = paths.graphones.values - firsts.values[places]
        by_network = paths.graphones.with_values(
            local.values[local.starts[places] + options]
        ).sums()
        read = sources.codes.framed(-1, -1).values[places]
        targets, symbols = self.graphones.spell(paths.graphones, read, sources.symbols)
        evidence = [
            paths.scores - by_network,
            self.backward.score(paths.graphones.reversed()),
            by_network,
            self.target_ngrams.score(targets),
            targets.lengths,
            self.marks.broken(targets),
        ]
        return Proposals(
            sources=paths.sources,
            targets=Sequences(targets, symbols, self.writes_text),
            evidence=np.column_stack(evidence),
            source_lengths=framed.lengths,
            novelties=self.graphones.novelties(framed),
        )
