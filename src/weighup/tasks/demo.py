"""The demos' tables and costs.

The cancer demo's table is the Wisconsin Diagnostic Breast Cancer data of Wolberg, Street and
Mangasarian, which comes with scikit-learn. Its file is read directly, as importing that is slow.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distribution
from itertools import count
from pathlib import Path

import polars as pl

from weighup.data.files import replacing
from weighup.data.write import write_table
from weighup.errors import InputError, is_machine_fault
from weighup.tasks import mailing_demo

_MEASURES = (
    "radius texture perimeter area smoothness compactness concavity concave_points symmetry "
    "fractal_dimension"
)
_COSTS = """\
# These costs are illustrative. They are not medical advice, and come from no study.
# Each line is an action, with its cost under each diagnosis. Change them and decide again.

[actions]
discharge = { benign = 0, malignant = 50000 }
further_test = { benign = 800, malignant = 1500 }
treat = { benign = 12000, malignant = 0 }

# To limit the further tests, take the # off the next two lines.
# [capacity]
# further_test = "5%"
"""
_STORY = [
    "Discharge, test further or treat? The cases are 569 real breast biopsies (Wolberg, Street and",
    "Mangasarian, University of Wisconsin). The costs are illustrative, and not medical advice.",
]
_WRITTEN = ".weighup-demo"  # a file with the checksum of each result that the demo wrote


@dataclass(frozen=True)
class Example:
    folder: Path
    past: Path
    new: Path
    costs: Path
    target: str
    story: list[str]
    #: The column that says what was done, if that changes the outcome.
    action: str | None = None

    @contextmanager
    def result(self, name: str) -> Iterator[Path]:
        """Where to write one of the demo's results, which is then recorded as the demo's own.

        If the user made or changed the file of that name, a number is added: model-2.weighup.
        """
        record = self.folder / _WRITTEN
        own = record.read_bytes().split() if record.is_file() else []
        path = usual = self.folder / name
        numbers = count(2)
        while path.exists() and not (path.is_file() and _checksum(path) in own):
            path = usual.with_stem(f"{usual.stem}-{next(numbers)}")
        yield path
        if (checksum := _checksum(path)) not in own:
            with record.open("ab") as stream:
                stream.write(checksum + b"\n")


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


@dataclass(frozen=True)
class _Demo:
    """`cases` names the files, and `tables` gives the past cases and the new ones."""

    cases: str
    tables: Callable[[], tuple[pl.DataFrame, pl.DataFrame]]
    costs_file: str
    costs: str
    target: str
    story: list[str]
    action: str | None = None


def lay_out(name: str, where: str) -> Example:
    """Write the example's files, but keep any that are there, as the user may have edited them."""
    if name not in _DEMOS:
        raise InputError(
            f"There is no demo {name!r}. Run 'weighup demo cancer' or 'weighup demo mailing'."
        )
    demo = _DEMOS[name]
    folder = Path(where).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        if is_machine_fault(error):
            raise
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another with --out."
        ) from error
    past = folder / f"{demo.cases}.csv"
    new = folder / f"new_{demo.cases}.csv"
    costs = folder / demo.costs_file
    story = [
        *demo.story,
        *(
            f"Using the {path} that is already there."
            for path in (past, new, costs)
            if path.exists()
        ),
    ]
    for path, rows in zip((past, new), demo.tables(), strict=True):
        if not path.exists():
            write_table(rows, path)
    if not costs.exists():
        with replacing(costs, "costs file") as stream:
            stream.write(demo.costs.encode())
    return Example(folder, past, new, costs, demo.target, story, demo.action)


def _patients() -> tuple[pl.DataFrame, pl.DataFrame]:
    table, is_new = _biopsies(), pl.int_range(pl.len()) % 5 == 0
    return table.filter(~is_new), table.filter(is_new)


def _biopsies() -> pl.DataFrame:
    source = distribution("scikit-learn").locate_file("sklearn/datasets/data/breast_cancer.csv")
    names = [
        f"{kind}_{measure}" for kind in ("mean", "error", "worst") for measure in _MEASURES.split()
    ]
    table = pl.read_csv(
        str(source),
        has_header=False,
        skip_rows=1,
        schema=dict.fromkeys([*names, "benign"], pl.Float64),
    )
    return table.select(
        pl.format("P{}", pl.int_range(1, pl.len() + 1).cast(pl.String).str.zfill(3)).alias(
            "patient_id"
        ),
        *names,
        diagnosis=pl.when(pl.col("benign") == 1)
        .then(pl.lit("benign"))
        .otherwise(pl.lit("malignant")),
    )


_DEMOS = {
    "cancer": _Demo("patients", _patients, "costs.toml", _COSTS, "diagnosis", _STORY),
    "mailing": _Demo(
        cases="customers",
        tables=mailing_demo.tables,
        costs_file="mailing.toml",
        costs=mailing_demo.COSTS,
        target="spend",
        story=mailing_demo.STORY,
        action="mailing",
    ),
}
