"""These run the real encoders, which are downloaded once."""

import json
import shutil
import zipfile
from pathlib import Path

import huggingface_hub
import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run
from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features.columns import text
from weighup.features.pretrained.encoder import Encoder
from weighup.features.pretrained.pictures import PictureNetwork
from weighup.features.pretrained.sources import find_files
from weighup.features.pretrained.texts import TextNetwork
from weighup.service.served_model import ServedModel
from weighup.service.settings import Settings
from weighup.service.state import State

SMALL = "sentence-transformers/all-MiniLM-L6-v2"
DINO = "facebook/dinov2-small"
TEXTS = [
    "Where is my card?",
    "Mi tarjeta no ha llegado todavía, ¿qué hago?",
    "the quick brown fox jumps over a lazy dog and " * 9,
]
#: The start of each text's or view's unit vector, from sentence-transformers 6.3 and
#: transformers 5.27 on torch.
REFERENCE = json.loads(Path(__file__).with_name("pretrained_reference.json").read_text())

FOODS = ["bread", "soup", "cheese", "pasta", "rice", "salad", "cake", "apples", "beans", "eggs"]
BEASTS = ["dogs", "cats", "horses", "tigers", "wolves", "bears", "lions", "mice", "foxes", "owls"]
FORMS = ["tell me about {} please", "I have a question on {}", "what do you know of {}"]
ASKS = {
    "ask": [form.format(noun) for noun in FOODS + BEASTS for form in FORMS],
    "topic": ["food"] * 30 + ["animal"] * 30,
}
UNSEEN = {"ask": [FORMS[0].format(noun) for noun in ("pizza", "zebras", "yoghurt", "monkeys")]}


@pytest.fixture(scope="module")
def files_of(unavailable):
    def files(name, network=TextNetwork):
        try:
            return find_files(name, network.layouts, None)[0]
        except InputError as error:
            unavailable(str(error))

    return files


@pytest.fixture
def folder(files_of, tmp_path):
    """A copy of the small encoder."""
    (tmp_path / "mine").mkdir()
    for name, path in files_of(SMALL).items():
        shutil.copyfile(path, tmp_path / "mine" / name)
    return tmp_path / "mine"


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty"))


def fit_asks(encoder):
    return wu.fit(ASKS, "topic", model="linear", encoders={"ask": encoder})


@pytest.mark.parametrize(
    "name",
    [
        text.ENGLISH_ENCODER,
        text.MULTILINGUAL_ENCODER,
        "sentence-transformers/all-mpnet-base-v2",
        "Xenova/all-MiniLM-L6-v2",
    ],
)
def test_sentence_embeddings_are_torchs(name, files_of):
    found = TextNetwork(files_of(name)).views(TEXTS)[0]
    np.testing.assert_allclose(found[:, :3], REFERENCE[Path(name).name], atol=1e-4)


@pytest.mark.parametrize("name", [DINO, "google/vit-base-patch16-224"])
def test_a_pictures_views_are_torchs(name, files_of):
    down, across = np.mgrid[:224, :224]
    pixels = np.dstack([down, across, down * across % 256]).astype(np.float32) / 255
    found = PictureNetwork(files_of(name, PictureNetwork)).views(pixels)
    np.testing.assert_allclose(found[:, :3], REFERENCE[Path(name).name], atol=1e-4)


def test_by_default_words_that_were_never_seen_are_understood(files_of, monkeypatch, tmp_path):
    files_of(text.ENGLISH_ENCODER)
    monkeypatch.delenv("WEIGHUP_PRETRAINED")
    wu.save(wu.fit(ASKS, "topic"), tmp_path / "model")
    advisor = wu.load(tmp_path / "model")
    assert text.ENGLISH_ENCODER in repr(advisor)
    assert (advisor.predict(UNSEEN)["p_food"] > 0.5).to_list() == [True, False, True, False]
    assert "pretrained" not in repr(fit_asks("none"))


@pytest.mark.parametrize(
    ("cell", "is_english"),
    [
        ("my card hasn’t come, and it costs £5 😀", True),
        ("USB cable 2m black", True),
        ("meine Karte ist noch nicht da", False),
        ("mi tarjeta no llega", False),
        ("我的卡还没到", False),
    ],
)
def test_the_default_follows_the_language(cell, is_english):
    assert (text._default_encoder(pl.Series([cell, None])) == text.ENGLISH_ENCODER) == is_english


def test_each_distinct_cell_is_encoded_once(files_of, monkeypatch):
    files_of(SMALL)
    network = Encoder.find(SMALL, TextNetwork).load(TextNetwork)
    states, encoded = network._states, []
    monkeypatch.setattr(network, "_states", lambda ids: encoded.extend(ids) or states(ids))
    table = pl.DataFrame(ASKS).with_columns(pl.col("ask") + " once")
    advisor = wu.fit(pl.concat([table] * 2), "topic", model="linear", encoders={"ask": SMALL})
    advisor.predict(table)
    assert len(encoded) == len(table)


def test_a_changed_cut_off_or_missing_encoder_is_refused(folder, tmp_path, monkeypatch):
    advisor = fit_asks(folder)
    wu.save(advisor, tmp_path / "model")
    weights = folder / "model.safetensors"
    original = weights.read_bytes()
    for content in (original[:-1] + b"\x01", original[:1_000_000]):
        weights.write_bytes(content)
        with pytest.raises(InputError, match="changed or cut off"):
            wu.load(tmp_path / "model").predict(UNSEEN)
    with pytest.raises(InputError, match="a file is cut off"):
        fit_asks(folder)
    weights.unlink()
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        wu.load(tmp_path / "model").predict(UNSEEN)

    weights.write_bytes(original)
    shutil.move(folder, tmp_path / "moved" / "mine")
    with pytest.raises(InputError, match="Put it back, or set WEIGHUP_ENCODER_FOLDER"):
        wu.load(tmp_path / "model").predict(UNSEEN)
    monkeypatch.setenv("WEIGHUP_ENCODER_FOLDER", str(tmp_path / "moved"))
    assert wu.load(tmp_path / "model").predict(UNSEEN).equals(advisor.predict(UNSEEN))


def test_offline_the_message_says_what_to_do(offline):
    with pytest.raises(InputError, match=r"hf download .* encoders={COLUMN: 'none'}"):
        fit_asks(SMALL)


def test_a_first_download_is_announced_with_its_size(files_of, monkeypatch, tmp_path, capsys):
    files_of(SMALL)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    for announcements in (1, 0):
        capsys.readouterr()
        files_of(SMALL)
        assert capsys.readouterr().err.count(f"encoder {SMALL} (91 MB)") == announcements


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("size=a/b", "not taken for text"),
        ("topic=a/b", "does not use"),
        ("ask=./gone", "neither a folder nor a name"),
        ("asks=none", "--encoder names"),
    ],
)
def test_a_wrong_choice_is_named(choice, message, tmp_path, capsys):
    pl.DataFrame(ASKS | {"size": np.arange(60) % 7}).write_csv(tmp_path / "asks.csv")
    words = ["fit", tmp_path / "asks.csv", "--target", "topic", "--out", tmp_path / "model"]
    assert run([*map(str, words), "--encoder", choice])
    assert message in " ".join(capsys.readouterr().err.split())


def test_a_few_photographs_are_enough(files_of, shared_data, tmp_path):
    files_of(DINO, PictureNetwork)
    labels = pl.read_csv(shared_data / "trashnet" / "labels.csv")
    labels = labels.filter(pl.col("label").is_in(["cardboard", "glass"]))[:40]
    with zipfile.ZipFile(shared_data / "trashnet" / "images.zip") as archive:
        archive.extractall(tmp_path, labels["image"])
    table = labels.select("label", image=f"{tmp_path}/" + pl.col("image"))
    wu.save(wu.fit(table[:28], "label", encoders={"image": DINO}), tmp_path / "model")
    Path(table["image"][-1]).write_bytes(b"not a picture")
    found = wu.load(tmp_path / "model").predict(table[28:])
    assert ((found["p_glass"] > 0.5) == (table["label"][28:] == "glass"))[:-1].sum() >= 10
    assert "cannot be read as a picture" in found["notes"][-1]


def test_a_videos_views_are_its_frames(files_of, film, tmp_path):
    files_of(DINO, PictureNetwork)
    clips = [str(tmp_path / f"{k}.mp4") for k in range(2)]
    film(clips[0], (0, 0))
    film(clips[1], (0, 0), start=(500, 500))  # the spot is out of sight
    table = {"clip": clips * 15, "spot": [True, False] * 15}
    advisor = wu.fit(table, "spot", kinds={"clip": "video"}, encoders={"clip": DINO})
    (column,) = advisor.columns
    views = column.embed(Table(pl.DataFrame()), pl.Series(clips)).features.parts
    black = column.encoder.load(PictureNetwork).views(np.zeros((224, 224, 3), np.float32))
    similarity = views[1] @ black[0]
    assert similarity[1] > 0.99 > similarity[0]


def test_one_case_agrees_with_a_batch_and_an_export_is_refused(files_of, tmp_path, capsys):
    files_of(SMALL)
    costs = {"cook": {"food": 0, "animal": 1}, "vet": {"food": 1, "animal": 0}}
    advisor = wu.fit(ASKS, "topic", costs, encoders={"ask": SMALL})
    first = advisor.decide(UNSEEN).row(0, named=True)
    assert advisor.decide_one({"ask": UNSEEN["ask"][0]})["p_food"] == pytest.approx(first["p_food"])
    wu.save(advisor, tmp_path / "model")
    assert run(["export", str(tmp_path / "model"), "--out", str(tmp_path / "model.sql")])
    assert "'ask'" in capsys.readouterr().err


def test_a_server_finds_a_missing_encoder_as_it_starts(folder, tmp_path):
    costs = {"feed": {"food": 1, "animal": 0}, "eat": {"food": 0, "animal": 1}}
    wu.save(wu.fit(ASKS, "topic", costs, model="linear", encoders={"ask": folder}), tmp_path / "m")
    shutil.rmtree(folder)
    settings = Settings(str(tmp_path / "m"), state=str(tmp_path / "state"), folder=str(tmp_path))
    with pytest.raises(InputError, match="is missing"):
        ServedModel((tmp_path / "m").read_bytes(), settings, State(settings.state))
