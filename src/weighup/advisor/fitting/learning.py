"""From past cases to a tested stack: choosing the columns, shaping time, and training."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from weighup.advisor.fitting.past_cases import Past
from weighup.assessment.assessment import Trial
from weighup.assessment.groups import split_by
from weighup.assessment.intervals import Sample
from weighup.dataset.batch import Batch, owners
from weighup.dataset.cases import Cases
from weighup.dataset.splits import forward_splits
from weighup.distributions.base import concatenate
from weighup.ensemble import trends
from weighup.ensemble.cross_fitting import Tested, Training
from weighup.ensemble.stack import Stack
from weighup.errors import InputError
from weighup.features import privacy
from weighup.features.columns.base import Column
from weighup.guards.screening import SetAside, require_columns, screen

#: A time column that the fit found must leave this share of the cases to test on.
_LEAST_TESTED = 0.05


@dataclass(frozen=True, eq=False)
class Recipe:
    """The user's choices beside the roles. `kinds` says what some columns hold."""

    model: str
    kinds: dict[str, str]
    real_shares: np.ndarray | None
    seed: int


@dataclass(frozen=True, eq=False)
class Learned:
    """`shape` is that of the trend in time. `ratios` correct the classes to their real shares."""

    past: Past
    batch: Batch
    set_aside: list[SetAside]
    ids: list[str]
    shape: str
    ratios: np.ndarray | None
    training: Training
    stack: Stack
    tested: list[Tested]

    def tested_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The table's rows that were tested, and each one's place among the tested cases."""
        cases = self.training.cases
        held_out = np.concatenate([test.cases for test in self.tested])
        place = np.full(len(cases), -1)
        place[held_out] = np.arange(len(held_out))
        rows = np.flatnonzero(place[cases.of_row] >= 0)
        return rows, place[cases.of_row[rows]]

    def trial(self) -> Trial:
        """The tested rows, each with the belief of the model that did not see it."""
        past, cases, tested = self.past, self.training.cases, self.tested
        rows, places = self.tested_rows()
        by_model = zip(*(test.beliefs for test in tested), strict=True)
        belief, *simple = (concatenate(beliefs)[places] for beliefs in by_model)

        y, weight = past.rows.y[rows], past.rows.weight[rows]
        if self.ratios is not None:
            weight = weight * self.ratios[y.astype(np.intp)]
        periods = np.repeat([test.period for test in tested], [len(test.cases) for test in tested])
        sample = Sample(
            weight, cases.unit[cases.of_row[rows]], periods[places] if past.roles.time else None
        )
        protected = {name: split_by(past.table.take(rows), name) for name in past.roles.protect}
        costs = past.case_costs and past.case_costs.take(rows)
        costs = costs and costs.for_share(len(rows) / len(past.rows))
        trial = Trial(past.outcome.name, past.outcome.focus, belief, y, sample, costs)
        return replace(trial, simple=simple[0] if simple else None, protected=protected)


def learn(
    past: Past, recipe: Recipe, advance: Callable[[float], None] = lambda share: None
) -> Learned:
    """`advance` hears of each share of the work that is done."""
    table, rows, roles = past.table, past.rows, past.roles
    columns, aside, ids = screen(
        table, past.outcome, rows.y, rows.weight, roles, past.priced, recipe.kinds, past.amounts
    )
    columns = _private(columns, past, recipe, aside)
    shapes = _allowed_shapes(columns, past)
    if recipe.model in ("trees", "neighbors"):  # which cannot go on along a line
        shapes = tuple(shape for shape in shapes if shape != "line")
    columns = _in_time(columns, past, shapes, aside)
    require_columns(table, columns, aside)

    ratios = None if recipe.real_shares is None else recipe.real_shares / past.class_shares
    shape = "level" if "level" in shapes else "none"
    batch, training = _training(columns, past, recipe, ratios, shape)
    if roles.time and not _can_test_forward(training.cases, past, recipe):
        found = [role for role in roles.found if role != "time"]
        return learn(replace(past, roles=replace(roles, time=None, found=found)), recipe, advance)

    if len(shapes) > 1 and training.trend.place is not None:
        shape = trends.best_shape(training.forecast_losses(shapes))
        # A time without a trend is kept, as it may be the only column.
        columns = [trends.shaped(c, table, shape) if c.name == roles.time else c for c in columns]
        batch, training = _training(columns, past, recipe, ratios, shape)
    stack, tested = training.run(advance)
    return Learned(past, batch, aside, ids, shape, ratios, training, stack, tested)


def _private(
    columns: list[Column], past: Past, recipe: Recipe, aside: list[SetAside]
) -> list[Column]:
    """The columns without what few people share. Those with nothing left are added to `aside`."""
    private = []
    for column in columns:
        column = privacy.with_blurred_extremes(column, past.table, past.holders)
        is_exempt = recipe.model == "neighbors" or column.name in past.roles.keep
        if kept := column if is_exempt else privacy.without_rare(column, past.table, past.holders):
            private.append(kept)
        else:
            who = "people" if past.roles.group else "rows"
            aside.append(SetAside(column.name, "rare", f"no five {who} share any of its values"))
    return private


def _allowed_shapes(columns: list[Column], past: Past) -> tuple[str, ...]:
    roles = past.roles
    if roles.time not in [column.name for column in columns if not column.levels]:
        return ("none",)
    if roles.time in roles.keep or roles.direction(roles.time):
        return ("level", "line")
    return ("none",) if past.outcome.labels else trends.SHAPES


def _in_time(
    columns: list[Column], past: Past, shapes: tuple[str, ...], aside: list[SetAside]
) -> list[Column]:
    """The columns, with a window for the time and for each that follows it.

    Those that would only give a class's odds a trend are added to `aside`.
    """
    table, roles = past.table, past.roles
    if (times := roles.times(table)) is None:
        return columns
    asked = {*roles.keep, *roles.increasing, *roles.decreasing}
    has_trend = not past.outcome.labels or "level" in shapes
    timed = []
    for column in columns:
        is_time = column.name == roles.time and not column.levels
        if not is_time and not trends.follows_time(column, table, times):
            timed.append(column)
        elif (
            "level" in shapes
            and not is_time
            and column.name not in asked
            and trends.is_clock(column)
        ):
            timed.append(trends.shaped(column, table, "none"))  # time itself carries the trend
        elif has_trend or column.name in asked:
            timed.append(trends.shaped(column, table, "level"))
        elif cycles := trends.without_trend(column, table):
            timed.append(cycles)
        else:
            reason = "dates the cases" if is_time else f"only moves on with {roles.time!r}"
            reason = f"it {reason}, and the odds get no trend without --keep"
            aside.append(SetAside(column.name, "time", reason))
    return timed


def _training(
    columns: list[Column], past: Past, recipe: Recipe, ratios: np.ndarray | None, shape: str
) -> tuple[Batch, Training]:
    table, roles = past.table, past.roles
    batch = Batch.of(table, columns)
    cases = Cases.of(
        batch.inputs, past.rows, past.holders.people, roles.times(table), batch.contents
    )
    firsts = owners(columns).searchsorted(np.arange(len(columns))).tolist()
    moving = {
        column.name: first
        for column, first in zip(columns, firsts, strict=True)
        if column.window and column.window[0] < column.window[1]
    }
    place = moving.pop(roles.time or "", None)
    trend = trends.Trend(place, shape, tuple(moving.values()))
    directions = [past.direction(column.name) for column in columns]
    log_odds = None if ratios is None else np.log(ratios)
    return batch, Training(
        cases, columns, directions, past.outcome, recipe.model, recipe.seed, log_odds, trend
    )


def _can_test_forward(cases: Cases, past: Past, recipe: Recipe) -> bool:
    """If the user named the time column, it must."""
    tested = sum(len(split.test) for split in forward_splits(cases, recipe.seed))
    if "time" in past.roles.found:
        return tested >= _LEAST_TESTED * len(cases)
    if not tested:
        raise InputError(
            "The time column leaves no later cases to test on. Give more periods, or leave out "
            "--time."
        )
    return True
