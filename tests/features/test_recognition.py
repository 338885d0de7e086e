"""What is taken for text, sequences and pictures, and what is made of them."""

import numpy as np
import polars as pl
import pytest
from PIL import Image

import weighup as wu
from weighup.data.table import Table
from weighup.features.columns.detection import special_kind
from weighup.features.motifs import AMINO_ACIDS
from weighup.features.tokens import tokens_of

CAPITALS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


@pytest.mark.parametrize(
    ("name", "letters", "form", "kind"),
    [
        ("sku", CAPITALS, ".. ... .. ..", None),
        ("narrative", CAPITALS, "..... ... ...... ....", "text"),
        ("city", "北京上海广州深圳", "....", None),
        ("review", "北京上海广州深圳", "........", "text"),
        ("review", "កខគឃងចឆជ", "." * 30, "text"),
        ("consequence", AMINO_ACIDS, "......", None),
        ("guide_name", AMINO_ACIDS, "......", None),
        ("booking_seq", AMINO_ACIDS.replace("I", ""), "......", None),
        ("cdr3b", AMINO_ACIDS, "......", "sequence"),
        ("journal", "ACGT", "......", None),
        ("sgRNA", "ACGT", "......", "sequence"),
        ("register", "AT", "." * 14, None),
        ("x", "acgt" * 3 + "ryn-", "." * 60, "sequence"),
        ("x", AMINO_ACIDS, "-" * 210 + "." * 50, "sequence"),
    ],
)
def test_a_kind_is_recognised(name, letters, form, kind):
    random = np.random.default_rng(0)
    drawn = random.choice(list(letters), (200, len(form)))
    cells = ["".join(row) for row in np.where(np.array(list(form)) == ".", drawn, list(form))]
    assert special_kind(Table(pl.DataFrame({name: cells})), name) == kind


def test_phrases_and_ends_do_not_reach_across_cells():
    cells = pl.Series(["Not, very good", None, "", "Hi"])
    phrases = tokens_of(cells, "phrases", (1, 2))
    assert set(phrases.filter(row=0)["token"]) == {
        *("not", ",", "very", "good"),
        *("<start> not", "not ,", ", very", "very good", "good <end>"),
        *("<start> _ very", "not _ good", "very _ <end>"),
    }
    assert set(phrases["row"]) == {0, 3}
    ends = set(tokens_of(cells, "ends", (1, 3)).filter(row=0)["token"])
    assert {"first 1: not", "last 2: good", "<start> not , very"} <= ends
    assert not {"first 2: very", "last 2: not"} & ends


def test_what_a_text_opens_with_is_learned():
    random = np.random.default_rng(0)
    words = ["who", "the", "man", "saw", "red", "car", "in", "town", "that", "day", "at", "noon"]
    texts = [random.permutation(words).tolist() for _ in range(900)]
    early = np.array(["who" in text[:4] for text in texts])
    table = pl.DataFrame({"text": [" ".join(text) for text in texts], "asks": early})
    chances = wu.fit(table[:600], "asks", model="linear").predict(table[600:])["p_true"]
    assert np.mean((chances.to_numpy() > 0.5) == early[600:]) > 0.95


def photographs(folder, seed, separator="/"):
    """A table beside 120 pictures of noise, named 0.png and so on. Half are brighter."""
    random = np.random.default_rng(seed)
    (folder / "pictures").mkdir(parents=True)
    for k in range(120):
        pixels = random.integers(100, size=(12, 12 + seed)) + 100 * (k % 2)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / "pictures" / f"{k}.png")
    paths = [f"pictures{separator}{k}.png" for k in range(120)]
    pl.DataFrame({"photo": paths, "lit": np.arange(120) % 2}).write_csv(folder / "cases.csv")
    return folder / "cases.csv"


def test_other_photographs_of_the_same_names_are_new_however_paths_are_written(tmp_path):
    learned = photographs(tmp_path / "old", 0)
    advisor = wu.fit(learned, "lit", model="linear")
    assert advisor.columns[0].landmarks is not None
    new = photographs(tmp_path / "new", 1, separator="\\")
    assert advisor.evaluate(new).accuracy.log_loss < 0.1


def test_thumbnails_that_say_nothing_are_not_stored(tmp_path, monkeypatch):
    table = pl.read_csv(photographs(tmp_path, 0)).select("photo", size=np.arange(120) // 2 % 7)
    table = table.with_columns(big=pl.col("size") + np.random.default_rng(0).normal(size=120) > 3)
    monkeypatch.chdir(tmp_path)
    wu.save(wu.fit(table, "big", model="linear"), "model")
    advisor = wu.load("model")
    assert advisor.columns[0].landmarks is None
    assert np.corrcoef(advisor.predict(table)["p_true"], table["size"])[0, 1] > 0.9
