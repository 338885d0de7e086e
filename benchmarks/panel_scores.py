"""What weighup and each peer save on the panel's test rows, and the table of it."""

import numpy as np

from benchmarks import panel, panel_peers

PEERS = list(panel_peers.PEERS)


def costs_of(task, train):
    if task in panel.QUANTITIES:
        return panel.QUANTITY_COSTS
    return task.class_costs(sorted(train[task.target].unique().tolist()))


def class_saving(task, train, test, chances):
    """The share of the best constant action's cost that is saved by acting on these chances."""
    costs = costs_of(task, train)
    labels = sorted(train[task.target].unique())
    matrix = np.array([[costs[action][label] for label in labels] for action in costs])
    past, truth = (np.searchsorted(labels, part[task.target]) for part in (train, test))
    constant = matrix[:, past].mean(axis=1).argmin()
    actions = (chances @ matrix.T).argmin(axis=1)
    return 100 * (1 - matrix[actions, truth].mean() / matrix[constant, truth].mean())


def quantity_saving(task, train, test, quantities):
    """The share of the best constant quantity's cost that is saved by these quantities."""
    truth = test[task.target].to_numpy()

    def cost(quantity):
        miss = truth - quantity
        return np.maximum(panel.QUANTILE * miss, (panel.QUANTILE - 1) * miss).mean()

    return 100 * (1 - cost(quantities) / cost(train[task.target].quantile(panel.QUANTILE)))
