import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import weighup as wu
from weighup.decisions.formula import Formula

VALUES = {"a": 3.0, "b": -2.0, "unit cost": 10.0, "class": 4.0, "größe": 5.0}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * a ** 2 / 3", 7),
        ("-a ** 2", -9),
        ("0.2 * `unit cost` - class + größe", 3),
        ("MAX(a, b, 1) + min(a,b) + abs(b)", 3),
        ("(a > b) + (a >= 3) - (a != 3) + (b < 0 < a) + (0 < b < a)", 3),
        ("1e3 + 1_000 + .5", 2000.5),
    ],
)
def test_arithmetic(text, value):
    assert Formula(text)(VALUES) == value


@pytest.mark.parametrize(
    "text",
    ["a > 1", "1 ** a", "max(a, 0)", "0 * a", "1 / (2 - 2)", "(0 - 1) ** 0.5", "9 ** 9 ** 9"],
)
def test_a_missing_value_or_no_number_gives_nan(text):
    assert np.isnan(Formula(text)({"a": np.nan}))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("sqrt(a)", "calls 'sqrt'"),
        ("open('x')", "calls 'open'"),
        ("a.real", "uses '.'"),
        ("a[0]", r"uses '\['"),
        ("a ^ 2", r"as \*\*"),
        ("10% * a", "as 0.1"),
        ("a // 2", "uses '//'"),
        ("a if b", "not complete"),
        ("a is b", "uses 'is'"),
        ("a > 1 & b > 1", "Write and"),
        ("a == 4 or 5", "bare value"),
        ("a == 'x' or 'y'", "bare value"),
        ("a < '2020-01-01'", "by == or !="),
        ("a == 'x", "Close the quotes"),
        ("0,8 * a", "comma"),
        ("min(a, 1,000)", "comma between digits"),
        ("abs(a, b)", "gives abs 2 values"),
        ("unit cost", "backticks"),
        ("", "not complete"),
        ("a + " * 600 + "a", "2,000 characters"),
        ("-" * 500 + "a", "nest 100"),
    ],
)
def test_anything_else_is_refused_by_name(text, named):
    with pytest.raises(wu.InputError, match=named):
        Formula(text)


@pytest.mark.parametrize(
    ("text", "linear"),
    [
        ("a - 2 * b / a", True),
        ("max(a, 0) * b", True),
        ("b * b", False),
        ("a / b", False),
        ("b > 0", False),
    ],
)
def test_linearity(text, linear):
    assert Formula(text).is_linear_in("b") == linear


pieces = st.sampled_from(
    [*"ab()+-*/<>=,.`1 0e_\n", "**", "min(", "abs(", "lambda", "1e999", "²", "٣"]
)


@settings(max_examples=1500)
@given(st.lists(pieces, max_size=12).map("".join) | st.text(max_size=20))
def test_any_text_gives_a_value_or_a_clear_error(text):
    try:
        formula = Formula(text)
    except wu.InputError as error:
        message = str(error)
    else:
        message = None
        assert not np.isinf(formula(dict.fromkeys(formula.columns, 2.0)))
    assert message is None or message.startswith("The formula")


numbers = st.integers(1, 9).map(str) | st.sampled_from("ab")
sums = st.recursive(
    numbers,
    lambda part: (
        st.builds("{} {} {}".format, part, st.sampled_from("+-*"), part)
        | st.builds("max({}, ({}))".format, part, part)
    ),
)


@given(sums)
def test_precedence_is_pythons(text):
    assert Formula(text)(VALUES) == eval(text, dict(VALUES))
