"""weighup recommend"""

import sys
from typing import Annotated

from typer import Argument, Option

from weighup.cli.options import Dates, Decimal, Out, Sheet


def recommend(
    ratings: Annotated[
        str, Argument(metavar="RATINGS", help="A table with a row for each rating or purchase.")
    ],
    user: Annotated[str, Option(metavar="COL", help="The column that says who.")],
    item: Annotated[str, Option(metavar="COL", help="The column that says what.")],
    rating: Annotated[
        str | None, Option(metavar="COL", help="The ratings. [default: each row is a purchase]")
    ] = None,
    quantity: Annotated[
        str | None,
        Option(metavar="COL", help="How much, or none. Below 0 is a return. [default: found]"),
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="When each row was, or none. [default: found]")
    ] = None,
    as_rating: Annotated[
        bool,
        Option("--as-rating", help="The ratings are ratings, though they look like quantities."),
    ] = False,
    again: Annotated[
        bool, Option("--again", help="Also offer what a user has bought before.")
    ] = False,
    exclude: Annotated[
        str | None, Option(metavar="FILE", help="Items not to offer, or users and their items.")
    ] = None,
    worth: Annotated[
        str | None, Option(metavar="FILE", help="Items and what each earns, to rank by money.")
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
    dates: Dates = None,
) -> None:
    """Give each user the best items that they have not seen."""
    from weighup.cli import output, printing
    from weighup.tasks.recommend import RecommendOptions, recommend

    output.check_destinations(out, None, ratings, users, items, exclude, worth)
    options = RecommendOptions(
        user=user,
        item=item,
        rating=rating,
        quantity=quantity,
        time=time,
        as_rating=as_rating,
        again=again,
        top=top,
        users=users,
        items=items,
        exclude=exclude,
        worth=worth,
    )
    table, lines = recommend(ratings, options, sheet=sheet, decimal=decimal, dates=dates)
    output.deliver(table, out)
    printing.say(lines, sys.stderr)
