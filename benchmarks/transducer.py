"""Spelling to sound

`wu.Transducer()` beside Phonetisaurus 0.3.0 from PyPI, both with their defaults, on the same words.
English is the CMU Pronouncing Dictionary (Carnegie Mellon University) with its stress marks. A
tenth of the base words, chosen by a hash, are the test, and any listed pronunciation is right. The
others are the official training and test words of SIGMORPHON 2020 task 1 (Gorman et al., from
Wiktionary), 3,600 and 450 each. weighup's settings were chosen on development words. Its lead in
word errors has a paired 90% interval, which is wide with 450 words.

Times are to fit, and then to decode the test words. weighup's are by the clock, with warm caches,
and its fit includes the held-out test. The peer has one thread, and its times are CPU seconds from
one run, which is kept in the folder `WEIGHUP_PEER_CACHE`. Its decoding includes loading its model.
`WEIGHUP_PEER_PYTHON` names its environment: see `benchmarks/transducer_peer.py`. The target is 2x
for both steps together. The last column compares the first candidate's mean chance with the share
that were right, and gives the mean gap between the two over five equal bands of that chance.
"""

import json
import os
import subprocess
import tempfile
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import weighup as wu
from benchmarks.race import duration, timed

DATA = Path(os.environ.get("WEIGHUP_SHARED_DATA", Path(__file__).parents[2] / "shared" / "data"))
LANGUAGES = {"fre": "French", "dut": "Dutch", "hun": "Hungarian"}


def lexicons():
    """Each set's name, and its words with their phonemes and their split."""
    english = pl.read_csv(DATA / "cmudict" / "cmudict.csv.gz")
    words = english["word"].str.replace(r"\(\d+\)$", "")
    is_test = [zlib.crc32(word.encode()) % 10 == 0 for word in words]
    split = pl.Series(np.where(is_test, "test", "train"))
    yield "English", english.with_columns(word=words, split=split)
    others = pl.read_csv(DATA / "sigmorphon_g2p" / "sigmorphon_g2p.csv.gz")
    for code, name in LANGUAGES.items():
        yield name, others.filter(language=code)


def pairs_of(lexicon, split):
    rows = lexicon.filter(split=split)
    return rows["word"].to_list(), rows["phonemes"].str.split(" ").to_list()


def by_phonetisaurus(name, train, words):
    """The peer's answers and times, which are kept, as English takes it minutes."""
    folder = Path(os.environ.get("WEIGHUP_PEER_CACHE", tempfile.gettempdir()))
    task, answers = (folder / f"phonetisaurus-{name}-{part}.json" for part in ("task", "answers"))
    if not answers.exists():
        task.write_text(json.dumps({"pairs": list(zip(*train, strict=True)), "words": words}))
        python = Path(os.environ["WEIGHUP_PEER_PYTHON"])
        path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"  # its scripts call `python`
        command = [python, Path(__file__).with_name("transducer_peer.py"), task, answers]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PATH": path})
    return json.loads(answers.read_text())


def calibration(chances, is_right):
    bands = np.array_split(np.argsort(chances), 5)
    gap = np.mean([abs(chances[band].mean() - is_right[band].mean()) for band in bands])
    return f"{chances.mean():.1%}, {is_right.mean():.1%}; {100 * gap:.1f} points"


def table():
    yield [
        "words",
        "word errors",
        "the peer's",
        "lead, in points",
        "fit + decode",
        "the peer's",
        "ratio",
        "said, right; gap",
    ]
    wu.Transducer().fit(["ab", "ba"], ["xy", "yx"])  # loads the kernels
    for name, lexicon in lexicons():
        train, listed = pairs_of(lexicon, "train"), {}
        for word, phonemes in zip(*pairs_of(lexicon, "test"), strict=True):
            listed.setdefault(word, []).append(phonemes)
        words = list(listed)
        peer = by_phonetisaurus(name, train, words)
        fitting, model = timed(partial(wu.Transducer().fit, *train))
        decoding, answers = timed(partial(model.predict, words))

        ours = np.array([answer in listed[w] for w, answer in zip(words, answers, strict=True)])
        theirs = np.array([peer["answers"].get(word) in listed[word] for word in words])
        leads = 100.0 * ours - 100.0 * theirs
        lead, margin = leads.mean(), 1.645 * leads.std() / np.sqrt(len(leads))
        peer_seconds = peer["fit"]["cpu"], peer["decode"]["cpu"]
        ratio = sum(peer_seconds) / (fitting + decoding)
        yield [
            f"{name}, {len(words):,}",
            f"{1 - ours.mean():.1%}" + ("" if lead > 0 else ", missed"),
            f"{1 - theirs.mean():.1%}",
            f"{lead:+.1f} ({lead - margin:+.1f} to {lead + margin:+.1f})",
            f"{duration(fitting)} + {duration(decoding)}",
            " + ".join(map(duration, peer_seconds)),
            f"{ratio:.1f}x" + ("" if ratio >= 2 else ", missed"),
            calibration(model.predict_dist(words).prob("right"), ours),
        ]
