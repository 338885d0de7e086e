"""Choosing the target column's outcome type among those in the catalog, and learning it."""

from weighup import catalog
from weighup.data.table import Table
from weighup.decisions.costs import Costs
from weighup.errors import InputError, listing
from weighup.outcomes.base import FollowUp, Outcome
from weighup.outcomes.numeric import distinct_numbers


def learn_outcome(
    table: Table,
    name: str,
    costs: Costs | None,
    kind: str | None,
    order: list[str],
    has_exposure: bool,
    follow_up: FollowUp | None = None,
) -> Outcome:
    """`kind`, `order` and `follow_up` are the user's, if they gave any."""
    if kind is not None and kind not in catalog.OUTCOMES:
        raise InputError(
            f"The outcome cannot be {kind!r}. Choose one of {listing(catalog.OUTCOMES)}."
        )
    if follow_up:
        kind = kind or "time"
    if has_exposure:
        kind = kind or "count"
        if not catalog.OUTCOMES[kind].takes_exposure:
            raise InputError("--exposure is for a count. Leave out --outcome, or make it count.")
    if order:
        kind = kind or "ordered"
        if not catalog.OUTCOMES[kind].takes_order:
            raise InputError(
                "--order is for an ordered outcome. Leave out --outcome, or make it ordered."
            )
    if table.kind(name) == "empty":
        raise InputError(
            f"{table.name}, column {name!r} is empty. Give past cases whose outcome is known."
        )
    outcome_type = catalog.OUTCOMES[kind or _default_kind(table, name, costs)]
    if follow_up:
        return outcome_type.learn_over_time(table, name, follow_up)
    return outcome_type.learn(table, name, costs.outcomes if costs else [], order)


def _default_kind(table: Table, name: str, costs: Costs | None) -> str:
    if costs and costs.quantity:
        return "number"
    if table.kind(name) != "number" or (costs and costs.outcomes):
        return "class"
    return "class" if distinct_numbers(table, name) <= 2 else "number"
