"""Where nodes listen: `host:port`, from a table or on loopback."""

import ipaddress
import random
import re
import socket
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from truefuse.common.errors import TruefuseError

LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9_][a-z0-9_.-]*)(?::([0-9]{1,5}))?")


def split_address(address: str) -> tuple[str, int | None]:
    """The host and, if there is one, the port."""
    match = _ADDRESS.fullmatch(address.strip().lower())
    if not match or (match[2] and not 0 < int(match[2]) < 65536):
        raise TruefuseError(
            f"{address!r} is not an address; write HOST or HOST:PORT, "
            "with an IPv6 host in brackets and a port from 1 to 65535"
        )
    return match[1], int(match[2]) if match[2] else None


def is_loopback(address: str) -> bool:
    host = split_address(address)[0]
    number = _numeric(host)
    return number.is_loopback if number else host == "localhost"


def assign_addresses(
    wanted: dict[str, str], base_port: int, taken: Collection[str] = ()
) -> dict[str, str]:
    """Complete each node's address. A bare host gets its next free port from `base_port`."""
    parts = {name: split_address(address) for name, address in wanted.items()}
    used = set(taken)
    for name, (host, port) in parts.items():
        if (number := _numeric(host)) and (number.is_unspecified or number.is_multicast):
            raise TruefuseError(f"{name!r} needs its own address, which {host} is not")
        if port and f"{host}:{port}" in used:
            raise TruefuseError(f"{name!r} has the address of another node, {host}:{port}")
        used.add(f"{host}:{port}")
    addresses = {}
    next_port: dict[str, int] = {}
    for name, (host, port) in parts.items():
        if port is None:
            port = next_port.get(host, base_port)
            while f"{host}:{port}" in used:
                port += 1
            if not 0 < port < 65536:
                raise TruefuseError(f"{name!r} would get port {port}; choose another --base-port")
            next_port[host] = port + 1
        addresses[name] = f"{host}:{port}"
    return addresses


def free_addresses(count: int) -> list[str]:
    """Unused loopback ports, below the range that systems hand to outgoing connections."""
    found = []
    for port in random.SystemRandom().sample(range(20000, 32000), 20 * count):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, port))
            found.append(f"{LOOPBACK}:{port}")
        if len(found) == count:
            return found
    raise TruefuseError(f"cannot find {count} free loopback ports")


def read_addresses(path: Path, names: Iterable[str]) -> dict[str, str]:
    """Each node's entry in a table with the columns `node`, `address` and perhaps `port`."""
    from truefuse.readings.tables import read_table

    table = read_table(path, ["node", "address"])
    with suppress(TruefuseError):
        table = read_table(path, ["node", "address", "port"])
    listed: dict[str, str] = {}
    for name, host, *port in zip(*table.values(), strict=True):
        address = f"{host}:{port[0]}" if host and any(port) else host
        if address and listed.setdefault(name, address) != address:
            raise TruefuseError(f"{path} gives {name!r} two addresses")
    addresses = {}
    for name in names:
        if name not in listed:
            raise TruefuseError(f"{path} has no address for {name!r}")
        try:
            split_address(listed[name])
        except TruefuseError as error:
            raise TruefuseError(f"{path}, node {name!r}: {error}") from None
        addresses[name] = listed[name]
    return addresses


def _numeric(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None
