"""Messages name keywords in Python, and flags on the command line."""

import ast
import inspect
import pickle
import re
from pathlib import Path

import pytest

import weighup as wu
from weighup.cli.main import run
from weighup.errors import InputError, WeighupWarning
from weighup.flags import command_line, for_caller

SOURCE = Path(wu.__file__).parent
#: Only a command reaches these, so their flags have no keywords.
COMMANDS_ONLY = ("cli", "tasks/recommend", "flags.py")


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("Leave it out with --drop.", "Leave it out with drop=."),
        ("--keep asks for one.", "keep= asks for one."),
        ("Say --keep 'net amount'.", "Say keep='net amount'."),
        ("Name it with --group, or say --group none.", "Name it with group=, or say group='none'."),
        ("Fit with --history 'card' --history 'shop'.", "Fit with history=['card', 'shop']."),
        ("Say --decimal . or --decimal ,.", "Say decimal='.' or decimal=','."),
        ("Lowest first: --order low,high", "Lowest first: order='low,high'"),
        (
            "A case's own --known-after is the cases' lag",
            "A case's own known_after= is the cases' lag",
        ),
        ("Give it with --past TABLE.", "Give it with past=TABLE."),
        ("Use --as COL=number.", "Use kinds={COL: 'number'}."),
    ],
)
def test_a_flag_becomes_its_keyword(written, in_python):
    assert for_caller(written) == in_python
    with command_line():
        assert for_caller(written) == written


@pytest.mark.parametrize(
    "message",
    ["The cell '--drop' is text.", "Run 'weighup fit --action a'.", "In sales--old.csv, 3--4."],
)
def test_the_users_own_text_is_left_alone(message):
    assert for_caller(message) == message


def test_errors_and_warnings_are_worded_where_they_are_shown():
    error = pickle.loads(pickle.dumps(InputError("Give --lead-time too.")))
    assert str(error) == str(WeighupWarning("Give --lead-time too.")) == "Give lead_time= too."


def test_one_mistake_is_worded_for_each_interface(tmp_path, capsys):
    table = tmp_path / "sales.csv"
    table.write_text("day,sold\n" + "".join(f"{day},{day % 7}\n" for day in range(40)))
    with pytest.raises(InputError, match="lead_time=-1 must be"):
        wu.forecast(table, "sold", "day", 2, lead_time=-1)
    arguments = ["--target", "sold", "--time", "day", "--horizon", "2", "--lead-time", "-1"]
    assert run(["forecast", str(table), *arguments]) == 2
    assert "--lead-time -1 must be" in capsys.readouterr().err


def public_keywords():
    found = set()
    for public in (getattr(wu, name) for name in wu.__all__):
        members = [public]
        if inspect.isclass(public):
            members = [each for _, each in inspect.getmembers(public, inspect.isfunction)]
        for function in filter(inspect.isfunction, members):
            found |= set(inspect.signature(function).parameters)
    return found


def texts_in(path):
    """A file's string constants, without its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and id(node) not in docstrings:
            yield node.value


def test_every_flag_in_a_message_has_a_public_keyword():
    known = public_keywords() | {"local_dir"}  # of the model hub's own command
    unknown = set()
    for path in SOURCE.rglob("*.py"):
        if path.relative_to(SOURCE).as_posix().startswith(COMMANDS_ONLY):
            continue
        for text in texts_in(path):
            for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", text):
                keyword, is_keyword, _ = for_caller(flag).partition("=")
                if is_keyword and keyword not in known:
                    unknown.add((path.name, flag))
    assert not unknown
