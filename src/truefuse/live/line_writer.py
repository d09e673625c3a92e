"""Output written on a thread of its own, so that a reader who stops reading stops nothing else."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable

MOST_UNREAD = 1 << 22  # bytes


class LineWriter:
    """Lines for a file descriptor. Past `MOST_UNREAD`, the oldest unwritten ones are dropped."""

    def __init__(self, descriptor: int) -> None:
        self.dropped = 0
        self.error: OSError | None = None
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        self._unwritten = 0
        self._changed = threading.Condition()
        threading.Thread(target=self._write, daemon=True).start()

    @property
    def is_behind(self) -> bool:
        return self._unwritten > MOST_UNREAD // 2

    def put(self, line: bytes) -> None:
        with self._changed:
            while self._lines and self._unwritten + len(line) > MOST_UNREAD:
                self._unwritten -= len(self._lines.popleft())
                self.dropped += 1
            self._lines.append(line)
            self._unwritten += len(line)
            self._changed.notify()

    def drain(self, stopping: Callable[[], bool], seconds: float = 0.25) -> None:
        """Wait until all is written; once `stopping`, wait only `seconds` more."""
        while self._unwritten and not self.error and seconds > 0:
            time.sleep(0.01)
            seconds -= 0.01 * stopping()

    def _write(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._lines)
                rest = line = self._lines.popleft()
            try:
                while rest:
                    try:
                        rest = rest[os.write(self._descriptor, rest) :]
                    except BlockingIOError:  # Whoever shares the pipe can make it non-blocking.
                        time.sleep(0.01)
            except OSError as error:
                self.error = error
                return
            with self._changed:
                self._unwritten -= len(line)
