"""A Gymnasium environment's observations as state numbers."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.errors import InputError, check_range

MOST_STATES = 10_000_000


@dataclass(frozen=True, eq=False)
class Binning:
    """The inner `edges` of each entry of an observation."""

    edges: list[list[float]]
    first_action: int

    @classmethod
    def of(cls, env: Any, bins: Any, random: np.random.Generator) -> "Binning":
        if not hasattr(getattr(env, "action_space", None), "n") or env.action_space.shape:
            raise InputError("Give an MDP, or a Gymnasium environment whose actions are Discrete.")
        ranges = _ranges(env.observation_space)
        wanted: list[Any] = [bins] * len(ranges) if np.isscalar(bins) else list(bins)
        if len(wanted) != len(ranges):
            raise InputError(
                f"bins has {len(wanted)} entries, and an observation {len(ranges)}. Give one each."
            )
        sizes = [
            high - low + 1 if whole else count if np.ndim(count) == 0 else len(count) + 1
            for (low, high, whole), count in zip(ranges, wanted, strict=True)
        ]
        if math.prod(sizes) > MOST_STATES:
            raise InputError(
                f"These observations make more than {MOST_STATES:,} states. Give fewer bins or "
                "fewer entries."
            )
        seen, edges = None, []
        for entry, ((low, high, whole), count) in enumerate(zip(ranges, wanted, strict=True)):
            if whole or np.ndim(count):
                edges.append(np.arange(low, high) + 0.5 if whole else np.sort(count))
                continue
            if not high - low < 1e30:  # no bounds are given, so see how far random play goes
                seen = _wander(env, random) if seen is None else seen
                low, high = np.quantile(seen[:, entry], [0.005, 0.995])
            edges.append(
                np.linspace(low, high, check_range("bins", count, 1, whole=True) + 1)[1:-1]
            )
        return cls([each.astype(float).tolist() for each in edges], int(env.action_space.start))

    @property
    def states(self) -> int:
        return math.prod(len(each) + 1 for each in self.edges)

    def state(self, observation: Any) -> int:
        state = 0
        for value, edges in zip(_entries(observation), self.edges, strict=True):
            state = state * (len(edges) + 1) + bisect_right(edges, value)
        return state


def _entries(observation: Any) -> list[float]:
    if isinstance(observation, tuple | list):
        return [entry for part in observation for entry in _entries(part)]
    if isinstance(observation, dict):
        return _entries([observation[name] for name in sorted(observation)])
    return observation.ravel().tolist() if isinstance(observation, np.ndarray) else [observation]


def _ranges(space: Any) -> list[tuple[Any, Any, bool]]:
    """Each entry's least and greatest value, and whether every whole number is a state."""
    kind = type(space).__name__
    if kind in ("Tuple", "Dict"):
        parts = space.spaces if kind == "Tuple" else [space[name] for name in sorted(space.keys())]
        return [each for part in parts for each in _ranges(part)]
    if kind in ("Discrete", "MultiDiscrete"):
        firsts, counts = (
            np.ravel(part).tolist()
            for part in (
                space.start,
                space.nvec if kind != "Discrete" else space.n,
            )
        )
        return [
            (first, first + count - 1, True) for first, count in zip(firsts, counts, strict=True)
        ]
    if kind == "MultiBinary":
        return [(0, 1, True)] * math.prod(space.shape)
    if kind != "Box":
        raise InputError(
            f"A {kind} observation cannot be numbered. Wrap the environment so that it gives "
            "numbers."
        )
    bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
    return [(low, high, space.dtype.kind in "iub" and high - low < 100) for low, high in bounds]


def _wander(env: Any, random: np.random.Generator) -> np.ndarray:
    seen = [_entries(env.reset(seed=int(random.integers(2**31)))[0])]
    for action in random.integers(env.action_space.n, size=3000):
        observation, _, ended, cut_short, _ = env.step(int(action + env.action_space.start))
        seen.append(_entries(env.reset()[0] if ended or cut_short else observation))
    return np.array(seen)
