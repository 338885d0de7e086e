"""The mailing demo's customers, all simulated, and its costs."""

import numpy as np
import polars as pl

STORY = [
    "Send nothing, an e-mail or a voucher? The customers are simulated, and so is the experiment",
    "in which each got one of the three by chance. The best customers would have bought anyway.",
]
COSTS = """\
# These costs are illustrative, as the customers are simulated. A gain is a negative cost.
# The shop keeps 30% of what a customer spends, or 20% if they have a voucher.

[actions]
nothing = "-0.3 * spend"
email = "0.4 - 0.3 * spend"
voucher = "0.9 - 0.2 * spend"

# To limit what is spent on the mailing, take the # off the next three lines.
# [budget]
# total = "0.15 per case"
# uses = { email = 0.4, voucher = 0.9 }
"""
PAST_ROWS, NEW_ROWS = 30_000, 2000


def customers(rows: int, seed: int) -> pl.DataFrame:
    """An e-mail works on those who shop online and came lately. A voucher wins back the lapsed."""
    random = np.random.default_rng(seed)
    months = random.integers(1, 25, rows)
    orders = 1 + random.poisson(2.5, rows)
    channel = random.choice(["web", "shop", "phone"], rows, p=[0.45, 0.4, 0.15])
    mailing = random.choice(["nothing", "email", "voucher"], rows)

    log_odds = -2.4 + 0.3 * orders - 0.07 * months
    log_odds += (mailing == "email") * np.where((channel == "web") & (months <= 12), 1.0, 0.0)
    log_odds += (mailing == "voucher") * np.where(months > 12, 1.7, 0.2)
    buys = random.random(rows) < 1 / (1 + np.exp(-log_odds))
    return pl.DataFrame(
        {
            "customer_id": [f"C{seed}{number:05d}" for number in range(rows)],
            "months_since_order": months,
            "orders": orders,
            "channel": channel,
            "km_to_shop": random.integers(1, 40, rows),
            "mailing": mailing,
            "opened": np.where((mailing != "nothing") & (buys | (random.random(rows) < 0.3)), 1, 0),
            "spend": (buys * random.gamma(6, 12, rows)).round(2),
        }
    )


def tables() -> tuple[pl.DataFrame, pl.DataFrame]:
    """The past customers, and new ones, of whom nothing that comes after the mailing is known."""
    return customers(PAST_ROWS, 1), customers(NEW_ROWS, 2).drop("mailing", "opened", "spend")
