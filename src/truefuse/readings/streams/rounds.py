"""Readings that come one by one, each sensor at its own pace, gathered into rounds."""

import math
from dataclasses import dataclass
from statistics import median_low
from typing import Any

from truefuse.readings.streams.pace import Pace
from truefuse.readings.streams.records import Record

# In periods since a round opened. A sensor that reports again after the first has begun the next
# round, which keeps rounds in step with a fleet that reports together, despite jitter. Any report
# does so after the second.
_AGAIN, _OVERDUE = 0.9, 1.0
# With no report at all, the round is judged after this long.
_ABANDONED = 1.5


@dataclass
class StreamRound:
    time: float
    # The time of its latest report.
    last: float
    values: dict[str, float]
    inputs: dict[str, dict[str, Any]]


class RoundBuilder:
    """Without a `period`, rounds follow the typical sensor."""

    def __init__(self, period: float | None) -> None:
        self._learns = period is None
        self.period = period or 0.0
        self._paces: dict[str, Pace] = {}
        self._open: StreamRound | None = None
        self._judged = -math.inf

    def is_late(self, time: float) -> bool:
        if self._open:
            return self.period > 0 and time < self._open.time - self.period / 2
        return time <= self._judged

    def add(self, time: float, record: Record) -> StreamRound | None:
        """The round that this report has ended, if any."""
        ended = None
        if self._open:
            age = time - self._open.time
            again = not self._open.values.keys().isdisjoint(record.values)
            overdue = self.period > 0 and age >= _OVERDUE * self.period
            # A record sent twice with one time is not two rounds.
            if age > 0 and (overdue or (again and age >= _AGAIN * self.period)):
                ended = self.flush()
        self._include(time, record)
        if self._learns:
            for name in record.values:
                (self._paces.get(name) or self._paces.setdefault(name, Pace(time))).note(time)
        return ended

    def take_turn(self, time: float, record: Record) -> StreamRound | None:
        """As `add`, whatever the time: any sensor's second report ends the round."""
        again = self._open and not self._open.values.keys().isdisjoint(record.values)
        ended = self.flush() if again else None
        self._include(time, record)
        return ended

    def forget(self, name: str) -> None:
        self._paces.pop(name, None)

    def expire(self, now: float) -> StreamRound | None:
        abandoned = self._open and 0 < _ABANDONED * self.period <= now - self._open.time
        return self.flush() if abandoned else None

    def flush(self) -> StreamRound | None:
        ended, self._open = self._open, None
        self._judged = ended.time if ended else self._judged
        if ended and self._learns:
            # Over all sensors, not those of this round, in which the fastest are too many.
            gaps = [pace.usual_gap for pace in self._paces.values() if pace.gaps]
            if 2 * len(gaps) > len(self._paces):
                self.period = median_low(gaps)
        return ended

    def restart(self) -> StreamRound | None:
        """As `flush`, when time has gone back."""
        ended, self._judged = self.flush(), -math.inf
        return ended

    def _include(self, time: float, record: Record) -> None:
        self._open = self._open or StreamRound(time, time, {}, {})
        self._open.last = max(self._open.last, time)
        self._open.values.update(record.values)
        if record.inputs:
            self._open.inputs.update(dict.fromkeys(record.values, record.inputs))
