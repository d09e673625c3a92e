"""`notes.sqlite`: a folder's notes. A `watch` may read it while `note` writes it.

The file may come from anybody, so it must have exactly our one table, and each row is checked.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.common.formats import refuse_newer
from truefuse.common.text import printable
from truefuse.fleet.owner.notes import Note

FORMAT = 1
FILE_NAME = "notes.sqlite"
MOST_NOTES, MOST_BYTES = 10_000, 50_000_000
_TABLE = "CREATE TABLE notes (number INTEGER PRIMARY KEY AUTOINCREMENT, note TEXT NOT NULL)"
_LOCK_TIMEOUT = 10.0  # seconds to wait for another writer


def read_notes(folder: Path, patience: float = _LOCK_TIMEOUT) -> list[Note]:
    """In the order of their numbers; none if the folder has no such file."""
    if not (folder / FILE_NAME).exists():
        return []
    with _opened(folder, "DEFERRED", patience) as database:
        return _rows(database) if database else []


def add_notes(folder: Path, notes: Iterable[Note]) -> list[Note]:
    """Returns them with their numbers. Each keeps its own, if it has one that is free."""
    with _writing(folder) as database:
        return [_insert(database, note) for note in notes]


def update_notes(folder: Path, notes: Iterable[Note]) -> None:
    """By their numbers. One that has been removed meanwhile stays so."""
    with _writing(folder) as database:
        for note in notes:
            _update(database, note)


def remove_note(folder: Path, number: int) -> Note:
    found = [note for note in read_notes(folder) if note.number == number]
    if not found:
        raise TruefuseError(f"{folder} has no note {number}; `truefuse note {folder}` lists them")
    with _writing(folder) as database:
        database.execute("DELETE FROM notes WHERE number = ?", [number])
    return found[0]


def gather_notes(*folders: Path | None) -> list[Note]:
    """Those of a baseline and of an `--out` that is written again: each once, the oldest first."""
    found: dict[tuple[object, ...], Note] = {}
    for folder in filter(None, folders):
        found = {_identity(note): note for note in read_notes(folder)} | found
    return sorted(found.values(), key=lambda note: (note.made, note.number))


def pass_notes(notes: Iterable[Note], folder: Path) -> None:
    """Into the next `--out`. Any other note that is there already stays."""
    if notes := list(notes):
        with _writing(folder) as database:
            numbers = {_identity(note): note.number for note in _rows(database)}
            for note in notes:
                if number := numbers.get(_identity(note)):
                    _update(database, replace(note, number=number))
                else:
                    _insert(database, note)


def _identity(note: Note) -> tuple[object, ...]:
    return note.made, note.node, note.kind, note.quantity


def _text(note: Note) -> str:
    return msgspec.json.encode(replace(note, number=0)).decode()


def _insert(database: sqlite3.Connection, note: Note) -> Note:
    taken = database.execute("SELECT 1 FROM notes WHERE number = ?", [note.number]).fetchone()
    row = [None if taken or note.number < 1 else note.number, _text(note)]
    return replace(note, number=database.execute("INSERT INTO notes VALUES (?, ?)", row).lastrowid)


def _update(database: sqlite3.Connection, note: Note) -> None:
    database.execute("UPDATE notes SET note = ? WHERE number = ?", [_text(note), note.number])


def _rows(database: sqlite3.Connection) -> list[Note]:
    rows = database.execute("SELECT * FROM notes ORDER BY number").fetchmany(MOST_NOTES + 1)
    if len(rows) > MOST_NOTES:
        raise sqlite3.DataError(f"it has over {MOST_NOTES:,} notes")
    return [replace(msgspec.json.decode(text, type=Note), number=number) for number, text in rows]


@contextmanager
def _writing(folder: Path) -> Iterator[sqlite3.Connection]:
    with _opened(folder, "IMMEDIATE", _LOCK_TIMEOUT) as database:
        assert database
        yield database
        count, size = database.execute("SELECT count(*), total(length(note)) FROM notes").fetchone()
        if count > MOST_NOTES or 2 * size > MOST_BYTES:
            raise TruefuseError(f"{folder} is full of notes, at {count - 1:,}; remove some")


@contextmanager
def _opened(folder: Path, mode: str, patience: float) -> Iterator[sqlite3.Connection | None]:
    """In one transaction. None is for a reader of a file that has no table yet."""
    path = folder / FILE_NAME
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise TruefuseError(f"{path} is a link or a folder, not a file of notes")
    if path.exists() and path.stat().st_size > MOST_BYTES:
        raise TruefuseError(f"{path} is too large to be a file of notes")
    try:
        with closing(sqlite3.connect(path, patience, isolation_level=None)) as database, database:
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute(f"BEGIN {mode}")
            refuse_newer(database.execute("PRAGMA user_version").fetchone()[0], FORMAT, path)
            listed = (
                "SELECT sql FROM sqlite_master WHERE type != 'table' OR name != 'sqlite_sequence'"
            )
            schema = database.execute(listed).fetchall()
            if schema not in ([], [(_TABLE,)]):
                raise sqlite3.DataError("it holds something other than notes")
            if not schema and mode == "IMMEDIATE":
                database.execute(_TABLE)
                database.execute(f"PRAGMA user_version = {FORMAT}")
            yield database if schema or mode == "IMMEDIATE" else None
    except sqlite3.OperationalError as error:
        raise TruefuseError(f"cannot use {path}: {printable(str(error))}") from None
    except (sqlite3.Error, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise TruefuseError(f"{path} is damaged: {printable(str(error))}") from None
