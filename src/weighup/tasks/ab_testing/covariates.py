"""Choosing the columns that may narrow an experiment's intervals, and what they foresee.

A column that the variant changed would take part of the effect away with it, while leaving out a
sound one only costs precision. So a column is left out on any sign that it came afterwards.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from weighup.assessment.variant_means import Arms
from weighup.data.source import Block
from weighup.dataset.batch import Batch
from weighup.ensemble.terms import make_terms
from weighup.errors import InputError
from weighup.features import column_names
from weighup.features.association import rank_scores
from weighup.features.columns.base import Column
from weighup.features.columns.detection import learn_column, plain_kind, special_kind
from weighup.features.splines import Term
from weighup.features.target_encoding import level_means
from weighup.guards.screening import SetAside, identifies
from weighup.inference.families.numbers import Gaussian
from weighup.numerics.folds import deal
from weighup.numerics.threads import in_parallel, serial_blas
from weighup.outcomes import leaks
from weighup.supervised.additive import fit_additive
from weighup.tasks.ab_testing.cases import Observations

_BEFORE = frozenset(
    {"pre", "prior", "previous", "prev", "past", "before", "baseline", "history", "historical"}
    | {"hist", "lag", "earlier", "initial"}
)
_SPANS = frozenset({"week", "month", "quarter", "year"})
_AFTER = frozenset(
    {"post", "after", "final", "followup", "outcome", "result", "response", "responded"}
    | {"click", "clicks", "clicked", "opened", "opens", "visit", "visited", "bounce", "bounced"}
    | {"conversion", "conversions", "converted", "purchase", "purchased", "bought", "ordered"}
    | {"cart", "basket", "checkout", "signup", "subscribed", "unsubscribed", "retained"}
    | {"retention", "churn", "churned", "cancelled", "refund", "refunded", "engagement"}
    | {"revenue", "spend", "spent", "sales", "profit", "orders", "purchases", "sessions"}
    | {"visits", "views", "pageviews", "pages", "duration", "seconds", "minutes", "time"}
)
#: Below these chances, an imbalance between the variants is taken for their effect on a column, or
#: for a sign that they were not given at random.
_AFFECTED, _NOT_RANDOM = 0.01, 1e-5
_DIFFERS = "it differs between the variants"
_FOLDS = 5
_MOST_ROWS = 50_000  # that a model learns from, and in which leaks are sought
_MOST_LEVELS = 8  # of a category, whose shares are compared
#: The outcomes off the commonest value that a variant needs, and that all need, for an adjustment.
_FEWEST_EACH, _FEWEST_IN_ALL = 5, 30
_LEAST_EXPLAINED = 0.002  # of the variance


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The part of each outcome that the `columns` foresee, with a mean of 0."""

    foreseen: np.ndarray
    columns: list[str]
    set_aside: list[SetAside]


def adjustment(cases: Observations, unused: Collection[str], keep: list[str]) -> Adjustment:
    """The user vouches that the columns to `keep` were known before the variant was given."""
    y, arms = cases.y, cases.arms
    nothing = np.zeros(len(y))
    is_unusual = y != np.median(y)
    unusual = np.bincount(arms.variant, is_unusual)
    columns, aside = _earlier_columns(cases, unused, keep)
    if not columns or unusual.min() < _FEWEST_EACH or unusual.sum() < _FEWEST_IN_ALL:
        return Adjustment(nothing, [], aside)

    guess = _out_of_fold(Batch.of(cases.table, columns), arms.centred(y), arms)
    centred = arms.centred(guess)
    together = arms.weight @ (centred * y)
    spread = arms.weight @ centred**2
    if together <= np.sqrt(_LEAST_EXPLAINED * spread * (arms.weight @ arms.centred(y) ** 2)):
        return Adjustment(nothing, [], aside)
    doubted = [column for column in columns if not _is_earlier(column.name, keep)]
    if doubted and arms.chance_of_imbalance(guess) < _AFFECTED / 10:
        reason = "together with others, it differs between the variants"
        aside += [SetAside(column.name, "result", reason) for column in doubted]
        rest = adjustment(cases, {*unused, *(each.column for each in aside)}, keep)
        return Adjustment(rest.foreseen, rest.columns, aside)
    foreseen = together / spread * (guess - np.average(guess, weights=arms.weight))
    return Adjustment(foreseen, [column.name for column in columns], aside)


def _earlier_columns(
    cases: Observations, unused: Collection[str], keep: list[str]
) -> tuple[list[Column], list[SetAside]]:
    table = cases.table
    scores = rank_scores(cases.y)
    columns, measures, signs = [], {}, {}
    for name in table.columns:
        if name in unused or special_kind(table, name):
            continue
        if name not in keep and identifies(table, name):
            continue
        column = learn_column(table, name, np.ones(len(table)), plain_kind(table, name, scores))
        if column.is_constant:
            continue
        values = column.read(table, name).values
        own = _measures(values, column)
        chance = cases.arms.chance_of_imbalance(*own)
        if _is_earlier(name, keep):
            _require_random(name, chance, cases)
        elif sign := _DIFFERS if chance < _AFFECTED else _sign_of_result(column, values, cases):
            signs[name] = sign
            continue
        columns.append(column)
        measures[name] = own

    doubted = [name for name in measures if not _is_earlier(name, keep)]
    signs |= dict.fromkeys(_affected_given_others(measures, doubted, cases.arms), _DIFFERS)
    aside = [SetAside(name, "result", sign) for name, sign in signs.items()]
    return [column for column in columns if column.name not in signs], aside


def _is_earlier(name: str, keep: list[str]) -> bool:
    words = column_names.words_of(name)
    return name in keep or bool(words & _BEFORE) or ("last" in words and bool(words & _SPANS))


def _require_random(name: str, chance: float, cases: Observations) -> None:
    if chance < _NOT_RANDOM:
        raise InputError(
            f"{name!r} differs between the variants far beyond chance. If it was known before they "
            f"were given, they were not given at random: use fit with --action {cases.action!r}, "
            f"which allows for that. If it came after, leave it out with --drop {name!r}."
        )


def _measures(values: np.ndarray, column: Column) -> list[np.ndarray]:
    """Whether a cell is blank, and its rank or whether it is each of the commonest levels."""
    is_blank = np.isnan(values)
    measures = [1.0 * is_blank] if is_blank.any() else []
    distinct, places, counts = np.unique(values[~is_blank], return_inverse=True, return_counts=True)
    if column.level_count > 2:
        commonest = np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, len(counts) - 1)]
        return measures + [1.0 * (values == level) for level in distinct[commonest]]
    ranks = np.full(len(values), counts.sum() / 2)
    ranks[~is_blank] = (counts.cumsum() - counts / 2)[places]
    return [*measures, ranks]


def _affected_given_others(
    measures: dict[str, list[np.ndarray]], doubted: list[str], arms: Arms
) -> list[str]:
    """The `doubted` columns that differ between the variants, once the others are allowed for.

    A later reading differs little by itself, but clearly beside the first one. The first then seems
    to differ too, so the columns are taken out one at a time, the clearest first.
    """
    owners = np.array([name for name, own in measures.items() for _ in own])
    if not doubted or len(measures) < 2 or len(owners) > len(arms.unit) / 4:
        return []
    centred = np.array([values - values.mean() for own in measures.values() for values in own])
    centred /= centred.std(axis=1, keepdims=True).clip(1e-300)
    correlations = centred @ centred.T / centred.shape[1] + 1e-3 * np.eye(len(owners))
    affected: list[str] = []
    while remaining := [name for name in doubted if name not in affected]:
        used = np.flatnonzero(~np.isin(owners, affected))
        # A row of the inverse gives what is left of one measure after regression on the others.
        residuals = np.linalg.inv(correlations[np.ix_(used, used)]) @ centred[used]
        chances = [arms.chance_of_imbalance(*residuals[owners[used] == name]) for name in remaining]
        if min(chances) >= _AFFECTED:
            break
        affected.append(remaining[int(np.argmin(chances))])
    return affected


def _sign_of_result(column: Column, values: np.ndarray, cases: Observations) -> str | None:
    """In words, why a column's name or its bond to the outcome says that it came afterwards."""
    name = column.name
    step = -(-len(values) // _MOST_ROWS)
    values, y = values[::step], cases.y[::step]
    if _is_needed_for(values, y) or _is_needed_for(y, values):
        return f"it and {cases.target} look like steps on one path"
    categories = {name} if column.level_count else set()
    if cases.success is None:
        signs = leaks.of_numbers({name: values}, categories, y, cases.target)
    else:
        signs = leaks.of_classes({name: values}, categories, y, ["0", "1"]) if np.ptp(y) else {}
    if signs:
        return f"it all but gives {cases.target} away"
    if column_names.words_of(name) & _AFTER and not column.holds_moments:
        return "it is named like an outcome"
    return None


def _is_needed_for(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the second is next to never off its commonest value unless the first is, as nobody
    buys without a visit."""
    is_usual, happened = _is_commonest(first), ~_is_commonest(second)
    expected = is_usual.sum() * happened.mean()
    return bool(expected >= 5 and happened[is_usual].sum() <= 0.02 * expected)


def _is_commonest(values: np.ndarray) -> np.ndarray:
    places = np.unique(values, return_inverse=True)[1]
    return places == np.bincount(places).argmax()


def _out_of_fold(batch: Batch, y: np.ndarray, arms: Arms) -> np.ndarray:
    """Each outcome as foreseen by an additive model that saw neither it nor its subject's."""
    inputs = batch.inputs.copy()
    levels = np.repeat(
        [column.level_count for column in batch.columns],
        [column.width for column in batch.columns],
    )
    y = y.clip(*np.quantile(y, [0.0005, 0.9995]))  # one huge order must not bend the curves
    y = y / (y.std() or 1)
    fold = deal(np.zeros(arms.unit.max() + 1), _FOLDS, seed=0)[arms.unit]
    step = -(-len(y) // _MOST_ROWS)
    terms = make_terms(inputs[:, ::step], levels, np.zeros(len(levels), int), 1, False)
    large = [place for place, term in enumerate(terms) if levels[place] and not len(term.kinds)]
    for place in large:
        inputs[place] = level_means(inputs[place], levels[place], y[None], arms.weight, fold)[1][0]
        terms[place] = Term.of_level_means()

    guess = np.empty(len(y))

    def foresee(held_out: int) -> None:
        train = np.flatnonzero(fold != held_out)[::step]
        rows = Block(None, y[train], np.ones(len(train)))
        model = fit_additive(terms, inputs.take(train, axis=1), rows, Gaussian())[0]
        own = np.flatnonzero(fold == held_out)
        guess[own] = model.scores(inputs.take(own, axis=1))[0]

    with serial_blas():
        list(in_parallel(foresee, range(fold.max() + 1)))
    return guess
