"""Sends the log's events. Each recipient has a thread, so none delays a round or another."""

import threading
import time
from collections.abc import Callable, Sequence

import msgspec

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.batching import Backlog
from truefuse.fleet.alerts.event_log import Entry, EventLog
from truefuse.fleet.alerts.recipients import Notification, Recipient
from truefuse.fleet.watch.site import WatchedSite

_GLANCE = 0.25
_FIRST_RETRY, _SLOWEST_RETRY = 1.0, 60.0
_LAST_TRY_SECONDS = 5.0  # that a stop waits for what is unsent


class Notifier:
    """A message counts as sent once it is accepted, so a crash may repeat one but loses none."""

    def __init__(
        self,
        recipients: Sequence[Recipient],
        log: EventLog,
        site: WatchedSite,
        compose: Callable[[list[Entry]], Notification],
        notices: Notices,
    ) -> None:
        self._log, self._site, self._compose, self._notices = log, site, compose, notices
        self._closing = threading.Event()
        saved = {name: msgspec.json.decode(t, type=Backlog) for name, t in log.progress().items()}
        gone = saved.keys() - {recipient.name for recipient in recipients}
        # A new recipient takes over what one that is gone never got.
        newest = sum(entry.number for entry in log.recent(1))
        start = min((saved[name].taken for name in gone), default=newest)
        self._backlogs = {own: saved.get(own.name) or Backlog(start) for own in recipients}
        for recipient, backlog in self._backlogs.items():
            log.save_progress(recipient.name, msgspec.json.encode(backlog))
        for name in gone:
            log.save_progress(name, None)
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
            last = self._closing.wait(retry or _GLANCE)
            try:
                for entry in self._log.after(backlog.taken):
                    backlog.add(entry)
                if backlog.waiting and (last or backlog.is_due(time.time(), self._all_in_alert())):
                    self._send(recipient, backlog)
                    if retry:
                        self._notices.tell(f"messages reach {recipient.name} again")
                retry = 0.0
            except TruefuseError as error:
                self._notices.warn(f"notify {recipient.name}", str(error), per_minute=1)
                retry = min(2 * retry or _FIRST_RETRY, _SLOWEST_RETRY)

    def _all_in_alert(self) -> bool:
        alerts = self._site.alerts
        return len(alerts) >= self._site.size and len({alert.kind for alert in alerts}) == 1

    def _send(self, recipient: Recipient, backlog: Backlog) -> None:
        # A note may have come while the event waited.
        known = {(own.node, own.quantity, own.since) for own in self._site.alerts if own.known}
        news = [
            entry
            for entry in backlog.waiting
            if (entry.event.node, entry.event.quantity, entry.event.since) not in known
        ]
        if news and not recipient.send(self._compose(news)):
            raise TruefuseError(f"cannot send to {recipient.name}; it will be tried again")
        backlog.mark_sent(time.time())
        self._log.save_progress(recipient.name, msgspec.json.encode(backlog))
