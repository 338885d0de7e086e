"""A validator's figures: those of the fit's own test, and those on new cases."""

from dataclasses import replace

import numpy as np

from weighup.advisor.model import Model
from weighup.assessment.assessment import Assessment, Trial
from weighup.assessment.performance import PERIOD, Validation, validate, with_belief
from weighup.data.table import Table
from weighup.dataset import calendar
from weighup.dataset.dataset import Dataset

_MOST_ROWS = 30_000  # of a fit's test, so that a large fit is not kept waiting
_MOST_PERIODS, _FEWEST_MONTHS = 36, 3


def periods_of(table: Table, time: str | None, every: str | None = None) -> calendar.Split | None:
    """Months by default, unless they are too few or too many. None if the rows have no time."""
    column = table.find(time) if time else None
    if column is None:
        return None
    times, are_seconds = calendar.case_times(table, column)
    if not are_seconds:
        return calendar.by_count(times, _MOST_PERIODS // 2)
    if every is None:
        every = calendar.fitting_length(times, _MOST_PERIODS, ("month", "quarter", "year"))
        if len(calendar.by_calendar(times, every)[1]) < _FEWEST_MONTHS:
            every = calendar.fitting_length(times, 14)
    return calendar.by_calendar(times, every)


def as_described(model: Model, with_delay: bool = True) -> Model:
    """The model for a table that has its derived columns already, and if so only ripe rows."""
    if model.history is None:
        return model
    if with_delay and model.history.delay:
        return replace(model, history=replace(model.history, joins=[], aggregations=[]))
    return replace(model, history=None)


def are_old_enough(dataset: Dataset, periods: np.ndarray) -> np.ndarray:
    """Marks the rows that have an outcome, in periods that have been watched for long enough."""
    rows = dataset.labelled_rows
    testable = dataset.outcome.testable(dataset.y[rows], periods[rows]) if len(rows) else None
    marked = np.zeros(len(dataset), bool)
    marked[rows] = True if testable is None else testable
    return marked


def with_periods(trial: Trial, periods: calendar.Split | None) -> Trial:
    if periods is None:
        return trial
    return replace(trial, protected=trial.protected | {PERIOD: periods})


def validation_of_test(
    trial: Trial, assessment: Assessment, table: Table, rows: np.ndarray, time: str | None
) -> Validation:
    """The `trial` is of these `rows` of the table. The challenger is the simple model, if any."""
    tested = len(rows)
    if tested > _MOST_ROWS:
        # Rows of a rare class all stay, and the others stand for those that are left out.
        chances = np.full(tested, _MOST_ROWS / tested)
        if trial.belief.mean().ndim == 2 and not (trial.cases and trial.cases.costs.is_limited):
            counts = np.bincount(classes := trial.y.astype(np.intp))
            chances = np.minimum(_MOST_ROWS / len(counts) / counts[classes], 1)
        kept = np.flatnonzero(np.random.default_rng(0).random(tested) < chances)
        trial, rows = trial.take(kept), rows[kept]
        if np.ptp(chances):
            weight = trial.sample.weight / chances[kept]
            trial = replace(trial, sample=replace(trial.sample, weight=weight))
        elif trial.cases:
            trial = replace(trial, cases=trial.cases.for_share(len(kept) / tested))
    # Censored rows were made up for across the months, which therefore cannot be told apart.
    if time and trial.sample.weight.all():
        trial = with_periods(trial, periods_of(table.take(rows), time))
    found = validate(trial, with_belief(trial, trial.simple))

    # The money is the assessment's own, so that one interval is quoted everywhere.
    overall = replace(
        found.overall,
        cost_per_case=assessment.cost_per_case,
        saving_per_case=assessment.saving_per_case,
    )
    found = replace(found, overall=overall, sampled_from=tested if len(rows) < tested else None)
    simple = next((rule for rule in assessment.rules if rule.kind == "simple"), None)
    if found.challenger is None or simple is None:
        return found
    challenger = replace(found.challenger, cost_per_case=simple.cost_per_case, saving_per_case=None)
    lead = assessment.saving_over.get(simple.name)
    return replace(found, challenger=challenger, saving_over_challenger=lead)
