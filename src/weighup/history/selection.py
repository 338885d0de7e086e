"""Choosing among many features: forward selection, judged on held-out cases.

A rough model of step functions is boosted by least squares. In each round every feature offers a
table of the mean residual in each of its bins, alone or crossed with how high the prediction is so
far. The table is judged on each of five blocks of cases after being made from the other four, and
the best is taken. The columns that the cases already have go first, so a feature must add to them.
"""

import numpy as np

from weighup.numerics.jit import jit
from weighup.numerics.threads import in_parallel

_BLOCKS = 5
_BANDS = 3  # of the prediction so far
_MOST_BINS = 32  # with the one for blanks
_SHRINKAGE = 10.0  # cases' worth of no effect in each cell
_STEP = 0.3  # the share of a table that is taken, which leaves some for a related feature
_MOST_ROUNDS = 100
#: A gain must be this many times one case's variance, and this share of the whole loss.
_LEAST_EVIDENCE, _LEAST_SHARE = 5.0, 0.0003
_MOST_WITH_TIME = 0.5  # a correlation
_CLEAR_STEP = 3.0  # standard errors


def binned(values: np.ndarray, is_category: bool = False) -> np.ndarray:
    """Each value's bin, and 0 for a blank. The tails, where rare outcomes lie, get narrow ones."""
    known = np.isfinite(values)
    some = values[:: 1 + len(values) // 20_000]
    some = np.sort(some[np.isfinite(some)])
    if not len(some):
        return np.zeros(len(values), np.uint8)
    if is_category:
        levels, counts = np.unique(some, return_counts=True)
        commonest = np.sort(levels[np.argsort(-counts, kind="stable")[: _MOST_BINS - 1]])
        places = commonest.searchsorted(values).clip(max=len(commonest) - 1)
        return np.where(commonest[places] == values, places + 1, 0).astype(np.uint8)

    count = int(np.clip(len(values) ** (1 / 3) / 2, 3, 15))
    shares = np.sin(np.linspace(0, np.pi / 2, count + 1)[1:-1]) ** 2
    # A feature that is mostly 0 gets further bins for the rest of its values.
    above = some[some > some[len(some) // 2]]
    edges = some[(shares * len(some)).astype(int)]
    if len(np.unique(edges)) < len(edges) / 2 and len(above):
        edges = np.concatenate(
            [edges, [some[len(some) // 2]], above[(shares * len(above)).astype(int)]]
        )
    return np.where(known, np.unique(edges).searchsorted(values) + 1, 0).astype(np.uint8)


def select(
    given: np.ndarray,
    offered: np.ndarray,
    scores: np.ndarray,
    handicaps: np.ndarray,
    most: int,
) -> tuple[list[int], np.ndarray]:
    """The positions of the `offered` features that earn a place, and what each could gain alone.

    Both sets are binned, with shape (features, cases), and neighbouring cases belong together, as
    those of one period do. `scores` are the outcomes as numbers: (scores, cases). A feature's gain
    is multiplied by its handicap.
    """
    features = np.ascontiguousarray(np.vstack([given, offered]))
    handicaps = np.concatenate([np.ones(len(given)), handicaps])
    residuals = np.array(scores, float, order="C")
    # Of the first score. As scores less residuals, its rounding errors would give the outcome away.
    prediction = np.zeros(residuals.shape[1])
    chosen: list[int] = []
    alone = np.zeros(len(offered))

    for count in (len(given), len(features)):
        hopeful = np.arange(count)
        for turn in range(_MOST_ROUNDS if count else 0):
            bands = _bands(prediction)
            # Without this step, any feature would get credit for the bands alone.
            prediction += _take_step(bands, residuals, 1.0)
            gains = _gains(features, hopeful, bands, residuals)
            best_gains = gains.max(axis=1) * handicaps[hopeful]
            if turn == 0 and count == len(features):
                alone = best_gains[len(given) :]
            loss = float((residuals**2).sum())
            least = max(_LEAST_EVIDENCE * loss / residuals.size, _LEAST_SHARE * loss)
            best = int(best_gains.argmax())
            if not best_gains[best] > least:
                break
            place = int(hopeful[best])
            is_crossed = gains[best, 1] > gains[best, 0]
            cells = features[place] + _MOST_BINS * bands * is_crossed
            prediction += _take_step(cells, residuals, _STEP)
            if place >= len(given) and place - len(given) not in chosen:
                chosen.append(place - len(given))
            if len(chosen) == most:
                break
            # Those far behind sit out a few rounds, which saves most of the work.
            ranked = hopeful[np.argsort(-best_gains, kind="stable")]
            hopeful = np.arange(count) if turn % 4 == 3 else np.sort(ranked[:40])
    return chosen, alone


def grow_with(features: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Marks the binned features that say more about the time of a case than about the case.

    A count of all the rows so far may do so. It would give the model a trend by the back door, and
    every new case would lie at the far end of it.
    """
    step = 1 + len(times) // 10_000
    order = binned(times[::step]).astype(float)
    features = features[:, ::step].astype(float)
    order -= order.mean()
    features -= features.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(features, axis=1) * np.linalg.norm(order)
    return np.abs(features @ order) > _MOST_WITH_TIME * sizes


def warm_up_differs(values: np.ndarray, times: np.ndarray, scores: np.ndarray) -> bool:
    """Whether the cases before a feature's first value have clearly other outcomes than the rest.

    Its blanks would then mark the early cases, and give the model a trend of one step. `scores`
    has shape (outcomes, cases).
    """
    is_early = times < times[~np.isnan(values)].min(initial=np.inf)
    if is_early.all() or not is_early.any():
        return False
    difference = scores[:, is_early].mean(axis=1) - scores[:, ~is_early].mean(axis=1)
    error = scores.std(axis=1) * np.sqrt(1 / is_early.sum() + 1 / (~is_early).sum())
    return bool((np.abs(difference) > _CLEAR_STEP * error).any())


def gains_alone(features: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """What each of some binned features gains by itself. The arguments are as `select`'s."""
    bands = np.zeros(features.shape[1], np.uint8)
    features, scores = np.ascontiguousarray(features), np.array(scores, float, order="C")
    return _gains(features, np.arange(len(features)), bands, scores)[:, 0]


def _bands(prediction: np.ndarray) -> np.ndarray:
    """Low, usual and high predictions. The high band is that of most of a rare outcome."""
    spread = prediction.std()
    centred = prediction - prediction.mean()
    return ((centred > -0.7 * spread) * 1 + (centred > 0.7 * spread)).astype(np.uint8)


def _gains(
    features: np.ndarray, places: np.ndarray, bands: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """The held-out fall in the squared error by each feature, alone and crossed: (places, 2)."""

    def of_some(some: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(some), _BLOCKS, _BANDS, _MOST_BINS, 1 + len(residuals)))
        _histograms(features, some, bands, residuals, sums)
        alone = _held_out_gain(sums.sum(axis=2, keepdims=True))
        return np.column_stack([alone, _held_out_gain(sums)])

    shares = np.array_split(places, min(len(places), 4 if len(bands) > 5000 else 1))
    return np.vstack(list(in_parallel(of_some, shares)))


def _held_out_gain(sums: np.ndarray) -> np.ndarray:
    """`sums` has each cell's count, and then its residuals' totals, along its last axis."""
    others = sums.sum(axis=1, keepdims=True) - sums
    means = others[..., 1:] / (others[..., :1] + _SHRINKAGE)
    return (2 * means * sums[..., 1:] - means**2 * sums[..., :1]).sum(axis=(1, 2, 3, 4))


def _take_step(cells: np.ndarray, residuals: np.ndarray, step: float) -> np.ndarray:
    """Take this share of each cell's mean off its residuals. Gives what the first score lost."""
    counts = np.bincount(cells) + _SHRINKAGE
    changes = [(step * np.bincount(cells, each) / counts)[cells] for each in residuals]
    residuals -= changes
    return changes[0]


@jit
def _histograms(
    features: np.ndarray,
    places: np.ndarray,
    bands: np.ndarray,
    residuals: np.ndarray,
    sums: np.ndarray,
) -> None:
    cases = len(bands)
    for which in range(len(places)):
        bins = features[places[which]]
        for block in range(_BLOCKS):
            cells = sums[which, block]
            for case in range(cases * block // _BLOCKS, cases * (block + 1) // _BLOCKS):
                cells[bands[case], bins[case], 0] += 1.0
                for score in range(len(residuals)):
                    cells[bands[case], bins[case], 1 + score] += residuals[score, case]
