"""Fraud by money lost: accept, stop or review each sales report, with room to review 5%.

    python fraud.py [sales.csv]

The file has a `value` and an `inspection` of ok or fraud. Without one, the reports are simulated.
The costs are illustrative.
"""

import sys

import numpy as np
import polars as pl

import weighup as wu

if sys.argv[1:]:
    sales = wu.read_table(sys.argv[1])
else:
    print("These reports are simulated.")
    random = np.random.default_rng(0)
    quantity, fraud = random.lognormal(5, 1, 6000).round(), random.random(6000) < 0.08
    price = random.lognormal(2, np.where(fraud, 1.2, 0.25))
    sales = pl.DataFrame(
        {
            "quantity": quantity,
            "value": (quantity * price).round(),
            "inspection": np.where(fraud, "fraud", "ok"),
        }
    )

actions = {
    "accept": {"ok": 0, "fraud": "value"},
    "stop": {"ok": "100 + 0.1 * value", "fraud": 0},
    "review": 40,
}
sales = sales.sample(fraction=1, shuffle=True, seed=0)
advisor = wu.fit(sales[1000:], "inspection", wu.Costs(actions, capacity={"review": "5%"}))
print(advisor)
print(advisor.decide(sales[:1000]).filter(action="review").select("p_fraud", "reasons").head())
wu.report(advisor, "fraud.html")
