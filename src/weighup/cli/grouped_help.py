"""Help that lists a command's options by purpose."""

from typing import Any

from typer.core import TyperCommand


class GroupedHelp(TyperCommand):
    """Each option is listed under its `rich_help_panel`, which Typer's plain help ignores."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            if record is None:
                continue
            is_argument = parameter.param_type_name == "argument"
            usual = "Arguments" if is_argument else "Options"
            title = getattr(parameter, "rich_help_panel", None) or usual
            groups.setdefault(title, []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)
