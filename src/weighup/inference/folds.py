"""Scoring a fit on rows held out from it, for where leave-one-out has no shortcut."""

from dataclasses import replace

import numpy as np

from weighup.data.source import Arrays, Block, Converted
from weighup.inference.leave_one_out import strengths_to_try, walk_downhill
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import Mode, find_mode
from weighup.inference.priors import Prior
from weighup.numerics.folds import deal_by_position

FOLDS = 5


def fold_of(block: Block) -> np.ndarray:
    return deal_by_position(block.start, len(block), FOLDS)


def splits(likelihood: Likelihood) -> list[tuple[Likelihood, Likelihood]]:
    """For each fold that leaves rows on both sides, the likelihood without it and of it.

    A fold's own rows are copied out. In the rest they stay where they are, and weigh nothing.
    """
    if not isinstance(likelihood.source, Arrays):  # nothing is copied out of a table on disk

        def side(fold: int, own: bool) -> Likelihood:
            source = Converted(
                likelihood.source,
                lambda b: replace(b, weight=b.weight * ((fold_of(b) == fold) == own)),
            )
            return replace(likelihood, source=source)

        return [
            (side(fold, False), side(fold, True))
            for fold in range(min(FOLDS, likelihood.source.rows - 1))
        ]
    rows = likelihood.source.whole
    sides = (
        (replace(rows, weight=rows.weight * ~own), rows.take(np.flatnonzero(own)))
        for own in (fold_of(rows) == k for k in range(FOLDS))
    )
    return [
        (replace(likelihood, source=Arrays(rest)), replace(likelihood, source=Arrays(held)))
        for rest, held in sides
        if rest.weight.any() and held.weight.any()
    ]


def best_ridge_by_folds(likelihood: Likelihood, unit: Prior) -> float:
    strengths, pairs = strengths_to_try(likelihood, unit), splits(likelihood)
    latest: dict[int, Mode] = {}

    def loss(place: int) -> float:
        for fold, (rest, _) in enumerate(pairs):
            latest[fold] = find_mode(
                rest, unit * strengths[place], curvature=False, start=latest.get(fold)
            )
        return sum(held.at(latest[fold].theta).loss for fold, (_, held) in enumerate(pairs))

    return float(strengths[walk_downhill(loss, 2 * len(strengths) // 3, len(strengths))])
