"""weighup evaluate"""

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
    Json,
    Model,
    NewCosts,
    Past,
    SampleRows,
    Sheet,
    Sql,
    Within,
)


def evaluate(
    model: Model,
    data: Data,
    costs: NewCosts = None,
    current: Annotated[
        str | None, Option(metavar="COL", help="The column with the actions that you take today.")
    ] = None,
    within: Within = None,
    json: Json = False,
    past: Past = None,
    join: Joins = None,
    as_of: AsOf = None,
    allow_shift: AllowShift = False,
    allow_seen: AllowSeen = False,
    sample_rows: SampleRows = None,
    query: Sql = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Measure the savings on new cases with known outcomes."""
    from weighup.assessment import findings
    from weighup.cli import output, printing

    advisor = output.load_advisor(model)
    result = advisor.evaluate(
        output.source(data, query),
        costs,
        current=current,
        within=within,
        past=past,
        join=join,
        as_of=as_of,
        allow_shift=allow_shift,
        allow_seen=allow_seen,
        sample_rows=sample_rows,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
    )
    if json:
        printing.print_json(result, beats_constant=result.beats_constant)
    else:
        printing.say(findings.in_full(result))
