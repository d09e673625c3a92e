"""From devices to alerts, with real processes and a real Mosquitto."""

import gzip
import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from thermometers import KIND_OF, NAMES, spells, spoil, thermometers

import truefuse
from truefuse.live.addresses import free_addresses


def scrape(address, metric):
    text = build_opener(ProxyHandler({})).open(f"http://{address}/metrics").read().decode()
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return [(sample.labels, sample.value) for sample in samples if sample.name == metric]


@contextmanager
def devices(mosquitto, names, period, send):
    """They call `send(name, temperature)` while the broker is up. Yields their errors, to set."""
    errors, done, random = {}, threading.Event(), np.random.default_rng(1)

    def run():
        while not done.wait(period - time.time() % period):
            for name in names if mosquitto.is_up else []:
                send(name, round(20 + random.normal(0, 0.1) + errors.get(name, 0), 3))

    (thread := threading.Thread(target=run)).start()
    try:
        yield errors
    finally:
        done.set()
        thread.join()


@pytest.mark.slow
def test_watch_outlasts_the_broker_and_its_own_restart(
    site, mosquitto, tmp_path, until, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    [address], odd = free_addresses(1), 'süd "1" \\ [red]'
    options = ["--broker", mosquitto.url, "--topic", "zigbee2mqtt/+", "--value", "temperature"]
    out = "truefuse/watch/zigbee2mqtt-temperature"

    def send(name, value):
        mosquitto.send(f"zigbee2mqtt/{name}", {"battery": 90, "temperature": value})

    watch = site.watch(*options, "--metrics", address)
    watch.wait_for_notice("cannot be reached")
    with devices(mosquitto, ["a", "b", "c", odd], 0.03, send) as errors:
        mosquitto.start()
        watch.wait_for_line(lambda line: line["round"] > 70)
        errors[odd] = 3
        [event] = until(lambda: mosquitto.documents(f"{out}/event"))
        assert (event["event"], event["node"], event["kind"]) == ("opened", odd, "offset")
        assert scrape(address, "truefuse_alert") == [({"sensor": odd, "kind": "offset"}, 1)]
        assert abs(mosquitto.documents(f"{out}/consensus")[-1] - 20) < 0.4

        mosquitto.stop()
        watch.wait_for_notice("has gone away")
        assert scrape(address, "truefuse_broker_connected") == [({}, 0)]
        mosquitto.heard.clear()
        mosquitto.start()
        [alert] = until(lambda: mosquitto.documents(f"{out}/alerts"))[-1]
        watch.wait_for_line(lambda _: True)
        watch.popen.send_signal(signal.SIGTERM)
        assert watch.finish() == 0

        mosquitto.publish("zigbee2mqtt/long dead", {"temperature": 5}, retain=True)
        again = site.watch(*options)
        assert again.wait_for_line(lambda _: True)["alerts"] == [alert]
        errors.clear()
        assert again.wait_for_line(lambda line: not line["alerts"])["sensors"] == 4
        until(lambda: mosquitto.documents(f"{out}/event")[-1]["event"] == "closed")
    assert not again.said("alert:")


MQTT_TOML = """broker = "{url}"
[columns]
temp = {{ topic = "tele/{{node}}/SENSOR", path = "AM2301.Temperature" }}
"""


@pytest.mark.slow
def test_nodes_go_from_payloads_to_alerts(site, mosquitto, until):
    site.create(names := "abcd", period=0.1, model="temp ~ 1")
    for name in names:
        (site.folder / name / "mqtt.toml").write_text(MQTT_TOML.format(url=mosquitto.url))
    [address] = free_addresses(1)
    nodes = [site.launch(name) for name in "abc"]
    nodes.append(site.launch("d", "--metrics", address, "--history", "1MB"))
    for node in nodes:
        node.wait_for_notice("cannot be reached")

    def send(name, value):
        mosquitto.send(f"tele/{name}/SENSOR", {"AM2301": {"Temperature": value}})

    with devices(mosquitto, names, 0.05, send) as errors:
        mosquitto.start()
        for node in nodes:
            node.wait_for_notice("alerts are on")
        mosquitto.stop()
        nodes[0].wait_for_notice("has gone away")
        mosquitto.start()
        for node in nodes:
            node.wait_for_line(lambda line: line["reading"] and not line["alerts"])
        errors["d"] = 3
        for name in names:
            until(lambda name=name: mosquitto.documents(f"truefuse/{name}/event"))
            until(lambda name=name: mosquitto.documents(f"truefuse/{name}/alerts")[-1])
        line = nodes[3].wait_for_line(lambda line: line["alerts"] and line["reading"])
        assert [(alert["node"], alert["kind"]) for alert in line["alerts"]] == [("d", "offset")]
        assert abs(line["value"] - 20) < 0.5 and abs(line["reading"] - 23) < 0.5
        assert scrape(address, "truefuse_alert") == [({"sensor": "d", "kind": "offset"}, 1)]

        nodes[3].popen.send_signal(signal.SIGTERM)
        assert nodes[3].finish() == 0
        assert site.launch("d").wait_for_line(lambda _: True)["alerts"] == line["alerts"]
    kept = pd.concat(map(pd.read_csv, (site.folder / "d" / "history").iterdir()))
    assert set(kept.node) == set(names) and "offset" in set(kept.alert[kept.node == "d"])


@pytest.mark.slow
def test_five_thermometers_on_hosts_of_their_own(site, switch, tmp_path):
    faults = {"jump": 150, "freeze": 300, "silence": 450}
    readings = thermometers(600, seed=7, day=288)
    for fault, start in faults.items():
        spoil(readings, fault, 3, start, start + 45)
    # A node that is held up is rightly called silent, so a busy machine gets a slower pace.
    for attempt, (lead, period) in enumerate([(15, 0.07), (25, 0.12), (40, 0.2)]):
        site.folder = tmp_path / str(attempt)
        site.create(nx.complete_graph(NAMES), period, model="temp ~ 1", start=f"+{lead}")
        nodes = site.start(NAMES)
        for node, series in zip(nodes, readings.T, strict=True):
            node.send("".join(json.dumps({"temp": value}) + "\n" for value in series))
            node.popen.stdin.close()
        assert [node.finish(300) for node in nodes] == [0] * 5
        if all(len(node.lines) == len(readings) for node in nodes):
            break
        print(f"At a period of {period} s:", [node.said("stopped:") for node in nodes])
    else:
        pytest.fail("rounds were skipped at every pace")
    for node in nodes:
        found = spells(node.lines)
        assert [spell[:2] for spell in found] == [["roof", KIND_OF[fault]] for fault in faults]
        for (_, _, opened, closed), start in zip(found, faults.values(), strict=True):
            assert 0 <= opened - start < 20 and 45 <= closed - start <= 145


@pytest.mark.slow
def test_the_mast(cli, shared_data):
    """Its last hundred days. The benchmark plays all of it."""
    rows = gzip.decompress((shared_data / "mast" / "logger.dat.gz").read_bytes()).decode()
    rows = rows.splitlines(keepends=True)
    done = cli("watch", "--columns", "Spd??m?", "--json", input="".join(rows[:4] + rows[-14400:]))
    report = json.loads(done.stdout)
    [failure] = report["alerts"]
    assert failure == {"node": "Spd80mS", "kind": "dead", "since": "2017-09-04T00:30:00Z"}
    opened = [event for event in report["events"] if event["event"] == "opened"]
    [told] = [event["time"] for event in opened if failure.items() <= event.items()]
    assert told <= "2017-09-04T02:30:00Z" and len(opened) - 1 < 6 * 100 / 30


def recording(rounds):
    table = pd.DataFrame(spoil(thermometers(rounds), "jump", 3, 80, rounds), columns=NAMES)
    return table.rename(columns={"roof": "[red]roof"}).to_csv(index=False)


@pytest.mark.parametrize("formula", [False, True])
@pytest.mark.slow
def test_a_baseline_judges_from_the_first_round_and_check_opens_the_history(cli, tmp_path, formula):
    random = np.random.default_rng(1)
    wind = random.uniform(3, 12, (500, 5 if formula else 1)) + np.zeros(5)
    power = spoil(1 + 2 * wind + random.normal(0, 0.1, wind.shape), "jump", 3, 405, 500)
    when = pd.date_range("2026-03-01", periods=500, freq="10min").repeat(5)
    log = pd.DataFrame({"when": when, "id": NAMES * 500, "kW": power.flat, "wind": wind.flat})
    model = {"model": "kW ~ wind"} if formula else {"value": "kW"}
    (tmp_path / "good").mkdir()
    saved = truefuse.check(log[:2000], node="id", **model).baseline
    (tmp_path / "good" / "baseline.json").write_bytes(saved.to_json())
    new = log[2000:].astype({"wind": object})
    new.loc[2011, "wind"] = "calm"
    options = ["--baseline", tmp_path / "good", "--state", tmp_path, "--history", "1MB"]
    done = cli("watch", *options, input=new.to_csv(index=False))
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    [[node, _, opened, closed]] = spells(lines)
    assert (node, closed) == ("roof", None) and 5 < opened < 15 and not lines[0]["learning"]
    assert lines[2]["reporting"] == 5 - formula
    assert lines[-1]["expected"]["roof"] == pytest.approx(1 + 2 * wind[-1, 3], abs=0.4)

    model = {"model": "value ~ wind"} if formula else {"value": "value"}
    again = truefuse.check(list(tmp_path.glob("history/*.csv")), node="node", **model)
    assert again.faulty == ["roof"]


@pytest.mark.slow
def test_a_terminal_shows_the_fleet():
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "truefuse", "watch"]
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"}
    watch = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=terminal, stderr=terminal, env=env
    )
    watch.stdin.write(recording(100).encode())
    watch.stdin.flush()
    shown = b""
    while b"round 100" not in shown or b"1 open alert" not in shown:  # before the input ends
        assert select.select([screen], [], [], 60)[0], shown
        shown += os.read(screen, 1 << 16)
    watch.stdin.close()
    assert watch.wait(60) == 0
    os.close(screen)
    os.close(terminal)
    assert b"alert: [red]roof: offset" in shown and b'"consensus"' not in shown


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ([], "no reading in it"),
        (["--topic", "a/+"], "needs --broker"),
        (["--history", "1MB"], "give --state"),
        (["--period", "nan"], "--period takes"),
    ],
)
@pytest.mark.slow
def test_what_cannot_work_is_refused(cli, options, why):
    done = cli("watch", *options, input="")
    assert done.returncode == 1 and why in done.stderr.splitlines()[-1] and not done.stdout
