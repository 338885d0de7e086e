"""EconML's answers on the tables of `benchmarks.effects`, which are computed once and kept.

    python -m venv peers && peers/bin/pip install econml pandas
    peers/bin/python benchmarks/effect_peers.py FOLDER

It imports nothing of weighup. Each learner has EconML's defaults where it has any, and else
scikit-learn's histogram boosting.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
ACIC_INSTANCES = (1, 2, 3, 4, 5)
MAILINGS = ["No E-Mail", "Mens E-Mail", "Womens E-Mail"]


def acic(instance):
    """The log, with the action `z` and the outcome `y`, and each case's true effect."""
    truth = pd.read_csv(DATA / "acic2016" / "outcomes.csv.gz").query(f"instance == {instance}")
    log = pd.read_csv(DATA / "acic2016" / "x.csv.gz").iloc[truth["row"]].reset_index(drop=True)
    log["z"] = truth["z"].to_numpy()
    log["y"] = np.where(truth["z"] == 1, truth["y1"], truth["y0"])
    return log, (truth["mu1"] - truth["mu0"]).to_numpy()


def hillstrom():
    """Two random halves, without the columns that come after the mailing."""
    table = pd.read_csv(DATA / "hillstrom" / "hillstrom.csv.gz")
    table = table.drop(columns=["visit", "conversion"])
    is_first = np.random.default_rng(0).random(len(table)) < 0.5
    return table[is_first], table[~is_first]


def learners():
    from econml.dml import CausalForestDML
    from econml.dr import DRLearner
    from econml.metalearners import XLearner
    from sklearn.ensemble import HistGradientBoostingRegressor as Boosting
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    def boosting():
        return Boosting(early_stopping=True, random_state=0)

    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return {
        "causal forest": CausalForestDML(discrete_treatment=True, random_state=0),
        "X-learner": XLearner(models=boosting(), propensity_model=logistic),
        "DR-learner": DRLearner(
            model_propensity=logistic,
            model_regression=boosting(),
            model_final=boosting(),
            min_propensity=0.05,
            random_state=0,
        ),
    }


def keep_answers(path, y, action, X, new):
    """Each learner's effects of the actions after the first on the `new` rows, and its CPU time."""
    if path.exists():
        return
    answers = {}
    for name, learner in learners().items():
        start = time.process_time()
        learner.fit(y, action, X=X)
        effects = [learner.effect(new, T0=0, T1=k) for k in range(1, action.max() + 1)]
        answers[name] = np.column_stack(effects)
        answers[f"{name} seconds"] = time.process_time() - start
        print(path.name, name, f"{answers[f'{name} seconds']:.1f} s", flush=True)
    np.savez(path, **answers)


def main(folder):
    from joblib import parallel_config

    folder.mkdir(parents=True, exist_ok=True)
    with parallel_config("sequential"):  # so that this process's clock has all the work
        for instance in ACIC_INSTANCES:
            log, _ = acic(instance)
            X = pd.get_dummies(log.drop(columns=["z", "y"])).to_numpy(float)
            keep_answers(folder / f"acic{instance}.npz", log["y"], log["z"].to_numpy(), X, X)
        first, second = hillstrom()
        X = pd.get_dummies(pd.concat([first, second]).drop(columns=["segment", "spend"]))
        X, new = np.split(X.to_numpy(float), [len(first)])
        action = first["segment"].map(MAILINGS.index).to_numpy()
        keep_answers(folder / "hillstrom.npz", first["spend"].to_numpy(), action, X, new)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
