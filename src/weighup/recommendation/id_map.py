"""From the users' or the items' names to row numbers, and to their side information."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from weighup.data.forks import refuse_after_fork
from weighup.data.frames import to_polars
from weighup.data.names import match_labels
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features.coordinates import Coordinates


def names_of(values: Any, what: str) -> pl.Series:
    """Names as a series. 7, 7.0 and " 7" are one name, and 007 is another."""
    refuse_after_fork()
    values = [values] if np.ndim(values) == 0 else values
    if not isinstance(values, pl.Series):
        values = to_polars(
            {"name": values if isinstance(values, list) else np.asarray(values)}
        ).to_series()
    if not values.dtype.is_integer():
        values = (
            Table(pl.DataFrame({"name": values})).text("name").str.strip_chars().replace("", None)
        )
    if values.null_count():
        raise InputError(
            f"Row {values.is_null().arg_true()[0]} (counting from 0) has no {what}. Name one, or "
            "drop the row."
        )
    return values.rename("name")


def paired(users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two at one length, if they have it already or either is a single one."""
    if len({len(users), len(items)} - {1}) > 1:
        raise InputError("Give as many users as items, or just one of either.")
    users, items = np.broadcast_arrays(users, items)
    return users, items


def _alike(a: pl.Series, b: pl.Series) -> tuple[pl.Series, pl.Series]:
    kind = pl.Int64 if a.dtype.is_integer() and b.dtype.is_integer() else pl.String
    return a.cast(kind), b.cast(kind)


@dataclass(frozen=True, eq=False)
class IdMap:
    """`names` are sorted. `coordinates` turns a row of side information into numbers."""

    names: np.ndarray
    coordinates: Coordinates | None

    @classmethod
    def of(cls, names: pl.Series, side: Any, what: str) -> tuple["IdMap", np.ndarray, np.ndarray]:
        """The map, each given name's place in it, and each member's information.

        `side` is a table whose first column has the names. Those without ratings join the map.
        """
        table = None if side is None else open_table(side)
        listed = names[:0] if table is None else names_of(table.column(table.columns[0]), what)
        if table is not None and (listed.is_duplicated().any() or len(table.columns) < 2):
            raise InputError(
                f"{table.name} needs one row for each {what}, with its name first and then what "
                "is known of it."
            )
        if table is not None:
            listed = cls(names.unique().sort().to_numpy(), None).respelt(listed)
        names, listed = _alike(names, listed)
        if table is not None and not listed.is_in(names.implode()).any():
            raise InputError(
                f"The first column of {table.name}, {table.columns[0]!r}, names no {what} of the "
                "ratings. Put the names first."
            )
        everyone = pl.concat([names, listed]).unique().sort()
        coordinates = table and Coordinates.learn(table, table.columns[1:], sets=True)
        id_map = cls(everyone.to_numpy(), coordinates or None)
        places = id_map.find(names)
        counts = np.bincount(places, minlength=len(everyone))
        information = id_map.information(counts, None)
        if table is not None:
            described = id_map.information(np.zeros(len(table)), table)
            information[id_map.find(listed), 2:] = described[:, 2:]
        return id_map, places, information

    @cached_property
    def series(self) -> pl.Series:
        return pl.Series("name", self.names.tolist())

    def find(self, names: pl.Series) -> np.ndarray:
        """Each name's place, or −1."""
        names, known = _alike(names, self.series)
        return names.replace_strict(
            known, np.arange(len(known)), default=-1, return_dtype=pl.Int64
        ).to_numpy()

    def match(self, names: pl.Series) -> np.ndarray:
        """`find` for names from another file, which may have 7.0 for 7, 7 for 007 or capitals."""
        places = self.find(names)
        unknown = names.filter(places < 0).unique()
        if not len(unknown) or (names.dtype.is_integer() and self.series.dtype.is_integer()):
            return places
        matches = match_labels(unknown, self.names.tolist())
        loose = names.replace_strict(unknown, matches, default=-1, return_dtype=pl.Int64)
        return np.where(places < 0, loose.to_numpy(), places)

    def respelt(self, names: pl.Series) -> pl.Series:
        """A list of one row for each name, with the known ones spelt as they are here.

        If the list itself has two spellings, they are two names.
        """
        places = self.match(names)
        spellings = pl.DataFrame({"name": names, "place": places})
        is_only = spellings.select(pl.col("name").n_unique().over("place") == 1).to_series()
        rows = np.flatnonzero(is_only.to_numpy() & (places >= 0))
        names, known = _alike(names, self.series)
        return names.clone().scatter(rows, known.gather(places[rows]))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {str(name): place for place, name in enumerate(self.names.tolist())}

    def find_plain(self, names: Any) -> np.ndarray | None:
        """`find` for a few strings or whole numbers. It needs no Polars, so it works after a
        fork."""
        names = [names] if np.ndim(names) == 0 else names
        if (
            isinstance(names, pl.Series)
            or len(names) > 1000
            or not all(isinstance(n, str | Integral) for n in names)
        ):
            return None
        return np.array([self._places.get(str(name).strip(), -1) for name in names], dtype=np.intp)

    def look_up(
        self, names: Any, what: str, side: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each name's place or −1, the newcomers that the `side` table has, and their rows of
        `information`."""
        if side is not None or (places := self.find_plain(names)) is None:
            names = names_of(names, what)
            places = self.find(names)
        if side is None or (places >= 0).all():
            return places, np.empty(0, np.intp), self.information(np.zeros(0), None)
        table = open_table(side)
        listed = names_of(table.column(table.columns[0]), "name").to_numpy()
        rows = IdMap(listed, None).find(names)
        described = np.flatnonzero((places < 0) & (rows >= 0))
        return places, described, self.information(np.zeros(len(table)), table)[rows[described]]

    def information(self, counts: np.ndarray, table: Table | None) -> np.ndarray:
        """A constant, how much each was rated, which itself says much, and the side information."""
        width = self.coordinates.width if self.coordinates else 0
        known = (
            self.coordinates.of(table)
            if self.coordinates and table is not None
            else np.zeros((len(counts), width))
        )
        return np.c_[np.ones(len(counts)), np.log(np.maximum(counts, 1)), known]
