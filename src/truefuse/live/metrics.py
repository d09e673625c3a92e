"""The Prometheus endpoint. It reads a process's own counters when it is scraped."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import Metric

from truefuse.common.errors import TruefuseError
from truefuse.live.addresses import LOOPBACK, split_address


class _Collector:
    def __init__(self, metrics: Callable[[], Iterator[Metric]]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterator[Metric]:
        return self._metrics()


def serve_metrics(metrics: Callable[[], Iterator[Metric]], address: str) -> None:
    """`address` is PORT, for loopback, or HOST:PORT."""
    host, port = split_address(f"{LOOPBACK}:{address}" if address.isdigit() else address)
    if port is None:
        raise TruefuseError(f"--metrics takes PORT or HOST:PORT, not {address!r}")
    registry = CollectorRegistry()
    registry.register(_Collector(metrics))
    try:
        start_http_server(port, host.strip("[]"), registry)
    except OSError as error:
        raise TruefuseError(
            f"cannot serve metrics on {host}:{port} ({error.strerror}); give --metrics another port"
        ) from None
