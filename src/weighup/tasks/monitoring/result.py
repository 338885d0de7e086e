"""What `monitor` found, as plain data."""

from dataclasses import dataclass, field

from weighup.assessment.findings import amounts
from weighup.assessment.intervals import Interval
from weighup.assessment.performance import Performance
from weighup.flags import for_caller
from weighup.wording import amount, counted, percent

FINE, CHECK_FEED, UPDATE, REFIT = "fine", "check this feed", "update", "refit"

_MOST_LISTED = 24  # periods in print


@dataclass(frozen=True)
class Period:
    """A PSI is against the baseline. `weighted_psi` adds up the columns' by how much each matters.

    `actions` has each one's share, or the mean quantity. `drifted` names the columns whose drift is
    beyond doubt and matters. `outcomes` is None until the period's are ripe.
    """

    name: str
    rows: int
    score_psi: float
    scores_drifted: bool
    weighted_psi: float
    column_psi: dict[str, float]
    drifted: list[str]
    actions: dict[str, float]
    undecided: float | None
    outcomes: Performance | None = None


@dataclass(frozen=True)
class Finding:
    """`kind` is "feed", "column", "scores", "undecided", "calibration", "ranking", "savings",
    or "value" for the savings of actions that change the outcome.

    It was seen in the `periods`, and `is_current` if it holds of the newest cases.
    """

    kind: str
    sentence: str
    periods: list[str]
    is_current: bool
    column: str | None = None


@dataclass(frozen=True, repr=False)
class Monitoring:
    """`verdict` is "fine", "check this feed", "update" or "refit", and `advice` says it in full.

    `likely_cost_per_case` is what the drift costs in the cases that it touches, and `likely_cost`
    their total. `weights` says how much each column matters. The `quoted` figures are the fit's.
    """

    target: str
    focus: str | None
    table: str
    rows: int
    every: str | None
    verdict: str
    advice: str
    findings: list[Finding]
    periods: list[Period]
    overall: Period
    weights: dict[str, float]
    quoted_saving: Interval | None
    quoted_actions: dict[str, float]
    saving_per_case: Interval | None
    likely_cost_per_case: float | None = None
    likely_cost: float | None = None
    costs_in_words: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def needs_attention(self) -> bool:
        return self.verdict != FINE

    @property
    def savings_in_words(self) -> list[str]:
        if self.saving_per_case is None:
            return []
        sentence = "Where outcomes are ripe, it saved {} per case (90% interval {} to {})"
        sentence = sentence.format(*amounts(self.saving_per_case))
        if self.quoted_saving:
            sentence += ", against {} quoted ({} to {})".format(*amounts(self.quoted_saving))
        return [f"{sentence}."]

    def lines(self) -> list[str]:
        """What the command prints. The verdict comes last."""
        title = f"{counted(self.rows, 'case')} of {self.table}"
        title += f", by {self.every}." if self.every else "."
        said = [finding.sentence for finding in self.findings]
        said += [*self.savings_in_words, *self.costs_in_words, *self.notes]
        verdict = f"Verdict: {self.verdict}. {self.advice}"
        return [title, "", *self._table(), "", *said, verdict]

    def _table(self) -> list[str]:
        shown = self.periods[-_MOST_LISTED:]
        columns = {
            "period": [period.name for period in shown],
            "cases": [f"{period.rows:,}" for period in shown],
            "scores' PSI": [_marked(each.score_psi, each.scores_drifted) for each in shown],
            "columns' PSI": [_marked(each.weighted_psi, bool(each.drifted)) for each in shown],
        }
        for action in list(self.overall.actions)[:4]:
            columns[action] = [self.action_text(period, action) for period in shown]
        if self.overall.undecided:
            columns["undecided"] = [percent(period.undecided or 0) for period in shown]
        if any(period.outcomes for period in shown):
            cells = zip(*(self.outcome_texts(period) for period in shown), strict=True)
            columns |= dict(zip(("predicted", "observed", "saving"), map(list, cells), strict=True))

        widths = [max(map(len, [name, *texts])) for name, texts in columns.items()]
        lines = []
        for first, *others in [list(columns), *zip(*columns.values(), strict=True)]:
            aligned = (text.rjust(width) for text, width in zip(others, widths[1:], strict=True))
            lines.append("  ".join([first.ljust(widths[0]), *aligned]).rstrip())
        if self.focus and "predicted" in columns:
            lines.append(
                f"Predicted and observed are the shares with {self.target} = {self.focus}."
            )
        if len(shown) < len(self.periods):
            lines.append(f"These are the last of {len(self.periods):,}. --report shows them all.")
        return lines

    def action_text(self, period: Period, action: str) -> str:
        value = period.actions[action]
        return amount(value) if list(period.actions) == ["quantity"] else percent(value)

    def outcome_texts(self, period: Period) -> tuple[str, str, str]:
        """What was predicted, observed and saved."""
        if (figures := period.outcomes) is None:
            return "", "", ""
        show = percent if self.focus else amount
        saving = figures.saving_per_case
        return (
            show(figures.predicted),
            show(figures.observed),
            amount(saving.value) if saving else "",
        )

    def __repr__(self) -> str:
        return for_caller("\n".join(self.lines()))


def _marked(psi: float, has_drifted: bool) -> str:
    return f"{psi:.2f}{'!' if has_drifted else ' '}"
