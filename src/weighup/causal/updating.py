"""Teaching a model of effects a new log, without the old one.

An update moves the level, and each effect's average. How an effect differs between cases stays as
it was fitted. As at the fit, the basis is centred on the actions that cases like each might have
got, here in the new log, so that a change in who got an action is not taken for its effect.

The earlier cases are kept as the curvature of their loss in those few parameters. Minimising the
new loss plus that quadratic weighs the old and the new by how much each can tell.
"""

from dataclasses import replace

import numpy as np

from weighup.causal.action_stack import ActionPlan, ActionStack, Information
from weighup.causal.actions import Action
from weighup.causal.assignment import Assignment, FittedAssignment
from weighup.causal.differences import derivatives, pseudo_inverse
from weighup.causal.log import Log
from weighup.errors import check_range

#: The prior standard deviation of a change in the level, on the scale of the scores. It is wide,
#: as the level drifts, and the new cases have the last word on it.
_LEVEL_SPREAD = 0.5
_MOST_STEPS = 20
_LONGEST_STEP, _LAST_STEP = 1.0, 1e-6


class _Loss:
    """A log's loss, if the level and the effects move from each case's `coefficients`.

    The parameters have shape (1 + varying effects, outputs), and are flattened.
    """

    def __init__(
        self, plan: ActionPlan, log: Log, assigned: FittedAssignment, coefficients: np.ndarray
    ) -> None:
        cases, action = log.cases, plan.stack.action
        scores = plan.scores_under(coefficients, log.taken)
        offset = cases.offsets(np.arange(len(cases)))
        belief = plan.belief_under(coefficients, cases.inputs, offset, log.taken)
        rows = plan.head.correction_rows(cases.block, belief, scores)
        self.family, intercepts = plan.head.correction_family()
        self.y = rows.y
        self.eta = scores + intercepts[:, None] + (0 if rows.offset is None else rows.offset)
        self.weight = log.balanced_weight(assigned)
        self.usual = _usual_basis(action, assigned.assignment, assigned.held_out)
        centred = action.basis(log.taken)[: action.varying] - self.usual
        self.design = np.vstack([np.ones(len(cases)), centred])
        self.shape = len(self.design), len(scores)

    def at(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the Hessian."""
        moved = parameters.reshape(self.shape).T @ self.design
        slope, curvature = derivatives(self.family, self.eta + moved, self.y)
        weighted = self.design * self.weight
        hessian = np.empty((*self.shape, *self.shape))
        for first, second in np.ndindex(curvature.shape[:2]):
            hessian[:, first, :, second] = (weighted * curvature[first, second]) @ self.design.T
        return (weighted @ slope.T).ravel(), hessian.reshape(parameters.size, -1)


def _usual_basis(action: Action, assignment: Assignment, scores: np.ndarray) -> np.ndarray:
    """The varying effects' basis, averaged over the actions that each case might have got."""
    nodes, chances = assignment.nodes(scores)
    return np.einsum("jn,kjn->kn", chances, action.basis(nodes)[: action.varying])


def first_information(
    plan: ActionPlan, log: Log, assigned: FittedAssignment, held_out: np.ndarray
) -> Information:
    """What the fit's own log tells. `held_out` has its cases' coefficients."""
    loss = _Loss(plan, log, assigned, held_out)
    hessian = loss.at(np.zeros(np.prod(loss.shape)))[1]
    outputs = loss.shape[1]
    hessian[:outputs] = 0
    hessian[:, :outputs] = 0
    hessian[:outputs, :outputs] = np.eye(outputs) / _LEVEL_SPREAD**2
    return Information(hessian, np.zeros_like(hessian), np.zeros(outputs))


def after_log(
    plan: ActionPlan, log: Log, assigned: FittedAssignment, scores: np.ndarray, forget: float
) -> ActionStack:
    """The plan's stack after a new log, for whose cases it gives these mean `scores`.

    `forget` is the share of the earlier updates' weight to drop.
    """
    stack, known = plan.stack, plan.stack.information
    assert known is not None
    kept = (1 - check_range("forget", forget, 0, 1)) * known.of_updates
    prior = known.of_fit + kept
    loss = _Loss(plan, log, assigned, scores)
    parameters = np.zeros(len(prior))
    for _ in range(_MOST_STEPS):  # of Newton's method
        gradient, hessian = loss.at(parameters)
        step = pseudo_inverse(hessian + prior) @ (gradient + prior @ parameters)
        length = np.abs(step).max()
        parameters -= step / max(length / _LONGEST_STEP, 1)
        if length < _LAST_STEP:
            break
    level, effects = np.split(parameters.reshape(loss.shape), [1])

    # The stack centres an effect on the fit's assignment, and the new log's may differ.
    at_fit = _usual_basis(stack.action, stack.assignment, plan.assignment_scores(scores))
    apart = np.average(at_fit - loss.usual, axis=1, weights=loss.weight)
    shift = known.level_shift + level[0] + apart @ effects

    folds = []
    for fold in stack.folds:
        constants = fold.effects.constants.copy()
        constants[: len(effects)] += effects
        folds.append(replace(fold, effects=replace(fold.effects, constants=constants)))
    return replace(stack, folds=folds, information=Information(known.of_fit, kept + hessian, shift))
