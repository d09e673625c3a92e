"""`node.toml`: all that one device needs, the keys of its own links included."""

import hashlib
import secrets
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from truefuse.common.errors import TruefuseError
from truefuse.common.formats import Versioned, refuse_newer
from truefuse.common.options import Options
from truefuse.common.output import write_atomically
from truefuse.live.addresses import split_address
from truefuse.live.design import Design

FORMAT = 2
FILE, STATE_FILE, METHOD_FILE = "node.toml", "state.msgpack", "method.py"
SHORTEST_PERIOD, LONGEST_PERIOD = 0.01, 86400.0
MOST_NUMBERS = 480  # in one message, which then fits 4,096 bytes
_HEAD = b"# Written by truefuse. It holds secret keys: keep it readable by its owner alone.\n"
Key = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]


def new_key() -> str:
    return secrets.token_hex(32)


class NetworkSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """What every node of a network shares."""

    id: str
    period: Annotated[float, Meta(ge=SHORTEST_PERIOD, le=LONGEST_PERIOD)]
    epoch: Annotated[datetime, Meta(tz=True)]
    # With --start, line k of the input belongs to round k.
    numbered_lines: bool
    method: str
    options: Options
    design: Design

    def fingerprint(self) -> bytes:
        """Which network this is. Seals and saved states are bound to it, so it never changes."""
        agreed = [self.id, self.period, self.epoch.timestamp(), self.design.formula]
        return hashlib.sha256(msgspec.msgpack.encode(agreed)).digest()

    def method_digest(self, method_source: bytes | None) -> bytes:
        """A digest of all else on which two nodes must agree for their numbers to mean the same."""
        lines = (method_source or b"").splitlines()
        agreed = [self.id, self.method, lines, self.design]
        return hashlib.sha256(msgspec.msgpack.encode(agreed, order="sorted")).digest()


class Link(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    address: str
    key: Key
    # The size of the neighbour's neighbourhood, which only Metropolis weights need.
    degree: int | None = None
    # Oldest first. They serve until the other end shows that it has a newer one.
    earlier_keys: list[Key] = []


class Settings(Struct, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    name: str
    address: str
    # A shell command that prints the node's input, in place of standard input.
    feed: str = ""
    # Shared with the operator alone. It opens `network status`, and nothing else.
    status_key: Key = msgspec.field(default_factory=new_key)
    network: NetworkSettings
    links: dict[str, Link] = {}


def read_settings(folder: Path) -> Settings:
    path = folder / FILE
    if not path.is_file():
        example = next(iter(sorted(folder.glob(f"*/{FILE}"))), None)
        hint = f"name one node, such as {example.parent}" if example else "run `network init`"
        raise TruefuseError(f"{folder} is not a node's folder, as it has no {FILE}; {hint}")
    try:
        text = path.read_text(encoding="utf-8-sig")
        refuse_newer(msgspec.toml.decode(text, type=Versioned).number, FORMAT, "it")
        written = _upgraded(msgspec.toml.decode(text))
        settings = msgspec.convert(written, Settings)
        if "status_key" not in written:
            settings.status_key = _implied_status_key(settings)
        for address in [settings.address, *(link.address for link in settings.links.values())]:
            if split_address(address)[1] is None:
                raise TruefuseError(f"the address {address!r} has no port")
    except (msgspec.DecodeError, ValueError) as error:
        raise TruefuseError(f"{path}: {error}") from None
    return settings


def _upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held the formula a second time, as code."""
    match settings:
        case {"format": 1, "network": {"design": {"formula": str(formula)} as design}}:
            design.pop("arithmetic", None)
            design["exp10_as_power"] = "exp10" in formula
            return settings | {"format": FORMAT}
    return settings


def _implied_status_key(settings: Settings) -> str:
    """Format 1 has none. Only the node and the operator hold all the keys of the node's links."""
    keys = sorted(link.key for link in settings.links.values())
    return hashlib.sha256(msgspec.msgpack.encode(["status", settings.network.id, keys])).hexdigest()


def read_method_source(folder: Path) -> bytes | None:
    """The user's own method, of which each node has a copy."""
    path = folder / METHOD_FILE
    return path.read_bytes() if path.exists() else None


def write_settings(folder: Path, settings: Settings) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(folder / FILE, _HEAD + msgspec.toml.encode(settings), mode=0o600)


def check_period(period: float) -> None:
    if not SHORTEST_PERIOD <= period <= LONGEST_PERIOD:
        raise TruefuseError(
            f"--period must be from {SHORTEST_PERIOD:g} to {LONGEST_PERIOD:g} seconds, "
            f"not {period:g}"
        )
