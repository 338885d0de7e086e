"""Files saved by a release open whole: they give the answers that the release gave."""

import gzip
import json
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import weighup as wu
from weighup.features import tokens
from weighup.features.columns import date
from weighup.features.pretrained.sources import find_files
from weighup.outcomes import number_head
from weighup.storage.migrations import FORMAT

CORPUS = Path(__file__).parent / "corpus"
QUESTIONS = runpy.run_path(str(CORPUS / "questions.py"))
MODELS = sorted(CORPUS.glob("format-*/*.weighup"))

#: A release may word these otherwise.
WORDING = {"reasons", "notes"}
#: A release may withhold the action of an odd case, and these figures with it.
DECIDED = {"action", "expected_cost", "confidence", "information_value"}
#: These compute in float32, whose last digits depend on the processor.
SINGLE_PRECISION = ("-media", "MLP", "Autoencoder", "GAN", "Audio", "Video", "Image", "word2vec")
#: So do these, which format 1 lacks.
SINGLE_PRECISION += ("-pretrained", "-purchases", "Transducer")


@cache
def released_answers(folder):
    return json.loads(gzip.decompress((folder / "answers.json.gz").read_bytes()))


def tolerance_for(name):
    if name.startswith("Forecaster"):  # it keeps its rows and learns afresh, as each release can
        return 0.05
    return 1e-3 if any(part in name for part in SINGLE_PRECISION) else 1e-8


def check_answers(model, path):
    tolerance = tolerance_for(path.stem)
    found = QUESTIONS["answers"](model, path)
    for question, table in released_answers(path.parent)[path.stem].items():
        for name in table.keys() - WORDING:
            old, new = np.array(table[name], object), np.array(found[question][name], object)
            if question == "decide odd" and name in DECIDED:
                decided = [action is not None for action in found[question]["action"]]
                assert np.mean(decided) > 0.6, "most odd cases still get their action"
                old, new = old[decided], new[decided]
            where = f"{path.stem}: {question}: {name}"
            if any(isinstance(value, str) for value in old):
                assert new.tolist() == old.tolist(), where
            else:
                np.testing.assert_allclose(
                    new.astype(float), old.astype(float), tolerance, tolerance, err_msg=where
                )


def require_encoders(advisor, unavailable):
    """Only files that cannot be had are an excuse. Files that are refused are a failure."""
    for encoder in [column.encoder for column in advisor.columns]:
        try:
            find_files(encoder.name, [encoder.files], encoder.revision)
        except wu.InputError as error:
            unavailable(str(error))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_gives_its_answers_also_when_saved_again(path, tmp_path, unavailable):
    if "-pretrained" in path.stem:
        require_encoders(wu.load(path), unavailable)
    wu.save(wu.load(path), tmp_path / "again")
    check_answers(wu.load(tmp_path / "again"), path)


def test_every_answer_has_its_file():
    for folder in CORPUS.glob("format-*"):
        assert released_answers(folder).keys() == {path.stem for path in folder.glob("*.weighup")}


def test_a_frozen_format_holds_every_stored_class():
    """Format 1 shows that a missing class is noticed. Today's format has a folder once frozen."""
    missing_tags = runpy.run_path(str(CORPUS / "stored_tags.py"))["missing_tags"]
    assert {"Transducer", "ActionModel"} <= set(missing_tags(CORPUS / "format-1"))
    assert not {"Advisor", "Stack", "PCA"} & set(missing_tags(CORPUS / "format-1"))
    for folder in CORPUS.glob(f"format-{FORMAT}"):
        assert missing_tags(folder) == []


def shift_the_weekday(monkeypatch):
    weekday = date._CYCLES["weekday"]
    monkeypatch.setitem(date._CYCLES, "weekday", lambda seconds: weekday(seconds + 86_400))


def keep_hyphens_in_words(monkeypatch):
    monkeypatch.setattr(tokens, "_WORD", tokens._WORD.replace(r"\w", r"\w\-"))


def move_one_quantile_level(monkeypatch):
    levels = number_head.LEVELS.copy()
    levels[20] += 0.001
    monkeypatch.setattr(number_head, "LEVELS", levels)


@pytest.mark.parametrize(
    "change", [shift_the_weekday, keep_hyphens_in_words, move_one_quantile_level]
)
def test_the_corpus_notices_a_changed_formula(change, monkeypatch):
    path = CORPUS / "format-1" / "number-best-words.weighup"
    check_answers(wu.load(path), path)
    change(monkeypatch)
    with pytest.raises(AssertionError, match="number-best-words"):
        check_answers(wu.load(path), path)
