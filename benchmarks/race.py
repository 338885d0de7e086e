"""Timing weighup beside its peers: answers first, then times, in turn, in one process."""

import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

HEADER = ["task", "weighup", "fastest peer", "its time", "ratio", "target"]


@dataclass
class Race:
    """One task. `loss` scores an answer, lower being better.

    Each peer is a list of its settings from the loosest on, and runs with the first that comes
    within `tolerance` (relative) of the best answer. weighup must come that close too.
    """

    task: str
    ours: Callable
    peers: dict[str, Iterable[Callable]]
    loss: Callable
    target: float
    tolerance: float = 1e-8
    least_rounds: int = 3

    def row(self):
        our_loss = self.loss(self.ours())
        slack = self.tolerance * abs(our_loss)
        entrants, nearest = {}, {}
        for name, settings in self.peers.items():
            for run in settings:
                seconds, answer = timed(run)
                loss = self.loss(answer)
                if loss < our_loss - slack:
                    raise AssertionError(f"{self.task}: {name} has {loss!r}, weighup {our_loss!r}")
                nearest[f"{name} (worse answer)"] = seconds, None, run
                if loss <= our_loss + slack:
                    entrants[name] = *best_threads(run), run
                    break
                if any(seconds > 3 * best for best, *_ in entrants.values()):
                    break  # its tighter settings would only be slower still
        name, (seconds, threads, peer) = min(
            (entrants or nearest).items(), key=lambda item: item[1][0]
        )
        rounds = max(self.least_rounds, min(21, int(2 / seconds)))
        calls = max(1, int(0.03 / seconds))
        pairs = [
            (timed(self.ours, calls)[0], timed(peer, calls, threads)[0]) for _ in range(rounds)
        ]
        ratio = statistics.median(theirs / ours for ours, theirs in pairs)
        ours, theirs = (duration(statistics.median(times)) for times in zip(*pairs, strict=True))
        verdict = "" if ratio >= self.target else ", missed"
        return [self.task, ours, name, theirs, f"{ratio:.2f}x", f"{self.target:.3g}x{verdict}"]


def timed(run, calls=1, threads=None):
    """The mean seconds of some calls in a row, and the last answer."""
    with threadpool_limits(threads) if threads else nullcontext():
        settle()
        start = time.perf_counter()
        for _ in range(calls):
            answer = run()
        return (time.perf_counter() - start) / calls, answer


def best_threads(run):
    """A peer's seconds and thread limit, of one and none. On few cores one is often quicker."""
    tries = [(timed(run, 1, threads)[0], threads) for threads in (1, None)]
    if tries[0][0] < 0.3:
        calls = max(1, int(0.02 / tries[0][0]))
        tries = [(timed(run, calls, threads)[0], threads) for threads in (1, None) * 3]
    return min(tries, key=lambda each: each[0])


def settle():
    """Wait until the last runner's idle threads have stopped spinning."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.004)
        if time.process_time() - before < 0.001:
            return


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"
