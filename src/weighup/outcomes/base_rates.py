"""Correcting for training data that was sampled at other outcome rates than real life's.

If only the rates differ, Bayes' rule multiplies each class's chance by its real share over its
share in the sample. The same ratios weigh the rows when savings are counted.
"""

from collections.abc import Mapping

import numpy as np

from weighup.data.names import match_labels
from weighup.errors import InputError, listing
from weighup.outcomes.base import Outcome


def real_shares(
    rates: Mapping[object, float | str], outcome: Outcome, sampled: np.ndarray
) -> np.ndarray:
    """Every class's real share. Those not named divide the rest as they do in the sample."""
    if outcome.kind != "class":
        raise InputError(
            "--rate gives the real share of a class, but this outcome is not an unordered class. "
            "Use --weight."
        )
    shares = np.full(len(sampled), np.nan)
    for (label, given), place in zip(
        rates.items(), match_labels(rates, outcome.labels), strict=True
    ):
        if place < 0:
            raise InputError(
                f"--rate names {str(label)!r}, but the outcomes are {listing(outcome.labels)}."
            )
        text = str(given).strip().replace(",", ".")
        try:
            shares[place] = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            shares[place] = -1
        if not 0 < shares[place] < 1:
            raise InputError(
                f"The rate of {str(label)!r} is {given!r}. Give a share above 0 and below 1, like "
                "0.05 or 5%."
            )
    unnamed, rest = np.isnan(shares), 1 - np.nansum(shares)
    if (rest <= 0) if unnamed.any() else abs(rest) > 1e-3:
        raise InputError("The rates must add up to 1, or to less if some outcome is not named.")
    shares[unnamed] = rest * sampled[unnamed] / (sampled[unnamed].sum() or 1)
    return shares
