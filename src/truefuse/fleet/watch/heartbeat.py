"""Fetches a URL every minute, for a service that raises the alarm when that stops."""

import threading
from collections.abc import Callable
from http.client import HTTPException
from urllib.request import urlopen

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices

EVERY_SECONDS = 60.0
_PATIENCE = 10.0


class Heartbeat:
    """`turns` counts the turns of the loop, so that a `watch` which hangs is noticed too."""

    def __init__(self, url: str, turns: Callable[[], int], notices: Notices) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise TruefuseError("--heartbeat takes a URL that begins with http:// or https://")
        self._url, self._turns, self._notices = url, turns, notices
        self._closed = threading.Event()

    def __enter__(self) -> None:
        threading.Thread(target=self._beat, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def _beat(self) -> None:
        seen = 0
        while not self._closed.wait(EVERY_SECONDS if seen else 0.1):
            before, seen = seen, self._turns()
            try:
                if seen != before:
                    urlopen(self._url, timeout=_PATIENCE).close()
            except (OSError, ValueError, HTTPException):  # Its text may quote the URL, a secret.
                self._notices.warn("heartbeat", "the --heartbeat URL cannot be fetched", 1)
