"""The page of `weighup forecast`."""

from markupsafe import Markup

from weighup.data.files import FilePath
from weighup.plots import lines
from weighup.reporting.templates import write_page
from weighup.tasks.forecasting.forecast import Forecast

_LISTED = 60


def write(found: Forecast, out: FilePath) -> None:
    rows, chart = found.periods.head(_LISTED), Markup(lines.fan_chart(*found.drawing()))
    listed = list(zip(rows[:, 0], rows.iter_rows(named=True), strict=True))
    write_page(
        "forecast.html", out, found=found, chart=chart, rows=listed, size=rows["high"].abs().max()
    )
