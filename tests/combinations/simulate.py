"""One simulated table with a known truth, for any set of `fit`'s features.

Each feature adds a *term* to the score behind the outcome, or a bias to the table, that only its
option can find or undo. So an option that is ignored shows in the predictions.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.special import expit

import weighup as wu

START = np.datetime64("2024-01-01", "us")
PAST_DAYS, UNRIPE_DAYS, ALL_DAYS = 120, 12, 165
RIVALS, HORIZON = 4, 6
EFFECT = 1.6  # on the score, of the higher action over the lower
GRADES = ["poor", "fair", "good"]
MODELS = ("best", "additive", "linear", "trees", "network", "neighbors")


@dataclass
class World:
    """`table` has the past and then the new cases. `terms` are the parts of each row's score."""

    features: frozenset[str]
    random: np.random.Generator
    table: pl.DataFrame
    terms: dict[str, np.ndarray] = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    #: Whether the outcome is high, whatever its kind.
    is_high: np.ndarray | None = None
    past: pl.DataFrame | None = None
    is_new: np.ndarray | None = None

    def __contains__(self, feature):
        return feature in self.features

    def add(self, **columns):
        self.table = self.table.with_columns(**{k: pl.Series(v) for k, v in columns.items()})

    def normal(self, count=None):
        return self.random.normal(size=count or len(self.table))

    @property
    def score(self):
        return sum(self.terms.values())

    @property
    def has_action(self):
        return "named action" in self or "numeric action" in self


def simulate(features, rows=2800, seed=0):
    random = np.random.default_rng(seed)
    world = World(frozenset(features), random, pl.DataFrame({"case_id": np.arange(rows)}))
    world.options["model"] = next((name for name in MODELS if name in world), "linear")
    _add_plain_columns(world)
    _add_derived_columns(world)
    _add_action(world)
    _add_outcome(world)
    world.past, world.is_new = _past_of(world)
    return world


def _add_plain_columns(world):
    random, rows, options = world.random, len(world.table), world.options
    query = np.arange(rows) // RIVALS
    minutes = np.sort(random.choice(ALL_DAYS * 24 * 60, query[-1] + 1, replace=False))
    world.add(at=START + minutes[query].astype("timedelta64[m]"))
    world.add(income=world.normal().round(3), age=random.integers(16, 70, rows))
    world.terms["income"] = 0.7 * world.table["income"].to_numpy()
    if world.features & {"time", "history", "join", "known after"}:
        options["time"] = "at"
    if "increasing" in world:
        options["increasing"] = "income"
    if "group" in world:
        world.add(household=[f"H{each}" for each in query // 2])
        options["group"] = "household"
    if "text" in world:
        is_urgent = random.random(rows) < 0.5
        words = random.choice([f"word{k}" for k in range(40)], (rows, 6)).astype(object)
        words[is_urgent, 2] = "urgent"
        world.add(letter=[" ".join(row) for row in words])
        world.terms["text"] = 1.4 * (is_urgent - 0.5)
        options.setdefault("kinds", {})["letter"] = "text"
    if "sequence" in world:
        has_motif = random.random(rows) < 0.5
        bases = random.choice(list("ACGT"), (rows, 14))
        bases[has_motif, 4:10] = list("TATAAT")
        world.add(gene=["".join(row) for row in bases])
        world.terms["sequence"] = 1.4 * (has_motif - 0.5)
        options.setdefault("kinds", {})["gene"] = "sequence"


def _add_derived_columns(world):
    """Terms that a row alone does not show."""
    random, rows, options = world.random, len(world.table), world.options
    if "history" in world:
        card, excess = random.integers(60, size=rows), world.normal()
        usual = np.exp(4 + world.normal(60))
        world.add(card=[f"C{each}" for each in card])
        world.add(amount=(usual[card] * (1 + 0.1 * excess)).round(3))
        world.terms["history"] = 0.7 * excess
        options["history"] = "card"
    if "join" in world:
        shop, customer = random.integers(100, size=rows), random.integers(150, size=rows)
        area, habit = world.normal(100).round(3), world.normal(150)
        payer = random.integers(150, size=3000)
        days = random.integers(-100, ALL_DAYS + 1, 3000).astype("timedelta64[D]")
        late = (5 + habit[payer] + 0.3 * world.normal(3000)).round(2)
        shops = pl.DataFrame({"shop_id": np.arange(100), "area": area})
        payments = pl.DataFrame({"payer": payer, "paid_on": START + days, "days_late": late})
        world.add(shop_id=shop, payer=customer)
        world.terms |= {"look-up": 0.7 * area[shop], "dated join": 0.7 * habit[customer]}
        options["join"] = [wu.Join(shops, "shop_id"), wu.Join(payments, "payer", "paid_on")]
        options["drop"] = ["shop_id", "payer"]
    if "among" in world:
        query = np.arange(rows) // RIVALS
        markup = world.normal().reshape(-1, RIVALS)
        markup = (markup - markup.mean(axis=1, keepdims=True)).ravel()
        world.add(search=query, fare=(random.uniform(100, 900, rows)[query] + markup).round(3))
        world.terms["among"] = 0.8 * markup
        options["among"] = "search"


def _add_action(world):
    """The richer get more of it, so its effect is not the difference between the groups."""
    random, rows = world.random, len(world.table)
    cause = 0.6 * world.table["income"].to_numpy()
    if "propensity" in world:
        world.add(chance=np.full(rows, 0.5))
        world.options["propensity"] = "chance"
    if "named action" in world:
        chance = expit(cause)
        is_called = random.random(rows) < chance
        world.add(offer=np.where(is_called, "call", "wait"))
        world.terms["action"] = EFFECT * (is_called - 0.5)
        world.options["action"] = "offer"
        if "propensity" in world:
            world.add(chance=np.where(is_called, chance, 1 - chance))
    if "numeric action" in world:
        dose = (2 + 0.3 * cause + 0.6 * world.normal()).round(2).clip(0.1)
        world.add(offer=dose)
        world.terms["action"] = EFFECT * (dose - 2)
        world.options["action"] = "offer"


def _add_outcome(world):
    random, score, options = world.random, world.score, world.options
    rows = len(score)
    noisy = score + random.logistic(size=rows)
    world.is_high = noisy > 0
    if "duration" in world:
        lasts = random.exponential(10 * np.exp(-0.6 * score))
        watched = random.uniform(1, 15, rows)
        world.is_high = lasts < watched
        world.add(months=np.minimum(lasts, watched).round(2) + 0.01)
        options |= {"duration": "months", "ongoing": "no", "within": HORIZON}
    world.add(result=np.where(world.is_high, "yes", "no"))
    if "number" in world:
        world.add(result=(20 + noisy).round(2))
    if "order" in world:
        world.add(result=np.array(GRADES)[np.digitize(noisy, [-1, 1])])
        world.is_high = noisy > -1
        options["order"] = GRADES
    if "exposure" in world:
        years = random.uniform(0.3, 3, rows).round(2)
        world.add(years=years, result=random.poisson(years * np.exp(0.4 * score)))
        world.is_high = world.table["result"].to_numpy() > 1
        options["exposure"] = "years"


def _past_of(world):
    """The earlier rows, with the biases that a weight, a rate and a delay are to undo."""
    table, options = world.table, world.options
    days = (table["at"].to_numpy() - START) / np.timedelta64(1, "D")
    is_kept, is_low = days < PAST_DAYS, ~world.is_high
    if "known after" in world:
        lowest = table["result"].filter(is_low)[0]
        is_unripe = pl.Series(days > PAST_DAYS - UNRIPE_DAYS)
        table = table.with_columns(
            result=pl.when(is_unripe).then(pl.lit(lowest)).otherwise("result")
        )
        options["known_after"] = f"{UNRIPE_DAYS}d"
    if "weight" in world:
        is_kept &= world.is_high | (world.random.random(len(days)) < 0.5)
        table = table.with_columns(copies=pl.Series(1 + is_low))
        options["weight"] = "copies"
    if "rate" in world:
        is_kept &= world.is_high | (world.random.random(len(days)) < 0.5)
        options["rates"] = {"yes": float(world.is_high.mean())}
        if "order" in world:
            options["rates"] = {"poor": float(is_low.mean())}
    return table.filter(is_kept), days >= PAST_DAYS


def true_mean(world, score):
    """The expected outcome at a score: a chance, a grade from 0 to 2, a count or a number."""
    if "exposure" in world:
        return world.table["years"].to_numpy() * np.exp(0.4 * score)
    if "order" in world:
        return expit(score + 1) + expit(score - 1)
    if "number" in world:
        return 20 + score
    if "duration" in world:
        return 1 - np.exp(-HORIZON / 10 * np.exp(0.6 * score))
    return expit(score)


def predicted_mean(table, suffix=""):
    """The same figure, from the result of `decide` or `predict`."""
    if f"mean{suffix}" in table.columns:
        return table[f"mean{suffix}"].to_numpy()
    if f"p_good{suffix}" in table.columns:
        return (table[f"p_fair{suffix}"] + 2 * table[f"p_good{suffix}"]).to_numpy()
    return table[f"p_yes{suffix}"].to_numpy()


def true_costs(world, means, is_called):
    """Each case's expected cost, from its true `means` under the lower and the higher action."""
    worth = 10 * np.where(is_called, means[-1], means[0])
    if "number" in world:
        worth = (worth - 175) / 5
    worth /= 3 if "exposure" in world else 2 if "order" in world else 1
    if not world.has_action:
        return np.where(is_called, 5 - worth, 0)
    return 1.8 * (is_called + 1.5 * ("numeric action" in world)) - worth


def costs_of(world):
    """To call pays where the outcome is high, or where calling raises it."""

    def cost(fixed):
        if "number" in world:
            return f"{fixed} - 2 * (result - 17.5)"
        if "exposure" in world:
            return f"{fixed} - 10 * result / 3"
        if "order" in world:
            return {grade: f"{fixed} - {5 * k}" for k, grade in enumerate(GRADES)}
        return {"no": f"{fixed}", "yes": f"{fixed} - 10"}

    limited = "call"
    if "numeric action" in world:
        costs = {"choice": {"values": [1.5, 2.5], "cost": cost("1.8 * offer")}}
        limited = "2.5"
    elif "named action" in world:
        costs = {"actions": {"wait": cost(0), "call": cost(1.8)}}
    else:
        costs = {"actions": {"wait": 0, "call": cost(5)}}
    if "capacity" in world:
        costs["capacity"] = {limited: "20%"}
    if "budget" in world:
        uses = "offer - 1.5" if "numeric action" in world else {"call": 1}
        costs["budget"] = {"total": "0.25 per case", "uses": uses}
    if "forbid" in world:
        costs["forbid"] = {limited: "age < 30"}
    return costs
