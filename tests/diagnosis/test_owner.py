"""What the owner knows, in a log and in its stream."""

from dataclasses import replace

import numpy as np
import pytest
from fleets import faults, home, inverters, named, spans, thermometers

from truefuse.diagnosis.detectors.limits import RangeState, follow_limits
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.stored import from_arrays, to_arrays
from truefuse.diagnosis.online.monitor import Monitor
from truefuse.diagnosis.owner import WHOLE_FLEET, Limits, Owner, Pause, Renewal, Tolerance
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.diagnosis.whole import diagnose

PACE, WEEK = 1800.0, 336
HALF = Tolerance(0.5)
COLD = {"limits": Limits(high=8), "hold": 3 * PACE}


def judged(readings, baseline=None, first=0, **known):
    times = PACE * (first + np.arange(readings.shape[1]))
    return diagnose(Fleet(readings, times=times, dated=True), baseline, owner=Owner(**known))


def weeks(readings, **known):
    """Each against the baseline that the one before has stored."""
    baseline = None
    for first in range(0, readings.shape[1], WEEK):
        found = judged(readings[:, first : first + WEEK], baseline, first, **known)
        baseline = from_arrays(to_arrays(found.baseline))
        yield found


def streamed(readings, told=None, settings=DEFAULTS, **known):
    """`told` is what the owner knows from some rounds on."""
    monitor, events = Monitor(len(readings), settings=settings), []
    for at, row in enumerate(readings.T):
        if changed := ({0: known} | (told or {})).get(at):
            monitor.take_knowledge(Owner(**changed))
        step = monitor.update(at * PACE, row)
        events += [(at, "closed", *alert[:2]) for alert in step.closed]
        events += [(at, "opened", *alert[:2]) for alert in step.opened]
    return events


@pytest.mark.parametrize("swing", [4, 0.3, 0])
@pytest.mark.parametrize("seed", range(2))
def test_with_no_baseline_a_node_is_held_to_its_group(swing, seed):
    y = thermometers(11, 400, seed, swing=swing)
    y[3] += 0.95
    assert faults(judged(y, tolerance=HALF)) == {3: "offset"}
    lenient = judged(y, tolerance=Tolerance(2))
    assert {verdict.verdict for verdict in lenient.verdicts} == {"ok"} and not lenient.episodes


def test_a_tolerance_does_not_make_a_garden_or_a_freezer_one_of_the_rooms():
    assert not named(judged(home(), tolerance=Tolerance(3))) & {5, 7}


@pytest.mark.parametrize(("step", "faulty"), [(0.3, {}), (0.42, {}), (-0.6, {3: "offset"})])
def test_against_a_baseline_a_node_is_held_to_its_own_past(step, faulty):
    y = thermometers(7, 3 * WEEK)
    y[3, 450:] += step
    _, *later = weeks(y, tolerance=HALF)
    assert [faults(found) for found in later] == [faulty, faulty]
    assert all(len(found.episodes) == len(faulty) for found in later)
    assert any(found.flagged[3].any() for found in later) == bool(faulty)
    assert named(list(weeks(y))[-1]) == {3}


@pytest.mark.parametrize(
    ("error", "faulty"),
    [
        (np.linspace(0, 2, 400), {1: "drift"}),
        (np.random.default_rng(0).normal(0, 1, 400), {1: "noisy"}),
        (np.random.default_rng(0).normal(0, 0.3, 400), {}),
    ],
)
def test_other_kinds_count_only_beyond_the_tolerance(error, faulty):
    y = thermometers(rounds=900, offsets=0.03)
    y[1, 500:] += error
    found = judged(y, tolerance=HALF)
    assert faults(found) == faulty and named(found) == faulty.keys()


def test_a_share_of_the_expected_reading():
    y = inverters()
    y[2] *= 0.93
    assert list(faults(judged(y, tolerance=Tolerance(0.04, relative=True)))) == [2]
    assert not named(judged(y, tolerance=Tolerance(0.1, relative=True)))


def test_a_failure_is_a_fault_within_any_tolerance():
    y = thermometers(rounds=400)
    y[1, 300:] = y[1, 300]
    assert faults(judged(y, tolerance=Tolerance(50))) == {1: "stuck"}


def test_a_stream_has_the_same_tolerance():
    y = thermometers(6, 400, offsets=0.03)
    y[1] += 0.95
    y[2, 200:] += 0.3
    assert [event[1:] for event in streamed(y, tolerance=HALF)] == [("opened", 1, "offset")]
    assert not streamed(y, tolerance=Tolerance(2))


def fridges(count, rounds=400):
    y = thermometers(count, rounds, swing=0.5) - 16
    y[0, 100:103] += 7  # a door
    return y


@pytest.mark.parametrize("count", [1, 2, 6])
@pytest.mark.parametrize(("stop", "reason"), [(400, "ongoing"), (340, "breached")])
def test_fridges_that_warm_together_are_each_out_of_range(count, stop, reason):
    y = fridges(count)
    assert not named(judged(y, **COLD))
    y[:, 300:stop] += 7
    found = judged(y, **COLD)
    assert spans(found) == [(node, "out of range", 300, stop - 1) for node in range(count)]
    assert {verdict[:2] for verdict in found.verdicts} == {("faulty", reason)}
    assert not found.wrong[:, 300:].any()
    events = [(303, "opened"), (stop + 3, "closed")][: 1 + (stop < 400)]
    assert [e for e in streamed(y, **COLD) if e[0] > 120] == [
        (*event, node, "out of range") for event in events for node in range(count)
    ]


def test_what_is_shorter_than_the_hold_is_no_fault_beside_the_peers_either():
    y = fridges(6)
    y[2, -6:] += 7
    assert not named(judged(y, limits=Limits(high=8), hold=6 * PACE))
    assert faults(judged(y, limits=Limits(high=8))) == {2: "out of range"}


def test_limits_need_no_learning_and_a_hold_may_outlast_the_record():
    y, small = fridges(1, 900), replace(DEFAULTS, sampled_rounds=32, recent_rounds=32)
    y[0, 2:] += 7
    assert streamed(y[:, :20], **COLD) == [(5, "opened", 0, "out of range")]
    y[0, 350] = 4
    events = streamed(y, settings=small, limits=Limits(high=8), hold=500 * PACE)
    assert events == [(851, "opened", 0, "out of range")]


@pytest.mark.parametrize("seed", range(5))
def test_limits_are_followed_as_by_a_plain_loop_in_blocks_of_any_length(seed):
    rng = np.random.default_rng(seed)
    excess = np.repeat(rng.choice([-1, 1, np.nan], 150), rng.integers(1, 6, 150))
    times, left, since, within, wanted = np.arange(len(excess)) * 1.0, None, np.nan, 0, []
    for time, beyond in zip(times, excess, strict=True):
        if beyond > 0:
            left, within = time if left is None else left, 0
            since = left if np.isnan(since) and time - left >= 4 else since
        elif beyond < 0:
            left, within = None, within + 1
            since = np.nan if within >= DEFAULTS.episode_rows else since
        wanted.append(since)
    state, found = RangeState.at_first(1), []
    for block in np.split(np.arange(len(excess)), np.unique(rng.integers(1, len(excess), 40))):
        whole = follow_limits(state, excess[None, block], times[block], 4, DEFAULTS)
        state = RangeState(*(part[:, -1:] for part in whole))
        found += whole.since[0].tolist()
    np.testing.assert_array_equal(found, wanted)


def test_given_groups_hold_with_and_without_a_baseline():
    y = thermometers(8, 400, offsets=0.03)
    y[5:] += 1
    assert set(faults(judged(y, tolerance=HALF))) == {5, 6, 7}
    for baseline in None, judged(y).baseline:
        found = judged(y, baseline, tolerance=HALF, groups={5: 0, 6: 0, 7: 0})
        assert not named(found) and set(found.peers[5]) <= {6, 7} and max(found.peers[0]) < 5


@pytest.mark.parametrize("size", [0.5, -6])
def test_a_recalibrated_node_is_learnt_afresh_once(size):
    y = thermometers(8, 4 * WEEK)
    y[2, 450:] += size
    y[5, 520 : 2 * WEEK] += 1
    y[2, 3 * WEEK :] += 1
    assert 2 in named(list(weeks(y[:, : 2 * WEEK]))[-1])
    first = judged(y[:, :WEEK]).baseline
    found = []
    for start in range(WEEK, 4 * WEEK, WEEK):
        known = {"renewals": {2: Renewal(450 * PACE, made=1)}}
        found.append(judged(y[:, start : start + WEEK], first, start, **known))
        first = from_arrays(to_arrays(found[-1].baseline))
    assert [faults(own) for own in found] == [{5: "offset"}, {}, {2: "offset"}]
    assert [named(own) for own in found] == [{5}, set(), {2}]


def test_a_node_that_always_differed_becomes_normal():
    y = thermometers(6, 2 * WEEK)
    y[1] += 3
    assert [named(found) for found in weeks(y)] == [{1}, {1}]
    for more in {}, {"tolerance": HALF}:
        assert not any(named(found) for found in weeks(y, renewals={1: Renewal(0, 1)}, **more))


def test_a_failure_that_is_only_the_nodes_way():
    y = thermometers(rounds=400)
    y[1, 300:], y[2, 300:] = y[1, 300], y[2, 300]
    assert faults(judged(y, harmless=frozenset({(1, "stuck")}))) == {2: "stuck"}


def test_maintenance_is_neither_judged_nor_learnt():
    y = thermometers(6, 600)
    y[:, 100:160], y[1, 250:] = np.nan, y[1, 250:] + 5
    plain = judged(y)
    assert plain.outages and named(plain)
    pauses = Pause(WHOLE_FLEET, 100 * PACE, 160 * PACE), Pause(1, 250 * PACE, np.inf)
    found = judged(y, pauses=pauses)
    assert not found.outages and not found.episodes
    assert abs(found.baseline.offset[1]) < 0.3
    assert not streamed(y, pauses=pauses)
    assert judged(y, pauses=(Pause(1, 0, np.inf),)).verdicts[1][:2] == ("unknown", "maintenance")


def test_a_retired_node_is_forgotten():
    y = thermometers(rounds=2 * WEEK)
    y[1, 400:] = np.nan
    found = judged(y[:, WEEK:], judged(y[:, :WEEK]).baseline, WEEK, retired=frozenset({1}))
    assert not named(found) and found.verdicts[1].reason == "retired"
    assert found.baseline.groups[1] == -1 and not any(1 in peers for peers in found.peers)


@pytest.mark.parametrize(
    "known",
    [
        {"renewals": {1: Renewal(200 * PACE, 1)}},
        {"renewals": {1: Renewal(260 * PACE, 1)}},
        {"pauses": (Pause(1, 260 * PACE, np.inf),)},
    ],
)
def test_a_note_closes_an_alert_in_the_next_round_and_others_still_open(known):
    y = thermometers(6, 500)
    y[1, 200:] += 2
    y[4, 400:] -= 2
    first, *rest = streamed(y, {260: known})
    assert first[1:] == ("opened", 1, "offset")
    assert rest == [
        (260, "closed", 1, "offset"),
        (pytest.approx(405, abs=4), "opened", 4, "offset"),
    ]
