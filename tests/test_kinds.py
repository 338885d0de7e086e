"""What every outcome type, column kind and model must do, those from outside weighup included.

The tests run over whatever the catalog holds. A new outcome or column needs a sample in `simulate`.
"""

import ast
import re
import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit, logit, ndtri

import weighup as wu
from weighup import catalog
from weighup.data.source import Block
from weighup.data.table import Reading
from weighup.ensemble.fold_data import baseline
from weighup.ensemble.members.base import Fitted, Learner, Member, Recipe
from weighup.features.columns.base import Column
from weighup.features.columns.continuous import Continuous
from weighup.features.splines import Term, design_matrix
from weighup.inference.families.numbers import Gaussian
from weighup.outcomes.base import Outcome, Target
from weighup.outcomes.head import Head
from weighup.outcomes.numeric import Numeric

CORPUS = runpy.run_path(str(Path(__file__).parent / "storage" / "corpus" / "simulate.py"))
SOURCE = Path(wu.__file__).parent

# A toy member: one Newton step from the baseline, as a ridge regression.


@dataclass(frozen=True, eq=False)
class OneStepMember(Member):
    terms: list[Term]
    coef: np.ndarray
    intercept: np.ndarray

    def scores(self, features):
        return (design_matrix(self.terms, features) @ self.coef + self.intercept).T


class OneStepLearner(Learner):
    def fit(self, data, tuning, first):
        data = data.with_link()
        rows, family, terms = data.rows, data.family, data.linear_terms()
        start = baseline(family, rows)
        eta = start[:, None] + (np.zeros(len(rows)) if rows.offset is None else rows.offset)
        slopes = family.loss(eta, rows.y, rows.weight)[1]
        curvature = family.typical_curvature(family.totals(rows.y, rows.weight))
        X = design_matrix(terms, data.features).astype(float)
        coef = np.linalg.solve(curvature * X.T @ X + np.eye(X.shape[1]), -X.T @ slopes.T)
        return Fitted(OneStepMember(terms, coef, start))


# A toy outcome: a share between 0 and 1, which is normal on the logit scale.


@dataclass(frozen=True, eq=False)
class LogitNormalHead(Head):
    intercept: float
    spread: float

    def distribution(self, scores, context):
        levels = np.linspace(0, 1, 41)
        normal = self.spread * ndtri(levels.clip(1e-3, 1 - 1e-3))
        return wu.Quantiles(expit(scores[0][:, None] + self.intercept + normal), levels)

    def correction_family(self):
        return Gaussian(), np.array([self.intercept])

    def correction_rows(self, rows, belief, scores):
        return Block(None, logit(rows.y), rows.weight / self.spread**2)


@dataclass(frozen=True)
class ShareOutcome(Numeric):
    kind = "share"

    def target(self, training):
        y = logit(training.rows.y)

        def fit_head(cases, score, intercepts):
            return LogitNormalHead(float(intercepts[0]), float(np.std(y[cases] - score)))

        return Target(Gaussian(), y, fit_head, transform=logit)


# A toy column: Roman numerals.

NUMERALS = [
    tens + units
    for tens in ("", "X", "XX", "XXX")
    for units in ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
]


def roman_values(table, name):
    values = {numeral: float(value) for value, numeral in enumerate(NUMERALS) if numeral}
    cells = table.text(name)
    read = cells.replace_strict(values, default=None, return_dtype=pl.Float64)
    return Reading(read.to_numpy(), np.flatnonzero(read.is_null() & cells.is_not_null()))


@dataclass(frozen=True, eq=False)
class RomanColumn(Continuous):
    @classmethod
    def detects(cls, raw):
        return raw.share_matching("^[IVX]+$") > 0.9

    @classmethod
    def learn(cls, table, name, weight, outcome_scores=None):
        return cls.of_values(name, roman_values(table, name).values, weight)

    def read(self, table, name):
        return roman_values(table, name)

    def show(self, value):
        return NUMERALS[int(np.clip(value, 1, 39))]


@pytest.fixture(scope="module", autouse=True)
def toys():
    """All that it takes to add the three."""
    entries = [
        (catalog.MODELS, "one step", Recipe((OneStepLearner(),))),
        (catalog.OUTCOMES, "share", ShareOutcome),
        (catalog.COLUMNS, "roman", RomanColumn),
    ]
    for stored in (OneStepMember, LogitNormalHead, ShareOutcome, RomanColumn):
        entries.append((catalog.TAGS, stored.__name__, stored))
    for registry, name, thing in entries:
        registry.add(name, thing)
    yield
    for registry, name, _ in entries:
        registry.remove(name)


MODELS = [*catalog.MODELS, "one step"]
OUTCOMES = [*catalog.OUTCOMES, "share"]
COLUMNS = [*catalog.COLUMNS, "roman"]


def simulate(rows, seed, folder):
    """A simulated table with a column of each kind, and an outcome `y_<type>` of each type.

    Every column tells the same `level`, from 0 to 11, and every outcome rises with that.
    """
    random = np.random.default_rng(seed)
    level = random.integers(0, 12, rows)
    score = (level - 5.5) / 3 + random.normal(0, 1, rows)
    words = np.array(CORPUS["WORDS"])
    filler = [" ".join(random.choice(words, 5)) for _ in level]
    life = np.ceil(np.random.default_rng([seed, 1]).exponential(10 * np.exp(-score)))
    bases = np.random.default_rng([seed, 2]).choice(list("ACGT"), (rows, 8))
    watched = 1 + np.arange(rows) % 24
    days = 30 * level + random.integers(0, 30, rows)
    return pl.DataFrame(
        {
            "case_id": [f"{seed}-{k}" for k in range(rows)],
            "noise": random.normal(size=rows).round(3),
            "number": level + random.random(rows).round(2),
            "date": (np.datetime64("2020-01-01") + days).astype(str),
            "category": np.array(list("abcdeffghijk"))[level],  # the usual level is a middling one
            "text": [f"{own} grade{k}" for own, k in zip(filler, level, strict=True)],
            "tags": ["|".join([f"rank{k}", *random.choice(CORPUS["TAGS"], 2)]) for k in level],
            "sequence": [
                "G" * k + "T" * (12 - k) + "".join(own) for k, own in zip(level, bases, strict=True)
            ],
            "molecule": np.array(CORPUS["SMILES"])[level],
            "image": [str(folder / f"{k}.png") for k in level],
            "audio": [str(folder / f"{k}.wav") for k in level],
            "video": [str(folder / f"{k}.mkv") for k in level],
            "roman": np.array(NUMERALS)[1 + 3 * level + random.integers(0, 3, rows)],
            "y_class": np.where(score > 0, "bad", "good"),
            "y_ordered": np.digitize(score, [-0.7, 0.7]),
            "y_count": random.poisson(np.exp(1 + score / 2)),
            "y_number": (10 + score).round(3),
            "y_time": np.where(life <= watched, "bad", "good"),
            "months": np.minimum(life, watched),
            "y_share": expit(score).round(5),
        }
    )


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds") / "media"
    CORPUS["write_media"](folder)
    return simulate(600, 0, folder), simulate(800, 1, folder)


def costs_for(outcome):
    if outcome in ("class", "time"):
        return {"accept": {"good": 0, "bad": 1}, "refuse": {"good": 1, "bad": 0}}
    if outcome == "ordered":
        return {"wait": {0: 0, 1: 1, 2: 3}, "act": {0: 3, 1: 1, 2: 0}}
    return {"quantity": {"under": 2, "over": 1}}


#: Each of the three varies in turn, and the toys also meet each other.
COMBINATIONS = list(
    dict.fromkeys(
        [
            *((model, "class", "number") for model in MODELS),
            *(("best", outcome, "number") for outcome in OUTCOMES),
            *(("best", "class", column) for column in COLUMNS),
            ("one step", "share", "roman"),
        ]
    )
)


@dataclass
class Trial:
    advisor: wu.Advisor
    new: pl.DataFrame
    column: str


@pytest.fixture(scope="module", params=COMBINATIONS, ids="-".join)
def trial(request, tables):
    model, outcome, column = request.param
    names = ["case_id", "noise", column, f"y_{outcome}"]
    options = {"model": model, "outcome": outcome, "time": False}
    if outcome == "time":
        names.append("months")
        options |= {"duration": "months", "ongoing": "good", "within": 8}
    past, new = (table.select(names) for table in tables)
    return Trial(wu.fit(past, f"y_{outcome}", costs_for(outcome), **options), new, column)


def test_a_column_is_detected_as_its_kind(trial):
    kinds = {column.name: type(column) for column in trial.advisor.columns}
    assert kinds[trial.column] is catalog.COLUMNS[trial.column]


def test_it_beats_a_constant_on_new_cases(trial):
    assert trial.advisor.evaluate(trial.new).beats_constant


def test_it_decides_alike_after_saving_and_loading(trial, tmp_path):
    wu.save(trial.advisor, tmp_path / "model")
    decided = wu.load(tmp_path / "model").decide(trial.new)
    assert_frame_equal(decided, trial.advisor.decide(trial.new), check_exact=True)


def test_one_case_is_decided_as_in_a_batch(trial):
    batch = trial.advisor.decide(trial.new, reasons=2).head(5)
    ones = [trial.advisor.decide_one(case, reasons=2) for case in trial.new.head(5).to_dicts()]
    assert_frame_equal(pl.DataFrame(ones), batch, check_dtypes=False, rel_tol=1e-4)


def test_the_reasons_name_the_column_that_matters(trial):
    reasons = trial.advisor.decide(trial.new)["reasons"]
    assert reasons.str.contains(f"{trial.column} ").sum() > len(reasons) / 2


def test_a_blank_gets_a_note(trial):
    case = trial.new.row(0, named=True) | {trial.column: None}
    assert f"{trial.column} is missing" in trial.advisor.decide_one(case)["notes"]


def test_the_report_ranks_the_column_first(trial, tmp_path):
    wu.report(trial.advisor, tmp_path / "page.html")
    strongest = max(trial.advisor.summary.effects, key=lambda effect: effect.importance)
    assert strongest.column == trial.column
    assert trial.column in (tmp_path / "page.html").read_text("utf-8")


def test_an_update_on_like_cases_changes_little(trial):
    updated = trial.advisor.update(trial.new)
    before, after = (
        each.outcome.prediction(each.predict_dist(trial.new)) for each in (trial.advisor, updated)
    )
    assert 0 < np.abs(after - before).mean() < before.std() / 2


def test_a_toy_outcome_keeps_its_own_range(tables):
    past, new = (table.select("number", "y_share") for table in tables)
    predicted = wu.fit(past, "y_share", outcome="share").predict(new)
    assert predicted["low"].min() > 0
    assert predicted["high"].max() < 1


def test_a_name_cannot_be_registered_twice():
    with pytest.raises(ValueError, match="already registered"):
        catalog.MODELS.add("best", Recipe(()))


def asks_for_a_kind(node, class_names):
    if isinstance(node, ast.Compare):
        return re.search(
            r"(outcome|column)\.(value_)?kind\b|\.model (==|!=|in \()", ast.unparse(node)
        )
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
        return class_names & set(re.findall(r"\w+", ast.unparse(node.args[1])))
    return False


def test_no_code_asks_which_kind_it_has():
    """Every difference between kinds is a method or a declared property of their interface."""
    classes = [each for each in catalog.TAGS.values() if isinstance(each, type)]
    kinds = [kind for kind in classes if issubclass(kind, Outcome | Column | Member | Head)]
    names = {base.__name__ for kind in kinds for base in kind.__mro__}
    # The plan asks what a part was lowered to, and "Numeric" is also a kind of distribution.
    names -= {"object", "ABC", "Member", "Numeric"}
    asking = [
        f"{path.name}: {ast.unparse(node)}"
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if asks_for_a_kind(node, names)
    ]
    assert not asking
