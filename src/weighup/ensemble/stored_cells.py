"""Whether a column's stored cells, such as thumbnails of users' photographs, earn their place."""

from dataclasses import replace
from typing import Any

import numpy as np

from weighup.ensemble.embedding_ridge import scores_without_columns
from weighup.ensemble.fold_fitting import FoldFitter, Tuning

#: They must gain so much held-out log likelihood, in all and for each case.
_LEAST_GAIN, _LEAST_GAIN_PER_CASE = 3.0, 0.002


def are_worth_storing(fitter: FoldFitter, place: int, without: Any) -> bool:
    """Whether the embedding of the input at `place` beats the one `without` the stored cells."""
    cases = fitter.cases
    everything = np.arange(len(cases))
    family, rows, baseline = fitter.ridge_problem(everything)
    start = scores_without_columns(baseline, rows)

    def held_out_scores(embedding: Any) -> np.ndarray:
        alone = replace(fitter, cases=replace(cases, embeddings={place: embedding}))
        ((_, scores),) = alone.ridges(everything, Tuning())
        return start + scores

    full, lean = held_out_scores(cases.embeddings[place]), held_out_scores(without)
    weight = rows.weight / rows.weight.mean()
    gain = family.loss(lean, rows.y, weight)[0] - family.loss(full, rows.y, weight)[0]
    gain /= family.dispersion(full, rows.y, weight)
    return gain > _LEAST_GAIN + _LEAST_GAIN_PER_CASE * len(rows)
