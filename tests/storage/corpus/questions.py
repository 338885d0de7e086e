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


def answers(model, path):
    """Every answer of the model at `path`, by the question's name. The tables lie beside it.

    An advisor named `loans-best` is asked about `loans.csv` if there is one, and else about
    `new.csv` and `odd.csv`.
    """
    folder, subject = path.parent, path.stem.split("-")[0]
    if isinstance(model, wu.Advisor) and (folder / f"{subject}.csv").exists():
        return _of_subject(model, folder, subject)
    if isinstance(model, wu.Advisor):
        return _of_advisor(model, folder)
    if type(model).__name__ in _TABLES_OF:
        return _TABLES_OF[type(model).__name__](model)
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

    found["decide_one"] = _table([advisor.decide_one(case) for case in _plain_cases(folder)])
    return found


def other_tables(folder):
    """What an advisor of payments needs beside its cases."""
    joined = [folder / "cards.csv", folder / "complaints.csv"]
    return {"past": folder / "earlier_payments.csv", "join": joined}


def _of_subject(advisor, folder, subject):
    path = folder / f"{subject}.csv"
    others = other_tables(folder) if subject == "payments" else {}
    found = {
        "predict": _plain(advisor.predict(path, allow_shift=True, **others)),
        "decide": _plain(advisor.decide(path, allow_shift=True, **others)),
    }
    if others:
        found["derive"] = _plain(advisor.derive(path, **others))
    if subject == "loans":
        running = advisor.looking_ahead(within=6, elapsed="months")
        found["predict running"] = _plain(running.predict(path, allow_shift=True))
    if effects := advisor.average_effects:
        found["effects"] = {name: [own.low, own.value, own.high] for name, own in effects.items()}

    # Rivals are decided together, and files are named from their table's folder.
    if subject not in ("searches", "exhibits"):
        past = advisor.load_past(**others) if others else None
        cases = pl.read_csv(path, try_parse_dates=True).head(6).to_dicts()
        found["decide_one"] = _table([advisor.decide_one(case, past=past) for case in cases])
    return found


def _of_forecaster(forecaster):
    table = forecaster.forecast().table.select("store", "day", "mean", "action")
    return {"forecast": _plain(table)}


def _of_link_predictor(model):
    pairs = [(f"n{k}", f"n{(7 * k + 3) % 90}") for k in range(60)]
    likeliest = model.top(10).table.select(pl.selectors.float())
    return {"values": {"chances": _flat(model.predict_proba(pairs))}, "top": _plain(likeliest)}


def _of_transducer(model):
    words = ["cecato", "xilo", "macixe", "tolamica", "cu"]
    candidates = [each for word in words for each in model.candidates(word, 2)]
    return {
        "predict": {"targets": [" ".join(target) for target in model.predict(words)]},
        "candidates": {"chances": [chance for _, chance in candidates]},
    }


#: The models that answer with tables, and how each is asked.
_TABLES_OF = {
    "Forecaster": _of_forecaster,
    "LinkPredictor": _of_link_predictor,
    "Transducer": _of_transducer,
}


def _table(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def _plain(frame):
    return frame.with_columns(pl.selectors.temporal().cast(pl.String)).to_dict(as_series=False)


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
        case "CoxRegression":
            curves = model.predict_dist(NEW_X).survival([1, 3, 6])
            return {"predict": model.predict(NEW_X), "survival": curves}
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
