"""Every pair of `fit`'s features gives the right answer, or is refused by name.

A few scenarios between them hold every pair that is allowed, but for the choice of model and for
sequences, which are learned as text is. Each is fitted once, from a Dask frame, and then goes
through everything that is done with a model.
"""

import json
import runpy
from itertools import combinations, product
from pathlib import Path
from types import SimpleNamespace

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from starlette.testclient import TestClient

import weighup as wu
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.deciding.json_lines import answers
from weighup.service.app import create_app
from weighup.service.settings import Settings

HERE = Path(__file__).parent
truth = SimpleNamespace(**runpy.run_path(HERE / "simulate.py"))
runners = SimpleNamespace(**runpy.run_path(HERE.parents[1] / "benchmarks/export_runners.py"))

SCENARIOS = [
    "linear, classes, named action, propensity, budget, join, group, rate, weight",
    "linear, exposure, text, among, group, forbid, capacity, history, increasing, join",
    "linear, number, numeric action, weight, known after, capacity, text, time",
    "linear, order, named action, propensity, history, text",
    "linear, duration, numeric action, budget, group, join, time, forbid, history, text",
    "best, number, history, group, budget, join, among, increasing, forbid",
    "linear, classes, increasing, capacity, time, rate, text",
    "linear, duration, named action, propensity, capacity",
    "linear, exposure, named action, propensity, forbid, known after, budget, time, weight",
    "linear, classes, history, among, known after",
    "trees, order, increasing, group, forbid, budget, time, join, among, known after",
    "linear, order, numeric action, capacity, weight",
    "linear, number, named action, propensity",
    "linear, classes, numeric action, rate",
    "additive, duration, weight, increasing, sequence",
    "linear, exposure, numeric action",
    "network, exposure, capacity",
    "neighbors, number, sequence",
    "best, classes, forbid, known after, weight, rate, increasing",
]

OUTCOMES = ["classes", "number", "order", "exposure", "duration"]
ACTIONS = ["named action", "numeric action"]
#: No feature of the first list goes with any of the second.
CLASHES = [
    (ACTIONS, ["among", "increasing", "neighbors"]),
    (["propensity"], ["numeric action"]),
    (["among"], ["duration", "weight", "rate"]),
    (["history"], ["weight", "rate"]),
    (["duration"], ["known after", "order", "exposure", "network", "neighbors"]),
    (["order"], ["exposure"]),
    (["rate"], ["number", "order", "exposure", "duration"]),
    (["increasing"], ["network", "neighbors"]),
]
REFUSED = [pair for firsts, seconds in CLASHES for pair in product(firsts, seconds)]
#: What a refused export names, in the order in which it looks.
NOT_EXPORTED = {
    "named action": "action=",
    "numeric action": "action=",
    "among": "among=",
    "history": "history=",
    "join": "join=",
    "duration": "duration=",
    "capacity": "capacity",
    "text": "text",
    "sequence": "sequence",
}


def features_of(scenario):
    return set(scenario.split(", "))


def test_every_pair_is_in_a_scenario_or_refused():
    features = set().union(*map(features_of, SCENARIOS)) - {*truth.MODELS, "sequence"}
    # These are alternatives, or need an action that is refused.
    moot = [*combinations(OUTCOMES, 2), ACTIONS, ("capacity", "budget")]
    moot += product(["propensity"], ["among", "increasing"])
    covered = [*map(features_of, SCENARIOS), *map(set, [*REFUSED, *moot])]
    pairs = combinations(sorted(features), 2)
    assert not [pair for pair in pairs if not any(each.issuperset(pair) for each in covered)]


@pytest.mark.parametrize("pair", REFUSED, ids=" and ".join)
def test_a_pair_is_refused_by_name(pair):
    world = truth.simulate(pair, rows=600)
    given = "|".join(f"{name}=" for name in world.options)
    with pytest.raises(wu.InputError, match=given):
        wu.fit(world.past, "result", truth.costs_of(world), **world.options)


class Fitted:
    """A scenario's advisor, with new cases and what else it must be given for them."""

    def __init__(self, scenario):
        self.world = world = truth.simulate(features_of(scenario))
        self.costs = truth.costs_of(world)
        self.advisor = self.fit(on_dask(world.past))
        self.labelled = world.table.filter(world.is_new)
        self.cases = self.labelled.drop("result", "months", "offer", "chance", strict=False)
        self.others = {}
        if "history" in world:
            self.others["past"] = world.table.filter(~world.is_new)
        if "join" in world:
            self.others["join"] = world.options["join"]
        self.ripe = {"as_of": "2025-01-01"} if "known after" in world else {}
        self.decided = self.advisor.decide(self.cases, reasons=0, **self.others)

    def fit(self, data):
        return wu.fit(data, "result", self.costs, progress=False, **self.world.options)

    def means(self, advisor, cases=None):
        """Each case's expected outcome, under the lower action and then the higher."""
        cases = self.cases if cases is None else cases
        table = advisor.predict(cases, allow_shift=True, **self.others)
        return np.array([truth.predicted_mean(table, suffix) for suffix in self.suffixes])

    @property
    def suffixes(self):
        if "numeric action" in self.world:
            return ["_1.5", "_2.5"]
        return ["_wait", "_call"] if self.world.has_action else [""]

    @property
    def true_means(self):
        world = self.world
        score = world.score - world.terms.get("action", 0)
        effects = [-truth.EFFECT / 2, truth.EFFECT / 2] if world.has_action else [0]
        return np.array([truth.true_mean(world, score + each)[world.is_new] for each in effects])

    def running(self):
        return self.advisor.load_past(**self.others) if self.others else None

    def assert_as_in_the_batch(self, found):
        """A limit is met otherwise one case at a time, so then the action may differ."""
        found = pl.DataFrame(found, infer_schema_length=None)
        expected = self.decided.head(len(found))
        is_limited = self.world.features & {"capacity", "budget"}
        names = [name for name in expected.columns if name.startswith("cost_")]
        if not (is_limited and self.world.has_action):
            names += [name for name in expected.columns if name.startswith(("p_", "mean"))]
        assert names
        np.testing.assert_allclose(found[names], expected[names], rtol=1e-4, atol=1e-5)
        if not is_limited:
            assert found["action"].to_list() == expected["action"].to_list()
        self.assert_rule_holds(found)

    def assert_rule_holds(self, decided):
        if "forbid" in self.world:
            assert not (is_called(decided) & (self.cases["age"][: len(decided)] < 30)).any()


def is_called(decided):
    return decided["action"].cast(str).is_in(["call", "2.5"]).fill_null(False)


@pytest.fixture(scope="module", params=SCENARIOS, ids=lambda scenario: scenario[:60])
def fitted(request):
    return Fitted(request.param)


def test_predictions_follow_every_term_of_the_truth(fitted):
    world = fitted.world
    found, true = fitted.means(fitted.advisor), fitted.true_means
    is_tried = ~np.isnan(found).any(axis=0)
    found, true = found[:, is_tried], true[:, is_tried]
    terms = {name: x[world.is_new][is_tried] for name, x in world.terms.items() if name != "action"}
    design = np.column_stack([*terms.values(), np.ones(is_tried.sum())])
    slopes = np.linalg.lstsq(design, np.column_stack([found[0], true[0]]))[0]
    shares = dict(zip(terms, slopes[:, 0] / slopes[:, 1], strict=False))
    if world.has_action:
        shares["action"] = np.diff(found, axis=0).mean() / np.diff(true, axis=0).mean()
    level = (found - true).mean() / true.std()
    assert is_tried.mean() > 0.7
    assert all(0.35 < share < 1.65 for share in shares.values()), shares
    assert abs(level) < 0.3


def test_roles_limits_and_rules_hold(fitted):
    world, advisor = fitted.world, fitted.advisor
    if "group" in world:
        assert advisor.model.roles.group == "household"
        assert "household" not in advisor.model.column_names
    if "time" in world:
        assert advisor.summary.time == "at"
    if "known after" in world:
        ripe = world.past.filter(pl.col("at") <= pl.col("at").max() - pl.duration(days=12))
        assert advisor.summary.rows == len(ripe)
    if "increasing" in world:
        richer = fitted.cases.with_columns(pl.col("income") + 0.05)
        assert (fitted.means(advisor, richer) >= fitted.means(advisor) - 1e-9).all()
    share = is_called(fitted.decided).mean()
    assert 0 < share <= (0.2 if "capacity" in world else 0.25 if "budget" in world else 1)
    fitted.assert_rule_holds(fitted.decided)


def test_single_cases_and_json_lines_equal_the_batch(fitted):
    advisor = fitted.advisor
    cases = fitted.cases.head(8).with_columns(pl.col("at").cast(str)).to_dicts()
    if "among" in fitted.world:
        with pytest.raises(wu.InputError, match="among"):
            advisor.decide_one(cases[0], past=fitted.running())
        return
    past = fitted.running()
    fitted.assert_as_in_the_batch([advisor.decide_one(case, past=past) for case in cases])
    lines = [json.dumps(case).encode() for case in cases]
    decider = Decider(advisor.model, advisor.policy)
    fitted.assert_as_in_the_batch(list(answers(decider, lines, 1, False, fitted.running())))


def test_the_server_equals_the_batch(fitted, tmp_path):
    def written(table, name):
        table.write_parquet(tmp_path / name)
        return str(tmp_path / name)

    wu.save(fitted.advisor, tmp_path / "model")
    others = fitted.others
    settings = Settings(
        str(tmp_path / "model"),
        state=str(tmp_path / "state"),
        folder=str(tmp_path),
        past=written(others["past"], "past.parquet") if "past" in others else None,
        join=[written(each.table, f"{k}.parquet") for k, each in enumerate(others.get("join", ()))],
    )
    if "among" in fitted.world:
        with pytest.raises(wu.InputError, match="among"):
            wu.serve(settings.model, port=0, past=settings.past, join=settings.join)
        return
    cases = fitted.cases.head(8).with_columns(pl.col("at").cast(str)).to_dicts()
    with TestClient(create_app(settings), "http://127.0.0.1") as client:
        fitted.assert_as_in_the_batch(client.post("/decide", json=cases).json())


def test_an_export_equals_the_batch_or_is_refused_by_name(fitted):
    if names := [name for feature, name in NOT_EXPORTED.items() if feature in fitted.world]:
        with pytest.raises(wu.InputError, match=names[0]):
            runners.run_export(fitted.advisor, fitted.cases, "onnx")
        return
    found = runners.run_export(fitted.advisor, fitted.cases, "onnx")
    wrong, largest = runners.differences(found, fitted.decided)
    assert wrong == 0
    assert largest < 1e-5


def in_files(table, folder):
    folder.mkdir()
    for number, part in enumerate(table.iter_slices(len(table) // 3 + 1)):
        part.write_parquet(folder / f"{number}.parquet")
    return folder


def on_dask(table):
    return dd.from_pandas(table.to_pandas(), npartitions=3)


def test_a_saved_model_decides_files_as_it_does_a_frame(fitted, tmp_path):
    wu.save(fitted.advisor, tmp_path / "model")
    advisor = wu.load(tmp_path / "model")
    files = in_files(fitted.cases, tmp_path / "cases")
    advisor.decide(files, reasons=1, out=tmp_path / "out.parquet", **fitted.others)
    found = pl.read_parquet(tmp_path / "out.parquet")
    if "budget" not in fitted.world:
        assert found["action"].equals(fitted.decided["action"])
    fitted.assert_as_in_the_batch(found)


@pytest.mark.parametrize("fitted", SCENARIOS[:2], indirect=True)
def test_a_fit_in_memory_is_the_same_as_on_dask(fitted):
    found = fitted.means(fitted.fit(fitted.world.past))
    np.testing.assert_allclose(found, fitted.means(fitted.advisor), rtol=1e-6)


def test_new_cases_are_judged_at_their_true_cost(fitted):
    found = fitted.advisor.evaluate(on_dask(fitted.labelled), **fitted.others, **fitted.ripe)
    true = truth.true_costs(fitted.world, fitted.true_means, is_called(fitted.decided).to_numpy())
    # A doubly robust cost has a standard error of up to 0.35 here, and any other of up to 0.12.
    margin = 1.4 if fitted.world.has_action else 0.5
    assert found.cost_per_case == pytest.approx(true.mean(), abs=margin)


def test_the_monitor_and_the_reports_take_new_cases(fitted, tmp_path):
    advisor, new, others = fitted.advisor, fitted.labelled, fitted.others | fitted.ripe
    monitored = wu.monitor(advisor, new, **others)
    assert monitored.overall.score_psi < 0.2
    assert monitored.saving_per_case is not None
    if fitted.world.has_action:
        with pytest.raises(wu.InputError, match="action="):
            wu.report(advisor, tmp_path / "page.html", new, for_="validator", **others)
    reader = "manager" if fitted.world.has_action else "validator"
    wu.report(advisor, tmp_path / "page.html", new, for_=reader, **others)
    assert f"{len(new):,}" in (tmp_path / "page.html").read_text()


def test_an_update_moves_towards_the_new_cases(fitted):
    """Most of their low outcomes are left out, which a given rate undoes as it did at the fit."""
    world = fitted.world
    is_kept = world.is_high | (np.arange(len(world.table)) % 5 == 0)
    new = world.table.filter(world.is_new & is_kept).drop("chance", strict=False)
    updated = fitted.advisor.update(new, allow_shift=True, **fitted.others, **fitted.ripe)
    rise = np.nanmean(fitted.means(updated) - fitted.means(fitted.advisor))
    rise /= fitted.true_means.std()
    assert abs(rise) < 0.3 if "rate" in world else rise > 0.05


def test_a_direction_holds_beside_a_history():
    world = truth.simulate(["history"])
    advisor = wu.fit(world.past, "result", **world.options, decreasing="amount")
    case = world.table.filter(world.is_new).head(1)
    less, more = (
        advisor.predict(case.with_columns(pl.col("amount") * times), past=world.past)["p_yes"][0]
        for times in (0.8, 1.2)
    )
    assert more <= less


def test_a_capacity_for_single_cases_is_priced_at_the_cases_exposures():
    world = truth.simulate(["exposure", "capacity"])
    in_centuries = world.table.with_columns(pl.col("years") / 100)
    in_days = world.table.with_columns(pl.col("years") * 365)
    prices = []
    for table in (in_centuries, in_days):
        advisor = wu.fit(table, "result", truth.costs_of(world), **world.options)
        prices.append(advisor.policy.demand["call"].usual_price())
    assert prices[0] > 0
    assert prices[1] == pytest.approx(prices[0], rel=0.02)


def test_options_that_would_be_ignored_are_refused(tmp_path):
    world = truth.simulate(["join"])
    with pytest.raises(wu.InputError, match="'days_late' is aggregated"):
        wu.fit(world.past, "result", **world.options, increasing="days_late")
    advisor = wu.fit(world.past, "result", model="linear")
    with pytest.raises(wu.InputError, match="as_of="):
        wu.monitor(advisor, world.table, as_of="2025-01-01")
    with pytest.raises(wu.InputError, match="past="):
        wu.report(advisor, tmp_path / "page.html", past=world.past)


@pytest.mark.parametrize("undone_by", ["rates", "weight"])
def test_an_experiment_that_was_sampled_by_its_outcome_keeps_its_columns(undone_by):
    """Among the rows that are left, income goes with the action."""
    random, rows = np.random.default_rng(0), 200_000
    income, is_mailed = random.normal(size=rows), random.random(rows) < 0.5
    chances = 1 / (1 + np.exp(5 - income - np.array([[0], [2]])))
    buys = random.random(rows) < np.where(is_mailed, chances[1], chances[0])
    table = pl.DataFrame(
        {
            "income": income.round(2),
            "age": random.integers(20, 70, rows),
            "offer": np.where(is_mailed, "mail", "wait"),
            "chance": 0.5,
            "copies": np.where(buys, 1, 25),
            "buys": np.where(buys, "yes", "no"),
        }
    )
    table = table.filter(buys | (random.random(rows) < 1 / 25))
    options = {"action": "offer", "propensity": "chance", "model": "linear", "weight": "copies"}
    if undone_by == "rates":
        options |= {"weight": None, "drop": "copies", "rates": {"yes": buys.mean()}}
    advisor = wu.fit(table, "buys", {"wait": 0, "mail": {"yes": -9, "no": 1}}, **options)
    assert "income" in advisor.model.column_names
    effect = (chances[1] - chances[0]).mean()
    assert advisor.average_effects["mail"].value == pytest.approx(effect, rel=0.15)
