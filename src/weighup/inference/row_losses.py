"""Each family's loss and slope for a run of rows, and the pass that fuses them with X.

The linear predictors `eta` have shape (predictors, rows), so that rows fill the vector lanes. A
kernel returns the weighted sum of the losses and writes their weighted derivatives to `slope`.
Numba cannot cache a function that takes a function, so a family is known here by its number.
"""

import numpy as np

from weighup.numerics.elementary import exp, log
from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.products import Rows, add_thin_product, combine_lines, dot_lines
from weighup.numerics.sparse_runs import combine_run, dot_run, list_owners

GAUSSIAN, BINOMIAL, POISSON, MULTINOMIAL, ORDINAL, SQUARED_HINGE, ROUNDED_HINGE = range(7)
#: The most rows that `sweep` holds in its scratch space.
CHUNK = 512


@jit
def row_losses(
    family: int,
    eta: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    slope: np.ndarray,
    work: np.ndarray | None,
) -> float:
    """The loss of the first len(y) columns of eta.

    Only the families of several classes get two rows of `work` space, so Numba compiles them only
    when they are used.
    """
    loss = 0.0
    if work is not None:
        loss = (
            _multinomial(eta, y, w, slope, work)
            if family == MULTINOMIAL
            else _ordinal(eta, y, w, slope, work)
        )
    elif family == GAUSSIAN:
        for i in range(len(y)):
            residual = eta[0, i] - y[i]
            slope[0, i] = w[i] * residual
            loss += 0.5 * w[i] * residual * residual
    elif family == BINOMIAL:
        for i in range(len(y)):
            t = eta[0, i]
            odds = exp(-abs(t))  # of the less likely outcome, so nothing overflows
            unlikely = odds / (1.0 + odds)
            surprise = 1.0 - y[i] if t > 0 else y[i]
            slope[0, i] = w[i] * (surprise - unlikely if t > 0 else unlikely - surprise)
            loss += w[i] * (log(1.0 + odds) + abs(t) * surprise)
    elif family != POISSON:
        start, cap, size = (1.0, np.inf, 2.0) if family == SQUARED_HINGE else (0.0, 1.0, 1.0)
        for i in range(len(y)):
            short = start - y[i] * eta[0, i]
            pull = 0.0 if short < 0 else cap if short > cap else short
            slope[0, i] = -size * w[i] * y[i] * pull
            loss += size * w[i] * pull * (short - 0.5 * pull)
    else:
        for i in range(len(y)):
            rate = exp(eta[0, i])
            slope[0, i] = w[i] * (rate - y[i])
            loss += w[i] * (rate - y[i] * eta[0, i])
    return loss


@jit
def _multinomial(
    eta: np.ndarray, y: np.ndarray, w: np.ndarray, slope: np.ndarray, work: np.ndarray
) -> float:
    rows, loss = len(y), 0.0
    largest, total = work[0], work[1]
    for i in range(rows):
        largest[i], total[i] = eta[0, i], 0.0
    for k in range(1, len(eta)):
        for i in range(rows):
            largest[i] = eta[k, i] if eta[k, i] > largest[i] else largest[i]
    for k in range(len(eta)):
        for i in range(rows):
            slope[k, i] = exp(eta[k, i] - largest[i])
            total[i] += slope[k, i]
    for i in range(rows):
        loss += w[i] * log(total[i])
        total[i] = 1.0 / total[i]
    for k in range(len(eta)):
        for i in range(rows):
            observed = 1.0 if y[i] == k else 0.0
            slope[k, i] = w[i] * (slope[k, i] * total[i] - observed)
            loss += w[i] * observed * (largest[i] - eta[k, i])
    return loss


@jit
def _ordinal(
    eta: np.ndarray, y: np.ndarray, w: np.ndarray, slope: np.ndarray, work: np.ndarray
) -> float:
    """P(y = k) = σ(a) − σ(b) = σ(a) σ(−b) (1 − e^(b−a)), with a = eta[k − 1] and b = eta[k]."""
    rows, loss = len(y), 0.0
    lower, upper = work[0], work[1]
    for i in range(rows):
        lower[i], upper[i] = 300.0, -300.0  # the outermost thresholds are infinite
    for k in range(len(eta)):
        for i in range(rows):
            lower[i] = eta[k, i] if y[i] == k + 1 else lower[i]
            upper[i] = eta[k, i] if y[i] == k else upper[i]
    for i in range(rows):
        a, b = lower[i], upper[i]
        odds_a, odds_b = exp(-abs(a)), exp(-abs(b))
        inner = 0 < y[i] < len(eta)
        ratio = exp(b - a) if inner else 0.0
        share = (1.0 - ratio) / ((1.0 + odds_a) * (1.0 + odds_b))
        row_loss = (-a if a < 0 else 0.0) + (b if b > 0 else 0.0) - log(share)
        loss += w[i] * row_loss if ratio < 1 else np.inf
        squeeze = ratio / (1.0 - ratio)
        lower[i] = -w[i] * ((odds_a if a > 0 else 1.0) / (1.0 + odds_a) + squeeze)
        upper[i] = w[i] * ((1.0 if b > 0 else odds_b) / (1.0 + odds_b) + squeeze)
    for k in range(len(eta)):
        for i in range(rows):
            slope[k, i] = (lower[i] if y[i] == k + 1 else 0.0) + (upper[i] if y[i] == k else 0.0)
    return loss


@jit
def sweep(
    family: int,
    lines: np.ndarray,
    by_column: bool,
    y: np.ndarray,
    w: np.ndarray,
    offset: np.ndarray,
    intercepts: np.ndarray,
    coef: np.ndarray,
    gradient: np.ndarray,
    kept: np.ndarray,
    scratch: np.ndarray,
    work: np.ndarray | None,
) -> float:
    """The loss, with its gradient added to `gradient`, in one trip through memory.

    Each chunk of X is used for X·β and then, still cached, for Xᵀ·slope. Row k of `gradient` ends
    with intercept k's entry. `offset` may be empty. If `kept` is not, it receives eta.
    """
    vectors, columns = coef.shape
    chunk = CHUNK if by_column else min(CHUNK, max(32, 4096 // (columns + 1) // 32 * 32))
    eta, slope, loss = scratch[0], scratch[1], 0.0
    for start in range(0, len(y), chunk):
        stop = min(start + chunk, len(y))
        rows = stop - start
        part = lines[:, start:stop] if by_column else lines[start:stop, :]
        # Where the next chunk's lines start. Columns are long enough for the CPU to fetch itself.
        first_half, second_half = (0, 0) if by_column else (rows, rows + rows // 2)
        _start_predictors(offset, start, stop, eta[:vectors])
        for k in range(vectors):
            if by_column:
                combine_lines(part, coef[k], eta[k], first_half)
            else:
                dot_lines(part, coef[k], eta[k], first_half)
        _finish_predictors(intercepts, vectors, start, stop, eta, kept)
        loss += row_losses(family, eta, y[start:stop], w[start:stop], slope, work)
        _sum_slopes(slope, rows, vectors, gradient[:, columns])
        for k in range(vectors):
            if by_column:
                dot_lines(part, slope[k], gradient[k], second_half)
            else:
                combine_lines(part, slope[k], gradient[k], second_half)
    return loss


@jit
def sweep_sparse(
    family: int,
    table: Rows,
    owners: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    offset: np.ndarray,
    intercepts: np.ndarray,
    coef: np.ndarray,
    gradient: np.ndarray,
    kept: np.ndarray,
    scratch: np.ndarray,
    work: np.ndarray | None,
) -> float:
    """`sweep` for a CSR table. `owners` is scratch space for a chunk's `list_owners`."""
    vectors, columns = coef.shape
    eta, slope, loss = scratch[0], scratch[1], 0.0
    for start in range(0, len(y), CHUNK):
        stop = min(start + CHUNK, len(y))
        rows = stop - start
        listed = owners[: list_owners(table, start, stop, owners)]
        _start_predictors(offset, start, stop, eta[:vectors])
        for k in range(vectors):
            dot_run(table, start, listed, coef[k], eta[k][:rows])
        _finish_predictors(intercepts, vectors, start, stop, eta, kept)
        loss += row_losses(family, eta, y[start:stop], w[start:stop], slope, work)
        _sum_slopes(slope, rows, vectors, gradient[:, columns])
        for k in range(vectors):
            combine_run(table, start, listed, slope[k][:rows], gradient[k])
    return loss


@jit_inner
def _start_predictors(offset: np.ndarray, start: int, stop: int, eta: np.ndarray) -> None:
    """Set a chunk's predictors to the rows' offsets, or to 0 if there are none."""
    own = offset[start:stop]
    for k in range(len(eta)):
        for i in range(stop - start):
            eta[k, i] = own[i] if len(offset) else 0.0


@jit_inner
def _finish_predictors(
    intercepts: np.ndarray, vectors: int, start: int, stop: int, eta: np.ndarray, kept: np.ndarray
) -> None:
    """Add the intercepts to a chunk's products, and copy the sums to `kept` unless it is empty."""
    for k in range(len(intercepts) - 1, -1, -1):  # downwards, as the others may share eta[0]
        line, intercept = eta[k], intercepts[k]
        if k < vectors:
            for i in range(stop - start):
                line[i] += intercept
        else:
            for i in range(stop - start):
                line[i] = eta[0, i] + intercept
        copy = kept[k][start:stop]
        for i in range(len(copy)):
            copy[i] = line[i]


@jit
def gradient_by_theta(
    sums: np.ndarray,
    shift: np.ndarray,
    scale: np.ndarray,
    intercepts: int,
    multiple: float,
    out: np.ndarray,
) -> None:
    """Turn a gradient in the layout of `sweep`'s into that by θ, of standardised columns."""
    predictors, columns = len(sums), len(scale)
    vectors = (len(out) - intercepts) // columns if columns else 0
    for k in range(intercepts):
        out[k] = multiple * sums[k, columns]
    for k in range(vectors):
        total = 0.0  # of the slopes of all the predictors that use this vector
        for predictor in range(k, predictors, vectors):
            total += sums[predictor, columns]
        own = out[intercepts + k * columns :]
        for j in range(columns):
            own[j] = multiple * (sums[k, j] - total * shift[j]) / scale[j]


@jit
def sweep_many(
    family: int,
    X: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    offset: np.ndarray,
    intercepts: np.ndarray,
    coef: np.ndarray,
    vectors: int,
    totals: np.ndarray,
    products: np.ndarray,
    across: np.ndarray,
    scratch: np.ndarray,
    work: np.ndarray | None,
) -> None:
    """`sweep` for many θ at once. Their slope vectors are the columns of `coef`, and fill the
    lanes.

    Row c of `totals` receives θ number c's loss and then its intercepts' gradient. `products`
    receives Xᵀ·slope in the layout of `coef`. `across` has one row for each row of a chunk.
    """
    (count, predictors), eta, slope = intercepts.shape, scratch[0], scratch[1]
    for start in range(0, len(y), len(across)):
        stop = min(start + len(across), len(y))
        rows = stop - start
        for i in range(rows):
            for lane in range(across.shape[1]):
                across[i, lane] = offset[start + i] if len(offset) else 0.0
        add_thin_product(X[start:stop], coef, across)
        for c in range(count):
            for k in range(predictors):
                lane = c * vectors + (k if k < vectors else 0)
                for i in range(rows):
                    eta[k, i] = across[i, lane] + intercepts[c, k]
            totals[c, 0] += row_losses(family, eta, y[start:stop], w[start:stop], slope, work)
            _sum_slopes(slope, rows, vectors, totals[c, 1:])
            for k in range(vectors):
                for i in range(rows):
                    across[i, c * vectors + k] = slope[k, i]
        add_thin_product(X[start:stop].T, across, products)


@jit_inner
def _sum_slopes(slope: np.ndarray, rows: int, vectors: int, totals: np.ndarray) -> None:
    """Add each predictor's sum to `totals`, and gather in slope[0] those that share its vector."""
    for k in range(len(slope)):
        total = 0.0
        for i in range(rows):
            total += slope[k, i]
        totals[k] += total
        for i in range(rows if k >= vectors else 0):
            slope[0, i] += slope[k, i]
