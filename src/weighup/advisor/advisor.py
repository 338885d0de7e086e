"""The facade of the main job. The work is done below it, and nothing there imports it."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import polars as pl

from weighup.advisor import case_tables, sentences
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.deciding.streaming import StreamOptions, decide_in_parts, predict_in_parts
from weighup.advisor.deciding.tally import Tally
from weighup.advisor.evaluate import evaluate
from weighup.advisor.model import Model
from weighup.advisor.new_cases import NewCaseOptions
from weighup.advisor.policy import Policy, looking_ahead
from weighup.advisor.summary import Summary
from weighup.assessment.assessment import Assessment
from weighup.assessment.intervals import Interval
from weighup.data.database_table import DatabaseTable
from weighup.data.files import FilePath, check_destination
from weighup.data.frames import like
from weighup.data.write import stacked, write_parts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import Decision
from weighup.distributions.base import Distribution
from weighup.features.columns.base import Column
from weighup.flags import for_caller
from weighup.history.join import OtherTables
from weighup.outcomes.base import Outcome, Span
from weighup.ranking.ranks import Ranker

if TYPE_CHECKING:
    from weighup.advisor.deciding.single_case import SingleCaseDecider
    from weighup.history.running import RunningHistory


@dataclass(frozen=True, eq=False)
class Advice:
    """`decide`'s table, and the decision behind it, which knows what more capacity is worth."""

    table: Any
    decision: Decision


@dataclass(frozen=True, eq=False, repr=False)
class Advisor:
    """Made by `weighup.fit`: a `model` that believes, a `policy` that acts, and their `summary`.

    `costs`, `outcome`, `columns` and `ids` say what it was fitted with. Its methods share these:

    Parameters
    ----------
    data : A table, in any form that `fit` takes. A result is a frame of the same kind.
    costs : Costs to use in place of the fit's. They need no refit.
    reasons : How many reasons each case gets. By default 3, or 5 similar cases.
    within : For time to an event, another span of time that the chances are for.
    elapsed : For time to an event, the column that says how long each case has already run.
    reason_codes : A TOML file or a dict with your own code and wording for each column's reason.
    past : The earlier rows, if the fit had a `history`. Earlier rows of the `data` count too.
    join : The tables that the fit joined, as they are now, in the fit's order.
    as_of : When the outcomes were recorded, if the fit had a `known_after`.
    allow_shift : Go on with a batch that looks unlike the training data.
    allow_seen : Also use the rows that the model has learned from.
    out : A file or a `DatabaseTable` for the result, which then need not fit in memory.
    scheduler : A Dask scheduler's address or client, on which a large table is worked.
    reading : The options of `read_table`.
    """

    model: Model
    policy: Policy
    summary: Summary

    @property
    def costs(self) -> Costs | None:
        return self.policy.costs

    @property
    def outcome(self) -> Outcome:
        return self.model.outcome

    @property
    def columns(self) -> list[Column]:
        return self.model.columns

    @property
    def ids(self) -> list[str]:
        return self.model.ids

    @property
    def average_effects(self) -> dict[str, Interval]:
        """Each action's mean outcome, or chance of the one in focus, less that of the first action
        in the costs. It is empty unless the advisor was fitted with an `action`."""
        figures = self.summary.assessment.of_actions
        return figures.average_effects if figures else {}

    def decide(
        self,
        data: Any,
        costs: Any = None,
        *,
        reasons: int | None = None,
        reason_codes: Any = None,
        within: Span | None = None,
        elapsed: str | None = None,
        past: Any = None,
        join: Any = None,
        allow_shift: bool = False,
        out: FilePath | DatabaseTable | None = None,
        scheduler: Any = None,
        **reading: Any,
    ) -> Any:
        """Each row's least-cost action, with its uncertainty and reasons."""
        options = StreamOptions(allow_shift, scheduler, reading, others=OtherTables(past, join))
        decider = self.looking_ahead(within, elapsed)._decider_for(costs, reason_codes)
        parts = decide_in_parts(decider, data, reasons, options, Tally())
        return _deliver(parts, data, out)

    def predict(
        self,
        data: Any,
        *,
        within: Span | None = None,
        elapsed: str | None = None,
        past: Any = None,
        join: Any = None,
        allow_shift: bool = False,
        out: FilePath | DatabaseTable | None = None,
        scheduler: Any = None,
        **reading: Any,
    ) -> Any:
        """Each row's outcome probabilities, or its mean and 90% interval."""
        options = StreamOptions(allow_shift, scheduler, reading, others=OtherTables(past, join))
        model = self.looking_ahead(within, elapsed).model
        return _deliver(predict_in_parts(model, data, options), data, out)

    def decide_one(
        self,
        case: Mapping[str, Any],
        *,
        reasons: int = 0,
        when: Any = None,
        past: Any = None,
        remember: bool = True,
    ) -> dict[str, Any]:
        """`decide` for one `case`, a dict of its cells, in microseconds. Its moment is `when`, else
        its time column, else the clock.

        It is safe from many threads and after a fork. A share is met on average. A capacity such as
        "200 per day" is never exceeded by this advisor in this process.

        A model with a history or a join needs the `past` that `load_past` gives. The case is added
        to it, unless `remember` is false.
        """
        if past is None and self.model.history is None:
            return self._single_case.decide(case, reasons, when)
        past = case_tables.running(self.model, past)
        if past is None:
            return self._single_case.decide(case, reasons, when)
        decide = partial(self._single_case.decide, reasons=reasons, when=when)
        return past.answer(past.stamped(case, when), decide, remember)

    def load_past(
        self, past: Any = None, *, join: Any = None, allow_shift: bool = False, **reading: Any
    ) -> "RunningHistory":
        """The running state for `decide_one`, which each case and each late outcome then update."""
        return case_tables.load_past(self.model, OtherTables(past, join), allow_shift, reading)

    def derive(
        self,
        data: Any,
        *,
        past: Any = None,
        join: Any = None,
        allow_shift: bool = False,
        **reading: Any,
    ) -> Any:
        """The columns that the model derives for each row from its history, joins and rivals."""
        others = OtherTables(past, join)
        return like(case_tables.derived(self.model, data, others, allow_shift, reading), data)

    def advise(
        self,
        data: Any,
        costs: Any = None,
        *,
        reasons: int | None = None,
        past: Any = None,
        join: Any = None,
        allow_shift: bool = False,
        **reading: Any,
    ) -> Advice:
        """`decide` on a table that fits in memory, together with the `Decision`."""
        decider = self._decider_for(costs)
        cases = case_tables.described(
            self.model, data, OtherTables(past, join), allow_shift, reading
        )
        batch = self.model.read(cases, **reading)
        if not allow_shift:
            self.model.refuse_shift(batch, decider.costs)
        table, decision = decider.decide(batch, reasons)
        if rivals := self.model.rivals:
            table = Ranker(rivals.among, self.outcome, decider.costs).whole(table, batch.table)
        return Advice(like(table, data), decision)

    def predict_dist(
        self,
        data: Any,
        *,
        past: Any = None,
        join: Any = None,
        allow_shift: bool = False,
        **reading: Any,
    ) -> Distribution:
        """Each row's whole predictive distribution."""
        cases = case_tables.described(
            self.model, data, OtherTables(past, join), allow_shift, reading
        )
        batch = self.model.read(cases, **reading)
        if not allow_shift:
            self.model.refuse_shift(batch, None)
        return self.model.believe(batch)

    def evaluate(
        self,
        data: Any,
        costs: Any = None,
        *,
        current: str | None = None,
        within: Span | None = None,
        past: Any = None,
        join: Any = None,
        as_of: Any = None,
        allow_shift: bool = False,
        allow_seen: bool = False,
        sample_rows: int | None = None,
        **reading: Any,
    ) -> Assessment:
        """How the model fares on new cases with known outcomes. `current` names the column of the
        user's own actions. A table of more than `sample_rows` is sampled as in `fit`.
        """
        options = NewCaseOptions(
            allow_shift, allow_seen, sample_rows, reading, OtherTables(past, join, as_of)
        )
        own = self.looking_ahead(within)
        policy = own.policy.with_costs(costs)
        return evaluate(own.model, policy, own.summary, data, current, options)

    def update(
        self,
        data: Any,
        *,
        forget: float = 0.0,
        past: Any = None,
        join: Any = None,
        as_of: Any = None,
        allow_shift: bool = False,
        allow_seen: bool = False,
        **reading: Any,
    ) -> "Advisor":
        """A new advisor that has also learned from these rows. This one stays as it is. `forget`
        is the share of the earlier updates' weight to drop.
        """
        from weighup.advisor.update import update

        options = NewCaseOptions(
            allow_shift, allow_seen, None, reading, OtherTables(past, join, as_of)
        )
        return Advisor(*update(self.model, self.policy, self.summary, data, forget, options))

    def looking_ahead(self, within: Span | None = None, elapsed: str | None = None) -> "Advisor":
        """The advisor for another `within` or `elapsed`, as `decide_one` and `advise` need it."""
        model, policy = looking_ahead(self.model, self.policy, within, elapsed)
        return self if model is self.model else Advisor(model, policy, self.summary)

    def scorecard(self) -> pl.DataFrame:
        """The points that give an additive model's chances of two classes.

        A case has the first row's `points`, and those of its `value` in each `column`. For a number
        they are interpolated between the values `at`. At 600 points the odds against the outcome
        in focus are 50 to 1, and they double every 20 points.
        """
        from weighup.advisor.scorecard import scorecard

        return scorecard(self.model)

    def _decider_for(self, costs: Any, reason_codes: Any = None) -> Decider:
        if costs is None and reason_codes is None:
            return self._decider
        policy = self.policy.with_costs(costs).with_reason_codes(reason_codes, self.model)
        return Decider(self.model, policy)

    @cached_property
    def _decider(self) -> Decider:
        return Decider(self.model, self.policy)

    @cached_property
    def _single_case(self) -> "SingleCaseDecider":
        from weighup.advisor.deciding.single_case import SingleCaseDecider

        return SingleCaseDecider(self._decider)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __repr__(self) -> str:
        return for_caller("\n".join(sentences.of_fit(self.summary)))

    def _repr_html_(self) -> str:
        """A notebook shows the summary."""
        paragraphs = []
        for line in map(for_caller, sentences.of_fit(self.summary)):
            indent = 1.5 if line.startswith(" ") else 0.0
            style = f"margin:0.2em 0 0.2em {indent}em"
            paragraphs.append(f'<p style="{style}">{html.escape(line.strip())}</p>')
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><strong>weighup '
            f"advisor</strong>{''.join(paragraphs)}</div>"
        )


def _deliver(parts: Iterator[pl.DataFrame], data: Any, out: FilePath | DatabaseTable | None) -> Any:
    if out is None:
        return like(stacked(list(parts)), data)
    if isinstance(out, DatabaseTable):
        out.check(data)
        return out.write(parts)
    check_destination(out, data)
    return write_parts(parts, out)
