"""The list of unknown ties and, given costs, which of them to act on and what that is worth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weighup.assessment.discrimination import REACH
from weighup.assessment.intervals import Interval
from weighup.data.names import find_name, match_labels
from weighup.data.table import Table
from weighup.dataset.result_tables import beside, choices
from weighup.decisions.allocation import Together
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import decide_cases
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError
from weighup.link_prediction.model import LinkModel
from weighup.link_prediction.network import Network
from weighup.link_prediction.reasons import reasons_for
from weighup.link_prediction.search import best_pairs
from weighup.wording import amount, counted

MOST_LISTED = 1_000_000

_USUAL_COUNT = 100
_WEIGHED = 100_000  # the likeliest pairs, among which costs choose
_OUTCOME = "tie"
_LABELS = [False, True]
_EXAMPLE = f'Write, for example, test = "100 - 2000 * {_OUTCOME}" and skip = 0.'


@dataclass(frozen=True, eq=False, repr=False)
class Proposals:
    """`table` is a Polars frame of pairs, the likeliest first, with `rank`, `p_tie` and `reasons`.

    With costs it has `action`, and the figures are for the pairs that are acted on. `finds` and
    `saving` are what the chances promise. Their 90% intervals allow for luck, and for how such
    chances were borne out on hidden ties. The saving is over acting on no pair.
    """

    table: pl.DataFrame
    finds: Interval
    saving: Interval | None
    lines: list[str]

    def sentences(self) -> list[str]:
        return self.lines

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def propose(model: LinkModel, count: int | None, costs: Any, nodes: Table | None) -> Proposals:
    """`count` is None for the usual number, or with costs for all that are worth acting on."""
    if count and count > MOST_LISTED:
        raise InputError(f"At most {MOST_LISTED:,} pairs can be listed. Ask for fewer.")
    if costs is not None:
        return _decided(model, count, checked_costs(costs), nodes)
    keys, chances = best_pairs(model, count or _USUAL_COUNT)
    finds = _total(model, chances, 0, 1)
    lines = [
        f"The {counted(len(keys), 'likeliest pair')} should hold {_ties(finds)}.",
        *_tested(model, chances),
    ]
    table = _table(model.network, keys, np.arange(len(keys)), chances, {})
    return Proposals(table, finds, None, lines)


def checked_costs(given: Any) -> Costs:
    """Costs that make sense for pairs. It is quick, so it can come before a fit."""
    costs = Costs.of(given)
    if not costs.actions or costs.choice:
        raise InputError(f"The costs of links need [actions]. {_EXAMPLE}")
    is_per_case = costs.allowance is not None and costs.allowance.is_per_case
    if is_per_case or any(limit.share or limit.period for limit in costs.limit_of.values()):
        raise InputError(
            "The pairs have no fixed number and no dates. Give each limit as a count, such as 50, "
            'or as "3 per COLUMN", and a budget as a total.'
        )
    in_formulas = find_name(_OUTCOME, costs.priced) is not None
    by_label = sorted(match_labels(costs.outcomes, _LABELS)) == [0, 1]
    if not by_label and (costs.outcomes or not in_formulas):
        raise InputError(
            f"In the costs of links the outcome is called {_OUTCOME}, and is yes or no. {_EXAMPLE} "
            "Or write test = { yes = -1900, no = 100 }."
        )
    return costs


def _decided(model: LinkModel, count: int | None, costs: Costs, nodes: Table | None) -> Proposals:
    keys, chances = best_pairs(model, count or _WEIGHED)
    pairs = _pairs_for_costs(model.network, keys, costs, nodes)
    cases = CaseCosts.of(costs, pairs, len(keys), _OUTCOME, _LABELS)
    by_outcome = cases.by_class()
    idle = _idle_action(costs, by_outcome)
    belief = Categorical(np.column_stack([1 - chances, chances]), np.array(_LABELS))
    decision = decide_cases(belief, cases, explain=False, given=Together(costs, fair=True))

    acted = np.flatnonzero((decision.choice != idle) & ~decision.withheld & (decision.choice >= 0))
    savings = by_outcome[idle, acted] - by_outcome[decision.choice[acted], acted]
    finds = _total(model, chances[acted], 0, 1)
    saving = _total(model, chances[acted], *savings.T)
    names = decision.actions
    if len(acted):
        taken = np.bincount(decision.choice[acted])
        plan = " and ".join(
            f"{names[action]!r} for {counted(int(taken[action]), 'pair')}"
            for action in np.flatnonzero(taken)
        )
        lines = [
            f"Choose {plan}, which should hold {_ties(finds)}.",
            f"That should save {amount(saving.value)} over {names[idle]!r} for all (90% interval "
            f"{amount(saving.low, saving.value)} to {amount(saving.high, saving.value)}).",
            *_tested(model, chances[acted]),
        ]
    else:
        lines = [f"Choose {names[idle]!r} for every pair: at these chances nothing else pays."]
    lines += [
        f"One more {action!r} would save {amount(value)}."
        for action, value in decision.capacity_value.items()
        if value > 0
    ]
    if withheld := int(np.count_nonzero(decision.withheld)):
        lines.append(f"Not weighed, as the costs read a blank: {counted(withheld, 'pair')}.")
    if len(acted) == (count or _WEIGHED):
        lines.append("Every pair that was weighed pays, so more may. Ask for a longer list.")

    listed = np.arange(len(keys))
    if count is None:
        listed = acted if len(acted) else listed[:_USUAL_COUNT]
    table = _table(model.network, keys, listed, chances, choices(decision))
    return Proposals(table, finds, saving, lines)


def _idle_action(costs: Costs, by_outcome: np.ndarray) -> int:
    """The action for a pair that is surely not tied, which is what all the unlisted pairs get."""
    if_untied, if_tied = np.nansum(by_outcome, axis=1).T
    idle = int(if_untied.argmin())
    name = list(costs.actions)[idle]
    if if_untied[idle] < 0 or name in costs.capacity:
        raise InputError(
            f"By these costs, {name!r} pays best for a pair that has no tie, and nearly all have "
            f"none. A cost is positive, and a gain negative. {_EXAMPLE}"
        )
    if np.allclose(if_tied, if_untied):
        raise InputError(f"These costs are the same with a tie as without. {_EXAMPLE}")
    return idle


def _total(model: LinkModel, chances: np.ndarray, if_untied: Any, if_tied: Any) -> Interval:
    """The expected sum of what each pair brings without a tie, and with one."""
    if not len(chances):
        return Interval(0.0, 0.0, 0.0)
    stakes = np.broadcast_to(if_tied - if_untied, chances.shape)
    floor = float(np.broadcast_to(if_untied, chances.shape).sum())
    borne_out = model.backtest.borne_out_from(chances.min())
    factors = 1, borne_out.value, borne_out.low, borne_out.high
    promised, tested, low, high = (np.minimum(chances * factor, 1) @ stakes for factor in factors)
    luck = REACH * np.sqrt((chances * (1 - chances)) @ stakes**2)
    low = min(tested - np.hypot(tested - low, luck), promised - luck)
    high = max(tested + np.hypot(high - tested, luck), promised + luck)
    low, high = np.clip([low, high], stakes.clip(max=0).sum(), stakes.clip(min=0).sum())
    return Interval(*(floor + float(total) for total in (promised, low, high)))


def _ties(finds: Interval) -> str:
    value = f"{finds.value:,.{0 if finds.value >= 10 else 1}f}"
    return f"{value} ties (90% interval {finds.low:,.0f} to {finds.high:,.0f})"


def _tested(model: LinkModel, chances: np.ndarray) -> list[str]:
    if not len(chances):
        return []
    borne_out = model.backtest.borne_out_from(chances.min())
    return [
        f"Among pairs this likely, hidden ties were {borne_out.value:.2f} times as common as the "
        f"chances said ({borne_out.low:.2f} to {borne_out.high:.2f})."
    ]


def _names(network: Network, keys: np.ndarray) -> pl.DataFrame:
    ends = network.graph.ends(keys)
    return pl.DataFrame({network.ends[end]: network.names_at(ends[end], end) for end in (0, 1)})


def _pairs_for_costs(
    network: Network, keys: np.ndarray, costs: Costs, nodes: Table | None
) -> Table:
    """The pairs' names, and those columns of each end's node that the costs read."""
    cells = _names(network, keys)
    if nodes is None:
        return Table(cells, "The list of pairs")
    rows = network.rows_in(nodes)
    for heading, members in zip(network.ends, network.graph.ends(keys), strict=True):
        own_rows = pl.Series(rows[members]).replace(-1, None)
        offered = {f"{heading}_{name}": name for name in nodes.columns[1:]}
        for wanted in costs.columns:
            if (name := find_name(wanted, list(offered))) is not None:
                cells = cells.with_columns(nodes.column(offered[name]).gather(own_rows).alias(name))
    return Table(cells, "The list of pairs", stated=nodes.stated, separator=nodes.separator)


def _table(
    network: Network, keys: np.ndarray, rows: np.ndarray, chances: np.ndarray, decided: dict
) -> pl.DataFrame:
    columns = {
        "rank": rows + 1,
        f"p_{_OUTCOME}": chances[rows],
        **{name: values[rows] for name, values in decided.items()},
        "reasons": pl.Series(reasons_for(network, keys[rows]), dtype=pl.String),
    }
    return beside(_names(network, keys[rows]), columns)
