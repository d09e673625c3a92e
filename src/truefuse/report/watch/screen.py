"""`watch` in a terminal: a table that follows the rounds, under the notices as they come."""

import threading
from collections import deque

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table

from truefuse.common.text import counted
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.alerts.event_log import Entry
from truefuse.fleet.owner.notes import EVERY_NODE
from truefuse.fleet.watch.present import WatchStatus
from truefuse.fleet.watch.process import Watcher
from truefuse.readings.streams.channels import channel
from truefuse.report.common.terminal import plain
from truefuse.report.watch.messages import finding, local_time, sentence

_REFRESH_SECONDS = 0.25
_KEPT_NOTICES = 1000
_LINES_AROUND_TABLE = 8


class WatchScreen:
    """It draws on a thread of its own, so that a paused terminal holds up no alert."""

    def __init__(self) -> None:
        self.watcher: Watcher | None = None
        self._notices: deque[str] = deque(maxlen=_KEPT_NOTICES)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)

    def tell(self, text: str) -> None:
        self._notices.append(text.rstrip("\n"))

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join(1)

    def _draw(self) -> None:
        console, last = Console(highlight=False), False
        options = {"redirect_stdout": False, "redirect_stderr": False}
        with Live(console=console, auto_refresh=False, **options) as live:  # type: ignore[arg-type]
            while not last:
                last = self._done.wait(_REFRESH_SECONDS)
                while self._notices:
                    text = self._notices.popleft()
                    console.print(plain(text, "red" if text.startswith("alert:") else ""))
                if self.watcher:
                    live.update(fleet_table(self.watcher, console.height), refresh=True)


def fleet_table(watcher: Watcher, height: int) -> Group:
    """Alerts first; then the other sensors, as far as there is room."""
    line, trackers = watcher.line, watcher.site.trackers
    if not line:
        return Group(plain("waiting for readings", "dim"))
    readings = {channel(n, own.label): v for own in trackers for n, v in own.readings.items()}
    expected = {channel(n, own.label): v for own in trackers for n, v in own.expected.items()}
    alerts = {channel(alert.node, alert.quantity): alert for alert in watcher.site.alerts}
    suspects = {channel(s.node, s.quantity): s for own in trackers for s in own.suspects}
    names = [name for name, alert in alerts.items() if alert.node == EVERY_NODE]
    names += [channel(name, own.label) for own in trackers for name in own.sensors]
    names.sort(key=lambda name: (name not in alerts, name not in suspects, name))
    shown = names[: max(height - _LINES_AROUND_TABLE, 3)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("sensor", overflow="ellipsis", no_wrap=True, max_width=40)
    table.add_column("reading", justify="right")
    table.add_column("expected", justify="right")
    table.add_column("alert", no_wrap=True)
    for name in shown:
        alert = alerts.get(name) or suspects.get(name)
        found = f"{alert.kind} since {alert.since[:19].replace('T', ' ')}" if alert else ""
        found = f"suspect: {found}" if name in suspects else found
        found = f"known: {found}" if (known := alert and alert.known) else found
        style = "yellow" if name in suspects or known else "bold red" * bool(alert)
        cells = [name, _number(readings.get(name)), _number(expected.get(name)), found]
        table.add_row(*map(plain, cells), style=style)
    if alerts:
        state = plain(f"{len(alerts)} open alert{'s' * (len(alerts) > 1)}", "bold red")
    elif line["learning"]:
        state = plain(
            f"learning: alerts begin after about {DEFAULTS.learning_rounds} rounds", "yellow"
        )
    else:
        state = plain("no open alert", "green")
    consensus = "" if trackers[1:] else f"consensus {_number(line['consensus'])}; "
    head = (
        f"{line['time'][:19].replace('T', ' ')} UTC, round {line['round']}: "
        f"{consensus}{line['reporting']} of {line['sensors']} report"
    )
    more = [plain(f"and {len(names) - len(shown)} more", "dim")] if names != shown else []
    return Group(plain(""), plain(head, "bold"), table, *more, state)


def status_lines(present: WatchStatus, running: bool, entries: list[Entry]) -> list[str]:
    zone, heard = present.zone, present.last_reading
    state = "running" if running else "NOT running" + ": it has crashed" * (not present.stopped)
    state += ", but has hung or cannot save its state" * (running and present.is_stale)
    lines = [
        f"watch is {state}. As of {local_time(present.saved, zone)}: "
        f"{counted(present.sensors, 'sensor')}, round {present.round:,}"
        f"{', still learning' * present.learning}.",
        f"The last reading came at {local_time(heard, zone)}." if heard else "No reading has come.",
    ]
    events = [f"{local_time(own.event.time, zone)}  {sentence(own, zone)}" for own in entries]
    for heading, listed, otherwise in (
        ("Open alerts", [finding(own, zone) for own in present.alerts], ["", "No open alert."]),
        ("Suspect", [finding(own, zone) for own in present.suspects], []),
        ("Recent events", events, []),
    ):
        lines += ["", f"{heading}:", *(f"  {line}" for line in listed)] if listed else otherwise
    return lines


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.5g}"
