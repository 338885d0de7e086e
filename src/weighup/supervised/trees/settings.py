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
    #: The share of the columns that each leaf may split on.
    column_share: float
    #: The most columns that one tree reads. A wider table gives each tree a random choice.
    most_columns: int = 128
    #: With more outputs than this, splits are chosen for so many random mixtures of them.
    most_channels: int = 4

    @classmethod
    def for_table(cls, rows: int, outputs: int = 1) -> "Settings":
        """The defaults for boosting on so many `rows`, with so many `outputs` in each leaf."""
        return cls(
            leaves=int(np.clip(0.8 * rows**0.4, 4, 127)),
            learning_rate=0.08 if rows < 50_000 else 0.15,
            l2=2.0,
            min_leaf_weight=float(np.clip(rows // 100, 3, 10)),
            row_share=float(np.clip((150_000 / rows) ** 0.75, 0.1, 0.7)),
            column_share=0.35,
        )
