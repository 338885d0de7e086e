"""Rents from comparable flats, when asking too little costs three times as much as too much.

    python rents.py [rents.csv]

The file has `rent`, `area`, `yearc` (the year built) and `location`. Without one, flats are
simulated.
"""

import sys

import numpy as np
import polars as pl

import weighup as wu

if sys.argv[1:]:
    flats = wu.read_table(sys.argv[1]).select("rent", "area", "yearc", "location")
else:
    print("These flats are simulated.")
    random = np.random.default_rng(0)
    area, year, location = random.integers([25, 1920, 1], [130, 2000, 4], (2000, 3)).T
    rent = area * (4 + (year - 1920) / 40 + location / 2) * random.lognormal(0, 0.2, 2000)
    flats = pl.DataFrame({"rent": rent.round(), "area": area, "yearc": year, "location": location})

advisor = wu.fit(flats, "rent", {"quantity": {"under": 3, "over": 1}}, model="neighbors")
answer = advisor.decide_one({"area": 62, "yearc": 1970, "location": 2}, reasons=5)
print(
    f"Ask {answer['action']:.0f}. Such flats rent for {answer['low']:.0f} to {answer['high']:.0f}."
)
print(answer["reasons"].replace("; ", "\n     "))
