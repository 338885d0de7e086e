"""Refusing two values for an option that takes one, of which the parser would keep the last."""

from typing import Any

from weighup.errors import InputError

#: What to do instead, by the placeholder that the help shows for the option's value.
_ADVICE = {
    "COL": "If several columns belong together, join them into one.",
    "TABLE": 'For several files, give their folder or a pattern: "log*.csv".',
}


def refuse_repeats(command: Any, context: Any, arguments: list[str]) -> None:
    singles = [option for option in command.get_params(context) if _takes_one_value(option)]
    parser = command.make_parser(context)
    for option in singles:
        parser.add_option(obj=option, opts=option.opts, dest=option.name, action="append")
    given = parser.parse_args(list(arguments))[0]
    for option in singles:
        # The values are not quoted, as a database's address may hold a password.
        count = len(set(given.get(option.name, [])))
        if count > 1:
            advice = _ADVICE.get(option.metavar, "Give it once.")
            raise InputError(f"{option.opts[0]} takes one value, and was given {count}. {advice}")


def _takes_one_value(parameter: Any) -> bool:
    return parameter.param_type_name == "option" and not (parameter.is_flag or parameter.multiple)
