import numpy as np
import polars as pl

import weighup as wu
from weighup.features.tokens import HashedVocabulary, Vocabulary


def hashed(words, kept):
    vocabulary = Vocabulary.learn(pl.Series(words), "word")
    is_kept = np.isin(vocabulary.tokens, kept)
    return HashedVocabulary.of(vocabulary, is_kept, ~is_kept)


def test_a_bucket_is_the_remainder_of_the_standard_checksum():
    vocabulary = hashed(["common", "123456789"], ["common"])
    assert vocabulary.tokens == ["common"]
    assert vocabulary.buckets.tolist() == [0xCBF43926 % 9]  # CRC-32's published check value
    counts = vocabulary.counts(pl.Series(["123456789 common 123456789", "", "common"]))
    assert counts.toarray().tolist() == [[1, 2], [0, 0], [1, 0]]


def test_many_words_that_were_never_seen_fall_in_the_buckets_too():
    vocabulary = hashed([f"seen{k}" for k in range(2000)], [])
    share = vocabulary.counts(pl.Series([f"other{k}" for k in range(5000)])).sum() / 5000
    assert 0.08 < share < 0.16


def test_words_that_four_rows_use_are_learned():
    words = [chr(0x4E00 + k) for k in range(150)]  # which have no pieces in common
    rows = [(f"{word} note {n}", k % 2 == 0) for k, word in enumerate(words) for n in range(4)]
    table = pl.DataFrame(rows, ["text", "left"], orient="row")
    advisor = wu.fit(table, "left", kinds={"text": "text"}, model="linear")
    assert not set(words) & set(advisor.columns[0].vocabularies[0].tokens)
    chances = advisor.predict({"text": [f"{word} note 1" for word in words]})["p_true"]
    assert np.mean((chances.to_numpy() > 0.5) == (np.arange(150) % 2 == 0)) > 0.85


def test_unknown_words_count_towards_a_cells_length():
    vocabulary = Vocabulary.learn(pl.Series(["red coat", "red hat", "a coat"]), "word", least=2)
    features = vocabulary.tf_idf(pl.Series(["red coat", "red blue", "blue"])).toarray()
    half = 0.5**0.5
    np.testing.assert_allclose(features, [[half, half], [0, half], [0, 0]])
