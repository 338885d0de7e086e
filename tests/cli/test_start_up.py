"""What a short command imports is nearly all of its time."""

import subprocess
import sys

import pytest

import weighup as wu

PROGRAM = """
import sys
from weighup.cli.main import run

assert run(sys.argv[1:]) == 0
print(*sys.modules)
"""
SLOW_LIBRARIES = {
    "jinja2",
    "matplotlib",
    "pandas",
    "psutil",
    "pydantic",
    "rich",
    "scipy.linalg",
    "scipy.sparse",
    "scipy.special",
    "sklearn",
}
FITTING_AND_REPORTING = (
    "weighup.advisor.fit",
    "weighup.advisor.summary",
    "weighup.assessment",
    "weighup.cli.fit",
    "weighup.ensemble.cross_fitting",
    "weighup.guards.screening",
    "weighup.reporting",
    "weighup.supervised.trees.grower",
)


@pytest.fixture(scope="module", params=["decide", "predict"])
def imported(request, advisor, simulate_loans, tmp_path_factory):
    """The modules of a process that has answered for a few cases of classes."""
    folder = tmp_path_factory.mktemp("start")
    wu.save(advisor, folder / "model.weighup")
    cases = simulate_loans(20)
    cases.write_csv(folder / "new.csv")
    advisor.decide(cases)  # or the process may compile, and Numba's compiler imports SciPy
    arguments = [request.param, "model.weighup", "new.csv", "--out", "out.csv"]
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *arguments], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def test_answering_imports_no_slow_library(imported):
    assert "numba" in imported
    assert not SLOW_LIBRARIES & imported


def test_answering_imports_no_code_for_fitting_or_reporting(imported):
    assert not [name for name in imported if name.startswith(FITTING_AND_REPORTING)]
