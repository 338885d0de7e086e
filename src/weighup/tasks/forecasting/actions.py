"""The result's table: each coming period's forecast and action, or each series' one order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weighup.dataset.result_tables import beside, choices
from weighup.decisions.decide import decide_cases, quantity_cost
from weighup.distributions.base import Numeric
from weighup.errors import InputError
from weighup.numerics.threads import row_blocks
from weighup.tasks.forecasting.budgets import Segments, divide
from weighup.tasks.forecasting.orders import Cover, Shop, Terms
from weighup.tasks.forecasting.panel import Panel
from weighup.tasks.forecasting.paths import Paths
from weighup.tasks.forecasting.stock import latest_stock
from weighup.wording import amount, counted

_MUCH_SMALLER = 0.1  # the share of an order that is worth a note


@dataclass(frozen=True, eq=False)
class Actions:
    """The `table` lacks its notes. Each row is of one of the `series`."""

    table: pl.DataFrame
    series: np.ndarray


def figures_of(belief: Numeric, is_whole: np.ndarray | bool = False) -> dict[str, np.ndarray]:
    quantiles = belief.quantiles(np.array([[0.5, 0.05, 0.95]])).T
    median, low, high = np.where(is_whole, quantiles.round(), quantiles)
    return {"mean": belief.mean(), "median": median, "low": low, "high": high}


def actions_of(shop: Shop, paths: Paths, closed: np.ndarray) -> Actions:
    """`closed` marks the coming periods that a series alone is closed in."""
    panel, options, origin = shop.panel, shop.options, paths.origin
    belief: Numeric
    if options.lead_time is None:
        place, step = np.nonzero(~closed[origin.series])
        series, belief = origin.series[place], origin.belief[place * options.steps + step]
        periods = priced_at = panel.ends[series] + step
        stock, figures = np.zeros(len(series)), figures_of(belief)
    else:
        series, cover = origin.series, Cover.of(paths, options.lead_time)
        priced_at = panel.ends[series]
        periods = priced_at + options.lead_time
        in_hand, sold = latest_stock(panel, options)
        stock = (in_hand + sold)[series]
        figures = figures_of(cover.belief(stock, lost_sales=False), panel.is_whole[series])
        belief = cover.belief(stock, options.lost_sales)
        if options.stock:
            figures["stock"] = in_hand[series]
            _note_shortages(panel, series, np.mean(cover.waiting > stock[:, None], axis=1))

    decided: dict[str, Any] = {}
    if options.costs is not None:
        terms = shop.terms(series, priced_at)
        if options.costs.quantity:
            decided = _orders(panel, terms, belief, stock, series)
            if options.lead_time and not options.lost_sales:
                _note_backorders(panel, terms, cover, stock, series)
        else:
            decided = choices(decide_cases(belief, terms.costs, explain=False))
            _note_undecided(panel, series, np.isnan(decided["expected_cost"]))

    # A series without any value has one row, for its note.
    empty = np.flatnonzero(panel.counts == 0)
    series, periods = np.append(series, empty), np.append(periods, panel.ends[empty])
    columns = {
        name: np.append(values, np.full(len(empty), None if values.dtype == object else np.nan))
        for name, values in (decided | figures).items()
    }
    times = panel.times.gather(periods).rename(panel.rows.names[options.time])
    names = panel.rows.keys[series].with_columns(times) if options.by else times.to_frame()
    order = np.argsort(series, kind="stable")
    return Actions(beside(names, columns)[order], series[order])


def _orders(
    panel: Panel,
    terms: Terms,
    belief: Numeric,
    stock: np.ndarray,
    series: np.ndarray,
) -> dict[str, np.ndarray]:
    costs = terms.costs.costs
    quantity = terms.best(belief, stock)
    if costs.allowance is not None:
        quantity[~(terms.costs.unit_uses() >= 0)] = np.nan
    is_withheld = np.isnan(quantity)
    if is_withheld.all():
        raise InputError(
            f"No order can be worked out from {panel.rows.name}: the costs, the stock or the pack "
            "size are blank or unusable in every row. Costs and packs must be above 0."
        )
    _note_undecided(panel, series, is_withheld)
    if costs.otherwise is not None:
        quantity[is_withheld] = costs.otherwise
    if costs.allowance is not None:
        _keep_to_budget(panel, terms, belief, stock, quantity, is_withheld)
    return {
        "action": quantity,
        "expected_cost": quantity_cost(belief, terms.costs, quantity + stock),
    }


def _keep_to_budget(
    panel: Panel,
    terms: Terms,
    belief: Numeric,
    stock: np.ndarray,
    quantity: np.ndarray,
    is_withheld: np.ndarray,
) -> None:
    """Lower the `quantity` until all the table's orders together fit."""
    allowance, uses = terms.costs.costs.allowance, terms.costs.unit_uses()
    assert allowance is not None
    total, wanted = allowance.for_cases(len(quantity)), np.nansum(uses * quantity)
    if wanted <= total:
        panel.sentences.append(f"The orders use {amount(wanted)} of the budget of {amount(total)}.")
        return
    is_open = ~is_withheld & (quantity > 0)
    rows, (under, over) = np.flatnonzero(is_open), terms.costs.rates()
    parts = []
    for block in row_blocks(len(rows), 512):
        own = rows[block]
        needs, chances = np.broadcast_arrays(*belief[own].nodes(256))
        needs = needs - stock[own, None]
        found = Segments.of(needs, chances, under[own], over[own], terms.pack[own], quantity[own])
        parts.append((found.row + block.start, found.length, found.gain))
    segments = Segments(*map(np.concatenate, zip(*parts, strict=True)))
    room = max(total - np.nansum((uses * quantity)[~is_open]), 0)
    division = divide(segments, terms.pack[rows], uses[rows], room)
    cut = int(np.sum(division.amounts < quantity[rows] * (1 - 1e-9)))
    quantity[rows] = division.amounts
    sentence = (
        f"The best orders would use {amount(wanted)}, so {counted(cut, 'order')} had to be cut to "
        f"fit the budget of {amount(total)}. One more unit of it would save about "
        f"{amount(division.price)}."
    )
    if division.slack:
        sentence += f" No other division saves more than {amount(division.slack)} in all."
    panel.sentences.append(sentence)


def _note_shortages(panel: Panel, series: np.ndarray, chances: np.ndarray) -> None:
    for own, chance in zip(series[chances > 0.5], chances[chances > 0.5], strict=True):
        panel.notes[int(own)].append(
            f"The stock will probably run out before the order arrives ({min(chance, 0.99):.0%})."
        )


def _note_backorders(
    panel: Panel, terms: Terms, cover: Cover, stock: np.ndarray, series: np.ndarray
) -> None:
    """Say which orders would be much smaller if unmet demand were lost, before any budget."""
    if_waiting, if_lost = (terms.best(cover.belief(stock, lost), stock) for lost in (False, True))
    rows = np.flatnonzero(if_lost < (1 - _MUCH_SMALLER) * if_waiting)
    if not len(rows):
        return
    for row in rows:
        panel.notes[int(series[row])].append(
            f"If sales are lost meanwhile, the best order is {_units(if_lost[row])}."
        )
    panel.sentences.append(
        f"With --lost-sales, {counted(len(rows), 'order')} would be much smaller: "
        f"{_units(if_lost[rows].sum())} in all, and not {_units(if_waiting[rows].sum())}."
    )


def _units(quantity: float) -> str:
    return f"{quantity:,.0f}" if quantity % 1 == 0 else amount(quantity)


def _note_undecided(panel: Panel, series: np.ndarray, is_withheld: np.ndarray) -> None:
    for own in np.unique(series[is_withheld]):
        panel.notes[int(own)].append(
            "Not decided: a cost, the stock or the pack size is not known."
        )
