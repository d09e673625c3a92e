"""A problem sensor in Home Assistant for each sensor, by its MQTT discovery.

See https://www.home-assistant.io/integrations/mqtt/#mqtt-discovery and `binary_sensor.mqtt` there.
The payloads hold no template, so a name is only ever text.
"""

import hashlib
import re
from collections import deque
from functools import lru_cache
from importlib.metadata import version
from typing import TYPE_CHECKING

import msgspec

from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.watch.sensor_states import SensorState, SensorStates
from truefuse.readings.streams.channels import channel
from truefuse.readings.streams.payloads import MOST_TOPICS

if TYPE_CHECKING:
    from truefuse.readings.streams.broker import Broker

_PREFIX = "homeassistant"
# "None" is Home Assistant's word for a state that is unknown.
_PAYLOADS = {"faulty": b"ON", "suspect": b"OFF", "ok": b"OFF", "unknown": b"None"}


class _Attributes(msgspec.Struct):
    verdict: str
    kind: str | None = None
    since: str | None = None
    known: bool = False


class HomeAssistant:
    """All that it says is retained, so it outlasts a restart of Home Assistant or the broker."""

    def __init__(self, broker: "Broker", states: SensorStates) -> None:
        self._broker, self._states = broker, states
        self._watch = _identifier(broker.prefix)
        self._configs = f"{_PREFIX}/binary_sensor/{self._watch}"
        name = broker.prefix.removeprefix("truefuse/watch/")
        self._device = {"identifiers": [self._watch], "name": f"truefuse {name}"}
        self._origin = {"name": "truefuse", "sw_version": version("truefuse")}
        self._shown: dict[str, tuple[_Attributes, bytes]] = {}
        self._on_broker: deque[str] = deque()
        broker.listen(f"{_PREFIX}/status", self._on_status)
        broker.listen(f"{self._configs}/+/config", self._on_config)
        self.update()

    def update(self, when: float | None = None, _: object = None) -> None:
        """Publish what has changed. `when` is the time of a new round, if there is one."""
        if when is not None:
            self._states.take_round(when)
        before, self._shown = self._shown, {}
        for state in self._states.current():
            entity = _identifier(*filter(None, [state.node, state.label]))
            shown = _attributes(state), _PAYLOADS["faulty" if state.outage else state.verdict]
            self._shown[entity] = shown
            if entity not in before:
                self._announce(entity, channel(state.node, state.label))
            if before.pop(entity, None) != shown:
                self._show(entity, msgspec.json.encode(shown[0]), shown[1])
        for entity in before:
            self._withdraw(entity)
        # What an earlier run announced goes too, once every sensor has had time to report.
        while self._on_broker and self._states.rounds >= DEFAULTS.silent_rounds:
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


def _attributes(state: SensorState) -> _Attributes:
    """An outage is a problem of each sensor, since none of them can then be relied on."""
    alert = state.finding if state.verdict == "faulty" else state.outage or state.finding
    if alert is None:
        return _Attributes(state.verdict)
    return _Attributes(state.verdict, alert.kind, alert.since, alert.known)


@lru_cache(2 * MOST_TOPICS)  # Each round asks again for every sensor's.
def _identifier(*names: str) -> str:
    """In the few characters that discovery allows; the digest keeps apart names that look alike."""
    plain = "_".join(re.findall(r"[a-z0-9]+", " ".join(names).lower()))[:40]
    return f"{plain}-{hashlib.sha256(msgspec.json.encode(names)).hexdigest()[:16]}".lstrip("-")
