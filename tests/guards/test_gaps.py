"""Cells that say nothing: an action is withheld just where it depends on what they hide."""

import itertools
import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import weighup as wu
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.deciding.json_lines import answers

ACTIONS = {
    "ship": {"paid": 0, "unpaid": "total * (0.5 if prepaid == 'yes' else 1)"},
    "hold": {"paid": "0.2 * total", "unpaid": 0},
}


def orders(rows, seed):
    """Simulated orders. `noise` has no effect, and only `rating` and `coupon` have blanks."""
    random = np.random.default_rng(seed)
    tenure, basket = random.integers(0, 120, rows), random.uniform(1, 20, rows).round(1)
    device = random.choice(["phone", "desk", "tablet"], rows)
    rating = np.where(random.random(rows) < 0.2, np.nan, random.integers(1, 6, rows))
    score = 0.025 * (60 - tenure) + 0.1 * (basket - 10) + (device == "phone")
    score += 0.5 * (3 - np.nan_to_num(rating, nan=1))
    return pl.DataFrame(
        {
            "tenure": tenure,
            "basket": basket,
            "device": device,
            "rating": pl.Series(rating, nan_to_null=True),
            "noise": random.uniform(size=rows).round(3),
            "born": [date(1960, 1, 1) + timedelta(int(d)) for d in random.integers(0, 9000, rows)],
            "total": random.lognormal(4, 0.5, rows).round(2),
            "prepaid": random.choice(["yes", "no"], rows),
            "coupon": pl.Series(random.choice(["A", "B", ""], rows)).replace("", None),
            "country": random.choice(["FR", "DE", "XX"], rows, p=[0.5, 0.45, 0.05]),
            "status": np.where(random.logistic(size=rows) < score - 2.5, "unpaid", "paid"),
            "days": (20 + 4 * score + random.normal(0, 3, rows)).round(1),
        }
    )


def fitted(costs=ACTIONS, target="status", **options):
    other = {"status": "days", "days": "status"}[target]
    return wu.fit(orders(3000, seed=0).drop(other), target, costs, **options)


@pytest.fixture(scope="module")
def plain():
    return fitted()


@pytest.fixture(scope="module")
def new():
    return orders(400, seed=1)


def with_cell(table, value, *names):
    return table.with_columns(pl.lit(value).alias(name) for name in names)


def actions(advisor, table):
    return advisor.decide(table, reasons=0, allow_shift=True)["action"]


@pytest.mark.parametrize("cell", [None, -999, 9999, "n/a", "ask Bob", float("inf")])
@pytest.mark.parametrize("names", [["tenure"], ["tenure", "basket"]], ids=" and ".join)
def test_an_action_is_withheld_just_where_some_value_would_change_it(plain, new, cell, names):
    grid = [(t, b) for t in (0, 30, 60, 90, 119) for b in ((1, 10, 20) if names[1:] else [None])]
    tried = [with_cell(new, t, "tenure") for t, _ in grid]
    tried = [with_cell(each, b, *names[1:]) for each, (_, b) in zip(tried, grid, strict=True)]
    possible = np.array([actions(plain, each) for each in tried])
    certain = (possible == possible[0]).all(axis=0)
    decided = plain.decide(with_cell(new, cell, *names), allow_shift=True)
    given = decided["action"].is_not_null().to_numpy()
    assert 0 < certain.sum() < 300
    assert (given != certain).sum() <= 0.15 * certain.sum() + 1
    assert (decided["action"].to_numpy()[given] == possible[:, given]).all()
    assert decided["notes"].str.contains("tenure").all()
    withheld = decided.filter(~given)
    assert withheld["notes"].str.starts_with("no action: the action depends").all()
    assert withheld["reasons"].is_null().all()


def test_what_training_often_had_and_what_has_no_effect_are_decided(plain, new):
    inside = new.with_columns(pl.col("noise").clip(0.01, 0.99))  # a bare 0 would get a note
    ordinary = with_cell(with_cell(inside, None, "rating", "coupon"), "watch", "device")
    decided = plain.decide(ordinary, allow_shift=True)
    assert decided["action"].null_count() == 0
    assert decided["notes"].unique().to_list() == ["device = watch was not seen in training"]
    assert actions(plain, with_cell(new, None, "noise")).null_count() < 0.1 * len(new)
    for name, cell in {"device": "NULL", "rating": -999}.items():
        assert actions(plain, with_cell(new, cell, name)).null_count() > 0.15 * len(new)


@pytest.mark.parametrize(("every", "is_gap"), [(500, True), (15, False)])
@pytest.mark.parametrize("cell", [None, "declined"])
def test_a_few_such_cells_in_training_do_not_make_them_ordinary(new, every, is_gap, cell):
    kept = pl.when(pl.int_range(3000) % every > 0).then(pl.col("tenure").cast(str))
    past = orders(3000, seed=0).drop("days").with_columns(tenure=kept.otherwise(pl.lit(cell)))
    advisor = wu.fit(past, "status", ACTIONS, model="additive")
    assert (actions(advisor, with_cell(new, cell, "tenure")).null_count() > 0) == is_gap


def test_a_quantity_is_withheld_if_it_depends_on_the_gap(new):
    advisor = fitted({"quantity": {"under": 3, "over": 1}, "otherwise": 30}, "days")
    assert actions(advisor, with_cell(new, None, "tenure")).unique().to_list() == [30]
    same = actions(advisor, with_cell(new, None, "noise")) - actions(advisor, new)
    assert (same.abs() < 0.6).mean() > 0.9
    silent = advisor.evaluate(
        with_cell(new, None, "tenure"), {"quantity": {"under": 3, "over": 1}}, allow_shift=True
    )
    assert (silent.rows_without_cost, silent.saving_per_case.value) == (0, 0)


@pytest.mark.parametrize("otherwise", [None, "call"])
def test_evaluate_charges_what_decide_would_have_done(plain, new, otherwise):
    costs = wu.Costs(ACTIONS | {"call": 9}, forbid={"ship": "country == 'XX'"}, otherwise=otherwise)
    table = new.with_columns(pl.when(pl.int_range(400) % 3 > 0).then("tenure"))
    unpaid, total = table["status"] == "unpaid", table["total"]
    ship = total * unpaid * np.where(table["prepaid"] == "yes", 0.5, 1)
    paid = {"hold": (0.2 * total * ~unpaid).to_numpy(), "call": np.full(400, 9.0)}
    barred = (table["country"] == "XX").to_numpy()
    instead = min(paid.values(), key=lambda each: each[barred].sum())
    paid["ship"] = np.where(barred, instead, ship)
    constant = min(paid.values(), key=np.sum)

    taken = plain.decide(table, costs)["action"]
    assert not (taken == "ship").filter(barred).any()
    spent = [constant[row] if name is None else paid[name][row] for row, name in enumerate(taken)]
    result = plain.evaluate(table, costs)
    assert result.cost_per_case == pytest.approx(np.mean(spent))
    assert result.saving_per_case.value == pytest.approx(np.mean(constant - spent))
    rules = {rule.name: rule.cost_per_case for rule in result.rules}
    assert rules["always ship where allowed"] == pytest.approx(paid["ship"].mean())
    assert "`otherwise`" in result.notes[0] if otherwise else "nothing is saved" in result.notes[0]


def test_rules_may_read_protected_columns_and_lower_the_quoted_saving(plain, new):
    costs = wu.Costs(ACTIONS, forbid={"ship": "country == 'xx' or noise < 0.3"})
    advisor = fitted(costs, protect="country", drop="noise")
    decided = advisor.decide(new)
    barred = (new["country"] == "XX") | (new["noise"] < 0.3)
    assert decided.filter(barred)["action"].unique().to_list() == ["hold"]
    assert decided["notes"].drop_nulls().unique().to_list() == ["ship is forbidden by its rule"]
    quoted, free = (each.summary.assessment for each in (advisor, plain))
    assert quoted.cost_per_case > 1.1 * free.cost_per_case
    assert "Never choose ship when country == 'xx' or noise < 0.3." in quoted.rule_in_words
    with pytest.raises(wu.InputError, match=r"'noise'.*times"):
        advisor.decide(new.with_columns(pl.col("noise") * 100))


def test_a_name_that_the_column_never_holds():
    with pytest.raises(wu.InputError, match="put the name in quotes"):
        fitted(wu.Costs(ACTIONS, forbid={"ship": "country == XX"}))
    with pytest.raises(wu.InputError, match=r"'yse'.*Did you mean 'yes'"):
        fitted({"ship": {"paid": 0, "unpaid": "1 + (prepaid == 'yse')"}, "hold": 0.3})
    with pytest.warns(wu.WeighupWarning, match="'KP', which no past case holds"):
        advisor = fitted(wu.Costs(ACTIONS, forbid={"ship": "country == 'KP'"}), model="linear")
    assert "no past case holds" in repr(advisor)


def test_a_common_blank_is_a_category_to_a_cost_but_only_a_tick_box_satisfies_a_rule(new):
    def ticked(table):
        return table.with_columns(blocked=pl.when(country="XX").then(pl.lit("x")))

    costs = {"ship": {"paid": 0, "unpaid": "2 if coupon == 'A' else 1"}, "hold": 0.5}
    ruled = wu.Costs(costs, forbid={"ship": "blocked == 'x'"})
    advisor = wu.fit(ticked(orders(1000, seed=0)).drop("days"), "status", ruled, model="linear")
    assert advisor.decide(ticked(new))["action"].null_count() == 0
    strict = advisor.decide(ticked(new), wu.Costs(costs, forbid={"ship": "coupon == 'B'"}))
    assert set(strict.filter(new["coupon"].is_null())["action"]) == {"hold", None}


def test_a_cost_column_keeps_its_unit_though_the_model_does_not_read_it(new):
    past = orders(600, seed=0).drop("days").with_columns(total="$" + pl.col("total").cast(str))
    advisor = wu.fit(past, "status", ACTIONS, drop="total", model="linear")
    case = new.row(0, named=True)
    costs = [advisor.decide_one(case | {"total": t})["cost_hold"] for t in (2000, "$2k", "2K")]
    assert costs == pytest.approx([costs[0]] * 3)
    for total in ("¥2000", -999):
        answer = advisor.decide_one(case | {"total": total})
        assert answer["action"] is None
        assert "the costs need a number in total" in answer["notes"]


NUMBERS = [None, "", " ", "n/a", "soon", -999, "-999", -1, 999999, 1e7, 1e200, 0, 7, "7", " 7 "]
NUMBERS += ["1.5k", "12 kg", "$5", 7.5, True, float("nan"), float("-inf"), 10**30]
LABELS = [None, "", "  ", "null", "?", "other", " PHONE", "Y", "xx", "a", 3, 2.0, True, -999]
DATES = [None, "", "never", "1975-06-07", "1975-02-31", "7 Jun 1975", "1975-06-07T23:30:00+09:00"]
DATES += ["2999-01-01", 12]
TYPED = [pd.NA, pd.NaT, np.float32(7), np.int64(-999), Decimal("7.5"), Decimal("NaN")]
TYPED += [datetime(1975, 6, 7, 8), np.str_("desk")]
RULED = {"forbid": {"ship": "country == 'XX' or tenure < 3"}, "otherwise": "call"}
PROBLEMS = {
    "plain": (ACTIONS, "status", {}),
    "ruled": (wu.Costs(ACTIONS | {"call": 7}, **RULED), "status", {"protect": "country"}),
    "number": (wu.Costs({"ship": "days", "call": "total / 3"}, **RULED), "days", {}),
    "quantity": ({"quantity": {"under": "total", "over": 20}}, "days", {"model": "additive"}),
}


def odd_cases(table, seed, typed):
    random, cases = np.random.default_rng(seed), table.drop("status", "days").to_dicts()
    for case in cases:
        case["born"] = case["born"].isoformat()
        for name in random.choice(list(case), random.integers(0, 4), replace=False):
            cells = (
                DATES if name == "born" else LABELS if table[name].dtype == pl.String else NUMBERS
            )
            cells = cells + TYPED if typed else cells
            case[name] = cells[random.integers(len(cells))]
    return cases


def assert_alike(found, expected, case):
    for name, value in expected.items():
        if name not in ("row", "reasons", "notes"):
            close = pytest.approx(value, 1e-6, 1e-9) if isinstance(value, float) else value
            assert found[name] == close, (name, case)
    assert bool(found["notes"]) == bool(expected["notes"]), case
    assert found["action"] is not None or found["notes"].startswith("no action")


@pytest.mark.parametrize("problem", PROBLEMS)
def test_every_way_of_calling_agrees_on_any_row(problem, new, tmp_path):
    costs, target, options = PROBLEMS[problem]
    advisor, seed = fitted(costs, target, **options), list(PROBLEMS).index(problem)

    def together(data):
        return advisor.decide(data, reasons=0, allow_shift=True).to_dicts()

    cases = odd_cases(new[:150], seed, typed=True)
    whole = together(cases)
    cuts = [0, *np.sort(np.random.default_rng(seed).choice(148, 25, replace=False) + 1), 150]
    parts = [row for a, b in itertools.pairwise(cuts) for row in together(cases[a:b])]
    assert 10 < sum(row["confidence"] is None for row in whole) < 140 or problem == "quantity"
    for case, expected, part in zip(cases, whole, parts, strict=True):
        assert_alike(part, expected, case)
        assert_alike(advisor.decide_one(case), expected, case)

    cases = odd_cases(new[150:250], seed, typed=False)
    lines = [json.dumps(case).encode() for case in cases]
    (tmp_path / "cases.jsonl").write_bytes(b"\n".join(lines))
    pd.DataFrame(cases, dtype=object).to_csv(tmp_path / "cases.csv", index=False)
    streamed = list(answers(Decider(advisor.model, advisor.policy), lines, 0, watch=False))
    for name in ("cases.jsonl", "cases.csv"):
        for case, answer, expected in zip(cases, streamed, together(tmp_path / name), strict=True):
            assert_alike(answer, expected, (name, case))


def test_the_worst_of_many_levels_and_an_empty_text_are_not_overlooked():
    random = np.random.default_rng(0)
    seller, angry = random.integers(0, 60, 4000), random.random(4000) < 0.2
    words = random.choice(
        ["the", "box", "came", "today", "by", "post", "and", "was", "ok"], (4000, 9)
    )
    past = pl.DataFrame(
        {
            "make": [f"m{each}" for each in seller],
            "remark": [
                " ".join(w) + " furious" * int(a) for w, a in zip(words, angry, strict=True)
            ],
            "back": random.random(4000) < np.where((seller == 41) | angry, 0.9, 0.03),
        }
    )
    advisor = wu.fit(past, "back", {"send": {True: 1, False: 0}, "keep": 0.4}, model="additive")
    case = {"make": "m3", "remark": "the box came today"}
    cases = [case, case | {"make": None}, case | {"remark": ""}]
    assert [advisor.decide_one(each)["action"] for each in cases] == ["send", None, None]
    assert advisor.decide(cases)["action"].to_list() == ["send", None, None]
