"""The many features that are tried for one key, each with its name and its words for a reason."""

from dataclasses import dataclass, replace

from weighup.data.names import match_labels
from weighup.history.quantities import Quantity
from weighup.history.recipe import UNDATED_WINDOW, Feature
from weighup.history.times import Timescale
from weighup.history.windows import Window

_ALL_ROWS = Window(UNDATED_WINDOW, "")


@dataclass(frozen=True, eq=False)
class Candidates:
    """For the rows of one `key`, in the joined `table` of that label or else in the cases' own.

    A table without times has no `scale`, and one window of all its rows.
    """

    key: str
    table: str | None
    scale: Timescale | None = None
    #: The windows from the shortest on. The last spans the log.
    windows: tuple[Window, ...] = (_ALL_ROWS,)
    #: The window of the outcomes that spans the log, and how long they take to be known.
    whole_of_outcomes: Window = _ALL_ROWS
    delay: float = 0.0
    #: When the table begins, and how long after that a count must have its whole window.
    start: float = 0.0
    longest_counted: float = float("inf")

    def of_rows(self) -> list[Feature]:
        features = []
        for window in self.windows:
            name = f"{self._whose(window)} count of rows{self._where}"
            features += self._counting(Feature(name, "count", window.length), window)
        for window in self._two_longest:
            features.append(self._since("since_last", "last row", window))
        if self.scale:
            features.append(self._since("since_first", "first row", self.windows[-1]))
        return features

    def of_quantity(self, quantity: Quantity, place: int, is_positive: bool) -> list[Feature]:
        """`place` is its position in the aggregation. A positive number is compared by a ratio."""
        label = _label(quantity)
        windows = self.windows
        if quantity.is_outcome:
            whole = self.whole_of_outcomes
            windows = (*(each for each in windows[:-1] if each.length < whole.length), whole)
        elif quantity.levels:
            windows = windows[::-2]
        total, average = ("count of", "share of") if quantity.levels else ("total", "mean")
        if not quantity.levels and label.lower().startswith("total"):
            total = "sum of"
        features = []
        for window in windows:
            whose = self._whose(window)
            feature = Feature(
                f"{whose} {total} {label}{self._where}", "total", window.length, place
            )
            features += self._counting(feature, window, self.delay * quantity.is_outcome)
            name = f"{whose} {average} {label}{self._where}"
            statistic = "share" if quantity.levels else "mean"
            features.append(
                Feature(name, statistic, window.length, place, spans_log=window.spans_log)
            )
            if self.table is None and not quantity.is_outcome and not quantity.levels:
                features.append(self._against_mean(label, place, window, is_positive))
        if self.scale is None:
            return features

        for window in windows[-2:] if quantity.is_outcome else self._two_longest[:1]:
            known = "known " if quantity.is_outcome else ""
            last = f"this {self.key}'s last {known}row{self._where} within {window.span}"
            name = f"{'share of ' if quantity.levels else ''}{label} in {last}"
            statistic = "last_share" if quantity.levels else "last"
            features.append(
                Feature(name, statistic, window.length, place, spans_log=window.spans_log)
            )
            if quantity.levels:
                since = self._since("since_marked", f"last {known}{label}", window)
                features.append(replace(since, quantity=place))
            if quantity.levels and quantity.is_outcome:
                since = self._since("since_first_marked", f"first known {label}", window)
                features.append(replace(since, quantity=place))
        return features

    def of_pairs(self, column: str) -> list[Feature]:
        """For the rows that have the case's value in this `column` as well as its key."""
        features = []
        for window in self._two_longest:
            within = f"this {self.key} within {window.span}"
            phrase = [f"{column} is not new for {within}", f"{column} is new for {within}"]
            new = Feature(
                f"whether {column} is new for {within}", "new", window.length, phrase=phrase
            )
            features += self._counting(new, window)
            name = f"{self._whose(window)} count of rows with this {column}"
            features += self._counting(Feature(name, "count", window.length), window)
        return features

    @property
    def _two_longest(self) -> tuple[Window, ...]:
        return self.windows[-2:] if self.scale else ()

    @property
    def _where(self) -> str:
        return f" in {self.table}" if self.table else ""

    def _whose(self, window: Window) -> str:
        return f"this {self.key}'s {window.adjective}".rstrip()

    def _counting(self, feature: Feature, window: Window, delay: float = 0.0) -> list[Feature]:
        """A count or a total, unless too few cases have the whole window behind them."""
        if self.scale is None or window.spans_log:
            return [replace(feature, spans_log=window.spans_log)]
        if window.length + delay > self.longest_counted:
            return []
        return [replace(feature, known_from=self.start + 0.99 * window.length + delay)]

    def _since(self, statistic: str, what: str, window: Window) -> Feature:
        assert self.scale is not None
        count, unit = self.scale.count_and_unit(window.length)
        row = f"this {self.key}'s {what}{self._where}"
        within = f" within {window.span}"
        return Feature(
            f"{unit}s since {row}{within}",
            statistic,
            window.length,
            unit=window.length / count,
            spans_log=window.spans_log,
            phrase=[f"{row}{within if 'first' in statistic else ''} was ", " ago"],
        )

    def _against_mean(self, label: str, place: int, window: Window, is_positive: bool) -> Feature:
        mean = f"{self._whose(window)} mean"
        if is_positive:
            name, statistic, after = f"{label} over {mean}", "ratio", f" times {mean}"
        else:
            name, statistic, after = f"{label} less {mean}", "excess", f" above {mean}"
        phrase = [f"{label} is ", after]
        return Feature(
            name, statistic, window.length, place, spans_log=window.spans_log, phrase=phrase
        )


def _label(quantity: Quantity) -> str:
    """The yes of a yes-or-no column goes by the column's name alone."""
    if not quantity.levels:
        return quantity.column
    flags = match_labels(quantity.levels, ["0", "1"])
    if sorted(flags) == [0, 1] and flags[quantity.level] == 1:
        return quantity.column
    return f"{quantity.column} {quantity.levels[quantity.level]!r}"
