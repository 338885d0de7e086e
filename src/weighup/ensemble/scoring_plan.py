"""A stack lowered to what scoring needs: look-ups, weighted curves and trees, and a head.

    inputs → each fold's features → the weighted sum of its parts → the folds' mean → distribution

A batch is scored from the plan here, and `row_scorer` lays the same plan out for one case. The
folds are also a jackknife: their disagreement, scaled up, is the model's uncertainty.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np

from weighup.dataset.batch import Embeddings
from weighup.distributions.base import Distribution, Plausible
from weighup.ensemble.derived_features import with_derived
from weighup.ensemble.fold_features import FoldFeatures
from weighup.ensemble.members.base import Member
from weighup.ensemble.noise import Noise
from weighup.expressions import form
from weighup.expressions.beliefs import Belief
from weighup.expressions.form import Expression
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.outcomes.head import Head
from weighup.supervised.additive import Additive
from weighup.supervised.forest import Forest

_PLAUSIBLE_MODELS = 50
_SWAPPED_ROWS = 4096  # fewer are scored with several columns' swaps side by side


@dataclass(frozen=True, eq=False)
class Part:
    """Curves, trees, or a member that can be lowered to neither."""

    weight: float
    model: Additive | Forest | Member


@dataclass(frozen=True, eq=False)
class FoldPlan:
    features: FoldFeatures
    parts: list[Part]

    def add_changes(
        self,
        features: np.ndarray,
        usual: np.ndarray,
        of_inputs: np.ndarray,
        scale: float,
        out: np.ndarray,
    ) -> None:
        """Add to out[c] the scaled change in the scores if column c's features were `usual`.

        `of_inputs` has each input's column. `out` has a spare last entry, which is of no use.
        """
        derived = self.features.derived
        owners = self.features.owners(of_inputs)
        # A derived feature has two columns, and no usual value while only one of them does. So
        # their changes in the trees go to the spare entry, and are found by scoring again.
        operands = self.features.operand_owners(of_inputs)
        spare = len(out) - 1
        all_owners = np.append(owners, np.full(len(derived), spare))
        sole_owners = (
            np.where(np.isin(all_owners, operands), spare, all_owners) if derived else owners
        )
        for part in self.parts:
            is_trees = isinstance(part.model, Forest)
            told = sole_owners if is_trees else all_owners
            part.model.add_changes(features, usual, told, scale * part.weight, out)
        trees = [part for part in self.parts if isinstance(part.model, Forest)]
        if not derived or not trees:
            return

        def of_trees(features: np.ndarray) -> np.ndarray:
            return np.sum([part.weight * part.model.scores(features) for part in trees], axis=0)

        actual = of_trees(features)
        count, rows = len(owners), features.shape[1]
        step = max(_SWAPPED_ROWS // max(rows, 1), 1)
        for start in range(0, len(operands), step):
            columns = operands[start : start + step]
            is_swapped = (owners[:, None] == columns)[:, :, None]
            swapped = np.where(is_swapped, usual[:count, None, None], features[:count, None, :])
            scores = of_trees(with_derived(swapped.reshape(count, -1), derived))
            by_column = scores.reshape(len(scores), len(columns), rows).swapaxes(0, 1)
            out[columns] += scale * (by_column - actual)


@dataclass(frozen=True, eq=False)
class ScoringPlan:
    """Inputs have shape (inputs, rows), and the folds' scores (folds, outputs, rows)."""

    folds: list[FoldPlan]
    head: Head
    #: Curves of the inputs that updates have taught, which are added to every fold's scores.
    correction: Additive | None = None
    #: After an update, how many of each input's levels the folds know, or 0 if it has none.
    known_levels: np.ndarray | None = None
    #: The model's uncertainty, if the folds are too few to be a jackknife.
    noise: Noise | None = None

    @property
    def is_lowered(self) -> bool:
        """Whether every part is curves or trees."""
        return not any(isinstance(part.model, Member) for part in self.folds[0].parts)

    def known_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """The inputs as the folds and the head know them: an update's levels are unseen."""
        if self.known_levels is None:
            return inputs
        known = self.known_levels[:, None]
        return np.where((known > 0) & (inputs >= known), np.nan, inputs)

    def fold_scores(self, inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
        known = self.known_inputs(inputs)
        by_fold = []
        for fold in self.folds:
            features = fold.features.of(known, embeddings)
            by_fold.append(sum(part.weight * part.model.scores(features) for part in fold.parts))
        scores = np.array(by_fold)
        if self.correction is not None:
            scores += self.correction.scores(inputs)
        return scores

    def scores(self, inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
        """`fold_scores` for any number of rows, on the thread pool."""

        def of_block(rows: slice) -> np.ndarray:
            return self.fold_scores(np.ascontiguousarray(inputs[:, rows]), embeddings)

        blocks = row_blocks(inputs.shape[1], 16 * len(inputs), largest=2**22)
        return np.concatenate(list(in_parallel(of_block, blocks)), axis=2)

    def distribution(
        self, fold_scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray
    ) -> Distribution:
        """The belief, which carries those of the plausible models with it.

        A slice of those can be built at once, one's rows after another's.
        """
        head = self.head
        scores = fold_scores.mean(axis=0)
        context = head.context(scores, self.known_inputs(inputs), offset)
        if self.noise is not None:
            fold_scores = self.noise.around(scores, inputs)
        mixes = jackknife_mixes(len(fold_scores))

        def plausible(
            index: int | slice, fold_scores: np.ndarray, context: np.ndarray
        ) -> Distribution:
            if not isinstance(index, slice):
                return head.distribution(np.tensordot(mixes[index], fold_scores.T, 1), context.T)
            own = mixes[index]
            mixed = np.einsum("mf,rsf->smr", own, fold_scores).reshape(len(scores), -1)
            return head.distribution(mixed, np.tile(context.T, len(own)))

        def end(index: int | slice, fold_scores: np.ndarray, context: np.ndarray) -> Distribution:
            every = mixes @ fold_scores[:, 0].T
            ends = np.atleast_2d(np.array([every.min(0), every.max(0)])[index])
            return head.distribution(ends.reshape(1, -1), np.tile(context.T, len(ends)))

        arrays = fold_scores.T, context.T
        others = Plausible(len(mixes), plausible, arrays, end if len(scores) == 1 else None)
        return replace(head.distribution(scores, context), plausible=others)

    def believe(
        self, inputs: np.ndarray, embeddings: Embeddings, offset: np.ndarray
    ) -> Distribution:
        return self.distribution(self.scores(inputs, embeddings), inputs, offset)

    def expressed(self, inputs: list[Expression], offset: Expression) -> Belief:
        """`believe` for an export."""
        known = inputs.copy()
        for place, count in enumerate([] if self.known_levels is None else self.known_levels):
            if count:
                known[place] = form.where(inputs[place] >= count, form.MISSING, inputs[place])
        parts = [] if self.correction is None else [self.correction.expressed(inputs)]
        for fold in self.folds:
            features = fold.features.expressed(known)
            for part in fold.parts:
                if part.weight:
                    parts.append(part.model.expressed(features, part.weight / len(self.folds)))
        if not parts:  # no member beat a constant
            parts.append(self.folds[0].parts[0].model.expressed(features, 0.0))
        scores = [form.total(chain(*terms)) for terms in zip(*parts, strict=True)]
        return self.head.expressed(scores, known, offset)

    def changes(
        self, inputs: np.ndarray, embeddings: Embeddings, usual: np.ndarray, owners: np.ndarray
    ) -> np.ndarray:
        """How the scores change if one column takes its usual value: (columns, outputs, rows).

        `usual` has each input's usual value, and `owners` its column.
        """
        known = self.known_inputs(inputs)
        out = None
        for fold in self.folds:
            features = fold.features.of(known, embeddings)
            usual_features = fold.features.of(usual[:, None], embeddings)
            if out is None:
                outputs = len(fold.parts[0].model.scores(usual_features))
                out = np.zeros((owners.max() + 2, outputs, inputs.shape[1]))
            fold.add_changes(features, usual_features[:, 0], owners, 1 / len(self.folds), out)
        assert out is not None
        out = out[:-1]
        if self.correction is not None:
            self.correction.add_changes(inputs, usual, owners, 1.0, out)
        return out


@cache
def jackknife_mixes(folds: int) -> np.ndarray:
    """Weights on the fold models that vary as much as a model of new data would.

    The jackknife's variance is (K − 1)/K times the sum of the folds' squared deviations.
    """
    normals = np.random.default_rng(0).standard_normal((_PLAUSIBLE_MODELS // 2, folds))
    normals = np.linalg.qr(normals)[0] * np.sqrt(len(normals) * (folds - 1) / folds)
    deviations = normals - normals.mean(axis=1, keepdims=True)
    return 1 / folds + np.concatenate([deviations, -deviations])
