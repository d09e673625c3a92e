import doctest
import io
from dataclasses import replace

import numpy as np
import pytest
from fleets import DAY, examine, faults, half_hours, home, inverters, spans, thermometers

from truefuse import TruefuseError
from truefuse.diagnosis.online import monitor
from truefuse.diagnosis.online.monitor import Monitor
from truefuse.diagnosis.thresholds import DEFAULTS

SMALL = replace(DEFAULTS, sampled_rounds=256, recent_rounds=64)
TINY = replace(DEFAULTS, sampled_rounds=64, recent_rounds=32)


def play(readings, watcher, first=0, period=1):
    events = []
    for time, row in enumerate(readings.T, first):
        step = watcher.update(time * period, row)
        events += [(time, "closed", *alert[:3]) for alert in step.closed]
        events += [(time, "opened", *alert[:3]) for alert in step.opened]
    return events


def test_the_example():
    assert doctest.testmod(monitor) == (0, 3)


def test_a_stream_gives_the_episodes_of_its_log():
    y = thermometers(6, 520)
    y[0, 150:190] += 1.5
    y[1, 230:280] = y[1, 230]
    y[2, 310:350] = 0
    y[3, 400:440] = np.nan
    events = play(y, Monitor(6))
    episodes = spans(examine(y))
    assert [event[1:] for event in events] == [
        (what, node, kind, start)
        for node, kind, start, _ in episodes
        for what in ("opened", "closed")
    ]
    ends = [end for _, _, *both in episodes for end in both]
    assert all(0 < event[0] - end <= 30 for event, end in zip(events, ends, strict=True))


@pytest.mark.slow
def test_alerts_stay_open_after_half_of_the_nodes_have_jumped():
    y = thermometers(4, 700)
    y[:2, 300:] += 8
    watcher = Monitor(4)
    assert "closed" not in {event[1] for event in play(y, watcher)}
    assert set(watcher.findings.alerts) == {0, 1, 2, 3}


def test_a_dead_machine_has_one_alert_through_its_nights():
    y = inverters(rounds=9 * DAY)
    y[1, 5 * DAY :] = 0
    assert [event[1:4] for event in play(y, Monitor(6))] == [("opened", 1, "dead")]


def test_a_step_too_small_for_single_rounds_is_found_on_review():
    y = thermometers(rounds=700)
    y[1, 400:] += 0.2
    ((_, what, node, _, since),) = play(y, Monitor(5), period=1800)
    assert (what, node, since / 1800) == ("opened", 1, pytest.approx(400, abs=30))


def test_it_goes_on_from_its_saved_state_which_stays_bounded():
    y = thermometers(rounds=700)
    y[1, 590:640] += 2
    first = Monitor(5, settings=SMALL)
    events = play(y[:, :600], first)
    np.savez(file := io.BytesIO(), **first.state())
    state = dict(np.load(io.BytesIO(file.getvalue())))
    second = Monitor.restore(state, SMALL)
    assert (len(events), second.alerts) == (1, first.alerts)
    assert play(y[:, 600:], second, 600) == play(y[:, 600:], first, 600) != []
    assert second.state()["record"].shape[-1] < 450
    with pytest.raises(TruefuseError, match="damaged"):
        Monitor.restore(state | {"signs": state["signs"][:2]})


def test_a_sensor_that_comes_back_wrong_raises_a_new_alert():
    y = thermometers(rounds=300)
    y[1, 150:200], y[1, 200:] = np.nan, y[1, 200:] + 5
    events = [(what, kind, since) for _, what, _, kind, since in play(y, Monitor(5))]
    assert events == [
        ("opened", "silent", 150),
        ("closed", "silent", 150),
        ("opened", "offset", 200),
    ]


def test_a_jump_of_most_nodes_raises_alerts_for_both_sides():
    y = thermometers(rounds=300)
    y[:3, 200:] += 8
    events = [(what, node, since) for _, what, node, _, since in play(y, Monitor(5))]
    assert sorted(events) == [("opened", node, 200) for node in range(5)]


def test_a_fault_that_gets_much_worse_raises_a_new_alert():
    y = thermometers(rounds=400)
    y[1, 150:] += 1.5
    y[1, 300:] += 15
    opened = [time for time, what, *_ in play(y, Monitor(5)) if what == "opened"]
    assert opened == pytest.approx([155, 305], abs=5)


@pytest.mark.parametrize(("nodes", "jumping"), [(5, 2), (7, 3), (12, 2), (20, 3), (400, 1)])
def test_a_minority_that_jumps_in_a_short_record_is_not_learnt_as_noise(nodes, jumping):
    y = np.random.default_rng(nodes).normal(15, 0.1, (nodes, 90))
    y[:jumping, 80:] += 2
    assert [event[2] for event in play(y, Monitor(nodes))] == list(range(jumping))


@pytest.mark.parametrize(("nodes", "seed"), [(20, 2), (20, 20), (6, 10)])
def test_thermostats_that_fall_out_of_step_have_not_jumped(nodes, seed):
    rng, times = np.random.default_rng(seed), 120 * np.arange(120)[:, None]
    levels, cycles = rng.uniform(3, 5, nodes), rng.uniform(1500, 3000, nodes)
    y = levels + np.sin(2 * np.pi * (times / cycles + rng.random(nodes)))
    assert play((y + rng.normal(0, 0.05, y.shape)).T, Monitor(nodes), period=120) == []


def test_a_coarse_probe_that_freezes_among_thermostats_is_stuck():
    rng = np.random.default_rng(0)
    turns = np.arange(320)[:, None] / rng.uniform(20, 45, 4) + rng.random(4)
    y = (4 + 0.7 * np.sin(2 * np.pi * turns) + rng.normal(0, 0.05, turns.shape)).round(1).T
    y[0, 120:] = y[0, 120]
    assert [event[1:4] for event in play(y, Monitor(4), period=120)] == [("opened", 0, "stuck")]


def test_an_outage_closes_with_the_first_reading():
    y = thermometers(rounds=140)
    y[:, 100:130] = np.nan
    assert play(y, Monitor(5))[-1][:3] == (130, "closed", -1)


@pytest.mark.parametrize(
    ("settings", "offsets", "size", "start", "end"),
    [(TINY, 1, 1.5, 70, 600), (SMALL, 0.4, 1, 80, 1600)],
    ids=["while it lasts", "once it has ended"],
)
def test_a_fault_does_not_become_the_norm_by_lasting(settings, offsets, size, start, end):
    y = thermometers(rounds=end + 100, offsets=offsets)
    y[1, start:end] += size
    events = play(y, Monitor(5, settings=settings), period=1800)
    assert [event[1:3] for event in events] == [("opened", 1), ("closed", 1)]
    assert events[1][0] > end


@pytest.mark.parametrize("seed", range(3))
def test_a_home_is_quiet_until_its_freezer_thaws(seed):
    y = home(6 * DAY, seed)
    y[7, 5 * DAY :] += 30 * (1 - np.exp(-np.arange(DAY) / 20))
    monitor = Monitor(8)
    events = play(y, monitor, period=1800)
    assert {node for _, _, node, *_ in events} == {7} and 5 * DAY < events[0][0] < 5.5 * DAY
    assert set(monitor.alerts) == set(faults(examine(y, **half_hours(y)))) == {7}


def test_panels_that_face_another_way_raise_no_alert():
    y = inverters(7, 8 * DAY)
    y[0] *= 1 + 0.3 * np.cos(2 * np.pi * np.arange(8 * DAY) / DAY)
    monitor = Monitor(7)
    play(y, monitor, period=1800)
    assert not monitor.alerts
