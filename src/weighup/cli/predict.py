"""weighup predict"""

from weighup.cli.options import AllowShift, Data, Dates, Decimal, Model, Out, Sheet


def predict(
    model: Model,
    data: Data,
    out: Out = None,
    allow_shift: AllowShift = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Give each case's chances, or its mean and 90% interval."""
    from weighup.cli import output

    output.check_destinations(out, None, model, data)
    advisor = output.load_advisor(model)
    output.deliver(
        advisor.predict(data, allow_shift=allow_shift, sheet=sheet, decimal=decimal, dates=dates),
        out,
    )
