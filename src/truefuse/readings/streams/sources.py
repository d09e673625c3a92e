"""Where `watch` gets its records: a broker's topics, or lines of standard input."""

import io
import re
import threading
import time
from collections import deque
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.readings.streams.clocks import CONFIRMATIONS
from truefuse.readings.streams.lines import split_lines
from truefuse.readings.streams.numbers import AmbiguityError
from truefuse.readings.streams.payloads import (
    LONGEST_PAYLOAD,
    MOST_TOPICS,
    Leaves,
    Misfits,
    leaves,
)
from truefuse.readings.streams.records import LONGEST_RECORD, Record, RecordReader
from truefuse.readings.streams.table import SOURCE, LineTable
from truefuse.readings.streams.topics import (
    as_delivered,
    device_name,
    is_housekeeping,
    with_whole_names,
)
from truefuse.readings.tables.layout import HEAD_ROWS
from truefuse.readings.tables.text import without_controls

if TYPE_CHECKING:
    from truefuse.readings.streams.broker import Broker

# The bytes that may wait to be judged, and what a message costs beyond its own.
_LONGEST_BACKLOG, _OVERHEAD = 1 << 24, 200
# The bytes, counted so, that are read together: some 4,000 short lines.
_BATCH = 1 << 20
# The first lines wait this long for more, so that a recording shows how it is written.
_HEAD_SECONDS = 0.5
# So many lines on end that an option would settle are no slip, and end the input.
_MOST_DOUBTS = 20
_MOST_NOTES = 100
_OWN_TOPICS = "truefuse/"


class Arrival(NamedTuple):
    time: float
    topic: str
    payload: bytes

    @property
    def size(self) -> int:
        return len(self.payload) + len(self.topic) + _OVERHEAD


class Source:
    """A thread only queues what comes, so that each message keeps the time of its arrival.

    Attributes:
        drained: Whether the last batch took all that was waiting.
    """

    def __init__(self, reader: RecordReader, notices: Notices) -> None:
        self.ended = self.drained = self.has_header = False
        # Whether its records keep their times, and are not lost, if they are taken late.
        self.can_wait = False
        self.counts = dict.fromkeys(["used", "bad", "late", "refused", "retained", "dropped"], 0)
        self.misfits = Misfits(notices)
        self._reader, self._notices = reader, notices
        self._told: set[str] = set()
        self._waiting: deque[Arrival] = deque()
        self._queued = self._taken = 0  # Bytes; each is written by one thread alone.

    def start(self) -> None:
        pass

    def take(self) -> Arrival | None:
        if not self._waiting:
            return None
        arrival = self._waiting.popleft()
        self._taken += arrival.size
        return arrival

    def batch(self) -> list[tuple[Record, float]]:
        """The next records, each with the time of its arrival."""
        arrivals, size = [], 0
        while size < _BATCH and (arrival := self.take()):
            arrivals.append(arrival)
            size += arrival.size
        self.drained = size < _BATCH
        return self._records(arrivals) if arrivals else []

    def _records(self, arrivals: list[Arrival], separator: str = "") -> list[tuple[Record, float]]:
        opened, batch = [], []
        for arrival in arrivals:
            try:
                if found := self._open(arrival):
                    opened.append(arrival)
                    batch.append(found)
            except TruefuseError as error:
                self._skip(arrival, error)
        results = self._reader.records(batch, isinstance(self, Input), separator)
        self._screen(results)
        records = []
        for arrival, result in zip(opened, results, strict=True):
            if isinstance(result, TruefuseError):
                self._skip(arrival, result)
                continue
            records.append((result, arrival.time))
            for path, why in result.misfits.items():
                where = f"{path!r} in {_where(arrival)}" if path else _where(arrival)
                self.misfits.report(where, why, arrival.payload)
        for note in self._reader.notes:
            if note not in self._told and len(self._told) < _MOST_NOTES:
                self._told.add(note)
                self._notices.tell(f"note: {note}")
        return records

    def _open(self, arrival: Arrival) -> tuple[Leaves, str] | None:
        """Its values, and what its topic calls the sender."""
        raise NotImplementedError

    def _screen(self, results: list[Record | TruefuseError]) -> None:
        """Raises if the source cannot be read on."""

    def _skip(self, arrival: Arrival, why: TruefuseError) -> None:
        self.counts["bad"] += 1
        # Lines come from many senders, so each kind of misfit among them is told.
        kind = "" if arrival.topic else re.split(r"['\"\d:]", str(why))[0]
        self.misfits.report(_where(arrival), why, arrival.payload, kind)

    def _is_full(self) -> bool:
        return self._queued - self._taken > _LONGEST_BACKLOG

    def _queue(self, topic: str, payload: bytes) -> None:
        arrival = Arrival(time.time(), topic, payload)
        self._queued += arrival.size
        self._waiting.append(arrival)


class Input(Source):
    """Lines of JSON objects, or of a table under its header."""

    def __init__(self, stream: IO[bytes], reader: RecordReader, notices: Notices) -> None:
        super().__init__(reader, notices)
        self._text = io.TextIOWrapper(stream, reader.selection.encoding, errors="replace")
        self._failure = ""
        self._table: LineTable | None = None
        self._head: list[Arrival] | None = []
        self._doubts = _MOST_DOUBTS  # The first lines have shown nothing that excuses a doubt.

    def start(self) -> None:
        threading.Thread(target=self._read, daemon=True).start()

    def batch(self) -> list[tuple[Record, float]]:
        if self._failure:
            raise TruefuseError(self._failure)
        if self._head is None:
            return super().batch()
        ended, size = self.ended, sum(arrival.size for arrival in self._head)
        while size < _BATCH and (arrival := self.take()):
            self._head.append(arrival)
            size += arrival.size
        self.drained = size < _BATCH
        whole = ended or not self.drained
        if not self._head or not (whole or time.time() - self._head[0].time > _HEAD_SECONDS):
            return []
        try:
            start = self._find_table([arrival.payload.decode() for arrival in self._head])
        except TruefuseError as error:
            if whole or len(self._head) >= HEAD_ROWS:
                raise
            if len(self._head) > 1:
                self._notices.warn("head", f"so far, {error}", per_minute=1)
            return []
        arrivals, self._head = self._head[start:], None
        records = self._records(arrivals)
        if _is_newest_first([record for record, _ in records]):
            raise TruefuseError(f"{SOURCE} is newest first; sort it by time, or use `check`")
        return records

    def _find_table(self, head: list[str]) -> int:
        """Returns the number of the first line of data."""
        objects = sum(map(_is_json, head))
        if 2 * objects >= sum(bool(line.strip()) for line in head) > 0:
            return 0
        try:
            self._table = LineTable(head, self._reader.selection.wanted)
        except TruefuseError as error:
            if objects:
                return 0
            garbled = any("\ufffd" in line for line in head)
            hint = "; it must be unpacked text, in UTF-8 or as --encoding says" * garbled
            raise TruefuseError(f"{error}{hint}") from None
        self.has_header = True
        return self._table.start

    def _records(self, arrivals: list[Arrival], separator: str = "") -> list[tuple[Record, float]]:
        records = super()._records(arrivals, self._table.separator if self._table else separator)
        self.can_wait = records[-1][0].time is not None if records else self.can_wait
        return records

    def _read(self) -> None:
        try:
            for line in split_lines(self._text.readline, LONGEST_RECORD):
                while self._is_full():
                    time.sleep(0.05)
                whole = line if len(line) > LONGEST_RECORD else without_controls(line)
                self._queue("", whole.encode(errors="replace"))
        except UnicodeError as error:
            self._failure = f"{SOURCE} is not {self._text.encoding} text: {error}"
        finally:
            self.ended = True

    def _open(self, arrival: Arrival) -> tuple[Leaves, str] | None:
        line = arrival.payload.decode()
        if _is_json(line) or len(arrival.payload) > LONGEST_RECORD:
            return leaves(arrival.payload, LONGEST_RECORD), ""
        if self._table:
            found = self._table.leaves(line)
            return (found, "") if found else None
        if line.strip():
            raise TruefuseError("it is not a JSON object")
        return None

    def _screen(self, results: list[Record | TruefuseError]) -> None:
        at_top = self._doubts == _MOST_DOUBTS
        for result in results:
            errors = result.misfits.values() if isinstance(result, Record) else [result]
            doubt = next((error for error in errors if isinstance(error, AmbiguityError)), None)
            self._doubts = self._doubts + 1 if doubt else 0
            if doubt and (at_top or self._doubts >= _MOST_DOUBTS):
                raise TruefuseError(f"{SOURCE}: {doubt}")


class Topics(Source):
    def __init__(
        self, broker: "Broker", filters: list[str], reader: RecordReader, notices: Notices
    ) -> None:
        super().__init__(reader, notices)
        if len(filters) > MOST_TOPICS:
            raise TruefuseError(f"watch follows at most {MOST_TOPICS} topics")
        self._filters = [with_whole_names(topic) for topic in filters]
        self._is_wide = any(topic.endswith("#") for topic in self._filters)
        # A wide pattern such as `#` must not take other nodes' and watchers' output for sensors.
        self._skips_own = not any(as_delivered(topic).startswith(_OWN_TOPICS) for topic in filters)
        broker.subscribe(self._filters, self._receive)

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if self._skips_own and topic.startswith(_OWN_TOPICS):
            return
        if self._is_wide and is_housekeeping(topic):
            return
        if retained:
            self.counts["retained"] += 1
        elif self._is_full():
            self.counts["dropped"] += 1
            text = "messages come faster than they can be judged, and some are dropped"
            self._notices.warn("backlog", text, per_minute=1)
        else:
            self._queue(topic, payload[: LONGEST_PAYLOAD + 1])

    def _open(self, arrival: Arrival) -> tuple[Leaves, str]:
        return leaves(arrival.payload), device_name(arrival.topic, self._filters)


def _where(arrival: Arrival) -> str:
    return f"a payload on {arrival.topic}" if arrival.topic else "a line of input"


def _is_newest_first(records: list[Record]) -> bool:
    times = pd.Series([record.time for record in records], dtype=float)
    steps = times.groupby(np.array([record.device for record in records], dtype=object)).diff()
    return bool((steps < 0).sum() > CONFIRMATIONS * ((steps > 0).sum() + 1))


def _is_json(line: str) -> bool:
    return line.lstrip().startswith("{")
