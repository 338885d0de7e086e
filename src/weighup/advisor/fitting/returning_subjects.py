"""What a model would save if it knew who each person is, and the same people came back."""

from dataclasses import replace

import numpy as np

from weighup.advisor.fitting.learning import Learned, learn
from weighup.assessment.assessment import Assessment, assess
from weighup.assessment.intervals import Interval

#: A second fit is worth its time if a person's other rows explain this share of the errors.
_EXPLAINED = 0.03


def saving_if_known(learned: Learned, quoted: Assessment) -> Interval | None:
    """What `--keep` with the group column would quote, if that is more than is `quoted` now.

    It is the saving per case or, without costs, the gain over a constant forecast.
    """
    roles = learned.past.dataset.roles
    if "group" not in roles.found or roles.group in roles.protect or roles.group in roles.drop:
        return None
    if _explained_by_person(learned) < _EXPLAINED:
        return None
    found = [role for role in roles.found if role != "group"]
    kept = replace(roles, group=None, keep=[*roles.keep, str(roles.group)], found=found)
    fitter = learned.fitter
    trial = learn(learned.past.with_roles(kept), fitter.recipe, fitter.seed).trial()
    known = assess(learned.past.to_quote(trial))
    now, then = (each.saving_per_case or each.accuracy.skill for each in (quoted, known))
    return then if then.low > 0 and then.value - now.value > (now.high - now.low) / 4 else None


def _explained_by_person(learned: Learned) -> float:
    """The squared correlation of a held-out error with the mean of the person's other errors."""
    dataset = learned.past.dataset
    assert dataset.groups is not None
    trial = learned.trial()
    errors = dataset.outcome.observed(trial.y) - dataset.outcome.prediction(trial.belief)
    errors = errors.clip(*np.quantile(errors, [0.001, 0.999]))
    errors = errors - errors.mean()

    people = dataset.groups[learned.tested_rows()[0]]
    others = np.bincount(people)[people] - 1
    their_error = (np.bincount(people, errors)[people] - errors) / (others + 1)
    together = max(float(errors @ their_error), 0.0)
    return together**2 / max(float((errors @ errors) * (their_error @ their_error)), 1e-300)
