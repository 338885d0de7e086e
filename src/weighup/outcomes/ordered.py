"""Ordered outcomes: one score, cut at fitted thresholds (the proportional odds model)."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from weighup.data.names import match_labels
from weighup.data.table import Table
from weighup.errors import InputError, listing
from weighup.inference.families.base import Family
from weighup.inference.families.classes import Binomial, Ordinal
from weighup.outcomes.labelled import Labelled, labels_in


@dataclass(frozen=True)
class OrderedOutcome(Labelled):
    """The `labels` rise, and the highest is in focus."""

    kind: ClassVar[str] = "ordered"
    takes_order: ClassVar[bool] = True

    @classmethod
    def learn(cls, table: Table, name: str, named: list[str], order: list[str]) -> Self:
        """Without an `order`, numbers rise and words follow the costs."""
        labels = labels_in(table, name, order or named)
        if order or table.kind(name) != "number":
            labels = _in_order(labels, order or named)
        return cls(name, labels, focus=len(labels) - 1)

    def family(self) -> Family:
        labels = np.array(self.labels)
        return Binomial(labels) if len(labels) == 2 else Ordinal(labels)

    def cautions(self) -> list[str]:
        return [f"The outcomes rise in the order {listing(self.labels, 12)}."]


def _in_order(labels: list[str], order: list[str]) -> list[str]:
    places = match_labels(labels, order)
    if unplaced := [label for label, place in zip(labels, places, strict=True) if place < 0]:
        raise InputError(
            f"The order of the outcomes {listing(unplaced)} is not known. List them all, lowest "
            "first: --order low,medium,high"
        )
    return [label for _, label in sorted(zip(places, labels, strict=True))]
