"""Rosenblatt's perceptron: for each row on the wrong side, w += rate · sign · x.

On data that a line separates with margin γ within a radius R, it stops after (R/γ)² mistakes at
most. The averaged perceptron answers with the mean of all the w that it passed through.
"""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from weighup.core.validation import check_features, check_labels, check_weights, computed, seed_of
from weighup.data.source import Block
from weighup.errors import InputError, check_choice, check_range
from weighup.numerics.finite import refuse_overflow
from weighup.numerics.jit import jit
from weighup.numerics.products import Rows, add_row, as_rows, fetch_row, row_dot
from weighup.numerics.simd import prefetch
from weighup.numerics.threads import in_parallel, thread_count
from weighup.supervised.margin_model import MarginModel, signs_of

_RECENT = 5000  # rows whose scores before an update calibrate a stream


class Perceptron(MarginModel):
    """The perceptron, with scikit-learn's parameters. All the classes share each pass.

    With `average`, `coef_` is the mean over all steps, which on noisy data is far more accurate.
    `n_mistakes_` counts the updates of each line.

    >>> Perceptron().fit([[0.0], [1.0], [3.0], [4.0]], ["a", "a", "b", "b"]).predict([[5.0]])
    array(['b'], dtype='<U1')
    """

    fitted_state = (*MarginModel.fitted_state, "lines_", "t_", "n_mistakes_")

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        eta0: float = 1.0,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        average: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.eta0 = eta0
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.average = average
        self.random_state = random_state

    def _start(self) -> None:
        """`lines_` holds each w with its intercept last, and then the sums that give its mean."""
        count = len(signs_of(len(self.classes_)))
        self.lines_, self.t_ = np.zeros((2, count, self.n_features_in_ + 1)), np.ones(count)
        self.n_mistakes_, self._recent = np.zeros(count, np.int64), list[Block]()

    def _learn(self, rows: Block, class_weights: np.ndarray) -> None:
        self._start()
        self._passes(rows, class_weights, check_range("max_iter", self.max_iter, 1, whole=True))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over more rows. The first call names all the `classes`."""
        first = not self.__sklearn_is_fitted__()
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=first)
        labels, y = check_labels(y, X.shape[0], classes, None if first else self.classes_)
        rows = Block(X, y, check_weights(sample_weight, len(y)))
        if first:
            self.classes_ = labels
            self._start()
            self.coef_, self.intercept_ = self.lines_[0, :, :-1], self.lines_[0, :, -1]
        latest = rows.take(slice(-_RECENT, None))
        scores = self._scores(latest.X)  # before learning from them, so they are unseen
        self._passes(rows, self._class_weights(rows), 1)
        if first:
            self._remember(rows)
            return self
        recent = Block.join([*vars(self).get("_recent", []), replace(latest, X=scores)])
        self._recent = [recent.take(slice(-_RECENT, None))]
        if len(recent) >= 100:
            self._remember(self._recent[0], unseen=True)
        return self

    def _shrinkage(self) -> tuple[float, float]:
        """What a step takes off each weight: a share of it, and an amount."""
        check_choice("penalty", self.penalty or "l2", ("l2", "l1", "elasticnet"))
        share = {"l1": 1.0, "elasticnet": check_range("l1_ratio", self.l1_ratio, 0, 1)}.get(
            self.penalty or "", 0.0
        )
        strength = bool(self.penalty) * check_range("alpha", self.alpha, 0) * self.eta0
        return min(strength * (1 - share), 1.0), strength * share

    def _passes(self, rows: Block, class_weights: np.ndarray, most: int) -> None:
        if not check_range("eta0", self.eta0, 0):
            raise InputError("eta0, the size of a step, must be above 0.")
        signs, y = signs_of(len(self.classes_)), rows.y.astype(np.intp)
        steps = (
            self.eta0
            * signs
            * (class_weights if len(signs) == 1 else np.where(signs > 0, class_weights, 1))
        )
        random = np.random.default_rng(seed_of(self.random_state))
        order = np.flatnonzero(rows.weight)
        table = as_rows(rows.X)
        lines = self.lines_.copy()
        counts = np.array([self.t_, self.n_mistakes_])
        # A sparse row shrinks all the weights only now and then, or that would be all the work.
        period = max(1, rows.X.shape[1] * len(y) // max(rows.X.size, 1))
        settings = np.array(
            [self.fit_intercept, self.average, period, *self._shrinkage()], dtype=float
        )
        best = np.full(len(signs), np.inf)
        stale = np.zeros(len(signs))
        active = np.arange(len(signs))
        self.n_iter_ = 0
        while len(active) and self.n_iter_ < most:
            if self.shuffle:
                random.shuffle(order)
            losses, before = np.zeros(len(signs)), counts[1].copy()
            state = table, order, y, rows.weight, steps, settings, lines, counts, losses
            shares = min(thread_count(), len(active)) if rows.X.size > 2**15 else 1
            list(in_parallel(partial(_pass, *state), np.array_split(active, shares)))
            if not np.isfinite(losses.sum()):
                refuse_overflow(rows.X)
            self.n_iter_ += 1
            if self.tol is not None:
                stale = np.where(losses > best - self.tol * len(order), stale + 1, 0)
                best = np.minimum(best, losses)
                settled = (counts[1] == before) & (not self.average and not self.penalty)
                active = active[(stale[active] < self.n_iter_no_change) & ~settled[active]]
        self.lines_, self.t_, self.n_mistakes_ = lines, counts[0], counts[1].astype(np.int64)
        answer = lines[0] - self.average * lines[1] / (self.t_[:, None] - 1)
        self.coef_, self.intercept_ = answer[:, :-1].copy(), answer[:, -1].copy()


@jit
def _pass(
    rows: Rows,
    order: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    steps: np.ndarray,
    settings: np.ndarray,
    lines: np.ndarray,
    counts: np.ndarray,
    losses: np.ndarray,
    active: np.ndarray,
) -> None:
    """The mean of the w so far is w − Σ (steps before a change) · change / steps."""
    has_intercept = settings[0]
    average = settings[1]
    period = int(settings[2])
    share = settings[3]
    amount = settings[4]
    last = lines.shape[2] - 1
    for start in range(0, len(order), 32):  # these rows stay in the cache for every line
        stop = min(start + 32, len(order))
        for k in active:
            w, sums, loss, mistakes = lines[0, k], lines[1, k], 0.0, 0
            for turn in range(start, stop):
                i, age = order[turn], counts[0, k] + turn - 1
                if k == active[0] and turn + 16 < len(order):
                    fetch_row(rows, order[turn + 16], order[min(turn + 32, len(order) - 1)])
                    prefetch(y, (order[turn + 16],))
                    prefetch(weight, (order[turn + 16],))
                step, score = steps[k, y[i]] * weight[i], row_dot(rows, i, w) + w[last]
                margin = score if step > 0 else -score
                for j in range(last if share + amount and turn % period == 0 else 0):
                    size = max(abs(w[j]) * (1 - share) ** period - amount * period, 0.0)
                    change = (size if w[j] > 0 else -size) - w[j]
                    w[j], sums[j] = w[j] + change, sums[j] + average * age * change
                if not 0 < margin < np.inf:
                    loss, mistakes = loss - margin, mistakes + 1
                    add_row(rows, i, step, w)
                    w[last] += step * has_intercept
                    if average:
                        add_row(rows, i, age * step, sums)
                        sums[last] += age * step * has_intercept
            losses[k], counts[1, k] = losses[k] + loss, counts[1, k] + mistakes
    for k in active:
        counts[0, k] += len(order)
