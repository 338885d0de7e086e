"""weighup monitor"""

from typing import Annotated

from typer import Exit, Option

from weighup.cli.options import (
    AllowSeen,
    AsOf,
    Data,
    Dates,
    Decimal,
    Joins,
    Json,
    Model,
    Past,
    Report,
    Sheet,
    Sql,
)

_NEEDS_ATTENTION = 3


def monitor(
    model: Model,
    data: Data,
    every: Annotated[
        str | None, Option(metavar="PERIOD", help="day, week or month. [default: as suits DATA]")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="The column that dates the cases. [default: found]")
    ] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="Leave out earlier cases.")] = None,
    baseline: Annotated[
        str | None, Option(metavar="TABLE", help="Cases to compare with. [default: the fit's]")
    ] = None,
    report: Report = None,
    json: Json = False,
    past: Past = None,
    join: Joins = None,
    as_of: AsOf = None,
    allow_shift: Annotated[
        bool,
        Option("--allow-shift", help="Go on if --past, --join or --among's queries look wrong."),
    ] = False,
    allow_seen: AllowSeen = False,
    query: Sql = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Check new cases, or a server's log, for drift. Exits with 3 if something needs attention."""
    import weighup as wu
    from weighup.cli import output, printing

    output.check_destinations(None, report, model, data, baseline, past)
    found = wu.monitor(
        output.load_advisor(model),
        output.source(data, query),
        every=every,
        time=time,
        since=since,
        baseline=baseline,
        past=past,
        join=join,
        as_of=as_of,
        allow_shift=allow_shift,
        allow_seen=allow_seen,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
    )
    if report:
        wu.report(found, report)
    if json:
        printing.print_json(found, needs_attention=found.needs_attention)
    else:
        printing.say(found.lines())
    if found.needs_attention:
        raise Exit(_NEEDS_ATTENTION)
