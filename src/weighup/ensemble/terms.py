"""How many bends and levels each input gets in an additive model."""

import numpy as np

from weighup.features.splines import Term

_COEFFICIENTS = 400  # that the additive model spends on bends, and again on levels
_MOST_BENDS = 16
_MOST_OWN_LEVELS = 80  # a category with more gets level means, not a coefficient for each


def make_terms(
    inputs: np.ndarray, levels: np.ndarray, directions: np.ndarray, outputs: int, straight: bool
) -> list[Term]:
    """As many bends and levels as the rows can support, within a budget that keeps fits quick."""
    rows = inputs.shape[1]
    budget = _COEFFICIENTS / outputs
    numbers = max((levels == 0).sum(), 1)
    affordable = min(budget, rows / outputs) / numbers - 1
    bends = max(int(min(0.8 * rows ** (1 / 3), affordable, _MOST_BENDS)), 0)
    most_levels = _most_own_levels(levels, budget)
    return terms_of(inputs, levels, directions, None if straight else bends, most_levels)


def _most_own_levels(levels: np.ndarray, budget: float) -> int:
    """The size of the largest category that gets a coefficient for each level, smallest first.

    Categories of one size are treated alike. So the last size may go past the budget, but not far,
    as a fit's time grows with the cube of its coefficients.
    """
    most, spent = 2, 0
    sizes, counts = np.unique(levels[levels > 2], return_counts=True)
    for size, count in zip(sizes.tolist(), counts.tolist(), strict=True):
        if size > _MOST_OWN_LEVELS or spent + size > budget or spent + size * count > 3 * budget:
            break
        most = size
        spent += size * count
    return most


def terms_of(
    inputs: np.ndarray,
    levels: np.ndarray,
    directions: np.ndarray,
    bends: int | None,
    most_levels: int,
) -> list[Term]:
    def term(x: np.ndarray, count: int, direction: int) -> Term:
        if not count:
            return Term.of_numbers(x, bends, direction)
        return Term.of_levels(x, count) if count <= most_levels else Term.empty()

    return [term(*each) for each in zip(inputs, levels, directions, strict=True)]
