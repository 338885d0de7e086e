"""What was noticed in the prices, in words."""

import numpy as np
import polars as pl

from weighup.tasks.trading import market as kinds
from weighup.tasks.trading.market import Market
from weighup.tasks.trading.quotes import Quotes
from weighup.wording import counted

#: Each event's name, and what was done about it. The gravest come first.
_WORDS = {
    kinds.JUMP: ("unconfirmed jump", "Not traded or revalued until another price confirms it"),
    kinds.SPLIT: ("split", "Taken for splits, and not for returns"),
    kinds.REAL_MOVE: ("large move", "Taken for real moves (adjust the prices if they were splits)"),
    kinds.BAD_TICK: ("bad tick", "Ignored as bad ticks, since the next price was back"),
    kinds.WRITTEN_OFF: ("written off", "Written off, as the price stayed at 0"),
    kinds.SOLD_OFF: (
        "delisted",
        "Sold at the last price after a month without a new one, which flatters a failure",
    ),
    kinds.NOT_POSITIVE: ("zero or negative", "Prices of zero or less, taken as missing"),
    kinds.STALE: ("stale", "Not traded while the price stood still"),
    kinds.GAP: ("gap", "Not traded while the price was missing"),
}
_NAMED = 4


def event_table(quotes: Quotes, market: Market) -> pl.DataFrame:
    """A row for each event, or run of like ones: its `time`, `asset`, `event` and `detail`."""
    events = market.events
    starts = events != 0
    starts[1:] &= events[1:] != events[:-1]
    rows, assets = np.nonzero(starts)
    codes, ratios = events[rows, assets], market.ratios[rows, assets]
    details = pl.Series([None] * len(rows), dtype=pl.String)
    if len(sized := np.flatnonzero(ratios)):
        details.scatter(sized, [_detail(codes[place], ratios[place]) for place in sized])
    names = {code: name for code, (name, _) in _WORDS.items()}
    return pl.DataFrame(
        {
            "time": quotes.times.gather(rows),
            "asset": pl.Series(quotes.assets).gather(assets),
            "event": pl.Series(codes).replace_strict(names, return_dtype=pl.String),
            "detail": details,
        },
        schema_overrides={"event": pl.String},
    )


def _detail(code: int, ratio: float) -> str:
    if code != kinds.SPLIT:
        return f"{ratio - 1:+,.0%}"
    if ratio > 1:
        return "3 for 2" if ratio < 2 else f"{ratio:.0f} for 1"
    return f"1 for {1 / ratio:.0f}"


def split_caution(events: pl.DataFrame) -> list[str]:
    """It stands beside the verdict, since a crash that is taken for a split is a loss left out."""
    return [
        f"{sentence} If any was a real move, every figure here leaves it out: give prices that "
        "are adjusted for splits, and --adjusted."
        for sentence in _sentence_on(events, kinds.SPLIT)
    ]


def event_sentences(events: pl.DataFrame) -> list[str]:
    """A sentence for each kind of event but splits."""
    return [line for kind in _WORDS if kind != kinds.SPLIT for line in _sentence_on(events, kind)]


def _sentence_on(events: pl.DataFrame, kind: int) -> list[str]:
    """It names the latest few events of a kind. There is none if they never happened."""
    name, action = _WORDS[kind]
    found = events.filter(pl.col("event") == name)
    named = [
        f"{asset} on {time_text(time)}" + (f" ({detail})" if detail else "")
        for time, asset, _, detail in found.tail(_NAMED).rows()
    ]
    if len(found) > _NAMED:
        named[-1] += f", and {counted(len(found) - _NAMED, 'earlier one')}"
    return [f"{action}: {', '.join(named)}."] if named else []


def time_text(time: object) -> str:
    return f"{time:.7g}" if isinstance(time, float) else str(time).removesuffix(" 00:00:00")


def asset_notes(market: Market, is_tradable: np.ndarray) -> list[str | None]:
    """Why each asset cannot be traded on the last row, if it cannot."""
    reasons = {
        kinds.JUMP: "Its last price jumped, and is not yet confirmed.",
        kinds.STALE: "Its price has stopped moving.",
    }
    notes: list[str | None] = []
    for state, event, can in zip(market.states[-1], market.events[-1], is_tradable, strict=True):
        if can:
            notes.append(None)
        elif state == kinds.HALTED:
            notes.append(reasons.get(event, "It has no price on the last row."))
        elif state == kinds.DELISTED:
            notes.append("It has had no new price for over a month.")
        else:
            notes.append("It has too few changing prices to be judged.")
    return notes
