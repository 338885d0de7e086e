"""The aggregates of a table of any size, partition by partition.

Each piece's rows are dealt to partitions by their key. A partition then has every row of its keys,
so it is described by itself, on a thread or a cluster's worker. Last, each piece collects its
cases' features from all the partitions. A row travels as a *record*: its key's code, its time, and
its quantities.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from weighup.history import aggregates
from weighup.history.aggregates import accumulate, describe, first_place
from weighup.history.recipe import UNPLACED, Aggregation
from weighup.history.spool import Spilled, Spool
from weighup.history.times import Delay
from weighup.numerics.hashing import row_hashes
from weighup.numerics.jit import jit, jit_exact
from weighup.numerics.threads import in_parallel, thread_count

#: A record's places. The key's code is a whole number, held in a float's bits.
KEY, TIME, FIRST_VALUE = 0, 1, 2

_SCRAMBLE = 0x2545F4914F6CDD1D


@dataclass(frozen=True, eq=False)
class Dealt:
    """A piece's records, partition after partition. `ends` has where each begins, and the end.

    `places` has each row's record, or −1 if it has no key or no time.
    """

    records: np.ndarray | Spilled
    ends: np.ndarray
    places: np.ndarray | Spilled

    @classmethod
    def of(cls, codes: np.ndarray, times: np.ndarray, values: np.ndarray, count: int) -> "Dealt":
        """`values` has shape (quantities, rows). A row whose time is NaN is left out."""
        records = np.empty((len(codes), FIRST_VALUE + len(values)))
        ends = np.zeros(count + 2, np.int64)
        places = np.empty(len(codes), np.int32)
        # One type of array, read-only or not, so that the kernel is compiled once.
        codes, times = (
            np.require(codes, requirements=["C", "W"]),
            np.require(times, requirements=["C", "W"]),
        )
        _deal(codes, times, values, records, records.view(np.int64), ends, places)
        return cls(records[: ends[count]], ends[: count + 1], places)

    def kept_in(self, spool: Spool, is_of_cases: bool) -> "Dealt":
        places = spool.keep(self.places[:]) if is_of_cases else np.empty(0, np.int32)
        return Dealt(spool.keep(self.records[:]), self.ends, places)

    def part(self, partition: int) -> np.ndarray:
        return self.records[self.ends[partition] : self.ends[partition + 1]]


@dataclass(frozen=True, eq=False)
class Described:
    """The features of all the cases, by partition. `matched` cases had a key of the other rows."""

    cases: list[Dealt]
    features: list[np.ndarray | Spilled]
    #: Where each piece's cases begin within each partition: (pieces + 1, partitions).
    starts: np.ndarray
    matched: int

    def of_piece(self, number: int) -> np.ndarray:
        """Shape (features, rows)."""
        bounds = zip(self.features, self.starts[number], self.starts[number + 1], strict=True)
        gathered = np.concatenate([features[start:stop] for features, start, stop in bounds])
        places = self.cases[number].places[:]
        columns = np.empty((gathered.shape[1], len(places)), np.float32)
        _collect(gathered, places, columns)
        return columns


def partition_count(pieces: int) -> int:
    """A partition is then small enough for the processor's cache, unless the pieces are many."""
    return min(6 * pieces, 512)


def describe_all(
    aggregation: Aggregation,
    delay: Delay | None,
    rows: list[Dealt],
    cases: list[Dealt],
    cases_count: bool,
    spool: Spool,
    client: Any = None,
) -> Described:
    """Describe the `cases` by the other `rows` and, if the `cases_count`, by each other too."""
    partitions = range(len(cases[0].ends) - 1)
    sizes = np.array([np.diff(piece.ends) for piece in cases])
    starts = np.vstack([np.zeros(len(partitions), np.int64), sizes.cumsum(axis=0)])

    def work_of(partition: int) -> partial[tuple[np.ndarray, int]]:
        records = np.concatenate([piece.part(partition) for piece in (*rows, *cases)])
        first_case = len(records) - int(starts[-1, partition])
        return partial(_describe_partition, aggregation, delay, records, first_case, cases_count)

    def on_threads() -> Iterator[tuple[np.ndarray, int]]:
        step = 16 * thread_count()  # so that few results wait to be spooled
        for first in partitions[::step]:
            yield from in_parallel(lambda each: work_of(each)(), partitions[first : first + step])

    if client is None:
        results = on_threads()
    else:
        from weighup.data.cluster import run_on

        results = run_on(client, _call, map(work_of, partitions))
    features, matched = [], 0
    for own_features, own_matched in results:
        features.append(spool.keep(own_features))
        matched += own_matched
    return Described(cases, features, starts, matched)


def _call(work: partial[Any], number: int) -> Any:
    return work()


def _describe_partition(
    aggregation: Aggregation,
    delay: Delay | None,
    records: np.ndarray,
    first_case: int,
    cases_count: bool,
) -> tuple[np.ndarray, int]:
    """The features of the cases, whose records begin at `first_case`, and how many matched."""
    records = np.require(records, requirements=["C", "W"])
    counts = np.ones(len(records), bool)
    counts[first_case:] = cases_count
    if cases_count:
        counts[_merge_repeats(aggregation, records, first_case)] = False
    times = records[first_case:, TIME].copy()
    cutoffs = delay.cutoffs(times) if delay and aggregation.reads_outcomes else times

    order, ends = by_key_and_time(records)
    longest = int(np.diff(ends).max(initial=0))
    ledger = np.empty((longest, aggregates.line_width(len(aggregation.quantities))))
    windows, features, constants = (np.array(each) for each in aggregation.arguments)
    bounds = np.zeros(2 + len(windows), np.int64)
    out = np.empty((len(times), len(features)), np.float32)
    matched = _describe_keys(
        records, order, ends, counts, cutoffs, ledger, windows, features, constants, bounds, out
    )
    return out, matched


def _merge_repeats(aggregation: Aggregation, records: np.ndarray, first_case: int) -> np.ndarray:
    """The earlier rows that are also among the cases, and so must not count twice.

    Such a row has a case's key, time and inputs. If the case has no outcome, it gets the row's.
    Inputs are compared in single precision, in which one of the tables may have been stored.
    """
    times = records[:, TIME]
    earliest = times[first_case:].min(initial=np.inf)
    rows = np.flatnonzero(times[:first_case] >= earliest)
    if not len(rows):
        return rows
    is_outcome = np.array([each.is_outcome for each in aggregation.quantities], bool)
    inputs = FIRST_VALUE + np.flatnonzero(~is_outcome)

    def identities(chosen: np.ndarray) -> np.ndarray:
        """Copies are numbered, so that each stands for only one of the other table's."""
        codes = chosen.view(np.int64)[:, KEY]
        amounts = chosen[:, inputs].astype(np.float32).astype(float)
        hashes = row_hashes([*np.divmod(codes, 2**32), chosen[:, TIME], *amounts.T])
        order = np.argsort(hashes, kind="stable")
        copy = np.arange(len(order)) - np.searchsorted(hashes[order], hashes[order])
        hashes[order] += copy.astype(np.uint64)
        return hashes

    _, among_rows, among_cases = np.intersect1d(
        identities(records[rows]), identities(records[first_case:]), return_indices=True
    )
    repeated, cases = rows[among_rows], first_case + among_cases
    for place in FIRST_VALUE + np.flatnonzero(is_outcome):
        is_blank = np.isnan(records[cases, place])
        records[cases[is_blank], place] = records[repeated[is_blank], place]
    return repeated


def by_key_and_time(records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The records' order, key by key and then by time, and where each key begins in it."""
    times = records[:, TIME]
    is_in_order = bool((times[1:] >= times[:-1]).all())
    by_time = np.arange(len(records)) if is_in_order else np.argsort(times, kind="stable")
    slots = np.full(1 << (2 * len(records)).bit_length(), -1, np.int32)
    groups = np.empty(len(records), np.int32)
    codes, order = np.empty((2, len(records)), np.int64)
    ends = np.zeros(len(records) + 2, np.int64)
    count = _group(records.view(np.int64), by_time, slots, groups, codes, order, ends)
    return order, ends[: count + 1]


@jit_exact
def _scrambled(code: int) -> int:
    """31 bits that depend on all of a code's."""
    mixed = (code ^ (code >> 32)) * _SCRAMBLE
    return ((mixed ^ (mixed >> 29)) * _SCRAMBLE >> 33) & 0x7FFFFFFF


@jit
def _deal(
    codes: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
    records: np.ndarray,
    whole_numbers: np.ndarray,
    ends: np.ndarray,
    places: np.ndarray,
) -> None:
    """A counting sort. `whole_numbers` are the same memory as the `records`."""
    count = len(ends) - 2
    for row in range(len(codes)):
        places[row] = -1
        if np.isfinite(times[row]):
            places[row] = (_scrambled(codes[row]) * count) >> 31
            ends[places[row] + 2] += 1
    for partition in range(count):
        ends[partition + 2] += ends[partition + 1]
    for row in range(len(codes)):
        if places[row] < 0:
            continue
        place = ends[places[row] + 1]
        ends[places[row] + 1] += 1
        places[row] = place
        whole_numbers[place, KEY] = codes[row]
        records[place, TIME] = times[row]
        for quantity in range(len(values)):
            records[place, FIRST_VALUE + quantity] = values[quantity, row]


@jit
def _group(
    whole_numbers: np.ndarray,
    by_time: np.ndarray,
    slots: np.ndarray,
    groups: np.ndarray,
    codes: np.ndarray,
    order: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Number the keys through a hash table, and sort by that number. Gives how many there are."""
    count, mask = 0, len(slots) - 1
    for row in range(len(groups)):
        code = whole_numbers[row, KEY]
        slot = _scrambled(code + 1) & mask  # unrelated to the bits that chose the partition
        while slots[slot] >= 0 and codes[slots[slot]] != code:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot] = count
            codes[count] = code
            count += 1
        groups[row] = slots[slot]
        ends[groups[row] + 2] += 1
    for group in range(count):
        ends[group + 2] += ends[group + 1]
    for row in by_time:
        order[ends[groups[row] + 1]] = row
        ends[groups[row] + 1] += 1
    return count


@jit_exact
def _describe_keys(
    records: np.ndarray,
    order: np.ndarray,
    ends: np.ndarray,
    counts: np.ndarray,
    cutoffs: np.ndarray,
    ledger: np.ndarray,
    windows: np.ndarray,
    features: np.ndarray,
    constants: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write each key's ledger, of the records that count, and describe its cases by it."""
    first_case = len(records) - len(out)
    matched = 0
    for key in range(len(ends) - 1):
        lines = cases = 0
        for row in order[ends[key] : ends[key + 1]]:
            cases += row >= first_case
            if counts[row]:
                ledger[lines, aggregates.TIME] = records[row, TIME]
                for quantity in range(records.shape[1] - FIRST_VALUE):
                    ledger[lines, first_place(quantity)] = records[row, FIRST_VALUE + quantity]
                lines += 1
        if not cases:
            continue
        if cases < ends[key + 1] - ends[key]:
            matched += cases
        accumulate(ledger, 0, lines)
        bounds[:] = 0
        for row in order[ends[key] : ends[key + 1]]:
            case = row - first_case
            if case >= 0:
                time, own = records[row, TIME], records[row, FIRST_VALUE:]
                cutoff = cutoffs[case]
                describe(
                    ledger,
                    lines,
                    time,
                    cutoff,
                    own,
                    windows,
                    features,
                    constants,
                    bounds,
                    out[case],
                )
    return matched


@jit
def _collect(gathered: np.ndarray, places: np.ndarray, columns: np.ndarray) -> None:
    for start in range(0, len(places), 256):  # few enough rows to stay in the cache
        for feature in range(len(columns)):
            for row in range(start, min(start + 256, len(places))):
                place = places[row]
                columns[feature, row] = gathered[place, feature] if place >= 0 else UNPLACED
