"""statsforecast's forecasts of some series. This script runs in that library's own environment.

    python forecast_peers.py PAST.npz FORECASTS.npz

PAST holds the series end to end (`values`, `lengths`), the `horizon` and the `season`, and whether
they are `counts`. FORECASTS gets arrays of series by steps, named for a model and what they hold.
Without FORECASTS, it times AutoETS.
"""

import sys
import time
import warnings

import numpy as np
from statsforecast import models

#: The ends of the 90% interval, and the upper end of the 60% one, which is the 0.8 quantile.
PARTS = {"mean": "mean", "low": "lo-90", "high": "hi-90", "order": "hi-60"}


def with_intervals(name, model, series, horizon):
    """A series that the model refuses, as too short, gets the naive forecast."""
    start = time.process_time()
    forecasts = []
    for values in series:
        try:
            forecast = model.forecast(y=values, h=horizon, level=[60, 90])
        except Exception:
            forecast = models.Naive().forecast(y=values, h=horizon, level=[60, 90])
        forecasts.append(forecast)
    found = {
        f"{name} {part}": np.array([np.asarray(each[key]) for each in forecasts])
        for part, key in PARTS.items()
    }
    return found | {f"{name} seconds": time.process_time() - start}


def main(source, destination):
    warnings.simplefilter("ignore")
    past = np.load(source)
    series = np.split(past["values"], np.cumsum(past["lengths"])[:-1])
    horizon, season = int(past["horizon"]), int(past["season"])
    found = with_intervals("AutoETS", models.AutoETS(season), series, horizon)
    found |= with_intervals("AutoTheta", models.AutoTheta(season), series, horizon)
    if past["counts"]:
        sparse = {
            "Croston": models.CrostonClassic(),
            "SBA": models.CrostonSBA(),
            "TSB": models.TSB(0.1, 0.1),
            "ADIDA": models.ADIDA(),
        }
        for name, model in sparse.items():
            means = [model.forecast(y=values, h=horizon)["mean"] for values in series]
            found[f"{name} mean"] = np.array(means)
    np.savez(destination, **found)


def time_auto_ets(source):
    """Print the seconds that AutoETS takes through `StatsForecast`, with 90% intervals."""
    import pandas as pd
    from statsforecast import StatsForecast

    warnings.simplefilter("ignore")
    past = np.load(source)
    lengths = past["lengths"]
    series = np.arange(len(lengths)).repeat(lengths)
    periods = np.concatenate([np.arange(length) for length in lengths])
    table = pd.DataFrame({"unique_id": series, "ds": periods, "y": past["values"]})
    model = models.AutoETS(int(past["season"]))
    runner = StatsForecast([model], freq=1, n_jobs=-1, fallback_model=models.Naive())
    start = time.perf_counter()
    runner.forecast(df=table, h=int(past["horizon"]), level=[90])
    print(time.perf_counter() - start)


if __name__ == "__main__":
    (main if len(sys.argv) > 2 else time_auto_ets)(*sys.argv[1:])
