"""Alerts on real fleets and made-up homes.

Every ninth case of [the real fleets](#false-alarms-and-detections-on-real-fleets), cut into 6
parts, is replayed round by round, as `watch` would see it. The homes are simulated.
"""

from itertools import islice

import numpy as np

from benchmarks import slices
from benchmarks.fleets import home
from benchmarks.slices import Case
from benchmarks.table import Row
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.online.alerts import WHOLE_FLEET, Alert
from truefuse.diagnosis.online.monitor import Monitor
from truefuse.diagnosis.whole import diagnose


def measure() -> list[Row]:
    return [_agreement(), _homes()]


def _faulty(fleet: Fleet) -> set[int]:
    return {n for n, own in enumerate(diagnose(fleet).verdicts) if own.verdict == "faulty"}


def played(fleet: Fleet) -> tuple[Monitor, list[tuple[int, Alert]]]:
    """The monitor at the end, and each alert with the round in which it opened."""
    monitor, opened = Monitor(len(fleet.readings)), []
    for round, (time, readings) in enumerate(zip(fleet.clock, fleet.readings.T, strict=True)):
        opened += [(round, alert) for alert in monitor.update(time, readings).opened]
    return monitor, opened


def _stream_agrees(case: Case) -> bool:
    return set(played(case.fleet)[0].alerts) - {WHOLE_FLEET} == _faulty(case.fleet)


def _agreement() -> Row:
    same = slices.on_all_cores(_stream_agrees, islice(slices.cases(), 0, None, 9))
    case = "The alerts at the end of a stream are the `faulty` nodes of its log"
    return Row(case, f"in {sum(same)} of {len(same)}", "95%", np.mean(same) >= 0.95)


def _home(seed: int) -> tuple[bool, bool]:
    """Whether no alert is false, and whether the thaw has one."""
    readings, seconds, thaw = home(seed)
    opened = played(Fleet(readings, times=seconds, dated=True))[1]
    right = [alert.node == len(readings) - 1 and round >= thaw for round, alert in opened]
    return all(right), any(right)


def _homes(count: int = 30) -> Row:
    quiet, thawed = np.sum(slices.on_all_cores(_home, range(1000, 1000 + count)), axis=0)
    return Row(
        "Made-up homes as streams: five rooms, a garden, a fridge, and a freezer that thaws",
        f"no false alert in {quiet} of {count}; the thaw in {thawed}",
        "all",
        quiet == thawed == count,
    )
