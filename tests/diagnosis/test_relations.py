"""Each node against its peers, its own past and a baseline."""

import numpy as np
import pytest
from fleets import DAY, NOISE, examine, faults, inverters, named, spans, thermometers, wander

from truefuse.diagnosis.fleet import Fleet, consensus
from truefuse.diagnosis.learnt.peers import learn_peers
from truefuse.diagnosis.learnt.stored import from_arrays, to_arrays
from truefuse.diagnosis.thresholds import DEFAULTS

AT = np.arange(1200)
RNG = np.random.default_rng


def ramp(start, rounds=1200):
    return np.maximum(np.arange(rounds) - start, 0) / (rounds - start)


def mast(rounds, seed):
    """Three pairs of anemometers. The pairs part with the weather; a pair keeps together."""
    rng = RNG(seed)
    speed = 8 + 2 * wander(rng, rounds, 0.97)
    shear = 0.018 * wander(rng, (3, rounds), 0.995).repeat(2, axis=0)
    return speed * (np.linspace(0.96, 1.04, 6)[:, None] + shear) + rng.normal(0, 0.04, (6, rounds))


@pytest.mark.parametrize("seed", range(20))
def test_sound_fleets_have_no_faulty_node(seed):
    nodes = 3 + seed % 5 * (1 + seed // 10 * 4)
    y = thermometers(nodes, 600, seed, offsets=0.2) + 0.15 * wander(RNG(seed), (nodes, 600), 0.995)
    assert not faults(examine(y.round(seed % 3)))


def test_a_step_too_small_for_single_rows_and_within_the_calibrations():
    y = thermometers(offsets=0.4)
    y[1, 700:] += 1.5 * NOISE
    found = examine(y)
    assert list(faults(found)) == [1]
    assert found.verdicts[1].since == pytest.approx(700, abs=20)


def test_a_change_that_is_certain_but_trifling():
    y = thermometers(rounds=20_000)
    y[1, 10_000:] += 0.6 * NOISE
    assert not faults(examine(y))


@pytest.mark.parametrize("second", [0.8, -1.5])
def test_two_of_five_drift_while_the_season_turns(second):
    y = thermometers() + AT / 100
    y[1] += ramp(200)
    y[3] += second * ramp(500)
    found = examine(y)
    assert faults(found) == {1: "drift", 3: "drift"}
    assert [found.verdicts[node].since for node in (1, 3)] == pytest.approx([200, 500], abs=100)
    assert found.verdicts[1].cause.fault.size == pytest.approx(1, abs=0.15)


def test_a_gain_with_a_trend_is_no_drift():
    y = (thermometers() + AT / 60) * np.array([[1], [1.03], [1], [0.98], [1.01]])
    found = examine(y)
    assert not found.episodes
    assert found.verdicts[1].gain / found.verdicts[0].gain == pytest.approx(1.03, abs=0.002)


def test_a_node_that_joins_the_fleet_was_mended():
    y = thermometers()
    y[1, :300] += 3
    found = examine(y)
    assert (faults(found), spans(found)) == ({}, [(1, "offset", 0, 299)])


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ((AT >= 300) & (AT < 700), ""),
        ((AT >= 300) & (AT < 1000), "lasting"),
        (AT >= 1185, "ongoing"),
        ((AT % 200 > 160) & (AT < 1100), "recurring"),
        (np.clip(AT % 200, 100, 110) == AT % 200, ""),
        ((AT >= 300) & (AT < 500) | (AT % 400 // 10 == 35) & (AT > 600), ""),
    ],
    ids=["one passing", "lasting", "ongoing", "recurring", "seldom", "one and two blips"],
)
def test_what_makes_a_node_faulty(wrong, reason):
    y = thermometers()
    y[1, wrong] = 0
    verdict = examine(y).verdicts[1]
    assert (verdict.verdict, verdict.reason) == ("faulty" if reason else "ok", reason)
    assert verdict.episodes > 0


def test_a_short_departure_and_a_lone_spike():
    y = thermometers()
    y[1, 600:610] += 1
    y[2, 300] += 5
    found = examine(y)
    assert spans(found) == [(1, "offset", 600, 609)]
    assert found.flagged[2].nonzero()[0].tolist() == [300]


def test_a_mild_departure_in_a_long_log():
    y = thermometers(rounds=20_000)
    y[1, 9000:9200] += 2.2 * NOISE
    ((node, _, start, end),) = spans(examine(y))
    assert (node, [start, end]) == (1, pytest.approx([9000, 9200], abs=20))


def test_a_storm_that_scatters_all_nodes():
    y = thermometers(8)
    y[:, 600:630] += RNG(0).normal(0, 0.6, (8, 30))
    assert not examine(y).episodes


def test_a_shadow_that_the_peers_foretell():
    y = thermometers(7, 4000)
    shadow = 0.2 * wander(RNG(0), 4000, 0.95)
    shadow[2000:2030] = 2.5
    y[:2] -= shadow
    assert not examine(y).episodes


@pytest.mark.parametrize("zero", [0, 0.15])
def test_an_outage_is_kept_apart_from_a_milder_fault_around_it(zero):
    y = inverters()
    y[1, 10 * DAY :] *= 0.85
    y[1, 20 * DAY + 2 : 20 * DAY + 22] *= zero
    mild, outage = sorted(examine(y).episodes, key=lambda episode: -len(episode.rounds))
    assert (mild.fault.size, mild.ongoing) == (pytest.approx(-0.15, abs=0.01), True)
    assert outage.rounds[[0, -1]].tolist() == [962, 981]
    assert not set(mild.rounds) & set(outage.rounds)


@pytest.mark.parametrize(
    ("nodes", "gain", "faulty"), [(3, 0.75, True), (3, 0.94, False), (30, 0.92, True)]
)
def test_a_few_nodes_say_little_about_how_sound_ones_differ(nodes, gain, faulty):
    y = inverters(nodes)
    y[1] *= gain
    assert faults(examine(y)) == ({1: "gain"} if faulty else {})


def test_a_node_that_follows_nothing():
    y = thermometers(3)
    y[0] = 20 + wander(RNG(0), 1200, 0.9)
    assert list(faults(examine(y), "suspect")) == [0]


@pytest.mark.parametrize(
    "errors",
    [RNG(1).normal(0, 0.35, 1200), 1.0 * (RNG(1).random(1200) < 0.1)],
    ids=["all", "tenth"],
)
def test_a_noisy_node(errors):
    y = thermometers(8)
    y[1] += errors
    assert list(faults(examine(y))) == [1]


def test_a_site_that_only_wanders_more_is_not_noisy():
    y = thermometers(8)
    y[1] += 0.3 * np.sin(AT / 11)
    assert not faults(examine(y))


@pytest.mark.parametrize(
    ("shifts", "rounds", "reason"),
    [
        ([0], 600, "alone"),
        ([0, 6], 600, "no majority"),
        ([0, 0, 0, 2, 2, 2], 600, ""),
        ([0, 0, 0], 6, "few rows"),
        ([0, 0.1], 600, ""),
    ],
)
def test_too_little_to_tell(shifts, rounds, reason):
    y = thermometers(len(shifts), rounds, offsets=0.02) + np.array(shifts)[:, None]
    assert {verdict.reason for verdict in examine(y).verdicts} == {reason}


def test_angles_wrap():
    rng = RNG(0)
    y = (60 * wander(rng, 1200, 0.98) + rng.normal(0, 2, (4, 1200)) + [[0], [3], [-4], [1]]) % 360
    assert not examine(y, angle=True).episodes
    y[1, 800:] = (y[1, 800:] - 25) % 360
    found = examine(y, angle=True)
    assert found.verdicts[1].cause.fault[:2] == ("offset", pytest.approx(-25, abs=1))
    assert list(faults(found)) == [1]


@pytest.mark.parametrize("node", range(6))
def test_a_baseline_shows_a_gain_that_the_median_hides(node):
    baseline = from_arrays(to_arrays(examine(mast(20_000, 0)).baseline))
    week = mast(1000, node + 1)
    assert not faults(examine(week, baseline))
    week[node] *= 1.08
    found = examine(week, baseline)
    # In the second week the weather has moved the twin as far the other way: both are named.
    assert named(found) == {0, 1} if node == 1 else list(faults(found)) == [node]


def test_a_failing_peer_does_not_drag_its_twin_and_is_replaced_by_it():
    baseline, truth = examine(mast(20_000, 0)).baseline, mast(1000, 1)
    y = truth.copy()
    y[0] = 0
    found = examine(y, baseline)
    assert faults(found) == {0: "dead"}
    assert np.std(found.expected[0][:700] - truth[0, :700]) < 0.07
    assert np.std(np.median(y[1:], 0) - truth[0]) > 0.1
    assert np.std(found.expected[1] - truth[1]) < 0.4


def test_the_weights_are_those_of_least_squares_with_a_sum_of_one():
    rng = RNG(0)
    noise = rng.normal(size=(5, 5)) @ rng.normal(size=(5, 5000)) + rng.normal(size=(5, 5000))
    for trusted in ([1, 2, 3, 4], [2, 4]):
        *others, last = noise[trusted]
        weights = np.linalg.lstsq((np.array(others) - last).T, noise[0] - last)[0]
        voting = np.isin(range(5), trusted)[:, None].repeat(5000, axis=1)
        predicted = learn_peers(noise, DEFAULTS).predict(noise, voting)[0][0]
        np.testing.assert_allclose(predicted, last + weights @ (np.array(others) - last), atol=0.15)


def test_the_consensus_is_numpys_median_of_the_voters():
    y = thermometers(6, 300)
    voting = RNG(0).random(y.shape) < 0.8
    voting[0] = True
    expected = np.nanmedian(np.where(voting, y, np.nan), axis=0)
    np.testing.assert_allclose(consensus(Fleet(y), voting).shared, expected)


@pytest.mark.parametrize("scale", [1e-9, -1, 1e12])
def test_units_and_order_do_not_matter(scale):
    y = thermometers()
    y[1, 400:450] += 2
    y[3, 900:] = y[3, 900]
    turned = examine(scale * y[::-1])
    assert sorted((4 - node, *rest) for node, *rest in spans(turned)) == spans(examine(y))


@pytest.mark.parametrize("seed", range(60))
def test_odd_arrays_get_an_answer(seed):
    rng = RNG(seed)
    shape = rng.choice([1, 2, 3, 5, 12]), rng.choice([1, 2, 3, 7, 13, 60, 200])
    y = rng.choice([0, 1, 1e-30, 1e60]) * rng.normal(size=shape).round(rng.choice([0, 3]))
    y += rng.choice([0, 5]) + rng.choice([0, 1e3]) * (rng.random((shape[0], 1)) < 0.3)
    y[rng.random(shape) < rng.choice([0, 0.3, 0.9])] = rng.choice([np.nan, 0])
    predicted = rng.normal(size=shape) if seed % 3 == 0 else None
    more = {"predicted": predicted, "angle": seed % 3 == 1}
    first = examine(y, **more)
    saved = first.baseline and from_arrays(to_arrays(first.baseline))
    for found in (first, examine(y[:, ::-1], saved, **more)):
        assert len(found.ranking) == shape[0]
        assert all(len(episode.rounds) for episode in found.episodes)


@pytest.mark.parametrize("nodes", [3, 6])
def test_noise_that_sets_in_is_one_episode(nodes):
    y = thermometers(nodes)
    y[1, 700:] += RNG(1).normal(0, 0.8, 500)
    ((node, kind, start, end),) = spans(examine(y))
    assert (node, kind, start, end) == (1, "noisy", pytest.approx(700, abs=30), 1199)


def test_a_fault_in_every_other_row_is_not_taken_for_a_calibration():
    y = thermometers(4) + 0.2 * wander(RNG(2), (4, 1200), 0.9)
    y[1] += 0.9 * (RNG(1).random(1200) < 0.5)
    assert list(faults(examine(y))) == [1]


def test_a_change_within_the_noise_is_trifling_though_the_signal_hardly_varies():
    y = thermometers(rounds=20_000, swing=0.2)
    y[1, 10_000:] += 0.6 * NOISE
    assert not examine(y).episodes
    y[1, 10_000:] += NOISE
    assert faults(examine(y)) == {1: "offset"}


def test_a_node_whose_noise_is_raised_throughout_but_never_extreme():
    y = thermometers(8)
    y[1] += RNG(1).uniform(-0.45, 0.45, 1200)
    assert faults(examine(y)) == {1: "noisy"}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_burst_of_noise_takes_in_the_milder_noise_around_it(seed):
    y = thermometers(8, 4000)
    y[1, 2000:2300] += RNG(seed).normal(0, 0.3, 300)
    y[1, 2130:2170] += RNG(9).normal(0, 0.8, 40)
    ((node, kind, start, end),) = spans(examine(y))
    assert (node, kind) == (1, "noisy")
    assert 1990 < start < start + 150 < end < 2310


def test_a_vane_that_is_turned_right_round_has_an_offset():
    y = (60 * wander(RNG(0), 1200, 0.98) + RNG(1).normal(0, 2, (4, 1200))) % 360
    y[1, 800:] = (y[1, 800:] + 180) % 360
    assert faults(examine(y, angle=True)) == {1: "offset"}


def test_two_that_drift_through_widely_calibrated_peers():
    y = thermometers(offsets=0) + np.array([[-1.2], [-1], [0], [-0.8], [1.2]])
    y[[1, 3]] += 2 * ramp(300)
    assert faults(examine(y)) == {1: "drift", 3: "drift"}


def test_in_a_large_fleet_that_ages_hardly_any_is_faulty_but_the_one_far_beyond():
    accused = []
    for seed in range(5):
        y = thermometers(60, seed=seed) + RNG(seed).normal(0, 0.15, (60, 1)) * ramp(0)
        y[1] += 1.5 * ramp(0)
        accused += faults(examine(y))
    assert accused.count(1) == 5
    assert len(accused) - 5 < 0.02 * 5 * 60


def test_an_uneven_fault_does_not_pass_for_wander():
    y = thermometers(8)
    y[1, 800:] += 0.25 * (1 + np.sin(AT[800:] / 20))
    assert examine(y).verdicts[1].since == pytest.approx(800, abs=50)


def test_a_lost_string_shows_through_passing_clouds():
    y = inverters(rounds=200 * DAY) * RNG(1).normal(1, 0.15, (6, 200 * DAY))
    y[1, 100 * DAY :] *= 0.85
    assert named(examine(y)) == {1}


def test_a_season_is_no_change_and_hides_none():
    y = inverters(4, 365 * DAY)
    seconds = np.arange(y.shape[1]) * 86_400 / DAY
    y[0] *= 1 - 0.03 * np.cos(2 * np.pi * np.arange(y.shape[1]) / y.shape[1] + 1)
    assert not faults(examine(y, times=seconds, dated=True))
    y[1, 200 * DAY :] *= 0.96
    assert list(faults(examine(y, times=seconds, dated=True))) == [1]


@pytest.mark.parametrize(("facing_east", "dated"), [([0], True), ([0, 1], False)])
def test_panels_that_face_another_way_keep_to_the_clock_or_to_their_twin(facing_east, dated):
    y, rounds = inverters(7), np.arange(1440)
    y[facing_east] *= 1 + 0.3 * np.cos(2 * np.pi * rounds / DAY)
    assert not faults(examine(y, times=rounds * 86_400 / DAY, dated=dated))


def test_a_shadow_is_not_blamed_on_the_twin_of_a_dead_node():
    y = thermometers(7, 4000)
    shadow = 0.5 * wander(RNG(0), 4000, 0.9)
    shadow[3000:3030] = 4
    y[:2] -= shadow
    y[0, 2500:] = np.nan
    assert named(examine(y)) == {0}


def test_a_low_cell_among_cells_that_part_under_load():
    load = 0.1 * wander(RNG(0), 1200, 0.7) * np.linspace(0.9, 1.1, 12)[:, None]
    y = 3.3 + load + RNG(1).normal(0, 0.001, (12, 1200))
    y[5] -= 0.02
    assert list(faults(examine(y))) == [5]


def test_a_daily_cycle_hides_no_step():
    y = inverters(rounds=20 * DAY)
    y *= 1 + np.outer(np.linspace(-0.1, 0.1, 6), np.cos(2 * np.pi * np.arange(20 * DAY) / DAY))
    y *= 1 + 0.05 * np.sin(2 * np.pi * np.outer(np.arange(2, 8), np.arange(20 * DAY)) / DAY / 2)
    y[1, 12 * DAY :] *= 0.88
    assert named(examine(y)) == {1}


def test_calibrations_wider_than_the_signal_outlast_two_nodes_that_leave():
    y = thermometers(offsets=0, swing=0.5) + np.array([[-1.2], [-1], [1.5], [-0.8], [0.7]])
    y[[1, 3], 400:] = np.nan
    found = examine(y)
    assert faults(found) == {1: "silent", 3: "silent"}
    assert [verdict.gain for verdict in found.verdicts] == pytest.approx([1] * 5, abs=0.1)


def test_nodes_that_are_far_apart_still_witness_a_drift():
    y = thermometers(offsets=0, swing=0.5) + np.array([[0], [-0.2], [3], [0], [1.5]])
    y[[1, 3]] += 1.5 * ramp(300)
    assert faults(examine(y)) == {1: "drift", 3: "drift"}
