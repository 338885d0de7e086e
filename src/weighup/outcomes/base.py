"""The interface of an outcome type: how a target column is read, fitted, judged and reported.

An outcome is read as one float for each row, and NaN is a row without one. A new type is most
easily a subclass of `Labelled` or of `Numeric`, which leave little but `target` to define.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from weighup.data.source import Block
from weighup.data.table import Table
from weighup.distributions.base import Distribution
from weighup.errors import InputError, listing
from weighup.features.splines import Term
from weighup.inference.families.base import Family
from weighup.outcomes.change_wording import Phrase
from weighup.outcomes.head import Head
from weighup.wording import outcome_label

if TYPE_CHECKING:
    from weighup.assessment.assessment import Trial
    from weighup.assessment.censoring import SurvivalCurves

#: A length of time: a number in the duration's unit, text such as "2 years", or a `timedelta`.
Span = float | str | timedelta


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """What an outcome type may look at to set up its fit. `inputs` has shape (inputs, cases)."""

    rows: Block
    inputs: np.ndarray
    #: Whether the effect of any input is bound to a direction.
    is_monotone: bool
    #: What to add to each class's score, if the classes' real shares are not those of the rows.
    log_odds: np.ndarray | None
    #: Gives terms, and their features, for a quick additive fit.
    rough_design: Callable[[], tuple[list[Term], np.ndarray]]
    #: Gives a term for each input on which the outcome's spread may depend.
    spread_terms: Callable[[], list[Term]]


@dataclass(frozen=True, eq=False)
class Target:
    """What the members are fitted to: the outcomes `y`, on the scale of the `family`."""

    family: Family
    y: np.ndarray
    #: From some cases' positions, their held-out blended score and the blend's intercepts.
    fit_head: Callable[[np.ndarray, np.ndarray, np.ndarray], Head]
    #: Puts further rows' outcomes on the scale of `y`.
    transform: Callable[[np.ndarray], np.ndarray] = np.asarray

    @property
    def outputs(self) -> int:
        """How many scores a member gives each case."""
        return 1 if self.family.shares_slopes else self.family.predictors


@dataclass(frozen=True)
class FollowUp:
    """What the user said of cases that take time. Each field is the parameter of `fit`."""

    duration: str
    ongoing: list[str]
    within: Span | None
    entry: str | None


@dataclass(frozen=True, eq=False)
class Settlement:
    """Outcomes as a test counts them, and a `factor` for each row's weight.

    That is 0 for a row whose outcome is not known yet, and above 1 for those that stand in for it.
    """

    y: np.ndarray
    factor: np.ndarray
    #: How long each case ran, if costs may depend on that.
    durations: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    curves: "SurvivalCurves | None" = None


@dataclass(frozen=True)
class Outcome(ABC):
    """`name` is the target column's. `labels` are the outcomes that the costs may name, if any.

    `focus` is the label that results speak of, such as "bad": as a rule the rarest.
    """

    #: Its name for `--outcome`.
    kind: ClassVar[str]
    #: Whether it is in proportion to an exposure, whose logarithm is then an offset of the scores.
    takes_exposure: ClassVar[bool] = False
    #: Whether `--order` can say how its labels rise.
    takes_order: ClassVar[bool] = False
    #: Whether it may follow a trend in time without being asked to.
    trends_by_default: ClassVar[bool] = True
    #: Whether an outcome that is not yet reported is recorded as the usual label.
    can_be_unripe: ClassVar[bool] = False

    name: str
    labels: list[str] = field(default_factory=list)
    focus: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.focus < max(len(self.labels), 1):
            raise ValueError("the outcome in focus is none of the labels")

    # Reading.

    @classmethod
    @abstractmethod
    def learn(cls, table: Table, name: str, named: list[str], order: list[str]) -> "Outcome":
        """From past cases. The costs have the `named` outcomes, and `order` is the user's."""

    @classmethod
    def learn_over_time(cls, table: Table, name: str, follow_up: FollowUp) -> "Outcome":
        """From past cases of which some are still running."""
        raise InputError(
            "--duration is for time to an event. Leave out --outcome, or make it time."
        )

    @property
    def duration(self) -> str | None:
        """The column that says when the outcome came, if that is a part of it."""
        return None

    @property
    def duration_unit(self) -> str | None:
        return None

    @property
    def own_columns(self) -> list[str]:
        """The columns that hold it, which a new case has no values for."""
        return [self.name] if self.duration is None else [self.name, self.duration]

    @property
    def horizon(self) -> float | None:
        """The span of time that the chances are for, if the outcome takes time."""
        return None

    def with_horizon(self, within: Span | None) -> "Outcome":
        """The outcome as it stands after another span of time, or if that is None the same."""
        raise InputError(
            "--within and --elapsed are for a model of time to an event. Fit one with --duration."
        )

    @abstractmethod
    def read(self, table: Table) -> np.ndarray:
        """Each row's outcome."""

    def column_in(self, table: Table) -> str:
        return table.require([self.name], "holds the outcome")[0]

    def with_codes_of(self, table: Table) -> "Outcome":
        """An outcome that also takes for missing what this table uses for it, such as −999."""
        return self

    def left_out(self, table: Table) -> list[str]:
        """Sentences that name the rows whose outcomes are such codes."""
        return []

    def identity(self, y: np.ndarray) -> np.ndarray:
        """The part of each outcome that stays the same if its case is given again."""
        return y

    def with_focus(self, y: np.ndarray, weight: np.ndarray) -> "Outcome":
        return self

    def label_totals(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The weight of the rows that have each label."""
        return np.empty(0)

    def real_shares(self, rates: Mapping[Any, float | str], sampled: np.ndarray) -> np.ndarray:
        """Each label's share in real life, from the user's `rates` and its share in the table."""
        raise InputError(
            "--rate gives the real share of a class, but this outcome is not an unordered class. "
            "Use --weight."
        )

    # Screening the columns.

    @abstractmethod
    def association_scores(self, y: np.ndarray) -> np.ndarray:
        """The outcomes as uncorrelated numbers of mean 0 and variance 1: (rows, scores)."""

    def stratum_sizes(self, y: np.ndarray) -> np.ndarray:
        """How many rows are of each row's kind, so that a sample can keep all of a rare one."""
        return np.full(len(y), len(y))

    @abstractmethod
    def leak_signs(
        self,
        columns: dict[str, np.ndarray],
        categories: set[str],
        y: np.ndarray,
        priced: Collection[str] = (),
        amounts: Collection[str] = (),
    ) -> dict[str, str]:
        """In words, why each column that looks filled in after the outcome does so.

        The costs and their rules read the `priced` columns, and the costs take `amounts` as money.
        """

    # Fitting.

    @abstractmethod
    def target(self, training: TrainingSet) -> Target:
        """The family, the outcomes on its scale, and the way to fit the head."""

    def for_effects(self) -> "Outcome":
        """The outcome as it is fitted if an action changes it: with an unbiased `prediction`."""
        return self

    def check_monotone(self) -> None:  # noqa: B027
        """Refuse `--increasing` and `--decreasing`, if the outcome has no direction."""

    @property
    def score_sign(self) -> int:
        """−1 if the prediction falls as the score rises."""
        return 1

    def testable(self, y: np.ndarray, times: np.ndarray) -> np.ndarray | None:
        """Marks the cases that are old enough to test on, unless all are."""
        return None

    # Judging beliefs.

    def as_watched(self, belief: Distribution, y: np.ndarray) -> Distribution:
        """The belief given that each case came to be watched at all."""
        return belief

    def settlement(
        self, y: np.ndarray, weight: np.ndarray, belief: Distribution, kinds: np.ndarray | None
    ) -> Settlement:
        """The `belief` is `as_watched`. Rows stand in for others of their own kind, if possible."""
        return Settlement(y, np.ones(len(y)))

    def for_test(self, trial: "Trial") -> "Trial":
        """The same rows, with their outcomes settled. `observed` and `losses` take these."""
        return trial

    @abstractmethod
    def prediction(self, belief: Distribution) -> np.ndarray:
        """One number for each row: its mean, or its chance of the label in focus."""

    @abstractmethod
    def observed(self, y: np.ndarray) -> np.ndarray:
        """What each row's `prediction` was a forecast of."""

    @abstractmethod
    def losses(self, belief: Distribution, y: np.ndarray) -> np.ndarray:
        """How badly each row was foreseen."""

    @abstractmethod
    def shortfall(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> str | None:
        """In words, a sign that new rows' outcomes are not all in yet. `weight` counts cases."""

    def sameness(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> str | None:
        """In words, that all the rows ended alike, if chance would hardly do that."""
        return None

    def surplus(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> str | None:
        """In words, that an outcome is far commoner than expected, as the soonest known is."""
        return None

    def focus_totals(
        self, y: np.ndarray, weight: np.ndarray, belief: Distribution
    ) -> np.ndarray | None:
        """The count of the label in focus, its expectation and its variance, for updates."""
        return None

    def unripe_caution(self, y: np.ndarray, weight: np.ndarray, newest: np.ndarray) -> str | None:
        """A sentence, if the training rows marked `newest` seem to lack some of their outcomes."""
        return None

    # Explaining.

    def curvatures(
        self, changes: np.ndarray, believe: Callable[[], Distribution]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The loss's second derivative in each score, (outputs, rows), and the changes that count.

        `changes` have shape (columns, outputs, rows). `believe` gives the rows' belief.
        """
        return np.ones(changes.shape[1:]), changes

    @abstractmethod
    def support(self, changes: np.ndarray, gains: np.ndarray) -> np.ndarray | None:
        """A ranking of how far each column speaks for each row's action: (columns, rows).

        `gains` are a `Contrast`'s. None says that there is no short cut, and all must be tried.
        """

    def reason_subjects(self, pushes: np.ndarray) -> np.ndarray:
        """Which label each reason is about, given how it pushed each along the last axis."""
        return np.full(pushes.shape[:-1], self.focus)

    @abstractmethod
    def change_phrases(
        self, now: np.ndarray, without: np.ndarray, quantity: np.ndarray
    ) -> list[Phrase]:
        """The words for predictions that are `now` and would be `without` a column's value."""

    # Reporting.

    @abstractmethod
    def result_columns(self, belief: Distribution) -> dict[str, np.ndarray]:
        """The columns that `predict` and `decide` give for a belief."""

    def row_notes(self, offset: np.ndarray) -> list[tuple[np.ndarray, str]]:
        """The rows that get each note on their beliefs. `offset` is a batch's."""
        return []

    @property
    def label_words(self) -> list[str]:
        """The labels within a sentence."""
        return [outcome_label(self.name, label) for label in self.labels]

    @property
    def subject(self) -> str:
        """What a `prediction` is of, within a sentence."""
        return self.name

    def no_trend_sentence(self, time: str) -> str:
        return f"{self.name} gets no trend in {time!r}, as none helped to forecast."

    def cautions(self) -> list[str]:
        """What `fit` tells the user of how it understood the outcome."""
        return []


def one_outcome_error(table: Table, name: str, labels: list[str]) -> InputError:
    return InputError(
        f"{table.name}, column {name!r} has only one outcome, {listing(labels) or 'blank'}, so "
        "there is nothing to learn. Give past cases that ended differently too."
    )


def falls_short(
    seen: np.ndarray, expected: np.ndarray, variance: np.ndarray, weight: np.ndarray
) -> bool:
    """Whether outcomes are missing, and have not merely drifted.

    They must come under 60% as often as expected, and fall short by 3.5 standard errors, which
    chance does about once in 4,000 times.
    """
    shortfall = weight @ (expected - seen)
    is_large = weight @ seen < 0.6 * (weight @ expected)
    return bool(is_large and shortfall > 3.5 * np.sqrt(weight @ variance))
