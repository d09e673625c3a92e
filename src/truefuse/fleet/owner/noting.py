"""`note`: from what the owner types to the notes in a folder."""

import math
import os
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.diagnosis.findings import OUT_OF_RANGE
from truefuse.fleet.owner.inventory import Inventory, read_inventory
from truefuse.fleet.owner.note_file import add_notes, read_notes, remove_note, update_notes
from truefuse.fleet.owner.notes import EVERY_NODE, KINDS, LONGEST_TEXT, Kind, Note, OpenFault
from truefuse.readings.streams.numbers import AmbiguityError
from truefuse.readings.streams.times import TimeColumn
from truefuse.readings.tables.large import ParseOptions
from truefuse.readings.tables.layout import matching

Moment = str | float | datetime
_LEAST_UNIX_TIME = 1e8  # in 1973; a smaller number is a year, a day or a typo


def note(
    folder: str | os.PathLike[str],
    node: str | None = None,
    kind: str | None = None,
    *,
    start: Moment | None = None,
    end: Moment | None = None,
    quantity: str | None = None,
    text: str = "",
    remove: int | None = None,
) -> list[Note]:
    """Tell `check` or `watch` what you know of a sensor. With no node, return the notes.

    Args:
        folder: The `--out` of a check, or the `--state` of a `watch`, which may be running.
        node: A node, a device, a pattern such as `F*`, or `*` for all.
        kind: `known`, `normal`, `recalibrated`, `maintenance` or `retired`.
        start: The command's `--from`. A time with no offset is in the log's zone.
        end: The command's `--to`.
        quantity: The one that the note is about; by default all of the node's.
        text: Your own words, which show in the report.
        remove: The number of a note to remove.

    Returns:
        The notes that were made, listed or removed.
    """
    folder = Path(folder)
    inventory = read_inventory(folder)
    if node is None:
        if kind or quantity or text or start is not None or end is not None:
            raise TruefuseError("a note needs a node and a kind, as in: note DIR T3 known")
        return read_notes(folder) if remove is None else [remove_note(folder, remove)]
    if remove is not None:
        raise TruefuseError("--remove takes only a note's number, and no node")
    if len(text) > LONGEST_TEXT:
        raise TruefuseError(f"--text takes at most {LONGEST_TEXT:,} characters")
    nodes = _nodes(str(node), quantity, inventory)
    draft = Note(
        node=EVERY_NODE,
        kind=_kind(kind),
        quantity=quantity,
        start=_time(start, "--from", inventory),
        end=_time(end, "--to", inventory),
        text=text.encode(errors="replace").decode(),
        made=time.time(),
    )
    _require_consistent(draft, nodes)
    drafts = [replace(draft, node=name) for name in nodes]
    if ended := _ended_maintenance(drafts, read_notes(folder)):
        update_notes(folder, ended)
        return ended
    return add_notes(folder, [made for own in drafts for made in _completed(own, inventory)])


def _kind(given: str | None) -> Kind:
    if given is None:
        raise TruefuseError(f"give the note's kind after its node: {', '.join(KINDS)}")
    for kind in KINDS:
        if kind == given.casefold():
            return kind
    raise unknown_name("kind of note", given, KINDS)


def _nodes(given: str, quantity: str | None, inventory: Inventory) -> list[str]:
    quantities = dict.fromkeys(sensor.quantity for sensor in inventory.sensors)
    if quantity is not None and quantity not in quantities:
        raise unknown_name("quantity", quantity, quantities)
    sensors = [sensor for sensor in inventory.sensors if quantity in (None, sensor.quantity)]
    names = list(dict.fromkeys(sensor.node for sensor in sensors))
    if given in (EVERY_NODE, *names):
        return [given]
    found = [sensor.node for sensor in sensors if sensor.device == given != ""]
    if not found and any(mark in given for mark in "*?["):
        found = [names[place] for place in matching(given, names)]
    if not found:
        devices = filter(None, (sensor.device for sensor in sensors))
        raise unknown_name(f"{quantity} node" if quantity else "node", given, [*names, *devices])
    return list(dict.fromkeys(found))


def _time(given: Moment | None, option: str, inventory: Inventory) -> float | None:
    if given is None:
        return None
    text, number = str(given).strip(), math.nan
    with suppress(ValueError):
        number = float(text)
    if not inventory.dated:
        if not abs(number) < 1e300:
            raise TruefuseError(f"the log has no dates, so {option} takes a number, not {text!r}")
        return number
    parsing = ParseOptions(date_order=inventory.date_order, timezone=inventory.zone or None)
    (found,) = TimeColumn(parsing, None).read("time", [text], [""], None)
    counts_from_zero = (inventory.last or math.inf) < _LEAST_UNIX_TIME
    if isinstance(found, float) and (found > _LEAST_UNIX_TIME or counts_from_zero):
        return found
    why = (
        "could be read in two ways" if isinstance(found, AmbiguityError) else "is not a valid time"
    )
    raise TruefuseError(f"{option} {text!r} {why}; write it as 2026-03-14 or '2026-03-14 09:30'")


def _require_consistent(draft: Note, nodes: list[str]) -> None:
    if draft.end is not None and draft.kind not in ("maintenance", "known"):
        raise TruefuseError(f"a {draft.kind} note has no end; --to is for maintenance and known")
    if draft.start is not None and draft.kind == "known":
        raise TruefuseError("a `known` note covers the present fault, so it takes no --from")
    if draft.start is not None and draft.end is not None and draft.end <= draft.start:
        raise TruefuseError("--to must come after --from")
    if draft.kind == "retired" and nodes == [EVERY_NODE]:
        raise TruefuseError("that would retire every sensor; name the ones that are gone")


def _ended_maintenance(drafts: list[Note], earlier: list[Note]) -> list[Note]:
    """`--to` alone ends a maintenance that was left open."""
    ends = {
        (own.node, own.quantity): own.end
        for own in drafts
        if own.kind == "maintenance" and own.start is None and own.end is not None
    }
    return [
        replace(old, end=ends[old.node, old.quantity])
        for old in earlier
        if old.kind == "maintenance" and old.end is None and (old.node, old.quantity) in ends
    ]


def _completed(draft: Note, inventory: Inventory) -> list[Note]:
    """With the faults that it is about. By default it counts from the last time that was judged."""
    faults = tuple(own for own in inventory.faults if draft.is_about(own.quantity, own.node))
    last = inventory.last
    if draft.kind == "known":
        return [replace(draft, faults=faults, start=last)]
    if draft.kind == "normal" and (faults := tuple(f for f in faults if f.node != EVERY_NODE)):
        if outside := [fault.node for fault in faults if fault.kind == OUT_OF_RANGE]:
            raise TruefuseError(
                f"{outside[0]!r} is out of range; if that is normal, change --limits"
            )
        return [_normal(draft, fault, last) for fault in faults]
    past = draft.end is not None and last is not None and draft.end <= last
    if draft.start is not None or draft.kind == "retired" or past:
        return [draft]
    return [replace(draft, start=last, from_now=True)]


def _normal(draft: Note, fault: OpenFault, last: float | None) -> Note:
    """From when the fault began. Of a drift, only the level that it has come to can be learnt."""
    made = replace(draft, node=fault.node, quantity=fault.quantity, faults=(fault,))
    if draft.start is not None:
        return made
    drifts = fault.kind == "drift"
    return replace(made, start=last if drifts else fault.since, from_now=drifts)
