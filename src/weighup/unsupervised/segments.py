"""Segments that are really there: groups of rows with a clear gap between each two.

A mixture fits any cloud with several components, so its components are only candidates. Two are
merged unless, along the line that best parts them, the rows thin out between them by more than
chance allows. Noise of any shape so ends as one segment.

A `Division` is for when the user asks for a number of segments, with gaps or without.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from weighup.data.source import Arrays
from weighup.inference.covariance import Scatter, axes_of
from weighup.unsupervised.em import EM, Mixture
from weighup.unsupervised.lloyd import lloyd
from weighup.unsupervised.seeding import spread_centres

_DEPTH = 0.6  # a gap holds less than this share of the rows at the lower of the two peaks
_SURE = 3.0  # standard errors
_EVEN = 3.5  # the halves of an even spread lie √12 of their own standard deviations apart
_MOST_CREDIT = 0.5  # standard errors, that lying further apart than that is worth
_STARTS = 10  # of k-means


@dataclass(frozen=True, eq=False)
class Segments:
    """`axes` lead to the mixture's coordinates, and `groups` has each component's segment."""

    axes: np.ndarray
    mixture: Mixture
    groups: np.ndarray

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def of(self, points: np.ndarray) -> np.ndarray:
        shares = self.mixture.judge(points @ self.axes.T)[:, :-1]
        return (shares @ (self.groups[:, None] == np.arange(self.count))).argmax(axis=1)


@dataclass(frozen=True, eq=False)
class Division:
    """A row belongs to the nearest centre. `explained` is the share of variance between them."""

    centres: np.ndarray
    explained: float

    def of(self, points: np.ndarray) -> np.ndarray:
        return np.argmax(points @ self.centres.T - (self.centres**2).sum(axis=1) / 2, axis=1)


def divide(points: np.ndarray, count: int, random: np.random.Generator) -> Division:
    """The best of some runs of k-means. The points must have `count` distinct rows."""
    source = Arrays.of(points)
    variance = points.var(axis=0).sum()
    tolerance = 1e-5 * variance / points.shape[1]
    starts = (spread_centres(source, count, random) for _ in range(_STARTS))
    best = min((lloyd(source, start, tolerance, 100) for start in starts), key=lambda r: r.inertia)
    return Division(best.centres, float(1 - best.inertia / (variance * len(points))))


def find_segments(points: np.ndarray, random: np.random.Generator) -> Segments:
    """From some thousands of rows. Segments are numbered from the largest."""
    axes = axes_of(Scatter.of(Arrays.of(points)).squares, int(np.clip(len(points) // 25, 2, 10)))[1]
    X = points @ axes.T
    floor = np.full(X.shape[1], 1e-3 * X.var(axis=0).mean() + 1e-12)
    # One covariance for all finds groups in few rows, and one for each finds groups of any shape.
    fits = (EM(Arrays.of(X), shape, floor).best_count(15, 3, random) for shape in ("tied", "full"))
    found = [Segments(axes, fit.mixture, _merged(X, fit.mixture)) for fit in fits]
    return max(found, key=lambda segments: segments.count)


def _merged(X: np.ndarray, mixture: Mixture) -> np.ndarray:
    labels, groups = mixture.judge(X)[:, :-1].argmax(axis=1), np.arange(len(mixture.weights))
    while len(alive := np.unique(groups[labels])) > 1:
        members = {group: X[groups[labels] == group] for group in alive}
        gaps = {pair: _gap(members[pair[0]], members[pair[1]]) for pair in combinations(alive, 2)}
        if not (joined := [(apart, pair) for pair, (clear, apart) in gaps.items() if not clear]):
            break
        first, second = min(joined)[1]
        groups[groups == second] = first
    sizes = np.bincount(groups[labels], minlength=len(groups))
    return np.where(sizes > 0, np.argsort(np.argsort(-sizes, kind="stable")), 0)[groups]


def _gap(a: np.ndarray, b: np.ndarray) -> tuple[bool, float]:
    """Whether a clear gap lies between two groups, and how far apart they are."""
    line = _discriminant(a, b)
    first, second = a @ line, b @ line
    low, high = np.median(first), np.median(second)
    along = np.sort(np.append(first, second))
    if high <= low or min(len(a), len(b)) < max(0.005 * len(along), 5):
        return False, float(high - low)

    # The line was chosen to part these very rows, which on few rows opens a gap by itself.
    luck = (4 + a.shape[1]) / np.sqrt(len(along))
    spread = max((first.std() + second.std()) / 2, 1e-12)
    lead = (high - low) / spread - (_EVEN + luck)
    # Groups that lie further apart than any even spread's halves need a less certain valley.
    needed = _SURE - 1 + luck - min(lead, _MOST_CREDIT) if lead > 0 else _SURE + 2 * luck

    centres = np.linspace(low, high, 21)
    for reach in ((high - low) / 4, (high - low) / 6):
        counts = along.searchsorted(centres + reach) - along.searchsorted(centres - reach)
        peak = min(counts[:6].max(), counts[-6:].max())
        valley = counts[5:-5].min()
        if valley < _DEPTH * peak and peak - valley > needed * np.sqrt(peak + valley):
            return True, float(high - low)
    return False, float(high - low)


def _discriminant(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Fisher's line: the direction that best parts two groups of points."""
    centred = np.vstack([a - a.mean(axis=0), b - b.mean(axis=0)])
    within = centred.T @ centred / len(centred)
    ridge = (1e-3 * np.trace(within) + 1e-12) * np.eye(len(within))
    return np.linalg.solve(within + ridge, b.mean(axis=0) - a.mean(axis=0))
