"""Which molecules are worth making? Needs the `molecules` extra.

    python cannabinoids.py [molecules.csv]

The file has `smiles` and the potency `pec50`. Without one, the molecules are variations on an
indole with simulated potencies, which say nothing of real ones. The costs are illustrative.
"""

import sys
from itertools import product

import numpy as np
import polars as pl

import weighup as wu

if sys.argv[1:]:
    molecules = wu.read_table(sys.argv[1]).select("smiles", "pec50")
else:
    print("These potencies are simulated.")
    random = np.random.default_rng(0)
    groups = ["C", "CC", "CCCC", "CCO", "CCF", "CCN", "C(C)C", "Cc1ccccc1", "C1CCCCC1", "C(F)(F)F"]
    effects, chosen = (
        random.normal(0, 0.5, (3, 10)),
        np.array(list(product(range(10), repeat=3)))[::3],
    )
    smiles = [f"O=C(N{groups[a]})c7cn({groups[b]})c8ccc({groups[c]})cc78" for a, b, c in chosen]
    potency = 6.5 + effects[range(3), chosen].sum(axis=1) + random.normal(0, 0.3, len(chosen))
    molecules = pl.DataFrame({"smiles": smiles, "pec50": potency})

molecules = molecules.sample(fraction=1, shuffle=True, seed=0)
advisor = wu.fit(molecules[8:], "pec50", {"make": "1 - 3 * (pec50 >= 7)", "skip": 0})
print(advisor)
print(advisor.decide(molecules[:8]).select("action", "mean", "low", "high").hstack(molecules[:8]))
