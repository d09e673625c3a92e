"""A problem sensor in Home Assistant for each sensor, by its MQTT discovery.

See https://www.home-assistant.io/integrations/mqtt/#mqtt-discovery and `binary_sensor.mqtt` there.
The payloads hold no template, so a name is only ever text.
"""

import hashlib
import re
from collections import deque
from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING

import msgspec

from truefuse.fleet.alerts.events import OpenAlert
from truefuse.fleet.alerts.tracker import AlertTracker
from truefuse.fleet.owner.notes import EVERY_NODE
from truefuse.fleet.watch.site import ROUNDS_TO_NAME
from truefuse.readings.streams.channels import channel

if TYPE_CHECKING:
    from truefuse.readings.streams.broker import Broker

_PREFIX = "homeassistant"
# "None" is Home Assistant's word for a state that is unknown.
_STATES = {"faulty": b"ON", "suspect": b"OFF", "ok": b"OFF", "unknown": b"None"}


class _Finding(msgspec.Struct):
    """An entity's attributes."""

    verdict: str
    kind: str | None = None
    since: str | None = None
    known: bool = False


class HomeAssistant:
    """All that it says is retained, so it outlasts a restart of Home Assistant or the broker."""

    def __init__(self, broker: "Broker", trackers: Sequence[AlertTracker]) -> None:
        self._broker, self._trackers = broker, trackers
        self._watch = _identifier(broker.prefix)
        self._configs = f"{_PREFIX}/binary_sensor/{self._watch}"
        name = broker.prefix.removeprefix("truefuse/watch/")
        self._device = {"identifiers": [self._watch], "name": f"truefuse {name}"}
        self._origin = {"name": "truefuse", "sw_version": version("truefuse")}
        self._seen: object = None
        self._shown: dict[str, _Finding] = {}
        self._on_broker: deque[str] = deque()
        broker.listen(f"{_PREFIX}/status", self._on_status)
        broker.listen(f"{self._configs}/+/config", self._on_config)
        self.update()

    def update(self, *_: object) -> None:
        """Publish what has changed."""
        seen = [(o.sensors, o.alerts, o.suspects, o.monitor.learning) for o in self._trackers]
        if seen != self._seen:
            self._seen, before, self._shown = seen, self._shown, {}
            for tracker in self._trackers:
                for sensor, finding in _findings(tracker).items():
                    entity = _identifier(*filter(None, [sensor, tracker.label]))
                    self._shown[entity] = finding
                    if entity not in before:
                        self._announce(entity, channel(sensor, tracker.label))
                    if before.pop(entity, None) != finding:
                        self._show(entity, msgspec.json.encode(finding), _STATES[finding.verdict])
            for entity in before:
                self._withdraw(entity)
        # What an earlier run announced goes too, once every sensor has had time to report.
        while self._on_broker and self._trackers[0].roster.round >= ROUNDS_TO_NAME:
            if (entity := self._on_broker.popleft()) not in self._shown:
                self._withdraw(entity)

    def _announce(self, entity: str, name: str) -> None:
        topic = f"{self._broker.prefix}/sensors/{entity}"
        config = {
            "name": name,
            "unique_id": f"{self._watch}_{entity}",
            "device_class": "problem",
            "state_topic": f"{topic}/problem",
            "json_attributes_topic": f"{topic}/finding",
            "availability_topic": self._broker.status_topic,
            "device": self._device,
            "origin": self._origin,
        }
        self._broker.retain_at(f"{self._configs}/{entity}/config", msgspec.json.encode(config))

    def _show(self, entity: str, finding: bytes, state: bytes) -> None:
        # The attributes go first, so that an automation which the state sets off can read them.
        self._broker.retain(f"sensors/{entity}/finding", finding)
        self._broker.retain(f"sensors/{entity}/problem", state)

    def _withdraw(self, entity: str) -> None:
        self._broker.retain_at(f"{self._configs}/{entity}/config", b"")
        self._show(entity, b"", b"")

    def _on_status(self, _: str, payload: bytes, retained: bool) -> None:
        if payload == b"online" and not retained:
            self._broker.repeat_states()

    def _on_config(self, topic: str, _: bytes, retained: bool) -> None:
        if retained:
            self._on_broker.append(topic.split("/")[-2])


def _findings(tracker: AlertTracker) -> dict[str, _Finding]:
    """An alert of the whole fleet is one of each sensor, since none of them can be relied on."""

    def of(verdict: str, alerts: list[OpenAlert]) -> dict[str, _Finding]:
        last_counts = sorted(alerts, key=lambda alert: not alert.known)
        return {own.node: _Finding(verdict, own.kind, own.since, own.known) for own in last_counts}

    faulty, suspect = of("faulty", tracker.alerts), of("suspect", tracker.suspects)
    usual = _Finding("unknown" if tracker.monitor.learning else "ok")
    return {
        name: faulty.get(name) or faulty.get(EVERY_NODE) or suspect.get(name, usual)
        for name in tracker.sensors
    }


def _identifier(*names: str) -> str:
    """In the few letters that discovery allows; the digest keeps apart names that look alike."""
    plain = "_".join(re.findall(r"[a-z0-9]+", " ".join(names).lower()))[:40]
    return f"{plain}-{hashlib.sha256(msgspec.json.encode(names)).hexdigest()[:16]}".lstrip("-")
