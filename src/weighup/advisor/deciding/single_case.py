"""Deciding one case that is waiting.

Plain values never touch Polars, which takes a millisecond to start on anything and hangs in a
forked process. With classes, the whole decision is two compiled calls. The tests hold it to the
batch's.
"""

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from struct import Struct
from typing import Any

import numpy as np

from weighup.advisor import results
from weighup.advisor.deciding.action_notes import action_notes, forbidden_note
from weighup.advisor.deciding.capacity_groups import moment_of, turn_of
from weighup.advisor.deciding.cell_readers import CellReader, CostReader, read_cells
from weighup.advisor.deciding.class_kernel import decide_classes
from weighup.advisor.deciding.decider import Decider
from weighup.data.names import find_name
from weighup.data.plain_values import NotPlainError, number_of
from weighup.decisions.allocation import Rationing
from weighup.decisions.case_costs import CaseCosts, column_of, keys_of
from weighup.decisions.cost_cells import Known
from weighup.decisions.decide import decide_cases
from weighup.decisions.formula import Match
from weighup.decisions.rationing import InTurn, Turn
from weighup.ensemble.row_plan import RowPlan
from weighup.ensemble.scoring_plan import jackknife_mixes
from weighup.errors import InputError, check_range
from weighup.explain.contrast import Contrast, gains_on_rival
from weighup.explain.reasons import reasons_of_one
from weighup.explain.similar_cases import similar_cases
from weighup.guards.gap_probing import Rows
from weighup.numerics.jit import bound_kernel

_MOST_LAYOUTS = 256
_NO_TURN: Turn = {}

#: What reasons must explain, or a function from their number and the quoted cells to their text.
Grounds = Contrast | Callable[[int, list[str]], str | None]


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

    def __init__(self, one: "SingleCaseDecider") -> None:
        bound: tuple[Any, Any, Any] = one.scorer.bound() if one.scorer else (None, None, None)
        self.features, self.scores, self.score = bound
        formulas = one.template.formulas
        self.matrix = np.array(
            [[math.nan if f.columns else float(f({})) for f in action] for action in formulas]
        )
        self.figures = np.empty(len(one.figures))
        self.charges = np.array(one.rationer.fixed)
        #: The folds' scores or their stand-ins', and the call that works out the latter.
        self.varied, self.vary = self.scores, None
        if one.compiled and (noise := one.model.plan.noise):
            self.varied, self.vary = noise.bound(self.features, self.scores)
        folds = len(one.model.plan.folds if self.varied is None else self.varied)
        self.mixes = np.vstack([jackknife_mixes(folds), np.full(folds, 1 / folds)])
        if one.compiled:
            plausible = np.empty((len(self.mixes) - 1, len(one.names)))
            belief = (self.varied, one.intercepts, self.mixes)
            self.choose = bound_kernel(
                decide_classes, *belief, self.matrix, self.charges, plausible, self.figures
            )
        #: Packing floats into the features' memory is quicker than having NumPy convert a list.
        self.write_inputs = partial(Struct(f"{one.width}d").pack_into, self.features, 0)


class SingleCaseDecider:
    """`steer` may wrap the rationing of each case, to have a say in its action."""

    def __init__(
        self, decider: Decider, steer: Callable[[Rationing], Rationing] | None = None
    ) -> None:
        model, costs = decider.model, decider.costs
        if model.rivals:
            among = model.rivals.among
            raise InputError(
                f"This model was fitted with --among {among!r}, so a row's answer depends on its "
                "rivals, and decide_one and a stream of JSON Lines see one row at a time. "
                f"Give each {among}'s rows together, as a table, to decide."
            )
        outcome = model.outcome
        self.decider = decider.for_single_cases()
        self.steer = steer
        if steer and costs.budget:
            raise InputError("Random actions cannot be combined with a [budget]. Leave one out.")
        self.model = model = self.decider.model
        self.rationer = decider.rationer
        self.rationer.check()

        self.template = CaseCosts.without_values(
            costs, outcome.name, outcome.labels or None, outcome.duration
        )
        self.readers = [
            CellReader(place, column, model.spelling, model.usual_cells.has_blanks(column))
            for place, column in enumerate(model.columns)
        ]
        self.priced = self._cost_readers(costs.formulas, in_rule=False)
        self.ruled = self._cost_readers(costs.rules, in_rule=True)
        self.names = list(costs.actions)
        self.rules = [(self.names.index(action), rule) for action, rule in costs.rules.items()]
        self.grouped = {name: limit for name, limit in costs.limit_of.items() if limit.is_grouped}
        #: The entries of the cost matrix that depend on the case: action, class and formula.
        self.varying = [
            (action, label, formula)
            for action, formulas in enumerate(self.template.formulas)
            for label, formula in enumerate(formulas)
            if formula.columns
        ]
        self.figures = [
            "expected_cost",
            *(f"cost_{name}" for name in self.names),
            *(f"p_{label}" for label in outcome.labels),
            "confidence",
            "information_value",
        ]

        self.width = sum(column.width for column in model.columns)
        self.scorer = model.plan.scorer(self.width) if isinstance(model.plan, RowPlan) else None
        self.intercepts: Any = model.plan.head.softmax_intercepts
        #: Whether an ordinary case can be decided by the compiled kernel.
        self.compiled = (
            self.scorer is not None
            and steer is None
            and not costs.budget
            and self.intercepts is not None
            and not self.template.outcome_names
            and all(f.columns or np.isfinite(f({})) for f in costs.formulas.values())
            and min(self.rationer.fixed) == 0
        )
        #: Codes that a cost takes for numbers, and which the policy must then see.
        self.literal_codes = frozenset(
            code for each in self.priced for code in each.known.rule_codes if not each.known.codes
        )
        self.layouts: dict[tuple, Layout] = {}
        self.local = threading.local()

    def _cost_readers(self, formulas: Mapping[Any, Any], in_rule: bool) -> list[CostReader]:
        known, spelling = self.decider.known, self.model.spelling
        return [
            CostReader(key, known.get(column_of(key), Known()), spelling, in_rule)
            for key in keys_of(formulas.values(), self.template.outcome_names)
        ]

    def _layout(self, keys: tuple) -> Layout:
        """Match a case's keys with the model's names, once for each set of keys."""
        model = self.model
        given = keys
        time = model.roles.time
        reads_time = any(column.name == time and column.holds_moments for column in model.columns)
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
        limits = self.grouped.values()
        exposure = model.roles.offset_column
        optional = filter(None, [time, *(limit.period for limit in limits)])
        grouping = [name for name in optional if find_name(name, names)]
        grouping += [limit.column for limit in limits if limit.column]
        layout = Layout(
            ids=[own(name, "") for name in results.model_id_columns(model, names)],
            columns=columns,
            priced=[(each, own(column_of(each.key), "the costs read")) for each in self.priced],
            ruled=[(each, own(column_of(each.key), "the rules read")) for each in self.ruled],
            exposure=own(exposure, "the model needs") if exposure else None,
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
            moment = moment_of(when, self.model.spelling)
            case = {key: case[key] for key in keys} | {layout.missing_time: moment}
        turn = _NO_TURN
        if self.grouped:
            given = {name: case[key] for name, key in layout.grouping.items()}
            turn = turn_of(self.grouped, given, when, self.model.roles.time, self.model.spelling)
        try:
            cells = self._read(case, layout)
        except NotPlainError:
            return self._as_table(case, reasons, turn)

        scratch = getattr(self.local, "scratch", None)
        if scratch is None:
            scratch = self.local.scratch = Scratch(self)
        scores = scratch.scores
        if scratch.score:
            scratch.write_inputs(*cells.inputs)
            scratch.score()
        result = {}
        for key in layout.ids:
            result[key] = case[key]
        choice = self._compiled(cells, scratch, turn) if self.compiled and not cells.gaps else -1
        if choice >= 0:
            result["action"] = self.names[choice]
            result.update(zip(self.figures, scratch.figures.tolist()))  # noqa: B905 (strict is slow)
            contrast: Grounds | None = self._contrast(scratch, choice) if reasons else None
        else:
            scores, contrast = self._in_general(cells, scores, turn, result, bool(reasons))
        if self.decider.policy.reason_codes:
            result |= self._coded_reasons(cells, scores, reasons, contrast, result["action"])
        else:
            why = contrast and self._why(case, layout, cells, scores, reasons, contrast)
            result["reasons"] = why
        result["notes"] = "; ".join(cells.notes) or None
        return result

    def _read(self, case: Mapping[str, Any], layout: Layout) -> Cells:
        inputs: list[float] = []
        notes: list[str] = []
        gaps: list[int] = []
        read_cells(layout.columns, case, inputs, notes, gaps)
        values, rule_values, offset = {}, {}, 0.0
        for priced, key in layout.priced:
            values[priced.key] = priced.read(case[key])
        for ruled, key in layout.ruled:
            rule_values[ruled.key] = ruled.read(case[key])
        if layout.exposure is not None:
            offset = self.model.roles.offset_of(
                number_of(case[layout.exposure], self.model.spelling)
            )
            if math.isnan(offset):
                raise NotPlainError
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
        if own.vary:
            own.vary()
        return own.choose()

    def _contrast(self, own: Scratch, choice: int) -> Contrast:
        expected = own.figures[None, 1 : 1 + len(self.names)]
        return Contrast(
            gains_on_rival(own.matrix[:, None], expected, np.array([choice]), own.charges[None])
        )

    def _rationing(self, turn: Turn) -> Rationing:
        in_turn = InTurn(self.rationer, turn)
        return self.steer(in_turn) if self.steer else in_turn

    def _in_general(
        self, cells: Cells, scores: Any, turn: Turn, result: dict[str, Any], explain: bool
    ) -> tuple[np.ndarray, Grounds | None]:
        """Fill in the `result` by the batch's own code. Gives the folds' scores."""
        plan = self.model.plan
        row = Rows(np.array(cells.inputs, dtype=float)[:, None], {}, np.array([cells.offset]))
        folds = plan.fold_scores(row.inputs, {}) if scores is None else scores[:, :, None].copy()
        belief = plan.distribution(folds, row.inputs, row.offset)
        values = {key: np.array([[value]]) for key, value in cells.values.items()}
        cases = replace(
            self.template,
            values={key: value for key, value in values.items() if not isinstance(key, Match)},
            matches={key: value for key, value in values.items() if isinstance(key, Match)},
            rule_values={key: np.array([value]) for key, value in cells.rule_values.items()},
        )
        gaps = {place: np.zeros(1, np.intp) for place in cells.gaps}
        cases = self.decider.with_doubts(cases, row, gaps, belief)
        decision = decide_cases(belief, cases, given=self._rationing(turn))
        figures = self.model.decision_columns(decision, belief)
        for name, (value,) in figures.items():
            value = value.item() if isinstance(value, np.generic) else value
            result[name] = None if value != value else value
        first_notes = action_notes(decision, cases) + self.model.outcome.row_notes(row.offset)
        cells.notes[:0] = [note for _, note in first_notes]
        if not explain:
            return folds[:, :, 0], None
        if of_actions := self.model.action_reasons:
            return folds[:, :, 0], partial(of_actions.of_one, row, folds, cases, decision)
        return folds[:, :, 0], Contrast.of(belief, cases, decision.weighed(), decision.charges)

    def _coded_reasons(
        self, cells: Cells, scores: np.ndarray, count: int, contrast: Any, action: Any
    ) -> dict[str, str | None]:
        codes = self.decider.policy.reason_codes
        assert codes is not None
        rows: Any = np.array(cells.inputs, dtype=float)[:, None], {}, np.array([cells.offset])
        blended, actions = scores.mean(axis=0)[:, None], np.array([action], dtype=object)
        found = codes.columns_for(self.decider.explainer, rows, blended, contrast, count, actions)
        return {name: texts[0] for name, texts in found.items()}

    def _why(
        self,
        case: Mapping[str, Any],
        layout: Layout,
        cells: Cells,
        scores: np.ndarray,
        count: int,
        contrast: Grounds,
    ) -> str | None:
        model = self.model
        inputs = np.array(cells.inputs, dtype=float)[:, None]
        if model.described_cases is not None:
            return similar_cases(model.stack, inputs, {}, model.described_cases, count)[0]
        texts = [reader.column.quote_cell(key, case[key]) for reader, key in layout.columns]
        if not isinstance(contrast, Contrast):
            return contrast(count, texts)
        return reasons_of_one(
            self.decider.explainer,
            inputs,
            scores.mean(axis=0),
            cells.offset,
            texts,
            count,
            contrast,
        )

    def _as_table(self, case: Mapping[str, Any], reasons: int, turn: Turn) -> dict[str, Any]:
        """Text, media, and numbers or dates that are spelt as people do, need the table reader."""
        keys = case.keys()  # a pandas series would iterate its values
        batch = self.model.read({str(key): [case[key]] for key in keys})
        frame, _ = self.decider.decide(batch, reasons, self._rationing(turn))
        answer = frame.row(0, named=True)
        if results.numbers_rows(self.model, batch.table):
            del answer["row"]
        return answer
