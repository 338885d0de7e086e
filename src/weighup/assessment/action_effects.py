"""Each action's average effect, the overlap that it rests on, and who responds most."""

from dataclasses import replace

import numpy as np

from weighup.assessment.action_figures import Overlap, Responders
from weighup.assessment.action_trial import ActionTrial
from weighup.assessment.intervals import Interval
from weighup.assessment.short_rule import distinctive

_MOST_LISTED = 7  # steps of a range
_MOST_RESPONDERS = 4
_LEAST_COMPARED = 0.25  # the share of the cases that could have got both, for an average effect
_FIFTHS = 5
_FEWEST_IN_A_FIFTH = 40


def listed_actions(trial: ActionTrial) -> list[int]:
    """The actions that get a line of their own: of a range, a few that most cases could get.

    A number that no case could get has no effect of its own to show.
    """
    places = np.arange(len(trial.belief.actions))
    shares = trial.tried.mean(axis=0)
    if trial.numbers is None or not shares.any():
        return places.tolist()
    if trial.cases is None or not trial.cases.costs.is_range:
        return places[shares > 0].tolist()
    places = places[shares >= shares.max() / 2]
    return np.unique(places[np.linspace(0, len(places) - 1, _MOST_LISTED, dtype=int)]).tolist()


def _difference(trial: ActionTrial, place: int, rival: int, of: np.ndarray) -> np.ndarray:
    """`of` under one action less under another. It is NaN for a row on which they cannot be
    compared, but a number that was not tried gives way to the nearest that was."""
    if trial.numbers is None:
        both = trial.tried[:, place] & trial.tried[:, rival]
        return np.where(both, of[:, place] - of[:, rival], np.nan)
    rows = np.arange(len(of))
    own, other = (
        trial.nearest(np.full(len(rows), each), trial.tried, np.empty(0)) for each in (place, rival)
    )
    return np.where(trial.tried.any(axis=1), of[rows, own] - of[rows, other], np.nan)


def average_effects(trial: ActionTrial, listed: list[int]) -> dict[str, Interval]:
    return {trial.belief.actions[a]: _average_effect(trial, a, listed[0]) for a in listed}


def _average_effect(trial: ActionTrial, place: int, rival: int) -> Interval:
    """For the cases like which none got one of two named actions, it is the model's guess. The
    interval then also reaches as far as if their effect were that of the other cases."""
    compared = _difference(trial, place, rival, trial.outcomes)
    rows = np.flatnonzero(~np.isnan(compared))
    if place == rival:
        return Interval(0.0, 0.0, 0.0)
    if len(rows) < max(_LEAST_COMPARED * len(compared), 2):
        return Interval(np.nan, -np.inf, np.inf)
    # An average over the cases of the log is not a forecast for its next period.
    sample = replace(trial.sample, periods=None)
    known = sample.take(rows).interval(compared[rows])
    if len(rows) == len(compared) or trial.numbers is not None:
        return known
    whole = sample.interval(trial.outcomes[:, place] - trial.outcomes[:, rival])
    return Interval(whole.value, min(whole.low, known.low), max(whole.high, known.high))


def overlap(trial: ActionTrial, listed: list[int]) -> list[Overlap]:
    taken, mean = trial.taken, trial.sample.mean
    if trial.numbers is not None:
        is_listed = np.isin(np.arange(len(trial.numbers)), listed)
        taken = trial.nearest(taken, is_listed, np.empty(0))
    return [
        Overlap(trial.belief.actions[place], mean(taken == place), mean(trial.tried[:, place]))
        for place in listed
    ]


def responders(trial: ActionTrial, listed: list[int]) -> list[Responders]:
    names = trial.belief.actions
    pairs = [(place, trial.passive) for place in listed if place != trial.passive]
    if trial.numbers is not None:
        ordered = sorted(listed, key=trial.numbers.__getitem__)
        quarter = (len(ordered) - 1) // 4
        pairs = [(ordered[-1 - quarter], ordered[quarter])] if len(ordered) > 1 else []
    found = []
    for place, rival in pairs[:_MOST_RESPONDERS]:
        foreseen = _difference(trial, place, rival, trial.foreseen)
        rows = np.flatnonzero(~np.isnan(foreseen))
        # The folds' constants differ a little, which is no difference between cases.
        if len(rows) < _FIFTHS * _FEWEST_IN_A_FIFTH or _distinct(foreseen[rows]) <= _FIFTHS:
            continue
        direction = -1 if foreseen[rows].mean() < 0 else 1
        fifths = np.array_split(trial.in_order(rows, direction * foreseen[rows]), _FIFTHS)
        measured = _difference(trial, place, rival, trial.outcomes)
        sample = replace(trial.sample, periods=None)
        traits = [trait.take(rows) for trait in trial.traits]
        found.append(
            Responders(
                names[place],
                names[rival],
                [sample.take(own).mean(foreseen[own]) for own in fifths],
                [sample.take(own).interval(measured[own]) for own in fifths],
                distinctive(traits, np.isin(rows, fifths[-1])),
            )
        )
    return found


def _distinct(values: np.ndarray) -> int:
    return len(np.unique((values / (np.abs(values).max() or 1)).round(6)))
