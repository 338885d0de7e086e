"""How the model fared on hidden ties that neither its trees nor its calibration had seen."""

from dataclasses import astuple, dataclass

import numpy as np

from weighup.assessment.discrimination import Ranking
from weighup.assessment.intervals import Interval, Sample
from weighup.link_prediction.examples import Examples

_FIRST_GROUP = 50  # distinct untied pairs


@dataclass(frozen=True, eq=False)
class Backtest:
    """`auc` is the chance that a hidden tie outranks a random untied pair, with its 90% interval.

    `auc_of_degrees` is that of the same model with only the degrees to go by. `beats_degrees` and
    `beats_chance` say whether the log loss was clearly below that model's, and a constant's. Among
    the pairs with a chance of `least_chances[i]` or more, ties were `borne_out[i]` times as common
    as the chances said.
    """

    hidden_ties: int
    auc: Interval
    auc_of_degrees: float
    beats_degrees: bool
    beats_chance: bool
    least_chances: np.ndarray
    borne_out: list[Interval]

    @classmethod
    def of(
        cls,
        examples: Examples,
        log_odds: np.ndarray,
        of_degrees: np.ndarray,
        chances: np.ndarray,
        scale: float,
    ) -> "Backtest":
        """All three arrays are held out. A hidden tie stands for `scale` unknown ones."""
        is_hidden = examples.is_hidden
        sample = Sample(examples.weight, examples.pairs)
        own, rival = (Ranking.of(scores, is_hidden, sample) for scores in (log_odds, of_degrees))
        assert own is not None
        assert rival is not None
        signs = np.where(is_hidden, -1, 1)
        losses = np.logaddexp(0, signs * log_odds)

        def beats(rival_log_odds: np.ndarray) -> bool:
            return bool(sample.interval(np.logaddexp(0, signs * rival_log_odds) - losses).low > 0)

        constant = np.log(is_hidden.sum() / examples.weight[~is_hidden].sum())
        groups = _best_groups(examples, log_odds)
        return cls(
            hidden_ties=int(np.count_nonzero(np.bincount(examples.pairs, is_hidden))),
            auc=own.auc(),
            auc_of_degrees=rival.auc().value,
            beats_degrees=beats(of_degrees),
            beats_chance=beats(constant),
            least_chances=np.array([chances[rows].min() for rows in groups]),
            borne_out=[_borne_out(examples, rows, chances, scale) for rows in groups],
        )

    def borne_out_from(self, chance: float) -> Interval:
        """For the smallest tested group that reaches down to this chance."""
        group = int((self.least_chances > chance).sum())
        return self.borne_out[min(group, len(self.borne_out) - 1)]


def highest_unknown_share(examples: Examples, log_odds: np.ndarray) -> float:
    """The most of all ties that can be unknown at random, given how often the best pairs were
    hidden ties. If more were, untied pairs like those would be more common than they are."""
    best = _best_groups(examples, log_odds)[0]
    least_odds = _ratio(examples, best, examples.is_hidden, ~examples.is_hidden).low
    return examples.hidden_share / (examples.hidden_share + least_odds)


def _best_groups(examples: Examples, log_odds: np.ndarray) -> list[np.ndarray]:
    """The rows of the best examples, of twice as many, and so on up to all."""
    order = np.argsort(-log_odds, kind="stable")
    untied = examples.untied_so_far(order)
    doublings = int(np.log2(max(untied[-1] / _FIRST_GROUP, 1)))
    ends = untied.searchsorted(_FIRST_GROUP * 2 ** np.arange(doublings), "right")
    return [order[:end] for end in ends] + [order]


def _borne_out(examples: Examples, rows: np.ndarray, chances: np.ndarray, scale: float) -> Interval:
    """The unknown ties that some rows' hidden ones imply, over those that their chances promise."""
    is_untied = ~examples.is_hidden
    ratio = _ratio(examples, rows, scale * examples.is_hidden, chances * is_untied)
    if_all_tied = 1 / np.average(chances[rows], weights=(examples.weight * is_untied)[rows])
    return Interval(*np.minimum(astuple(ratio), if_all_tied).tolist())


def _ratio(examples: Examples, rows: np.ndarray, above: np.ndarray, below: np.ndarray) -> Interval:
    """Of two totals over some rows, with an interval that is even on a logarithmic scale."""
    sample = Sample(examples.weight[rows], examples.pairs[rows])
    ratio = sample.interval(above[rows].astype(float), below[rows].astype(float))
    if not ratio.value:
        return Interval(0.0, 0.0, 1.0)
    factor = float(np.exp(min((ratio.high - ratio.low) / (2 * ratio.value), 10)))
    return Interval(ratio.value, ratio.value / factor, ratio.value * factor)
