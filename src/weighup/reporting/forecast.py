"""The page of `weighup forecast`."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from weighup.data.files import FilePath
from weighup.plots import lines, style
from weighup.reporting.templates import write_page
from weighup.tasks.forecasting import wording
from weighup.tasks.forecasting.result import Result
from weighup.tasks.forecasting.savings import CURRENT

_LISTED, _FLAGGED, _DRAWN = 60, 12, 4


@dataclass(frozen=True)
class _Series:
    name: str
    notes: str
    chart: Markup | None


def write(found: Result, out: FilePath) -> None:
    panel, options = found.panel, found.options
    recent = panel.values[:, -max(4 * options.steps, 30) :]
    sizes = np.nansum(np.abs(recent), axis=1)
    largest = np.argsort(-sizes, kind="stable")
    flagged = [int(series) for series in largest if panel.notes.get(int(series))]
    if found.backtest is not None:
        costs = found.backtest.by_series[0]
        flagged.sort(key=lambda series: -costs[series])
    others = [int(s) for s in largest[panel.counts[largest] > 0] if not panel.notes.get(int(s))]

    def shown(series: int, is_drawn: bool) -> _Series:
        name = panel.rows.series_name(series)
        chart = None
        if is_drawn and panel.counts[series]:
            chart = Markup(lines.fan_chart(*found.drawing(series), small=True))
        return _Series(name, " ".join(panel.notes.get(series, ())), chart)

    is_many = bool(options.by) and len(panel.values) > 1
    rank = np.argsort(largest)[found.series]
    rows = found.periods[np.argsort(rank, kind="stable")[:_LISTED]]
    names = len(options.by) + 1
    # The first is the headline: the user's own plan, or else the rival that is hardest to beat.
    savings = sorted(found.savings.values(), key=lambda s: (s.rival != CURRENT, s.rival_cost))
    write_page(
        "forecast.html",
        out,
        found=found,
        options=options,
        savings=[(wording.rival_name(saving, options), saving) for saving in savings],
        models=wording.models(found.rolled),
        account=[*wording.cover(options), *panel.sentences],
        chart=Markup(lines.fan_chart(*found.drawing())) if found.has_total or not is_many else None,
        is_many=is_many,
        flagged_count=len(flagged),
        flagged=[shown(s, k < _DRAWN) for k, s in enumerate(flagged[:_FLAGGED])] if is_many else [],
        notes=[] if is_many else panel.notes.get(0, []),
        largest=[shown(series, True) for series in others[:_DRAWN]] if is_many else [],
        has_line=bool(options.costs and options.costs.quantity) and options.lead_time is None,
        headings=rows.columns[:names],
        rows=list(zip((row[:names] for row in rows.rows()), rows.rows(named=True), strict=True)),
        colours=style,
    )
