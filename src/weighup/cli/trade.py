"""weighup trade"""

from typing import Annotated, Any

from typer import Argument, Option

from weighup.cli.options import Dates, Decimal, Drop, Json, Out, Report, Sheet, Sql


def _limit(text: str) -> Any:
    return Option(metavar="[ASSET=]SHARE", help=f"{text} Repeatable.")


def trade(
    prices: Annotated[
        str,
        Argument(
            metavar="PRICES", help="A column for each asset, or a row for each asset and date."
        ),
    ],
    time: Annotated[
        str | None, Option(metavar="COL", help="The column of dates, or of period numbers.")
    ] = None,
    fee: Annotated[
        str, Option(metavar="RATE", help="The cost of buying or selling: 0.001, 0.1% or 10bp.")
    ] = "0.1%",
    risk_aversion: Annotated[
        float, Option(metavar="G", help="Utility is the mean return less G × half its variance.")
    ] = 3.0,
    holdings: Annotated[
        str | None,
        Option(metavar="FILE", help="Each asset's weight, amount or shares now. [default: cash]"),
    ] = None,
    max_weight: Annotated[list[str] | None, _limit("The most to hold, such as 10%.")] = None,
    min_weight: Annotated[list[str] | None, _limit("The least to hold. Below 0 is short.")] = None,
    cash_rate: Annotated[
        str | None,
        Option(metavar="RATE", help="Allow cash, which earns this a year. [default: no cash]"),
    ] = None,
    every: Annotated[
        str,
        Option(metavar="PERIOD", help="Trade at most once in N rows, or a week, month or quarter."),
    ] = "1",
    signal: Annotated[
        list[str] | None,
        Option(metavar="COL|FILE", help="A signal, or momentum or reversal. Repeatable."),
    ] = None,
    signal_lag: Annotated[
        int, Option(metavar="N", help="How many rows after its date a signal is traded on.")
    ] = 1,
    asset: Annotated[
        str | None, Option(metavar="COL", help="A long table's column of assets.")
    ] = None,
    price: Annotated[
        str | None, Option(metavar="COL", help="A long table's column of prices.")
    ] = None,
    drop: Drop = None,
    returns: Annotated[
        bool, Option("--returns", help="The table has returns, in place of prices.")
    ] = False,
    adjusted: Annotated[
        bool, Option("--adjusted", help="The prices are adjusted, so no jump is a split.")
    ] = False,
    periods_per_year: Annotated[
        float | None, Option(metavar="N", help="The rows in a year. [default: from the dates]")
    ] = None,
    out: Out = None,
    backtest: Annotated[
        str | None, Option(metavar="FILE", help="Also write each past period's return.")
    ] = None,
    report: Report = None,
    json: Json = False,
    query: Sql = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Say what to hold next, and whether that rule beat equal weights. It places no orders."""
    import weighup as wu
    from weighup.cli import output, printing
    from weighup.errors import InputError

    inputs = (prices, holdings, *(signal or ()))
    output.check_destinations(out, report, *inputs)
    output.check_destinations(backtest, None, *inputs, out, report)
    if [out, backtest].count("-") + json > 1:
        raise InputError("Only one of --out, --backtest and --json can use standard output.")
    found = wu.trade(
        output.source(prices, query),
        time,
        fee,
        risk_aversion=risk_aversion,
        holdings=holdings,
        max_weight=max_weight,
        min_weight=min_weight,
        cash_rate=cash_rate,
        every=every,
        signal=signal,
        signal_lag=signal_lag,
        asset=asset,
        price=price,
        drop=drop,
        returns=returns,
        adjusted=adjusted,
        periods_per_year=periods_per_year,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
    )
    if report:
        wu.report(found, report)
    if json:
        printing.print_json(found.figures())
    elif out is None or "-" in (out, backtest):
        output.say_aside(found.sentences())
    else:
        printing.say(found.sentences())
    if backtest:
        output.deliver(found.periods, backtest)
    if out or not (json or backtest == "-"):
        output.deliver(found.trades, out)
