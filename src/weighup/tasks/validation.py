"""The work behind the validator's report: what was fitted, and how it fares on which cases."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weighup.advisor.advisor import Advisor
from weighup.advisor.baseline import follows_calendar
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.new_cases import NewCaseOptions, NewCases, read_new_cases
from weighup.advisor.policy import Policy
from weighup.advisor.provenance import Provenance, provenance_of
from weighup.advisor.scorecard import scorecard, why_no_scorecard
from weighup.advisor.validation import are_old_enough, as_described, periods_of, with_periods
from weighup.assessment.assessment import Trial
from weighup.assessment.groups import split_by
from weighup.assessment.performance import Validation, validate
from weighup.data.decision_log import DECIDED_AT
from weighup.data.files import read_bytes
from weighup.dataset.calendar import LENGTHS
from weighup.dataset.time_column import find_time
from weighup.errors import InputError, check_choice
from weighup.storage.model_file import from_bytes, model_id
from weighup.wording import counted


@dataclass(frozen=True)
class Request:
    """What a validator may ask for with new cases. Each field is the parameter of `report`."""

    costs: Any = None
    challenger: Any = None
    by: list[str] = field(default_factory=list)
    every: str | None = None


@dataclass(frozen=True, eq=False)
class Test:
    """One set of cases with known outcomes. `challenger` names the other model, if there is one."""

    title: str
    cases: str
    figures: Validation
    challenger: str | None
    notes: list[str]
    provenance: Provenance | None = None


@dataclass(frozen=True, eq=False)
class Dossier:
    """`no_scorecard` says why there is no `scorecard`. `policy` has the costs of the new cases."""

    advisor: Advisor
    policy: Policy
    model_id: str | None
    tests: list[Test]
    scorecard: pl.DataFrame | None
    no_scorecard: str | None


def dossier(model: Any, data: Any, request: Request, options: NewCaseOptions) -> Dossier:
    """`model` is an advisor or its file."""
    check_choice("every", request.every, (None, *LENGTHS))
    advisor, own_id = _loaded(model)
    summary = advisor.summary
    tests = []
    if data is not None:
        tests.append(_on_new_cases(advisor, data, request, options))
    elif request != Request():
        raise InputError(
            "--costs, --challenger, --by and --every need cases with known outcomes, since the "
            "model file keeps no rows. Give DATA."
        )
    if summary.validation is not None:
        title = "The last update's test" if summary.rows_added else "The fit's own test"
        notes = [*summary.assessment.notes, *_sample_note(summary.validation.sampled_from)]
        simple = "the additive model alone" if summary.validation.challenger else None
        tests.append(Test(title, summary.tested, summary.validation, simple, notes))
    obstacle = why_no_scorecard(advisor.model)
    card = None if obstacle else scorecard(advisor.model)
    return Dossier(advisor, advisor.policy.with_costs(request.costs), own_id, tests, card, obstacle)


def _loaded(model: Any) -> tuple[Advisor, str | None]:
    found = None
    if isinstance(model, str | os.PathLike):
        content = read_bytes(model, "model")
        model, found = from_bytes(content, os.fspath(model)), model_id(content)
    if not isinstance(model, Advisor):
        raise InputError("The validator's report is on a model from 'weighup fit'. Give one.")
    if action := model.model.roles.action:
        raise InputError(
            f"This model was fitted with --action {action!r}, so a case's outcome is seen under "
            "one action only, and AUC and calibration would mislead. Its ordinary report, without "
            "--for, has the value, the overlap and the hidden causes."
        )
    return model, found


def _on_new_cases(advisor: Advisor, data: Any, request: Request, options: NewCaseOptions) -> Test:
    model, policy = advisor.model, advisor.policy.with_costs(request.costs)
    new = read_new_cases(model, data, options)
    table = new.dataset.table
    even = new.representative()
    checked = new.batch if even is None else model.read(even)
    if not options.allow_shift:
        model.refuse_shift(checked, policy.costs)
        new = new.without_unripe_tail(model).at_real_rates(advisor.summary)
    notes = [f"Unlike the training data in {each}." for each in model.shifts(checked, policy.costs)]

    read, table = table, new.dataset.table
    time = _time_column(advisor, new)
    periods = periods_of(table, time, request.every)
    if request.every and periods is None:
        raise InputError(f"No column of {table.name} seems to date the cases. Leave --every out.")
    new.require_outcomes()
    if periods is not None:
        rows = np.flatnonzero(are_old_enough(new.dataset, periods[0]))
        if too_new := len(new.dataset.labelled_rows) - len(rows):
            notes.append(f"Left out {counted(too_new, 'case')} of periods too recent to judge.")
        periods = periods[0][rows], periods[1]
    else:
        rows = new.dataset.labelled_rows
    if len(rows) < len(table):
        dataset = new.dataset.take(rows)
        new, table = replace(new, dataset=dataset, batch=model.read(dataset.table)), dataset.table

    trial = _trial(advisor, policy, new, periods[0] if periods else None)
    groups = {name: split_by(table, name) for name in table.require(request.by, "--by names")}
    trial = with_periods(replace(trial, protected=trial.protected | groups), periods)

    rival, rival_name = None, None
    if request.challenger is not None:
        challenger, rival_id = _loaded(request.challenger)
        rival = _challenged(challenger, advisor, policy, new, trial, options)
        rival_name = f"--model {challenger.summary.model}, fitted to {challenger.summary.table}"
        rival_name += f" ({rival_id})" if rival_id else ""
    name = Path(table.name).name
    return Test(
        title="On new cases",
        cases=f"{counted(len(trial.y), 'case')} of {name}",
        figures=validate(trial, rival),
        challenger=rival_name,
        notes=[*new.notes, *notes, *trial.notes, *_sample_note(new.sampled_from)],
        provenance=provenance_of(data, read, [model.outcome.name, *model.column_names]),
    )


def _trial(advisor: Advisor, policy: Policy, new: NewCases, periods: np.ndarray | None) -> Trial:
    belief = advisor.model.believe(new.batch)
    cases = Decider(advisor.model, policy).case_costs(new.batch, belief) if policy.costs else None
    return new.trial(belief, cases, new.dataset.weight, periods)


def _time_column(advisor: Advisor, new: NewCases) -> str | None:
    model, table = advisor.model, new.dataset.table
    for name in (model.roles.time, DECIDED_AT):
        if name and table.find(name):
            return name
    inputs = [column.name for column in model.columns if not follows_calendar(model, column)]
    taken = {table.find(name) for name in (*inputs, model.outcome.name)}
    return find_time(table, [name for name in table.columns if name not in taken])


def _challenged(
    challenger: Advisor,
    advisor: Advisor,
    policy: Policy,
    new: NewCases,
    trial: Trial,
    options: NewCaseOptions,
) -> Trial:
    """The same rows under the same costs, with the challenger's beliefs."""
    ours, theirs = advisor.outcome, challenger.outcome
    if (ours.name, ours.subject, ours.labels) != (theirs.name, theirs.subject, theirs.labels):
        raise InputError(
            f"The challenger predicts other outcomes, of {theirs.name!r}. Fit it to those of "
            f"{ours.name!r}."
        )
    table, recipe = new.dataset.table, challenger.model.history
    derived = set(recipe.derived if recipe else []) & set(challenger.model.column_names)
    if derived - set(table.columns):
        raise InputError(
            "The challenger has a --history or a --join that this model has not. Make it the "
            "model, and this one the challenger, or write a report on each."
        )
    options = NewCaseOptions(options.allow_shift, options.allow_seen, len(table) + 100)
    own = read_new_cases(as_described(challenger.model, with_delay=False), table, options)
    if not np.array_equal(own.dataset.y, new.dataset.y, equal_nan=True):
        raise InputError(
            "The challenger has learned from some of these cases, which would flatter it. Give "
            "cases that are new to both models."
        )
    rival = _trial(challenger, Policy(policy.costs), own, trial.sample.periods)
    return replace(trial, belief=rival.belief, cases=rival.cases)


def _sample_note(rows: int | None) -> list[str]:
    return [f"The figures are from a sample of the {counted(rows, 'case')}."] if rows else []
