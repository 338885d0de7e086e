"""weighup predict"""

from weighup.cli.options import AllowShift, Data, Dates, Decimal, Model, Out, Scheduler, Sheet, Sql


def predict(
    model: Model,
    data: Data,
    out: Out = None,
    allow_shift: AllowShift = False,
    scheduler: Scheduler = None,
    query: Sql = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Give each case's chances, or its mean and 90% interval."""
    from weighup.advisor.deciding.streaming import Tally
    from weighup.cli import output

    output.check_destinations(out, None, model, data)
    advisor, reading = (
        output.load_advisor(model),
        {"sheet": sheet, "decimal": decimal, "dates": dates},
    )
    output.deliver(
        advisor.stream(
            output.source(data, query), None, 0, allow_shift, scheduler, Tally(), **reading
        ),
        out,
    )
