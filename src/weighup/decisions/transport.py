"""Giving rows places in pools, for the largest total gain. A row takes one place at most.

This is a linear program whose vertices are whole numbers. A few rounds of bidding give rough
prices, at which nearly every claim is clearly won or lost, so only the close ones are solved for.
If the exact prices then overturn any other claim, it joins them and they are solved again.
"""

from dataclasses import dataclass

import numpy as np

_ROUNDS = 12  # of bidding


def ranks_within(groups: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Each entry's rank in its group, from 0 for the largest gain. Of equals, the first leads."""
    order = np.lexsort((-gains, groups))
    ranks = np.empty(len(order), np.intp)
    counts = np.bincount(groups)
    ranks[order] = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
    return ranks


@dataclass(frozen=True, eq=False)
class Claims:
    """`gains` and `pools` have shape (rows, actions): what each claim gains, and where it is made.

    `rooms` has each pool's places. No pool serves two actions.
    """

    gains: np.ndarray
    pools: np.ndarray
    rooms: np.ndarray

    def settle(self) -> tuple[np.ndarray, np.ndarray]:
        """Which claims win, and each pool's price."""
        won, close = self._sort_out(self._rough_prices())
        tolerance = 1e-7 * np.median(self.gains[self.gains > 0])
        most = 4 * (1 + np.sqrt(self.rooms))  # claims that join one pool at a time
        while True:
            winners, prices = self._solve(won, close)
            net = self.gains - prices[self.pools]
            held = np.where(winners, net, 0).sum(axis=1, keepdims=True)
            regrets = np.where(won, -held, net - held)
            rows, actions = np.nonzero((regrets > tolerance) & ~close)
            if not len(rows):
                return winners, prices
            # A price may be far off until a few more claims pin it down, so the worst go first.
            pools = self.pools[rows, actions]
            worst = ranks_within(pools, regrets[rows, actions]) < most[pools]
            rows, actions, most = rows[worst], actions[worst], 2 * most
            close[rows] |= won[rows]
            close[rows, actions] = True
            won[rows] = False

    def _bids(self, prices: np.ndarray, action: int) -> np.ndarray:
        """The most that each row would pay for this action, given the prices of the others."""
        others = np.delete(self.gains - prices[self.pools], action, axis=1)
        return self.gains[:, action] - others.max(axis=1, initial=0)

    def _rough_prices(self) -> np.ndarray:
        """Each pool in turn raises its price to the first bid for which it has no room."""
        prices = np.zeros(len(self.rooms))
        for _ in range(_ROUNDS):
            for action, pools in enumerate(self.pools.T):
                bids = self._bids(prices, action)
                rows = np.flatnonzero(bids > prices[pools])
                first_out = rows[ranks_within(pools[rows], bids[rows]) == self.rooms[pools[rows]]]
                prices[pools[first_out]] = bids[first_out]
        return prices

    def _sort_out(self, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The claims that seem clearly won, and those near their pool's last place."""
        won, close = np.zeros((2, *self.gains.shape), bool)
        for action, pools in enumerate(self.pools.T):
            rows = np.flatnonzero((self.gains[:, action] > 0) & ~won.any(axis=1))
            bids, rooms = self._bids(prices, action)[rows], self.rooms[pools[rows]]
            spare = rooms - ranks_within(pools[rows], bids)
            band = 1 + np.sqrt(rooms)
            # A bid that just meets the price wins too, or a large tie would all be left to solve.
            won[rows, action] = (spare > band) & (bids >= prices[pools[rows]] * (1 - 1e-9))
            close[rows, action] = spare > -band
        return won, close & ~won.any(axis=1, keepdims=True)

    def _solve(self, won: np.ndarray, close: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best choice among the `close` claims, for the places that are not yet `won`."""
        from scipy.optimize import linprog
        from scipy.sparse import csc_array

        winners, count, pools = won.copy(), np.count_nonzero(close), len(self.rooms)
        if not count:
            return winners, np.zeros(pools)
        rooms = self.rooms - np.bincount(self.pools[won], minlength=pools)
        rows, row_of = np.unique(close.nonzero()[0], return_inverse=True)
        lines = np.r_[self.pools[close], pools + row_of]
        matrix = csc_array(
            (np.ones(2 * count), (lines, np.tile(np.arange(count), 2))),
            shape=(pools + len(rows), count),
        )
        gains = self.gains[close]
        unit = np.median(gains)  # the solver's tolerances are absolute
        bounds = np.r_[rooms, np.ones(len(rows))]
        solution = linprog(-gains / unit, A_ub=matrix, b_ub=bounds, method="highs-ds")
        winners[close] = solution.x > 0.5
        return winners, (-solution.ineqlin.marginals[:pools] * unit).clip(0)
