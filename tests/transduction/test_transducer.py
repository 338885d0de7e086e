import re
import unicodedata
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import weighup as wu
from weighup.transduction.ragged import Ragged
from weighup.transduction.search import Beam


def simulate_words(count, seed=0, letters="abcehikost"):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list(letters), random.integers(3, 9))) for _ in range(count)]


def sounds_of(word):
    """A simulated language: c is soft before e and i, sh is one sound, and a last e is silent."""
    word = re.sub("c", "k", re.sub("c(?=[ei])", "s", word.replace("sh", "S")))
    return ["SH" if letter == "S" else letter.upper() for letter in re.sub("e$", "", word)]


WORDS = simulate_words(1000)
NEW = sorted(set(simulate_words(300, seed=1)) - set(WORDS))


@pytest.fixture(scope="module")
def model():
    return wu.Transducer().fit(WORDS, [sounds_of(word) for word in WORDS])


def test_it_learns_rules_that_look_ahead_and_quotes_its_error(model):
    assert model.score(NEW, [sounds_of(word) for word in NEW]) > 0.97
    assert model.held_out_error_ < 0.03
    assert model.held_out_count_ == len(set(WORDS))


@pytest.mark.parametrize("word", ["ce", "sh", "hec"])
def test_candidates_are_those_of_exhaustive_search_summed_over_alignments(model, word):
    proposer, graphones = model.proposer_, model.proposer_.graphones
    source = model._read([word])
    framed = graphones.encode(source)
    local = proposer.network.log_chances(source, framed, graphones).tolist()
    odds = Counter()
    for options in product(*(range(len(scores)) for scores in local)):
        path = graphones.starts[framed.values] + options
        target = graphones.chunks.take(graphones.chunk_of[path]).values
        evidence = [
            proposer.forward.score(Ragged.of([path]))[0],
            proposer.backward.score(Ragged.of([path[::-1]]))[0],
            sum(scores[option] for scores, option in zip(local, options, strict=True)),
            proposer.target_ngrams.score(Ragged.of([target]))[0],
            len(target),
            proposer.marks.broken(Ragged.of([target]))[0],
        ]
        symbols = tuple(graphones.target_symbols[code] for code in target)
        odds[symbols] += np.exp(model.chances_.weights @ evidence)

    unadjusted = replace(model.chances_, first=np.array([0.0, 1.0]))
    ranking = unadjusted.of(proposals := proposer.propose(source, Beam(1000)))
    found = map(tuple, proposals.targets.tolist(ranking.rows))
    shares = dict(zip(found, ranking.chances / ranking.chances.sum(), strict=True))
    assert shares == pytest.approx({t: odd / odds.total() for t, odd in odds.items()}, rel=1e-4)
    assert tuple(model.predict([word])[0]) == odds.most_common(1)[0][0]


@given(st.text("abcehikostEé ж\0", max_size=12), st.integers(1, 12))
def test_candidates_are_distinct_in_order_and_agree_with_predict(model, word, n):
    targets, chances = zip(*model.candidates(word, n), strict=True)
    assert len(set(map(tuple, targets))) == len(targets) <= n
    assert list(chances) == sorted(chances, reverse=True)
    assert chances[-1] >= 0
    assert sum(chances) <= 1 + 1e-9
    assert targets[0] == model.predict(["shot", word])[1]
    assert chances[0] == pytest.approx(model.predict_dist(["shot", word]).prob("right")[1])


def test_chances_are_those_of_a_planted_coin():
    random = np.random.default_rng(0)
    words = sorted(set(simulate_words(6000, letters="abcdefghij")))
    targets = ["".join("0" if c == "a" and random.random() < 0.25 else c for c in w) for w in words]
    model = wu.Transducer().fit(words, targets)
    new = sorted(set(simulate_words(1500, 1, "abcdefghij")) - set(words))
    answers, chances = model.predict(new), model.predict_dist(new).prob("right")
    true = np.array([0.75 ** answer.count("a") * 0.25 ** answer.count("0") for answer in answers])
    for count in range(3):
        rows = [word.count("a") == count for word in new]
        assert chances[rows].mean() == pytest.approx(true[rows].mean(), abs=0.06)


def test_doubtful_items_go_to_a_person(model):
    costs = {"accept": {"right": 0, "wrong": 5}, "review": 1}
    decision = wu.decide(model.predict_dist(["shot", "жжж"]), costs)
    assert decision.action.tolist() == ["accept", "review"]


def test_a_source_of_another_kind_is_doubted_though_no_held_out_one_was_wrong():
    months = {"Jan": "January", "Sep": "September", "Oct": "October", "Apr": "April"}
    pairs = [(f"{n} {m}", f"{n} {months[m]},") for n in range(1, 60) for m in months]
    model = wu.Transducer().fit(*zip(*pairs, strict=True))
    usual, odd = model.predict_dist(["123 Sep", "7 Sept"]).prob("right")
    assert usual > 0.95
    assert odd < 0.7


def test_a_mark_that_every_target_has_once_is_given_once():
    def stressed(word):
        """The stress is on the first a or o, which may lie far from the next."""
        return re.sub("([ao])", r"'\1", word, count=1)

    words = [a + "tttttttt" + b + "a" for a, b in zip(WORDS[:300], WORDS[300:], strict=False)]
    model = wu.Transducer().fit(words, [stressed(word) for word in words])
    new = [word + "ttttttttka" for word in NEW]
    assert np.mean([answer.count("'") == 1 for answer in model.predict(new)]) > 0.95


def test_a_source_from_training_gets_its_own_targets_in_their_shares():
    sources = [*WORDS[:200], "kite", *["hot"] * 50]
    targets = [*WORDS[:200], "an exception", *["hot"] * 10, *["cold"] * 40]
    model = wu.Transducer().fit(sources, targets)
    assert model.predict(["kite", "kites"])[0] == "an exception"
    assert dict(model.candidates("hot", 2)) == pytest.approx({"cold": 0.8, "hot": 0.2}, abs=0.02)


def test_repeated_pairs_do_not_flatter_the_held_out_error():
    sources, targets = sorted(set(WORDS))[:100], simulate_words(100, seed=5)
    assert wu.Transducer().fit(sources * 20, targets * 20).held_out_error_ > 0.9


def test_the_score_takes_any_of_a_sources_targets(model):
    targets = [["X"], ["T", "O", "T"], ["Y"], ["Z"]]
    assert model.score(["tot", "tot", "tot", "bat"], targets) == 0.5


def test_one_character_can_give_many_letters():
    random = np.random.default_rng(0)
    spelled = dict(
        zip(
            "北京上海南东山西中国", simulate_words(10, 3, "abcdefghijklmnopqrstuvwxyz"), strict=True
        )
    )
    sources = ["".join(random.choice(list(spelled), random.integers(1, 5))) for _ in range(900)]
    targets = ["".join(map(spelled.get, source)) for source in sources]
    assert (
        wu.Transducer().fit(sources[:700], targets[:700]).score(sources[700:], targets[700:]) > 0.95
    )


def test_a_house_style_expands_abbreviations_and_copies_unseen_letters():
    long = {"ST": "Street", "RD": "Road", "BLVD": "Boulevard"}
    pairs = [(f"{w.upper()} {s}", f"{w.title()} {long[s]}") for w in WORDS[:150] for s in long]
    model = wu.Transducer().fit(*zip(*pairs, strict=True))
    assert model.predict(["ØSTBY RD", "KÖHÉ BLVD"]) == ["Østby Road", "Köhé Boulevard"]


def test_unseen_words_are_tagged_by_their_spelling_and_their_neighbours():
    def sentences(stems):
        for a, b, c in zip(stems, stems[1:], stems[2:], strict=False):
            yield [a.title(), b + "ed", "the", c], ["NAME", "VERB", "DET", "NOUN"]
            yield ["the", b, c + "ed", a + "ly"], ["DET", "NOUN", "VERB", "ADVERB"]

    model = wu.Transducer().fit(*zip(*sentences(WORDS[:300]), strict=True))
    assert model.score(*zip(*sentences(NEW[:100]), strict=True)) > 0.95


def test_an_unseen_capital_or_accent_is_read_as_its_plain_letter(model):
    assert model.predict(["SHOT", "shöt", "Shót"]) == [["SH", "O", "T"]] * 3


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_accents_may_be_typed_either_way_and_are_answered_as_they_were_taught(form):
    sources, targets = ["é", "e", "éa", "ae"], ["ã", "o", "ãa", "ao"]
    model = wu.Transducer().fit(sources, [unicodedata.normalize(form, each) for each in targets])
    assert model.predict(["aé", "ae\u0301"]) == [unicodedata.normalize(form, "aã")] * 2


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        iter,
        pl.Series,
        lambda items: pd.Series(items, index=range(9, 9 + len(items))),
        lambda items: pl.DataFrame({"a": items}),
        lambda items: pd.DataFrame({"a": items}),
        np.array,
    ],
)
def test_columns_and_arrays_are_read_as_lists(column):
    sources, targets = ["ab", "ba", "aa"], [["X", "Y"], ["Y", "X"], ["X", "X"]]
    model = wu.Transducer().fit(column(sources), column(targets))
    answers = model.predict(column(["bb", "bab"]))
    assert answers == [["Y", "Y"], ["Y", "X", "Y"]]
    assert type(answers[0][0]) is str


def test_whole_numbers_stay_numbers_in_a_saved_model(tmp_path):
    model = wu.Transducer().fit(np.array([[1, 2], [2, 3], [3, 1]]), [[10, 20], [20, 30], [30, 10]])
    wu.save(model, tmp_path / "model")
    assert wu.load(tmp_path / "model").predict([[1, 3]]) == [[10, 30]]


def test_a_single_pair_is_enough_but_quotes_no_error():
    model = wu.Transducer().fit(["ab"], ["xy"])
    assert model.predict(["ab", "ba"]) == ["xy", "yx"]
    assert np.isnan(model.held_out_error_)
    assert model.held_out_count_ == 0


def test_empty_and_very_long_sources_get_a_result(model):
    assert model.predict([]) == []
    assert len(model.predict_dist([])) == 0
    assert model.predict(["", "shotcit" * 3000]) == [[], sounds_of("shotcit" * 3000)]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ("shot", "Put a single one in a list"),
        (["shot", None], "Row 1 .* is missing"),
        (pd.Series(["shot", np.nan]), "Row 1 .* is missing"),
        ([12], "Row 0 .* is 12"),
        (["shot", ["a"]], "all strings, or all lists"),
        ([["s", "h"]], "learned from sources that were strings"),
        ([["s", None]], "has the token None"),
        (["a" * 100_001], "the limit is 100,000"),
        (pl.DataFrame({"a": ["x"], "b": ["y"]}), "Pass one of its columns"),
    ],
)
def test_bad_sources_are_refused_with_the_cause(model, sources, message):
    with pytest.raises(wu.InputError, match=message):
        model.predict(sources)


@pytest.mark.parametrize(
    ("options", "pairs", "message"),
    [
        ({}, (["a", "b"], ["x"]), "2 sources and 1 targets"),
        ({}, ([], []), "at least one pair"),
        ({}, ([""], ["x"]), "Every source is empty"),
        ({"order": 0}, (["a"], ["x"]), "order=0"),
        ({"beam": 2.5}, (["a"], ["x"]), "beam=2.5"),
    ],
)
def test_a_bad_fit_is_refused_with_the_cause(options, pairs, message):
    with pytest.raises(wu.InputError, match=message):
        wu.Transducer(**options).fit(*pairs)


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        wu.Transducer().predict(["a"])


def test_parts_that_would_lead_a_kernel_astray_are_refused(model):
    proposer = model.proposer_
    with pytest.raises(ValueError, match="not a trie"):
        replace(proposer.forward, suffixes=proposer.forward.suffixes + 1)
    with pytest.raises(ValueError, match="do not fit"):
        replace(proposer.graphones, chunk_of=proposer.graphones.chunk_of + 1)
    with pytest.raises(ValueError, match="not of one"):
        replace(proposer, backward=proposer.target_ngrams)


def test_one_thread_gives_the_same_model(monkeypatch, tmp_path):
    words = simulate_words(4500)
    files = []
    for threads in "12":
        monkeypatch.setenv("WEIGHUP_NUM_THREADS", threads)
        model = wu.Transducer().fit(words, [sounds_of(word) for word in words])
        wu.save(model, tmp_path / threads)
        files.append((tmp_path / threads).read_bytes())
    assert files[0] == files[1]


def test_scikit_learn_can_cross_validate_it():
    words = WORDS[:100]
    assert cross_val_score(wu.Transducer(), words, [w.upper() for w in words], cv=2).min() > 0.9


def test_dutch_has_fewer_word_errors_than_phonetisaurus(shared_data):
    words = pl.read_csv(shared_data / "sigmorphon_g2p" / "sigmorphon_g2p.csv.gz")
    words = words.filter(language="dut").with_columns(pl.col("phonemes").str.split(" "))
    train, test = (words.filter(split=split)["word", "phonemes"] for split in ("train", "test"))
    assert 1 - wu.Transducer().fit(*train).score(*test) < 0.237  # the peer's, in the benchmark
