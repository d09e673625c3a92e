"""The fleet's time, among devices whose clocks may be wrong.

Records arrive in the order in which they were made, so each one's true time lies between the times
of those before it and of those after it. A record waits until most devices have been heard after
it, and their median is the witness. A time that fits is kept as it is. Any other is replaced by
the one at which the device was due, and the difference is remembered as the error of its clock.
"""

import math
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from statistics import median_high, median_low
from typing import Generic, NamedTuple, TypeVar

from truefuse.common.days import DAY
from truefuse.common.text import amount
from truefuse.readings.streams.pace import GAPS_TO_WAIT, Pace

Item = TypeVar("Item")

# In periods: how far a time may be out of order, as messages overtake each other.
SLACK = 0.15
# In periods: a smaller error leaves a record in its round, and is not worth a word.
LEAST_ERROR = 0.5
# The share of the devices that must witness a time; over two thirds, a median needs no tie broken.
QUORUM = 2 / 3
# A device that has kept quiet for so many periods is not waited for.
PERIODS_TO_WAIT = 3
# So many records on end show that a clock is off or was set, where fewer may be wild.
CONFIRMATIONS = 3
# Seconds. Only most of the fleet can show that more than this has passed.
LONGEST_OUTAGE = 180 * DAY
MOST_WAITING = 50_000


class Placed(NamedTuple, Generic[Item]):
    item: Item
    device: str
    stamp: float  # as the device gave it
    time: float | None  # None for a record that came after its time, or that fits nowhere
    stepped_back: bool = False  # the fleet's time did, with this record
    starts_over: bool = False  # a new device goes through the past of the only other one


@dataclass
class _Device:
    stamps: Pace  # by its own clock, as they come
    times: Pace | None = None  # by the fleet's, as they are placed
    stamp: float = math.nan  # of its last record that was placed
    error: float = 0.0  # how far its clock is ahead
    run: int = 0  # records on end whose own time did not fit
    heard: float = 0.0  # in `FleetClock._periods`


class FleetClock(Generic[Item]):
    """Gives records back in the order in which they came, each with its time by the fleet.

    Attributes:
        errors: How far ahead the clock of each device is that is known to be off, in seconds.
        period: The time between the typical device's records; 0 until it is known.
    """

    def __init__(self) -> None:
        self.errors: dict[str, float] = {}
        self._devices: dict[str, _Device] = {}
        self._waiting: deque[tuple[Item, str, float]] = deque()
        self._counts = Counter[str]()  # of each device's waiting records
        self._active: set[str] = set()
        self._off: set[str] = set()  # of those, a minority whose clocks are no witnesses
        self._now = math.nan
        self.period = 0.0
        self._unmeasured = 0  # records since the period was measured, which costs a look at all
        self._periods = 0.0  # that have passed, with an outage of all as one

    def add(self, item: Item, device: str, stamp: float) -> Iterator[Placed[Item]]:
        own = self._devices.get(device) or self._devices.setdefault(device, _Device(Pace(stamp)))
        own.stamps.note(stamp)
        own.heard = self._periods
        self._active.add(device)
        self._waiting.append((item, device, stamp))
        self._counts[device] += 1
        self._unmeasured += 1
        while self._waiting and self._is_witnessed(device):
            yield from self._release()

    def flush(self) -> Iterator[Placed[Item]]:
        """At the end of the input."""
        while self._waiting:
            yield from self._release()

    def pause(self) -> Iterator[Placed[Item]]:
        """The input has paused. The first rows of a wide table have no other device to wait for."""
        at_start = self._waiting and not self.period and self._devices.keys() == {""}
        if at_start and (
            math.isnan(self._now) or 0 <= self._first_time() - self._now <= LONGEST_OUTAGE
        ):
            yield from self.flush()

    def _is_witnessed(self, latest: str) -> bool:
        alone, count = len(self._active) == 1, self._counts[latest]
        if alone:  # Its own next records are the only witnesses, and only a jump needs any.
            step = self._first_time() - self._now
            return 0 <= step <= GAPS_TO_WAIT * self.period or count >= CONFIRMATIONS
        heard = len(self._counts) - sum(name in self._counts for name in self._off)
        if self.period and heard > QUORUM * (len(self._active) - len(self._off)):
            return True
        if count >= CONFIRMATIONS:
            period = self.period or self._typical_gap()
            if count * (_gap(self._devices[latest].stamps) or period) >= PERIODS_TO_WAIT * period:
                return True
        return len(self._waiting) > MOST_WAITING

    def _typical_gap(self) -> float:
        gaps = [gap for own in self._devices.values() if not own.run and (gap := _gap(own.stamps))]
        return median_low(gaps) if gaps else self.period

    def _release(self) -> Iterator[Placed[Item]]:
        """Place the first record, and those after it that the same witnesses bear out."""
        if not self.period or self._unmeasured >= len(self._devices):
            self.period, self._unmeasured = self._typical_gap(), 0
        records = [record for record in self._waiting if record[1] not in self._off]
        times = [(name, self._corrected(name, t)) for _, name, t in records or self._waiting]
        firsts: dict[str, float] = {}
        for name, time in times:
            firsts.setdefault(name, time)
        # A device that is heard alone has its own next records for witnesses.
        votes = [*firsts.values()] if len(firsts) > 1 else [t for _, t in times[:CONFIRMATIONS]]
        witness = self._witness(votes)
        enough = len(firsts) > 1 or len(records) >= CONFIRMATIONS
        most = enough and bool(records) and 2 * len(firsts) > len(self._active - self._off)
        back, far = witness < self._now - self._slack, abs(witness - self._now) > LONGEST_OUTAGE
        if back and self._first_time() >= self._now - self._slack:  # The last before the step.
            yield self._place(max(self._now, min(self._first_time(), self._now + self.period)))
        elif (back or far) and not most:
            yield self._drop(back, far)
        else:
            if back:
                self._now = self._earliest(witness, votes)
            witness = min([witness, *self._overtaken(firsts)])
            yield self._place(witness)._replace(stepped_back=back)
            while self._waiting and self._now - self._slack <= self._first_time() <= witness:
                yield self._place(witness)
        self._active = {
            name
            for name in self._active
            if name in self._counts or self._periods - self._devices[name].heard <= PERIODS_TO_WAIT
        }
        self._follow_majority()
        off = {name for name in self._active if self._devices[name].run}
        self._off = off if 2 * len(off) < len(self._active) else set()

    @property
    def _slack(self) -> float:
        return SLACK * self.period

    def _witness(self, votes: list[float]) -> float:
        """The median; of two middle times, the one that follows the fleet's more closely."""
        middle = median_low(votes), median_high(votes)
        if math.isnan(self._now):
            stamps = [stamp for _, _, stamp in self._waiting]
            in_order = stamps == sorted(stamps) and middle[0] - stamps[0] <= LONGEST_OUTAGE
            self._now = stamps[0] if in_order else self._earliest(middle[0], votes)
        since = self._now - self._slack
        return min(middle, key=lambda vote: (vote < since, abs(vote - self._now)))

    def _overtaken(self, firsts: dict[str, float]) -> Iterator[float]:
        """Times that keep their device's pace and the fleet's time, although a later one came
        before them. They show that the fleet's time has not moved on."""
        latest = -math.inf
        for name, time in firsts.items():
            present = 0 <= time - self._now <= self._slack < latest - time
            if present and abs(time - self._due(name)) <= self._slack:
                yield time
            latest = max(latest, time)

    def _earliest(self, witness: float, votes: list[float]) -> float:
        """The start of the witness's round; or, for one device, of its run of records."""
        reach = (GAPS_TO_WAIT if len(self._counts) == 1 else 1 + SLACK) * self.period
        return next(vote for vote in votes if 0 <= witness - vote <= reach)

    def _first_time(self) -> float:
        _, name, stamp = self._waiting[0]
        return self._corrected(name, stamp)

    def _corrected(self, name: str, stamp: float) -> float:
        """Less its clock's error, unless the clock has been put right."""
        device = self._devices[name]
        if not device.run:
            return stamp
        due = max(self._due(name), self._now)
        if stamp == device.stamp:  # The clock stands still.
            return due
        return min(stamp, stamp - device.error, key=lambda time: abs(time - due))

    def _due(self, name: str) -> float:
        times = self._devices[name].times
        if times is None:
            return self._now
        return times.last + (median_low(times.gaps) if times.gaps else self.period)

    def _place(self, witness: float) -> Placed[Item]:
        time = self._first_time()
        item, name, stamp = self._take()
        device = self._devices[name]
        if not self._now - self._slack <= time <= witness + self._slack:
            due = self._due(name)
            if due > witness + LEAST_ERROR * self.period or self._is_superseded(name, due):
                return Placed(item, name, stamp, None)
            time = min(max(due, self._now), witness)
        if time != stamp:  # An estimate must not make the next sound record late.
            sound = (t for _, own, t in self._waiting if own != name and own not in self._off)
            time = min(time, next((t for t in sound if t >= self._now), time))
        device.error, device.stamp = stamp - time, stamp
        device.times = device.times or Pace(time)
        device.times.note(time)
        device.run = device.run + 1 if abs(device.error) > LEAST_ERROR * self.period else 0
        if device.run >= CONFIRMATIONS:
            self.errors[name] = device.error
        elif not device.run:
            self.errors.pop(name, None)
        if time > self._now:
            self._periods += min((time - self._now) / self.period, 1) if self.period else 0
            self._now = time
        return Placed(item, name, stamp, time)

    def _is_superseded(self, name: str, due: float) -> bool:
        """Whether the record just taken was a straggler, or part of a backlog: the device goes on
        to send the one that was due, or one of the present."""
        if name not in self._counts:
            return False
        following = next(stamp for _, own, stamp in self._waiting if own == name)
        if self._devices[name].times and abs(following - due) <= self._slack:
            return True
        burst = takewhile(lambda record: record[1] == name, self._waiting)
        return any(abs(stamp - self._now) <= self._slack for _, _, stamp in burst)

    def _drop(self, back: bool, far: bool) -> Placed[Item]:
        item, name, stamp = self._take()
        device = self._devices[name]
        device.run += 1
        confirmed = device.run >= CONFIRMATIONS
        if confirmed and far:
            self.errors[name] = stamp - self._now
        is_second = len(self._active) == 2 and not device.times
        return Placed(item, name, stamp, None, starts_over=confirmed and back and is_second)

    def _take(self) -> tuple[Item, str, float]:
        first = self._waiting.popleft()
        self._counts[first[1]] -= 1
        if not self._counts[first[1]]:
            del self._counts[first[1]]
        return first

    def _follow_majority(self) -> None:
        """If most clocks are off by the same amount, it is the fleet's time that is off."""
        if 2 * len(self.errors) <= max(len(self._devices), 2):
            return
        errors = self.errors.values()
        shift = median_low(errors)
        agreeing = sum(abs(error - shift) <= PERIODS_TO_WAIT * self.period for error in errors)
        if 2 * agreeing > len(self._devices):
            self._now += shift
            for device in self._devices.values():
                device.error -= shift
                device.run = int(abs(device.error) > LEAST_ERROR * self.period)
                if device.times:
                    device.times.last += shift
            self.errors.clear()


def _gap(stamps: Pace) -> float:
    """Among few gaps, the usual one could be that to a wild time."""
    few = len(stamps.gaps) <= 2 * CONFIRMATIONS
    return min(stamps.gaps, default=0.0) if few else stamps.usual_gap


def describe_error(seconds: float) -> str:
    """Such as `15 minutes ahead of`."""
    units = ("years", 365.25 * DAY), ("days", DAY), ("hours", 3600), ("minutes", 60)
    unit, length = next(((u, n) for u, n in units if abs(seconds) >= 2 * n), ("seconds", 1))
    return f"{amount(abs(seconds) / length)} {unit} {'ahead of' if seconds > 0 else 'behind'}"
