"""A model that the first release saved can be put in service as it is."""

from pathlib import Path

import polars as pl
import pytest

import weighup as wu

CORPUS = Path(__file__).parents[1] / "storage/corpus/format-1"
MODEL, NEW = CORPUS / "binary-updated.weighup", CORPUS / "new.csv"


def test_it_is_served_and_its_log_is_monitored(start, tmp_path):
    (tmp_path / "model.weighup").write_bytes(MODEL.read_bytes())
    advisor = wu.load(MODEL)
    answers = start().post("/decide", json=pl.read_csv(NEW).to_dicts()).json()
    expected = advisor.decide(NEW, reasons=0)
    assert [each["action"] for each in answers] == expected["action"].to_list()
    assert [each["p_bad"] for each in answers] == pytest.approx(expected["p_bad"].to_list())
    found = wu.monitor(advisor, tmp_path / "log.jsonl", baseline=NEW)
    assert (found.verdict, found.overall.score_psi) == ("fine", pytest.approx(0))


@pytest.mark.parametrize("data", [None, NEW])
def test_its_page_for_a_validator_has_a_test_only_of_new_cases(data, tmp_path):
    wu.report(MODEL, tmp_path / "page.html", data, for_="validator")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "The costs" in page
    assert ("<th>AUC</th>" in page) == (data is not None)
    assert ("this page has no test" in page) == (data is None)
