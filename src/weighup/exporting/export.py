"""Writing a model, with its costs and rules, in a form that runs where Python does not."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from weighup.advisor.advisor import Advisor
from weighup.data.files import FilePath, check_destination, replacing
from weighup.errors import InputError, check_choice, require_extra
from weighup.exporting.program import outputs_of

_DIALECTS = ("sqlite", "postgresql", "duckdb")


def export(
    advisor: Advisor,
    out: FilePath,
    costs: Any = None,
    *,
    dialect: str | None = None,
    table: str | None = None,
    id: str | Iterable[str] | None = None,
) -> None:
    """Write one SQL query, or an ONNX graph, that gives `decide`'s action and chances or mean.

    Parameters
    ----------
    advisor : From `fit`.
    out : The file to write. Its name ends in .sql or .onnx.
    costs : Costs to use in place of the fit's.
    dialect : For SQL: "sqlite" (the default), "postgresql" or "duckdb".
    table : For SQL: the table, or "schema.table", that holds the cases. By default "cases".
    id : For SQL: the columns that name the cases, by default the fit's. "none" numbers the rows.
    """
    ending = Path(out).suffix.lower()
    if ending not in (".sql", ".onnx"):
        raise InputError(f"Cannot export to {Path(out).name}. End the name in .sql or .onnx.")
    if ending == ".onnx" and (dialect, table, id) != (None, None, None):
        raise InputError("--dialect, --table and --id are for SQL. Leave them out for ONNX.")
    check_choice("dialect", dialect, (*_DIALECTS, None))
    check_destination(out)
    require_extra("sqlglot" if ending == ".sql" else "onnx", "export")
    model = advisor.model
    outputs = outputs_of(model, advisor.policy.with_costs(costs))
    if ending == ".sql":
        from weighup.exporting.sql import to_sql

        ids = model.ids if id is None else [id] if isinstance(id, str) else list(id)
        ids = [] if ids == ["none"] else ids
        content = to_sql(outputs, ids, table or "cases", dialect or "sqlite").encode()
    else:
        from weighup.exporting.onnx_graph import to_onnx

        content = to_onnx(outputs, model.column_names, {"target": model.outcome.name})
    with replacing(out, "export") as stream:
        stream.write(content)
