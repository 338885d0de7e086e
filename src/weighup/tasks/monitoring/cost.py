"""What the drift is likely to cost."""

from dataclasses import replace

import numpy as np

from weighup.tasks.monitoring.decisions import Decided
from weighup.tasks.monitoring.outcomes import Outcomes
from weighup.tasks.monitoring.result import Finding, Monitoring
from weighup.tasks.monitoring.windows import Windows
from weighup.wording import amount, counted

_MEASURED = "In the {} concerned, the savings were {} per case below those quoted, {} in all."
_OF_CALIBRATION = (
    "In the {} concerned, acting on predictions that are so far off loses about {} per case, {} in "
    "all."
)
_OF_INPUTS = (
    "If the {} concerned are really as before, and only their figures have moved, the changed "
    "actions lose about {} per case, {} in all. Information that is lost, and undecided cases, "
    "cost more."
)


def with_cost(
    result: Monitoring, windows: Windows, outcomes: Outcomes, decided: Decided, moves: np.ndarray
) -> Monitoring:
    """`moves` are what each row's scores lack of the baseline's mean: (outputs, rows).

    Savings that fell short are measured. Otherwise the actions are priced under corrected scores:
    with the columns that moved put back, or else shifted to fit the outcomes or the baseline.
    """
    of_savings = [each for each in outcomes.findings if each.kind in ("savings", "value")]
    if of_savings:
        count, loss = _shortfall(result, _touched(of_savings, windows), outcomes)
        return _worded(result, _MEASURED, count, loss)

    inputs = decided.decider.model.column_names
    of_columns = [each for each in result.findings if each.column in inputs]
    of_calibration = (
        [] if of_columns else [each for each in outcomes.findings if each.kind == "calibration"]
    )
    touched = _touched(of_columns or of_calibration or result.findings, windows)
    weight, shifts = windows.periods.weight, np.zeros(moves.shape)
    for window in touched:
        rows, figures = windows.rows(window), outcomes.figures[window]
        names = {each.column for each in of_columns if each.kind != "undecided"}
        if names and (restoring := decided.restoring_shifts(rows, names)) is not None:
            shifts[:, rows] = restoring
        elif of_calibration and figures:
            shifts[:, rows] = decided.calibrating_shift(rows, figures.gap.value)[:, None]
        else:
            shifts[:, rows] = np.average(moves[:, rows], axis=1, weights=weight[rows])[:, None]
    rows = windows.rows(*touched)
    loss = float(np.average(decided.regrets(shifts)[rows], weights=weight[rows]))
    sentence = _OF_CALIBRATION if of_calibration else _OF_INPUTS
    return _worded(result, sentence, round(weight[rows].sum()), loss)


def _shortfall(result: Monitoring, touched: list[int], outcomes: Outcomes) -> tuple[int, float]:
    """How many cases saved less than was quoted, and by how much each."""
    assert result.quoted_saving is not None
    assert outcomes.saving_per_case is not None
    ripe = filter(None, (outcomes.figures[window] for window in touched))
    measured = [(own.rows, own.saving_per_case.value) for own in ripe if own.saving_per_case]
    counts, savings = np.array(measured or [(result.rows, outcomes.saving_per_case.value)]).T
    saved = float(np.average(savings, weights=counts))
    return int(counts.sum()), result.quoted_saving.value - saved


def _touched(findings: list[Finding], windows: Windows) -> list[int]:
    """The windows in which anything was found, and none within another."""
    names = {name for finding in findings for name in finding.periods}
    is_named = np.array([windows.name(window) in names for window in range(len(windows))])
    return windows.narrowest(is_named) or [len(windows) - 1]


def _worded(result: Monitoring, sentence: str, count: int, loss: float) -> Monitoring:
    loss = max(loss, 0.0)
    said = sentence.format(counted(count, "case"), amount(loss), amount(loss * count))
    return replace(
        result, likely_cost_per_case=loss, likely_cost=loss * count, costs_in_words=[said]
    )
