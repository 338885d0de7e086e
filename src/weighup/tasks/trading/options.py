"""The settings of `trade`, and the reading of rates such as "0.1%"."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.names import match_labels, suggest
from weighup.errors import InputError, check_choice, check_range
from weighup.flags import as_given

PER_YEAR = {"week": 52, "month": 12, "quarter": 4, "year": 1}

_RATE = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%|bps?)?\s*", re.IGNORECASE)
_PARTS = {"%": 100, "bp": 10_000, "bps": 10_000}


@dataclass(frozen=True)
class TradeOptions:
    """Rates are fractions. With no `cash_rate`, the portfolio is fully invested."""

    fee: float
    risk_aversion: float
    cash_rate: float | None
    every: str | int
    signal_lag: int

    @classmethod
    def of(
        cls, fee: Any, risk_aversion: Any, cash_rate: Any, every: Any, signal_lag: Any
    ) -> "TradeOptions":
        # Fees are quoted in per cent, so a typed 0.05 is far likelier to be 0.05% than 5%.
        fee = rate("fee", fee, most_bare=0.02 if isinstance(fee, str) else 0.05)
        if cash_rate is not None:
            cash_rate = check_range("cash_rate", rate("cash_rate", cash_rate, 0.2), -0.1, 1)
        if isinstance(every, str) and every.isdecimal():
            every = int(every)
        if isinstance(every, str):
            check_choice("every", every, ("day", *PER_YEAR))
        else:
            check_range("every", every, 1, whole=True)
        return cls(
            check_range("fee", fee, 0, 0.5),
            float(check_range("risk_aversion", risk_aversion, 0.01, 10_000)),
            cash_rate,
            every,
            check_range("signal_lag", signal_lag, 0, whole=True),
        )


def rate(name: str, given: Any, most_bare: float) -> float:
    """A fraction, from a number or text. A bare one above `most_bare` may be meant as per cent.

    >>> rate("fee", "0.1%", 0.02), rate("fee", "5bp", 0.02), rate("fee", 0.002, 0.02)
    (0.001, 0.0005, 0.002)
    """
    written = _RATE.fullmatch(str(given))
    if written is None:
        raise InputError(
            f"{as_given(name, given)} is not a rate. Write it like 0.001, 0.1% or 10bp."
        )
    number = float(written[1])
    if written[2]:
        return number / _PARTS[written[2].lower()]
    if abs(number) > most_bare:
        raise InputError(
            f"{as_given(name, number)} would be {100 * number:g}%. If you mean {number:g}%, write "
            f"'{number:g}%' or {number / 100:g}. If not, write '{100 * number:g}%'."
        )
    return number


def places_of(given: list[Any], assets: list[str], source: str) -> list[int]:
    """Where each of these names is among the assets."""
    places = match_labels(given, assets)
    if -1 in places:
        unknown = str(given[places.index(-1)])
        raise InputError(
            f"{source} names {unknown!r}, which has no prices. Add its prices, or leave it out. "
            f"{suggest(unknown, assets)}"
        )
    return places


@dataclass(frozen=True, eq=False)
class Limits:
    """The least and the greatest weight of each asset."""

    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, least: Any, most: Any, assets: list[str], allows_cash: bool) -> "Limits":
        lower = _by_asset("min_weight", least, 0.0, assets)
        upper = _by_asset("max_weight", most, 1.0, assets)
        for asset in np.flatnonzero(lower > upper)[:1]:
            raise InputError(
                f"The least weight of {assets[asset]!r}, {lower[asset]:g}, is above its greatest, "
                f"{upper[asset]:g}. Change --min-weight or --max-weight."
            )
        if lower.sum() > 1 + 1e-9:
            raise InputError(
                f"The least weights add up to {100 * lower.sum():.4g}%, and nothing is borrowed. "
                "Lower --min-weight."
            )
        if upper.sum() < 1 - 1e-9 and not allows_cash:
            raise InputError(
                f"The greatest weights add up to only {100 * upper.sum():.4g}%. Raise "
                "--max-weight, or give a --cash-rate so that the rest may be cash."
            )
        return cls(lower, upper)


def _by_asset(name: str, given: Any, default: float, assets: list[str]) -> np.ndarray:
    """From one limit for all, a mapping, or a list such as ["10%", "AAPL=5%"]."""
    flag = "--" + name.replace("_", "-")
    named: dict[Any, Any] = {}
    for entry in given if isinstance(given, list | tuple) else [given]:
        if isinstance(entry, Mapping) or hasattr(entry, "iloc"):
            named |= dict(entry.items())
        elif isinstance(entry, str) and "=" in entry:
            asset, _, limit = entry.rpartition("=")
            named[asset] = limit
        elif entry is not None:
            if None in named:
                raise InputError(f"{flag} has two limits for all assets. Write ASSET=LIMIT.")
            named[None] = entry
    limits = np.full(len(assets), rate(name, named.pop(None, default), 1))
    limits[places_of(list(named), assets, flag)] = [rate(name, each, 1) for each in named.values()]
    check_range(name, float(limits[np.abs(limits).argmax()]), -1, 1)
    return limits
