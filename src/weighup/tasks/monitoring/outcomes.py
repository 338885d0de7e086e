"""Where the outcomes are ripe: calibration, ranking and savings, against the fit's own."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy.special import ndtri

from weighup.advisor.advisor import Advisor
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.model import Model
from weighup.advisor.new_cases import LearnedRowsError, NewCaseOptions, NewCases, read_new_cases
from weighup.advisor.summary import Summary
from weighup.advisor.validation import are_old_enough, as_described, with_periods
from weighup.assessment.discrimination import REACH
from weighup.assessment.intervals import Interval
from weighup.assessment.performance import PERIOD, Performance, Scoresheet
from weighup.data.table import Table
from weighup.distributions.base import Distribution
from weighup.errors import InputError, listing
from weighup.tasks.monitoring.result import Finding
from weighup.tasks.monitoring.revealed import Taken, hiding_actions, promised_rankings
from weighup.tasks.monitoring.windows import ALL, FALSE_ALARMS, Windows
from weighup.wording import amount, counted, percent

_PERIOD_COLUMN = "weighup's period"
_ACTION_COLUMN = "weighup's action"
#: With fewer of a period's outcomes known, those that came first would mislead.
_RIPE_SHARE = 0.8
_FEWEST_JUDGED = 30  # cases
_FEWEST_PERIODS = 8  # to measure their swing
_MEDIAN_STEP = 0.954  # between two standard normal numbers
#: A gap must be this share of the rarer outcome's chance, or of a number's standard deviation.
_LEAST_GAP = 0.1
#: The share of the quoted ranking or saving that must be lost.
_LEAST_LOSS = 0.2
_HEADLINES = {
    "calibration": "the predictions were off",
    "ranking": "the model told the cases apart less well",
    "savings": "the savings fell short",
}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """`figures` has an entry for each window: None, if none of its outcomes is ripe."""

    figures: list[Performance | None]
    saving_per_case: Interval | None = None
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def judge_outcomes(
    advisor: Advisor, table: Table, windows: Windows, options: NewCaseOptions, taken: Taken
) -> Outcomes:
    """The `table` has any derived columns already. `taken` has its rows' actions."""
    model = as_described(advisor.model)
    none: list[Performance | None] = [None] * len(windows)
    target = table.find(model.outcome.name)
    if target is None or table.kind(target) == "empty":
        note = f"No case has its {model.outcome.name!r} yet, so the savings were not checked."
        return Outcomes(none, notes=[note])
    model.outcome.read(table)  # an outcome that cannot be read is the user's to correct

    periods = pl.Series(_PERIOD_COLUMN, windows.periods.parts)
    actions = pl.Series(_ACTION_COLUMN, taken[0])
    marked = replace(table, cells=table.cells.with_columns(periods, actions))
    try:
        new = read_new_cases(model, marked, replace(options, sample_rows=len(table) + 100))
    except LearnedRowsError:
        note = "The model has learned from these cases, so their outcomes were not judged."
        return Outcomes(none, notes=[note])
    except InputError as error:  # none is old enough
        return Outcomes(none, notes=[f"The outcomes were not judged. {error}"])

    is_selected = False
    if not model.roles.action:
        new, is_selected = _without_hidden(model, new, taken[1])
    of_row = new.dataset.table.cells[_PERIOD_COLUMN].to_numpy()
    rows = np.bincount(of_row, minlength=windows.periods.count)
    known = np.bincount(of_row, are_old_enough(new.dataset, of_row), len(rows))
    is_ripe = known >= _RIPE_SHARE * rows
    notes = new.notes.copy()
    if not is_ripe.all():
        notes.append(
            f"{windows.in_words(np.flatnonzero(~is_ripe).tolist())}, under {percent(_RIPE_SHARE)} "
            "of the outcomes are known, so they were not judged."
        )
        dataset = new.dataset.take(np.flatnonzero(is_ripe[of_row]))
        if not len(dataset):
            return Outcomes(none, notes=notes)
        new = replace(new, dataset=dataset, batch=model.read(dataset.table))
    advisor = replace(advisor, model=as_described(model, with_delay=False))
    if model.roles.action:
        judged = _judged_together(advisor, new, windows)
    else:
        judged = _judged(advisor, new, windows, is_selected)
    return replace(judged, notes=[*notes, *judged.notes])


def _without_hidden(model: Model, new: NewCases, actions: list[str]) -> tuple[NewCases, bool]:
    """The cases whose action reveals their outcome, and whether there were others."""
    dataset = new.dataset
    taken = dataset.table.cells[_ACTION_COLUMN].to_numpy()
    hiding = hiding_actions(taken, ~np.isnan(dataset.y))
    if not len(hiding):
        return new, False
    note = (
        f"Cases that get {listing([actions[place] for place in hiding])} seldom have an outcome, "
        "so calibration and ranking are judged on the others, and no saving can be measured."
    )
    dataset = dataset.take(np.flatnonzero(~np.isin(taken, hiding)))
    batch = model.read(dataset.table)
    return replace(new, dataset=dataset, batch=batch, notes=[*new.notes, note]), True


def _judged_together(advisor: Advisor, new: NewCases, windows: Windows) -> Outcomes:
    """If the action changes the outcome, a policy's value takes all the cases that there are."""
    none: list[Performance | None] = [None] * len(windows)
    try:
        result = advisor.evaluate(new.dataset.table, allow_shift=True, allow_seen=True)
    except InputError as error:
        return Outcomes(none, notes=[f"The savings were not checked. {error}"])
    notes = ["As the action changes the outcome, only the savings of all the periods are checked."]
    sure = float(ndtri(1 - FALSE_ALARMS / 4)) / REACH
    said = _shortfall(result.saving_per_case, advisor.summary, result.rows, sure)
    findings = [Finding("value", f"The savings fell short: {said}.", [ALL], True)] if said else []
    return Outcomes(none, result.saving_per_case, findings, [*notes, *result.notes])


def _judged(advisor: Advisor, new: NewCases, windows: Windows, is_selected: bool) -> Outcomes:
    """`is_selected` says that the cases are only those whose action revealed their outcome."""
    model, policy = advisor.model, advisor.policy
    belief = model.believe(new.batch)
    is_priced = policy.costs is not None and not is_selected
    cases = Decider(model, policy).case_costs(new.batch, belief) if is_priced else None
    period_of_row = new.dataset.table.cells[_PERIOD_COLUMN].to_numpy()
    trial = new.trial(belief, cases, new.dataset.weight, period_of_row)
    of_trial = period_of_row[new.dataset.labelled_rows]
    trial = with_periods(trial, (of_trial, windows.period_names))

    ripe, notes, findings = np.unique(of_trial).tolist(), [*trial.notes], []
    short, shortfall = _unreported(new, belief, period_of_row, ripe)
    if short and len(short) < len(ripe):
        ripe = ripe[: -len(short)]
        trial = trial.take(np.flatnonzero(np.isin(of_trial, ripe)))
        notes.append(
            f"{windows.in_words(short)}, {shortfall}. Those outcomes may not all be in yet, so "
            "they were not judged."
        )
    elif short:
        sentence = f"In {ALL}, {shortfall}. The outcomes may not all be in yet."
        findings.append(Finding("feed", sentence, [ALL], True, model.outcome.name))

    sheet = Scoresheet(trial)
    ripe = np.unique(sheet.trial.protected[PERIOD][0]).tolist()
    figures = [
        sheet.part(windows.name(window), PERIOD, members) if set(members) & set(ripe) else None
        for window, members in enumerate(windows.members)
    ]
    overall = figures[-1]
    assert overall is not None
    if not findings:
        usual = [_quoted_ranking(advisor.summary)] * len(windows)
        if is_selected:
            usual = promised_rankings(trial, windows.members)
        source = "expected of such cases" if is_selected else "at the fit"
        findings = _findings(advisor.summary, figures, windows, ripe[-1], usual, source)
    # A bad spell that is over leaves nothing to correct.
    notes += [f"{each.sentence} That has passed." for each in findings if not each.is_current]
    findings = [each for each in findings if each.is_current]
    return Outcomes(figures, overall.saving_per_case, findings, notes)


def _unreported(
    new: NewCases, belief: Distribution, period_of_row: np.ndarray, periods: list[int]
) -> tuple[list[int], str | None]:
    """The last periods, if they are far short of an outcome, as if it were still to be reported."""
    dataset = new.dataset
    short: list[int] = []
    problem = None
    for period in reversed(periods):
        rows = dataset.labelled_rows[period_of_row[dataset.labelled_rows] == period]
        found = dataset.outcome.shortfall(dataset.y[rows], dataset.weight[rows], belief[rows])
        if found is None:
            break
        short.insert(0, period)
        problem = problem or found
    return short, problem


def _findings(
    summary: Summary,
    figures: list[Performance | None],
    windows: Windows,
    newest: int,
    rankings: list[Interval | None],
    source: str,
) -> list[Finding]:
    """`newest` is the last period that is ripe. `rankings` has the one that each window should
    reach, and `source` says where those come from."""
    sure = float(ndtri(1 - FALSE_ALARMS / 4 / 4 / len(windows))) / REACH
    found = []
    swing = _swing([own.gap for own in figures[: newest + 1] if own])
    for kind in _HEADLINES:
        said: list[str | None] = []
        for own, members, ranking in zip(figures, windows.members, rankings, strict=True):
            if own is None or own.rows < _FEWEST_JUDGED:
                said.append(None)
            elif kind == "calibration":
                said.append(_gap(summary, own, sure, swing / np.sqrt(len(members))))
            elif kind == "ranking":
                said.append(_lost_order(ranking, source, own, sure))
            else:
                said.append(_shortfall(own.saving_per_case, summary, own.rows, sure))
        is_flagged = np.array([sentence is not None for sentence in said])
        if not is_flagged.any():
            continue
        flagged = windows.narrowest(is_flagged)
        between = f". In {windows.name(flagged[-1])}, " if len(flagged) > 1 else ": "
        sentence = f"{windows.in_words(flagged)}, {_HEADLINES[kind]}{between}{said[flagged[-1]]}."
        is_current = bool(is_flagged[newest]) or windows.is_current(is_flagged)
        found.append(Finding(kind, sentence, [windows.name(at) for at in flagged], is_current))
    return found


def _swing(gaps: list[Interval]) -> float:
    """The reach of a 90% interval for how a period's gap ordinarily varies, beyond chance.

    Such things as the weather move all of a day's cases together. It is measured by the median
    step from one period to the next, which a lasting change hardly affects.
    """
    if len(gaps) < _FEWEST_PERIODS:
        return 0.0
    step = np.median(np.abs(np.diff([gap.value for gap in gaps])))
    by_chance = np.median([gap.high - gap.value for gap in gaps])
    return float(np.sqrt(max((REACH * step / _MEDIAN_STEP) ** 2 - by_chance**2, 0)))


def _is_below(now: Interval, before: Interval, sure: float) -> bool:
    """`sure` stretches the intervals, which are for 90%."""
    doubt = np.hypot(now.high - now.value, before.value - before.low)
    is_large = now.value < (1 - _LEAST_LOSS) * before.value
    return bool(is_large and before.value - now.value > sure * doubt)


def _gap(summary: Summary, figures: Performance, sure: float, swing: float) -> str | None:
    has_classes = summary.assessment.focus is not None
    scale = min(figures.predicted, 1 - figures.predicted) if has_classes else figures.spread
    test = summary.validation
    # The model's own level is known only as well as its training cases could show it.
    doubt = (figures.gap.high - figures.gap.value) * np.sqrt(1 + figures.rows / summary.rows)
    gaps = [max(each.gap.low, -each.gap.high) for each in test.periods] if test else []
    usual = min(max([0.0, *gaps]), 0.5 * scale)
    if abs(figures.gap.value) < max(_LEAST_GAP * scale, usual + sure * np.hypot(doubt, swing)):
        return None
    if has_classes:
        seen = f"{percent(figures.observed)} were {summary.assessment.focus!r}"
        return f"{seen}, where it expected {percent(figures.predicted)}"
    expected = amount(figures.predicted)
    return (
        f"the mean was {amount(figures.observed, figures.predicted)}, where it expected {expected}"
    )


def _quoted_ranking(summary: Summary) -> Interval | None:
    test = summary.validation
    if test is None or test.overall.ranking is None:
        return None
    # Within one period, the order that comes from the calendar is missing.
    before = test.overall.ranking
    of_periods = [each.ranking.value for each in test.periods if each.ranking]
    if of_periods and (drop := before.value - float(np.median(of_periods))) > 0:
        before = Interval(before.value - drop, before.low - drop, before.high - drop)
    return before


def _lost_order(
    before: Interval | None, source: str, figures: Performance, sure: float
) -> str | None:
    if before is None or figures.ranking is None or not _is_below(figures.ranking, before, sure):
        return None
    measure = "Gini" if figures.gini else "rank correlation"
    return f"its {measure} was {figures.ranking.value:.2f}, against {before.value:.2f} {source}"


def _shortfall(saved: Interval | None, summary: Summary, rows: int, sure: float) -> str | None:
    quoted = summary.assessment.saving_per_case
    if saved is None or quoted is None or not _is_below(saved, quoted, sure):
        return None
    return (
        f"its {counted(rows, 'case')} saved {amount(saved.value, quoted.value)} each, against "
        f"{amount(quoted.value)} quoted"
    )
