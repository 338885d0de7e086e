"""Whether the cases were split between the variants as planned, and alike at all times."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from weighup.assessment.variant_means import Arms
from weighup.data.names import match_labels
from weighup.dataset.time_column import find_time, moments
from weighup.errors import InputError, listing
from weighup.tasks.ab_testing.cases import Observations
from weighup.wording import counted

#: A split is not the planned one if chance would give it less often than this.
_SURPRISING = 0.001
_MOST_PERIODS = 30
_PERIOD_CASES = 200  # for each variant, on average


@dataclass(frozen=True)
class Split:
    """The variants' `planned` and `observed` shares, and how often chance would part them so far.

    Unless a plan `was_given`, it is taken to be an even split.
    """

    planned: dict[str, float]
    observed: dict[str, float]
    p_value: float
    is_as_planned: bool
    was_given: bool


def check_split(cases: Observations, plan: Mapping[str, float] | None) -> Split:
    """Pearson's test for a sample ratio mismatch, on the subjects that have an outcome."""
    names = cases.names
    shares = np.full(len(names), 1 / len(names)) if plan is None else _planned(plan, names)
    counts = np.bincount(cases.arms.unit_variants)
    expected = shares * counts.sum()
    chance = float(chdtrc(len(names) - 1, ((counts - expected) ** 2 / expected).sum()))
    return Split(
        planned=dict(zip(names, shares.tolist(), strict=True)),
        observed=dict(zip(names, (counts / counts.sum()).tolist(), strict=True)),
        p_value=chance,
        is_as_planned=chance >= _SURPRISING,
        was_given=plan is not None,
    )


def _planned(plan: Mapping[str, float], names: list[str]) -> np.ndarray:
    places = match_labels(plan, names)
    if sorted(places) != list(range(len(names))):
        raise InputError(
            f"Give each of the variants, {listing(names)}, its planned share in --split. It has "
            f"{counted(len(plan), 'share')}, for {listing(plan)}."
        )
    shares = np.empty(len(names))
    shares[places] = list(plan.values())
    if not ((shares > 0) & np.isfinite(shares)).all():
        raise InputError("Each share in --split must be a number above 0, such as 90 or 0.1.")
    return shares / shares.sum()


def evened_over_time(cases: Observations, unused: set[str]) -> Observations:
    """If the split changed, as when a variant is ramped up, weights that even it out.

    A variant would otherwise get the credit for the good days on which it was common (Simpson's
    paradox). Each period's rows of a variant are weighted up or down to its overall share.
    """
    table, arms = cases.table, cases.arms
    time = find_time(table, [name for name in table.columns if name not in unused])
    if time is None or not np.isfinite(times := moments(table, time)).all():
        return cases
    count = len(cases.names)
    most = int(np.clip(len(times) // (_PERIOD_CASES * count), 2, _MOST_PERIODS))
    starts = np.unique(np.quantile(times, np.arange(most) / most, method="lower"))
    if len(distinct := np.unique(times)) <= _MOST_PERIODS:
        starts = distinct
    period = np.searchsorted(starts, times, "right") - 1
    if arms.chance_of_imbalance(1.0 * period, np.abs(period - period.mean())) >= _SURPRISING:
        return cases

    cells = np.bincount(period * count + arms.variant, minlength=len(starts) * count)
    cells = cells.reshape(-1, count)
    rows = np.flatnonzero((cells.min(axis=1) >= 2)[period])
    if len(rows) < len(times) / 10:
        raise InputError(
            f"By {time!r}, the variants hardly ran at the same time, so a difference between them "
            "may be one between their periods. Run them side by side. If that column is a result "
            f"of the variant, leave it out with --drop {time!r}."
        )
    variant, period = arms.variant[rows], period[rows]
    overall = np.bincount(variant) / len(rows)
    weight = overall[variant] * cells.sum(axis=1)[period] / cells[period, variant]
    note = f"The split changed with {time!r}, so the variants are compared period by period."
    if len(rows) < len(times):
        note += f" Left out {counted(len(times) - len(rows), 'row')} of periods that lack one."
    return replace(
        cases,
        table=table.take(rows),
        y=cases.y[rows],
        arms=Arms(variant, weight, np.unique(arms.unit[rows], return_inverse=True)[1]),
        notes=[*cases.notes, note],
    )
