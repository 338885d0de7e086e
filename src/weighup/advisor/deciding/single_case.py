"""Deciding one case that is waiting.

Plain values never touch Polars, which takes a millisecond to start on anything and hangs in a
forked process. With classes, the whole decision is two compiled calls. The tests hold it to the
batch's.
"""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from weighup.advisor.deciding.action_notes import action_notes, forbidden_note
from weighup.advisor.deciding.capacity_groups import moment_of, turn_of
from weighup.advisor.deciding.cell_readers import (
    CellReader,
    CostReader,
    NotPlainError,
    number_of,
    shown,
)
from weighup.advisor.deciding.class_kernel import decide_classes
from weighup.data.names import find_name
from weighup.dataset import results
from weighup.decisions.case_costs import CaseCosts, column_of, keys_of
from weighup.decisions.cost_cells import Known
from weighup.decisions.decide import decide_cases
from weighup.decisions.formula import Match
from weighup.decisions.rationing import InTurn, Turn
from weighup.ensemble.row_scorer import FlatStack
from weighup.ensemble.stack import jackknife_mixes
from weighup.errors import InputError, check_range
from weighup.explain.contrast import Contrast, gains_on_rival
from weighup.explain.contributions import Swapper
from weighup.explain.reasons import reasons_of_one
from weighup.explain.similar_cases import comparable_cases
from weighup.guards.gap_probing import Rows
from weighup.inference.families.classes import Binomial, Multinomial

if TYPE_CHECKING:
    from weighup.advisor.advisor import Advisor

_MOST_LAYOUTS = 256
_NO_TURN: Turn = {}


@dataclass(frozen=True, slots=True)
class Layout:
    """One kind of case's own keys, with the reader of each."""

    ids: list[Any]
    columns: list[tuple[CellReader, Any]]
    priced: list[tuple[CostReader, Any]]
    ruled: list[tuple[CostReader, Any]]
    exposure: Any
    #: The keys of the time column and of the capacities' columns, by the model's names.
    grouping: dict[str, Any]
    #: The key under which to add the case's moment, if the model reads it and the case has none.
    missing_time: str | None


@dataclass(slots=True)
class Cells:
    """A case as it was read. `gaps` are the positions of the columns in which it has one."""

    inputs: list[float]
    notes: list[str]
    gaps: list[int]
    values: dict[Any, float]
    rule_values: dict[Any, float]
    offset: float


class Scratch:
    """One thread's arrays. `matrix` has each action's cost under each class."""

    def __init__(self, one: "OneCase") -> None:
        bound: tuple[Any, Any, Any] = one.flat.bound() if one.flat else (None, None, None)
        self.features, self.scores, self.score = bound
        formulas, classes = one.template.formulas, len(one.advisor.outcome.labels)
        self.matrix = np.array(
            [[math.nan if f.columns else float(f({})) for f in action] for action in formulas]
        )
        self.figures = np.empty(len(one.figures) + 2 * classes + len(one.names))
        self.charges = np.array(one.rationer.fixed)
        self.mixes = jackknife_mixes(len(one.advisor.stack.folds))


class OneCase:
    def __init__(self, advisor: "Advisor") -> None:
        costs, outcome = advisor.costs_or(None), advisor.outcome
        self.advisor, self.costs, self.policy = advisor, costs, advisor.policy(costs)
        self.rationer = self.policy.rationer
        self.rationer.check()
        self.template = CaseCosts.without_values(costs, outcome.name, outcome.labels or None)
        self.readers = [
            CellReader(place, column, advisor.spelling, advisor.usual_cells)
            for place, column in enumerate(advisor.columns)
        ]
        self.priced = self._cost_readers(costs.formulas, in_rule=False)
        self.ruled = self._cost_readers(costs.rules, in_rule=True)
        self.names = list(costs.actions)
        self.rules = [(self.names.index(action), rule) for action, rule in costs.rules.items()]
        self.grouped = {a: limit for a, limit in costs.limit_of.items() if limit.is_grouped}
        self.varying = [
            (a, k, f)
            for a, action in enumerate(self.template.formulas)
            for k, f in enumerate(action)
            if f.columns
        ]
        self.figures = [
            "expected_cost",
            *(f"cost_{name}" for name in self.names),
            *(f"p_{label}" for label in outcome.labels),
            "confidence",
            "information_value",
        ]
        self.width = sum(column.width for column in advisor.columns)
        self.flat = FlatStack(advisor.stack, self.width) if FlatStack.suits(advisor.stack) else None
        self.intercepts: Any = getattr(advisor.stack.head, "intercepts", None)
        self.compiled = (
            self.flat is not None
            and isinstance(getattr(advisor.stack.head, "family", None), Binomial | Multinomial)
            and not self.template.outcome_names
            and all(f.columns or np.isfinite(f({})) for f in costs.formulas.values())
            and min(self.rationer.fixed) == 0
        )
        #: Codes that a cost takes for numbers, and which the policy must then see.
        self.literal_codes = frozenset(
            code for each in self.priced for code in each.known.rule_codes if not each.known.codes
        )
        self.swapper = Swapper(advisor.stack, advisor.columns, outcome)
        self.layouts: dict[tuple, Layout] = {}
        self.local = threading.local()

    def _cost_readers(self, formulas: Mapping[Any, Any], in_rule: bool) -> list[CostReader]:
        known, spelling = self.policy.known, self.advisor.spelling
        return [
            CostReader(key, known.get(column_of(key), Known()), spelling, in_rule)
            for key in keys_of(formulas.values(), self.template.outcome_names)
        ]

    def _layout(self, keys: tuple) -> Layout:
        advisor, given, time = self.advisor, keys, self.advisor.roles.time
        reads_time = any(c.name == time and c.kind == "date" for c in advisor.columns)
        if time and reads_time and find_name(time, [str(key) for key in keys]) is None:
            keys = (*keys, time)
        names = [str(key) for key in keys]

        def own(wanted: str, purpose: str) -> Any:
            if (found := find_name(wanted, names)) is None:
                raise InputError(
                    f"The case has no {wanted!r}, which {purpose}. Add it, as null if it is "
                    "unknown."
                )
            return keys[names.index(found)]

        columns = [(each, own(each.column.name, "the model needs")) for each in self.readers]
        hidden = [*(str(key) for _, key in columns), advisor.outcome.name, *advisor.roles.protect]
        limits, exposure = self.grouped.values(), advisor.roles.exposure
        optional = filter(None, [advisor.roles.time, *(limit.period for limit in limits)])
        grouping = [name for name in optional if find_name(name, names)]
        grouping += [limit.column for limit in limits if limit.column]
        layout = Layout(
            ids=[own(name, "") for name in results.id_columns(names, advisor.ids, hidden)],
            columns=columns,
            priced=[(each, own(column_of(each.key), "the costs read")) for each in self.priced],
            ruled=[(each, own(column_of(each.key), "the rules read")) for each in self.ruled],
            exposure=own(exposure, "is the exposure") if exposure else None,
            grouping={name: own(name, "a capacity names") for name in grouping},
            missing_time=None if keys is given else time,
        )
        self.layouts = {**self.layouts, given: layout} if len(self.layouts) < _MOST_LAYOUTS else {}
        return layout

    def decide(self, case: Mapping[str, Any], reasons: int, when: Any) -> dict[str, Any]:
        if type(case) is not dict and not hasattr(case, "keys"):
            raise InputError("A case is a dict from each column's name to its value.")
        if reasons:
            check_range("reasons", reasons, 1, whole=True)
        keys = tuple(case.keys())
        layout = self.layouts.get(keys) or self._layout(keys)
        if layout.missing_time:
            moment = moment_of(when, self.advisor.spelling)
            case = {key: case[key] for key in keys} | {layout.missing_time: moment}
        turn = _NO_TURN
        if self.grouped:
            given = {name: case[key] for name, key in layout.grouping.items()}
            turn = turn_of(
                self.grouped, given, when, self.advisor.roles.time, self.advisor.spelling
            )
        try:
            cells = self._read(case, layout)
        except NotPlainError:
            return self._as_table(case, reasons, turn)

        scratch = getattr(self.local, "scratch", None)
        if scratch is None:
            scratch = self.local.scratch = Scratch(self)
        scores = scratch.scores
        if scratch.score:
            scratch.features[: self.width] = cells.inputs
            scratch.score()
        result = {key: case[key] for key in layout.ids}
        choice = self._compiled(cells, scratch, turn) if self.compiled and not cells.gaps else -1
        if choice >= 0:
            result["action"] = self.names[choice]
            result.update(zip(self.figures, scratch.figures.tolist(), strict=False))
            contrast = self._contrast(scratch, choice) if reasons else None
        else:
            scores, contrast = self._in_general(cells, scores, turn, result, bool(reasons))
        result["reasons"] = contrast and self._why(case, layout, cells, scores, reasons, contrast)
        result["notes"] = "; ".join(cells.notes) or None
        return result

    def _read(self, case: Mapping[str, Any], layout: Layout) -> Cells:
        inputs: list[float] = []
        notes: list[str] = []
        gaps: list[int] = []
        for reader, key in layout.columns:
            reader.read(case[key], key, inputs, notes, gaps)
        values, rule_values, offset = {}, {}, 0.0
        for priced, key in layout.priced:
            values[priced.key] = priced.read(case[key])
        for ruled, key in layout.ruled:
            rule_values[ruled.key] = ruled.read(case[key])
        if layout.exposure is not None:
            exposure = number_of(case[layout.exposure], self.advisor.spelling)
            if not exposure > 0:
                raise NotPlainError
            offset = math.log(exposure)
        return Cells(inputs, notes, gaps, values, rule_values, offset)

    def _compiled(self, cells: Cells, scratch: Scratch, turn: Turn) -> int:
        """The action of a case whose costs and rules are all known. For any other it is −1."""
        total = 0.0
        for action, outcome, formula in self.varying:
            scratch.matrix[action, outcome] = cost = formula.of_floats(cells.values)
            total += cost
        if total != total:
            return -1
        if self.literal_codes and not self.literal_codes.isdisjoint(cells.values.values()):
            return -1
        if not self.rules and not self.rationer.limited:
            return self._choose(scratch)

        forbidden = []
        for place, rule in self.rules:
            verdict = rule.of_floats(cells.rule_values)
            if verdict != verdict:
                return -1
            if verdict:
                forbidden.append(place)
        with self.rationer.lock:
            charges, counters = self.rationer.prices(turn)
            for place in forbidden:
                charges[place] = math.inf
            if min(charges) == math.inf:
                return -1
            scratch.charges[:] = charges
            choice = self._choose(scratch)
            self.rationer.record(counters, choice)
        if forbidden and (cheapest := scratch.figures[1 : 1 + len(charges)].argmin()) in forbidden:
            cells.notes.insert(0, forbidden_note(self.names[cheapest]))
        return choice

    def _choose(self, own: Scratch) -> int:
        return decide_classes(
            own.scores, self.intercepts, own.mixes, own.matrix, own.charges, own.figures
        )

    def _contrast(self, own: Scratch, choice: int) -> Contrast:
        expected = own.figures[None, 1 : 1 + len(self.names)]
        return Contrast(
            gains_on_rival(own.matrix[:, None], expected, np.array([choice]), own.charges[None])
        )

    def _in_general(
        self, cells: Cells, scores: Any, turn: Turn, result: dict[str, Any], explain: bool
    ) -> tuple[np.ndarray, Contrast | None]:
        """Fill in the `result` by the batch's own code. Gives the folds' scores."""
        stack = self.advisor.stack
        row = Rows(stack, np.array(cells.inputs, dtype=float)[:, None], np.array([cells.offset]))
        folds = stack.fold_scores(row.inputs) if scores is None else scores[:, :, None].copy()
        belief = stack.distribution(folds, row.inputs, row.offset)
        values = {key: np.array([[value]]) for key, value in cells.values.items()}
        cases = replace(
            self.template,
            values={key: value for key, value in values.items() if not isinstance(key, Match)},
            matches={key: value for key, value in values.items() if isinstance(key, Match)},
            rule_values={key: np.array([value]) for key, value in cells.rule_values.items()},
        )
        gaps = {place: np.zeros(1, np.intp) for place in cells.gaps}
        cases = self.policy.with_doubts(cases, row, gaps, belief)
        decision = decide_cases(belief, cases, given=InTurn(self.rationer, turn))
        for name, (value,) in results.figures(decision, belief).items():
            value = value.item() if isinstance(value, np.generic) else value
            result[name] = None if value != value else value
        cells.notes[:0] = [note for _, note in action_notes(decision, cases)]
        if not explain:
            return folds[:, :, 0], None
        return folds[:, :, 0], Contrast.of(belief, cases, decision.weighed(), decision.charges)

    def _why(
        self,
        case: Mapping[str, Any],
        layout: Layout,
        cells: Cells,
        scores: np.ndarray,
        count: int,
        contrast: Contrast,
    ) -> str | None:
        advisor, inputs = self.advisor, np.array(cells.inputs, dtype=float)[:, None]
        if advisor.precedents is not None:
            return comparable_cases(advisor.stack, inputs, advisor.precedents, count)[0]
        texts = [f"{key} = {shown(case[key])}" for _, key in layout.columns]
        return reasons_of_one(
            self.swapper, inputs, scores.mean(axis=0), cells.offset, texts, count, contrast
        )

    def _as_table(self, case: Mapping[str, Any], reasons: int, turn: Turn) -> dict[str, Any]:
        """Text, media, and numbers or dates that are spelt as people do, need the table reader."""
        advisor, keys = self.advisor, case.keys()  # a pandas series would iterate its values
        batch = advisor.read({str(key): [case[key]] for key in keys})
        frame, _ = advisor.decisions(batch, self.costs, reasons, InTurn(self.rationer, turn))
        answer = frame.row(0, named=True)
        if advisor.numbers_rows(batch):
            del answer["row"]
        return answer
