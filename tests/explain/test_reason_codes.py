import json
import re

import pytest

import weighup as wu
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.deciding.json_lines import answers

WORDS = {
    "income": {"code": "R1", "text": "Income too low"},
    "age": {"code": 2, "text": "Short history"},
    "region": "Area",
    "amount": {"code": "R4", "text": "Amount too high"},
}
CODES = {"income": "R1", "age": "2", "region": "region", "amount": "R4"}


def columns_in(reasons):
    return re.findall(r"(\w+) = ", reasons or "")


def test_codes_stand_for_the_columns_of_the_ordinary_reasons(advisor, new_loans):
    coded = advisor.decide(new_loans, reason_codes=WORDS)
    for reasons, codes in zip(
        advisor.decide(new_loans)["reasons"], coded["reason_codes"], strict=True
    ):
        assert (codes or "") == "; ".join(CODES[name] for name in columns_in(reasons))
    first = coded.filter(coded["reason_codes"].str.starts_with("R1"))["reasons"]
    assert len(first) > 0
    assert first.str.starts_with("Income too low").all()


def test_columns_that_share_a_code_give_one_reason(advisor, new_loans):
    words = WORDS | {"age": WORDS["income"]}
    coded = advisor.decide(new_loans, reason_codes=words, reasons=2)["reason_codes"]
    for reasons, codes in zip(advisor.decide(new_loans, reasons=4)["reasons"], coded, strict=True):
        distinct = dict.fromkeys((CODES | {"age": "R1"})[name] for name in columns_in(reasons))
        assert (codes or "") == "; ".join(list(distinct)[:2])


def test_a_file_may_keep_reasons_to_some_actions_and_one_case_agrees(advisor, new_loans, tmp_path):
    path = tmp_path / "reasons.toml"
    lines = "".join(f'{name} = "Your {name}"\n' for name in WORDS)
    path.write_text(f'only = ["Decline"]\n[reasons]\n{lines}')
    coded = advisor.decide(new_loans, reason_codes=path)
    assert set(coded.drop_nulls("reason_codes")["action"]) == {"decline"}
    decider = Decider(advisor.model, advisor.policy.with_reason_codes(path, advisor.model))
    cases = [json.dumps(case).encode() for case in new_loans.head(40).to_dicts()]
    one_by_one = [answer["reasons"] for answer in answers(decider, cases, 3, watch=False)]
    assert one_by_one == coded["reasons"].head(40).to_list()


def test_every_column_needs_its_wording(advisor, new_loans):
    with pytest.raises(wu.InputError, match="no reason code for 'income'"):
        advisor.decide(new_loans, reason_codes={"incme": "Low", **dict(list(WORDS.items())[1:])})
