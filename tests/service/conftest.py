from contextlib import ExitStack

import pytest
from starlette.testclient import TestClient

import weighup as wu
from weighup.service.app import create_app
from weighup.service.settings import Settings


@pytest.fixture(scope="session")
def review_costs(loan_costs):
    return {"actions": loan_costs | {"review": 20}, "capacity": {"review": "25 per day"}}


@pytest.fixture(scope="session")
def limited_advisor(advisor, review_costs):
    """Without a known demand, the day's first 25 cases that want a review get one."""
    return wu.Advisor(advisor.model, advisor.policy.with_costs(review_costs), advisor.summary)


@pytest.fixture
def cases(new_loans):
    return new_loans.drop("risk").to_dicts()


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a worker in this process, and gives its client. All share the test's folder."""
    monkeypatch.delenv("WEIGHUP_TOKEN", raising=False)
    with ExitStack() as running:

        def start(advisor=None, log=True, **options):
            model = tmp_path / "model.weighup"
            if advisor is not None:
                wu.save(advisor, model)
            (tmp_path / "own").mkdir(exist_ok=True)
            settings = Settings(
                str(model),
                state=str(tmp_path / "state"),
                folder=str(tmp_path / "own"),
                log=str(tmp_path / "log.jsonl") if log else None,
                **options,
            )
            return running.enter_context(TestClient(create_app(settings), "http://127.0.0.1"))

        yield start
