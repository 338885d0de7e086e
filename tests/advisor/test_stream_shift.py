"""A change of units in a stream of JSON Lines. The loans are simulated."""

import json

import pytest

from weighup.advisor.deciding.decider import Decider
from weighup.advisor.deciding.json_lines import answers


@pytest.fixture(scope="module")
def lines(simulate_loans):
    """Lines 1,000 to 1,400 have a yearly income where the others have a monthly one."""
    cases = simulate_loans(1800, seed=5).drop("chance", "risk").to_dicts()
    for case in cases[1000:1400]:
        case["income"] *= 12
    return [json.dumps(case).encode() for case in cases]


def are_decided(advisor, lines, watch):
    decider = Decider(advisor.model, advisor.policy)
    return ["action" in answer for answer in answers(decider, lines, 0, watch)]


def test_no_action_is_given_while_the_units_are_wrong(advisor, lines):
    decided = are_decided(advisor, lines, watch=True)
    assert all(decided[:1000])
    assert not any(decided[1100:1400])
    assert all(decided[1600:])


def test_the_user_can_overrule_it(advisor, lines):
    assert all(are_decided(advisor, lines, watch=False))
