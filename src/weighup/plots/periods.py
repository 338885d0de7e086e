"""Charts of figures over periods, and a ROC curve. As in `lines`, captions stand in the page."""

from collections.abc import Sequence

import numpy as np

from weighup.plots.lines import Format, chart, share
from weighup.plots.style import BLUE, GREY, ORANGE, PALETTE

Values = Sequence[float | None]

_MOST_TICKS = 4


def over_periods(
    names: Sequence[str],
    lines: Sequence[Values],
    y_format: Format,
    *,
    band: tuple[Values, Values] | None = None,
    levels: Sequence[float] = (),
    marked: Sequence[bool] = (),
    from_zero: bool = False,
) -> str:
    """Lines in the colours of the palette. The first may have a `band`, and `marked` points.

    `levels` are drawn dashed, in the lines' colours if there is one for each line.
    """
    out: list[str] = []
    places = np.arange(len(names))
    with chart(out, str, y_format, 2.1, 0.3) as axes:
        if band is not None:
            low, high = (np.array(end, dtype=float) for end in band)
            width = float(np.clip(60 / len(names), 1, 5))
            axes.vlines(places, low, high, color=BLUE, alpha=0.25, linewidth=width)
        size = 4 if len(names) <= 40 else 1.5
        for line, colour in zip(lines, PALETTE, strict=False):
            values = np.array(line, dtype=float)
            axes.plot(places, values, "o-", color=colour, markersize=size, linewidth=1.3)
        for level, colour in zip(levels, PALETTE, strict=False):
            colour = colour if len(levels) == len(lines) > 1 else GREY
            axes.axhline(level, color=colour, linestyle="--", linewidth=1)
        if any(marked):
            chosen = np.array(marked)
            axes.plot(places[chosen], np.array(lines[0])[chosen], "o", color=ORANGE, markersize=6)
        ticks = places[:: -(-len(names) // _MOST_TICKS)]
        axes.set_xticks(ticks, [names[tick].partition(" to ")[0] for tick in ticks])
        axes.set_xlim(-0.5, len(names) - 0.5)
        if from_zero:
            axes.set_ylim(min(axes.dataLim.ymin * 1.05, 0), None)
    return out[0]


def roc(false_positives: Sequence[float], true_positives: Sequence[float]) -> str:
    out: list[str] = []
    with chart(out, share, share, 2.9, 0.5) as axes:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
        axes.plot(false_positives, true_positives, color=BLUE, linewidth=2, clip_on=False)
        axes.set(
            xlabel="false positive rate", ylabel="true positive rate", xlim=(0, 1), ylim=(0, 1)
        )
    return out[0]
