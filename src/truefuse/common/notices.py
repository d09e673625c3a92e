"""A node's standard error, which no fault may flood."""

import sys
import time
from collections.abc import Callable

from truefuse.common.text import printable


def _to_standard_error(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


class Notices:
    def __init__(self, write: Callable[[str], None] = _to_standard_error) -> None:
        self._write = write
        self._minutes: dict[str, tuple[float, int]] = {}

    def tell(self, text: str) -> None:
        # Text may quote an input line, whose escapes must not reach a terminal.
        self._write(printable(text) + "\n")

    def warn(self, kind: str, text: str, per_minute: int = 30) -> None:
        self.tell_sparingly(kind, f"warning: {text}", per_minute)

    def tell_sparingly(self, kind: str, text: str, per_minute: int) -> None:
        """Write a line, unless this minute has had its share of that kind."""
        now = time.monotonic()
        began, count = self._minutes.get(kind, (now, 0))
        if now - began >= 60:
            began, count = now, 0
        self._minutes[kind] = began, count + 1
        if count < per_minute:
            last = per_minute > 1 and count + 1 == per_minute
            self.tell(text + (" (no more of these this minute)" if last else ""))
