"""Bias and variance of nearest neighbours on a simulated curve, and what more rows would bring."""

import numpy as np
from matplotlib import pyplot

import weighup as wu


def truth(X):
    return np.sin(2 * X[:, 0])


X = np.linspace(0, 6, 150)[:, None]
sizes = [1, 2, 3, 5, 9, 15, 25, 40, 60]
parts = wu.bias_variance(
    wu.KNeighborsRegressor(), X, truth=truth, noise=0.5, param_name="n_neighbors", param_range=sizes
)
print(parts)

y = truth(X) + np.random.default_rng(0).normal(0, 0.5, 150)
figure, (left, middle, right) = pyplot.subplots(1, 3, figsize=(13, 4), layout="constrained")
parts.plot(left)
wu.learning_curve(wu.KNeighborsRegressor(), X, y).plot(middle)
points, above = np.c_[X, y], np.where(y > truth(X), "above", "below")
wu.plot_boundary(wu.KNeighborsClassifier("auto").fit(points, above), points, above, ax=right)
figure.savefig("bias_and_variance.png")
