"""Pointing out that a model relies on sex, age, race or nationality."""

from weighup.data.names import label_key
from weighup.features import column_names
from weighup.features.columns.base import Column

#: The share of the columns' influence from which a model relies on one.
_RELIED_ON = 0.02
#: Levels that give a trait away under any name, and how many of them it takes.
_LEVELS = {
    "sex": ({"male", "female", "man", "woman", "men", "women"}, 2),
    "race": ({"white", "black", "asian", "hispanic", "latino", "caucasian", "african american"}, 3),
}


def trait_of(column: Column) -> str | None:
    if trait := column_names.trait_named(column.name):
        return trait
    keys = {label_key(level) for level in column.level_names[:50] if level}
    if keys == {"m", "f"}:
        return "sex"
    # A level may hold more than the trait, as "female, married" does.
    keys |= {word for key in keys for word in column_names.words_of(key)}
    return next((t for t, (words, least) in _LEVELS.items() if len(keys & words) >= least), None)


def trait_caution(columns: list[Column], influences: list[float]) -> str | None:
    found = [
        f"{column.name!r} ({trait})"
        for column, influence in zip(columns, influences, strict=True)
        if influence >= _RELIED_ON and (trait := trait_of(column))
    ]
    if not found:
        return None
    return (
        f"The model relies on what looks like a personal trait: {', '.join(found)}. If decisions "
        "may not depend on it, name it with --protect."
    )
