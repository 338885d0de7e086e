"""A linear model's posterior draws, as users see them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from weighup.inference import diagnostics


@dataclass(frozen=True, eq=False)
class Posterior:
    """`draws` has shape (chains, draws, parameters), in the user's units, the intercept first.

    `diverging` marks the draws whose trajectory broke down. `noise` holds a linear regression's
    draws of the residual standard deviation.
    """

    draws: np.ndarray
    names: list[str]
    diverging: np.ndarray
    noise: np.ndarray | None = None

    @cached_property
    def r_hat(self) -> np.ndarray:
        return diagnostics.r_hat(self.draws)

    @cached_property
    def ess(self) -> np.ndarray:
        """Each parameter's bulk effective sample size."""
        return diagnostics.effective_size(self.draws)

    @property
    def divergences(self) -> int:
        return int(self.diverging.sum())

    def to_arviz(self) -> Any:
        """The draws for ArviZ, which comes with `pip install weighup[arviz]`."""
        import arviz

        posterior = {"coef": self.draws} | ({} if self.noise is None else {"noise": self.noise})
        groups = {"posterior": posterior, "sample_stats": {"diverging": self.diverging}}
        labels: dict[str, Any] = {"coords": {"term": self.names}, "dims": {"coef": ["term"]}}
        # ArviZ 1, which needs Python 3.12, takes the groups as one argument.
        return (
            arviz.from_dict(**groups, **labels)
            if arviz.__version__ < "1"
            else arviz.from_dict(groups, **labels)
        )
