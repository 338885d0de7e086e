import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import settings

import weighup as wu

os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips one of its checks
os.environ["MPLBACKEND"] = "agg"
os.environ["WEIGHUP_PRETRAINED"] = "0"  # a test that wants an encoder names it, or undoes this

settings.register_profile("weighup", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("weighup")


def shift_seeds(shift):
    """Move every whole-number seed in this process, to find the tests that pass only by luck."""
    from weighup.ensemble.scoring_plan import jackknife_mixes

    # These are drawn once and kept. They are a constant of every model, in any process.
    jackknife_mixes(5)
    default_rng = np.random.default_rng

    def shifted(seed=None):
        return default_rng(seed + 1000 * shift if isinstance(seed, int | np.integer) else seed)

    np.random.default_rng = shifted


if shift := int(os.environ.get("WEIGHUP_SEED_SHIFT", "0")):
    shift_seeds(shift)

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test whose outside resource is missing. In CI, where all are present, fail it."""
    return pytest.fail if os.environ.get("WEIGHUP_NO_SKIPS") else pytest.skip


@pytest.fixture(scope="session")
def shared_data(unavailable):
    """The folder of real tables and published answers, beside the checkout."""
    if not SHARED_DATA.is_dir():
        unavailable("the reference data in ../shared/data is missing")
    return SHARED_DATA


@pytest.fixture(scope="session")
def postgresql(unavailable):
    """The URL of a PostgreSQL server that asks for a password, and keeps Indian time."""
    import sqlalchemy

    password = "hunter@2/x"
    if not (programs := sorted(Path("/usr/lib/postgresql").glob("*/bin"))):
        unavailable("PostgreSQL is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)

        def call(program, *words):
            command = [programs[-1] / program, "-D", "data", *words]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        call("initdb", "--no-sync", "-U", "analyst", "-A", "scram-sha-256", "--pwfile=password")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c timezone=Asia/Kolkata"
        call("pg_ctl", "-o", options, "start")
        yield sqlalchemy.URL.create(
            "postgresql", "analyst", password, "127.0.0.1", port, "postgres"
        )
        call("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def simulate_loans():
    """Simulated loans, whose true chance of going bad is in the column `chance`."""

    def simulate(rows, seed=0):
        random = np.random.default_rng(seed)
        income, age = random.lognormal(8, 0.4, rows).round(2), random.integers(20, 70, rows)
        region = random.choice(["NA", "Europe", "Asia Pacific"], rows)
        score = -1 - 3 * np.log(income / 3000) - 0.04 * (age - 45) + 1.2 * (region == "NA")
        chance = 1 / (1 + np.exp(-score))
        return pl.DataFrame(
            {
                "loan_id": [f"{number:06d}" for number in random.permutation(rows)],
                "income": income,
                "age": age,
                "region": region,
                "amount": random.lognormal(7, 0.5, rows).round(),
                "risk": np.where(random.random(rows) < chance, "bad", "good"),
                "chance": chance,
            }
        )

    return simulate


@pytest.fixture(scope="session")
def loans(simulate_loans):
    return simulate_loans(800).drop("chance")


@pytest.fixture(scope="session")
def new_loans(simulate_loans):
    return simulate_loans(300, seed=1).drop("chance")


@pytest.fixture(scope="session")
def loan_costs():
    return {
        "approve": {"good": 0, "bad": "0.8 * amount"},
        "decline": {"good": "0.2 * amount", "bad": 0},
    }


@pytest.fixture(scope="session")
def advisor(loans, loan_costs):
    return wu.fit(loans, "risk", loan_costs)


@pytest.fixture(scope="session")
def simulate_rents():
    """Simulated rents. They spread more, and only upwards, in the centre."""

    def simulate(rows, seed=0):
        random = np.random.default_rng(seed)
        area, centre = random.uniform(20, 120, rows).round(1), random.random(rows) < 0.5
        noise = np.where(centre, random.exponential(150, rows), random.normal(0, 30, rows))
        place = np.where(centre, "centre", "edge")
        return pl.DataFrame({"area": area, "place": place, "rent": 300 + 6 * area + noise})

    return simulate


@pytest.fixture(scope="session")
def rent_advisor(simulate_rents):
    return wu.fit(simulate_rents(3000), "rent", {"quantity": {"under": 3, "over": 1}})


@pytest.fixture(scope="session")
def film():
    """Writes a video of a soft spot that moves by so many pixels, across and down, each frame."""
    import av

    def write(path, velocity, start=(32, 32), rate=24):
        down, across = np.mgrid[:64, :64]
        with av.open(path, "w") as video:
            stream = video.add_stream("mpeg4", rate, width=64, height=64)
            for x, y in np.add(start, np.outer(np.arange(-14, 14), velocity)):
                spot = 255 * np.exp(-((across - x) ** 2 + (down - y) ** 2) / 120)
                video.mux(stream.encode(av.VideoFrame.from_ndarray(spot.astype(np.uint8), "gray")))
            video.mux(stream.encode())

    return write
