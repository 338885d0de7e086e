"""The formulas' logic, against Python's own on every value that an unknown could have."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import weighup as wu
from weighup.decisions.formula import Formula

numbers = st.recursive(
    st.sampled_from(["a", "b", "0", "1", "2.5"]),
    lambda part: (
        st.builds("({} {} {})".format, part, st.sampled_from(["+", "-", "*", "/", "**"]), part)
        | st.builds("{}({})".format, st.sampled_from(["exp", "log", "abs", "-"]), part)
        | st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), part, part)
    ),
    max_leaves=5,
)
simple = st.builds("{} {} {}".format, *map(st.sampled_from, ("ab", ["<", ">=", "==", "!="], "01")))
conditions = st.recursive(
    simple,
    lambda part: (
        st.builds("{} {} {}".format, part, st.sampled_from(["and", "or"]), part)
        | st.builds("not {}".format, part)
        | st.builds("({})".format, part)
    ),
    max_leaves=5,
)
cells = st.sampled_from([-1.0, 0.0, 1.0, 800.0, math.nan])


@settings(max_examples=400)
@given(conditions, cells, cells)
def test_a_condition_is_pythons_or_unknown(text, a, b):
    found = float(Formula(text)({"a": a, "b": b}))
    could_be = [[-1, 0, 0.5, 1, 2] if math.isnan(cell) else [cell] for cell in (a, b)]
    truths = {eval(text, {"a": a, "b": b}) for a, b in itertools.product(*could_be)}
    if math.isnan(found):
        assert math.isnan(a + b)
    else:
        assert truths == {bool(found)}


@settings(max_examples=600)
@given(st.builds("{} if {} else {}".format, numbers, conditions, numbers), cells, cells)
def test_one_case_gets_the_value_of_a_column(text, a, b):
    formula, values = Formula(text), {"a": a, "b": b}
    np.testing.assert_allclose(formula.of_floats(values), formula(values), rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("exp(log(a)) + LOG(1)", 3),
        ("blank > 1 or a > 1", 1),
        ("blank > 1 AND a < 1", 0),
        ("blank if a < 1 else 7", 7),
        ("5 if blank > 1 else 5", 5),
        ("5 if blank > 1 else 6", math.nan),
        ("not blank > 1", math.nan),
        ("log(a - 3)", math.nan),
        ("(a in (1, 3)) + 2 * (a not in (3,)) + 4 * (not (a > 5))", 5),
        ("OR + if * not", 14),
        ("OR or if", 1),
    ],
)
def test_values(text, value):
    values = {"a": 3.0, "blank": math.nan, "OR": 2.0, "if": 3.0, "not": 4.0}
    np.testing.assert_allclose([Formula(text)(values), Formula(text).of_floats(values)], value)


def costs_of(formula, cells):
    belief = wu.Categorical(np.full((len(cells), 2), 0.5), ["good", "bad"])
    costs = {"act": {"good": formula, "bad": formula}, "wait": 9}
    return wu.decide(belief, costs, {"x": cells}).costs[:, 0]


@pytest.mark.parametrize(
    ("formula", "cells", "values"),
    [
        ("x == 'New York'", [" new  york", "York", None, "null"], [1, 0, math.nan, math.nan]),
        ('"yes" != x', ["Y", "TRUE", "no", "maybe"], [0, 0, 1, 1]),
        ("x == 'yes'", [True, False], [1, 0]),
        ("x == 'F'", ["f", "N", "no"], [1, 0, 0]),
        ("x == '01234'", [1234, 12340], [1, 0]),
        ("x == 'NA'", ["NA", "EU"], [1, 0]),
        ("x in (‘a or b’, 'c')", ["A or B", "c", "a"], [1, 1, 0]),
        ("x != '' and x == 'XX'", ["", None, "XX"], [0, 0, 1]),
    ],
)
def test_a_name_is_matched_as_labels_are(formula, cells, values):
    np.testing.assert_array_equal(costs_of(formula, cells), values)


def test_a_formula_may_compare_the_outcome_with_a_class():
    belief = wu.Categorical([[0.2, 0.8]], ["bad", "good"])
    costs = {"lend": "10 if risk == 'Bad' else -1", "wait": 0}
    assert wu.decide(belief, costs, target="risk").costs[0, 0] == pytest.approx(1.2)
    with pytest.raises(wu.InputError, match="'late', but the outcome is one of"):
        wu.decide(belief, {"lend": "risk == 'late'", "wait": 0}, target="risk")


def test_a_branch_on_a_numeric_outcome_is_averaged():
    decision = wu.decide(wu.Normal([0.0], 1.0), {"hold": "gain if gain > 0 else 0", "sell": 1})
    assert decision.costs[0, 0] == pytest.approx(1 / math.sqrt(2 * math.pi), rel=1e-3)
