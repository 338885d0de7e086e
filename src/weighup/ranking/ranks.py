"""The `rank` column of `decide` and `predict`, which needs every piece's answers first."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from weighup.data.names import find_name
from weighup.data.table import Table
from weighup.decisions.costs import Costs
from weighup.outcomes.base import Outcome
from weighup.ranking.queries import Queries, query_codes
from weighup.ranking.relevance import Relevance


@dataclass(frozen=True, eq=False)
class Ranker:
    """Ranks by the expected outcome or, with costs such as "3 per query", as those places go."""

    among: str
    outcome: Outcome
    costs: Costs | None

    def ranked(self, answers: Iterator[tuple[pl.DataFrame, np.ndarray]]) -> Iterator[pl.DataFrame]:
        """From each piece's answers and `query_codes`. All but the first wait in a folder."""
        with tempfile.TemporaryDirectory(prefix="weighup-") as folder:
            waiting: list[pl.DataFrame | Path] = []
            codes, merits = [], []
            for frame, own_codes in answers:
                codes.append(own_codes)
                merits.append(self._merits(frame))
                if waiting:
                    frame.write_parquet(path := Path(folder, str(len(waiting))), compression="lz4")
                waiting.append(path if waiting else frame)
            ranks = Queries.of(np.concatenate(codes)).ranks(*np.concatenate(merits, axis=1))
            for each in waiting:
                frame = pl.read_parquet(each) if isinstance(each, Path) else each
                yield _with_ranks(frame, ranks[: len(frame)])
                ranks = ranks[len(frame) :]

    def whole(self, frame: pl.DataFrame, table: Table) -> pl.DataFrame:
        """The answers to a table that is in memory, with their ranks."""
        (ranked,) = self.ranked(iter([(frame, query_codes(table, self.among))]))
        return ranked

    def _merits(self, frame: pl.DataFrame) -> np.ndarray:
        """Two lines: what comes first, and what breaks its ties."""
        if labels := self.outcome.labels:
            chances = np.column_stack([frame[f"p_{label}"].to_numpy() for label in labels])
            expected = chances @ Relevance.of(self.outcome).grades
        else:
            expected = frame["mean"].to_numpy()
        if (action := self._limited_action) is None:
            return np.array([expected, expected])
        assert self.costs is not None
        costs = {name: frame[f"cost_{name}"].to_numpy() for name in self.costs.actions}
        own = costs.pop(action)
        savings = np.fmin.reduce(list(costs.values())) - own
        got_place = (frame["action"] == action).fill_null(False).to_numpy()
        return np.array([got_place, savings])

    @property
    def _limited_action(self) -> str | None:
        """The action with a capacity for each query, if there is just one."""
        limits = self.costs.limit_of.items() if self.costs else ()
        actions = [name for name, limit in limits if find_name(limit.column or "", [self.among])]
        return actions[0] if len(actions) == 1 else None


def _with_ranks(frame: pl.DataFrame, ranks: np.ndarray) -> pl.DataFrame:
    """They come first among the results. An ID that is called "rank" gives way."""
    frame = frame.rename({"rank": "rank (given)"}, strict=False)
    first = next(
        place
        for place, name in enumerate(frame.columns)
        if name in ("action", "mean") or (name.startswith("p_") and frame[name].dtype.is_float())
    )
    return frame.insert_column(first, pl.Series("rank", ranks))
