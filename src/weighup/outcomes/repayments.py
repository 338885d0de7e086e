"""Signs that a table of debts has their repayments as of the export, and not as of the decision.

Names say which columns to try, and the values must then bear the suspicion out.
"""

from collections.abc import Collection
from itertools import product

import numpy as np

from weighup.features import column_names

_MOST_OF_A_KIND = 8  # columns that are tried against each other
_FEWEST_ROWS = 30  # that a sign must rest on
_NEARLY_ALL = 0.9


def leak_signs(
    numbers: dict[str, np.ndarray],
    y: np.ndarray,
    labels: list[str],
    amounts: Collection[str],
    blamed: Collection[str],
) -> dict[str, str]:
    """For each balance or repayment that shows a sign, the sign in words.

    The debt is one of the costs' `amounts`, or is named as one. If one repayment shows a sign, or
    is already `blamed`, the others go too: the interest and the fees that were paid each tell too
    little to be caught alone.
    """
    balances = [name for name in numbers if column_names.names_a_balance(name)]
    repayments = [name for name in numbers if column_names.names_a_repayment(name)]
    debts = [name for name in numbers if name in amounts or column_names.names_a_principal(name)]
    debts = [name for name in debts if name not in (*balances, *repayments, *blamed)]
    balances, debts = balances[:_MOST_OF_A_KIND], debts[:_MOST_OF_A_KIND]
    tried = repayments[:_MOST_OF_A_KIND]

    signs: dict[str, str] = {}
    for name, debt in product(balances + tried, debts):
        with np.errstate(divide="ignore", invalid="ignore"):
            label = _singled_out(numbers[name] / numbers[debt], y)
        # If the debt alone does as much, the ratio has added nothing.
        if label is not None and _singled_out(numbers[debt], y) is None:
            sign = f"beside {debt!r} it all but gives away the outcome {labels[label]!r}"
            signs.setdefault(name, sign)

    # Costs that read a balance are those of debts which are already running when one decides.
    if not any(name in amounts for name in balances):
        for paid, left, debt in product(tried, balances, debts):
            if paid not in amounts and _add_up(numbers[paid], numbers[left], numbers[debt]):
                signs.setdefault(paid, f"it is what has been repaid of {debt!r}")
                signs.setdefault(left, f"it is what is left of {debt!r}")

    caught = [name for name in repayments if name in signs or name in blamed]
    for name in repayments:
        if caught and name not in amounts:
            signs.setdefault(name, f"it is named as a repayment, like {caught[0]!r}")
    return signs


def _singled_out(values: np.ndarray, y: np.ndarray) -> int | None:
    """A minority class that has nearly all of the highest values, or the lowest, to itself."""
    ordered = np.sort(values[np.isfinite(values)])
    for label, size in enumerate(np.bincount(y.astype(np.intp)).tolist()):
        if not _FEWEST_ROWS <= size <= len(ordered) / 2:
            continue
        reach = int(_NEARLY_ALL * size)
        for is_extreme in (values <= ordered[reach], values >= ordered[-1 - reach]):
            if np.mean(y[is_extreme] == label) >= _NEARLY_ALL:
                return label
    return None


def _add_up(paid: np.ndarray, left: np.ndarray, debt: np.ndarray) -> bool:
    """Whether the debt is the sum of the two, in the rows in which both are above 0."""
    is_partly_paid = (paid > 0) & (left > 0)
    if is_partly_paid.sum() < max(_FEWEST_ROWS, len(debt) / 10):
        return False
    return bool(np.isclose(paid + left, debt, rtol=1e-4)[is_partly_paid].mean() >= _NEARLY_ALL)
