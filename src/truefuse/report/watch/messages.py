"""The events of `watch` in words, for notifications and for `status`."""

import re
from collections.abc import Sequence
from datetime import datetime

from truefuse.common.text import counted, printable, some
from truefuse.fleet.alerts.event_log import Entry
from truefuse.fleet.alerts.events import Event, OpenAlert
from truefuse.fleet.owner.notes import EVERY_NODE
from truefuse.readings.streams.channels import channel
from truefuse.readings.tables.zones import find_zone

MOST_LINES = 300  # Beyond them, a message only names the sensors.
# Services do not escape a title, so it holds only such names.
_PLAIN_NAME = re.compile(r"[\w /-]{1,40}")


def sensor(about: Event | OpenAlert) -> str:
    if about.node == EVERY_NODE:
        return f"Every sensor of {about.quantity}" if about.quantity else "The whole fleet"
    return printable(channel(about.node, about.quantity))


def local_time(time: str, zone: str = "UTC") -> str:
    return f"{datetime.fromisoformat(time).astimezone(find_zone(zone)):%Y-%m-%d %H:%M:%S %Z}"


def finding(about: Event | OpenAlert, zone: str = "UTC") -> str:
    kind = about.kind + " (known)" * about.known
    return f"{sensor(about)}: {kind} since {local_time(about.since, zone)}"


def sentence(entry: Entry, zone: str = "UTC") -> str:
    event = entry.event
    if event.event == "opened":
        return finding(event, zone) + f"; {entry.detail}" * bool(entry.detail) + "."
    span = f"{event.kind} from {local_time(event.since, zone)} to {local_time(event.time, zone)}"
    if entry.detail:
        return f"{sensor(event)}: {span}; closed, as {entry.detail}."
    now = "" if event.reading is None else f"; now reads {event.reading:.6g}"
    return f"{sensor(event)} has mended: {span}{now}."


def message(
    entries: list[Entry], zone: str = "UTC", nearing: Sequence[str] = ()
) -> tuple[str, str, bool]:
    """Its title, which tells how each sensor stands now; its body; and whether any is in alert."""
    latest = {sensor(entry.event): entry for entry in entries}
    states: dict[str, list[str]] = {"in alert": [], "mended": [], "no longer in alert": []}
    for name, entry in latest.items():
        ended = "no longer in alert" if entry.detail else "mended"
        states["in alert" if entry.event.event == "opened" else ended].append(name)
    states = {state: names for state, names in states.items() if names}
    parts = []
    for state, names in states.items():
        named = len(names) <= 3 and all(map(_PLAIN_NAME.fullmatch, names))
        kinds = {latest[name].event.kind for name in names}
        kind = f" ({min(kinds)})" if len(kinds) == 1 and state == "in alert" else ""
        parts.append(f"{some(names) if named else counted(len(names), 'sensor')} {state}{kind}")
    lines = [sentence(entry, zone) for entry in entries[-MOST_LINES:]]
    if len(entries) > MOST_LINES:
        lines.append(f"{counted(len(entries) - MOST_LINES, 'earlier event')} left out.")
        lines += [f"Now {state}: {', '.join(names)}." for state, names in states.items()]
    if nearing:
        parts.append(f"{counted(len(nearing), 'sensor')} nearing a limit")
        lines.append(f"Moving towards a limit, or just past it: {printable(', '.join(nearing))}.")
    return f"truefuse: {'; '.join(parts)}", "\n".join(lines), "in alert" in states
