"""The node's input, read on a thread of its own so that a silent sensor stops nothing."""

import threading
import time
from collections import deque

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.live.design import Evaluator, Fields, Reading
from truefuse.readings.streams.lines import Lines, split_lines

LONGEST_LINE = 1 << 16
_READ_AHEAD = 256
# A warning names a column when this many lines in a row have had no value for it.
_NULLS_TO_WARN = 5
# A round's displaced lines count up to this, so that a backlog from the start causes no warning.
_MOST_DISPLACED = 3
_SURPLUS_TO_WARN = 10  # displaced lines, beyond one for each that is used


class LineReadings:
    """Hands each round its reading: the newest, or with `numbered` the line of its number."""

    def __init__(
        self, stream: Lines, evaluator: Evaluator, numbered: bool, notices: Notices
    ) -> None:
        self._stream = stream
        self._evaluator = evaluator
        self._numbered = numbered
        self._notices = notices
        self._lines: deque[tuple[int, Fields | None]] = deque()
        self._wanted = 1
        self._nulls = self._displaced = self._surplus = 0
        self.ended = self._warned_of_surplus = False
        self._changed = threading.Condition()
        self.counts = {"used": 0, "bad": 0, "superseded": 0, "late": 0}

    def start(self, first_round: int) -> None:
        self._wanted = first_round
        threading.Thread(target=self._read, daemon=True).start()

    def exhausted(self, round: int) -> bool:
        """Has the input ended, with nothing left for `round` or later?"""
        with self._changed:
            self._advance(round)
            return self.ended and not self._lines

    def take(self, round: int) -> Reading | None:
        with self._changed:
            self._advance(round)
            self._wanted = round + 1
            self._warn_of_surplus()
            if not self._lines or (self._numbered and self._lines[0][0] > round):
                return None
            number, fields = self._lines.popleft()
        if fields is None:
            return None
        try:
            reading = self._evaluator.evaluate(fields)
        except TruefuseError as error:
            self._bad(number, error)
            return None
        self.counts["used"] += 1
        return reading

    def _warn_of_surplus(self) -> None:
        self._surplus += self._displaced if self.ended else min(self._displaced, _MOST_DISPLACED)
        self._displaced = 0
        if self._surplus > self.counts["used"] + _SURPLUS_TO_WARN and not self._warned_of_surplus:
            self._warned_of_surplus = True
            self._notices.warn(
                "fast",
                "readings come faster than the period, so each round uses the newest and "
                "skips the rest; to play a recording, make the network with --start",
            )

    def _advance(self, round: int) -> None:
        self._wanted = round
        while self._numbered and self._lines and self._lines[0][0] < round:
            number, fields = self._lines.popleft()
            if fields:
                self._late(number)
        if len(self._lines) <= _READ_AHEAD // 2:
            self._changed.notify()

    def _read(self) -> None:
        number = 0
        try:
            for number, line in enumerate(split_lines(self._stream.readline, LONGEST_LINE), 1):
                if self._numbered and number < self._wanted:
                    if line.strip():
                        self._late(number)
                    continue
                self._offer(number, self._parse(number, line))
                if number % 100 == 0:
                    time.sleep(0.001)  # Fast input must leave the rounds some processor time.
            if not number:
                self._notices.warn("empty", "the input ended before its first line")
        finally:
            self.ended = True

    def _parse(self, number: int, line: bytes) -> Fields | None:
        try:
            if len(line) > LONGEST_LINE:
                raise TruefuseError(f"it is longer than {LONGEST_LINE} bytes")
            if not line.strip():
                return None
            fields = self._evaluator.parse(line)
        except TruefuseError as error:
            self._bad(number, error)
            return None
        self._nulls = 0 if fields else self._nulls + 1
        if self._nulls == _NULLS_TO_WARN:
            empty = " and ".join(map(repr, self._evaluator.empty_columns(line)))
            text = f"{_NULLS_TO_WARN} input lines in a row made no reading: line {number} has"
            self._notices.warn("null", f"{text} no value for {empty}", per_minute=1)
        return fields

    def _offer(self, number: int, fields: Fields | None) -> None:
        with self._changed:
            if self._numbered:
                self._changed.wait_for(lambda: len(self._lines) < _READ_AHEAD)
            elif fields is None:
                return
            elif self._lines:
                self._lines.clear()
                self.counts["superseded"] += 1
                self._displaced += 1
            self._lines.append((number, fields))

    def _bad(self, number: int, error: TruefuseError) -> None:
        self.counts["bad"] += 1
        self._notices.warn("input", f"input line {number} skipped: {error}")

    def _late(self, number: int) -> None:
        self.counts["late"] += 1
        self._notices.warn(
            "late input",
            f"input line {number} belongs to round {number}, which is over; such lines are "
            "skipped, since the network was made with --start",
            per_minute=1,
        )
