import numpy as np
import polars as pl
import pytest

import weighup as wu

MAILED = pl.col("done") == "mail"


def effect(advisor, cases):
    result = advisor.predict(cases)
    return (result["mean_mail"].fill_nan(None) - result["mean_none"].fill_nan(None)).mean()


def level(advisor, cases):
    return advisor.predict_dist(cases).under("none").mean().mean()


@pytest.mark.parametrize(("rows", "share"), [(4000, 0.5), (1000, 0.2)])
def test_a_new_effect_counts_by_its_share_of_the_rows(mailer, simulate, new, rows, share):
    log = simulate(rows, seed=5).with_columns(pl.col("y") + 3 * MAILED)
    moved = effect(mailer.update(log, allow_shift=True), new) - effect(mailer, new)
    assert moved == pytest.approx(3 * share, abs=0.16)


def test_a_change_in_who_is_mailed_is_not_taken_for_an_effect(mailer, simulate, new):
    """Those with a low `a` now get the mail, and `a` has come to matter more."""
    log = simulate(4000, seed=6, bias=-1.0).with_columns(pl.col("y") + pl.col("a") + 1)
    updated = mailer.update(log, allow_shift=True)
    assert effect(updated, new) == pytest.approx(effect(mailer, new), abs=0.14)
    assert level(updated, new) == pytest.approx(level(mailer, new) + 1, abs=0.14)


def test_updates_add_up_unless_they_are_forgotten(mailer, simulate, new, tmp_path):
    first, second = (simulate(4000, seed).with_columns(pl.col("y") + 3 * MAILED) for seed in (7, 8))
    wu.save(mailer.update(first, allow_shift=True), tmp_path / "m.weighup")
    once = wu.load(tmp_path / "m.weighup")
    for forget, expected in ((0.0, 2.0), (1.0, 2.25)):
        twice = once.update(second, forget=forget, allow_shift=True)
        assert effect(twice, new) - effect(mailer, new) == pytest.approx(expected, abs=0.16)
    with pytest.raises(wu.InputError, match="repeats rows"):
        once.update(first, allow_shift=True)


def test_a_log_of_the_policys_own_choices_is_refused(mailer, simulate):
    log = simulate(1000, seed=9)
    with pytest.raises(wu.InputError, match="too little overlap"):
        mailer.update(log.with_columns(done=mailer.decide(log)["action"]))


def test_the_chances_of_classes_are_those_of_all_the_rows():
    def trial(seed, chances):
        random = np.random.default_rng(seed)
        is_called = random.random(3000) < 0.5
        cuts = np.where(is_called[:, None], np.cumsum(chances), np.cumsum([0.3, 0.3]))
        y = np.array(["a", "b", "c"])[(random.random((3000, 1)) > cuts).sum(axis=1)]
        done = np.where(is_called, "call", "none")
        return pl.DataFrame({"x": random.normal(size=3000), "done": done, "y": y})

    advisor = wu.fit(trial(0, [0.3, 0.3]), "y", action="done", model="linear")
    result = advisor.update(trial(1, [0.6, 0.2]), allow_shift=True).predict({"x": [0.0]})
    assert (result["p_a_call"] - result["p_a_none"]).item() == pytest.approx(0.15, abs=0.05)
