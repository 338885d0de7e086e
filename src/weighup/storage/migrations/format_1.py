"""From format 1 to format 2. Each function changes the records of one tag."""

import math
import re
from collections.abc import Callable

import numpy as np

from weighup.storage.tree import Record

#: For each kind of content, its column's tag and the fields that it keeps.
_EMBEDDED = {
    "text": ("TextColumn", ["vocabularies", "counts_unknown"]),
    "tags": ("TagsColumn", ["vocabularies"]),
    "molecule": ("MoleculeColumn", ["landmarks", "whitening", "chirality"]),
    "image": ("ImageColumn", ["landmarks", "whitening", "scale", "shape"]),
    "audio": ("AudioColumn", ["landmarks", "whitening", "scale"]),
    "video": ("VideoColumn", ["landmarks", "whitening", "scale"]),
}
_OUTCOMES = {
    "class": "ClassOutcome",
    "ordered": "OrderedOutcome",
    "count": "CountOutcome",
    "number": "NumberOutcome",
}


def _column(record: Record) -> None:
    """One class held every kind. It knew no unit or clock, and kept every level and its trend."""
    old = record.fields
    fields = {"name": old["name"], "missing_share": old["missing_share"]}
    continuous = {"quantiles": old["profile"], "window": []}
    match old["kind"]:
        case "number":
            record.tag = "NumberColumn"
            fields |= continuous | {"sizes": old["sizes"], "distinct": 0}
            fields |= {"unit": None, "missing_codes": []}
        case "date":
            record.tag = "DateColumn"
            fields |= continuous | {"cycles": old["cycles"], "clock": "utc", "last_year": 2068}
        case "category":
            record.tag = "CategoryColumn"
            fields |= {"levels": old["levels"], "weights": old["profile"], "rare_share": 0.0}
            fields["aliases"] = _thousands_as_units(old["levels"])
        case _:
            content = old["content"].fields | {"chirality": False, "counts_unknown": False}
            record.tag, names = _EMBEDDED[content["kind"]]
            fields |= {name: content[name] for name in names}
    record.fields = fields


def _thousands_as_units(levels: list[str]) -> dict[str, int]:
    """Format 1 took 10, 10,000 and 10.000 for one level."""
    aliases: dict[str, int] = {}
    for place, level in enumerate(levels):
        if number := re.fullmatch(r"0*(-?[1-9]\d{0,2})(?:[.,]0+)?", level):
            aliases |= {number[1] + ending: place for ending in ("", ",000", ".000")}
    return aliases


def _outcome(record: Record) -> None:
    """One class held every kind."""
    kind = record.fields.pop("kind")
    record.tag = _OUTCOMES[kind]
    if kind in ("count", "number"):
        record.fields |= {"unit": None, "missing_codes": []}


def _members(record: Record) -> None:
    """A fold held its features' tables itself, and its curves and trees were bare."""
    old = record.fields
    members = []
    for model in old["models"]:
        if model.tag == "Additive":
            model = Record("AdditiveMember", {"curves": model})
        elif model.tag == "Forest":
            model = Record("TreesMember", {"forest": model})
        members.append(model)
    features = {"encoded": old["encoded"], "tables": old["tables"], "ridges": old["specialists"]}
    features["derived"] = []
    record.fields = {"features": Record("FoldFeatures", features), "members": members}


def _ridge(record: Record) -> None:
    record.fields["bend"] = 0.0


def _ridge_sum(record: Record) -> None:
    record.fields["derived"] = 0


def _stack(record: Record) -> None:
    record.fields["noise"] = None


def _forest(record: Record) -> None:
    """Trees were padded to one size, and each added to one output, in turn.

    Their leaves were numbered from left to right, and a split had a bit cleared in `survivors` for
    each leaf on its left. A split came after its parent, and the padding had no bit cleared.
    """
    old = record.fields
    on_left = ~old["survivors"]
    is_split = on_left != 0
    sizes = is_split.sum(axis=1)
    lowest_bit = on_left & (~on_left + np.uint64(1))
    leftmost = np.bitwise_count(lowest_bit - np.uint64(1))[is_split]
    first_on_right = leftmost + np.bitwise_count(on_left)[is_split]

    # Now a tree's leftmost leaf is 0, and the leftmost on the right of its split i is i + 1.
    tree, place = is_split.nonzero()
    number = np.zeros(old["leaves"].shape, np.int32)
    number[tree, first_on_right] = place + 1
    is_leaf = np.arange(number.shape[1]) <= sizes[:, None]
    values = np.zeros(number.shape)
    values[is_leaf.nonzero()[0], number[is_leaf]] = old["leaves"][is_leaf]
    record.fields = {
        "sizes": sizes.astype(np.int32),
        "parent": number[tree, leftmost],
        **{name: old[name][is_split] for name in ("feature", "threshold", "missing_right")},
        "values": values[is_leaf][:, None],
        "first_output": np.arange(len(sizes), dtype=np.int32) % len(old["intercept"]),
        "intercept": old["intercept"],
    }


def _count_head(record: Record) -> None:
    record.fields["highest"] = math.inf


def _scale(record: Record) -> None:
    record.fields["ceiling"] = math.inf


def _recommender(record: Record) -> None:
    if record.state and "tastes_" in record.state:
        record.state["factorization_"] = record.state.pop("tastes_")


def _roles(record: Record) -> None:
    record.fields |= {"action": None, "propensity": None, "entry": None}
    record.fields |= {"exposure_unit": None, "found": [], "known_after": 0.0, "subject": None}


def _leeway(record: Record) -> None:
    record.fields |= {"lost_if_half": None, "lost_if_double": None}


def _effect(record: Record) -> None:
    """A column's importance was how far it moved the scores."""
    record.fields |= {"influence": record.fields["importance"], "cycle": None}


def _without_chirality(record: Record) -> None:
    """A molecule and its mirror image had one fingerprint."""
    record.fields["chirality"] = False


def _costs(record: Record) -> None:
    record.fields |= {"forbid": {}, "otherwise": None, "choice": {}, "budget": {}}


def _advisor(record: Record) -> None:
    """It was one record, and some of what bears on an answer was only in its summary."""
    old = record.fields
    card = old["summary"].fields
    embedded = [tag for tag, _ in _EMBEDDED.values()]
    kept = ("outcome", "columns", "stack", "roles", "spelling", "ids", "cost_columns")
    model = {name: old[name] for name in kept} | {
        "rows": card["rows"],
        "influences": [effect.fields["influence"] for effect in card["effects"]],
        "real_shares": card["real_shares"],
        "often_unreadable": [],
        # It is not known whether a text or a file came again, so any may.
        "shared": [each.fields["name"] for each in old["columns"] if each.tag in embedded],
        "described_cases": old["precedents"],
        "sketches": [],  # so the rows that it learned from cannot be recognised
        "shortfall": [],
        "history": None,
        "rivals": None,
    }
    policy = {"costs": old["costs"], "demand": _demand(old["costs"], card["prices"])}
    policy["budget_price"] = None
    record.fields = {
        "model": Record("Model", model),
        "policy": Record("Policy", policy),
        "summary": old["summary"],
    }


def _demand(costs: Record | None, prices: dict[str, float]) -> dict[str, Record]:
    """A share was met by one price, which is a demand curve of one point."""
    demand = {}
    for action, limit in (costs.fields["capacity"] if costs else {}).items():
        if isinstance(limit, str) and (share := float(limit[:-1]) / 100):
            curve = {"shares": np.array([share]), "gains": np.array([prices.get(action, 0.0)])}
            groups = {"sizes": np.empty(0), "arrivals": np.empty(0)}
            demand[action] = Record("Demand", {"share": share, **curve, **groups})
    return demand


CHANGES: dict[str, Callable[[Record], None]] = {
    "Advisor": _advisor,
    "Costs": _costs,
    "Column": _column,
    "Members": _members,
    "Specialist": _ridge,
    "Specialists": _ridge_sum,
    "Stack": _stack,
    "Forest": _forest,
    "MoleculeEncoder": _without_chirality,
    "Effect": _effect,
    "Leeway": _leeway,
    "CountHead": _count_head,
    "Outcome": _outcome,
    "Recommender": _recommender,
    "Roles": _roles,
    "Scale": _scale,
}
