"""A node's standard error, which no fault may flood."""

import sys
import time

from truefuse.common.text import printable


class Notices:
    def __init__(self) -> None:
        self._minutes: dict[str, tuple[float, int]] = {}

    def tell(self, text: str) -> None:
        # Text may quote an input line, whose escapes must not reach a terminal.
        sys.stderr.write(printable(text) + "\n")
        sys.stderr.flush()

    def warn(self, kind: str, text: str, per_minute: int = 30) -> None:
        """Write a warning, unless this minute has had its share of that kind."""
        now = time.monotonic()
        began, count = self._minutes.get(kind, (now, 0))
        if now - began >= 60:
            began, count = now, 0
        self._minutes[kind] = began, count + 1
        if count < per_minute:
            last = per_minute > 1 and count + 1 == per_minute
            self.tell(f"warning: {text}" + (" (no more of these this minute)" if last else ""))
