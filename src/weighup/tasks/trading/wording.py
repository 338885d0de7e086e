"""The result of `trade`, in sentences. The verdict comes first."""

import numpy as np

from weighup.tasks.trading.events import split_caution, time_text
from weighup.tasks.trading.result import EQUAL, HOLD, OURS, Result
from weighup.tasks.trading.verdict import FEWEST_PERIODS, NEGLIGIBLE, Performance, verdict_of
from weighup.wording import counted

NAMES = {OURS: "weighup", EQUAL: "equal weights", HOLD: "buy-and-hold"}
CAUTION = (
    "If the table has only assets that survived, every return here is flattered. "
    "weighup places no orders."
)


def share(value: float, sign: str = "") -> str:
    digits = 2 if 0 < abs(value) < 0.001 else 1
    return f"{round(100 * value, digits) + 0.0:{sign},.{digits}f}%"


def _compared(rival: Performance, name: str) -> str:
    gain = rival.gain
    assert gain is not None
    outcome = verdict_of(rival)
    claim = f"{outcome} than {name}"
    if outcome == "worse":
        claim = f"no better than {name}, and in fact worse"
    elif outcome == "no better" and gain.low > NEGLIGIBLE:
        claim += f", but for their fees of {share(rival.fees)} a year"
    return (
        f"{claim}: {share(gain.value, '+')} a year at the same risk, after fees (90% interval "
        f"{share(gain.low, '+')} to {share(gain.high, '+')})"
    )


def verdict(found: Result) -> str:
    if found.gain is None:
        return (
            "There is no evidence that it does better than equal weights: a backtest needs "
            f"{FEWEST_PERIODS} periods, and these prices leave {len(found.periods)}."
        )
    return f"In the backtest it did {_compared(found.performance[EQUAL], NAMES[EQUAL])}."


def comparisons(found: Result) -> list[str]:
    if not found.performance:
        return []
    ours, equal, hold = (found.performance[name] for name in (OURS, EQUAL, HOLD))
    lines = [
        f"It did {_compared(hold, NAMES[HOLD])}.",
        f"It grew by {share(ours.growth)} a year with a volatility of {share(ours.volatility)}, "
        f"equal weights by {share(equal.growth)} with {share(equal.volatility)}, and buy-and-hold "
        f"by {share(hold.growth)} with {share(hold.volatility)}.",
    ]
    if abs(ours.volatility - equal.volatility) > 0.1 * equal.volatility:
        is_safer = ours.volatility < equal.volatility
        line = (
            f"It took {'less' if is_safer else 'more'} risk, which alone is not counted as a gain."
        )
        if is_safer and found.verdict == "better" and ours.growth < equal.growth:
            line = "It returned less than equal weights: its gain is from taking less risk."
        if is_safer and found.verdict == "better" and found.options.cash_rate is None:
            line += " Cash was taken to earn nothing, which favours low risk: give --cash-rate."
        lines.append(line)
    return lines


def subject(found: Result) -> str:
    options = found.options
    every = options.every
    if isinstance(every, int):
        every = "row" if every == 1 else f"{every} rows"
    cash = "no cash" if options.cash_rate is None else f"cash at {100 * options.cash_rate:g}%"
    return (
        f"{counted(len(found.assets), 'asset')} from {time_text(found.times[0])} to "
        f"{time_text(found.times[-1])}, at {found.periods_per_year:.4g} rows a year. It may trade "
        f"every {every}, with a fee of {100 * options.fee:g}%, a risk aversion of "
        f"{options.risk_aversion:g} and {cash}."
    )


def advice(found: Result) -> list[str]:
    change = found.target - found.holdings.weights
    bought, sold = change[change > 0].sum(), np.abs(change[change < 0]).sum()
    if bought + sold < 1e-9:
        line = "No trade would pay for its fee now, so keep what you hold."
    else:
        sizes = {"buy": bought, "sell": sold}
        trades = " and ".join(f"{verb} {share(size)}" for verb, size in sizes.items() if size)
        line = f"For the next period, {trades} of the portfolio."
    if found.cash:
        line += f" That leaves {share(found.cash)} in cash."
    lines = [f"{found.holdings.note} {line}"]
    for name, slope in found.signal_slopes.items():
        if slope:
            lines.append(
                f"The signal {name!r} is used: one standard deviation of it is worth {slope:+.3f} "
                "of one in the next return."
            )
        else:
            lines.append(f"The signal {name!r} has shown no worth beyond chance, and is not used.")
    return lines


def sentences(found: Result) -> list[str]:
    return [
        verdict(found),
        *split_caution(found.event_rows),
        *comparisons(found),
        subject(found),
        *found.notes,
        *advice(found),
        CAUTION,
    ]
