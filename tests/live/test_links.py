"""Links that are cut, that work one way, that lead to something else, or that carry little."""

import json
import socket
import threading
import time
from contextlib import suppress
from itertools import cycle, islice

import networkx as nx
import numpy as np
import pytest
from msgspec.structs import replace

import truefuse
from truefuse.live.addresses import free_addresses, split_address
from truefuse.live.node.transport import MOST_UNAUTHENTICATED, Transport
from truefuse.live.wire import GREETING, ConnectionFailedError, dial


def hears(*names):
    return lambda line: set(line["heard"]) == set(names)


@pytest.mark.slow
def test_a_cable_pulled_20_times_costs_the_others_nothing(switch, site):
    site.create("abcde", period=0.5)
    site.switch_on_sensors()
    *others, e = site.start("abcde")
    first = e.wait_for_line(hears(*"abcd"))["round"] + 1
    delays = []
    # From a blink, through the moment at which a connection is given up, to a lasting fault.
    outages = [14, *islice(cycle([0.3, 0.9, 1.3, 2, 3.5, 7, 1.7]), 19)]
    for rounds, end in zip(outages, cycle(["switch", "host"])):
        switch.set_cable("e", "down", end)
        time.sleep(rounds * site.period)
        switch.set_cable("e", "up", end)
        mended = int((time.time() - site.nodes["e"].network.epoch.timestamp()) / site.period)
        line = e.find_line(lambda line, r=mended: line["round"] > r and hears(*"abcd")(line))
        back = line["round"]
        for process in others:
            line = process.find_line(
                lambda line, r=mended: line["round"] > r and "e" in line["heard"]
            )
            back = max(back, line["round"])
        delays.append(back - mended)
    print("Rounds until it was heard again:", delays)
    assert max(delays) <= 5
    for process in others:
        lines = [line for line in process.lines if line["round"] >= first]
        assert [line["round"] for line in lines] == list(range(first, first + len(lines)))
        assert [line for line in lines if len(set(line["heard"]) - {"e"}) < 3] == []
        assert "cannot be reached" in process.said("nothing has come from 'e'")
        assert process.said("'e' is back")


@pytest.mark.slow
def test_a_link_that_was_cut_far_away_does_not_wait_for_tcps_next_try(switch, site):
    site.create("ab", period=0.5)
    site.switch_on_sensors()
    a, _ = site.start("ab")
    a.wait_for_line(hears("b"))
    switch.cut_far_away("b", 8)  # TCP would try after 6.4 s, and then after 13 s.
    mended = a.lines[-1]["round"]
    assert a.wait_for_line(hears("b"))["round"] - mended <= 5


@pytest.mark.slow
def test_one_direction_is_enough_and_a_dead_sensor_is_named(site):
    nodes = site.create("ab", period=0.1)
    site.edit("a", links={"b": replace(nodes["a"].links["b"], address=free_addresses(1)[0])})
    site.switch_on_sensors()
    a, b = site.start("ab")
    b.wait_for_line(hears("a"))
    a.wait_for_line(lambda line: hears("b")(line) and line["trust"]["b"] > 0.5)

    site.broken.add("b")
    a.wait_for_notice("'b' is up, but its sensor is silent")
    b.wait_for_notice("this node has had no reading for")
    line = a.wait_for_line(bool)
    assert (line["heard"], line["trust"]) == ([], {"b": 0})
    site.broken.clear()
    a.wait_for_line(lambda line: hears("b")(line) and line["trust"]["b"] > 0.5)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"", "a node of truefuse 0.1, upgrade it"),  # It hangs up on a greeting, as Zenoh does.
        (b"\x0a\x00truefuse 3", "another version of the protocol"),
        (b"SSH-2.0", "does not speak this version's protocol"),
        (None, "its process may be frozen"),
    ],
)
def test_a_call_that_fails_says_why(reply, cause):
    def serve():
        with listener.accept()[0] as stream:
            stream.recv(100)
            stream.sendall(reply)

    (address,) = free_addresses(1)
    with socket.create_server(split_address(address)) as listener:
        if reply is not None:
            threading.Thread(target=serve).start()
        with pytest.raises(ConnectionFailedError, match=cause):
            dial(address, 5, 0.1 if reply is None else 30)
    with pytest.raises(ConnectionFailedError, match="nothing listens"):
        dial(address, 5, 5)


def test_idle_callers_do_not_push_out_a_neighbour_and_packets_may_come_in_pieces(site, until):
    settings = site.create("ab")["a"]
    transport, callers = Transport(settings), []

    def call():
        callers.append(socket.create_connection(split_address(settings.address)))
        list(transport.receive())
        return callers[-1]

    neighbour, packet, arrived = call(), bytes(range(40)), []
    for byte in b"\x0a\x00" + GREETING + b"\x28\x00" + packet:
        neighbour.sendall(bytes([byte]))
        arrived += transport.receive()
    until(lambda: arrived.extend(transport.receive()) or arrived)
    ((found, connection),) = arrived
    assert found == packet
    transport.heard_on(connection, "b")
    first, *_ = [call() for _ in range(MOST_UNAUTHENTICATED + 5)]
    assert first.recv(100, socket.MSG_WAITALL) == b"\x0a\x00" + GREETING  # and then the end
    assert transport.send("b", packet)
    assert neighbour.recv(54, socket.MSG_WAITALL).endswith(packet)
    # One that never reads is dropped, not waited for.
    assert not all(transport.send("b", bytes(4000)) for _ in range(10_000))
    transport.close()
    for caller in callers:
        with suppress(OSError):
            caller.close()


SPARING = """
from truefuse.maths import mean, total
from truefuse.methods import Message, Method, Shared

def sparing():
    def share(node):
        return Shared(node.own.u, node.own.y, when=node.common_draws.uniform("turn") < 0.3)

    def adapt(node):
        u, _, error, heard = node.readings
        phi = node.x + 0.3 * mean(error * u, heard)
        early = node.round < 12
        return Message(phi, when=early, entries=abs(phi - node.x) > 0.1, fields={"y": node.own.y})

    def combine(node, phi):
        shift = total(phi.received - phi.entries * phi.own) / node.size
        return phi.own + shift + 0.01 * mean(phi.fields["y"], phi.heard)

    return Method(adapt, combine, share=share)
"""


def play(site, tmp_path, method, u, y, period, **options):
    """Three linked nodes behind relays, on numbered lines. A busy machine gets a slower pace."""
    site.create("012", period, method, **options)
    for _ in range(2):  # The first compiles the method, and the second shows how long starts take.
        began = time.monotonic()
        assert [p.finish() for p in [site.launch(name) for name in "012"]] == [0] * 3
    lead = 2 * (time.monotonic() - began) + 2
    for attempt in (1, 2, 4):
        site.folder = tmp_path / str(attempt)
        nodes = site.create("012", period * attempt, method, f"+{lead * attempt}", **options)
        relays = {name: site.relay(name) for name in nodes}
        for name, settings in nodes.items():
            links = settings.links.items()
            site.edit(
                name, links={n: replace(link, address=relays[n].address) for n, link in links}
            )
        processes = [site.launch(name) for name in nodes]
        for v, process in enumerate(processes):
            rows = zip(u[:, v, 1], u[:, v, 2], y[:, v], strict=True)
            process.send("".join(json.dumps({"a": a, "b": b, "y": y}) + "\n" for a, b, y in rows))
            process.popen.stdin.close()
        assert [process.finish(600) for process in processes] == [0] * 3
        if all(len(p.lines) == len(y) and p.said("deadlines missed: 0;") for p in processes):
            return processes, sum(relay.carried for relay in relays.values())
        print("Missed:", processes[0].notices)
    return pytest.fail("deadlines were missed at every pace")


def readings(site, rounds):
    random = np.random.default_rng(3)
    u = np.dstack([np.ones((rounds, 3)), random.standard_normal((rounds, 3, 2))])
    return u, u @ site.truth + 0.1 * random.standard_normal((rounds, 3))


def estimates(processes):
    found = [[list(line["coefficients"].values()) for line in p.lines] for p in processes]
    return np.swapaxes(found, 0, 1)


@pytest.mark.slow
def test_a_methods_own_messages_equal_replay_and_silence_sends_nothing(site, tmp_path):
    (tmp_path / "sparing.py").write_text(SPARING)
    method = f"{tmp_path / 'sparing.py'}:sparing"
    u, y = readings(site, 40)
    processes, carried = play(site, tmp_path, method, u, y, 0.15)
    expected = truefuse.replay(u, y, nx.complete_graph(3), method)
    np.testing.assert_allclose(estimates(processes), expected, rtol=1e-9, atol=1e-12)
    assert all(len(line["heard"]) == 2 for p in processes for line in p.lines)

    sent = [p.said("stopped:").split("sent: ")[1].split()[::2] for p in processes]
    messages, _, size = np.array([row[:3] for row in sent], int).sum(0)
    assert messages < 0.4 * 40 * 2 * 6
    greetings = 2 * 6 * (2 + len(GREETING))
    assert 0 <= carried - (size + 2 * messages) <= 3 * greetings


@pytest.mark.slow
def test_trust_on_a_tenth_of_the_traffic(site, tmp_path):
    u, y = readings(site, 200)
    y[:, 2] += 3
    processes, carried = play(site, tmp_path, "trust", u, y, 0.15, traffic=0.1)
    expected = truefuse.replay(u, y, nx.complete_graph(3), traffic=0.1)
    np.testing.assert_allclose(estimates(processes), expected, rtol=1e-9, atol=1e-12)
    last = processes[0].lines[-1]
    assert site.error(last) < 0.1
    assert last["trust"]["2"] < 0.5 < last["trust"]["1"]
    assert all(len(line["heard"]) == 2 for p in processes for line in p.lines)
    assert not any(p.said("nothing has come") or p.said("silent") for p in processes)
    full = 200 * 6 * (2 * 101 + 7 * 8)
    print(f"{carried / full:.1%} of the bytes;", processes[0].said("stopped:"))
    assert carried < 0.2 * full
