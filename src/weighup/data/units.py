"""What stands beside a number's digits: a currency, a multiplier or a unit of measure.

A unit is a string: "month", "kg", "$", "%", "EUR /kg", or "" for none. Saved models hold these
strings, so a spelling here may be added but never renamed.
"""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

#: The unit of times of day, such as 14:30, which are read as hours since midnight.
TIME_OF_DAY = "time of day"

_CODES = ("USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD", "SEK", "NOK", "DKK", "PLN")

#: A currency anywhere in a cell.
CURRENCY = rf"(?i)(?:US|CA|AU|NZ|HK|R)?\p{{Sc}}|\b(?:{'|'.join(_CODES)}|zł)\b|\bkr\b\.?"

_CURRENCY_NAMES = {code.lower(): code for code in _CODES} | {
    "us$": "USD",
    "ca$": "CAD",
    "au$": "AUD",
    "nz$": "NZD",
    "hk$": "HKD",
    "r$": "BRL",
    "€": "EUR",
    "euro": "EUR",
    "euros": "EUR",
    "£": "GBP",
    "₹": "INR",
    "zł": "PLN",
    "kr": "kr",
    "kr.": "kr",
}
# A sign that several currencies share is any of them where that one is expected. Beside the
# bare sign, though, a code is there to mark a foreign sum, unless it is the sign's usual one.
_SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "HKD"),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK"),
}
_USUAL_CODES = {"$": "USD", "¥": "JPY"}

#: Powers of ten.
_MULTIPLIERS = {
    "thousand": 3,
    "tsd": 3,
    "lakh": 5,
    "million": 6,
    "mio": 6,
    "mln": 6,
    "mn": 6,
    "crore": 7,
    "billion": 9,
    "bn": 9,
    "mrd": 9,
    "trillion": 12,
}
# These multiply money. Elsewhere they may be kelvin, metres, millimetres, bytes or tonnes.
_MONEY_MULTIPLIERS = {"k": 3, "m": 6, "mm": 6, "b": 9, "t": 12, "tn": 12}

_POUND = Fraction("453.59237")
_INCH = Fraction("25.4")

# Each measure's dimension, its exact size there and its other spellings. Months and days are
# different dimensions, as a month has no fixed length. Tons and gallons differ by country.
_MEASURES: dict[str, tuple[str, Fraction | int, str]] = {
    "month": ("calendar", 1, "months mo mos mth mths"),
    "quarter": ("calendar", 3, "quarters qtr qtrs"),
    "year": ("calendar", 12, "years y yr yrs"),
    "ms": ("time", Fraction(1, 1000), "msec millisecond milliseconds"),
    "second": ("time", 1, "seconds s sec secs"),
    "minute": ("time", 60, "minutes min mins"),
    "hour": ("time", 3600, "hours h hr hrs"),
    "day": ("time", 86_400, "days d"),
    "week": ("time", 604_800, "weeks wk wks"),
    "mg": ("mass", Fraction(1, 1000), "milligram milligrams"),
    "g": ("mass", 1, "gram grams"),
    "kg": ("mass", 1000, "kgs kilo kilos kilogram kilograms"),
    "tonne": ("mass", 1_000_000, "tonnes"),
    "oz": ("mass", _POUND / 16, "ounce ounces"),
    "lb": ("mass", _POUND, "lbs"),
    "mm": ("length", 1, "millimetre millimetres millimeter millimeters"),
    "cm": ("length", 10, "centimetre centimetres centimeter centimeters"),
    "m": ("length", 1000, "metre metres meter meters"),
    "km": ("length", 1_000_000, "kms kilometre kilometres kilometer kilometers"),
    "inch": ("length", _INCH, "inches in"),
    "ft": ("length", 12 * _INCH, "foot feet"),
    "mile": ("length", 63_360 * _INCH, "miles mi"),
    "ml": ("volume", 1, "millilitre millilitres milliliter milliliters"),
    "cl": ("volume", 10, ""),
    "litre": ("volume", 1000, "litres liter liters l"),
    "m²": ("area", 1000**2, "sqm"),
    "ft²": ("area", (12 * _INCH) ** 2, "sqft"),
    "km/h": ("speed", 1_000_000, "kph kmh"),
    "mph": ("speed", 63_360 * _INCH, ""),
}
_MEASURE_NAMES = {
    spelling: name
    for name, (_, _, spellings) in _MEASURES.items()
    for spelling in (name, *spellings.split())
}


class Marks(NamedTuple):
    """A cell's currency `sign` and the `suffix` after its digits, with any space before it."""

    sign: str
    suffix: str


class Scale(NamedTuple):
    """Digits are multiplied by 10 to the `exponent`, which loses nothing, and then by `ratio`."""

    exponent: int
    ratio: Fraction = Fraction(1)


class _Meaning(NamedTuple):
    currency: str
    exponent: int
    measure: str

    @property
    def unit(self) -> str:
        return f"{self.currency} {self.measure}".strip()


def scale(marks: Marks, unit: str) -> Scale | None:
    """What brings a number with these marks into `unit`, or None if that is not certain.

    >>> scale(Marks("", " years"), "month").ratio, scale(Marks("$", "k"), "USD").exponent
    (Fraction(12, 1), 3)
    >>> scale(Marks("¥", ""), "$") is None
    True
    """
    currency, measure = _split(unit)
    found = _meaning(marks, currency, measure)
    if found.currency and unit and not _is_same_currency(found.currency, currency):
        return None
    if found.measure == "%":
        return Scale(found.exponent - 2) if not unit or measure == "%" else None
    if found.measure in ("", measure):
        return Scale(found.exponent)
    if found.measure in _MEASURES and measure in _MEASURES and not currency:
        dimension, size, _ = _MEASURES[found.measure]
        wanted_dimension, wanted_size, _ = _MEASURES[measure]
        if dimension == wanted_dimension:
            return Scale(found.exponent, Fraction(size) / wanted_size)
    return None


def commonest(counts: Mapping[Marks, int], share: float = 0.5) -> str:
    """The unit of a column whose numbers have these marks, so many times each.

    A measure needs this `share` of the numbers, so that a stray word names no unit.

    >>> commonest({Marks("", " Months"): 8, Marks("", "yr"): 2})
    'month'
    """
    # In a column with money in it, 5m is five million.
    money = next(filter(None, (_meaning(marks).currency for marks in counts)), "")
    tally: Counter[str] = Counter()
    for marks, count in counts.items():
        tally[_meaning(marks, money).unit] += count
    for unit in sorted(tally.keys() - {""}, key=lambda unit: (-tally[unit], unit)):
        if _split(unit)[1] in ("", "%") or tally[unit] >= share * tally.total():
            return unit
        if share <= 0.5 and _convertible_count(tally, unit) >= share * tally.total():
            return unit
    return ""


def is_multiplier(suffix: str) -> bool:
    """Whether a suffix could be a multiplier alone."""
    word = suffix.strip().lower().removesuffix(".")
    return word in _MULTIPLIERS or word in _MONEY_MULTIPLIERS


def _convertible_count(tally: Counter[str], unit: str) -> int:
    if unit not in _MEASURES:
        return tally[unit]
    dimension = _MEASURES[unit][0]
    return sum(tally[name] for name, measure in _MEASURES.items() if measure[0] == dimension)


def _split(unit: str) -> tuple[str, str]:
    """A unit's currency and its measure."""
    first, _, rest = unit.partition(" ")
    is_sign = any(unicodedata.category(letter) == "Sc" for letter in first)
    if is_sign or first in _CURRENCY_NAMES.values():
        return first, rest
    return "", unit


def _is_same_currency(found: str, wanted: str) -> bool:
    return found in (wanted, _USUAL_CODES.get(wanted)) or wanted in _SHARED_SIGNS.get(found, ())


def _meaning(marks: Marks, wanted_currency: str = "", wanted_measure: str = "") -> _Meaning:
    """What marks say. The unit that is wanted settles a letter with two meanings."""
    sign = unicodedata.normalize("NFKC", marks.sign)
    currency = _CURRENCY_NAMES.get(sign.lower(), sign)
    words = marks.suffix.split()
    if words and not currency and words[-1].lower() in _CURRENCY_NAMES:
        currency = _CURRENCY_NAMES[words.pop().lower()]
    if not words:
        return _Meaning(currency, 0, "")

    first = words[0].lower().removesuffix(".")
    # 40K and 1.2M are amounts, but "300 K", "5 M" and "5m" may be measures.
    is_amount = marks.suffix in ("K", "M") and not wanted_measure
    is_amount |= words[0] == "k" or (len(words) > 1 and words[0] in ("K", "M"))
    exponent = 0
    if first in _MULTIPLIERS:
        exponent = _MULTIPLIERS[first]
    elif first in _MONEY_MULTIPLIERS and (currency or wanted_currency or is_amount):
        exponent = _MONEY_MULTIPLIERS[first]
    return _Meaning(currency, exponent, _measure(" ".join(words[1:] if exponent else words)))


def _measure(word: str) -> str:
    word = word.removesuffix(".")
    if len(word) == 1 and word.isupper() and word not in "LY":
        return word  # M is no metre, and G no gram
    if word[:1] == "M" and len(word) <= 3 and word.lower() not in _MEASURE_NAMES:
        return word  # MW is not mW
    return _MEASURE_NAMES.get(word.lower(), word.lower())
