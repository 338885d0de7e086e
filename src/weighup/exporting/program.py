"""A model and its policy, lowered to the expressions of an export's outputs.

A case with a gap is treated as `guards.gap_probing` treats it. It is scored once more for each
value that the gap may hide, and if it has several gaps, once for each rival action with the values
that came nearest to changing its action. If any of those does, the action is withheld.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from weighup.advisor.deciding.decider import Decider
from weighup.advisor.model import Model
from weighup.advisor.policy import Policy
from weighup.errors import listing
from weighup.exporting.choices import ActionChooser, QuantityChooser
from weighup.exporting.costs import Pricing
from weighup.expressions import form
from weighup.expressions.beliefs import Belief
from weighup.expressions.form import MISSING, Expression, NotExportableError, where

#: A margin and the position of its filling are packed into one whole number, to take the greatest.
_MOST_MARGIN, _MARGIN_STEPS, _POSITIONS = 30.0, 1e12, 256


@dataclass(frozen=True, eq=False)
class _Gap:
    """A column that may have one. `fillings` are the `inputs` to try: (its inputs, values)."""

    is_there: Expression
    inputs: slice
    fillings: np.ndarray


def outputs_of(model: Model, policy: Policy) -> dict[str, Expression]:
    """The action if there are costs, and the chances or the mean."""
    _refuse_by_name(model, policy)
    cells = [column.expressed(model.usual_cells.has_blanks(column)) for column in model.columns]
    inputs = [each for own, _ in cells for each in own]
    offset = _offset(model)

    def believe(inputs: list[Expression]) -> Belief:
        return model.plan.expressed(inputs, offset)

    labels = model.outcome.labels
    if policy.costs is None:
        return believe(inputs).outputs(labels)
    decider = Decider(model, policy)
    pricing = Pricing(decider)
    chooser = QuantityChooser(pricing) if decider.costs.quantity else ActionChooser(pricing)
    gaps = [
        _Gap(is_gap, decider.prober.spans[place], fillings)
        for place, (_, is_gap) in enumerate(cells)
        if is_gap is not form.FALSE and (fillings := decider.prober.fillings(place)) is not None
    ]

    # Variant 0 is the case as it is. Each of the others has one gap filled.
    tried = form.variant([(form.TRUE, 1), *((gap.is_there, gap.fillings.shape[1]) for gap in gaps)])
    starts = np.cumsum([1, *(gap.fillings.shape[1] for gap in gaps)]).tolist()
    positions = [
        where((tried >= start) & (tried < end), tried - start, MISSING)
        for start, end in pairwise(starts)
    ]
    belief = believe(_with_fillings(inputs, gaps, positions))

    def as_it_is(value: Expression) -> Expression:
        return form.greatest(where(tried.equals(0), value, MISSING), tried)

    choice = [as_it_is(value) for value in chooser.choice(belief)]
    is_doubtful = pricing.rests_on_a_code()
    if gaps:
        margins = chooser.margins(choice, belief)
        changes = _any_is_positive(margins, tried)
        is_doubtful |= changes
        if len(gaps) > 1:
            nearest = [
                [_nearest(each, position, tried) for each in margins] for position in positions
            ]
            several = (form.total(where(gap.is_there, 1, 0) for gap in gaps) > 1) & ~changes
            rival = form.variant([(several, len(margins))])
            chosen = [
                where(gap.is_there, form.choose(rival, own), MISSING)
                for gap, own in zip(gaps, nearest, strict=True)
            ]
            together = believe(_with_fillings(inputs, gaps, chosen))
            is_doubtful |= _any_is_positive(chooser.margins(choice, together), rival)
    figures = {name: as_it_is(value) for name, value in belief.outputs(labels).items()}
    return {"action": chooser.action(choice, is_doubtful), **figures}


def _with_fillings(
    inputs: list[Expression], gaps: list[_Gap], positions: list[Expression]
) -> list[Expression]:
    """The inputs, with the filling at each gap's position unless that is missing."""
    inputs = inputs.copy()
    for gap, position in zip(gaps, positions, strict=True):
        inputs[gap.inputs] = [
            where(position.is_missing(), own, form.table(position, np.append(values, np.nan)))
            for own, values in zip(inputs[gap.inputs], gap.fillings, strict=True)
        ]
    return inputs


def _any_is_positive(margins: list[Expression], over: Expression) -> Expression:
    return form.greatest(where(form.any_of(each > 0 for each in margins), 1, 0), over) > 0


def _nearest(margin: Expression, position: Expression, over: Expression) -> Expression:
    """The first position at which the margin is greatest."""
    steps = form.clip(form.filled(margin, -_MOST_MARGIN), -_MOST_MARGIN, _MOST_MARGIN)
    packed = form.floor(steps * _MARGIN_STEPS) * _POSITIONS + (_POSITIONS - 1 - position)
    return _POSITIONS - 1 - form.greatest(packed, over) % _POSITIONS


def _offset(model: Model) -> Expression:
    if model.roles.exposure is None:
        return form.constant(0)
    exposure = form.number(model.roles.exposure)
    is_usable = (exposure >= 0) & (exposure < 1e100)
    return form.log(where(is_usable, form.clip(exposure, 1e-30, np.inf), MISSING))


def _refuse_by_name(model: Model, policy: Policy) -> None:
    instead = "Use 'weighup serve' or 'weighup decide'."
    if model.roles.action:
        raise NotExportableError(
            f"A model fitted with --action {model.roles.action!r} cannot be exported. {instead}"
        )
    if model.rivals:
        raise NotExportableError(
            f"A model fitted with --among {model.rivals.among!r} compares a row with its rivals, "
            "which cannot be exported. Use 'weighup decide'."
        )
    if model.needs_tables:
        raise NotExportableError(
            "A model fitted with --history or --join describes a case by other rows, which cannot "
            f"be exported. {instead}"
        )
    if model.outcome.duration:
        raise NotExportableError(
            f"A model of time to an event, fitted with --duration {model.outcome.duration!r}, "
            f"cannot be exported. {instead}"
        )
    if (costs := policy.costs) is None:
        return
    limited = [name for name, limit in costs.limit_of.items() if not limit.is_zero]
    if limited or costs.allowance:
        what = f"The capacity of {listing(limited)}" if limited else "The [budget]"
        raise NotExportableError(
            f"{what} needs a count across cases, which an export cannot keep. Give --costs without "
            "it, or use 'weighup serve'."
        )
