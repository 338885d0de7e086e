"""A random forest: the mean of deep least-squares trees, each grown on a bootstrap sample."""

import numpy as np

from weighup.numerics.threads import in_parallel, row_blocks
from weighup.supervised.forest import Forest
from weighup.supervised.trees.binning import Binned
from weighup.supervised.trees.grower import Grower, Tree, to_forest
from weighup.supervised.trees.settings import Settings

_HISTOGRAM_COLUMNS = 2**16  # over all leaves and channels, which take 2 kB each


def bag(
    binned: Binned,
    targets: np.ndarray,
    weight: np.ndarray,
    trees: int = 100,
    leaves: int = 1024,
    min_leaf_weight: float = 3.0,
    column_share: float = 0.4,
    directions: np.ndarray | None = None,
    seed: int = 0,
) -> Forest:
    """A forest whose scores estimate the mean of `targets`, which have shape (outputs, rows).

    Each of the `trees` has up to so many `leaves`, none with less than `min_leaf_weight`, and each
    leaf may split on a random `column_share` of the columns. `weight` has an entry for each row,
    and `directions` 1, −1 or 0 for each feature. The `seed` decides the samples.
    """
    mean = np.average(targets, axis=1, weights=weight)
    residuals = (mean[:, None] - targets).astype(np.float32)
    leaves = max(2, min(leaves, len(binned)))
    channels = min(len(targets), Settings.most_channels)
    settings = Settings(
        leaves=leaves,
        learning_rate=1 / trees,
        l2=0.0,
        min_leaf_weight=min_leaf_weight,
        row_share=1.0,
        column_share=column_share,
        most_columns=max(_HISTOGRAM_COLUMNS // (leaves * channels), 16),
    )

    def grow_share(share: slice) -> list[Tree]:
        random = np.random.default_rng([seed, share.start])
        own_seed = int(random.integers(2**63))
        grower = Grower(binned, float(weight.sum()), len(targets), settings, directions, own_seed)

        def differentiate(number: int, gradient: np.ndarray, curvature: np.ndarray) -> None:
            rows = grower.blocks[number].rows
            curvature[:] = draws[rows] * weight[rows]
            np.multiply(residuals[:, rows], curvature, out=gradient)

        grown = []
        for _ in range(share.start, share.stop):
            chosen = random.integers(len(binned), size=len(binned))
            draws = np.bincount(chosen, minlength=len(binned))
            tree = grower.grow(differentiate)
            grown.append(Tree(tree.steps, tree.values * settings.learning_rate))
        return grown

    shares = row_blocks(trees, binned.codes.size, largest=2**62, shares=4)
    grown = [tree for share in in_parallel(grow_share, shares) for tree in share]
    return to_forest(grown, binned.binning, mean)
