"""Progress is one line on a terminal, and rare in a log."""

import sys

from weighup import progress


def report_steps(monkeypatch, seconds, steps):
    """Work that takes so long, on a clock that the test moves."""
    now = [0.0]
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    with progress.Progress("Learning") as meter:
        for _ in range(steps):
            now[0] += seconds / steps
            meter.advance(1 / steps)


def test_a_short_fit_writes_nothing_to_a_log(monkeypatch, capsys):
    report_steps(monkeypatch, seconds=20, steps=200)
    assert capsys.readouterr().err == ""


def test_an_hour_of_work_writes_about_ten_lines_to_a_log(monkeypatch, capsys):
    report_steps(monkeypatch, seconds=3600, steps=3600)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "Learning: 1% after 31 s"
    assert 8 <= len(lines) <= 10


def test_a_terminal_has_one_line_that_is_cleared_at_the_end(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    report_steps(monkeypatch, seconds=5, steps=5)
    assert capsys.readouterr().err == "Learning: 80% after 4 s\rLearning: 100% after 5 s\r\033[K"
