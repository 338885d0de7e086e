"""A feature made of two others: their difference, sum, ratio or product, or their cell.

A tree cuts along one feature at a time, so it needs many splits, and many rows, to follow a price
per unit or the gap between two prices. The second operand may also be what is typical of the row's
category, as in a price per unit over the usual one for that product.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from weighup.expressions import form
from weighup.expressions.form import Expression
from weighup.features.target_encoding import level_places
from weighup.numerics.jit import jit_exact

#: Two codes' cell is the first times this, plus the second.
_CELL_STRIDE = 64.0

#: In the order in which `combine` numbers them.
OPERATIONS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "difference": np.subtract,
    "sum": np.add,
    "ratio": np.divide,
    "product": np.multiply,
    "cell": lambda first, second: _CELL_STRIDE * first + second,
}


@dataclass(frozen=True, eq=False)
class Derived:
    """The `operation` on the features `left` and `right`. A result that is not finite is missing.

    With a `table`, the right feature is a category and stands for its level's entry. The last entry
    is for a level that is unseen.
    """

    operation: str
    left: int
    right: int
    table: np.ndarray | None = None

    def __post_init__(self) -> None:
        table = self.table
        has_sound_table = table is None or (table.ndim == 1 and table.dtype == float and len(table))
        if self.operation not in OPERATIONS or min(self.left, self.right) < 0:
            raise ValueError("a derived feature has no such operation or operand")
        if not has_sound_table:
            raise ValueError("a derived feature's table does not have a number for each level")

    def of(self, features: np.ndarray) -> np.ndarray:
        """Its value for each row, from features of shape (features, rows)."""
        second = features[self.right]
        if self.table is not None:
            second = self.table[level_places(second, len(self.table) - 1)]
        with np.errstate(all="ignore"):
            values = OPERATIONS[self.operation](features[self.left], second)
        values[np.isinf(values)] = np.nan
        return values

    def expressed(self, features: list[Expression]) -> Expression:
        """Its value for an export."""
        first, second = features[self.left], features[self.right]
        if self.table is not None:
            second = form.table(second, self.table)
        results = {
            "difference": first - second,
            "sum": first + second,
            "ratio": first / second,
            "product": first * second,
            "cell": first * _CELL_STRIDE + second,
        }
        return results[self.operation]


def with_derived(features: np.ndarray, derived: list[Derived]) -> np.ndarray:
    """The features, followed by the derived ones. Each of those may read the ones before it."""
    if not derived:
        return features
    extended = np.empty((len(features) + len(derived), features.shape[1]))
    extended[: len(features)] = features
    for place, each in enumerate(derived, len(features)):
        extended[place] = each.of(extended[:place])
    return extended


@jit_exact
def combine(operation: int, first: float, second: float) -> float:
    """A derived feature's value for one case."""
    if operation == 0:
        value = first - second
    elif operation == 1:
        value = first + second
    elif operation == 2:
        value = first / second
    elif operation == 3:
        value = first * second
    else:
        value = _CELL_STRIDE * first + second
    return value if abs(value) < np.inf else np.nan
