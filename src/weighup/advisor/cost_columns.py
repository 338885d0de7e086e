"""What the training data shows of the columns that the costs and the rules read."""

import difflib
import warnings
from collections.abc import Iterator

import numpy as np

from weighup.data.names import find_name, label_key
from weighup.data.table import Table
from weighup.decisions.case_costs import CaseCosts, keys_of
from weighup.decisions.cost_cells import Known, check_numbers, distinct_texts, matcher
from weighup.decisions.costs import Costs
from weighup.decisions.formula import Match
from weighup.decisions.percentages import check_percentages
from weighup.errors import InputError, WeighupWarning, listing
from weighup.features.columns.base import Column
from weighup.features.columns.detection import learn_column
from weighup.outcomes.base import Outcome


def known_of(costs: Costs, columns: list[Column], rows: int) -> dict[str, Known]:
    """By the costs' own names for them. The columns were learned from this many rows.

    Costs that mistake the scale of a percentage are refused.
    """
    by_name = {column.name: column for column in columns}
    known = {}
    for name in (*costs.priced, *costs.ruled):
        own_name = find_name(name, list(by_name))
        if own_name and (found := by_name[own_name].known_to_costs(rows)):
            known[name] = found
    check_percentages(costs, known)
    return known


def costs_at_fit(costs: Costs, table: Table, outcome: Outcome, time: str | None) -> CaseCosts:
    """The costs of the past cases, which are read as new ones will be."""
    outcome_names = [name for name in costs.columns if find_name(name, outcome.own_columns)]
    formulas = [*costs.formulas.values(), *costs.rules.values()]
    for key in keys_of(formulas, outcome_names):
        if not isinstance(key, Match):
            check_numbers(table, table.require([key], "the costs read")[0])
    known = _known_in(table, costs, outcome)
    for match in keys_of(costs.formulas.values(), outcome_names):
        if isinstance(match, Match) and (near := _likely_typo(table, match, known)):
            raise InputError(
                f"The costs compare {match.column!r} with {match.label!r}, which that column never "
                f"holds in {table.name}. Did you mean {near!r}? If it is a name for new cases "
                "only, fit without it, and give these costs when you decide."
            )
    labels = outcome.labels or None
    return CaseCosts.of(
        costs, table, len(table), outcome.name, labels, known, time, outcome.duration
    )


def cautions(costs: Costs, table: Table, outcome: Outcome, cases: CaseCosts) -> list[str]:
    """Sentences on what the past cases could not show of the costs. Each is also a warning."""
    found = list(_names_never_held(costs, table, outcome, cases))
    for action, groups in cases.groups.items():
        if groups.keys == [None]:
            limit = costs.limit_of[action]
            found.append(
                f'{action!r} is limited to "{limit.written}", but no column dates the cases, so '
                f"the number of cases in one {limit.period} is unknown and no saving is quoted. To "
                'get one, name such a column with --time, or write the limit as a share like "5%", '
                f"or evaluate the model on one {limit.period}'s cases."
            )
    for sentence in found:
        warnings.warn(sentence, WeighupWarning, stacklevel=2)
    return found


def _names_never_held(
    costs: Costs, table: Table, outcome: Outcome, cases: CaseCosts
) -> Iterator[str]:
    """A rule may well name what was never allowed in, so such a name cannot be refused."""
    never: dict[str, list[Match]] = {}
    for key, values in dict([*cases.matches.items(), *cases.rule_values.items()]).items():
        if isinstance(key, Match) and key.label and not (values == 1).any():
            never.setdefault(key.column, []).append(key)
    known = _known_in(table, costs, outcome) if never else {}
    for column, matches in never.items():
        near = [name for match in matches if (name := _likely_typo(table, match, known))]
        yield (
            f"The costs compare {column!r} with {listing(match.label for match in matches)}, which "
            "no past case holds. "
            + (f"Did you mean {listing(near)}?" if near else "Check the spelling.")
        )


def _known_in(table: Table, costs: Costs, outcome: Outcome) -> dict[str, Known]:
    named = (*costs.priced, *costs.ruled)
    names = [name for name in named if not find_name(name, outcome.own_columns)]
    weight = np.ones(len(table))
    own_names = dict.fromkeys(table.require(names, "the costs read"))
    return known_of(costs, [learn_column(table, name, weight) for name in own_names], len(table))


def _likely_typo(table: Table, match: Match, known: dict[str, Known]) -> str | None:
    """The column's nearest name, if it never holds the match's own and one is near."""
    texts = distinct_texts(table, table.require([match.column], "the costs read")[0])[1]
    of_cell = matcher(match.label, known.get(match.column, Known()), in_rule=False)
    if not match.label or any(of_cell(text) == 1 for text in texts):
        return None
    by_key = {label_key(text): text.strip() for text in texts[:10_000]}
    near = difflib.get_close_matches(label_key(match.label), by_key, n=1, cutoff=0.6)
    return by_key[near[0]] if near else None
