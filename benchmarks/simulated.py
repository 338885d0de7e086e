"""Simulated tables for the speed benchmarks."""

import numpy as np
import scipy.sparse


def columns(rows, count, correlation=0.0, seed=0):
    """Standard normal columns. Each two have this correlation."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, count))
    if correlation:
        X *= np.sqrt(1 - correlation)
        X += np.sqrt(correlation) * random.standard_normal((rows, 1))
    return X


def scattered(rows, count, filled):
    """A sparse table, with standard normal numbers in that share of its cells."""
    random = np.random.default_rng(0)
    return scipy.sparse.random_array(
        (rows, count), density=filled, format="csr", rng=random, data_sampler=random.standard_normal
    )


def dummies(rows, categories, levels):
    """A sparse table with a column for every level. Their shares follow Zipf's law."""
    shares = 1 / np.arange(1, levels + 1)
    codes = np.random.default_rng(0).choice(levels, (rows, categories), p=shares / shares.sum())
    places = (codes + levels * np.arange(categories)).ravel().astype(np.int32)
    ends = np.arange(0, len(places) + 1, categories, dtype=np.int32)
    return scipy.sparse.csr_array((np.ones(len(places)), places, ends))


def signal(X, size=2.0, vectors=None, seed=1):
    """X·β for random β, scaled to this standard deviation."""
    shape = X.shape[1] if vectors is None else (X.shape[1], vectors)
    eta = X @ np.random.default_rng(seed).standard_normal(shape)
    return eta * size / eta.std()


def classes(X, count=2, seed=2):
    eta = signal(X, 1.5, vectors=count)
    return (eta + np.random.default_rng(seed).gumbel(size=eta.shape)).argmax(axis=1)
