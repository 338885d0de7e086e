"""weighup lookalike"""

import sys
from typing import Annotated

from typer import Argument, Option

from weighup.cli.options import Dates, Decimal, Drop, Out


def lookalike(
    seeds: Annotated[
        str, Argument(metavar="SEEDS", help="A table of known cases, or of their IDs.")
    ],
    pool: Annotated[str, Argument(metavar="POOL", help="The table to rank.")],
    top: Annotated[
        int | None, Option(metavar="N", help="How many rows to give. [default: all]")
    ] = None,
    out: Out = None,
    drop: Drop = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Use a column that looks like an ID or a leak."),
    ] = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Rank a pool by its likeness to a few known cases."""
    import weighup as wu
    from weighup.cli import output, printing

    output.check_destinations(out, None, seeds, pool)
    found = wu.lookalike(seeds, pool, top=top, drop=drop, keep=keep, decimal=decimal, dates=dates)
    output.deliver(found.table, out)
    printing.say(found.sentences(), sys.stderr)
