"""What a validator asks of a test: ranking, calibration and money, overall and in each slice."""

from dataclasses import dataclass, field, replace

import numpy as np

from weighup.assessment.assessment import Trial, with_known_costs
from weighup.assessment.discrimination import REACH, Ranking, rank_correlation, standard_error
from weighup.assessment.groups import large_enough
from weighup.assessment.intervals import FEWEST_PEOPLE, Foreseen, Interval, Sample
from weighup.distributions.base import Distribution

#: The name under which a trial's `protected` columns may hold its rows' periods.
PERIOD = ""

_BANDS, _CURVE_POINTS = 10, 40
_FEWEST_IN_BAND = 20


@dataclass(frozen=True)
class Performance:
    """The figures of some cases. Those that do not suit the outcome or the costs are None.

    With classes, `predicted` and `observed` are the share of the one in focus, which is also the
    positive of `auc` and `ks`. `gap` is what was observed less what was predicted.
    """

    name: str
    rows: int
    predicted: float
    observed: float
    gap: Interval
    #: The standard deviation of what was observed.
    spread: float
    auc: Interval | None = None
    ks: Interval | None = None
    brier: float | None = None
    log_loss: float | None = None
    rank_correlation: Interval | None = None
    #: The median's mean absolute error, and how often the 90% interval held the outcome.
    absolute_error: float | None = None
    coverage: float | None = None
    cost_per_case: float | None = None
    #: Against the action that is the best constant one over all the trial's cases.
    saving_per_case: Interval | None = None

    @property
    def gini(self) -> Interval | None:
        auc = self.auc
        return auc and Interval(2 * auc.value - 1, 2 * auc.low - 1, 2 * auc.high - 1)

    @property
    def ranking(self) -> Interval | None:
        """From 0 for no better than chance to 1 for a perfect order."""
        return self.gini or self.rank_correlation


@dataclass(frozen=True)
class Validation:
    """`bands` divide the cases by their predictions, and `groups` by each protected column."""

    overall: Performance
    periods: list[Performance] = field(default_factory=list)
    groups: dict[str, list[Performance]] = field(default_factory=dict)
    bands: list[Performance] = field(default_factory=list)
    #: The ROC curve: the shares of the negatives and of the positives above each of some scores.
    false_positives: list[float] = field(default_factory=list)
    true_positives: list[float] = field(default_factory=list)
    #: Another model on the same cases, and what this one saves per case over it.
    challenger: Performance | None = None
    saving_over_challenger: Interval | None = None
    #: How many cases the test had, if the figures are of a sample of them.
    sampled_from: int | None = None


@dataclass(frozen=True, eq=False)
class _Money:
    """What each row cost and saved. Rows whose cost is unknown are left out of its `trial`."""

    trial: Trial
    paid: np.ndarray
    saved: np.ndarray
    foreseen: Foreseen | None

    @classmethod
    def of(cls, trial: Trial) -> "_Money":
        ledger = trial.ledger()
        taken = ledger.decide(trial.belief)
        constant, constant_paid = ledger.baseline()
        foreseen = ledger.foreseen(trial.belief, taken, ledger.constants().get(constant))
        paid = ledger.paid(taken)
        return cls(trial, paid, constant_paid - paid, foreseen)

    def added_to(self, figures: Performance, rows: np.ndarray) -> Performance:
        if not len(rows):
            return figures
        sample = _as_one_period(self.trial.sample.take(rows))
        foreseen = self.foreseen
        if foreseen is not None:
            foreseen = Foreseen(
                foreseen.values[rows], foreseen.relative_to[rows], foreseen.chances[rows]
            )
        saving = sample.interval(self.saved[rows], None, foreseen)
        return replace(figures, cost_per_case=sample.mean(self.paid[rows]), saving_per_case=saving)


class Scoresheet:
    """Gives the `Performance` of any part of a trial's cases, which are decided as one batch."""

    def __init__(self, trial: Trial) -> None:
        if not trial.sample.weight.all():  # others stand in for the censored rows
            trial = trial.take(np.flatnonzero(trial.sample.weight))
        self.trial = trial
        belief, y = trial.belief, trial.y
        self.predicted = belief.mean()
        self.has_classes = self.predicted.ndim == 2
        if self.has_classes:
            chances = self.predicted
            self.losses = -np.log(np.maximum(chances[np.arange(len(y)), y.astype(np.intp)], 1e-15))
            self.predicted = chances[:, trial.focus]
            self.observed = (y == trial.focus).astype(float)
            self.variances = self.predicted * (1 - self.predicted)
        else:
            low, median, high = belief.quantiles(np.array([[0.05, 0.5, 0.95]])).T
            self.losses = np.abs(y - median)
            self.is_covered = (low <= y) & (y <= high)
            self.observed = y
            self.variances = belief.std() ** 2
        self.money = _Money.of(with_known_costs(trial)) if trial.cases else None

    def overall(self, name: str) -> Performance:
        figures = self.figures(name, np.arange(len(self.observed)))
        if self.money is None:
            return figures
        return self.money.added_to(figures, np.arange(len(self.money.paid)))

    def part(self, name: str, column: str, places: list[int]) -> Performance:
        """Of the rows that have one of these `places` in one of the trial's `protected` columns."""

        def rows_of(trial: Trial) -> np.ndarray:
            return np.flatnonzero(np.isin(trial.protected[column][0], places))

        figures = self.figures(name, rows_of(self.trial))
        if self.money is None:
            return figures
        return self.money.added_to(figures, rows_of(self.money.trial))

    def calibration(self, name: str, rows: np.ndarray) -> Performance:
        """Only what was predicted and observed."""
        sample = _as_one_period(self.trial.sample.take(rows))
        predicted, observed = self.predicted[rows], self.observed[rows]
        mean, gap = sample.mean(observed), sample.mean(observed - predicted)
        shares = sample.weight / sample.weight.sum()
        # A rare outcome may not have happened yet, so the spread is at least the model's own.
        error = max(
            standard_error(shares * (observed - predicted - gap), sample),
            float(np.sqrt(shares**2 @ self.variances[rows])),
        )
        return Performance(
            name,
            len(rows),
            predicted=sample.mean(predicted),
            observed=mean,
            gap=Interval(gap, gap - REACH * error, gap + REACH * error),
            spread=float(np.sqrt(sample.mean((observed - mean) ** 2))),
        )

    def figures(self, name: str, rows: np.ndarray) -> Performance:
        """All but the money."""
        figures = self.calibration(name, rows)
        sample = self.trial.sample.take(rows)
        predicted, observed = self.predicted[rows], self.observed[rows]
        loss = sample.mean(self.losses[rows])
        if not self.has_classes:
            return replace(
                figures,
                rank_correlation=rank_correlation(predicted, observed, sample),
                absolute_error=loss,
                coverage=sample.mean(self.is_covered[rows]),
            )
        figures = replace(figures, brier=sample.mean((observed - predicted) ** 2), log_loss=loss)
        ranking = Ranking.of(predicted, observed == 1, sample)
        return figures if ranking is None else replace(figures, auc=ranking.auc(), ks=ranking.ks())

    def bands(self, most: int) -> np.ndarray:
        """Each row's band of about equally many cases, from 0 for the lowest predictions."""
        count = int(np.clip(len(self.predicted) // _FEWEST_IN_BAND, 1, most))
        edges = np.quantile(self.predicted, np.arange(1, count) / count)
        bands = np.unique(np.searchsorted(edges, self.predicted), return_inverse=True)[1]
        runs = _runs_of_enough_people(bands, bands.max() + 1, self.trial.sample)
        return np.repeat(np.arange(len(runs)), [len(run) for run in runs])[bands]


def validate(trial: Trial, challenger: Trial | None = None) -> Validation:
    """The `challenger` has another model's beliefs about the same rows, under the same costs."""
    sheet = Scoresheet(trial)
    bands = sheet.bands(_BANDS)
    result = Validation(
        overall=sheet.overall("all cases"),
        periods=_periods(sheet),
        groups={name: _groups(sheet, name) for name in trial.protected if name != PERIOD},
        bands=[
            sheet.calibration(str(band + 1), np.flatnonzero(bands == band))
            for band in range(bands.max() + 1)
        ],
    )
    if result.overall.auc:
        result = _with_curve(result, sheet)
    if challenger is None:
        return result
    rival = Scoresheet(challenger)
    lead = None
    if sheet.money and rival.money and len(sheet.money.paid) == len(rival.money.paid):
        lead = _as_one_period(sheet.money.trial.sample).interval(
            rival.money.paid - sheet.money.paid
        )
    return replace(result, challenger=rival.overall("challenger"), saving_over_challenger=lead)


def with_belief(trial: Trial, belief: Distribution | None) -> Trial | None:
    return None if belief is None else replace(trial, belief=belief)


def _with_curve(result: Validation, sheet: Scoresheet) -> Validation:
    bands, weight = sheet.bands(_CURVE_POINTS), sheet.trial.sample.weight
    shares = []
    for kind in (1 - sheet.observed, sheet.observed):
        above = np.append(0, np.bincount(bands, weight * kind)[::-1].cumsum())
        shares.append((above / above[-1]).tolist())
    return replace(result, false_positives=shares[0], true_positives=shares[1])


def _periods(sheet: Scoresheet) -> list[Performance]:
    if PERIOD not in sheet.trial.protected:
        return []
    positions, names = sheet.trial.protected[PERIOD]
    found = []
    for run in _runs_of_enough_people(positions, len(names), sheet.trial.sample):
        held = [names[place] for place in run if (positions == place).any()]
        name = held[0] if len(held) == 1 else f"{held[0]} to {held[-1]}"
        found.append(sheet.part(name, PERIOD, run))
    return found


def _groups(sheet: Scoresheet, column: str) -> list[Performance]:
    positions, names = sheet.trial.protected[column]
    return [
        sheet.part(name, column, np.unique(positions[rows]).tolist())
        for name, rows in large_enough(positions, names, sheet.trial.sample)
    ]


def _runs_of_enough_people(parts: np.ndarray, count: int, sample: Sample) -> list[list[int]]:
    """Neighbouring parts, joined until no run tells the outcomes of a very few people."""
    runs: list[list[int]] = []
    run: list[int] = []
    for part, people in enumerate(sample.people_in(parts, count).tolist()):
        run.append(part)
        if people < FEWEST_PEOPLE:
            people = len(np.unique(sample.units[np.isin(parts, run)]))
        if people >= FEWEST_PEOPLE:
            runs.append(run)
            run = []
    if not runs:
        return [run]
    runs[-1] += run
    return runs


def _as_one_period(sample: Sample) -> Sample:
    """A slice's interval is for its own cases, and says nothing of the next period."""
    return Sample(sample.weight, sample.units)
