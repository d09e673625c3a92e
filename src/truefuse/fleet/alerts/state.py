"""`alerts.npz`: what has been learnt of the sensors, and the open alerts."""

import io
import time
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from truefuse.common.arrays import read_arrays
from truefuse.common.errors import TruefuseError
from truefuse.common.formats import NewerFormatError, Versioned, refuse_newer
from truefuse.common.notices import Notices
from truefuse.common.output import write_atomically
from truefuse.diagnosis.online.monitor import Monitor
from truefuse.fleet.alerts.event_log import Entry, EventLog

FORMAT = 2
ALERTS_FILE = "alerts.npz"
# Between alerts it is saved this seldom, and more seldom if it is large, to spare a memory card.
_SAVE_SECONDS, _BYTES_A_SECOND = 30.0, 50_000


class Roster(Struct):
    """What the monitor does not know: who its nodes are, and how far the input has come."""

    # What is watched. Another quantity or baseline makes what was learnt worthless.
    subject: str
    names: list[str] = []
    # Those that --ignore leaves out. They stay in the monitor's past.
    retired: set[str] = set()
    # Since when, for sensors whose readings are not seen, but whose silence is known.
    silent: dict[str, float] = {}
    round: int = 0
    # The latest time among the records judged, if they carry their own.
    time: float | None = None
    # Events that led to this state, and that may not be in the log yet.
    unlogged: list[Entry] = []
    # The usual seconds between rounds, so that a fleet which is silent from a restart is noticed.
    gap: float = 0.0
    # Sensors that have had one reading, with its round. They give way when there is no room.
    seen_once: dict[str, int] = {}
    format: int = FORMAT


class AlertStore:
    """The file in one folder. Writing is on its own thread, so that a slow disk costs no round.

    An event is saved with the state that it led to, and only then goes into the `log`. After a
    crash it is therefore either in the state, or yet to happen; it is never logged twice.
    """

    def __init__(
        self, folder: Path, notices: Notices, name: str = ALERTS_FILE, log: EventLog | None = None
    ) -> None:
        self.path, self._log = folder / name, log
        self._logged: set[str] = set()
        self._notices = notices
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._due = time.monotonic() + _SAVE_SECONDS

    def load(self, subject: str) -> tuple[Monitor, Roster] | None:
        for draft in self.path.parent.glob(f".{self.path.name}.*.tmp"):
            draft.unlink()
        if not self.path.exists():
            return None
        try:
            monitor, roster = self._read()
            if roster.subject == subject:
                self._add_to_log(roster.unlogged)
                return monitor, roster
            why = f"{self.path} was learnt from other readings or another baseline"
        except NewerFormatError:
            raise
        except TruefuseError as error:
            why = str(error)
        names = (self.path.with_name(f"{self.path.name}.old-{number}") for number in count(1))
        kept = self.path.rename(next(name for name in names if not name.exists()))
        self._notices.warn("state", f"{why}; set aside as {kept.name}, starting afresh")
        return None

    def _read(self) -> tuple[Monitor, Roster]:
        arrays = read_arrays(self.path)
        try:
            text = arrays.pop("roster").tobytes()
            refuse_newer(msgspec.json.decode(text, type=Versioned).number, FORMAT, self.path)
            roster, monitor = msgspec.json.decode(text, type=Roster), Monitor.restore(arrays)
            if len(set(roster.names)) != len(roster.names) or len(roster.names) != monitor.nodes:
                raise ValueError("its names are not those of its sensors")
        except NewerFormatError:
            raise
        except (KeyError, ValueError, RecursionError, msgspec.DecodeError) as error:
            raise TruefuseError(f"{self.path} is damaged: {error}") from None
        roster.format = FORMAT
        return monitor, roster

    def save_soon(self) -> None:
        self._due = 0.0

    def record(self, entry: Entry, roster: Roster) -> None:
        self.save_soon()
        if self._log:
            roster.unlogged.append(entry)

    def save_if_due(self, monitor: Monitor, roster: Roster) -> None:
        if time.monotonic() >= self._due and (self._writing is None or self._writing.done()):
            roster.unlogged = [own for own in roster.unlogged if own.key not in self._logged]
            arrays = _arrays(monitor, roster)
            size = sum(array.nbytes for array in arrays.values())
            self._due = time.monotonic() + max(_SAVE_SECONDS, size / _BYTES_A_SECOND)
            self._writing = self._writer.submit(self._write, arrays, list(roster.unlogged))

    def close(self, monitor: Monitor, roster: Roster) -> None:
        self._writer.shutdown()
        self._write(_arrays(monitor, roster), roster.unlogged)

    def _write(self, arrays: dict[str, Any], entries: list[Entry]) -> None:
        np.savez(content := io.BytesIO(), **arrays)
        try:
            write_atomically(self.path, content.getvalue(), mode=0o600)
        except OSError as error:
            text = f"cannot save {self.path} ({error.strerror}); a restart would lose what is new"
            self._notices.warn("save", text, per_minute=1)
        self._add_to_log(entries)

    def _add_to_log(self, entries: list[Entry]) -> None:
        try:
            if self._log and entries:
                self._log.add(entries)
            self._logged = {entry.key for entry in entries}
        except TruefuseError as error:
            self._notices.warn("log", f"{error}; new events are logged once it works", per_minute=1)


def _arrays(monitor: Monitor, roster: Roster) -> dict[str, Any]:
    return monitor.state() | {"roster": np.frombuffer(msgspec.json.encode(roster), np.uint8)}
