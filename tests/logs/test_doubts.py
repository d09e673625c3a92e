"""What `check` says where a log cannot show which sensor is wrong."""

import pandas as pd
from fleets import thermometers

import truefuse


def check(readings, baseline=None, **more):
    log = pd.DataFrame(readings.T, columns=["den", "hall", "loft", "shed", "barn"])
    times = pd.date_range("2026-01-01", periods=len(log), freq="30min")
    return truefuse.check(log.assign(time=times, **more), baseline=baseline)


def test_a_jump_of_most_nodes_is_explained():
    y = thermometers(rounds=300)
    y[:4, 200:] += 8
    evidence = check(y).nodes.set_index("node").evidence
    assert "too high compared with barn; the group has split in two" in evidence["den"]


def test_a_constant_column_may_be_a_switch():
    nodes = check(thermometers(rounds=300), door=0).nodes.set_index("node")
    assert nodes.verdict["door"] == "unknown"
    assert nodes.evidence["door"].startswith("stays at 0 throughout, as a switch")


def test_only_a_node_that_never_agreed_may_be_meant_to_differ():
    y = thermometers(rounds=300)
    sound = check(y)
    y[0] += 5
    y[1, 200:] -= 5
    assert any(note.startswith("den differed from the others") for note in check(y).notes)
    assert not any("differed" in note for note in check(y, sound).notes)
