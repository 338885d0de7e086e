"""Unordered classes: a logistic model for two, and a softmax for more."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from weighup.data.names import match_labels
from weighup.data.table import Table
from weighup.errors import InputError, listing
from weighup.features.association import class_scores
from weighup.inference.families.base import Family
from weighup.inference.families.classes import Binomial, Multinomial
from weighup.outcomes.labelled import Labelled, labels_in

_FEWEST_IN_FOCUS = 30  # cases


@dataclass(frozen=True)
class ClassOutcome(Labelled):
    kind: ClassVar[str] = "class"

    @classmethod
    def learn(cls, table: Table, name: str, named: list[str], order: list[str]) -> Self:
        return cls(name, labels_in(table, name, named))

    def with_focus(self, y: np.ndarray, weight: np.ndarray) -> Self:
        """Of yes and no, or 1 and 0, the focus is the yes. Otherwise it is the rarest.

        A class of a handful of cases is passed over if another minority has enough to be judged.
        """
        flags = match_labels(self.labels, ["0", "1"])
        if sorted(flags) == [0, 1]:
            return replace(self, focus=flags.index(1))
        counts = np.bincount(y.astype(np.intp))
        rarest_first = np.bincount(y.astype(np.intp), weight).argsort(kind="stable").tolist()
        judgeable = (label for label in rarest_first[:-1] if counts[label] >= _FEWEST_IN_FOCUS)
        return replace(self, focus=next(judgeable, rarest_first[0]))

    def real_shares(self, rates: Mapping[Any, float | str], sampled: np.ndarray) -> np.ndarray:
        """Classes that are not named divide the rest as they do in the sample.

        If only the rates differ, Bayes' rule multiplies each class's chance by its real share over
        its share in the sample. The same ratios weigh the rows when savings are counted.
        """
        shares = np.full(len(sampled), np.nan)
        for label, place in zip(rates, match_labels(rates, self.labels), strict=True):
            if place < 0:
                raise InputError(
                    f"--rate names {str(label)!r}, but the outcomes are {listing(self.labels)}."
                )
            shares[place] = _share(str(label), rates[label])
        unnamed = np.isnan(shares)
        rest = 1 - np.nansum(shares)
        adds_up = rest > 0 if unnamed.any() else abs(rest) <= 1e-3
        if not adds_up:
            raise InputError("The rates must add up to 1, or to less if some outcome is not named.")
        shares[unnamed] = rest * sampled[unnamed] / (sampled[unnamed].sum() or 1)
        return shares

    def association_scores(self, y: np.ndarray) -> np.ndarray:
        return class_scores(y)

    def family(self) -> Family:
        labels = np.array(self.labels)
        return Binomial(labels) if len(labels) == 2 else Multinomial(labels)

    def check_monotone(self) -> None:
        if len(self.labels) > 2:
            raise InputError(
                "Several classes have no direction for --increasing or --decreasing. If they are "
                "ordered, give their --order."
            )


def _share(label: str, given: float | str) -> float:
    text = str(given).strip().replace(",", ".")
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = np.nan
    if not 0 < share < 1:
        raise InputError(
            f"The rate of {label!r} is {given!r}. Give a share above 0 and below 1, like 0.05 or "
            "5%."
        )
    return share
