"""Rows of a log whose times cannot be right: they are moved where the log shows their true time,
and are otherwise skipped."""

from itertools import pairwise

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.text import counted
from truefuse.readings.clock import own_steps
from truefuse.readings.ledger import Cause
from truefuse.readings.screening import Screened
from truefuse.readings.streams.clocks import (
    CONFIRMATIONS,
    LONGEST_OUTAGE,
    SLACK,
    FleetClock,
    describe_error,
)

FAR_TIME = "a time far from the rest"
# The order of rows is followed one by one, which for more would take longer than reading them.
MOST_ORDERED_ROWS = 2_000_000
# Of a node's rows, those that must be in order. One that uploads its past in bursts has fewer.
LEAST_IN_ORDER = 0.9
LEAST_GAP_STEPS = 100  # a shorter gap is an ordinary pause, however short the log
STEP_SAMPLE = 200_000
MOST_NAMED = 5


def correct_clocks(log: Screened) -> None:
    if not log.clock.dated:
        return
    ledger = log.ledger
    rows = np.flatnonzero(ledger.reason == 0)
    in_use = rows if ledger.skipped else slice(None)
    nodes = np.asarray(ledger.nodes.codes[in_use])
    steps = own_steps(ledger.times[in_use][:STEP_SAMPLE], nodes[:STEP_SAMPLE])
    if not len(steps):
        return
    step = float(np.median(steps))
    if _is_in_order_of_arrival(ledger.times[in_use], nodes, step):
        _follow_order(log, rows, nodes)
    far_rows = _far_rows(ledger.times[in_use], nodes, step)
    if far_rows.any():
        _fill_own_gaps(log, rows, nodes, far_rows, step)
        _skip(log, rows[far_rows])


def _is_in_order_of_arrival(times: Floats, nodes: Ints, step: float) -> bool:
    """And yet not in order of time: the nodes take turns, and each one's own times rise."""
    if len(times) > MOST_ORDERED_ROWS or (np.diff(times) < -SLACK * step).sum() < CONFIRMATIONS:
        return False
    if 2 * np.count_nonzero(nodes[1:] != nodes[:-1]) < len(nodes):
        return False
    return bool((pd.Series(times).groupby(nodes).diff().dropna() >= 0).mean() >= LEAST_IN_ORDER)


def _follow_order(log: Screened, rows: Ints, nodes: Ints) -> None:
    """As `watch` would. A file may have been put together in other ways, so only a minority of
    the nodes is moved, and only if nearly all their rows find a place."""
    clock, stamps = FleetClock[int](), log.ledger.times[rows]
    times, wrong = np.full(len(rows), np.nan), set[str]()
    for at, (node, stamp) in enumerate(zip(nodes.tolist(), stamps.tolist(), strict=True)):
        for placed in clock.add(at, str(node), stamp):
            times[placed.item] = placed.time
            if placed.device in clock.errors:
                wrong.add(placed.device)
    for placed in clock.flush():
        times[placed.item] = placed.time
    if 2 * len(wrong) >= len(log.present):
        return
    for node in sorted(map(int, wrong)):
        off = np.flatnonzero((nodes == node) & (times != stamps))
        moved = off[np.isfinite(times[off])]
        if len(moved) >= LEAST_IN_ORDER * len(off):
            _move(log, rows[moved], times[moved], "by their order among the others")


def _far_rows(times: Floats, nodes: Ints, step: float) -> Bools:
    """The rows, beyond a gap longer than the log or than any outage, in which few nodes report."""
    low, high = np.quantile(times[:: len(times) // STEP_SAMPLE + 1], [0.05, 0.95])
    far = max(min(high - low, LONGEST_OUTAGE), LEAST_GAP_STEPS * step)
    in_order = bool((times[1:] >= times[:-1]).all())
    ordered = times if in_order else np.sort(pd.unique(times))
    if not len(starts := ordered[1:][np.diff(ordered) > far]):
        return np.zeros(len(times), dtype=bool)
    stretches = np.searchsorted(starts, times, "right")
    counts = pd.DataFrame({"stretch": stretches, "node": nodes}).value_counts()
    reporting = (counts >= CONFIRMATIONS).groupby("stretch").sum().sort_index().to_numpy()
    return np.asarray((2 * reporting < reporting.max())[stretches])


def _fill_own_gaps(log: Screened, rows: Ints, nodes: Ints, far_rows: Bools, step: float) -> None:
    """A node's far rows belong in a gap of its own that is just as long. Unmarks those moved."""
    times = log.ledger.times[rows]
    spans = pd.Series(times[~far_rows]).groupby(nodes[~far_rows]).agg(["min", "max"]).median()
    ends = [spans["min"] - step, spans["max"] + step]
    names, counts = np.unique(nodes[far_rows], return_counts=True)
    for node in names[counts >= CONFIRMATIONS]:
        off = np.flatnonzero((nodes == node) & far_rows)
        own = np.unique(np.append(times[(nodes == node) & ~far_rows], ends))
        length = np.ptp(times[off]) + 2 * step
        gaps = [start for start, stop in pairwise(own) if abs(stop - start - length) < step / 2]
        if len(gaps) == 1:
            moved = times[off] - times[off].min() + gaps[0] + step
            _move(log, rows[off], moved, "into the gap that they leave")
            far_rows[off] = False


def _move(log: Screened, rows: Ints, times: Floats, how: str) -> None:
    ledger = log.ledger
    error = float(np.median(ledger.times[rows] - times))
    ledger.times = ledger.times.copy()  # The time may also be an input of the formula.
    ledger.times[rows] = times
    log.notes.append(
        f"The clock of {ledger.nodes[rows[0]]} is {describe_error(error)} the others, from "
        f"{log.clock.short(times.min())} to {log.clock.short(times.max())}. "
        f"Its {counted(len(rows), 'row')} of that time are placed {how}."
    )


def _skip(log: Screened, rows: Ints) -> None:
    ledger = log.ledger
    if len(ledger.skip(FAR_TIME, rows, Cause.LOST)):
        names = ledger.nodes.categories[np.unique(ledger.nodes.codes[rows])]
        whose = ", ".join(names) if len(names) <= MOST_NAMED else f"{len(names):,} nodes"
        log.notes.append(
            f"Skipped for a time far from the rest: {counted(len(rows), 'row')} of {whose}, such "
            f"as {log.clock.short(ledger.times[rows[0]])} ({ledger.origin.place(rows[0])}). "
            "A clock may be wrong."
        )
