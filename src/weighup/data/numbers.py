"""Numbers as people write them: 1200, $1,200, 1.200,50 €, (35), 12%."""

import polars as pl

#: In a column of numbers or dates, these mean that the value is missing. In text they are text.
_BLANKS = [
    *("", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "nat", "nil", "none", "null"),
    *("missing", "unknown", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
]

_CURRENCY = (
    r"(?i)(?:US|CA|AU|NZ|HK|R)?\p{Sc}"
    r"|\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł)\b"
)
_SHAPES = {
    mark: (
        rf"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{2}})*(?:[{groups}]\d{{3}})+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?$"
    )
    for mark, groups in ((".", ", '"), (",", ". '"))
}


def is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().is_in(_BLANKS).fill_null(True)


def readings(cells: pl.Series) -> pl.DataFrame:
    """Each cell as a number if the decimal mark is ".", and if it is ","; null where it is none.

    >>> readings(pl.Series(["$1,200", "3,5%", "(2.50)"])).rows()
    [(1200.0, 1.2), (None, 0.035), (-2.5, None)]
    """
    cell = pl.col("cell")
    bare = (
        cell.str.normalize("NFKC")
        .str.replace_many(["−", "’"], ["-", "'"])
        .str.replace(_CURRENCY, "")
        .str.strip_chars()
        .str.replace(r"^\((.*)\)$|^(.*\d)-$", "-${1}${2}")  # accountants' negatives
        .str.replace(r"^([+-]) +", "${1}")
        .str.strip_chars()
    )
    units = cells.str.extract(r"\d( ?[\p{L}°][\p{L}/²³.]{0,11})\s*$").drop_nulls()
    if len(units) and (units == units[0]).sum() >= 0.9 * len(
        cells.filter(cells.str.contains(r"\d"))
    ):
        cells = cells.str.strip_chars().str.strip_suffix(units[0])  # as in "36 months", throughout
    frame = cells.rename("cell").to_frame().select(cell=bare)
    frame = frame.select(
        cell=cell.str.strip_suffix("%").str.strip_chars(), percent=cell.str.ends_with("%")
    )

    def read(mark: str) -> pl.Expr:
        plain = cell.str.replace_all(rf"[^\deE+{mark}-]", "").str.replace(mark, ".", literal=True)
        # Moving the exponent, and not dividing, makes 7.1% the very same float as 0.071.
        scaled = pl.when("percent").then(plain + "e-2").otherwise(plain)
        return (
            pl.when(cell.str.contains(_SHAPES[mark]))
            .then(scaled.cast(pl.Float64, strict=False))
            .alias(mark)
        )

    return frame.select(read("."), read(","))


def decimal_mark(read: pl.DataFrame) -> str | None:
    """The mark under which more of the cells are numbers, or None if it is a tie."""
    point, comma = read["."].count(), read[","].count()
    return None if point == comma else "." if point > comma else ","


def are_codes(cells: pl.Series) -> bool:
    """Whether digits that look like numbers would be damaged as such: 007, or a card number."""
    return bool(cells.str.contains(r"^\s*(?:0\d{2,}|\d{16,})\s*$").any())
