"""TCP connections that carry packets, each behind its length, after a greeting from both ends."""

import socket
import struct
from collections.abc import Iterator

from truefuse.live.addresses import split_address

_LENGTH = struct.Struct("<H")
_PROTOCOL = b"truefuse "
GREETING = _PROTOCOL + b"2"
# One poll of a connection reads no more, so that a flood on it leaves time for the others.
_READ_SIZE = 8192
# No real packet is shorter, and a flood of tiny ones would make each poll slow.
_SHORTEST = 32
# What a frozen peer can leave queued: all of it is stale, and is read before anything new.
_BUFFER_SIZE = 1 << 16
NOT_OURS = (
    "what listens at {} does not speak this version's protocol; if it is a node of truefuse 0.1, "
    "upgrade it, as the two cannot work together"
)


class ConnectionFailedError(Exception):
    """It says why, in words for an operator."""


class Connection:
    """It fails once what it sent has gone unacknowledged for `timeout` seconds.

    Else TCP would double its wait between tries for as long as a cable is out, and stay silent for
    as long again after it is back.
    """

    def __init__(self, stream: socket.socket, timeout: float) -> None:
        self.socket = stream
        self.greeting: bytes | None = None
        self._unread = bytearray()
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for buffer in (socket.SO_SNDBUF, socket.SO_RCVBUF):
            stream.setsockopt(socket.SOL_SOCKET, buffer, _BUFFER_SIZE)
        if option := getattr(socket, "TCP_USER_TIMEOUT", None):
            stream.setsockopt(socket.IPPROTO_TCP, option, round(1000 * timeout))
        self.send(GREETING)

    def send(self, packet: bytes) -> None:
        self.socket.sendall(_LENGTH.pack(len(packet)) + packet)

    def read(self) -> Iterator[bytes]:
        """The packets that one read completes. Any `OSError` ends the connection."""
        if not (data := self.socket.recv(_READ_SIZE)):
            raise ConnectionResetError
        unread = self._unread
        unread += data
        while len(unread) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(unread)[0]
            if self.greeting is None and end > _SHORTEST:
                raise ConnectionAbortedError
            if len(unread) < end:
                return
            packet = bytes(unread[_LENGTH.size : end])
            del unread[:end]
            if self.greeting is None:
                self.greeting, sound = packet, packet == GREETING
            else:
                sound = len(packet) >= _SHORTEST
                yield packet
            if not sound:
                raise ConnectionAbortedError


def dial(address: str, timeout: float, greeting_seconds: float) -> Connection:
    """A connection to a node that has answered. It blocks, also to look up the name."""
    host, port = split_address(address)
    try:
        stream = socket.create_connection((host.strip("[]"), port), timeout)
    except ConnectionRefusedError:
        raise ConnectionFailedError(f"nothing listens at {address}") from None
    except UnicodeError:
        raise ConnectionFailedError(f"{host} is not a host's name") from None
    except OSError as error:
        why = (error.strerror or "no answer").lower()
        raise ConnectionFailedError(f"{address} cannot be reached ({why})") from None
    connection = None
    try:
        stream.settimeout(greeting_seconds)
        connection = Connection(stream, timeout)
        # On loopback, a call to a closed port can be given that very port to call from.
        while stream.getsockname() != stream.getpeername():
            list(connection.read())
            if connection.greeting:
                return connection
        why = f"nothing listens at {address}"
    except TimeoutError:
        why = f"{address} takes calls but says nothing; its process may be frozen"
    except OSError:
        why = NOT_OURS.format(address)
        if connection and (connection.greeting or b"").startswith(_PROTOCOL):
            why = f"{address} speaks another version of the protocol; give all nodes one release"
    stream.close()
    raise ConnectionFailedError(why)
