"""weighup update"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from weighup.cli.options import (
    AllowSeen,
    AllowShift,
    AsOf,
    Data,
    Dates,
    Decimal,
    Joins,
    Model,
    Past,
    Sheet,
    Sql,
)
from weighup.errors import InputError


def update(
    model: Model,
    data: Data,
    out: Annotated[
        str, Option(metavar="MODEL", help="The model file to write. It may be the old one.")
    ],
    forget: Annotated[
        float, Option(metavar="SHARE", help="How much of the earlier updates' weight to drop.")
    ] = 0.0,
    past: Past = None,
    join: Joins = None,
    as_of: AsOf = None,
    allow_shift: AllowShift = False,
    allow_seen: AllowSeen = False,
    query: Sql = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Learn from new cases without the old ones."""
    import weighup as wu
    from weighup.cli import output, printing
    from weighup.data.files import check_destination, locked
    from weighup.data.inputs import identity

    def say_waiting() -> None:
        printing.say([f"Waiting for another update of {out} to finish."], sys.stderr)

    check_destination(out, data)
    # The model is loaded under the lock, so that a second update starts from the first's result.
    with locked(out, say_waiting):
        before = identity(Path(out).expanduser())
        advisor = output.load_advisor(model).update(
            output.source(data, query),
            forget=forget,
            past=past,
            join=join,
            as_of=as_of,
            allow_shift=allow_shift,
            allow_seen=allow_seen,
            sheet=sheet,
            decimal=decimal,
            dates=dates,
        )
        if before is not None and identity(Path(out).expanduser()) != before:
            raise InputError(
                f"Another program replaced {out} during this update, and its model is kept. Run "
                "this again."
            )
        wu.save(advisor, out)
    printing.say([*repr(advisor).split("\n"), f"Wrote {out}."])
