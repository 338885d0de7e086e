"""How far beyond a series' past values a forecast may go."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Bounds:
    """For each coming period: the past's least and greatest value, the latter grown at the past's
    own rate, and the `width` that is the unit of distance from them."""

    least: float
    most: np.ndarray
    width: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, ahead: np.ndarray) -> "Bounds":
        """`ahead` counts each coming period's steps from the last of y, in which NaN is a gap."""
        known = y[~np.isnan(y)]
        least, most = float(known.min()), float(known.max())
        lengths = ahead / len(y)
        growth = np.ones(len(ahead))
        if least > 0:
            # The middles of the first and last quarter are three quarters of the series apart.
            quarter = max(len(known) // 4, 1)
            ratio = np.median(known[-quarter:]) / np.median(known[:quarter])
            growth = max(ratio, 1) ** (4 / 3 * np.minimum(lengths, 1))
        width = max(most - least, 1e-3 * abs(most), 1e-3 * (most == least == 0))
        return cls(least, most * growth, width * (1 + lengths))

    def bounds(self, widths: float) -> tuple[np.ndarray, np.ndarray]:
        return self.least - widths * self.width, self.most + widths * self.width
