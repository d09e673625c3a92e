"""A folder's notes in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from truefuse.fleet.owner.notes import Note, OpenFault
from truefuse.readings.clock import Clock
from truefuse.report.common.terminal import plain

_NAMED_FAULTS = 3


def when(note: Note, clock: Clock) -> str:
    """What a note applies to, as far as its kind does not say it."""
    times = ("from", None if note.kind == "known" else note.start), ("to", note.end)
    period = " ".join(f"{word} {_time(time, clock)}" for word, time in times if time is not None)
    if note.kind != "known":
        return period + " until further notice" * (note.kind == "maintenance" and note.end is None)
    if note.lapsed:
        return f"expired: the fault {note.lapsed}"
    faults = [_fault(fault, note, clock) for fault in note.faults[:_NAMED_FAULTS]]
    faults += [f"{len(note.faults) - _NAMED_FAULTS} more"] * (len(note.faults) > _NAMED_FAULTS)
    return ", ".join(filter(None, [*(faults or ["the fault that is found next"]), period]))


def _fault(fault: OpenFault, note: Note, clock: Clock) -> str:
    """With what tells it from the note's other faults."""
    names = [fault.node] * (fault.node != note.node)
    names += [fault.quantity] * any(other.quantity != fault.quantity for other in note.faults)
    return " ".join([*names, f"{fault.kind} since {_time(fault.since, clock)}"])


def _time(time: float, clock: Clock) -> str:
    try:
        return clock.short(round(time) if clock.dated else time)
    except OverflowError:  # The file may come from anybody.
        return f"{time:g}"


def print_notes(notes: list[Note], clock: Clock) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    columns: dict[str, list[str]] = {
        "note": [str(note.number) for note in notes],
        "node": [note.node for note in notes],
        "kind": [note.kind for note in notes],
        "quantity": [note.quantity or "" for note in notes],
        f"when ({clock.label})" if clock.label else "when": [when(note, clock) for note in notes],
        "text": [note.text for note in notes],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    for name in shown:
        table.add_column(plain(name), overflow="fold")
    for row in zip(*shown.values(), strict=True):
        table.add_row(*map(plain, row))
    console = Console(highlight=False)
    console.width = console.width if console.is_terminal else 10_000
    with console.capture() as captured:
        console.print(table)
    print(*map(str.rstrip, captured.get().splitlines()), sep="\n")
