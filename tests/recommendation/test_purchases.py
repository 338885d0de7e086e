import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.recommendation.purchase_log import are_quantities
from weighup.tasks.recommend import RecommendOptions, recommend


def shop(seed, users=900, each=12):
    """Simulated purchases. A user mostly buys from one of six aisles of 25 items."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), each)
    aisle = np.where(random.random(len(user)) < 0.85, user % 6, random.integers(6, size=len(user)))
    item = 25 * aisle + (25 * random.random(len(user)) ** 2).astype(int)
    amount = np.ceil(random.lognormal(1, 1, len(user)))
    day = random.integers(1, 101, len(user))
    return pl.DataFrame({"user": user, "item": item, "amount": amount, "step": day})


@pytest.fixture(scope="module")
def log():
    return shop(0)


@pytest.fixture(scope="module")
def model(log):
    return wu.Recommender().fit(log["user"], log["item"], times=log["step"])


def later(log):
    """New items of a further stretch, about as long as the one that is held out."""
    return shop(1, each=2).select("user", "item").unique().join(log, ["user", "item"], "anti")


def test_the_quoted_recall_and_chances_hold_for_later_purchases(log, model):
    top, wanted = model.top(), later(log)
    hits = wanted.join(top.with_columns(hit=1), ["user", "item"], "left").fill_null(0)
    recall = hits.group_by("user").agg(pl.col("hit").mean())["hit"].mean()
    assert model.recall_.value == pytest.approx(recall, abs=0.1)
    assert model.recall_.value > 3 * model.recall_.of_popular
    assert top["p_like"].sum() == pytest.approx(hits["hit"].sum(), rel=0.35)
    assert top.join(log, ["user", "item"]).is_empty()


def test_top_has_the_best_predictions_also_after_saving(log, model, tmp_path):
    wu.save(model, tmp_path / "model")
    top = wu.load(tmp_path / "model").top([3, 4], 5)
    np.testing.assert_allclose(top["p_like"], model.predict(top["user"], top["item"]), rtol=1e-4)
    unseen = np.setdiff1d(log["item"], log.filter(user=3)["item"])
    assert model.recommend("3", 5) == unseen[np.argsort(-model.predict(3, unseen))[:5]].tolist()
    assert len(model.recommend(3, 999)) == len(unseen)
    assert model.top([]).is_empty()
    assert set(model.recommend("nobody", 3)) <= set(range(0, 150, 25))
    assert model.predict(3, "new item")[0] < top["p_like"].min()


def test_what_is_in_fashion_is_offered_and_what_was_is_not(log):
    fad = pl.DataFrame({"user": range(300), "item": 999, "amount": 1.0})
    counts = []
    for steps in (np.arange(300) % 10, 75 + np.arange(300) % 26):
        table = pl.concat([log, fad.with_columns(step=steps)], how="vertical_relaxed")
        top = wu.Recommender().fit(table["user"], table["item"], times=table["step"]).top(n=3)
        counts.append((top["item"] == 999).sum())
    assert counts[1] > 100 + counts[0]


@pytest.mark.parametrize("ratings", [None, "stars"])
def test_excluded_items_give_way_to_the_next(log, ratings):
    stars = log["item"] % 5 if ratings else None
    model = wu.Recommender(n_iter=6).fit(log["user"], log["item"], stars)
    first, second, *rest = model.recommend(7, 6)
    assert model.recommend(7, 4, exclude=[first, second]) == rest
    pairs = {"user": [7, 8], "item": [first, second]}
    assert model.recommend(7, 5, exclude=pairs) == [second, *rest]
    with pytest.raises(wu.InputError, match="names no item"):
        model.top(exclude=["a", "b"])


@pytest.mark.parametrize(
    ("in_purchases", "elsewhere"),
    [("{}.0", "{}"), ("{}", "{}.0"), ("{:05d}", "{}"), ("K{}", "k{}")],
)
def test_other_files_may_spell_the_names_otherwise(log, in_purchases, elsewhere):
    def offers(spelling):
        users, items = ([*map(spelling.format, range(count))] for count in (900, 150))
        bought = ([*map(in_purchases.format, log[name])] for name in ("user", "item"))
        side = {"item": items, "aisle": [f"a{item // 25}" for item in range(150)]}
        model = wu.Recommender().fit(*bought, item_features=side)
        barred = {"user": [users[7]] * 100, "item": items[:100]}
        worth = {"item": items, "worth": range(1, 151)}
        return model.top([in_purchases.format(7)], 5, exclude=barred, worth=worth)

    found = offers(elsewhere)
    assert set(found["item"]) <= {*map(in_purchases.format, range(100, 150))}
    assert found.equals(offers(in_purchases))


def test_two_spellings_in_one_list_of_worths_are_two_items():
    model = wu.Recommender().fit(list("abb"), ["fig", "fig", "Pear"])
    top = model.top(["a"], worth={"fig": 1, "Pear": 2, "pear": 50})
    assert top["expected_worth"][0] == pytest.approx(2 * top["p_like"][0])


def test_a_list_without_a_header_loses_no_item(tmp_path):
    (tmp_path / "gone.csv").write_text("pear\nplum\n")
    model = wu.Recommender().fit(list("abbbb"), ["fig", "fig", "pear", "plum", "lime"])
    assert model.recommend("a", exclude=tmp_path / "gone.csv") == ["lime"]


def test_a_worth_orders_by_expected_money(log, model):
    worth = np.random.default_rng(0).lognormal(size=150) * (np.arange(150) % 7 > 0)
    top = model.top([3], 5, worth=dict(enumerate(worth)))
    unseen = np.setdiff1d(log["item"], log.filter(user=3)["item"])
    expected = np.sort(model.predict(3, unseen) * worth[unseen])[::-1][:5]
    np.testing.assert_allclose(top["expected_worth"], expected, rtol=1e-4)
    with pytest.raises(wu.InputError, match="No worth is given for '1'"):
        model.top(worth={0: 1.0})


def test_a_staple_is_offered_again(log):
    steps = pl.DataFrame({"step": range(5, 101, 10)})
    staples = log.group_by("user").first().drop("step").join(steps, how="cross")
    table = pl.concat([log, staples])
    model = wu.Recommender(again=True).fit(table["user"], table["item"], times=table["step"])
    assert len(model.top(n=1).join(staples.unique("user"), ["user", "item"])) > 850
    staple = model.recommend(3, 1)
    assert model.recommend(3, 1, exclude=staple) != staple


def test_a_quantity_given_as_a_rating_is_evidence(log):
    named = wu.Recommender().fit(log["user"], log["item"], quantities=log["amount"] * 1000)
    table, lines = recommend(log, RecommendOptions("user", "item", rating="amount", time="none"))
    assert "Took 'amount' for quantities" in lines[1]
    assert "most popular" in lines[2]
    expected = named.predict(table["user"], table["item"])
    assert np.corrcoef(table["p_like"], expected)[0, 1] > 0.7
    rated = wu.Recommender(n_iter=3).fit(log["user"], log["item"], log["amount"], as_rating=True)
    assert "mean" in rated.top([1]).columns


def test_ratings_are_told_from_quantities():
    random = np.random.default_rng(0)
    stars = random.choice([1, 2, 3, 4, 5], 5000, p=[0.3, 0.05, 0.05, 0.1, 0.5])
    for ratings in (stars, np.where(stars == 2, 99, stars), random.normal(60, 15, 5000)):
        assert not are_quantities(ratings)
    assert are_quantities(random.geometric(0.7, 5000))
    assert are_quantities(random.lognormal(size=5000))
    assert are_quantities(stars, "Order Qty")


def test_a_purchase_that_was_returned_is_none():
    model = wu.Recommender().fit(list("aaabb"), list("xyyxy"), quantities=[1, 2, -2, 1, 1])
    assert (model.recommend("a"), model.recommend("b"), model.recall_) == (["y"], [], None)
    assert wu.Recommender().fit(["a"], ["x"]).recommend("b") == ["x"]


def test_side_information_starts_a_newcomer(log):
    about = {"user": np.arange(906), "kind": [f"kind {each % 6}" for each in range(906)]}
    goods = {"item": np.arange(151), "aisle": [f"aisle {each // 25 % 6}" for each in range(151)]}
    model = wu.Recommender().fit(log["user"], log["item"], user_features=about, item_features=goods)
    assert {item // 25 for item in model.recommend(902, 3)} == {2}
    stranger = {"user": [5000], "kind": ["kind 4"]}
    assert {item // 25 for item in model.recommend(5000, 3, user_features=stranger)} == {4}
    for item, features in ((150, None), (777, {"item": [777], "aisle": ["aisle 0"]})):
        chances = model.predict(np.arange(900), item, item_features=features)
        assert chances.reshape(-1, 6).mean(axis=0).argmax() == 0


def test_an_item_that_was_only_ever_returned_is_not_offered(log):
    refunds = pl.DataFrame({"user": [1, 2], "item": 999, "amount": -1.0, "step": 50})
    table = pl.concat([log, refunds], how="vertical_relaxed").rename({"amount": "Quantity"})
    worth = {"item": [*range(150), 999], "worth": [1.0] * 150 + [1e6]}
    top, lines = recommend(table, RecommendOptions("user", "item", worth=worth))
    assert "999" not in top["item"]
    assert "Took 'Quantity' for how much" in " ".join(lines)
    top, lines = recommend(table, RecommendOptions("user", "item", quantity="none", worth=worth))
    assert "Offered to the most users: '999' (99.8%)" in lines[-1]


def test_items_that_arrive_later_do_not_raise_the_chances_of_rare_ones(log):
    random = np.random.default_rng(2)
    rare = {"user": random.integers(900, size=400), "item": 1000 + np.arange(400), "step": 40}
    new = {"user": random.integers(900, size=1500), "item": 2000 + np.arange(1500) % 50, "step": 99}
    parts = [log.drop("amount"), pl.DataFrame(rare), pl.DataFrame(new)]
    table = pl.concat(parts, how="vertical_relaxed")
    model = wu.Recommender().fit(table["user"], table["item"], times=table["step"])
    chances = model.predict(np.arange(900).repeat(20), 1000 + np.arange(18_000) % 400)
    assert 900 * chances.mean() < 0.3  # buyers for an item that has had one in all its time


def test_baskets_are_tested_though_none_comes_back(log):
    recall = wu.Recommender().fit(log["user"], log["item"], times=log["user"] // 9).recall_
    assert recall.held_out == "purchases held out at random"
    assert recall.least_lead > 0.25


def test_a_large_last_visit_is_held_out_whole():
    log = shop(0, users=100)
    visit = np.tile(np.arange(12) // 6, 100)
    recall = wu.Recommender().fit(log["user"], log["item"], times=2 * log["user"] + visit).recall_
    assert (recall.held_out, recall.users) == ("each user's latest purchases", 100)
