"""Bayesian logistic regression

The time to a bulk effective sample size of 1,000 for every coefficient, on simulated tables with
standard normal priors. weighup's time is that of `fit`, warm-up and diagnostics included. The peer
is NumPyro's NUTS in float32, with 300 warm-up steps and 1,000 draws of one chain. Its compile time
is not counted, and its time for the draws is scaled to an effective size of exactly 1,000. The two
posterior means must agree within 0.2 standard deviations. The peer has JAX's default threads only.
"""

import statistics

import jax
import numpy as np
from numpyro.infer.hmc import hmc

import weighup as wu
from benchmarks import simulated
from benchmarks.race import HEADER, duration, timed
from weighup.inference.diagnostics import effective_size


def nuts(X, y):
    """A function that runs the compiled sampler, and returns its seconds and its draws."""
    A, signs = jax.numpy.array(np.c_[np.ones(len(X)), X]), jax.numpy.array(1.0 - 2 * y)
    start, step = hmc(lambda b: jax.nn.softplus(signs * (A @ b)).sum() + b @ b / 2)
    first = start(jax.numpy.zeros(A.shape[1]), 300, rng_key=jax.random.key(0))

    def steps(count):
        def scan(state):
            return jax.lax.scan(lambda s, _: (s := step(s), s.z), state, length=count)

        compiled = jax.jit(scan).lower(first).compile()
        return lambda state: timed(lambda: jax.block_until_ready(compiled(state)))

    warm_up, draw = steps(300), steps(1000)

    def run():
        warming, (state, _) = warm_up(first)
        drawing, (_, draws) = draw(state)
        return warming + drawing * 1000 / effective_size(
            np.array(draws, dtype=float)[None]
        ).min(), np.array(draws)

    return run


def row(rows, count, target, rounds):
    X = simulated.columns(rows, count, 0.3)
    y = simulated.classes(X)
    model = wu.LogisticRegression(wu.Normal(np.zeros(count + 1), 1), inference="bayes").fit(X, y)
    peer = nuts(X, y)
    pairs = []
    for _ in range(rounds):
        ours, (theirs, draws) = timed(lambda: model.fit(X, y))[0], peer()
        np.testing.assert_array_less(
            np.abs(model.posterior_.draws.mean(axis=(0, 1)) - draws.mean(axis=0)),
            0.2 * draws.std(axis=0),
        )
        pairs.append((ours, theirs))
    ratio = float(statistics.median(theirs / ours for ours, theirs in pairs))
    ours, theirs = (duration(statistics.median(times)) for times in zip(*pairs, strict=True))
    return [
        f"{rows:,} × {count}",
        ours,
        "NumPyro",
        theirs,
        f"{ratio:.2f}x",
        f"{target}x" + ", missed" * (ratio < target),
    ]


def table():
    yield HEADER
    yield row(1000, 24, 5, 7)
    yield row(50_000, 50, 50, 3)
