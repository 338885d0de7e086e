import hashlib
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import weighup as wu
from weighup.advisor.new_cases import NewCaseOptions
from weighup.cli.main import run
from weighup.tasks.validation import Request, dossier


def dated(table):
    days = [date(2024, 1, 1) + timedelta(row * 120 // len(table)) for row in range(len(table))]
    return table.with_columns(applied=pl.Series(days))


@pytest.fixture(scope="module")
def past_file(loans, tmp_path_factory):
    path = tmp_path_factory.mktemp("past") / "loans.csv"
    gaps = pl.when(pl.col("amount") % 7 > 0).then("age")
    branch = (pl.col("amount") % 30).cast(pl.Int64).cast(pl.String) + " " + pl.col("region")
    dated(loans).with_columns(age=gaps, branch=branch).write_csv(path)
    return path


@pytest.fixture(scope="module")
def additive(past_file, loan_costs):
    return wu.fit(past_file, "risk", loan_costs, model="additive", seed=3, increasing="amount")


@pytest.fixture(scope="module")
def later(new_loans):
    return dated(new_loans).with_columns(branch=pl.lit("3 ") + pl.col("region"))


def test_the_model_records_what_was_fitted_and_each_update(additive, past_file, later):
    fitted, updated = additive.update(later, allow_shift=True).summary.provenance
    assert fitted.sha256 == hashlib.sha256(past_file.read_bytes()).hexdigest()
    assert fitted.options == {"model": "additive", "increasing": "amount", "seed": "3"}
    assert datetime.now(UTC).date() - date.fromisoformat(fitted.date) <= timedelta(1)
    assert fitted.versions["NumPy"] == np.__version__
    other = later.with_columns(pl.col("income") + (pl.int_range(pl.len()) == 7))
    assert additive.update(other, allow_shift=True).summary.provenance[1].sha256 != updated.sha256


def test_the_fits_own_test_has_its_headline_and_its_periods(additive):
    found = additive.summary.validation
    assert found.overall.saving_per_case == additive.summary.assessment.saving_per_case
    assert sum(period.rows for period in found.periods) == additive.summary.assessment.rows


def test_new_cases_are_reported_by_month_and_group_beside_a_challenger(advisor, additive, later):
    request = Request(challenger=additive, by=["region"])
    found = dossier(advisor, later, request, NewCaseOptions()).tests[0].figures
    assert [each.name for each in found.periods] == ["2024-01", "2024-02", "2024-03", "2024-04"]
    europe = later.filter(region="Europe")
    auc = roc_auc_score(europe["risk"] == "bad", advisor.predict(europe)["p_bad"])
    assert {g.name: g.auc.value for g in found.groups["region"]}["Europe"] == pytest.approx(auc)
    ours, theirs = (each.evaluate(later, allow_shift=True) for each in (advisor, additive))
    assert found.overall.saving_per_case == ours.saving_per_case
    lead = theirs.cost_per_case - ours.cost_per_case
    assert found.saving_over_challenger.value == pytest.approx(lead)


def test_a_challenger_that_has_seen_the_cases_is_refused(advisor, later):
    with pytest.raises(wu.InputError, match="learned from"):
        dossier(advisor, later, Request(challenger=advisor.update(later)), NewCaseOptions())


def test_the_scorecard_gives_the_models_chances(additive, past_file, later):
    model = additive.update(later, allow_shift=True)
    cases = wu.read_table(past_file).head(200).with_columns(pl.col("income") * 3 - 4000)
    cases[0, "region"] = "Mars"
    cases = cases.with_columns(weekday=pl.col("applied").dt.weekday() - 1)
    card = model.scorecard()
    points = np.full(len(cases), card["points"][0])
    for (name,), own in card[1:].group_by("column"):
        cells = cases["weekday" if "weekday" in name else name]
        listed = dict(own.select("value", "points").rows())
        if cells.dtype == pl.String:
            points += [listed.get(cell, listed["(any other)"]) for cell in cells]
        else:
            x = (cells.dt.epoch("s") if cells.dtype.is_temporal() else cells).to_numpy()
            knots = own.drop_nulls("at")
            curve = np.interp(x, knots["at"], knots["points"])
            points += np.where(np.isnan(x), listed["(blank)"], curve)
    chances = model.predict(cases, allow_shift=True)["p_bad"]
    assert 1 / (1 + 50 * 2 ** ((points - 600) / 20)) == pytest.approx(chances, abs=1e-4)


def test_only_an_additive_model_has_a_scorecard(rent_advisor):
    with pytest.raises(wu.InputError, match="A scorecard"):
        rent_advisor.scorecard()


def test_the_command_writes_the_page_with_the_models_id(additive, rent_advisor, tmp_path):
    model, page = tmp_path / "model.weighup", tmp_path / "page.html"
    for advisor, words in ((additive, "Start from"), (rent_advisor, "rank correlation")):
        wu.save(advisor, model)
        assert run(["report", str(model), "--for", "validator", "--out", str(page)]) == 0
        assert hashlib.sha256(model.read_bytes()).hexdigest()[:12] in page.read_text()
        assert words in page.read_text()
