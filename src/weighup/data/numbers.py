"""Numbers as people write them: 1200, $1,200, 1.200,50 €, (35), 12%, 40k, 36 months."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from weighup.data import units
from weighup.data.units import Marks, Scale

#: In a column of numbers or dates, these mean that the value is missing. In text they are text.
#: So does a cell of nothing but dashes, stars or dots, and a spreadsheet's error.
#: A float holds every whole number up to here.
EXACT = 2**53

_BLANK = (
    r"(?i)^\s*(?:[-–—?.*…:_]*|na|n/a|n\.a\.|nan|nat|nil|none|null|missing|unknown|<na>|\\n"
    r"|#n/a|#name\?|#(?:div/0|value|num|ref|null|spill|calc)!)\s*$"
)

_WORD = r"/?[\p{L}°℃][\p{L}/²³.]{0,11}"
_SUFFIX = rf"\d(\s*%|\s*{_WORD}(?:\s+{_WORD})?)$"
_SHAPES = {
    mark: (
        rf"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{2}})*(?:[{groups}]\d{{3}})+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?$"
    )
    for mark, groups in ((".", ", '"), (",", ". '"))
}
_UNIFORM = 0.9  # the share of a column's cells that makes a suffix the whole column's


def is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_BLANK).fill_null(True)


def marks_missing(cell: str) -> bool:
    """`is_blank` for one cell."""
    return re.match(_BLANK, cell) is not None


@dataclass(frozen=True, eq=False)
class Written:
    """Cells taken apart.

    The columns "." and "," of `parts` have each cell's digits in plain form, if that is its
    decimal mark. `marks` are its `Marks`, joined by "|", and `count` is how often it occurs. The
    column has so many `typed` numbers besides, which have no marks.
    """

    parts: pl.DataFrame
    typed: int = 0

    @classmethod
    def of(cls, cells: pl.Series, counts: pl.Series | None = None, typed: int = 0) -> "Written":
        # Each step is skipped if no cell needs it, as few do.
        signs = cells.str.extract(units.CURRENCY, 0)
        if signs.count():
            cells = cells.str.replace(units.CURRENCY, "")
        cells = cells.str.strip_chars()
        is_unusual = cells.str.contains(r"[^ -~]|^\(|-$|^[+-] |\.%").any()
        if is_unusual:  # accountants' negatives
            cells = cells.str.replace(r"^[(（](.*?)\s*[)）]$|^(.*\d)[-−]$", "-${1}${2}")
            cells = cells.str.replace(r"\.?[%％]$", "%")
        suffixes = cells.str.extract(_SUFFIX)
        if suffixes.count():
            cells = cells.str.strip_suffix(suffixes.fill_null(""))
        if is_unusual:
            cells = cells.str.normalize("NFKC").str.replace_many(["−", "’"], ["-", "'"])
            cells = cells.str.replace(r"^([+-]) +", "${1}").str.strip_chars()
        parts = pl.DataFrame({"cell": cells, "sign": signs, "suffix": suffixes}).select(
            _plain_digits("."),
            _plain_digits(","),
            marks=pl.concat_str(pl.col("sign", "suffix").fill_null(""), separator="|"),
            count=pl.lit(1 if counts is None else counts),
        )
        return cls(parts, typed)

    @cached_property
    def _tally(self) -> tuple[Counter[Marks], Counter[Marks]]:
        """How many rows have a number with each kind of marks, and how many distinct cells."""
        rows, distinct = Counter[Marks](), Counter[Marks]()
        if self.typed:
            rows[Marks("", "")] = distinct[Marks("", "")] = self.typed
        found = self.parts
        if found["."].has_nulls():
            found = found.filter(found["."].is_not_null() | found[","].is_not_null())
        if found["marks"].n_unique() == 1:
            groups = [(found["marks"][0], found["count"].sum(), len(found))]
        else:
            groups = found.group_by("marks").agg(pl.col("count").sum(), pl.len()).rows()
        for joined, count, cells in sorted(groups):
            marks = Marks(*joined.split("|"))
            rows[marks] += int(count)
            distinct[marks] += cells
        return rows, distinct

    @cached_property
    def unit(self) -> str:
        """The commonest unit."""
        return units.commonest(self._tally[0])

    @property
    def is_mostly_no_number(self) -> bool:
        return 2 * self._tally[1].total() < len(self.parts)

    def readings(self, unit: str | None) -> pl.DataFrame:
        """Each cell in `unit` if the decimal mark is ".", and if it is ","; else null.

        >>> Written.of(pl.Series(["$1,200", "3,5%", "(2.50)", "4k"])).readings("").rows()
        [(1200.0, 1.2), (None, 0.035), (-2.5, None), (4000.0, 4000.0)]
        """
        if unit is None:
            scales = self._scales_as_written()
        else:
            scales = {marks: units.scale(marks, unit) for marks in self._tally[0]}
        known = {"|".join(marks): scale for marks, scale in scales.items() if scale is not None}

        def looked_up(values: list[str] | list[float], kind: type[pl.DataType]) -> pl.Expr:
            if len(known) == len(scales) == 1:
                return pl.lit(values[0], kind)
            old, new = pl.Series(list(known), dtype=pl.String), pl.Series(values, dtype=kind)
            return pl.col("marks").replace_strict(old, new, default=None, return_dtype=kind)

        # Moving the exponent, and not multiplying, makes 7.1% the very same float as 0.071.
        exponents = [f"e{scale.exponent}" if scale.exponent else "" for scale in known.values()]
        values = (pl.col(".", ",") + looked_up(exponents, pl.String)).cast(pl.Float64, strict=False)
        ratios = [scale.ratio for scale in known.values()]
        if any(ratio != 1 for ratio in ratios):
            values *= looked_up([float(ratio.numerator) for ratio in ratios], pl.Float64)
            values /= looked_up([float(ratio.denominator) for ratio in ratios], pl.Float64)
        return self.parts.select(values)

    def _scales_as_written(self) -> dict[Marks, Scale | None]:
        """With no unit to go by, a suffix that nearly all the cells share is the unit.

        That holds for a multiplier too: a column of 40k and 55k is counted in thousands.
        """
        distinct = self._tally[1]
        shared = None
        for suffix in {marks.suffix for marks in distinct if units.is_multiplier(marks.suffix)}:
            sharing = sum(cells for marks, cells in distinct.items() if marks.suffix == suffix)
            if sharing >= _UNIFORM * sum(distinct.values()):
                shared = suffix
        unit = units.commonest(distinct, _UNIFORM)
        scales = {}
        for marks in distinct:
            if marks.suffix == shared:
                scales[marks] = units.scale(Marks(marks.sign, ""), unit)
            elif shared and units.is_multiplier(marks.suffix):
                scales[marks] = None
            else:
                scales[marks] = units.scale(marks, unit)
        return scales


def _plain_digits(mark: str) -> pl.Expr:
    cell = pl.col("cell")
    plain = cell.str.replace_all(rf"[^\deE+{mark}-]", "").str.replace(mark, ".", literal=True)
    return pl.when(cell.str.contains(_SHAPES[mark])).then(plain).alias(mark)


def readings(cells: pl.Series) -> pl.DataFrame:
    """`Written.readings` in the cells' own commonest unit."""
    written = Written.of(cells)
    return written.readings(written.unit)


def decimal_mark(read: pl.DataFrame) -> str | None:
    """The mark under which more of the cells are numbers, or None if it is a tie."""
    point, comma = read["."].count(), read[","].count()
    return None if point == comma else "." if point > comma else ","
