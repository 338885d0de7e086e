"""What a model file keeps of the stage: how to make each derived column, and nobody's rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from weighup.data.table import Spelling
from weighup.history.keys import Key
from weighup.history.quantities import Quantity
from weighup.history.times import Delay, Timescale

#: The statistics, by their permanent names. The kernel knows each by its position.
STATISTICS = (
    "count",  # of the rows
    "new",  # 1 if there is no row
    "since_first",
    "since_last",
    "total",
    "mean",  # of the values that are not blank
    "share",  # of all the rows, so that an outcome which is never reported counts as not happening
    "ratio",  # of the case's own value to the mean
    "excess",  # of the case's own value over the mean
    "last",  # the value of the latest row, or the mean of those that tie for it
    "last_share",  # the same of a flag, for which a blank counts as 0
    "since_marked",  # the time since the latest row whose flag was 1
    "since_first_marked",  # and since the earliest, which says how long trouble has gone on
)

#: The rows of a table without times all stand at one time, and the cases at a later one.
UNDATED_ROW, UNDATED_CASE, UNDATED_WINDOW = 0.0, 1.0, 2.0

#: What stands for a feature of a case without a key or a time, and for one whose rows are overdue.
UNPLACED, STALE = np.inf, -np.inf


@dataclass(frozen=True)
class Feature:
    """One derived column: a `statistic` of a key's rows in a `window` of time before the case."""

    name: str
    statistic: str
    window: float
    #: The position of the quantity that it is of, if it is of one.
    quantity: int | None = None
    #: A time since some row is counted in this unit.
    unit: float = 1.0
    #: Before this time its window reached past the start of the log, and so it is unknown.
    known_from: float | None = None
    #: Whether its window is all that the fit had, so that it grew while the fit's cases went by.
    spans_log: bool = False
    #: A reason's words before and after the value.
    phrase: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.statistic not in STATISTICS or not self.window > 0 or not self.unit > 0:
            raise ValueError(f"the feature {self.name!r} is unusable")


@dataclass(frozen=True)
class Pace:
    """How the fit's table ran in time, by which a later one is judged to be complete."""

    start: float
    #: The longest stretch without a row, and without one whose outcome counted for something.
    pause: float
    outcome_pause: float
    rows_per_unit: float


@dataclass(frozen=True, eq=False)
class Aggregation:
    """The features that come from the rows with a case's `key`, in one table."""

    key: Key
    #: The table's position among the joins, or None for the cases' own log.
    join: int | None
    #: Both are None if the table has no times.
    scale: Timescale | None
    pace: Pace | None
    quantities: list[Quantity]
    features: list[Feature]
    #: The share of the fit's cases whose key the earlier rows had.
    matched: float = 0.0
    #: The shares of the fit's rows that had a value of each quantity, and that repeated another.
    filled: list[float] = field(default_factory=list)
    repeated: float = 1.0

    def __post_init__(self) -> None:
        for feature in self.features:
            is_of_rows = feature.statistic in STATISTICS[:4]
            if feature.quantity not in ((None,) if is_of_rows else range(len(self.quantities))):
                raise ValueError(f"the feature {feature.name!r} has no quantity")

    def is_delayed(self, feature: Feature) -> bool:
        return feature.quantity is not None and self.quantities[feature.quantity].is_outcome

    @property
    def reads_outcomes(self) -> bool:
        return any(quantity.is_outcome for quantity in self.quantities)

    def reach(self, delay: Delay | None) -> float:
        """How long before a case a row can still count."""
        wait = delay.longest if delay else 0.0
        return max(each.window + wait * self.is_delayed(each) for each in self.features)

    def keeping(self, names: set[str]) -> "Aggregation":
        """With only these features, and the quantities that they are of."""
        features = [feature for feature in self.features if feature.name in names]
        used = sorted({each.quantity for each in features if each.quantity is not None})
        for place, feature in enumerate(features):
            if feature.quantity is not None:
                features[place] = replace(feature, quantity=used.index(feature.quantity))
        return replace(self, quantities=[self.quantities[k] for k in used], features=features)

    @cached_property
    def arguments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `windows`, `features` and `constants` that `aggregates.describe` takes."""
        windows = list(dict.fromkeys((f.window, self.is_delayed(f)) for f in self.features))
        features, constants = [], []
        for feature in self.features:
            window = windows.index((feature.window, self.is_delayed(feature)))
            features.append([STATISTICS.index(feature.statistic), feature.quantity or 0, window])
            known_from = -np.inf if feature.known_from is None else feature.known_from
            constants.append([feature.unit, known_from])
        return np.array(windows, float), np.array(features, np.int64), np.array(constants, float)


@dataclass(frozen=True)
class LookedUp:
    """A joined table's `column`, which the cases get under this `name`.

    `read_as` is "number", "date" or "text". The first two are read by that table's own spelling.
    """

    name: str
    column: str
    read_as: str
    unit: str | None = None


@dataclass(frozen=True, eq=False)
class JoinedTable:
    """One `--join` of the fit. `columns` are its own names for the `key`, and `time` its time."""

    label: str
    key: Key
    columns: list[str]
    time: str | None
    spelling: Spelling
    #: If it has one row for each key, the columns that are looked up in it.
    looked_up: list[LookedUp] = field(default_factory=list)

    @property
    def written(self) -> str:
        """As the command line has it."""
        pairs = zip(self.key.columns, self.columns, strict=True)
        keys = ",".join(own if own == other else f"{own}={other}" for own, other in pairs)
        return f"TABLE on {keys}" + (f" at {self.time}" if self.time else "")


@dataclass(frozen=True, eq=False)
class HistoryRecipe:
    """`time` is the cases' time column, if anything needs one, and `spelling` their table's."""

    time: str | None
    scale: Timescale | None
    delay: Delay | None
    spelling: Spelling
    joins: list[JoinedTable] = field(default_factory=list)
    aggregations: list[Aggregation] = field(default_factory=list)

    def __post_init__(self) -> None:
        for each in self.aggregations:
            has_table = each.join is None or each.join in range(len(self.joins))
            lacks_time = each.scale is not None and (self.time is None or each.pace is None)
            if not has_table or not each.features or lacks_time:
                raise ValueError("a history's parts do not match")

    @property
    def case_scale(self) -> Timescale:
        """The `scale`, for code that runs only if the cases have a time."""
        assert self.scale is not None
        return self.scale

    @property
    def histories(self) -> list[Aggregation]:
        """The aggregations of the cases' own log."""
        return [each for each in self.aggregations if each.join is None]

    @property
    def needs_tables(self) -> bool:
        """Whether a case cannot be described without `--past` or `--join`."""
        return bool(self.joins or self.aggregations)

    @property
    def features(self) -> list[Feature]:
        return [feature for each in self.aggregations for feature in each.features]

    @property
    def derived(self) -> list[str]:
        """The names of the columns that the stage makes."""
        looked_up = [column.name for table in self.joins for column in table.looked_up]
        return [*looked_up, *(feature.name for feature in self.features)]

    @property
    def case_columns(self) -> list[str]:
        """The columns that the stage reads from a case, its outcome aside."""
        names = [name for table in self.joins for name in table.key.columns]
        for each in self.aggregations:
            names += each.key.columns
            if each.scale and self.time:
                names.append(self.time)
            if each.join is None:
                names += [one.column for one in each.quantities if not one.is_outcome]
        derived = set(self.derived)
        return [name for name in dict.fromkeys(names) if name not in derived]

    @property
    def reach(self) -> float:
        """How long before a case a dated row can still count."""
        return max((each.reach(self.delay) for each in self.aggregations if each.scale), default=0)

    def keeping(self, names: set[str]) -> "HistoryRecipe":
        """With only these of its features."""
        kept = [each.keeping(names) for each in self.aggregations]
        return replace(self, aggregations=[each for each in kept if each.features])
