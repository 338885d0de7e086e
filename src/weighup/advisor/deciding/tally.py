"""Counting a table's actions, as its pieces are decided."""

from dataclasses import dataclass, field

from weighup.decisions.decide import Decision
from weighup.decisions.price_wording import budget_value, capacity_values
from weighup.wording import action_label, counted


@dataclass
class Tally:
    """How many rows got each action, how many none, and what more capacity would be worth."""

    actions: dict[str, int] = field(default_factory=dict)
    decided: int = 0
    undecided: int = 0
    capacity_value: dict[str, float] = field(default_factory=dict)
    #: Of the decided rows, those that could not be weighed and got `otherwise`.
    otherwise: int = 0
    budget_value: float | None = None

    @classmethod
    def of(cls, decision: Decision) -> "Tally":
        counts = {
            name: int((decision.choice == place).sum())
            for place, name in enumerate(decision.listed_actions)
        }
        return cls(
            counts,
            int((decision.choice >= 0).sum()),
            int((decision.choice < 0).sum()),
            decision.capacity_value,
            int((decision.withheld & (decision.choice >= 0)).sum()),
            decision.budget_value,
        )

    def add(self, other: "Tally") -> None:
        self.actions = {
            name: count + self.actions.get(name, 0) for name, count in other.actions.items()
        }
        self.decided += other.decided
        self.undecided += other.undecided
        self.otherwise += other.otherwise
        self.capacity_value = other.capacity_value
        self.budget_value = other.budget_value

    def sentences(self) -> list[str]:
        counts = ", ".join(
            f"{count:,} {action_label(name)}" for name, count in self.actions.items()
        )
        decided = f"Decided {counted(self.decided, 'case')}"
        lines = [f"{decided}: {counts}." if counts else f"{decided}."]
        if self.otherwise:
            lines.append(
                f"{self.otherwise:,} of them could not be weighed, and got `otherwise`. "
                "See the notes."
            )
        if self.undecided:
            lines.append(f"No action for {counted(self.undecided, 'row')}. See the notes.")
        lines += capacity_values(self.capacity_value)
        if self.budget_value is not None:
            lines.append(budget_value(self.budget_value))
        return lines
