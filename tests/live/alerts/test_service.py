"""`watch` as a service: its messages, its log of events, silence, and crashes."""

import email
import email.policy
import io
import json
import os
import random
import shutil
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pandas as pd
import pytest
from aiosmtpd.controller import Controller
from fleets import thermometers
from msgspec.structs import replace
from receivers import SECRET, Webhook, command, start_watch, until
from typer.testing import CliRunner

from truefuse import TruefuseError, note
from truefuse.cli.main import app
from truefuse.cli.watch_outputs import AskedOutputs, open_outputs, send_test_message
from truefuse.cli.watch_plan import plan_watch
from truefuse.common.notices import Notices
from truefuse.fleet.alerts import event_log
from truefuse.fleet.alerts.batching import Backlog
from truefuse.fleet.alerts.event_log import Entry, EventLog
from truefuse.fleet.alerts.events import Event
from truefuse.fleet.alerts.recipients import Notification, read_recipients, service_of
from truefuse.fleet.owner.notes import Note
from truefuse.fleet.owner.site_options import OwnerOptions
from truefuse.fleet.watch import heartbeat, notifier, present, silence, site
from truefuse.fleet.watch.assembly import WatchRequest, assemble
from truefuse.readings.streams.selection import Selection
from truefuse.report.watch.messages import message


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr(notifier, "_LAST_TRY_SECONDS", 60)
    with Webhook() as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    """The fleet's silence lasts only as long as the test says, however busy the machine is."""
    own = SimpleNamespace(now=0.0, time=time.time, monotonic=lambda: own.now)
    own.wait = lambda seconds: setattr(own, "now", own.now + seconds)
    monkeypatch.setattr(silence, "time", own)
    return own


def row(number, **values):
    when = datetime(2026, 3, 1) + timedelta(minutes=number)
    return json.dumps({"time": when.isoformat(), **values}) + "\n"


def fridges(rounds, warm=lambda _: False, first=0, name="b"):
    """One of them is at 12 degrees in the `warm` rounds."""
    return "".join(
        row(n, a=4 + n % 3 / 10, **{name: 12 if warm(n) else 4 + n % 4 / 10})
        for n in range(first, rounds)
    )


@contextmanager
def watching(state, stream, urls=(), heartbeat=None, period=None, history=None, **selection):
    """In this process, until the block and the input have ended."""
    said, lines = [], []
    notices, known = Notices(said.append), OwnerOptions(limits=":8", hold="2min")
    followed = plan_watch(Selection(**selection), [], False, known, None, None, True, notices)
    with ExitStack() as cleanup:
        request = WatchRequest(followed, state=state, period=period, history=history)
        watcher = assemble(request, stream, notices, cleanup)
        asked = AskedOutputs(recipients=read_recipients(urls, []), heartbeat=heartbeat)
        open_outputs(asked, watcher, notices, cleanup)
        loop = threading.Thread(target=watcher.run, args=(lines.append, lambda: False), daemon=True)
        loop.start()
        yield SimpleNamespace(watcher=watcher, said=said, lines=lines)
        loop.join()


def play(state, text, urls=(), **options):
    with watching(state, io.BytesIO(text.encode()), urls, **options) as run:
        return run


@contextmanager
def live(state, urls=(), **options):
    reading, writing = os.pipe()
    with (
        os.fdopen(reading, "rb") as stream,
        watching(state, stream, urls, **options) as run,
        os.fdopen(writing, "w", buffering=1) as run.feed,
    ):
        yield run


def logged(state):
    return [(own.event.event, own.event.node) for own in EventLog(state).after(0)]


def test_a_message_says_what_failed_and_that_it_mended_and_the_url_is_kept_nowhere(tmp_path, hook):
    run = play(tmp_path, fridges(20, lambda n: n >= 10), [hook.url])
    assert [(own["title"], own["message"]) for own in hook.messages] == [
        (
            "truefuse: b in alert (out of range)",
            "b: out of range since 2026-03-01 00:10:00 UTC; reads 12, above the limit of 8.",
        )
    ]
    play(tmp_path, fridges(40, first=20), [hook.url])
    assert [own["title"] for own in hook.messages[1:]] == ["truefuse: b mended"]
    assert hook.lines[1].startswith("b has mended: out of range from 2026-03-01 00:10:00 UTC to")
    assert SECRET not in "".join(run.said)
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_a_message_waits_on_disk_for_a_service_that_is_down(tmp_path, hook, capfd, caplog):
    hook.up = False
    run = play(tmp_path, fridges(20, lambda n: n >= 10), [hook.url])
    assert "is unsent" in "".join(run.said)
    assert SECRET not in "".join([*run.said, *capfd.readouterr(), caplog.text])
    with live(tmp_path, [hook.url]):
        calls = hook.calls
        until(lambda: hook.calls > calls)
        hook.up = True
        until(lambda: hook.messages)
    assert len(hook.lines) == 1


def test_rounds_and_other_recipients_go_on_while_a_service_hangs(tmp_path, hook):
    hook.answering.clear()
    with Webhook() as other, live(tmp_path, [hook.url, other.url]) as run:
        run.feed.write(fridges(20, lambda n: n >= 10))
        until(lambda: hook.calls)
        run.feed.write(fridges(30, lambda _: True, first=20))
        until(lambda: len(run.lines) >= 29 and other.messages)
        assert not hook.messages
        hook.answering.set()


@pytest.mark.parametrize(
    ("kind", "told"), [("known", []), ("retired", ["truefuse: b no longer in alert"])]
)
def test_a_note_never_gives_word_of_mending(tmp_path, hook, kind, told):
    play(tmp_path, fridges(20, lambda n: n >= 10), [hook.url])
    note(tmp_path, "b", kind)
    play(tmp_path, fridges(40, lambda n: n < 25, first=20), [hook.url])
    assert logged(tmp_path) == [("opened", "b"), ("closed", "b")]
    assert [own["title"] for own in hook.messages[1:]] == told


def test_a_name_stays_text_in_mail_and_in_markdown(tmp_path, hook):
    name, mails = "<b>*x*[y](z)@everyone", []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = Controller(Mailbox(), "127.0.0.1", port, server_hostname="localhost", ready_timeout=30)
    server.start()
    mail = f"mailto://127.0.0.1:{port}?from=a@example.org&to=b@example.org&format=html"
    try:
        text = fridges(20, lambda n: n >= 10, name=name)
        play(tmp_path, text, [mail, hook.url + "&format=markdown"])
    finally:
        server.stop()
    assert mails[0]["Subject"] == "truefuse: 1 sensor in alert (out of range)"
    assert "&lt;b&gt;*x*" in mails[0].get_body(["html"]).get_content()
    assert r"\*x\*\[y\]" in hook.lines[0]
    assert "@everyone" not in hook.lines[0]


def test_a_test_message_and_wrong_urls(tmp_path, hook):
    (file := tmp_path / "urls").write_text(f"\ufeff# night\r\n\r\n{hook.url}  # Kim\r\n", "utf-8")
    send_test_message(recipients := read_recipients([], [file]), Notices(len))
    assert len(hook.messages) == 1
    hook.up = False
    assert not recipients[0].send(Notification("a", "b"))
    file.write_text(f"\nnothing://{SECRET}\n")
    for attempt, words in [
        (lambda: send_test_message(recipients, Notices(len)), "cannot send to JSON"),
        (lambda: read_recipients([], [file]), "line 2 of"),
        (lambda: read_recipients([SECRET], []), "--notify number 1"),
        (lambda: read_recipients([], [tmp_path / SECRET]), "cannot read"),
    ]:
        with pytest.raises(TruefuseError, match=words) as error:
            attempt()
        assert SECRET not in str(error.value)


def test_a_long_message_still_names_every_sensor():
    when = "2026-07-01T00:00:00Z"
    events = [Event("opened", when, f"s{n}.", "dead", when, 0, 5) for n in range(1000)]
    _, body, _ = message([Entry(event, "", 0) for event in events], "Europe/Paris")
    assert all(event.node in body for event in events)
    assert "since 2026-07-01 02:00:00 CEST" in body


def test_a_title_does_not_count_the_whole_fleet_as_a_sensor():
    when = "2026-07-01T00:00:00Z"
    events = [Event("opened", when, name, "silent", when, 0, 5) for name in "abcd*"]
    title, *_ = message([Entry(event, "", 0) for event in events])
    assert title == "truefuse: The whole fleet in alert (silent); 4 sensors in alert (silent)"


@pytest.mark.parametrize(("jumping", "alerts"), [(1, 1), (3, 5)])
def test_after_a_jump_of_most_sensors_an_alert_blames_neither_side(tmp_path, jumping, alerts):
    y = thermometers(rounds=160) - 30
    y[:jumping, 100:] += 8
    rows = (row(n, **dict(zip("abcde", own, strict=True))) for n, own in enumerate(y.T.tolist()))
    said = [line for line in play(tmp_path, "".join(rows)).said if line.startswith("alert:")]
    for texts in said, [entry.detail for entry in EventLog(tmp_path).after(0)]:
        assert ["either side may be wrong" in text for text in texts] == [jumping > 1] * alerts
        assert ["expected" in text for text in texts] == [jumping == 1] * alerts


@pytest.mark.parametrize("connected", [False, True])
def test_an_outage_says_whether_the_broker_is_lost(tmp_path, connected):
    tracker = play(tmp_path, "").watcher.site.trackers[0]
    tracker.broker = Mock(connected=connected)
    tracker.open_outage(0, 10)
    tracker.close()
    body = message(EventLog(tmp_path).after(0))[1]
    assert ("no connection to the broker" in body) != connected


@pytest.mark.parametrize("nulls", [False, True])
def test_a_silent_fleet_is_one_outage_until_it_reads_again(tmp_path, hook, clock, nulls):
    with live(tmp_path, [hook.url], period=0.05) as run:

        def send(value):
            rounds = len(run.lines)
            run.feed.write(json.dumps({"a": value, "b": value}) + "\n")
            until(lambda: len(run.lines) > rounds)

        for value in range(5):
            send(value)
        for _ in range(4):
            clock.wait(1)
            if nulls:
                send(None)
        until(lambda: clock.wait(1) or hook.messages)
        assert [(own.node, own.kind) for own in run.watcher.site.alerts] == [("*", "silent")]
        send(4)
        until(lambda: not run.watcher.site.alerts)
    assert logged(tmp_path) == [("opened", "*"), ("closed", "*")]
    assert hook.lines[0].startswith("The whole fleet: silent since")


def test_a_fleet_that_never_sends_is_an_outage_across_restarts_except_in_maintenance(
    tmp_path, clock
):
    for _ in range(2):
        with live(tmp_path, period=1) as run:
            until(lambda: clock.wait(5) or "in the first 10 s" in "".join(run.said))
            until(lambda: run.watcher.site.alerts)
    assert logged(tmp_path) == [("opened", "*")]
    play(other := tmp_path / "other", fridges(10))
    with live(other, period=1) as run:
        until(lambda: clock.wait(5) or run.watcher.site.alerts)
        note(other, "*", "maintenance", end="2100-01-01")
        until(lambda: not run.watcher.site.alerts)


def test_the_maintenance_of_one_quantity_does_not_excuse_the_silence_of_another(tmp_path):
    notices = Notices(len)
    followed = plan_watch(Selection(), ["t", "rh"], False, OwnerOptions(), None, None, 1, notices)
    notes = [Note(node="*", kind="maintenance", quantity="rh")]
    with ExitStack() as cleanup:
        watcher = assemble(WatchRequest(followed, notes=notes), io.BytesIO(), notices, cleanup)
        assert [own.quantity for own in watcher.site.follow_silence(0, has_heard=True)] == ["t"]


def test_the_pace_of_a_fleet_is_remembered_and_follows_its_batches(tmp_path, clock):
    play(tmp_path, "")
    with live(tmp_path) as run:
        run.feed.write(fridges(10))
        until(lambda: run.watcher.site.roster.gap)
    assert play(tmp_path, "").watcher.site.roster.gap == 60
    own = silence.Silence(0, on_change=False)
    for clock.now in range(0, 300, 60):
        own.hear(5.0)
        own.note_rounds(60, 1.0)
    clock.wait(7 * 60)
    assert own.since() is None
    clock.wait(2 * 60)
    assert own.since() == 5.0
    own.gap = 600  # as when nulls come at a slower pace
    assert own.since() == 5.0


def test_the_end_of_the_input_does_not_mend_an_outage(tmp_path, clock):
    with live(tmp_path, period=0.05) as run:
        run.feed.write('{"a": 4}\n')
        until(lambda: run.lines)
        until(lambda: clock.wait(5) or run.watcher.site.alerts)
    assert logged(tmp_path) == [("opened", "*")]


def test_the_heartbeat_is_fetched_without_any_reading_but_not_while_stalled(tmp_path, hook):
    with live(tmp_path, heartbeat=f"http://127.0.0.1:{hook.server_port}/{SECRET}"):
        until(lambda: hook.calls)
    asked = []
    with Webhook() as other, pytest.MonkeyPatch.context() as patch:
        patch.setattr(heartbeat, "EVERY_SECONDS", 0.01)
        url = f"http://127.0.0.1:{other.server_port}"
        with heartbeat.Heartbeat(url, lambda: asked.append(True) or True, Notices(len)):
            until(lambda: len(asked) > 2)
    assert not other.calls


def test_a_full_disk_holds_back_no_message_and_the_log_catches_up(tmp_path, hook, monkeypatch):
    def refusing(*arguments):
        database = connect(*arguments)
        database.execute(f"PRAGMA query_only = {is_full}")
        return database

    connect, is_full = sqlite3.connect, True
    play(tmp_path, fridges(5))
    monkeypatch.setattr(sqlite3, "connect", refusing)
    with live(tmp_path, [hook.url]) as run:
        run.feed.write(fridges(20, lambda n: n >= 10))
        until(lambda: hook.messages)
        assert not logged(tmp_path)
        is_full = False
    assert (logged(tmp_path), len(hook.lines)) == ([("opened", "b")], 1)


def test_the_first_message_of_a_power_cut_names_the_fridges_that_are_warming(tmp_path, hook):
    def warming(n):
        rise = max(n - 20, 0)
        return row(n, a=4 + n % 3 / 10 + rise, b=4 + n % 4 / 10 + rise / 5, c=4 + n % 5 / 10)

    play(tmp_path, "".join(map(warming, range(30))), [hook.url])
    assert hook.messages[0]["title"].endswith("a in alert (out of range); 1 sensor nearing a limit")
    assert hook.lines[1] == "Moving towards a limit, or just past it: b."


@pytest.mark.parametrize(
    ("stopped", "begins", "shift", "silent"),
    [
        ("d", 70, 0, ""),
        ("d", 60, 0, "d"),
        ("d", 76, 0, "d"),
        ("d", 70, 2, "d"),
        ("cd", 70, 0, "cd"),
    ],
    ids=["renamed", "side by side", "joins later", "reads otherwise", "one of two has failed"],
)
def test_a_renamed_device_leaves_no_alert(tmp_path, stopped, begins, shift, silent):
    rng = random.Random(1)
    rows = [
        row(n, id=name, v=round(rng.gauss(4 + shift * (name == "e"), 0.1), 2))
        for n in range(110)
        for name in "abcde"
        if not (name in stopped and n >= 70) and not (name == "e" and n < begins)
    ]
    run = play(tmp_path, "".join(rows), node="id", value="v")
    assert "".join(own.node for own in run.watcher.site.alerts if own.kind == "silent") == silent
    if not silent:
        assert EventLog(tmp_path).recent()[0].detail.startswith("it seems to have been renamed e;")
        assert run.watcher.site.roster.names == list("abce")
        title, _, is_alert = message(EventLog(tmp_path).after(0))
        assert (title, is_alert) == ("truefuse: d failed or renamed", True)


@pytest.mark.parametrize(
    ("dies", "last", "other", "pause"),
    [(5, 4, 4, 0), (70, 85, 80, 0), (70, 4, 4, 500)],
    ids=["at the start", "with a wild value", "during a pause"],
)
def test_a_sensor_that_dies_as_another_begins_keeps_its_alert(tmp_path, dies, last, other, pause):
    rng = random.Random(1)
    levels = [
        dict.fromkeys("abc", 4)
        | ({"e": other} if n >= dies else {"d": 4 if n < dies - 1 else last})
        for n in range(110)
    ]
    rows = [
        row(n + pause * (n >= dies), id=name, v=round(rng.gauss(level, 0.1), 2))
        for n, own in enumerate(levels)
        for name, level in own.items()
    ]
    run = play(tmp_path, "".join(rows), node="id", value="v")
    assert [own.node for own in run.watcher.site.alerts if own.kind == "silent"] == ["d"]


def test_status_shows_a_running_and_a_stopped_watch(tmp_path):
    def status(*options):
        return CliRunner().invoke(app, ["status", str(tmp_path), *options])

    assert "not the --state of a watch" in str(status().exception)
    with live(tmp_path) as run:
        run.feed.write(fridges(20, lambda n: n >= 10))
        until(lambda: status().exit_code == 3)
        assert status().output.startswith("watch is running")
    assert status().output.startswith("watch is NOT running")
    assert "above the limit of 8" in status().output
    found = json.loads(status("--json").output)
    assert (found["running"], found["alerts"][0]["node"], len(found["events"])) == (False, "b", 1)


def test_status_finds_the_default_folder_and_fails_after_a_crash(tmp_path, monkeypatch):
    monkeypatch.setattr(present, "user_state_path", lambda _: tmp_path)
    assert "give the --state" in str(CliRunner().invoke(app, ["status"]).exception)
    with live(tmp_path / "only"):
        while_running = (tmp_path / "only" / present.FILE_NAME).read_bytes()
    assert CliRunner().invoke(app, ["status"]).exit_code == 0
    (tmp_path / "only" / present.FILE_NAME).write_bytes(while_running)
    result = CliRunner().invoke(app, ["status"])
    assert (result.exit_code, "it has crashed" in result.output) == (3, True)


def test_status_fails_while_a_watch_hangs(tmp_path, monkeypatch):
    def status():
        return CliRunner().invoke(app, ["status", str(tmp_path)])

    monkeypatch.setattr(present, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(present, "_SAVE_SECONDS", 0)
    with live(tmp_path) as run:
        assert status().exit_code == 0
        monkeypatch.setattr(present, "HUNG_SECONDS", 0.3)
        monkeypatch.setattr(type(run.watcher), "has_hung", True)
        until(lambda: status().exit_code == 3)
        assert status().output.startswith("watch is running, but has hung")


def test_a_damaged_record_of_deliveries_is_one_error(tmp_path, hook):
    play(tmp_path, "", [hook.url])
    with closing(sqlite3.connect(tmp_path / event_log.FILE_NAME)) as database, database:
        database.execute("UPDATE deliveries SET progress = '{'")
    with pytest.raises(TruefuseError, match="is damaged"):
        play(tmp_path, "", [hook.url])


def test_the_log_is_bounded_and_keeps_an_entry_once(tmp_path, monkeypatch):
    monkeypatch.setattr(event_log, "MOST_EVENTS", 4)
    (log := EventLog(tmp_path)).create()
    entries = [Entry(Event("opened", "", "ab"[n % 2], "", "", n, 0), str(n), 0) for n in range(9)]
    log.add(entries)
    log.add(entries[-2:])
    assert [own.key for own in log.recent()] == list("8765")
    assert [own.key for own in log.of_sensor("b")] == list("75")
    log.path.write_text("no database" * 100)
    with pytest.raises(TruefuseError, match="is damaged"):
        log.recent()


def test_a_recipient_loses_nothing_when_an_earlier_one_of_its_service_is_removed(tmp_path, hook):
    play(tmp_path, fridges(40, lambda n: n > 20))
    log, (first, second) = EventLog(tmp_path), read_recipients([hook.url] * 2, [])
    log.save_progress(first.name, Backlog(taken=log.recent(1)[0].number))
    log.save_progress(second.name, Backlog(taken=0))
    play(tmp_path, "", [hook.url])
    assert len(hook.messages) == 1


def test_a_number_in_the_name_of_a_service_is_not_a_recipients():
    assert {service_of("Office 365"), service_of("Office 365 12")} == {"Office 365"}


def test_an_event_that_was_saved_but_not_logged_is_logged_at_the_restart(tmp_path):
    play(tmp_path, fridges(20, lambda n: n >= 10))
    (tmp_path / event_log.FILE_NAME).unlink()
    for _ in range(2):
        play(tmp_path, fridges(20, lambda n: n >= 10))
        assert logged(tmp_path) == [("opened", "b")]


def test_a_replay_from_an_older_state_repeats_no_history(tmp_path):
    play(tmp_path, fridges(10), history=10**6)
    shutil.copy(tmp_path / "alerts.npz", tmp_path / "older")
    play(tmp_path, fridges(20), history=10**6)
    shutil.copy(tmp_path / "older", tmp_path / "alerts.npz")
    play(tmp_path, fridges(30), history=10**6)
    table = pd.concat(map(pd.read_csv, (tmp_path / "history").iterdir()))
    assert len(table) == len(table.drop_duplicates(["time", "node"])) == 60


def test_a_sensor_that_sends_nulls_is_not_taken_for_renamed(tmp_path):
    rows = [
        row(n, a=v, b=v + 0.01, c=v if n < 70 else None, d=v if n >= 70 else None)
        for n, v in enumerate(4 + random.Random(n).random() / 5 for n in range(90))
    ]
    play(tmp_path, "".join(rows))
    assert [what for what, node in logged(tmp_path) if node == "c"] == ["opened"]


@pytest.mark.parametrize("times", [1, 2])
def test_names_seen_once_or_ignored_give_way_to_new_sensors(tmp_path, monkeypatch, times):
    monkeypatch.setattr(site, "MOST_TOPICS", 6)
    named = {"node": "id", "value": "v"}
    junk = [row(n, id=name, v=4) for n in range(times) for name in ["a", *"12345"]]
    play(tmp_path, "".join(junk), **named)
    later = "".join(row(n, id=name, v=4) for n in range(2, 30) for name in "ab")
    run = play(tmp_path, later, ignore=("[0-9]",) * (times - 1), **named)
    assert run.watcher.site.roster.names == ["a", "b"]


def crash_again_and_again(folder, hook, kills, seed):
    """Returns the events of an undisturbed run, and those that were logged through the crashes."""
    rng, rounds = random.Random(seed), 40 * kills + 40
    lines = fridges(rounds, lambda n: n % 20 >= 10).splitlines(keepends=True)
    options = ["--limits", ":8", "--hold", "2min", "--history", "5MB", "--notify", hook.url]
    play(folder / "calm", "".join(lines))
    for kill in range(kills):
        hook.up = kill % 2 == 1
        with start_watch("--state", folder / "crashed", *options) as process:
            process.stdin.write("".join(lines[: 40 * kill + 40]))
            process.stdout.readline()
            time.sleep(rng.choice([0.02, 0.2, 3]) * rng.random())
            process.kill()
    hook.up = True
    last = command("watch", "--state", folder / "crashed", *options)
    subprocess.run(last, input="".join(lines), text=True, check=True, capture_output=True)
    return (EventLog(folder / name).after(0) for name in ("calm", "crashed"))


@pytest.mark.slow
def test_through_crashes_every_event_is_logged_once_and_delivered(tmp_path, hook):
    calm, crashed = crash_again_and_again(tmp_path, hook, kills=2, seed=1)
    # A resumed watch learns at other moments, so what it expects differs a little.
    assert [replace(own.event, expected=None) for own in crashed] == [
        replace(own.event, expected=None) for own in calm
    ]
    assert len(set(hook.lines)) == len(calm) >= 11
