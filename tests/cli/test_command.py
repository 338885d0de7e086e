"""Passing plain values by Typer's validation changes nothing that a command or its user sees."""

from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from weighup.cli.command import Command
from weighup.cli.grouped_help import GroupedHelp


def outcome_of(arguments, kind):
    app, calls = typer.Typer(rich_markup_mode=None), []

    @app.command(cls=kind)
    def example(
        data: str,
        target: Annotated[str, typer.Option()],
        out: str | None = None,
        way: Annotated[str, typer.Option(callback=lambda text: text.upper())] = "fail",
        drop: list[str] | None = None,
        count: Annotated[int | None, typer.Option(min=0)] = None,
        share: float = 0.5,
        json: bool = False,
    ):
        calls.append(repr((data, target, out, way, drop, count, share, json)))

    result = CliRunner().invoke(app, arguments.split())
    return result.exit_code, result.output, calls


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("a --target y", 0),
        ("a --target= --out 1 --way append --drop x --drop 2 --count 0 --share 1 --json", 0),
        ("--help", 0),
        ("a", 2),
        ("--target y", 2),
        ("a --target y --count -1", 2),
        ("a --target y --share half", 2),
    ],
)
def test_a_command_behaves_as_it_would_with_validation(arguments, status):
    ours = outcome_of(arguments, Command)
    assert ours == outcome_of(arguments, GroupedHelp)
    assert ours[0] == status
