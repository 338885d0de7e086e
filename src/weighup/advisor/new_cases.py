"""Reading new cases with known outcomes, to test a model on or to update it with."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from weighup.advisor.case_tables import open_cases
from weighup.advisor.model import Model
from weighup.advisor.summary import Summary
from weighup.assessment.assessment import Trial
from weighup.assessment.groups import split_by
from weighup.assessment.intervals import Sample
from weighup.data.table import Table
from weighup.dataset.batch import Batch
from weighup.dataset.dataset import Dataset, read_dataset
from weighup.dataset.sampling import rows_for_classes
from weighup.decisions.case_costs import CaseCosts
from weighup.distributions.base import Distribution
from weighup.errors import InputError
from weighup.guards.ripeness import unripe_rows
from weighup.history.join import OtherTables
from weighup.history.ripe_rows import RipeRows
from weighup.history.spool import Spool
from weighup.ranking.rivals import draw_for
from weighup.wording import counted, percent

#: The log-likelihood ratio from which a table counts as sampled like the fit's, and not real life.
_EVIDENCE_OF_SAMPLING = np.log(100)


class LearnedRowsError(InputError):
    """A table holds nothing but rows that the model has learned from."""


@dataclass(frozen=True)
class NewCaseOptions:
    """The guards to waive, the most rows to hold, `read_table`'s options, and other tables."""

    allow_shift: bool = False
    allow_seen: bool = False
    sample_rows: int | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    others: OtherTables = field(default_factory=OtherTables)


@dataclass(frozen=True, eq=False)
class NewCases:
    """`batch` has the rows of the `dataset`, and `notes` say which rows were left out."""

    dataset: Dataset
    batch: Batch
    notes: list[str]
    #: The size of the table, if the rows are a sample of it.
    sampled_from: int | None

    def representative(self) -> Table | None:
        """If the rows are a sample that favours rare outcomes, some of them that do not."""
        return None if self.sampled_from is None else self.dataset.evenly_sampled()

    def require_outcomes(self) -> None:
        dataset = self.dataset
        if not len(dataset.labelled_rows):
            raise InputError(
                f"{dataset.table.name} has no row with an outcome in {dataset.outcome.name!r}. "
                "Give cases whose outcome is known."
            )

    def without_unripe_tail(self, model: Model) -> "NewCases":
        """The cases but the newest, if those plainly lack outcomes and would spoil a test."""
        unripe = None if model.real_shares else unripe_rows(self.dataset)
        if unripe is None:
            return self
        note = unripe.sentence("If the fall is real, go on with --allow-shift.")
        dataset = self.dataset.take(np.flatnonzero(~unripe.marks))
        batch = Batch.of(dataset.table, model.columns, model.roles)
        return replace(self, dataset=dataset, batch=batch, notes=[*self.notes, note])

    def at_real_rates(self, summary: Summary) -> "NewCases":
        """The cases weighted to the fit's `--rate`, if they are over-sampled as its table was.

        Any other table keeps its own rates, since those may have moved in real life.
        """
        dataset = self.dataset
        if not summary.real_shares or not len(dataset.labelled_rows):
            return self
        shares, real = dataset.label_shares, np.array(summary.real_shares)
        at_fit = np.array(list(summary.outcomes.values())).clip(1)
        log_ratios = np.log(at_fit / at_fit.sum() / real)
        evidence = len(dataset.labelled_rows) * (shares @ log_ratios)
        if evidence < _EVIDENCE_OF_SAMPLING or not shares.all():
            return self

        focus = dataset.outcome.focus
        note = (
            "These cases look over-sampled, as the fit's were, so the figures are corrected from "
            f"{percent(shares[focus])} {dataset.outcome.label_words[focus]} to "
            f"{percent(real[focus])}. If the rate has really changed, give --allow-shift."
        )
        weight = dataset.weight_at(summary.real_shares) / dataset.stands_for
        return replace(
            self, dataset=replace(dataset, given_weight=weight), notes=[*self.notes, note]
        )

    def trial(
        self,
        belief: Distribution,
        cases: CaseCosts | None,
        weight: np.ndarray,
        periods: np.ndarray | None = None,
    ) -> Trial:
        """The labelled rows, with the groups and protected columns of the fit.

        The arguments are of all the rows. A censored row is stood in for within its period.
        """
        dataset = self.dataset
        table, outcome = dataset.table, dataset.outcome
        self.require_outcomes()
        protected = {}
        for name in dataset.roles.protect:
            if own := table.find(name):
                protected[name] = split_by(table, own)
        groups = np.arange(len(table)) if dataset.groups is None else dataset.groups
        sample = Sample(weight, groups, periods)
        trial = Trial(
            outcome.name, outcome.focus, belief, dataset.y, sample, cases, protected=protected
        )
        return outcome.for_test(trial.take(dataset.labelled_rows))


def read_new_cases(model: Model, data: Any, options: NewCaseOptions) -> NewCases:
    outcome = model.outcome
    others = options.others
    with (
        open_cases(model, data, others, options.allow_shift, **options.reading) as opened,
        Spool() as spool,
    ):
        pieces, unripe_notes = opened.pieces, []
        if model.history and model.history.delay:
            ripe = RipeRows.of(pieces, model.history, others.as_of, spool)
            pieces, unripe_notes = ripe.among(pieces), ripe.notes()
        most = options.sample_rows or rows_for_classes(len(model.columns), len(outcome.labels))
        sample, sampled = draw_for(model.rivals, pieces, outcome.name, most)
    batch = model.read(sample.table)
    if outcome.name not in model.roles.keep:
        outcome = outcome.with_codes_of(batch.table)
    dataset = read_dataset(batch.table, outcome, model.roles, sample.weight)
    sampled_from = None if sample.is_whole else sample.rows
    notes = [*opened.notes, *sampled, *outcome.left_out(batch.table), *unripe_notes]
    cases = NewCases(dataset, batch, notes, sampled_from)
    return cases if options.allow_seen else _without_learned_rows(model, cases)


def _without_learned_rows(model: Model, cases: NewCases) -> NewCases:
    dataset = cases.dataset
    rows = dataset.labelled_rows
    if not len(rows):
        return cases
    if dataset.times is not None:
        rows = rows[np.argsort(dataset.times[rows], kind="stable")]

    new = rows
    sources = []
    for sketch in model.sketches:
        learned = sketch.learned_rows(cases.batch, model.outcome.identity(dataset.y), new)
        if not len(learned):
            continue
        new = new[~np.isin(new, learned)]
        sources.append(sketch.table)
        if not len(new):
            raise LearnedRowsError(
                f"{dataset.table.name} largely repeats rows that the model has learned from, those "
                f"of {sketch.table}. Testing on them would flatter it, and learning them again "
                "would count them twice. Give new cases only. If these are new, go on with "
                "--allow-seen."
            )
    if not sources:
        return cases

    note = (
        f"Left out {counted(len(rows) - len(new), 'row')} that the model has learned from, or that "
        f"stand next to such rows: those of {', '.join(dict.fromkeys(sources))}."
    )
    dataset = dataset.take(np.sort(new))
    batch = Batch.of(dataset.table, model.columns, model.roles)
    return replace(cases, dataset=dataset, batch=batch, notes=[*cases.notes, note])
