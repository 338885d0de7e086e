"""Dose and response from 20 animals, where only Bayes sees how skewed the answer is.

The counts are the bioassay of Racine and others (1986).
"""

import numpy as np
from matplotlib import pyplot

import weighup as wu

dose, deaths = np.array([[-0.86], [-0.30], [-0.05], [0.73]]), np.array([0, 1, 3, 5])
model = wu.LogisticRegression(inference="bayes", random_state=0).fit(dose, deaths, trials=5)
intercept, slope = model.posterior_.draws.reshape(-1, 2).T
doses = np.linspace(-1, 1, 81)
risk = model.predict_proba(doses[:, None])[:, 1]
print(
    "Half die at a log dose of {:.2f} to {:.2f}.".format(
        *np.quantile(-intercept / slope, [0.05, 0.95])
    )
)
print(f"The highest log dose with a risk under 5% is {doses[risk < 0.05].max():.2f}.")

figure, axes = pyplot.subplots(layout="constrained")
curves = 1 / (1 + np.exp(-intercept[:, None] - slope[:, None] * doses))
axes.fill_between(doses, *np.quantile(curves, [0.05, 0.95], axis=0), alpha=0.2)
axes.plot(doses, risk)
axes.plot(dose, deaths / 5, "ko")
axes.set(xlabel="log dose", ylabel="chance of death, with a 90% band")
figure.savefig("dose_response.png")
