"""Zenoh in peer mode, with everything off but TCP to the listed neighbours."""

import errno
import json
import re
import threading
from collections.abc import Callable

import zenoh

from truefuse.common.errors import TruefuseError
from truefuse.live.messages import LONGEST, name_tag
from truefuse.live.settings import FILE, Settings


def topic(settings: Settings, receiver: str) -> str:
    return f"truefuse/{name_tag(settings.network.id).hex()}/{name_tag(receiver).hex()}"


def zenoh_config(settings: Settings) -> zenoh.Config:
    retry = round(1000 * min(max(4 * settings.network.period, 0.2), 4))
    config = {
        "mode": "peer",
        "listen": {"endpoints": [f"tcp/{settings.address}"]},
        "connect": {
            "endpoints": [f"tcp/{link.address}" for link in settings.links.values()],
            "timeout_ms": -1,
            "exit_on_failure": False,
            "retry": {"period_init_ms": 100, "period_max_ms": retry, "period_increase_factor": 2},
        },
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}},
        # Opening must not wait for a neighbour that is gone or frozen.
        "open": {"return_conditions": {"connect_scouted": False, "declares": False}},
        "transport": {
            "shared_memory": {"enabled": False},
            "unicast": {"open_timeout": 3000, "accept_timeout": 3000},
            "link": {
                "protocols": ["tcp"],
                # The default would let any peer make us hold a gigabyte.
                "rx": {"max_message_size": 4 << 20},
                "tx": {
                    "lease": 5000,
                    # A link is read a batch at a time, so small ones let others past a flood.
                    "batch_size": 2 * LONGEST,
                    "queue": {"size": {"data": 16}},
                },
            },
        },
    }
    return zenoh.Config.from_json5(json.dumps(config))


class Transport:
    """Carries packets. It vouches for nothing: anyone who reaches the port can send any bytes."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        try:
            self._session = zenoh.open(zenoh_config(settings))
        except zenoh.ZError as error:
            raise TruefuseError(_why_not(settings.address, str(error))) from None
        self._publishers = {
            name: self._session.declare_publisher(
                topic(settings, name), congestion_control=zenoh.CongestionControl.DROP, express=True
            )
            for name in settings.links
        }

    def listen(self, deliver: Callable[[bytes], None]) -> None:
        """Call `deliver` for each packet, on Zenoh's thread.

        Nothing is queued on the way, so a flood backs up in its own TCP connection.
        """
        lock = threading.Lock()

        def receive(sample: zenoh.Sample) -> None:
            with lock:
                deliver(sample.payload.to_bytes())

        self._subscriber = self._session.declare_subscriber(
            topic(self._settings, self._settings.name),
            zenoh.handlers.Callback(receive, indirect=False),
        )

    def send(self, receiver: str, packet: bytes) -> None:
        """Drops the packet rather than wait for a neighbour that does not read."""
        self._publishers[receiver].put(packet)

    def close(self) -> None:
        self._session.close()  # type: ignore[no-untyped-call]


def _why_not(address: str, error: str) -> str:
    if f"os error {errno.EADDRINUSE})" in error:
        return (
            f"{address} is already in use; stop the node or program that holds the port, "
            f"or change this address in {FILE} here and at the neighbours"
        )
    if f"os error {errno.EADDRNOTAVAIL})" in error:
        return f"{address} is not an address of this device; run the folder on the one that has it"
    cause = re.sub(r" at \S+\.rs:\d+\.?", "", error)
    return f"cannot listen on {address}: {cause}"
