"""The stored model of an action's effects, and the plan by which it gives a belief for each."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weighup.causal.actions import Action, Options
from weighup.causal.assignment import Assignment
from weighup.causal.differences import Effects
from weighup.dataset.batch import Embeddings
from weighup.distributions.base import Distribution, Plausible
from weighup.distributions.by_action import ByAction
from weighup.ensemble.scoring_plan import ScoringPlan, jackknife_mixes
from weighup.ensemble.stack import Stack
from weighup.outcomes.head import Head


@dataclass(frozen=True, eq=False)
class ActionFold:
    """What was fitted to one set of cases. The `outcome` stack also reads the action."""

    outcome: Stack
    assignment: list[Stack]
    effects: Effects

    def for_single_cases(self) -> "ActionFold":
        departures = [
            replace(each, stack=each.stack.for_single_cases()) for each in self.effects.departures
        ]
        return ActionFold(
            self.outcome.for_single_cases(),
            [stack.for_single_cases() for stack in self.assignment],
            replace(self.effects, departures=departures),
        )


@dataclass(frozen=True, eq=False)
class Information:
    """The curvature of past cases' loss in the level and the average effects, for an update.

    `level_shift` is what the updates so far have added to each output's level.
    """

    of_fit: np.ndarray
    of_updates: np.ndarray
    level_shift: np.ndarray


@dataclass(frozen=True, eq=False)
class ActionStack:
    """`heads` has one for each named action, or one for every value.

    `controls` are the usual values of inputs that only the outcome stack reads, such as a protected
    column: they were adjusted for, and are the same for every new case.
    """

    action: Action
    assignment: Assignment
    folds: list[ActionFold]
    heads: list[Head]
    controls: np.ndarray
    information: Information | None = None

    def head_of(self, value: float) -> Head:
        return self.heads[int(value) if len(self.heads) > 1 else 0]

    def plan_for(self, options: Options) -> "ActionPlan":
        folds = [fold.outcome.plan.folds[0] for fold in self.folds]
        return ActionPlan(folds, self.heads[0], stack=self, options=options)

    def with_horizon(self, within: float) -> "ActionStack":
        return replace(self, heads=[head.with_horizon(within) for head in self.heads])

    def for_single_cases(self) -> "ActionStack":
        return replace(self, folds=[fold.for_single_cases() for fold in self.folds])

    def with_controls(self, inputs: np.ndarray) -> np.ndarray:
        return np.vstack([inputs, np.tile(self.controls[:, None], inputs.shape[1])])


def outcomes_at(
    stack: Stack, action: Action, inputs: np.ndarray, embeddings: Embeddings, nodes: np.ndarray
) -> np.ndarray:
    """An outcome stack's scores if the rows got the values `nodes`: (nodes, outputs, rows)."""
    count, rows = nodes.shape
    done = action.inputs(nodes.ravel())
    scores = stack.plan.fold_scores(np.vstack([np.tile(inputs, count), done]), embeddings)[0]
    return scores.reshape(len(scores), count, rows).swapaxes(0, 1)


def effects_of(effects: Effects, inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
    """Shape (effects, outputs, rows)."""
    found = np.tile(effects.constants[:, :, None], inputs.shape[1])
    for each in effects.departures:
        scores = each.stack.plan.fold_scores(inputs, embeddings)[0, 0]
        found[each.effect, each.output] += each.scale * scores
    return found


def coefficients(
    action: Action,
    nodes: np.ndarray,
    chances: np.ndarray,
    at_nodes: np.ndarray,
    effects: np.ndarray,
) -> np.ndarray:
    """The level and then the effects, as ((1 + effects) · outputs, rows).

    The level is such that the actions which a case might have got average to the outcome stack's.
    """
    usual = np.einsum("jn,kjn->kn", chances, action.basis(nodes))
    level = np.einsum("jn,jon->on", chances, at_nodes) - np.einsum("kn,kon->on", usual, effects)
    return np.concatenate([level, *effects])


@dataclass(frozen=True, eq=False, kw_only=True)
class ActionPlan(ScoringPlan):
    """A fold's scores are its `coefficients`, and after them the scores of the assignment.

    The `folds` and the `head` are only those of the outcome stacks, so it is never lowered.
    """

    stack: ActionStack
    options: Options

    @property
    def is_lowered(self) -> bool:
        return False

    @cached_property
    def _shape(self) -> tuple[int, int]:
        """Of one row's coefficients."""
        effects, outputs = self.stack.folds[0].effects.constants.shape
        return 1 + effects, outputs

    @cached_property
    def _size(self) -> int:
        return self._shape[0] * self._shape[1]

    def fold_scores(self, inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
        action, assignment = self.stack.action, self.stack.assignment
        wide = self.stack.with_controls(inputs)
        by_fold = []
        for fold in self.stack.folds:
            assigned = assignment.scores(fold.assignment, inputs, embeddings)
            nodes, chances = assignment.nodes(assigned)
            at_nodes = outcomes_at(fold.outcome, action, wide, embeddings, nodes)
            effects = effects_of(fold.effects, inputs, embeddings)
            own = coefficients(action, nodes, chances, at_nodes, effects)
            if known := self.stack.information:
                own[: len(known.level_shift)] += known.level_shift[:, None]
            by_fold.append(np.vstack([own, assigned]))
        return np.array(by_fold)

    def distribution(
        self, fold_scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray
    ) -> ByAction:
        """A slice of its plausible models can be built at once, one's rows after another's."""
        scores = fold_scores.mean(axis=0)
        contexts = self.contexts(scores, inputs, offset)
        mixes = jackknife_mixes(len(fold_scores)) if len(fold_scores) > 1 else np.ones((1, 1))

        def plausible(
            index: int | slice, fold_scores: np.ndarray, contexts: np.ndarray, tried: np.ndarray
        ) -> ByAction:
            own = np.atleast_2d(mixes[index])
            mixed = np.einsum("mf,rsf->smr", own, fold_scores).reshape(self._size, -1)
            return self.beliefs(mixed, np.tile(contexts.T, len(own)), np.tile(tried, (len(own), 1)))

        tried = self.stack.assignment.tried(self.assignment_scores(scores), self.options.values)
        others = Plausible(
            len(mixes), plausible, (fold_scores[:, : self._size].T, contexts.T, tried)
        )
        return replace(self.beliefs(scores, contexts, tried), plausible=others)

    def assignment_scores(self, scores: np.ndarray) -> np.ndarray:
        return scores[self._size :]

    def scores_under(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The outcome's scores if each row got its own value: (outputs, rows)."""
        level, *effects = scores[: self._size].reshape(*self._shape, len(values))
        return level + np.einsum("kn,kon->on", self.stack.action.basis(values), effects)

    def belief_under(
        self, scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray, values: np.ndarray
    ) -> Distribution:
        """If each row got its own value. The spread is as under the first named action."""
        own = self.scores_under(scores, values)
        wide = np.vstack([self.stack.with_controls(inputs), self.stack.action.inputs(values)])
        return self.head.distribution(own, self.head.context(own, wide, offset))

    def contexts(self, scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Each option's head's context: (options, any, rows)."""
        stack, values = self.stack, self.options.values
        done = stack.action.inputs(values)
        wide = np.vstack([stack.with_controls(inputs), np.empty((len(done), len(offset)))])
        found = []
        for place, own in enumerate(self._under_options(scores)):
            wide[-len(done) :] = done[:, place, None]
            found.append(stack.head_of(values[place]).context(own, wide, offset))
        return np.array(found)

    def beliefs(self, scores: np.ndarray, contexts: np.ndarray, tried: np.ndarray) -> ByAction:
        each = zip(self.options.values, self._under_options(scores), contexts, strict=True)
        beliefs = [self.stack.head_of(value).distribution(*rest) for value, *rest in each]
        return ByAction(beliefs, self.options.names, tried)

    @cached_property
    def _bases(self) -> np.ndarray:
        """What each option multiplies the level and the effects by."""
        values = self.options.values
        return np.vstack([np.ones(len(values)), self.stack.action.basis(values)]).T

    def _under_options(self, scores: np.ndarray) -> np.ndarray:
        own = scores[: self._size].reshape(*self._shape, scores.shape[1])
        return np.tensordot(self._bases, own, 1)

    def changes(
        self, inputs: np.ndarray, embeddings: Embeddings, usual: np.ndarray, owners: np.ndarray
    ) -> np.ndarray:
        """Those of the coefficients. The level follows the outcome under the likeliest action."""
        stack, action = self.stack, self.stack.action
        columns, rows = owners.max() + 1, inputs.shape[1]
        assigned = stack.assignment.scores(stack.folds[0].assignment, inputs, embeddings)
        nodes, chances = stack.assignment.nodes(assigned)
        likeliest = nodes[chances.argmax(axis=0), np.arange(rows)]
        basis = action.basis(likeliest)
        wide = np.vstack([stack.with_controls(inputs), action.inputs(likeliest)])
        # The further inputs belong to one more column, whose changes are not kept.
        further = 0, len(wide) - len(inputs)
        wide_usual, wide_owners = (
            np.pad(usual, further),
            np.pad(owners, further, constant_values=columns),
        )

        out = np.zeros((columns, *self._shape, rows))
        for fold in stack.folds:
            out[:, 0] += fold.outcome.plan.changes(wide, embeddings, wide_usual, wide_owners)[:-1]
            for each in fold.effects.departures:
                moved = (
                    each.scale * each.stack.plan.changes(inputs, embeddings, usual, owners)[:, 0]
                )
                out[:, 1 + each.effect, each.output] += moved
                out[:, 0, each.output] -= basis[each.effect] * moved
        return out.reshape(columns, self._size, rows) / len(stack.folds)
