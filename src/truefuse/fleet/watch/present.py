"""`present.json`: how a `watch` stands, for `truefuse status`; and the lock on its folder."""

import threading
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct
from platformdirs import user_state_path

from truefuse.common.errors import TruefuseError
from truefuse.common.formats import Versioned, refuse_newer
from truefuse.common.notices import Notices
from truefuse.common.output import write_atomically
from truefuse.common.text import some
from truefuse.fleet.alerts.events import OpenAlert, iso_time
from truefuse.fleet.watch.process import HUNG_SECONDS, Watcher

FORMAT = 1
FILE_NAME, _LOCK = "present.json", "watch.lock"
# It is written when a finding changes, and otherwise this seldom, to spare a memory card.
_POLL_SECONDS, _SAVE_SECONDS = 0.25, 30.0
_LOCK_SECONDS = 0.5  # `status` holds the lock for a moment.


class WatchStatus(Struct):
    saved: str
    zone: str
    round: int
    sensors: int
    learning: bool
    last_reading: str | None
    alerts: list[OpenAlert]
    suspects: list[OpenAlert]
    stopped: bool = False  # in an orderly way
    format: int = FORMAT

    @property
    def is_stale(self) -> bool:
        """A watch that is judging would have saved it since."""
        age = time.time() - datetime.fromisoformat(self.saved).timestamp()
        return age > _SAVE_SECONDS + HUNG_SECONDS


def hold_folder(folder: Path, cleanup: ExitStack) -> None:
    """Keep other watchers out of it."""
    if folder.exists() and not folder.is_dir():
        raise TruefuseError(f"{folder} is a file; --state needs a folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        cleanup.enter_context(FileLock(folder / _LOCK, _LOCK_SECONDS))
    except Timeout:
        raise TruefuseError(f"another watch uses {folder}; give this one another --state") from None


def default_folder() -> Path:
    """That of the one watch which this user has run with no `--state`."""
    found = sorted(path.parent for path in user_state_path("truefuse").glob(f"*/{FILE_NAME}"))
    if len(found) != 1:
        known = f", such as {some(map(str, found))}" * bool(found)
        raise TruefuseError(f"give the --state folder of a watch{known}")
    return found[0]


def is_running(folder: Path) -> bool:
    try:
        with FileLock(folder / _LOCK, 0):
            return False
    except Timeout:
        return True


def read_status(folder: Path) -> WatchStatus:
    path = folder / FILE_NAME
    if not path.is_file():
        raise TruefuseError(f"{folder} is not the --state of a watch: it has no {FILE_NAME}")
    try:
        text = path.read_bytes()
        refuse_newer(msgspec.json.decode(text, type=Versioned).number, FORMAT, path)
        return msgspec.json.decode(text, type=WatchStatus)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise TruefuseError(f"{path} is damaged: {error}") from None


class StatusFile:
    """Written on its own thread, so that a slow disk costs no round."""

    def __init__(self, folder: Path, watcher: Watcher, notices: Notices) -> None:
        self._path, self._watcher, self._notices = folder / FILE_NAME, watcher, notices
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._shown: object = None
        self._due = 0.0

    def __enter__(self) -> None:
        heard = None
        if self._path.exists():
            try:
                heard = read_status(self._path.parent).last_reading
            except TruefuseError as error:
                self._notices.warn("present", f"{error}; it is written anew")
        self._heard_before = heard
        self._write()
        self._thread.start()

    def __exit__(self, failure: object, *_: object) -> None:
        self._closed.set()
        self._thread.join()
        self._due = 0.0
        self._write(stopped=failure is None)

    def _follow(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            if not self._watcher.has_hung:
                self._write()

    def _write(self, stopped: bool = False) -> None:
        site, heard = self._watcher.site, self._watcher.last_reading_at
        suspects = [suspect for own in site.trackers for suspect in own.suspects]
        learning = any(own.monitor.learning for own in site.trackers)
        shown = site.size, learning, site.alerts, suspects, heard is None
        if shown == self._shown and time.monotonic() < self._due:
            return
        self._shown, self._due = shown, time.monotonic() + _SAVE_SECONDS
        present = WatchStatus(
            saved=iso_time(time.time()),
            zone=site.zone,
            round=site.roster.round,
            sensors=site.size,
            learning=learning,
            last_reading=iso_time(heard) if heard else self._heard_before,
            alerts=site.alerts,
            suspects=suspects,
            stopped=stopped,
        )
        try:
            write_atomically(self._path, msgspec.json.encode(present))
        except OSError as error:
            text = f"cannot save {self._path} ({error.strerror}); `status` will be out of date"
            self._notices.warn("present", text, per_minute=1)
