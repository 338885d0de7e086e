"""Volume and velocity

On simulated loans of 20 columns. Memory is a whole command's peak, at 300,000 and 3,000,000 rows of
CSV. The capped fit is stopped if it passes the cap. One case is timed beside a scikit-learn
pipeline of an encoder and a logistic regression, with the default stack on weighup's side. Dask has
two worker processes, with the array already on them; answers agree within 1e-6.
"""

import tempfile
import time
from pathlib import Path

import dask.array as da
import distributed
import numpy as np
import polars as pl
from dask_ml import cluster, linear_model
from sklearn import compose, pipeline, preprocessing
from sklearn.linear_model import LogisticRegression

import weighup as wu
from benchmarks import simulated
from benchmarks.processes import measured
from benchmarks.race import HEADER, Race, duration

COSTS = """[actions]
approve = { good = 0, bad = "0.8 * amount" }
decline = { good = "0.2 * amount", bad = 0 }
"""
CAP = 2**29


def loans(rows, seed=0):
    X, random = simulated.columns(rows, 17, seed=seed), np.random.default_rng(seed)
    region = random.integers(6, size=rows)
    bad = X[:, :8].sum(axis=1) / 2 + X[:, 0] * X[:, 1] + region / 4 + random.logistic(size=rows) > 2
    extras = {
        "region": np.array(list("abcdef"))[region],
        "amount": random.lognormal(7, 0.5, rows).round(),
        "risk": np.where(bad, "bad", "good"),
    }
    return pl.DataFrame(X.round(6)).with_columns(**extras)


def write(path, hundred_thousands):
    with path.open("wb") as file:
        for seed in range(hundred_thousands):
            loans(100_000, seed).write_csv(file, include_header=not seed)
    return path


def weighup(folder, *words, cap=np.inf):
    """A command's seconds and peak memory."""
    return measured(folder, "-m", "weighup", *words, cap=cap)


def growth(folder):
    (folder / "costs.toml").write_text(COSTS)
    (folder / "limited.toml").write_text(COSTS + '[capacity]\ndecline = "20%"\n')
    files, fit = (
        [write(folder / f"{n}.csv", n) for n in (3, 30)],
        ["--target", "risk", "--costs", "costs.toml", "--model", "linear", "--out", "m"],
    )
    commands = {
        "linear `fit`": lambda file: ["fit", file, *fit],
        "`decide` with reasons and a capacity": lambda file: [
            "decide",
            "m",
            file,
            "--costs",
            "limited.toml",
            "--out",
            "out.csv",
        ],
    }
    for task, words in commands.items():
        weighup(folder, *words(files[0]))
        (short, small), (long, large) = (weighup(folder, *words(file)) for file in files)
        yield [
            f"{task}, ten times the rows",
            f"{short:.1f} to {long:.1f} s, {small >> 20} to {large >> 20} MiB",
            "",
            "",
            f"{large / small:.2f}x the memory",
            "under 1.5x" + ", missed" * (large > 1.5 * small),
        ]
    seconds, peak = weighup(folder, "fit", large := write(folder / "large.csv", 100), *fit, cap=CAP)
    yield [
        f"linear `fit` of {large.stat().st_size / 2**30:.1f} GiB under a cap of {CAP >> 20} MiB",
        f"{seconds:.0f} s, {peak >> 20} MiB",
        "",
        "",
        "",
        "",
    ]


def one_case(folder):
    table = loans(5000)
    advisor, frame = (
        wu.fit(table, "risk", folder / "costs.toml", progress=False),
        table.drop("risk").to_pandas(),
    )
    encoder = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["region"]), remainder=preprocessing.StandardScaler()
    )
    peer = pipeline.make_pipeline(encoder, LogisticRegression()).fit(
        frame, table["risk"].to_numpy()
    )

    def times(call, cases):
        for case in cases:
            start = time.perf_counter()
            call(case)
            yield time.perf_counter() - start

    rounds = [
        (
            list(times(advisor.decide_one, table.to_dicts())),
            list(times(peer.predict_proba, [frame[k : k + 1] for k in range(100)])),
        )
        for _ in range(5)
    ]
    for name, share in (("median", 0.5), ("99th percentile", 0.99)):
        ours, theirs = (np.quantile(each[1:], share) for each in zip(*rounds, strict=True))
        target = "100x" + ", missed" * int(theirs < 100 * ours) if share == 0.5 else ""
        yield [
            f"`decide_one`, {name}",
            duration(ours),
            "scikit-learn",
            duration(theirs),
            f"{theirs / ours:.0f}x",
            target,
        ]


def on_dask():
    X = simulated.columns(1_000_000, 30, 0.3)
    y, options = (
        simulated.classes(X),
        {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None},
    )
    with (
        distributed.LocalCluster(**options, silence_logs=50) as local,
        distributed.Client(local) as client,
    ):
        rows, classes = client.persist([da.from_array(X, (125_000, 30)), da.from_array(y, 125_000)])
        distributed.wait([rows, classes])

        def loss(model):
            return np.logaddexp(
                0, (1 - 2 * y) * (X @ np.ravel(model.coef_) + model.intercept_)
            ).sum()

        peers = {
            f"dask-ml {solver}": [
                lambda s=solver: linear_model.LogisticRegression(solver=s, C=1e6).fit(rows, classes)
            ]
            for solver in ("lbfgs", "newton")
        }
        yield Race(
            "logistic on Dask, 1,000,000 × 30",
            lambda: wu.LogisticRegression().fit(rows, classes),
            peers,
            loss,
            2,
            1e-6,
        ).row()

        def means(library):
            return lambda: (
                library.KMeans(10, init=X[:10], max_iter=10, tol=0).fit(rows).cluster_centers_
            )

        def inertia(centres):
            return np.square(wu.NearestNeighbors(n_neighbors=1).fit(centres).kneighbors(X)[0]).sum()

        yield Race(
            "k-means on Dask, k = 10, 10 steps",
            means(wu),
            {"dask-ml": [means(cluster)]},
            inertia,
            2,
            1e-6,
        ).row()


def table():
    yield HEADER
    with tempfile.TemporaryDirectory() as folder:
        yield from growth(Path(folder))
        yield from one_case(Path(folder))
    yield from on_dask()
