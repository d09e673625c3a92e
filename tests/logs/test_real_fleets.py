"""The public fleets, untouched. Only the mast's faults are its publishers'; the rest are
model-labelled."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

import truefuse

STATIONS = "stations/vlinder.csv.gz"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"columns": "Spd??m?"}, {"Spd80mS": ("dead", "2017-09-04T00:30:00Z")}),
        (
            {"columns": "Dir??mS", "angle": True},
            {
                "Dir58mS": ("stuck", "2016-12-26T07:00:00Z"),
                "Dir78mS": ("stuck", "2017-08-11T02:10:00Z"),
            },
        ),
    ],
)
def test_the_mast(shared_data, options, labels):
    result = truefuse.check(shared_data / "mast" / "logger.dat.gz", **options)
    nodes = result.to_dict()["nodes"]
    assert {n["node"]: (n["kind"], n["since"]) for n in nodes if n["verdict"] != "ok"} == labels
    assert result.episodes.query("not ongoing").rows.sum() < 0.01 * result.rows["used"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "options", "faulty"),
    [
        ("cells/car3.zip", {"columns": "V_*"}, ["V_81", "V_2"]),
        ("air/RT*", {"value": "PM2.5 (µg/m³)"}, []),
        ("air/RT*", {"value": "TEMP (°C)"}, []),
    ],
)
def test_cells_and_air(shared_data, files, options, faulty):
    assert truefuse.check(sorted(shared_data.glob(files)), **options).faulty == faulty


@pytest.mark.slow
def test_the_worst_cell_comes_first(shared_data):
    assert truefuse.check(shared_data / "cells" / "car2.zip", columns="V_*").faulty[0] == "V_82"


@pytest.mark.parametrize(
    "options", [{"value": "Temperatuur"}, {"model": "Temperatuur ~ Vochtigheid"}]
)
def test_the_stations(shared_data, options):
    result = truefuse.check(shared_data / STATIONS, node="Vlinder", **options)
    assert result.faulty == ["vlinder05"]
    own = result.episodes.query("node == 'vlinder01'")
    spells = set(zip(own.kind, own.start.dt.strftime("%d %H:%M"), strict=True))
    assert spells >= {("silent", "04 01:35"), ("stuck", "11 07:45")}


@pytest.mark.slow
def test_a_sensor_that_does_not_follow_the_others_is_suspect(shared_data):
    verdicts = truefuse.check(sorted(shared_data.glob("air/RT*")), value="NO2 (ppb)").verdicts
    assert verdicts == {"RT01": "suspect", "RT02": "ok", "RT03": "ok"}


def test_the_motes(shared_data):
    path = shared_data / "motes" / "single-hop.csv.gz"
    result = truefuse.check(path, time="reading", node="mote_id", value="humidity")
    found = result.episodes.query("kind != 'silent'").drop_duplicates("node").sort_values("node")
    assert found.node.tolist() == ["1", "4"] and found.sure.all()
    assert found[["start", "end"]].values.ravel() == pytest.approx([2344, 2460, 2362, 2393], abs=8)
    log, cleaned = pd.read_csv(path), pd.read_csv(io.BytesIO(result.cleaned()))
    assert (cleaned.humidity != log.humidity)[log.label == 0].mean() < 0.002


def test_turbines_in_a_wake_or_at_rated_power_and_one_with_no_reading(shared_data):
    cubic = "ActivePowerMean ~ WindSpeedMean + I(WindSpeedMean**2) + I(WindSpeedMean**3)"
    for year, options, wanted in [
        (2020, {"value": "ActivePowerMean"}, []),
        (2020, {"model": cubic}, []),
        (2023, {"value": "ActivePowerMean"}, ["MRG_T05"]),
    ]:
        path = shared_data / "marge" / f"{year}.parquet"
        assert truefuse.check(path, node="TurbineName", **options).faulty == wanted


def test_stations_that_freeze_together(shared_data):
    path = shared_data / "stations" / "september.csv.gz"
    found = truefuse.check(path, node="Vlinder", value="Temperatuur").to_dict()
    assert [outage["start"][5:13] for outage in found["outages"]] == [
        "09-02T15",
        "09-07T06",
        "09-08T08",
        "09-09T00",
    ]
    assert (found["nodes"][0]["node"], found["nodes"][0]["since"][:10]) == (
        "vlinder05",
        "2022-09-01",
    )


def test_a_fault_that_comes_and_goes(shared_data):
    path = shared_data.parent / "cases" / "exports" / "sense-wire" / "pack.csv"
    assert sorted(truefuse.check(path).faulty) == ["cell7", "cell8"]


def test_one_step_among_sensors_that_rest_at_their_floor_is_one_episode(shared_data):
    path = shared_data.parent / "cases" / "exports" / "home-assistant" / "history.csv"
    episodes = truefuse.check(path).episodes
    assert episodes[["node", "kind"]].values.tolist() == [["sensor.shelf_temp", "offset"]]


@pytest.mark.slow
def test_the_slices_of_real_fleets(shared_data, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks import slices

    shares = slices.score(list(slices.cases())).mean()
    assert [name for name, (a, b) in slices.TARGETS.items() if not a <= shares[name] <= b] == []


@pytest.mark.parametrize("case", ["blocked-gauge", "frozen-record", "night-code", "solar-join"])
def test_the_made_up_exports(shared_data, case):
    folder = shared_data.parent / "cases" / "logs" / case
    expected = json.loads((folder / "case.json").read_text())["expect"]
    join = list(folder.glob("weather.csv"))
    result = truefuse.check(folder / "log.csv", model="y ~ x", node="site", join=join)
    assert result.faulty == expected["faulty"]
    if episode := expected.get("episode"):
        (own,) = result.episodes.query("node == @episode['node']").itertuples()
        ends = [pd.Timestamp(episode[end], tz="UTC") for end in ("start", "end")]
        assert [own.start, own.end] == ends
    else:
        assert set(result.episodes.node) == set(result.faulty)
