"""The watcher's loop: records in, rounds judged, findings out."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from truefuse.common.days import DAY
from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.event_log import EventLog
from truefuse.fleet.alerts.events import Event, iso_time
from truefuse.fleet.watch.silence import Silence
from truefuse.fleet.watch.site import ROUNDS_TO_NAME, WatchedSite
from truefuse.readings.streams.clocks import LONGEST_OUTAGE, FleetClock, Placed, describe_error
from truefuse.readings.streams.records import Record
from truefuse.readings.streams.rounds import RoundBuilder, StreamRound
from truefuse.readings.streams.sources import Input, Source
from truefuse.readings.tables.database import one_database

if TYPE_CHECKING:
    from truefuse.readings.streams.broker import Broker

KEPT_EVENTS = 10_000
HUNG_SECONDS = 60.0  # far longer than a round takes to judge
_POLL_SECONDS = 0.05
# A start with no reading gets a warning long before it is an outage, as a topic may be mistyped.
_QUIET_SECONDS = 10.0
# A recording has rounds for at least one part in so many of the time that it covers.
_SPARSEST = 10


# Called in the loop, so it must not wait. It gets the time and the events of each round. The time
# is None for events between rounds, as when the whole fleet has fallen silent.
Listener = Callable[[float | None, list[Event]], None]


class Watcher:
    """Other threads may read its attributes."""

    def __init__(
        self, source: Source, site: WatchedSite, notices: Notices, period: float | None = None
    ) -> None:
        self.source, self.site, self._notices = source, site, notices
        self.folder: Path | None = None
        self.log: EventLog | None = None
        self.broker: Broker | None = None
        self.listeners: list[Listener] = []
        self._roster = roster = site.roster
        if roster.round:
            self._notices.tell(f"resumed from round {roster.round}")
        self._first_round = roster.round
        self.events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self.line: dict[str, Any] = {}
        self._own_clock = self._has_devices = False
        self._builder = RoundBuilder(period)
        # Lines with no time may be a recording, so their arrival says nothing: they go by turns.
        self._by_turns = isinstance(source, Input) and period is None
        self._judged_until = min(site.judged_until.values(), default=None)
        on_change = all(own.asked.on_change for own in site.quantities)
        self._silence = Silence(period or roster.gap, on_change)
        self._rounds = 0
        self._clock = FleetClock[Record]()
        self._named_clocks: set[str] = set()
        self._is_quiet = False
        self._active_at = time.monotonic()

    @property
    def stalled_seconds(self) -> float:
        """Since the loop last looked for readings, or judged a round."""
        return time.monotonic() - self._active_at

    @property
    def has_hung(self) -> bool:
        return self.stalled_seconds >= HUNG_SECONDS

    @property
    def last_reading_at(self) -> float | None:
        """When the last number came, by the wall clock; None before the first."""
        return self._silence.heard_at

    @property
    def has_had_value(self) -> bool:
        return self.last_reading_at is not None

    def run(self, emit: Callable[[bytes], None], stopping: Callable[[], bool]) -> None:
        """Until the source ends. `emit` gets each round's line."""
        self._emit = emit
        self.site.list_sensors(wait=True)
        self.source.start()
        try:
            with one_database(spills=False):  # It must also run on a full disk.
                self._silence.start()
                self._follow(stopping)
        finally:
            self.site.close()

    def _follow(self, stopping: Callable[[], bool]) -> None:
        while not stopping():
            ended, now, rounds = self.source.ended, time.time(), self._rounds
            self._active_at = time.monotonic()
            for record, arrived in self.source.batch():
                if stopping():
                    return
                self._receive(record, arrived)
            if self.source.drained and ended:
                self._gather_placed(self._clock.flush())
                self._judge(self._builder.flush())
                self._follow_silence(now)
                return
            if self.source.drained:
                self._idle(now)
            if self._rounds > rounds:
                self._silence.note_rounds(self._rounds - rounds, self._builder.period)
                self._roster.gap = self._silence.gap

    def _follow_silence(self, batch_time: float) -> None:
        """As of the batch's start, since readings may have come during a long round."""
        since = self._silence.since(time.time() - batch_time)
        if events := self.site.follow_silence(since, self.has_had_value):
            self.events += events
            for listener in self.listeners:
                listener(None, events)

    def summary(self) -> dict[str, Any]:
        """The last round's line, with all that this run saw."""
        found = {"alerts": self.site.alerts, "events": list(self.events)}
        return self.line | found | {"records": self.source.counts}

    def _receive(self, record: Record, arrived: float) -> None:
        self._own_clock, self._has_devices = record.time is not None, bool(record.device)
        self.source.counts["refused"] += self.site.admit(record.values, record.time or arrived)
        if not record.values:
            return
        if any(map(math.isfinite, record.values.values())):
            if self._is_quiet and not self.has_had_value:
                self._notices.tell("readings are coming now")
            self._silence.hear(arrived)
        if record.time is not None:
            self._gather_placed(self._clock.add(record, record.device, record.time))
            return
        if not self._by_turns and self._builder.is_late(arrived):  # Our own clock was set back.
            self._judge(self._builder.restart())
        self._gather(record, arrived)

    def _gather_placed(self, records: Iterable[Placed[Record]]) -> None:
        for placed in records:
            self._name_wrong_clock(placed.device)
            when = placed.time
            if placed.starts_over and placed.device and isinstance(self.source, Input):
                raise TruefuseError(
                    "the input goes back in time with each sensor; sort it by time, or use `check`"
                )
            if when is not None and placed.stepped_back:
                self._notices.warn("step", f"time went back to {iso_time(when)}", per_minute=1)
                self._judge(self._builder.restart())
            if when is not None and self._was_judged_before(when):
                self.source.counts["late"] += 1
            elif when is None or self._builder.is_late(when):
                self.source.counts["late"] += 1
                whose = f" from {placed.device!r}" if placed.device else ""
                text = f"a record of {iso_time(placed.stamp)}{whose} came out of order"
                self._notices.warn("late", f"{text}, and was skipped", per_minute=1)
            else:
                if (
                    abs(when - placed.stamp) > self._clock.period
                    and placed.device not in self._named_clocks
                ):
                    whose = f" from {placed.device!r}" if placed.device else ""
                    text = f"a record{whose} is dated {iso_time(placed.stamp)}, and counts as of"
                    self._notices.warn("wild", f"{text} {iso_time(when)}", per_minute=1)
                self._gather(placed.item, when)

    def _name_wrong_clock(self, device: str) -> None:
        error = self._clock.errors.get(device)
        if device and error and device not in self._named_clocks:
            self._named_clocks.add(device)
            text = f"the clock of {device!r} is {describe_error(error)} the others"
            self._notices.warn("clock", f"{text}; its records count by their order of arrival")
        elif error is None and device in self._named_clocks:
            self._named_clocks.remove(device)
            text = f"the clock of {device!r} agrees with the others again"
            self._notices.tell_sparingly("clock", text, per_minute=30)

    def _gather(self, record: Record, when: float) -> None:
        self.source.counts["bad" if record.misfits else "used"] += 1
        by_turns = self._by_turns and record.time is None
        gather = self._builder.take_turn if by_turns else self._builder.add
        self._judge(gather(when, record))
        whole_fleet = 1 < len(record.values) == self.site.size
        if not record.device and whole_fleet and self._by_turns:  # Nothing is left to wait for.
            self._judge(self._builder.flush())

    def _was_judged_before(self, when: float) -> bool:
        """So that a growing file can be played again from its start."""
        if (until := self._judged_until) is None:
            return False
        covered = _SPARSEST * self._roster.round * self._clock.period + LONGEST_OUTAGE
        if when < time.time() + DAY < until or until - when > covered:
            text = f"the state's last time, {iso_time(until)}, cannot be right, and is set aside"
            self._notices.warn("again", text)
            self.site.judged_until.clear()
        elif when <= until:
            text = f"records up to {iso_time(until)} were judged before, and are skipped"
            self._notices.warn("again", text, per_minute=1)
            return True
        self._judged_until = None
        return False

    def _idle(self, now: float) -> None:
        self._gather_placed(self._clock.pause())
        if not self._own_clock and not self._by_turns:
            self._judge(self._builder.expire(now))
        if not (self.has_had_value or self._is_quiet) and self._silence.seconds > _QUIET_SECONDS:
            self._is_quiet = True
            text = f"no sensor has sent a reading in the first {_QUIET_SECONDS:.0f} s"
            retained = bool(self.source.counts["retained"])
            text += "; retained messages do not count" * retained
            if not isinstance(self.source, Input):
                text += (
                    ". If one should have, check --topic (its wildcards are + and #) and --value"
                )
            self._notices.warn("quiet", text)
        self._follow_silence(now)
        if self.line or self.events:
            self.site.keep()
        time.sleep(_POLL_SECONDS)

    def _judge(self, gathered: StreamRound | None) -> None:
        if gathered is None:
            return
        events, retired = self.site.judge(gathered, self._own_clock)
        self.events += events
        self._rounds += 1
        self._active_at = time.monotonic()
        for name in retired:
            self._builder.forget(name)
        self._name_what_is_missing(wide=self.source.has_header and not self._has_devices)
        self.line, encoded = self.site.publish(gathered.time)
        for listener in self.listeners:
            listener(gathered.time, events)
        self._emit(encoded)

    def _name_what_is_missing(self, wide: bool) -> None:
        """A `wide` table has every name in its first row. Elsewhere a device may yet come."""
        if self._roster.round == self._first_round + (1 if wide else ROUNDS_TO_NAME):
            try:
                self.site.require_matches()
            except TruefuseError as error:
                if wide:
                    raise
                self._notices.warn("missing", str(error))
