"""weighup recommend"""

import sys
from typing import Annotated

from typer import Argument, Option

from weighup.cli.options import Decimal, Out, Sheet


def recommend(
    ratings: Annotated[
        str, Argument(metavar="RATINGS", help="A table with a row for each rating or like.")
    ],
    user: Annotated[str, Option(metavar="COL", help="The column that says who.")],
    item: Annotated[str, Option(metavar="COL", help="The column that says what.")],
    rating: Annotated[
        str | None, Option(metavar="COL", help="The ratings. [default: each row is a like]")
    ] = None,
    top: Annotated[int, Option(metavar="N", help="How many items for each user.")] = 10,
    users: Annotated[
        str | None, Option(metavar="FILE", help="What is known of the users, names first.")
    ] = None,
    items: Annotated[
        str | None, Option(metavar="FILE", help="What is known of the items, names first.")
    ] = None,
    out: Out = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Give each user the best items that they have not seen."""
    from weighup.cli import output, printing
    from weighup.tasks.recommend import recommend

    output.check_destinations(out, None, ratings, users, items)
    table, lines = recommend(
        ratings, user, item, rating, top, users, items, sheet=sheet, decimal=decimal
    )
    output.deliver(table, out)
    printing.say(lines, sys.stderr)
