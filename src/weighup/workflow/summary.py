"""What a fit learned from, and how it fared."""

from dataclasses import dataclass

from weighup.evaluation.assessment import Assessment
from weighup.workflow.effects import Effect
from weighup.workflow.screening import SetAside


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
