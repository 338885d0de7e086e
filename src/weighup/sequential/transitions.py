"""Steps that were seen, and the process that they suggest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Transitions:
    """For each step, its pair of state and action as one number, and what followed.

    Pairs are numbered state by state, as a `Bellman` has them.
    """

    pair: np.ndarray
    after: np.ndarray
    reward: np.ndarray
    done: np.ndarray
    weight: np.ndarray

    def estimate(self, bounds: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        """Each pair's chances of the next states, its mean reward, and its chance of an end.

        A pair that was never tried has a reward of −inf. A state that was never left is an end:
        its first action earns nothing and ends the episode.
        """
        pairs, states = bounds[-1], len(bounds) - 1
        tries = np.bincount(self.pair, self.weight, pairs)
        share = self.weight / tries[self.pair].clip(1e-300)
        rewards = np.where(tries > 0, np.bincount(self.pair, share * self.reward, pairs), -np.inf)
        ends = np.bincount(self.pair, share * self.done, pairs)
        firsts = bounds[:-1]
        never_left = ~np.logical_or.reduceat(tries != 0, firsts)
        rewards[firsts[never_left]] = 0
        ends[firsts[never_left]] = 1
        goes_on = ~self.done
        places = (self.pair[goes_on], self.after[goes_on])
        return csr_array((share[goes_on], places), shape=(pairs, states)), rewards, ends

    def worths(self, values: np.ndarray, discount: float) -> np.ndarray:
        """What each step earned, and what the state that it led to is worth."""
        return self.reward + discount * np.where(self.done, 0, values[self.after])
