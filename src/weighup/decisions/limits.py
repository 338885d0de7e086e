"""An action's capacity: a count, a share, or a count for each period or each value of a column."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from weighup.errors import InputError

PERIODS = ("hour", "day", "week", "month")

_SHARE = re.compile(r"(\d{1,3}(?:[.,]\d{1,12})?)\s*%")
_COUNT = re.compile(r"\d{1,15}")
_PER = re.compile(r"(\d{1,15}|[1-9]\d{0,2}(?:,\d{3}){1,4})(?:\s+per\s+|\s*/\s*)(\S.*)", re.I)


@dataclass(frozen=True)
class Limit:
    """A `share` of the cases, or else a `count`: in a batch, per `period`, or per `column`.

    >>> Limit.of("200 per Day").period, Limit.of("3 per `day`").column, Limit.of(0.1).written
    ('day', 'day', '10%')
    """

    #: The form in which a model file keeps it.
    written: int | str
    count: int = 0
    share: Fraction | None = None
    period: str | None = None
    column: str | None = None

    @classmethod
    def of(cls, given: Any, action: str = "the action") -> "Limit":
        text = str(given).strip()
        if isinstance(given, float) and 0 < given < 1:
            text = f"{100 * given:.12f}".rstrip("0").rstrip(".") + "%"
        elif isinstance(given, float) and given != 1:  # 1.0 might be one case, or all of them
            text = text.removesuffix(".0")

        if _COUNT.fullmatch(text):
            return cls(int(text), int(text))
        if found := _SHARE.fullmatch(text):
            percent = found[1].replace(",", ".")
            if float(percent) <= 100:
                return cls(f"{percent}%", share=Fraction(percent) / 100)
        if found := _PER.fullmatch(text):
            count, unit = int(found[1].replace(",", "")), found[2]
            if unit.lower() in PERIODS:
                return cls(f"{count} per {unit.lower()}", count, period=unit.lower())
            return cls(f"{count} per {unit}", count, column=unit.strip("`"))
        raise InputError(
            f"The capacity of {action!r} is {given!r}. Give a whole number of cases, a share like "
            '"10%", or "200 per day" (or per hour, week, month or a column\'s name).'
        )

    @property
    def is_grouped(self) -> bool:
        """Whether it holds for each period or value apart."""
        return bool(self.period or self.column)

    @property
    def is_bare_count(self) -> bool:
        """Whether it is a count for a batch, which means nothing for one case."""
        return self.count > 0 and not self.is_grouped

    @property
    def is_zero(self) -> bool:
        return not self.count and not self.share

    def places(self, rows: int, rounding: float = 0.0) -> int:
        """How many rows of one batch, or of one group, may take the action.

        A share is rounded down. If that loses more than a twentieth of it, `rounding`, which is
        from 0 to 1, is added first.
        """
        if self.share is None:
            return self.count
        exact = self.share * rows
        return math.floor(exact + Fraction(rounding) if 20 * (exact % 1) > exact else exact)
