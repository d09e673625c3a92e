"""What the status page says of a running `watch`: its sensors, their faults, events and notes."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np

from truefuse.common.text import counted, some
from truefuse.diagnosis.findings import VERDICTS
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.baseline import Baseline
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.alerts.event_log import Entry
from truefuse.fleet.alerts.events import Event, OpenAlert
from truefuse.fleet.owner.notes import EVERY_NODE, Note
from truefuse.fleet.watch.process import Watcher
from truefuse.readings.clock import Clock
from truefuse.report.check.sketches import Sketch, sketch_of
from truefuse.report.check.words import OutageRow, outage_sentence
from truefuse.report.status.traces import POINTS, SensorTrace, Traces

_STALLED_SECONDS = 30  # with no round or turn of the loop; far longer than any review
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


class _LastRound(NamedTuple):
    names: list[str]
    baseline: Baseline | None
    latest: dict[str, tuple[float, float | None]]  # each sensor's last reading, and the expected


class StatusView:
    """`take_round` runs in the watcher's loop, and all else on the server's thread."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self.clock = Clock(True, watcher.site.zone)
        self._trackers = {own.label: own for own in watcher.site.trackers}
        self._followed = {own.tracker.label: own.asked for own in watcher.site.quantities}
        self._traces = {label: Traces(own.angle) for label, own in self._followed.items()}
        self._last = {
            label: _LastRound(list(own.roster.names), own.monitor.baseline, {})
            for label, own in self._trackers.items()
        }
        self._turned = watcher.turns, time.monotonic()
        for label in self._trackers:
            self._recall(label)
        self._judged = watcher.site.trackers[0].monitor.time or time.time(), time.monotonic()

    def _recall(self, label: str) -> None:
        """A saved state has the latest readings, though not what was expected of them."""
        state, names = self._trackers[label].monitor.state(), self._last[label].names
        rounds = zip(state["times"][-POINTS:], state["record"][:, 0, -POINTS:].T, strict=True)
        for when, readings in rounds:
            self._traces[label].add(when, names, dict(zip(names, readings, strict=True)), {})

    def take_round(self, when: float | None, _: list[Event]) -> None:
        if when is None:
            return
        self._judged = when, time.monotonic()
        for label, own in self._trackers.items():
            names, before = list(own.roster.names), self._last[label].latest
            self._traces[label].add(when, names, own.readings, own.expected)
            latest = {name: before[name] for name in names if name in before}
            latest |= {n: (value, own.expected.get(n)) for n, value in own.readings.items()}
            self._last[label] = _LastRound(names, own.monitor.baseline, latest)

    @property
    def now(self) -> float:
        """By the readings' clock, which is that of the notes."""
        when, at = self._judged
        return when + time.monotonic() - at

    def time(self, seconds: float) -> str:
        return self.clock.short(round(seconds))

    def is_under_way(self, note: Note) -> bool:
        """Whether it is a maintenance that has begun and not ended."""
        return note.kind == "maintenance" and (note.start or 0) <= self.now < (note.end or math.inf)

    def is_stalled(self) -> bool:
        """Whether the loop has hung, as far as the page's requests show."""
        if self._turned[0] != self.watcher.turns:
            self._turned = self.watcher.turns, time.monotonic()
        return time.monotonic() - max(self._turned[1], self._judged[1]) > _STALLED_SECONDS

    def last_reading(self) -> str:
        if (came := self.watcher.last_reading_at) is None:
            return "No reading has come since watch started."
        return f"The last reading came {length(time.time() - came)} ago, at {self.time(came)}."

    def outages(self) -> list[tuple[str, bool]]:
        """Each in words, and whether it is known. Those of one kind are told together."""
        by_kind, told = defaultdict(list), []
        for alert in self.watcher.site.alerts:
            if alert.node == EVERY_NODE:
                by_kind[alert.kind].append(alert)
        for kind, own in by_kind.items():
            since = self.time(max(_seconds(alert.since) for alert in own))
            which = some((alert.quantity for alert in own), 3) * (len(own) < len(self._trackers))
            words = outage_sentence(OutageRow(kind, since, "ongoing", which))
            told.append((words, all(alert.known for alert in own)))
        return told

    def sensors(self, notes: Sequence[Note]) -> list[SensorRow]:
        """The most serious and the newest faults first; the known ones last."""
        alerts = self.watcher.site.alerts
        pauses = {(note.node, note.quantity) for note in notes if self.is_under_way(note)}
        rows = [row for label in self._trackers for row in self._rows(label, alerts, pauses)]
        return sorted(rows, key=_seriousness)

    def _rows(
        self, label: str, alerts: list[OpenAlert], pauses: set[tuple[str, str | None]]
    ) -> list[SensorRow]:
        tracker, asked, rows = self._trackers[label], self._followed[label], []
        names, baseline, latest = self._last[label]
        found = {own.node: ("suspect", own) for own in tracker.suspects}
        found |= {own.node: ("faulty", own) for own in alerts if own.quantity == label}
        outage = any(own.node == EVERY_NODE and own.quantity in (label, "") for own in alerts)
        learnt = baseline.groups.tolist() if baseline else [-1] * len(names)
        sizes, by_formula = Counter(learnt), asked.past and asked.past.prediction
        for name, number, given in zip(
            names, learnt, asked.knowledge.group_names(names), strict=True
        ):
            if name in tracker.roster.retired:
                continue
            paused = any((n, q) in pauses for n in (name, EVERY_NODE) for q in (None, asked.name))
            compared = number >= 0 and (sizes[number] > 1 or by_formula)
            judged = (compared or asked.knowledge.limits) and name in latest
            judged = judged and not (outage or paused)
            verdict, alert = found.get(name, ("ok" if judged else "unknown", None))
            silent = outage or (alert and alert.kind == "silent")
            reading, expected = (None, None) if silent else latest.get(name, (None, None))
            group = given or (f"group {number + 1}" if number >= 0 else "in no group yet")
            rows.append(
                SensorRow(
                    name,
                    label,
                    asked.name,
                    f"{label}: {group}" if label else group,
                    verdict,
                    alert.kind if alert else "",
                    _seconds(alert.since) if alert else None,
                    "known" if alert and alert.known else "maintenance" * paused,
                    *_numbers(reading, expected),
                )
            )
        return rows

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
            return f"Still learning: alerts begin after about {DEFAULTS.learning_rounds} rounds."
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


def by_group(rows: Sequence[SensorRow]) -> list[tuple[str, list[SensorRow]]]:
    """Each sensor keeps its place whatever its verdict, so that nothing moves under a finger."""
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
