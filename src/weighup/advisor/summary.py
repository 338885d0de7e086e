"""The card: what a fit learned from, and how it fared. No answer depends on it."""

from dataclasses import dataclass, field

from weighup.advisor.provenance import Provenance
from weighup.assessment.assessment import Assessment
from weighup.assessment.intervals import Interval
from weighup.assessment.performance import Validation
from weighup.assessment.stability import Baseline
from weighup.explain.effects import Effect
from weighup.guards.screening import SetAside


@dataclass(frozen=True)
class Summary:
    """`outcomes` counts the rows of each class. `tested` says how cases were held out for the
    `assessment`. `cautions` are sentences about the data."""

    table: str
    model: str
    rows: int
    rows_without_outcome: int
    outcomes: dict[str, int]
    effects: list[Effect]
    set_aside: list[SetAside]
    cautions: list[str]
    tested: str
    assessment: Assessment
    #: What a unit of each limited action's capacity is usually worth.
    prices: dict[str, float]
    #: The classes' shares in real life, if the user gave them.
    real_shares: list[float]
    #: The rows of all the updates, and sentences on the last.
    rows_added: int = 0
    news: list[str] = field(default_factory=list)
    #: The columns that date the cases and that say whose they are, if any.
    time: str | None = None
    group: str | None = None
    #: The saving per case if the `group` column were an input and its people came back.
    saving_if_known: Interval | None = None
    #: The record of the fit, and then of each update.
    provenance: list[Provenance] = field(default_factory=list)
    #: What the cases were like, for `monitor`.
    baseline: Baseline | None = None
    #: The `assessment`'s test, as a validator wants it.
    validation: Validation | None = None
