"""Which pairs of proteins to test for an interaction, with a budget of 200 experiments.

Give a file with a row for each known interaction, the two names first. Without one, the proteins
are simulated. A tenth of the interactions is kept back, and stands in for the laboratory.
"""

import sys

import numpy as np

import weighup as wu

random = np.random.default_rng(0)
if len(sys.argv) > 1:
    interactions = wu.read_table(sys.argv[1])[:, :2].to_numpy()
else:  # complexes of 15 proteins, from loose to tight
    a, b = np.triu_indices(1500, 1)
    rates = np.where(a // 15 == b // 15, random.uniform(0.2, 0.9, 100)[a // 15], 0.001)
    interactions = np.column_stack([a, b])[random.random(len(a)) < rates]
unknown, known = np.split(random.permutation(interactions), [len(interactions) // 10])

model = wu.LinkPredictor(unknown_share=0.1).fit(known)
costs = {"actions": {"test": "150 - 1000 * tie", "skip": 0}, "capacity": {"test": 200}}
plan = model.top(costs=costs)
print(*model.sentences(), plan, plan.table.head(), sep="\n")

real = set(map(frozenset, unknown.tolist()))
found = sum(frozenset(pair) in real for pair in plan.table[:, :2].rows())
print(f"The experiments found {found}, and so made {1000 * found - 150 * len(plan.table):,}.")
