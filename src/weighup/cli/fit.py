"""weighup fit"""

from collections.abc import Iterable
from typing import Annotated

from typer import Option

from weighup import catalog
from weighup.cli.options import (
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
    action: Annotated[
        Column,
        Option(metavar="COL", help="What was done to each past case, if that changes the outcome."),
    ] = None,
    propensity: Annotated[
        Column,
        Option(metavar="COL", help="Each case's known chance of the action that it got."),
    ] = None,
    model: Annotated[str, Option(metavar="KIND", help=f"{_either(catalog.MODELS)}.")] = "best",
    outcome: Annotated[
        str | None,
        Option(metavar="KIND", help=f"{_either(catalog.OUTCOMES)}. [default: told from the data]"),
    ] = None,
    order: Annotated[
        str | None,
        Option(
            metavar="LOW,...,HIGH",
            help="The order of ordered outcomes. [default: that of the costs]",
        ),
    ] = None,
    exposure: Annotated[
        Column,
        Option(metavar="COL", help="What a count is in proportion to, such as years insured."),
    ] = None,
    duration: Annotated[
        Column, Option(metavar="COL", help="How long each case was watched, if endings take time.")
    ] = None,
    ongoing: Annotated[
        Columns,
        Option(metavar="VALUE", help="The target's value for a case still running. Repeatable."),
    ] = None,
    within: Within = None,
    entry: Annotated[
        Column, Option(metavar="COL", help="How long each case had run before it was watched.")
    ] = None,
    drop: Annotated[
        Columns, Option(metavar="COL", help="Ignore a column. Repeatable, as are the next four.")
    ] = None,
    keep: Annotated[
        Columns, Option(metavar="COL", help="Use a column as it is, though the guards would not.")
    ] = None,
    increasing: Annotated[
        Columns,
        Option(
            metavar="COL",
            help="A number, or the chance of the outcome in focus, may only rise with it. The "
            "focus is yes, true or 1; of ordered outcomes the highest; else the rarer.",
        ),
    ] = None,
    decreasing: Annotated[
        Columns, Option(metavar="COL", help="It may only fall with this column.")
    ] = None,
    protect: Annotated[
        Columns, Option(metavar="COL", help="Keep it out of the model, and report results by it.")
    ] = None,
    weight: Annotated[
        Column, Option(metavar="COL", help="How many cases each row stands for.")
    ] = None,
    group: Annotated[
        Column,
        Option(
            metavar="COL",
            help="Whose each case is, or none. The test is on new ones. [default: found]",
        ),
    ] = None,
    time: Annotated[
        Column,
        Option(
            metavar="COL",
            help="When each case was, or none. The test is on later cases. [default: found]",
        ),
    ] = None,
    history: Annotated[
        Columns,
        Option(
            metavar="COL", help="Describe each case by the earlier rows with its COL. Repeatable."
        ),
    ] = None,
    join: Joins = None,
    known_after: Annotated[
        str | None,
        Option(
            metavar="SPAN", help="How long an outcome takes to be known: 36h, 7d, 6mo, or periods."
        ),
    ] = None,
    as_of: AsOf = None,
    among: Annotated[
        Column, Option(metavar="COL", help="Rows with one value of it compete, and are ranked.")
    ] = None,
    rate: Annotated[
        Columns,
        Option(metavar="OUTCOME=SHARE", help="An outcome's share in real life, like fraud=0.5%."),
    ] = None,
    kind: Annotated[
        Columns,
        Option(
            "--as",
            metavar="COL=KIND",
            help=f"{_either(catalog.COLUMNS)}.",
        ),
    ] = None,
    encoder: Annotated[
        Columns,
        Option(
            metavar="COL=NAME",
            help="Another pretrained encoder for a column: a name on the hub, a folder, or none.",
        ),
    ] = None,
    report: Report = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes how the cases are divided.")] = 0,
    json: Json = False,
    sample_rows: SampleRows = None,
    scheduler: Scheduler = None,
    query: Sql = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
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
