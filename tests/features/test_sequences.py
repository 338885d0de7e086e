from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weighup as wu
from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features import motifs
from weighup.features.columns.detection import special_kind
from weighup.features.motifs import AMINO_ACIDS, BASES, Letters, Motifs

COSTS = {"make": {True: 0, False: 1}, "skip": {True: 1, False: 0}}


def simulate(alphabet, lengths, motif, place=None, rows=600, seed=0):
    """Random letters. Every other row binds, and has the motif at its place or anywhere."""
    random = np.random.default_rng(seed)
    cells = ["".join(random.choice(list(alphabet), random.integers(*lengths))) for _ in range(rows)]
    for row in range(0, rows, 2):
        start = random.integers(len(cells[row]) - len(motif)) if place is None else place
        cells[row] = cells[row][:start] + motif + cells[row][start + len(motif) :]
    return pl.DataFrame({"x": cells, "binds": np.arange(rows) % 2 == 0})


@pytest.fixture(scope="module")
def aligned():
    return wu.fit(simulate(BASES, (30, 31), "TATA", place=10), "binds", COSTS, model="linear")


@given(st.lists(st.text("ACGTN", max_size=12), min_size=1, max_size=6), st.booleans())
def test_the_counts_are_those_of_slicing(sequences, are_placed):
    sequences = [*sequences, "ACG"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(motifs, "_BLOCK", 10)
        letters = Letters.of(pl.Series(sequences), BASES)
        learned = Motifs.learn(letters, (1, 3), are_placed)
        counts = np.round(learned.features(letters).toarray() / learned.weights)
    sliced = [
        Counter(
            (start * are_placed, text[start : start + size])
            for size in (1, 3)
            for start in range(len(text) - size + 1)
            if "N" not in text[start : start + size]
        )
        for text in sequences
    ]
    expected = [[own[motif] for own in sliced] for motif in set().union(*sliced)]
    assert sorted(counts.T.tolist()) == sorted(expected)


def test_a_reason_names_the_motif_and_its_place(aligned):
    decided = aligned.decide(simulate(BASES, (30, 31), "TATA", place=10, seed=1)[::2])
    assert (decided["action"] == "make").mean() > 0.97
    assert decided["reasons"].str.contains("x has 'TATA' at 11-14").mean() > 0.7


@pytest.mark.parametrize(("alphabet", "motif"), [("ACGU", "UGCAUGCA"), (AMINO_ACIDS, "WHKDC")])
def test_a_motif_is_found_anywhere_in_sequences_of_any_length(alphabet, motif):
    advisor = wu.fit(simulate(alphabet, (25, 60), motif), "binds", COSTS, model="linear")
    new = simulate(alphabet, (25, 60), motif, seed=1)
    decided = advisor.decide(new)
    assert ((decided["action"] == "make") == new["binds"]).mean() > 0.93
    places = decided["reasons"][::2].str.extract(r"at (\d+)").cast(int)
    assert ((places - 1 - new["x"][::2].str.find(motif)).abs() <= 2).mean() > 0.85


def test_the_ways_of_writing_a_sequence_agree(aligned):
    plain = "ACGTACGTACTATAGGCCAATTGGCCAATT"
    forms = [plain, plain.lower(), plain.replace("T", "U"), f">a gene\n{plain[:9]}\n{plain[9:]}"]
    forms += [f"5'-{plain}-3'", f"5\u2032 {plain} 3\u2032"]
    assert aligned.predict({"x": forms})["p_true"].n_unique() == 1


def test_a_cell_that_does_not_fit_is_named(aligned):
    notes = aligned.decide({"x": ["ACGT", "A" * 29 + "7", "N" * 30, "A" * 29 + "N"]})["notes"]
    assert "has 4 letters, where the aligned ones have 30" in notes[0]
    assert "has '7', which is no base" in notes[1]
    assert "has no known base" in notes[2]
    assert notes[3] is None


def test_a_masked_motif_is_not_taken_for_an_absent_one(aligned):
    masked = aligned.decide({"x": ["ACGTACGT" + "N" * 8 + "GCCAATTGGCCAAT"]})
    assert "has 27% of its bases in doubt" in masked["notes"][0]
    assert masked["p_true"][0] is None or 0.2 < masked["p_true"][0] < 0.8


def test_padding_that_the_fit_saw_is_no_fault():
    def padded(seed):
        table = simulate(BASES, (20, 41), "TATA", place=10, seed=seed)
        return table.with_columns(pl.col("x").str.pad_end(40, "N"))

    new = padded(1)
    decided = wu.fit(padded(0), "binds", COSTS, model="linear").decide(new)
    assert ((decided["action"] == "make") == new["binds"]).mean() > 0.95


def test_sequences_with_trimmed_ends_are_learned_by_place():
    """Four in ten have the motif somewhere by chance, so only its place tells."""
    past, new = (simulate(BASES, (36, 45), "TAT", place=10, seed=seed) for seed in (0, 1))
    decided = wu.fit(past, "binds", COSTS, model="linear").decide(new)
    assert ((decided["action"] == "make") == new["binds"]).mean() > 0.95


@pytest.mark.parametrize("alphabet", ["ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789abcdef", "acdef"])
def test_codes_are_not_taken_for_sequences(alphabet):
    assert special_kind(Table(simulate(alphabet, (24, 25), "")), "x") is None


def test_a_column_of_other_things_is_refused():
    with pytest.raises(InputError, match="most cells are no sequences"):
        wu.fit(simulate("xyz123", (9, 10), ""), "binds", kinds={"x": "sequence"})


def test_promoters(shared_data):
    """A decision tree is published at 19 errors in 106, and the best network at 4."""
    table = pl.read_csv(shared_data / "promoters" / "promoters.csv.gz")
    errors = 0
    for fold in range(4):
        is_tested = np.arange(len(table)) % 4 == fold
        belief = wu.fit(table.filter(~is_tested), "class").predict_dist(table.filter(is_tested))
        found = belief.labels[belief.mean().argmax(axis=1)]
        errors += (found != table["class"].to_numpy()[is_tested]).sum()
    assert errors <= 16
