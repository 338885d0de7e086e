"""What the outcomes say of a column: whether its digits are codes, and whether case matters."""

from collections import defaultdict

import numpy as np
import scipy

from weighup.data.names import label_key
from weighup.data.table import Table
from weighup.features import column_names
from weighup.features.extremes import FEWEST_SHARING
from weighup.features.spellings import spellings
from weighup.numerics.order_statistics import rank_correlation

_SAMPLE = 50_000  # rows by which digits are judged
_MOST_CLASSES = 10  # of the commonest, by which rows are compared


def class_scores(y: np.ndarray) -> np.ndarray:
    """Flags for the commonest classes, as uncorrelated scores of mean 0 and variance 1."""
    _, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: min(len(counts) - 1, _MOST_CLASSES)]
    return _whitened((places[:, None] == commonest).astype(float))


def rank_scores(y: np.ndarray) -> np.ndarray:
    """The outcomes' standardised ranks, so that no outlier decides a test: (rows, 1)."""
    _, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    return _whitened((counts.cumsum() - counts / 2)[places, None])


def _whitened(scores: np.ndarray) -> np.ndarray:
    return np.linalg.qr(scores - scores.mean(axis=0))[0] * np.sqrt(len(scores))


def levels_by_case(table: Table, name: str, scores: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """`Table.labels`, except that spellings stay apart where their outcomes differ, as AA and aa.

    `scores` are the outcome's `class_scores` or `rank_scores`.
    """
    merged, labels = table.labels(name)
    positions, written = spellings(table, name)
    if len(written) == len(labels):
        return merged, labels

    known = positions >= 0
    counts = np.bincount(positions[known], minlength=len(written))
    sums = _sums(positions[known], scores[known], len(written))
    variants = defaultdict(list)
    for place in np.flatnonzero(counts >= FEWEST_SHARING):
        variants[label_key(written[place])].append(place)
    # Padding or a full stop never makes another level: only the letters' case can.
    tested = [own for own in variants.values() if _differ_in_case([written[k] for k in own])]
    apart = [
        place
        for own in tested
        if _chance_of_differences(counts[own], sums[own]) < 1e-3 / len(tested)
        for place in own
    ]
    if not apart:
        return merged, labels

    levels = np.array(["", *labels], dtype=object)[merged + 1]
    is_apart = np.isin(positions, apart)
    levels[is_apart] = np.array(written, dtype=object)[positions[is_apart]]
    labels = sorted(set(levels) - {""}, key=lambda label: (label_key(label), label))
    places = {label: place for place, label in enumerate(labels)}
    return np.array([places.get(level, -1) for level in levels]), labels


def _differ_in_case(written: list[str]) -> bool:
    return len({spelling.casefold() for spelling in written}) < len(written)


def are_codes(table: Table, name: str, scores: np.ndarray) -> bool:
    """Whether a column of numbers names things, as postcodes do, and measures nothing."""
    values = table.numbers(name).values
    is_code = column_names.names_a_code(name)
    is_thing = column_names.names_a_thing(name)
    first = values[:200][np.isfinite(values[:200])]
    if (first % 1 != 0).any() or not (is_code or is_thing or (first >= 1000).all()):
        return False

    step = -(-len(values) // _SAMPLE)
    known = np.isfinite(values[::step])
    distinct, places, counts = np.unique(
        values[::step][known], return_inverse=True, return_counts=True
    )
    if len(distinct) < 3 or (distinct % 1 != 0).any() or table.unit(name):
        return False
    # Codes too rare to have effects of their own still say something by their neighbours.
    if step == 1 and counts[counts >= FEWEST_SHARING].sum() < 0.5 * counts.sum():
        return False
    if is_code or column_names.names_a_postcode(name):
        return True
    sums = _sums(places, scores[::step][known], len(distinct))
    # Neighbouring values of a quantity have like outcomes, beyond this much by chance.
    alike = _autocorrelation(counts, sums)
    by_chance = 2 / np.sqrt(len(counts))
    if is_thing:
        is_quantity = alike > max(by_chance, 0.5) or _thins_out(distinct, counts)
        return len(distinct) <= 0.2 * counts.sum() and not is_quantity
    differ = _chance_of_differences(counts, sums) < 1e-6
    return _look_like_codes(distinct) and differ and alike <= by_chance


def _thins_out(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """As a count does: "doctor" may be the number of visits to one."""
    falls = rank_correlation(distinct, counts) < -0.8 and counts[0] > 5 * counts[-1]
    return bool(distinct[0] <= 1 and falls)


def _look_like_codes(distinct: np.ndarray) -> bool:
    """Many values of one length, which are neither years nor round amounts."""
    low, high = distinct[0], distinct[-1]
    same_length = low >= 1000 and len(f"{low:.0f}") == len(f"{high:.0f}")
    are_years = low >= 1600 and high <= 2200
    are_round = np.mean(distinct % 5 == 0) > 0.6
    return bool(len(distinct) >= 20 and same_length and not are_years and not are_round)


def _sums(places: np.ndarray, scores: np.ndarray, size: int) -> np.ndarray:
    return np.array([np.bincount(places, score, size) for score in scores.T]).T


def _chance_of_differences(counts: np.ndarray, sums: np.ndarray) -> float:
    """The p-value of the groups' mean scores, by the chi-squared test that they are all equal."""
    apart = sums / counts[:, None] - sums.sum(axis=0) / counts.sum()
    statistic = counts @ np.square(apart).sum(axis=1)
    return float(scipy.special.chdtrc((len(counts) - 1) * sums.shape[1], statistic))


def _autocorrelation(counts: np.ndarray, sums: np.ndarray) -> float:
    """Between the standardised mean scores of neighbouring values."""
    standard = (sums - counts[:, None] * sums.sum(axis=0) / counts.sum()) / np.sqrt(counts)[:, None]
    return float((standard[1:] * standard[:-1]).sum() / max(np.square(standard).sum(), 1e-300))
