"""Groups, pairs, and nodes with no peer."""

import numpy as np
import pytest
from fleets import DAY, examine, faults, half_hours, home, named, spans, thermometers, wander

RNG = np.random.default_rng


@pytest.mark.parametrize("seed", range(6))
def test_rooms_are_a_group_and_a_freezer_is_not_in_it(seed):
    y = home(10 * DAY, seed)
    found = examine(y, **half_hours(y))
    assert set(found.groups[:5]) == {0} and found.groups[7] not in found.groups[:7]
    assert not faults(found)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda y: y + 40,
        lambda y: y * 1000,
        lambda y: 0 * y - 127,
        lambda y: np.where(RNG(0).random(len(y)) < 0.4, 85 + y / 100, y),
        lambda y: np.append(y[:200], RNG(0).normal(85, 1, len(y) - 200)),
    ],
    ids=["offset", "another unit", "a rail", "often", "after a while"],
)
def test_a_failed_sensor_stays_with_its_witnesses(spoil):
    y = thermometers()
    y[1] = spoil(y[1])
    found = examine(y)
    assert (set(found.groups), list(faults(found))) == ({0}, [1])


def test_two_pairs_that_read_alike_by_chance_each_blame_the_one_that_jumped():
    rng = RNG(0)
    y = (45 + 3 * wander(rng, (2, 3000), 0.995)).repeat(2, axis=0) + rng.normal(0, 0.05, (4, 3000))
    y[0, 2000:2100] += 35
    y[3, 2020:2060] += 35
    found = examine(y)
    assert (found.groups.tolist(), found.peers) == ([0, 0, 1, 1], [[1], [0], [3], [2]])
    assert spans(found) == [(0, "offset", 2000, 2099), (3, "offset", 2020, 2059)]
    assert found.wrong.sum(axis=1).tolist() == [100, 0, 0, 40]


@pytest.mark.parametrize("node", [0, 1])
def test_of_a_pair_the_one_that_steps_is_faulty(node):
    y = thermometers(2)
    y[node, 700:] += 5
    assert faults(examine(y)) == {node: "offset"}


@pytest.mark.parametrize("drift", [2, 8])
def test_of_a_pair_that_drifts_apart_neither_can_be_blamed(drift):
    y = thermometers(2)
    y[0, 400:] += np.linspace(0, drift, 800)
    found = examine(y)
    assert [(v.verdict, v.cause.rival) for v in found.verdicts] == [("suspect", 1), ("suspect", 0)]
    assert not found.wrong.any()


def test_a_single_sensor_is_held_to_its_own_past():
    y = thermometers(1)
    assert examine(y, **half_hours(y)).verdicts[0][:2] == ("unknown", "alone")
    for late, kind in (y[0, 900:] + 60, "offset"), (y[0, 900], "stuck"):
        y[0, 900:] = late
        assert faults(examine(y, **half_hours(y))) == {0: kind}


def test_a_new_node_joins_the_group_that_it_is_like():
    y = home(10 * DAY)
    baseline = examine(y[1:, : 5 * DAY]).baseline.select(np.arange(-1, 7))
    found = examine(y[:, 5 * DAY :], baseline)
    assert found.groups[0] == found.groups[1] != found.groups[7] and not named(found)


@pytest.mark.parametrize("share", [0.35, 0.6])
def test_a_freezer_that_thaws_to_the_rooms_warmth_was_sound_before(share):
    y, start = home(20 * DAY), int(share * 20 * DAY)
    y[7, start:] += (y[0, start:] + 18) * (1 - np.exp(-np.arange(20 * DAY - start) / 12))
    found = examine(y, **half_hours(y))
    assert list(faults(found)) == [7] and found.verdicts[7].since == pytest.approx(start, abs=30)
    assert not found.wrong[:, : start - 30].any()


def test_a_step_at_the_very_middle_and_noise_that_sets_in_show_in_a_pair():
    for fault in np.full(600, 50), RNG(0).normal(0, 10, 600) * (np.arange(600) > 240):
        y = thermometers(2)
        y[1, 600:] += fault
        assert list(faults(examine(y))) == [1]


def test_the_two_that_are_left_of_three_are_a_pair():
    y = thermometers(3)
    y[0, 500:], y[1, 850:] = np.nan, y[1, 850:] + 10
    assert faults(examine(y)) == {0: "silent", 1: "offset"}


def test_two_that_step_at_once_are_no_twins():
    y = thermometers()
    y[:2, 500:] += 15
    assert [verdict.since for verdict in examine(y).verdicts] == [500, 500, None, None, None]


def test_one_that_fails_after_its_first_few_rows():
    y = thermometers()
    y[1, 20:] -= 55
    assert list(faults(examine(y))) == [1]
