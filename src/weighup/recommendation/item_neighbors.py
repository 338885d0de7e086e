"""Each item's nearest items, by the cosine of who took them."""

import numpy as np

from weighup.numerics.heap import replace_farthest
from weighup.numerics.jit import jit
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.recommendation.item_factors import transposed
from weighup.recommendation.item_lists import ItemLists

_NEIGHBORS = 20
#: A user's work grows as the square of their items, so only about so many of each are compared.
_MOST_COMPARED = 400
_SHARPNESS = 4  # the power of the cosines, which lets a few close items outweigh many loose ones


def item_neighbors(
    taken: ItemLists, item_count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A row of neighbours for each item, and their weights, which add up to less than 1."""
    user_weight = ((taken.sizes + 1.0) ** -0.5).astype(np.float32)
    if taken.sizes.max() > _MOST_COMPARED:
        lots = random.random(len(taken.items))
        taken = taken.keeping(lots * taken.sizes[taken.owners] < _MOST_COMPARED)
    entries = user_weight[taken.owners]
    takers, _ = transposed(taken, entries, item_count)
    scale = ((np.bincount(taken.items, entries, item_count) + 1) ** -0.5).astype(np.float32)
    neighbors = np.zeros((item_count, _NEIGHBORS), np.int32)
    negated = np.zeros(neighbors.shape, np.float32)

    def of_block(items: slice) -> None:
        lists = takers.ends, takers.items, taken.ends, taken.items
        scratch = np.zeros(item_count, np.float32), np.empty(item_count + 1, np.uint32)
        _nearest(items.start, items.stop, *lists, user_weight, scale, negated, neighbors, *scratch)

    work = int(taken.sizes @ taken.sizes) // item_count
    list(in_parallel(of_block, row_blocks(item_count, work, 2**26)))
    weights = np.abs(negated * scale[:, None]) ** _SHARPNESS
    return neighbors, weights / (weights.sum(axis=1, keepdims=True) + 1e-3)


@jit
def _nearest(
    start: int,
    stop: int,
    taker_ends: np.ndarray,
    takers: np.ndarray,
    ends: np.ndarray,
    items: np.ndarray,
    user_weight: np.ndarray,
    scale: np.ndarray,
    negated: np.ndarray,
    neighbors: np.ndarray,
    shared: np.ndarray,
    met: np.ndarray,
) -> None:
    """`shared` adds up the users that an item has in common with each other, of those `met`."""
    for item in range(start, stop):
        count = np.uintp(0)
        for user in takers[taker_ends[item] : taker_ends[item + 1]]:
            weight, own = user_weight[user], items[ends[user] : ends[user + 1]]
            for entry in range(len(own)):
                other = np.uint32(own[entry])
                before = shared[other]
                met[count] = other
                count += np.uintp(before == 0)
                shared[other] = before + weight
        shared[item] = 0
        heap, found = negated[item], neighbors[item]
        for other in met[:count]:
            nearness = shared[other] * scale[other]
            shared[other] = 0
            if -nearness < heap[0]:
                replace_farthest(heap, found, len(found), -nearness, other)
