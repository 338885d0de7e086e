"""Savings on quantities

A unit too low costs 3 and a unit too high 1, and savings are against the best constant quantity.
The method is that [for classes](#savings-on-classes), and both peers are fitted to the 75% quantile
itself. The last column is how often weighup's 90% interval held the outcome.

The aim is a lead of 3 points, with no table more than 3 behind. Both are missed: weighup is level
with AutoGluon. An outcome of few values often falls on an end of its interval,
which counts as held.
"""

from benchmarks import panel, panel_scores


def table():
    return panel_scores.table(panel.QUANTITIES, panel_scores.QuantityTrial)
