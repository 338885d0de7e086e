"""Reasons are checked against whole decisions on tables in which one column was made usual."""

import re

import numpy as np
import polars as pl
import pytest

import weighup as wu

INPUTS = ["a", "b", "c", "d", "kind"]
GRADES = {
    "accept": {"low": 0, "middle": 2, "high": 9},
    "check": {"low": 1, "middle": 0.5, "high": 3},
    "refuse": {"low": 4, "middle": 2, "high": 0},
}
LOANS = {"approve": {"good": 0, "bad": "3 * size"}, "decline": {"good": "size", "bad": 0}}
#: The target, the costs and the fit's options.
PROBLEMS = {
    "two classes": ("risk", LOANS, {}),
    "capacity": ("risk", wu.Costs(LOANS | {"review": 0.4}, capacity={"review": "10%"}), {}),
    "three classes": ("grade", GRADES, {}),
    "ordered": ("grade", GRADES, {"order": "low,middle,high"}),
    "count": ("calls", {"repair": 3, "wait": "size * calls"}, {"outcome": "count"}),
    "number": ("loss", {"insure": "10 + 0.1 * loss", "risk": "loss"}, {}),
    "step": ("loss", {"reroute": 1, "stay": "4 * (loss > 11)"}, {"rows": 10_001}),
}


def simulate(rows, seed):
    random = np.random.default_rng(seed)
    a, b, c, d = random.normal(size=(4, rows)).round(2)
    kind = random.choice(["x", "y", "z"], rows, p=[0.6, 0.2, 0.2])
    score = a - 0.8 * b + 0.6 * c + 0.5 * a * d + 0.7 * (kind == "y") - 0.7 * (kind == "z")
    noisy = score + random.logistic(size=rows)
    return pl.DataFrame(
        {"a": a, "b": b, "c": c, "d": d, "kind": kind}
        | {
            "size": random.uniform(0.5, 2, rows).round(2),
            "risk": np.where(noisy > 1, "bad", "good"),
            "grade": np.array(["low", "middle", "high"])[np.digitize(noisy, [-0.5, 1.5])],
            "calls": random.poisson(np.exp(0.6 + 0.4 * score)),
            "loss": 10 + score + random.normal(size=rows),
        }
    )


def fitted(target, costs, rows=1201, **options):
    past = simulate(rows, seed=0).select(*INPUTS, "size", target)
    return wu.fit(past, target, costs, drop="size", progress=False, **options), past


def with_usual(table, past, name):
    usual = past[name].mode()[0] if past[name].dtype == pl.String else past[name].median()
    return table.with_columns(pl.lit(usual).alias(name))


def named(reasons):
    return re.findall(r"(\w+) = ", reasons or "")


@pytest.mark.parametrize("problem", PROBLEMS)
def test_each_reason_widens_the_lead_over_the_next_best_action(problem):
    target, costs, options = PROBLEMS[problem]
    advisor, past = fitted(target, costs, **options)
    new = simulate(200, seed=1)
    advice = advisor.advise(new)
    decision, rows = advice.decision, np.arange(len(new))
    charged = decision.costs + [decision.capacity_value.get(name, 0) for name in decision.actions]
    charged[rows, decision.choice] = np.inf
    rival = charged.argmin(axis=1)

    def lead(table):
        expected = advisor.advise(table, reasons=0, allow_shift=True).decision.costs
        if problem == "step":  # in closed form, as the decision works it out on a grid
            expected[:, 1] = 4 * (1 - advisor.predict_dist(table, allow_shift=True).cdf(11))
        return expected[rows, rival] - expected[rows, decision.choice]

    pushes = {name: lead(new) - lead(with_usual(new, past, name)) for name in INPUTS}
    listed = [named(text) for text in advice.table["reasons"]]
    given = np.array([pushes[name][row] for row in rows for name in listed[row]])
    assert len(set(decision.choice)) == len(decision.actions)
    assert len(given) > 1.5 * len(new)
    assert given.min() > (-0.01 if problem == "step" else 0)
    strongest = np.max(list(pushes.values()), axis=0)
    first = np.array([pushes[listed[row][0]][row] if listed[row] else 0 for row in rows])
    assert first == pytest.approx(np.maximum(strongest, 0), abs=0.02)


@pytest.mark.parametrize("problem", [name for name in PROBLEMS if name != "capacity"])
def test_one_case_gets_the_reasons_of_the_batch(problem):
    target, costs, options = PROBLEMS[problem]
    advisor, _ = fitted(target, costs, **options)
    new = simulate(60, seed=2).select(*INPUTS, "size")
    alone = [advisor.decide_one(case, reasons=3)["reasons"] for case in new.iter_rows(named=True)]
    assert alone == advisor.decide(new)["reasons"].to_list()


def test_an_action_that_is_always_dearer_is_not_the_rival():
    advisor, _ = fitted("risk", LOANS)
    new = simulate(200, seed=3)
    with_letter = LOANS | {"decline by letter": {"good": "1.01 * size", "bad": 0}}
    assert advisor.decide(new, with_letter)["reasons"].equals(advisor.decide(new)["reasons"])


def test_a_case_without_an_action_has_no_reasons():
    advisor, _ = fitted("risk", LOANS)
    new = simulate(5, seed=3).with_columns(a=3.0, size=pl.Series([None, 1, 1, 1, 1]))
    decided = advisor.decide(new, allow_shift=True)
    assert decided["reasons"].is_null().to_list() == [True, False, False, False, False]


def test_a_quantity_is_explained_by_a_column_that_only_spreads_the_outcome():
    random = np.random.default_rng(0)
    noise = random.normal(size=(8, 3001)).round(2)
    stormy = random.random(3001) < 0.3
    past = pl.DataFrame({f"x{k}": x for k, x in enumerate(noise)}).with_columns(
        weather=np.where(stormy, "stormy", "calm"),
        sold=200 + 3 * noise.sum(axis=0) + random.normal(0, np.where(stormy, 30, 5)),
    )
    advisor = wu.fit(past, "sold", {"quantity": {"under": 19, "over": 1}}, progress=False)
    new = past.filter(weather="stormy").head(50).drop("sold")
    decided = advisor.decide(new, allow_shift=True)
    calm = advisor.decide(new.with_columns(weather=pl.lit("calm")), allow_shift=True)
    first = decided["reasons"].str.extract(r"^weather = stormy \(sold \S+, quantity (\S+)\)")
    moved = decided["action"] - calm["action"]
    assert first.cast(float).to_numpy() == pytest.approx(moved.to_numpy(), rel=0.005)
    assert moved.mean() == pytest.approx(1.645 * (30 - 5), rel=0.25)
    alone = [advisor.decide_one(case, reasons=3)["reasons"] for case in new.iter_rows(named=True)]
    assert alone == decided["reasons"].to_list()


@pytest.mark.parametrize("kind", ["number", "date", "category"])
def test_the_usual_blank_is_no_reason_and_a_value_is(kind):
    random = np.random.default_rng(0)
    given, days = random.random(3000) < 0.1, random.integers(0, 300, 3000)
    cells = {
        "number": pl.Series(days),
        "date": pl.Series(np.datetime64("2020-01-01") + days),
        "category": pl.Series(np.where(days > 150, "phone", "letter")),
    }[kind]
    tenure = random.normal(size=3000)
    past = pl.DataFrame({"tenure": tenure}).with_columns(
        complaint=pl.when(pl.Series(given)).then(cells),
        left=random.logistic(size=3000) < 3 * given - 1.5 - tenure,
    )
    costs = {"call": {"true": 0, "false": 1}, "wait": {"true": 1, "false": 0}}
    decided = wu.fit(past, "left", costs, progress=False).decide(past)
    cited = decided["reasons"].str.contains("complaint").fill_null(False).to_numpy()
    assert not cited[~given].any()
    assert cited[given & (decided["action"] == "call").to_numpy()].all()


def test_an_odd_level_is_not_the_yardstick_for_being_a_little_commoner():
    random = np.random.default_rng(0)
    shop = np.append(np.arange(3000) % 50, np.zeros(30, int))
    sold = random.normal(np.where(shop == 0, 200, 100), 5)
    past = pl.DataFrame({"shop": [f"shop {k}" for k in shop], "sold": sold})
    advisor = wu.fit(past, "sold", {"quantity": {"under": 1, "over": 1}}, keep="shop")
    reasons = advisor.decide(past[:50], allow_shift=True)["reasons"]
    moves = reasons.str.extract(r"sold ([-+\d.e]+)").cast(float).fill_null(0)
    assert moves[0] > 80
    assert moves[1:].abs().max() < 20


def test_a_forbidden_action_is_not_the_rival():
    advisor, _ = fitted("grade", GRADES)
    new = simulate(200, seed=4)
    forbidden = wu.Costs(GRADES, forbid={"accept": "size > 0"})
    absent = {name: GRADES[name] for name in ("check", "refuse")}
    reasons = advisor.decide(new, forbidden)["reasons"]
    assert reasons.equals(advisor.decide(new, absent)["reasons"])
    assert not reasons.equals(advisor.decide(new)["reasons"])
