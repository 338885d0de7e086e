"""The outcome type of time to an event.

At a horizon it is an outcome of classes: still running, or one of the endings. A row's outcome is
the code of its spell, whose whole part is the position of its label when it was last seen.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from weighup.assessment import censoring
from weighup.assessment.assessment import Trial
from weighup.data.table import Table
from weighup.distributions.base import Distribution
from weighup.distributions.event_times import EventTimes
from weighup.distributions.spells import Spells
from weighup.errors import InputError, listing
from weighup.features.association import class_scores
from weighup.outcomes import leaks
from weighup.outcomes.base import FollowUp, Settlement, Span, Target, TrainingSet, falls_short
from weighup.outcomes.head import Head
from weighup.outcomes.labelled import Labelled
from weighup.outcomes.time_to_event import reading
from weighup.outcomes.time_to_event.baseline_fitting import fit_family, longest_watched
from weighup.outcomes.time_to_event.clocks import later_readings, running_columns
from weighup.outcomes.time_to_event.head import HazardHead
from weighup.wording import counted

_ALL_BUT_OVER = 0.02  # with fewer still running at the longest time, any horizon can be answered


@dataclass(frozen=True)
class TimeToEventOutcome(Labelled):
    """The first label is the first of the `ongoing` values, and the others are the endings."""

    kind: ClassVar[str] = "time"
    can_be_unripe: ClassVar[bool] = False  # the duration says how much is known

    duration_column: str = ""
    #: The column that says how long each case had run when it came to be watched, if one does.
    entry_column: str | None = None
    #: The unit in which those were written, or "" for none.
    unit: str = ""
    ongoing: list[str] = field(default_factory=list)
    within: float = 1.0
    #: Whether the user chose that horizon.
    is_within_given: bool = True
    #: The furthest horizon that the past cases can answer for, or None for any.
    reach: float | None = None

    # Reading.

    @classmethod
    def learn(cls, table: Table, name: str, named: list[str], order: list[str]) -> Self:
        raise InputError(
            "Time to an event needs --duration, the column of how long each case was watched, and "
            "--ongoing, the target's value for a case that had not ended by then."
        )

    @classmethod
    def learn_over_time(cls, table: Table, name: str, follow_up: FollowUp) -> Self:
        ongoing, endings = reading.split_labels(table, name, follow_up.ongoing)
        unit = reading.unit_of(table, follow_up.duration)
        labels = [ongoing[0], *endings]
        outcome = cls(name, labels, 1, follow_up.duration, follow_up.entry, unit, ongoing)
        y = outcome.read(table)
        outcome._refuse_unexplained_blanks(table, np.isnan(y))
        spells = Spells.of(y[~np.isnan(y)])
        return outcome._with_first_horizon(table, spells, follow_up.within)

    def _refuse_unexplained_blanks(self, table: Table, is_blank: np.ndarray) -> None:
        """A case that was watched and has no ending is most likely still running."""
        was_watched = np.isfinite(table.numbers(self.duration_column, self.unit).values)
        if (count := int((is_blank & was_watched).sum())) > 0.05 * len(table):
            raise InputError(
                f"{table.name} has {counted(count, 'row')} with a {self.duration_column!r} but no "
                f"{self.name!r}. If those cases had not ended, add --ongoing {reading.BLANK!r}. If "
                "what became of them is unknown, leave their durations empty too."
            )

    def _with_first_horizon(self, table: Table, spells: Spells, within: Span | None) -> Self:
        weight = np.ones(len(spells.ending))
        testable = censoring.longest_testable(spells, weight)
        if testable is None:
            raise InputError(
                f"Too few cases of {table.name} were watched for any time in "
                f"{self.duration_column!r}. Give more, or older ones."
            )
        longest = longest_watched(spells.duration)
        left = censoring.observed_shares(spells, weight, len(self.labels), np.array([longest]))
        outcome = replace(self, reach=longest if left[0, 0] > _ALL_BUT_OVER else None)
        if within is None:
            watched = spells.duration - spells.entry
            usual = censoring.round_down(np.quantile(watched, 0.7), bool((watched % 1 == 0).all()))
            return replace(outcome, within=min(usual, testable) or testable, is_within_given=False)
        within = reading.read_horizon(within, self.duration, self.unit)
        soonest = (spells.duration - spells.entry)[spells.ending > 0].min()
        if within < soonest:
            raise InputError(
                f"No case of {table.name} ended within {within:g}: the first did after "
                f"{soonest:g}. Give --within in the units of {self.duration!r}."
            )
        if censoring.settle(spells, within, weight) is None:
            raise InputError(
                f"Too few cases of {table.name} were watched for {self._span(within)} to tell how "
                f"many end by then. Give a --within of {testable:g} or less, or older cases."
            )
        return outcome.with_horizon(within)

    def with_horizon(self, within: Span | None) -> Self:
        if within is None:
            return self
        within = reading.read_horizon(within, self.duration, self.unit)
        if self.reach is not None and within > self.reach:
            raise InputError(
                f"The past cases were watched for up to {self._span(self.reach)}, so "
                f"nothing is known of {within:g}. Give a shorter --within."
            )
        return replace(self, within=within, is_within_given=True)

    @property
    def duration(self) -> str:
        return self.duration_column

    @property
    def duration_unit(self) -> str:
        return self.unit

    @property
    def horizon(self) -> float:
        return self.within

    def _span(self, length: float) -> str:
        """Such as "12 months", or "12 'tenure'" if the column shows no unit."""
        if not self.unit:
            return f"{length:g} {self.duration!r}"
        return f"{length:g} {self.unit}{'' if length == 1 else 's'}"

    def read(self, table: Table) -> np.ndarray:
        ending = reading.read_endings(table, self.column_in(table), self.ongoing, self.labels[1:])
        is_known = ending >= 0
        duration = reading.read_times(
            table, self.duration, self.unit, "the duration", is_known, may_lack=True
        )
        is_blank = np.isnan(duration)
        reading.check_blank_durations(table, self.duration, is_blank, ending)
        is_known &= ~is_blank
        duration[is_blank] = 0
        entry = np.zeros(len(table))
        if self.entry_column is not None:
            entry = reading.read_times(table, self.entry_column, self.unit, "the entry", is_known)
            reading.check_entries(table, self.entry_column, entry, duration, ending > 0)
        return np.where(is_known, Spells(ending, duration, entry).codes(), np.nan)

    def with_focus(self, y: np.ndarray, weight: np.ndarray) -> Self:
        """The rarest ending."""
        return replace(self, focus=1 + int(self.label_totals(y, weight)[1:].argmin()))

    def identity(self, y: np.ndarray) -> np.ndarray:
        """A case that has since been watched for longer is the same case, unless it enters anew."""
        return Spells.of(np.nan_to_num(y)).entry

    # Screening the columns.

    def association_scores(self, y: np.ndarray) -> np.ndarray:
        """Of each ending, and of whether it came early or late."""
        spells = Spells.of(y)
        is_early = spells.duration <= np.median(spells.duration[spells.ending > 0])
        classes = np.where(spells.ending > 0, 2 * spells.ending - is_early, 0)
        return class_scores(np.unique(classes, return_inverse=True)[1].astype(float))

    def leak_signs(
        self,
        columns: dict[str, np.ndarray],
        categories: set[str],
        y: np.ndarray,
        priced: Collection[str] = (),
        amounts: Collection[str] = (),
    ) -> dict[str, str]:
        numbers = {name: values for name, values in columns.items() if name not in categories}
        spells = Spells.of(y)
        signs = running_columns(numbers, spells, self.duration)
        signs |= later_readings(columns, spells, self.duration)
        if not np.ptp(y := np.floor(y)):
            return signs
        if len(self.labels) > 2 and not y.all():  # a closing date goes with every ending alike
            signs |= leaks.of_classes(columns, categories, y > 0, [self.labels[0], "an ending"])
        return signs | super().leak_signs(columns, categories, y, priced, amounts)

    # Fitting.

    def target(self, training: TrainingSet) -> Target:
        family = fit_family(self.labels, self.within, training)

        def fit_head(cases: np.ndarray, score: np.ndarray, intercepts: np.ndarray) -> Head:
            return HazardHead(family, intercepts)

        return Target(family, family.outcomes(training.rows.y), fit_head, family.outcomes)

    def check_monotone(self) -> None:
        if len(self.labels) > 2:
            raise InputError(
                "Several ways of ending have no one direction for --increasing or --decreasing. "
                "Leave those out."
            )

    def testable(self, y: np.ndarray, times: np.ndarray) -> np.ndarray | None:
        """Those that began no later than a few which were watched up to the horizon."""
        spells = Spells.of(y)
        reached = np.sort(times[spells.watched(self.within) >= self.within])
        if not len(reached) or (spells.ending > 0).all():
            return None
        return times <= reached[-1 - len(reached) // 200]

    # Judging beliefs.

    def as_watched(self, belief: Distribution, y: np.ndarray) -> Distribution:
        """A case is judged from its entry on."""
        assert isinstance(belief, EventTimes)
        return belief.by(self.within, Spells.of(y).entry)

    def settlement(
        self, y: np.ndarray, weight: np.ndarray, belief: Distribution, kinds: np.ndarray | None
    ) -> Settlement:
        assert isinstance(belief, EventTimes)
        spells = Spells.of(y)
        settled = censoring.settle(spells, self.within, weight, self.prediction(belief), kinds)
        if settled is None:
            raise InputError(f"{self._too_few} Give a shorter --within.")
        notes = []
        if unknown := int((settled.factor == 0).sum()):
            notes.append(
                f"{counted(unknown, 'case')} had not been watched for {self._span(self.within)}. "
                "Similar ones stand in for them in these figures."
            )
        durations = np.minimum(spells.duration, spells.entry + self.within)
        curves = censoring.survival_curves(self.duration, belief, spells, weight, self.focus)
        return Settlement(1.0 * settled.label, settled.factor, durations, notes, curves)

    @property
    def _too_few(self) -> str:
        return f"Too few cases were watched for {self._span(self.within)} to test that."

    def for_test(self, trial: Trial) -> Trial:
        """If the cases are too new for the horizon, their chances are tested at a shorter one."""
        y, sample = trial.y, trial.sample
        spells = Spells.of(y)
        if censoring.settle(spells, self.within, sample.weight) is None:
            shorter = censoring.longest_testable(spells, sample.weight, self.within)
            if shorter is None:
                raise InputError(f"{self._too_few} Give more cases, or older ones.")
            savings = "" if trial.cases is None else ", and no saving can be measured"
            note = f"{self._too_few} The chances are tested at {shorter:g}{savings}."
            trial = replace(trial, cases=None, notes=[*trial.notes, note])
            return replace(self, within=shorter).for_test(trial)

        belief = self.as_watched(trial.belief, y)
        settled = self.settlement(y, sample.weight, belief, sample.periods)
        return replace(
            trial,
            belief=belief,
            simple=None if trial.simple is None else self.as_watched(trial.simple, y),
            y=settled.y,
            sample=replace(sample, weight=sample.weight * settled.factor),
            cases=trial.cases and trial.cases.with_durations(settled.durations, belief),
            notes=[*trial.notes, *settled.notes],
            curves=settled.curves,
        )

    def _tallies(self, y: np.ndarray, belief: Distribution) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row had each ending, and how often it was expected to while watched."""
        assert isinstance(belief, EventTimes)
        spells, usual = Spells.of(y), belief.baseline
        ending, start, stop = usual.exposure(spells)
        seen = ending == np.arange(1, len(self.labels))[:, None]
        return seen, usual.expected_endings(belief.scores.T, start, stop)

    def _mismatch(
        self, y: np.ndarray, weight: np.ndarray, belief: Distribution, too_many: bool
    ) -> str | None:
        for label, seen, expected in zip(self.labels[1:], *self._tallies(y, belief), strict=True):
            less, more = (expected, seen) if too_many else (seen, expected)
            if falls_short(less, more, expected, weight):
                return (
                    f"{weight @ seen:,.0f} ended as {label!r} while they were watched, where the "
                    f"model expects {weight @ expected:,.0f}"
                )
        return None

    def shortfall(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> str | None:
        return self._mismatch(y, weight, belief, too_many=False) or self.sameness(y, weight, belief)

    def surplus(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> str | None:
        return self._mismatch(y, weight, belief, too_many=True)

    def sameness(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> str | None:
        """A table of only the cases that ended has far too many endings for the time it shows."""
        if (y < 1).any() or not (surplus := self.surplus(y, weight, belief)):
            return None
        return f"no case is still running, and {surplus}"

    def focus_totals(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> np.ndarray:
        seen, expected = (each[self.focus - 1] for each in self._tallies(y, belief))
        return np.array([seen, expected, expected]) @ weight

    def unripe_caution(self, y: np.ndarray, weight: np.ndarray, newest: np.ndarray) -> None:
        """The newest cases count only for as long as they were watched."""

    # Explaining.

    def curvatures(
        self, changes: np.ndarray, believe: Callable[[], Distribution]
    ) -> tuple[np.ndarray, np.ndarray]:
        """By the endings that each row is expected to have within the horizon."""
        belief = believe()
        assert isinstance(belief, EventTimes)
        stages = belief.baseline.stages
        weights = (
            belief.probabilities[:, 1 + stages[:, 0]] / np.bincount(stages[:, 0])[stages[:, 0]]
        )
        return (weights @ belief.baseline.loadings**2).T, changes

    def support(self, changes: np.ndarray, gains: np.ndarray) -> None:
        """Several scores bear on one chance, so there is no short cut."""

    # Reporting.

    def result_columns(self, belief: Distribution) -> dict[str, np.ndarray]:
        assert isinstance(belief, EventTimes)
        mean, median = belief.remaining()
        return super().result_columns(belief) | {"remaining_mean": mean, "remaining_median": median}

    def row_notes(self, offset: np.ndarray) -> list[tuple[np.ndarray, str]]:
        if self.reach is None or not len(rows := np.flatnonzero(offset + self.within > self.reach)):
            return []
        return [(rows, f"few cases were watched beyond {self.reach:g}, so the last rates go on")]

    @property
    def subject(self) -> str:
        return f"the chance of {self.label_words[self.focus]} within {self.within:g}"

    def no_trend_sentence(self, time: str) -> str:
        return f"The hazards get no trend in {time!r}, as the newest cases show only their start."

    def cautions(self) -> list[str]:
        sentence = (
            f"Cases end as {listing(self.labels[1:], 8)}, and run on as "
            f"{listing(self.ongoing, 8)}. Chances are for the next {self._span(self.within)}."
        )
        return [sentence if self.is_within_given else f"{sentence} --within sets another span."]
