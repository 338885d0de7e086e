"""What a model's predictions lose on each held-out row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.names import match_labels
from weighup.data.read import open_table
from weighup.decisions.beliefs import predict_dist
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import decide_cases
from weighup.distributions.base import Distribution
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError

LOSSES = ("error", "log_loss", "money")


@dataclass(frozen=True, eq=False)
class Scoring:
    """A loss by name. `labels` are the classes, if there are any.

    "error" is the share of wrong classes, or the squared error. "money" is what each row's
    least-cost action did cost.
    """

    name: str
    y: np.ndarray
    labels: np.ndarray | None
    costs: CaseCosts | None = None

    @classmethod
    def of(cls, name: str | None, y: Any, classes: bool, costs: Any, data: Any) -> "Scoring":
        name = name or ("error" if costs is None else "money")
        if (name == "money") != (costs is not None):
            raise InputError("scoring='money' and costs= go together. Give both, or neither.")
        labels = np.unique(np.asarray(y)) if classes else None
        cases = None
        if costs is not None:
            costs = Costs.of(costs)
            named = None if labels is None else labels.tolist()
            table = (
                open_table(data)
                if hasattr(data, "columns") or isinstance(data, dict | str)
                else None
            )
            unknown = [c for c in costs.columns if table is None or table.find(c) is None]
            target = getattr(y, "name", None) or (
                unknown[0] if len(unknown) == 1 and not classes else None
            )
            if table is not None and len(table) != len(y):
                raise InputError(
                    f"data has {len(table):,} rows, but y has {len(y):,}. Give the same cases."
                )
            cases = CaseCosts.of(costs, table, len(y), target, named)
        return cls(name, np.asarray(y), labels, cases)

    @property
    def title(self) -> str:
        error = "squared error" if self.labels is None else "error rate"
        return {"error": error, "log_loss": "log loss", "money": "cost per case"}[self.name]

    def of_model(self, model: Any, X: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss and the prediction for each of the `rows`, whose features are X."""
        guesses = np.asarray(model.predict(X))
        if self.name == "error":
            return self.of_guesses(guesses, rows), guesses
        return self.of_belief(predict_dist(model, X), rows), guesses

    def of_guesses(self, guesses: np.ndarray, rows: np.ndarray) -> np.ndarray:
        y = self.y[rows].reshape(len(rows), -1)
        guesses = guesses.reshape(len(rows), -1)
        return (np.square(y - guesses) if self.labels is None else y != guesses).mean(axis=1)

    def of_belief(self, belief: Distribution, rows: np.ndarray) -> np.ndarray:
        y = self.y[rows]
        if isinstance(belief, Categorical) and self.labels is not None:
            chances = np.zeros((len(rows), len(self.labels)))  # a fold may have lacked a class
            chances[:, match_labels(belief.labels.tolist(), self.labels.tolist())] = belief.mean()
            belief = Categorical(chances, self.labels)
        if self.costs is None:
            losses = -belief.log_prob(y)
            return losses if self.labels is None else np.minimum(losses, -np.log(2.0**-52))
        cases = self.costs.take(rows).for_share(len(rows) / len(self.y))
        decision = decide_cases(belief, cases, explain=False)
        if cases.costs.quantity:
            (under, over), short = cases.rates(), y - decision.action
            return np.maximum(under * short, -over * short)
        paid = cases.realised(y if self.labels is None else self.labels.searchsorted(y))
        return np.where(decision.choice < 0, np.nan, paid[np.arange(len(y)), decision.choice])


def guesses_of(belief: Distribution) -> np.ndarray:
    """The likeliest class, or the mean."""
    mean = belief.mean()
    return belief.labels[mean.argmax(axis=1)] if isinstance(belief, Categorical) else mean
