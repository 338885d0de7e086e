from dataclasses import replace

import weighup as wu
from weighup.assessment import findings

NOTE = "Left out of the test, as the model learned from them: 12 rows."


def test_an_assessment_prints_as_sentences(advisor, new_loans):
    result = advisor.evaluate(new_loans)
    assert str(result).splitlines() == findings.in_full(result)
    assert "Tested on 300 cases with a known risk:\n  Cost per case: " in str(result)


def test_a_note_is_printed_saved_and_shown(advisor, tmp_path):
    result = replace(advisor.summary.assessment, notes=[NOTE])
    wu.save(replace(advisor, summary=replace(advisor.summary, assessment=result)), tmp_path / "m")
    noted = wu.load(tmp_path / "m")
    wu.report(noted, tmp_path / "page.html")
    for text in (str(result), str(noted), (tmp_path / "page.html").read_text("utf-8")):
        assert NOTE in text
