"""The events of `watch` in words, for notifications and for `status`."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import product

from truefuse.common.text import counted, printable, some
from truefuse.fleet.alerts.event_log import Entry
from truefuse.fleet.alerts.events import Event, OpenAlert
from truefuse.fleet.alerts.evidence import SEEMS_RENAMED
from truefuse.fleet.owner.notes import EVERY_NODE
from truefuse.readings.streams.channels import channel
from truefuse.readings.tables.zones import find_zone

MOST_LINES = 300  # Beyond them, a message only names the sensors.
# Services do not escape a title, so it holds only such names.
_PLAIN_NAME = re.compile(r"[\w /-]{1,40}")
# No reading can show whether a sensor was renamed, so the owner is asked to look.
_ALARMING = "in alert", "failed or renamed"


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
    """Its title, which tells how each sensor stands now; its body; and whether it is an alert."""
    latest = {sensor(entry.event): entry for entry in entries}
    states = {
        state: names
        for state in (*_ALARMING, "mended", "no longer in alert")
        if (names := [name for name, entry in latest.items() if _state(entry) == state])
    }
    # The whole fleet is not counted as a sensor, and comes first.
    fleets = {name for name, entry in latest.items() if entry.event.node == EVERY_NODE}
    parts = []
    for whole, (state, every) in product([True, False], states.items()):
        if not (names := [name for name in every if (name in fleets) == whole]):
            continue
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
    return f"truefuse: {'; '.join(parts)}", "\n".join(lines), any(map(states.get, _ALARMING))


def _state(entry: Entry) -> str:
    if entry.event.event == "opened":
        return "in alert"
    if entry.detail.startswith(SEEMS_RENAMED):
        return "failed or renamed"
    return "no longer in alert" if entry.detail else "mended"
