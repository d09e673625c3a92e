"""What sound nodes do as a rule is no fault, though it looks like one."""

import numpy as np
import pytest
from fleets import examine, faults, half_hours, named, thermometers, wander


def positions(seed, nodes=4, rounds=4000):
    """They follow the wind, but each stands still now and then."""
    rng = np.random.default_rng(seed)
    y = 180 + 40 * wander(rng, rounds, 0.99) + rng.normal(0, 2, (nodes, rounds))
    for own in y:
        for start in [*range(rng.integers(60), rounds - 99, 90), rounds - 20]:
            own[start : start + rng.integers(20, 30)] = own[start]
    return y


@pytest.mark.parametrize("seed", range(3))
def test_positions_that_hold_until_they_are_moved(seed):
    y = positions(seed)
    assert not faults(examine(y))
    y[:2, -400:] = y[:2, -400:-399]
    assert faults(examine(y)) == {0: "stuck", 1: "stuck"}


@pytest.mark.parametrize("seed", range(3))
def test_showers_that_miss_some_gauges(seed):
    rng, y = np.random.default_rng(seed), np.zeros((8, 4000))
    for start in range(50, 3950, 100):
        wet = rng.random(8) < 0.6
        y[wet, start : start + 8] = (
            rng.gamma(8, 0.25, 8) * rng.normal(1, 0.05, (wet.sum(), 8))
        ).round(2)
    assert not faults(examine(y))
    y[3, 2000:] = 0
    assert faults(examine(y)) == {3: "dead"}


def test_a_battery_runs_down_but_a_freezer_thaws():
    at, noise = np.arange(3000), np.random.default_rng(0).normal(0, 0.05, (1, 3000))
    battery = 80 - at / 200 + noise
    assert not named(examine(battery, **half_hours(battery)))
    freezer = -18 + np.clip((at - 2400) / 30, 0, None) + noise
    assert list(faults(examine(freezer, **half_hours(freezer)))) == [0]


def test_a_node_that_is_back_from_a_long_silence_is_only_suspect():
    y = thermometers()
    y[1, 100:900] = np.nan
    assert examine(y).verdicts[1].verdict == "suspect"
    y[1, 1100:] = np.nan
    assert faults(examine(y)) == {1: "silent"}


@pytest.mark.parametrize(
    ("heights", "verdict"),
    [([0] * 3, "suspect"), ([0] * 4 + [-0.8] * 3, "suspect"), ([0] * 7, "faulty")],
)
def test_a_steady_offset_is_sure_only_beside_many_that_agree(heights, verdict):
    rng, offsets = np.random.default_rng(0), np.array([3, *heights])[:, None]
    y = 1000 + 6 * np.sin(np.arange(2000) / 90) + rng.normal(offsets, 0.05, (len(offsets), 2000))
    y += rng.normal(0, 0.15, offsets.shape)
    assert examine(y, **half_hours(y)).verdicts[0].verdict == verdict


@pytest.mark.parametrize("seed", range(3))
def test_a_dry_gauge_among_gauges_whose_amounts_differ_widely(seed):
    rng = np.random.default_rng(seed)
    y = (rng.gamma(2, 0.5, (5, 600)) * (np.arange(600) % 75 > 69)).round(1)
    assert not faults(examine(y))
    y[2] = 0
    assert faults(examine(y)) == {2: "dead"}


def test_a_meter_whose_load_has_always_paused():
    rng, at = np.random.default_rng(0), np.arange(2000)
    y = (1.5 + np.sin(at / 8)) * rng.normal(1, 0.05, (5, 2000))
    y[1] *= at % 40 < 25
    assert not faults(examine(y, metered=True))
    y[1, 1600:] = 0
    assert faults(examine(y, metered=True)) == {1: "dead"}
