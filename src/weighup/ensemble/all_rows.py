"""Refitting the additive member to every row of a table of which the stack has seen a sample.

The sample has fixed the columns, the knots and the level means. The pieces are then a `Source` of
design matrices, for the same fit as in memory.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from weighup.advisor.fitting.past_cases import Past
from weighup.data.pieces import Pieces
from weighup.data.source import Block, Source
from weighup.data.table import Spelling, Table
from weighup.dataset.batch import Batch
from weighup.dataset.roles import Roles
from weighup.ensemble.cross_fitting import Training
from weighup.ensemble.stack import Members, Stack
from weighup.features.columns.base import Column
from weighup.features.splines import Term, design_matrix
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.outcomes.base import Outcome
from weighup.supervised.additive import Additive, Estimate, fit_to_source

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class _Encoding:
    """From a piece to blocks. A sampled row gets the level means of the fold that never saw it."""

    columns: list[Column]
    outcome: Outcome
    roles: Roles
    spelling: Spelling
    folds: list[Members]
    terms: list[Term]
    scored: Callable[[np.ndarray], np.ndarray]
    unit: float
    starts: np.ndarray
    sampled: tuple[np.ndarray, np.ndarray]

    def visit(self, f: Callable[[Block], Result], table: Table, number: int) -> list[Result]:
        if not len(table):
            return []
        table, positions = (
            replace(table, assumed=self.spelling),
            self.starts[number] + np.arange(len(table)),
        )
        y, weight = self.outcome.read(table), self.roles.weights(table)
        rows, batch = np.flatnonzero(~np.isnan(y) & (weight > 0)), Batch.of(table, self.columns)
        offset = self.roles.offsets(table, y) if self.outcome.kind == "count" else None
        at = self.sampled[0].searchsorted(positions).clip(max=len(self.sampled[0]) - 1)
        fold = np.where(
            self.sampled[0][at] == positions, self.sampled[1][at], positions % len(self.folds)
        )
        inputs, contents = batch.inputs, batch.contents

        def of_rows(cut: slice) -> Result:
            some = rows[cut]
            features = np.empty((len(self.terms), len(some)))
            for k, members in enumerate(self.folds):
                features[:, fold[some] == k] = replace(members, contents=contents).features(
                    inputs[:, some[fold[some] == k]]
                )
            X = design_matrix(self.terms, features)
            return f(
                Block(
                    X,
                    self.scored(y[some]),
                    self.unit * weight[some],
                    None if offset is None else offset[some],
                    int(positions[some[0]]),
                )
            )

        return (
            list(
                in_parallel(
                    of_rows, row_blocks(len(rows), sum(len(t.kinds) for t in self.terms), 2**21)
                )
            )
            if len(rows)
            else []
        )


class _Encoded(Source):
    def __init__(self, pieces: Pieces, encoding: _Encoding, advance: Callable[[], None]) -> None:
        self._pieces, self._encoding, self._advance = pieces, encoding, advance
        self.rows, self.columns = (
            int(encoding.starts[-1]),
            sum(len(term.kinds) for term in encoding.terms),
        )
        self.width = self.columns

    def map(self, f: Callable[[Block], Result]) -> Iterator[Result]:
        encoding = self._encoding
        for results in self._pieces.map(lambda table, number: encoding.visit(f, table, number)):
            yield from results

    def sum(self, f: Callable[[Block], Result]) -> Result:
        """Each piece adds up its own blocks, so only one summary of it travels."""
        encoding, total = self._encoding, None
        for part in self._pieces.map(
            lambda table, number: _added(encoding.visit(f, table, number))
        ):
            total = _added([each for each in (total, part) if each is not None])
        self._advance()
        return total  # type: ignore[return-value]


def _added(parts: list[Any]) -> Any:
    return sum(parts[1:], parts[0]) if parts else None


def refit(
    training: Training,
    stack: Stack,
    past: Past,
    batch: Batch,
    pieces: Pieces,
    advance: Callable[[], None],
) -> Stack:
    """`past` is the sample's. `advance` hears of each pass."""
    own = past.roles.weights(past.table)
    unit = past.rows.weight.sum() / (past.rows.weight @ own)  # turns weights into cases
    cases, learner = training.cases, training.learner
    fold = np.zeros(len(cases), np.intp)
    for k, split in enumerate(training.splits):
        fold[split.test] = k
    terms, estimates = learner.terms_for(stack.folds[0]), training.estimates
    if not any(len(term.kinds) for term in terms):
        return stack
    encoding = _Encoding(
        batch.columns,
        past.outcome,
        past.roles,
        Spelling(**batch.table.found),
        stack.folds,
        terms,
        training.scored,
        unit,
        past.drawn.starts,
        (past.positions, fold[cases.of_row]),
    )
    start = Estimate(
        *(
            np.mean([getattr(each, name) for each in estimates], axis=0)
            for name in ("theta", "variances", "noise")
        )
    )
    whole, estimate = fit_to_source(
        terms, _Encoded(pieces, encoding, advance), learner.family, start, np.float64
    )
    # The folds' differences are the model's doubt, which more rows shrink.
    olds: list[Any] = [members.models[0] for members in stack.folds]
    shrink, folds = (
        np.sqrt(cases.weight.sum() / max(unit * past.rows.weight.sum(), cases.weight.sum())),
        [],
    )
    for members, old in zip(stack.folds, olds, strict=True):
        values, intercept = (
            getattr(whole, part)
            + shrink * (getattr(old, part) - np.mean([getattr(o, part) for o in olds], axis=0))
            for part in ("values", "intercept")
        )
        folds.append(
            replace(
                members,
                models=[Additive(whole.knots, whole.ends, values, intercept), *members.models[1:]],
            )
        )
    stack = replace(stack, folds=folds)
    return stack if learner.model == "best" else training.unblended(stack, estimate)
