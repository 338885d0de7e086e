"""A rule of at most three questions that comes near a model's choices, and who responds most."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

MOST_QUESTIONS = 3

_MOST_LEVELS = 12  # of a category, that may be asked about
_SHARES = np.arange(1, 20) / 20  # at whose quantiles a number may be cut
_LEAST_SHARE, _FEWEST_CASES = 0.02, 20  # with one answer
_MOST_ROWS = 20_000
_WORTH_ASKING = 0.02  # of all that the model gains on one action


@dataclass(frozen=True, eq=False)
class Trait:
    """A column's values for the tested rows: numbers, or positions among its `levels`."""

    name: str
    values: np.ndarray
    levels: list[str]
    show: Callable[[float], str]

    def take(self, rows: np.ndarray) -> "Trait":
        return replace(self, values=self.values[rows])

    def questions(self) -> Iterator["Question"]:
        known = self.values[np.isfinite(self.values)]
        if not len(known):
            return
        if self.levels:
            cuts = np.argsort(-np.bincount(known.astype(np.intp)), kind="stable")[:_MOST_LEVELS]
        else:
            cuts = np.quantile(known, _SHARES, method="lower")
            step = 10.0 ** np.floor(np.log10(np.ptp(cuts) / 20 or 1e-9))
            if len(np.unique(cuts)) > len(_SHARES) / 2:
                cuts = (cuts / step).round() * step
        for cut in np.unique(cuts + 0).tolist():
            yield Question(self, cut)


@dataclass(frozen=True, eq=False)
class Question:
    """Whether a trait is the level `cut`, or is a number above it. A blank number is not."""

    trait: Trait
    cut: float

    def answers(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        values = self.trait.values[rows]
        return values == self.cut if self.trait.levels else values > self.cut

    def in_words(self, answer: bool) -> str:
        trait = self.trait
        if trait.levels:
            level = trait.levels[int(self.cut)] or "blank"
            return f"{trait.name} is {'' if answer else 'not '}{level}"
        known = trait.values[np.isfinite(trait.values)]
        side = known[(known > self.cut) == answer]
        words = f"{'over' if answer else 'at most'} {trait.show(self.cut)}"
        if len(side) and not np.ptp(side):
            words = trait.show(side[0])
        has_blanks = not answer and len(known) < len(trait.values)
        return f"{trait.name} is {words}{' (or blank)' if has_blanks else ''}"


@dataclass(frozen=True, eq=False)
class _Node:
    """The rows that come here, and their action, or else a question with its two branches."""

    rows: np.ndarray
    action: int
    question: Question | None = None
    branches: tuple["_Node", ...] = ()

    def leaves(self) -> list["_Node"]:
        return [leaf for branch in self.branches for leaf in branch.leaves()] or [self]

    def with_split(self, leaf: "_Node", split: "_Node") -> "_Node":
        if self is leaf:
            return split
        return replace(self, branches=tuple(b.with_split(leaf, split) for b in self.branches))

    def paths(self) -> Iterator[tuple[list[tuple[Question, bool]], int]]:
        if self.question is None or len({leaf.action for leaf in self.leaves()}) == 1:
            yield [], self.leaves()[0].action
            return
        for answer, branch in zip((True, False), self.branches, strict=True):
            for path, action in branch.paths():
                yield [(self.question, answer), *path], action


def short_rule(
    traits: list[Trait], costs: np.ndarray, weight: np.ndarray, names: list[str]
) -> tuple[list[str], np.ndarray]:
    """The rule in words, and each row's action. `costs` are the model's: (rows, actions).

    A question may gain nothing until another follows it. So one tree is grown by what each question
    gains, another by how well it separates the costs, and the cheaper is kept.
    """
    regrets = (costs - costs.min(axis=1, keepdims=True)) * weight[:, None]
    rows = np.arange(0, len(costs), 1 + len(costs) // _MOST_ROWS)
    questions = [question for trait in traits for question in trait.questions()]
    answers = np.array([question.answers(rows) for question in questions]).reshape(-1, len(rows))
    trees = [
        tree
        for by_gain in (True, False)
        for tree in _grown(questions, answers, regrets[rows], weight[rows], by_gain)
    ]
    at_stake = regrets[rows].sum(axis=0).min()

    def loss(tree: _Node) -> float:
        regret = sum(regrets[rows[leaf.rows], leaf.action].sum() for leaf in tree.leaves())
        return regret + (_WORTH_ASKING * at_stake + 1e-300) * len(tree.leaves())

    lines, actions = [], np.empty(len(costs), np.intp)
    for path, action in min(trees, key=loss).paths():
        reached = np.ones(len(costs), bool)
        for question, answer in path:
            reached &= question.answers() == answer
        actions[reached] = action
        # A later question about a number, with the same answer, says all that the earlier did.
        last = {(q if q.trait.levels else q.trait, answer): q for q, answer in path}
        conditions = " and ".join(q.in_words(answer) for (_, answer), q in last.items())
        lines.append(f"If {conditions}: {names[action]}." if path else f"Always {names[action]}.")
    return lines, actions


def _grown(
    questions: list[Question],
    answers: np.ndarray,
    regrets: np.ndarray,
    weight: np.ndarray,
    by_gain: bool,
) -> Iterator[_Node]:
    """Trees of no question, one, and so on. Each adds the best question to the one before."""
    fewest = max(_LEAST_SHARE * len(weight), _FEWEST_CASES)
    apart = regrets - regrets.mean(axis=1, keepdims=True)

    def leaf_of(rows: np.ndarray) -> _Node:
        return _Node(rows, int(regrets[rows].sum(axis=0).argmin()))

    def best_question(leaf: _Node) -> tuple[float, int]:
        says_yes = answers[:, leaf.rows].astype(np.float32)
        own = (regrets if by_gain else apart)[leaf.rows]
        yes, total = says_yes @ own.astype(np.float32), own.sum(axis=0)
        if by_gain:
            merit = total.min() - yes.min(axis=1) - (total - yes).min(axis=1)
        else:
            share = (says_yes @ weight[leaf.rows] / weight[leaf.rows].sum()).clip(1e-6, 1 - 1e-6)
            spread = share * (1 - share) * weight[leaf.rows].sum()
            merit = np.square(yes - share[:, None] * total).sum(axis=1) / spread
        counts = says_yes.sum(axis=1)
        merit[np.minimum(counts, len(leaf.rows) - counts) < fewest] = 0
        return float(merit.max()), int(merit.argmax())

    tree = leaf_of(np.arange(len(weight)))
    yield tree
    best: dict[_Node, tuple[float, int]] = {}
    for _ in range(MOST_QUESTIONS if questions else 0):
        best = {leaf: best.get(leaf) or best_question(leaf) for leaf in tree.leaves()}
        leaf = max(best, key=best.__getitem__)
        merit, place = best[leaf]
        if merit <= 0:
            return
        says_yes = answers[place, leaf.rows]
        branches = leaf_of(leaf.rows[says_yes]), leaf_of(leaf.rows[~says_yes])
        tree = tree.with_split(leaf, replace(leaf, question=questions[place], branches=branches))
        yield tree


def distinctive(traits: list[Trait], group: np.ndarray, count: int = 3) -> list[str]:
    """What most sets the marked rows apart, such as "age is over 60 (85%, against 20%)"."""
    rows = slice(0, None, 1 + len(group) // _MOST_ROWS)
    group = group[rows]
    found = []
    for trait in traits:
        gaps = []
        for question in trait.questions():
            answers = question.answers(rows)
            gaps.append((answers[group].mean(), answers[~group].mean(), question))
        if gaps:
            found.append(max(gaps, key=lambda gap: abs(gap[0] - gap[1])))
    found.sort(key=lambda gap: -abs(gap[0] - gap[1]))
    words = []
    for inside, outside, question in found[:count]:
        if abs(inside - outside) >= 0.2:
            answer = bool(inside > outside)
            shares = (inside, outside) if answer else (1 - inside, 1 - outside)
            words.append("{} ({:.0%}, against {:.0%})".format(question.in_words(answer), *shares))
    return words
