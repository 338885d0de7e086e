"""A monitored device: the surprise in its temperature decides whether to stop it.

The readings are simulated. They follow the day and wander, and a fault makes them climb. Costs are
illustrative. The rival stops at a fixed temperature, the best one on the same past shifts.
"""

import numpy as np
from matplotlib import pyplot

import weighup as wu

HOURS, WATCHED, random = 24 * 8, 4, np.random.default_rng(0)
COSTS = {"carry on": {"sound": 0, "faulty": 20}, "stop": 3}


def shift():
    """Eight days of readings, and whether a fault set in over the last few hours."""
    hours, faulty = np.arange(HOURS), random.random() < 0.15
    usual = (
        60
        + 6 * np.sin(2 * np.pi * hours / 24 + random.uniform(0, 6.3))
        + random.normal(0, 0.3, HOURS).cumsum()
    )
    climb = faulty * random.uniform(0.4, 1.2) * np.maximum(hours - (HOURS - WATCHED - 1), 0)
    return usual + climb + random.normal(0, 0.3, HOURS), "faulty" if faulty else "sound"


def surprises(readings):
    """The last hours' errors, each in standard deviations of its own one-step forecast."""
    model = wu.DynamicLinearModel(seasons={24: 1}).fit(readings[:-WATCHED])
    forecast = model.update(readings[-WATCHED:]).one_step_
    return (readings[-WATCHED:] - forecast.mean()) / forecast.std()


def paid(stopped, states):
    return np.where(stopped, 3, 20 * (states == "faulty")).mean()


readings, states = map(np.array, zip(*(shift() for _ in range(600)), strict=True))
odd, past, new = np.array([*map(surprises, readings)]), slice(300), slice(300, None)
model = wu.LogisticRegression("ridge").fit(odd[past], states[past])
stopped = wu.decide(model.predict_dist(odd[new]), COSTS).action == "stop"
limit = min(np.arange(50, 90), key=lambda limit: paid(readings[past, -1] > limit, states[past]))
ours, rule = paid(stopped, states[new]), paid(readings[new, -1] > limit, states[new])
print(
    f"Cost a shift: {ours:.2f} by surprise, against {rule:.2f} for stopping above {limit} degrees."
)

example = readings[new][stopped & (states[new] == "faulty")][0]
forecast = wu.DynamicLinearModel(seasons={24: 1}).fit(example[:-WATCHED]).forecast(WATCHED)
figure, axes = pyplot.subplots(figsize=(8, 3.5), layout="constrained")
axes.plot(
    np.arange(HOURS)[-60:], example[-60:], ".-", color="grey", label="a device that was stopped"
)
axes.fill_between(np.arange(HOURS)[-WATCHED:], *forecast.interval(0.9), alpha=0.4, label="forecast")
axes.set(xlabel="hour", ylabel="degrees")
axes.legend()
figure.savefig("device.png")
