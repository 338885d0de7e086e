"""What each saved model is asked. An answer is a table: a dict from column names to lists."""

from datetime import datetime

import numpy as np
import polars as pl

import weighup as wu

#: The matrix on which the estimators were fitted. It is written out, so that it can never change.
X = np.c_[np.arange(90) * 7 % 13, np.arange(90) * 5 % 17 / 4, np.arange(90) * 11 % 7 - 3]
NEW_X = X[:8] + 0.3
USERS, ITEMS = np.arange(120) % 11, np.arange(120) % 13
LEVELS = (0.001, 0.05, 0.3, 0.5, 0.9, 0.999)

#: The columns that each encoder of items reads.
ENCODED = {
    "TextEncoder": "remark",
    "SetEncoder": "labels",
    "MoleculeEncoder": "smiles",
    "ImageEncoder": "photo",
    "AudioEncoder": "sound",
    "VideoEncoder": "clip",
}


def items(kind, table, folder):
    cells = table[ENCODED[kind]].to_list()
    return [folder / cell for cell in cells] if cells[0].startswith("media/") else cells


def answers(model, folder):
    """Every answer of a model, by the question's name. `folder` holds the tables and the media."""
    if isinstance(model, wu.Advisor):
        return _of_advisor(model, folder)
    found = _of_other(model, folder)
    return {"values": {name: _flat(values) for name, values in found.items()}}


def _of_advisor(advisor, folder):
    found = {}
    for name in ("new", "odd"):
        path = folder / f"{name}.csv"
        found[f"predict {name}"] = advisor.predict(path, allow_shift=True).to_dict(as_series=False)
        if name == "new" or not advisor.costs.capacity:
            decisions = advisor.decide(path, allow_shift=True)
            found[f"decide {name}"] = decisions.to_dict(as_series=False)

    belief = advisor.predict_dist(folder / "new.csv", allow_shift=True)
    if not hasattr(belief, "labels"):
        found["quantiles"] = {str(level): _flat(belief.quantile(level)) for level in LEVELS}

    ones = [advisor.decide_one(case) for case in _plain_cases(folder)]
    found["decide_one"] = {name: [one[name] for one in ones] for name in ones[0]}
    return found


def _plain_cases(folder):
    """Cases as a service would send them: with numbers as numbers and moments as moments."""
    for case in pl.read_csv(folder / "new.csv").head(4).to_dicts():
        case["term"] = int(case["term"].split()[0])
        case["price"] = int(case["price"].strip("$").replace(",", ""))
        case["opened"] = datetime.strptime(case["opened"], "%d/%m/%Y %H:%M")
        for name in ("photo", "sound", "clip"):
            case[name] = str(folder / case[name])
        yield case


def _of_other(model, folder):
    kind = type(model).__name__
    if kind in ENCODED:
        cells = items(kind, pl.read_csv(folder / "new.csv").head(6), folder)
        return {"transform": model.transform(cells)}
    match kind:
        case "TableEncoder":
            return {name: model.transform(folder / f"{name}.csv") for name in ("new", "odd")}
        case "MDP":
            return {"values": model.solve().values}
        case "Solution" | "Learned":
            return {"values": model.values, "policy": model.policy}
        case "Recommender":
            return _moments(model.predict_dist(USERS[:20], ITEMS[3:23]))
        case "DynamicLinearModel":
            return _moments(model.forecast(8))
        case "BetaBinomial":
            return _moments(model.predict_dist(7))
        case "GAN":
            return {"sample": model.sample(5, random_state=0)}
        case "MultiResponse":
            beliefs = model.predict_dist(NEW_X)
            return {str(name): belief.mean() for name, belief in beliefs.items()}
        case "Beta" | "Successes" | "Normal" | "StudentT" | "Counts" | "Quantiles" | "Levels":
            return _moments(model)
        case "Categorical":
            return {"chances": model.probabilities}
        case "Costs":
            belief = wu.Categorical([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]], ["good", "bad"])
            return {"costs": wu.decide(belief, model, {"size": [1, 2, 30]}).costs}
    uses = ("predict", "predict_proba", "decision_function", "transform", "score_samples")
    found = {use: getattr(model, use)(NEW_X) for use in uses if hasattr(model, use)}
    if hasattr(model, "kneighbors"):
        found["distances"] = model.kneighbors(NEW_X)[0]
    if hasattr(model, "predict_dist"):
        found |= _moments(model.predict_dist(NEW_X))
    return found


def _moments(belief):
    return {"mean": belief.mean(), "std": belief.std()}


def _flat(values):
    """Of a sparse matrix, the places and the values of what is not zero."""
    if hasattr(values, "tocoo"):
        entries = values.tocsr().sorted_indices().tocoo()
        values = np.concatenate([entries.row, entries.col, entries.data])
    return np.ravel(values).tolist()
