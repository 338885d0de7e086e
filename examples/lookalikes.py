"""From 60 known buyers to the likeliest others in a pool of 8,000. The people are simulated."""

import numpy as np
import polars as pl

import weighup as wu

random = np.random.default_rng(0)
people = pl.DataFrame(
    {
        "person_id": [f"P{number:04d}" for number in range(8000)],
        "age": random.integers(18, 80, 8000),
        "income": random.lognormal(10.4, 0.5, 8000).round(-2),
        "home": random.choice(["city", "suburb", "country"], 8000),
        "cars": random.poisson(1.1, 8000),
    }
)
keenness = (
    -3
    - ((people["age"] - 45) / 14) ** 2
    + 1.5 * (people["home"] == "country")
    + 0.5 * people["cars"]
)
buyers = people.filter(keenness.to_numpy() + random.logistic(size=8000) > 0)

found = wu.lookalike(buyers[:60], people, top=400)
print(found, found.table.head(), sep="\n")
hit = found.table["person_id"].is_in(buyers["person_id"].implode()).mean()
print(
    f"Write to these 400: {hit:.0%} of them buy, against {(len(buyers) - 60) / 7940:.0%} of the "
    "pool."
)
