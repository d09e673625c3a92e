"""In words: what `check` looked at and as what, what it left out, and the owner's notes."""

from collections import Counter, defaultdict
from typing import NamedTuple

from truefuse.common.text import some
from truefuse.diagnosis.findings import VERDICTS
from truefuse.logs.check_result import CheckResult
from truefuse.logs.judging import Checked
from truefuse.report.check.notes import when

_KINDS = {
    "measurement": "a measurement",
    "angle": "an angle",
    "total": "a running total, by its increments",
}


class QuantityRow(NamedTuple):
    quantity: str
    checked_as: str
    sensors: str


def quantity_rows(result: CheckResult) -> list[QuantityRow]:
    return [QuantityRow(own.quantity.name, _as(own), _verdicts(own)) for own in result.checked]


def _as(checked: Checked) -> str:
    parts = [_KINDS[checked.quantity.kind], *["reported on change"] * checked.quantity.on_change]
    for key in "tolerance", "limits", "hold":
        if (value := getattr(checked.knowledge, key)) is not None:
            parts.append(f"{key} {value}")
    return ", ".join(parts)


def _verdicts(checked: Checked) -> str:
    found = checked.findings
    counts = Counter(found.diagnosis.verdicts[node].verdict for node in found.listed)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict])


def left_out(result: CheckResult) -> list[tuple[str, str]]:
    """The columns for each reason, and the reason."""
    names = defaultdict(list)
    for name, reason in result.left_out.items():
        names[reason].append(name)
    return [(some(own, 20), reason) for reason, own in names.items()]


def owner_notes(result: CheckResult) -> list[str]:
    """The newest first."""
    lines = []
    for note in reversed(result.owner_notes):
        about = note.node + f" ({note.quantity})" * bool(note.quantity)
        details = [when(note, result.overview.clock), note.text]
        lines.append("; ".join([f"{note.number}: {about}, {note.kind}", *filter(None, details)]))
    return lines
