"""The metrics' port."""

import socket
import threading
from contextlib import ExitStack
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.core import GaugeMetricFamily as Gauge

from truefuse.common.errors import TruefuseError
from truefuse.live.addresses import free_addresses, split_address
from truefuse.live.metrics import MOST_CONNECTIONS, serve_metrics


@pytest.fixture(scope="module")
def address():
    (address,) = free_addresses(1)
    serve_metrics(lambda: iter([Gauge("truefuse_round", "The last round run", 7)]), address)
    return address


def scrape(address):
    with build_opener(ProxyHandler({})).open(f"http://{address}/metrics", timeout=30) as answer:
        return answer.read().decode()


@pytest.mark.parametrize("start", [b"", b"GET /metrics HTTP/1.1\r\nHost"])
def test_idle_connections_take_no_thread_and_keep_no_scrape_out(address, start):
    threads = threading.active_count()
    with ExitStack() as cleanup:
        idle = []
        for _ in range(2 * MOST_CONNECTIONS):
            idle.append(cleanup.enter_context(socket.create_connection(split_address(address), 30)))
            idle[-1].sendall(start)
        assert "truefuse_round 7.0" in scrape(address)
        assert threading.active_count() <= threads
        with pytest.raises(ConnectionError):
            while True:
                assert not idle[0].recv(1)
                idle[0].sendall(b"x")


def test_a_port_in_use_is_named(address):
    with pytest.raises(TruefuseError, match=r"\(Address already in use\); give --metrics"):
        serve_metrics(lambda: iter([]), address)
