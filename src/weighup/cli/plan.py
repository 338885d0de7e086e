"""weighup plan"""

from typing import Annotated

from typer import Argument, Option

from weighup.cli.options import Decimal, Out, Sheet


def plan(
    transitions: Annotated[
        str,
        Argument(
            metavar="TRANSITIONS",
            help="Columns state, action, next_state, reward; probability, done.",
        ),
    ],
    discount: Annotated[
        float | None,
        Option(metavar="G", help="What a reward one step later is worth. [default: 0.95]"),
    ] = None,
    horizon: Annotated[
        int | None, Option(metavar="N", help="Plan for just this many steps.")
    ] = None,
    out: Out = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Give each state's best action, where one decision changes the next."""
    import weighup as wu
    from weighup.cli import output

    output.check_destinations(out, None, transitions)
    output.deliver(wu.plan(transitions, discount, horizon, sheet=sheet, decimal=decimal), out)
