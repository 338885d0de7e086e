"""Numbers and labels as people read them."""

import math
import re

_BARE_LABEL = re.compile(r"(?i)[-+]?[0-9.,]+|true|false|\w")  # which says nothing by itself


def amount(value: float, like: float | None = None) -> str:
    """Three significant digits or whole units, as suits `like`.

    >>> amount(0.51234), amount(12345.6), amount(3.14159, like=120)
    ('0.512', '12,346', '3')
    """
    size = abs(value if like is None else like)
    digits = max(0, 2 - math.floor(math.log10(size))) if 0 < size < math.inf else 0
    return f"{round(value, digits) + 0.0:,.{min(digits, 12)}f}"


def percent(share: float) -> str:
    return f"{100 * share + 0.0:.{0 if 0.095 <= abs(share) <= 0.99 or share in (0, 1) else 1}f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def action_label(name: object) -> str:
    """An action within a sentence. A bare one is quoted, so that it is not read as a figure.

    >>> action_label(1), action_label("mail")
    ("'1'", 'mail')
    """
    return repr(str(name)) if _BARE_LABEL.fullmatch(str(name)) else str(name)


def outcome_label(target: str, label: object) -> str:
    """An outcome within a sentence. A bare one comes with its column's name.

    >>> outcome_label("default", 1), outcome_label("risk", "bad")
    ('default=1', 'bad')
    """
    return f"{target}={label}" if _BARE_LABEL.fullmatch(str(label)) else str(label)
