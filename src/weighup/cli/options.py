"""Arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

# The groups in which a command's help lists its options. Any other is under "Options".
READING = "Reading the table"
LARGE = "Large tables"
LOGS = "Logs, other tables and late outcomes"
EVENTS = "Time to an event"

Model = Annotated[str, Argument(metavar="MODEL", help="A model file from 'weighup fit'.")]
Data = Annotated[
    str,
    Argument(
        metavar="DATA", help="CSV, Parquet, Excel or JSON Lines: a file, folder, pattern or -."
    ),
]
NewCosts = Annotated[
    str | None, Option(metavar="FILE", help="A costs file to use in place of the model's own.")
]
Out = Annotated[
    str | None,
    Option(
        metavar="FILE", help="A .csv, .tsv, .parquet or .jsonl file. [default: standard output]"
    ),
]
ReasonCodes = Annotated[
    str | None, Option(metavar="FILE", help="Your own code and wording for each column's reason.")
]
OutTable = Annotated[
    str | None,
    Option(metavar="NAME", help="Write this table. --out is then a database's URL or SQLite file."),
]
IfExists = Annotated[
    str, Option(metavar="WAY", help="If that table is there already: fail, append or replace.")
]
Within = Annotated[
    str | None,
    Option(
        metavar="SPAN",
        help="For time to an event, the horizon of the chances: 12, or 1y.",
        rich_help_panel=EVENTS,
    ),
]
Elapsed = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="For time to an event, how long each case has run.",
        rich_help_panel=EVENTS,
    ),
]
AllowShift = Annotated[
    bool, Option("--allow-shift", help="Go on even if the cases look unlike the training data.")
]
Json = Annotated[bool, Option("--json", help="Print the results as JSON, for scripts.")]
Sheet = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The sheet to read, if a workbook has several.",
        rich_help_panel=READING,
    ),
]
Decimal = Annotated[
    str | None,
    Option(
        metavar="MARK",
        help="The decimal mark, . or , if the file leaves it open.",
        rich_help_panel=READING,
    ),
]
Dates = Annotated[
    str | None,
    Option(
        metavar="ORDER", help="dmy or mdy, if the file leaves it open.", rich_help_panel=READING
    ),
]
Report = Annotated[str | None, Option(metavar="FILE", help="Also write a report, an HTML page.")]
Drop = Annotated[list[str] | None, Option(metavar="COL", help="Ignore a column. Repeatable.")]
Sql = Annotated[
    str | None,
    Option(
        metavar="SQL",
        help="Read these rows. DATA is then a database's URL or an SQLite file.",
        rich_help_panel=READING,
    ),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.", rich_help_panel=LARGE)
]
SampleRows = Annotated[
    int | None,
    Option(
        metavar="N",
        help="The most rows to hold. [default: as memory allows, to 2,000,000]",
        rich_help_panel=LARGE,
    ),
]
AllowSeen = Annotated[
    bool, Option("--allow-seen", help="Go on even if the model seems to have learned these rows.")
]
Past = Annotated[
    str | None,
    Option(
        metavar="TABLE", help="The earlier rows, if the fit had --history.", rich_help_panel=LOGS
    ),
]
Joins = Annotated[
    list[str] | None,
    Option(
        metavar='"TABLE on KEY [at TIME]"',
        help="Describe each case by another table's matching rows; with at, the earlier ones. "
        "Repeatable, and given again in the fit's order.",
        rich_help_panel=LOGS,
    ),
]
AsOf = Annotated[
    str | None,
    Option(
        metavar="TIME",
        help="When the outcomes were recorded. [default: at the last row]",
        rich_help_panel=LOGS,
    ),
]
