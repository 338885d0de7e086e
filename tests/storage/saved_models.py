"""Small models of every stored kind, and what each predicts.

Until a format is released, `python tests/storage/saved_models.py` writes its folder again. After
that the folder must stay as it is: raise FORMAT, add a migration, and write a new one.
"""

import json
from pathlib import Path

import gymnasium
import numpy as np

import weighup as wu
from weighup.storage.model_file import FORMAT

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


def models():
    y = X[:, 0] * (1 + X[:, 1]) / 10 + np.random.default_rng(0).normal(size=120)
    costs = wu.Costs(
        {"act": {"yes": 0, "no": "age"}, "wait": {"yes": 3, "no": 0}}, capacity={"act": "50%"}
    )
    counts = y.round().clip(0)
    extra = {"case_id": np.arange(120), "team": np.arange(120) % 2}
    return {
        "linear": wu.LinearRegression("ridge", inference="laplace").fit(X, y),
        "logistic": wu.LogisticRegression().fit(X, y > 2),
        "multinomial": wu.LogisticRegression(inference="laplace").fit(X, np.digitize(y, [1, 3])),
        "poisson": wu.PoissonRegression(wu.Normal(0, 1), inference="bayes", random_state=0).fit(
            X, counts
        ),
        "ordinal": wu.OrdinalRegression("lasso").fit(X, np.digitize(y, [1, 3])),
        "counts": wu.fit(TABLE | YEARS | {"y": counts}, "y", exposure="years"),
        "neighbors": wu.fit(TABLE | {"y": y}, "y", model="neighbors"),
        "network": wu.fit(TABLE | {"y": y > 2}, "y", model="network").update(TABLE | {"y": y > 3}),
        "text": wu.fit(WORDS | {"y": y > 2}, "y"),
        "svm": wu.LinearSVC().fit(X, y > 2),
        "mixture": wu.GaussianMixture(2, random_state=0).fit(X),
        "perceptrons": wu.MLPRegressor(4, max_iter=5, random_state=0).fit(X, y),
        "series": wu.DynamicLinearModel(seasons=4).fit(y[:20]),
        "ratings": wu.Recommender(2).fit(
            USERS, ITEMS, counts, item_features={"item": range(13), "age": range(13)}
        ),
        "plan": wu.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1")).solve(),
        "policy": wu.q_learning(gymnasium.make("FrozenLake-v1"), 3000, random_state=0),
        "encoder": wu.TableEncoder().fit(TABLE),
        "classes": wu.fit(TABLE | extra | {"y": y > 2}, "y", costs, protect="team"),
        "quantity": wu.fit(
            TABLE | {"y": np.maximum(y, 0.5)}, "y", {"quantity": {"under": 3, "over": 1}}
        ),
    }


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    expected = {}
    for name, model in models().items():
        wu.save(model, folder / f"{name}.weighup")
        expected[name] = answers(model)
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")
