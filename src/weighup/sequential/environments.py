"""A Gymnasium environment's table of transitions, as its wrappers leave it."""

from typing import Any

import numpy as np

from weighup.errors import InputError, require_extra

#: Gymnasium's classes whose `step` leaves each action, its reward and the next state as they are.
#: An observation wrapper only changes how a state is shown, and a time limit is no part of a state.
_HARMLESS_STEPS = {
    "Autoreset",
    "FrameStackObservation",
    "HumanRendering",
    "ObservationWrapper",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeAwareObservation",
    "TimeLimit",
    "Wrapper",
}


def transition_table(env: Any) -> tuple[np.ndarray, ...]:
    """The columns state, action, probability, next state, reward and done."""
    if not hasattr(env.unwrapped, "P"):
        raise InputError(
            "This environment has no table of transitions. Learn on it with q_learning."
        )
    steps = [
        (state, action, *step)
        for state, actions in env.unwrapped.P.items()
        for action, listed in actions.items()
        for step in listed
    ]
    state, action, chance, after, reward, done = map(np.array, zip(*steps, strict=True))
    for wrapper in _reward_wrappers(env):
        reward = _wrapped_rewards(wrapper, reward, after)
    return state, action, chance, after, reward, done


def _reward_wrappers(env: Any) -> list[Any]:
    """From the innermost to the outermost. Any other wrapper that may change a step is refused."""
    found: list[Any] = []
    while env is not env.unwrapped:
        step = type(env).step
        owner = step.__qualname__.partition(".")[0]
        if step is require_extra("gymnasium", "gymnasium").RewardWrapper.step:
            found.insert(0, env)
        elif not (step.__module__.startswith("gymnasium.") and owner in _HARMLESS_STEPS):
            raise _not_in_table(env, "may change actions, rewards or ends")
        env = env.env
    return found


def _wrapped_rewards(wrapper: Any, rewards: np.ndarray, after: np.ndarray) -> np.ndarray:
    base = wrapper.unwrapped

    def wrapped(reward: float, state: int) -> float:
        # Tabular environments keep their state in `s`, where a wrapper that shapes rewards looks.
        base.s = state
        return wrapper.reward(reward)

    steps = list(zip(rewards.tolist(), after.tolist(), strict=True))
    before = vars(base).get("s")
    try:
        forwards = [wrapped(*step) for step in steps]
        backwards = [wrapped(*step) for step in reversed(steps)]
    finally:
        if before is None:
            del base.s
        else:
            base.s = before
    if forwards != backwards[::-1]:
        raise _not_in_table(wrapper, "gives rewards that depend on chance or on earlier steps")
    return np.array(forwards, dtype=float)


def _not_in_table(wrapper: Any, what: str) -> InputError:
    return InputError(
        f"The wrapper {type(wrapper).__name__} {what}, which the environment's table of "
        "transitions does not show. Learn on it with q_learning, or give env.unwrapped to plan "
        "without the wrappers."
    )
