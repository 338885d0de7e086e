import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import weighup as wu
from weighup.data.source import Block
from weighup.ensemble.margin_bend import bent, fit_bend
from weighup.inference.families.classes import Multinomial

CLASSES = 30


@pytest.mark.parametrize(("stretch", "bend"), [(1.0, 0.0), (1.3, 0.5), (0.8, 0.3)])
def test_the_stretch_and_bend_behind_simulated_classes_are_found(stretch, bend):
    random = np.random.default_rng(0)
    rows = 20_000
    scores = random.normal(0, 1.5, (CLASSES, rows))
    scores[random.integers(CLASSES, size=rows), np.arange(rows)] += random.uniform(0, 14, rows)
    rates = np.tile(random.normal(0, 0.5, (CLASSES, 1)), rows)
    true = stretch * (scores - scores.mean(axis=0))
    true -= bend * np.log1p(np.exp(true - 2) / CLASSES)
    # The largest of the scores plus Gumbel noise is a draw from their softmax.
    y = (rates + true + random.gumbel(size=true.shape)).argmax(axis=0)

    family = Multinomial(np.arange(CLASSES))
    found = fit_bend(family, scores, rates, Block(None, 1.0 * y, np.ones(rows)))
    assert found == pytest.approx((stretch, bend), abs=0.04)


@given(arrays(float, (14, 3), elements=st.floats(-50, 50)), st.floats(0.01, 0.75))
def test_a_bend_keeps_the_order_of_a_rows_classes_and_only_narrows_their_gaps(scores, bend):
    scores = np.sort(scores, axis=0)
    gaps = np.diff(scores, axis=0)
    narrowed = np.diff(bent(scores, bend), axis=0)
    assert (narrowed <= gaps + 1e-9).all()
    assert (narrowed >= (1 - bend) * gaps - 1e-9).all()


def test_high_and_low_chances_of_banking_intents_come_true(shared_data):
    texts = pl.read_csv(shared_data / "banking77" / "train.csv.gz")
    texts = texts.sample(fraction=1, shuffle=True, seed=7)
    past, new = texts.head(2500), texts.tail(6000)
    belief = wu.fit(past, "category", encoders={"text": "none"}).predict_dist(new)
    stated = belief.mean().max(axis=1)
    is_right = belief.labels[belief.mean().argmax(axis=1)] == new["category"].to_numpy()
    for band in (stated < 0.5, (stated > 0.8) & (stated < 0.98)):
        error = np.sqrt((stated * (1 - stated))[band].sum()) / band.sum()
        assert is_right[band].mean() == pytest.approx(stated[band].mean(), abs=3 * error)
