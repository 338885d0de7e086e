"""Learning the differences between actions directly, and shrinking them towards their average.

This is the R-learner (Nie and Wager, 2021) for any likelihood. Around a cross-fitted outcome model,
each case's loss is replaced by its quadratic approximation. The effects then minimise that loss for

    scores = level(x) + Σ_k (basis_k(action) − its average for cases like x) · effect_k(x)

where the level is the outcome model's average over the actions that such cases got. As the basis is
centred, a wrong level adds noise but no bias. An effect is a constant, plus a stack's departure
from it times a factor that held-out cases must earn.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.causal.actions import Action
from weighup.causal.regressions import LeastSquares, Regression, Splits, aimed_at
from weighup.dataset.cases import Cases
from weighup.ensemble.stack import Stack
from weighup.features.columns.base import Column
from weighup.inference.families.base import Family

#: A factor is shrunk by 1 − this / z², where z is its standard score. Cross-fitting uses each pair
#: of cases twice, which doubles the variance of z if there is nothing to find.
_DOUBT = 2.0
_LARGEST_FACTOR = 1.3
_BEND_VARIANCES = np.append(0, np.geomspace(1e-5, 1e2, 43))
#: A curve turns round only if twice its log evidence leads that of every steady one by this much,
#: which is three standard errors. A polynomial is apt to turn at an end where cases are few.
_EVIDENCE_OF_A_TURN = 9.0
#: The steady curve keeps this share of its mean slope, as one that only just fails to turn is flat.
_LEAST_STEADY_STEP = 1 / 3


@dataclass(frozen=True, eq=False)
class Departure:
    """How one effect on one output differs from case to case: `scale` times a stack's score."""

    effect: int
    output: int
    scale: float
    stack: Stack


@dataclass(frozen=True, eq=False)
class Effects:
    """The `constants` have shape (effects, outputs)."""

    constants: np.ndarray
    departures: list[Departure]


@dataclass(frozen=True, eq=False)
class Residuals:
    """A case's loss is ½ δ'·curvature·δ − pull·δ, if δ is added to its level.

    `centred` has shape (effects, cases), `pull` (outputs, cases) and `curvature` (outputs, outputs,
    cases).
    """

    centred: np.ndarray
    pull: np.ndarray
    curvature: np.ndarray


@dataclass(frozen=True, eq=False)
class Expansion:
    """The outcome model on held-out cases: at the `taken` values, and at each of some `nodes`.

    `nodes` and their `chances` have shape (nodes, cases), and `at_nodes` (nodes, outputs, cases).
    """

    action: Action
    outcome: Regression
    offset: np.ndarray
    taken: np.ndarray
    nodes: np.ndarray
    chances: np.ndarray
    at_nodes: np.ndarray

    def residuals(self, effect: int | None = None) -> Residuals:
        """Among the actions that one effect compares, or among all."""
        shares = self._shares
        if effect is not None:
            shares = shares * self.action.compared(effect, self.nodes)
        shares = shares / shares.sum(axis=0)
        level = np.einsum("jn,jon->on", shares, self.at_nodes)
        usual = np.einsum("jn,kjn->kn", shares, self.action.basis(self.nodes))
        slope, curvature = self._derivatives
        pull = np.einsum("opn,pn->on", curvature, self.outcome.held_out - level) - slope
        return Residuals(self.action.basis(self.taken) - usual, pull, curvature)

    @cached_property
    def _shares(self) -> np.ndarray:
        """An action counts by how much its outcome would tell, if that is known beforehand."""
        chances = self.chances.clip(1e-9)
        if not self.outcome.target.family.link:
            return chances
        information = [np.trace(self._at(scores)[1]) for scores in self.at_nodes]
        return chances * np.maximum(information, 1e-12)

    @cached_property
    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        return self._at(self.outcome.held_out)

    def _at(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        eta = scores + self.outcome.intercepts[:, None] + self.offset
        return derivatives(self.outcome.target.family, eta, self.outcome.target.y)


def derivatives(family: Family, eta: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The loss's slope and curvature in the scores."""
    slope = family.loss(eta, y, np.ones(len(y)))[1]
    outputs = 1 if family.shares_slopes else len(eta)
    curvature = np.zeros((outputs, outputs, len(y)))
    for a, b, entry in family.curvatures(eta, y):
        for first, second in {(a, b), (b, a)}:
            curvature[first % outputs, second % outputs] += entry
    return slope.sum(axis=0, keepdims=True) if family.shares_slopes else slope, curvature


def learn_effects(
    expansion: Expansion, cases: Cases, columns: list[Column], splits: Splits
) -> list[Effects]:
    """The effects that each split's training cases show."""
    action, residuals = expansion.action, expansion.residuals()
    outputs = len(residuals.pull)
    no_departures = np.empty((0, outputs, len(cases)))
    everything = np.arange(len(cases))
    average = _Shrinkage(residuals, no_departures, action, cases).solve(everything)[0]

    fitted = {
        (effect, output): _departure(expansion, effect, output, average, cases, columns, splits)
        for effect in range(action.varying)
        for output in range(outputs)
    }
    # A stack's own intercept follows its training cases, and so runs against its test cases.
    held_out = np.zeros((action.varying, outputs, len(cases)))
    means = np.zeros((len(splits.every), action.varying, outputs))
    for place, (regression, unit) in fitted.items():
        for k, (split, stack) in enumerate(zip(splits.every, regression.stacks, strict=True)):
            some = cases.inputs[:, :: 1 + len(cases) // 2000]
            means[k][place] = unit * stack.plan.fold_scores(some.copy(), cases.embeddings).mean()
            if k < len(splits.random):
                scores = unit * regression.held_out[0, split.test]
                held_out[place][split.test] = scores - means[k][place]

    shrinkage = _Shrinkage(residuals, held_out, action, cases)
    found = []
    for k, split in enumerate(splits.every):
        constants, factors = shrinkage.solve(split.train)
        constants[: action.varying] -= factors[:, None] * means[k]
        departures = [
            Departure(effect, output, float(factors[effect] * unit), regression.stacks[k])
            for (effect, output), (regression, unit) in fitted.items()
            if factors[effect] > 0
        ]
        found.append(Effects(constants, departures))
    return found


def _departure(
    expansion: Expansion,
    effect: int,
    output: int,
    average: np.ndarray,
    cases: Cases,
    columns: list[Column],
    splits: Splits,
) -> tuple[Regression, float]:
    """A weighted regression of what the `average` effects leave over, and its unit."""
    own = expansion.residuals(effect)
    among = expansion.action.compared(effect, expansion.taken)
    left = own.pull[output] - np.einsum("pn,pn->n", own.curvature[output], average.T @ own.centred)
    curvature = own.curvature[output, output]
    curvature = np.maximum(curvature, 1e-3 * curvature.mean())
    # A case that was sure of its action says next to nothing, and must not be divided by that.
    centred = own.centred[effect]
    centred = np.copysign(np.maximum(np.abs(centred), 0.02 * centred[among].std()), centred)

    response = np.where(among, left / (curvature * centred), 0.0)
    weight = cases.weight * curvature * centred**2
    weight /= weight[among].mean()
    unit = float(np.sqrt(np.average(response[among] ** 2, weights=weight[among]))) or 1.0
    aimed = aimed_at(cases, response / unit, weight)
    return splits.regress(aimed, columns, LeastSquares("effect"), among, tunes_each=True), unit


class _Shrinkage:
    """The constants and the departures' factors, from the cases' quadratic losses.

    `departures` has the held-out ones: (varying effects, outputs, cases), or none.
    """

    def __init__(
        self, residuals: Residuals, departures: np.ndarray, action: Action, cases: Cases
    ) -> None:
        effects, count = residuals.centred.shape
        outputs = len(residuals.pull)
        self.shape = effects, outputs
        self.cases = cases
        self.pull = residuals.pull
        self.basis_steps = action.basis_steps()
        #: How each parameter moves each score: (outputs, cases, constants + factors).
        self.design = np.zeros((outputs, count, effects * outputs + len(departures)))
        for output in range(outputs):
            self.design[output, :, output : effects * outputs : outputs] = residuals.centred.T
        for effect, departure in enumerate(departures):
            self.design[:, :, effects * outputs + effect] = departure * residuals.centred[effect]
        self.curved = np.einsum("opn,pnk->onk", residuals.curvature, self.design)
        places = np.arange(self.design.shape[2])
        self.slopes, self.bends, self.factors = np.split(
            places, [action.varying * outputs, effects * outputs]
        )

    def solve(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight = self.cases.weight[rows]
        design, curved = self.design[:, rows], self.curved[:, rows]
        hessian = np.tensordot(design * weight[:, None], curved, axes=([0, 1], [0, 1]))
        pulls = np.einsum("onk,on->nk", design, self.pull[:, rows] * weight)
        gradient = pulls.sum(axis=0)
        inverse = pseudo_inverse(hessian)
        theta = inverse @ gradient

        # The sandwich covariance holds whatever the outcomes' spread, and within units.
        pulls -= np.einsum("onk,on->nk", design, (curved @ theta) * weight)
        by_unit = np.array([np.bincount(self.cases.unit[rows], pull) for pull in pulls.T])
        covariance = inverse @ (by_unit @ by_unit.T) @ inverse

        factors, bends, slopes = self.factors, self.bends, self.slopes
        doubt = _DOUBT * covariance.diagonal()[factors] / np.maximum(theta[factors] ** 2, 1e-300)
        theta[factors] = (theta[factors] * np.maximum(1 - doubt, 0)).clip(0, _LARGEST_FACTOR)
        of_slopes = pseudo_inverse(hessian[np.ix_(slopes, slopes)])

        def constants_with(own_bends: np.ndarray) -> np.ndarray:
            others = theta.copy()
            others[bends], others[slopes] = own_bends, 0
            own_slopes = of_slopes @ (gradient - hessian @ others)[slopes]
            return np.append(own_slopes, own_bends).reshape(self.shape)

        if not len(bends):
            return constants_with(theta[bends]), theta[factors]
        orders = 1 + np.arange(len(bends)) // self.shape[1]
        smoothed = _smoothed(theta[bends], covariance[np.ix_(bends, bends)], orders)
        curves = [constants_with(each) for each in smoothed]
        if self._least_step(curves[0]) >= 0:
            return curves[0], theta[factors]
        steady = (each for each in curves if self._least_step(each) >= _LEAST_STEADY_STEP)
        return next(steady, curves[0]), theta[factors]

    def _least_step(self, constants: np.ndarray) -> float:
        """Along the number, as a share of its output's mean step. It is negative at a turn."""
        steps = constants.T @ self.basis_steps
        means = steps.mean(axis=1, keepdims=True)
        return float((steps * means / np.maximum(means**2, 1e-300)).min())


def pseudo_inverse(hessian: np.ndarray) -> np.ndarray:
    """A direction of which the cases say nothing, such as a shift of every class, gets nothing."""
    sizes = np.sqrt(hessian.diagonal().clip(1e-12 * hessian.max() + 1e-300))
    scales = np.outer(sizes, sizes)
    return np.linalg.pinv(hessian / scales, rcond=1e-8, hermitian=True) / scales


def _smoothed(estimate: np.ndarray, covariance: np.ndarray, orders: np.ndarray) -> list[np.ndarray]:
    """The bends' posterior means under some priors that favour the low orders: the likeliest
    first, and then those that are nearly as likely."""
    covariance = covariance + (1e-9 * covariance.trace() + 1e-300) * np.eye(len(estimate))

    def evidence(prior: np.ndarray) -> float:
        total = covariance + prior
        return -np.linalg.slogdet(total)[1] - estimate @ np.linalg.solve(total, estimate)

    priors = [variance * np.diag(orders**-4.0) for variance in _BEND_VARIANCES]
    evidences = np.array([evidence(prior) for prior in priors])
    return [
        priors[place] @ np.linalg.solve(covariance + priors[place], estimate)
        for place in np.argsort(-evidences, kind="stable")
        if evidences[place] >= evidences.max() - _EVIDENCE_OF_A_TURN
    ]
