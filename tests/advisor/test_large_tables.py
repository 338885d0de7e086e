"""Tables in pieces, from databases and on a cluster give the answers that they would in memory."""

import errno
import glob
import gzip
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import polars as pl
import pytest
import sqlalchemy
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.base import clone

import weighup as wu
from weighup.cli.main import run
from weighup.data import cluster, pieces
from weighup.data.source import Converted
from weighup.decisions import assignment
from weighup.decisions.capacity import assign
from weighup.errors import MachineError


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "BYTES", 9000)
    monkeypatch.setattr(pieces, "CELLS", 6000)
    monkeypatch.setattr(assignment, "HELD", 100)


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        distributed.LocalCluster(**options, silence_logs=50) as local,
        distributed.Client(local) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def limited(loan_costs):
    return wu.Costs(loan_costs | {"review": 30}, capacity={"review": "10%", "decline": 900})


@pytest.fixture(scope="module")
def sorted_loans(simulate_loans):
    return simulate_loans(4000).drop("chance").sort("risk", "loan_id")


def forms(table, folder):
    (folder / "parts").mkdir()
    for number, (start, size) in enumerate(
        [(0, 7), (7, 0), (7, 2500), *((2507 + k, 1) for k in range(8)), (2515, None)]
    ):
        table.slice(start, size).write_parquet(folder / "parts" / f"part-{number}.parquet")
    table.write_ndjson(folder / "all.jsonl")
    text = "Loans;;\n\n" + table.write_csv(
        separator=";", decimal_comma=True, line_terminator="\r\n"
    )
    (folder / "all.csv").write_text(text, newline="")
    (folder / "all.csv.gz").write_bytes(gzip.compress(text.encode()))
    return [
        folder / name for name in ("parts", "parts/*.parquet", "all.jsonl", "all.csv", "all.csv.gz")
    ]


def test_decisions_and_capacity_are_those_of_the_whole(
    advisor, limited, sorted_loans, tmp_path, small_pieces
):
    table = sorted_loans.drop("loan_id").with_columns(note=pl.lit('a "b"\nc'))
    expected = advisor.advise(table, limited).table
    assert (expected["action"] == "review").sum() == 400
    for form in [table, *forms(table, tmp_path)]:
        found = advisor.decide(form, limited)  # whose reasons quote each cell as it is written
        assert_frame_equal(
            found.with_columns(
                pl.col("reasons").str.replace_all(",", ".").str.replace_all(r"\.0 \(", " (")
            ),
            expected,
        )
    advisor.decide(tmp_path / "parts", limited, out=tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected)
    assert (
        advisor.evaluate(tmp_path / "all.csv").cost_per_case
        == advisor.evaluate(table).cost_per_case
    )
    with pytest.raises(wu.InputError, match="unlike the training data"):
        advisor.predict(table.with_columns(pl.col("income") * 12))


@given(st.integers(0, 999), st.booleans())
def test_capacity_in_parts_is_exact(seed, tied):
    random = np.random.default_rng(seed)
    costs, limits = (
        random.normal(size=(600, 4)).round(1 if tied else 9),
        [None, *random.integers(0, 250, 3).tolist()],
    )
    costs, assignment.HELD, held = costs[np.argsort(costs[:, 1])], 20, assignment.HELD
    found = assignment.assign_in_parts(lambda: np.split(costs, 6), lambda _: limits)
    assignment.HELD, (best, prices) = held, assign(costs, limits)
    chosen = np.concatenate(
        [found.of_part(k).choose(part)[0] for k, part in enumerate(np.split(costs, 6))]
    )
    assert costs[np.arange(600), chosen].sum() == pytest.approx(costs[np.arange(600), best].sum())
    assert (np.bincount(chosen, minlength=4)[1:] <= limits[1:]).all()
    np.testing.assert_allclose(found.prices, prices, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "target"), [("linear", "risk"), ("additive", "income"), ("best", "region")]
)
def test_a_fit_to_all_rows_is_the_same_however_they_come(
    model, target, sorted_loans, tmp_path, request
):
    def fitted(data, rows=500):
        advisor = wu.fit(data, target, model=model, sample_rows=rows)
        return advisor, advisor.predict_dist(sorted_loans).mean()

    (advisor, expected), whole = fitted(sorted_loans), fitted(sorted_loans, 10_000)[1]
    assert "every row" in repr(advisor)
    assert np.abs(expected - whole).mean() < 0.03 * whole.mean()
    request.getfixturevalue("small_pieces")
    for form in forms(sorted_loans, tmp_path)[::3]:
        np.testing.assert_allclose(fitted(form)[1], expected, rtol=1e-6)


def test_a_sample_keeps_a_rare_outcome_and_its_true_rate(simulate_loans):
    table = simulate_loans(20_000).with_columns(risk=pl.int_range(20_000) % 200 == 0)
    advisor = wu.fit(table, "risk", model="trees", sample_rows=1000)
    assert advisor.summary.outcomes["true"] == 100
    assert advisor.predict(table)["p_true"].mean() == pytest.approx(0.005, rel=0.25)


def test_columns_that_change_midway_are_named(advisor, loans, tmp_path, small_pieces):
    loans.write_csv(tmp_path / "a.csv")
    loans.drop("risk").write_csv(tmp_path / "b.csv")
    with pytest.raises(wu.InputError, match=r"change midway: .*b\.csv lacks 'risk'"):
        wu.fit(tmp_path / "?.csv", "income")
    (tmp_path / "both.csv").write_text(
        loans.write_csv() + loans.select(loans.columns[::-1]).write_csv()
    )
    with pytest.raises(wu.InputError, match="row 802 is another header"):
        advisor.decide(tmp_path / "both.csv", out=tmp_path / "out.txt")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv", "both.csv"]


@pytest.fixture
def postgres(unavailable):
    if not (programs := glob.glob("/usr/lib/postgresql/*/bin")):  # noqa: PTH207
        unavailable("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as free:
        port, user = free.getsockname()[1], "postgres" if os.geteuid() == 0 else None
        free.close()
        if user:
            shutil.chown(folder, user)

        def call(program, *words):
            subprocess.run(
                [f"{programs[0]}/{program}", "-D", folder, *words],
                check=True,
                user=user,
                cwd=folder,
                stdout=subprocess.DEVNULL,
            )

        call("initdb", "--no-sync", "-U", "analyst", "-A", "trust")
        call("pg_ctl", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        yield f"postgresql://analyst:secret@127.0.0.1:{port}/postgres"
        call("pg_ctl", "-m", "immediate", "stop")


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_query_is_a_table(kind, request, advisor, sorted_loans, tmp_path, small_pieces, capsys):
    address = request.getfixturevalue(kind) if kind == "postgres" else str(tmp_path / "loans.db")
    engine = sqlalchemy.create_engine(
        address.replace("postgresql", "postgresql+psycopg")
        if kind == "postgres"
        else f"sqlite:///{address}"
    )
    sorted_loans.to_pandas().to_sql(
        "loans", engine, index=False, dtype={"income": sqlalchemy.Numeric(12, 2)}
    )
    engine.dispose()
    query = wu.Query(address, "SELECT * FROM loans WHERE region LIKE '%' ORDER BY risk, loan_id")
    assert_frame_equal(advisor.decide(query, reasons=0), advisor.decide(sorted_loans, reasons=0))
    assert (
        run(
            [
                "fit",
                address,
                "--query",
                query.sql,
                "--target",
                "risk",
                "--model",
                "linear",
                "--out",
                str(tmp_path / "m"),
            ]
        )
        == 0
    )
    assert "4,000 rows and 4 columns of the query" in capsys.readouterr().out
    for wrong in ("SELECT * FROM nothing", "DELETE FROM loans RETURNING *"):
        with pytest.raises(wu.InputError, match="The query failed") as failure:
            wu.read_table(wu.Query(address, wrong))
        assert "secret" not in str(failure.value)
    assert len(wu.read_table(query)) == 4000


ESTIMATORS = [
    (wu.LinearRegression("ridge"), "coef_"),
    (wu.LogisticRegression(), "coef_"),
    (wu.LogisticRegression("lasso", strength=5.0), "coef_"),
    (wu.PoissonRegression(), "coef_"),
    (wu.OrdinalRegression(), "coef_"),
    (wu.LinearDiscriminantAnalysis(), "coef_"),
    (wu.PCA(2), "components_"),
    (wu.KMeans(3, random_state=0), "cluster_centers_"),
    (wu.GaussianMixture(3, random_state=0), "means_"),
]


@pytest.mark.parametrize(("model", "fitted"), ESTIMATORS, ids=str)
def test_estimators_agree_in_memory_in_batches_and_on_dask(model, fitted, client):
    y = np.arange(15_000) // 5000
    X = np.random.default_rng(0).normal(size=(15_000, 3)) + y[:, None] * [2, 1, 0]
    expected, sizes = getattr(clone(model).fit(X, y), fitted), (10, 0, 7000, 1, 7989)
    cuts = np.cumsum(sizes)[:-1]
    batches = wu.Batches(lambda: zip(np.split(X, cuts), np.split(y, cuts), strict=True))
    frame = dd.from_pandas(pl.DataFrame(X).with_columns(y=y).to_pandas(), npartitions=3)
    for data in [
        (batches,),
        (da.from_array(X, (sizes, 2)), da.from_array(y, 4000)),
        (frame.drop(columns="y"), frame["y"]),
    ]:
        np.testing.assert_allclose(getattr(clone(model).fit(*data), fitted), expected, atol=2e-5)


def test_the_commands_on_a_cluster(client, advisor, limited, sorted_loans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    forms(sorted_loans, tmp_path)
    options = ["--target", "risk", "--model", "additive", "--sample-rows", "600", "--out", "m"]
    assert run(["fit", "parts", *options, "--scheduler", client.scheduler.address]) == 0
    expected = wu.fit(sorted_loans, "risk", model="additive", sample_rows=600).predict(sorted_loans)
    assert_frame_equal(
        wu.load("m").predict("parts", scheduler=client.scheduler.address), expected, rel_tol=1e-6
    )
    frame = dd.from_pandas(sorted_loans.to_pandas(), npartitions=5)
    assert_frame_equal(advisor.decide(frame, limited), advisor.decide(sorted_loans, limited))


def test_a_worker_killed_midway_changes_nothing(client, tmp_path):
    X = da.random.default_rng(0).normal(size=(40_000, 5), chunks=(2000, 5))
    y, mark = X[:, 0] + X[:, 1] ** 3 > 0, tmp_path / "killed"

    class Fatal(wu.LogisticRegression):
        def _solve(self, family, source, settings):
            def die(block):
                if block.start == 20_000 and not mark.exists():
                    mark.touch()
                    os._exit(1)
                return block

            return super()._solve(family, Converted(source, die), settings)

    np.testing.assert_array_equal(Fatal().fit(X, y).coef_, wu.LogisticRegression().fit(X, y).coef_)
    assert mark.exists()


def test_a_scheduler_that_has_stopped(advisor, loans, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 1)
    loans.write_csv(tmp_path / "new.csv")
    (out := tmp_path / "out.csv").write_text("old")
    local = distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address=None, silence_logs=50
    )
    address, stopping = local.scheduler_address, threading.Timer(0.5, local.close)
    stopping.start()
    for kind, message in (
        (MachineError, "scheduler has stopped"),
        (wu.InputError, "No Dask scheduler answers"),
    ):
        with pytest.raises(kind, match=message):
            advisor.decide(tmp_path / "new.csv", out=out, scheduler=address)
        stopping.join()
    assert (out.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)


@pytest.fixture
def lone_worker(monkeypatch):
    """A client whose only worker has no nanny to start it again."""
    monkeypatch.setattr(cluster, "_PATIENCE", 0.5)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=0, **options) as local:
        command = ["-m", "distributed.cli.dask_worker", local.scheduler_address, "--no-nanny"]
        command += ["--no-dashboard", "--host", "127.0.0.1", "--nthreads", "1"]
        worker = subprocess.Popen([sys.executable, *command], stderr=subprocess.DEVNULL)
        try:
            with distributed.Client(local) as connected:
                connected.wait_for_workers(1, timeout=90)
                yield connected
        finally:
            worker.kill()
            worker.wait()


def test_decide_stops_when_the_last_worker_dies(lone_worker, advisor, loans, tmp_path):
    frame = dd.from_pandas(loans.to_pandas(), npartitions=3)
    fatal = frame.map_partitions(lambda _: os._exit(1), meta=frame._meta)
    with pytest.raises(MachineError, match="has no workers"):
        advisor.decide(fatal, out=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_a_fit_stops_when_the_last_worker_dies(lone_worker):
    X = da.ones((100, 2), chunks=(25, 2)).map_blocks(lambda _: os._exit(1), meta=np.ones((0, 0)))
    with pytest.raises(MachineError, match="has no workers"):
        wu.PCA(1).fit(X)


def test_a_full_disk_on_a_worker_is_not_taken_for_a_lost_cluster(client):
    def write(part, number):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space left"):
        list(cluster.run_on(client, write, [1, 2]))


def test_rows_of_a_merged_frame_stay_paired_on_a_cluster(client):
    rows = pl.DataFrame({"shop": np.arange(6000) % 97, "x": np.sin(np.arange(6000.0))})
    shops = pl.DataFrame({"shop": np.arange(97), "size": np.cos(np.arange(97.0))})
    frames = [dd.from_pandas(each.to_pandas(), npartitions=5) for each in (rows, shops)]
    merged = frames[0].merge(frames[1], on="shop", broadcast=False)
    model = wu.LinearRegression().fit(merged[["x", "size"]], 3 * merged["x"] + merged["size"])
    np.testing.assert_allclose(model.coef_, [3, 1])


def test_capacity_on_a_shuffled_frame_on_a_cluster(client, advisor, limited, sorted_loans):
    frame = dd.from_pandas(sorted_loans.to_pandas(), npartitions=6)
    found = advisor.decide(frame.shuffle("income").repartition(npartitions=13), limited, reasons=0)
    right = advisor.decide(sorted_loans, limited, reasons=0)
    assert_frame_equal(found.sort("loan_id"), right.sort("loan_id"))
