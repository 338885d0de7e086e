"""weighup predict"""

from weighup.cli.options import (
    AllowShift,
    Data,
    Dates,
    Decimal,
    Elapsed,
    IfExists,
    Joins,
    Model,
    Out,
    OutTable,
    Past,
    Scheduler,
    Sheet,
    Sql,
    Within,
)


def predict(
    model: Model,
    data: Data,
    out: Out = None,
    table: OutTable = None,
    if_exists: IfExists = "fail",
    within: Within = None,
    elapsed: Elapsed = None,
    past: Past = None,
    join: Joins = None,
    allow_shift: AllowShift = False,
    scheduler: Scheduler = None,
    query: Sql = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Give each case's chances, or its mean and 90% interval."""
    from weighup.advisor.deciding.streaming import StreamOptions, predict_in_parts
    from weighup.advisor.policy import looking_ahead
    from weighup.cli import output
    from weighup.history.join import OtherTables

    cases = output.source(data, query)
    others = OtherTables(past, join)
    destination = output.destination(out, table, if_exists, cases, model, data, *others.tables)
    fitted, _ = looking_ahead(*output.load_model_and_policy(model), within, elapsed)
    reading = {"sheet": sheet, "decimal": decimal, "dates": dates}
    options = StreamOptions(allow_shift, scheduler, reading, True, others, output.say_aside)
    output.deliver(predict_in_parts(fitted, cases, options), destination)
