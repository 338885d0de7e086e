"""Communities in a simulated payment network, and the ring that was planted in it."""

from itertools import combinations

import numpy as np

import weighup as wu

random = np.random.default_rng(0)
payer = random.integers(3000, size=12_000)
local = payer // 300 * 300 + random.integers(300, size=12_000)
payee = np.where(random.random(12_000) < 0.9, local, random.integers(3000, size=12_000))
ring = random.choice(3000, 8, replace=False).tolist()

found = wu.communities([*zip(payer.tolist(), payee.tolist(), strict=True), *combinations(ring, 2)])
print(f"{len(found.table)} communities, with a modularity of {found.modularity:.2f}.")
print("Look first at", sorted(found.singular["members"][0]))
print("The ring was ", sorted(ring))
