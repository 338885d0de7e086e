"""Features as columns of bytes, which is all that growing a tree reads of them.

A column has up to 255 bins of about equal weight, and a value that is common gets a bin to itself.
A feature whose values repeat, such as a day of the year or a list price, often matters value by
value. If it has more than one column can tell apart, its cuts are dealt out to several.
"""

from dataclasses import dataclass

import numpy as np

from weighup.features.extremes import FEWEST_SHARING, blurred_cuts, shared_edge
from weighup.numerics.bins import CODES, MOST_CUTS, encode, search_table
from weighup.numerics.threads import in_parallel, row_blocks

#: The rows from which cuts are chosen.
SAMPLE_ROWS = 100_000

_MOST_COLUMNS = 4  # for one feature
_REPEATS = 8  # the rows for each distinct value, on average and for each column that they fill
_LEAST_ROWS = 3  # in a bin, on average, so that a cut does not give away one row's value
_FEW_CUTS = 62  # for values that do not repeat, in a small table: more would only cost time


@dataclass(frozen=True, eq=False)
class Binning:
    """Column c holds the codes of the feature feature[c], of `features` in all.

    `cuts` has shape (columns, 256), and each row is padded with infinity. A value's code is 1 plus
    the number of cuts below it, and a missing value's is 0.
    """

    features: int
    feature: np.ndarray
    cuts: np.ndarray

    @classmethod
    def of(
        cls,
        features: np.ndarray,
        weight: np.ndarray | None = None,
        most_cuts: int = _MOST_COLUMNS * MOST_CUTS,
        people: np.ndarray | None = None,
    ) -> "Binning":
        """Choose cuts for `features` of shape (features, rows), in which NaN is missing.

        Rows whose `weight` is 0 are ignored. No feature gets more than `most_cuts`. If `people`
        numbers each row's person, no cut gives away an extreme value that few of them reach.

        >>> Binning.of(np.repeat([[1.0, 2.0, 4.0]], 5, axis=1)).cuts[0, :3]
        array([1.5, 3. , inf])
        """
        rows = np.arange(features.shape[1]) if weight is None else np.flatnonzero(weight)
        if len(rows) > SAMPLE_ROWS:
            # One row from each stretch: a fixed stride could fall in step with the table.
            jitter = np.random.default_rng(0).random(SAMPLE_ROWS)
            places = (np.arange(SAMPLE_ROWS) + jitter) * (len(rows) / SAMPLE_ROWS)
            rows = rows[places.astype(np.intp).clip(max=len(rows) - 1)]

        whose = None  # if each row is a person of its own
        if people is not None:
            distinct, numbered = np.unique(people[rows], return_inverse=True)
            whose = numbered if len(distinct) < len(rows) else None

        def of_feature(values: np.ndarray) -> np.ndarray:
            ordered = np.sort(values)
            ordered = ordered[: np.searchsorted(ordered, np.inf, side="right")]  # NaN sorts last
            cuts = _cuts(ordered, most_cuts)
            if people is None or not len(cuts):
                return cuts
            return blurred_cuts(cuts, *_shared_range(values, ordered, whose))

        def of_features(some: slice) -> list[np.ndarray]:
            return [of_feature(values[rows]) for values in features[some]]

        shares = row_blocks(len(features), 8 * len(rows))
        by_feature = [cuts for share in in_parallel(of_features, shares) for cuts in share]
        widths = [max(1, -(-len(cuts) // MOST_CUTS)) for cuts in by_feature]
        table = np.full((sum(widths), CODES), np.inf)
        column = 0
        for cuts, width in zip(by_feature, widths, strict=True):
            for turn in range(width):
                dealt = cuts[turn::width]
                table[column, : len(dealt)] = dealt
                column += 1
        return cls(len(features), np.repeat(np.arange(len(features)), widths), table)

    @property
    def code_counts(self) -> np.ndarray:
        """How many codes each column uses, with that of a missing value."""
        return np.isfinite(self.cuts).sum(axis=1) + 2

    def without(self, feature: int) -> "Binning":
        """The same with no cuts for one feature, so that no tree can split its values."""
        cuts = np.where((self.feature == feature)[:, None], np.inf, self.cuts)
        return Binning(self.features, self.feature, cuts)

    def apply(self, features: np.ndarray) -> "Binned":
        """The codes of `features` of shape (features, rows)."""
        if len(features) != self.features:
            raise ValueError("the features are not those that were binned")
        table = search_table(self.cuts)
        codes = np.empty((len(self.feature), features.shape[1]), np.uint8)

        def encode_block(rows: slice) -> None:
            block = np.empty((len(codes), rows.stop - rows.start), np.uint8)
            numbers = np.ascontiguousarray(features[:, rows], float)
            encode(numbers, self.feature, table, block, 0)
            codes[:, rows] = block

        blocks = row_blocks(features.shape[1], len(codes), largest=max(2**17, 256 * len(codes)))
        list(in_parallel(encode_block, blocks))
        return Binned(self, codes)


@dataclass(frozen=True, eq=False)
class Binned:
    """Some rows' `codes`: uint8, of shape (columns, rows)."""

    binning: Binning
    codes: np.ndarray

    def __len__(self) -> int:
        return self.codes.shape[1]

    @property
    def is_on_disk(self) -> bool:
        """If the codes are mapped to a file, so is all else that a fit keeps for each row."""
        return isinstance(self.codes, np.memmap)

    def take(self, rows: slice | np.ndarray) -> "Binned":
        """The rows in a slice, or at some positions."""
        codes = self.codes[:, rows] if isinstance(rows, slice) else self.codes.take(rows, axis=1)
        return Binned(self.binning, codes)

    def upper_cuts(self) -> np.ndarray:
        """Features (features, rows) that have these codes, and so reach the same leaves."""
        binning = self.binning
        features = np.full((binning.features, len(self)), np.inf)
        for feature, cuts, codes in zip(binning.feature, binning.cuts, self.codes, strict=True):
            features[feature] = np.minimum(features[feature], np.append(np.nan, cuts)[codes])
        return features

    def beside(self, other: "Binned") -> "Binned":
        """The same rows with the `other`'s features too, which are numbered after these."""
        own = self.binning
        binning = Binning(
            own.features + other.binning.features,
            np.append(own.feature, own.features + other.binning.feature),
            np.vstack([own.cuts, other.binning.cuts]),
        )
        return Binned(binning, np.vstack([self.codes, other.codes]))


@dataclass(frozen=True, eq=False)
class Rows:
    """Binned rows with their outcomes and weights.

    The `offset` has shape (outputs, rows) or (rows,). It is added to the scores while the trees
    grow, and is no part of the forest.
    """

    binned: Binned
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None = None


def _shared_range(
    values: np.ndarray, ordered: np.ndarray, people: np.ndarray | None
) -> tuple[float, float]:
    """The lowest and highest values that five people reach. `ordered` are the known ones."""
    if people is None:
        place = min(FEWEST_SHARING, len(ordered))
        return float(ordered[place - 1]), float(ordered[-place])
    known = ~np.isnan(values)
    return -shared_edge(-values[known], people[known]), shared_edge(values[known], people[known])


def _cuts(ordered: np.ndarray, most_cuts: int) -> np.ndarray:
    """Rising, finite cuts, each halfway between two neighbours among the `ordered` values."""
    # A cut can go before each of these positions.
    gaps = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    rows = len(ordered)
    columns = -(-len(gaps) // MOST_CUTS)
    if len(gaps) <= most_cuts and rows >= _REPEATS * columns * len(gaps):
        wanted = len(gaps)
    else:
        wanted = max(min(rows // _LEAST_ROWS, _FEW_CUTS), min(rows // 48, MOST_CUTS), 16)
        wanted = min(wanted, most_cuts)
    if len(gaps) > wanted:
        gaps = _even_gaps(gaps, rows, wanted)

    largest = np.finfo(float).max
    low = ordered[gaps - 1].astype(float).clip(-largest, largest)
    high = ordered[gaps].astype(float).clip(-largest, largest)
    halfway = low / 2 + high / 2
    return np.where(halfway < high, halfway, low)  # adjacent floats have nothing between them


def _even_gaps(gaps: np.ndarray, rows: int, wanted: int) -> np.ndarray:
    """At most `wanted` of the gaps between values, which give bins about equal shares of rows."""
    edges = np.concatenate([[0], gaps, [rows]])
    counts = edges[1:] - edges[:-1]
    share = rows / (wanted + 1)
    if counts.max() <= share + 1:  # no value is common
        return _ends_of_bins(gaps, gaps / rows, wanted + 1)

    # A common value fills one bin however common it is, and leaves the other bins to the rest.
    for _ in range(3):
        is_common = counts >= share
        share = counts[~is_common].sum() / max(wanted + 1 - is_common.sum(), 1) or share
    is_common = counts >= share
    filled = np.cumsum(np.minimum(counts, share))
    before = filled[:-1] / filled[-1]
    # If there is room, it shares its bin with no other value.
    around_common = gaps[is_common[:-1] | is_common[1:]]
    for bins in (wanted + 1, wanted + 1 - len(around_common)):
        if bins > wanted // 2:
            chosen = np.union1d(around_common, _ends_of_bins(gaps, before, bins))
            if len(chosen) <= wanted:
                return chosen
    return _ends_of_bins(gaps, before, wanted + 1)


def _ends_of_bins(gaps: np.ndarray, before: np.ndarray, bins: int) -> np.ndarray:
    """The gaps at which each of so many `bins` is full, given the share `before` each gap."""
    full = np.minimum((before * bins + 1e-9).astype(int), bins - 1)
    return gaps[full > np.append(0, full[:-1])]
