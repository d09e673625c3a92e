"""A watcher, put together from what the operator asked for."""

import hashlib
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import msgspec
from platformdirs import user_state_path

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.diagnosis.baseline import Baseline
from truefuse.diagnosis.monitor import Monitor
from truefuse.fleet.alerts.history import FOLDER, History
from truefuse.fleet.alerts.lookout import Outputs
from truefuse.fleet.alerts.state import Keeper, Roster
from truefuse.fleet.watch.model import Predictor
from truefuse.fleet.watch.process import Watcher
from truefuse.readings.streams.records import Picker
from truefuse.readings.streams.selection import Selection
from truefuse.readings.streams.sources import Input, Topics

if TYPE_CHECKING:
    from truefuse.readings.streams.broker import Broker, Login


class CheckedPast(NamedTuple):
    """What `check` learnt from a log."""

    names: list[str]
    baseline: Baseline
    prediction: Predictor | None


class WatchRequest(NamedTuple):
    selection: Selection
    topics: tuple[str, ...] = ()
    login: "Login | None" = None
    publish: str | None = None
    period: float | None = None
    angle: bool = False
    past: CheckedPast | None = None
    state: Path | None = None
    history: int | None = None

    @property
    def name(self) -> str:
        """Such as `zigbee2mqtt-temperature`, so that watches of different things keep apart."""
        asked = [*self.topics, *self.selection.columns, self.selection.value or ""]
        return "-".join(re.findall(r"\w+", " ".join(asked)))[:60] or "input"

    @property
    def subject(self) -> str:
        """A digest of what is measured. More topics or columns only bring more sensors."""
        past = self.past and [self.past.names, self.past.baseline.offset.tolist()]
        value = (self.selection.value or "").casefold()
        return _digest([value, self.angle, past])


def assemble(
    request: WatchRequest, lines: IO[bytes], notices: Notices, cleanup: ExitStack
) -> Watcher:
    """Connected to its broker, if it has one, until `cleanup` unwinds."""
    picker, past = Picker(request.selection), request.past
    broker = _broker(request, notices)
    if request.topics and not broker:
        raise TruefuseError("--topic needs --broker, such as mqtt://localhost")
    source = (
        Topics(broker, list(request.topics), picker, notices)
        if broker and request.topics
        else Input(lines, picker, notices)
    )
    folder = request.state
    if broker and request.topics and not folder:
        which = _digest([broker.address, broker.prefix, sorted(request.topics), request.subject])
        folder = user_state_path("truefuse") / f"{request.name}-{which[:8]}"
    if request.history and not folder:
        raise TruefuseError("--history needs a folder to be kept in; give --state DIR")
    keeper = history = None
    if folder:
        _hold(folder, cleanup)
        keeper = Keeper(folder, notices)
        if request.history:
            history = History(folder / FOLDER, request.history, request.selection.inputs, notices)
    names = list(past.names) if past else []
    watcher = Watcher(
        source,
        request.selection,
        (
            Monitor(len(names), request.angle, past.baseline if past else None),
            Roster(request.subject, names),
        ),
        Outputs(notices, broker, history, keeper),
        request.period,
        past.prediction if past else None,
    )
    told = [f"ready: watching {', '.join(request.topics[:3]) or 'standard input'}"]
    told += [f"publishing to {broker.prefix}"] if broker else []
    notices.tell("; ".join(told + ([f"state in {folder}"] if folder else [])))
    if broker:
        cleanup.enter_context(broker)
    return watcher


def _broker(request: WatchRequest, notices: Notices) -> "Broker | None":
    if not request.login:
        return None
    from truefuse.readings.streams.broker import Broker

    return Broker(request.login, request.publish or f"truefuse/watch/{request.name}", notices)


def _hold(folder: Path, cleanup: ExitStack) -> None:
    """Keep other watchers out of the folder."""
    if folder.exists() and not folder.is_dir():
        raise TruefuseError(f"{folder} is a file; --state needs a folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = cleanup.enter_context((folder / "watch.lock").open("ab"))
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TruefuseError(f"another watch uses {folder}; give this one --state") from None


def _digest(parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()
