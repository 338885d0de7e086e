"""Reasons for a member that has no shortcut to them."""

from abc import ABC, abstractmethod

import numpy as np


class Swapped(ABC):
    @abstractmethod
    def scores(self, features: np.ndarray) -> np.ndarray:
        """From (features, rows) to (outputs, rows)."""

    def add_changes(
        self,
        features: np.ndarray,
        typical: np.ndarray,
        owners: np.ndarray,
        scale: float,
        out: np.ndarray,
    ) -> None:
        """Add to out[c] the scaled change in the scores if owner c's features were typical."""
        actual = self.scores(features)
        for owner in np.unique(owners):
            swapped = np.where((owners == owner)[:, None], typical[:, None], features)
            out[owner] += scale * (self.scores(swapped) - actual)
