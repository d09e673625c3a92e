"""Real processes over loopback. They wait for events and count rounds; none measures speed."""

import json
import os
import random
import shutil
import signal
import socket
import time
from urllib.request import ProxyHandler, build_opener

import networkx as nx
import numpy as np
import pytest
from msgspec.structs import replace

import truefuse
from truefuse.common.notices import Notices
from truefuse.live.addresses import free_addresses, split_address
from truefuse.live.node.checkpoint import StateFile
from truefuse.live.node.messages import Phase, Sealer
from truefuse.live.provision import folders
from truefuse.live.wire import dial


def hears(*names):
    return lambda line: set(line["heard"]) == set(names)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options"), [("trust", {}), ("dlms", {"step": 0.1, "weights": "metropolis"})]
)
def test_with_start_the_output_equals_replay(site, tmp_path, method, options):
    graph, rounds = nx.Graph([(0, 1), (1, 2), (2, 0), (2, 3)]), 12
    generator = np.random.default_rng(5)
    u = np.dstack([np.ones((rounds, 4)), generator.standard_normal((rounds, 4, 2))])
    y = u @ site.truth + 0.1 * generator.standard_normal((rounds, 4)) + [0, 3, 0, 0]
    y[[2, 5, 7], 0] = y[-1, 3] = np.nan
    text = [
        [json.dumps({"a": u[t, v, 1], "b": u[t, v, 2], "y": y[t, v]}) for t in range(rounds)]
        for v in graph
    ]
    text[0][5], text[0][7] = "{not json", ""

    # The claim holds when no deadline is missed, so a busy machine gets a slower pace.
    for attempt, (lead, period) in enumerate([(4, 0.15), (12, 0.4), (30, 1.5)]):
        site.folder = tmp_path / str(attempt)
        site.create(nx.relabel_nodes(graph, str), period, method, f"+{lead}", **options)
        processes = [site.launch(str(v)) for v in graph]
        for process, lines in zip(processes, text, strict=True):
            process.send("\n".join(lines))
            process.popen.stdin.close()
        assert [process.finish() for process in processes] == [0] * 4
        heard = [[len(line["heard"]) for line in process.lines] for process in processes]
        if heard == [[graph.degree(v)] * rounds for v in graph]:
            break
        print(f"Missed at a period of {period} s:", heard, processes[0].notices)
    else:
        pytest.fail(f"deadlines were missed at every pace: {heard}")

    found = [[list(line["coefficients"].values()) for line in p.lines] for p in processes]
    expected = truefuse.replay(u, y, graph, method, **options)
    np.testing.assert_allclose(np.swapaxes(found, 0, 1), expected, rtol=1e-9, atol=1e-12)
    assert [line["round"] for line in processes[0].lines] == list(range(1, rounds + 1))
    assert list(processes[0].lines[0])[:4] == ["round", "coefficients", "trust", "heard"]
    assert processes[0].said("input line 6 skipped")


@pytest.mark.slow
def test_five_nodes_outvote_a_liar_and_outlive_a_death(site):
    site.create("abcde")
    site.lies["e"] = 3.0
    a, b, c, d, _ = site.start("abcde")
    site.switch_on_sensors()
    first = a.lines[-1]["round"] if a.lines else a.wait_for_line(bool)["round"]
    a.wait_for_line(lambda line: line["round"] >= first + 200)
    d.popen.kill()
    for process in (a, b, c):
        process.wait_for_line(lambda line: line["round"] >= first + 400)
    for process in (a, b, c):
        line = next(line for line in process.lines if line["round"] >= first + 400)
        assert site.error(line) < 0.05
        assert line["trust"]["e"] < 0.2
        assert "d" not in line["heard"]


@pytest.mark.slow
def test_nodes_start_in_any_order_and_a_frozen_one_stalls_nobody(site):
    site.create("abc")
    site.switch_on_sensors()
    (c,) = site.start("c")
    c.wait_for_line(lambda line: hears()(line) and site.error(line) < 0.2)
    (a,) = site.start("a")
    c.wait_for_line(hears("a"))

    a.popen.send_signal(signal.SIGSTOP)
    (b,) = site.start("b")
    frozen_at = c.wait_for_line(hears("b"))["round"]
    b.wait_for_line(lambda line: line["round"] > frozen_at + 130)
    assert len([line for line in c.lines if 0 < line["round"] - frozen_at <= 130]) > 65
    assert site.error(b.lines[-1]) < 0.1

    a.popen.send_signal(signal.SIGCONT)
    c.wait_for_line(hears("a", "b"))
    a.wait_for_notice("skipped rounds")

    a.popen.send_signal(signal.SIGSTOP)
    assert b.finish() == 0
    c.popen.send_signal(signal.SIGINT)
    assert c.popen.wait(30) == 130


@pytest.mark.slow
def test_the_halves_agree_again_after_a_partition(site):
    nodes = site.create("abcd")
    relays = {name: site.relay(name) for name in nodes}
    for name, settings in nodes.items():
        across = [other for other in settings.links if (other in "ab") != (name in "ab")]
        rerouted = {n: replace(settings.links[n], address=relays[n].address) for n in across}
        site.edit(name, links=settings.links | rerouted)
    a, _, c, _ = site.start("abcd")
    site.switch_on_sensors()
    a.wait_for_line(hears(*"bcd"))

    for relay in relays.values():
        relay.cut = True
    cut_at = a.wait_for_line(hears("b"))["round"]
    c.wait_for_line(lambda line: hears("d")(line) and line["round"] > cut_at + 130)
    for relay in relays.values():
        relay.cut = False

    healed = a.wait_for_line(hears(*"bcd"))["round"]
    late = [p.wait_for_line(lambda line: line["round"] > healed + 40) for p in (a, c)]
    one, other = (np.array(list(line["coefficients"].values())) for line in late)
    assert np.linalg.norm(one - other) < 0.02
    assert site.error(late[0]) < 0.05
    assert late[0]["trust"]["c"] > 0.5


@pytest.mark.slow
def test_after_kill_9_a_node_resumes_and_a_new_one_catches_up(site):
    site.create("abc")
    site.switch_on_sensors()
    a, _, c = site.start("abc")
    c.wait_for_line(lambda line: site.error(line) < 0.1 and len(c.lines) > 50)
    for _ in range(2):
        time.sleep(random.Random(len(c.lines)).random() * 0.2)
        c.popen.kill()
        c.finish()
        assert StateFile(site.folder / "c", Notices()).load().round > 0
        (c,) = site.start("c")
        assert c.said("resumed from round")
        c.wait_for_line(bool)
        first = c.lines[0]["round"]
        a.wait_for_line(lambda line, first=first: line["round"] > first + 20)
        assert any("c" in line["heard"] and 0 <= line["round"] - first < 20 for line in a.lines)
        assert site.error(c.lines[0]) < 0.1

    c.popen.kill()
    c.finish()
    state = site.folder / "c" / "state.msgpack"
    damaged = state.read_bytes()[:-9]
    state.write_bytes(damaged)
    (c,) = site.start("c")
    assert c.said("is damaged")
    c.wait_for_line(lambda line: len(c.lines) >= 100)
    assert site.error(c.lines[99]) < 0.1
    assert state.with_name("state.msgpack.damaged-1").read_bytes() == damaged


@pytest.mark.slow
def test_keys_change_one_device_at_a_time_with_no_gap_and_then_shut_out_the_old(site, tmp_path):
    site.create("abc", period=0.2)
    office = shutil.copytree(site.folder, tmp_path / "office")
    old = (office / "a" / "node.toml").read_bytes()
    site.switch_on_sensors()
    a, b, c = site.start("abc")
    for process in (a, b, c):
        first = process.wait_for_line(lambda line: len(line["heard"]) == 2)["round"]
    folders.rekey(office, "a")
    folders.rekey(office, "b")
    for name, process in zip("abc", (a, b, c), strict=True):
        shutil.copyfile(office / name / "node.toml", site.folder / name / "node.toml")
        process.wait_for_notice("took new keys")
        now = process.wait_for_line(bool)["round"]
        process.wait_for_line(lambda line, now=now: line["round"] > now + 3)
    for process in (a, b, c):
        assert {len(line["heard"]) for line in process.lines if line["round"] > first} == {2}
        assert not process.said("refused")

    # Nor does a restart let the old keys back in.
    for process in (a, b):
        process.popen.terminate()
        assert process.finish() == 0
    last = a.lines[-1]["round"]
    (site.folder / "a" / "node.toml").write_bytes(old)
    (site.folder / "a" / "node.toml").chmod(0o644)
    a, b = site.start("ab")
    assert a.said(f"resumed from round {last}\n")
    assert (site.folder / "a" / "node.toml").stat().st_mode & 0o077 == 0
    b.wait_for_notice("forged so far")
    b.wait_for_line(hears("c"))
    assert not any("a" in line["heard"] for line in b.lines)


def scrape(address):
    text = build_opener(ProxyHandler({})).open(f"http://{address}/metrics", timeout=30).read()
    pairs = (line.rsplit(" ", 1) for line in text.decode().splitlines() if line[0] != "#")
    return {name: float(value) for name, value in pairs}


def resident_bytes(process):
    with open(f"/proc/{process.popen.pid}/statm") as file:  # noqa: PTH123
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="needs Linux")  # noqa: PTH110
@pytest.mark.slow
def test_bad_messages_are_counted_and_a_flood_starves_nobody(site, until):
    nodes = site.create("abc", period=0.2)
    metrics = free_addresses(1)[0]
    a = site.launch("a", "--metrics", metrics.split(":")[1])
    site.start("b")
    site.switch_on_sensors()
    a.wait_for_line(hears("b"))

    def refused(reason):
        return scrape(metrics)[f'truefuse_refused_messages_total{{reason="{reason}"}}']

    c, sealer = dial(nodes["a"].address, 60, 60), Sealer(nodes["c"])
    try:
        c.send(b"hello" * 10)
        until(lambda: refused("malformed"))
        round = a.wait_for_line(bool)["round"] + 8
        good = sealer.seal("a", round, Phase.READING, time.time(), np.ones(4))
        for packet in [
            good,
            good,
            good[:-1] + bytes([good[-1] ^ 1]),
            Sealer(nodes["a"]).seal("c", round, Phase.READING, time.time(), np.ones(4)),
            sealer.seal("a", round, Phase.ESTIMATE, time.time(), np.ones(7)),
            bytes(20_000),
        ]:
            c.send(packet)
        reasons = ["replayed", "forged", "reflected", "dimension", "oversized"]
        until(lambda: all(map(refused, reasons)))
        assert [refused(reason) for reason in reasons] == [1] * 5

        before, seen, deadline = resident_bytes(a), len(a.lines), time.monotonic() + 60
        junk = good + bytes(3000)
        while len(a.lines) < seen + 15 and time.monotonic() < deadline:
            c.send(junk)
        assert refused("forged") > 100
        assert resident_bytes(a) - before < 5e6
        assert sum(line["heard"] == ["b"] for line in a.lines[seen:]) >= 10
    finally:
        c.socket.close()
    assert 0 <= scrape(metrics)['truefuse_trust{neighbour="b"}'] <= 1
    assert a.finish() == 0
    assert a.said("1 replayed")


@pytest.mark.slow
def test_a_clock_that_is_off_or_steps_is_named(site, tmp_path):
    site.create("ab")
    site.switch_on_sensors()
    trigger = tmp_path / "step"
    wrong_clock = (
        "import os, time; right = time.time\n"
        f"time.time = lambda: right() + 30 * (not os.path.exists({str(trigger)!r}))"
    )
    a, b = site.launch("a"), site.launch("b", prelude=wrong_clock)
    assert "ahead of ours" in a.wait_for_notice("the clock of 'b' is")
    assert "the limit is 0.0125 s" in b.wait_for_notice("the clock of 'a' is")
    assert not a.said("stepped")
    trigger.touch()
    b.wait_for_notice("clock stepped back by 30.0")
    a.wait_for_line(hears("b"))


def test_a_silent_sensor_fast_input_and_the_end_of_input(site):
    site.create("a", method="nc-lms", step=0.5, model="y ~ 1", period=0.2)
    (a,) = site.start("a")
    assert a.wait_for_line(bool)["coefficients"] == {"Intercept": 0.0}
    a.send('{"y": 2}\n' * 999 + '{"y": "\\u001b[2J"}\n')
    assert a.finish() == 0
    used = int(a.said("stopped:").split("input lines: ")[1].split()[0])
    assert a.said(f"{used} used, 1 bad, {999 - used} superseded")
    assert a.lines[-1]["coefficients"]["Intercept"] == pytest.approx(2 - 2 * 0.5**used)
    assert "\x1b" not in a.said("input line 1000 skipped")


@pytest.mark.slow
def test_a_port_in_use_gets_one_line(site):
    address = site.create("a", method="dlms")["a"].address
    with socket.create_server(split_address(address)):
        a = site.launch("a")
        assert a.finish() == 1
    assert len(a.notices) == 1
    assert f"{address} is already in use; stop" in a.notices[0]


def test_a_missing_extra_gets_one_line(site):
    site.create("a")
    a = site.launch("a", prelude="import sys; sys.modules['nacl'] = None")
    assert a.finish() == 1
    assert a.notices == ['error: live nodes need the live extra: pip install "truefuse[live]"\n']
