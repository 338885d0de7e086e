"""A column of categories. Its value is a level's position, and a level never seen is NaN."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from weighup.data.names import label_key, label_matcher, usual_spellings
from weighup.data.plain_values import text_of
from weighup.data.table import Reading, Spelling, Table
from weighup.decisions.cost_cells import NULL_WORD, NULL_WORDS, Known
from weighup.expressions import form
from weighup.expressions.form import Expression
from weighup.features.association import levels_by_case
from weighup.features.columns.base import Column, EncodedCells, Grid
from weighup.features.columns.frequencies import is_common, is_most
from weighup.features.columns.notes import Cell, Note
from weighup.features.extremes import FEWEST_SHARING
from weighup.features.privacy import Holders
from weighup.features.spellings import spellings
from weighup.features.splines import Term

_MOST_LEVELS = 100_000
#: With no more levels than this, a rare one is a rare kind of case, and not somebody's name.
_MANY_LEVELS = 20
_LEAST_USUAL = 0.05  # the share of the rows that a level needs to be the usual one
_MOST_TRIED = 20_000  # levels that a gap is taken to hide
_MOST_DRAWN = 8  # levels in the report
_MOST_CORRECTED = 30  # levels, for an update to adjust each


@dataclass(frozen=True, eq=False)
class CategoryColumn(Column):
    """`weights` has the training rows' weight in each of the `levels`. A blank is the level ""."""

    value_kind: ClassVar[str] = "category"

    levels: list[str]
    weights: np.ndarray
    #: The share of the rows whose levels were too rare to keep. They count as unseen.
    rare_share: float = 0.0
    #: Further spellings of levels, by their `label_key`, each with its level's position.
    aliases: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        count = len(self.levels)
        weights = self.weights
        is_sound = (
            weights.shape == (count,) and weights.dtype == float and np.isfinite(weights).all()
        )
        if not (count and is_sound and all(0 <= at < count for at in self.aliases.values())):
            raise ValueError(f"the levels of {self.name!r} do not match their weights")

    @classmethod
    def learn(
        cls, table: Table, name: str, weight: np.ndarray, outcome_scores: np.ndarray | None = None
    ) -> Self:
        if outcome_scores is None:
            positions, labels = table.labels(name)
        else:
            positions, labels = levels_by_case(table, name, outcome_scores)
        labels = ["", *labels]
        weights = np.bincount(positions + 1, weight, len(labels))
        count = min(_MOST_LEVELS, np.count_nonzero(weights))
        kept = np.sort(np.argsort(-weights, kind="stable")[:count])
        missing_share = float(weights[0] / weight.sum())
        return cls(name, missing_share, [labels[place] for place in kept], weights[kept])

    @property
    def is_constant(self) -> bool:
        return len(self.levels) == 1

    @property
    def _has_blank_level(self) -> bool:
        return self.levels[0] == ""

    @cached_property
    def _match(self) -> Callable[[object], int]:
        return label_matcher(level for level in self.levels if level)

    def __getstate__(self) -> dict[str, object]:
        return {name: part for name, part in vars(self).items() if name != "_match"}

    def level_of(self, text: str) -> int:
        """The position of the level that a cell which is not blank spells, or −1."""
        place = self._match(text)
        if place < 0:
            return self.aliases.get(label_key(text), -1)
        return place + self._has_blank_level

    def read(self, table: Table, name: str) -> Reading:
        """A level that was never seen counts as unreadable."""
        positions, written = spellings(table, name)
        blank = 0 if self._has_blank_level else -1
        places = np.array([*map(self.level_of, written), blank], dtype=float)
        values = np.where(places < 0, np.nan, places)[positions]
        return Reading(values, np.flatnonzero(np.isnan(values) & (positions >= 0)))

    def read_cell(self, cell: Any, spelling: Spelling, blanks_are_usual: bool) -> Cell:
        text = text_of(cell)
        if not text:
            return self.blank_cell(0.0 if self._has_blank_level else math.nan, blanks_are_usual)
        place = self.level_of(text)
        if place >= 0:
            return Cell(place)
        is_gap = not blanks_are_usual and bool(NULL_WORD.fullmatch(text))
        return Cell(math.nan, self._unseen_remark, is_gap=is_gap)

    def expressed(self, blanks_are_usual: bool) -> tuple[list[Expression], Expression]:
        def read(text: str) -> Cell:
            return self.read_cell(text, Spelling(), blanks_are_usual)

        texts = usual_spellings([*self.levels, *self.aliases])
        value = form.spelled(self.name, ["", *texts], lambda text: float(read(text).value))
        if blanks_are_usual:
            return [value], form.FALSE
        return [value], form.spelled(
            self.name, NULL_WORDS, lambda text: 1.0 * read(text).is_gap
        ) > 0

    @property
    def plain_texts(self) -> dict[str, float]:
        return {level: float(place) for place, level in enumerate(self.levels) if level}

    def blank_rows(self, reading: Reading) -> np.ndarray:
        if self._has_blank_level:
            return np.flatnonzero(reading.values == 0)
        return super().blank_rows(reading)

    def gap_rows(
        self, cells: EncodedCells, blanks_are_usual: bool, unreadable_is_usual: bool
    ) -> list[np.ndarray]:
        """An unseen level is an ordinary value, unless it is a word for a blank such as "null"."""
        if blanks_are_usual:
            return []
        parts = [self.blank_rows(cells.reading)]
        if len(cells.unreadable):
            texts = cells.table.text(cells.name, cells.unreadable).str.strip_chars()
            is_null = texts.str.contains(f"(?i)^(?:{NULL_WORD.pattern})$").to_numpy()
            parts.append(cells.unreadable[is_null])
        return parts

    @property
    def _unseen_remark(self) -> str:
        return "was rare or not seen in training" if self.rare_share else "was not seen in training"

    def notes(self, cells: EncodedCells) -> list[Note]:
        return [Note(cells.unreadable, self._unseen_remark)]

    @property
    def level_names(self) -> list[str]:
        return self.levels

    @property
    def level_weights(self) -> np.ndarray:
        return self.weights

    @cached_property
    def typical(self) -> float:
        return float(self.weights.argmax())

    @property
    def usual(self) -> float:
        """The commonest level, or an unknown one if even that is an oddity.

        The levels that were too rare to keep read as unknown, so together they count as one.
        """
        commonest = (1 - self.rare_share) * self.weights.max() / self.weights.sum()
        return np.nan if commonest < max(self.rare_share, _LEAST_USUAL) else self.typical

    def _commonest(self, count: int) -> np.ndarray:
        return np.argsort(-self.weights, kind="stable")[:count]

    def possible_values(self) -> np.ndarray:
        named = [place for place in self._commonest(_MOST_TRIED).tolist() if self.levels[place]]
        return np.array(named or [0], dtype=float)

    def show(self, value: float) -> str:
        return self.levels[int(value)] or "blank"

    def grids(self, inputs: np.ndarray, is_shared: Callable[[np.ndarray], bool]) -> list[Grid]:
        commonest = np.sort(self._commonest(_MOST_DRAWN))
        drawn = np.array([level for level in commonest if is_shared(inputs[0] == level)], float)
        return [Grid(0, drawn, [self.show(level) for level in drawn])]

    def known_to_costs(self, rows: int) -> Known:
        return Known(
            kind=self.value_kind,
            levels=[level for level in self.levels if level],
            blanks_are_common=is_common(self.missing_share, rows),
        )

    def fingerprint(self, cells: EncodedCells, level_count: int) -> np.ndarray:
        return np.where(cells.values < level_count, cells.values, np.nan)

    def drift(self, cells: EncodedCells) -> str | None:
        count, rows = len(cells.unreadable), len(cells.table)
        if is_most(count, rows, max(2 * self._novelty, 0.2)):
            return (
                f"{count:,} of {rows:,} values were never seen in training, such as "
                f"{cells.first_unreadable()}"
            )
        return super().drift(cells)

    @property
    def _novelty(self) -> float:
        """How often a level turns up that the column does not know."""
        if self.rare_share or len(self.levels) <= 10:
            return self.rare_share
        # Levels that were seen once tell how often a new one turns up (Good and Turing).
        rarest = self.weights.min()
        return np.count_nonzero(self.weights <= rarest) * rarest / self.weights.sum()

    def bins(self, values: np.ndarray) -> np.ndarray:
        return values

    def without_rare(self, table: Table, holders: Holders) -> Column | None:
        if len(self.levels) < _MANY_LEVELS / 2:
            return self
        counts = holders.count(self.read(table, self.name).values, len(self.levels))
        shared = (counts >= FEWEST_SHARING) | (np.array(self.levels) == "")
        rare_share = float(self.weights[~shared].sum() / self.weights.sum())
        if shared.all() or (len(self.levels) <= _MANY_LEVELS and rare_share <= 0.5):
            return self
        if not shared.any():
            return None
        levels = [level for level, kept in zip(self.levels, shared, strict=True) if kept]
        return replace(self, levels=levels, weights=self.weights[shared], rare_share=rare_share)

    @property
    def withheld_when_rare(self) -> str | None:
        return "values" if self.rare_share else None

    def follows_time(self, values: np.ndarray, times: np.ndarray) -> bool:
        """Whether each level has one stretch of time to itself, as "FY23" and "FY24" have."""
        in_order = values[np.lexsort((values, times))]
        return bool(np.count_nonzero(np.diff(in_order)) < len(np.unique(values)))

    def with_new_levels(self, table: Table, name: str, holders: Holders | None) -> Column:
        positions, labels = table.labels(name)
        is_new = np.array([self.level_of(label) < 0 for label in labels], dtype=bool)
        if holders and (self.rare_share or len(self.levels) + is_new.sum() > _MANY_LEVELS):
            shared = holders.count(np.where(positions < 0, np.nan, positions), len(labels))
            is_new &= shared >= FEWEST_SHARING
        new = np.flatnonzero(is_new)
        counts = np.bincount(positions + 1, minlength=len(labels) + 1)[1:][new]
        # No new level becomes the typical one, against which the reasons are measured.
        weights = np.append(self.weights, counts.clip(max=0.999 * self.weights.max()))
        return replace(self, levels=[*self.levels, *(labels[k] for k in new)], weights=weights)

    def correction_term(self) -> Term | None:
        count = len(self.levels)
        if count > _MOST_CORRECTED:
            return None
        return Term.of_levels(np.arange(count, dtype=float), count)
