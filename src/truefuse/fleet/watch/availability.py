"""Tells the broker when `watch` hangs, as the connection would live on in its own thread."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from truefuse.readings.streams.broker import Broker

_POLL_SECONDS = 1.0


class Availability:
    """The status is `offline` while the loop `has_hung`, and `online` again once it goes on."""

    def __init__(self, broker: "Broker", has_hung: Callable[[], bool]) -> None:
        self._broker, self._has_hung = broker, has_hung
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
            if (is_hung := self._has_hung()) != was_hung:
                was_hung = is_hung
                status = b"offline" if is_hung else b"online"
                self._broker.retain_at(self._broker.status_topic, status)
