"""Dividing a shared budget or shelf among orders, for the least expected cost.

An order's expected cost is convex and piecewise linear, so it is a run of segments whose gains per
pack fall. A price on the budget sorts most segments into taken and left (Lagrangian relaxation).
Only those whose gain is close to their price can differ in the best plan, and HiGHS settles them.
"""

from dataclasses import dataclass

import numpy as np

_MOST_OPEN = 1500  # segments that the solver may settle
_MOST_NODES = 2000


@dataclass(frozen=True, eq=False)
class Segments:
    """Each belongs to a `row`, and is `length` units of which each saves `gain`.

    Where the row has a pack size, the unit is the pack.
    """

    row: np.ndarray
    length: np.ndarray
    gain: np.ndarray

    @classmethod
    def of(
        cls,
        needs: np.ndarray,
        chances: np.ndarray,
        under: np.ndarray,
        over: np.ndarray,
        pack: np.ndarray,
        most: np.ndarray,
    ) -> "Segments":
        """For orders from 0 to `most`, against rising `needs` of shape (rows, k) with their
        `chances`. A `pack` of 0 means any amount."""
        unit = np.where(pack > 0, pack, 1)[:, None]
        points = needs / unit
        # Within a pack, a need counts for the share of the pack that it reaches.
        reached = np.where(pack[:, None] > 0, points % 1, 0)
        points = np.hstack([points - reached, points - reached + (reached > 0)])
        masses = np.hstack([chances * (1 - reached), chances * reached])
        order = np.argsort(points, axis=1, kind="stable")
        points, masses = (np.take_along_axis(part, order, axis=1) for part in (points, masses))
        lengths = np.diff(points.clip(0, (most[:, None] / unit).round(9)), axis=1, prepend=0)
        covered = masses.cumsum(axis=1) - masses
        gains = unit * (under[:, None] - (under + over)[:, None] * covered)
        row, place = np.nonzero((lengths > 0) & (gains > 0))
        return cls(row, lengths[row, place], gains[row, place])


@dataclass(frozen=True, eq=False)
class Division:
    """Each row's `amounts`, and the `price`: about what one more unit of the budget would save.

    The best plan costs at most `slack` less, which is 0 unless very many segments tie.
    """

    amounts: np.ndarray
    price: float
    slack: float


def divide(segments: Segments, pack: np.ndarray, uses: np.ndarray, total: float) -> Division:
    """One unit of a row `uses` so much of the `total`."""
    unit = np.where(pack > 0, pack, 1)
    weight, is_whole = (uses * unit)[segments.row], pack[segments.row] > 0
    with np.errstate(divide="ignore"):
        order = np.argsort(-segments.gain / weight, kind="stable")
    spent = np.cumsum((weight * segments.length)[order])
    fitting = np.searchsorted(spent, total * (1 + 1e-12), "right")
    taken = np.zeros(len(order))
    taken[order[:fitting]] = segments.length[order[:fitting]]
    price = slack = 0.0
    if fitting < len(order):
        last = order[fitting]
        price = segments.gain[last] / weight[last]
        room = max(total - weight @ taken, 0) / weight[last]
        taken[last] = np.floor(room + 1e-9) if is_whole[last] else room
        slack = (room - taken[last]) * segments.gain[last]  # beside packs that could be split

    # A pack that is added or left against the price loses its margin, so few can be worth it.
    margin = np.abs(segments.gain - price * weight) * is_whole
    nearest = np.argsort(np.abs(segments.gain / np.maximum(weight, 1e-300) - price))
    for most in (_MOST_OPEN // 20, _MOST_OPEN):
        if slack <= 1e-9 * (segments.gain @ taken):
            slack = 0.0
            break
        open_ = nearest[margin[nearest] < slack]
        before = segments.gain @ taken
        is_best = _settle(segments, weight, total, taken, open_[:most], is_whole)
        slack = 0.0 if is_best and len(open_) <= most else slack - (segments.gain @ taken - before)
    return Division(np.bincount(segments.row, taken, len(pack)) * unit, float(price), float(slack))


def _settle(
    segments: Segments,
    weight: np.ndarray,
    total: float,
    taken: np.ndarray,
    open_: np.ndarray,
    is_whole: np.ndarray,
) -> bool:
    """Choose the `open_` segments anew, in `taken`. Returns whether that choice is proven best."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    own, gains = weight[open_], segments.gain[open_]
    room = total - weight @ taken + own @ taken[open_]
    size = own.max() / 1e3  # well above the solver's tolerances
    found = milp(
        -1e3 * gains / gains.max(),
        constraints=LinearConstraint(own / size, ub=room / size),
        bounds=Bounds(0, segments.length[open_]),
        integrality=is_whole[open_],
        options={"mip_rel_gap": 1e-10, "node_limit": _MOST_NODES},
    )
    if found.x is not None and gains @ found.x > gains @ taken[open_]:
        taken[open_] = np.where(is_whole[open_], found.x.round(), found.x)
    return bool(found.status == 0)
