"""weighup links"""

import sys
from typing import Annotated

from typer import Argument, Option

from weighup.cli.options import Dates, Decimal, Out, Sheet


def links(
    edges: Annotated[
        str, Argument(metavar="EDGES", help="A row for each known tie, with its two nodes first.")
    ],
    nodes: Annotated[
        str | None, Option(metavar="FILE", help="What is known of the nodes, names first.")
    ] = None,
    top: Annotated[
        int | None,
        Option(metavar="N", help="How many pairs. [default: 100, or with costs all that pay]"),
    ] = None,
    costs: Annotated[
        str | None, Option(metavar="FILE", help="What an experiment costs, and a find is worth.")
    ] = None,
    unknown_share: Annotated[
        float | None,
        Option(metavar="SHARE", help="The share of all ties that is unknown. [default: up to 0.1]"),
    ] = None,
    two_sided: Annotated[
        bool | None,
        Option(
            "--two-sided/--one-sided",
            help="Whether the ends are different kinds of thing. [default: if no name is at both]",
            show_default=False,
        ),
    ] = None,
    end: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column that names a tie's node. Give it twice."),
    ] = None,
    out: Out = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Find the likeliest unknown ties of a graph, and which to test."""
    from weighup.cli import output, printing
    from weighup.data.read import open_table
    from weighup.errors import check_range
    from weighup.link_prediction.estimator import LinkPredictor
    from weighup.link_prediction.proposals import MOST_LISTED, checked_costs

    output.check_destinations(out, None, edges, nodes, costs)
    if top is not None:
        check_range("--top", top, 1, MOST_LISTED, whole=True)
    checked = None if costs is None else checked_costs(costs)
    described = None if nodes is None else open_table(nodes, decimal=decimal, dates=dates)
    model = LinkPredictor(unknown_share=unknown_share, two_sided=two_sided)
    model.fit(edges, nodes=described, end=end, sheet=sheet, decimal=decimal, dates=dates)
    proposals = model.top(top, costs=checked, nodes=described)
    output.deliver(proposals.table, out)
    printing.say(model.sentences() + proposals.sentences(), sys.stderr)
