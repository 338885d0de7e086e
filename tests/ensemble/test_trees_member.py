"""The trees as a member of the stack."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import weighup as wu


@pytest.mark.parametrize("model", ["best", "trees"])
def test_a_count_so_rare_that_a_fold_has_none_is_fitted(model, tmp_path):
    random = np.random.default_rng(3)
    table = pl.DataFrame({"load": random.normal(size=90), "fires": [0] * 89 + [3]})
    wu.save(wu.fit(table, "fires", outcome="count", model=model), tmp_path / "fires.weighup")
    means = wu.load(tmp_path / "fires.weighup").predict(table)["mean"]
    assert 0.1 < means.mean() / table["fires"].mean() < 3


PROGRAM = """
import sys
from weighup.cli.main import main

sys.argv = "weighup fit past.csv --target risk --out model.weighup".split()
try:
    main()
except SystemExit as stop:
    assert not stop.code
assert not {"sklearn", "pandas", "lightgbm"} & set(sys.modules)
"""


def test_the_command_imports_neither_scikit_learn_nor_pandas(tmp_path):
    size = np.random.default_rng(0).normal(size=(2, 200))
    risk = np.where(size.sum(axis=0) > 0, "high", "low")
    pl.DataFrame({"size": size[0], "risk": risk}).write_csv(tmp_path / "past.csv")
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
