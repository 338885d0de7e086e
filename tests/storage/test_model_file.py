import io
import json
import re
import runpy
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import weighup as wu
from weighup import catalog
from weighup.inference import scaling
from weighup.storage import migrations, model_file

HERE = Path(__file__).parent
SAVED = runpy.run_path(str(HERE / "saved_models.py"))
RELEASED = HERE / "format-1"


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def as_npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize(
    "path",
    sorted(HERE.glob("format-*/*.weighup")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_saved_models_open_and_predict_as_they_did(path):
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    np.testing.assert_allclose(SAVED["answers"](wu.load(path)), expected, rtol=1e-9)


def test_the_released_files_hold_every_class_that_their_release_could_store():
    paths = [*RELEASED.glob("*.weighup"), *HERE.glob("corpus/format-1/*.weighup")]
    manifests = "".join(members_of(path)["model.json"].decode() for path in paths)
    tags = set(re.findall(r'"class": "(\w+)"', manifests))
    estimators = {name for name in catalog.PUBLIC if hasattr(catalog.resolve(name), "fitted_state")}
    assert len(estimators & tags) == 33
    assert len(tags - catalog.PUBLIC.keys()) == 56


def test_a_renamed_class_keeps_its_tag(tmp_path, monkeypatch):
    monkeypatch.setattr(scaling, "Standardiser", scaling.Scaling, raising=False)
    monkeypatch.delattr(scaling, "Scaling")
    monkeypatch.setitem(catalog.TAGS._entries, "Scaling", "inference.scaling.Standardiser")
    expected = json.loads((RELEASED / "answers.json").read_text())["linear"]
    np.testing.assert_allclose(SAVED["answers"](wu.load(RELEASED / "linear.weighup")), expected)


def test_an_advisor_comes_back_whole_and_holds_no_rows(advisor, loans, new_loans, tmp_path):
    wu.save(advisor, tmp_path / "a")
    wu.save(loaded := wu.load(tmp_path / "a"), tmp_path / "b")
    assert_frame_equal(loaded.decide(new_loans), advisor.decide(new_loans), check_exact=True)
    assert loaded.summary == advisor.summary
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    members = members_of(tmp_path / "a")
    assert f'"{loans["loan_id"][0]}"'.encode() not in members.pop("model.json")
    assert (
        sum(
            np.float64(income).tobytes() in b"".join(members.values()) for income in loans["income"]
        )
        < 50
    )  # knots


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    manifest = json.dumps({"weighup_format": migrations.FORMAT + 1})
    with pytest.raises(wu.InputError, match="Upgrade weighup"):
        wu.load(rewritten(tmp_path / "model", {"model.json": manifest}))


def test_a_migration_sees_and_changes_arrays(monkeypatch):
    def double(record):
        record.fields["scale"] = 2 * record.fields["scale"]

    path = HERE / "corpus" / "format-1" / "Normal.weighup"
    monkeypatch.setitem(migrations.MIGRATIONS, 1, {"Normal": double})
    assert wu.load(path).std().tolist() == [1.0, 6.0]


def test_pickles_foreign_objects_and_oversized_files_are_refused(tmp_path, monkeypatch):
    members = members_of(RELEASED / "linear.weighup")
    with pytest.raises(wu.InputError, match="damaged"):
        wu.load(
            rewritten(tmp_path / "model", members | {"arrays/0.npy": as_npy(np.array([{}, {}]))})
        )
    with pytest.raises(wu.InputError, match="cannot be saved"):
        wu.save(Ridge(), tmp_path / "model")
    monkeypatch.setattr(model_file, "LARGEST", 10**6)
    with pytest.raises(wu.InputError, match="unpacks to more"):
        wu.load(rewritten(tmp_path / "model", members | {"padding": bytes(10**6)}))


def places(node):
    for key in (
        range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ()
    ):
        yield node, key
        yield from places(node[key])


JUNK = [None, -1, 10**9, 0.5, "fit", "", [], {}, {"float": "nan"}, {"array": "arrays/0.npy"}]
DAMAGE = [
    lambda a: a[:-1],
    lambda a: a.ravel(),
    lambda a: a[None],
    lambda a: a[..., :0],
    np.zeros_like,
    lambda a: np.full_like(a, 99),
    lambda a: a.astype(str),
    lambda a: a.astype(np.float32),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::weighup.WeighupWarning")
@settings(max_examples=400)
@given(
    st.sampled_from(["classes", "quantity"]),
    st.sampled_from(["bytes", "manifest", "array"]),
    st.randoms(),
)
def test_any_damage_gives_a_working_model_or_a_clear_error(tmp_path_factory, name, kind, random):
    path = tmp_path_factory.getbasetemp() / "damaged"
    members = members_of(RELEASED / f"{name}.weighup")
    if kind == "manifest":
        node, key = random.choice(list(places(manifest := json.loads(members["model.json"]))))
        node[key] = random.choice(JUNK)
        members["model.json"] = json.dumps(manifest)
    elif kind == "array":
        member = random.choice(sorted(members)[:-1])
        array = np.load(io.BytesIO(members[member]))
        members[member] = as_npy(
            random.choice(DAMAGE[:5] if array.dtype.kind == "U" else DAMAGE)(array)
        )
    content = rewritten(path, members).read_bytes()
    if kind == "bytes":
        cut = random.randrange(len(content))
        path.write_bytes(content[:cut] + random.choice([b"", b"?" + content[cut + 1 :]]))
    try:
        outcome = len(wu.load(path).decide(SAVED["TABLE"]))
    except wu.InputError:
        outcome = "refused"
    assert outcome in (120, "refused")


def with_summary_changed(advisor, path, change):
    wu.save(advisor, path)
    members = members_of(path)
    manifest = json.loads(members["model.json"])
    change(manifest["model"]["fields"]["summary"]["fields"])
    return wu.load(rewritten(path, members | {"model.json": json.dumps(manifest)}))


def test_an_advisor_is_stored_as_model_policy_and_card(advisor, tmp_path):
    wu.save(advisor, tmp_path / "model")
    parts = json.loads(members_of(tmp_path / "model")["model.json"])["model"]["fields"]
    assert [part["class"] for part in parts.values()] == ["Model", "Policy", "Summary"]


def test_a_card_may_have_unknown_fields_and_lack_new_ones(advisor, tmp_path):
    def change(fields):
        fields["from_a_later_release"] = fields.pop("news")

    assert with_summary_changed(advisor, tmp_path / "model", change).summary == advisor.summary


def test_no_answer_depends_on_the_card(advisor, new_loans, tmp_path):
    def change(fields):
        fields.update(rows=0, effects=[], model="neighbors", real_shares=[0.9, 0.1])

    changed = with_summary_changed(advisor, tmp_path / "model", change)
    cases = new_loans.with_columns(income=new_loans["income"].clone().scatter(0, None))
    assert_frame_equal(changed.decide(cases), advisor.decide(cases))
    assert_frame_equal(
        changed.update(new_loans).decide(cases), advisor.update(new_loans).decide(cases)
    )


def test_an_array_that_several_objects_share_is_stored_once(tmp_path, monkeypatch):
    from weighup.features.motifs import Motifs
    from weighup.storage import model_file

    shared = np.arange(20_000.0)
    wu.save(Motifs((1,), False, shared, shared), tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert len(archive.namelist()) == 2
    loaded = wu.load(tmp_path / "model")
    assert loaded.codes is loaded.weights
    np.testing.assert_array_equal(loaded.codes, shared)

    monkeypatch.setattr(model_file, "LARGEST", 1.5 * shared.nbytes)  # each mention counts
    with pytest.raises(wu.InputError, match="damaged"):
        wu.load(tmp_path / "model")
