"""Messages name flags on the command line, and keywords in Python.

A message is written once, with flags. Where Python shows it, `for_caller` turns each flag into its
keyword. What follows a flag is taken for its value only if it is quoted, a placeholder in capitals,
or one of that flag's choices. So write a column as `--keep {name!r}`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

_VARIABLE = "WEIGHUP_COMMAND_LINE"  # in the environment, so that a server's workers inherit it

#: Keywords that are not their flag's name with underscores.
_KEYWORDS = {
    "as": "kinds",
    "encoder": "encoders",
    "for": "for_",
    "rate": "rates",
    "regressor": "regressors",
}
#: Flags that Python has a function, a class or other words for.
_OTHER_NAMES = {
    "query": "wu.Query",
    "report": "wu.report",
    "json": "--json",
    "one-sided": "two_sided=False",
}
_SWITCHES = {
    "allow-shift",
    "allow-seen",
    "lost-sales",
    "as-rating",
    "returns",
    "adjusted",
    "two-sided",
    "again",
}
#: The values that a message may write without quotes.
_CHOICES = {
    "dates": "dmy|mdy",
    "decimal": "[.,]",
    "every": "hour|day|week|month",
    "for": "validator",
    "group": "none",
    "if-exists": "append|replace",
    "missing": "zero|unknown",
    "model": "best|additive|linear|trees|network|neighbors",
    "order": r"\w+(,\w+)+",
    "outcome": "number|count",
    "time": "none",
}

_QUOTED = r"""(?:'[^']*'|"[^"]*"|`[^`]*`)(?!\w)"""
#: Quoted text is the user's, or a whole command. It is matched so that it is passed over.
_FLAG_OR_QUOTED = re.compile(rf"(?<![\w-])(?:{_QUOTED}|--(?P<flag>[a-z]+(?:-[a-z]+)*))")
_VALUE = rf"{_QUOTED}|[A-Z]{{3,}}\b"
_PAIR = re.compile(rf" (?P<column>{_VALUE})=(?P<value>\w+)")


@contextmanager
def command_line() -> Iterator[None]:
    """Within this, messages name flags."""
    os.environ[_VARIABLE] = "1"
    try:
        yield
    finally:
        os.environ.pop(_VARIABLE, None)


def as_given(keyword: str, value: object) -> str:
    """An option and its value, as the caller would have written them."""
    if _VARIABLE in os.environ and keyword.isidentifier():
        return f"--{keyword.rstrip('_').replace('_', '-')} {value!r}"
    return f"{keyword}={value!r}"


def for_caller(message: str) -> str:
    """The message, with keywords in place of flags unless a command is running.

    >>> for_caller("Leave it out with --drop, or say --keep 'age' or --time none.")
    "Leave it out with drop=, or say keep='age' or time='none'."
    >>> for_caller("Say --as 'notes'=text, and go on with --allow-shift.")
    "Say kinds={'notes': 'text'}, and go on with allow_shift=True."
    """
    if _VARIABLE in os.environ:
        return message
    parts = []
    done = 0
    while found := _FLAG_OR_QUOTED.search(message, done):
        if found["flag"]:
            keyword, taken = _keyword(found["flag"], message[found.end() :])
            parts += [message[done : found.start()], keyword]
            done = found.end() + taken
        else:
            parts.append(message[done : found.end()])
            done = found.end()
    return "".join(parts) + message[done:]


def _keyword(flag: str, rest: str) -> tuple[str, int]:
    """Python's words for a flag, and how much of the `rest` of the message was its value."""
    if flag in _OTHER_NAMES:
        return _OTHER_NAMES[flag], 0
    keyword = _KEYWORDS.get(flag, flag.replace("-", "_"))
    if flag in _SWITCHES:
        return f"{keyword}=True", 0
    if pair := _PAIR.match(rest):
        return f"{keyword}={{{pair['column']}: {pair['value']!r}}}", pair.end()
    if given := re.match(rf" (?:{_VALUE})(?: --{flag} (?:{_VALUE}))*", rest):
        values = given[0][1:].split(f" --{flag} ")  # a repeated flag is a list
        written = values[0] if len(values) == 1 else f"[{', '.join(values)}]"
        return f"{keyword}={written}", given.end()
    if flag in _CHOICES and (choice := re.match(rf" ({_CHOICES[flag]})(?!\w)", rest)):
        return f"{keyword}={choice[1]!r}", choice.end()
    return f"{keyword}=", 0
