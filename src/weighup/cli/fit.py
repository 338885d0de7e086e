"""weighup fit"""

from collections.abc import Iterable
from typing import Annotated

from typer import Option

from weighup import catalog
from weighup.cli.options import (
    EVENTS,
    LOGS,
    AsOf,
    Data,
    Dates,
    Decimal,
    Joins,
    Json,
    Report,
    SampleRows,
    Scheduler,
    Sheet,
    Sql,
    Within,
)
from weighup.errors import InputError

Column = str | None
Columns = list[str] | None

_INPUTS = "The columns to learn from"
_OUTCOME = "The outcome"
_ROWS = "The rows, and how they are tested"
_MODEL = "The model"
_ACTIONS = "An action that changes the outcome"


def _either(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}"


def fit(
    data: Data,
    target: Annotated[str, Option(metavar="COL", help="The column that holds the outcome.")],
    out: Annotated[str, Option(metavar="MODEL", help="The model file to write.")],
    costs: Annotated[
        str | None, Option(metavar="FILE", help="What each action costs, in TOML.")
    ] = None,
    report: Report = None,
    json: Json = False,
    drop: Annotated[
        Columns,
        Option(
            metavar="COL",
            help="Ignore a column. Repeatable, as are all these.",
            rich_help_panel=_INPUTS,
        ),
    ] = None,
    keep: Annotated[
        Columns,
        Option(
            metavar="COL",
            help="Use a column as it is, though the guards would not.",
            rich_help_panel=_INPUTS,
        ),
    ] = None,
    protect: Annotated[
        Columns,
        Option(
            metavar="COL",
            help="Keep it out of the model, and report results by it.",
            rich_help_panel=_INPUTS,
        ),
    ] = None,
    kind: Annotated[
        Columns,
        Option(
            "--as",
            metavar="COL=KIND",
            help=f"What a column holds: {_either(catalog.COLUMNS)}.",
            rich_help_panel=_INPUTS,
        ),
    ] = None,
    encoder: Annotated[
        Columns,
        Option(
            metavar="COL=NAME",
            help="Another pretrained encoder for a column: a name on the hub, a folder, or none.",
            rich_help_panel=_INPUTS,
        ),
    ] = None,
    outcome: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help=f"{_either(catalog.OUTCOMES)}. [default: told from the data]",
            rich_help_panel=_OUTCOME,
        ),
    ] = None,
    order: Annotated[
        str | None,
        Option(
            metavar="LOW,...,HIGH",
            help="The order of ordered outcomes. [default: that of the costs]",
            rich_help_panel=_OUTCOME,
        ),
    ] = None,
    exposure: Annotated[
        Column,
        Option(
            metavar="COL",
            help="What a count is in proportion to, such as years insured.",
            rich_help_panel=_OUTCOME,
        ),
    ] = None,
    rate: Annotated[
        Columns,
        Option(
            metavar="OUTCOME=SHARE",
            help="An outcome's share in real life, like fraud=0.5%.",
            rich_help_panel=_OUTCOME,
        ),
    ] = None,
    time: Annotated[
        Column,
        Option(
            metavar="COL",
            help="When each case was, or none. The test is on later cases. [default: found]",
            rich_help_panel=_ROWS,
        ),
    ] = None,
    group: Annotated[
        Column,
        Option(
            metavar="COL",
            help="Whose each case is, or none. The test is on new ones. [default: found]",
            rich_help_panel=_ROWS,
        ),
    ] = None,
    weight: Annotated[
        Column,
        Option(metavar="COL", help="How many cases each row stands for.", rich_help_panel=_ROWS),
    ] = None,
    among: Annotated[
        Column,
        Option(
            metavar="COL",
            help="Rows with one value of it compete, and are ranked.",
            rich_help_panel=_ROWS,
        ),
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", help="Fixes how the cases are divided.", rich_help_panel=_ROWS)
    ] = 0,
    action: Annotated[
        Column,
        Option(
            metavar="COL",
            help="What was done to each past case, if that changes the outcome.",
            rich_help_panel=_ACTIONS,
        ),
    ] = None,
    propensity: Annotated[
        Column,
        Option(
            metavar="COL",
            help="Each case's known chance of the action that it got.",
            rich_help_panel=_ACTIONS,
        ),
    ] = None,
    history: Annotated[
        Columns,
        Option(
            metavar="COL",
            help="Describe each case by the earlier rows with its COL. Repeatable.",
            rich_help_panel=LOGS,
        ),
    ] = None,
    join: Joins = None,
    known_after: Annotated[
        str | None,
        Option(
            metavar="SPAN",
            help="How long an outcome takes to be known: 36h, 7d, 6mo, or periods.",
            rich_help_panel=LOGS,
        ),
    ] = None,
    as_of: AsOf = None,
    duration: Annotated[
        Column,
        Option(
            metavar="COL",
            help="How long each case was watched, if endings take time.",
            rich_help_panel=EVENTS,
        ),
    ] = None,
    ongoing: Annotated[
        Columns,
        Option(
            metavar="VALUE",
            help="The target's value for a case still running. Repeatable.",
            rich_help_panel=EVENTS,
        ),
    ] = None,
    within: Within = None,
    entry: Annotated[
        Column,
        Option(
            metavar="COL",
            help="How long each case had run before it was watched.",
            rich_help_panel=EVENTS,
        ),
    ] = None,
    model: Annotated[
        str, Option(metavar="KIND", help=f"{_either(catalog.MODELS)}.", rich_help_panel=_MODEL)
    ] = "best",
    increasing: Annotated[
        Columns,
        Option(
            metavar="COL",
            help="A number, or the chance of the outcome in focus, may only rise with it. The "
            "focus is yes, true or 1; of ordered outcomes the highest; else the rarer.",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    decreasing: Annotated[
        Columns,
        Option(metavar="COL", help="It may only fall with this column.", rich_help_panel=_MODEL),
    ] = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
    query: Sql = None,
    sample_rows: SampleRows = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn from past cases, and say what that would save."""
    import weighup as wu
    from weighup.advisor import sentences
    from weighup.cli import output, printing
    from weighup.data.files import check_destination

    check_destination(out, data, costs)
    if report:
        check_destination(report, data, costs, out)
    advisor = wu.fit(
        output.source(data, query),
        target,
        costs,
        action=action,
        propensity=propensity,
        model=model,
        outcome=outcome,
        order=order,
        exposure=exposure,
        duration=duration,
        ongoing=ongoing,
        within=within,
        entry=entry,
        drop=drop,
        keep=keep,
        increasing=increasing,
        decreasing=decreasing,
        protect=protect,
        weight=weight,
        group=group,
        time=time,
        history=history or (),
        join=join,
        known_after=known_after,
        as_of=as_of,
        among=among,
        rates=_pairs(rate, "--rate fraud=0.5%"),
        kinds=_pairs(kind, "--as notes=text"),
        encoders=_pairs(encoder, "--encoder notes=none"),
        sample_rows=sample_rows,
        scheduler=scheduler,
        seed=seed,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
    )
    wu.save(advisor, out)
    if report:
        wu.report(advisor, report)
    if json:
        printing.print_json(
            advisor.summary, beats_constant=advisor.summary.assessment.beats_constant
        )
    else:
        printing.say(
            [
                *sentences.of_fit(advisor.summary),
                f"Wrote {out}{f' and {report}' if report else ''}.",
            ]
        )


def _pairs(given: Columns, example: str) -> dict[str, str]:
    if any("=" not in each for each in given or ()):
        raise InputError(f"Write {example.split()[0]} with an equals sign, like this: {example}")
    return dict(each.rsplit("=", 1) for each in given or ())
