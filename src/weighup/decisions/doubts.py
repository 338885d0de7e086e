"""How doubtful a choice is: its confidence, and the value of learning the outcome first.

`doubts_of_case` is the one kernel. A batch loops over it here, and a single case calls it from its
own compiled step.
"""

import numpy as np

from weighup.numerics.jit import jit


@jit
def doubts_of_case(
    costs: np.ndarray,
    chances: np.ndarray,
    expected: np.ndarray,
    plausible: np.ndarray,
    charges: np.ndarray,
    choice: int,
) -> tuple[float, float]:
    """The share of the plausible models that agree with the choice, and the value of information.

    `costs` has shape (actions, outcomes), and `chances` are the outcomes'. `expected` has each
    action's expected cost, and `plausible` the same under each plausible model: (models, actions).
    `charges` are added to the costs. An action that is not allowed has an infinite one, and its
    costs need not be numbers.
    """
    actions, outcomes = costs.shape
    information = 0.0
    for outcome in range(outcomes):
        least = np.inf
        for action in range(actions):
            if charges[action] < np.inf:
                least = np.minimum(least, costs[action, outcome] + charges[action])
        information += chances[outcome] * (costs[choice, outcome] + charges[choice] - least)
    if len(plausible) == 0:
        return np.nan, information

    rounding = 0.0
    for action in range(actions):
        if charges[action] < np.inf:
            rounding = max(rounding, 1e-12 * abs(expected[action]))
    agreeing = 0
    for model in range(len(plausible)):
        to_beat = plausible[model, choice] + charges[choice]
        stands = True
        for action in range(actions):
            if charges[action] < np.inf:
                stands &= to_beat <= plausible[model, action] + charges[action] + rounding
        agreeing += stands
    return agreeing / len(plausible), information


@jit
def doubts_of_cases(
    costs: np.ndarray,
    chances: np.ndarray,
    expected: np.ndarray,
    plausible: np.ndarray,
    charges: np.ndarray,
    choice: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write both figures to `out`, of shape (2, rows), for each row whose choice is not negative.

    `costs` has shape (actions, rows, outcomes), and `plausible` (models, actions, rows). The other
    arrays have the rows first.
    """
    for row in range(len(choice)):
        if choice[row] >= 0:
            out[0, row], out[1, row] = doubts_of_case(
                costs[:, row],
                chances[row],
                expected[row],
                plausible[:, :, row],
                charges[row],
                choice[row],
            )
