"""`watch` within the test's own process, on lines and on messages with made-up arrival times."""

import io
import json
import shutil
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from thermometers import KIND_OF, NAMES, spells, spoil, thermometers

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.state import ALERTS_FILE as FILE
from truefuse.fleet.alerts.tracker import Outputs
from truefuse.fleet.watch import process
from truefuse.fleet.watch.assembly import WatchRequest, assemble
from truefuse.fleet.watch.notes import LiveNotes
from truefuse.fleet.watch.quantities import Followed, QuantityWatch
from truefuse.fleet.watch.site import WatchedSite
from truefuse.readings.streams.records import RecordReader
from truefuse.readings.streams.selection import Selection
from truefuse.readings.streams.sources import Arrival, Topics
from truefuse.readings.streams.topics import device_name

START = 1_772_323_200  # 2026-03-01


def wide(readings, names=NAMES):
    table = pd.DataFrame(readings, columns=names)
    table.insert(0, "time", pd.to_datetime(START + 600 * table.index, unit="s"))
    return table


def long(readings):
    table = wide(readings).melt("time", var_name="id", value_name="temp").dropna()
    return table.sort_values("time", kind="stable")


def finish(watcher, said):
    lines = []
    watcher.run(lambda line: lines.append(json.loads(line)), lambda: False)
    return SimpleNamespace(lines=lines, said="".join(said), counts=watcher.source.counts)


def watch(text, request=None, **selection):
    content = text if isinstance(text, bytes) else text.encode()
    said, request = [], dict(request or {})
    followed = Followed("value", Selection(**selection), request.pop("angle", False))
    request = WatchRequest((followed,), **request)
    with ExitStack() as cleanup:
        return finish(assemble(request, io.BytesIO(content), Notices(said.append), cleanup), said)


def listen(messages, pattern="home/+", **selection):
    """Each message is (arrival, topic, payload)."""
    said, selection = [], Selection(**selection)
    notices, broker = Notices(said.append), SimpleNamespace(subscribe=lambda *_: None)
    source = Topics(broker, [pattern], RecordReader(selection), notices)
    arrivals = (Arrival(START + at, topic, text.encode()) for at, topic, text in sorted(messages))
    source.take, source.ended = lambda: next(arrivals, None), True
    notes = LiveNotes(None, [], notices)
    quantity = QuantityWatch(Followed("value", selection), "", Outputs(notices), notes)
    return finish(process.Watcher(source, WatchedSite([quantity], notes, notices), notices), said)


@pytest.mark.parametrize("fault", KIND_OF)
def test_an_alert_opens_once_and_closes_once(fault):
    run = watch(wide(spoil(thermometers(420), fault, 3, 250, 300)).to_csv(index=False))
    [[node, kind, opened, closed]] = spells(run.lines)
    assert (node, kind) == ("roof", KIND_OF[fault])
    assert 250 <= opened < 270 and 300 <= closed < 400
    assert run.said.count("alert: roof") == run.said.count("closed: roof") == 1
    assert abs(run.lines[290]["expected"]["roof"] - thermometers(420)[290, 3]) < 0.5
    assert abs(run.lines[290]["consensus"] - thermometers(420)[290].mean()) < 0.3


def as_json(table, **options):
    return table.to_json(orient="records", lines=True, **{"date_format": "iso"} | options)


def in_milliseconds(table):
    return table.assign(time=START * 1000 + 600_000 * table.index)


SPELLINGS = {
    "semicolons": (lambda r: wide(r).to_csv(index=False, sep=";", decimal=","), {}),
    "a title, a mark and empty rows": (
        lambda r: "\ufeffExport\r\n\r\n" + wide(r).to_csv(index=False, lineterminator="\r\n\r\n"),
        {},
    ),
    "rows sent twice": (lambda r: wide(r).loc[np.arange(12) // 2].to_csv(index=False), {}),
    "wide JSON": (lambda r: as_json(in_milliseconds(wide(r))), {}),
    "long": (lambda r: long(r).to_csv(index=False), {"node": "ID", "value": "Temp"}),
    "a reading called t": (
        lambda r: as_json(long(r).rename(columns={"temp": "t"})[["t", "id", "time"]]),
        {"node": "id", "value": "t"},
    ),
    "date and time apart": (
        lambda r: wide(r).to_csv(index=False).replace("time", "Date,Time").replace(" ", ","),
        {},
    ),
    "long JSON": (lambda r: as_json(long(r)), {"node": "id"}),
    "day numbers": (
        lambda r: wide(r).assign(time=(46_082 + np.arange(6) / 144).round(6)).to_csv(index=False),
        {"time_format": "days"},
    ),
    "day first, in a zone": (
        lambda r: (
            wide(r)
            .assign(time=lambda table: table.time + pd.Timedelta("1h"))
            .to_csv(index=False, date_format="%d.%m.%Y %H:%M")
        ),
        {"time_format": "%d.%m.%Y %H:%M", "timezone": "Europe/Paris"},
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_gives_the_same_rounds(spelling):
    write, options = SPELLINGS[spelling]
    lines = watch(write(readings := thermometers(6)), **options).lines
    assert [line["consensus"] for line in lines] == pytest.approx(np.median(readings, axis=1))
    assert [line["time"] for line in lines] == [f"2026-03-01T00:{m}0:00Z" for m in range(6)]


def test_numbers_that_look_like_dates_may_be_said_to_count_seconds():
    text = wide(thermometers(6)).assign(time=2026030100 + np.arange(6)).to_csv(index=False)
    assert watch(text).lines[0]["time"] == "2026-03-01T00:00:00Z"
    assert watch(text, time_format="unix").lines[0]["time"].startswith("2034")


def test_a_count_of_seconds_passes_through_the_day_numbers():
    table = wide(thermometers(6)).assign(time=10_000 * np.arange(6))
    assert len(watch(table.to_csv(index=False)).lines) == 6


def test_lines_with_no_time_go_by_turns():
    table = long(readings := thermometers(6)).drop(columns="time")
    lines = watch(as_json(table), node="id").lines
    assert [line["consensus"] for line in lines] == pytest.approx(np.median(readings, axis=1))


def test_a_log_sorted_by_sensor_is_refused():
    with pytest.raises(TruefuseError, match="sort it by time"):
        watch(long(thermometers(9)).sort_index().to_csv(index=False), node="id")


def test_a_column_with_no_value_is_named_and_then_silent():
    run = watch(wide(spoil(thermometers(130), "silence", 1, 0, 130)).to_csv(index=False))
    assert "'east' has had no value yet" in run.said
    assert [spell[:2] for spell in spells(run.lines)] == [["east", "silent"]]


def test_too_few_sensors_to_vote_are_pointed_out():
    assert (
        "three sensors" in watch(wide(thermometers(50)[:, :2], ["a", "b"]).to_csv(index=False)).said
    )


def test_a_word_in_a_sensors_column_is_a_misfit():
    run = watch("site,a,b,c\nbarn,1,2,3\nbarn,1,#REF!,3\n")
    assert run.counts["bad"] == 1 and "'b' in a line of input does not fit" in run.said


def test_a_declared_code_is_no_reading():
    run = watch("a,b,c\n1,-999.0,3\n1,Err,3\n", missing=("-999", "err"))
    assert [line["reporting"] for line in run.lines] == [2, 2] and not run.counts["bad"]


def devices(readings, every, random):
    """As Tasmota sends them, each at its own phase and pace, with jitter."""
    for sensor, name in enumerate(NAMES):
        phase = random.uniform(0, 10)
        for round in range(0, len(readings), every.get(name, 1)):
            if np.isfinite(value := readings[round, sensor]):
                payload = json.dumps({"Time": "1970", f"DS{sensor}": {"Temperature": value}})
                yield 10 * round + phase + random.normal(0, 0.2), f"home/{name}", payload


@pytest.mark.parametrize("fault", KIND_OF)
def test_devices_at_their_own_phases_and_paces(fault):
    readings = spoil(thermometers(450, day=8640), fault, 3, 250, 300)
    messages = devices(readings, {"attic": 25}, np.random.default_rng(2))
    lines = listen(messages, value="*.temperature").lines
    [[node, kind, opened, closed]] = spells(lines)
    assert (node, kind) == ("roof", KIND_OF[fault])
    assert 240 < opened < 270 and closed and 430 < len(lines) < 470


def test_an_outage_of_all_is_no_sensors_fault():
    readings = thermometers(400, day=8640)
    readings[150:250] = np.nan
    messages = devices(readings, {}, np.random.default_rng(3))
    assert not spells(listen(messages, value="*.Temperature").lines)


def test_a_misfit_is_counted_and_shown_once():
    good = [(at, f"home/{name}", '{"t": 20}') for at in range(9) for name in "abc"]
    plug = [(at, "home/plug", '{"power": 7}') for at in range(9)]
    run = listen([*good, *plug, (3, "home/big", " " * 70_000)], value="t")
    assert run.counts["bad"] == 10 and run.counts["used"] == 27
    assert run.said.count('Example: {"power": 7}') == run.said.count("longer than 65536") == 1


def test_sensors_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr("truefuse.fleet.watch.site.MOST_TOPICS", 4)
    names = ["\x1b[2J", "x" * 300, *"abcdef"]
    run = listen((at, f"home/{name}", "20") for at, name in enumerate(names))
    assert run.counts["refused"] == 4 and run.lines[-1]["sensors"] == 4
    assert "at most 4 sensors" in run.said and "\x1b" not in run.said


@pytest.mark.parametrize(
    ("topic", "patterns", "name"),
    [
        ("tele/roof/SENSOR", ["tele/+/SENSOR"], "roof"),
        ("site/a/b", ["site/#"], "a/b"),
        ("a/x", ["a/+", "b/+"], "a/x"),
    ],
)
def test_a_sensor_is_named_by_its_topic(topic, patterns, name):
    assert device_name(topic, patterns) == name


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.binary(max_size=12) | st.text('{}[]":,;\r\0 1e9-t', max_size=14).map(str.encode))
)
def test_no_line_ends_the_watch(lines):
    run = watch(b"\n".join([b"t,a,b", *lines, b'{"a": 1, "b": 3}']))
    assert run.lines and run.counts["used"]


@pytest.fixture
def failing():
    return wide(spoil(thermometers(260), "jump", 3, 120, 180))


def test_a_restart_changes_nothing(failing, tmp_path):
    before = watch(failing[:150].to_csv(index=False), {"state": tmp_path})
    after = watch(failing.to_csv(index=False), {"state": tmp_path})
    whole = watch(failing.to_csv(index=False)).lines
    assert spells(before.lines + after.lines) == spells(whole) != []
    assert [line["consensus"] for line in after.lines] == [ln["consensus"] for ln in whole[150:]]
    assert "still open: roof: offset" in after.said and "alert:" not in after.said


def test_ignoring_a_sensor_closes_its_alert_once(failing, tmp_path):
    runs = [
        watch(failing[:rows].to_csv(index=False), {"state": tmp_path}, ignore=ignore)
        for rows, ignore in [(150, ()), (170, ("r*",)), (200, ("r*",))]
    ]
    assert [run.said.count("closed: roof") for run in runs] == [0, 1, 0]
    assert not spells(runs[1].lines + runs[2].lines) and runs[2].lines[-1]["sensors"] == 4


@pytest.mark.parametrize("harm", ["cut", "flipped", "other subject"])
def test_a_state_that_does_not_serve_is_set_aside(failing, tmp_path, harm):
    watch(text := failing[:60].to_csv(index=False), {"state": tmp_path})
    saved = bytearray((tmp_path / FILE).read_bytes())
    saved[saved.index(b"NUMPY") + 200] ^= harm == "flipped"
    (tmp_path / FILE).write_bytes(saved := saved[: -99 if harm == "cut" else None])
    run = watch(text, {"state": tmp_path, "angle": harm == "other subject"})
    assert "starting afresh" in run.said and len(run.lines) == 60
    assert (tmp_path / f"{FILE}.old-1").read_bytes() == saved


def test_a_state_of_format_1_goes_on_with_its_alert(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "samples" / "alerts-version-1" / FILE, tmp_path)
    readings = spoil(spoil(thermometers(1500), "jump", 3, 1150, 1300), "jump", 1, 1400, 1500)
    run = watch(wide(readings).to_csv(index=False), {"state": tmp_path})
    assert "still open: roof: offset" in run.said and "afresh" not in run.said
    roof, east = spells(run.lines)
    assert roof[:3] == ["roof", "offset", 0] and 100 < roof[3] < 140
    assert east[:2] == ["east", "offset"] and 200 < east[2] < 220


def test_a_fleet_that_freezes_or_sends_nothing_is_one_alert():
    readings = thermometers(400)
    readings[100:160], readings[250:300] = readings[100], np.nan
    found = spells(watch(wide(readings).to_csv(index=False)).lines)
    assert [spell[:2] for spell in found] == [["*", "stuck"], ["*", "silent"]]
    assert 110 < found[0][2] < 125 and 260 < found[1][2] < 275 and all(s[3] for s in found)


def test_a_suspect_is_listed_and_raises_no_alert():
    readings = thermometers(300)
    readings[:, 3] += 0.1 * (readings[:, 0] - 15) ** 2 + 2
    run = watch(wide(readings).to_csv(index=False))
    assert [suspect["node"] for suspect in run.lines[-1]["suspects"]] == ["roof"]
    assert not run.lines[-1]["alerts"]


def test_a_newer_state_is_left_alone(tmp_path):
    np.savez(tmp_path / FILE, roster=np.frombuffer(b'{"format": 3}', np.uint8))
    with pytest.raises(TruefuseError, match="upgrade truefuse"):
        watch("a,b\n1,2\n", {"state": tmp_path})
    assert (tmp_path / FILE).exists()


def test_two_watches_cannot_share_a_folder(tmp_path):
    with ExitStack() as cleanup:
        assemble(
            WatchRequest((Followed("value", Selection()),), state=tmp_path),
            io.BytesIO(),
            Notices(),
            cleanup,
        )
        with pytest.raises(TruefuseError, match="another watch"):
            watch("", {"state": tmp_path})


def test_the_history_keeps_the_newest_within_its_size(failing, tmp_path):
    request = {"state": tmp_path, "history": 40_000}
    failing = failing.rename(columns={"east": "=1+1"})
    watch(failing[:150].to_csv(index=False), request)
    with max((tmp_path / "history").iterdir()).open("a") as newest:
        newest.write("2026-03-02T00:5")  # as after a power cut
    watch(failing.to_csv(index=False), request)
    files = sorted((tmp_path / "history").iterdir())
    assert 35_000 < sum(file.stat().st_size for file in files) <= 40_000
    kept = pd.concat(map(pd.read_csv, files))
    roof = kept[kept.node == "roof"]
    assert roof.value.tolist() == failing.roof[-len(roof) :].tolist()
    assert set(roof.alert.dropna()) == {"offset"} and "'=1+1" in set(kept.node)
    assert len(kept) == 5 * len(roof)


@pytest.mark.parametrize("seed", range(4))
def test_coarse_thermometers_in_a_calm_hour_are_sound_until_one_jumps(seed):
    random = np.random.default_rng(seed)
    air = 20 + np.sin(2 * np.pi * (np.arange(360) / 8640 + random.random()))
    readings = air[:, None] + random.normal(0, 0.1, 5) + random.normal(0, 0.02, (360, 5))
    table = wide(spoil(readings, "jump", 3, 330, 360).round(1)).assign(time=range(0, 3600, 10))
    [[node, _, opened, _]] = spells(watch(table.to_csv(index=False)).lines)
    assert node == "roof" and 330 <= opened < 350
