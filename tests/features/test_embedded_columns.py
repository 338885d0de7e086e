import numpy as np
import polars as pl
import pytest
import soundfile
from PIL import Image
from sklearn.datasets import load_digits

import weighup as wu


def accuracy(advisor, data, truth):
    belief = advisor.predict_dist(data)
    return np.mean(belief.labels[belief.mean().argmax(axis=1)] == np.asarray(truth).astype(str))


def held_out_accuracy(table, target, folder, seed=0, **options):
    """Through files, away from the working folder, as paths start from the table."""
    table = table.sample(fraction=1, shuffle=True, seed=seed)
    table[: -len(table) // 5].write_csv(folder / "past.csv")
    table[-len(table) // 5 :].write_csv(folder / "new.csv")
    wu.save(wu.fit(folder / "past.csv", target, **options), folder / "model")
    advisor = wu.load(folder / "model")
    return accuracy(advisor, folder / "new.csv", table[target][-len(table) // 5 :]), advisor


def test_sms_spam_and_the_words_behind_it(shared_data, tmp_path):
    messages = pl.read_csv(shared_data / "sms_spam" / "sms_spam.csv").unique(
        "text", maintain_order=True
    )
    costs = {"pass": {"ham": 0, "spam": 1}, "block": {"ham": 5, "spam": 0}}
    right, advisor = held_out_accuracy(messages, "label", tmp_path, costs=costs)
    assert right >= 0.985
    assert "Took 'text' for free text" in repr(advisor)
    spam, ham, blank = advisor.decide(
        {"text": ["URGENT! You won a prize, txt CLAIM to 80082", "ok see you later", None]}
    ).rows(named=True)
    assert (spam["action"], ham["action"]) == ("block", "pass")
    assert "'claim'" in spam["reasons"]
    assert "text is missing" in blank["notes"]


def test_cannabinoid_potency_and_a_decision_on_it(shared_data):
    table = pl.read_csv(shared_data / "cannabinoid_cb1" / "cb1_ec50.csv")
    train, test = (
        table.filter(split=split).select("smiles", "pec50") for split in ("train", "test")
    )
    advisor = wu.fit(train, "pec50", {"make": "1 - 3 * (pec50 >= 7)", "skip": 0})
    assert np.sqrt(np.mean((advisor.predict(test)["mean"] - test["pec50"]).to_numpy() ** 2)) <= 0.69
    assert advisor.evaluate(test).saving_per_case.low > 0
    notes = advisor.decide({"smiles": ["CCO", "C1CC(", "c1ccccc1"]})["notes"]
    assert notes.to_list() == [
        None,
        "no action: the action depends on what a missing or unreadable cell holds; "
        "smiles = C1CC( is not valid SMILES, and counts as missing",
        None,
    ]


def test_spoken_digits_from_wav_files(shared_data, tmp_path):
    clips = pl.read_csv(shared_data / "spoken_digits" / "clips.csv")
    for row, samples in enumerate(clips["samples"]):
        soundfile.write(tmp_path / f"{row}.wav", np.array(samples.split(), np.int16), 8000)
    table = clips.select("digit", clip=pl.format("{}.wav", pl.int_range(pl.len())))
    assert (
        np.mean(
            [
                held_out_accuracy(table, "digit", tmp_path, seed, outcome="class")[0]
                for seed in range(3)
            ]
        )
        >= 0.95
    )


def test_digits_from_png_files_some_of_them_broken(tmp_path):
    digits = load_digits()
    for row, image in enumerate(digits.images[:700]):
        Image.fromarray((image * 15).astype(np.uint8)).save(tmp_path / f"{row}.png")
    (tmp_path / "5.png").write_bytes(b"\x89PNG")
    table = pl.DataFrame(
        {
            "picture": [f"{row}.png" for row in range(700)],
            "digit": [f"d{d}" for d in digits.target[:700]],
        }
    )
    right, advisor = held_out_accuracy(table, "digit", tmp_path)
    assert right > 0.96
    table[4:7].with_columns(pl.col("picture").replace("6.png", "gone.png")).write_csv(
        tmp_path / "few.csv"
    )
    assert advisor.predict(tmp_path / "few.csv")["notes"].to_list() == [
        None,
        "picture = 5.png cannot be read as a picture, and counts as missing",
        "picture = gone.png is not a local file, and counts as missing",
    ]


def test_the_direction_of_generated_videos(film, tmp_path):
    random, ways = np.random.default_rng(0), {"left": (-1, 0), "right": (1, 0), "up": (0, -1)}
    table = pl.DataFrame({"clip": [f"{row}.mp4" for row in range(75)], "way": list(ways) * 25})
    for clip, way in table.iter_rows():
        film(tmp_path / clip, ways[way], random.uniform(20, 44, 2))
    assert held_out_accuracy(table, "way", tmp_path)[0] == 1


@pytest.mark.parametrize("model", ["best", "linear", "neighbors"])
def test_tags_beside_ordinary_columns(simulate_rents, model):
    random, extras = (
        np.random.default_rng(1),
        np.array(["balcony", "lift", "garden", "pets", "cellar", "noisy"]),
    )
    has = random.random((900, 6)) < 0.35
    flats = simulate_rents(900).with_columns(
        pl.col("rent") + has @ [0, 0, 400, 0, 0, -250],
        extras=pl.Series(["|".join(extras[row]) for row in has]),
    )
    advisor = wu.fit(flats, "rent", {"quantity": {"under": 1, "over": 1}}, model=model)
    new = {"area": [70, 70], "place": ["edge"] * 2, "extras": [["Garden", "lift"], ["noisy"]]}
    decided = advisor.decide(new)
    assert decided["mean"][0] - decided["mean"][1] == pytest.approx(650, rel=0.15)
    assert model == "neighbors" or decided["reasons"][0].startswith("extras has 'garden' (rent +")
    assert "lists of tags" not in repr(
        wu.fit(flats, "rent", kinds={"extras": "category"}, model="linear")
    )


def test_notes_written_after_the_outcome_are_a_leak(loans):
    notes = pl.when(risk="bad").then(
        pl.format("we wrote to the client about loan {} again", "loan_id")
    )
    assert "Set aside 'notes'" in repr(wu.fit(loans.with_columns(notes=notes), "risk"))
