"""A forecast's regressors as numbers, and what the past can tell of their effects."""

from dataclasses import dataclass

import numpy as np

from weighup.errors import InputError, listing
from weighup.numerics.threads import row_blocks
from weighup.tasks.forecasting.columns import carry, period_means
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.panel import Panel

_MOST_WORDS = 12  # of a column, that get an effect of their own


@dataclass(frozen=True, eq=False)
class _Regressor:
    """`values` has shape (series, periods). A `word` is one of a column of words."""

    column: str
    word: str | None
    values: np.ndarray

    @property
    def name(self) -> str:
        return repr(self.column) if self.word is None else f"{self.word!r} in {self.column!r}"


def read_regressors(panel: Panel, options: ForecastOptions, closed: np.ndarray) -> np.ndarray:
    """With shape (series, regressors, periods). What they cannot do goes into the panel's notes.

    `closed` marks coming periods that need none.
    """
    regressors = [
        regressor
        for name in options.regressors
        for regressor in _of_column(panel, panel.rows.names[name])
    ]
    coming = panel.coming(options.steps)
    X = np.empty((len(panel.values), len(regressors), len(panel.steps)), np.float32)
    checked = set()
    for place, regressor in enumerate(regressors):
        if regressor.column not in checked:
            _check_coming(panel, regressor, coming, closed)
            checked.add(regressor.column)
        _fill_gaps(regressor.values, panel.values.shape[1], panel.absent_is_zero)
        X[:, place] = np.nan_to_num(regressor.values, copy=False)
        _note_limits(panel, regressor, X[:, :place], coming)
    return X


def _of_column(panel: Panel, name: str) -> list[_Regressor]:
    """Words become a 0 or 1 for each but the commonest. A blank is a word like any other."""
    if name not in panel.rows.columns:
        raise InputError(f"{name!r} is the target, so it cannot be a regressor.")
    coded = panel.rows.columns[name]
    if coded.cells.kind(name) != "text":
        numbers = coded.cells.strict_numbers(name, "a regressor", coded.cells.unit(name))
        means = period_means(panel, name, numbers)
        if np.isnan(numbers)[coded.codes].mean() > 0.5 and _marks_events(means):
            panel.sentences.append(f"{name!r} is mostly blank and never 0, so a blank counts as 0.")
            means = period_means(panel, name, np.nan_to_num(numbers))
        return [_Regressor(name, None, means)]
    places, words = coded.cells.labels(name)
    counts = np.bincount(places + 1, np.bincount(coded.codes, minlength=len(places)))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(order) > _MOST_WORDS + 1:
        panel.sentences.append(
            f"{name!r} has {len(order):,} different words. The rarest get no effect: "
            f"{listing([['', *words][place] for place in order[_MOST_WORDS + 1 :]], 3)}."
        )
    return [
        _Regressor(
            name, ["", *words][place], period_means(panel, name, 1.0 * (places + 1 == place))
        )
        for place in (order[1 : _MOST_WORDS + 1] if len(order) > 1 else order)
    ]


def _marks_events(means: np.ndarray) -> bool:
    """Whether a column is filled in only during events, such as a discount during promotions.

    Its values then come again, with blanks between. Those of a price that is written only when it
    changes, or of a measurement that began late, do not.
    """
    is_filled = ~np.isnan(means)
    filled = means[is_filled]
    if not len(filled) or not filled.all():
        return False
    if np.ptp(filled) == 0:
        return True
    is_scattered = len(filled) < 0.5 * np.logical_or.accumulate(is_filled, axis=1).sum()
    return bool(is_scattered and np.mean(filled[1:] == filled[:-1]) > 0.2)


def _fill_gaps(values: np.ndarray, past: int, had_no_sale: bool) -> None:
    """Give each period without a value the series' last.

    A till has no row until the first sale after a promotion, which may be long after its end. So
    a `past` gap that `had_no_sale` gets the more usual of the values on its two sides.
    """
    if not had_no_sale:
        carry(values)
        return
    for rows in row_blocks(*values.shape):
        before, after = values[rows], values[rows, ::-1].copy()
        carry(before)
        carry(after)
        before, after = before[:, :past], after[:, ::-1][:, :past]
        usual = np.median(before, axis=1, keepdims=True)
        np.copyto(before, after, where=np.abs(after - usual) < np.abs(before - usual))


def _check_coming(
    panel: Panel, regressor: _Regressor, coming: np.ndarray, closed: np.ndarray
) -> None:
    is_blank = np.isnan(np.take_along_axis(regressor.values, coming, axis=1))
    lacking = np.flatnonzero((is_blank & ~closed).any(axis=1) & (panel.counts > 0))
    if len(lacking) == np.count_nonzero(panel.counts):
        raise InputError(
            f"{panel.rows.name}, column {regressor.column!r} has gaps. A regressor needs a value "
            "in a row for each coming period, with a blank target."
        )
    for series in lacking:
        panel.notes[int(series)].append(
            f"{regressor.column!r} is not given for all the coming periods, so its last was kept."
        )


def _note_limits(
    panel: Panel, regressor: _Regressor, earlier: np.ndarray, coming: np.ndarray
) -> None:
    """Say where a regressor never varied, follows from earlier ones, or leaves its range."""
    x, known = regressor.values, ~np.isnan(panel.values)
    past = x[:, : known.shape[1]]
    least = np.min(past, axis=1, where=known, initial=np.inf)[:, None]
    most = np.max(past, axis=1, where=known, initial=-np.inf)[:, None]
    ahead = np.take_along_axis(x, coming, axis=1)
    width = most - least
    is_constant = (width <= 1e-6 * np.maximum(abs(least), abs(most)))[:, 0]
    is_alone = len(panel.values) == 1
    for series in np.flatnonzero(panel.counts > 0):
        name, low = regressor.name, least[series, 0]
        if is_constant[series] and (is_alone or (ahead[series] != low).any()):
            why = "never occurred" if regressor.word and not low else f"was always {low:g}"
            own = "" if is_alone else " from this series' own past"
            panel.notes[int(series)].append(f"No effect of {name} is known{own}, as it {why}.")
        elif is_alone and _follows_from(
            past[0, known[0]], earlier[0, :, : known.size][:, known[0]]
        ):
            panel.notes[0].append(
                f"No effect of {name} is known, as it always moved with the regressors before it. "
                "The forecast follows those."
            )
    beyond = (ahead < least - width) | (ahead > most + width)
    for series in np.flatnonzero(beyond.any(axis=1) & ~is_constant):
        panel.notes[int(series)].append(
            f"In {beyond[series].sum():,} of the coming periods, {regressor.name} is far outside "
            f"its past range of {least[series, 0]:g} to {most[series, 0]:g}. Only part of that "
            "difference is allowed for."
        )


def _follows_from(x: np.ndarray, others: np.ndarray) -> bool:
    """Whether x is a linear function of the others, but for the rounding of its cells."""
    X = (others - others.mean(axis=1, keepdims=True)).T.astype(float)
    X /= np.maximum(X.std(axis=0), 1e-30)
    centred = x - x.mean(dtype=float)
    return bool((centred - X @ np.linalg.lstsq(X, centred)[0]).std() < 1e-3 * centred.std())
