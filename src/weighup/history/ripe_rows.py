"""Leaving out the cases whose outcomes were not yet known when their table was written."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from weighup.data.pieces import Pieces
from weighup.data.table import Table
from weighup.errors import InputError
from weighup.history.recipe import HistoryRecipe
from weighup.history.spool import Spilled, Spool
from weighup.history.times import extent
from weighup.wording import counted

_TIMES_KEPT = 2000  # of each piece, to find where the table ends


@dataclass(frozen=True, eq=False)
class RipeRows:
    """A table's rows up to `until` are ripe, and it has so many `unripe` ones."""

    #: Each piece's times.
    times: list[np.ndarray | Spilled]
    unripe: int
    until: float
    recipe: HistoryRecipe
    #: Whether the user said when the outcomes were recorded.
    is_stated: bool

    @classmethod
    def of(cls, pieces: Pieces, recipe: HistoryRecipe, as_of: Any, spool: Spool) -> "RipeRows":
        """The outcomes were recorded `as_of` that time, by default that of the table's last row.

        A table without a ripe row is refused. Its outcomes alone cannot show that they are all in.
        """
        assert recipe.delay is not None
        times, few, dated = [], [], 0
        for own in pieces.map(partial(_times, recipe)):
            times.append(spool.keep(own))
            own = own[np.isfinite(own)]
            dated += len(own)
            few += [own[:: 1 + len(own) // _TIMES_KEPT], own[own == own.max(initial=-np.inf)][:1]]
        some = np.concatenate(few)
        end = extent(some)[1] if len(some) else math.inf
        recorded = end if as_of is None else _stated_time(recipe, as_of)
        until = recipe.delay.cutoff(recorded) if math.isfinite(recorded) else math.inf
        unripe = sum(int(np.count_nonzero(own[:] > until)) for own in times)
        rows = cls(times, unripe, until, recipe, as_of is not None)
        if 0 < unripe == dated:
            raise InputError(
                f"An outcome takes {recipe.delay.text} to be known, so only cases up to "
                f"{recipe.case_scale.show(until)} have one, and {pieces.name} has none so old. "
                f"Give older cases.{rows._advice}"
            )
        return rows

    def among(self, pieces: Pieces) -> Pieces:
        """The ripe rows of the same table's pieces, which may have more columns by now."""
        return pieces.through(partial(_step_for, self.times, self.until)) if self.unripe else pieces

    @property
    def _advice(self) -> str:
        if self.is_stated:
            return ""
        return " If the outcomes were recorded later than the last row, say when with --as-of."

    def notes(self) -> list[str]:
        if not self.unripe:
            return []
        assert self.recipe.delay is not None
        return [
            f"Left out, as an outcome takes {self.recipe.delay.text} to be known: the "
            f"{counted(self.unripe, 'row')} after {self.recipe.case_scale.show(self.until)}."
            + self._advice
        ]


def _stated_time(recipe: HistoryRecipe, as_of: Any) -> float:
    try:
        time = recipe.case_scale.read_cell(as_of, "as_of", recipe.spelling)
    except InputError:
        time = math.nan
    if math.isnan(time):
        wanted = "a date such as 2024-01-31" if recipe.case_scale.dated else "a number"
        raise InputError(f"--as-of is {as_of!r}. Give {wanted}, as {recipe.time!r} has them.")
    return time


def _times(recipe: HistoryRecipe, table: Table, number: int) -> np.ndarray:
    (name,) = table.require([str(recipe.time)], "says whether a case's outcome is known yet")
    return recipe.case_scale.read(replace(table, assumed=recipe.spelling), name)


def _step_for(times: list[np.ndarray | Spilled], until: float, number: int) -> partial[Table]:
    return partial(_without, times[number][:] > until)


def _without(is_unripe: np.ndarray, table: Table) -> Table:
    return table.take(np.flatnonzero(~is_unripe)) if is_unripe.any() else table
