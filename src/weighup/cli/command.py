"""Sparing a command the validation of arguments that need none.

Typer builds a Pydantic validator for every parameter, also for text and for an option that was not
given. Importing Pydantic is a tenth of a short command, so it is left to values that it converts.
"""

from functools import partial
from typing import Any, get_type_hints

from typer.core import TyperGroup

from weighup.cli.grouped_help import GroupedHelp
from weighup.cli.repeats import refuse_repeats


class _PassingPlainValues:
    """Text, and the defaults of options, reach the command's function as they are."""

    def parse_args(self: Any, ctx: Any, args: list[str]) -> list[str]:
        hints = get_type_hints(self.callback) if self.callback else {}
        parameter: Any
        for parameter in self.get_params(ctx):
            hint = hints.get(parameter.name)
            parameter.process_value = partial(_process_value, parameter, hint)
        return super().parse_args(ctx, args)  # type: ignore[misc]


class Command(_PassingPlainValues, GroupedHelp):
    """One of weighup's commands."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)


class Group(_PassingPlainValues, TyperGroup):
    """All of them, with the options that come before a command's name."""


def _process_value(parameter: Any, hint: Any, context: Any, value: Any) -> Any:
    if not _is_plain(parameter, hint, value):
        return type(parameter).process_value(parameter, context, value)
    if parameter.callback:
        return parameter.callback(context, parameter, value)
    return value


def _is_plain(parameter: Any, hint: Any, value: Any) -> bool:
    if value is parameter.default:
        return not parameter.required
    if isinstance(value, str):
        return hint in (str, str | None)
    if isinstance(value, list) and value:
        return hint in (list[str], list[str] | None)
    return False
