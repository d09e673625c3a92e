"""A node's connections. Each packet stands alone, so none has state to lose or to hold up another.

Both ends of a link call each other. A node sends on its own call, or, failing that, on the one on
which the neighbour was last heard, so one direction is enough.
"""

import errno
import selectors
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from queue import SimpleQueue

from truefuse.common.errors import TruefuseError
from truefuse.live.addresses import split_address
from truefuse.live.settings import FILE, Settings
from truefuse.live.wire import Connection, ConnectionFailedError, dial

# Callers that have yet to send an authentic message. One more pushes out the oldest.
MOST_UNAUTHENTICATED = 96
# A node greets a caller between its rounds, which a busy machine may hold up.
_GREETING_SECONDS = 3.0


class Transport:
    """Carries packets, and authenticates nothing: anyone who reaches the port can send some."""

    def __init__(self, settings: Settings) -> None:
        period = settings.network.period
        # A message older than a period is of no use; but TCP needs 0.2 s to send one again.
        self._timeout = min(max(period, 0.5), 10)
        self._pause = min(max(period / 4, 0.05), 4)
        # Why the last call to a neighbour failed, until one succeeds.
        self.failures: dict[str, str] = {}
        self._listener = _listen(settings.address)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._outgoing: dict[str, Connection] = {}
        self._incoming: dict[str, Connection] = {}
        self._unauthenticated: list[Connection] = []
        self._dialled: SimpleQueue[tuple[str, Connection]] = SimpleQueue()
        self._closed = threading.Event()
        self._lost = {name: threading.Event() for name in settings.links}
        for name, link in settings.links.items():
            threading.Thread(target=self._call, args=(name, link.address), daemon=True).start()

    def receive(self) -> Iterator[tuple[bytes, Connection]]:
        """The packets that have arrived, without waiting; a flood cannot make it endless."""
        self._take_calls()
        for key, _ in self._selector.select(0):
            if key.data is None:
                self._accept()
                continue
            try:
                for packet in key.data.read():
                    yield packet, key.data
            except BlockingIOError:
                pass
            except OSError:
                self._drop(key.data)

    def heard_on(self, connection: Connection, neighbour: str) -> None:
        """A new and authentic message came on that connection."""
        if connection in self._unauthenticated:
            self._unauthenticated.remove(connection)
            if earlier := self._incoming.get(neighbour):
                self._drop(earlier)
            self._incoming[neighbour] = connection

    def send(self, receiver: str, packet: bytes) -> bool:
        """Was there a connection to take it?"""
        routes = (self._outgoing, self._incoming)
        return any(receiver in by and self.reply(by[receiver], packet) for by in routes)

    def reply(self, connection: Connection, packet: bytes) -> bool:
        """Drops the connection rather than wait for a peer that does not read."""
        try:
            connection.send(packet)
        except OSError:
            self._drop(connection)
            return False
        return True

    def close(self) -> None:
        self._closed.set()
        self._take_calls()
        for connection in [
            *self._outgoing.values(),
            *self._incoming.values(),
            *self._unauthenticated,
        ]:
            self._drop(connection)
        self._selector.close()
        self._listener.close()

    def _call(self, name: str, address: str) -> None:
        """On a thread for each neighbour, since a name can take long to look up."""
        while not self._closed.is_set():
            try:
                self._dialled.put((name, dial(address, self._timeout, _GREETING_SECONDS)))
            except ConnectionFailedError as failure:
                self.failures[name] = str(failure)
            else:
                self.failures.pop(name, None)
                self._lost[name].wait()
                self._lost[name].clear()
            self._closed.wait(self._pause)

    def _take_calls(self) -> None:
        while not self._dialled.empty():
            name, connection = self._dialled.get()
            self._outgoing[name] = self._watch(connection)

    def _accept(self) -> None:
        for _ in range(MOST_UNAUTHENTICATED // 4):
            try:
                stream = self._listener.accept()[0]
            except OSError:
                return
            try:
                self._unauthenticated.append(self._watch(Connection(stream, self._timeout)))
            except OSError:
                stream.close()
            if len(self._unauthenticated) > MOST_UNAUTHENTICATED:
                self._drop(self._unauthenticated[0])

    def _watch(self, connection: Connection) -> Connection:
        connection.socket.setblocking(False)
        self._selector.register(connection.socket, selectors.EVENT_READ, connection)
        return connection

    def _drop(self, connection: Connection) -> None:
        if connection.socket.fileno() < 0:
            return
        self._selector.unregister(connection.socket)
        connection.socket.close()
        with suppress(ValueError):
            self._unauthenticated.remove(connection)
        for routes in (self._outgoing, self._incoming):
            for name in [name for name, used in routes.items() if used is connection]:
                del routes[name]
                if routes is self._outgoing:
                    self._lost[name].set()


def _listen(address: str) -> socket.socket:
    host, port = split_address(address)
    try:
        *others, last = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        for family, *_, place in others:  # A name may have addresses that are not this device's.
            with suppress(OSError):
                return _bound(place, family)
        return _bound(last[4], last[0])
    except UnicodeError:
        raise TruefuseError(f"cannot listen on {address}: {host} is not a host's name") from None
    except OSError as error:
        raise TruefuseError(_why_not(address, error)) from None


def _bound(place: tuple[object, ...], family: socket.AddressFamily) -> socket.socket:
    listener = socket.create_server(place, family=family)
    listener.setblocking(False)
    return listener


def _why_not(address: str, error: OSError) -> str:
    if error.errno == errno.EADDRINUSE:
        return (
            f"{address} is already in use; stop the node or program that holds the port, "
            f"or change this address in {FILE} here and at the neighbours"
        )
    if error.errno == errno.EADDRNOTAVAIL:
        return f"{address} is not an address of this device; run the folder on the one that has it"
    return f"cannot listen on {address}: {error.strerror}"
