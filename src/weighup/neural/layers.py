"""Dense layers, forwards and backwards, on a batch of rows.

A *net* is its layers' sizes, each layer's activation, and one flat vector that holds each layer's
weights (inputs × outputs) and then its biases. A *tape* has a row for each layer, and holds that
layer's values, or their derivatives, for the batch.
"""

import numpy as np

from weighup.numerics.blas import gemm
from weighup.numerics.elementary import exp, log
from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.products import Rows, fetch_row
from weighup.numerics.simd import LANES, broadcast, fma, load_double, store

ACTIVATIONS = ("identity", "relu", "leaky_relu", "tanh", "logistic")
IDENTITY, RELU, LEAKY_RELU, TANH, LOGISTIC = range(5)
#: A loss's targets: the outputs' own; 0 or 1 for each; a class's position; a count and the log of
#: its exposure; a residual, whose log variance is the output.
SQUARED, BERNOULLI, SOFTMAX, POISSON, SPREAD = range(5)

Net = tuple[np.ndarray, np.ndarray, np.ndarray]


@jit
def gather(rows: Rows, order: np.ndarray, scaling: np.ndarray, out: np.ndarray) -> None:
    """Copy these rows into a tape's first row, as (x − scaling[0]) · scaling[1]."""
    (values, indices, ends), shift, factor, width = rows, scaling[0], scaling[1], scaling.shape[1]
    for turn in range(len(order)):
        fetch_row(rows, order[min(turn + 6, len(order) - 1)], order[min(turn + 12, len(order) - 1)])
        row, line = values[ends[order[turn]] : ends[order[turn] + 1]], out[turn * width :]
        if len(row) == width and not len(indices):
            for j in range(width):
                line[j] = (row[j] - shift[j]) * factor[j]
        else:
            for j in range(width):
                line[j] = -shift[j] * factor[j]
            for at in range(len(row)):
                j = indices[ends[order[turn]] + at]
                line[j] += row[at] * factor[j]


@jit
def forward(net: Net, tape: np.ndarray, rows: int) -> None:
    (sizes, kinds, parameters), at = net, 0
    for layer in range(len(kinds)):
        inputs, outputs, out = sizes[layer], sizes[layer + 1], tape[layer + 1]
        biases = parameters[at + inputs * outputs :]
        for i in range(rows):
            line = out[i * outputs :]
            for j in range(outputs):
                line[j] = biases[j]
        gemm(tape[layer], False, parameters[at:], False, 1.0, out, (rows, inputs, outputs))
        _activate(kinds[layer], out[: rows * outputs])
        at += (inputs + 1) * outputs


@jit
def predict(
    net: Net,
    rows: Rows,
    scaling: np.ndarray,
    at_zero: np.ndarray | None,
    order: np.ndarray,
    tape: np.ndarray,
    batch: int,
    out: np.ndarray,
) -> None:
    """Write the outputs of the rows in `order` to the flat `out`, a `batch` of them at a time.

    With `at_zero`, the first layer's sums for a row of zeros, sparse rows are never filled in.
    """
    sizes, kinds, parameters = net
    for start in range(0, len(order), batch):
        some = order[start : start + batch]
        if at_zero is None:
            gather(rows, some, scaling, tape[0])
            forward(net, tape, len(some))
        else:
            _sparse_sums(rows, some, scaling[1], parameters, at_zero, tape[1])
            _activate(kinds[0], tape[1][: len(some) * sizes[1]])
            later = sizes[1:], kinds[1:], parameters[(sizes[0] + 1) * sizes[1] :]
            forward(later, tape[1:], len(some))
        last, own = tape[len(kinds)], out[start * sizes[-1] :]
        for at in range(len(some) * sizes[-1]):
            own[at] = last[at]


@jit_inner
def _sparse_sums(
    rows: Rows,
    order: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    at_zero: np.ndarray,
    out: np.ndarray,
) -> None:
    """The first layer's sums from the stored entries alone, in float64, four vectors at a time."""
    (values, indices, ends), width = rows, len(at_zero)
    for turn in range(len(order)):
        for j in range(0, width, 4 * LANES):
            left = width - j
            a = b = c = d = broadcast(0.0)
            for at in range(np.uintp(ends[order[turn]]), np.uintp(ends[order[turn] + 1])):
                x = broadcast(values[at] * factors[np.uintp(indices[at])])
                first = indices[at] * width + j
                a = fma(x, load_double(weights, (first,), left), a)
                b = fma(x, load_double(weights, (first + LANES,), left - LANES), b)
                c = fma(x, load_double(weights, (first + 2 * LANES,), left - 2 * LANES), c)
                d = fma(x, load_double(weights, (first + 3 * LANES,), left - 3 * LANES), d)
            place = j
            for sums in (a, b, c, d):
                total = sums + load_double(at_zero, (place,), width - place)
                store(out, (turn * width + place,), total, width - place)
                place += LANES


@jit
def _activate(kind: int, x: np.ndarray) -> None:
    if kind in (RELU, LEAKY_RELU):
        leak = x.dtype.type(0.2 * (kind == LEAKY_RELU))
        for i in range(len(x)):
            x[i] = x[i] if x[i] > 0 else leak * x[i]
    elif kind != IDENTITY:
        size = 2.0 if kind == TANH else 1.0
        for i in range(len(x)):
            x[i] = size / (1 + exp(min(-size * x[i], 50.0))) - (size - 1)


@jit
def backward(
    net: Net,
    tape: np.ndarray,
    slopes: np.ndarray,
    rows: int,
    decay: float,
    gradient: np.ndarray,
    to_input: bool,
) -> None:
    """From the loss's derivatives by the outputs, in the last row of `slopes`, to the `gradient`
    unless that is empty, with `decay` times the weights added. If asked, on to the inputs."""
    (sizes, kinds, parameters), at = net, len(net[2])
    for layer in range(len(kinds) - 1, -1, -1):
        inputs, outputs, slope = sizes[layer], sizes[layer + 1], slopes[layer + 1]
        at -= (inputs + 1) * outputs
        weights = parameters[at : at + inputs * outputs]
        _through(kinds[layer], tape[layer + 1], slope[: rows * outputs])
        if len(gradient):
            own, biases = gradient[at:], gradient[at + len(weights) :]
            for j in range(len(weights)):
                own[j] = weights[j]
            gemm(tape[layer], True, slope, False, decay, own, (inputs, rows, outputs))
            for j in range(outputs):
                biases[j] = 0
            for i in range(rows):
                line = slope[i * outputs :]
                for j in range(outputs):
                    biases[j] += line[j]
        if layer or to_input:
            gemm(slope, False, weights, True, 0.0, slopes[layer], (rows, outputs, inputs))


@jit
def _through(kind: int, y: np.ndarray, slope: np.ndarray) -> None:
    """Each activation's derivative follows from its own output."""
    one = y.dtype.type(1)
    if kind in (RELU, LEAKY_RELU):
        leak = y.dtype.type(0.2 * (kind == LEAKY_RELU))
        for i in range(len(slope)):
            slope[i] *= one if y[i] > 0 else leak
    elif kind != IDENTITY:
        low = y.dtype.type(kind == TANH)
        for i in range(len(slope)):
            slope[i] *= (one - y[i]) * (y[i] + low)


@jit
def lose(
    kind: int,
    out: np.ndarray,
    width: int,
    targets: np.ndarray,
    shares: np.ndarray,
    slope: np.ndarray,
) -> float:
    """The loss of a batch's outputs, each row counting for its share, and its derivatives."""
    loss = 0.0
    if kind == SQUARED:
        for i in range(len(shares)):
            line = out[i * width :]
            wanted = targets[i * width :]
            pull = slope[i * width :]
            squares = out.dtype.type(0)
            for j in range(width):
                miss = line[j] - wanted[j]
                pull[j], squares = shares[i] * miss, squares + miss * miss
            loss += shares[i] * squares / 2
    elif kind == BERNOULLI:
        for j in range(width):
            for i in range(len(shares)):
                at = np.uintp(i * width + j)
                score, odds = np.float64(out[at]), exp(-min(abs(np.float64(out[at])), 30.0))
                slope[at] = shares[i] * ((1.0 if score > 0 else odds) / (1 + odds) - targets[at])
                loss += shares[i] * (
                    log(1 + odds) + (score if score > 0 else 0.0) - score * targets[at]
                )
    elif kind == SOFTMAX:
        loss = _softmax(out, width, targets, shares, slope)
    else:
        for i in range(len(shares)):
            if kind == POISSON:
                eta = out[i] + targets[2 * i + 1]
                size, lost = exp(min(eta, 30.0)), -targets[2 * i] * eta
                slope[i] = shares[i] * (size - targets[2 * i])
            else:
                size, lost = targets[i] ** 2 * exp(min(-out[i], 30.0)) / 2, out[i] / 2
                slope[i] = shares[i] * (0.5 - size)
            loss += shares[i] * (size + lost)
    return loss


@jit
def _softmax(
    out: np.ndarray, width: int, targets: np.ndarray, shares: np.ndarray, slope: np.ndarray
) -> float:
    loss = 0.0
    for i in range(len(shares)):
        line, pull, top = out[i * width :], slope[i * width :], out[i * width]
        for j in range(width):
            top = line[j] if line[j] > top else top
        for j in range(width):
            pull[j] = line[j] - top
        loss -= shares[i] * pull[int(targets[i])]
    for at in range(len(shares) * width):
        slope[at] = exp(np.float64(slope[at]) if slope[at] > -30 else -30.0)
    for i in range(len(shares)):
        pull, total = slope[i * width :], 0.0
        for j in range(width):
            total += pull[j]
        loss, factor = loss + shares[i] * log(total), shares[i] / total
        for j in range(width):
            pull[j] *= factor
        pull[int(targets[i])] -= shares[i]
    return loss
