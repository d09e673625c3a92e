"""Tells the broker when `watch` hangs, as the connection would live on in its own thread."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from truefuse.readings.streams.broker import Broker

HUNG_SECONDS = 60.0  # far longer than a round takes to judge
_POLL_SECONDS = 1.0


class Availability:
    """The status is `offline` while the loop is `stalled`, and `online` again once it goes on."""

    def __init__(self, broker: "Broker", stalled: Callable[[], float]) -> None:
        self._broker, self._stalled = broker, stalled
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()

    def _follow(self) -> None:
        was_hung = False
        while not self._closed.wait(_POLL_SECONDS):
            if (is_hung := self._stalled() >= HUNG_SECONDS) != was_hung:
                was_hung = is_hung
                status = b"offline" if is_hung else b"online"
                self._broker.retain_at(self._broker.status_topic, status)
