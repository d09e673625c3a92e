"""When events are sent: the first of a run at once, and the rest together when the run pauses."""

import math

from msgspec import Struct

from truefuse.fleet.alerts.event_log import Entry
from truefuse.fleet.alerts.evidence import REPLACED
from truefuse.fleet.owner.notes import EVERY_NODE

TOGETHER_SECONDS = 2.0  # The first event waits so long for others of its round.
LEAST_PAUSE = 10.0
RUN_ENDS_AFTER = 3600.0  # seconds with no event
# The longest that an event waits for a run's second message, and for each later one.
SECOND_WITHIN, LATER_WITHIN = 600.0, 7200.0
# Closings, and alerts that come back, have a run of their own. A sensor that flaps thus delays no
# other's alert. Its own present state is never older than this.
CHANGES_WITHIN = 3600.0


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

    def due(self, later_within: float) -> float:
        """The pause grows with the run, so a fast cause and a slow one give as few messages."""
        if self.waiting_since is None:
            return math.inf
        if not self.messages:
            return self.waiting_since + TOGETHER_SECONDS
        pause = min(max(self.messages * (self.last - self.first), LEAST_PAUSE), RUN_ENDS_AFTER)
        longest = SECOND_WITHIN if self.messages == 1 else later_within
        return min(self.last + pause, self.waiting_since + longest)


class Backlog(Struct):
    """One recipient's. It is saved when nothing waits, and refilled from the log at a restart."""

    taken: int = 0  # the number of the last entry that was added
    waiting: list[Entry] = []
    alerts: Run | None = None
    changes: Run | None = None
    closed_at: dict[str, float] = {}  # by sensor and kind
    has_outage: bool = False

    def add(self, entry: Entry) -> None:
        event, self.taken = entry.event, entry.number
        if event.known or entry.detail == REPLACED:
            return
        self.waiting.append(entry)
        fault = f"{event.node}\n{event.quantity}\n{event.kind}"
        if event.event == "closed":
            self.closed_at[fault] = entry.noticed
        if entry.noticed - self.closed_at.get(fault, -math.inf) < RUN_ENDS_AFTER:
            self.changes = self.changes or Run()
            self.changes.add(entry.noticed)
        elif event.node == EVERY_NODE:
            self.has_outage = True
        else:
            self.alerts = self.alerts or Run()
            self.alerts.add(entry.noticed)

    def is_due(self, now: float, all_in_alert: bool = False) -> bool:
        """With `all_in_alert`, no further sensor can join the run, so it need not pause."""
        alerts, changes = self.alerts or Run(), self.changes or Run()
        clock_went_back = now < max(alerts.last, changes.last) - TOGETHER_SECONDS
        is_complete = all_in_alert and alerts.waiting_since is not None and alerts.messages > 0
        due = min(alerts.due(LATER_WITHIN), changes.due(CHANGES_WITHIN))
        return bool(self.waiting) and (
            self.has_outage or is_complete or clock_went_back or now >= due
        )

    def mark_sent(self, now: float) -> None:
        self.waiting, self.has_outage = [], False
        self.closed_at = {k: at for k, at in self.closed_at.items() if now - at < RUN_ENDS_AFTER}
        for run in self.alerts, self.changes:
            if run and run.waiting_since is not None:
                run.messages, run.waiting_since = run.messages + 1, None
