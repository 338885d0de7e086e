"""Why a pair may be tied, in words: above all, the partners that its two nodes share."""

import numpy as np

from weighup.link_prediction.network import Network
from weighup.numerics.jit import jit, jit_inner
from weighup.wording import counted

_NAMED = 3  # shared partners
_MOST_COMPARED = 200  # of a node's partners


def reasons_for(network: Network, keys: np.ndarray) -> list[str]:
    """One text for each open pair."""
    graph = network.graph
    sources, targets = graph.by_degree(keys)
    counts = np.zeros(len(keys), np.int64)
    rarest = np.full((len(keys), _NAMED), -1)
    bridges = np.full(len(keys), -1)
    _find_evidence(graph.lists, sources, targets, counts, rarest, bridges)
    names = network.names

    texts = []
    for source, target, count, partners, bridge in zip(
        *(part.tolist() for part in (sources, targets, counts, rarest, bridges)), strict=True
    ):
        parts = []
        named = ", ".join(str(names[partner]) for partner in partners if partner >= 0)
        named += f" and {count - _NAMED:,} more" if count > _NAMED else ""
        if bridge >= 0:
            parts.append(
                f"{names[target]} is tied to {names[bridge]}, which shares "
                f"{counted(count, 'partner')} with {names[source]}: {named}"
            )
        elif count:
            parts.append(f"{counted(count, 'shared partner')}: {named}")
        parts += filter(None, (column.in_common(source, target) for column in network.columns))
        if not parts:
            degrees = counted(int(graph.degrees[source]), "partner"), int(graph.degrees[target])
            parts.append(
                f"no partner is shared; {names[source]} has {degrees[0]}, and {names[target]} has "
                f"{degrees[1]:,}"
            )
        texts.append("; ".join(parts))
    return texts


@jit_inner
def _shared_partners(lists: tuple, a: int, b: int, rarest: np.ndarray) -> int:
    """Their count. `rarest` is filled with those that have the fewest partners, and then −1."""
    starts, partners = lists
    fewer = partners[starts[a] : starts[a + 1]]
    more = partners[starts[b] : starts[b + 1]]
    if len(fewer) > len(more):
        fewer, more = more, fewer
    for place in range(len(rarest)):
        rarest[place] = -1
    count = 0
    for partner in fewer:
        low, high = 0, len(more) - 1
        while low < high:  # a binary search, as the other may be a hub
            middle = (low + high) // 2
            if more[middle] < partner:
                low = middle + 1
            else:
                high = middle
        if more[low] != partner:
            continue
        count += 1
        node = np.int64(partner)
        for place in range(len(rarest)):  # an insertion, which moves the others down
            held = rarest[place]
            if held < 0 or starts[node + 1] - starts[node] < starts[held + 1] - starts[held]:
                rarest[place] = node
                node = held
            if node < 0:
                break
    return count


@jit
def _find_evidence(
    lists: tuple,
    sources: np.ndarray,
    targets: np.ndarray,
    counts: np.ndarray,
    rarest: np.ndarray,
    bridges: np.ndarray,
) -> None:
    """Each pair's shared partners. If it has none, those of the source and a *bridge*: the target's
    partner that shares the most with it."""
    starts, partners = lists
    for pair, source in enumerate(sources):
        target = targets[pair]
        counts[pair] = _shared_partners(lists, source, target, rarest[pair])
        if counts[pair]:
            continue
        for partner in partners[starts[target] : starts[target + 1]][:_MOST_COMPARED]:
            count = _shared_partners(lists, source, np.int64(partner), rarest[pair])
            if count > counts[pair]:
                counts[pair] = count
                bridges[pair] = partner
        if counts[pair]:
            _shared_partners(lists, source, bridges[pair], rarest[pair])
