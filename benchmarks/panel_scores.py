"""What weighup and each peer save on the panel's test rows, and the table of it."""

import time

import numpy as np

import weighup as wu
from benchmarks import panel, panel_peers

PEERS = list(panel_peers.PEERS)


class ClassTrial:
    """One split of a table of classes. An action is a row of the cost `matrix`."""

    def __init__(self, task, train, test):
        labels = sorted(train[task.target].unique().tolist())
        self.costs = task.class_costs(labels)
        self.matrix = np.array([[row[label] for label in labels] for row in self.costs.values()])
        self.truth = np.searchsorted(labels, test[task.target])
        past = np.searchsorted(labels, train[task.target])
        self.constant = self.matrix[:, past].mean(axis=1).argmin()

    def cost(self, actions):
        return self.matrix[actions, self.truth].mean()

    def peer_actions(self, chances):
        return (chances @ self.matrix.T).argmin(axis=1)

    def own_actions(self, decided):
        places = {name: place for place, name in enumerate(self.costs)}
        return [places.get(name, self.constant) for name in decided["action"]]

    def coverage(self, decided):
        return np.nan


class QuantityTrial:
    """One split of a table of numbers. An action is a quantity."""

    costs = panel.QUANTITY_COSTS

    def __init__(self, task, train, test):
        self.truth = test[task.target].to_numpy()
        self.constant = train[task.target].quantile(panel.QUANTILE)

    def cost(self, quantities):
        miss = self.truth - quantities
        return np.maximum(panel.QUANTILE * miss, (panel.QUANTILE - 1) * miss).mean()

    def peer_actions(self, quantities):
        return quantities

    def own_actions(self, decided):
        return decided["action"].fillna(self.constant).to_numpy()

    def coverage(self, decided):
        """The percentage of the outcomes inside the 90% interval. One that is withheld misses."""
        low, high = decided["low"].to_numpy(), decided["high"].to_numpy()
        return 100 * np.mean((low <= self.truth) & (self.truth <= high))


def results(task, seed, kind):
    """Each contender's saving and seconds on one split, and more of weighup's."""
    train, test = task.split(seed)
    trial = kind(task, train, test)

    def saving(actions):
        return 100 * (1 - trial.cost(actions) / trial.cost(trial.constant))

    def decisions(**options):
        keep = task.person or ()
        advisor = wu.fit(train, task.target, trial.costs, keep=keep, progress=False, **options)
        return advisor, advisor.decide(test.drop(columns=task.target), reasons=0)

    start = time.process_time()
    advisor, decided = decisions()
    found = {"weighup seconds": time.process_time() - start, "held": trial.coverage(decided)}
    found["weighup"] = saving(trial.own_actions(decided))
    found["dated"] = advisor.summary.time is not None
    undated = decisions(time="none")[1] if found["dated"] else decided
    found["undated"] = saving(trial.own_actions(undated))
    for peer in PEERS:
        answers, found[f"{peer} seconds"] = panel_peers.answers(peer, task, seed)
        found[peer] = saving(trial.peer_actions(answers))
    return found


def averaged(splits):
    return {key: np.mean([each[key] for each in splits]) for key in splits[0]}


def cells(found, error=""):
    row = [f"{found[name]:.1f}%" for name in ("weighup", *PEERS)]
    row.append(f"{found['weighup'] - found['AutoGluon']:+.1f}{error}")
    row.append(f"{found['undated'] - found['AutoGluon']:+.1f}" if found["dated"] else "")
    return row if np.isnan(found["held"]) else [*row, f"{found['held']:.1f}%"]


def table(tasks, kind):
    """The rows of each half, with their mean and its standard error over the tables."""
    header = ["table", "weighup", *PEERS, "lead over AutoGluon", "with `--time none`"]
    header += ["90% interval held"] if kind is QuantityTrial else []
    yield header
    results(tasks[0], 0, kind)  # so that no table's time includes loading the kernels
    everything = []
    for title, half in (("reported half", panel.REPORTED), ("tuning half", panel.TUNING)):
        means = []
        for task in (task for task in tasks if task in half):
            means.append(averaged([results(task, seed, kind) for seed in range(panel.SPLITS)]))
            yield [task.title, *cells(means[-1])]
        leads = [each["weighup"] - each["AutoGluon"] for each in means]
        error = f" ± {np.std(leads, ddof=1) / np.sqrt(len(leads)):.1f}"
        row = [f"mean of the {title}", *cells(averaged(means), error)]
        yield [f"**{cell}**" if cell else "" for cell in row]
        everything += means
    seconds = [f"{averaged(everything)[f'{name} seconds']:.1f} s" for name in ("weighup", *PEERS)]
    yield ["processor time for a split", *seconds, *[""] * (len(header) - 4)]
