"""Charts of portfolios through time. As in `lines`, captions stand in the page."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from weighup.plots.lines import chart, number, share
from weighup.plots.style import PALETTE

_MOST_POINTS = 800


def wealth(times: np.ndarray, paths: Sequence[np.ndarray]) -> str:
    """What 1 grew to along each path, on a logarithmic scale if they range widely."""
    out: list[str] = []
    shown = np.unique(np.linspace(0, len(times) - 1, _MOST_POINTS).round().astype(int))
    span = np.max(paths) / np.min(paths)
    with chart(out, "{:.10g}".format, number, 2.6, 0.42, 6.5) as axes:
        _draw(axes, times[shown], [path[shown] for path in paths])
        if span > 8:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 1000 else (1,)))
            axes.yaxis.set_minor_locator(NullLocator())
            axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    return out[0]


def drawdowns(times: np.ndarray, paths: Sequence[np.ndarray]) -> str:
    """How far each path was below its own peak, at its worst in each stretch of time."""
    out: list[str] = []
    starts = np.arange(0, len(times), -(-3 * len(times) // _MOST_POINTS))
    falls = [np.minimum.reduceat(path / np.maximum.accumulate(path) - 1, starts) for path in paths]
    with chart(out, "{:.10g}".format, share, 1.9, 0.42, 6.5) as axes:
        _draw(axes, times[starts], falls)
    return out[0]


def _draw(axes: Any, times: np.ndarray, lines: Sequence[np.ndarray]) -> None:
    for place, (line, colour) in enumerate(zip(lines, PALETTE, strict=False)):
        axes.plot(times, line, color=colour, linewidth=1 if place else 1.5, zorder=9 - place)
    if times.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=9))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
