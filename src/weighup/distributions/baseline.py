"""The hazards of a usual case over intervals of time, and how a case's scores multiply them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.distributions.spells import Spells, rounded

_MOST_HORIZONS = 100


@dataclass(frozen=True, eq=False)
class Baseline:
    """Interval k runs from `starts[k]` to `ends[k]`, and `hazards[e, k]` is ending e's over all of
    it. One of no length is a moment at which many cases end, such as the end of a month.

    Each ending's intervals are joined into a few stages, and `stage_of[e, k]` numbers those of all
    the endings in turn. In stage s, a case's hazard is multiplied by exp(`loadings[s]` · scores).
    So an ending with one score has proportional hazards, and further scores let the effects of the
    columns fade or grow.

    Cases were watched for up to `longest`. Later intervals go on at the last rates.
    """

    starts: np.ndarray
    ends: np.ndarray
    hazards: np.ndarray
    stage_of: np.ndarray
    loadings: np.ndarray
    longest: float

    def __post_init__(self) -> None:
        shape = (len(self.hazards), len(self.starts))
        is_sound = (
            self.hazards.shape == self.stage_of.shape == shape
            and self.ends.shape == self.starts.shape
            and self.stage_of.dtype.kind == "i"
            and self.loadings.ndim == 2
            and np.isin(np.diff(self.stage_of.ravel(), prepend=-1), (0, 1)).all()
            and self.stage_of.max() + 1 == len(self.loadings)
            and self.stage_of.min() == 0
        )
        if not is_sound:
            raise ValueError("a baseline's hazards do not match its intervals")

    def position(self, times: np.ndarray) -> np.ndarray:
        """How many intervals have passed by each time, with a share of the one that has begun."""
        times = rounded(times)
        passed = np.minimum(np.searchsorted(self.ends, times, "right"), len(self.ends) - 1)
        start = self.starts[passed]
        length = np.maximum(self.ends[passed] - start, 1e-300)
        return passed + (times - start).clip(0, length) / length

    def entry_position(self, times: np.ndarray) -> np.ndarray:
        """The same for a case that is known to be running. A new one may still end at once."""
        return np.where(times > 0, self.position(times), 0.0) if times.any() else 0.0 * times

    def window(self, elapsed: np.ndarray, within: float) -> tuple[np.ndarray, np.ndarray]:
        """The positions now and a span later. New cases share theirs, which are remembered."""
        if elapsed.any():
            return self.entry_position(elapsed), self.position(elapsed + within)
        stop = self._horizons.get(within)
        if stop is None:
            stop = self.position(np.array([within])).item()
            if len(self._horizons) < _MOST_HORIZONS:
                self._horizons[within] = stop
        return np.zeros(len(elapsed)), np.full(len(elapsed), stop)

    @cached_property
    def _horizons(self) -> dict[float, float]:
        return {}

    def exposure(self, spells: Spells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each spell's ending, and the positions from and to which it was at risk.

        One that outlasts the longest time counts as running then. One that ends at a
        moment that many share gets the part of that moment's hazard that they last on average.
        """
        ending = np.where(spells.duration <= self.longest, spells.ending, 0)
        stop = self.position(np.minimum(spells.duration, self.longest))
        start = np.minimum(self.entry_position(spells.entry), stop)
        last = np.maximum(np.ceil(stop).astype(np.intp) - 1, 0)
        hazard = self.hazards.sum(axis=0).clip(1e-6, 700)
        spared = np.where(self.starts == self.ends, 1 - 1 / hazard + 1 / np.expm1(hazard), 0.0)
        is_at_moment = (ending > 0) & (spells.duration == self.ends[last])
        return ending, start, np.maximum(stop - is_at_moment * spared[last], start)

    @cached_property
    def cumulative(self) -> np.ndarray:
        """Each ending's hazard up to each whole position: (endings, intervals + 1)."""
        return np.pad(self.hazards.cumsum(axis=1), ((0, 0), (1, 0)))

    @cached_property
    def stages(self) -> np.ndarray:
        """For each stage, its ending from 0, its first interval, and the one after its last."""
        numbers = self.stage_of.ravel()
        firsts = np.flatnonzero(np.diff(numbers, prepend=-1))
        endings, first = np.divmod(firsts, len(self.starts))
        return np.c_[endings, first, first + np.bincount(numbers)]

    def expected_endings(
        self, scores: np.ndarray, start: np.ndarray, stop: np.ndarray
    ) -> np.ndarray:
        """Each row's cumulative hazard of each ending between two positions: (endings, rows)."""
        expected = np.zeros((len(self.hazards), len(start)))
        whole = np.arange(len(self.starts) + 1)
        for (ending, first, after), loading in zip(self.stages, self.loadings, strict=True):
            ends = np.interp(np.clip([start, stop], first, after), whole, self.cumulative[ending])
            expected[ending] += (ends[1] - ends[0]) * np.exp(loading @ scores)
        return expected
