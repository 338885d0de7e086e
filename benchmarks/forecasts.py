"""Forecasts of many series

Each set's last periods are held out, and every method orders for each of them, at a cost of 4 for a
unit short and 1 for a unit over. weighup gets the long table and its defaults, which were chosen on
earlier origins. The peers are statsforecast's AutoETS and AutoTheta, their mean, and for counts
Croston, SBA, TSB and ADIDA with Poisson or normal errors; and the 0.8 quantile of the last 6, 12,
24 or 48 values, or of the last 4 or 8 in a season. Each peer's orders are rounded if that helps
it, and the best peer is chosen in hindsight. M3 has no dates here, so its series are dated to end
together. online_retail is each product's sales without returns, 12 trading days or 4 weeks ahead.

The targets are a cost 3% below the best peer's on average, on no set over 2% above it, and
intervals that hold 87% to 93% at each step. Of M3's four parts the smallest misses the second,
and several sets miss the third at some steps. All of a set's series share one origin's luck.

MASE is that of the median. "Held" is the share of values within the 90% intervals, at the steps
where it is least and most. An interval of whole units must hold more than 90%, so for counts the
figure in brackets gives each end's own value only the share of its chance that lies within the 90%.

statsforecast gets an environment of its own: `python -m venv .benchmark_cache/venv`, and with its
pip `install statsforecast==2.1.1`. `WEIGHUP_PEER_PYTHON` names another interpreter. Its forecasts
take eleven minutes, and are kept in .benchmark_cache.

Published MASE, from the fev benchmark: 0.831 for TiRex on M3 monthly, 0.755 for TimesFM-2.0 on
hospital, and 0.839 for TiRex on carparts, where a forecast of 0 scores 0.796. On M4 hourly the
competition's best entry has 0.801, and its winner 0.893.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
from scipy import stats

import weighup as wu
from benchmarks.forecast_sets import SETS

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".benchmark_cache"
PEER_PYTHON = os.environ.get("WEIGHUP_PEER_PYTHON", CACHE / "venv" / "bin" / "python")
PEER_SCRIPT = Path(__file__).with_name("forecast_peers.py")
COSTS = {"quantity": {"under": 4, "over": 1}}


def series_of(table):
    return [
        np.array(own) for own in table.group_by("series", maintain_order=True).agg("value")["value"]
    ]


def saved_past(name, data, series):
    CACHE.mkdir(exist_ok=True)
    path = CACHE / f"{name.replace(' ', '_')}.past.npz"
    shape = {"horizon": data.horizon, "season": data.season, "counts": data.counts}
    np.savez(path, values=np.concatenate(series), lengths=[*map(len, series)], **shape)
    return path


def peer_forecasts(name, data, series):
    path = CACHE / f"{name.replace(' ', '_')}.peers.npz"
    if not path.exists():
        subprocess.run([PEER_PYTHON, PEER_SCRIPT, saved_past(name, data, series), path], check=True)
    return np.load(path)


def peer_orders(data, series, found):
    orders = {name: found[f"{name} order"] for name in ("AutoETS", "AutoTheta")}
    orders["their mean"] = (orders["AutoETS"] + orders["AutoTheta"]) / 2
    for name in ("Croston", "SBA", "TSB", "ADIDA") if data.counts else ():
        mean = np.nan_to_num(found[f"{name} mean"]).clip(0)
        spread = np.array([[values[-48:].std()] for values in series])
        orders[f"{name}, Poisson"] = stats.poisson.ppf(0.8, mean)
        orders[f"{name}, normal"] = mean + stats.norm.ppf(0.8) * spread
    for count in (6, 12, 24, 48):
        recent = [[np.quantile(values[-count:], 0.8)] for values in series]
        orders[f"quantile of the last {count}"] = np.repeat(recent, data.horizon, axis=1)
    for count in (4, 8) if data.season > 1 else ():
        cycles = [seasonal_quantiles(values, data.season, count) for values in series]
        orders[f"quantile of {count} seasons"] = np.array(
            [np.resize(c, data.horizon) for c in cycles]
        )
    return orders


def seasonal_quantiles(values, season, count):
    count = min(count, len(values) // season)
    if not count:
        return np.quantile(values, [0.8])
    return np.quantile(values[-count * season :].reshape(count, season), 0.8, axis=0)


def cost(orders, actual):
    return np.maximum(4 * (actual - orders), orders - actual).mean()


def mase(forecasts, actual, series, season):
    """Series whose past never changed from one season to the next have none."""
    scales = np.array(
        [np.abs(y[season:] - y[:-season]).mean() if len(y) > season else 0 for y in series]
    )
    return np.mean(np.abs(forecasts - actual).mean(axis=1)[scales > 0] / scales[scales > 0])


def span(held):
    return f"{held.mean(axis=0).min():.0%} to {held.mean(axis=0).max():.0%}"


def held_in_part(belief, actual):
    below, up_to = (
        belief.cdf(y).reshape(actual.shape) for y in (actual.ravel() - 1, actual.ravel())
    )
    within = up_to.clip(0.05, 0.95) - below.clip(0.05, 0.95)
    return within / np.maximum(up_to - below, 1e-12)


def table(names=SETS):
    yield [
        "set",
        "series",
        "cost",
        "best peer",
        "its cost",
        "difference",
        "MASE",
        "AutoETS",
        "AutoTheta",
        "held",
    ]
    for name in names:
        data = SETS[name]()
        past, held_out = data.split()
        series, actual = series_of(past), np.array(series_of(held_out))
        found = peer_forecasts(name, data, series)
        peers = {
            peer: min(cost(own, actual) for own in (orders.clip(0), orders.clip(0).round()))
            for peer, orders in peer_orders(data, series, found).items()
        }
        best = min((peer for peer in peers if np.isfinite(peers[peer])), key=peers.get)

        result = wu.forecast(past, "value", "time", data.horizon, COSTS, by="series")
        order = np.argsort(result.table["series"].to_numpy(), kind="stable")
        assert result.table[order]["series", "time"].equals(held_out["series", "time"])
        ours = {
            column: result.table[column].to_numpy()[order].reshape(actual.shape)
            for column in ("action", "median", "low", "high")
        }
        held = span((ours["low"] <= actual) & (actual <= ours["high"]))
        if data.counts:
            held += f" ({span(held_in_part(result.belief[order], actual))})"
        errors = [
            f"{mase(forecasts, actual, series, data.season):.3f}"
            for forecasts in (ours["median"], found["AutoETS mean"], found["AutoTheta mean"])
        ]
        our_cost = cost(ours["action"], actual)
        difference = f"{our_cost / peers[best] - 1:+.1%}"
        yield [
            name,
            f"{len(series):,}",
            f"{our_cost:.4g}",
            best,
            f"{peers[best]:.4g}",
            difference,
            *errors,
            held,
        ]
