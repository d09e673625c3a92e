"""Alerts and watch.

Five thermometers have a daily cycle of 144 or 1,440 rounds, and offsets as large as their noise. In
20 fleets they are sound for 2,000 rounds; then one jumps by 10 deviations, freezes or falls silent,
for 50 rounds each. The mast's six anemometers are played whole, if the real logs lie beside the
checkout; its months are those with readings. For the load, a real Mosquitto on loopback passes on
one payload like Tasmota's a second from each of 1,000 devices for four minutes, while `watch` keeps
its state and a history. Memory is that of 1,000 sensors played for 5,000 rounds, as its peak in the
last thousand against that in the fourth, by when the record of past rounds is full.
"""

import csv
import getpass
import gzip
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.table import Row
from truefuse.common.notices import Notices
from truefuse.fleet.watch.assembly import WatchRequest, assemble
from truefuse.fleet.watch.process import Watcher
from truefuse.fleet.watch.quantities import Followed
from truefuse.live.addresses import free_addresses
from truefuse.readings.streams.selection import Selection

MAST = Path(__file__).resolve().parents[2] / "shared" / "data" / "mast"
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
WATCH = [sys.executable, "-m", "truefuse", "watch"]


def played(content: bytes, columns: str) -> Watcher:
    with ExitStack() as cleanup:
        request = WatchRequest((Followed(columns, Selection(columns=(columns,))),))
        watcher = assemble(request, io.BytesIO(content), Notices(lambda _: None), cleanup)
        watcher.run(lambda _: None, lambda: False)
    return watcher


def fleet(rounds: int, sensors: int, day: int, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    cycle = 15 + 5 * np.sin(2 * np.pi * (np.arange(rounds) / day + random.random()))
    noise = random.normal(0, 0.1, (rounds + 1, sensors))
    return (cycle[:, None] + noise[0] + noise[1:]).round(3)


def thermometers(fleets: int = 20) -> Iterator[Row]:
    starts = {"offset": 2000, "stuck": 2170, "silent": 2340}
    false, opening, closing = 0, [], []
    for seed in range(fleets):
        y = fleet(2500, 5, (144, 1440)[seed % 2], seed)
        y[2000:2050, 0] += 1
        y[2170:2220, 0] = y[2170, 0]
        y[2340:2390, 0] = np.nan
        table = pd.DataFrame(y).add_prefix("s").to_csv(index_label="time")
        found = {}
        for event in played(table.encode(), "s*").events:
            round = pd.Timestamp(event.time).timestamp()
            right = event.node == "s0" and 0 <= round - starts.get(event.kind, np.inf) < 170
            if right and (event.event, event.kind) not in found:
                found[event.event, event.kind] = round - starts[event.kind]
            else:
                false += event.event == "opened"
        opening += [found.get(("opened", kind), np.inf) + 1 for kind in starts]
        closing += [found.get(("closed", kind), np.inf) - 49 for kind in starts]
    yield Row("Thermometers: false alerts", f"{false}", "none", not false)
    slowest = max(opening)
    yield Row("The right alert opens", f"within {slowest:g} rounds", "within 20", slowest <= 20)
    slowest = max(closing)
    yield Row("It closes after the mending", f"within {slowest:g}", "within 100", slowest <= 100)


def mast() -> Iterator[Row]:
    watcher = played(gzip.decompress((MAST / "logger.dat.gz").read_bytes()), "Spd??m?")
    with (MAST / "labels.csv").open(encoding="utf-8-sig") as file:
        labels = [row for row in csv.DictReader(file) if row["Reason"] == "Icing"]
    icing = [[pd.Timestamp(row[end], tz="UTC") for end in ("Start", "Stop")] for row in labels]
    failure = pd.Timestamp("2017-09-04 00:30", tz="UTC")
    opened = [(e.node, pd.Timestamp(e.time)) for e in watcher.events if e.event == "opened"]
    due = [(node, at) for node, at in opened if node == "Spd80mS" and at >= failure]
    delay = (due[0][1] - failure).total_seconds() / 60 if due else np.inf
    yield Row("The mast: Spd80mS", f"{delay:g} minutes after it fails", "two hours", delay <= 120)
    others = sum(not any(a <= at <= b for a, b in icing) for _, at in opened) - bool(due)
    rate = others / (6 * watcher.line["round"] / (144 * 30.44))
    measured = f"{rate:.2f} a sensor and month ({others} in all)"
    yield Row("Its other alerts, outside labelled icing", measured, "under 1", rate < 1)


@contextmanager
def started(command: list[str], **pipes: int) -> Iterator[psutil.Popen]:
    with psutil.Popen(command, **{"stderr": subprocess.DEVNULL} | pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def load(seconds: int = 240, sensors: int = 1000) -> Row:
    [address], readings = free_addresses(1), fleet(seconds, sensors, 86400, 1)
    port = int(address.split(":")[1])
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        config = Path(folder, "mosquitto.conf")
        listener = f"listener {port} 127.0.0.1\nallow_anonymous true\n"
        config.write_text(f"user {getpass.getuser()}\n{listener}")
        running.enter_context(started([str(MOSQUITTO), "-c", str(config)]))
        options = ["--broker", address, "--topic", "tele/+/SENSOR", "--value", "*.Temperature"]
        options += ["--state", folder, "--history", "5MB", "--json"]
        pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
        watch = running.enter_context(started([*WATCH, *options], **pipes))
        next(line for line in watch.stderr if line.startswith(b"connected"))
        client = Client(CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", port, keepalive=0)
        began, idle = time.monotonic(), sum(watch.cpu_times()[:2])
        for (second, device), value in np.ndenumerate(readings):
            if device % 5 == 0:
                time.sleep(max(began + second + device / sensors - time.monotonic(), 0))
            probe = {"Temperature": value, "Humidity": 51.3, "DewPoint": 9.7}
            payload = {"Time": "2026-03-01T10:20:00", "AM2301": probe, "TempUnit": "C"}
            client.publish(f"tele/device-{device}/SENSOR", json.dumps(payload))
        cores = (sum(watch.cpu_times()[:2]) - idle) / (time.monotonic() - began)
        time.sleep(3)
        watch.terminate()
        report = json.loads(watch.communicate()[0])
    used = report["records"]["used"] / readings.size
    measured = f"{cores:.2f} cores; {used:.1%} of the readings used; {len(report['events'])} alerts"
    return Row("1,000 sensors at 1 Hz", measured, "under half a core", cores < 0.5 and used > 0.99)


def memory(rounds: int = 5000, sensors: int = 1000) -> Row:
    header, *rows = (
        pd.DataFrame(fleet(rounds, sensors, 1440, 1))
        .add_prefix("s")
        .to_csv(index_label="time")
        .encode()
        .splitlines(keepends=True)
    )
    sizes = []
    with started(WATCH, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watch:
        watch.stdin.write(header)
        for row in rows:
            watch.stdin.write(row)
            watch.stdin.flush()
            watch.stdout.readline()
            sizes.append(watch.memory_info().rss / 1e6)
    early, late = max(sizes[3000:4000]), max(sizes[-1000:])
    measured = f"{early:.0f} MB, then {late:.0f} MB"
    return Row("Their memory", measured, "flat (within 5%)", late < 1.05 * early)


def measure() -> list[Row]:
    real = mast() if MAST.is_dir() else []
    return [*thermometers(), *real, *([load()] if MOSQUITTO else []), memory()]
