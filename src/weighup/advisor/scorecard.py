"""An additive model of two classes as a table of points.

The folds' curves are straight between their knots, so their mean is too. A table of each column's
points at those knots therefore is the model, and no approximation of it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from weighup.advisor.model import Model
from weighup.dataset.batch import first_inputs
from weighup.errors import InputError, listing
from weighup.explain.contributions import usual_inputs
from weighup.supervised.additive import Additive

#: A case has `POINTS` at odds of `ODDS` to 1 against the outcome in focus, and `DOUBLING` more at
#: twice those odds.
POINTS, ODDS, DOUBLING = 600, 50, 20
BASE, BLANK, OTHER = "(base)", "(blank)", "(any other)"

_PER_LOG_ODDS = DOUBLING / math.log(2)
_STRAIGHT = 0.002  # points by which a knot must bend a curve to be listed


@dataclass(frozen=True)
class _Entry:
    column: str
    #: A level's name, or a value in words.
    value: str
    #: The value as a number, if points are interpolated.
    at: float | None
    points: float


def scorecard(model: Model) -> pl.DataFrame:
    """The rows of the card: `column`, `value`, `at` and `points`. The first is the base."""
    if obstacle := why_no_scorecard(model):
        raise InputError(obstacle)
    plan, usual = model.plan, usual_inputs(model.columns)
    intercepts = plan.head.softmax_intercepts
    assert intercepts is not None

    def points_at(place: int, values: np.ndarray) -> np.ndarray:
        """Of the usual case, if one input had these values."""
        inputs = np.tile(usual[:, None], len(values))
        inputs[place] = values
        scores = plan.fold_scores(inputs, {}).mean(axis=0)[0] + intercepts[0]
        return POINTS + _PER_LOG_ODDS * (-model.outcome.score_sign * scores - math.log(ODDS))

    base = points_at(0, usual[:1]).item()
    entries = [_Entry(BASE, "", None, base)]
    for column, first in zip(model.columns, first_inputs(model.columns), strict=True):
        blanks = [x.item() for x in column.inputs(np.array([np.nan]))]
        for place, (name, blank) in enumerate(zip(column.input_names, blanks, strict=True), first):
            if column.level_count:
                shown = [level or BLANK for level in column.level_names]
                values = np.append(np.arange(len(shown)), np.nan)
                points = points_at(place, values) - base
                pairs = zip([*shown, OTHER], points.tolist(), strict=True)
                entries += [_Entry(name, text, None, own) for text, own in pairs]
                continue
            knots = _knots(model, place)
            if place == first:  # a trend stays level beyond its window
                knots = np.unique(column.inputs(knots)[0])
            points = points_at(place, knots) - base
            for kept in _bends(knots, points):
                at = knots.item(kept)
                text = column.show(at) if place == first and column.holds_moments else f"{at:,.8g}"
                entries.append(_Entry(name, text, at, points.item(kept)))
            entries.append(_Entry(name, BLANK, None, points_at(place, np.array([blank]))[0] - base))
    return pl.DataFrame(entries, schema_overrides={"at": pl.Float64})


def why_no_scorecard(model: Model) -> str | None:
    plan = model.plan
    intercepts = plan.head.softmax_intercepts
    if not plan.is_lowered or not all(isinstance(each, Additive) for each in _parts(model)):
        return "A scorecard needs a model that adds up its columns. Fit with --model additive."
    if intercepts is None or len(intercepts) != 1:
        return "A scorecard gives the odds between two classes, and this outcome is not such."
    if embedded := [column.name for column in model.columns if column.has_features]:
        return f"A scorecard cannot list the contents of {listing(embedded)}. Fit with --drop."
    return None


def _parts(model: Model) -> Iterator[object]:
    for fold in model.plan.folds:
        yield from (part.model for part in fold.parts if part.weight)
    if model.plan.correction is not None:
        yield model.plan.correction


def _knots(model: Model, place: int) -> np.ndarray:
    found = [
        np.split(curves.knots, curves.ends)[place]
        for curves in _parts(model)
        if isinstance(curves, Additive)
    ]
    return np.unique(np.concatenate(found))


def _bends(x: np.ndarray, y: np.ndarray) -> list[int]:
    """The fewest points, found greedily, between which straight lines give the whole curve."""
    kept = sorted({0, len(x) - 1})
    while (errors := np.abs(np.interp(x, x[kept], y[kept]) - y)).max() > _STRAIGHT:
        kept = sorted([*kept, int(errors.argmax())])
    return kept
