"""The days of the month on which a series falls: the 1st and 15th, or the last working day."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

_WORKING = "1111100"
_MOST_IN_A_MONTH = 3


@dataclass(frozen=True)
class MonthDay:
    """Day `number` of the month, or its last, moved by `roll` until it is one of the `weekdays`."""

    number: int
    weekdays: str = "1111111"
    roll: Literal["preceding", "following"] = "preceding"

    def dates(self, months: np.ndarray) -> np.ndarray:
        last = (months + 1).astype("datetime64[D]") - 1
        day = np.minimum(months.astype("datetime64[D]") + self.number - 1, last)
        return np.busday_offset(day, 0, self.roll, self.weekdays)

    @classmethod
    def of(cls, days: np.ndarray) -> "MonthDay | None":
        """The simplest rule that gives these dates, but for a few that a holiday moved."""
        months = days.astype("datetime64[M]")
        numbers = (days - months).astype(int) + 1
        weekday = int((days[-1].astype(int) + 3) % 7)
        one_weekday = "0" * weekday + "1" + "0" * (6 - weekday)
        usual = sorted(
            {31, int(numbers.max()), int(numbers.min()), int(np.bincount(numbers).argmax())}
        )
        rules = [cls(number) for number in reversed(usual)]
        rolls: tuple[Literal["preceding", "following"], ...] = ("preceding", "following")
        rules += [cls(n, _WORKING, roll) for n, roll in product(reversed(usual), rolls)]
        rules += [cls(number, one_weekday) for number in (7, 14, 21, 28, 31)]
        hits = [np.mean(rule.dates(months) == days) for rule in rules]
        return rules[int(np.argmax(hits))] if max(hits) >= 0.8 else None


def month_days(days: np.ndarray) -> tuple[list[MonthDay], np.ndarray] | None:
    """If rising, distinct dates come so many to a month: the rules, and each date's own."""
    months = days.astype("datetime64[M]")
    numbers = (days - months).astype(int) + 1
    gaps = np.diff(days).astype(int)
    most = int(np.unique(months, return_counts=True)[1].max())
    if most > _MOST_IN_A_MONTH or (len(gaps) and (gaps == gaps[0]).all() and gaps[0] % 7 == 0):
        return None
    if most == 1:
        rule = MonthDay.of(days)
        if rule is None and (np.ptp(numbers) > 9 or (gaps % 7 == 0).all()):
            return None
        return [rule or MonthDay(int(numbers[-1]))], np.zeros(len(days), int)
    if len(days) < 3 * most:
        return None
    # The widest gaps between the days' numbers part one rule's dates from the next's.
    distinct = np.unique(numbers)
    edges = np.sort(distinct[1:][np.argsort(np.diff(distinct))[1 - most :]])
    ranks = np.searchsorted(edges, numbers, "right")
    if np.bincount(ranks).min() < 3 or not np.diff(months.astype(int) * most + ranks).all():
        return None
    rules = [rule for rank in range(most) if (rule := MonthDay.of(days[ranks == rank]))]
    return (rules, ranks) if len(rules) == most else None
