"""weighup serve"""

from typing import Annotated

from typer import Option

from weighup.cli.options import Joins, Model, Past, ReasonCodes


def serve(
    model: Model,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs WEIGHUP_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="With 0, a free one is chosen.")] = 8000,
    workers: Annotated[int, Option(metavar="N", help="How many processes answer.")] = 1,
    log: Annotated[
        str | None, Option(metavar="FILE", help="Add each case and decision, as JSON Lines.")
    ] = None,
    state: Annotated[
        str | None,
        Option(metavar="FILE", help="SQLite file that the workers share. [default: MODEL.state]"),
    ] = None,
    past: Past = None,
    join: Joins = None,
    explore: Annotated[
        str, Option(metavar="SHARE", help="Give this share of the cases, such as 2%, any action.")
    ] = "0",
    reason_codes: ReasonCodes = None,
) -> None:
    """Answer cases over HTTP: POST /decide. The schema is at /openapi.json."""
    import gc

    from weighup.service import server

    gc.set_threshold(20_000)  # unlike the other commands, this one runs for months
    server.serve(
        model,
        host=host,
        port=port,
        workers=workers,
        log=log,
        state=state,
        past=past,
        join=join or (),
        explore=explore,
        reason_codes=reason_codes,
    )
