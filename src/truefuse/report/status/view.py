"""What the status page says of a running `watch`: its sensors, their faults, events and notes."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np

from truefuse.common.text import counted, some
from truefuse.diagnosis.findings import VERDICTS
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.alerts.event_log import Entry
from truefuse.fleet.alerts.events import Event
from truefuse.fleet.owner.notes import EVERY_NODE, Note
from truefuse.fleet.watch.process import Watcher
from truefuse.fleet.watch.quantities import digest
from truefuse.fleet.watch.sensor_states import SensorState, SensorStates
from truefuse.readings.clock import Clock
from truefuse.report.check.sketches import Sketch, sketch_of
from truefuse.report.check.words import OutageRow, outage_sentence
from truefuse.report.status.traces import SensorTrace, Traces

_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


class SensorRow(NamedTuple):
    node: str
    label: str  # of its quantity, if that is one of several
    quantity: str
    group: str
    verdict: str
    kind: str
    since: float | None
    mark: str  # `known` or `maintenance`
    reading: str
    expected: str

    @property
    def name(self) -> str:
        return sensor_title(self.node, self.label)

    @property
    def link(self) -> str:
        return sensor_link(self.node, self.label)


class EventRow(NamedTuple):
    time: str
    name: str
    link: str
    opened: bool
    known: bool
    words: str


class StatusView:
    """`take_round` runs in the watcher's loop, and all else on the server's thread."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher, self.states = watcher, SensorStates(watcher.site)
        self.clock = Clock(True, watcher.site.zone)
        self._followed = {own.tracker.label: own.asked for own in watcher.site.quantities}
        self._traces = {label: Traces(own.angle) for label, own in self._followed.items()}

    @property
    def traces(self) -> dict[str, Traces]:
        """By a key that says what each one measures."""
        return {digest([n, self._followed[n].subject]): own for n, own in self._traces.items()}

    @property
    def has_several_quantities(self) -> bool:
        return len(self._followed) > 1

    def take_round(self, when: float | None, _: list[Event]) -> None:
        if when is not None:
            expected = self.states.take_round(when)
            for own in self.watcher.site.trackers:
                traces = self._traces[own.label]
                traces.add(when, own.roster.names, own.readings, expected[own.label])

    def time(self, seconds: float) -> str:
        """Cut to the second, as in messages."""
        return self.clock.short(math.floor(seconds))

    def last_reading(self) -> str:
        if (came := self.watcher.last_reading_at) is None:
            return "No reading has come since watch started."
        ago = length(time.time() - came)
        return f"The fleet's last reading came {ago} ago, at {self.time(came)}."

    def outages(self) -> list[tuple[str, bool]]:
        """Each in words, and whether it is known. Those of one kind are told together."""
        by_kind, told = defaultdict(list), []
        for alert in self.watcher.site.alerts:
            if alert.node == EVERY_NODE:
                by_kind[alert.kind].append(alert)
        for kind, own in by_kind.items():
            since = self.time(max(_seconds(alert.since) for alert in own))
            which = some((alert.quantity for alert in own), 3) * (len(own) < len(self._followed))
            words = outage_sentence(OutageRow(kind, since, "ongoing", which))
            told.append((words, all(alert.known for alert in own)))
        return told

    def sensors(self, notes: Sequence[Note]) -> list[SensorRow]:
        """The most serious and the newest faults first; the known ones last."""
        states, rows = self.states.current(notes), []
        for label, asked in self._followed.items():
            own = [state for state in states if state.label == label]
            groups = asked.knowledge.group_names([state.node for state in own])
            rows += [_row(*pair, asked.name) for pair in zip(own, groups, strict=True)]
        return sorted(rows, key=_seriousness)

    def headline(self, rows: Sequence[SensorRow]) -> str:
        faulty, suspects, unknown = (
            [row.name + " (known)" * (row.mark == "known") for row in rows if row.verdict == own]
            for own in VERDICTS[:3]
        )
        if outages := self.outages():
            return outages[0][0]
        if faulty:
            verb = "are" if faulty[1:] else "is"
            words = f"{len(faulty):,} of {counted(len(rows), 'sensor')} {verb} faulty"
            words += f": {some(faulty, 3)}"
        elif not self.watcher.line:
            return "Waiting for readings."
        elif self.watcher.line["learning"]:
            rounds = DEFAULTS.learning_rounds
            return f"Still learning how the sensors read, which takes about {rounds} rounds."
        elif len(unknown) == len(rows):
            return "No sensor can be judged."
        else:
            words = "No sensor is surely faulty" if suspects else "No sensor is faulty"
        if suspects:
            words += f"; {len(suspects):,} {'are' if suspects[1:] else 'is'} suspect"
        return words + f"; {len(unknown):,} cannot be judged" * bool(unknown) + "."

    def plots(self, row: SensorRow, most: int | None = None) -> list[tuple[str, Sketch]]:
        """Each with the length of time that it spans, the shortest first."""
        traces = [own for own in self._traces[row.label].of(row.node) if len(own.times) > 1]
        return [(length(np.ptp(own.times)), self._sketch(row, own)) for own in traces[:most]]

    def _sketch(self, row: SensorRow, trace: SensorTrace) -> Sketch:
        times, readings, expected, stride = trace
        angle, ends = self._followed[row.label].angle, times[[0, -1]]
        residuals = Fleet(readings[None], None, angle).less(readings, expected)
        shaded = None if row.since is None else np.clip([row.since, math.inf], *ends)
        points = times, readings, expected, residuals
        return sketch_of(self.clock, points, ends, shaded, 1 if angle else stride)

    def events(self, entries: Sequence[Entry]) -> list[EventRow]:
        return [self._event(entry.event, entry.detail) for entry in entries]

    def _event(self, event: Event, detail: str) -> EventRow:
        opened, since, when = event.event == "opened", _seconds(event.since), _seconds(event.time)
        if opened:
            words = f"{event.kind} since {self.time(since)}"
        else:
            words = f"no longer {event.kind}, after {length(when - since)}"
        whole = event.node == EVERY_NODE
        return EventRow(
            self.time(when),
            sensor_title("the whole fleet" if whole else event.node, event.quantity),
            "" if whole else sensor_link(event.node, event.quantity),
            opened,
            event.known,
            words + f": {detail}" * bool(detail),
        )


def _row(state: SensorState, named_group: str | None, quantity: str) -> SensorRow:
    finding, label = state.finding, state.label
    group = named_group or (f"group {state.group + 1}" if state.group >= 0 else "in no group yet")
    return SensorRow(
        state.node,
        label,
        quantity,
        f"{label}: {group}" if label else group,
        state.verdict,
        finding.kind if finding else "",
        _seconds(finding.since) if finding else None,
        "known" if finding and finding.known else "maintenance" * state.in_maintenance,
        *_numbers(state.reading, state.expected),
    )


def by_group(rows: Sequence[SensorRow]) -> list[tuple[str, list[SensorRow]]]:
    """Each sensor keeps its place whatever its verdict, so that no link moves as it is pressed."""
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: _natural(row.node)):
        groups[row.group].append(row)
    return sorted(groups.items(), key=lambda group: _natural(group[0]))


def sensor_title(node: str, label: str) -> str:
    return node + f" · {label}" * bool(label)


def sensor_link(node: str, label: str) -> str:
    return "sensor?" + urlencode({"node": node} | ({"quantity": label} if label else {}))


def length(seconds: float) -> str:
    """
    >>> length(1.2), length(100), length(7300)
    ('1 second', '100 seconds', '2 hours')
    """
    unit = next((unit for unit, size in _UNITS.items() if seconds >= 2 * size), "second")
    return counted(max(round(seconds / _UNITS[unit]), 0), unit)


def _seriousness(row: SensorRow) -> tuple[bool, int, float, str]:
    return row.mark == "known", VERDICTS.index(row.verdict), -(row.since or 0), row.node


def _natural(name: str) -> str:
    """So that F2 comes before F10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())


def _seconds(iso: str) -> float:
    return datetime.fromisoformat(iso).timestamp()


def _numbers(reading: float | None, expected: float | None) -> tuple[str, str]:
    """The expected one has about as many digits as the reading.

    >>> _numbers(-18.16, -18.11734), _numbers(101300, 101318.27)
    (('-18.16', '-18.12'), ('101300', '101318'))
    """
    read = "" if reading is None else f"{reading:.7g}"
    digits = max(len(re.sub(r"e.*|\D", "", read).lstrip("0")), 3)
    return read, "" if expected is None else f"{float(f'{expected:.{digits}g}'):.7g}"
