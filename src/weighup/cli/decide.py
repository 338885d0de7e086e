"""weighup decide"""

import sys
from typing import Annotated

from typer import Option

from weighup.cli.options import (
    AllowShift,
    Data,
    Dates,
    Decimal,
    Elapsed,
    IfExists,
    Joins,
    Model,
    NewCosts,
    Out,
    OutTable,
    Past,
    ReasonCodes,
    Scheduler,
    Sheet,
    Sql,
    Within,
)


def decide(
    model: Model,
    data: Data,
    costs: NewCosts = None,
    out: Out = None,
    table: OutTable = None,
    if_exists: IfExists = "fail",
    reasons: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Reasons for each case. [default: 3, or 5 neighbours]"),
    ] = None,
    within: Within = None,
    elapsed: Elapsed = None,
    reason_codes: ReasonCodes = None,
    past: Past = None,
    join: Joins = None,
    allow_shift: AllowShift = False,
    scheduler: Scheduler = None,
    query: Sql = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Give the least-cost action for each new case.

    JSON Lines on standard input, without --out, are answered one by one as they arrive.
    """
    from weighup.advisor.case_tables import load_past
    from weighup.advisor.deciding.decider import Decider
    from weighup.advisor.deciding.streaming import StreamOptions, decide_in_parts
    from weighup.advisor.deciding.tally import Tally
    from weighup.advisor.policy import looking_ahead
    from weighup.cli import output, printing
    from weighup.history.join import OtherTables

    cases = output.source(data, query)
    others = OtherTables(past, join)
    destination = output.destination(
        out, table, if_exists, cases, model, data, *others.tables, costs, reason_codes
    )
    fitted, policy = looking_ahead(*output.load_model_and_policy(model), within, elapsed)
    decider = Decider(fitted, policy.with_costs(costs).with_reason_codes(reason_codes, fitted))
    reading = {"sheet": sheet, "decimal": decimal, "dates": dates}
    if data == "-" and out in (None, "-") and output.input_is_json():
        from weighup.advisor.deciding.json_lines import answers

        count = fitted.usual_reasons if reasons is None else reasons
        running = None
        if others.tables or fitted.needs_tables:
            running = load_past(fitted, others, allow_shift, reading)
        printing.print_lines(answers(decider, sys.stdin.buffer, count, not allow_shift, running))
        return
    options = StreamOptions(allow_shift, scheduler, reading, True, others, output.say_aside)
    tally = Tally()
    output.deliver(decide_in_parts(decider, cases, reasons, options, tally), destination)
    printing.say(tally.sentences(), sys.stderr)
