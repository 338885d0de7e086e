"""What learns from every row of a table that was sampled, if anything would gain by it."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from weighup.advisor.fitting.learning import Learned
from weighup.data.pieces import Pieces
from weighup.ensemble.stack import Stack

#: A sample that is cut into five folds gives them up for trees of this many times the information.
_WORTH_THE_FOLDS = 2
#: A fold needs so many test cases without the commonest outcome to stop such trees.
_FEWEST_TO_STOP = 200
#: Beside other members, an additive one gains nothing from more cases than these.
_AMPLE_FOR_CURVES = 200_000


def refitted_member(learned: Learned) -> Literal["trees", "additive"] | None:
    if learned.past.sample.is_whole or not learned.fitted.folds:
        return None
    from weighup.ensemble.all_rows_trees import trees_learner

    fitter, dataset = learned.fitter, learned.past.dataset
    if trees_learner(fitter) is not None:
        # The sample has every row of a rare outcome, and more of the commonest say little.
        outcomes, places = np.unique(dataset.y, return_inverse=True)
        commonest = np.bincount(places, dataset.stands_for).argmax()
        gain = dataset.stands_for[places != commonest].mean()
        to_stop = fitter.cases.y[learned.fitted.folds[0].cases] != outcomes[commonest]
        least_gain = _WORTH_THE_FOLDS if fitter.schedule.is_jackknife else 1
        if gain > least_gain and to_stop.sum() >= _FEWEST_TO_STOP:
            return "trees"
    is_ample = len(fitter.recipe.learners) > 1 and len(fitter.cases) > _AMPLE_FOR_CURVES
    can_refit = fitter.recipe.refit_sentence is not None and fitter.schedule.is_jackknife
    return "additive" if can_refit and not is_ample else None


def final_stack(learned: Learned, pieces: Pieces, advance: Callable[[float], None]) -> Stack:
    """`pieces` are those of the whole table. `advance` hears of each share of the work."""
    member = refitted_member(learned)
    if member is None:
        return learned.fitted.stack
    from weighup.ensemble.all_rows import refit_to_all_rows
    from weighup.ensemble.all_rows_trees import grow_on_all_rows
    from weighup.ensemble.whole_table import WholeTable

    past = learned.past
    whole = WholeTable(pieces, past.sample.starts, past.sample.positions[past.whole.labelled_rows])
    refit = grow_on_all_rows if member == "trees" else refit_to_all_rows
    return refit(learned.fitter, learned.fitted, past.dataset, learned.batch, whole, advance)


def sampling_sentence(learned: Learned) -> str | None:
    """What was learned from a sample, and what from every row."""
    past = learned.past
    if past.sample.is_whole:
        return None
    sample = f"a sample of {len(past.dataset):,} rows"
    if np.ptp(past.sample.weight):
        sample += ", with more of the rare outcomes"
    sentences = {
        "trees": "The trees learned from every row that was not held out. The test used {sample}.",
        "additive": str(learned.fitter.recipe.refit_sentence),
        None: "The model and the test used {sample}.",
    }
    return sentences[refitted_member(learned)].format(sample=sample)
