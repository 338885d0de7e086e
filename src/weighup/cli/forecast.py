"""weighup forecast"""

import sys
from typing import Annotated

from typer import Option

from weighup.cli.options import Data, Dates, Decimal, Out, Report, Sheet


def forecast(
    data: Data,
    target: Annotated[str, Option(metavar="COL", help="The column to forecast.")],
    time: Annotated[str, Option(metavar="COL", help="The column of dates, or of period numbers.")],
    horizon: Annotated[int, Option(metavar="N", help="How many open periods ahead.")],
    costs: Annotated[
        str | None,
        Option(metavar="FILE", help="Costs, to get a quantity or an action for each period."),
    ] = None,
    season: Annotated[
        list[float] | None,
        Option(metavar="N", help="A cycle to try, in periods. [default: from the dates]"),
    ] = None,
    regressor: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column that is known ahead, such as a price."),
    ] = None,
    out: Out = None,
    report: Report = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Forecast a series, and with costs say how much to order."""
    import weighup as wu
    from weighup.cli import output, printing

    output.check_destinations(out, report, data, costs)
    found = wu.forecast(
        data,
        target,
        time,
        horizon,
        costs,
        season=season or None,
        regressors=regressor,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
    )
    if report:
        wu.report(found, report)
    output.deliver(found.table, out)
    printing.say(found.sentences(), sys.stderr)
