"""weighup ab"""

import re
from typing import Annotated

from typer import Argument, Option

from weighup.cli.options import Json
from weighup.errors import InputError

_COUNT = r"\s*(\d{1,15}|\d{1,3}(?:[,_ ]\d{3}){1,4})\s*"


def ab(
    results: Annotated[
        list[str], Argument(metavar="NAME=SUCCESSES/TRIALS...", help="Two options or more.")
    ],
    value: Annotated[
        float | None,
        Option(metavar="MONEY", help="What a success is worth. Negative if it is a bad thing."),
    ] = None,
    horizon: Annotated[
        int | None, Option(metavar="N", help="How many cases the choice will apply to.")
    ] = None,
    trial_cost: Annotated[
        float, Option(metavar="MONEY", help="The extra cost of each further trial.")
    ] = 0.0,
    json: Json = False,
) -> None:
    """Say which variant to adopt, and whether more trials would pay."""
    from weighup.assessment.experiment_wording import of_comparison
    from weighup.assessment.experiments import compare_options
    from weighup.cli import printing

    counts: dict[str, tuple[int, int]] = {}
    for given in results:
        if not (parts := re.fullmatch(f"(.+)={_COUNT}/{_COUNT}", given)):
            raise InputError(
                f"Cannot read {given!r}. Write a name, successes and trials, like new=50/100."
            )
        name = parts[1].strip()
        successes, trials = (int(re.sub(r"\D", "", parts[k])) for k in (2, 3))
        if name in counts or successes > trials:
            raise InputError(
                f"{given!r} repeats a name, or has more successes than trials. Correct it."
            )
        counts[name] = successes, trials
    if trial_cost and value is None:
        raise InputError("--trial-cost is in money, so say what a success is worth with --value.")
    comparison = compare_options(counts, 1.0 if value is None else value, horizon, trial_cost)
    if json:
        printing.print_json(comparison)
    else:
        printing.say(of_comparison(comparison, in_money=value is not None))
