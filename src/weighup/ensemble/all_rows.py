"""Refitting the additive member to every row of a table of which the stack has seen a sample.

The sample has fixed the columns, the knots and the level means. The pieces are then a `Source` of
design matrices, for the same fit as in memory.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from weighup.data.pieces import Pieces
from weighup.data.source import Block, Source
from weighup.data.table import Table
from weighup.dataset.batch import Batch
from weighup.dataset.dataset import Dataset
from weighup.ensemble.cross_fitting import CrossFit, CrossFitter
from weighup.ensemble.fold_features import FoldFeatures
from weighup.ensemble.members.additive import AdditiveMember
from weighup.ensemble.stack import FoldModel, Stack
from weighup.ensemble.whole_table import PieceReader, WholeTable
from weighup.features.splines import Term, design_matrix
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.supervised.additive import Additive, Estimate, fit_to_source

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class _PieceEncoder:
    """From a piece to blocks of the design matrix. Workers get it, so it holds no table."""

    reader: PieceReader
    folds: list[FoldFeatures]
    terms: list[Term]
    #: Turns the user's weights into numbers of cases.
    cases_per_weight: float
    sampled: np.ndarray
    sampled_folds: np.ndarray

    @property
    def width(self) -> int:
        return sum(len(term.kinds) for term in self.terms)

    def _folds_of(self, positions: np.ndarray) -> np.ndarray:
        """A sampled row gets the level means of the fold that never saw it. Others take turns."""
        at = self.sampled.searchsorted(positions).clip(max=len(self.sampled) - 1)
        was_sampled = self.sampled[at] == positions
        return np.where(was_sampled, self.sampled_folds[at], positions % len(self.folds))

    def visit(self, f: Callable[[Block], Result], table: Table, number: int) -> list[Result]:
        """Apply f to each block of the piece that has this number."""
        if (piece := self.reader.read(table, number)) is None:
            return []
        dataset, batch, positions = piece
        inputs, embeddings = batch.inputs, batch.embeddings
        y, weight, offset = dataset.y, dataset.weight, dataset.offset
        folds = self._folds_of(positions)

        def of_rows(rows: slice) -> Result:
            features = np.empty((len(self.terms), len(folds[rows])))
            for place, fold in enumerate(self.folds):
                own = folds[rows] == place
                features[:, own] = fold.underived(inputs[:, rows][:, own], embeddings)
            block = Block(
                design_matrix(self.terms, features),
                self.reader.transform(y[rows]),
                self.cases_per_weight * weight[rows],
                None if offset is None else offset[rows],
                int(positions[rows][0]),
            )
            return f(block)

        return list(in_parallel(of_rows, row_blocks(len(positions), self.width, 2**21)))


class _EncodedPieces(Source):
    def __init__(self, pieces: Pieces, encoder: _PieceEncoder, advance: Callable[[], None]) -> None:
        self._pieces = pieces
        self._encoder = encoder
        self._advance = advance
        self.rows = int(encoder.reader.starts[-1])
        self.columns = self.width = encoder.width

    def map(self, f: Callable[[Block], Result]) -> Iterator[Result]:
        encoder = self._encoder
        for results in self._pieces.map(lambda table, number: encoder.visit(f, table, number)):
            yield from results

    def sum(self, f: Callable[[Block], Result]) -> Result:
        """Each piece adds up its own blocks, so only one summary of it travels."""
        encoder = self._encoder
        total = None
        for part in self._pieces.map(lambda table, number: _added(encoder.visit(f, table, number))):
            total = _added([each for each in (total, part) if each is not None])
        self._advance()
        return total  # type: ignore[return-value]


def _added(parts: list[Any]) -> Any:
    return sum(parts[1:], parts[0]) if parts else None


def refit_to_all_rows(
    fitter: CrossFitter,
    fitted: CrossFit,
    sample: Dataset,
    batch: Batch,
    whole: WholeTable,
    advance: Callable[[float], None],
) -> Stack:
    """The stack with its first, additive, member refitted. `advance` hears of each share done."""
    stack, cases = fitted.stack, fitter.cases
    terms = fitter.fitter.terms_for(stack.folds[0].features)
    if not any(len(term.kinds) for term in terms):
        return stack
    fold_of_case = np.zeros(len(cases), np.intp)
    for place, fold in enumerate(fitted.folds):
        fold_of_case[fold.cases] = place
    cases_per_weight = sample.weight.sum() / (sample.weight @ sample.given_weight)
    encoder = _PieceEncoder(
        reader=PieceReader.of(fitter, sample, batch.columns, whole),
        folds=[fold.features for fold in stack.folds],
        terms=terms,
        cases_per_weight=cases_per_weight,
        sampled=whole.sampled,
        sampled_folds=fold_of_case[cases.of_row],
    )
    # A piece's blocks of the design keep the threads busy, and take memory enough.
    pieces = replace(whole.pieces, looks_ahead=False)
    source = _EncodedPieces(pieces, encoder, lambda: advance(0.1))
    start = _mean_estimate([fold.fit.first.tuning for fold in fitted.folds])
    family = fitter.target.family
    curves, estimate = fit_to_source(terms, source, family, start, np.float64)

    sample_cases = cases.weight.sum()
    all_cases = max(cases_per_weight * sample.weight.sum(), sample_cases)
    stack = replace(stack, folds=_around(curves, stack.folds, np.sqrt(sample_cases / all_cases)))
    if len(fitter.recipe.learners) > 1:
        return stack

    # A lone member that has seen so many rows needs no blend to correct it.
    stack = replace(stack, weights=np.ones(1))
    score = stack.plan.scores(cases.inputs, cases.embeddings).mean(axis=0)[0]
    intercepts = np.zeros(family.predictors)
    if family.shares_slopes:
        intercepts = estimate.theta[: family.predictors]
    return replace(stack, head=fitter.target.fit_head(np.arange(len(cases)), score, intercepts))


def _mean_estimate(estimates: list[Estimate]) -> Estimate:
    return Estimate(
        theta=np.mean([each.theta for each in estimates], axis=0),
        variances=np.mean([each.variances for each in estimates], axis=0),
        noise=float(np.mean([each.noise for each in estimates])),
    )


def _around(curves: Additive, folds: list[FoldModel], shrink: float) -> list[FoldModel]:
    """The folds, with their first members moved to lie around these curves.

    Their differences are the model's uncertainty, which more rows shrink.
    """
    olds: list[Any] = [fold.members[0].lowered() for fold in folds]
    mean_values = np.mean([old.values for old in olds], axis=0)
    mean_intercept = np.mean([old.intercept for old in olds], axis=0)
    moved = []
    for fold, old in zip(folds, olds, strict=True):
        values = curves.values + shrink * (old.values - mean_values)
        intercept = curves.intercept + shrink * (old.intercept - mean_intercept)
        member = AdditiveMember(replace(curves, values=values, intercept=intercept))
        moved.append(replace(fold, members=[member, *fold.members[1:]]))
    return moved
