"""A node's readings from MQTT, as `mqtt.toml` maps each column to a topic and a path."""

import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.notices import Notices
from truefuse.live.design import Design, Evaluator, Fields, Reading
from truefuse.live.settings import Settings
from truefuse.readings.streams.broker import Broker, Login, check_topic, topic_level
from truefuse.readings.streams.pace import GAPS_TO_WAIT, Pace
from truefuse.readings.streams.payloads import BARE, Misfits, dotted, leaves, pick
from truefuse.readings.streams.topics import as_delivered

MQTT_FILE = "mqtt.toml"
# A warning names a column when it has held up readings for this many rounds and seconds.
_WARN_AFTER_ROUNDS, _WARN_AFTER_SECONDS = 5, 3.0


class Subscription(Struct, frozen=True, forbid_unknown_fields=True):
    """Where one column's values come from, and for how many seconds each is valid."""

    topic: str
    path: str = BARE
    max_age: Annotated[float, Meta(gt=0)] | None = None


class MqttSettings(Login, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`mqtt.toml`. Without columns, the node only publishes, and reads standard input."""

    publish: str = "truefuse/{node}"
    columns: dict[str, Subscription] = msgspec.field(default_factory=dict)


def read_mqtt_settings(path: Path, node: str, design: Design) -> MqttSettings:
    """With `{node}` in its topics filled in, so that one file can serve every device."""

    def own(topic: str) -> str:
        check_topic(topic := topic.replace("{node}", topic_level(node)), wildcards=False)
        return topic

    try:
        settings = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=MqttSettings)
        publish = own(settings.publish).rstrip("/")
        columns = {
            column: Subscription(own(source.topic), dotted(source.path), source.max_age)
            for column, source in settings.columns.items()
        }
        for column, source in columns.items():
            if column not in design.columns:
                raise unknown_name("column", column, design.columns)
            if source.topic.startswith(f"{publish}/"):
                raise TruefuseError(f"{source.topic} is among the node's own output; set `publish`")
        if columns and (missing := [name for name in design.columns if name not in columns]):
            raise TruefuseError(f"[columns] gives no topic for {missing[0]!r}")
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        hint = "; use password_file" if "`password`" in str(error) else ""
        raise TruefuseError(f"{path}: {error}{hint}") from None
    return msgspec.structs.replace(settings, publish=publish, columns=columns)


def open_mqtt(
    folder: Path, settings: Settings, notices: Notices
) -> tuple[Broker | None, "MqttReadings | None"]:
    """The broker of a node's `mqtt.toml`, not yet started, and its readings if it maps columns."""
    if not (folder / MQTT_FILE).exists():
        return None, None
    network = settings.network
    mqtt = read_mqtt_settings(folder / MQTT_FILE, settings.name, network.design)
    broker = Broker(mqtt, mqtt.publish, notices, folder)
    if not mqtt.columns:
        return broker, None
    return broker, MqttReadings(mqtt.columns, network.design, network.period, broker, notices)


class _Column:
    def __init__(self, name: str, source: Subscription, period: float) -> None:
        self.name, self.source, self._period = name, source, period
        self.value: Any = None
        self.pace: Pace | None = None
        self.has_had_value = self.named = False
        self.valid_at = -math.inf
        self.absence = "nothing has come on"

    def note(self, value: Any, now: float) -> None:
        self.value = value
        self.pace = self.pace or Pace(now)
        self.pace.note(now)
        self.has_had_value |= value is not None
        self.absence = "only nulls have come on"

    @property
    def max_age(self) -> float:
        usual = self.pace.usual_gap if self.pace else 0.0
        return self.source.max_age or GAPS_TO_WAIT * max(usual, self._period)

    def is_valid_at(self, time: float) -> bool:
        return self.value is not None and bool(self.pace and time - self.pace.last <= self.max_age)


class MqttReadings:
    """A new value of the response makes a reading, with the other columns' valid values."""

    def __init__(
        self,
        sources: dict[str, Subscription],
        design: Design,
        period: float,
        broker: Broker,
        notices: Notices,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._clock = clock
        self._evaluator = Evaluator(design)
        self._broker, self._notices = broker, notices
        self._misfits = Misfits(notices)
        self._columns = [_Column(name, source, period) for name, source in sources.items()]
        self._response = set(design.parsed().outputs)
        self._fresh = False
        self._timeout = max(_WARN_AFTER_ROUNDS * period, _WARN_AFTER_SECONDS)
        self._lock = threading.Lock()
        self._offline_at = self._clock()
        self.counts = dict.fromkeys(["used", "bad", "superseded", "stale", "retained"], 0)
        broker.subscribe([source.topic for source in sources.values()], self.receive)

    def start(self, first_round: int) -> None:
        self._offline_at = self._clock()

    def exhausted(self, round: int) -> bool:
        return False

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        columns = [column for column in self._columns if as_delivered(column.source.topic) == topic]
        if retained:  # Its age is unknown: the device may have died a year ago.
            self.counts["retained"] += 1
            for column in columns:
                column.absence = "only a retained message, of unknown age, has come on"
            return
        values = {}
        for column in columns:
            try:
                raw = pick(leaves(payload), column.source.path)
                values[column] = self._evaluator.value(column.name, raw)
            except TruefuseError as error:
                column.absence = "no payload has fitted on"
                self._misfits.report(f"a payload for {column.name!r} on {topic}", error, payload)
        with self._lock:
            self.counts["bad"] += len(values) < len(columns)
            for column, value in values.items():
                column.note(value, self._clock())
            if any(column.name in self._response for column in values):
                self.counts["superseded"] += self._fresh
                self._fresh = True

    def take(self, round: int) -> Reading | None:
        with self._lock:
            self._warn_of_missing_columns()
            fields = self._fields() if self._fresh else None
            self._fresh = False
        if fields is None:
            return None
        try:
            reading = self._evaluator.evaluate(fields)
        except TruefuseError as error:
            self.counts["bad"] += 1
            self._notices.warn("input", f"a reading was skipped: {error}", per_minute=1)
            return None
        self.counts["used"] += 1
        return reading

    def _fields(self) -> Fields | None:
        if any(column.value is None for column in self._columns):
            return None
        now = self._clock()
        if not all(column.is_valid_at(now) for column in self._columns):
            self.counts["stale"] += 1
            return None
        return {column.name: column.value for column in self._columns}

    def _warn_of_missing_columns(self) -> None:
        now = self._clock()
        if not self._broker.connected:  # That has been said, and is no one column's fault.
            self._offline_at = now
        for column in self._columns:
            topic = column.source.topic
            if column.is_valid_at(now):
                if column.named:
                    self._notices.tell(f"column {column.name!r} has values now")
                column.named, column.valid_at = False, now
            elif not column.named and now - max(column.valid_at, self._offline_at) >= self._timeout:
                column.named = True
                if not column.has_had_value:
                    why = f"has had no value yet: {column.absence} {topic}"
                elif column.value is None:
                    why = f"is null on {topic}"
                else:
                    why = f"has no value on {topic} within its max_age of {column.max_age:.3g} s"
                self._notices.warn("column", f"column {column.name!r} {why}; no reading is made")
