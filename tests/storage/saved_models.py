"""What the small models in `format-1` are asked. That folder must stay as it is."""

import numpy as np

X = np.c_[np.arange(120) * 7 % 13, np.arange(120) * 5 % 17 / 4]
TABLE = {"size": X[:, 0], "age": X[:, 1], "kind": np.array(["a", "b", "c"])[np.arange(120) % 3]}
USERS, ITEMS = np.arange(120) % 11, np.arange(120) % 13
WORDS = {"words": [f"we saw {size:.0f} of them and {age} more" for size, age in X]}
YEARS = {"years": 1 + X[:, 1]}


def answers(model):
    match type(model).__name__:
        case "TableEncoder":
            found = model.transform(TABLE)
        case "Solution" | "Learned":
            found = model.values
        case "Recommender":
            found = model.predict(USERS, ITEMS)
        case "DynamicLinearModel":
            found = model.forecast(8).std() + model.predict(8)
        case name:
            belief = model.predict_dist(TABLE | YEARS | WORDS if name == "Advisor" else X)
            found = np.stack([belief.mean(), belief.std()], axis=1)
    return found[:8].ravel().tolist()
