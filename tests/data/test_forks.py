"""A forked child gets a table or an error, and never waits for threads that it lacks."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import os, signal, sys
import polars as pl

{parent}
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
signal.alarm(100)

import weighup as wu
from weighup.data import forks

forks._PATIENCE = {patience}
for attempt in (lambda: wu.read_table("stock.csv"), lambda: wu.read_table({{"held": ["3", "4"]}})):
    try:
        print(attempt()["held"].sum())
    except wu.InputError as error:
        print("forked" in str(error))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.parametrize(
    ("parent", "patience", "printed"),
    [
        ("pl.scan_csv('stock.csv').collect(engine='streaming')", 0.5, "True"),
        ("pl.Series(range(200_000)).reverse().sort()", 0.5, "True"),
        ("pl.DataFrame({'held': [1]})", 60, "7"),  # which starts no threads
    ],
)
def test_a_child_that_imports_weighup_after_the_fork(parent, patience, printed, tmp_path):
    (tmp_path / "stock.csv").write_text("part,held\nbolt,3\nnut,4\n")
    program = PROGRAM.format(parent=parent, patience=patience)
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.split()) == (0, [printed] * 2), done.stderr
