"""Whole commands

Fresh processes with a warm Numba cache. The peer is a hand-written script: pandas reads the CSV,
and scikit-learn fits a one-hot logistic or ridge regression, decides by the costs and writes a CSV.
`fit` may take twice its time and `decide`, with reasons, two thirds. The first run has an empty
Numba cache, and may take 10 s more. A `decide` of five rows is nearly all start-up, and is shown
beside a process that only imports NumPy, Polars and Numba. Its target is half the 0.5 s of the
first release.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import tables
from benchmarks.race import HEADER, Race, duration, timed

SCRIPT = """
import sys, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
X = pd.read_csv("cases.csv")
y = X.pop(sys.argv[1])
text = X.select_dtypes(exclude="number").columns
prepare = make_column_transformer((OneHotEncoder(), text), remainder=StandardScaler())
if y.nunique() == 2:
    actions = make_pipeline(prepare, LogisticRegression()).fit(X, y).predict_proba(X)[:, 0] > 0.2
else:
    mean = make_pipeline(prepare, Ridge()).fit(X, y).predict(X)
    actions = mean + (y - mean).quantile(0.75)
pd.DataFrame({"action": actions}).to_csv("script.csv")
"""
QUANTITY = "[quantity]\nunder = 3\nover = 1\n"
JOBS = [
    ("Ecdat/Benefits", "ui", "[actions]\nact = { no = 0, yes = 1 }\npass = { no = 4, yes = 0 }\n"),
    (
        "modeldata/cells",
        "class",
        "[actions]\nact = { WS = 0, PS = 1 }\npass = { WS = 3, PS = 0 }\n",
    ),
    ("ISLR/Wage", "wage", QUANTITY),
    ("modeldata/concrete", "compressive_strength", QUANTITY),
]
FEW_ROWS = ("Ecdat/Benefits", "ISLR/Wage")
IMPORTS = "import gc, os; gc.disable(); import numpy, polars, numba; os._exit(0)"


def median(run):
    return statistics.median(timed(run)[0] for _ in range(9))


def table():
    yield HEADER
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments, **variables):
            subprocess.run(
                [sys.executable, *arguments],
                cwd=folder,
                check=True,
                capture_output=True,
                env=os.environ | variables,
            )

        weighup = partial(python, "-m", "weighup")
        decide = partial(weighup, "decide", "model.weighup", "cases.csv", "--out", "out.csv")
        for name, target, costs in JOBS:
            data = tables.load(name).drop(columns="logwage", errors="ignore")
            data.to_csv(Path(folder, "cases.csv"), index=False)
            Path(folder, "costs.toml").write_text(costs)
            fit = partial(
                weighup,
                "fit",
                "cases.csv",
                "--target",
                target,
                "--costs",
                "costs.toml",
                "--out",
                "model.weighup",
            )
            run = partial(python, "-c", SCRIPT, target)
            script = {
                "the script": [run],
                "the script, one thread": [partial(run, OMP_NUM_THREADS="1")],
            }
            for verb, command, goal in (("fit", fit, 0.5), ("decide", decide, 1.5)):
                task = f"`{verb}` on {name}, {len(data):,} × {data.shape[1] - 1}"
                yield Race(task, command, script, lambda _: 0, goal, least_rounds=7).row()
            if name in FEW_ROWS:
                data[:5].to_csv(Path(folder, "cases.csv"), index=False)
                seconds, least = median(decide), median(partial(python, "-c", IMPORTS))
                yield [
                    f"`decide` on 5 rows of {name}",
                    duration(seconds),
                    "the imports alone",
                    duration(least),
                    f"{least / seconds:.2f}x",
                    "0.25 s" + ", missed" * (seconds > 0.25),
                ]
        seconds = median(partial(weighup, "--help"))
        yield ["`--help`", duration(seconds), "", "", "", "0.25 s" + ", missed" * (seconds > 0.25)]
        extra = timed(partial(fit, NUMBA_CACHE_DIR=str(Path(folder, "cache"))))[0] - timed(fit)[0]
        yield [
            "the first `fit` ever, beyond the usual",
            duration(extra),
            "",
            "",
            "",
            "10 s" + ", missed" * (extra > 10),
        ]
