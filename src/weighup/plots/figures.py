"""Matplotlib figures for Python results. Each draws on the given axes, or on a new figure."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from weighup.plots.style import BLUE, GREY, ORANGE, PALETTE


def axes_for(ax: Any, height: float = 3.8) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(text: Any) -> str:
    """A user's text, which Matplotlib must not take for a formula."""
    return str(text).replace("$", r"\$")


def intervals(
    names: Sequence[str],
    values: Sequence[float],
    lows: Sequence[float],
    highs: Sequence[float],
    title: str,
    ax: Any,
) -> Any:
    ax, places = axes_for(ax, 1.1 + 0.4 * len(names)), -np.arange(len(names))
    ax.hlines(places, lows, highs, color=BLUE)
    ax.plot(values, places, "o", color=BLUE)
    ax.set_yticks(places, map(plain, names))
    ax.set(xlabel=f"{title}, with a 90% interval", ylim=(0.4 - len(names), 0.6))
    ax.grid(axis="x", alpha=0.3)
    return ax.figure


def curves(x: Sequence[Any], lines: Mapping[str, Any], x_label: str, y_label: str, ax: Any) -> Any:
    """A line with several columns is drawn as their mean, within their range."""
    ax, numeric = axes_for(ax), all(isinstance(value, Real) for value in x)
    places = x if numeric else [plain(value) for value in x]
    for (name, line), colour in zip(lines.items(), PALETTE, strict=False):
        values = np.reshape(line, (len(x), -1))
        marker = "o" if len(x) < 30 else None
        ax.plot(
            places,
            values.mean(axis=1),
            marker=marker,
            markersize=4,
            color=colour,
            label=plain(name),
        )
        ax.fill_between(
            places, values.min(axis=1), values.max(axis=1), color=colour, alpha=0.12, linewidth=0
        )
    if numeric and 0 < 30 * min(x) < max(x) > 5 * np.median(x):
        ax.set_xscale("log")
    ax.set(xlabel=plain(x_label), ylabel=plain(y_label))
    ax.grid(axis="y", alpha=0.3)
    if len(lines) > 1:
        ax.legend(frameon=False, labelcolor=GREY)
    return ax.figure


def fan(
    ax: Any, times: np.ndarray, values: np.ndarray, coming: np.ndarray, belief: Any, quantities: Any
) -> None:
    """A series, and from its last value on the forecast's median and its 50% and 90% bands."""
    from matplotlib import dates

    known = ~np.isnan(values)
    ax.plot(times[known], values[known], color=GREY, linewidth=1, label="past")
    ahead = np.append(times[-1], coming)
    for level, strength in ((0.9, 0.15), (0.5, 0.25)):
        ends = (np.append(values[-1], end) for end in belief.interval(level))
        label = f"{level:.0%} interval"
        ax.fill_between(ahead, *ends, color=BLUE, alpha=strength, linewidth=0, label=label)
    median = np.append(values[-1], belief.quantile(0.5))
    ax.plot(ahead, median, color=BLUE, linewidth=1.5, label="median forecast")
    if quantities is not None:
        ax.plot(coming, quantities, ".-", color=ORANGE, linewidth=1, markersize=3, label="quantity")
    if times.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
