"""Signs that a column was filled in after the outcome was known.

No statistic proves it, so each sign is one that honest predictors very rarely show. Each function
returns, for every column that shows one, the sign in words.
"""

from collections.abc import Collection
from itertools import combinations

import numpy as np

from weighup.errors import listing
from weighup.features import column_names
from weighup.numerics.order_statistics import rank_correlation

_FEW_VALUES = 12
_BINS = 24
_TOLD_BY_A_RATIO = 0.75
_FEWEST_ROWS = 10  # that a sign must rest on


def of_classes(
    columns: dict[str, np.ndarray],
    categories: set[str],
    y: np.ndarray,
    labels: list[str],
    amounts: Collection[str] = (),
) -> dict[str, str]:
    """The costs take `amounts` as money. These, and columns named as a loss, need less evidence."""
    y = y.astype(np.intp)
    signs, shares_told, is_discrete = {}, {}, {}
    for name, values in columns.items():
        codes = np.unique(values, return_inverse=True)[1]
        is_discrete[name] = name in categories or codes.max() < _FEW_VALUES
        bins = codes if is_discrete[name] else _binned(values, y)
        shares_told[name] = _share_told(bins, y, len(labels))
        if (label := _only_with(codes, y)) is not None:
            signs[name] = (
                f"it is blank or always the same, except when the outcome is {labels[label]!r}"
            )
        is_money = name not in categories and (name in amounts or column_names.names_a_loss(name))
        if is_money and (label := _never_with(values, y)) is not None:
            signs.setdefault(name, f"it is blank or 0 whenever the outcome is {labels[label]!r}")
        if not is_discrete[name] and (label := _marked_by_nothing(values, y)) is not None:
            signs.setdefault(name, f"it is blank or 0 just when the outcome is {labels[label]!r}")

    ranked = sorted(shares_told.values(), reverse=True)
    for name, share in shares_told.items():
        # Days to an event are a common leak, but a dose or a size may well settle the outcome.
        if column_names.measure_named(name) not in (None, "time") or name.lower() == "age":
            continue
        # A strong honest measurement has relatives that are strong too. A leak stands alone.
        alone = share == ranked[0] and len(ranked) > 1 and ranked[1] < share / 3
        limit_alone, limit = (0.65, 0.8) if is_discrete[name] else (0.85, 0.92)
        if share >= (limit_alone if alone else limit):
            signs.setdefault(name, "on its own it all but gives the outcome away")
    return signs


def of_pairs(amounts: dict[str, np.ndarray], y: np.ndarray, labels: list[str]) -> dict[str, str]:
    """Two amounts whose ratio gives the class away, as what was repaid does with what was lent.

    The one that says more of the outcome on its own is blamed.
    """
    y, signs = y.astype(np.intp), {}

    def told(values: np.ndarray) -> float:
        if not np.isfinite(values).any():
            return 0.0
        return _share_told(_binned(values, y), y, len(labels))

    for pair in combinations(amounts, 2):
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = amounts[pair[0]] / amounts[pair[1]]
        if told(ratio.clip(-1e100, 1e100)) >= _TOLD_BY_A_RATIO:
            other, blamed = sorted(pair, key=lambda name: told(amounts[name]))
            signs[blamed] = f"beside {other!r} it all but gives the outcome away"
    return signs


def _share_told(codes: np.ndarray, y: np.ndarray, classes: int) -> float:
    """The share of the outcome's entropy that the codes remove, judged by leaving each row out."""
    counts = np.bincount(codes * classes + y, minlength=(codes.max() + 1) * classes).reshape(
        -1, classes
    )
    rates = counts.sum(axis=0)[y] / len(y)
    chances = (counts[codes, y] - 1 + 0.2 * rates) / (counts.sum(axis=1)[codes] - 1 + 0.2)
    enough = np.sort(counts.sum(axis=0))[-2] >= _FEWEST_ROWS / 2
    return float(1 - np.log(chances).sum() / np.log(rates).sum()) if enough else 0.0


def _binned(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Bins whose edges come from each class's own values, so that a rare class has its own."""
    known = np.isfinite(values)
    shares = np.linspace(0, 1, max(3, min(_BINS, len(y) // 20) // (y.max() + 1)))
    edges = [
        _nearest_quantiles(own, shares)
        for k in range(y.max() + 1)
        if len(own := values[known & (y == k)])
    ]
    # An edge at a class's extreme fits that class by construction, so the pooled quantiles next to
    # it are used.
    pooled = _nearest_quantiles(values[known], np.linspace(0, 1, max(len(y) // 5, 2)))
    cuts = np.unique(
        pooled[np.searchsorted(pooled, np.concatenate(edges)).clip(max=len(pooled) - 1)]
    )
    return np.where(known, 1 + np.searchsorted(cuts, values), 0)


def _nearest_quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """As `np.quantile` gives them, which selects each by itself and so is far slower."""
    return np.sort(values)[(shares * (len(values) - 1)).round().astype(np.intp)]


def _only_with(codes: np.ndarray, y: np.ndarray) -> int | None:
    """A class that has many of its rows off the one value that all the other rows share."""
    totals = np.bincount(codes)
    for label, size in enumerate(np.bincount(y)):
        own = np.bincount(codes[y == label], minlength=len(totals))
        usual = (totals - own).argmax()
        marked = size - own[usual]
        strays = len(y) - size - (totals - own)[usual]
        covered = 0.4 if 2 * size <= len(y) else 0.85
        if (
            len(y) - size >= _FEWEST_ROWS
            and marked >= max(_FEWEST_ROWS, covered * size)
            and strays <= min(0.03 * marked, 0.02 * (len(y) - size))
        ):
            return label
    return None


def _never_with(values: np.ndarray, y: np.ndarray) -> int | None:
    """A class that next to never has an amount, though by the others' rate many of it would."""
    has_amount = np.nan_to_num(values) != 0
    sizes, marked = np.bincount(y), np.bincount(y, has_amount)
    for label in np.argsort(-sizes, kind="stable").tolist():
        others = marked.sum() - marked[label]
        expected = sizes[label] * others / max(len(y) - sizes[label], 1)
        is_sure = others >= _FEWEST_ROWS and expected >= 3 * _FEWEST_ROWS
        if is_sure and marked[label] <= 0.01 * min(expected, 2 * others):
            return label
    return None


def _marked_by_nothing(values: np.ndarray, y: np.ndarray) -> int | None:
    """A class that next to always has a blank or 0, which the others next to never have.

    So it is with the balance of a loan that was repaid. Among several classes that tells too little
    of the whole outcome to be noticed otherwise.
    """
    sizes, marked = np.bincount(y), np.bincount(y, np.nan_to_num(values) == 0)
    label = int(marked.argmax())
    is_sure = marked[label] >= 3 * _FEWEST_ROWS and 2 * sizes[label] <= len(y)
    return label if is_sure and marked[label] >= 0.9 * max(sizes[label], marked.sum()) else None


def of_numbers(
    columns: dict[str, np.ndarray],
    categories: set[str],
    y: np.ndarray,
    target: str,
    trusted: Collection[str] = (),
) -> dict[str, str]:
    """Of the columns in an exact formula, the `trusted` are the last to be blamed."""
    signs = {}
    order = np.lexsort((np.random.default_rng(0).random(len(y)), y))
    for name, values in columns.items():
        if _is_named_as_honest(name, target):
            continue
        codes = np.unique(values, return_inverse=True)[1]
        known = np.isfinite(values)
        unusual = (codes != np.bincount(codes).argmax()).astype(np.intp)
        if (
            name not in categories
            and known.sum() >= max(2 * _FEWEST_ROWS, 0.2 * len(y))
            and abs(rank_correlation(values[known], y[known])) >= 0.995
        ):
            signs[name] = "it is the outcome in other units, or very nearly"
        elif _are_bands(codes[order]) or _are_bands(unusual[order]):
            signs[name] = "it marks ranges of the outcome"
    rest = {
        n: v
        for n, v in columns.items()
        if n not in signs and n not in categories and np.isfinite(v).mean() > 0.9
    }
    if parts := _exact_formula(rest, y):
        named = [name for name in parts if target.casefold() in name.casefold()]
        named = named if 0 < len(named) < len(parts) else [n for n in parts if n not in trusted]
        sign = f"the outcome can be worked out exactly from {listing(parts)}"
        signs |= dict.fromkeys(named or parts, sign)
    return signs


def _is_named_as_honest(name: str, target: str) -> bool:
    """A dose, a shop or an asking price may rank the outcomes exactly, and be known before.

    A measurement of the outcome's own dimension may be the outcome in other units.
    """
    dimension = column_names.measure_named(name)
    is_other_measure = dimension and not column_names.has_dimension(target, dimension)
    is_place = column_names.names_a_thing(name) and name.lower() not in ("category", "type")
    return bool(is_other_measure or is_place or column_names.names_a_forerunner(name))


def _are_bands(codes: np.ndarray) -> bool:
    """Whether codes, in the order of the outcome, change only where one band gives way to the
    next."""
    counts = np.bincount(codes)
    others = len(codes) - int(counts.max())
    few = len(counts) <= len(codes) / _FEWEST_ROWS and others >= max(
        _FEWEST_ROWS, 0.02 * len(codes)
    )
    return bool(few and np.count_nonzero(np.diff(codes)) <= len(counts) - 1 + 0.01 * others)


def _exact_formula(columns: dict[str, np.ndarray], y: np.ndarray) -> list[str]:
    """Two or three columns of which the outcome is a plain sum or product, up to rounding."""
    if len(columns) < 2:
        return []
    table, names = np.array([y, *columns.values()]), list(columns)
    table = table[:, np.isfinite(table).all(axis=0)][:, :2000]
    for logs in (False, True):
        usable = np.flatnonzero((table > 0).all(axis=1) if logs else np.ones(len(table)))
        if len(usable) < 3 or usable[0] or table.shape[1] < max(3 * len(usable), 30):
            continue
        Z = np.log(table[usable]) if logs else table
        Z = Z - Z.mean(axis=1, keepdims=True)
        # A constant column keeps a rounding error, which has no spread but must be scaled too.
        sizes = np.maximum(np.sqrt(np.square(Z).mean(axis=1)), 1e-300)
        Z = Z / sizes[:, None]
        slopes = np.linalg.solve(Z[1:] @ Z[1:].T + 1e-7 * np.eye(len(Z) - 1), Z[1:] @ Z[0])
        involved = np.flatnonzero(np.abs(slopes) > 0.02)
        if np.std(Z[0] - slopes @ Z[1:]) < 0.005 and 2 <= len(involved) <= 3:
            return [names[usable[1 + j] - 1] for j in involved]
    return []
