"""Thompson sampling: try each option as often as it is likely to be the best."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from weighup.errors import InputError, check_range
from weighup.supervised.beta_binomial import BetaBinomial


def thompson_sampling(
    trial: Callable[[Any], Any],
    options: Sequence[Any],
    steps: int,
    *,
    prior: BetaBinomial | None = None,
    random_state: Any = None,
) -> BetaBinomial:
    """Call `trial(option)`, which says whether it succeeded, `steps` times.

    Returns a fitted `BetaBinomial` with a row for each option, in their order.

    Parameters
    ----------
    trial : A function that tries one option, and says whether it succeeded.
    options : The options to choose among.
    prior : A `BetaBinomial` whose prior each option starts from.
    random_state : Fixes the draws.

    >>> random = np.random.default_rng(0)
    >>> found = thompson_sampling(lambda p: random.random() < p, [0.2, 0.6], 300, random_state=0)
    >>> bool(found.trials_[1] > 250)
    True
    """
    prior, random = prior or BetaBinomial(), np.random.default_rng(random_state)
    successes, failures = np.zeros((2, check_range("the number of options", len(options), 1)))
    for _ in range(check_range("steps", steps, 1, whole=True)):
        chosen = random.beta(prior.a + successes, prior.b + failures).argmax()
        if (outcome := trial(options[chosen])) not in (0, 1):
            raise InputError(f"A trial gave {outcome!r}. It must give True or False.")
        (successes if outcome else failures)[chosen] += 1
    return BetaBinomial(prior.a, prior.b).fit(successes, successes + failures)
