"""Fitting a recommender to purchases.

A pilot is fitted without some of them. Those choose the number of factors, weigh the signals, turn
scores into chances and measure the recall. The signals are then computed again from all the rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from weighup.errors import InputError
from weighup.numerics.threads import in_parallel, serial_blas
from weighup.recommendation.blending import Chances, blend_weights
from weighup.recommendation.id_map import IdMap
from weighup.recommendation.item_factors import Spectrum, weighted_sums
from weighup.recommendation.item_lists import ItemLists
from weighup.recommendation.item_neighbors import item_neighbors
from weighup.recommendation.purchase_log import PurchaseLog
from weighup.recommendation.purchase_model import SHORTLIST, PurchaseModel, Recall, user_blocks
from weighup.recommendation.signals import Signals, shortlist

#: Names, and a row of information for each.
Described = tuple[IdMap, np.ndarray]

_FACTOR_COUNTS = 2, 4, 8, 16, 32, 64, 128
_MOST_TESTED = 1500  # users
_FEWEST_TESTED = 20  # users with a held-out item, for a recall to be quoted
_TOP = 10  # items, at which it is quoted
_RANDOM_ITEMS = 10  # for each tested user, which stand for all that are not on their shortlist


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Some users, with the items that the pilot knows them to have `taken`, and those `wanted`."""

    users: np.ndarray
    taken: ItemLists
    wanted: ItemLists

    def shortlists(self, tastes: np.ndarray, factors: np.ndarray, count: int) -> ItemLists:
        def of_block(rows: slice) -> ItemLists:
            taken = self.taken.take(np.arange(rows.start, rows.stop))
            return shortlist(tastes[rows], factors, taken, count)

        parts = list(in_parallel(of_block, user_blocks(len(tastes), factors.shape[1])))
        ends = np.concatenate([[0], *(part.sizes for part in parts)]).cumsum()
        return ItemLists(ends, np.concatenate([part.items for part in parts]))

    def recalls(self, lists: ItemLists) -> np.ndarray:
        """For each user who wanted any items, the share of them that is in their list."""
        hits = np.bincount(lists.owners, lists.are_in(self.wanted), len(lists))
        tested = self.wanted.sizes > 0
        return hits[tested] / self.wanted.sizes[tested]


def fit_purchases(
    log: PurchaseLog,
    users: Described,
    items: Described,
    again: bool,
    factors: int | None,
    random: np.random.Generator,
) -> PurchaseModel:
    if not len(log.pair):
        raise InputError("No quantity is above 0 once the returns are taken off. Give purchases.")
    held, which = log.held_out(again, random)
    if held.all():
        held[:] = False
    histories = log.histories(~held)
    test = _held_out(log, held, histories.taken, again, random)
    most = _FACTOR_COUNTS[-1] if factors is None else max(factors, 1)

    with serial_blas():
        start = random.standard_normal((log.item_count, most), np.float32)
        spectrum = Spectrum.of(histories.taken, start)
        count = _best_count(spectrum, test) if factors is None else most
        neighbors = item_neighbors(histories.taken, log.item_count, random)
        pilot = Signals.of(histories, spectrum.factors(count), neighbors)
        weights, chances, recall = _blended(pilot, test, again, which, random)

        histories = log.histories(np.ones(len(held), bool))
        spectrum = Spectrum.of(histories.taken, start)
        neighbors = item_neighbors(histories.taken, log.item_count, random)
        signals = Signals.of(histories, spectrum.factors(count), neighbors)

        is_taken = signals.is_taken
        item_slopes = _slopes(items[1][is_taken], signals.candidates[is_taken])
        signals.candidates[~is_taken] = items[1][~is_taken] @ item_slopes
        user_slopes, described = _newcomers(signals, users)
    return PurchaseModel(
        users=users[0],
        items=items[0],
        signals=signals,
        weights=weights,
        chances=chances,
        user_slopes=user_slopes,
        item_slopes=item_slopes,
        described=described,
        described_tastes=users[1][described] @ user_slopes,
        again=again,
        recall=recall,
    )


def _held_out(
    log: PurchaseLog, held: np.ndarray, taken: ItemLists, again: bool, random: np.random.Generator
) -> HeldOut:
    """Users who went on to take nothing are among them, or the chances would be too high."""
    is_wanted = log.pairs_of(held) if again else ~log.pairs_of(~held)
    wanted = log.pairs.keeping(is_wanted)
    known = np.flatnonzero(taken.sizes)
    share_active = max(float(np.mean(wanted.sizes[known] > 0)), 0.1)
    users = np.sort(random.permutation(known)[: round(_MOST_TESTED / share_active)])
    return HeldOut(users, taken.take(users), wanted.take(users))


def _best_count(spectrum: Spectrum, test: HeldOut) -> int:
    """The number of factors whose own lists have most held-out items, sought from the most down."""
    counts = [count for count in _FACTOR_COUNTS if count < 2 * len(spectrum.squares)]
    new = test.wanted.keeping(~test.wanted.are_in(test.taken))
    active = np.flatnonzero(new.sizes)
    if len(active) < _FEWEST_TESTED:
        return 8
    test = HeldOut(test.users[active], test.taken.take(active), new.take(active))
    best, best_recall = 1, -1.0
    for count in reversed(counts):
        evidence, candidates = spectrum.factors(count)
        tastes = weighted_sums(test.taken, np.ones(len(test.taken.items), np.float32), evidence)
        recall = test.recalls(test.shortlists(tastes, candidates.T, 2 * _TOP)).mean()
        if recall > best_recall:
            best, best_recall = count, recall
        elif recall < 0.97 * best_recall:
            break
    return best


def _blended(
    pilot: Signals, test: HeldOut, again: bool, which: str, random: np.random.Generator
) -> tuple[np.ndarray, Chances, Recall | None]:
    tastes = pilot.tastes(test.users)
    lists = test.shortlists(tastes[0], pilot.shortlisting_factors(), SHORTLIST + _TOP)
    if again:
        lists = lists.joined(test.taken)
    signals, hits = pilot.of_pairs(test.users, tastes, lists), lists.are_in(test.wanted)

    # Each half of the users is scored with the weights that the other half gives.
    scores, weights = np.empty(len(hits)), []
    for half in (lists.owners % 2 == 0, lists.owners % 2 == 1):
        weights.append(blend_weights(lists, signals, hits & ~half))
        scores[half] = signals[half] @ weights[-1]
    blend = np.mean(weights, axis=0)

    # For the chances, the items off the shortlists count too: all the wanted, and a few others.
    listed = lists.joined(test.taken)
    missed = test.wanted.keeping(~test.wanted.are_in(listed))
    item_count = len(pilot.candidates)
    owners = np.repeat(np.arange(len(lists)), _RANDOM_ITEMS)
    others = ItemLists.of(owners, random.integers(item_count, size=len(owners)), len(lists))
    others = others.keeping(~others.are_in(listed.joined(missed)))
    kept = hits | (random.random(len(hits)) < 0.25)
    traits = pilot.pair_traits(test.users, lists)
    parts = [(scores[kept], traits[kept], hits[kept], np.where(hits[kept], 1.0, 4.0))]
    for rest, is_hit, weight in ((missed, True, 1.0), (others, False, item_count / _RANDOM_ITEMS)):
        # An item that is new to the pilot is known only because it was then taken.
        rest = rest.keeping(pilot.is_taken[rest.items])
        rest_scores = pilot.of_pairs(test.users, tastes, rest) @ blend
        size = len(rest_scores)
        rest_traits = pilot.pair_traits(test.users, rest)
        parts.append((rest_scores, rest_traits, np.full(size, is_hit), np.full(size, weight)))
    chances = Chances.fit(*map(np.concatenate, zip(*parts, strict=True)))

    best, _ = lists.best(chances.of(scores, traits), _TOP)
    return blend, chances, _recall(test.recalls(best), pilot, test, again, which)


def _recall(
    recalls: np.ndarray, pilot: Signals, test: HeldOut, again: bool, which: str
) -> Recall | None:
    if len(recalls) < _FEWEST_TESTED:
        return None
    # Each user's list of popular items is long enough to keep ten without those they have taken.
    popular = np.argsort(-pilot.traits[:, 0], kind="stable").astype(np.int32)
    sizes = np.minimum(_TOP + test.taken.sizes, len(popular))
    ends = np.append(0, sizes.cumsum())
    lists = ItemLists(ends, popular[np.arange(ends[-1]) - np.repeat(ends[:-1], sizes)])
    if not again:
        lists = lists.keeping(~lists.are_in(test.taken))
    places = np.arange(len(lists.items)) - lists.ends[lists.owners]
    of_popular = test.recalls(lists.keeping(places < _TOP))
    leads = recalls - of_popular
    margin = ndtri(0.95) * leads.std(ddof=1) / np.sqrt(len(leads))
    figures = recalls.mean(), of_popular.mean(), leads.mean() - margin, leads.mean() + margin
    value, popular_value, least, most = map(float, figures)
    return Recall(value, popular_value, least, most, len(leads), which)


def _slopes(information: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """A ridge regression of factors on side information, whose first column is a constant."""
    ridge = np.diag([1e-6, *[5.0] * (information.shape[1] - 1)])
    return np.linalg.solve(information.T @ information + ridge, information.T @ factors)


def _newcomers(signals: Signals, users: Described) -> tuple[np.ndarray, np.ndarray]:
    """The slopes from side information to tastes, and the users who have only that."""
    id_map, information = users
    has_history = signals.histories.taken.sizes > 0
    if id_map.coordinates is None:
        return np.array([signals.usual_taste, 0 * signals.usual_taste]), np.empty(0, np.intp)
    known = np.flatnonzero(has_history)
    known = known[:: 1 + len(known) // 100_000]
    return _slopes(information[known], signals.tastes(known)[0]), np.flatnonzero(~has_history)
