"""Which variant of an experiment to adopt, from a table with a row for each case."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from weighup.assessment.experiments import Stakes
from weighup.assessment.variant_means import VariantMeans
from weighup.data.names import match_labels
from weighup.data.read import open_table
from weighup.dataset.roles import Roles
from weighup.errors import InputError, listing
from weighup.tasks.ab_testing.cases import read_observations
from weighup.tasks.ab_testing.covariates import adjustment
from weighup.tasks.ab_testing.experiment import Experiment, Variant
from weighup.tasks.ab_testing.split import check_split, evened_over_time

_CONTROL = re.compile(
    r"(?i)(control|ctrl|holdout|placebo|baseline|old|original|current|none|no|off|false|0)(\b|_)"
)


def ab(
    data: Any,
    action: str,
    target: str,
    *,
    control: Any = None,
    split: Mapping[Any, float] | None = None,
    success: Any = None,
    missing: str | None = None,
    group: str | Literal[False] | None = None,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    value: float | None = None,
    horizon: int | None = None,
    trial_cost: float = 0.0,
    **reading: Any,
) -> Experiment:
    """Compare the variants of a randomised experiment, by a rate, a count or an amount.

    Parameters
    ----------
    data : A table with a row for each case, in any form that `read_table` takes.
    action : The column that says which variant each case got.
    target : The column that holds the outcome: yes or no, or a number.
    control : The variant that the others are measured against. By default one with a name such as
        "control", or else the first.
    split : Each variant's planned share, such as {"old": 90, "new": 10}. By default they are even.
    success : The outcome to count, if the target holds names.
    missing : "zero" or "unknown": what a blank outcome means.
    group : The column that says whose each row is. By default it is looked for, and "none" or False
        says that there is none.
    drop : Columns that must not narrow the intervals, as the variant may have changed them.
    keep : Columns that were known before the variant was given, whatever they look like.
    value : What a success, or one unit of the outcome, is worth. It is negative if less is better.
    horizon : How many cases the choice will apply to. Further trials come out of those.
    trial_cost : What each further trial costs.
    reading : The options of `read_table`.

    >>> visits = {"page": ["old", "new"] * 200, "bought": [0, 0, 0, 1, 1, 1, 0, 0] * 50}
    >>> result = ab(visits, action="page", target="bought")
    >>> result.best, round(result.options[1].difference.value, 2)
    ('new', 0.25)
    """
    stakes = Stakes(1.0 if value is None else value, horizon, trial_cost)
    table = open_table(data, [str(action), str(target)], **reading)
    success = None if success is None else str(success)
    cases = read_observations(table, str(action), str(target), success, missing, group)
    roles = Roles.of(table, cases.target, drop=drop, keep=keep)
    unused = {cases.action, cases.target, *roles.drop, *filter(None, [cases.group])}
    planned = check_split(cases, split)
    cases = evened_over_time(cases, unused)

    y, arms, names = cases.y, cases.arms, cases.names
    is_rate = cases.success is not None
    adjusted = adjustment(cases, unused, roles.keep)
    means = VariantMeans.of(y, adjusted.foreseen, arms, is_rate)
    plain = VariantMeans.of(y, np.zeros(len(y)), arms, is_rate)
    verdict = means.verdict(stakes)

    first = _control(names, control)
    counts = np.bincount(arms.variant)
    observed = np.bincount(arms.variant, y) / counts
    intervals, differences = means.intervals(), means.differences(first)
    options = [
        Variant(
            name=names[place],
            cases=counts.item(place),
            observed=observed.item(place),
            mean=intervals[place].value,
            low=intervals[place].low,
            high=intervals[place].high,
            difference=None if place == first else differences[place],
            chance_best=verdict.chances.item(place),
            expected_loss=verdict.losses.item(place),
        )
        for place in sorted(range(len(names)), key=lambda place: place != first)
    ]
    is_broken = planned.was_given and not planned.is_as_planned
    return Experiment(
        target=cases.target,
        success=cases.success,
        options=options,
        best=None if is_broken else names[verdict.best],
        control=names[first],
        split=planned,
        adjusted_for=adjusted.columns,
        narrowed_by=float(1 - np.sqrt((1 / means.trials).sum() / (1 / plain.trials).sum())),
        set_aside=adjusted.set_aside,
        notes=cases.notes,
        in_money=value is not None,
        horizon_loss=verdict.horizon_loss,
        more_trials=verdict.more_trials,
        more_trials_gain=verdict.more_trials_gain,
    )


def _control(names: list[str], given: Any) -> int:
    if given is None:
        return next((place for place, name in enumerate(names) if _CONTROL.match(name)), 0)
    (place,) = match_labels([given], names)
    if place < 0:
        raise InputError(f"--control is {given!r}, but the variants are {listing(names)}.")
    return place
