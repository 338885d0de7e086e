"""Kidney function against age: is a donor of 55 fit enough?

    python kidney.py [kidney.csv]

The file has an age and then a score, as in Efron and Hastie's data. Without one, they are
simulated. The threshold and the costs are illustrative.
"""

import sys

import numpy as np
from matplotlib import pyplot

import weighup as wu

if sys.argv[1:]:
    age, score = wu.read_table(sys.argv[1]).to_numpy().T
else:
    print("These volunteers are simulated.")
    random = np.random.default_rng(0)
    age = random.uniform(18, 85, 157)
    score = 2.9 - 0.08 * age + random.normal(0, 1.8, 157)

model = wu.LinearRegression(inference="bayes").fit(age[:, None], score)
costs = {"accept": "10 * (score < -4)", "decline": 1}
print("For a donor of 55:", wu.decide(model.predict_dist([[55.0]]), costs).action[0])

ages = np.linspace(18, 88, 50)
belief = model.predict_dist(ages[:, None])
figure, axes = pyplot.subplots(layout="constrained")
axes.fill_between(ages, *belief.interval(0.9), alpha=0.2, label="90% of people")
axes.plot(ages, belief.mean())
axes.plot(age, score, ".", color="grey")
axes.set(xlabel="age", ylabel="kidney score")
axes.legend()
figure.savefig("kidney.png")
