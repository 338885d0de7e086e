"""The page of `weighup explore`."""

import numpy as np
from markupsafe import Markup

from weighup.data.files import FilePath
from weighup.data.frames import to_polars
from weighup.plots import lines
from weighup.plots.style import PALETTE
from weighup.reporting.templates import write_page
from weighup.tasks.explore import Exploration

_DRAWN, _LISTED = 2000, 25


def write(found: Exploration, out: FilePath) -> None:
    table = to_polars(found.table)
    odd = table.drop_nulls("why_odd").sort("outlier_score", descending=True).head(_LISTED)
    drawn = table[np.random.default_rng(0).permutation(len(table))[:_DRAWN]]
    chart = lines.map_of(
        drawn["map_x", "map_y"].to_numpy(),
        drawn["segment"].to_numpy(),
        odd["map_x", "map_y"].to_numpy(),
    )
    outliers = list(
        zip(odd.get_column(found.ids[0]), odd["outlier_score"], odd["why_odd"], strict=True)
    )
    write_page(
        "exploration.html",
        out,
        found=found,
        map=Markup(chart),
        outliers=outliers,
        colours=PALETTE,
        rows=len(table),
        drawn=len(drawn),
    )
