"""Ranking a pool by likeness to a few known cases.

The main job's model learns to tell the seeds from the pool. If the seeds are a fair sample of their
kind, its odds are in proportion to a row's chance of being of that kind (Elkan and Noto, 2008).
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from weighup.assessment.intervals import Interval
from weighup.data.frames import of_same_kind
from weighup.data.names import label_key
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.dataset.batch import Batch
from weighup.dataset.cases import Cases
from weighup.dataset.dataset import MOST_COLUMNS, Dataset, check_size
from weighup.dataset.result_tables import beside, id_columns, ids
from weighup.dataset.roles import Roles
from weighup.distributions.beta import Beta
from weighup.ensemble.cross_fitting import CrossFitter, Tested
from weighup.ensemble.members.best import BEST
from weighup.errors import InputError, check_range, listing
from weighup.explain.contributions import Explainer
from weighup.explain.reasons import reasons
from weighup.flags import for_caller
from weighup.guards.screening import SetAside, identifies, screen
from weighup.outcomes.classes import ClassOutcome
from weighup.tasks.seed_matching import row_counters, seeds_in_pool
from weighup.wording import counted

_FEWEST, _MOST_POOL, _TOP = 5, 30_000, 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Lookalikes:
    """`table` has the pool's best rows: `rank`, `score` and `reasons`.

    A score is how many times likelier than the pool's average a row is to be of the seeds' kind.
    `lift` is the same for the top tenth, measured on seeds that the model had not seen.
    """

    table: Any
    lift: Interval
    seeds: int
    pool: int
    seeds_in_pool: int
    set_aside: list[SetAside]

    def sentences(self) -> list[str]:
        lift = self.lift
        lines = []
        if lift.low <= 1:
            lines.append(
                "These seeds look no different from the pool, so do not rely on the ranking."
            )
        lines.append(
            f"Ranked {counted(self.pool, 'row')} by their likeness to "
            f"{counted(self.seeds, 'seed')}."
        )
        if self.seeds_in_pool:
            lines.append(
                f"Left out, as they are seeds: {counted(self.seeds_in_pool, 'row')} of the pool."
            )
        leaks = [each for each in self.set_aside if each.kind == "leak"]
        lines += [f"Set aside {each.column!r}: {each.reason}." for each in leaks]
        lines.append(
            f"Held-out seeds were {lift.value:.1f} times as common in the top tenth as in the "
            f"whole pool (90% interval {lift.low:.1f} to {lift.high:.1f})."
        )
        return lines

    def __repr__(self) -> str:
        return for_caller("\n".join(self.sentences()))


def lookalike(
    seeds: Any,
    pool: Any,
    *,
    top: int | None = None,
    drop: Any = (),
    keep: Any = (),
    seed: int = 0,
    **reading: Any,
) -> Lookalikes:
    """Rank the `pool` by likeness to the `seeds`. Each is a path or a data frame.

    They are compared on the columns that both have. Seeds that are only IDs are looked up in the
    pool. Seeds in the pool are known by their ID, or else by having the same cells. A column that
    only numbers each file's rows is no ID.

    Parameters
    ----------
    seeds : The known cases, or their IDs.
    pool : The rows to rank. The result's table is a frame of the same kind.
    top : How many of the best rows to give. By default, all.
    drop : Columns to ignore.
    keep : Columns to use as they are, though the guards would not.
    seed : Fixes how the cases are divided.
    reading : The options of `read_table`.
    """
    drop = [drop] if isinstance(drop, str) else list(drop or ())
    given_pool = pool
    pool = open_table(pool, most_columns=MOST_COLUMNS + len(drop), **reading)
    known = open_table(seeds, **reading)
    check_size(pool, roles := Roles.of(pool, "", drop=drop, keep=keep))
    shared = {name: own for name in pool.columns if (own := known.find(name))}
    if not shared:
        raise InputError(
            f"{known.name} and {pool.name} have no column in common. Give them the same header."
        )
    id_names = [
        name for name in pool.columns if (found := identifies(pool, name)) and found.kind == "id"
    ]
    cells = pl.DataFrame([_together(known, own, pool, name) for name, own in shared.items()])
    counters = [name for name in row_counters(cells, len(known)) if name not in roles.keep]
    if set(counters) == set(shared):
        raise InputError(
            f"{known.name} and {pool.name} share only {listing(counters)}, which numbers each "
            "file's own rows. Give the seeds an ID or other columns of the pool."
        )
    cells = cells.drop(counters)
    keys = [name for name in id_names if name in cells.columns]
    is_seed = seeds_in_pool(cells, len(known), keys[:1])
    candidates = np.flatnonzero(~is_seed)
    random = np.random.default_rng(seed)
    examples = np.arange(len(known))
    if set(cells.columns) <= set(id_names):
        cells = pool.cells.drop(counters)
        examples = np.flatnonzero(is_seed)
        offset = 0
    else:
        offset = len(known)
    if len(examples) < _FEWEST or len(candidates) < 2 * _FEWEST:
        raise InputError(
            f"It takes {_FEWEST} seeds and {2 * _FEWEST} other rows to learn from. There are "
            f"{len(examples)} and {len(candidates):,}."
        )
    both = replace(pool, cells=cells, lines=None)
    contrast = np.sort(random.permutation(candidates)[: max(_MOST_POOL, len(examples))])
    training = both.take(np.append(examples, offset + contrast))
    y = (np.arange(len(training)) < len(examples)).astype(float)
    outcome = ClassOutcome("", ["pool", "likeness"], focus=1)
    dataset = Dataset(training, outcome, roles, y, np.ones(len(y)), np.ones(len(y)))
    screened = screen(dataset)
    columns = screened.columns
    cases = Cases.of_dataset(dataset, Batch.of(training, columns))
    even = np.log([len(examples), len(contrast)])  # as if half the rows were seeds
    fitted = CrossFitter(cases, columns, outcome, BEST, seed, log_odds=even).run()
    plan = fitted.stack.plan

    ranked = Batch.of(both.take(offset + candidates), columns)
    scores = plan.scores(ranked.inputs, ranked.embeddings)
    odds = np.exp(scores.mean(axis=0)[0] - scores.max())
    best = np.argsort(-odds, kind="stable")[: top and check_range("top", top, 1, whole=True)]
    listed = Batch.of(both.take(offset + candidates[best]), columns)
    why = reasons(Explainer(plan, columns, outcome), listed, scores[..., best], 3)
    id_names = id_columns(pool.columns, id_names, [column.name for column in columns])
    table = beside(
        ids(pool, id_names)[candidates[best]],
        {"rank": np.arange(1, len(best) + 1), "score": odds[best] / odds.mean(), "reasons": why},
    )
    return Lookalikes(
        table=of_same_kind(table, given_pool),
        lift=_lift(cases, fitted.tests),
        seeds=len(examples),
        pool=len(candidates),
        seeds_in_pool=int(is_seed.sum()),
        set_aside=screened.set_aside,
    )


def _together(first: Table, own: str, second: Table, name: str) -> pl.Series:
    """A column of both tables, spelt alike, so that spelling cannot tell them apart."""
    kind, pair = second.kind(name), ((first, own), (second, name))
    if kind == "date":
        last_year = second.last_year(name)
        values = np.concatenate([table.clock(column, last_year).values for table, column in pair])
        seconds = pl.Series(name, values, nan_to_null=True)
        return (seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
    if kind == "number" and not np.nanmax(np.abs(second.numbers(name).values)) > 2**53:
        unit = second.unit(name)
        values = np.concatenate([table.numbers(column, unit).values for table, column in pair])
        return pl.Series(name, values, nan_to_null=True)
    in_pool = second.text(name)
    return pl.concat([_spelt_as(first.text(own), in_pool), in_pool]).rename(name)


def _spelt_as(cells: pl.Series, pool: pl.Series) -> pl.Series:
    """The cells, with each label that the pool spells otherwise in the pool's commonest spelling.

    A spelling that only the seeds have would else be the surest sign of one.
    """
    own = cells.drop_nulls().unique()
    own = own.filter(~own.is_in(pool.implode()))
    if own.is_empty():
        return cells
    counts = pool.drop_nulls().rename("spelling").value_counts().sort("count", "spelling")
    commonest = {label_key(spelling): spelling for spelling in counts["spelling"]}
    return cells.replace(own, [commonest.get(label_key(each), each) for each in own])


def _lift(cases: Cases, tested: list[Tested]) -> Interval:
    """From the share of held-out seeds that outrank nine tenths of the held-out pool."""
    hits = total = 0.0
    for fold in tested:
        chance = fold.belief.mean()[:, 1]
        seed = cases.y[fold.cases] == 1
        weight = cases.weight[fold.cases][seed]
        pool = np.sort(chance[~seed])
        # The shares of the pool above each seed, and at least level with it. A tie counts in part.
        above = 1 - pool.searchsorted(chance[seed], "right") / len(pool)
        level = 1 - pool.searchsorted(chance[seed], "left") / len(pool)
        tied_inside = np.clip((_TOP - above) / (level - above).clip(1e-12), 0, 1)
        hits += np.where(level > above, tied_inside, above < _TOP) @ weight
        total += weight.sum()
    # Each seed also trains the folds that test the others. Where there is little to learn, that
    # doubles the variance, so the interval is that of half as many seeds.
    share = Beta(np.array([hits / 2 + 0.5]), np.array([(total - hits) / 2 + 0.5]))
    low, high = share.interval(0.9)
    return Interval(*(float(each / _TOP) for each in (hits / total, low[0], high[0])))
