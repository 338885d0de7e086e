"""Film recommendations, and whether an offer is worth its cost.

    python films.py [ratings.csv]

The file has a user, an item and a rating up to 5, in that order. Without one, they are simulated.
"""

import sys

import numpy as np

import weighup as wu

if sys.argv[1:]:
    users, films, stars = wu.read_table(sys.argv[1])[:, :3]
else:
    print("These ratings are simulated.")
    random = np.random.default_rng(0)
    tastes, traits = random.normal(size=(300, 3)), random.normal(size=(200, 3))
    users, films = random.integers([300, 200], size=(12_000, 2)).T
    stars = (
        (3.3 + 0.5 * np.vecdot(tastes[users], traits[films]) + random.normal(0, 0.6, 12_000))
        .round()
        .clip(1, 5)
    )

model = wu.Recommender().fit(users, films, stars)
best = model.recommend(users[0], 5)
belief = model.predict_dist(users[0], best)
decision = wu.decide(belief, {"offer": "2 - 3 * (rating >= 4)", "skip": 0})
for film, chance, action in zip(best, 1 - belief.cdf(3.9), decision.action, strict=True):
    print(f"Film {film}: a {chance:.0%} chance of four stars or more, so {action}.")
