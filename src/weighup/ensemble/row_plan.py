"""A scoring plan for single cases, which scores a few rows one at a time.

A batch's code makes some fifty calls of NumPy and of kernels whatever its size. `RowScorer` makes
one for each row. So reasons, the probing of gaps and an action's many stacks, which all score a few
versions of a case, are several times quicker by it. Its sums are the batch's in another order.
"""

import threading
from dataclasses import dataclass, field, fields

import numpy as np

from weighup.dataset.batch import Embeddings
from weighup.ensemble.row_scorer import RowScorer
from weighup.ensemble.scoring_plan import ScoringPlan

_MOST_ROWS = 100  # more are scored sooner as a batch


@dataclass(frozen=True, eq=False, kw_only=True)
class RowPlan(ScoringPlan):
    #: By the number of inputs, which a plan is first told when it is given some.
    _scorers: dict[int, RowScorer] = field(default_factory=dict)
    _thread: threading.local = field(default_factory=threading.local)

    @classmethod
    def of(cls, plan: ScoringPlan) -> ScoringPlan:
        """The plan itself, if it cannot be laid out for one case."""
        if not RowScorer.suits(plan):
            return plan
        return cls(**{each.name: getattr(plan, each.name) for each in fields(plan)})

    def scorer(self, inputs: int) -> RowScorer:
        if inputs not in self._scorers:
            self._scorers[inputs] = RowScorer(self, inputs)
        return self._scorers[inputs]

    def fold_scores(self, inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
        count, rows = inputs.shape
        if rows > _MOST_ROWS:
            return super().fold_scores(inputs, embeddings)
        if not hasattr(self._thread, "bound"):
            self._thread.bound = self.scorer(count).bound()
        features, scores, score = self._thread.bound
        found = np.empty((*scores.shape, rows))
        for row in range(rows):
            features[:count] = inputs[:, row]
            score()
            found[:, :, row] = scores
        return found

    def changes(
        self, inputs: np.ndarray, embeddings: Embeddings, usual: np.ndarray, owners: np.ndarray
    ) -> np.ndarray:
        columns = owners.max() + 1
        if inputs.shape[1] != 1 or columns >= _MOST_ROWS:
            return super().changes(inputs, embeddings, usual, owners)
        # The case with each column usual in turn, and last as it is.
        is_usual = owners[:, None] == np.arange(columns + 1)
        versions = np.where(is_usual, usual[:, None], inputs)
        scores = self.fold_scores(versions, embeddings).mean(axis=0)
        return (scores[:, :-1] - scores[:, -1:]).T[:, :, None]
