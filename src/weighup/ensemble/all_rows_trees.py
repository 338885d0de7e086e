"""Growing the trees on every row of a table of which the stack has seen a sample.

The sample has fixed one fold's features, their bins and the member that the trees start from. One
more pass turns each other row into a byte for each feature. The fold's test cases, with their
copies and their people, stay out: they stop the trees, and weigh the members anew.

If the cases have times, random ones cannot say when to stop. The trees then keep the size that
the forward tests chose, and nearly their number, and only have more rows to learn from.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from weighup.data.memory import memory_limit
from weighup.data.names import label_key
from weighup.data.source import Block, uniforms
from weighup.data.table import Table
from weighup.dataset.batch import Batch
from weighup.dataset.dataset import Dataset
from weighup.ensemble.cross_fitting import CrossFit, CrossFitter
from weighup.ensemble.fold_features import FoldFeatures
from weighup.ensemble.members.base import Fitted
from weighup.ensemble.members.trees import TreesLearner, TreesMember
from weighup.ensemble.stack import Stack
from weighup.ensemble.whole_table import PieceReader, WholeTable
from weighup.numerics.hashing import row_hashes
from weighup.supervised.trees.binning import Binned, Binning
from weighup.supervised.trees.boosting import Rows

#: What a row takes while trees grow, besides two copies of its codes: in all, and for each output.
_ROW_BYTES, _OUTPUT_BYTES = 60, 40
_MEMORY_SHARE = 0.5
_MORE_ROUNDS = 1.5  # than a pilot chose


def trees_learner(fitter: CrossFitter) -> TreesLearner | None:
    """The recipe's learner of boosted trees, if it has one."""
    return next((each for each in fitter.recipe.learners if isinstance(each, TreesLearner)), None)


@dataclass(frozen=True, eq=False)
class _Withheld:
    """The rows that a pass leaves out: by sorted `positions` and `patterns`, and by `people`."""

    positions: np.ndarray
    patterns: np.ndarray
    people: frozenset[str]

    def marks(self, dataset: Dataset, batch: Batch, positions: np.ndarray) -> np.ndarray:
        marked = _are_among(positions, self.positions)
        if len(self.patterns):
            marked |= _are_among(row_hashes(_plain_inputs(batch)), self.patterns)
        if self.people:
            places, people = _people(dataset)
            marked |= np.array([person in self.people for person in people])[places]
        return marked


@dataclass(frozen=True, eq=False)
class _PieceBinner:
    """From a piece to its rows as bytes. Workers get it, so it holds no table."""

    reader: PieceReader
    withheld: _Withheld
    features: FoldFeatures
    binning: Binning
    learner: TreesLearner
    first: Fitted | None
    #: The share of the rows for which there is room.
    share: float

    def __call__(self, table: Table, number: int) -> Rows | None:
        if (piece := self.reader.read(table, number)) is None:
            return None
        dataset, batch, positions = piece
        lots = uniforms(1, positions[0], positions[-1] - positions[0] + 1)[positions - positions[0]]
        kept = np.flatnonzero(~self.withheld.marks(dataset, batch, positions) & (lots < self.share))
        if not len(kept):
            return None
        features = self.features.of(np.array(batch.input_lines(kept)), batch.embeddings)
        rows = replace(dataset.block.take(kept), X=features.T)
        offset = self.learner.offset(rows, self.first)
        y = self.reader.transform(rows.y)
        return Rows(self.binning.apply(features), y, rows.weight / self.share, offset)


def grow_on_all_rows(
    fitter: CrossFitter,
    fitted: CrossFit,
    sample: Dataset,
    batch: Batch,
    whole: WholeTable,
    advance: Callable[[float], None],
) -> Stack:
    """A stack of one fold. `batch` has the `sample`'s rows. `advance` hears of each share done."""
    cases, learner = fitter.cases, trees_learner(fitter)
    assert learner is not None
    fit, tested = fitted.folds[0].fit, fitted.folds[0].cases
    split = fitter.schedule.splits(cases, fitter.seed)[0]
    is_dated = cases.time is not None
    learned = split.train if is_dated or fitter.schedule.refits else split.pilot
    held_out = tested[:0] if is_dated else tested
    features, data = fitter.fitter.prepared(learned, fit.tuning, tested)
    first = None if fit.first is fit.fits[learner] else fit.first
    binning = learner.binning(data, first)

    def as_bytes(rows: Block) -> Rows:
        return Rows(binning.apply(rows.X.T), rows.y, rows.weight, learner.offset(rows, first))

    # The fold's own cases have level means that did not see them. They stand for the held-out too.
    weight = np.bincount(cases.of_row, sample.given_weight, len(cases))[learned]
    parts = [as_bytes(replace(data.rows, weight=weight * (1 + len(held_out) / len(learned))))]
    assert data.held_out is not None
    watched = as_bytes(data.held_out)
    total = round(sample.stands_for.sum())
    booster = learner.booster(data, first, len(cases) if is_dated else total)
    del data

    row_bytes = 2 * len(binning.feature) + _ROW_BYTES + _OUTPUT_BYTES * fitter.target.outputs
    binner = _PieceBinner(
        reader=PieceReader.of(fitter, sample, batch.columns, whole),
        withheld=_withheld(cases.of_row, learned, held_out, sample, batch, whole),
        features=features,
        binning=binning,
        learner=learner,
        first=first,
        share=min(_MEMORY_SHARE * memory_limit() / (row_bytes * total), 1.0),
    )
    for part in whole.pieces.map(binner):
        parts += [part] if part else []
        advance(0.5 / len(whole.pieces.parts))
    rows = _joined(parts)
    del parts

    if is_dated:
        forest = booster.grow(rows, round(_MORE_ROUNDS * fit.fits[learner].tuning))
    else:
        forest, _ = booster.grow_while_better(rows, watched)
    advance(0.5)
    members = [
        TreesMember(forest) if each is learner else own.member for each, own in fit.fits.items()
    ]
    model = replace(fit.model, members=members)

    stack = fitted.stack
    weights, head = stack.weights, stack.head
    if not is_dated:
        scored = tested, model.scores(cases.inputs.take(tested, axis=1), cases.embeddings)
        weights, head = fitter.calibrate(fit, scored, scored)
    noise = stack.noise or fitter.noise(split, stack.weights)
    return Stack([model], weights, head, noise=noise.with_more_rows(len(rows.y) / len(learned)))


def _withheld(
    case_of_row: np.ndarray,
    learned: np.ndarray,
    held_out: np.ndarray,
    sample: Dataset,
    batch: Batch,
    whole: WholeTable,
) -> _Withheld:
    """The rows that the fold has already, and those that would give its held-out cases away.

    What the learned cases share with those, such as a common set of answers, gives nothing away.
    """
    is_learned, is_held_out = np.isin(case_of_row, learned), np.isin(case_of_row, held_out)
    patterns = row_hashes(_plain_inputs(batch))
    own_patterns = np.setdiff1d(patterns[is_held_out], patterns[is_learned])
    own_people: set[str] = set()
    if sample.roles.group:
        places, people = _people(sample)
        own_people = {people[k] for k in np.setdiff1d(places[is_held_out], places[is_learned])}
    positions = whole.sampled[is_learned | is_held_out]
    return _Withheld(positions, own_patterns, frozenset(own_people - {""}))


def _plain_inputs(batch: Batch) -> list[np.ndarray]:
    """What tells a row's copies in any piece. A text's input is only its place in its own piece."""
    return [
        column.fingerprint(cells, column.level_count) if column.has_features else cells.values
        for column, cells in batch.by_column()
    ]


def _people(dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    """Each row's place among the groups' names, the last of which is a blank."""
    (name,) = dataset.table.require([str(dataset.roles.group)], "says whose each case is")
    places, labels = dataset.table.labels(name)
    return places, [*map(label_key, labels), ""]


def _are_among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return ordered[ordered.searchsorted(values).clip(max=len(ordered) - 1)] == values


def _joined(parts: list[Rows]) -> Rows:
    """With weights that average 1 over the independent rows, as those of cases do."""
    codes = np.concatenate([part.binned.codes for part in parts], axis=1)
    weight = np.concatenate([part.weight for part in parts])
    weight *= weight.sum() / (weight @ weight)
    offsets = [part.offset for part in parts if part.offset is not None]
    return Rows(
        Binned(parts[0].binned.binning, codes),
        np.concatenate([part.y for part in parts]),
        weight,
        np.concatenate(offsets, axis=-1) if offsets else None,
    )
