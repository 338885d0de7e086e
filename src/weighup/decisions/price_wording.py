"""What more capacity or a larger budget would be worth, in plain words."""

from weighup.wording import action_label, amount


def capacity_values(values: dict[str, float]) -> list[str]:
    return [
        f"Capacity for one more {action_label(action)} would save {amount(value)}."
        if value
        else f"More capacity for {action_label(action)} would save nothing."
        for action, value in values.items()
    ]


def budget_value(value: float) -> str:
    if value:
        return f"One more unit of the budget would save {amount(value)}."
    return "A larger budget would save nothing."
