"""Fetches a URL every minute, for a service that raises the alarm when that stops."""

import threading
from collections.abc import Callable
from http.client import HTTPException
from urllib.request import urlopen

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices

EVERY_SECONDS = 60.0
_TIMEOUT_SECONDS = 10.0


class Heartbeat:
    """It stops while the loop `has_hung`, so that this is noticed as a dead `watch` is."""

    def __init__(self, url: str, has_hung: Callable[[], bool], notices: Notices) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise TruefuseError("--heartbeat takes a URL that begins with http:// or https://")
        self._url, self._has_hung, self._notices = url, has_hung, notices
        self._closed = threading.Event()

    def __enter__(self) -> None:
        threading.Thread(target=self._beat, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def _beat(self) -> None:
        while not self._closed.is_set():
            try:
                if not self._has_hung():
                    urlopen(self._url, timeout=_TIMEOUT_SECONDS).close()
            except (OSError, ValueError, HTTPException):  # Its text may quote the URL, a secret.
                self._notices.warn("heartbeat", "the --heartbeat URL cannot be fetched", 1)
            self._closed.wait(EVERY_SECONDS)
