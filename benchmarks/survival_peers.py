"""The peers of the `survival` benchmark, which run in an environment of their own.

It is given a peer's name, a file of arrays, and a file for its answers and the seconds they took.
"""

import sys
import time

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv


def lifelines_cox(X, duration, ended):
    return CoxPHFitter().fit(pd.DataFrame(X).assign(T=duration, E=ended), "T", "E")


def sksurv_cox(X, duration, ended):
    return CoxPHSurvivalAnalysis(ties="efron", tol=1e-7).fit(X, Surv.from_arrays(ended, duration))


def forest(X, duration, ended):
    model = RandomSurvivalForest(min_samples_leaf=15, n_jobs=-1, random_state=0)
    return model.fit(X, Surv.from_arrays(ended, duration))


def main(name, given, out):
    table = dict(np.load(given))
    start = time.perf_counter()
    model = globals()[name](table["X"], table["duration"], table["ended"])
    if "new" in table:
        curves = model.predict_survival_function(table["new"], return_array=True)
        answer = curves[:, np.searchsorted(model.unique_times_, table["horizons"], "right") - 1]
    else:
        answer = model.params_.to_numpy() if name == "lifelines_cox" else model.coef_
    np.savez(out, answer=answer, seconds=time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
