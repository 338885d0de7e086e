"""A reservoir on the Nile: forecast the flow, then plan each year's release.

    python reservoir.py [nile.csv]

The file has a year and a flow; without one, statsmodels' copy of Cobb's record (1871 to 1970) is
used. The flow is real. The reservoir and its costs are illustrative. Each year's release is fixed
before that year's flow is known, and the last 60 years are never seen before they are planned.
"""

import sys

import numpy as np
from matplotlib import pyplot

import weighup as wu

if sys.argv[1:]:
    years, flow = wu.read_table(sys.argv[1]).to_numpy().T
else:
    from statsmodels.datasets import nile

    years, flow = nile.load().data.to_numpy().T

CAPACITY, DEMAND, STEP, KNOWN = 600, 950, 20, 40
STORES, RELEASES = np.arange(0, CAPACITY + 1, STEP), np.arange(600, 1201, STEP)


def one_year(stored, release, inflow):
    """What is left, and the cost. Energy that falls short hurts by its square, as does a broken
    promise, and spilled water by its amount."""
    given = np.minimum(release, stored + inflow)
    left = stored + inflow - given
    short, spilled = np.maximum(DEMAND - given, 0), np.maximum(left - CAPACITY, 0)
    return left - spilled, (short**2 + (release - given) ** 2) / 100 + 0.5 * spilled


def present_regime(past):
    """The years since the flow's level most likely shifted, with five or more on either side.

    The Nile's level holds for decades and then shifts. A level that is free to wander follows each
    wet or dry year, and a plan that takes those for the future releases too unevenly.
    """
    splits = range(5, len(past) - 4)
    squares = [k * past[:k].var() + (len(past) - k) * past[k:].var() for k in splits]
    return past[splits[np.argmin(squares)] :]


def planned(stored, past):
    """The best release if coming years are like those of the present regime."""
    recent = present_regime(past)
    spread = recent.std(ddof=1) * np.sqrt(1 + 1 / len(recent))
    forecast = wu.StudentT([recent.mean()], spread, dof=len(recent) - 1)
    inflows = forecast.quantiles((np.arange(40)[None] + 0.5) / 40)[0].clip(0)
    state, action, draw = np.indices((len(STORES), len(RELEASES), 40)).reshape(3, -1)
    left, cost = one_year(STORES[state], RELEASES[action], inflows[draw])
    mdp = wu.MDP.from_log(state, action, (left / STEP).round().astype(int), -cost, discount=0.9)
    return RELEASES[mdp.solve().policy[round(stored / STEP)]]


def operate(rule):
    stored, record = CAPACITY / 2, []
    for year in range(KNOWN, len(flow)):
        stored, cost = one_year(stored, release := rule(stored, flow[:year]), flow[year])
        record.append((release, stored, cost))
    return np.array(record).T


def steady(release):
    return operate(lambda stored, past: release)


plan, fixed = operate(planned), steady(DEMAND)
ours, rule = plan[2].mean(), fixed[2].mean()
hindsight = min(steady(release)[2].mean() for release in RELEASES)
print(f"Cost a year: {ours:.0f} by the plan, and {rule:.0f} by always releasing the demand.")
print(f"The best steady release, which only hindsight could choose, costs {hindsight:.0f}.")

figure, (top, bottom) = pyplot.subplots(2, sharex=True, figsize=(8, 5), layout="constrained")
top.plot(years, flow, color="grey", linewidth=1, label="flow")
for name, record in (("plan", plan), ("steady", fixed)):
    top.plot(years[KNOWN:], record[0], label=f"{name} release")
    bottom.plot(years[KNOWN:], record[1])
top.legend(ncols=3)
top.set_ylabel("10⁸ m³ a year")
bottom.set_ylabel("stored, 10⁸ m³")
figure.savefig("reservoir.png")
