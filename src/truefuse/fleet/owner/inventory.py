"""`sensors.json`: what a check or a `watch` last saw, so that `note` knows its names and times."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from truefuse.common.errors import TruefuseError
from truefuse.common.formats import Versioned, refuse_newer
from truefuse.common.text import printable
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.online.alerts import finding_of
from truefuse.diagnosis.whole import Diagnosis
from truefuse.fleet.owner.notes import EVERY_NODE, Name, OpenFault, Time
from truefuse.readings.clock import Clock

FORMAT = 1
FILE_NAME = "sensors.json"
MOST_BYTES = 50_000_000


class Sensor(Struct, frozen=True, array_like=True):
    quantity: Name
    node: Name
    device: Name = ""


class Inventory(Struct, frozen=True, kw_only=True):
    """`dated` and `zone` are a `Clock`'s, and `last` is the last time that was judged."""

    format: int = FORMAT
    dated: bool
    zone: Name = ""
    date_order: Name | None = None
    last: Time | None = None
    sensors: list[Sensor]
    faults: list[OpenFault] = []

    @property
    def clock(self) -> Clock:
        return Clock(self.dated, self.zone)

    def to_json(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


def faults_of(
    quantity: str, names: Sequence[str], fleet: Fleet, found: Diagnosis
) -> list[OpenFault]:
    """Of each faulty or suspect node, and of an outage that goes on."""
    findings = filter(None, (finding_of(fleet, found, node) for node in range(len(names))))
    return [
        OpenFault(quantity, names[node], kind, since, size if np.isfinite(size) else None)
        for node, kind, since, size in findings
    ] + [OpenFault(quantity, EVERY_NODE, o.kind, o.start) for o in found.outages if o.ongoing]


class _Reading(Struct):
    timezone: Name | None = None
    date_order: Name | None = None


class _Format1Baseline(Struct):
    """Its folder has no list of sensors."""

    names: list[Name]
    dated: bool
    reading: _Reading

    def inventory(self) -> Inventory:
        return Inventory(
            dated=self.dated,
            zone=self.reading.timezone or "",
            date_order=self.reading.date_order,
            sensors=[Sensor("", name) for name in self.names],
        )


def read_inventory(folder: Path) -> Inventory:
    paths = [folder / name for name in (FILE_NAME, "baseline.json")]
    path = next((path for path in paths if path.is_file() and not path.is_symlink()), None)
    if path is None:
        raise TruefuseError(
            f"{folder} has no {FILE_NAME}; notes go in the --out of a check, or in the --state of "
            "a watch once that has started"
        )
    if path.stat().st_size > MOST_BYTES:
        raise TruefuseError(f"{path} is too large to be a list of sensors")
    try:
        content = path.read_bytes()
        version = msgspec.json.decode(content, type=Versioned).number
        if path.name == FILE_NAME:
            refuse_newer(version, FORMAT, path)
            return msgspec.json.decode(content, type=Inventory)
        if version != 1:
            raise TruefuseError(f"{folder} has no {FILE_NAME}; run that check again")
        return msgspec.json.decode(content, type=_Format1Baseline).inventory()
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise TruefuseError(f"{path} is damaged: {printable(str(error))}") from None
