"""Watch as a service.

`watch` runs as a process, with a real Mosquitto and a webhook on loopback. For the load, each of
1,000 devices sends a payload like Tasmota's every second for a minute. `watch` keeps its state and
a history, and its page is fetched every 2 s. It starts from a full record of past rounds, and the
minute holds one diagnosis of that record, which otherwise comes every four minutes. Memory is the
peak in 800 further rounds, in the second half against the first. In the crashes, the webhook is
down for every other run, and every third run is killed while the webhook holds its message. The
fast power cut warms 20 fridges past their limit within 12 s, at two readings a second, and then
they all stop. The slow ones take up to two hours, on a simulated clock, and each fridge's
thermostat has its own cycle of ±1 degree. The fastest fridge warms four times as fast as the
slowest.
"""

import getpass
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.table import Row
from benchmarks.watch import fleet
from truefuse.cli.main import app
from truefuse.common.notices import Notices
from truefuse.diagnosis.online.monitor import Monitor
from truefuse.diagnosis.owner import Limits, Owner
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.alerts.batching import Backlog
from truefuse.fleet.alerts.event_log import Entry, EventLog
from truefuse.fleet.alerts.events import Event
from truefuse.fleet.alerts.evidence import REPLACED
from truefuse.fleet.alerts.state import AlertStore, Roster
from truefuse.fleet.watch.quantities import Followed
from truefuse.live.addresses import free_addresses
from truefuse.readings.streams.selection import Selection
from truefuse.report.watch.messages import sentence

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
WATCH = [sys.executable, "-m", "truefuse", "watch"]
PRELOADED = [__name__, "truefuse.cli.watch_plan", "truefuse.fleet.alerts.recipients"]
PAST_ROUNDS = 4200  # From 4,096 on, diagnoses are as far apart as they get.
FRIDGES = [f"fridge-{number:02}" for number in range(20)]


@contextmanager
def started(command: list[object], **pipes: int) -> Iterator[psutil.Popen]:
    quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    with psutil.Popen(list(map(str, command)), **quiet | pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


@contextmanager
def watching_broker(folder: Path, *options: object) -> Iterator[tuple[psutil.Popen, Client]]:
    [address], config = free_addresses(1), folder / "mosquitto.conf"
    port = int(address.split(":")[1])
    config.write_text(f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\nallow_anonymous true")
    command = [*WATCH, "--broker", address, "--state", folder, "--json", *options]
    with (
        started([MOSQUITTO, "-c", config]),
        started(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch,
    ):
        next(line for line in watch.stderr if line.startswith(b"connected"))
        client = Client(CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", port, keepalive=0)
        yield watch, client


@contextmanager
def webhook() -> Iterator[HTTPServer]:
    """It keeps the `messages` that come while it is `up`. It kills a `victim` before it answers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.up:
                server.messages.append((time.monotonic(), message["message"]))
            if server.victim:
                server.victim.kill()
                server.interrupted += 1
            self.send_response(200 if server.up else 503)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.up, server.messages, server.victim, server.interrupted = True, [], None, 0
        server.url, server.handle_error = f"json://127.0.0.1:{server.server_port}", lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def page_open(address: str) -> Iterator[list[int]]:
    """The size of each view. The page fetches nothing but itself."""
    sizes, done = [], threading.Event()

    def fetch() -> None:
        while not done.wait(2):
            with suppress(OSError):
                sizes.append(len(build_opener(ProxyHandler({})).open(f"http://{address}").read()))

    threading.Thread(target=fetch, daemon=True).start()
    yield sizes
    done.set()


def with_full_record(folder: Path, sensors: int, rounds: int, value: str | None) -> np.ndarray:
    """Saves a state in the folder, and returns the readings of so many further rounds."""
    readings = fleet(PAST_ROUNDS + rounds, sensors, 86400, 1)
    monitor = Monitor(sensors, settings=replace(DEFAULTS, learning_rounds=PAST_ROUNDS + 1))
    for when, row in enumerate(readings[:PAST_ROUNDS], int(time.time()) - PAST_ROUNDS):
        monitor.update(when, row)
    names = [f"s{number}" for number in range(sensors)]
    roster = Roster(Followed("", Selection(value=value)).subject, names, round=PAST_ROUNDS)
    AlertStore(folder, Notices()).close(monitor, roster)
    return readings[PAST_ROUNDS:]


def load(folder: Path, seconds: int = 60, sensors: int = 1000) -> Iterator[Row]:
    readings, [page] = (
        with_full_record(folder, sensors, seconds, "*.Temperature"),
        free_addresses(1),
    )
    options = ["--topic", "tele/+/SENSOR", "--value", "*.Temperature", "--history", "5MB"]
    with watching_broker(folder, *options, "--page", page) as (watch, client):
        began, idle = time.monotonic(), sum(watch.cpu_times()[:2])
        with page_open(page) as sizes:
            for (second, device), value in np.ndenumerate(readings):
                if device % 5 == 0:
                    time.sleep(max(began + second + device / sensors - time.monotonic(), 0))
                probe = {"Temperature": value, "Humidity": 51.3, "DewPoint": 9.7}
                payload = {"Time": "2026-03-01T10:20:00", "AM2301": probe, "TempUnit": "C"}
                client.publish(f"tele/s{device}/SENSOR", json.dumps(payload))
        while watch.cpu_percent(1) > 3:  # It may have readings left to judge.
            pass
        cores = (sum(watch.cpu_times()[:2]) - idle) / seconds
        watch.terminate()
        report = json.loads(watch.communicate()[0])
    assert report["round"] > PAST_ROUNDS
    used = report["records"]["used"] / readings.size
    alerts = sum(event["node"] != "*" for event in report["events"])
    measured = f"{cores:.2f} cores; {used:.1%} of the readings used; {alerts} alerts"
    case = f"{sensors:,} sensors at 1 Hz, with the page open"
    yield Row(case, measured, "under half a core", cores < 0.5 and used > 0.99)
    yield Row("The page's first view", f"{max(sizes) / 1e3:.0f} kB", "under 1 MB", max(sizes) < 1e6)


def memory(folder: Path, rounds: int = 800, sensors: int = 1000) -> Iterator[Row]:
    table = pd.DataFrame(with_full_record(folder, sensors, rounds, None)).add_prefix("s")
    table.index += int(time.time())
    header, *rows = table.to_csv(index_label="time").encode().splitlines(keepends=True)
    [page], sizes, done = free_addresses(1), [], threading.Event()
    command = [*WATCH, "--state", folder, "--page", page]
    with started(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watch, page_open(page):

        def sample() -> None:
            while not done.wait(0.02):
                sizes[-1].append(watch.memory_info().rss / 1e6)

        sizes.append([])
        (sampler := threading.Thread(target=sample)).start()
        watch.stdin.write(header)
        for number, row in enumerate(rows):
            sizes += [[]] * (number == rounds // 2)
            watch.stdin.write(row)
            watch.stdin.flush()
            watch.stdout.readline()
        done.set()
        sampler.join()
    early, late = map(max, sizes)
    measured = f"at most {early:.0f} MB, then {late:.0f} MB; {min(sizes[1]):.0f} MB at the least"
    yield Row("Their memory", measured, "flat (within 5%)", late < 1.05 * early)


def _watch_file(words: list[str], source: Path, output: Connection) -> None:
    os.dup2(os.open(source, os.O_RDONLY), 0)
    os.dup2(output.fileno(), 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    app(["watch", *words])


@contextmanager
def forked_watch(options: list[object], lines: list[bytes], folder: Path) -> Iterator[tuple]:
    """It is killed at the end. Its modules are already imported, which saves seconds a run."""
    (context := get_context("forkserver")).set_forkserver_preload(PRELOADED)
    (source := folder / "input.csv").write_bytes(b"".join(lines))
    reading, writing = context.Pipe(duplex=False)
    watch = context.Process(target=_watch_file, args=(list(map(str, options)), source, writing))
    watch.start()
    writing.close()
    with reading, open(reading.fileno(), "rb", closefd=False) as output:
        yield watch, output
        watch.kill()
        watch.join()


def crashes(folder: Path, kills: int = 50) -> Iterator[Row]:
    random, warm = np.random.default_rng(0), np.arange(20 * kills + 30) % 20 >= 10
    table = pd.DataFrame(fleet(len(warm), 2, 1440, 0) / 10 + np.outer(warm, [10, 0]))
    table.index = pd.date_range("2026-03-01", periods=len(table), freq="min")
    lines = table.add_prefix("s").to_csv(index_label="time").encode().splitlines(keepends=True)
    with webhook() as hook:
        options = ["--limits", ":8", "--hold", "2min", "--state"]
        with forked_watch([*options, folder / "calm"], lines, folder) as (_, output):
            output.read()
        options += [folder / "crashed", "--notify", hook.url]
        for run in range(kills + 1):
            given, is_last = lines[: 20 * run + 21] if run < kills else lines, run == kills
            with forked_watch(options, given, folder) as (watch, output):
                hook.up = is_last or run % 2 == 1
                hook.victim = watch if run % 3 == 2 and not is_last else None
                if hook.victim or is_last:  # At the end of its input, `watch` sends what waits.
                    output.read()
                else:
                    output.readline()
                    time.sleep(random.uniform(0, 0.05))
    calm, logged = (EventLog(folder / name).after(0) for name in ("calm", "crashed"))
    wanted, found = (
        Counter((own.event.event, own.event.node, own.event.since) for own in entries)
        for entries in (calm, logged)
    )
    told = {line for _, message in hook.messages for line in message.splitlines()}
    once = sum(found[event] == 1 for event in wanted)
    delivered = sum(sentence(own) in told for own in logged)
    yield Row(
        f"`kill -9` {kills} times, {hook.interrupted} of them during a send",
        f"of {len(calm)} events, {once} are logged exactly once and {delivered} delivered",
        "all",
        wanted == found and once == delivered == len(calm),
    )


def warming(random: np.random.Generator, times: np.ndarray, slowest: float) -> np.ndarray:
    """Readings by round and fridge. The power fails at time 0, in a room at 20 degrees."""
    times, count = times[:, None], len(FRIDGES)
    turns = np.minimum(times, 0) / random.uniform(1500, 3000, count) + random.random(count)
    cold = random.uniform(3, 5, count) + np.sin(2 * np.pi * turns)
    pace = random.uniform(1, 4, count) * np.log(18 / 12) / slowest  # from 2 to 8 degrees
    return 20 - (20 - cold) * np.exp(-pace * times.clip(0)) + random.normal(0, 0.05, cold.shape)


def power_cut(folder: Path, gap: float = 0.5) -> Iterator[Row]:
    readings = warming(np.random.default_rng(0), np.arange(-4, 15, gap), 12)
    options = ["--topic", "zigbee2mqtt/+", "--value", "temperature", "--limits", ":8"]
    with webhook() as hook, watching_broker(folder, *options, "--notify", hook.url) as (_, client):
        began = time.monotonic()
        for (round, fridge), value in np.ndenumerate(readings):
            time.sleep(max(began + round * gap - time.monotonic(), 0))
            client.publish(f"zigbee2mqtt/{FRIDGES[fridge]}", json.dumps({"temperature": value}))
        stopped = time.monotonic()
        while time.monotonic() < stopped + 30 and not any("silent" in m for _, m in hook.messages):
            time.sleep(0.1)
    about = [message for _, message in hook.messages if "out of range" in message]
    named = sum(f"{name}: out of range" in "".join(about) for name in FRIDGES)
    measured, met = f"{len(about)} messages name {named}", len(about) <= 3 and named == len(FRIDGES)
    yield Row("A fast power cut", measured, "at most 3 name all 20", met)
    gaps = min([(at - stopped) / gap for at, m in hook.messages if "silent" in m], default=np.inf)
    yield Row("All sensors stop", f"a message after {gaps:.1f} gaps", "within 10", gaps <= 10)


def messages_of_slow_cut(seed: int, gap: int = 120) -> int:
    monitor, backlog, count = Monitor(len(FRIDGES)), Backlog(), 0
    monitor.take_knowledge(Owner(limits=Limits(high=8)))
    times = np.arange(-120, 70) * gap
    for when, row in zip(times, warming(np.random.default_rng(seed), times, 7200), strict=True):
        step, now = monitor.update(when, row), 1e6 + when
        for what, alerts in (("closed", step.closed), ("opened", step.opened)) * int(when > 0):
            for node, kind, *_ in alerts:
                why = REPLACED * (what == "closed" and node in monitor.alerts)
                backlog.add(Entry(Event(what, "", str(node), kind, "", 0, 0), "", now, why, 1))
        nearing, in_alert = set(map(str, monitor.nearing())), set(map(str, monitor.alerts))
        for moment in now + np.arange(0, gap, 2):
            backlog.follow_announced(moment, nearing, in_alert)
            if backlog.is_due(moment):
                backlog.mark_sent(moment, nearing)
                count += 1
    return count


def slow_power_cuts(_: Path, cuts: int = 20) -> Iterator[Row]:
    counts = [messages_of_slow_cut(seed) for seed in range(cuts)]
    few = sum(count <= 3 for count in counts)
    measured = f"at most 3 messages in {few} of {cuts}; the most is {max(counts)}"
    yield Row("Slow power cuts", measured, "at most 3", few == cuts)


def measure() -> Iterator[Row]:
    cases = [*[load, power_cut] * bool(MOSQUITTO), slow_power_cuts, crashes, memory]
    for case in cases:
        with TemporaryDirectory() as folder:
            yield from case(Path(folder))
