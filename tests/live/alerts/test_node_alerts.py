"""A node's alerts, with its neighbours' messages made up."""

import json
import subprocess
import sys
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from thermometers import KIND_OF, NAMES, spells, spoil, thermometers

from truefuse.common.notices import Notices
from truefuse.live.node.alerting import NodeAlerts
from truefuse.live.node.messages import Flags
from truefuse.live.node.presence import OwnSensor, Presence
from truefuse.live.provision.modelling import compile_design


def play(folder, y, own="attic", u=None, estimate=None, quiet=False, unplugged=range(0)):
    """The lines of one node among five. `estimate` gives that of each round."""
    design = compile_design("temp ~ 1" if u is None else "power ~ wind")
    network = SimpleNamespace(design=design, fingerprint=lambda: b"test")
    links = [name for name in NAMES if name != own]
    notices = Notices(lambda _: None)
    sensors, presence = [OwnSensor(notices) for _ in NAMES], Presence(links, quiet, notices)
    settings = SimpleNamespace(name=own, links=links, network=network)
    alerting = NodeAlerts(folder, settings, sensors[NAMES.index(own)], presence, notices)
    lines = []
    for round, row in enumerate(y):
        readings, heard = {}, []
        for place, (name, sensor) in enumerate(zip(NAMES, sensors, strict=True)):
            sensor.note(valued := np.isfinite(row[place]))
            # Links come back one by one.
            if name != own and (round in unplugged or round - place in unplugged):
                continue
            if valued:
                readings[name] = np.array([1.0] if u is None else [1, u[round, place]]), row[place]
            if name != own:
                presence.note(name, Flags(quiet * Flags.QUIET + sensor.silent * Flags.SILENT))
                heard += [] if sensor.silent else [name]
        presence.end_round({})
        x = estimate(round) if estimate else np.zeros(1)
        gained = alerting.judge(600.0 * round, readings, x, heard)
        lines.append(json.loads(msgspec.json.encode(gained, enc_hook=float)))
    alerting.tracker.close()
    return lines


@pytest.mark.parametrize("fault", KIND_OF)
def test_a_node_reports_its_own_fault_and_a_value_to_use(tmp_path, fault):
    lines = play(tmp_path, spoil(thermometers(380), fault, 3, 200, 260), "roof")
    [[node, kind, opened, closed]] = spells(lines)
    assert (node, kind) == ("roof", KIND_OF[fault]) and 200 <= opened < 220 and 260 < closed < 360
    assert lines[150]["value"] == lines[150]["reading"] == thermometers(380)[150, 3]
    assert lines[250]["value"] == lines[250]["expected"]
    assert abs(lines[250]["value"] - thermometers(380)[250, 3]) < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("own", ["roof", "attic"])
def test_2000_sound_rounds_raise_no_alert_and_then_each_fault_raises_one(tmp_path, own):
    readings, starts = thermometers(2450, seed=7, day=288), (2000, 2150, 2300)
    for fault, start in zip(KIND_OF, starts, strict=True):
        spoil(readings, fault, 3, start, start + 45)
    found = spells(play(tmp_path, readings, own))
    assert [spell[:2] for spell in found] == [["roof", kind] for kind in KIND_OF.values()]
    for (_, _, opened, closed), start in zip(found, starts, strict=True):
        assert 0 <= opened - start < 20 and 45 <= closed - start <= 145


def test_under_a_formula_each_is_held_to_its_own_inputs(tmp_path):
    random = np.random.default_rng(1)
    wind = random.uniform(3, 12, (300, 5))
    power = spoil(1 + 2 * wind + random.normal(0, 0.1, wind.shape), "jump", 3, 200, 300)
    lines = play(tmp_path, power, u=wind, estimate=lambda _: np.array([1.0, 2.0]))
    assert [spell[:2] for spell in spells(lines)] == [["roof", "offset"]]
    assert lines[-1]["expected"] == pytest.approx(1 + 2 * wind[-1, 0], abs=0.3)


def test_a_node_with_its_cable_pulled_accuses_nobody(tmp_path):
    assert not spells(play(tmp_path, thermometers(200), unplugged=range(100, 150)))


@pytest.mark.parametrize(
    ("fault", "own", "found"),
    [("jump", "roof", 1), ("jump", "east", 0), ("silence", "roof", 1), ("silence", "east", 1)],
)
def test_where_traffic_is_saved_only_silence_is_seen_from_outside(tmp_path, fault, own, found):
    truth = np.median(thermometers(330), axis=1)
    readings = spoil(thermometers(330), fault, 3, 200, 240)
    lines = play(tmp_path, readings, own, quiet=True, estimate=lambda round: truth[round, None])
    assert [spell[:2] for spell in spells(lines)] == [["roof", KIND_OF[fault]]] * found
    assert not lines[-1]["alerts"]


def test_an_open_alert_outlasts_a_restart(tmp_path):
    readings = spoil(thermometers(200), "silence", 3, 100, 200)
    before, after = play(tmp_path, readings[:150]), play(tmp_path, readings[150:])
    assert all(line["alerts"] == before[-1]["alerts"] != [] for line in after)


def test_a_node_starts_without_the_readers_of_tables():
    code = "import sys, truefuse.live.node.process; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
