"""Trying every candidate feature on a sample of the cases, and keeping those that add something."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from weighup.advisor.fitting.joined_leaks import leaking_features
from weighup.advisor.fitting.options import FitOptions, as_list
from weighup.advisor.fitting.past_cases import read_past_cases
from weighup.data.formats.parts import held
from weighup.data.names import match_labels
from weighup.data.pieces import Pieces
from weighup.data.source import uniforms
from weighup.data.table import Table
from weighup.dataset.dataset import Dataset
from weighup.dataset.roles import Roles
from weighup.dataset.sampling import TableSample
from weighup.decisions.costs import Costs
from weighup.features.columns.base import Column
from weighup.features.missing_codes import missing_codes
from weighup.features.spellings import spellings
from weighup.guards.screening import screen
from weighup.history import selection
from weighup.history.quantities import Quantity
from weighup.history.recipe import Aggregation, Feature, HistoryRecipe
from weighup.history.spool import Spool
from weighup.history.stage import Sources, staged
from weighup.history.times import Timescale
from weighup.numerics.threads import in_parallel
from weighup.wording import counted

_MOST_FEATURES = 30
_MOST_OUTCOMES = 3  # labels that are counted, and scores that the features must predict
#: A window that spans the cases' log needs that much --past ever after, so it must gain more.
_LONG_HANDICAP = 0.8
_CLEAR_GAIN = 20.0  # in cases' variances
#: Stands for the derived columns, so that a table of nothing but keys and times can be screened.
_STAND_IN = "(derived columns)"


@dataclass(frozen=True, eq=False)
class Glimpse:
    """A sample of the labelled cases, and the `columns` of theirs that pass the guards."""

    dataset: Dataset
    columns: list[Column]

    @classmethod
    def of(
        cls, sample: TableSample, target: str, costs: Costs | None, options: FitOptions
    ) -> "Glimpse":
        table = sample.table
        options.roles_in(table, target)  # a wrong name is reported without the stand-in beside it
        stand_in = pl.Series(_STAND_IN, uniforms(0, 0, len(table)))
        sample = replace(sample, table=replace(table, cells=table.cells.with_columns(stand_in)))
        options = replace(options, keep=[*as_list(options.keep), _STAND_IN])
        # The costs of actions are read later, against the actions themselves.
        past = read_past_cases(sample, target, None if options.action else costs, options)
        columns = screen(past.dataset, past.kinds, past.priced, past.amounts).columns
        return cls(past.dataset, [column for column in columns if column.name != _STAND_IN])

    @property
    def group(self) -> str | None:
        return self.dataset.roles.group

    @property
    def outcome_name(self) -> str:
        return self.dataset.outcome.name

    @property
    def kinds(self) -> dict[str, str]:
        return {column.name: column.value_kind for column in self.columns}

    @property
    def inputs(self) -> list[str]:
        """The columns' names, those that say most about the outcome first."""
        if len(self.columns) <= 4:
            return [column.name for column in self.columns]
        bins = np.array([self._binned(column) for column in self.columns])
        order = self.order
        gains = selection.gains_alone(bins[:, order], self.scores[:, order])
        return [self.columns[place].name for place in np.argsort(-gains, kind="stable")]

    @property
    def scores(self) -> np.ndarray:
        return self.dataset.outcome.association_scores(self.dataset.y).T[:_MOST_OUTCOMES]

    @property
    def order(self) -> np.ndarray:
        """An order in which each stretch of cases can be held out: by group, or else by time."""
        dataset = self.dataset
        if dataset.groups is None and dataset.times is not None:
            return np.argsort(dataset.times, kind="stable")
        units = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
        return np.argsort(uniforms(0, 0, units.max() + 1)[units], kind="stable")

    def binned(self) -> np.ndarray:
        bins = [self._binned(column) for column in self.columns]
        return np.array(bins, np.uint8).reshape(-1, len(self.dataset))

    def _binned(self, column: Column) -> np.ndarray:
        if column.has_features:  # which would be costly to read, and have no bins
            return np.zeros(len(self.dataset), np.uint8)
        values = column.read(self.dataset.table, column.name).values
        return selection.binned(values, is_category=column.level_count > 0)

    def times(self, recipe: HistoryRecipe, scale: Timescale | None) -> np.ndarray | None:
        """The times that the cases have, on this scale."""
        if scale is None:
            return None
        times = scale.read(self.dataset.table, str(recipe.time))
        return times[np.isfinite(times)]

    def outcome_quantities(self, table: Table) -> list[Quantity]:
        """How earlier outcomes are totalled, in a table that may have unripe ones too."""
        outcome = self.dataset.outcome
        (name,) = table.require([outcome.name], "holds the outcome")
        if not outcome.labels:
            unit = table.unit(name)
            codes = missing_codes(table.numbers(name, unit).values, name)
            return [Quantity(name, is_outcome=True, unit=unit, missing_codes=codes)]
        written = spellings(table, name)[1]
        places = match_labels(written, outcome.labels)
        waiting = [text for text, place in zip(written, places, strict=True) if place < 0][:20]
        # The commonest is what an outcome is when nothing is reported, so the others are counted.
        counted_labels = np.argsort(-self.dataset.label_shares, kind="stable")[1:]
        return [
            Quantity(name, is_outcome=True, levels=outcome.labels, level=level, waiting=waiting)
            for level in counted_labels[:_MOST_OUTCOMES].tolist()
        ]


def choose_features(
    recipe: HistoryRecipe, sources: Sources, glimpse: Glimpse, kept: list[str]
) -> tuple[HistoryRecipe, list[str]]:
    """The recipe with the chosen features, and sentences on them. The user vouches for `kept`."""
    table = glimpse.dataset.table
    with Spool() as spool:
        cases = Pieces(table.name, [held(table)], table.stated)
        result = staged(recipe, cases, sources, spool, checked=False, cases_count=False)
        cells = result.pieces.whole().cells
    leaks, notes = leaking_features(recipe, cells, glimpse.dataset, kept)
    offered = [
        (each, feature)
        for each in recipe.aggregations
        for feature in each.features
        if feature.name not in leaks and not _undoes_direction(each, feature, glimpse.dataset.roles)
    ]
    order = glimpse.order
    values = [cells.get_column(feature.name).to_numpy() for _, feature in offered]
    bins = np.array(list(in_parallel(lambda each: selection.binned(each[order]), values)))
    if (times := glimpse.dataset.times) is not None:
        spans_log = np.array([feature.spans_log for _, feature in offered])
        bins[spans_log & selection.grow_with(bins, times[order])] = 0
        # Without a delay the newest outcomes may be unripe, so they must not set the level.
        if recipe.delay is None and not glimpse.dataset.outcome.trends_by_default:
            scores = glimpse.scores
            for place, (_, feature) in enumerate(offered):
                has_warm_up = feature.known_from is not None
                if has_warm_up and selection.warm_up_differs(values[place], times, scores):
                    bins[place] = 0
    handicaps = np.array(
        [_LONG_HANDICAP if f.spans_log and a.join is None else 1.0 for a, f in offered]
    )
    chosen, alone = selection.select(
        glimpse.binned()[:, order], bins, glimpse.scores[:, order], handicaps, _MOST_FEATURES
    )
    alone[bins.min(axis=1) == bins.max(axis=1)] = -np.inf

    by_source: dict[str, list[int]] = {}
    for place, (aggregation, _) in enumerate(offered):
        by_source.setdefault(_source(recipe, aggregation), []).append(place)
    for source, places in by_source.items():
        # How often and how lately are kept if they help by themselves. The rough model is too
        # coarse to see what they add to their relatives, and the real one is not.
        for statistic in ("count", "since_last"):
            alike = [place for place in places if offered[place][1].statistic == statistic]
            if (best := alone[alike].max(initial=0)) > _CLEAR_GAIN:
                nearly_best = [place for place in alike if alone[place] > 0.9 * best]
                chosen.append(max(nearly_best, key=lambda place: offered[place][1].window))
        if count := len(set(places) & set(chosen)):
            notes.append(
                f"Of {counted(len(places), 'column')} made from {source}, {count} helped on "
                "held-out cases."
            )
        else:
            # The model still reads what the user asked for, so that its commands are as expected.
            chosen.append(max(places, key=lambda place: alone[place]))
            notes.append(
                f"None of {counted(len(places), 'column')} made from {source} clearly helped on "
                "held-out cases. The best is kept, but you could do without."
            )
    return recipe.keeping({offered[place][1].name for place in chosen}), notes


def _undoes_direction(aggregation: Aggregation, feature: Feature, roles: Roles) -> bool:
    """Whether it moves with the case's own value in a column that is bound to a direction."""
    if feature.quantity is None or feature.statistic not in ("ratio", "excess"):
        return False
    return bool(roles.direction(aggregation.quantities[feature.quantity].column))


def _source(recipe: HistoryRecipe, aggregation: Aggregation) -> str:
    if aggregation.join is None:
        return f"the history of {aggregation.key.columns[0]!r}"
    return recipe.joins[aggregation.join].label
