"""The owner's notes, and how long a `known` one covers its fault."""

from collections.abc import Container, Iterable, Sequence
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from truefuse.diagnosis.findings import OUT_OF_RANGE
from truefuse.diagnosis.thresholds import DEFAULTS

Kind = Literal["known", "normal", "recalibrated", "maintenance", "retired"]
KINDS: tuple[Kind, ...] = get_args(Kind)
EVERY_NODE = "*"
LONGEST_NAME, LONGEST_TEXT = 1000, 2000
# The same calibration error may be classed as any of these as more data comes in.
_SHIFTS = "offset", "gain", "drift"
# The onset of a mild fault is vague, so one that shows this early in a log was there before it.
_FROM_THE_START = 0.1

Name = Annotated[str, Meta(max_length=LONGEST_NAME)]
# On the log's clock: seconds since 1970 if it has dates, and else its own numbers.
Time = Annotated[float, Meta(gt=-1e300, lt=1e300)]


class OpenFault(Struct, frozen=True):
    """Of a faulty or suspect node, or of `EVERY_NODE` for an outage that goes on."""

    quantity: Name
    node: Name
    kind: Name
    since: Time
    size: float | None = None  # how wrong its values are, if that is its fault


class Note(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A note on one node, for one `quantity` or else for all of them.

    Attributes:
        start: Its `--from`. For `known`, the last time at which its faults were seen.
        from_now: Whether it had no `--from`, and so counts from the last time that was judged.
        end: Its `--to`.
        made: When it was written, in seconds since 1970.
        faults: Those that a `known` or `normal` note is about.
        lapsed: Why a `known` note covers nothing any more.
    """

    number: int = 0
    node: Name
    kind: Kind
    quantity: Name | None = None
    start: Time | None = None
    from_now: bool = False
    end: Time | None = None
    text: Annotated[str, Meta(max_length=LONGEST_TEXT)] = ""
    made: Annotated[float, Meta(ge=0, lt=1e11)] = 0.0
    faults: tuple[OpenFault, ...] = ()
    lapsed: Literal["", "ended", "came back", "changed its kind", "got much worse"] = ""

    def is_about(self, quantity: str, node: str) -> bool:
        return self.node in (node, EVERY_NODE) and self.quantity in (None, quantity)


def review(
    notes: Iterable[Note],
    faults: Iterable[OpenFault],
    quantities: Sequence[str],
    first: float,
    last: float,
    judged: Container[tuple[str, str]] | None = None,
) -> tuple[list[Note], dict[tuple[str, str], Note]]:
    """The notes after these `quantities` were judged from the time `first` to `last`; and the
    `known` note that covers each of the `faults` that has one, by quantity and node.

    A note that was made before its fault was found takes the one that is found next. A fault is not
    seen to end by a log from before it, nor if its quantity and node are not among the `judged`.
    """
    present = {(fault.quantity, fault.node): fault for fault in faults}
    reviewed, covered = [], dict[tuple[str, str], Note]()
    for note in notes:
        waits = note.quantity not in (None, *quantities) or (note.end or last) < last
        if note.kind == "known" and not note.lapsed and not waits:
            if not note.faults:
                found = tuple(fault for key, fault in present.items() if note.is_about(*key))
                note = replace(note, faults=found, start=last)
            seen = first if note.start is None else note.start
            changes = {
                old: _change(old, present.get((old.quantity, old.node)), seen, first, last)
                for old in note.faults
                if old.quantity in quantities
                and (judged is None or (old.quantity, old.node) in judged)
                and old.since <= last
            }
            covered |= {(old.quantity, old.node): note for old, why in changes.items() if not why}
            if left := tuple(old for old in note.faults if not changes.get(old)):
                note = replace(note, faults=left, start=max(note.start or last, last))
            else:
                note = replace(note, lapsed=next(iter(changes.values()), "ended"))
        reviewed.append(note)
    return reviewed, covered


def _change(noted: OpenFault, now: OpenFault | None, seen: float, first: float, last: float) -> str:
    """Why it is no longer the fault that was noted, and `seen` until that time."""
    if now is None:
        return "ended"
    if noted.kind != now.kind and not (noted.kind in _SHIFTS and now.kind in _SHIFTS):
        return "changed its kind"
    if noted.size is not None and (now.size or 0) > DEFAULTS.worse * noted.size:
        return "got much worse"
    vague = 0 if now.kind == OUT_OF_RANGE else _FROM_THE_START * (last - first)
    return "came back" if now.since > max(seen, first + vague) else ""
