"""Groups of rows, described in the table's own words."""

from dataclasses import dataclass

import numpy as np

from weighup.features.columns.base import Column
from weighup.features.coordinates import Coordinates
from weighup.wording import percent

_TRAITS = 4
_SAMPLE = 50_000


@dataclass(frozen=True)
class SegmentProfile:
    rows: int
    traits: list[str]


def usual(column: Column, values: np.ndarray) -> str:
    """The commonest level, or the median."""
    known = values[np.isfinite(values)]
    if not len(known):
        return "blank"
    if column.level_count:
        return column.show(float(np.bincount(known.astype(np.intp)).argmax()))
    return column.show(float(np.sort(known)[len(known) // 2]))


def of_segments(
    columns: list[Column], values: list[np.ndarray], segment: np.ndarray
) -> list[SegmentProfile]:
    """Each segment's size, and what sets it apart most from the other rows."""
    step = -(-len(segment) // _SAMPLE)
    profiles = []
    for number, size in enumerate(np.bincount(segment)):
        inside = segment[::step] == number
        traits = [
            _trait(column, x[::step][inside], x[::step][~inside])
            for column, x in zip(columns, values, strict=True)
        ]
        ranked = sorted(traits, key=lambda trait: -trait[0])[:_TRAITS]
        profiles.append(
            SegmentProfile(int(size), [text for size, text in ranked if size > 0.4 * ranked[0][0]])
        )
    return profiles


def _trait(column: Column, own: np.ndarray, others: np.ndarray) -> tuple[float, str]:
    """How well the column tells a row of the segment from another, from 0 to 1, and how."""
    own = own[np.isfinite(own)]
    others = np.sort(others[np.isfinite(others)])
    if not len(own) or not len(others):
        return 0.0, ""
    if column.level_count:
        here = np.bincount(own.astype(np.intp), minlength=column.level_count) / len(own)
        there = np.bincount(others.astype(np.intp), minlength=column.level_count) / len(others)
        level = int((here - there).argmax())
        return (
            here[level] - there[level],
            f"{column.name} {column.show(level)} ({percent(here[level])}, others "
            f"{percent(there[level])})",
        )
    above = (others.searchsorted(own) + others.searchsorted(own, "right")).mean() / len(others) - 1
    word = column.rank_word(above > 0)
    return abs(
        above
    ), f"{word} {column.name} ({usual(column, own)}, others {usual(column, others)})"


def of_direction(coordinates: Coordinates, axis: np.ndarray) -> str:
    """What grows along an axis of the map."""
    sizes = np.abs(axis)
    count = min(3, np.count_nonzero(sizes > 0.5 * sizes.max()))
    parts = []
    for place in np.argsort(-sizes, kind="stable")[:count]:
        owner = coordinates.owners[place]
        column = coordinates.columns[owner]
        if column.level_count:
            flag = place - coordinates.owners.searchsorted(owner)
            level = column.show(coordinates.terms[owner].basis[:-1, flag].argmax())
            parts.append(
                f"{column.name} not {level}" if axis[place] < 0 else f"{column.name} {level}"
            )
        else:
            parts.append(f"{'higher' if axis[place] > 0 else 'lower'} {column.name}")
    return ", ".join(parts)
