"""The user's choices for one fit, checked once and then passed on as one object."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, product
from numbers import Integral
from typing import Any, Literal

from weighup import catalog
from weighup.data.table import Table
from weighup.dataset.roles import Roles
from weighup.ensemble.members.base import Recipe
from weighup.errors import InputError, check_range, listing
from weighup.history.recipe import HistoryRecipe
from weighup.outcomes.base import FollowUp, Span
from weighup.ranking.rivals import Rivals

Names = str | Iterable[str]

#: No option of the first list goes with any of the second.
_CLASHES = [
    (["--among"], ["--action", "--duration", "--weight", "--rate"], "Leave one of them out."),
    (
        ["--history"],
        ["--weight", "--rate"],
        "A history counts rows, and would miss those that were left out of the table. Fit on the "
        "whole log, or give that to --join.",
    ),
    (
        ["--duration"],
        ["--known-after"],
        "The duration says how much of each outcome is known. Leave out --known-after.",
    ),
    (
        ["--duration"],
        ["--order", "--exposure"],
        "The target then says how each case ended, and is neither a grade nor a count.",
    ),
    (["--order"], ["--exposure"], "An outcome is a grade or a count, and not both."),
]


@dataclass(frozen=True, eq=False)
class FitOptions:
    """Each field is the parameter of `fit` that has its name."""

    model: str
    outcome: str | None
    order: list[str]
    exposure: str | None
    drop: list[str]
    keep: Names
    weight: str | None
    group: str | Literal[False] | None
    time: str | Literal[False] | None
    increasing: Names
    decreasing: Names
    protect: Names
    rates: Mapping[Any, float | str]
    kinds: Mapping[str, str]
    sample_rows: int | None
    seed: int
    encoders: Mapping[str, Any] = field(default_factory=dict)
    action: str | None = None
    propensity: str | None = None
    duration: str | None = None
    ongoing: list[str] = field(default_factory=list)
    within: Span | None = None
    entry: str | None = None
    history: Names = ()
    join: Any = None
    known_after: Any = None
    as_of: Any = None
    #: What the last four come to, once the stage has been planned.
    stage: HistoryRecipe | None = None
    #: The key of a history that would otherwise have been taken for the group.
    subject: str | None = None
    among: str | None = None
    #: What that comes to, once its stage has been planned.
    rivals: Rivals | None = None

    def __post_init__(self) -> None:
        self._refuse_clashes()
        if self.as_of is not None and self.known_after is None:
            raise InputError("--as-of says which outcomes are ripe, so it needs --known-after.")
        if self.model not in catalog.MODELS:
            raise InputError(
                f"There is no model {self.model!r}. Choose one of {listing(catalog.MODELS)}."
            )
        if self.duration is None and (self.ongoing or self.within is not None or self.entry):
            raise InputError(
                "--ongoing, --within and --entry are for time to an event. Name the column of how "
                "long each case was watched with --duration."
            )
        if self.propensity and not self.action:
            raise InputError("--propensity is the chance of an action. Name that with --action.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"The seed is {self.seed!r}. Give a whole number of 0 or more.")

    def _refuse_clashes(self) -> None:
        given = {
            "--action": self.action,
            "--among": self.among,
            "--duration": self.duration,
            "--exposure": self.exposure,
            "--history": as_list(self.history),
            "--known-after": self.known_after is not None,
            "--order": self.order,
            "--rate": self.rates,
            "--weight": self.weight,
        }
        for firsts, seconds, advice in _CLASHES:
            for first, second in product(firsts, seconds):
                if given[first] and given[second]:
                    raise InputError(f"{first} cannot be combined with {second}. {advice}")

    @property
    def has_stage(self) -> bool:
        """Whether the table must first go through the stage of histories, joins and ripeness."""
        has_joins = self.join is not None and not (
            isinstance(self.join, list | tuple) and not self.join
        )
        return bool(as_list(self.history)) or has_joins or self.known_after is not None

    @property
    def recipe(self) -> Recipe:
        return catalog.MODELS[self.model]

    @property
    def most_rows(self) -> int | None:
        """How many rows to hold, or None for as many as memory allows."""
        if self.sample_rows:
            return check_range("sample_rows", self.sample_rows, 100, whole=True)
        return self.recipe.sample_rows

    @property
    def roles_to_find(self) -> list[str]:
        """Those of "group" and "time" that the user neither named nor declined."""
        return [role for role, name in (("group", self.group), ("time", self.time)) if name is None]

    @property
    def labelling_columns(self) -> list[str]:
        """The columns whose cells may be labels, however much they look like numbers."""
        keys = [each.key.columns for each in self.stage.aggregations] if self.stage else []
        names = [*self.kinds, *as_list(self.protect), self.group, self.action, *chain(*keys)]
        names.append(self.among)
        return [str(name) for name in names if name]

    def roles_in(self, table: Table, target: str) -> Roles:
        roles = Roles.of(
            table,
            target,
            drop=self.drop,
            keep=self.keep,
            protect=self.protect,
            weight=self.weight,
            exposure=self.exposure,
            group=_unless_declined(table, self.group),
            time=_unless_declined(table, self.time),
            increasing=self.increasing,
            decreasing=self.decreasing,
            action=self.action,
            propensity=self.propensity,
            entry=self.entry,
        )
        if (roles.increasing or roles.decreasing) and not self.recipe.can_be_monotone:
            raise InputError(
                f"The {self.model} model cannot be bound to a direction. Use another --model."
            )
        delay = self.stage.delay if self.stage else None
        return replace(roles, known_after=delay.longest if delay else 0.0, subject=self.subject)

    def follow_up_in(self, table: Table, target: str, roles: Roles) -> FollowUp | None:
        if self.duration is None:
            return None
        (duration,) = table.require([str(self.duration)], "--duration names")
        if duration in (target, roles.time, roles.entry, roles.weight, roles.group, roles.action):
            raise InputError(
                f"{duration!r} is the duration, so no other option can name it too. The target is "
                "the column that says how each case ended, or that it has not."
            )
        return FollowUp(duration, self.ongoing, self.within, roles.entry)

    def kinds_in(self, table: Table) -> dict[str, str]:
        """The kinds that the user gave, by the table's own names."""
        names = table.require(self.kinds, "--as names")
        kinds = dict(zip(names, self.kinds.values(), strict=True))
        for name, kind in kinds.items():
            if kind not in tuple(catalog.COLUMNS):
                raise InputError(
                    f"--as gives {name!r} the kind {kind!r}, which is not known. Choose one of "
                    f"{listing(catalog.COLUMNS, len(catalog.COLUMNS))}."
                )
        return kinds

    def encoders_in(self, table: Table) -> dict[str, Any]:
        """The encoders that the user chose, by the table's own names. None and False are "none"."""
        names = table.require(self.encoders, "--encoder names")
        choices = [choice or "none" for choice in self.encoders.values()]
        return dict(zip(names, choices, strict=True))


def as_list(names: Names | None) -> list[str]:
    """One name or several."""
    return [names] if isinstance(names, str) else [*map(str, names or ())]


def _unless_declined(table: Table, name: str | Literal[False] | None) -> str | None:
    """False says that no column has a role. So does "none", unless a column is called that."""
    if name is False or name is None:
        return None
    return None if str(name).lower() == "none" and not table.find(name) else name
