"""weighup explore"""

import sys
from typing import Annotated

from typer import Option

from weighup.cli.options import Data, Dates, Decimal, Drop, Out, Report, Sheet


def explore(
    data: Data,
    segments: Annotated[
        int | None,
        Option(metavar="K", help="Divide the rows into K. [default: only where there are gaps]"),
    ] = None,
    out: Out = None,
    report: Report = None,
    drop: Drop = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Fixes the sample.")] = 0,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Give each row's segment, outlier score and place on a map."""
    import weighup as wu
    from weighup.cli import output, printing

    output.check_destinations(out, report, data)
    found = wu.explore(
        data, segments=segments, drop=drop, seed=seed, sheet=sheet, decimal=decimal, dates=dates
    )
    if report:
        wu.report(found, report)
    output.deliver(found.table, out)
    printing.say(found.sentences(), sys.stderr)
