"""What a test found of an action that changes the outcome, as plain data."""

from dataclasses import dataclass, field

from weighup.assessment.intervals import Interval


@dataclass(frozen=True)
class Overlap:
    """One action's `share` of the log, and the share of the cases like which some had `tried` it.

    For a number, `share` is that of the cases whose value was nearest to this one.
    """

    action: str
    share: float
    tried: float


@dataclass(frozen=True)
class Responders:
    """The effect of an `action` over a `rival`, in fifths of the cases by the effect foreseen.

    The fifths rise. `traits` say how the last one differs from the other cases.
    """

    action: str
    rival: str
    foreseen: list[float]
    measured: list[Interval]
    traits: list[str]


@dataclass(frozen=True)
class ShortRule:
    """A rule of at most three questions, and what it costs a case more than the model does."""

    lines: list[str]
    gives_up: Interval


@dataclass(frozen=True)
class ActionFigures:
    """`average_effects` has each action's mean outcome less that of the first, and `subject` says
    what the outcome is. `assignment` is "logged", "experiment" or "observed"."""

    column: str
    subject: str
    assignment: str
    is_number: bool
    average_effects: dict[str, Interval]
    overlap: list[Overlap]
    responders: list[Responders] = field(default_factory=list)
    short_rule: ShortRule | None = None
    #: The share of the unexplained variation, in both the action and the outcome, that a hidden
    #: cause would have to explain to undo the saving over each rival, by its name.
    hidden_cause: dict[str, float] = field(default_factory=dict)
