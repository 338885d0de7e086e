"""What is believed of each row's outcome under each of the actions that could be taken."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np

from weighup.distributions.base import Distribution, concatenate
from weighup.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class ByAction(Distribution):
    """One of the `beliefs` for each of the `actions`. Only one action's outcome is ever seen, so
    they have no joint distribution. `mean` and `std` have the actions on their second axis.

    `tried` has shape (rows, actions), and says whether past cases like the row got the action.
    Where they did not, the belief is an extrapolation.

    >>> from weighup.distributions.normal import Normal
    >>> beliefs = [Normal([1.0], 1.0), Normal([3.0], 1.0)]
    >>> ByAction(beliefs, ["wait", "mail"], np.ones((1, 2), bool)).under("mail").mean()
    array([3.])
    """

    beliefs: list[Distribution]
    actions: list[str]
    tried: np.ndarray

    by_row = ("tried",)

    def __getitem__(self, rows: int | slice | np.ndarray) -> Self:
        some = super().__getitem__(rows)
        return replace(some, beliefs=[belief[rows] for belief in self.beliefs])

    @classmethod
    def joined(cls, parts: list["ByAction"]) -> "ByAction":
        """The rows of one model's beliefs about several batches, one after another."""
        by_action = zip(*(part.beliefs for part in parts), strict=True)
        tried = np.concatenate([part.tried for part in parts])
        return cls([concatenate(beliefs) for beliefs in by_action], parts[0].actions, tried)

    def under(self, action: str) -> Distribution:
        """The belief if every row got this action."""
        if str(action) not in self.actions:
            raise InputError(f"No action is called {action!r}. Use {listing(self.actions)}.")
        return self.beliefs[self.actions.index(str(action))]

    def taking(self, choice: np.ndarray) -> Distribution:
        """The belief if each row got the action at its own position in `choice`."""
        places = np.unique(choice).tolist() or [0]
        rows = [np.flatnonzero(choice == place) for place in places]
        parts = [self.beliefs[a][own].explicit() for a, own in zip(places, rows, strict=True)]
        return concatenate(parts)[np.argsort(np.concatenate(rows))]

    def each(self, measure: Callable[[Distribution], np.ndarray]) -> np.ndarray:
        """A measure of every action's belief, with the actions on the second axis."""
        return np.stack([measure(belief) for belief in self.beliefs], axis=1)

    def mean(self) -> np.ndarray:
        return self.each(lambda belief: belief.mean())

    def std(self) -> np.ndarray:
        return self.each(lambda belief: belief.std())

    def _needs_an_action(self, *_: object) -> NoReturn:
        raise InputError(
            f"The outcome depends on the action. Choose one first: .under({self.actions[0]!r})."
        )

    log_prob = nodes = cdf = quantiles = _needs_an_action  # type: ignore[assignment]
