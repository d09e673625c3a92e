"""A watcher, put together from what the operator asked for."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, NamedTuple

from platformdirs import user_state_path

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.event_log import EventLog
from truefuse.fleet.alerts.history import FOLDER, History
from truefuse.fleet.alerts.state import ALERTS_FILE, AlertStore
from truefuse.fleet.alerts.tracker import Outputs
from truefuse.fleet.owner.notes import Note
from truefuse.fleet.watch.notes import LiveNotes
from truefuse.fleet.watch.present import StatusFile, hold_folder
from truefuse.fleet.watch.process import Watcher
from truefuse.fleet.watch.quantities import Followed, QuantityWatch, digest
from truefuse.fleet.watch.site import WatchedSite
from truefuse.readings.streams.quantities import QuantitiesReader
from truefuse.readings.streams.records import RecordReader
from truefuse.readings.streams.sources import Input, Topics

if TYPE_CHECKING:
    from truefuse.readings.streams.broker import Broker, Login


class WatchRequest(NamedTuple):
    followed: tuple[Followed, ...]
    topics: tuple[str, ...] = ()
    login: "Login | None" = None
    publish: str | None = None
    period: float | None = None
    state: Path | None = None
    history: int | None = None
    notes: Sequence[Note] = ()  # of the baseline
    needs_folder: bool = False  # if only a temporary one, for events and notes

    @property
    def name(self) -> str:
        """Such as `zigbee2mqtt-temperature`, so that watches of different things keep apart."""
        asked = [*self.topics, *(p for own in self.followed for p in own.selection.patterns)]
        return "-".join(re.findall(r"\w+", " ".join(asked)))[:60] or "input"


def assemble(
    request: WatchRequest, lines: IO[bytes], notices: Notices, cleanup: ExitStack
) -> Watcher:
    """Connected to its broker, if it has one, until `cleanup` unwinds."""
    first, *others = followed = request.followed
    selections = {own.name: own.selection for own in followed}
    reader = QuantitiesReader(selections) if others else RecordReader(first.selection)
    broker = _broker(request, notices)
    if request.topics and not broker:
        raise TruefuseError("--topic needs --broker, such as mqtt://localhost")
    source = (
        Topics(broker, list(request.topics), reader, notices)
        if broker and request.topics
        else Input(lines, reader, notices)
    )
    folder = request.state
    if broker and request.topics and not folder:
        which = digest([broker.address, broker.prefix, sorted(request.topics), first.subject])
        folder = user_state_path("truefuse") / f"{request.name}-{which[:8]}"
    if request.history and not folder:
        raise TruefuseError("--history needs a folder to be kept in; give --state DIR")
    lasting = folder
    if request.needs_folder and not folder:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="truefuse-watch-")))
    history = log = None
    if folder:
        hold_folder(folder, cleanup)
        (log := EventLog(folder)).create()
        if request.history:
            history = History(folder / FOLDER, request.history, first.selection.inputs, notices)
    notes, outputs = (
        LiveNotes(folder, request.notes, notices),
        Outputs(notices, broker, history, listed={}),
    )
    quantities = []
    for own in followed:
        file = ALERTS_FILE if own is first else f"alerts-{digest(own.name)[:12]}.npz"
        keeping = outputs._replace(store=AlertStore(folder, notices, file, log) if folder else None)
        quantities.append(QuantityWatch(own, own.name if others else "", keeping, notes))
    watcher = Watcher(source, WatchedSite(quantities, notes, notices), notices, request.period)
    watcher.folder, watcher.log, watcher.broker = folder, log, broker
    told = [f"ready: watching {', '.join(request.topics[:3]) or 'standard input'}"]
    told += [f"publishing to {broker.prefix}"] if broker else []
    notices.tell("; ".join(told + ([f"state in {lasting}"] if lasting else [])))
    if lasting:
        cleanup.enter_context(StatusFile(lasting, watcher, notices))
    if broker:
        cleanup.enter_context(broker)
    return watcher


def _broker(request: WatchRequest, notices: Notices) -> "Broker | None":
    if not request.login:
        return None
    from truefuse.readings.streams.broker import Broker

    return Broker(request.login, request.publish or f"truefuse/watch/{request.name}", notices)
