"""The status page of a `watch` that runs in this process, and that is fed round by round."""

import base64
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np
import pytest

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.events import OpenAlert
from truefuse.fleet.owner.knowledge import Knowledge
from truefuse.fleet.owner.note_file import read_notes
from truefuse.fleet.watch import process
from truefuse.fleet.watch.assembly import WatchRequest, assemble
from truefuse.fleet.watch.quantities import Followed
from truefuse.live.addresses import free_addresses
from truefuse.readings.streams.selection import Selection
from truefuse.report.status import access, plot_file, serving, traces
from truefuse.report.status.opening import open_page

MARKUP = '<img src=x onerror="window.ran=1">&*'
NAMES = ["a1", "a2", "a3", "a10", MARKUP, "b1"]
SECRET = "öffne dich, Sesam"


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Running:
    def __init__(self, folder, address=None, first=0):
        self.folder, self.address, self.number = folder, address or free_addresses(1)[0], first
        self.url, self.said, self.errors = f"http://{self.address}/", [], {}
        self.rng, self.cleanup = np.random.default_rng(first), ExitStack()
        reading, self.writing = os.pipe()
        selection = Selection(node="node", value="value", time="time")
        known = Knowledge(groups={"cellar": ["a*", MARKUP]})
        followed, notices = (
            (Followed("value", selection, knowledge=known),),
            Notices(self.said.append),
        )
        lines = self.cleanup.enter_context(os.fdopen(reading, "rb"))
        self.watcher = assemble(WatchRequest(followed, state=folder), lines, notices, self.cleanup)
        open_page(self.watcher, self.address, None, notices, self.cleanup)
        self.rounds, self.first = [], first
        self.thread = threading.Thread(
            target=self.watcher.run, args=(self.rounds.append, lambda: False), daemon=True
        )
        self.thread.start()

    def feed(self, count):
        """The last round stays open until the next one begins."""
        for _ in range(count):
            self.number += 1
            for name in NAMES:
                value = 20 + self.errors.get(name, 0) + self.rng.normal(0, 0.1)
                record = {"time": 1.7e9 + 60 * self.number, "node": name, "value": value}
                os.write(self.writing, json.dumps(record).encode() + b"\n")
        until(lambda: len(self.rounds) >= self.number - self.first - 1)

    def ask(self, path="/", form=None, **headers):
        connection = http.client.HTTPConnection(self.address, timeout=60)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        connection.request("POST" if form else "GET", path, form and urlencode(form), headers)
        answer = connection.getresponse()
        answer.text = answer.read().decode()
        connection.close()
        return answer

    def form(self, node, kind, **headers):
        token = re.search(
            r'name="token" value="(.+?)"', self.ask("/sensor?node=a1", **headers).text
        )
        return {"token": token[1], "node": node, "kind": kind}

    def wait_until_listed(self, text, times=1):
        """A note is made from the list of sensors, which another thread saves."""
        file = self.folder / "sensors.json"
        until(lambda: file.exists() and file.read_text().count(text) >= times)

    def finish_input(self):
        if self.thread.is_alive():
            os.close(self.writing)
            self.thread.join()

    def stop(self):
        self.finish_input()
        self.cleanup.close()


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.delenv(access.SECRET_VARIABLE, raising=False)
    monkeypatch.setattr(serving, "SHARE", 1)
    monkeypatch.setattr(process, "HUNG_SECONDS", 600)
    with ExitStack() as cleanup:

        def start(**options):
            cleanup.callback((running := Running(tmp_path, **options)).stop)
            return running

        yield start


def with_faults(running, **errors):
    running.feed(100)
    running.errors = errors
    running.feed(45)
    assert {alert.node for alert in running.watcher.site.alerts} == set(errors)
    return running


def words(answer):
    return re.sub(r"<[^>]*>", "", answer.text.partition("<main>")[2])


def test_it_opens_with_what_is_wrong_and_calls_nothing_ok_before_it_knows(start):
    running = start()
    assert "Waiting for readings.\nNo reading has come" in words(running.ask())
    running.feed(10)
    assert "Still learning" in words(running.ask())
    assert ">ok<" not in running.ask().text
    text = words(with_faults(running, a2=3).ask())
    assert text.lstrip().startswith("1 of 6 sensors is faulty: a2")
    assert re.search(r"It reads 2[23]\.\d+ now, where (19|20)\.\d+ is expected", text)
    assert re.search(
        r"(?s)All sensors\ncellar\n.*a1ok.*a2faulty: offset.*a3ok.*a10ok.*b1unknown", text
    )
    until(lambda: "Opened: offset since 2023-11-15 00:04" in words(running.ask("/sensor?node=a2")))
    assert "Opened" not in words(running.ask("/sensor?node=a1"))


def test_nothing_is_expected_of_a_freezer_among_fridges_before_it_is_learnt(start):
    (running := start()).errors = {"b1": -40}
    running.feed(10)
    assert re.search(r"It reads -[\d.]+ now\.", words(running.ask("/sensor?node=b1")))
    running.feed(50)
    (view,) = (listener.__self__ for listener in running.watcher.listeners)
    (traces,) = view.traces.values()
    assert np.nanmax(traces.of("b1")[0].expected, initial=-20) < -19
    assert np.isfinite(traces.of("a1")[0].expected[-1])
    assert view.time(1.7e9 + 0.9).endswith("22:13:20")


def test_each_note_acts_in_the_next_round_and_survives_a_restart(start):
    running = with_faults(start(), a1=3, a2=-3)
    running.wait_until_listed("offset", 2)
    kinds = {"a1": "known", "a2": "normal", "a3": "maintenance", MARKUP: "retired"}
    for node, kind in kinds.items():
        assert running.ask("/note", running.form(node, kind) | {"length": "1 day"}).status == 303
    assert {note.node: note.kind for note in read_notes(running.folder)} == kinds
    for restarted in False, True:
        running.feed(1 + 4 * restarted)
        assert [(own.node, own.known) for own in running.watcher.site.alerts] == [("a1", True)]
        listed = words(running.ask()).partition("All sensors")[2].partition("Notes")[0]
        assert "a1faulty: offset known" in listed
        assert "a3unknown maintenance" in listed
        assert "img" not in listed
        if not restarted:
            running.stop()
            running = start(first=running.number)
            running.errors = {"a1": 3, "a2": -3}
            assert "The last 2 hours" in words(running.ask("/sensor?node=a1"))
    for number in 1, 3:
        running.ask("/end", running.form("", "") | {"number": number, "remove": ""})
    running.feed(8)
    assert [note.number for note in read_notes(running.folder)] == [2, 3, 4]
    assert re.search(r"a1faulty: offset\d[^M]*a3ok", words(running.ask()))


@pytest.mark.parametrize(
    ("node", "kind", "why"), [("a*", "retired", "follow"), ("a1", "x", "kind")]
)
def test_a_note_that_makes_no_sense_is_refused_in_words(start, node, kind, why):
    (running := start()).feed(5)
    running.wait_until_listed("a1")
    answer = running.ask("/note", running.form(node, kind))
    assert (answer.status, read_notes(running.folder)) == (400, [])
    assert why in words(answer)


def test_another_site_can_neither_read_nor_make_a_note(start):
    (running := start()).feed(5)
    form = running.form("a1", "retired")
    for foreign in (
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert running.ask(**foreign).status == running.ask("/note", form, **foreign).status == 403
    link = {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}
    assert (running.ask(**link).status, running.ask("/note", form, **link).status) == (200, 403)
    for token in "", "é":
        assert running.ask("/note", form | {"token": token}).status == 403
    assert read_notes(running.folder) == []
    policy = running.ask(Host="localhost:9").headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_a_secret_guards_every_address(start, monkeypatch):
    monkeypatch.setenv(access.SECRET_VARIABLE, SECRET)
    (running := start()).feed(5)
    right, wrong = (f"Basic {base64.b64encode(f'me:{s}'.encode()).decode()}" for s in (SECRET, ""))
    form = running.form("a1", "retired", Authorization=right, Host="store.example")
    for login in {}, {"Authorization": wrong}, {"Authorization": "Bearer x"}:
        for asked in ("/",), ("/sensor?node=a1",), ("/note", form):
            assert running.ask(*asked, **login).status == 401
    assert SECRET not in running.ask(Authorization=right).text + "".join(running.said)


def test_it_refuses_to_listen_for_others_without_a_secret(monkeypatch, tmp_path):
    bound = []
    monkeypatch.setattr(socket, "create_server", lambda address, **_: bound.append(address))
    for address in "0.0.0.0:8080", "[::]:8080", "store.example:8080":
        with pytest.raises(TruefuseError, match="needs a secret"):
            access.listen(address, has_secret=False)
    for address in "0", "65536", "localhost", "":
        with pytest.raises(TruefuseError, match="PORT or HOST:PORT"):
            access.listen(address, has_secret=False)
    access.listen("8080", has_secret=False)
    assert bound == [("127.0.0.1", 8080)]
    (file := tmp_path / "secret").write_text("\n")
    with pytest.raises(TruefuseError, match="at least 12"):
        access.read_secret(file)


def test_stalled_connections_hold_up_neither_a_round_nor_the_page(start):
    running = start()
    host, port = running.address.split(":")
    with ExitStack() as stalled:
        for _ in range(50):
            stalled.enter_context(socket.create_connection((host, port))).send(b"GET / HT")
        running.feed(5)
        assert running.ask().status == 200


def test_each_of_a_flood_of_pipelined_requests_is_throttled_and_holds_up_no_round(
    start, monkeypatch
):
    def wait(throttle):
        waits[throttle] += 1
        if throttle is answering:
            released.wait()

    waits, released = Counter(), threading.Event()
    throttles = [answering := serving.Throttle(), moving := serving.Throttle()]
    monkeypatch.setattr(serving.Throttle, "wait", wait)
    monkeypatch.setattr(serving, "Throttle", lambda: throttles.pop(0))
    host, port = (running := start()).address.split(":")
    request = b"GET /none HTTP/1.1\r\nHost: localhost\r\n"
    with socket.create_connection((host, port), 60) as client, client.makefile("rb") as answers:
        client.sendall((request + b"\r\n") * 299 + request + b"Connection: close\r\n\r\n")
        until(lambda: waits[answering])
        running.feed(5)
        released.set()
        assert answers.read().count(b" 404 ") == waits[answering] == 300
    assert waits[moving]


def test_no_page_is_made_for_a_browser_that_gave_up_waiting():
    asked, released = [], threading.Event()

    def application(environ, respond):
        asked.append(environ["PATH_INFO"])
        released.wait()
        respond("200 OK", [])
        return [b""]

    def waiting(path):
        client = cleanup.enter_context(socket.create_connection(listener.getsockname()))
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        return client

    with ExitStack() as cleanup:
        listener = socket.create_server(("127.0.0.1", 0))
        cleanup.callback(serving.ThrottledServer(application, listener).close)
        cleanup.callback(released.set)
        waiting("/first")
        until(lambda: asked)
        (impatient := waiting("/abandoned")).shutdown(socket.SHUT_WR)
        impatient.settimeout(60)
        assert impatient.recv(1) == b""
        released.set()
        assert waiting("/last").recv(1)
    assert asked == ["/first", "/last"]


def test_a_silent_fleet_and_a_hung_loop_do_not_look_healthy(start, monkeypatch):
    (running := start()).feed(60)
    outage = OpenAlert("*", "silent", "2023-11-14T23:13:20Z")
    monkeypatch.setattr(type(running.watcher.site), "alerts", [outage])
    monkeypatch.setattr(running.watcher.site.trackers[0], "alerts", [outage])
    answer = running.ask()
    assert words(answer).lstrip().startswith("The whole fleet has been silent since 2023-11-14")
    assert ">ok<" not in answer.text
    monkeypatch.setattr(type(running.watcher), "stalled_seconds", process.HUNG_SECONDS)
    answer = running.ask()
    assert answer.status == 503
    assert "stopped judging" in answer.text


def test_the_plots_come_back_whole_after_a_restart_unless_their_file_is_damaged(start):
    def lines(running):
        return re.findall(
            r'class="(?:read|expected)" d="(.*?)"', running.ask("/sensor?node=a1").text
        )

    (running := start()).feed(100)
    running.finish_input()
    before = lines(running)
    running.stop()
    assert before[0].count("L") > 20
    running = start(first=running.number)
    assert lines(running) == before
    running.stop()
    (file := running.folder / plot_file.FILE_NAME).write_bytes(file.read_bytes()[:500])
    running = start(first=running.number)
    assert lines(running) == []
    assert "plots start empty" in "".join(running.said)


def test_the_plots_are_saved_while_it_runs(start, monkeypatch):
    monkeypatch.setattr(plot_file, "SAVE_SECONDS", 0.05)
    until((start().folder / plot_file.FILE_NAME).exists)


def test_a_busy_thread_is_held_to_its_share():
    throttle, now, used = serving.Throttle(), 100.0, 0.0
    assert throttle.delay(0.05, now) == 0
    while now < 1100:
        used, now = used + 0.05, now + 0.05
        now += throttle.delay(used, now)
    assert used == pytest.approx(1000 * serving.SHARE, rel=0.01)


def test_traces_are_means_of_the_latest_rounds_whoever_comes_and_goes():
    values = np.random.default_rng(0).normal(size=5000)
    values[::7] = np.nan
    kept = traces.Traces(angle=False)
    for number, value in enumerate(values.tolist()):
        names = ["gone", "a"] if number < 4900 else ["a", "new"]
        kept.add(number, names, {"a": value, "gone": 9}, {"a": 1})
    latest, longer, longest = kept.of("a")
    np.testing.assert_allclose(latest.readings, values[-240:], rtol=1e-6)
    np.testing.assert_allclose(longer.readings, np.nanmean(values.reshape(-1, 20), 1)[10:], 1e-6)
    assert (longest.times[-1], set(longest.expected)) == (4999, {1})
    assert np.isnan(kept.of("new")[1].readings).all()
    assert kept.of("gone") == []


@pytest.mark.slow
def test_in_a_browser_on_a_phone(start, browser_page):
    page, running, asked, complaints = browser_page, start(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(running.url)
    with_faults(running, **{MARKUP: 3})
    page.click(".card h3 a")  # which the page has fetched by itself
    page.fill("[name=text]", "</td><script>window.ran=1</script>")
    assert page.inner_text("h1") == f"{MARKUP} faulty: offset"
    assert page.get_attribute("path.read", "d").count("L") > 100
    assert complaints == []
    running.stop()
    assert "has not answered" in page.wait_for_selector("#lost").inner_text()
    running = start(address=running.address, first=running.number)
    running.errors = {MARKUP: 3}
    page.wait_for_selector("#lost", state="hidden")
    running.wait_until_listed("offset")
    page.click("button:text-is('Known')")
    assert "<script>window.ran=1" in page.wait_for_selector("#notes table").inner_text()
    running.feed(5)
    page.wait_for_selector("h1 .mark:text('known')")
    for _ in "sensor", "fleet":
        assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 360]
        page.goto(running.url)
    assert all(url.startswith(running.url) for url in asked)


@pytest.mark.slow
def test_in_a_browser_another_site_gets_nothing_even_with_the_token(start, browser_page):
    (running := start()).feed(5)
    fields = running.form("a1", "retired").items()
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields)
    content = f'<iframe src="{running.url}"></iframe><form method=post action="{running.url}note">'

    def other_site(_, respond):
        respond("200 OK", [("Content-Type", "text/html")])
        return [f"{content}{inputs}<button>go</button></form>".encode()]

    listener = socket.create_server(("127.0.0.1", 0))
    with closing(serving.ThrottledServer(other_site, listener)):
        browser_page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        assert "a1" not in browser_page.frames[1].inner_text("body")
        read = "url => fetch(url).then(answer => answer.text(), () => 'refused')"
        assert browser_page.evaluate(read, running.url) == "refused"
        browser_page.click("button")
        browser_page.wait_for_selector("text=Another website cannot use this page")
    assert read_notes(running.folder) == []


@pytest.mark.slow
def test_one_command_shows_the_page_on_made_up_sensors():
    address = free_addresses(1)[0]
    command = [sys.executable, "-m", "truefuse", "demo", "--page", address]

    def page():
        with urlopen(f"http://{address}/") as answer:
            return answer.read().decode()

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as demo:
        try:
            assert any("alert: fridge-3" in line for line in demo.stderr)
            # The line is printed before the page has the round.
            until(lambda: re.search(r"sensors are faulty: .*fridge-3, freezer-2\.", page()))
        finally:
            demo.terminate()
    assert demo.returncode == 0
