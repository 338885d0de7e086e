"""Serving a model of `fit --among`. A request brings whole queries, and is decided as one table."""

from weighup.advisor import case_tables
from weighup.advisor.deciding.decider import Decider
from weighup.data.names import find_name
from weighup.dataset.batch import Batch
from weighup.errors import InputError
from weighup.history.join import OtherTables
from weighup.ranking.ranks import Ranker
from weighup.service.bodies import Record
from weighup.service.settings import Settings


class QueryDecider:
    """It keeps nothing between requests, so it refuses whatever would have to be counted."""

    def __init__(self, decider: Decider, settings: Settings) -> None:
        model, costs = decider.model, decider.costs
        assert model.rivals is not None
        self.decider = decider
        self.among = among = model.rivals.among
        self.ranker = Ranker(among, model.outcome, costs)

        alone = f"A model fitted with --among {among!r} decides each request by itself"
        if model.needs_tables:
            raise InputError(f"{alone}, so with --history or --join it needs 'weighup decide'.")
        if settings.explore:
            raise InputError(f"{alone}, and draws no random actions. Leave --explore out.")
        if costs.allowance:
            raise InputError(f"{alone}, so it cannot keep to a [budget]. Use 'weighup decide'.")
        for action, limit in costs.limit_of.items():
            if not limit.is_zero and not find_name(limit.column or "", [among]):
                raise InputError(
                    f"{alone}, so it cannot keep {action!r} to {limit.written}. Write a capacity "
                    f"such as \"3 per {among}\", or use 'weighup decide'."
                )

    def read(self, cases: list[Record]) -> Batch:
        """The cases, with the columns that compare each with its rivals among them."""
        model = self.decider.model
        # The checks of a whole table do not apply to a request.
        described = case_tables.described(model, cases, OtherTables(), allow_shift=True, reading={})
        return model.read(described)

    def decide(self, cases: list[Record], reasons: int) -> list[Record]:
        if not cases:
            return []
        batch = self.read(cases)
        answers, _ = self.decider.decide(batch, reasons)
        return self.ranker.whole(answers, batch.table).to_dicts()
