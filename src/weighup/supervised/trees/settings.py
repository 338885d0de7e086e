"""How large trees grow and how much each one sees, with defaults that follow the table's size."""

from dataclasses import dataclass

import numpy as np

#: More rows than these in one tree's sample would leave too few bits for each one's gradient.
MOST_SAMPLED_ROWS = 2**20


@dataclass(frozen=True)
class Settings:
    """The settings of a tree's growth."""

    #: The most leaves in a tree.
    leaves: int
    #: The share of its Newton step that a leaf takes.
    learning_rate: float
    #: What is added to a leaf's curvature, which shrinks the values of small leaves.
    l2: float
    #: The least weight in a leaf, counted in rows of average curvature.
    min_leaf_weight: float
    #: The most of the rows from which a tree's splits are chosen. Its values come from all rows.
    row_share: float
    #: The share of the columns that a leaf, or a symmetric tree's level, may split on.
    column_share: float
    #: How many of the first trees are symmetric. The later ones grow best first.
    symmetric_trees: int = 0
    #: The most columns that one tree reads. A wider table gives each tree a random choice,
    #: which favours those that the latest trees split on.
    most_columns: int = 64
    #: With more outputs than this, splits are chosen for so many random mixtures of them.
    most_channels: int = 2

    @classmethod
    def for_table(cls, rows: int, outputs: int = 1) -> "Settings":
        """The defaults for boosting on so many `rows`, with so many `outputs` in each leaf."""
        sampled_rows = min(0.5 * rows, 6400 * rows**0.25)
        return cls(
            leaves=32 if rows < 500 else 64 if rows * outputs < 15_000 else 128,
            learning_rate=float(np.clip(0.0085 * rows**0.25, 0.08, 0.25)),
            l2=float(np.clip(rows / 4000, 3, 20)),
            min_leaf_weight=float(np.clip(rows // 20, 1, 5)),
            row_share=sampled_rows / rows if rows >= 100 else 1.0,
            column_share=float(np.clip(0.05 * rows**0.25, 0.4, 1.0)),
            symmetric_trees=int(np.clip(3000 / rows**0.3, 100, 300)),
        )
