"""What classes and ordered outcomes share: an outcome is the position of a label."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from weighup.data.names import match_labels
from weighup.data.table import Table
from weighup.distributions.base import Distribution
from weighup.errors import InputError, listing
from weighup.features.association import rank_scores
from weighup.features.spellings import spellings
from weighup.inference.families.base import Family
from weighup.outcomes import leaks, repayments
from weighup.outcomes.base import Outcome, Target, TrainingSet, falls_short, one_outcome_error
from weighup.outcomes.change_wording import Phrase, chance_phrases
from weighup.outcomes.head import FamilyHead, Head
from weighup.wording import percent

MOST_CLASSES = 1000
_MANY_CLASSES = 100  # beyond which each must have two rows, on average
NO_OUTCOME = {"nan", "#n/a", "n/a", "na", "null", "?", "-"}


@dataclass(frozen=True)
class Labelled(Outcome):
    """The newest cases have had the least time to go wrong, so the odds get no trend unasked."""

    trends_by_default: ClassVar[bool] = False
    can_be_unripe: ClassVar[bool] = True

    def family(self) -> Family:
        """The likelihood of the labels, given the scores. A type with its own `target` has none."""
        raise NotImplementedError

    def read(self, table: Table) -> np.ndarray:
        column = self.column_in(table)
        positions, written = spellings(table, column)
        places = match_labels(written, self.labels)
        for position, (label, place) in enumerate(zip(written, places, strict=True)):
            if place < 0 and label.casefold() not in NO_OUTCOME:
                row = int((positions == position).argmax())
                raise InputError(
                    f"{table.where(row, column)}: the model knows the outcomes "
                    f"{listing(self.labels)}, but not {label!r}. Correct it, or fit again."
                )
        return np.array([np.nan if place < 0 else place for place in [*places, -1]])[positions]

    def label_totals(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.bincount(y.astype(np.intp), weight, len(self.labels))

    def association_scores(self, y: np.ndarray) -> np.ndarray:
        return rank_scores(y)

    def stratum_sizes(self, y: np.ndarray) -> np.ndarray:
        places = y.astype(np.intp)
        return np.bincount(places)[places]

    def leak_signs(
        self,
        columns: dict[str, np.ndarray],
        categories: set[str],
        y: np.ndarray,
        priced: Collection[str] = (),
        amounts: Collection[str] = (),
    ) -> dict[str, str]:
        signs = leaks.of_classes(columns, categories, y, self.labels, amounts)
        unblamed = sorted((columns.keys() & set(amounts)) - categories - signs.keys())
        money = {name: columns[name] for name in unblamed}
        signs = leaks.of_pairs(money, y, self.labels) | signs
        numbers = {name: values for name, values in columns.items() if name not in categories}
        return repayments.leak_signs(numbers, y, self.labels, amounts, signs) | signs

    def target(self, training: TrainingSet) -> Target:
        family = self.family()
        correction = np.zeros(1)
        if training.log_odds is not None:
            correction = np.diff(training.log_odds) if family.predictors == 1 else training.log_odds

        def fit_head(cases: np.ndarray, score: np.ndarray, intercepts: np.ndarray) -> Head:
            return FamilyHead(family, intercepts + correction)

        return Target(family, training.rows.y, fit_head)

    @property
    def score_sign(self) -> int:
        """Of two labels, the one score is that of the second."""
        return -1 if len(self.labels) == 2 and self.focus == 0 else 1

    def prediction(self, belief: Distribution) -> np.ndarray:
        return belief.mean()[:, self.focus]

    def observed(self, y: np.ndarray) -> np.ndarray:
        return y == self.focus

    def losses(self, belief: Distribution, y: np.ndarray) -> np.ndarray:
        """The log loss."""
        happened = np.array(self.labels)[y.astype(np.intp)]
        return -np.maximum(belief.log_prob(happened), -30)

    def shortfall(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> str | None:
        if problem := self.sameness(y, weight, belief):
            return problem
        chances = belief.mean()
        happened = y[:, None] == np.arange(len(self.labels))
        seen = np.average(happened, axis=0, weights=weight)
        expected = np.average(chances, axis=0, weights=weight)
        # What is not yet reported is recorded as the usual outcome. A move between others is drift.
        usual = expected.argmax()
        gainer = (seen - expected).argmax()
        for place, label in enumerate(self.labels):
            chance = chances[:, place]
            is_short = falls_short(happened[:, place], chance, chance * (1 - chance), weight)
            if is_short and usual in (place, gainer):
                return (
                    f"{percent(seen[place])} are {label!r}, where the model expects "
                    f"{percent(expected[place])}"
                )
        return None

    def sameness(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> str | None:
        if np.ptp(y):
            return None
        chances = belief.mean()[:, int(y[0])]
        if weight @ np.log(chances.clip(1e-300)) > np.log(0.01):
            return None
        return f"every outcome is {self.labels[int(y[0])]!r}"

    def surplus(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> str | None:
        for place, (label, chance) in enumerate(zip(self.labels, belief.mean().T, strict=True)):
            happened = y == place
            if falls_short(chance, happened, chance * (1 - chance), weight):
                seen = np.average(happened, weights=weight)
                expected = np.average(chance, weights=weight)
                return f"{percent(seen)} are {label!r}, where the model expects {percent(expected)}"
        return None

    def focus_totals(
        self, y: np.ndarray, weight: np.ndarray, belief: Distribution
    ) -> np.ndarray | None:
        """Of more than two classes, one may just have given way to another, so there are none."""
        if len(self.labels) != 2:
            return None
        chance = self.prediction(belief)
        return np.array([self.observed(y), chance, chance * (1 - chance)]) @ weight

    def unripe_caution(self, y: np.ndarray, weight: np.ndarray, newest: np.ndarray) -> str | None:
        if newest.all():
            return None
        happened = self.observed(y)
        new = np.average(happened[newest], weights=weight[newest])
        old = np.average(happened[~newest], weights=weight[~newest])
        expected = np.full(newest.sum(), old)
        if not falls_short(
            happened[newest], expected, expected * (1 - old), np.ones(len(expected))
        ):
            return None
        return (
            f"The newest fifth of the cases are {percent(new)} {self.label_words[self.focus]}, "
            f"against {percent(old)} before. If their outcomes are not all in yet, the chances are "
            "too low: say with --known-after how long one takes."
        )

    def curvatures(
        self, changes: np.ndarray, believe: Callable[[], Distribution]
    ) -> tuple[np.ndarray, np.ndarray]:
        chances = believe().mean().T
        if len(chances) == changes.shape[1]:  # a score for each class, whose differences tell
            return chances, changes - np.einsum("ckr,kr->cr", changes, chances)[:, None]
        # One score for two classes, or for ordered ones (McCullagh, 1980).
        return np.maximum(1 - (chances**3).sum(axis=0, keepdims=True), 0) / 3, changes

    def support(self, changes: np.ndarray, gains: np.ndarray) -> np.ndarray | None:
        if len(self.labels) > 2:
            return None
        return changes[:, 0] * (gains[:, 0] - gains[:, 1])

    def reason_subjects(self, pushes: np.ndarray) -> np.ndarray:
        if len(self.labels) > 2:
            return pushes.argmax(axis=-1)
        return super().reason_subjects(pushes)

    def change_phrases(
        self, now: np.ndarray, without: np.ndarray, quantity: np.ndarray
    ) -> list[Phrase]:
        return chance_phrases(now, without)

    def result_columns(self, belief: Distribution) -> dict[str, np.ndarray]:
        chances = zip(self.labels, belief.mean().T, strict=True)
        return {f"p_{label}": chance for label, chance in chances}

    @property
    def subject(self) -> str:
        return f"the chance of {self.label_words[self.focus]}"

    def no_trend_sentence(self, time: str) -> str:
        return (
            f"The odds get no trend in {time!r}, as the newest cases have had the least time to "
            "turn out."
        )


def labels_in(table: Table, name: str, named: list[str]) -> list[str]:
    """The outcomes that a column holds, numbers in rising order. The user gave the `named` ones."""
    labels = table.labels(name)[1]
    written = spellings(table, name)[1]
    if _case_matters(written, labels, named):
        labels = written
    # "NA" is a class only where the user says so, and "-" is also one beside "+".
    if "+" in labels:
        named = [*named, "-"]
    labels = [
        label
        for label, place in zip(labels, match_labels(labels, named), strict=True)
        if place >= 0 or label.casefold() not in NO_OUTCOME
    ]
    if len(labels) < 2:
        raise one_outcome_error(table, name, labels)
    if len(labels) > MOST_CLASSES:
        raise InputError(
            f"{table.name}, column {name!r} has {len(labels):,} different outcomes, such as "
            f"{listing(labels, 3)}, and the limit is {MOST_CLASSES:,}. Group them, or if it is a "
            "number, use --outcome number."
        )
    if len(labels) > _MANY_CLASSES and len(labels) > len(table) / 2:
        raise InputError(
            f"{table.name}, column {name!r} has {len(labels):,} different outcomes in "
            f"{len(table):,} rows, such as {listing(labels, 3)}, so most cannot be learned. Group "
            "them, or if it is a number, use --outcome number."
        )
    return sorted(labels, key=_number_or_text) if table.kind(name) == "number" else labels


def _case_matters(written: list[str], labels: list[str], named: list[str]) -> bool:
    """Whether the user names outcomes that differ only in their letter case, as AA and aa."""
    return len(labels) < len(written) and set(written) <= set(named)


def _number_or_text(label: str) -> tuple[float, str]:
    try:
        return float(label), label
    except ValueError:
        return np.inf, label
