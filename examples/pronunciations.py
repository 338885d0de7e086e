"""Pronunciations of new words, and which of them a person should check.

    python pronunciations.py [lexicon.csv]

The file has the columns `word` and `phonemes`, the latter with spaces between them. If it has a
`language`, the first is taken. Without a file, the words are simulated.
"""

import re
import sys

import numpy as np
import polars as pl

import weighup as wu

random = np.random.default_rng(0)


def pronounce(word):
    """c is soft before e and i, a last e is silent, and ea is said in two ways, by chance."""
    word = re.sub("ea", lambda _: random.choice(["I", "E"], p=[0.7, 0.3]), word)
    word = re.sub("c(?=[eiIE])", "s", word).replace("c", "k").removesuffix("e")
    return list(word.upper())


if sys.argv[1:]:
    lexicon = pl.read_csv(sys.argv[1], infer_schema=False)
    if "language" in lexicon:
        lexicon = lexicon.filter(language=lexicon["language"][0])
    lexicon = lexicon.unique("word", keep="first", maintain_order=True)
    lexicon = lexicon.sample(fraction=1, shuffle=True, seed=0)
    words, sounds = lexicon["word"].to_list(), lexicon["phonemes"].str.split(" ").to_list()
else:
    print("These words are simulated.")
    syllables = [first + rest for first in "bcdlmnrst" for rest in ("a", "e", "i", "o", "ea")]
    words = list(dict.fromkeys(map("".join, random.choice(syllables, (2000, 3)))))
    sounds = [pronounce(word) for word in words]

known = len(words) * 4 // 5
model = wu.Transducer().fit(words[:known], sounds[:known])
print(f"Of {model.held_out_count_:,} held-out words, {model.held_out_error_:.1%} were wrong.")

# A wrong entry costs as much as checking five words.
new, truths = words[known:], sounds[known:]
costs = {"accept": {"right": 0, "wrong": 5}, "check": 1}
is_checked = wu.decide(model.predict_dist(new), costs).action == "check"
is_wrong = np.array([a != b for a, b in zip(model.predict(new), truths, strict=True)])
print(f"Check {is_checked.sum():,} of {len(new):,} new words, such as:")
for row in np.flatnonzero(is_checked)[:3]:
    options = (f"{' '.join(said)} ({chance:.0%})" for said, chance in model.candidates(new[row], 2))
    print(f"  {new[row]}: {' or '.join(options)}")

cost = np.where(is_checked, 1, 5 * is_wrong).sum()
print(f"That cost {cost:,}. Checking all costs {len(new):,}, and none {5 * is_wrong.sum():,}.")
