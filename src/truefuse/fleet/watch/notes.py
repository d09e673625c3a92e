"""The notes of a running `watch`, and the list of its sensors by which `note` makes them."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.common.output import write_atomically
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.owner import inventory, note_file
from truefuse.fleet.owner.notes import Note, OpenFault, review

# Seconds. A file that changed this recently may change again and keep its modification time.
_MTIME_RESOLUTION = 0.05
_LOCK_TIMEOUT = 0.05  # seconds for which a round waits on a writer; the next round tries again
# A new watch needs up to this many rounds to find a fault that an earlier check had found.
_ROUNDS_TO_FIND = 4 * DEFAULTS.learning_rounds


def is_under_way(note: Note, now: float) -> bool:
    """Whether it is a maintenance that has begun and not ended."""
    return note.kind == "maintenance" and (note.start or -math.inf) <= now < (note.end or math.inf)


class LiveNotes:
    """The notes in the state's `folder`. With no folder, only those `passed` on by a baseline.

    Attributes:
        notes: Replaced whenever one changes.
    """

    def __init__(self, folder: Path | None, passed: Sequence[Note], notices: Notices) -> None:
        self._folder, self._notices = folder, notices
        self._stamp: tuple[int, ...] | None = None
        self._covering: set[int] = set()
        self._retired: tuple[list[Note], dict[tuple[str | None, str], float]] = [], {}
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self.notes = [replace(note, number=number) for number, note in enumerate(passed, 1)]
        if folder:
            # Only once, so that a note which is removed here stays so.
            if not (folder / note_file.FILE_NAME).exists():
                note_file.pass_notes(passed, folder)
            self.notes = note_file.read_notes(folder)

    def refresh(self, judged_until: float | None) -> None:
        """Read what `note` has changed. A file that cannot be read changes nothing."""
        if not self._folder:
            return
        stamp: tuple[int, ...] = ()
        with suppress(OSError):
            status = (self._folder / note_file.FILE_NAME).stat()
            stamp = status.st_mtime_ns, status.st_size, status.st_ino
        if stamp == self._stamp:
            return
        try:
            notes = note_file.read_notes(self._folder, _LOCK_TIMEOUT)
        except (TruefuseError, OSError) as error:
            self._notices.warn("notes", f"{error}; the notes stay as they were", per_minute=1)
            return
        self._stamp = (
            None if stamp and abs(time.time() - stamp[0] / 1e9) < _MTIME_RESOLUTION else stamp
        )
        before = {note.number for note in self.notes}
        new = [note for note in notes if note.number not in before]
        for note in new:
            self._notices.tell_sparingly(
                "note", f"note {note.number}: {note.node}: {note.kind}", 30
            )
        self.notes = self.notes if notes == self.notes else notes
        # `note` took its start from the saved list of sensors, which may be a few rounds old.
        self._update([replace(note, start=judged_until) for note in new if note.from_now])

    def is_retired(self, quantity: str, node: str, now: float) -> bool:
        if self._retired[0] is not self.notes:
            retired = [note for note in self.notes if note.kind == "retired"]
            starts = {
                (n.quantity, n.node): -math.inf if n.start is None else n.start for n in retired
            }
            self._retired = self.notes, starts
        starts = self._retired[1]
        return min(starts.get((own, node), math.inf) for own in (quantity, None)) <= now

    def known(self, quantity: str, faults: list[OpenFault], now: float, rounds: int) -> set[str]:
        """The nodes whose faults are covered. A note that has lapsed is saved so."""
        live = [note for note in self.notes if note.kind == "known" and not note.lapsed]
        reviewed, covered = review(live, faults, [quantity], now, now)
        self._covering.update(note.number for note in covered.values())
        self._update(
            [
                new
                for old, new in zip(live, reviewed, strict=True)
                if (old.faults, old.lapsed) != (new.faults, new.lapsed)
                and (
                    new.number in self._covering
                    or new.lapsed != "ended"
                    or rounds > _ROUNDS_TO_FIND
                )
            ]
        )
        return {node for _, node in covered}

    def _update(self, changed: list[Note]) -> None:
        if not changed:
            return
        by_number = {note.number: note for note in changed}
        self.notes = [by_number.get(note.number, note) for note in self.notes]
        try:
            if self._folder:
                note_file.update_notes(self._folder, changed)
        except (TruefuseError, OSError) as error:
            self._notices.warn("notes", str(error), per_minute=1)

    @property
    def can_list(self) -> bool:
        return self._folder is not None and (self._writing is None or self._writing.done())

    def list_sensors(self, seen: inventory.Inventory, wait: bool = False) -> None:
        """On its own thread, so that a slow disk costs no round."""
        if self._folder:
            self._writing = self._writer.submit(self._write, self._folder, seen)
            if wait:
                self._writing.result()

    def _write(self, folder: Path, seen: inventory.Inventory) -> None:
        try:
            write_atomically(folder / inventory.FILE_NAME, seen.to_json())
        except OSError as error:
            text = f"cannot save {folder / inventory.FILE_NAME} ({error.strerror})"
            self._notices.warn("list", f"{text}; `note` will not know of new sensors", per_minute=1)
