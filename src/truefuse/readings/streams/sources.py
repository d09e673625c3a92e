"""Where `watch` gets its records: a broker's topics, or lines of standard input."""

import re
import threading
import time
from collections import deque
from typing import TYPE_CHECKING, NamedTuple

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.readings.streams.lines import Lines, split_lines
from truefuse.readings.streams.payloads import LONGEST_PAYLOAD, MOST_TOPICS, Misfits, leaves
from truefuse.readings.streams.records import (
    LONGEST_RECORD,
    LineParser,
    Picker,
    Record,
    device_name,
)

if TYPE_CHECKING:
    from truefuse.readings.streams.broker import Broker

# The bytes that may wait to be judged, and what a message costs beyond its own.
_LONGEST_BACKLOG, _OVERHEAD = 1 << 24, 200
_OWN_TOPICS = "truefuse/"


class Arrival(NamedTuple):
    time: float
    topic: str
    payload: bytes


class Source:
    """A thread only queues what comes, so that each message keeps the time of its arrival."""

    def __init__(self, picker: Picker, notices: Notices) -> None:
        self.ended = False
        # Whether its records keep their times, and are not lost, if they are taken late.
        self.can_wait = False
        self.counts = dict.fromkeys(["used", "bad", "late", "refused", "retained", "dropped"], 0)
        self._picker, self._notices = picker, notices
        self._misfits = Misfits(notices)
        self._waiting: deque[Arrival] = deque()
        self._queued = self._taken = 0  # Bytes; each is written by one thread alone.

    def start(self) -> None:
        pass

    def take(self) -> Arrival | None:
        if not self._waiting:
            return None
        arrival = self._waiting.popleft()
        self._taken += len(arrival.payload) + len(arrival.topic) + _OVERHEAD
        return arrival

    def record(self, arrival: Arrival) -> Record | None:
        where = f"a payload on {arrival.topic}" if arrival.topic else "a line of input"
        try:
            record = self._parse(arrival)
        except TruefuseError as error:
            self.counts["bad"] += 1
            # Lines come from many senders, so each kind of misfit among them is told.
            kind = "" if arrival.topic else re.split(r"['\"\d:]", str(error))[0]
            self._misfits.report(where, error, arrival.payload, kind)
            return None
        if record:
            for path, why in record.misfits.items():
                self._misfits.report(
                    f"{path!r} in {where}" if path else where, why, arrival.payload
                )
        return record

    def _parse(self, arrival: Arrival) -> Record | None:
        raise NotImplementedError

    def _is_full(self) -> bool:
        return self._queued - self._taken > _LONGEST_BACKLOG

    def _queue(self, topic: str, payload: bytes) -> None:
        self._queued += len(payload) + len(topic) + _OVERHEAD
        self._waiting.append(Arrival(time.time(), topic, payload))


class Input(Source):
    def __init__(self, stream: Lines, picker: Picker, notices: Notices) -> None:
        super().__init__(picker, notices)
        self._stream, self._lines = stream, LineParser(picker)

    def start(self) -> None:
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        try:
            for line in split_lines(self._stream, LONGEST_RECORD):
                while self._is_full():
                    time.sleep(0.05)
                self._queue("", line)
        finally:
            self.ended = True

    def _parse(self, arrival: Arrival) -> Record | None:
        found = self._lines.leaves(arrival.payload)
        if found is None:
            return None
        record = self._picker.record(found, finds_time=True)
        self.can_wait = record.time is not None
        return record


class Topics(Source):
    def __init__(
        self, broker: "Broker", filters: list[str], picker: Picker, notices: Notices
    ) -> None:
        super().__init__(picker, notices)
        if len(filters) > MOST_TOPICS:
            raise TruefuseError(f"watch follows at most {MOST_TOPICS} topics")
        self._filters = filters
        # A wide pattern such as `#` must not take other nodes' and watchers' output for sensors.
        self._shuns_own = not any(topic.startswith(_OWN_TOPICS) for topic in filters)
        broker.subscribe(filters, self._receive)

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if self._shuns_own and topic.startswith(_OWN_TOPICS):
            return
        if retained:
            self.counts["retained"] += 1
        elif self._is_full():
            self.counts["dropped"] += 1
            text = "messages come faster than they can be judged, and some are dropped"
            self._notices.warn("backlog", text, per_minute=1)
        else:
            self._queue(topic, payload[: LONGEST_PAYLOAD + 1])

    def _parse(self, arrival: Arrival) -> Record:
        device = device_name(arrival.topic, self._filters)
        return self._picker.record(leaves(arrival.payload), device)
