import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import weighup as wu


def encoded(train, new, **options):
    encoder = wu.TableEncoder(**options).fit(train)
    return dict(
        zip(encoder.get_feature_names_out(), encoder.transform(new).T.tolist(), strict=True)
    )


def test_numbers_flags_and_gaps():
    train = {"rent": ["$900", None, "$1,200", "$5,000"], "pets": [True, False, True, True]}
    new = {"Pets": ["no", "Yes", "maybe"], "rent": [700, None, np.inf], "spare": [1, 2, 3]}
    assert encoded(train, new) == {
        "rent": [700, 1200, 1200],
        "rent missing": [0, 1, 1],
        "pets=true": [0, 1, 0.75],
    }


def test_rare_unseen_and_very_many_categories():
    train = {"city": ["NA"] * 5 + ["Oslo"] * 3 + ["Bern", "Riga"]}
    new = {"city": [" na", "OSLO", "Bern", "Lima"]}
    assert encoded(train, new) == {
        "city=NA": [1, 0, 0, 0],
        "city=Oslo": [0, 1, 0, 0],
        "city other": [0, 0, 1, 1],
    }
    assert encoded(train, new, max_levels=1)["city frequency"] == pytest.approx(
        np.log([5, 3, 1, 1])
    )


def test_a_date_gives_its_day_and_its_cycles():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=800)})
    columns = encoded(days, {"day": ["5 Jan 1970", "2021-03-01"]})  # both are Mondays
    assert (columns["day"], columns["day weekday cosine"]) == ([4, 18687], [1, 1])
    assert "day season sine" in columns
    assert "day hour sine" not in columns


def test_a_raw_table_goes_through_a_pipeline(loans, simulate_loans):
    new = simulate_loans(500, seed=3)
    model = make_pipeline(wu.TableEncoder(), wu.LogisticRegression("ridge")).fit(
        loans.drop("risk", "loan_id"), loans["risk"]
    )
    assert np.abs(wu.predict_dist(model, new).prob("bad") - new["chance"].to_numpy()).mean() < 0.06
    with pytest.raises(wu.InputError, match="no column 'age'"):
        model.predict(new.drop("age"))
