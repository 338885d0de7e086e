"""What a model file and a report may hold. All the people are simulated."""

import io
import json
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weighup as wu
from weighup.features.extremes import blurred


def stored(advisor, folder):
    """The text of the model file and the report, and every number in the file."""
    wu.save(advisor, folder / "model")
    wu.report(advisor, folder / "report.html")
    numbers = []
    with zipfile.ZipFile(folder / "model") as archive:
        manifest = archive.read("model.json").decode()
        json.loads(manifest, parse_float=lambda text: numbers.append(float(text)))
        for name in archive.namelist()[:-1]:
            array = np.load(io.BytesIO(archive.read(name)))
            numbers += array.ravel().tolist() if array.dtype.kind == "f" else []
    return manifest + (folder / "report.html").read_text() + repr(advisor), np.array(numbers)


@pytest.fixture(scope="module")
def staff():
    """Six large employers, and 200 that one or two people have."""
    random = np.random.default_rng(0)
    employer = np.r_[np.arange(600) % 6, 6 + np.arange(300) % 200]
    ill = random.random(900) < random.beta(1, 2, 206)[employer]
    remarks = random.choice(["said that all was well", "came in for a routine check"], 900)
    return pl.DataFrame(
        {
            "employer": [f"firm{number:03d}q" for number in employer],
            "remark": [f"{text} with zq{k // 3:03d}x" for k, text in enumerate(remarks)],
            "labels": [f"north|day|tag{k // 4:03d}y" if k % 2 else "south" for k in range(900)],
            "salary": np.append(random.lognormal(10.5, 0.3, 899).round(2), 1_873_412.37),
            "ill": ill,
        }
    )


KINDS = {"remark": "text", "labels": "tags"}


@pytest.mark.parametrize("model", ["best", "linear", "network"])
def test_nothing_that_few_share_is_stored_or_shown(staff, model, tmp_path):
    advisor = wu.fit(staff, "ill", model=model, kinds=KINDS)
    text, numbers = stored(advisor, tmp_path)
    assert "firm003q" in text
    rare = [*(f"firm{k:03d}q" for k in range(6, 206))]
    rare += [f"zq{k:03d}x" for k in range(300)] + [f"tag{k:03d}y" for k in range(225)]
    assert [word for word in rare if word in text] == []
    salaries = np.sort(staff["salary"])
    for salary in (*salaries[:4], *salaries[-4:]):
        assert not np.isclose(numbers, salary, rtol=1e-7).any()

    anyone = staff[600:].with_columns(remark=None, labels=None, salary=40_000)
    assert advisor.predict(anyone, allow_shift=True)["p_true"].std() < 1e-12


def test_the_highest_outcome_is_not_stored(staff, tmp_path):
    advisor = wu.fit(staff.select("employer", "ill", "salary"), "salary")
    scale = advisor.model.stack.head.scale
    limits = scale.to_outcome(np.array([scale.ceiling, scale.highest]))
    assert not np.isclose(np.append(stored(advisor, tmp_path)[1], limits), 1_873_412.37).any()


@pytest.mark.parametrize("visits", [1, 6])
def test_no_cut_of_a_tree_lies_halfway_to_one_persons_extreme(visits, tmp_path):
    """With a rare class, one person's curvature can fill a leaf."""
    random = np.random.default_rng(0)
    people = 3000 // visits
    at_risk = np.arange(people) % 10 == 0
    ill = random.random(people) < np.where(at_risk, 0.25, 0.002)
    salary = random.choice([30_000.0, 40_000.0, 60_000.0], people)
    ill[[0, 10]] = True
    salary[[0, 10]] = 1_873_412.37, 1_234.56
    table = pl.DataFrame({"patient": range(people), "salary": salary, "risk": at_risk, "ill": ill})
    table = table[np.arange(3000) % people].with_columns(pulse=random.random(3000))
    numbers = stored(wu.fit(table, "ill", model="trees"), tmp_path)[1]
    halfway = np.array([1_873_412.37 + 60_000, 1_234.56 + 30_000]) / 2
    assert not np.isclose(numbers[:, None], halfway).any()
    assert 560_000 in numbers  # the trees still tell the highest from the rest


def test_five_rows_of_one_person_are_not_five_people(staff, tmp_path):
    visits = staff.with_columns(patient=pl.int_range(900))[np.arange(5400) % 900]
    visits = visits.with_columns(pulse=np.random.default_rng(0).random(5400))
    text, numbers = stored(wu.fit(visits, "ill", model="linear", kinds=KINDS), tmp_path)
    assert "firm003q" in text
    assert not any(word in text for word in ("firm100q", "zq100x", "tag100y"))
    assert 1_873_412.37 not in numbers


def test_a_weight_counts_as_so_many_rows():
    table = {"area": [f"area {k // 2}" for k in range(60)], "left": [True, False] * 30}
    counts = [200 + 600 * (k % 4 == 0) for k in range(60)]
    advisor = wu.fit(table | {"n": counts}, "left", weight="n")
    found = advisor.predict({"area": ["area 0", "area 1"]})["p_true"]
    np.testing.assert_allclose(found, [0.8, 0.5], atol=0.05)


@pytest.mark.parametrize("options", [{"keep": "employer"}, {"model": "neighbors"}])
def test_the_exceptions_are_announced(staff, options, tmp_path):
    advisor = wu.fit(staff.select("employer", "salary", "ill"), "ill", **options)
    assert "firm100q" in stored(advisor, tmp_path)[0]
    assert "model file holds" in repr(advisor)


def test_an_update_stores_no_rare_level_either(staff, tmp_path):
    table = staff.select("employer", "salary", "ill")
    later = table.with_columns(
        pl.col("employer").str.replace("firm(1..|005)q", "new${1}q"), pl.col("salary") + 1
    )
    text = stored(wu.fit(table, "ill", model="linear").update(later), tmp_path)[0]
    assert "new005q" in text
    assert "new100q" not in text


@given(st.lists(st.floats(-1e9, 1e9, width=32), min_size=10, max_size=40, unique=True))
def test_blurring_moves_the_ends_outwards_and_nothing_else(values):
    values = np.sort(values)
    moved = blurred(values)
    np.testing.assert_array_equal(moved[4:-4], values[4:-4])
    np.testing.assert_array_equal(np.sign(moved), np.sign(values))
    assert ((moved[-4:] > values[-4:]) | (values[-4:] == 0)).all()
    assert ((moved[:4] < values[:4]) | (values[:4] == 0)).all()


@pytest.mark.parametrize(
    ("name", "cells", "trait"),
    [
        ("Applicant Gender", ["x", "y"], "sex"),
        ("q7", ["Male", "Female"], "sex"),
        ("age_years", [25, 60], "age"),
        ("ethnicity", ["a", "b"], "race"),
        ("foreign_worker", ["yes", "no"], "nationality"),
        ("vehicle_age", [2, 9], None),
    ],
)
def test_a_trait_that_the_model_relies_on_is_named(name, cells, trait):
    random = np.random.default_rng(0)
    which = random.integers(0, 2, 600)
    table = {name: np.array(cells)[which], "x": random.random(600)}
    table["y"] = random.random(600) < 0.3 + 0.4 * which
    told = " ".join(wu.fit(table, "y", model="linear").summary.cautions)
    assert (f"{name!r} ({trait})" in told and "--protect" in told) if trait else not told
    assert "personal trait" not in repr(wu.fit(table, "y", model="linear", protect=name))
