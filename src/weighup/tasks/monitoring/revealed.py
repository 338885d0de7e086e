"""Actions that hide a case's outcome, as nobody learns whether a declined loan would have failed.

The other cases still test the model, but not against the fit's figures, which are for all cases.
"""

from dataclasses import replace

import numpy as np

from weighup.assessment.assessment import Trial
from weighup.assessment.intervals import Interval
from weighup.assessment.performance import PERIOD, Scoresheet
from weighup.data.decision_log import DECIDED_AT
from weighup.data.table import Table
from weighup.decisions.decide import Decision

#: An action hides outcomes if it has under this share of those that the best-known action has.
_HIDING_SHARE = 0.25
_FEWEST_MISSED = 5  # outcomes, below which their absence may be luck
_DRAWS = 10

#: Each row's position among some names, or −1 if it has no action, and those names.
Taken = tuple[np.ndarray, list[str]]


def actions_taken(table: Table, decision: Decision | None) -> Taken:
    """Those in a server's log, or else those that the model chooses."""
    if table.find(DECIDED_AT) and (logged := table.find("action")):
        return table.labels(logged)
    if decision is None or decision.action.dtype.kind == "f":
        return np.full(len(table), -1), []
    return np.where(decision.withheld, -1, decision.choice), list(decision.actions)


def hiding_actions(taken: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """The positions of the actions whose cases seldom get an outcome, though others' do."""
    has_action = taken >= 0
    rows = np.bincount(taken[has_action])
    known = np.bincount(taken[has_action], is_known[has_action])
    best = (known / (rows + 1)).max(initial=0)
    expected = best * rows
    return np.flatnonzero((known < _HIDING_SHARE * expected) & (expected >= _FEWEST_MISSED))


def promised_rankings(trial: Trial, windows: list[list[int]]) -> list[Interval | None]:
    """For each window of periods, how well the model would order its cases if it were right.

    Approved cases are more alike than all cases, so a sound model has a lower Gini on them. The
    outcomes are drawn from its own beliefs, and the interval is that of the mean of the draws.
    """
    sheets = []
    for drawn in trial.belief.sample(_DRAWS, random_state=0):
        if (labels := getattr(trial.belief, "labels", None)) is not None:
            drawn = (drawn[:, None] == labels).argmax(axis=1)
        sheets.append(Scoresheet(replace(trial, y=drawn.astype(float), cases=None)))

    periods = sheets[0].trial.protected[PERIOD][0]
    promised: list[Interval | None] = []
    for members in windows:
        rows = np.flatnonzero(np.isin(periods, members))
        rankings = [sheet.figures("", rows).ranking for sheet in sheets] if len(rows) else []
        found = [each for each in rankings if each]
        if not found:
            promised.append(None)
            continue
        value = float(np.mean([each.value for each in found]))
        reach = float(np.mean([each.value - each.low for each in found]) / np.sqrt(len(found)))
        promised.append(Interval(value, value - reach, value + reach))
    return promised
