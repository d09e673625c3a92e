"""Readings and findings as a long table, in numbered CSV files of which the oldest are deleted."""

import csv
import io
import math
import re
from collections import deque
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from time import time as now

from truefuse.common.days import DAY
from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.common.output import spreadsheet_text

FOLDER = "history"
COLUMNS = ["time", "node", "value", "expected", "alert"]
SMALLEST = 10_000
# The history shrinks by one file at a time, so it stays at least nine tenths full.
_FILES = 10
_LARGEST_ROUND = 1 << 22  # bytes
_NAME = re.compile(r"readings-(\d{6,})\.csv")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


def parse_size(text: str) -> int:
    """Bytes, from such as `50MB`."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)b?", text.strip().lower())
    size = int(float(match[1]) * _UNITS[match[2]]) if match else 0
    if size < SMALLEST:
        raise TruefuseError(f"--history takes a size of 10kB or more, such as 50MB, not {text!r}")
    return size


class History:
    """Its files never hold more than `size` bytes in all, and end on a whole row."""

    def __init__(self, folder: Path, size: int, inputs: Sequence[str], notices: Notices) -> None:
        self._folder, self._size, self._notices = folder, size, notices
        inputs = [f"{name}_input" if name.lower() in COLUMNS else name for name in inputs]
        self._header = _as_csv([[*COLUMNS, *inputs]])
        self._width = len(COLUMNS) + len(inputs)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = filter(None, (_NAME.fullmatch(path.name) for path in folder.iterdir()))
        self._numbers = deque(sorted(int(match[1]) for match in found))
        self._sizes = deque(self._path(number).stat().st_size for number in self._numbers)
        self._appendable = bool(self._numbers) and self._repair_newest()
        self._last_time, self._last_names = self._last_round()

    def has(self, time: float, name: str) -> bool:
        """Whether the files reached this row when they were opened. They may lead the state."""
        time = round(time, 3)
        return time < self._last_time or (
            time == self._last_time and spreadsheet_text(name) in self._last_names
        )

    def _last_round(self) -> tuple[float, set[str]]:
        paths = [path for path in map(self._path, self._numbers) if path.exists()]
        if not paths:
            return -math.inf, set()
        with paths[-1].open("rb") as file:
            file.seek(max(paths[-1].stat().st_size - _LARGEST_ROUND, 0))
            lines = file.read().decode(errors="replace").split("\n")[1:-1]
        try:
            when = lines[-1].partition(",")[0]
            rows = csv.reader(line for line in lines if line.startswith(when))
            last = datetime.fromisoformat(when).timestamp()
            return last if last < now() + DAY else -math.inf, {row[1] for row in rows}
        except (IndexError, ValueError, csv.Error):
            return -math.inf, set()

    def append(self, rows: Iterable[Sequence[object]]) -> None:
        """A full disk costs these rows, and nothing else."""
        try:
            self._write(_as_csv([*row, *[None] * (self._width - len(row))] for row in rows))
        except OSError as error:
            text = f"cannot write to {self._folder} ({error.strerror}); the history has a gap"
            self._notices.warn("history", text, per_minute=1)

    def _write(self, content: bytes) -> None:
        if len(self._header) + len(content) > self._size:
            text = f"a round takes {len(content)} bytes, more than --history allows; it is not kept"
            self._notices.warn("history", text, per_minute=1)
            return
        if not content:
            return
        if not self._is_room_in_newest(len(content)):
            self._numbers.append(self._numbers[-1] + 1 if self._numbers else 1)
            self._sizes.append(0)
            self._appendable = True
        if not self._sizes[-1]:
            content = self._header + content
        while sum(self._sizes) + len(content) > self._size:
            self._path(self._numbers[0]).unlink(missing_ok=True)
            self._numbers.popleft()
            self._sizes.popleft()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        try:
            with self._path(self._numbers[-1]).open("ab") as file:
                file.write(content)
        except OSError:
            self._appendable = False  # Unless it can be mended.
            self._appendable = self._repair_newest()
            raise
        self._sizes[-1] += len(content)

    def _is_room_in_newest(self, length: int) -> bool:
        if not self._appendable:
            return False
        # The operator may have moved the file away, and its successor needs a header.
        present = self._path(self._numbers[-1]).exists()
        return not self._sizes[-1] or (present and self._sizes[-1] + length <= self._size / _FILES)

    def _repair_newest(self) -> bool:
        """Cut off a row that a crash or a full disk left unfinished. May the file be continued?"""
        path = self._path(self._numbers[-1])
        with path.open("r+b") as file:
            same_columns = file.readline() == self._header
            start = file.seek(max(path.stat().st_size - SMALLEST, 0))
            self._sizes[-1] = file.truncate(start + file.read().rfind(b"\n") + 1)
        if not self._sizes[-1]:
            path.unlink()
        return same_columns or not self._sizes[-1]

    def _path(self, number: int) -> Path:
        return self._folder / f"readings-{number:06}.csv"


def _as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in rows)
    return text.getvalue().encode()
