"""From the findings to what should be done."""

from weighup.errors import listing
from weighup.tasks.monitoring.result import CHECK_FEED, FINE, REFIT, UPDATE, Finding

_FAR_PSI = 0.5  # of the scores, from which a linear correction is not trusted to be enough


def verdict_of(findings: list[Finding], score_psi: float, outcomes_agree: bool) -> tuple[str, str]:
    """The verdict, and the advice in full.

    `outcomes_agree` says that the newest cases' outcomes are ripe, and were as the model expected.
    """
    if not findings:
        return FINE, "Nothing has moved beyond ordinary noise."
    current = [finding for finding in findings if finding.is_current]
    if not current:
        return CHECK_FEED, (
            f"It has passed, but find out what happened{_to(findings)}, and review those cases. "
            "--since leaves earlier periods out."
        )

    def of(*kinds: str) -> list[Finding]:
        return [finding for finding in current if finding.kind in kinds]

    if faults := of("feed", "undecided"):
        return CHECK_FEED, f"Find out what has happened{_to(faults)}, before any update or refit."
    if of("ranking", "value"):
        return REFIT, "The model has lost its edge. Run 'weighup fit' with the newer cases."
    moved = of("column")
    if len(moved) == 1 and not outcomes_agree:
        return CHECK_FEED, (
            f"Only {moved[0].column!r} has moved. If it is measured as before, the cases have "
            "changed: run 'weighup update' once their outcomes are in."
        )
    if len(moved) > 1 and score_psi >= _FAR_PSI and not outcomes_agree:
        return REFIT, (
            "These cases are far from those that the model knows. Run 'weighup fit' with them once "
            "their outcomes are in."
        )
    if of("calibration", "savings"):
        return UPDATE, "It still orders the cases well. Run 'weighup update' with the ripe ones."
    if outcomes_agree:
        return UPDATE, (
            "The cases have changed, though the model still holds for them. 'weighup update' makes "
            "them the baseline, and prices any capacities anew."
        )
    return UPDATE, "The cases have changed. Run 'weighup update' once their outcomes are in."


def _to(findings: list[Finding]) -> str:
    columns = dict.fromkeys(finding.column for finding in findings if finding.column)
    return f" to {listing(columns)}" if columns else ""
