"""A second value for an option never silently replaces the first."""

import pytest

from weighup.cli.main import run


@pytest.mark.parametrize(
    ("arguments", "flag", "advice"),
    [
        ("fit a.csv --target y --among season --among episode", "--among", "join them into one"),
        ("fit a.csv --target y --target=z", "--target", "join them into one"),
        ("decide m.weighup a.csv --past north.csv --past=south.csv", "--past", "or a pattern"),
        ("forecast a.csv --horizon 2 --target y --horizon 3", "--horizon", "Give it once"),
    ],
)
def test_two_values_are_refused_by_name(arguments, flag, advice, capsys):
    assert run(arguments.split()) == 2
    message = capsys.readouterr().err
    assert f"{flag} takes one value, and was given 2." in message
    assert advice in message


def test_a_flag_a_list_and_one_value_may_all_be_repeated(tmp_path, capsys):
    path = tmp_path / "ties.csv"
    rows = [f"{node},{(node + step) % 30}" for node in range(30) for step in (1, 2, 3)]
    path.write_text("\n".join(["x,y", *rows]))
    options = "--end x --end y --one-sided --one-sided --top 3 --top 3"
    assert run(["links", str(path), *options.split()]) == 0, capsys.readouterr().err
