"""The page of `weighup trade`."""

import numpy as np
from markupsafe import Markup

from weighup.data.files import FilePath
from weighup.plots import style, wealth
from weighup.reporting.templates import write_page
from weighup.tasks.trading import wording
from weighup.tasks.trading.events import split_caution, time_text
from weighup.tasks.trading.result import Result

_LISTED = 60


def write(found: Result, out: FilePath) -> None:
    charts = []
    if found.performance:
        paths = [np.cumprod(np.append(1, 1 + each.returns)) for each in found.records.values()]
        times = found.times.tail(len(paths[0])).to_numpy()
        charts = [Markup(draw(times, paths)) for draw in (wealth.wealth, wealth.drawdowns)]
    sizes = np.maximum(np.abs(found.target), np.abs(found.holdings.weights))
    sized = found.event_rows.drop_nulls("detail")
    write_page(
        "trading.html",
        out,
        found=found,
        words=wording,
        share=wording.share,
        time_text=time_text,
        splits=split_caution(found.event_rows),
        charts=charts,
        colours=style.PALETTE,
        trades=found.trades[np.argsort(-sizes, kind="stable")[:_LISTED]].to_dicts(),
        largest=max(found.target.max(), 1e-9),
        jumps=sized.tail(_LISTED).reverse().to_dicts(),
        jump_count=len(sized),
    )
