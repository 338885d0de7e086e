"""weighup decide"""

import sys
from typing import Annotated

from typer import Option

from weighup.cli.options import AllowShift, Data, Dates, Decimal, Model, NewCosts, Out, Sheet


def decide(
    model: Model,
    data: Data,
    costs: NewCosts = None,
    out: Out = None,
    reasons: Annotated[
        int | None, Option(metavar="N", help="Reasons for each case. [default: 3, or 5 neighbours]")
    ] = None,
    allow_shift: AllowShift = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Give the least-cost action for each new case."""
    from weighup.cli import output, printing
    from weighup.workflow import sentences

    output.check_destinations(out, None, model, data, costs)
    advisor = output.load_advisor(model)
    advice = advisor.advise(
        data,
        costs,
        reasons=reasons,
        allow_shift=allow_shift,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
    )
    output.deliver(advice.table, out)
    printing.say(sentences.of_decision(advice.decision), sys.stderr)
