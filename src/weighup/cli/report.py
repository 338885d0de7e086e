"""weighup report"""

from typing import Annotated

from typer import Argument, Option

from weighup.cli.options import (
    AllowSeen,
    AllowShift,
    AsOf,
    Dates,
    Decimal,
    Joins,
    Model,
    NewCosts,
    Past,
    Sheet,
)


def report(
    model: Model,
    out: Annotated[str, Option(metavar="FILE", help="The HTML file to write.")],
    data: Annotated[
        str | None,
        Argument(metavar="[DATA]", help="Cases to report on. [default: the fit's own test]"),
    ] = None,
    costs: NewCosts = None,
    for_: Annotated[
        str, Option("--for", metavar="READER", help="manager, or validator.")
    ] = "manager",
    challenger: Annotated[
        str | None, Option(metavar="MODEL", help="For a validator: another model to test on DATA.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COL", help="For a validator: also report by its groups. Repeatable."),
    ] = None,
    every: Annotated[
        str | None,
        Option(metavar="PERIOD", help="For a validator: day, week, month, quarter or year."),
    ] = None,
    past: Past = None,
    join: Joins = None,
    as_of: AsOf = None,
    allow_shift: AllowShift = False,
    allow_seen: AllowSeen = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Write a one-page report that a manager can read, or a full one for a validator."""
    import weighup as wu
    from weighup.cli import output, printing
    from weighup.data.files import check_destination

    check_destination(out, model, data, costs, challenger)
    wu.report(
        model if for_ == "validator" else output.load_advisor(model),
        out,
        data,
        costs,
        for_=for_,
        challenger=challenger,
        by=by or (),
        every=every,
        past=past,
        join=join,
        as_of=as_of,
        allow_shift=allow_shift,
        allow_seen=allow_seen,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
    )
    printing.say([f"Wrote {out}."])
