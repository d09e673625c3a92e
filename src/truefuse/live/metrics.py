"""The Prometheus endpoint. It reads a process's own counters when it is scraped.

prometheus_client's own server takes a thread for each connection, however long that idles. Here one
thread serves all, and the oldest connection gives way to a new one, so that a scrape gets through.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import Metric

from truefuse.common.errors import TruefuseError
from truefuse.live.addresses import LOOPBACK, split_address

MOST_CONNECTIONS = 32
_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
    b"Connection: close\r\nContent-Length: %d\r\n\r\n"
)


class _Endpoint:
    def __init__(self, metrics: Callable[[], Iterator[Metric]]) -> None:
        self._metrics = metrics
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self._open: list[asyncio.StreamWriter] = []

    def collect(self) -> Iterator[Metric]:
        return self._metrics()

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._open.append(writer)
        for oldest in self._open[:-MOST_CONNECTIONS]:
            oldest.transport.abort()
        try:
            with suppress(OSError, EOFError, asyncio.LimitOverrunError):
                request = await reader.readuntil(b"\r\n\r\n")
                body = generate_latest(self._registry)
                writer.write(_HEAD % len(body) + (b"" if request.startswith(b"HEAD ") else body))
                writer.close()
                await writer.wait_closed()
        finally:
            writer.close()
            self._open.remove(writer)


def serve_metrics(metrics: Callable[[], Iterator[Metric]], address: str) -> None:
    """`address` is PORT, for loopback, or HOST:PORT."""
    host, port = split_address(f"{LOOPBACK}:{address}" if address.isdigit() else address)
    if port is None:
        raise TruefuseError(f"--metrics takes PORT or HOST:PORT, not {address!r}")
    loop = asyncio.new_event_loop()
    try:
        loop.run_until_complete(
            asyncio.start_server(_Endpoint(metrics).answer, host.strip("[]"), port)
        )
    except OSError as error:
        loop.close()
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise TruefuseError(
            f"cannot serve metrics on {host}:{port} ({why}); give --metrics another port"
        ) from None
    threading.Thread(target=loop.run_forever, daemon=True).start()
