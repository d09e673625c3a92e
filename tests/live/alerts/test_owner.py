"""What the owner knows, given to `watch` as options, as a site, and as notes while it runs."""

import io
import json
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from thermometers import NAMES, spoil, thermometers
from typer.testing import CliRunner

from truefuse import TruefuseError, note
from truefuse.cli.main import app
from truefuse.cli.watch_plan import plan_watch
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.metrics import alert_metrics
from truefuse.fleet.owner.note_file import FILE_NAME, gather_notes
from truefuse.fleet.owner.site_options import OwnerOptions
from truefuse.fleet.watch.assembly import WatchRequest, assemble
from truefuse.logs.baseline import open_baseline
from truefuse.readings.streams.selection import Selection

pytestmark = pytest.mark.slow


def wide(readings):
    table = pd.DataFrame(readings, columns=NAMES[: readings.shape[1]])
    table.insert(0, "time", pd.date_range("2026-03-01", periods=len(table), freq="10min"))
    return table


def long(**quantities):
    parts = [wide(r).melt("time", var_name="id", value_name=n) for n, r in quantities.items()]
    merged = pd.concat([part.set_index(["time", "id"]) for part in parts], axis=1)
    return merged.sort_index().reset_index()


def watch(table, state=None, at=None, values=(), node=None, site=None, baseline=None, **known):
    """`at` has, by round, what to do after it. Events are (round, what, node, kind)."""
    said, lines, text = [], [], table if isinstance(table, str) else table.to_csv(index=False)
    notices, saved = Notices(said.append), baseline and open_baseline(baseline)
    asked = Selection(node=node), values, False, OwnerOptions(**known), saved, site
    request = WatchRequest(
        plan_watch(*asked, True, notices), state=state, notes=gather_notes(baseline)
    )

    def emit(line):
        lines.append(json.loads(line))
        if deed := (at or {}).get(lines[-1]["round"]):
            watcher.site.list_sensors(wait=True)
            deed()

    with ExitStack() as cleanup:
        watcher = assemble(request, io.BytesIO(text.encode()), notices, cleanup)
        watcher.run(emit, lambda: False)
    rounds = {line["time"]: line["round"] for line in lines}
    events = [(rounds[e.time], e.event, e.node, e.kind) for e in watcher.events]
    return SimpleNamespace(lines=lines, said="".join(said), events=events, watcher=watcher)


def alerts(run, *keys):
    return [tuple(map(alert.get, ("node", *keys))) for alert in run.lines[-1]["alerts"]]


@pytest.fixture
def failing():
    """The roof is 1 too high from round 201."""
    return spoil(thermometers(400), "jump", 3, 200, 400)


def test_a_power_cut_is_out_of_range_before_anything_is_learnt(tmp_path):
    cold = thermometers(40) / 10 + 2
    cold[5:7, 0] += 9
    cold[20:] += 9
    run = watch(wide(cold)[:22], tmp_path, limits=":8", hold="30min")
    assert not run.events
    run = watch(wide(cold), tmp_path, limits=":8", hold="30min")
    assert run.events == [(24, "opened", name, "out of range") for name in NAMES]
    assert run.lines[-1]["alerts"][0]["since"] == "2026-03-01T03:20:00Z"


def test_a_tolerance_and_groups(failing):
    table = wide(failing)[200:]
    assert alerts(watch(table, tolerance="0.5")) == [("roof",)]
    assert not watch(table, tolerance="2").events
    table = table.assign(west=table.west + 1)
    assert not watch(table, tolerance="0.5", group=["sunny=roof", "sunny=w*"]).events
    with pytest.raises(TruefuseError, match="did you mean 'roof'"):
        watch(table, group="sunny=rof")


def test_each_value_is_a_quantity_with_its_own_knowledge(failing, tmp_path):
    damp = thermometers(400, seed=5) * 4
    damp[300:, 1] += 60
    table = long(temp=failing, rh=damp)
    options = {"values": ["temp", "rh"], "node": "id", "limits": ["rh=:90"]}
    wanted = [("roof", "temp", "offset"), ("east", "rh", "out of range")]
    run = watch(table[: 350 * 5], tmp_path, **options)
    assert alerts(run, "quantity", "kind") == wanted and run.lines[-1]["sensors"] == 10
    assert run.lines[-1]["expected"].keys() == {"roof/temp", "east/rh"}
    note(tmp_path, "east", "known", quantity="rh")
    again = watch(table, tmp_path, **options)
    assert not again.events and alerts(again, "known") == [("roof", None), ("east", True)]
    samples = next(alert_metrics(*again.watcher.site.trackers)).samples
    assert {s.labels["sensor"]: s.value for s in samples} == {"roof/temp": 1, "east/rh": 0}
    with pytest.raises(TruefuseError, match="say which quantity"):
        watch(table, **options | {"limits": ":90"})


def test_a_device_need_not_send_every_quantity(failing):
    table = long(temp=failing[:60], rh=thermometers(60, seed=5, count=2))
    records = [row.dropna().to_json(date_format="iso") for _, row in table.iterrows()]
    run = watch("\n".join(records), values=["temp", "rh", "lux"], node="id")
    assert run.lines[-1]["sensors"] == 7 and not run.watcher.source.counts["bad"]
    assert "no record so far has held 'lux'" in run.said


def test_a_checks_site_baseline_and_notes_serve_a_watch(failing, tmp_path):
    damp = spoil(thermometers(400, seed=5) * 4, "freeze", 0, 330, 400)
    table, out = long(temp=failing, rh=damp), tmp_path / "out"
    table[: 300 * 5].to_csv(tmp_path / "log.csv", index=False)
    words = ["check", str(tmp_path / "log.csv"), "--out", str(out), "--tolerance", "temp=0.5"]
    assert CliRunner().invoke(app, words).exit_code == 3
    note(out, "roof", "known")
    run = watch(table[300 * 5 :], tmp_path / "state", baseline=out)
    assert set(alerts(run, "quantity", "known")) == {("roof", "temp", True), ("attic", "rh", None)}
    run = watch(table[200 * 5 :], site=out / "site.toml", values=["temp"])
    assert alerts(run) == [("roof",)] and run.lines[-1]["sensors"] == 5


def test_a_site_written_by_hand(tmp_path):
    (site := tmp_path / "site.toml").write_text('[quantities.temp]\nlimits = ":8"\n')
    table = long(temp=thermometers(8, count=2))
    assert len(alerts(watch(table, site=site, node="id"))) == 2
    with pytest.raises(TruefuseError, match="did you mean 'temp'"):
        watch(table.rename(columns={"temp": "tmp"}), site=site, node="id", values=["tmp"])


@pytest.mark.parametrize("kind", ["normal", "recalibrated", "maintenance", "retired"])
def test_a_note_acts_within_a_round_and_survives_a_restart(failing, tmp_path, kind):
    table = wide(spoil(failing, "jump", 0, 350, 400))
    run = watch(table[:300], tmp_path, {250: lambda: note(tmp_path, "roof", kind)})
    assert run.events[1:] == [(251, "closed", "roof", "offset")]
    again = watch(table, tmp_path)
    assert [event[1:] for event in again.events] == [("opened", "attic", "offset")]
    assert again.lines[-1]["sensors"] == 5 - (kind == "retired")


def test_a_note_counts_from_the_last_round_though_the_list_of_sensors_is_older(failing, tmp_path):
    def late():
        (tmp_path / "sensors.json").write_bytes(lists[0])
        note(tmp_path, "roof", "recalibrated")

    lists = []
    at = {100: lambda: lists.append((tmp_path / "sensors.json").read_bytes()), 200: late}
    assert not watch(wide(failing), tmp_path, at).events
    assert note(tmp_path)[0].start == wide(failing).time[199].timestamp()


@pytest.mark.parametrize(
    ("fault", "why"),
    [("freeze", "changed its kind"), ("worse", "got much worse"), ("end", "ended")],
)
def test_a_known_fault_is_listed_until_it_changes(failing, tmp_path, fault, why):
    failing[280:340, 3] += {"worse": 4, "end": -1}.get(fault, 0)
    failing[340:, 3] += 4 * (fault == "worse")
    table = wide(spoil(failing, fault, 3, 280, 400) if fault == "freeze" else failing)
    run = watch(table, tmp_path, {250: lambda: note(tmp_path, "roof", "known")})
    assert [line["alerts"][0].get("known") for line in run.lines[249:251]] == [None, True]
    assert [event[1] for event in run.events] == ["opened", "closed", "opened"]
    assert alerts(run, "known") == [("roof", None)] and note(tmp_path)[0].lapsed == why


def test_a_retired_sensor_frees_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr("truefuse.fleet.watch.site.MOST_TOPICS", 4)
    at = {60: lambda: note(tmp_path, "east", "retired")}
    run = watch(long(temp=thermometers(150)), tmp_path, at, node="id")
    assert run.watcher.site.roster.names == ["attic", "north", "roof", "west"] and not run.events


def test_a_note_that_is_removed_or_damaged(failing, tmp_path):
    at = {
        220: lambda: note(tmp_path, "roof", "known"),
        230: lambda: note(tmp_path, remove=1),
        240: lambda: note(tmp_path, "*", "maintenance"),
        250: lambda: (tmp_path / FILE_NAME).write_bytes(np.arange(999).tobytes()),
    }
    run = watch(wide(failing[:280]), tmp_path, at)
    assert [event[:2] for event in run.events[1:]] == [(231, "opened"), (241, "closed")]
    assert "the notes stay as they were" in run.said
