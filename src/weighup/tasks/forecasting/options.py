"""What the user asked of a forecast, as one object."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from weighup.decisions.costs import Costs
from weighup.errors import InputError, check_choice, check_range

PERIODS = ("hour", "day", "week", "month", "quarter", "year")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MOST_AHEAD = 100_000


@dataclass(frozen=True)
class ForecastOptions:
    """The arguments of `forecast`, which documents them."""

    target: str
    time: str
    horizon: int
    costs: Costs | None = None
    by: list[str] = field(default_factory=list)
    every: str | None = None
    missing: str | None = None
    season: list[float] | None = None
    regressors: list[str] = field(default_factory=list)
    holidays: str | None = None
    zone: str | None = None
    lead_time: int | None = None
    stock: str | None = None
    pack: str | float | None = None
    lost_sales: bool = False
    current: str | None = None
    week_starts: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.stock, str | None):
            raise InputError(
                "--stock is the name of a column. If another table has it, give that with --join."
            )
        if not isinstance(self.current, str | None):
            raise InputError("--current is the name of the column that has your own past plan.")
        check_range("horizon", self.horizon, 1, _MOST_AHEAD, whole=True)
        check_choice("every", self.every, (None, *PERIODS))
        check_choice("week_starts", self.week_starts, (None, *WEEKDAYS))
        if self.week_starts and self.every != "week":
            raise InputError("--week-starts is about adding up weeks. Give --every week too.")
        check_choice("missing", self.missing, (None, "zero", "unknown"))
        for period in self.season or ():
            check_range("a season's period", period, 2)
        if self.lead_time is not None:
            check_range("lead_time", self.lead_time, 0, _MOST_AHEAD, whole=True)
        if self.pack is not None and not isinstance(self.pack, str):
            check_range("pack", self.pack, 1e-100)
        if self.costs is not None and not self.costs.quantity:
            self.costs.refuse_effects()
            if self.costs.budget:
                raise InputError("A forecast divides a [budget] only among orders of a [quantity].")
        sets_quantity = self.costs is not None and bool(self.costs.quantity)
        if (self.stock or self.pack is not None) and not sets_quantity:
            raise InputError(
                "--stock and --pack shape an order, which needs --costs with [quantity]: the cost "
                "of a unit `under` and `over`."
            )
        if self.lost_sales and self.lead_time is None:
            raise InputError("--lost-sales is about the wait for an order. Give --lead-time too.")

    @classmethod
    def of(
        cls, costs: Any, by: Any, regressors: Any, season: Any, **others: Any
    ) -> "ForecastOptions":
        """From arguments that may each be one value or several."""
        if others["stock"] is not None and others["lead_time"] is None:
            others["lead_time"] = 0
        return cls(
            costs=None if costs is None else Costs.of(costs),
            by=_names(by),
            regressors=_names(regressors),
            season=None if season is None else np.atleast_1d(season).tolist(),
            **others,
        )

    @property
    def steps(self) -> int:
        """How many periods are forecast."""
        return int(self.horizon + (self.lead_time or 0))

    @property
    def columns(self) -> dict[str, str]:
        """The columns to read beside the series themselves, and what asks for each."""
        wanted = dict.fromkeys(self.costs.columns if self.costs else (), "the costs read")
        wanted |= dict.fromkeys(self.regressors, "--regressor names")
        for flag, name in (("stock", self.stock), ("pack", self.pack), ("current", self.current)):
            if isinstance(name, str):
                wanted[name] = f"--{flag} names"
                if self.by and flag != "current":
                    wanted[name] += " (if a separate list has it, give that with --join)"
        return wanted


def _names(given: Any) -> list[str]:
    return list(dict.fromkeys([given] if isinstance(given, str) else given or ()))
