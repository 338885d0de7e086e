"""weighup update"""

from typing import Annotated

from typer import Option

from weighup.cli.options import AllowShift, Data, Dates, Decimal, Model, Sheet, Sql


def update(
    model: Model,
    data: Data,
    out: Annotated[
        str, Option(metavar="MODEL", help="The model file to write. It may be the old one.")
    ],
    forget: Annotated[
        float, Option(metavar="SHARE", help="How much of the earlier updates' weight to drop.")
    ] = 0.0,
    allow_shift: AllowShift = False,
    query: Sql = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Learn from new cases without the old ones."""
    import weighup as wu
    from weighup.cli import output, printing
    from weighup.data.files import check_destination

    check_destination(out, data)
    advisor = output.load_advisor(model).update(
        output.source(data, query),
        forget=forget,
        allow_shift=allow_shift,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
    )
    wu.save(advisor, out)
    printing.say([*repr(advisor).split("\n"), f"Wrote {out}."])
