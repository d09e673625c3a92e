"""`events.sqlite`: the latest openings and closings of alerts, and how far they have been sent."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.common.formats import refuse_newer
from truefuse.common.text import printable
from truefuse.fleet.alerts.events import Event

FORMAT = 1
FILE_NAME = "events.sqlite"
MOST_EVENTS = 50_000  # some 20 MB
_TIMEOUT_SECONDS = 10.0  # seconds to wait for another writer
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (
    number INTEGER PRIMARY KEY, key TEXT UNIQUE NOT NULL,
    node TEXT NOT NULL, quantity TEXT NOT NULL, entry TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_sensor ON events (node, quantity);
CREATE TABLE IF NOT EXISTS deliveries (recipient TEXT PRIMARY KEY, progress BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
Progress = TypeVar("Progress", bound=Struct)


class Entry(Struct, omit_defaults=True):
    event: Event
    key: str  # unique, so that an entry which is added again is kept once
    noticed: float  # by the wall clock; the event's own time is that of the readings
    # In words: what an opened alert reads, or why a closed one ended if it has not mended.
    detail: str = ""
    number: int = 0  # its place in the log


class EventLog:
    """Each call has a connection of its own, so any thread or process may make it.

    Attributes:
        unwritten: The entries that `add` has failed to write so far, as on a full disk.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.unwritten: dict[str, Entry] = {}

    def recent(self, most: int = 50) -> list[Entry]:
        """The newest first."""
        return self._select("ORDER BY number DESC LIMIT ?", most)

    def of_sensor(self, node: str, quantity: str = "", most: int = 50) -> list[Entry]:
        """The newest first. `quantity` is empty unless several are followed."""
        condition = "WHERE node = ? AND quantity = ? ORDER BY number DESC LIMIT ?"
        return self._select(condition, node, quantity, most)

    def after(self, number: int) -> list[Entry]:
        """The oldest first."""
        return self._select("WHERE number > ? ORDER BY number", number)

    def create(self) -> None:
        self.path.touch(mode=0o600)
        with self._opened() as database:
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                database.executescript(_SCHEMA)

    def add(self, entries: Sequence[Entry]) -> None:
        rows = [
            (own.key, own.event.node, own.event.quantity, msgspec.json.encode(own).decode())
            for own in entries
        ]
        try:
            with self._opened() as database:
                database.executemany("INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?)", rows)
                oldest = "(SELECT max(number) FROM events) - ?"
                database.execute(f"DELETE FROM events WHERE number <= {oldest}", [MOST_EVENTS])
        except TruefuseError:
            self.unwritten.update({own.key: own for own in entries})
            raise
        for own in entries:
            self.unwritten.pop(own.key, None)

    def progress(self, kind: type[Progress]) -> dict[str, Progress]:
        """What `save_progress` was last given for each recipient."""
        with self._opened() as database:
            rows = database.execute("SELECT recipient, progress FROM deliveries").fetchall()
            return {name: msgspec.json.decode(text, type=kind) for name, text in rows}

    def save_progress(self, recipient: str, progress: Struct | None) -> None:
        """None forgets the recipient."""
        with self._opened() as database:
            database.execute("DELETE FROM deliveries WHERE recipient = ?", [recipient])
            if progress is not None:
                text = msgspec.json.encode(progress)
                database.execute("INSERT INTO deliveries VALUES (?, ?)", [recipient, text])

    def _select(self, clause: str, *values: object) -> list[Entry]:
        if not self.path.exists():
            return []
        with self._opened() as database:
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                return []
            rows = database.execute(f"SELECT number, entry FROM events {clause}", values).fetchall()
            return [replace(msgspec.json.decode(text, type=Entry), number=n) for n, text in rows]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, _TIMEOUT_SECONDS)) as database, database:
                database.execute("PRAGMA trusted_schema = OFF")
                version = database.execute("PRAGMA user_version").fetchone()[0]
                refuse_newer(version, FORMAT, self.path)
                yield database
        except sqlite3.OperationalError as error:
            raise TruefuseError(f"cannot use {self.path}: {printable(str(error))}") from None
        except (sqlite3.Error, msgspec.DecodeError, RecursionError) as error:
            text = f"{self.path} is damaged ({printable(str(error))}); move it away to start anew"
            raise TruefuseError(text) from None
