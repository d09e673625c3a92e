"""When events are sent. What a recipient has not heard of goes soon; what it has heard of may wait.

There are three sorts of event, and a message holds all that are waiting when any is due.

- A new fault. It waits only for others that follow it closely.
- An event of a sensor that the last message named as nearing a limit. It waits for the others that
  were named, so that a power cut gives few messages however slowly the fridges warm.
- A closing, or an alert that comes back. These wait longer each time, so that none floods.

An outage of the whole fleet never waits, unless the recipient takes the last one to be still open.
"""

import math
from collections.abc import Set

from msgspec import Struct

from truefuse.diagnosis.findings import OUT_OF_RANGE
from truefuse.fleet.alerts.event_log import MOST_EVENTS, Entry
from truefuse.fleet.alerts.events import Event
from truefuse.fleet.alerts.evidence import REPLACED
from truefuse.fleet.owner.notes import EVERY_NODE
from truefuse.readings.streams.channels import channel

TOGETHER_SECONDS = 2.0  # The first event waits so long for others of its round.
LEAST_PAUSE = 10.0
RUN_ENDS_AFTER = 3600.0  # seconds with no event
# A new fault is sent after at most this pause, and within this time if others keep coming.
NEW_PAUSE, NEW_WITHIN = 60.0, 300.0
# The longest that a change waits for a run's second message, and for each later one.
SECOND_WITHIN, CHANGES_WITHIN = 600.0, 3600.0
ANNOUNCED_WITHIN = 3600.0


class Run(Struct):
    """Events that follow each other closely, by the wall clock."""

    first: float = 0.0
    last: float = 0.0
    messages: int = 0
    waiting_since: float | None = None

    def add(self, time: float) -> None:
        if not -TOGETHER_SECONDS < time - self.last < RUN_ENDS_AFTER:
            self.first, self.messages = time, 0
        self.last = time
        self.waiting_since = min(time, self.waiting_since or time)

    def due(self, longest_pause: float, within: float) -> float:
        """The pause grows with the run, so a fast cause and a slow one give as few messages."""
        if self.waiting_since is None:
            return math.inf
        if not self.messages:
            return self.waiting_since + TOGETHER_SECONDS
        pause = min(max(self.messages * (self.last - self.first), LEAST_PAUSE), longest_pause)
        return min(self.last + pause, self.waiting_since + within)


class Backlog(Struct):
    """One recipient's. It is saved when nothing waits, and refilled from the log at a restart."""

    taken: int = 0  # the number of the last entry of the log that was added
    unlogged: set[str] = set()  # the keys of those that were added before they were in the log
    waiting: list[Entry] = []
    new_faults: Run | None = None
    changes: Run | None = None
    last_events: dict[str, float] = {}  # by sensor and kind
    has_outage: bool = False
    told_outages: set[str] = set()  # that were open in the last message about them
    announced: set[str] = set()  # the sensors that the last message named as nearing a limit
    announced_since: float | None = None  # when the first of their waiting events came
    nearing_at: float = 0.0  # when one of them was last seen to be still on its way

    def add(self, entry: Entry) -> None:
        """An entry that a full disk keeps out of the log has no number. It counts only once."""
        event, is_repeat = entry.event, entry.key in self.unlogged
        if entry.number:
            self.taken = entry.number
            self.unlogged.discard(entry.key)
        else:
            self.unlogged.add(entry.key)
        if is_repeat or event.known:
            return
        sensor, fault = channel(event.node, event.quantity), _fault(event)
        is_recent = entry.noticed - self.last_events.get(fault, -math.inf) < RUN_ENDS_AFTER
        self.last_events[fault] = entry.noticed
        if entry.detail == REPLACED:
            return
        self.waiting.append(entry)
        del self.waiting[:-MOST_EVENTS]
        if is_recent and event.kind == OUT_OF_RANGE:  # It flaps, so it is always nearing its limit.
            self.announced.discard(sensor)
        if sensor in self.announced:
            self.announced_since = self.announced_since or entry.noticed
        elif (event.node, event.event) == (EVERY_NODE, "opened") and fault not in self.told_outages:
            self.has_outage = True
        elif is_recent or event.event == "closed":
            self.changes = self.changes or Run()
            self.changes.add(entry.noticed)
        else:
            self.new_faults = self.new_faults or Run()
            self.new_faults.add(entry.noticed)

    def follow_announced(self, now: float, nearing: Set[str], in_alert: Set[str]) -> None:
        """Once a sensor has turned back, an alert on it is a new fault again."""
        self.announced &= nearing | in_alert
        if self.announced & nearing:
            self.nearing_at = now

    def is_due(self, now: float) -> bool:
        new, changes = self.new_faults or Run(), self.changes or Run()
        within = SECOND_WITHIN if changes.messages == 1 else CHANGES_WITHIN
        due = min(new.due(NEW_PAUSE, NEW_WITHIN), changes.due(RUN_ENDS_AFTER, within))
        if since := self.announced_since:
            due = min(due, self.nearing_at + TOGETHER_SECONDS, since + ANNOUNCED_WITHIN)
        clock_went_back = now < max(new.last, changes.last, self.nearing_at) - TOGETHER_SECONDS
        return bool(self.waiting) and (self.has_outage or clock_went_back or now >= due)

    def mark_sent(self, now: float, announced: Set[str] = frozenset()) -> None:
        for event in (own.event for own in self.waiting if own.event.node == EVERY_NODE):
            self.told_outages.discard(_fault(event))
            self.told_outages.update([_fault(event)] * (event.event == "opened"))
        self.waiting, self.has_outage = [], False
        self.announced, self.announced_since = set(announced), None
        recent = self.last_events.items()
        self.last_events = {fault: at for fault, at in recent if now - at < RUN_ENDS_AFTER}
        for run in self.new_faults, self.changes:
            if run and run.waiting_since is not None:
                run.messages, run.waiting_since = run.messages + 1, None


def _fault(event: Event) -> str:
    return f"{channel(event.node, event.quantity)}\n{event.kind}"
