"""Any table in; each row's segment, outlier score and place on a map out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weighup.data.frames import like
from weighup.data.read import open_table
from weighup.data.source import Arrays
from weighup.data.table import Table
from weighup.dataset.dataset import MOST_COLUMNS, check_size
from weighup.dataset.result_tables import beside, id_columns, ids
from weighup.dataset.roles import Roles
from weighup.errors import InputError, check_range, listing
from weighup.features.column_names import names_a_key
from weighup.features.coordinates import Coordinates
from weighup.flags import for_caller
from weighup.guards.screening import SetAside, identifies
from weighup.inference.covariance import Scatter, axes_of, signed
from weighup.numerics.nearest import Index
from weighup.numerics.threads import row_blocks
from weighup.tasks import segment_profiles
from weighup.unsupervised.segments import Division, Segments, divide, find_segments
from weighup.wording import counted, percent

_SAMPLE = 6000  # rows in which segments are sought, and among which neighbours are
_MOST_SEGMENTS = 100  # that may be asked for
_MOST_KEYS = 100  # in a column such as store_id, for it to be a category and no ID
_NEIGHBOURS = 10
_EXPLAINED = 1000  # outliers that get reasons
_CATEGORY_BLUR = 0.55  # so that one category's levels alone leave no gap


@dataclass(frozen=True, eq=False, repr=False)
class Exploration:
    """`table` has each row's `segment`, `outlier_score`, `map_x`, `map_y` and `why_odd`.

    A score is the distance to the nearest rows, over what is usual. `directions` say in words what
    the map's two axes follow, and `shown` is their share of all the variation. If a number of
    segments was asked for, `explained` is the share of the variation that lies between them.
    """

    name: str
    table: Any
    ids: list[str]
    columns: list[str]
    segments: list[segment_profiles.SegmentProfile]
    outliers: int
    directions: list[str]
    shown: float
    explained: float | None = None

    def sentences(self) -> list[str]:
        lines = [
            f"Explored {counted(len(self.table), 'row')} of {self.name} by {listing(self.columns)}."
        ]
        if self.explained is not None:
            lines.append(
                f"Divided into {len(self.segments)} as asked, so there may be no gap between the "
                f"segments. They account for {percent(self.explained)} of how the rows differ."
            )
        elif len(self.segments) == 1:
            lines.append(
                "There are no real segments: no clear gap parts any rows from the rest. To divide "
                "them anyway, give a number with --segments."
            )
        for number, segment in enumerate(self.segments if len(self.segments) > 1 else [], 1):
            lines.append(
                f"Segment {number} ({counted(segment.rows, 'row')}, "
                f"{percent(segment.rows / len(self.table))}): {'; '.join(segment.traits)}."
            )
        return [
            *lines,
            f"Far from all the others: {counted(self.outliers, 'row')}."
            if self.outliers
            else "No row stands out as odd.",
        ]

    def __repr__(self) -> str:
        return for_caller("\n".join(self.sentences()))


def explore(
    data: Any, *, segments: int | None = None, drop: Any = (), seed: int = 0, **reading: Any
) -> Exploration:
    """Find a table's segments and outliers.

    Parameters
    ----------
    data : A path or a data frame. The result's table is a frame of the same kind.
    segments : How many to divide the rows into. By default, only those that a clear gap parts.
    drop : Columns to ignore.
    seed : Fixes the sample in which segments are sought.
    reading : The options of `read_table`.

    >>> size = np.random.default_rng(0).normal(size=200) + np.repeat([0, 9], 100)
    >>> len(explore({"size": size}).segments)
    2
    """
    if segments is not None:
        segments = check_range("segments", segments, 2, _MOST_SEGMENTS, whole=True)
    drop = [drop] if isinstance(drop, str) else list(drop or ())
    table = open_table(data, most_columns=MOST_COLUMNS + len(drop), **reading)
    random = np.random.default_rng(seed)
    check_size(table, roles := Roles.of(table, "", drop=drop))
    findings = {name: _left_out(table, name) for name in table.columns if name not in roles.drop}
    coordinates = Coordinates.learn(table, [name for name, found in findings.items() if not found])
    if not coordinates.columns or len(table) < 3:
        raise InputError(
            f"{table.name} has nothing to explore. Give 3 rows or more, with columns that vary "
            "and are not IDs."
        )
    values = coordinates.values(table)
    chosen = np.sort(random.choice(len(table), min(len(table), _SAMPLE), replace=False))
    sample = coordinates.points(values, chosen).astype(float)
    spread, axes = axes_of(Scatter.of(Arrays.of(sample)).squares, 2)
    axes = np.pad(signed(axes), ((0, 2 - len(axes)), (0, 0)))
    index, k = Index(sample), min(_NEIGHBOURS, (len(table) + 1) // 2)
    # One far row stretches a mixture enough to hide a gap, so segments are sought without them.
    lone = _outliers(index.nearest(sample, k + 1)[0][:, 1:].mean(axis=1))[1]
    ordinary = np.delete(chosen, lone)
    parts: Segments | Division
    if segments is None:
        used, parts = _segments(coordinates, [column[ordinary] for column in values], random)
    else:
        used = np.ones(sample.shape[1], bool)
        parts = _division(np.delete(sample, lone, axis=0), segments, table.name, random)
    segment = np.empty(len(table), np.intp)
    distance = np.empty(len(table))
    place = np.empty((2, len(table)))
    for rows in row_blocks(len(table), sample.shape[1] + k, largest=2**22, shares=1):
        points = coordinates.points(values, rows).astype(float)
        own = np.isin(np.arange(rows.start, rows.stop), chosen)  # such a row is its own nearest
        near = index.nearest(points, k + 1)[0]
        distance[rows] = np.where(own, near[:, 1:].mean(axis=1), near[:, :-1].mean(axis=1))
        segment[rows], place[:, rows] = parts.of(points[:, used]), axes @ points.T
    score, odd = _outliers(distance)
    why = _why_odd(table, coordinates, values, chosen, index, odd[:_EXPLAINED], k)
    found_ids = [name for name, found in findings.items() if found and found.kind == "id"]
    used_names = [column.name for column in coordinates.columns]
    names = ids(table, id_columns(table.columns, found_ids, used_names))
    segment = np.unique(segment, return_inverse=True)[1]
    if segments is not None:  # from the largest in the whole table
        segment = np.argsort(np.argsort(-np.bincount(segment), kind="stable"))[segment]
    result = beside(
        names,
        {
            "segment": segment + 1,
            "outlier_score": score,
            "map_x": place[0],
            "map_y": place[1],
            "why_odd": why,
        },
    )
    return Exploration(
        Path(table.name).name,
        like(result, data),
        result.columns[: names.width],
        [column.name for column in coordinates.columns],
        segment_profiles.of_segments(coordinates.columns, values, segment),
        len(odd),
        [segment_profiles.of_direction(coordinates, axis) for axis in axes],
        float(spread.sum() / (len(sample) * sample.var(axis=0).sum() or 1)),
        parts.explained if isinstance(parts, Division) else None,
    )


def _left_out(table: Table, name: str) -> SetAside | None:
    """An ID is one also where it repeats, as a customer's does on the lines of their orders."""
    if names_a_key(name) and table.column(name).n_unique() > _MOST_KEYS:
        return SetAside(name, "id", "it is an ID")
    return identifies(table, name)


def _division(points: np.ndarray, count: int, name: str, random: np.random.Generator) -> Division:
    distinct = len(np.unique(points, axis=0))
    if distinct < count:
        raise InputError(
            f"{name} has only {counted(distinct, 'different row')}, leaving aside the odd ones, "
            f"so it cannot be divided into {count} segments. Ask for fewer."
        )
    return divide(points, count, random)


def _segments(
    coordinates: Coordinates, values: list[np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, Segments]:
    """The coordinates that were used, and their segments. Numbers are tried alone first, since
    categories would split each true segment into their combinations."""
    blurred = [
        column if kind.level_count else _blurred(column, random)
        for kind, column in zip(coordinates.columns, values, strict=True)
    ]
    points = coordinates.points(blurred).astype(float)
    flags = np.array([bool(column.level_count) for column in coordinates.columns])[
        coordinates.owners
    ]
    points[:, flags] += _CATEGORY_BLUR * random.standard_normal((len(points), flags.sum()))
    if not flags.all():
        segments = find_segments(points[:, ~flags], random)
        if segments.count > 1 or not flags.any():
            return ~flags, segments
    return np.ones(len(flags), bool), find_segments(points, random)


def _blurred(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Blanks and rounding make heaps that are no segments, so both are smoothed away."""
    known = values[np.isfinite(values)]
    if not len(known):
        return values
    values = np.where(np.isfinite(values), values, random.choice(known, len(values)))
    steps, counts = np.unique(known, return_counts=True)
    if len(steps) > max(len(known) / 3, 12) or len(steps) < 2:
        return values
    gaps = np.diff(steps)
    widths = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1])) * (counts > 1)
    return values + 0.45 * widths[steps.searchsorted(values)] * random.standard_normal(len(values))


def _outliers(distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score, and the odd rows from the oddest on."""
    low, usual, high = np.quantile(distance, [0.1, 0.5, 0.9])
    least = max(2 * usual, usual + (2.5 + 0.5 * np.log10(len(distance))) * (high - low), 1.0)
    odd = np.flatnonzero(distance > least)
    return distance / max(usual, 0.05), odd[np.argsort(-distance[odd], kind="stable")]


def _why_odd(
    table: Table,
    coordinates: Coordinates,
    values: list[np.ndarray],
    chosen: np.ndarray,
    index: Index,
    odd: np.ndarray,
    k: int,
) -> pl.Series:
    """The columns in which a row differs most from its nearest rows, and what those have."""
    why = pl.Series("why_odd", dtype=pl.String).extend_constant(None, len(table))
    if not len(odd):
        return why
    points, texts = coordinates.points(values, odd), []
    for row, point, found in zip(odd, points, chosen[index.nearest(points, k + 1)[1]], strict=True):
        near = found[found != row]
        apart = np.bincount(
            coordinates.owners,
            np.square(point - np.median(coordinates.points(values, near), axis=0)),
        )
        parts = []
        count = min(np.count_nonzero(apart > apart.max() / 4), 3)
        for j in np.argsort(-apart, kind="stable")[:count]:
            column = coordinates.columns[j]
            cell = (table.text(column.name, np.array([row]))[0] or "").strip() or "blank"
            usual = segment_profiles.usual(column, values[j][near])
            parts.append(f"{column.name} = {cell} (similar rows: {usual})")
        texts.append("; ".join(parts))
    order = np.argsort(odd)
    return why.scatter(odd[order], pl.Series(texts)[order])
