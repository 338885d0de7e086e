"""Savings on classes

The share of the best constant action's cost that is saved on held-out rows, averaged over three
random splits of each table, with up to 3,000 rows to learn from and 3,000 to test on. The costs are
made up. They, the splits and the two halves were fixed before any result was seen
(`benchmarks/panel.py`). The derived features and the deep trees were chosen on the tuning half and
five tables outside the panel. The additive model and the head are older, and their defaults saw
HealthInsurance, email, stackoverflow, ad_data, Wage and concrete of the reported half.

- weighup gets the raw table and the costs. Where the same people are in the test rows, `keep` names
  their column. A case that it withholds gets the constant action.
- AutoGluon 1.6.3 has its default preset, one thread, no time limit, and the log loss or the 75%
  quantile's as its metric. It blends LightGBM, CatBoost, XGBoost, forests and a torch network, as
  far as they suit the task. Its FastAI network was left out, and its slower presets, which bag and
  stack, were not run. Either might help it.
- CatBoost 1.2.10 has its default settings, and dates as numbers.

Both peers are told which numbers are codes, and take the action with the least expected cost under
their chances. They may remember a level that under five rows share, which weighup may not. Their
answers are computed once, in an environment of their own: see `benchmarks/panel_peers.py`.

Where weighup finds a time column it prepares for later cases, while a random split rewards filling
in between known ones. `--time none` says that new cases are from the same period.

The aim is a lead of 2 points over AutoGluon, with no table more than 3 behind. Both are missed, and
the mean lead is about the size of its standard error over the tables. In sales_fraud two thirds of
the test rows have a salesperson whom under five training rows share.
"""

from benchmarks import panel, panel_scores


def table():
    return panel_scores.table(panel.CLASSES, panel_scores.ClassTrial)
