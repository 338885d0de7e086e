"""Reading an experiment's table: each case's variant and outcome, and whose it is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from weighup.assessment.experiments import MOST_OPTIONS
from weighup.assessment.variant_means import Arms
from weighup.data.names import match_labels
from weighup.data.table import Table
from weighup.dataset.roles import Roles
from weighup.dataset.subject_column import find_subject
from weighup.errors import InputError, check_choice, listing
from weighup.outcomes.number import NumberOutcome
from weighup.wording import counted, percent

_MANY_BLANK = 0.01  # the share of the outcomes from which blanks may stand for zeros


@dataclass(frozen=True, eq=False)
class Observations:
    """The rows that have a variant and an outcome. `success` is the outcome that a rate counts."""

    table: Table
    action: str
    target: str
    names: list[str]
    y: np.ndarray
    success: str | None
    arms: Arms
    group: str | None
    notes: list[str]


def read_observations(
    table: Table,
    action: str,
    target: str,
    success: str | None,
    missing: str | None,
    group: str | bool | None,
) -> Observations:
    """The arguments are those of `ab`."""
    (action,) = table.require([action], "--action names")
    (target,) = table.require([target], "is the target")
    if action == target:
        raise InputError(f"--action and --target both name {action!r}. Give two different columns.")
    notes: list[str] = []
    y, success = _outcomes(table, target, success, missing, notes)
    notes += _uneven_blanks(*table.labels(action), np.isnan(y))
    has_variant = table.labels(action)[0] >= 0
    if without := int((~has_variant & ~np.isnan(y)).sum()):  # the others are counted already
        notes.append(f"Left out {counted(without, 'row')} with a blank {action!r}.")
    rows = np.flatnonzero(has_variant & ~np.isnan(y))
    if len(rows) < len(table):
        table, y = table.take(rows), y[rows]

    variant, names = table.labels(action)
    if not 2 <= len(names) <= MOST_OPTIONS:
        raise InputError(
            f"{table.name}, column {action!r} has {counted(len(names), 'variant')} with an outcome"
            f"{', such as ' if names else ''}{listing(names, 3)}. Name a column of 2 to "
            f"{MOST_OPTIONS} variants with --action."
        )
    subject = _subject_column(table, action, target, y, group)
    arms = _arms(table, variant, subject, notes)
    units = np.bincount(arms.unit_variants)
    if units.min() < 2:
        raise InputError(
            f"{table.name} has only one {subject or 'row'} of {names[units.argmin()]!r}. Give a "
            "row for each case. If you have totals, give those instead: weighup ab old=40/100 "
            "new=50/100"
        )
    return Observations(table, action, target, names, y, success, arms, subject, notes)


def _uneven_blanks(variant: np.ndarray, names: list[str], is_blank: np.ndarray) -> list[str]:
    """A sentence, if the variants lack outcomes more unequally than chance explains (p < 0.001)."""
    has_variant = variant >= 0
    rows = np.bincount(variant[has_variant], minlength=len(names))
    blanks = np.bincount(variant[has_variant & is_blank], minlength=len(names))
    if len(names) < 2 or blanks.sum() in (0, rows.sum()):
        return []
    shares, usual = blanks / rows, blanks.sum() / rows.sum()
    chi_square = rows @ (shares - usual) ** 2 / (usual * (1 - usual))
    if chdtrc(len(names) - 1, chi_square) >= 0.001:
        return []
    most, least = shares.argmax(), shares.argmin()
    return [
        f"The outcome is blank for {percent(shares[most])} of {names[most]!r}, but for "
        f"{percent(shares[least])} of {names[least]!r}. The cases that are left may not be alike, "
        "which would bias the differences. If a blank means that nothing happened, give "
        "--missing zero."
    ]


def _outcomes(
    table: Table, target: str, success: str | None, missing: str | None, notes: list[str]
) -> tuple[np.ndarray, str | None]:
    """Each row's outcome, NaN if it is unknown, and the outcome that is counted, if one is."""
    if missing is not None:
        check_choice("missing", missing, ("zero", "unknown"))
    if table.kind(target) == "empty":
        raise InputError(f"{table.name}, column {target!r} is empty. Give the cases' outcomes.")
    positions, labels = table.labels(target)
    flags = match_labels(labels, ["0", "1"]) if len(labels) <= 2 else [-1]
    if success is not None:
        (place,) = match_labels([success], labels)
        if place < 0:
            raise InputError(
                f"--success is {success!r}, but {target!r} holds {listing(labels)}. Name one of "
                "those."
            )
        y, success = 1.0 * (positions == place), labels[place]
    elif min(flags) >= 0:
        y = np.array(flags, dtype=float)[positions]
        success = labels[flags.index(1)] if 1 in flags else "1"
    elif table.kind(target) == "number":
        outcome = NumberOutcome(target, unit=table.unit(target)).with_codes_of(table)
        y = outcome.read(table).copy()
        notes += [sentence.partition(" If it is one")[0] for sentence in outcome.left_out(table)]
    else:
        raise InputError(
            f"{table.name}, column {target!r} holds {listing(labels, 5)}. Say which of them to "
            "count, with --success."
        )

    is_blank = positions < 0
    has_zeros = (y[~is_blank] == 0).any()
    if missing is None and is_blank.mean() > _MANY_BLANK and not has_zeros:
        raise InputError(
            f"{table.name}, column {target!r} is blank in {counted(is_blank.sum(), 'row')}, and "
            "never 0. If a blank means that nothing happened, say --missing zero. To leave those "
            "rows out, say --missing unknown."
        )
    y[is_blank] = 0 if missing == "zero" else np.nan
    if is_blank.any() and missing != "zero":
        notes.append(f"Left out {counted(is_blank.sum(), 'row')} with a blank {target!r}.")
    return y, success


def _subject_column(
    table: Table, action: str, target: str, y: np.ndarray, group: str | bool | None
) -> str | None:
    if group is None:
        others = [name for name in table.columns if name not in (action, target)]
        return find_subject(table, others, [], target, y)
    if group is False or (str(group).lower() == "none" and not table.find(str(group))):
        return None
    return table.require([str(group)], "--group names")[0]


def _arms(table: Table, variant: np.ndarray, subject: str | None, notes: list[str]) -> Arms:
    weight = np.ones(len(table))
    subjects = Roles(group=subject).groups(table)
    if subjects is None:
        return Arms(variant, weight, np.arange(len(table)))
    count = variant.max() + 1
    pairs, unit = np.unique(subjects * count + variant, return_inverse=True)
    notes.append(
        f"Rows with the same {subject} count as one for the intervals. If that is wrong, name "
        "another column with --group, or say --group none."
    )
    if mixed := int((np.bincount(pairs // count) > 1).sum()):
        notes.append(
            f"{counted(mixed, 'value')} of {subject} had more than one variant. If one can affect "
            "what follows the other, the differences are understated."
        )
    return Arms(variant, weight, unit)
