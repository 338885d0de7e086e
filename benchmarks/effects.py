"""The effects of an action, beside EconML

EconML's answers are computed once by `benchmarks/effect_peers.py`, which says how, and are read
from the folder in `WEIGHUP_EFFECT_PEERS`. The causal forest has EconML's defaults, and the X- and
DR-learners use scikit-learn's histogram boosting, with a logistic propensity. Times are CPU seconds
of one run on one thread. weighup's includes reading the raw table and the held-out test with its
intervals, and the peers' do not.

ACIC 2016 (Dorie and others) has real covariates and simulated outcomes, and five of its instances
are used. Its figure is the root mean square error of each case's effect. Hillstrom's mailing is cut
in two at random. The policies are learned on one half, with a margin of 30%, and their figure is
the profit per customer on the other, by inverse propensities. Its standard error is about 0.05,
so it cannot rank the methods. The interval is the one that weighup quoted from the first half.
"""

import os
import time
from pathlib import Path

import numpy as np

import weighup as wu
from benchmarks.effect_peers import ACIC_INSTANCES, MAILINGS, acic, hillstrom

PEERS = ["causal forest", "X-learner", "DR-learner"]
MARGIN = 0.3


def kept(name):
    return np.load(Path(os.environ["WEIGHUP_EFFECT_PEERS"]) / f"{name}.npz")


def timed_fit(*arguments, **options):
    start = time.process_time()
    advisor = wu.fit(*arguments, progress=False, **options)
    return advisor, time.process_time() - start


def of_acic(instance):
    """Each method's error, and its time."""
    log, true = acic(instance)
    advisor, seconds = timed_fit(log, "y", action="z")
    means, answers = advisor.predict_dist(log).mean(), kept(f"acic{instance}")
    effects = [means[:, 1] - means[:, 0], *(answers[name][:, 0] for name in PEERS)]
    errors = [np.sqrt(np.mean((effect - true) ** 2)) for effect in effects]
    return errors, [seconds, *(answers[f"{name} seconds"] for name in PEERS)]


def of_hillstrom(postage):
    """Each method's profit, its time, and a remark on weighup's quote."""
    first, second = hillstrom()
    prices = np.array([0, postage, postage])
    costs = {
        name: f"{price} - {MARGIN} * spend" for name, price in zip(MAILINGS, prices, strict=True)
    }
    advisor, seconds = timed_fit(first, "spend", costs, action="segment")
    answers = kept("hillstrom")
    choices = [advisor.advise(second, reasons=0).decision.choice]
    for name in PEERS:
        choices.append((MARGIN * np.pad(answers[name], ((0, 0), (1, 0))) - prices).argmax(axis=1))

    taken = second["segment"].map(MAILINGS.index).to_numpy()
    weighted = MARGIN * second["spend"].to_numpy() / (np.bincount(taken) / len(taken))[taken]

    def profit(choice):
        return np.mean((choice == taken) * weighted - prices[choice])

    quoted = advisor.summary.assessment
    as_done = np.mean(MARGIN * second["spend"].to_numpy() - prices[taken])
    over = quoted.saving_over_current
    remark = (
        f"over what was done {profit(choices[0]) - as_done:.3f}, quoted {over.low:.3f} to "
        f"{over.high:.3f}; over the best constant "
        f"{profit(choices[0]) - profit(MAILINGS.index(quoted.best_constant)):.3f}, quoted "
        f"{quoted.saving_per_case.low:.3f} to {quoted.saving_per_case.high:.3f}"
    )
    times = [seconds, *(answers[f"{name} seconds"] for name in PEERS)]
    return [profit(choice) for choice in choices], times, remark


def cells(figures, seconds):
    return [f"{each:.3f} in {own:.1f} s" for each, own in zip(figures, seconds, strict=True)]


def table():
    yield ["table", "weighup", *PEERS, "remark"]
    timed_fit(acic(1)[0].head(1000), "y", action="z")  # loads the kernels
    results = [of_acic(instance) for instance in ACIC_INSTANCES]
    for instance, result in zip(ACIC_INSTANCES, results, strict=True):
        yield [f"ACIC {instance}, error", *cells(*result), ""]
    errors, seconds = np.mean(results, axis=0)
    remark = (
        f"{1 - errors[0] / errors[1:].min():.0%} below the best peer, and "
        f"{seconds[1] / seconds[0]:.1f}x as fast as the forest"
    )
    yield ["ACIC, mean", *cells(errors, seconds), remark]
    for postage in (0.05, 0.1, 0.2):
        profits, seconds, remark = of_hillstrom(postage)
        yield [f"Hillstrom at {postage} an e-mail, profit", *cells(profits, seconds), remark]
