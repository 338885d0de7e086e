"""The corpus's models that need a table of their own, each named for that table."""

import polars as pl
import questions
import simulate

import weighup as wu

RISK = {"approve": {"good": 0, "bad": 4}, "decline": {"good": 1, "bad": 0}}


def models(folder):
    for subject in (actions, endings, rules, rivals, histories, sizes, unusual_columns):
        yield from subject(folder)
    yield from other_jobs()


def past_cases(folder, simulated, rows, unknown):
    """Past cases. New ones, without the `unknown` columns, are written for the questions."""
    simulated(24, seed=2).drop(unknown).write_csv(folder / f"{simulated.__name__}.csv")
    return simulated(rows, seed=0)


def actions(folder):
    past = past_cases(folder, simulate.mailing, 1500, ["offer", "spend", "bought"])
    costs = {"nothing": "-0.3 * spend", "email": "0.4 - 0.3 * spend", "voucher": "1 - 0.3 * spend"}
    yield "mailing-best", wu.fit(past, "spend", costs, action="offer", drop="bought")
    limited = {
        "actions": {
            "nothing": {"yes": -10, "no": 0},
            "email": {"yes": -9.5, "no": 0.5},
            "voucher": {"yes": -9, "no": 1},
        },
        "budget": {"total": "0.3 per case", "uses": {"email": 0.5, "voucher": 1}},
    }
    options = {"action": "offer", "drop": "spend", "model": "additive"}
    fitted = wu.fit(past, "bought", limited, **options)
    yield "mailing-budget", fitted
    yield "mailing-updated", fitted.update(simulate.mailing(400, seed=1))

    past = past_cases(folder, simulate.prices, 1000, ["price", "units"])
    for name, offered in {"values": [1.99, 2.49, 2.99], "between": [1.7, 3.3]}.items():
        costs = {"choice": {name: offered, "cost": "(1 - price) * units"}}
        yield f"prices-{name}", wu.fit(past, "units", costs, action="price", model="additive")


def endings(folder):
    past = past_cases(folder, simulate.loans, 800, ["status"])
    interest = "-0.01 * amount * months"
    costs = {
        "approve": {"Current": interest, "Paid": interest, "Default": "0.5 * amount"},
        "decline": 0,
    }
    options = {"duration": "months", "ongoing": "Current", "within": 12}
    yield "loans-best", wu.fit(past, "status", costs, **options)
    fitted = wu.fit(past, "status", costs, model="additive", **options)
    yield "loans-updated", fitted.update(simulate.loans(300, seed=1), allow_shift=True)


def rules(folder):
    past = past_cases(folder, simulate.applications, 2000, ["risk"])
    costs = {
        "otherwise": "decline",
        "actions": {
            "approve": {"good": 0, "bad": "log(debt) * (0.4 if secured == 'yes' else 0.9)"},
            "decline": {"good": 2, "bad": 0},
            "review": 0.05,
        },
        "capacity": {"review": "1 per day"},
        "forbid": {"approve": "age < 21 and not secured == 'yes'"},
    }
    new = pl.read_csv(folder / "applications.csv")
    is_blank = pl.int_range(pl.len()) % 7 == 3  # so that some cases get `otherwise`
    new = new.with_columns(income=pl.when(~is_blank).then("income"))
    new.write_csv(folder / "applications.csv")
    yield "applications-rules", wu.fit(past, "risk", costs, time="applied")


def rivals(folder):
    past = past_cases(folder, simulate.searches, 1200, ["booked"])
    costs = wu.Costs(
        {"show": {"yes": "-fee", "no": 0.1}, "hide": 0}, capacity={"show": "2 per search"}
    )
    yield "searches-among", wu.fit(past, "booked", costs, among="search", model="additive")

    # Here just one room of each search is booked, so their chances add up to 1.
    place = (pl.col("price") + 3 * pl.col("fee") % 17 * 2).rank("ordinal").over("search")
    won = past.with_columns(booked=pl.when(place == 1).then(pl.lit("yes")).otherwise(pl.lit("no")))
    yield "searches-winner", wu.fit(won, "booked", costs, among="search", model="additive")


def histories(folder):
    log, cards, complaints = simulate.payments(2000)
    others = questions.other_tables(folder)
    log[:-24].write_csv(others["past"])
    log[-24:].drop("fraud").write_csv(folder / "payments.csv")
    cards.write_csv(others["join"][0])
    complaints.write_csv(others["join"][1])
    # The fit is given frames, or its cautions would name this machine's folders.
    joins = [
        wu.Join(cards, on="card", name="cards"),
        wu.Join(complaints, on="card", at="filed", name="complaints"),
    ]
    costs = {"approve": {"no": 0, "yes": "amount"}, "block": {"no": 5, "yes": 0}}
    options = {"time": "at", "history": "card", "known_after": "2d", "join": joins}
    yield "payments-joined", wu.fit(log[:-24], "fraud", costs, model="additive", **options)


def sizes(folder):
    """A large table has fewer folds. Many classes have their own members, and bent margins."""
    past = past_cases(folder, simulate.readings, 80_000, ["kind", "risk"])
    yield "readings-large", wu.fit(past, "risk", RISK, drop="kind")
    labels = past["kind"].unique().sort()
    costs = {"lift": {label: label.endswith("0") * 9 for label in labels}, "leave": 1}
    yield "readings-classes", wu.fit(past.head(1200), "kind", costs, drop="risk", model="additive")

    past = past_cases(folder, simulate.requests, 600, ["topic"])
    labels = past["topic"].unique().sort()
    costs = {"lift": {label: label.endswith("0") * 9 for label in labels}, "leave": 1}
    fitted = wu.fit(past, "topic", costs, kinds={"request": "text"})
    assert fitted.model.stack.folds[0].features.ridges[0].bend > 0.1
    yield "requests-best", fitted


def unusual_columns(folder):
    past = past_cases(folder, simulate.strands, 200, ["risk"])
    yield "strands-best", wu.fit(past, "risk", RISK, kinds={"note": "text"})

    simulate.exhibits(3, seed=2).drop("binary").write_csv(folder / "exhibits.csv")
    simulate.exhibits(300, seed=0).write_csv(folder / "past_exhibits.csv")
    pictures = "facebook/dinov2-small"
    words = "sentence-transformers/all-MiniLM-L6-v2"
    encoders = {"remark": words, "photo": pictures, "clip": pictures}
    options = {"model": "linear", "kinds": {"clip": "video"}, "encoders": encoders}
    fitted = wu.fit(folder / "past_exhibits.csv", "binary", RISK, **options)
    (folder / "past_exhibits.csv").unlink()
    yield "exhibits-pretrained", fitted


def other_jobs():
    sales, costs = simulate.sales(), {"quantity": {"under": 4, "over": 1}}
    is_early = pl.col("day") < pl.date(2024, 3, 18)
    first = wu.forecast(sales.filter(is_early), "sold", "day", 7, costs, by="store").forecaster
    yield "Forecaster", first.update(sales.filter(~is_early))

    ties, nodes = simulate.network()
    yield "LinkPredictor", wu.LinkPredictor().fit(ties, nodes=nodes)
    yield "Transducer", wu.Transducer().fit(*simulate.spellings())

    bought = simulate.purchases()
    pairs = bought["user"], bought["item"]
    details = {"quantities": bought["units"], "times": bought["day"]}
    yield "Recommender-purchases", wu.Recommender(4, again=True).fit(*pairs, **details)
    items = pl.DataFrame({"item": range(42), "shelf": [f"shelf {k // 10}" for k in range(42)]})
    described = wu.Recommender(2).fit(*pairs, bought["item"] % 5 + 1, item_features=items)
    yield "Recommender-described", described
