"""What release 0.2.0 stored opens whole. The samples of 0.1.0 are with each format's own tests."""

import json
import shutil
import tomllib
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from sensor_logs import make_log

import truefuse
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.state import AlertStore
from truefuse.live.node.checkpoint import StateFile
from truefuse.live.node.process import build_node
from truefuse.live.settings import read_settings

SAMPLES = Path(__file__).with_name("0.2.0")


@pytest.mark.parametrize("name", ["categories", "scaled", "splines"])
def test_a_model_predicts_and_flags_as_it_did(name):
    """`predicted.csv` holds rows, and what 0.2.0 gave for them with each model."""
    rows = pd.read_csv(SAMPLES / "models" / "predicted.csv")
    found = truefuse.load_model(SAMPLES / "models" / f"{name}.json").predict(rows)
    np.testing.assert_allclose(found.predicted, rows[name], rtol=1e-12)
    assert list(found.flag) == list(rows[f"{name}_flag"])


def test_a_baseline_keeps_its_formula_and_its_open_fault():
    """It was learnt from `make_log()`, with s3 reading 3 too high from round 420."""
    log = make_log(seed=1, rounds=100).assign(t=lambda log: log.t + 600)
    log.loc[log.sensor.isin(["s3", "s5"]), "y"] += 3
    nodes = truefuse.check(log, baseline=SAMPLES / "baseline.json").nodes
    faulty = nodes[nodes.verdict == "faulty"]
    assert dict(zip(faulty.node, faulty.since, strict=True)) == {"s3": 420, "s5": 600}


def test_a_node_keeps_its_keys_its_estimate_and_its_alert_state(tmp_path, capsys):
    """It was rekeyed once, and then read y = 1 + 2x for 80 rounds."""
    folder = shutil.copytree(SAMPLES / "node", tmp_path / "a")
    settings, saved = read_settings(folder), StateFile(folder, Notices()).load()
    written = tomllib.loads((folder / "node.toml").read_text())
    assert msgspec.to_builtins(settings.links) == written["links"]
    assert (settings.status_key, settings.network.options) == (
        written["status_key"],
        {"memory": 200},
    )
    assert (saved.network, saved.round) == (settings.network.fingerprint(), 80)
    node = build_node(folder, settings)
    node.restore(saved.node)
    assert node.estimate.tolist() == [1.0027079259218874, 2.0027683406141197]
    _, roster = AlertStore(folder, Notices()).load(f"{saved.network.hex()} True")
    assert sorted(roster.names) == ["a", "b", "c"]
    assert capsys.readouterr().err == ""


def test_a_result_keeps_every_measure_and_its_scenario_runs():
    saved = truefuse.load_result(SAMPLES / "result.npz")
    summary = json.loads((SAMPLES / "summary.json").read_text())
    for then, now in zip(summary["results"], saved.summary()["results"], strict=True):
        assert {key: now[key] for key in then} == pytest.approx(then)
    assert len(saved.roc()) and len(saved.trust())
    fresh = truefuse.simulate(SAMPLES / "scenario.toml")
    np.testing.assert_allclose(fresh["au-dlms"].msd.curve, saved["au-dlms"].msd.curve, rtol=1e-9)
