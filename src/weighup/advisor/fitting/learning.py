"""From past cases to a tested stack: choosing the columns, shaping time, and cross-fitting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from weighup.advisor.fitting.past_cases import PastCases
from weighup.assessment.assessment import Trial
from weighup.assessment.groups import split_by
from weighup.assessment.intervals import Sample
from weighup.data.column_threads import for_columns
from weighup.data.table import Table
from weighup.dataset.batch import Batch, first_inputs
from weighup.dataset.cases import Cases
from weighup.dataset.dataset import Dataset
from weighup.dataset.splits import forward_splits
from weighup.distributions.base import Distribution, concatenate
from weighup.distributions.categorical import Categorical
from weighup.ensemble import trends
from weighup.ensemble.cross_fitting import CrossFit, CrossFitter
from weighup.ensemble.members.base import Recipe
from weighup.ensemble.members.many_classes import for_many_classes, most_features
from weighup.ensemble.stored_cells import are_worth_storing
from weighup.errors import InputError
from weighup.features.columns.base import Column
from weighup.guards.screening import Screened, SetAside, require_columns, screen
from weighup.ranking.queries import Queries, query_codes

#: A time column that the fit found must leave this share of the cases to test on.
_LEAST_TESTED = 0.05


@dataclass(frozen=True, eq=False)
class Learned:
    """`batch` has the labelled rows as the model reads them. `shape` is that of the trend."""

    past: PastCases
    batch: Batch
    set_aside: list[SetAside]
    ids: list[str]
    shape: str
    fitter: CrossFitter
    fitted: CrossFit

    def tested_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that were tested, and each one's place among the tested cases."""
        cases = self.fitter.cases
        held_out = np.concatenate([test.cases for test in self.fitted.tests])
        place = np.full(len(cases), -1)
        place[held_out] = np.arange(len(held_out))
        rows = np.flatnonzero(place[cases.of_row] >= 0)
        return rows, place[cases.of_row[rows]]

    def trial(self) -> Trial:
        """The tested rows, each with the belief of the model that did not see it."""
        dataset, cases, tests = self.past.dataset, self.fitter.cases, self.fitted.tests
        rows, places = self.tested_rows()
        periods = None
        if dataset.roles.time:
            sizes = [len(test.cases) for test in tests]
            periods = np.repeat([test.period for test in tests], sizes)[places]
        weight = dataset.weight_at(self.past.real_shares)[rows]
        costs = self.past.case_costs
        if costs is not None:
            costs = costs.take(rows).for_share(len(rows) / len(dataset))
        simple = [test.simple_belief for test in tests if test.simple_belief is not None]
        trial = Trial(
            target=dataset.outcome.name,
            focus=dataset.outcome.focus,
            belief=concatenate([test.belief for test in tests])[places],
            y=dataset.y[rows],
            sample=Sample(weight, cases.unit[cases.of_row[rows]], periods),
            cases=costs,
            simple=concatenate(simple)[places] if simple else None,
            protected={
                name: split_by(dataset.table.take(rows), name) for name in dataset.roles.protect
            },
        )
        return dataset.outcome.for_test(self._with_one_winner(trial, rows))

    def _with_one_winner(self, trial: Trial, rows: np.ndarray) -> Trial:
        """If one row of a query wins, the test is of chances that add up, as a decision's do."""
        rivals = self.past.rivals
        if rivals is None or (winner := rivals.winner) is None:
            return trial
        queries = Queries.of(query_codes(self.past.dataset.table, rivals.among)[rows])
        labels = np.array(self.past.dataset.outcome.labels)

        def shifted(belief: Distribution) -> Distribution:
            return Categorical(winner.shifted(belief.mean(), queries), labels)

        simple = None if trial.simple is None else shifted(trial.simple)
        return replace(trial, belief=shifted(trial.belief), simple=simple)


def learn(
    past: PastCases,
    recipe: Recipe,
    seed: int,
    advance: Callable[[float], None] = lambda share: None,
) -> Learned:
    """`advance` hears of each share of the work that is done."""
    dataset = past.dataset
    table, roles = dataset.table, dataset.roles
    screened = choose_columns(past, recipe)
    columns, aside = screened.columns, screened.set_aside
    shapes = _allowed_shapes(columns, dataset, recipe)

    shape = "level" if "level" in shapes else "none"
    batch, fitter = _cross_fitter(columns, past, recipe, seed, shape)
    if roles.time and not can_test_forward(fitter.cases, "time" in roles.found, seed):
        found = [role for role in roles.found if role != "time"]
        return learn(past.with_roles(replace(roles, time=None, found=found)), recipe, seed, advance)
    if (lean := _without_idle_cells(columns, table, fitter)) != columns:
        columns = lean
        batch, fitter = _cross_fitter(columns, past, recipe, seed, shape)
    if len(shapes) > 1 and fitter.trend.place is not None:
        shape = trends.best_shape(fitter.forecast_losses(shapes))
        # A time without a trend is kept, as it may be the only column.
        columns = [
            trends.shaped(column, table, shape) if column.name == roles.time else column
            for column in columns
        ]
        batch, fitter = _cross_fitter(columns, past, recipe, seed, shape)
    return Learned(past, batch, aside, screened.ids, shape, fitter, fitter.run(advance))


def choose_columns(past: PastCases, recipe: Recipe) -> Screened:
    """The columns that pass the guards, without what is private, and with a window for time."""
    dataset = past.dataset
    screened = screen(dataset, past.kinds, past.priced, past.amounts)
    aside = screened.set_aside
    columns = screened.columns
    if past.history:
        from weighup.history.column import adopted

        columns = adopted(columns, past.history, dataset.table)
    if most := most_features(columns, len(dataset.outcome.labels)):
        columns = [column.with_most_features(dataset.table, most) for column in columns]
    columns = _private(columns, dataset, recipe, aside)
    columns = _in_time(columns, dataset, _allowed_shapes(columns, dataset, recipe), aside)
    require_columns(dataset.table, columns, aside)
    return replace(screened, columns=_with_encoders(columns, past))


def _with_encoders(columns: list[Column], past: PastCases) -> list[Column]:
    used = {column.name for column in columns}
    for name, choice in past.encoders.items():
        if name not in used and str(choice).lower() != "none":
            raise InputError(
                f"--encoder names {name!r}, which the model does not use. If it holds text, "
                f"pictures or videos, say so with --as, such as --as {name!r}=text."
            )
    table = past.dataset.table
    return [column.with_encoder(table, past.encoders.get(column.name)) for column in columns]


def _without_idle_cells(columns: list[Column], table: Table, fitter: CrossFitter) -> list[Column]:
    """The columns, each without its stored cells unless held-out cases gain by them."""
    chosen = []
    for column, place in zip(columns, first_inputs(columns), strict=True):
        lean = column.without_stored_cells(table)
        if lean is not None:
            (embedding,) = Batch.of(table, [lean]).embeddings.values()
            if not are_worth_storing(fitter.fitter, place, embedding):
                column = lean
        chosen.append(column)
    return chosen


def _private(
    columns: list[Column], dataset: Dataset, recipe: Recipe, aside: list[SetAside]
) -> list[Column]:
    """The columns without what few people share. Those with nothing left are added to `aside`."""
    table, holders = dataset.table, dataset.holders
    by_name = {column.name: column for column in columns}

    def blurred(name: str) -> Column:
        return by_name[name].with_blurred_extremes(table, holders)

    private = []
    for column in for_columns(blurred, table, list(by_name)):
        if recipe.keeps_rows or column.name in dataset.roles.keep:
            private.append(column)
        elif kept := column.without_rare(dataset.table, dataset.holders):
            private.append(kept)
        else:
            who = "people" if dataset.roles.group else "rows"
            aside.append(SetAside(column.name, "rare", f"no five {who} share any of its values"))
    return private


def _allowed_shapes(columns: list[Column], dataset: Dataset, recipe: Recipe) -> tuple[str, ...]:
    roles = dataset.roles
    if not any(column.name == roles.time and column.can_trend for column in columns):
        return ("none",)
    trending = ("level", "line") if recipe.can_extrapolate else ("level",)
    if roles.time in roles.keep or roles.direction(str(roles.time)):
        return trending
    return ("none", *trending) if dataset.outcome.trends_by_default else ("none",)


def _in_time(
    columns: list[Column], dataset: Dataset, shapes: tuple[str, ...], aside: list[SetAside]
) -> list[Column]:
    """The columns, with a window for the time and for each that follows it.

    Those that would only give a trend to an outcome that may have none are added to `aside`.
    """
    table, roles, times = dataset.table, dataset.roles, dataset.times
    if times is None:
        return columns
    asked = {*roles.keep, *roles.increasing, *roles.decreasing}
    time_has_trend = "level" in shapes
    timed = []
    for column in columns:
        is_time = column.name == roles.time and column.can_trend
        is_asked = column.name in asked
        if not is_time and not trends.follows_time(column, table, times):
            timed.append(column)
        elif time_has_trend and column.is_clock and not (is_time or is_asked):
            timed.append(trends.shaped(column, table, "none"))  # time itself carries the trend
        elif time_has_trend or dataset.outcome.trends_by_default or is_asked:
            timed.append(trends.shaped(column, table, "level"))
        elif seasonal := column.seasonal_part(table):
            timed.append(seasonal)
        else:
            reason = "dates the cases" if is_time else f"only moves on with {roles.time!r}"
            reason = f"it {reason}, and the odds get no trend without --keep"
            aside.append(SetAside(column.name, "time", reason))
    return timed


def _cross_fitter(
    columns: list[Column], past: PastCases, recipe: Recipe, seed: int, shape: str
) -> tuple[Batch, CrossFitter]:
    dataset = past.dataset
    outcome, roles = dataset.outcome, dataset.roles
    batch = Batch.of(dataset.table, columns, roles)
    moving = {
        column.name: first
        for column, first in zip(columns, first_inputs(columns), strict=True)
        if column.has_trend
    }
    time_place = moving.pop(roles.time or "", None)
    log_odds = None
    if past.real_shares:
        log_odds = np.log(np.array(past.real_shares) / dataset.label_shares)
    cases = replace(Cases.of_dataset(dataset, batch), known_after=roles.known_after)
    fitter_of = partial(
        CrossFitter,
        cases,
        columns,
        outcome,
        seed=seed,
        directions=[roles.direction(column.name) * outcome.score_sign for column in columns],
        log_odds=log_odds,
        trend=trends.Trend(time_place, shape, tuple(moving.values())),
        tests_all=past.needs_every_case_tested or bool(recipe.sample_rows),
    )
    fitter = fitter_of(recipe)
    suited = for_many_classes(recipe, columns, fitter.target.family, len(cases))
    return batch, fitter if suited is recipe else fitter_of(suited)


def can_test_forward(cases: Cases, time_was_found: bool, seed: int) -> bool:
    """If the user named the time column, it must."""
    tested = sum(len(split.test) for split in forward_splits(cases, seed))
    if time_was_found:
        return tested >= _LEAST_TESTED * len(cases)
    if not tested and cases.known_after:
        raise InputError(
            "No case comes --known-after later than enough others, so there is none to test on. "
            "Give a longer stretch of time, or say with --as-of when the outcomes were recorded."
        )
    if not tested:
        raise InputError(
            "The time column leaves no later cases to test on. Give more periods, or leave out "
            "--time."
        )
    return True
