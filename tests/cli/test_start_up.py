import subprocess
import sys

import weighup as wu

PROGRAM = """
import sys
from weighup.cli.main import run

assert run("decide model.weighup new.csv --out out.csv".split()) == 0
slow = {"scipy.special", "scipy.linalg", "sklearn", "pandas"} & set(sys.modules)
assert not slow, slow
"""


def test_deciding_classes_imports_no_slow_library(advisor, simulate_loans, tmp_path):
    wu.save(advisor, tmp_path / "model.weighup")
    simulate_loans(100).write_csv(tmp_path / "new.csv")
    for _ in range(2):  # the first may compile, and Numba's compiler imports SciPy
        done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
