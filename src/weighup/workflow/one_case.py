"""Deciding one case that is waiting.

Plain values never touch Polars, which takes a millisecond to start on anything and hangs in a
forked process. With classes, the whole decision is two compiled calls. The tests hold it to the
batch's.
"""

import math
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from weighup.data.names import find_name
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import Given, decide_cases
from weighup.errors import InputError, check_range
from weighup.inference.families.classes import Binomial, Multinomial
from weighup.numerics.jit import jit
from weighup.workflow import results
from weighup.workflow.cell_readers import CellReader, NotPlainError, number_of
from weighup.workflow.contrast import Contrast, gains_on_rival
from weighup.workflow.flat_stack import FlatStack
from weighup.workflow.precedents import comparable_cases
from weighup.workflow.reasons import reasons_of_one
from weighup.workflow.stack import jackknife_mixes
from weighup.workflow.swaps import Swapper

if TYPE_CHECKING:
    from weighup.workflow.advisor import Advisor

_MOST_LAYOUTS = 256


class OneCase:
    def __init__(self, advisor: "Advisor") -> None:
        self.advisor, self.costs, outcome = advisor, advisor.costs_or(None), advisor.outcome
        self.readers = [CellReader(column, advisor.spelling) for column in advisor.columns]
        self.template = CaseCosts.without_values(self.costs, outcome.name, outcome.labels or None)
        self.priced = [
            name for name in self.costs.columns if name not in self.template.outcome_names
        ]
        self.prices = np.array(
            [advisor.summary.prices.get(name, 0.0) for name in self.costs.actions]
        )
        self.width = sum(column.width for column in advisor.columns)
        self.flat = FlatStack(advisor.stack, self.width) if FlatStack.suits(advisor.stack) else None
        family, self.intercepts = (
            getattr(advisor.stack.head, name, None) for name in ("family", "intercepts")
        )
        self.compiled = (
            self.flat is not None
            and isinstance(family, Binomial | Multinomial)
            and not self.template.outcome_names
        )
        self.varying = [
            (a, k, f)
            for a, action in enumerate(self.template.formulas)
            for k, f in enumerate(action)
            if f.columns
        ]
        self.names, self.layouts = list(self.costs.actions), dict[tuple, Any]()
        self.figures = [
            "expected_cost",
            *(f"cost_{name}" for name in self.names),
            *(f"p_{label}" for label in outcome.labels),
            "confidence",
            "information_value",
        ]
        self.swapper = Swapper(advisor.stack, advisor.columns, outcome)
        self.local = threading.local()

    def _layout(self, keys: tuple) -> tuple[list[Any], ...]:
        """The case's own keys for the IDs, the columns, the costs and the exposure."""
        advisor, names = self.advisor, [str(key) for key in keys]

        def own(wanted: list[str], purpose: str) -> list[Any]:
            found = [find_name(name, names) for name in wanted]
            if None in found:
                raise InputError(
                    f"The case has no {wanted[found.index(None)]!r}, which {purpose}. Add it, as "
                    "null if it is unknown."
                )
            return [keys[names.index(name or "")] for name in found]

        columns = own([column.name for column in advisor.columns], "the model needs")
        ids = results.id_columns(
            names, advisor.ids, [*map(str, columns), advisor.outcome.name, *advisor.roles.protect]
        )
        layout = (
            own(ids, ""),
            columns,
            own(self.priced, "the costs read"),
            own([*filter(None, [advisor.roles.exposure])], "is the exposure"),
        )
        self.layouts = {**self.layouts, keys: layout} if len(self.layouts) < _MOST_LAYOUTS else {}
        return layout

    def _scratch(self) -> tuple[Any, ...]:
        features, scores, score = self.flat.bound() if self.flat else (None, None, None)
        fixed = [
            [math.nan if f.columns else float(f({})) for f in action]
            for action in self.template.formulas
        ]
        figures = np.empty(
            len(self.figures) + 2 * len(self.advisor.outcome.labels) + len(self.names)
        )
        self.local.scratch = (
            features,
            scores,
            score,
            np.array(fixed),
            figures,
            jackknife_mixes(len(self.advisor.stack.folds)),
        )
        return self.local.scratch

    def decide(self, case: Mapping[str, Any], reasons: int) -> dict[str, Any]:
        if type(case) is not dict and not hasattr(case, "keys"):
            raise InputError("A case is a dict from each column's name to its value.")
        keys = tuple(case.keys())
        ids, columns, priced, exposure = self.layouts.get(keys) or self._layout(keys)
        inputs: list[float] = []
        notes: list[str] = []
        try:
            for reader, key in zip(self.readers, columns, strict=True):
                reader.read(case[key], key, inputs, notes)
            values = {
                name: number_of(case[key], self.advisor.spelling)
                for name, key in zip(self.priced, priced, strict=True)
            }
            offset = (
                math.log(number_of(case[exposure[0]], self.advisor.spelling)) if exposure else 0.0
            )
        except (NotPlainError, ValueError):
            offset = math.nan
        if offset != offset:
            return self._as_table(case, reasons)
        features, scores, score, matrix, figures, mixes = (
            getattr(self.local, "scratch", None) or self._scratch()
        )
        result = {key: case[key] for key in ids}
        if score:
            features[: self.width] = inputs
            score()
        if self.compiled and self._priced(matrix, values):
            choice = _decide(scores, self.intercepts, mixes, matrix, self.prices, figures)
            result["action"] = self.names[choice]
            result.update(zip(self.figures, figures.tolist(), strict=False))
            contrast = self._contrast(matrix, figures, choice) if reasons else None
        else:
            scores, contrast = self._in_general(
                np.array(inputs)[:, None], scores, values, offset, result, notes, bool(reasons)
            )
        result["reasons"] = contrast and self._why(
            case, columns, np.array(inputs)[:, None], scores, offset, reasons, contrast
        )
        result["notes"] = "; ".join(notes) or None
        return result

    def _priced(self, matrix: np.ndarray, values: dict[str, float]) -> bool:
        total = 0.0
        for action, outcome, formula in self.varying:
            matrix[action, outcome] = cost = formula.of_floats(values)
            total += cost
        return math.isfinite(total)

    def _contrast(self, matrix: np.ndarray, figures: np.ndarray, choice: int) -> Contrast:
        expected = figures[None, 1 : 1 + len(self.names)]
        return Contrast(
            gains_on_rival(matrix[:, None], expected, np.array([choice]), self.prices[None])
        )

    def _in_general(
        self,
        inputs: np.ndarray,
        scores: Any,
        values: dict[str, float],
        offset: float,
        result: dict[str, Any],
        notes: list[str],
        explain: bool,
    ) -> tuple[np.ndarray, Contrast | None]:
        stack = self.advisor.stack
        folds = stack.fold_scores(inputs) if scores is None else scores[:, :, None].copy()
        belief = stack.distribution(folds, inputs, np.array([offset]))
        cases = replace(
            self.template, values={name: np.array([[value]]) for name, value in values.items()}
        )
        decision = decide_cases(belief, cases, given=Given(self.prices))
        for name, (value,) in results.figures(decision, belief).items():
            result[name] = (
                None if value != value else value.item() if isinstance(value, np.generic) else value
            )
        notes[:0] = [note for _, note in results.cost_notes(decision, cases)]
        contrast = Contrast.of(belief, cases, decision, self.prices) if explain else None
        return folds[:, :, 0], contrast

    def _why(
        self,
        case: Mapping[str, Any],
        keys: list[Any],
        inputs: np.ndarray,
        scores: np.ndarray,
        offset: float,
        count: int,
        contrast: Contrast,
    ) -> str | None:
        advisor, count = self.advisor, check_range("reasons", count, 1, whole=True)
        if advisor.precedents is not None:
            return comparable_cases(advisor.stack, inputs, advisor.precedents, count)[0]
        cells = [
            f"{key} = {reader.shown(case[key])}"
            for reader, key in zip(self.readers, keys, strict=True)
        ]
        return reasons_of_one(
            self.swapper, inputs, scores.mean(axis=0), offset, cells, count, contrast
        )

    def _as_table(self, case: Mapping[str, Any], reasons: int) -> dict[str, Any]:
        """Text, media, and numbers or dates that are spelt as people do, need the table reader."""
        batch = self.advisor.read({str(key): [case[key]] for key in case.keys()})  # noqa: SIM118 (a series iterates its values)
        row = self.advisor.decisions(batch, self.costs, reasons, Given(self.prices))[0].row(
            0, named=True
        )
        return {
            name: value
            for name, value in row.items()
            if name != "row" or not self.advisor.numbers_rows(batch)
        }


@jit
def _decide(
    scores: np.ndarray,
    intercepts: np.ndarray,
    mixes: np.ndarray,
    costs: np.ndarray,
    prices: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write the figures that `decide_cases` would give, in their columns' order. Then comes
    scratch."""
    (actions, classes), (folds, outputs) = costs.shape, scores.shape
    end = 3 + actions + classes
    choice, agreed, slack = 0, 0, 0.0
    for draw in range(-1, len(mixes)):  # the model itself, and then the plausible ones
        expected, chances = (
            (out[1 : 1 + actions], out[1 + actions : end - 2])
            if draw < 0
            else (out[end : end + actions], out[end + actions :])
        )
        chances[0], top, total, best = 0.0, 0.0 if outputs < classes else -np.inf, 0.0, 0
        for k in range(outputs):
            eta = intercepts[k]
            for fold in range(folds):
                eta += scores[fold, k] * (mixes[draw, fold] if draw >= 0 else 1 / folds)
            chances[k + classes - outputs], top = eta, max(top, eta)
        for k in range(classes):
            chances[k] = np.exp(chances[k] - top)
            total += chances[k]
        for k in range(classes):
            chances[k] /= total
        for a in range(actions):
            expected[a] = 0.0
            for k in range(classes):
                expected[a] += costs[a, k] * chances[k]
            best = a if expected[a] + prices[a] < expected[best] + prices[best] else best
            slack = max(slack, 1e-12 * abs(expected[a])) if draw < 0 else slack
        choice = best if draw < 0 else choice
        agreed += (
            draw >= 0 and expected[choice] + prices[choice] <= expected[best] + prices[best] + slack
        )
    out[0], out[end - 2], out[end - 1] = out[1 + choice], agreed / len(mixes), 0.0
    for k in range(classes):
        least = np.inf
        for a in range(actions):
            least = min(least, costs[a, k] + prices[a])
        out[end - 1] += out[1 + actions + k] * (costs[choice, k] + prices[choice] - least)
    return choice
