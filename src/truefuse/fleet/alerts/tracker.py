"""Feeds `diagnosis` one round at a time, and tells everyone what it finds."""

import math
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence, Set
from time import time as now
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

import msgspec
import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.notices import Notices
from truefuse.diagnosis.findings import KINDS
from truefuse.diagnosis.online.alerts import Alert, OpenFindings, unexplained
from truefuse.diagnosis.online.monitor import Monitor
from truefuse.diagnosis.owner import NOTHING_KNOWN, WHOLE_FLEET, Owner
from truefuse.diagnosis.verdicts import family
from truefuse.fleet.alerts.event_log import Entry
from truefuse.fleet.alerts.events import Event, OpenAlert, iso_time
from truefuse.fleet.alerts.evidence import (
    DROPPED,
    EITHER_SIDE,
    NO_BROKER,
    NOTED,
    REPLACED,
    of_reading,
)
from truefuse.fleet.alerts.history import History
from truefuse.fleet.alerts.state import AlertStore, Roster
from truefuse.fleet.owner.notes import EVERY_NODE, OpenFault
from truefuse.readings.streams.channels import channel

if TYPE_CHECKING:
    from truefuse.readings.streams.broker import Broker


class Outputs(NamedTuple):
    notices: Notices
    broker: "Broker | None" = None
    history: History | None = None
    store: AlertStore | None = None
    # The open alerts of every quantity that shares the broker.
    listed: dict[str, list[OpenAlert]] | None = None


class AlertTracker:
    """Its readings, findings and counts are replaced, never changed, so any thread may read them.

    It resumes from the store's file if that has the same subject, and else starts from `fresh`.
    `label` names its quantity, if it is one of several. `known` gives the nodes whose faults the
    owner knows of, at some time.
    """

    def __init__(
        self,
        fresh: tuple[Monitor, Roster],
        follows: Callable[[str], bool],
        outputs: Outputs,
        label: str = "",
        known: Callable[["AlertTracker", float], set[str]] = lambda *_: set(),
    ) -> None:
        self._notices, self.broker, self._history, self._store, listed = outputs
        self.label, self._find_known, self._known = label, known, set[str]()
        self._listed = {} if listed is None else listed
        saved = self._store and self._store.load(fresh[1].subject)
        self.monitor, self.roster = saved or fresh
        self.readings: dict[str, float] = {}
        self.expected: dict[str, float] = {}
        self.consensus: float | None = None
        self.nearing: list[str] = []  # a limit; looked for only while there is an alert
        self.opened = Counter(dict.fromkeys(KINDS, 0))
        self._owner, self._resumed_at = NOTHING_KNOWN, self.roster.time
        self._flagged: set[str] = set()
        self._reviewed: OpenFindings | None = None
        self._places = {name: place for place, name in enumerate(self.roster.names)}
        for alert in self._open_alerts():
            if alert.node != EVERY_NODE and not follows(alert.node):
                self._announce("closed", alert, now(), DROPPED)
                self.roster.silent.pop(alert.node, None)
        self.roster.retired = {name for name in self._places if not follows(name)}
        if self.monitor.time is not None:
            self._known = known(self, self.monitor.time)
        self._list_alerts()
        self._list_suspects()
        for still in self.alerts:
            self._notices.tell(f"still open: {self._about(still)} since {still.since}")

    @property
    def sensors(self) -> list[str]:
        return [name for name in list(self.roster.names) if name not in self.roster.retired]

    def enrol(self, names: Iterable[str]) -> None:
        if new := [name for name in names if name not in self._places]:
            self.monitor.add_nodes(len(new))
            self.roster.names += new
            self._places = {name: place for place, name in enumerate(self.roster.names)}

    def follows(self, name: str) -> bool:
        return name in self._places

    def remove(self, gone: Set[str], time: float, why: str = DROPPED) -> list[Event]:
        """Forget these sensors, and close their alerts."""
        if not gone:
            return []
        events = [
            self._announce("closed", own, time, why) for own in self.alerts if own.node in gone
        ]
        kept = [name for name in self.roster.names if name not in gone]
        self.monitor.keep_nodes(np.array([self._places[name] for name in kept], dtype=np.int64))
        self.roster.names, self.roster.retired = kept, self.roster.retired - gone
        self._places = {name: place for place, name in enumerate(kept)}
        self._list_alerts()
        self._list_suspects()
        return events

    def take_knowledge(self, owner: Owner) -> None:
        """It counts from the next round, as do any new notes."""
        self.monitor.take_knowledge(owner)
        self._owner, self._reviewed = owner, None

    def faults(self, quantity: str) -> list[OpenFault]:
        """Those of its alerts and its suspects."""
        findings, names = self.monitor.findings, [*self.roster.names, EVERY_NODE]
        found = findings.suspects | findings.alerts
        if (since := self.roster.silent.get(EVERY_NODE)) is not None:
            found[WHOLE_FLEET] = Alert(WHOLE_FLEET, "silent", since)
        return [
            OpenFault(quantity, names[node], kind, since, size if size < math.inf else None)
            for node, kind, since, size in found.values()
        ]

    def observe(
        self,
        time: float,
        readings: Mapping[str, float],
        excused: Container[str],
        predicted: Mapping[str, float] | None = None,
        inputs: Callable[[str], Sequence[object]] = lambda _: [],
        judged: bool = True,
    ) -> list[Event]:
        """Take a round of enrolled sensors, and return the openings and closings that it brought.

        The `excused` are not called silent. With a formula, `predicted` is its value for each
        sensor, and `inputs` go into the history. A round that is not `judged` is only kept.
        """
        names, retired = self.roster.names, self.roster.retired
        self.roster.round += 1
        learning = self.monitor.learning
        step = self.monitor.update(
            time,
            self._in_order(readings if judged else {}),
            None if predicted is None else self._in_order(predicted),
            np.array([name in excused or name in retired or not judged for name in names], bool),
        )
        if learning and not self.monitor.learning:
            which = f"{self.label}: " * bool(self.label)
            self._notices.tell(f"{which}enough rounds are learnt; alerts are on")
            if predicted is None and len(self.sensors) < 3:
                text = "with under three sensors, only failures and sudden jumps raise alerts"
                self._notices.warn("few", text)
        self.readings = _finite(readings.items())
        self.expected = _finite(zip(names, step.expected.tolist(), strict=True))
        self.consensus = step.consensus if math.isfinite(step.consensus) else None
        self._flagged = {names[place] for place in np.flatnonzero(step.flagged)}
        nearing = self.monitor.nearing() if self.monitor.alerts else []
        self.nearing = [names[place] for place in nearing]
        is_new = self._reviewed is not self.monitor.findings
        events = self._report(step.opened, step.closed, time) if is_new else []
        if self._history:
            self._history.append(self._rows(time, inputs))
        self.keep()
        return events

    def _report(self, new: list[Alert], ended: list[Alert], time: float) -> list[Event]:
        """An alert that is no longer known is news, and opens again."""
        events = [
            self._announce("closed", alert, time, self._why_closed(own, time))
            for own in ended
            for alert in self._followed([own])
        ]
        before, self._known = self._known, self._find_known(self, time)
        opened = self._followed(new)
        lapsed = before - self._known - {alert.node for alert in opened}
        opened += [alert for alert in self._open_alerts() if alert.node in lapsed]
        events += [self._announce("opened", alert, time) for alert in opened]
        if self._open_alerts() != self.alerts:
            self._list_alerts()
        self._list_suspects()
        return events

    def _why_closed(self, alert: Alert, time: float) -> str:
        if alert.node in self.monitor.alerts:
            return REPLACED
        paused = self._owner.paused(self.monitor.nodes, np.array([time]))[:, 0]
        left = unexplained(OpenFindings({alert.node: alert}, {}, {}), self._owner, paused)
        return "" if left.alerts else NOTED

    def open_outage(self, since: float, time: float) -> list[Event]:
        """The whole fleet is silent by the wall clock. It may be said again, for new notes."""
        if EVERY_NODE in self.roster.silent or self._has_silent_rounds():
            return self._report([], [], time) if EVERY_NODE in self.roster.silent else []
        self.roster.silent[EVERY_NODE] = since
        self._known = self._find_known(self, time)
        self._list_alerts()
        return [self._announce("opened", self.alerts[-1], time)]

    def close_outage(self, time: float, why: str = "") -> list[Event]:
        if EVERY_NODE not in self.roster.silent or (self._has_silent_rounds() and not why):
            return []
        event = self._announce("closed", self._open_alerts()[-1], time, why)
        del self.roster.silent[EVERY_NODE]
        self._known = self._find_known(self, time)
        self._list_alerts()
        return [event]

    def _has_silent_rounds(self) -> bool:
        """Rounds of nulls show the monitor the same outage. Whichever came first is the alert."""
        outage = self.monitor.alerts.get(WHOLE_FLEET)
        return outage is not None and outage.kind == "silent"

    def set_silent(self, time: float, silent: Set[str]) -> None:
        """Of the sensors whose readings are not seen, these are silent now."""
        since = self.roster.silent
        if silent == since.keys():
            return
        for name in sorted(since.keys() - silent):
            self._announce("closed", OpenAlert(name, "silent", iso_time(since.pop(name))), time)
        for name in sorted(silent - since.keys()):
            since[name] = time
            self._announce("opened", OpenAlert(name, "silent", iso_time(time)), time)
        self._list_alerts()

    def best_value(self, name: str) -> float | None:
        """What to use for a sensor: its reading, unless that is missing or flagged."""
        sound = name in self.readings and name not in self._flagged
        return self.readings[name] if sound else self.expected.get(name)

    def publish(self, line: bytes, **numbers: float | None) -> None:
        """A round's line, and bare numbers for what cannot take JSON apart."""
        if self.broker:
            self.broker.send("round", line)
            for leaf, number in numbers.items():
                if number is not None:
                    self.broker.send(leaf, msgspec.json.encode(number))

    def keep(self, at_once: bool = False) -> None:
        if self._store:
            if at_once:
                self._store.save_soon()
            self._store.save_if_due(self.monitor, self.roster)

    def close(self) -> None:
        if self._store and (self.roster.round or self.roster.unlogged):
            self._store.close(self.monitor, self.roster)

    def _in_order(self, values: Mapping[str, float]) -> Floats:
        return np.array([values.get(name, math.nan) for name in self.roster.names], dtype=float)

    def _followed(self, alerts: Iterable[Alert]) -> list[OpenAlert]:
        names = [*self.roster.names, EVERY_NODE]
        named = (
            OpenAlert(names[node], kind, iso_time(since), self.label, names[node] in self._known)
            for node, kind, since, _ in alerts
            if (node, kind) != (WHOLE_FLEET, "silent") or EVERY_NODE not in self.roster.silent
        )
        return [alert for alert in named if alert.node not in self.roster.retired]

    def _open_alerts(self) -> list[OpenAlert]:
        told = [
            OpenAlert(name, "silent", iso_time(since), self.label, name in self._known)
            for name, since in self.roster.silent.items()
        ]
        return self._followed(self.monitor.alerts.values()) + told

    def _list_alerts(self) -> None:
        self._listed[self.label] = self.alerts = self._open_alerts()
        if self.broker:
            every = [alert for own in self._listed.values() for alert in own]
            self.broker.retain("alerts", msgspec.json.encode(every))

    def _list_suspects(self) -> None:
        self._reviewed = self.monitor.findings
        self.suspects = self._followed(self.monitor.findings.suspects.values())

    def _about(self, alert: OpenAlert) -> str:
        return f"{channel(alert.node, self.label)}: {alert.kind}" + " (known)" * alert.known

    def _announce(self, what: str, alert: OpenAlert, time: float, why: str = "") -> Event:
        name, since, when = alert.node, alert.since, iso_time(time)
        reading, expected = self.readings.get(name), self.expected.get(name)
        # What is expected comes from the majority, so it says nothing if they may be wrong.
        is_split = self._places.get(name) in self.monitor.split and family(alert.kind) == "wrong"
        trusted, doubt = (None, [EITHER_SIDE]) if is_split else (expected, [])
        if what == "opened":
            self.opened = self.opened.copy()
            self.opened[alert.kind] += 1
            numbers = [("reads", reading), ("expected", trusted)]
            details = [f"{word} {n:.6g}" for word, n in numbers if n is not None] + doubt
            self._notices.tell("; ".join([f"alert: {self._about(alert)} since {since}", *details]))
        else:
            reason = f", as {why}" * (why not in ("", REPLACED))
            self._notices.tell(f"closed: {self._about(alert)} from {since} to {when}{reason}")
        event = Event(
            what, when, name, alert.kind, since, reading, expected, self.label, alert.known
        )
        if self.broker:
            self.broker.deliver("event", msgspec.json.encode(event))
        if self._store:
            if what == "opened" and name != EVERY_NODE:
                words = of_reading(alert.kind, reading, trusted, self._owner.limits)
                why = "; ".join(filter(None, [words, *doubt]))
            elif what == "opened" and self.broker and not self.broker.connected:
                why = NO_BROKER
            self._store.record(Entry(event, uuid4().hex, now(), why), self.roster)
        return event

    def _rows(self, time: float, inputs: Callable[[str], Sequence[object]]) -> Iterator[list[Any]]:
        when, kinds = iso_time(time), {alert.node: alert.kind for alert in self.alerts}
        # After a crash, records with times of their own are judged again from the saved state.
        again = self.roster.time is not None and time > (self._resumed_at or -math.inf)
        for name in self.roster.names:
            if again and self._history and self._history.has(time, channel(name, self.label)):
                continue
            if name in self.readings or name in kinds:
                expected = self.expected.get(name)
                rounded = None if expected is None else float(f"{expected:.9g}")
                found = [self.readings.get(name), rounded, kinds.get(name)]
                yield [when, channel(name, self.label), *found, *inputs(name)]


def _finite(values: Iterable[tuple[str, float]]) -> dict[str, float]:
    return {name: value for name, value in values if math.isfinite(value)}
