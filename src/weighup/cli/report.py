"""weighup report"""

from typing import Annotated

from typer import Argument, Option

from weighup.cli.options import AllowSeen, AllowShift, Dates, Decimal, Model, NewCosts, Sheet


def report(
    model: Model,
    out: Annotated[str, Option(metavar="FILE", help="The HTML file to write.")],
    data: Annotated[
        str | None,
        Argument(metavar="[DATA]", help="Cases to report on. [default: the fit's own test]"),
    ] = None,
    costs: NewCosts = None,
    allow_shift: AllowShift = False,
    allow_seen: AllowSeen = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Write a one-page report that a manager can read."""
    import weighup as wu
    from weighup.cli import output, printing
    from weighup.data.files import check_destination

    check_destination(out, model, data, costs)
    wu.report(
        output.load_advisor(model),
        out,
        data,
        costs,
        allow_shift=allow_shift,
        allow_seen=allow_seen,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
    )
    printing.say([f"Wrote {out}."])
