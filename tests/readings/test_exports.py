"""Made-up exports with known answers, and real ones, where they are at hand."""

import json
from pathlib import Path

import pandas as pd
import pytest
from log_files import readings
from typer.testing import CliRunner

from truefuse.cli.main import app

SHARED = Path(__file__).resolve().parents[3] / "shared"
CASES = sorted(SHARED.glob("cases/logs/*/case.json"))
SLACK = pd.Timedelta("2h")


@pytest.mark.slow
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
def test_an_export_gives_its_answer(path, monkeypatch):
    case = json.loads(path.read_text(encoding="utf-8"))
    expected = case["expect"]
    monkeypatch.chdir(path.parent)
    found = json.loads(CliRunner().invoke(app, ["fit", *case["args"], "--json"]).stdout)
    for term, value in expected["coefficients"].items():
        assert found["coefficients"][term] == pytest.approx(value, abs=expected["tolerance"][term])
    assert found["rows"]["used"] == expected.get("rows_used", found["rows"]["used"])
    faulty = [node["node"] for node in found["nodes"] if node["verdict"] == "faulty"]
    assert faulty == expected["faulty"]
    if episode := expected.get("episode"):
        assert any(
            abs(pd.Timestamp(own["start"]) - pd.Timestamp(episode["start"], tz="UTC")) <= SLACK
            and abs(pd.Timestamp(own["end"]) - pd.Timestamp(episode["end"], tz="UTC")) <= SLACK
            for own in found["episodes"]
            if own["node"] == episode["node"]
        )
    if expected.get("no_episodes"):
        allowed = {*faulty, (episode or {}).get("node")}
        assert {own["node"] for own in found["episodes"]} <= allowed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "options", "shape", "first"),
    [
        ("mast/logger.dat.gz", {"columns": "Spd??m?"}, (95_629, 6), "2016-01-09 15:30"),
        ("cells/car2.zip", {"columns": "V_*"}, (14_384, 88), "2019-04-15 17:42:30"),
        (
            "air/RT0*",
            {"node_from_file": True, "value": "NO2 (ppb)"},
            (42_922, 3),
            "2019-08-01 07:12",
        ),
        (
            "stations/vlinder.csv.gz",
            {"node": "Vlinder", "value": "Temperatuur"},
            (2304, 5),
            "2022-10-04 00:00",
        ),
        ("beijing/*.gz", {"node": "station", "value": "PM10"}, (34_981, 12), "2013-03-01 00:00"),
    ],
)
def test_a_real_export_opens_untouched(files, options, shape, first):
    if not (SHARED / "data").exists():
        pytest.skip("the real logs are not at hand")
    log = readings(SHARED / "data" / files, **options)
    assert (log.values.shape, log.clock.short(log.times[0]), log.notes) == (shape, first, [])
