"""Teaching an advisor new rows without the old ones. Its stack stays, and a correction learns."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from weighup.advisor.advisor import Advisor
from weighup.advisor.evaluate import trial_on
from weighup.advisor.new_cases import read_new_cases
from weighup.advisor.pricing import repriced
from weighup.assessment.assessment import Assessment, Trial, assess
from weighup.data.source import Block
from weighup.data.table import Table
from weighup.dataset.batch import Batch, owners
from weighup.distributions.base import Distribution
from weighup.ensemble.correction import Correction
from weighup.errors import InputError, listing
from weighup.features.columns.base import SHARES, Column
from weighup.features.extremes import FEWEST_SHARING
from weighup.features.privacy import MANY_LEVELS, Holders
from weighup.features.splines import Term
from weighup.guards import ripeness
from weighup.guards.seen_rows import Sketch
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.outcomes.head import CountHead, FamilyHead, Head, NumberHead
from weighup.outcomes.residuals import highest_log_rate, with_room_for
from weighup.wording import counted, percent

_PARAMETERS = 1500  # the most that a correction has
_MOST_ROWS = 500_000
_FEWEST_NEWEST = 100  # rows, for the newest to be judged by themselves
_MANY_UNKNOWN = 0.2  # the share of rows without an outcome from which the others may mislead


def update(
    advisor: Advisor, data: Any, forget: float, allow_shift: bool, allow_seen: bool, **reading: Any
) -> Advisor:
    if len(advisor.outcome.labels) ** 2 > _PARAMETERS:
        raise InputError(
            "A model of so many classes cannot be updated. Fit it again on all the rows."
        )
    new_cases = read_new_cases(advisor, data, _MOST_ROWS, allow_seen, **reading)
    drawn, before, is_whole = new_cases.drawn, new_cases.batch, not new_cases.is_sample
    holders = Holders(advisor.roles.groups(before.table), advisor.roles.weights(before.table))
    columns = [
        _widened(column, before.table, name, None if _keeps_all(advisor, column) else holders)
        for column, name in zip(advisor.columns, before.names, strict=True)
    ]
    batch = Batch.of(before.table, columns, advisor.roles)
    if not allow_shift:
        advisor.check(
            batch if is_whole else Batch.of(drawn.even(), columns, advisor.roles),
            advisor.costs,
        )
    weight, belief = drawn.weight * advisor.roles.weights(batch.table), advisor.believe(before)[0]
    y = new_cases.outcome.read(batch.table)
    rows = np.flatnonzero(~np.isnan(y) & (weight > 0))
    shortfall: list[float] = []
    if not allow_shift and len(rows):
        known = Block(None, y[rows], _as_cases(weight[rows], is_whole))
        unknown = weight[np.isnan(y)].sum() / weight.sum()
        shortfall = _require_ripe(advisor, batch.table, rows, known, belief[rows], unknown)
    if real := advisor.summary.real_shares:  # the new rows are taken to be sampled too
        totals = np.bincount(y[rows].astype(np.intp), weight[rows], len(real))
        ratios = np.append(np.array(real) * totals.sum() / totals.clip(1e-300), 1)
        weight = weight * ratios[np.nan_to_num(y, nan=-1).astype(np.intp)]
    priced = advisor.costs and all(batch.table.find(name) for name in advisor.costs.columns)
    cases = advisor.case_costs(advisor.costs, batch.table) if advisor.costs and priced else None
    trial = trial_on(
        before, belief, cases, new_cases.outcome, replace(advisor.roles, weight=None), None, weight
    )
    stack = replace(advisor.stack, correction=None)
    scores = (
        stack.reading(before.contents)
        .scores(advisor.stack.base_inputs(before.inputs)[:, rows])
        .mean(axis=0)
    )
    correction = advisor.stack.correction or _start(advisor, scores)
    for place, old, new in zip(
        owners(columns).searchsorted(np.arange(len(columns))), advisor.columns, columns, strict=True
    ):
        if len(new.levels) > len(old.levels):
            room = max(_PARAMETERS - len(correction.belief.mean), 0) // len(scores) // 2
            own = len(old.levels) + np.sort(
                np.argsort(-new.profile[len(old.levels) :], kind="stable")[:room]
            )
            correction = correction.with_levels(place, len(new.levels), own)
    taught = _outcomes(
        advisor,
        Block(None, y[rows], _as_cases(weight[rows], is_whole), batch.offset[rows]),
        belief[rows],
        advisor.believe(before)[1].mean(axis=0)[0, rows],
    )
    stack = replace(
        stack,
        head=_with_room(stack.head, Block(None, y[rows], weight[rows], batch.offset[rows])),
        correction=correction.after(scores, batch.inputs[:, rows], taught, forget),
    )
    result, added = assess(trial), round(drawn.weight[rows].sum())
    result = replace(result, notes=[*new_cases.notes, *result.notes])
    name = Path(drawn.table.name).name
    sketch = Sketch.of(name, batch, y, rows, len(rows) / max(added, len(rows)))
    learned = replace(
        advisor,
        columns=columns,
        stack=stack,
        summary=replace(
            advisor.summary,
            rows_added=advisor.summary.rows_added + added,
            sketches=[*advisor.summary.sketches, sketch],
            shortfall=shortfall,
        ),
    )
    news = _news(advisor, learned, trial, learned.believe(batch)[0][rows], result)
    rows_of = f"{counted(added, 'new row')} of {name}"
    tested = f"the {rows_of}, before they were learned from"
    learned = replace(
        learned, summary=replace(learned.summary, tested=tested, assessment=result, news=news)
    )
    return repriced(advisor, learned, batch.table, weight)


def _as_cases(weight: np.ndarray, whole: bool) -> np.ndarray:
    """Whole weights count cases. Others say only how much each row matters."""
    return (
        weight if whole and (weight % 1 == 0).all() else weight * weight.sum() / (weight @ weight)
    )


def _require_ripe(
    advisor: Advisor,
    table: Table,
    rows: np.ndarray,
    known: Block,
    belief: Distribution,
    unknown: float,
) -> list[float]:
    """Refuse outcomes that are not all in yet, or else give the `Summary.shortfall` after them.

    `known` and `belief` are of the table's `rows`. An `unknown` share of its rows has no outcome.
    """
    outcome, summary = advisor.outcome, advisor.summary
    evidence = outcome, known.y, known.weight, belief
    if summary.real_shares:  # rows that were sampled by their outcomes cannot show the real rates
        _refuse(table.name, ripeness.only_outcome(*evidence))
        return []
    _refuse(table.name, ripeness.missing_outcomes(*evidence))
    if (times := advisor.roles.times(table)) is not None:
        new = np.flatnonzero(ripeness.newest_rows(times[rows]))
        if len(new) >= _FEWEST_NEWEST:
            newest = outcome, known.y[new], known.weight[new], belief[new]
            _refuse(f"the newest fifth of {table.name}", ripeness.missing_outcomes(*newest))
    if unknown > _MANY_UNKNOWN:
        _refuse(table.name, ripeness.surplus_outcome(*evidence))
    shortfall = ripeness.shortfall_after(summary.shortfall, *evidence)
    _refuse(f"{table.name} and the latest updates", ripeness.long_shortfall(outcome, shortfall))
    return shortfall


def _refuse(where: str, problem: str | None) -> None:
    if problem:
        raise InputError(
            f"In {where}, {problem}. Outcomes that are not all in yet, or rows chosen by their "
            "outcome, would make the model worse, so it is left as it was. Give every case of "
            "a period whose outcomes are complete. If things really have changed, go on with "
            "--allow-shift (allow_shift=True in Python)."
        )


def _with_room(head: Head, rows: Block) -> Head:
    """The head, with its limits on a prediction raised to leave room above these outcomes."""
    if isinstance(head, CountHead):
        return replace(head, highest=max(head.highest, highest_log_rate(rows)))
    if isinstance(head, NumberHead):
        return replace(head, scale=with_room_for(head.scale, rows.y))
    return head


def _keeps_all(advisor: Advisor, column: Column) -> bool:
    return advisor.summary.model == "neighbors" or column.name in advisor.roles.keep


def _widened(column: Column, table: Table, name: str, holders: Holders | None) -> Column:
    """A category with the table's new levels after its own.

    With `holders`, a column of many levels takes only those that enough people share.
    """
    if not column.levels:
        return column
    positions, labels = table.labels(name)
    is_new = np.array([column.level_of(label) < 0 for label in labels], dtype=bool)
    if holders and (column.rare_share or len(column.levels) + is_new.sum() > MANY_LEVELS):
        shared = holders.count(np.where(positions < 0, np.nan, positions), len(labels))
        is_new &= shared >= FEWEST_SHARING
    new = np.flatnonzero(is_new)
    counts = np.bincount(positions + 1, minlength=len(labels) + 1)[1:][new]
    return replace(
        column,
        levels=[*column.levels, *(labels[k] for k in new)],
        profile=np.append(column.profile, counts.clip(max=0.999 * column.profile.max())),
    )


def _start(advisor: Advisor, scores: np.ndarray) -> Correction:
    """Lines and levels for the columns that matter most. A bound column keeps the stack's curve."""
    terms, room = {}, _PARAMETERS // len(scores) // 3
    for column, _ in sorted(
        zip(advisor.columns, advisor.summary.effects, strict=True),
        key=lambda pair: -pair[1].influence,
    ):
        if (
            column.content
            or column.kind == "date"
            or column.window
            or advisor.roles.direction(column.name)
            or len(column.levels) > min(room, 30)
            or room < 1
        ):
            continue
        if column.levels:
            terms[column.name] = Term.of_levels(
                np.arange(len(column.levels)) + 0.0, len(column.levels)
            )
        else:
            terms[column.name] = Term.of_numbers(
                np.interp(np.linspace(0.01, 0.99, 99), SHARES, column.profile), 0
            )
        room -= len(terms[column.name].kinds)
    inputs = [(column, k) for column in advisor.columns for k in range(column.width)]
    head, known = advisor.stack.head, np.array([len(column.levels) for column, _ in inputs])
    family, base = (
        (head.family, head.intercepts)
        if isinstance(head, FamilyHead)
        else (Poisson(), [head.intercept])
        if isinstance(head, CountHead)
        else (Gaussian(), [0.0])
    )
    return Correction.start(
        [terms.get(column.name, Term.empty()) for column, _ in inputs],
        known,
        family,
        np.array(base),
        scores.mean(axis=1),
    )


def _outcomes(advisor: Advisor, rows: Block, belief: Any, score: np.ndarray) -> Block:
    """The rows as the correction's family sees them."""
    if isinstance(head := advisor.stack.head, FamilyHead):
        return replace(rows, offset=None)
    if isinstance(head, CountHead):
        return replace(
            rows,
            weight=rows.weight
            / np.average(belief.std() ** 2 / belief.mean(), weights=belief.mean()),
        )
    # A number's miss is taken from the mean of its whole distribution, on the scale of the scores.
    least = 1e-9 * belief.values.max() if head.scale.power < 1 else -np.inf
    scored = replace(
        belief, values=head.scale.to_score(np.maximum(belief.values, least)), plausible=None
    )
    noise = max(float(np.mean(scored.std() ** 2)), 1e-6)
    miss = np.clip(
        head.scale.to_score(np.maximum(rows.y, least)) - scored.mean(),
        -20 * noise**0.5,
        20 * noise**0.5,
    )
    return Block(None, score + miss, rows.weight / noise)


def _news(
    old: Advisor, new: Advisor, trial: Trial, corrected: Distribution, result: Assessment
) -> list[str]:
    """What the update did, and whether it is time for a full refit."""
    lines = [
        f"Updates have added {counted(new.summary.rows_added, 'row')}, as a linear correction. "
        "The savings quoted before no longer apply."
    ]
    for before, after in zip(old.columns, new.columns, strict=True):
        lines += [f"New in {after.name!r}: {listing(after.levels[len(before.levels) :], 5)}."] * (
            len(after.levels) > len(before.levels)
        )
    outcomes = (
        np.array(new.outcome.labels)[trial.y.astype(np.intp)] if new.outcome.labels else trial.y
    )

    def losses(belief: Distribution) -> np.ndarray:
        return (
            -np.maximum(belief.log_prob(outcomes), -30)
            if new.outcome.labels
            else np.abs(belief.quantile(0.5) - outcomes)
        )

    gain = trial.sample.interval(
        losses(trial.belief) - losses(corrected), losses(trial.belief) + 1e-300
    )
    signs = {
        "the new rows are more than half as many as the model was fitted to": 2
        * new.summary.rows_added
        > new.summary.rows,
        f"things have changed, as the correction cut the error by {percent(gain.value)}": gain.low
        > 0.03
        and len(outcomes) >= 100,
        f"the 90% intervals held {percent(result.accuracy.coverage or 0)} of the new outcomes": (
            result.accuracy.coverage or 1
        )
        < 0.87 - 1 / len(outcomes) ** 0.5,
    }
    due = [sign for sign, seen in signs.items() if seen]
    return [
        *lines,
        f"A full refit is due: {'; '.join(due)}."
        if due
        else "Nothing suggests that a full refit is due.",
    ]
