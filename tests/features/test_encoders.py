import sys

import numpy as np
import polars as pl
import pytest
import soundfile
from PIL import Image
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline

import weighup as wu
from weighup.features import images, sounds

TEXTS = ["The cat sat on the mat", "the dog  ate; my homework!", "Cats and dogs and cats", ""]


def saved(encoder, items, folder):
    """The items' encoding, by the encoder as it comes back from a file."""
    expected = encoder.fit_transform(items)
    wu.save(encoder, folder / "encoder")
    found = wu.load(folder / "encoder").transform(items)
    assert abs(found - expected).max() < 1e-12
    assert found.shape == (len(items), len(encoder.get_feature_names_out()))
    return found


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngram_range": (1, 3)},
        {"analyzer": "char", "ngram_range": (2, 3), "min_df": 2},
        {"analyzer": "char_wb", "ngram_range": (2, 3)},
    ],
)
@pytest.mark.parametrize(
    ("method", "peer"), [("tfidf", text.TfidfVectorizer), ("counts", text.CountVectorizer)]
)
def test_text_is_counted_as_scikit_learn_does(method, peer, options, tmp_path):
    ours, theirs = wu.TextEncoder(method, **options), peer(**options)
    np.testing.assert_allclose(
        saved(ours, TEXTS, tmp_path).toarray(), theirs.fit_transform(TEXTS).toarray()
    )
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()


@pytest.mark.parametrize(
    ("phrase", "count"),
    [("मैं हिंदी बोलता", 3), ("مَرْحَبًا بِك", 2), ("我爱猫 too", 4), ("ＣＡＦÉ cafe\u0301", 1)],
)
def test_words_in_any_script(phrase, count, tmp_path):
    assert wu.TextEncoder().fit_transform([phrase, None]).nnz == count
    assert saved(wu.TextEncoder("hashing"), [phrase, None], tmp_path).nnz == count


def test_word2vec_is_trained_or_loaded(tmp_path):
    random = np.random.default_rng(0)
    topics = [[f"{topic}{k}" for k in range(30)] for topic in ("pet", "car")]
    encoder = wu.TextEncoder("word2vec", n_features=10, random_state=0)
    saved(encoder, [" ".join(random.choice(topics[k % 2], 8)) for k in range(400)], tmp_path)
    alike = np.corrcoef(encoder.transform(["pet1", "pet2", "car1"]))[0]
    assert alike[1] > alike[2] + 0.3
    (tmp_path / "vectors.txt").write_text("2 2\nCat 1 0\ndog 0 3\n")
    loaded = wu.TextEncoder("word2vec", vectors=str(tmp_path / "vectors.txt"))
    assert saved(loaded, ["cat dog bird", "none"], tmp_path).tolist() == [[0.5, 1.5], [0, 0]]


def test_sets_in_every_spelling(tmp_path):
    rows = [["Milk", "eggs"], "milk, EGGS", "['milk', 'eggs']", {"milk ", "eggs"}, None]
    assert saved(wu.SetEncoder(), rows, tmp_path).toarray().tolist() == [[1, 1]] * 4 + [[0, 0]]


def test_pictures_of_any_size_depth_and_orientation(tmp_path):
    upright = np.kron([[0, 255], [255, 255], [255, 0]], np.ones((40, 40))).astype(np.uint8)
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(upright).resize((33, 500)).convert("RGB").save(tmp_path / "a.png")
    Image.fromarray(np.rot90(upright)).save(tmp_path / "b.jpg", exif=exif)
    Image.fromarray(np.rot90(upright)).save(tmp_path / "c.png", exif=exif)
    Image.fromarray(upright.astype(np.uint16) * 257).save(tmp_path / "d.png")
    Image.fromarray(np.dstack([0 * upright, 255 - upright])).save(tmp_path / "e.png")
    found = saved(
        wu.ImageEncoder((6, 4), mode="rgb"), [upright, *sorted(tmp_path.iterdir())], tmp_path
    )
    np.testing.assert_allclose(found, found[[0] * 6], atol=0.05)
    assert found[0].reshape(6, 4, 3)[[0, 0, 5], [0, 3, 3], 0].round().tolist() == [0, 1, 0]


@pytest.mark.parametrize("method", ["mfcc", "spectrum"])
def test_sounds_at_any_rate_and_loudness(method, tmp_path):
    def sweep(rate, start):
        seconds = np.arange(rate) / rate
        return (
            sum(np.sin(2 * np.pi * k * (start + 100 * seconds) * seconds) / k for k in range(1, 8))
            / 3
        )

    soundfile.write(
        tmp_path / "quiet.flac", np.tile(np.pad(sweep(44_100, 200), 20_000)[:, None] / 4, 2), 44_100
    )
    same, padded, other = saved(
        wu.AudioEncoder(method),
        [(sweep(8000, 200), 8000), tmp_path / "quiet.flac", (sweep(8000, 300), 8000)],
        tmp_path,
    )
    assert np.linalg.norm(same - padded) < 0.35 * np.linalg.norm(same - other)


@pytest.mark.parametrize(("name", "rate"), [("short.mp4", 24), ("short.mkv", 24), ("long.mp4", 2)])
def test_a_videos_motion_has_its_direction(name, rate, film, tmp_path):
    film(tmp_path / name, (1, 0), rate=rate)
    film(tmp_path / f"up{name}", (0, -1), rate=rate)
    flows = (
        saved(wu.VideoEncoder(), [tmp_path / name, tmp_path / f"up{name}"], tmp_path)[:, -21:-7]
        .reshape(2, 2, 7)
        .mean(axis=2)
    )
    assert flows.round().tolist() == [[1, 0], [0, -1]]


def test_fingerprints_are_the_published_ones(shared_data, tmp_path):
    table = pl.read_csv(shared_data / "cannabinoid_cb1" / "cb1_ecfp4_1024.csv").head(100)
    encoder = wu.MoleculeEncoder(2, 1024, counts=False, chirality=False)
    found = saved(encoder, table["smiles"], tmp_path)
    assert [" ".join(map(str, row)) for row in found.tolil().rows] == table["on_bits"].to_list()
    model = make_pipeline(wu.MoleculeEncoder(), wu.KNeighborsRegressor(1, metric="tanimoto")).fit(
        table["smiles"], np.arange(100)
    )
    assert model.predict(table["smiles"][:1]) == 0


@pytest.mark.parametrize(
    "encoder", [wu.ImageEncoder(), wu.AudioEncoder(), wu.VideoEncoder(), wu.MoleculeEncoder()]
)
def test_an_unusable_item_names_its_row(encoder, tmp_path):
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    for item in (str(tmp_path / "list.mp4"), str(tmp_path), None):
        with pytest.raises(wu.InputError, match=r"Row 0 \(counting from 0\)"):
            encoder.fit_transform([item])


def test_oversized_media_is_refused_from_its_header(tmp_path, monkeypatch):
    Image.new("1", (100, 100)).save(tmp_path / "a.png")
    soundfile.write(tmp_path / "a.wav", np.zeros(9000), 8000)
    monkeypatch.setattr(images, "MOST_PIXELS", 9999)
    monkeypatch.setattr(sounds, "MOST_SAMPLES", 8999)
    for encoder, name in ((wu.ImageEncoder(), "a.png"), (wu.AudioEncoder(), "a.wav")):
        with pytest.raises(wu.InputError, match="has more than"):
            encoder.fit_transform([tmp_path / name])


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(wu.InputError, match=r"pip install 'weighup\[video\]'"):
        wu.VideoEncoder().fit_transform(["a.mp4"])
