"""When events are sent. What a recipient has not heard of goes soon; what it has heard of may wait.

There are three sorts of event, and a message holds all that are waiting when any is due.

- A new fault. It waits only for others that follow it closely.
- Wrong values of a sensor that the last message named as nearing a limit. They also wait for the
  others that were named, so that a power cut gives few messages however slowly the fridges warm.
- A closing, or an alert that comes back. These wait longer each time, so that none floods.

An outage of the whole fleet never waits, unless the recipient takes the last one to be still open.
"""

import math
from collections.abc import Set

from msgspec import Struct

from truefuse.diagnosis.findings import FAILURES, OUT_OF_RANGE
from truefuse.fleet.alerts.event_log import MOST_EVENTS, Entry
from truefuse.fleet.alerts.events import Event
from truefuse.fleet.alerts.evidence import REPLACED
from truefuse.fleet.owner.notes import EVERY_NODE
from truefuse.readings.streams.channels import channel

TOGETHER_SECONDS = 2.0  # The first event waits so long for others of its round.
# New faults are sent when none has come for so many seconds: for a run's second message, and for
# each later one. So a brief cause is told at once, and one of five minutes in three messages.
SECOND_PAUSE, LATER_PAUSE = 10.0, 120.0
NEW_WITHIN = 300.0  # if others keep coming; and so long a pause ends their run
REPEAT_SECONDS = 3600.0  # An alert that opens again within this time has come back.
# The longest that a change waits for a run's second message, and for each later one.
SECOND_WITHIN, CHANGES_WITHIN = 600.0, 3600.0
# The wait for named sensors: for each that is nearing a limit or in alert, and in all. A few may be
# so by chance, and waiting for them would save few messages.
WAIT_FOR_EACH, ANNOUNCED_WITHIN = 300.0, 3600.0


class Run(Struct):
    """Events that follow each other closely, by the wall clock."""

    first: float = 0.0
    last: float = 0.0
    messages: int = 0
    waiting_since: float | None = None

    def add(self, time: float, ends_after: float) -> None:
        if not -TOGETHER_SECONDS < time - self.last < ends_after:
            self.first, self.messages = time, 0
        self.last = time
        self.waiting_since = min(time, self.waiting_since or time)

    def due(self, pause: float, within: float) -> float:
        if self.waiting_since is None:
            return math.inf
        if not self.messages:
            return self.waiting_since + TOGETHER_SECONDS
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
    announced_wait: float = 0.0  # how long their events may wait
    has_unforeseen: bool = False  # whether a new fault waits that is not theirs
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
        is_recent = entry.noticed - self.last_events.get(fault, -math.inf) < REPEAT_SECONDS
        self.last_events[fault] = entry.noticed
        if entry.detail == REPLACED:
            return
        self.waiting.append(entry)
        del self.waiting[:-MOST_EVENTS]
        if is_recent and event.kind == OUT_OF_RANGE:  # It flaps, so it is always nearing its limit.
            self.announced.discard(sensor)
        is_about_values = event.kind == OUT_OF_RANGE or event.kind not in FAILURES
        is_foreseen = sensor in self.announced and is_about_values
        if (event.node, event.event) == (EVERY_NODE, "opened") and fault not in self.told_outages:
            self.has_outage = True
        elif (is_recent or event.event == "closed") and not is_foreseen:
            self.changes = self.changes or Run()
            self.changes.add(entry.noticed, REPEAT_SECONDS)
        else:
            self.has_unforeseen |= not is_foreseen
            self.new_faults = self.new_faults or Run()
            self.new_faults.add(entry.noticed, NEW_WITHIN)

    def follow_announced(self, now: float, nearing: Set[str], in_alert: Set[str]) -> None:
        """Once a sensor has turned back, an alert on it is a new fault again."""
        self.announced &= (troubled := nearing | in_alert)
        self.announced_wait = min(WAIT_FOR_EACH * len(troubled), ANNOUNCED_WITHIN)
        if self.announced & nearing:
            self.nearing_at = now

    def is_due(self, now: float) -> bool:
        new, changes = self.new_faults or Run(), self.changes or Run()
        due = new.due(SECOND_PAUSE if new.messages == 1 else LATER_PAUSE, NEW_WITHIN)
        if (since := new.waiting_since) and not self.has_unforeseen:
            due = max(due, min(self.nearing_at + TOGETHER_SECONDS, since + self.announced_wait))
        # This pause grows with the run, so fast flapping and slow give as few messages.
        pause = max(changes.messages * (changes.last - changes.first), SECOND_PAUSE)
        within = SECOND_WITHIN if changes.messages == 1 else CHANGES_WITHIN
        due = min(due, changes.due(pause, within))
        clock_went_back = now < max(new.last, changes.last, self.nearing_at) - TOGETHER_SECONDS
        return bool(self.waiting) and (self.has_outage or clock_went_back or now >= due)

    def mark_sent(self, now: float, announced: Set[str] = frozenset()) -> None:
        for event in (own.event for own in self.waiting if own.event.node == EVERY_NODE):
            self.told_outages.discard(_fault(event))
            self.told_outages.update([_fault(event)] * (event.event == "opened"))
        self.waiting, self.has_outage = [], False
        self.announced, self.has_unforeseen = set(announced), False
        recent = self.last_events.items()
        self.last_events = {fault: at for fault, at in recent if now - at < REPEAT_SECONDS}
        for run in self.new_faults, self.changes:
            if run and run.waiting_since is not None:
                run.messages, run.waiting_since = run.messages + 1, None


def _fault(event: Event) -> str:
    return f"{channel(event.node, event.quantity)}\n{event.kind}"
