"""Simulated tables for the speed benchmarks."""

import numpy as np


def columns(rows, count, correlation=0.0, seed=0):
    """Standard normal columns. Each two have this correlation."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, count))
    if correlation:
        X *= np.sqrt(1 - correlation)
        X += np.sqrt(correlation) * random.standard_normal((rows, 1))
    return X


def signal(X, size=2.0, vectors=None, seed=1):
    """X·β for random β, scaled to this standard deviation."""
    shape = X.shape[1] if vectors is None else (X.shape[1], vectors)
    eta = X @ np.random.default_rng(seed).standard_normal(shape)
    return eta * size / eta.std()


def classes(X, count=2, seed=2):
    eta = signal(X, 1.5, vectors=count)
    return (eta + np.random.default_rng(seed).gumbel(size=eta.shape)).argmax(axis=1)
