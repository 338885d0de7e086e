"""From a log to a model of its action's effects, with beliefs about cases that it never saw."""

from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from weighup.causal.action_stack import (
    ActionFold,
    ActionStack,
    coefficients,
    effects_of,
    outcomes_at,
)
from weighup.causal.actions import Action, NamedAction, Options
from weighup.causal.assignment import FittedAssignment
from weighup.causal.differences import Expansion, learn_effects
from weighup.causal.log import Log
from weighup.causal.regressions import Regression, Splits
from weighup.causal.updating import first_information
from weighup.data.read import open_table
from weighup.distributions.by_action import ByAction
from weighup.errors import InputError
from weighup.features.columns.detection import learn_column
from weighup.numerics.threads import in_parallel
from weighup.outcomes.base import Outcome
from weighup.outcomes.head import Head

_MOST_EFFECTS = 60  # that differ between cases, counting each output: each is a stack
_MOST_TESTED = 6_000_000  # pairs of a case and an action on offer
_FEWEST_FOR_A_HEAD = 200  # cases of one action


@dataclass(frozen=True, eq=False)
class LearnedEffects:
    """The final `stack`, and `folds` for every split.

    `assigned` and `adjusted` know the controls too. They are the held-out assignment, and the
    held-out coefficients, by which a policy is judged.
    """

    log: Log
    splits: Splits
    outcome: Regression
    stack: ActionStack
    folds: list[ActionFold]
    assigned: FittedAssignment
    adjusted: np.ndarray

    def tested(self, options: Options) -> tuple[np.ndarray, ByAction, np.ndarray]:
        """The log's tested rows, the beliefs of folds that never saw them, and their splits."""
        cases, splits = self.log.cases, self.splits
        first = len(splits.random) if splits.forward else 0
        step = 1 + len(cases) * len(options.names) // _MOST_TESTED
        tests = [replace(split, test=split.test[::step]) for split in splits.every[first:]]

        def belief(k: int) -> ByAction:
            plan = replace(self.stack, folds=[self.folds[first + k]]).plan_for(options)
            inputs = cases.inputs.take(tests[k].test, axis=1)
            scores = plan.scores(inputs, cases.embeddings)
            return plan.distribution(scores, inputs, cases.offsets(tests[k].test))

        tested = np.concatenate([split.test for split in tests])
        place_of = np.full(len(cases), -1)
        place_of[tested] = np.arange(len(tested))
        rows = np.flatnonzero(place_of[cases.of_row] >= 0)
        places = place_of[cases.of_row[rows]]
        beliefs = ByAction.joined(list(in_parallel(belief, range(len(tests)))))
        numbers = np.repeat(np.arange(len(tests)), [len(split.test) for split in tests])
        return rows, beliefs[places], numbers[places]


def learn_from_log(log: Log, outcome: Outcome, time: str | None, splits: Splits) -> LearnedEffects:
    log.require_every_action()
    regression = _fit_outcome(log, outcome, splits)
    action = log.action.on_link(regression.target.family.link)
    log = replace(log, action=action)
    assigned = log.assignment(splits)
    lasting = log.lasting_assignment(assigned, time, splits)

    cases, adjusted = log.cases, log.adjusted
    nodes, chances = assigned.assignment.nodes(assigned.held_out)

    def at_nodes(k: int, test: np.ndarray) -> np.ndarray:
        inputs = adjusted.inputs.take(test, axis=1)
        return outcomes_at(regression.stacks[k], action, inputs, cases.embeddings, nodes[:, test])

    offset = cases.offsets(np.arange(len(cases)))
    expansion = Expansion(
        action, regression, offset, log.taken, nodes, chances, splits.held_out(at_nodes)
    )
    balanced = replace(cases, weight=log.balanced_weight(assigned))
    effects = learn_effects(expansion, balanced, log.columns, splits)

    def of_split(k: int, test: np.ndarray) -> np.ndarray:
        return effects_of(effects[k], cases.inputs.take(test, axis=1), cases.embeddings)

    held_out = coefficients(action, nodes, chances, expansion.at_nodes, splits.held_out(of_split))
    # An assignment knows no outcomes, so a forward split may borrow that of a random one.
    folds = [
        ActionFold(*each)
        for each in zip(regression.stacks, cycle(lasting.stacks), effects, strict=False)
    ]
    final = folds[: len(splits.random)]
    heads = _fit_heads(action, regression, log.taken)
    stack = ActionStack(action, lasting.assignment, final, heads, log.usual_controls)
    plan = stack.plan_for(action.options(None))
    stack = replace(stack, information=first_information(plan, log, assigned, held_out))
    return LearnedEffects(log, splits, regression, stack, folds, assigned, held_out)


def _fit_outcome(log: Log, outcome: Outcome, splits: Splits) -> Regression:
    """The outcome given the columns, the controls and the action."""
    action, cases = log.action, log.adjusted
    if action.varying * max(len(outcome.labels), 1) > _MOST_EFFECTS:
        raise InputError(
            f"{action.varying + 1} actions and {len(outcome.labels)} outcomes are too many effects "
            f"to learn: the limit is {_MOST_EFFECTS}. Group some of them."
        )
    done = action.inputs(log.taken)
    names = [f"action {place}" for place in range(len(done))]
    table = open_table(dict(zip(names, done, strict=True)))
    own = [learn_column(table, name, cases.weight, "number") for name in names]
    cases = replace(cases, inputs=np.vstack([cases.inputs, done]))
    return splits.regress(cases, [*log.columns, *log.controls, *own], outcome)


def _fit_heads(action: Action, regression: Regression, taken: np.ndarray) -> list[Head]:
    """An action may also change the outcome's spread, so a common named one has its own head."""

    def head_of(cases: np.ndarray) -> Head:
        score = regression.held_out[0, cases]
        return regression.target.fit_head(cases, score, regression.intercepts)

    shared = head_of(np.arange(len(taken)))
    if not isinstance(action, NamedAction):
        return [shared]
    by_action = [np.flatnonzero(taken == place) for place in range(len(action.names))]
    return [head_of(own) if len(own) >= _FEWEST_FOR_A_HEAD else shared for own in by_action]
