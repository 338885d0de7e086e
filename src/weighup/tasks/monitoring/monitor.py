"""Watching a model in service: new cases against those that it was fitted to, period by period."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from weighup.advisor.advisor import Advisor
from weighup.advisor.baseline import baseline_of
from weighup.advisor.case_tables import open_cases
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.model import Model
from weighup.advisor.new_cases import NewCaseOptions
from weighup.assessment.assessment import Assessment
from weighup.assessment.stability import Baseline, Partition
from weighup.data.decision_log import DECIDED_AT
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.dataset import calendar
from weighup.dataset.batch import Batch
from weighup.dataset.time_column import find_time
from weighup.errors import InputError, check_choice
from weighup.history.join import OtherTables
from weighup.ranking.rivals import draw_for
from weighup.tasks.monitoring import drift
from weighup.tasks.monitoring.cost import with_cost
from weighup.tasks.monitoring.decisions import Decided
from weighup.tasks.monitoring.outcomes import judge_outcomes
from weighup.tasks.monitoring.result import Monitoring, Period
from weighup.tasks.monitoring.revealed import actions_taken
from weighup.tasks.monitoring.verdict import verdict_of
from weighup.tasks.monitoring.windows import ALL, Windows
from weighup.wording import counted

_LENGTHS = ("day", "week", "month")
_MOST_PERIODS, _USUAL_PERIODS = 1500, 24
_USUAL_SIZE = 200  # cases in a period, by default
_MOST_ROWS = 1_000_000

#: A table or an even sample of it, how many rows each of its own stands for, and notes on it.
_Cases = tuple[Table, np.ndarray, list[str]]


def monitor(
    advisor: Advisor,
    data: Any,
    *,
    every: str | None = None,
    time: str | None = None,
    since: Any = None,
    baseline: Any = None,
    past: Any = None,
    join: Any = None,
    as_of: Any = None,
    allow_shift: bool = False,
    allow_seen: bool = False,
    **reading: Any,
) -> Monitoring:
    """Say whether new cases, and their outcomes so far, are still those that a model was fitted to.

    Parameters
    ----------
    advisor : From `fit`.
    data : The new cases, in any form that `fit` takes, or a server's log. Outcomes are optional.
    every : "day", "week" or "month". By default it suits the number of cases and their span.
    time : The column that dates the cases. By default the fit's, a log's own, or one that is found.
    since : Leave out the cases before this date, or this value of a time that is a number.
    baseline : Cases to compare with, in place of those that the model has learned.
    past, join, as_of, allow_seen : As in `Advisor.evaluate`.
    allow_shift : Go on if `past` or `join` looks incomplete, or queries seem run together.
    reading : The options of `read_table`.
    """
    check_choice("every", every, (None, *_LENGTHS))
    model = advisor.model
    others = OtherTables(past, join, as_of)
    read = partial(_read, model, others=others, allow_shift=allow_shift, reading=reading)
    table, stands_for, notes = read(data)
    times = _times(model, table, time, needed=every is not None or since is not None)
    if since is not None and times is not None:
        rows = np.flatnonzero(times[0] >= _moment(since, are_seconds=times[1]))
        table, stands_for, times = table.take(rows), stands_for[rows], (times[0][rows], times[1])
    if not len(table):
        raise InputError(f"{table.name} has no cases{' since then' if since else ''}. Give some.")

    batch = model.read(table)
    weight = model.roles.weights(batch.table) * stands_for
    (positions, names), length = _periods(times, every, len(table))
    periods = Partition(positions, len(names), weight, model.roles.groups(batch.table))
    windows = Windows(periods, names, length)
    before = _baseline(advisor, None if baseline is None else read(baseline), batch, windows, notes)
    options = NewCaseOptions(True, allow_seen, others=OtherTables(as_of=as_of))
    found = _compare(advisor, before, batch, windows, options)
    every = length if times and times[1] else None
    return replace(found, every=every, notes=[*notes, *found.notes])


def _read(
    model: Model, data: Any, others: OtherTables, allow_shift: bool, reading: dict[str, Any]
) -> _Cases:
    with open_cases(model, data, others, allow_shift, **reading) as cases:
        sample, sampled = draw_for(model.rivals, cases.pieces, None, _MOST_ROWS)
    notes = [*cases.notes, *sampled]
    if not sample.is_whole:
        notes.append(f"The figures are from a sample of {counted(len(sample.table), 'case')}.")
    return replace(sample.table, assumed=model.spelling, found={}), sample.weight, notes


def _times(
    model: Model, table: Table, given: str | None, needed: bool
) -> tuple[np.ndarray, bool] | None:
    if given is not None:
        return calendar.case_times(table, table.require([given], "--time names")[0])
    for name in (model.roles.time, DECIDED_AT):
        if name and (own := table.find(name)) and table.kind(own) != "empty":
            return calendar.case_times(table, own)
    inputs = {table.find(name) for name in (*model.column_names, model.outcome.name)}
    if found := find_time(table, [name for name in table.columns if name not in inputs]):
        return calendar.case_times(table, found)
    if needed:
        raise InputError(f"No column of {table.name} seems to date the cases. Name it with --time.")
    return None


def _moment(since: Any, are_seconds: bool) -> float:
    cell = open_table({"since": [since]})
    (value,) = (cell.clock("since") if are_seconds else cell.numbers("since")).values
    if np.isnan(value):
        wanted = "a date such as 2024-01-31" if are_seconds else "a number, as the cases' time is"
        raise InputError(f"--since is {since!r}. Give {wanted}.")
    return float(value)


def _periods(
    times: tuple[np.ndarray, bool] | None, every: str | None, rows: int
) -> tuple[calendar.Split, str | None]:
    if times is None:
        return (np.zeros(rows, np.intp), [ALL]), None
    values, are_seconds = times
    most = int(np.clip(rows // _USUAL_SIZE, 1, _USUAL_PERIODS))
    if not are_seconds:
        if every:
            raise InputError("The cases' time is a number, and has no calendar. Leave --every out.")
        return calendar.by_count(values, most), "day"
    length = every or calendar.fitting_length(values, most, _LENGTHS)
    split = calendar.by_calendar(values, length)
    if len(split[1]) > _MOST_PERIODS:
        raise InputError(
            f"By {length} there are {len(split[1]):,} periods, and the limit is {_MOST_PERIODS:,}. "
            "Give a longer --every, or --since."
        )
    return split, length


def _baseline(
    advisor: Advisor,
    given: _Cases | None,
    batch: Batch,
    windows: Windows,
    notes: list[str],
) -> Baseline:
    model = advisor.model
    if given is not None:
        table, stands_for, _ = given
        if not len(table):
            raise InputError(f"{table.name} has no cases, so it is no baseline. Give some.")
        notes.append(f"Drift is measured against {Path(table.name).name}.")
        return baseline_of(model, model.read(table), model.roles.weights(table) * stands_for)
    if advisor.summary.baseline is not None:
        return advisor.summary.baseline
    advice = "Give the table that it was fitted to with --baseline."
    if len(windows) == 1:
        raise InputError(f"This model is from a release that kept no baseline. {advice}")
    notes.append(
        f"This model kept no baseline, so drift is measured against {windows.name(0)}. {advice}"
    )
    return baseline_of(model, batch, windows.periods.weight * (windows.periods.parts == 0))


def _compare(
    advisor: Advisor, baseline: Baseline, batch: Batch, windows: Windows, options: NewCaseOptions
) -> Monitoring:
    model, costs, quoted = advisor.model, advisor.costs, advisor.summary.assessment
    importances = {effect.column: effect.importance for effect in advisor.summary.effects}
    weights = drift.weights_of(model, importances, batch)
    columns = drift.column_drifts(model, costs, baseline, batch, windows, weights)
    blended, means = drift.scores_of(model, batch)
    scores = drift.score_drift(baseline, means, windows)

    findings = [
        drift.column_finding(model, costs, name, columns[name], batch, windows)
        for name in sorted(columns, key=lambda name: -weights[name] * columns[name].psi.max())
        if columns[name].flagged.any()
    ]
    if scores.flagged.any():
        findings.append(drift.score_finding(scores, windows))
    decided = None
    if costs is not None:
        decided = Decided.of(Decider(model, advisor.policy), batch, windows.periods.weight)
        usual = quoted.rows_without_cost / max(quoted.rows, 1)
        findings += filter(None, [decided.undecided_finding(windows, usual)])
    taken = actions_taken(batch.table, decided.decision if decided else None)
    outcomes = judge_outcomes(advisor, batch.table, windows, options, taken)
    findings += outcomes.findings

    actions = decided.actions(windows) if decided else [{}] * len(windows)
    undecided = decided.undecided(windows).tolist() if decided else [None] * len(windows)
    totals = windows.totals(1.0)
    periods = [
        Period(
            name=windows.name(at),
            rows=round(totals[at]),
            score_psi=scores.psi.item(at),
            scores_drifted=scores.flagged.item(at),
            weighted_psi=sum(weights[name] * own.psi.item(at) for name, own in columns.items()),
            column_psi={name: own.psi.item(at) for name, own in columns.items()},
            drifted=[name for name, own in columns.items() if own.flagged[at]],
            actions=actions[at],
            undecided=undecided[at],
            outcomes=outcomes.figures[at],
        )
        for at in range(len(windows))
    ]
    agree = outcomes.figures[windows.newest] is not None and not outcomes.findings
    verdict, advice = verdict_of(findings, scores.psi.item(windows.newest), agree)
    if not findings and not any(outcomes.figures) and outcomes.saving_per_case is None:
        advice += " That is of the inputs and the scores: no outcome could be checked."
    result = Monitoring(
        target=model.outcome.name,
        focus=quoted.focus,
        table=Path(batch.table.name).name,
        rows=periods[-1].rows,
        every=None,
        verdict=verdict,
        advice=advice,
        findings=findings,
        periods=periods[: len(windows.period_names)],
        overall=periods[-1],
        weights={name: weights[name] for name in columns},
        quoted_saving=quoted.saving_per_case,
        quoted_actions=_quoted_actions(quoted, actions[-1]),
        saving_per_case=outcomes.saving_per_case,
        notes=outcomes.notes,
    )
    # Outcomes that are reported wrongly or late have changed no action.
    if decided is None or all(each.column == model.outcome.name for each in findings):
        return result
    shifts = np.array(baseline.centre)[:, None] - blended
    return with_cost(result, windows, outcomes, decided, shifts)


def _quoted_actions(quoted: Assessment, actions: dict[str, float]) -> dict[str, float]:
    return {name: sum(quoted.actions[name].values()) for name in actions if name in quoted.actions}
