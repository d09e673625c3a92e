"""Sends the log's events. Each recipient has a thread, so none delays a round or another."""

import threading
import time
from collections.abc import Callable, Sequence

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.batching import Backlog
from truefuse.fleet.alerts.event_log import Entry, EventLog
from truefuse.fleet.alerts.recipients import Notification, Recipient, service_of
from truefuse.fleet.watch.site import WatchedSite
from truefuse.readings.streams.channels import channel

_POLL_SECONDS = 0.25
_FIRST_RETRY, _SLOWEST_RETRY = 1.0, 60.0
_LAST_TRY_SECONDS = 5.0  # that a stop waits for what is unsent


class Notifier:
    """A message counts as sent once it is accepted, so a crash may repeat one but loses none."""

    def __init__(
        self,
        recipients: Sequence[Recipient],
        log: EventLog,
        site: WatchedSite,
        compose: Callable[[list[Entry], list[str]], Notification],
        notices: Notices,
    ) -> None:
        self._log, self._site, self._compose, self._notices = log, site, compose, notices
        self._closing = threading.Event()
        saved = log.progress(Backlog)
        gone = saved.keys() - {recipient.name for recipient in recipients}
        # A new recipient takes over what one that is gone never got. So do the others of its
        # service, whose numbers may have moved up, and they all start from the furthest behind.
        moved = {name for name in saved if service_of(name) in map(service_of, gone)}
        newest = sum(entry.number for entry in log.recent(1))
        start = min((saved.pop(name).taken for name in moved), default=newest)
        self._backlogs = {own: saved.get(own.name) or Backlog(start) for own in recipients}
        for recipient, backlog in self._backlogs.items():
            self._save(recipient.name, backlog)
        for name in gone:
            self._save(name, None)
        self._threads = [
            threading.Thread(target=self._serve, args=item, daemon=True)
            for item in self._backlogs.items()
        ]

    def __enter__(self) -> None:
        for thread in self._threads:
            thread.start()

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        deadline = time.monotonic() + _LAST_TRY_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        for recipient, backlog in self._backlogs.items():
            if backlog.waiting:
                text = f"a message to {recipient.name} is unsent; it waits in the --state, if any"
                self._notices.warn("unsent", text)

    def _serve(self, recipient: Recipient, backlog: Backlog) -> None:
        retry, last = 0.0, False
        while not last:
            last = self._closing.wait(retry or _POLL_SECONDS)
            self._refill(backlog)
            if not (backlog.waiting and (last or retry or backlog.is_due(time.time()))):
                continue
            if self._send(recipient, backlog):
                if retry:
                    self._notices.tell(f"messages reach {recipient.name} again")
                retry = 0.0
            else:
                text = f"cannot send to {recipient.name}; it will be tried again"
                self._notices.warn(f"notify {recipient.name}", text, per_minute=1)
                retry = min(2 * retry or _FIRST_RETRY, _SLOWEST_RETRY)

    def _refill(self, backlog: Backlog) -> None:
        for entry in self._log.unwritten.copy().values():
            backlog.add(entry)
        try:
            for entry in self._log.after(backlog.taken):
                backlog.add(entry)
        except TruefuseError as error:
            self._notices.warn("log", str(error), per_minute=1)
        if backlog.announced:
            in_alert = {channel(own.node, own.quantity) for own in self._site.alerts}
            backlog.follow_announced(time.time(), set(self._site.nearing), in_alert)

    def _send(self, recipient: Recipient, backlog: Backlog) -> bool:
        # A note may have come while the event waited.
        known = {(own.node, own.quantity, own.since) for own in self._site.alerts if own.known}
        news = [
            entry
            for entry in backlog.waiting
            if (entry.event.node, entry.event.quantity, entry.event.since) not in known
        ]
        nearing = self._site.nearing if news else []
        if news and not recipient.send(self._compose(news, nearing)):
            return False
        backlog.mark_sent(time.time(), set(nearing))
        self._save(recipient.name, backlog)
        return True

    def _save(self, recipient: str, backlog: Backlog | None) -> None:
        try:
            self._log.save_progress(recipient, backlog)
        except TruefuseError as error:
            text = f"{error}; a restart may send some messages again"
            self._notices.warn("progress", text, per_minute=1)
