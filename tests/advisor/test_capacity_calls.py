"""A capacity means the same in a file, in small batches, and one case at a time."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.data import pieces

ACTIONS = {"pay": {"honest": 0, "false": "claimed"}, "inspect": 40}


def claims(days, seed, daily=100, drift=0.0, start=datetime(2024, 1, 1)):
    """Simulated insurance claims in office hours. `chance` is each one's true chance."""
    random, rows = np.random.default_rng(seed), days * daily
    seconds = np.sort(
        86_400 * random.integers(0, days, rows) + random.uniform(28_800, 61_200, rows)
    )
    delay = random.normal(size=rows).round(2)
    chance = 1 / (1 + np.exp(2 - 1.2 * delay - drift))
    return pl.DataFrame(
        {
            "filed": [start + timedelta(seconds=int(each)) for each in seconds],
            "office": random.choice(["north", "south", "west"], rows),
            "delay": delay,
            "claimed": random.lognormal(6, 0.5, rows).round(),
            "truth": np.where(random.random(rows) < chance, "false", "honest"),
            "chance": chance,
        }
    )


def fitted(limit, table=None, actions=ACTIONS, **options):
    table = claims(40, seed=0) if table is None else table
    costs = wu.Costs(actions, capacity=limit if isinstance(limit, dict) else {"inspect": limit})
    return wu.fit(table.drop("chance", strict=False), "truth", costs, **options)


def one_by_one(advisor, table, **options):
    return pl.Series([advisor.decide_one(case, **options)["action"] for case in table.to_dicts()])


def in_batches(advisor, table, size):
    parts = (advisor.decide(p, reasons=0, allow_shift=True) for p in table.iter_slices(size))
    return pl.concat(parts)["action"]


def saved(table, actions):
    return ((table["chance"] * table["claimed"] - 40) * (actions == "inspect")).sum()


@pytest.fixture(scope="module")
def new():
    return claims(30, seed=1, start=datetime(2024, 3, 1))


@pytest.fixture(scope="module")
def by_share():
    return fitted("6%", claims(40, seed=0, daily=400))


@pytest.fixture(scope="module")
def many():
    """Enough new cases to measure a small share by."""
    return claims(30, seed=1, daily=400, start=datetime(2024, 3, 1))


@pytest.fixture(scope="module")
def by_day():
    return fitted("6 per day")


def fresh(advisor):
    """With no places handed out yet."""
    copy = pickle.loads(pickle.dumps(advisor))
    copy.policy.usage.counters.clear()
    return copy


@pytest.mark.parametrize("size", [None, 13, 40, 75, 3000])
def test_a_share_holds_and_goes_to_the_best_cases_in_any_batch(by_share, many, size):
    advisor = fresh(by_share)
    actions = one_by_one(advisor, many) if size is None else in_batches(advisor, many, size)
    assert (actions == "inspect").mean() == pytest.approx(0.06, rel=0.15)
    assert saved(many, actions) > 0.85 * saved(many, advisor.decide(many)["action"])


def test_small_batches_get_the_actions_of_single_cases(by_share, new):
    assert in_batches(fresh(by_share), new[:600], 20).equals(one_by_one(fresh(by_share), new[:600]))


@pytest.mark.parametrize("size", [None, 2, 25])
def test_a_share_holds_among_tied_cases(size):
    random = np.random.default_rng(0)
    kind = random.choice(["car", "home", "phone"], 4000)
    chance = np.select([kind == "phone", kind == "car"], [0.5, 0.3], 0.02)
    truth = np.where(random.random(4000) < chance, "false", "honest")
    table = pl.DataFrame({"kind": kind, "truth": truth})
    advisor = fitted("10%", table[:3000], {"pay": {"honest": 0, "false": 500}, "inspect": 40})
    new = table[3000:]
    actions = one_by_one(advisor, new) if size is None else in_batches(advisor, new, size)
    assert (actions == "inspect").mean() == pytest.approx(0.1, abs=0.015)
    assert new.filter(actions == "inspect")["kind"].unique().to_list() == ["phone"]


def test_a_share_holds_though_the_model_knows_its_own_rows_too_well():
    def noisy(seed):
        noise = np.random.default_rng(seed).normal(size=(16_000, 12))
        table = claims(40, seed, daily=400).drop("filed")
        return table.hstack(pl.DataFrame(noise)).with_columns(claimed=400)

    advisor = fitted("6%", noisy(3), model="trees")
    assert (one_by_one(advisor, noisy(4)) == "inspect").mean() == pytest.approx(0.06, rel=0.2)


def test_two_shares_hold_together(many):
    actions = ACTIONS | {"phone": {"honest": 5, "false": "5 + 0.5 * claimed"}}
    advisor = fitted({"inspect": "5%", "phone": "15%"}, claims(40, seed=0, daily=400), actions)
    found = one_by_one(advisor, many)
    shares = [(found == name).mean() for name in ("inspect", "phone")]
    assert shares == pytest.approx([0.05, 0.15], rel=0.15)


@pytest.mark.parametrize(("days", "drift"), [(25, 1.2), (25, -0.6), (100, 1.2)])
def test_a_share_holds_after_an_update(by_share, many, days, drift):
    later = claims(days, seed=5, drift=drift, start=datetime(2024, 2, 15))
    advisor = fresh(by_share).update(later, allow_shift=True)
    assert abs(advisor.predict(many)["p_false"].mean() / many["chance"].mean() - 1) > 0.15
    gains = advisor.decide(many).select(pl.col("cost_pay") - pl.col("cost_inspect")).to_series()
    assert (gains > advisor.summary.prices["inspect"]).mean() == pytest.approx(0.06, rel=0.2)
    assert (one_by_one(advisor, many) == "inspect").mean() == pytest.approx(0.06, rel=0.2)


@pytest.mark.parametrize(("change", "low", "high"), [(1, 0.06, 0.07), (-0.4, 0.05, 0.06)])
def test_a_share_holds_when_the_cases_get_worse_or_better(by_share, new, change, low, high):
    changed = pl.concat([new] * 5).with_columns(pl.col("delay") + change)
    assert low < (one_by_one(fresh(by_share), changed) == "inspect").mean() < high


@pytest.mark.parametrize("limit", [0, "0%", "0 per day"])
def test_a_limit_of_zero_is_never_passed(limit, new):
    costs = wu.Costs(ACTIONS, capacity={"inspect": limit}, otherwise="inspect")
    advisor = wu.fit(claims(5, seed=0).drop("chance"), "truth", costs, model="linear")
    cases = new[:50].with_columns(pl.col("claimed") * 1e4)
    cases[0, "claimed"] = None
    for actions in (one_by_one(advisor, cases), in_batches(advisor, cases, 10)):
        assert actions.to_list() == [None, *["pay"] * 49]


def test_a_bare_count_is_refused_for_one_case_only(new):
    advisor = fitted(25, claims(5, seed=0), model="linear")
    assert (advisor.decide(new)["action"] == "inspect").sum() == 25
    with pytest.raises(wu.InputError, match='Write "25 per day"'):
        advisor.decide_one(new.row(0, named=True))


def daily(table, actions):
    days = table.select(day=pl.col("filed").dt.date(), inspected=actions == "inspect")
    return days.group_by("day").sum()["inspected"]


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("volume", [50, 100, 200])
def test_a_day_is_never_exceeded_and_its_places_go_to_good_cases(by_day, timed, volume):
    new = claims(30, seed=2, daily=volume, start=datetime(2024, 3, 1))
    new = new if timed else new.with_columns(pl.col("filed").dt.date())
    together, alone = by_day.decide(new)["action"], one_by_one(fresh(by_day), new)
    assert daily(new, together).to_list() == [6] * 30
    assert daily(new, alone).max() == 6
    wanted = pl.col("chance") * pl.col("claimed") > 40
    first_come = wanted & (wanted.cum_sum().over(pl.col("filed").dt.date()) <= 6)
    greedy = new.select(pl.when(first_come).then(pl.lit("inspect"))).to_series()
    assert saved(new, alone) > 1.15 * saved(new, greedy)
    assert saved(new, alone) > 0.85 * saved(new, together)


def test_threads_share_one_days_places_and_an_update_does_not_renew_them(by_day, new):
    advisor, cases = fresh(by_day), new[:400].with_columns(pl.col("claimed") * 3)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            runs = list(pool.map(lambda _: one_by_one(advisor, cases, when="2030-05-05"), range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert (pl.concat(runs) == "inspect").sum() == 6
    updated = advisor.update(new)
    assert "inspect" not in one_by_one(updated, cases, when=datetime(2030, 5, 5, 23, 59))
    assert (one_by_one(updated, cases, when=date(2030, 5, 6)) == "inspect").sum() == 6
    with pytest.raises(wu.InputError, match="no moment"):
        advisor.decide_one(new.row(0, named=True), when="soon")


def test_a_case_without_its_time_takes_when_or_the_clock(by_day, new):
    case = new.row(0, named=True)
    undated = {name: cell for name, cell in case.items() if name != "filed"}
    for when in (case["filed"], case["filed"].isoformat()):
        assert fresh(by_day).decide_one(undated, when=when) == fresh(by_day).decide_one(case)
    large = new[:300].drop("filed").with_columns(pl.col("claimed") * 3)
    assert 0 < (one_by_one(fresh(by_day), large) == "inspect").sum() <= 12  # over midnight


def test_standard_input_keeps_to_the_day(by_day, new, tmp_path):
    wu.save(by_day, tmp_path / "model")
    lines = new[:500].write_ndjson()
    command = [sys.executable, "-m", "weighup", "decide", tmp_path / "model", "-", "--reasons", "0"]
    printed = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    actions = pl.Series([json.loads(line)["action"] for line in printed.stdout.splitlines()])
    assert daily(new[:500], actions).max() == 6


def test_the_quoted_saving_is_that_of_the_daily_limit(by_day, new):
    truth = saved(new, by_day.decide(new)["action"]) / len(new)
    pay_all = (new["chance"] * new["claimed"]).mean()
    quoted = by_day.summary.assessment
    assert sum(quoted.actions["inspect"].values()) == pytest.approx(0.06, abs=0.004)
    assert quoted.cost_per_case == pytest.approx(pay_all - truth, rel=0.15)
    for result in (by_day.evaluate(new), by_day.evaluate(new, sample_rows=600)):
        assert sum(result.actions["inspect"].values()) == pytest.approx(0.06, abs=0.004)


def test_without_dates_a_table_is_one_day_and_single_cases_learn_the_pace(new):
    with pytest.warns(wu.WeighupWarning, match="no column dates the cases"):
        advisor = fitted("6 per day", claims(20, seed=0).drop("filed"))
    assert advisor.summary.assessment.saving_per_case is None
    assert "no saving is quoted" in str(advisor)
    assert (advisor.decide(new)["action"] == "inspect").sum() == 6
    assert (
        one_by_one(advisor, new[:300]) == "inspect"
    ).sum() <= 12  # the clock may strike midnight
    advisor = fresh(advisor)
    alone = pl.Series([advisor.decide_one(c, when=c["filed"])["action"] for c in new.to_dicts()])
    assert daily(new, alone).max() == 6
    assert saved(new, alone) > 0.75 * saved(new, fitted("6 per day").decide(new)["action"])


def test_a_time_column_of_numbers_needs_its_own_name():
    table = claims(20, seed=0).with_columns(round=pl.col("filed").dt.day()).drop("filed")
    with pytest.raises(wu.InputError, match='write "6 per round"'):
        fitted("6 per day", table, time="round")
    for name in ("round", "day"):
        renamed = table.rename({"round": name})
        advisor = fitted(f"6 per {name}", renamed, time=name, model="linear")
        for actions in (advisor.decide(renamed)["action"], one_by_one(advisor, renamed)):
            assert renamed.filter(actions == "inspect")[name].value_counts()["count"].max() == 6
            assert (actions == "inspect").sum() > 100


def test_a_table_in_pieces_gets_the_assignment_of_the_whole(by_day, new, monkeypatch):
    costs = wu.Costs(
        ACTIONS | {"phone": {"honest": 5, "false": "5 + 0.5 * claimed"}},
        capacity={"inspect": "6 per day", "phone": "50 per office"},
        forbid={"pay": "claimed > 1500"},
        otherwise="inspect",
    )
    table = new.sample(fraction=1, shuffle=True, seed=0)
    table[5, "claimed"] = None
    whole = by_day.decide(table, costs)
    monkeypatch.setattr(pieces, "CELLS", 3000)
    parts = by_day.decide(table, costs)
    assert parts.select("action", "notes").equals(whole.select("action", "notes"))
    assert (whole["action"] == "phone").sum() == 150
    assert daily(table, whole["action"]).max() == 6


@pytest.mark.parametrize("per", ["hour", "week", "month", "office"])
def test_single_cases_fall_in_the_groups_of_a_batch(per, new):
    advisor = fitted(f"2 per {per}", claims(70, seed=0, daily=20), model="linear")
    cases = new[::4].with_columns(
        pl.col("filed") + (pl.col("filed") - new[0, "filed"]), claimed=1e6
    )
    every = {"hour": "1h", "week": "1w", "month": "1mo"}.get(per)
    group = pl.col("filed").dt.truncate(every) if every else pl.col("office")
    for actions in (advisor.decide(cases, allow_shift=True)["action"], one_by_one(advisor, cases)):
        counts = cases.with_columns(used=actions == "inspect").group_by(group)
        counts = counts.agg(pl.col("used").sum(), room=pl.len().clip(0, 2))
        assert counts["used"].to_list() == counts["room"].to_list()
