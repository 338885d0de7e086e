import numpy as np
import polars as pl
import pytest

import weighup as wu

START = np.datetime64("2024-01-01T00:00:00", "us")


@pytest.fixture(scope="session")
def simulate_payments():
    """Simulated payments of 90 days. Fraud is large for its card, or at a terminal gone bad."""

    def simulate(rows, seed=0):
        random = np.random.default_rng(seed)
        day = np.sort(random.uniform(0, 90, rows))
        card, terminal = random.integers(1000, 1150, rows), random.integers(0, 80, rows)
        usual = random.lognormal(3.5, 1.2, 150)[card - 1000]
        is_theft = random.random(rows) < 0.04
        went_bad = random.uniform(-20, 500, 80)[terminal]
        is_skimmed = (day > went_bad) & (day < went_bad + 30)
        amount = usual * random.lognormal(0, 0.25, rows) * np.where(is_theft, 5, 1)
        return pl.DataFrame(
            {
                "at": START + (day * 86_400).astype("timedelta64[s]"),
                "card": card,
                "terminal": [f"T-{number}" for number in terminal],
                "amount": amount.round(2),
                "fraud": np.where(is_theft | is_skimmed, "yes", "no"),
            }
        )

    return simulate


@pytest.fixture(scope="session")
def payments(simulate_payments):
    return simulate_payments(9000)


@pytest.fixture(scope="session")
def earlier(payments):
    return payments.filter(pl.col("at") < pl.datetime(2024, 3, 11))


@pytest.fixture(scope="session")
def later(payments):
    """The twenty days after the `earlier` payments."""
    return payments.filter(pl.col("at") >= pl.datetime(2024, 3, 11))


@pytest.fixture(scope="session")
def today(later):
    """The next two days' payments, whose outcomes are not known."""
    return later.filter(pl.col("at") < pl.datetime(2024, 3, 13)).drop("fraud")


@pytest.fixture(scope="session")
def card_costs():
    return {"approve": {"no": 0, "yes": 20}, "block": {"no": 5, "yes": 0}}


@pytest.fixture(scope="session")
def card_advisor(earlier, card_costs):
    keys = ["card", "terminal"]
    return wu.fit(earlier, "fraud", card_costs, history=keys, known_after="3d", model="additive")
