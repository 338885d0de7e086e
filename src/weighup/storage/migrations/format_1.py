"""From format 1 to format 2. Each function changes the records of one tag."""

import math
import re
from collections.abc import Callable

import numpy as np

from weighup.storage.tree import Record


def _column(record: Record) -> None:
    """A column knew neither its unit nor its clock, kept every level, and had a free trend."""
    record.fields |= {
        "distinct": 0,
        "unit": None,
        "missing_codes": [],
        "clock": "utc",
        "last_year": 2068,
        "window": [],
        "rare_share": 0.0,
        "aliases": _thousands_as_units(record.fields["levels"]),
    }


def _thousands_as_units(levels: list[str]) -> dict[str, int]:
    """Format 1 took 10, 10,000 and 10.000 for one level."""
    aliases: dict[str, int] = {}
    for place, level in enumerate(levels):
        if number := re.fullmatch(r"0*(-?[1-9]\d{0,2})(?:[.,]0+)?", level):
            aliases |= {number[1] + ending: place for ending in ("", ",000", ".000")}
    return aliases


def _outcome(record: Record) -> None:
    record.fields |= {"unit": None, "missing_codes": []}


def _count_head(record: Record) -> None:
    record.fields["highest"] = math.inf


def _scale(record: Record) -> None:
    record.fields["ceiling"] = math.inf


def _advisor_summary(record: Record) -> None:
    """The rows that were learned from left no sketch, so they cannot be recognised."""
    record.fields |= {"time": None, "group": None, "saving_if_known": None, "sketches": []}
    record.fields["shortfall"] = []


def _recommender(record: Record) -> None:
    if record.state and "tastes_" in record.state:
        record.state["factorization_"] = record.state.pop("tastes_")


def _roles(record: Record) -> None:
    record.fields |= {"exposure_unit": None, "found": []}


def _assessment(record: Record) -> None:
    """Only the saving over the best constant action and the current rule had an interval."""
    record.fields |= {"notes": [], "saving_over": {}}


def _leeway(record: Record) -> None:
    record.fields |= {"lost_if_half": None, "lost_if_double": None}


def _effect(record: Record) -> None:
    """A column's importance was how far it moved the scores."""
    record.fields |= {"influence": record.fields["importance"], "cycle": None}


def _without_chirality(record: Record) -> None:
    """A molecule and its mirror image had one fingerprint."""
    record.fields["chirality"] = False


def _costs(record: Record) -> None:
    record.fields |= {"forbid": {}, "otherwise": None}


def _advisor(record: Record) -> None:
    """A share was met by one price, which is a demand curve of one point."""
    costs, prices = record.fields["costs"], record.fields["summary"].fields["prices"]
    demand = {}
    for action, limit in (costs.fields["capacity"] if costs else {}).items():
        if isinstance(limit, str) and (share := float(limit[:-1]) / 100):
            curve = {"shares": np.array([share]), "gains": np.array([prices.get(action, 0.0)])}
            groups = {"sizes": np.empty(0), "arrivals": np.empty(0)}
            demand[action] = Record("Demand", {"share": share, **curve, **groups})
    record.fields |= {"demand": demand, "often_unreadable": [], "shared": []}


CHANGES: dict[str, Callable[[Record], None]] = {
    "Advisor": _advisor,
    "Costs": _costs,
    "Assessment": _assessment,
    "Column": _column,
    "Content": _without_chirality,
    "MoleculeEncoder": _without_chirality,
    "Effect": _effect,
    "Leeway": _leeway,
    "CountHead": _count_head,
    "Outcome": _outcome,
    "Recommender": _recommender,
    "Roles": _roles,
    "Scale": _scale,
    "Summary": _advisor_summary,
}
