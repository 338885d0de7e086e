"""Charts for the pages. None of them draws a user's text: captions stand in the page."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from weighup.plots.figures import fan
from weighup.plots.style import BLUE, GREY, ORANGE, PALETTE

Format = Callable[[float], str]

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "weighup",  # the same chart is the same text
    "font.size": 9,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": GREY,
    "xtick.color": GREY,
    "ytick.color": GREY,
}


@contextmanager
def chart(
    out: list[str],
    x_format: Format,
    y_format: Format,
    height: float,
    bottom: float,
    width: float = 4,
) -> Iterator[Any]:
    """Axes to draw on. On leaving, the SVG is appended to `out`."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height))
        axes = figure.add_axes(
            (0.68 / width, bottom / height, 1 - 1 / width, 1 - (bottom + 0.12) / height)
        )
        axes.grid(axis="y", color="#e4e7eb", linewidth=0.7)
        for axis, form in ((axes.xaxis, x_format), (axes.yaxis, y_format)):
            axis.set_major_locator(MaxNLocator(6 if height > 2 else 5, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda value, _, form=form: form(value)))
        yield axes
        stream = io.StringIO()
        FigureCanvasSVG(figure).print_svg(
            stream, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    svg = stream.getvalue()
    # Inside a page an SVG needs no namespaces, size or global style, and its groups no names.
    svg = re.sub(
        r"<svg .*?(viewBox=\"[^\"]*\").*?>",
        r'<svg \1 aria-hidden="true">',
        svg[svg.index("<svg") :],
        count=1,
    )
    out.append(re.sub(r'(?<=<g) id="[^"]*"|<style.*?</style>', "", svg))


def capacity(
    shares: Sequence[float], savings: Sequence[float], marked: float | None, label: str
) -> str:
    """The point at the share `marked` gets a dot and the label."""
    out: list[str] = []
    with chart(out, share, number, 2.6, 0.5) as axes:
        axes.plot(shares, savings, color=BLUE, linewidth=2)
        axes.set(
            xlabel="capacity, as a share of the cases", ylabel="saving per case", xlim=(0, None)
        )
        if marked is not None:
            axes.axvline(marked, color=ORANGE, linestyle="--", linewidth=1)
            axes.plot(marked, np.interp(marked, shares, savings), "o", color=ORANGE, clip_on=False)
            axes.text(
                marked,
                0.04,
                f"\u00a0{label}\u00a0",
                color=ORANGE,
                ha="left" if marked < 0.7 * max(shares) else "right",
                transform=axes.get_xaxis_transform(),
            )
    return out[0]


def savings_along(
    amounts: Sequence[float], savings: Sequence[float], marked: float, label: str
) -> str:
    """The saving against a budget, which the axis's `label` names. The `marked` one gets a dot."""
    out: list[str] = []
    with chart(out, number, number, 2.6, 0.5) as axes:
        axes.plot(amounts, savings, color=BLUE, linewidth=2)
        axes.plot(marked, np.interp(marked, amounts, savings), "o", color=ORANGE, clip_on=False)
        axes.set(xlabel=label, ylabel="saving per case")
    return out[0]


def calibration(promised: Sequence[float], observed: Sequence[float]) -> str:
    out: list[str] = []
    with chart(out, share, share, 2.9, 0.5) as axes:
        top = 1.04 * max([*promised, *observed, 1e-3])
        axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1)
        axes.plot(promised, observed, "o-", color=BLUE, markersize=4, linewidth=1.5, clip_on=False)
        axes.set(
            xlabel="chance that the model gave",
            ylabel="how often it happened",
            xlim=(0, top),
            ylim=(0, top),
        )
    return out[0]


def over_time(groups: Sequence[tuple[Sequence[float], ...]], horizon: float) -> str:
    """For each group its times, the shares that were expected at them, and those that were seen."""
    out: list[str] = []
    with chart(out, number, share, 2.7, 0.5) as axes:
        for colour, (times, expected, observed) in zip(PALETTE, groups, strict=False):
            axes.plot(times, expected, color=colour, linewidth=1.8)
            axes.plot(times, observed, "o", color=colour, markersize=3, clip_on=False)
        axes.axvline(horizon, color=GREY, linestyle="--", linewidth=1)
        low, high = axes.get_ylim()
        axes.set(xlabel="time", xlim=(0, None), ylim=(max(low, 0), min(high, 1)))
    return out[0]


def effect(
    values: Sequence[float],
    predictions: Sequence[float],
    span: tuple[float, float],
    y_format: Format,
    ticks: dict[float, str] | None,
) -> str:
    """`span` is the vertical range, the same for every column so that they can be compared.

    `ticks` name the places on an axis that is not one of plain numbers.
    """
    out: list[str] = []
    with chart(out, number, y_format, 1.9, 0.26) as axes:
        axes.plot(values, predictions, "o-", color=BLUE, markersize=3, linewidth=1.8, clip_on=False)
        axes.set(ylim=span)
        if ticks:
            axes.set_xticks(list(ticks), list(ticks.values()))
        elif 0 < 30 * values[0] < values[-1] > 8 * values[len(values) // 2]:  # a long tail
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
        elif len(values) <= 3 or (
            max(values) - min(values) <= 4 and all(v % 1 == 0 for v in values)
        ):
            axes.set_xticks(values)
    return out[0]


def map_of(points: np.ndarray, segments: np.ndarray, ringed: np.ndarray) -> str:
    """Points coloured by their segments, which are numbered from 1."""
    out: list[str] = []
    with chart(out, number, number, 3.0, 0.05) as axes:
        axes.set(position=(0.01, 0.01, 0.98, 0.98), xticks=[], yticks=[])
        for segment in np.unique(segments):
            own, colour = points[segments == segment], PALETTE[(segment - 1) % len(PALETTE)]
            axes.plot(*own.T, "o", color=colour, markersize=2.4, markeredgewidth=0, alpha=0.7)
            if segments.max() > 1:
                box = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": colour}
                axes.text(
                    *np.median(own, axis=0), segment, ha="center", va="center", size=7, bbox=box
                )
        axes.plot(
            *ringed.T, "o", color="black", markersize=5, fillstyle="none", markeredgewidth=0.6
        )
    return out[0]


def fan_chart(*drawing: Any, small: bool = False) -> str:
    out: list[str] = []
    height, width = (1.9, 4) if small else (2.3, 5.5)
    with chart(out, "{:.10g}".format, number, height, 0.42, width) as axes:
        fan(axes, *drawing)
    return out[0]


def share(value: float) -> str:
    return f"{100 * value + 0.0:.3g}%"


def number(value: float) -> str:
    """A short label for an axis.

    >>> number(1250), number(25_000), number(0.0312)
    ('1250', '25k', '0.0312')
    """
    for size, mark in ((1e9, "bn"), (1e6, "m"), (1e4, "k")):
        if abs(value) >= size:
            return f"{value / (1e3 if mark == 'k' else size):.4g}{mark}"
    return f"{round(value, 12) + 0.0:.4g}"
