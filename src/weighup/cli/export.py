"""weighup export"""

from typing import Annotated

from typer import Option

from weighup.cli.options import Model, NewCosts


def export(
    model: Model,
    out: Annotated[str, Option(metavar="FILE", help="The .sql or .onnx file to write.")],
    dialect: Annotated[
        str | None, Option(metavar="NAME", help="sqlite, postgresql or duckdb. [default: sqlite]")
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table of the cases. [default: cases]")
    ] = None,
    id: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column to pass on, or none. Repeatable. [default: the IDs]"),
    ] = None,
    costs: NewCosts = None,
) -> None:
    """Write the model, its costs and its rules as one SQL query or an ONNX graph."""
    import weighup as wu
    from weighup.cli import output, printing
    from weighup.data.files import check_destination

    check_destination(out, model, costs)
    wu.export(output.load_advisor(model), out, costs, dialect=dialect, table=table, id=id or None)
    printing.say([f"Wrote {out}."])
