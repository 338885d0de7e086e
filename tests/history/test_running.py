from datetime import datetime, timedelta

import polars as pl
import pytest

import weighup as wu


def test_single_cases_with_late_outcomes_are_decided_as_a_table_is(card_advisor, earlier, later):
    later = later.head(700).with_columns(pl.col("at").dt.to_string("%F %T"))
    expected = card_advisor.decide(later, past=earlier).drop("row").to_dicts()
    past = card_advisor.load_past(earlier)
    waiting = []
    for case, wanted in zip(later.to_dicts(), expected, strict=True):
        now = datetime.fromisoformat(case["at"])
        while waiting and waiting[0]["at"][:10] < str(now - timedelta(days=1))[:10]:
            if (late := waiting.pop(0))["fraud"] == "yes":  # only frauds are ever reported
                past.add_outcome(late)
        waiting.append(case)
        unlabelled = {name: cell for name, cell in case.items() if name != "fraud"}
        answer = card_advisor.decide_one(unlabelled, past=past, reasons=3)
        assert answer == pytest.approx(wanted)


def test_a_case_that_is_not_remembered_or_fails_leaves_no_trace(card_advisor, earlier, today):
    past = card_advisor.load_past(earlier)
    case = today.row(0, named=True)
    probe = case | {"at": case["at"] + timedelta(minutes=1)}
    before = repr(past.describe(probe))
    card_advisor.decide_one(case, past=past, remember=False)
    with pytest.raises(wu.InputError):
        card_advisor.decide_one(case, past=past, reasons=-1)
    assert repr(past.describe(probe)) == before
    card_advisor.decide_one(case, past=past)
    assert repr(past.describe(probe)) != before


def test_a_case_without_a_time_takes_it_from_when(card_advisor, earlier, today):
    past = card_advisor.load_past(earlier)
    case = today.row(0, named=True)
    expected = card_advisor.decide_one(case, past=past, remember=False)
    when = case.pop("at")
    assert card_advisor.decide_one(case, past=past, when=str(when), remember=False) == expected
    with pytest.raises(wu.InputError, match="ends at 2024-03-10"):  # the clock is years later
        card_advisor.decide_one(case, past=past)


def test_once_outcomes_stop_coming_what_rests_on_them_is_unknown(card_advisor, earlier, later):
    past = card_advisor.load_past(earlier)
    answers = [
        card_advisor.decide_one(case, past=past)
        for case in later.drop("fraud").head(900).to_dicts()
    ]
    assert answers[0]["action"] is not None
    assert answers[-1]["action"] is None
    assert "have not been added" in answers[-1]["notes"]


def test_an_outcome_of_no_known_case_is_refused(card_advisor, earlier):
    past = card_advisor.load_past(earlier)
    with pytest.raises(wu.InputError, match="No earlier case"):
        past.add_outcome(earlier.row(-1, named=True) | {"at": datetime(2024, 3, 10, 1, 2, 3, 4)})


def test_one_wrong_date_does_not_empty_the_state(card_advisor, earlier, today):
    past = card_advisor.load_past(earlier)
    cases = today.to_dicts()
    past.add(cases[0] | {"at": datetime(2099, 1, 1)})
    found = [card_advisor.decide_one(case, past=past)["p_yes"] for case in cases]
    assert found == pytest.approx(card_advisor.predict(today, past=earlier)["p_yes"].to_list())


def test_a_case_without_its_key_is_not_taken_for_a_new_card(card_advisor, earlier, today):
    cases = today.head(20).with_columns(card=pl.when(pl.int_range(20) > 0).then("card"))
    row = card_advisor.decide(cases, past=earlier).row(0, named=True)
    alone = card_advisor.decide_one(cases.row(0, named=True), past=earlier)
    assert row["action"] is alone["action"] is None
    assert "as the case has no card" in alone["notes"]
    assert row["notes"] == alone["notes"]


def test_a_new_card_is_decided(card_advisor, earlier, today):
    answer = card_advisor.decide_one(today.row(0, named=True) | {"card": 5}, past=earlier)
    assert answer["action"] is not None
    assert answer["notes"] is None
