"""A model of `fit --among` takes a query's rows as one list."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import weighup as wu
from weighup.advisor.deciding.decider import Decider
from weighup.service.queries import QueryDecider
from weighup.service.settings import Settings

COSTS = {
    "actions": {"show": {"yes": "-fee", "no": 0}, "hide": 0},
    "capacity": {"show": "2 per search"},
}


@pytest.fixture(scope="module")
def rooms():
    """Simulated. A room sells if it is cheap for its search."""
    random = np.random.default_rng(0)
    search, markup = np.repeat(np.arange(300), 6), random.normal(size=1800)
    return pl.DataFrame(
        {
            "search": search,
            "price": (random.uniform(100, 900, 300)[search] + 10 * markup).round(2),
            "fee": random.integers(5, 20, 1800),
            "booked": np.where(random.logistic(size=1800) > 1 + 2 * markup, "yes", "no"),
        }
    )


@pytest.fixture(scope="module")
def ranker(rooms):
    return wu.fit(rooms, "booked", COSTS, among="search", model="additive")


def test_a_list_gets_the_table_that_decide_gives_and_is_logged(start, ranker, rooms, tmp_path):
    client, new = start(ranker), rooms.drop("booked").head(12)
    for _ in range(2):  # a query that is asked again has its places again
        answers = client.post("/decide?reasons=2", json=new.to_dicts()).json()
        table = pl.DataFrame(answers).drop("model_id", "decision_id")
        assert_frame_equal(table, ranker.decide(new, reasons=2), check_dtypes=False)
        assert table.filter(action="show")["rank"].sort().to_list() == [1, 1, 2, 2]
    assert wu.read_table(tmp_path / "log.jsonl")["price"].to_list() == 2 * new["price"].to_list()
    assert client.post("/decide", json=[]).json() == []
    answer = client.get("/openapi.json").json()["components"]["schemas"]["Answer"]
    assert "rank" in answer["required"]


def test_a_lone_row_and_a_row_without_its_query_are_refused(start, ranker, rooms):
    client, (first, second) = start(ranker), rooms.drop("booked").head(2).to_dicts()
    for body in (first, [first, second | {"search": None}]):
        response = client.post("/decide", json=body)
        assert (response.status_code, response.json()["column"]) == (422, "search")
    assert client.post("/decide", json=[first, {"search": 0}]).json()["index"] == 1


@pytest.mark.parametrize("limit", ["10%", "5 per day", "2 per fee"])
def test_a_capacity_across_requests_is_refused(ranker, limit):
    policy = ranker.policy.with_costs(COSTS | {"capacity": {"show": limit}})
    with pytest.raises(wu.InputError, match="decides each request by itself"):
        QueryDecider(Decider(ranker.model, policy), Settings("model", state="state", folder="own"))
