"""Giving a small share of the cases an action at random, so that a policy can still be tested."""

from collections.abc import Mapping

import numpy as np

from weighup.decisions.allocation import Allocation, Rationing
from weighup.decisions.periods import Groups

_BEYOND_ANY_PRICE = 1e30


class Exploration:
    """With the chance `share`, a case gets any of the actions that are open to it, all alike.

    An action is open if no rule forbids it and its capacity has room. After each case,
    `propensity` is the chance that its action had, and `was_random` whether it was drawn.
    """

    def __init__(self, share: float) -> None:
        self.share = share
        self.random = np.random.default_rng()
        self.rationing: Rationing | None = None
        self.propensity = 1.0
        self.was_random = False

    def around(self, rationing: Rationing) -> "Exploration":
        """A rationing for one case, which meets the capacities by the given one."""
        self.rationing = rationing
        return self

    def choose(self, offers: np.ndarray, groups: Mapping[str, Groups]) -> Allocation:
        assert self.rationing is not None
        draws = self.random.random() < self.share
        made = offers
        if draws:  # offers so far apart that the first with room is taken, whatever its price
            order = self.random.permutation(offers.shape[1])
            made = np.where(np.isfinite(offers), order * _BEYOND_ANY_PRICE, np.inf)
        allocation = self.rationing.choose(made, groups)

        (charged,) = offers + allocation.prices
        open_actions = int(np.isfinite(charged).sum())
        self.was_random = draws and open_actions > 1
        self.propensity = 1.0
        if open_actions > 1:
            is_best = bool(allocation.choice[0] == charged.argmin())
            self.propensity = (1 - self.share) * is_best + self.share / open_actions
        return allocation
