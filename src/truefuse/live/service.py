"""A process that runs until it is told to stop, and then stops at once."""

import os
import signal
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from truefuse.common.errors import EXPECTED_ERRORS, error_line
from truefuse.common.notices import Notices
from truefuse.live.line_writer import LineWriter


class Service:
    """Takes over the signals and both outputs. Make it first, so that no signal comes too early."""

    def __init__(self) -> None:
        self._signal: int | None = None
        ctrl_break = getattr(signal, "SIGBREAK", signal.SIGTERM)  # Only Windows has it.
        for number in (signal.SIGINT, signal.SIGTERM, ctrl_break):
            signal.signal(number, self._stop)
        self._output, self._errors = LineWriter(1), LineWriter(2)
        encoding = os.device_encoding(2) or sys.stderr.encoding  # A Windows console has its own.
        self.notices = Notices(
            lambda text: self._errors.put(text.encode(encoding, "backslashreplace"))
        )

    def stopping(self) -> bool:
        return self._signal is not None or self._output.error is not None

    def write(self, line: bytes, patient: bool = False) -> None:
        """One line on standard output. Unless `patient`, it never waits for the reader."""
        while patient and self._output.is_behind and not self.stopping():
            time.sleep(0.01)
        dropped = self._output.dropped
        self._output.put(line + b"\n")
        if self._output.dropped > dropped:
            text = f"standard output is not being read; lines dropped so far: {dropped + 1}"
            self.notices.warn("unread", text, per_minute=1)

    def run(self, work: Callable[[], None]) -> NoReturn:
        """Do `work`, which watches `stopping` and saves what it must, and end the process."""
        failure = None
        try:
            work()
        except EXPECTED_ERRORS as error:
            failure = error_line(error)
        self._output.drain(self.stopping)
        if self._output.error and not self._signal:
            cause = self._output.error.strerror
            failure = failure or f"error: cannot write to standard output ({cause})"
        if failure:
            self.notices.tell(failure)
        self._errors.drain(self.stopping)
        # Python's own exit would wait for threads that are stuck in a read, or abort over them.
        os._exit(1 if failure else 130 if self._signal == signal.SIGINT else 0)

    def _stop(self, number: int, _: object) -> None:
        self._signal = number
