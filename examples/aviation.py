"""An airline's safety budget: forecast each type of incident, then choose among measures.

Everything here is simulated. Ten years are learned from, and the choice is judged on 2,000 others.
"""

import numpy as np

import weighup as wu

# Bird strikes, ground collisions, turbulence, unstable approaches and runway excursions.
RATES, TRENDS = np.array([9, 5, 2.5, 1.2, 0.15]), np.array([0, -0.08, 0.07, 0.03, 0])
# Each type's mean injuries, hours of delay and repairs, and what a unit of each costs.
IMPACTS = np.array([[0.01, 3, 20], [0.1, 6, 60], [1.5, 1, 5], [0.05, 2, 30], [4, 200, 5000]])
PRICES = np.array([150, 8, 1])
MEASURES = {
    "bird control": ([0.5, 0, 0, 0, 0], 150),
    "ramp training": ([0, 0.4, 0, 0, 0], 120),
    "weather radar": ([0, 0, 0.45, 0.1, 0.05], 200),
    "approach training": ([0, 0, 0, 0.5, 0.3], 160),
    "overrun warning": ([0, 0, 0, 0.05, 0.5], 220),
    "seat belt drive": ([0, 0, 0.2, 0, 0], 40),
}
BUDGET, random = 430, np.random.default_rng(0)


def counts(years, traffic):
    return random.poisson(RATES * np.exp(np.outer(years, TRENDS)) * traffic[:, None])


def losses(incidents, impacts):
    """Each incident's impacts vary about their means."""
    return random.gamma(incidents[..., None] + 1e-12, impacts) @ PRICES


years, traffic = np.arange(10.0), np.linspace(0.8, 1.2, 10)
past = counts(years, traffic)
models = [
    wu.PoissonRegression(wu.Normal(0, 0.1), inference="laplace").fit(
        years[:, None], column, exposure=traffic
    )
    for column in past.T
]
draws = np.hstack([m.predict_dist([[10.0]], exposure=1.25).sample(4000, random) for m in models])
seen = random.gamma(past.sum(axis=0)[:, None], IMPACTS) / past.sum(axis=0)[:, None]

effects, costs = ({name: measure[k] for name, measure in MEASURES.items()} for k in (0, 1))
plan = wu.allocate(losses(draws, seen), effects, costs, BUDGET)
print(f"Spend {plan.spent:.0f} of {BUDGET} on {', '.join(plan.chosen)}.")

# The usual rule takes on the commonest incidents first, while the money lasts.
usual, left = [], BUDGET
for name in sorted(MEASURES, key=lambda name: -np.dot(effects[name], past.mean(axis=0))):
    if costs[name] <= left:
        usual, left = [*usual, name], left - costs[name]
future = losses(counts(np.full(2000, 10), np.full(2000, 1.25)), IMPACTS)
ours, rule = (
    (future @ (1 - np.sum([effects[name] for name in chosen], axis=0))).mean()
    for chosen in (plan.chosen, usual)
)
print(f"Loss a year: {ours:.0f}, against {rule:.0f} for the commonest incidents first.")
plan.plot().savefig("aviation.png")
