"""Which of some new cases are old enough to test a model on, or to update it with."""

import time
from dataclasses import dataclass

from weighup.advisor.model import Model
from weighup.data.pieces import Pieces
from weighup.dataset.batch import Batch
from weighup.dataset.dataset import Dataset
from weighup.history.ripe_rows import RipeRows
from weighup.history.spool import Spool


@dataclass(frozen=True, eq=False)
class RipeCases:
    """A table that is shorter than the delay has no ripe row by its own last one.

    Either it was written afterwards, or its outcomes are not in. So it is `in_doubt`, and is kept
    whole until its outcomes have been compared with the model's expectation.
    """

    pieces: Pieces
    rows: RipeRows
    in_doubt: bool

    @classmethod
    def of(cls, model: Model, pieces: Pieces, as_of: object, spool: Spool) -> "RipeCases":
        recipe = model.history
        assert recipe is not None
        assert recipe.delay is not None
        rows = RipeRows.of(pieces, recipe, as_of, spool)
        if not rows.none_is_ripe:
            return cls(rows.among(pieces), rows, in_doubt=False)
        is_recent = recipe.case_scale.dated and rows.end > recipe.delay.cutoff(time.time())
        if rows.is_stated or is_recent:
            raise rows.refusal()
        return cls(pieces, rows, in_doubt=True)

    def settled(self, model: Model, dataset: Dataset, batch: Batch) -> list[str]:
        """Sentences on the rows that are left out. Refuses a table in doubt that looks unripe."""
        labelled = dataset.labelled_rows
        if not self.in_doubt or not len(labelled):
            return self.rows.notes()
        if model.roles.action:  # the model's belief is for no one action
            raise self.rows.refusal()
        weight = dataset.weight[labelled]
        counts = weight * weight.sum() / (weight @ weight)
        if dataset.outcome.shortfall(dataset.y[labelled], counts, model.believe(batch)[labelled]):
            raise self.rows.refusal()
        return [
            f"{self.rows.name} spans less than an outcome takes to be known. Its outcomes are no "
            "fewer than expected, so they are taken to have been recorded later. To be sure, say "
            "when with --as-of."
        ]
