"""A web server whose processor time is limited, so that no flood of requests delays a round."""

import logging
import socket
import threading
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress import wasyncore
from waitress.server import create_server

# Of one core, for each of the two threads. Python runs one thread at a time, so the rest is the
# rounds'. A thread that has been idle may take `_BURST_SECONDS` at once.
SHARE, _BURST_SECONDS = 0.1, 0.3
# macOS lets a process open 256 files, and the rounds need some for the state and the broker.
MOST_CONNECTIONS = 100
_IDLE_SECONDS = 10  # after which a connection that does nothing is closed
_LONGEST_REQUEST = 32_768  # bytes; room for a note's text in any alphabet


class Throttle:
    """Holds the thread that calls it to its `SHARE` of the processor."""

    def __init__(self) -> None:
        self._used, self._paid_until = 0.0, 0.0

    def delay(self, used: float, now: float) -> float:
        """How long to sleep, when the thread has `used` so many seconds in all."""
        self._paid_until = max(self._paid_until, now) + (used - self._used) / SHARE
        self._used = used
        return max(self._paid_until - now - _BURST_SECONDS / SHARE, 0)

    def wait(self) -> None:
        if delay := self.delay(time.thread_time(), time.monotonic()):
            time.sleep(delay)


class ThrottledServer:
    """One thread moves bytes for all connections, and one answers whole requests in turn."""

    def __init__(self, application: WSGIApplication, listener: socket.socket) -> None:
        self._application, self._answering = application, Throttle()
        self._channels: dict[int, Any] = {}
        # It would write a line for each waiting request, on an output that may be blocked.
        logging.getLogger("waitress").setLevel(logging.CRITICAL)
        self._server: Any = create_server(
            self._answer,
            map=self._channels,
            sockets=[listener],
            threads=1,
            ident="truefuse",
            connection_limit=MOST_CONNECTIONS,
            channel_timeout=_IDLE_SECONDS,
            cleanup_interval=1,
            # It then sees that a waiting browser has given up, and spends no time on its answer.
            channel_request_lookahead=1,
            max_request_header_size=_LONGEST_REQUEST,
            max_request_body_size=_LONGEST_REQUEST,
        )
        self._closing = False
        self._thread = threading.Thread(target=self._move_bytes, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._thread.join(1)

    def _answer(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        self._answering.wait()
        return self._application(environ, start)

    def _move_bytes(self) -> None:
        throttle = Throttle()
        while not self._closing:
            wasyncore.loop(0.2, use_poll=True, map=self._channels, count=1)
            throttle.wait()
        self._server.task_dispatcher.shutdown(timeout=0.5)
        wasyncore.close_all(self._channels)
