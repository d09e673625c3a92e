"""All that a `watch` follows: which sensor is of which quantity, and each round's findings."""

import math
import time
from collections.abc import Sequence
from typing import Any

import msgspec

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.events import Event, OpenAlert, iso_time
from truefuse.fleet.alerts.evidence import NOTED
from truefuse.fleet.owner.inventory import Inventory, Sensor
from truefuse.fleet.owner.knowledge import Knowledge
from truefuse.fleet.owner.notes import EVERY_NODE
from truefuse.fleet.watch.notes import LiveNotes, is_under_way
from truefuse.fleet.watch.quantities import QuantityWatch
from truefuse.readings.streams.channels import channel
from truefuse.readings.streams.payloads import MOST_TOPICS, excerpt
from truefuse.readings.streams.rounds import StreamRound

LONGEST_NAME = 256
ROUNDS_TO_NAME = 10  # that a sensor may go without its first value
_LIST_SECONDS = 30.0  # at most, between two savings of the list of sensors


class WatchedSite:
    """A sensor goes by its `channel` here."""

    def __init__(
        self, quantities: Sequence[QuantityWatch], notes: LiveNotes, notices: Notices
    ) -> None:
        self.quantities, self.notes, self._notices = quantities, notes, notices
        self.trackers = [quantity.tracker for quantity in quantities]
        self.roster = self.trackers[0].roster  # It counts the rounds for all.
        self._admitted = {
            channel(name, quantity.tracker.label): (quantity, name)
            for quantity in quantities
            for name in quantity.tracker.roster.names
        }
        self._valueless: dict[str, int] = {}
        self._lacks_room = False
        # Each quantity is saved apart, so after a crash some may have come further than others.
        self.judged_until = {q: t for q in quantities if (t := q.tracker.roster.time) is not None}
        self.zone = quantities[0].asked.selection.timezone or "UTC"
        self._listed: object = None
        self._listed_until = 0.0

    @property
    def alerts(self) -> list[OpenAlert]:
        return [alert for tracker in self.trackers for alert in tracker.alerts]

    @property
    def nearing(self) -> list[str]:
        """The sensors that are on their way out of their limits, while any has an alert."""
        return [channel(name, own.label) for own in self.trackers for name in own.nearing]

    @property
    def size(self) -> int:
        """How many sensors may report."""
        return len(self._admitted) - sum(len(own.roster.retired) for own in self.trackers)

    @property
    def _time(self) -> float | None:
        """Of the last round."""
        times = (tracker.monitor.time for tracker in self.trackers)
        return max((time for time in times if time is not None), default=None)

    def admit(self, values: dict[str, float], when: float) -> int:
        """Take out the values of retired and refused sensors. Returns the number of the latter."""
        refused = 0
        for name in [name for name in values if name not in self._admitted]:
            fitting = (q for q in self.quantities if name.endswith(channel("", q.tracker.label)))
            quantity = max(fitting, key=lambda own: len(own.tracker.label))
            sensor = name.removesuffix(channel("", quantity.tracker.label))
            if self.notes.is_retired(quantity.asked.name, sensor, when):
                del values[name]
            elif why := self._refusal(sensor):
                del values[name]
                refused += 1
                self._notices.warn(why, f"{excerpt(name, 60)!r} is refused: {why}", per_minute=1)
            else:
                self._admitted[name], self._valueless[name] = (quantity, sensor), self.roster.round
                if past := quantity.asked.past:
                    text = f"{name!r} is not in the baseline, which has such as"
                    text += f" {min(past.names)!r}; it joins the group that it is like"
                    self._notices.warn("stranger", text, per_minute=5)
        return refused

    def _refusal(self, sensor: str) -> str:
        if len(sensor) > LONGEST_NAME or not sensor.isprintable():
            return f"a name has at most {LONGEST_NAME} printable letters"
        is_full = len(self._admitted) >= MOST_TOPICS
        self._lacks_room |= is_full
        return f"one watch follows at most {MOST_TOPICS} sensors" * is_full

    def judge(self, gathered: StreamRound, own_clock: bool) -> tuple[list[Event], list[str]]:
        """The round's events, and the sensors that it has retired."""
        self.notes.refresh(self._time)
        readings: dict[QuantityWatch, dict[str, float]] = {own: {} for own in self.quantities}
        for name, value in gathered.values.items():
            if found := self._admitted.get(name):
                readings[found[0]][found[1]] = value
        self._name_the_valueless(gathered.values)
        events, gone = [], list[str]()
        for quantity, own in readings.items():
            if own_clock and gathered.last <= self.judged_until.get(quantity, -math.inf):
                continue
            self.judged_until.pop(quantity, None)
            quantity.tracker.roster.time = gathered.last if own_clock else None
            retired, found_now = quantity.judge(gathered, own, self._lacks_room)
            events += found_now
            gone += (channel(name, quantity.tracker.label) for name in retired)
        for name in gone:
            del self._admitted[name]
            self._valueless.pop(name, None)
        self._lacks_room = False
        for quantity in self.quantities[1:] and self.quantities:
            quantity.tracker.keep(at_once=bool(events))
        self.list_sensors()
        return events, gone

    def follow_silence(self, since: float | None, has_heard: bool) -> list[Event]:
        """`since` is when the whole fleet fell silent, if it is so. Both are by the wall clock."""
        now, events = time.time(), []
        for quantity, tracker in zip(self.quantities, self.trackers, strict=True):
            excused = since is not None and any(
                note.is_about(quantity.asked.name, EVERY_NODE) and is_under_way(note, now)
                for note in self.notes.notes
            )
            if since is not None and not excused:
                events += tracker.open_outage(since, now)
            elif excused or has_heard:
                events += tracker.close_outage(now, NOTED * excused)
        return events

    def _name_the_valueless(self, readings: dict[str, float]) -> None:
        for name, since in list(self._valueless.items()):
            if math.isfinite(readings.get(name, math.nan)):
                del self._valueless[name]
            elif self.roster.round - since >= ROUNDS_TO_NAME:
                del self._valueless[name]
                self._notices.warn("column", f"{name!r} has had no value yet")

    def publish(self, now: float) -> tuple[dict[str, Any], bytes]:
        """The round's line, and that as JSON."""
        trackers = self.trackers
        consensus = {own.label: own.consensus for own in trackers}
        line = {
            "round": self.roster.round,
            "time": iso_time(now),
            "consensus": consensus.get("", consensus),
            "sensors": sum(len(own.roster.names) - len(own.roster.retired) for own in trackers),
            "reporting": sum(len(own.readings) for own in trackers),
            "learning": any(own.monitor.learning for own in trackers if own.monitor.nodes),
            "expected": {
                channel(alert.node, own.label): own.expected.get(alert.node)
                for own in trackers
                for alert in own.alerts
            },
            "alerts": self.alerts,
            "suspects": [suspect for own in trackers for suspect in own.suspects],
        }
        encoded = msgspec.json.encode(line)
        trackers[0].publish(encoded, consensus=consensus.get(""))
        return line, encoded

    def require_matches(self) -> None:
        """Refuse a quantity, or a group's pattern, that no sensor so far has matched."""
        noted = [note.node for note in self.notes.notes]
        names: dict[tuple[str, str], list[str]] = {}
        for quantity in self.quantities:
            if self.quantities[1:] and not (quantity.tracker.roster.names or noted):
                raise TruefuseError(f"no record so far has held {quantity.asked.name!r}")
            own = set(quantity.tracker.roster.names)
            for group, patterns in quantity.asked.knowledge.groups.items():
                for pattern in patterns:
                    among = [pattern] if pattern in own else quantity.tracker.roster.names
                    names.setdefault((group, pattern), list(noted)).extend(among)
        for (group, pattern), among in names.items():
            Knowledge(groups={group: [pattern]}).require_matches(among)

    def keep(self) -> None:
        """Between rounds."""
        self.notes.refresh(self._time)
        for tracker in self.trackers:
            tracker.keep()
        self.list_sensors()

    def close(self) -> None:
        for tracker in self.trackers:
            tracker.close()
        self.list_sensors(wait=True)

    def list_sensors(self, wait: bool = False) -> None:
        """For `note`: when the sensors or their faults have changed, and else now and then."""
        if not (wait or self.notes.can_list):
            return
        shown = [(len(own.roster.names), own.alerts, own.suspects) for own in self.trackers]
        if wait or shown != self._listed or time.monotonic() > self._listed_until:
            self._listed, self._listed_until = shown, time.monotonic() + _LIST_SECONDS
            quantities, how = self.quantities, self.quantities[0].asked.selection
            seen = Inventory(
                dated=True,
                zone=self.zone,
                date_order=how.date_order,
                last=self._time,
                sensors=[Sensor(q.asked.name, n) for q in quantities for n in q.tracker.sensors],
                faults=[fault for quantity in quantities for fault in quantity.faults()],
            )
            self.notes.list_sensors(seen, wait)
