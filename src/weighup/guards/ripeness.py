"""Noticing outcomes that are not all in yet, such as frauds that nobody has reported so far."""

from dataclasses import dataclass

import numpy as np

from weighup.dataset.dataset import Dataset
from weighup.dataset.time_column import moments
from weighup.distributions.base import Distribution
from weighup.errors import InputError
from weighup.guards.unripe_tail import UnripeTail, find_unripe_tail
from weighup.history.times import Timescale
from weighup.outcomes.base import falls_short
from weighup.wording import counted, percent

_FEWEST_NEWEST = 100  # rows, for the newest to be judged by themselves
_MANY_UNKNOWN = 0.2  # the share of rows without an outcome from which the others may mislead
_CAUGHT_UP = 0.7  # the share of its expectation at which an outcome is no longer short


@dataclass(frozen=True, eq=False)
class UnripeRows:
    """`marks` has an entry for each row of the `dataset`, and is true for those of the `tail`."""

    dataset: Dataset
    tail: UnripeTail
    marks: np.ndarray
    scale: Timescale

    def sentence(self, advice: str) -> str:
        """That they are left out, with `advice` on how to overrule it."""
        tail, words = self.tail, self.dataset.outcome.label_words
        late = words[1 - tail.usual] if len(words) == 2 else f"other than {words[tail.usual]}"
        rows = counted(round(self.dataset.stands_for[self.marks].sum()), "row")
        until = self.scale.show(tail.until)
        sentence = (
            f"Left out, as their outcomes seem not to be all in: the {rows} after {until}, which "
            f"are {percent(tail.rate_after)} {late} against {percent(tail.rate_before)} before. "
            f"{advice}"
        )
        if tail.starts_earlier:
            sentence += " The rate falls among the oldest cases too, so some may still be lacking."
        return sentence


def unripe_rows(dataset: Dataset) -> UnripeRows | None:
    """The newest rows, if they plainly lack outcomes and no option explains why.

    A stated delay or a trend that was asked for does. So may an action that was rolled out.
    """
    roles = dataset.roles
    time = dataset.table.find(roles.time) if roles.time else None
    has_trend = roles.time in (*roles.keep, *roles.increasing, *roles.decreasing)
    if time is None or not dataset.outcome.can_be_unripe:
        return None
    if has_trend or roles.known_after or roles.action:
        return None
    times, rows = moments(dataset.table, time), dataset.labelled_rows
    tail = find_unripe_tail(dataset.y[rows], dataset.weight[rows], times[rows])
    if tail is None:
        return None
    scale = Timescale(dated=dataset.table.kind(time) != "number")
    return UnripeRows(dataset, tail, times > tail.until, scale)


def unripe_caution(dataset: Dataset) -> str | None:
    """A sentence, if the newest of the training rows seem to lack some of their outcomes."""
    if dataset.times is None:
        return None
    return dataset.outcome.unripe_caution(dataset.y, dataset.weight, _newest(dataset.times))


def require_ripe(
    dataset: Dataset,
    belief: Distribution,
    counts: np.ndarray,
    shortfall: list[float],
    is_sampled_by_outcome: bool,
) -> list[float]:
    """Refuse an update whose outcomes fall short of what the model expects of those very rows.

    `belief` and `counts`, the number of cases in each row, are of the dataset's labelled rows.

    Batches that are each too small to show anything are judged together. `shortfall` has the
    outcome's `focus_totals` over the latest run of updates that fell short, and the new run's are
    returned. A run ends when the outcome has caught up.
    """
    outcome, name = dataset.outcome, dataset.table.name
    rows = dataset.labelled_rows
    y = dataset.y[rows]
    if is_sampled_by_outcome:  # such rows cannot show the real rates
        _refuse(name, outcome.sameness(y, counts, belief))
        return []

    _refuse(name, outcome.shortfall(y, counts, belief))
    if dataset.times is not None:
        new = np.flatnonzero(_newest(dataset.times[rows]))
        if len(new) >= _FEWEST_NEWEST:
            _refuse(
                f"the newest fifth of {name}", outcome.shortfall(y[new], counts[new], belief[new])
            )
    unknown = dataset.weight[np.isnan(dataset.y)].sum() / dataset.weight.sum()
    if unknown > _MANY_UNKNOWN and (surplus := outcome.surplus(y, counts, belief)):
        _refuse(name, f"many rows have no outcome, and of the others {surplus}")

    totals = outcome.focus_totals(y, counts, belief)
    if totals is None:
        return []
    totals = totals + (shortfall or 0)
    seen, expected, variance = totals[:, None]
    if seen >= _CAUGHT_UP * expected:
        return []
    if falls_short(seen, expected, variance, np.ones(1)):
        _refuse(
            f"{name} and the latest updates",
            f"{seen.item():,.0f} are {outcome.labels[outcome.focus]!r}, where the model expects "
            f"{expected.item():,.0f}",
        )
    return totals.tolist()


def _refuse(where: str, problem: str | None) -> None:
    if problem:
        raise InputError(
            f"In {where}, {problem}. Outcomes that are not all in yet, or rows chosen by their "
            "outcome, would make the model worse, so it is left as it was. Give every case of "
            "a period whose outcomes are complete. If things really have changed, go on with "
            "--allow-shift."
        )


def _newest(times: np.ndarray) -> np.ndarray:
    """Marks the latest fifth, whose outcomes have had the least time to come in."""
    return times >= np.quantile(times, 0.8, method="higher")
