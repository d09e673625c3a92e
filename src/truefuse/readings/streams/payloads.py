"""What a device sends: nested JSON, as from Tasmota and Zigbee2MQTT, or one bare value."""

import json
import re
from typing import Any

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices

LONGEST_PAYLOAD = 1 << 16
# Deeper values are left out. Without this, paths could take the square of a payload's size.
LONGEST_PATH = 256
MOST_TOPICS = 10_000
BARE = ""

Leaves = dict[str, Any]


def leaves(payload: bytes, longest: int = LONGEST_PAYLOAD) -> Leaves:
    """Each value by its dotted path, such as `ENERGY.Power.0`; a bare value has the path `BARE`.

    Paths are joined, never split, so a key with a dot in it (Tasmota's `PM2.5`) needs no quoting.
    """
    if len(payload) > longest:
        raise TruefuseError(f"it is longer than {longest} bytes")
    text = payload.decode("utf-8-sig", errors="replace").strip()
    try:
        pending = [(BARE, json.loads(text))]
    except (ValueError, RecursionError):
        if text.startswith(("{", "[")):
            raise TruefuseError("it is not valid JSON") from None
        return {BARE: text or None}
    found = {}
    while pending:
        path, value = pending.pop()
        if not isinstance(value, dict | list):
            found[path] = value
        elif len(path) < LONGEST_PATH:
            children = value.items() if isinstance(value, dict) else enumerate(value)
            stem = f"{path}." if path else ""
            pending += reversed([(f"{stem}{key}", child) for key, child in children])
    return found


def dotted(path: str) -> str:
    """A path as `leaves` spells it, also if it is written for jq or JSONPath: `$.Power[0]`."""
    return re.sub(r"^\$?\.", "", re.sub(r"\[(\d+)\]", r".\1", path))


def pick(found: Leaves, path: str) -> Any:
    if path not in found:
        raise missing_path(found, path)
    return found[path]


def missing_path(found: Leaves, path: str) -> TruefuseError:
    if BARE in found:
        return TruefuseError(f"it is a bare value, with no {path!r} in it")
    paths = excerpt(", ".join(found))
    if path == BARE:
        return TruefuseError(f"it is not a bare value, so name one of its paths: {paths}")
    return TruefuseError(f"it has no {path!r}, only {paths}")


def excerpt(text: str | bytes, longest: int = 200) -> str:
    start = text[: longest + 1]
    shown = start.decode("utf-8-sig", "replace") if isinstance(start, bytes) else start
    return shown.strip() if len(text) <= longest else shown[: longest - 3] + "..."


class Misfits:
    """Reports the first payload from each source that does not fit, and no later one."""

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._reported: set[int] = set()
        self.first = ""

    def report(self, source: str, why: object, payload: bytes, kind: str = "") -> None:
        self.first = self.first or f"{excerpt(source)} does not fit: {why}"
        if hash((source, kind)) not in self._reported and len(self._reported) < MOST_TOPICS:
            self._reported.add(hash((source, kind)))
            self._notices.warn(
                "misfit",
                f"{excerpt(source)} does not fit: {why}; more like it are only counted. "
                f"Example: {excerpt(payload)}",
            )
