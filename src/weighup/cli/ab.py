"""weighup ab"""

import re
from typing import Annotated, Any

from typer import Argument, Option

from weighup.cli.options import Dates, Decimal, Json, Sheet, Sql
from weighup.errors import InputError

_COUNT = r"\s*(\d{1,15}|\d{1,3}(?:[,_ ]\d{3}){1,4})\s*"
_NUMBER = r"\s*(\d+\.?\d*|\.\d+)\s*"

_MONEY = "Money, and whether to go on testing"
_COUNTS = "From counts"
_TABLE = "From a table"
_OTHERS = "The table's other columns, which narrow the intervals"


def ab(
    results: Annotated[
        list[str],
        Argument(
            metavar="FILE | NAME=SUCCESSES/TRIALS...",
            help="A table with a row for each case, or the counts of two options or more.",
        ),
    ],
    json: Json = False,
    action: Annotated[
        str | None,
        Option(
            metavar="COL", help="The column that holds each case's variant.", rich_help_panel=_TABLE
        ),
    ] = None,
    target: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="The outcome: yes or no, a count or an amount.",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    control: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The variant to measure the others against.",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    split: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=SHARE",
            help="A variant's planned share. Repeatable. [default: even]",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    success: Annotated[
        str | None,
        Option(
            metavar="VALUE",
            help="The outcome to count, if the target holds names.",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    missing: Annotated[
        str | None,
        Option(metavar="zero|unknown", help="What a blank outcome means.", rich_help_panel=_TABLE),
    ] = None,
    group: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="Whose each row is, or none. [default: looked for]",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    drop: Annotated[
        list[str] | None,
        Option(
            metavar="COL",
            help="A column that the variant may have changed. Repeatable.",
            rich_help_panel=_OTHERS,
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="COL",
            help="A column that was known before the variant. Repeatable.",
            rich_help_panel=_OTHERS,
        ),
    ] = None,
    value: Annotated[
        float | None,
        Option(
            metavar="MONEY",
            help="What a success or a unit is worth. Negative if it is bad.",
            rich_help_panel=_MONEY,
        ),
    ] = None,
    horizon: Annotated[
        int | None,
        Option(
            metavar="N", help="How many cases the choice will apply to.", rich_help_panel=_MONEY
        ),
    ] = None,
    trial_cost: Annotated[
        float,
        Option(
            metavar="MONEY", help="The extra cost of each further trial.", rich_help_panel=_MONEY
        ),
    ] = 0.0,
    prior: Annotated[
        str | None,
        Option(metavar="A,B", help="A beta prior. 1,1 is flat.", rich_help_panel=_COUNTS),
    ] = None,
    query: Sql = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Say which variant to adopt, and whether more trials would pay."""
    from weighup.cli import printing

    if trial_cost and value is None:
        raise InputError("--trial-cost is in money, so say what a success is worth with --value.")
    of_table: dict[str, Any] = {
        "control": control,
        "split": _shares(split) if split else None,
        "success": success,
        "missing": missing,
        "group": group,
        "drop": drop or (),
        "keep": keep or (),
        "sheet": sheet,
        "decimal": decimal,
        "dates": dates,
    }
    result: Any
    if action is None and target is None and not query and not any(of_table.values()):
        from weighup.assessment.experiment_wording import of_comparison
        from weighup.assessment.experiments import compare_options

        worth = 1.0 if value is None else value
        result = compare_options(_counts(results), worth, horizon, trial_cost, _prior(prior))
        lines = of_comparison(result, in_money=value is not None)
    else:
        import weighup as wu
        from weighup.cli import output

        if action is None or target is None or len(results) > 1 or prior:
            raise InputError(
                "Give one table with both --action and --target, or else counts such as "
                "old=40/100 new=50/100. --prior is for counts, and the options that name columns "
                "or variants are for a table."
            )
        data = output.source(results[0], query)
        result = wu.ab(
            data, action, target, value=value, horizon=horizon, trial_cost=trial_cost, **of_table
        )
        lines = result.sentences()
    if json:
        printing.print_json(result)
    else:
        printing.say(lines)


def _counts(results: list[str]) -> dict[str, tuple[int, int]]:
    counts: dict[str, tuple[int, int]] = {}
    for given in results:
        if not (parts := re.fullmatch(f"(.+)={_COUNT}/{_COUNT}", given)):
            raise InputError(
                f"Cannot read {given!r}. Write a name, successes and trials, like new=50/100. If "
                "it is a table, name its columns with --action and --target."
            )
        name = parts[1].strip()
        successes, trials = (int(re.sub(r"\D", "", parts[k])) for k in (2, 3))
        if name in counts or successes > trials:
            raise InputError(
                f"{given!r} repeats a name, or has more successes than trials. Correct it."
            )
        counts[name] = successes, trials
    return counts


def _shares(split: list[str]) -> dict[str, float]:
    shares = {}
    for given in split:
        if not (parts := re.fullmatch(f"(.+)={_NUMBER}%?", given)):
            raise InputError(f"Cannot read --split {given!r}. Write --split old=90 --split new=10.")
        shares[parts[1].strip()] = float(parts[2])
    return shares


def _prior(given: str | None) -> tuple[float, float] | None:
    if given is None:
        return None
    if not (parts := re.fullmatch(f"{_NUMBER},{_NUMBER}", given)):
        raise InputError(f"Cannot read --prior {given!r}. Write two numbers, like 1,1.")
    return float(parts[1]), float(parts[2])
