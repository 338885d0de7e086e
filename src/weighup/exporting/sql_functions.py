"""Tables, curves and trees as SQL.

These hold nothing but numbers and the export's own column names, and are most of a query. So they
are written as text, which is the same in every dialect and many times quicker to make than a tree.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from weighup.expressions.form import Curve, Trees

#: Beyond any threshold. A feature has it in place of NULL.
FAR = 1e305

_BRANCHES = 12  # of one CASE in a search
_TERMS = 40  # of one sum, as a database allows an expression only so many levels


def literal(value: float) -> str:
    """With an exponent, as DuckDB would otherwise take it for a decimal."""
    if math.isnan(value):
        return "NULL"
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"


def _search(x: str, cuts: Sequence[float], pieces: Sequence[str]) -> str:
    """Piece i where x is below cut i and no earlier one, and the last piece above them all."""
    if len(pieces) == 1:
        return pieces[0]
    step = -(-len(pieces) // _BRANCHES)
    *starts, last = range(0, len(pieces), step)
    branches = [
        f"WHEN {x} < {literal(cuts[start + step - 1])} THEN "
        + _search(x, cuts[start : start + step - 1], pieces[start : start + step])
        for start in starts
    ]
    return f"CASE {' '.join(branches)} ELSE {_search(x, cuts[last:], pieces[last:])} END"


def table(place: str, values: np.ndarray, typed: Callable[[float], str]) -> str:
    """`typed` gives a literal that is surely a double, and so makes its whole CASE one."""
    found = _search(
        place, [k + 0.5 for k in range(len(values))], [*map(literal, values[:-1].tolist())]
    )
    return f"CASE WHEN {place} IS NULL THEN {typed(values[-1])} ELSE {found} END"


def curve(x: str, line: Curve, typed: Callable[[float], str]) -> str:
    knots, values = line.knots.tolist(), line.values.tolist()
    slopes = (np.diff(values) / np.diff(knots)).tolist()
    pieces = [
        f"{literal(value)} + {literal(slope)} * ({x} - {literal(knot)})"
        for knot, value, slope in zip(knots, values, slopes, strict=False)
    ]
    found = _search(x, knots, [literal(values[0]), *pieces, literal(values[-1])])
    return f"CASE WHEN {x} IS NULL THEN {typed(line.of_missing)} ELSE {found} END"


def trees(features: Sequence[str], given: Trees, typed: Callable[[float], str]) -> str:
    """`features` has each split's column, in which a missing value is already far to its side."""
    children, thresholds = given.children.tolist(), [*map(literal, given.threshold.tolist())]
    values = given.values.tolist()
    sizes = _sizes(children, given.roots.tolist())

    def subtree(node: int, is_root: bool) -> str:
        """One CASE runs down the larger children, so few are nested however deep the tree is."""
        branches = []
        while node >= 0:
            left, right = children[node]
            goes_right = sizes.get(right, 0) <= sizes.get(left, 0)
            test = f"{features[node]} {'>' if goes_right else '<='} {thresholds[node]}"
            branches.append(f"WHEN {test} THEN {subtree(right if goes_right else left, False)}")
            node = left if goes_right else right
        leaf = typed(values[~node]) if is_root else literal(values[~node])
        return f"CASE {' '.join(branches)} ELSE {leaf} END" if branches else leaf

    return summed([subtree(root, True) for root in given.roots.tolist()], "\n+ ")


def _sizes(children: list[list[int]], roots: list[int]) -> dict[int, int]:
    """How many splits each split's subtree has."""
    downwards = roots.copy()
    for node in downwards:
        downwards += [child for child in children[node] if child >= 0]
    sizes: dict[int, int] = {}
    for node in reversed(downwards):
        sizes[node] = 1 + sum(sizes.get(child, 0) for child in children[node])
    return sizes


def summed(terms: list[str], plus: str) -> str:
    while len(terms) > _TERMS:
        groups = range(0, len(terms), _TERMS)
        terms = [f"({plus.join(terms[start : start + _TERMS])})" for start in groups]
    return plus.join(terms)
