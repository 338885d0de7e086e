"""weighup forecast"""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from weighup.cli.options import Data, Dates, Decimal, Out, Report, Scheduler, Sheet, Sql
from weighup.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from weighup.tasks.forecasting.forecast import Forecaster


_PERIODS = "From rows to periods"
_CAUSES = "What moves the series"
_ORDERS = "Orders"
_SAVING = "Saving and updating"


def _column(text: str, group: str | None = None) -> Any:
    return Option(metavar="COL", help=text, rich_help_panel=group)


def forecast(
    data: Data,
    target: Annotated[str | None, _column("The column to forecast.")] = None,
    time: Annotated[str | None, _column("The column of dates, or of period numbers.")] = None,
    horizon: Annotated[int | None, Option(metavar="N", help="How many open periods ahead.")] = None,
    costs: Annotated[
        str | None, Option(metavar="FILE", help="Costs, to get a quantity or an action.")
    ] = None,
    by: Annotated[list[str] | None, _column("One series for each value. Repeatable.")] = None,
    every: Annotated[
        str | None,
        Option(
            metavar="PERIOD",
            help="Add up each hour, day, week, month, quarter or year.",
            rich_help_panel=_PERIODS,
        ),
    ] = None,
    week_starts: Annotated[
        str | None,
        Option(
            metavar="DAY",
            help="Those weeks' first day. [default: monday]",
            rich_help_panel=_PERIODS,
        ),
    ] = None,
    missing: Annotated[
        str | None,
        Option(
            metavar="zero|unknown",
            help="What a period without a row means.",
            rich_help_panel=_PERIODS,
        ),
    ] = None,
    season: Annotated[
        list[float] | None,
        Option(
            metavar="N",
            help="A cycle to try, in periods. [default: from the dates]",
            rich_help_panel=_CAUSES,
        ),
    ] = None,
    regressor: Annotated[
        list[str] | None, _column("A column that is known ahead, such as a price.", _CAUSES)
    ] = None,
    holidays: Annotated[
        str | None,
        Option(
            metavar="COUNTRY", help="Public holidays, such as US or DE-BY.", rich_help_panel=_CAUSES
        ),
    ] = None,
    zone: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The times' zone, such as Europe/Berlin.", rich_help_panel=_PERIODS
        ),
    ] = None,
    lead_time: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Give one order for each series, which arrives in N periods.",
            rich_help_panel=_ORDERS,
        ),
    ] = None,
    stock: Annotated[str | None, _column("The stock in hand and on order.", _ORDERS)] = None,
    pack: Annotated[
        str | None,
        Option(metavar="N|COL", help="Order whole packs of this size.", rich_help_panel=_ORDERS),
    ] = None,
    lost_sales: Annotated[
        bool,
        Option(
            "--lost-sales",
            help="Demand does not wait for an order to arrive.",
            rich_help_panel=_ORDERS,
        ),
    ] = False,
    join: Annotated[
        list[str] | None,
        Option(
            metavar='"TABLE [on KEY]"',
            help="A list by item that has the stock, the packs or the costs' columns. Repeatable.",
            rich_help_panel=_ORDERS,
        ),
    ] = None,
    current: Annotated[str | None, _column("Your own past plan, to compare with.", _ORDERS)] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="A saved forecaster, to which DATA adds the new rows.",
            rich_help_panel=_SAVING,
        ),
    ] = None,
    save: Annotated[
        str | None,
        Option(
            metavar="FILE", help="Save the forecaster, with all its rows.", rich_help_panel=_SAVING
        ),
    ] = None,
    totals: Annotated[
        str | None, Option(metavar="FILE", help="Also write the totals by each --by column.")
    ] = None,
    out: Out = None,
    report: Report = None,
    query: Sql = None,
    scheduler: Scheduler = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Forecast one series or many, and with costs say how much to order."""
    import weighup as wu
    from weighup.cli import output, printing
    from weighup.data.files import check_destination, locked
    from weighup.history.join import OtherTables

    inputs = [data, costs, *OtherTables(join=join).tables]
    output.check_destinations(out, report, *inputs, model)
    if totals:
        output.check_destinations(totals, None, *inputs, model, out, report)
    if save:
        check_destination(save, *filter(None, (*inputs, out, report, totals)))
    source = output.source(data, query)
    reading: dict[str, Any] = {
        "scheduler": scheduler,
        "sheet": sheet,
        "decimal": decimal,
        "dates": dates,
    }
    settings: dict[str, Any] = {
        "by": by,
        "every": every,
        "week_starts": week_starts and week_starts.lower(),
        "missing": missing,
        "season": season or None,
        "regressors": regressor,
        "holidays": holidays,
        "zone": zone,
        "lead_time": lead_time,
        "stock": stock,
        "pack": _number_or_name(pack),
        "lost_sales": lost_sales,
        "current": current,
    }

    def say_waiting() -> None:
        printing.say([f"Waiting for another update of {save} to finish."], sys.stderr)

    # The forecaster is loaded under the lock, so that a second update starts from the first's.
    with locked(save, say_waiting) if save else nullcontext():
        if model is not None:
            forecaster = _load(model, settings | {"target": target, "time": time})
            found = forecaster.update(source, join=join, **reading).forecast(horizon, costs)
        elif target is None or time is None or horizon is None:
            needed = {"--target": target, "--time": time, "--horizon": horizon}
            absent = " and ".join(flag for flag, given in needed.items() if given is None)
            raise InputError(f"Give {absent}, or else a saved --model.")
        else:
            found = wu.forecast(
                source, target, time, horizon, costs, join=join, **settings, **reading
            )
        all_totals = found.all_totals() if totals else None
        if save:
            wu.save(found.forecaster, save)
    if report:
        wu.report(found, report)
    if all_totals is not None:
        output.deliver(_as_written(all_totals, totals), totals)
    output.deliver(_as_written(found.table, out), out)
    printing.say(found.sentences(), sys.stderr)


def _as_written(table: "pl.DataFrame", out: object) -> "pl.DataFrame":
    """For a text file, which people read: whole units without ".0", and no rounding errors."""
    import polars as pl

    if out not in (None, "-") and not str(out).lower().endswith((".csv", ".tsv")):
        return table
    for name in ("action", "expected_cost", "mean", "median", "low", "high", "stock"):
        if table.schema.get(name) == pl.Float64:
            column = table[name].round_sig_figs(12)
            is_whole = ((column % 1 == 0) & (column.abs() < 1e12)).all()
            table = table.with_columns(column.cast(pl.Int64) if is_whole else column)
    return table


def _number_or_name(given: str | None) -> float | str | None:
    return float(given) if given and given.replace(".", "", 1).isdecimal() else given


def _load(path: str, settings: dict[str, Any]) -> "Forecaster":
    """The saved forecaster. Any of these settings that was given must be its own."""
    import weighup as wu

    forecaster = wu.load(path)
    if not isinstance(forecaster, wu.Forecaster):
        raise InputError(f"{path} holds no forecaster. Make one with weighup forecast --save.")
    for name, given in settings.items():
        if given is not None and given is not False and given != getattr(forecaster.options, name):
            flag = "regressor" if name == "regressors" else name.replace("_", "-")
            raise InputError(
                f"{path} was saved with another --{flag}. Only --horizon and --costs can change. "
                "Leave it out, or forecast afresh from all the rows."
            )
    return forecaster
