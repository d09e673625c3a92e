"""Machines of several sizes."""

from types import SimpleNamespace as Stub

import numpy as np
import pytest
from fleets import DAY, examine, faults, inverters, thermometers, wide
from small_fleets import AT, PANELS

import truefuse
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.capacities import capacities, meter_sizes
from truefuse.diagnosis.online.monitor import Monitor
from truefuse.diagnosis.thresholds import DEFAULTS

ROOFS = np.array([[1], [0.1], [1.6], [6], [0.5], [2.5]])


@pytest.mark.parametrize("sizes", [ROOFS, np.array([[1], [0.6]] * 3)], ids=["roofs", "two kinds"])
def test_they_are_sound_and_each_loss_is_in_its_own_units(sizes):
    truth = np.minimum(inverters(), 75) * sizes
    assert {verdict.verdict for verdict in examine(truth).verdicts} == {"ok"}
    y = truth.copy()
    y[1, 3 * DAY :] *= 0.8
    y[3, 25 * DAY :] = 0
    found = examine(y)
    assert faults(found) == {1: "gain", 3: "dead"}
    for node, since in (1, 3 * DAY), (3, 25 * DAY):
        verdict = found.verdicts[node]
        assert verdict.since == pytest.approx(since, abs=3)
        assert verdict.cause.lost == pytest.approx((truth - y)[node].sum(), rel=0.05)
        assert verdict.gain / found.verdicts[0].gain == pytest.approx(sizes[node, 0], rel=0.04)
        assert found.expected[node].sum() == pytest.approx(truth[node].sum(), rel=0.01)


def test_one_without_a_twin_is_unknown_until_there_is_a_baseline():
    sizes = np.array([[1], [1], [1], [1], [2], [0.5]])
    first = examine(inverters() * sizes)
    assert [verdict.reason for verdict in first.verdicts] == [""] * 4 + ["other size"] * 2
    later = examine(inverters() * sizes * [[1], [1], [1], [1], [0.9], [1]], first.baseline)
    assert faults(later) == {4: "gain"}
    assert later.verdicts[5].verdict == "ok"


def test_a_machine_that_is_new_since_the_baseline():
    y = inverters() * ROOFS
    baseline = examine(y[1:]).baseline.select(np.arange(-1, 5))
    found = examine(y, baseline)
    assert not found.episodes
    assert found.verdicts[0].gain / found.verdicts[3].gain == pytest.approx(1 / 6, rel=0.04)


def test_a_wrong_unit_and_a_node_that_follows_nothing_are_no_sizes():
    y = inverters(8) * np.vstack([ROOFS, [[1000], [1]]])
    y[7] = np.random.default_rng(0).uniform(0, 100, y.shape[1])
    found = examine(y)
    assert set(faults(found)) == {6, 7}
    assert found.baseline.parts[0].capacity[6:].tolist() == [1, 1]


@pytest.mark.parametrize("zero", [0, 14])
def test_sensors_that_never_rest_have_no_sizes(zero):
    y = np.abs(thermometers() - zero) * np.array([[1], [1], [1], [1], [1.5]])
    assert faults(examine(y)) == {4: "gain"}


def test_an_export_without_its_nights():
    y = inverters() * ROOFS
    assert set(truefuse.check(wide(y)[y[0] > 0], columns="T*").verdicts.values()) == {"ok"}


def test_round_by_round():
    truth = inverters(rounds=9 * DAY) * ROOFS
    y, monitor = truth.copy(), Monitor(6)
    y[1, 7 * DAY :] = 0
    steps = [monitor.update(time, row) for time, row in enumerate(y.T)]
    assert [alert[:2] for step in steps for alert in step.opened] == [(1, "dead")]
    noon = 8 * DAY + DAY // 4
    np.testing.assert_allclose(steps[noon].expected, truth[:, noon], rtol=0.05)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("in_bursts", [False, True])
def test_meters_of_any_size_are_sound_until_one_stops(seed, in_bursts):
    rng, day = np.random.default_rng(seed), np.sin(2 * np.pi * np.arange(2000) / DAY)
    use = (1.3 + day) * rng.lognormal(0, 0.1, (9, 2000))
    if in_bursts:
        use = rng.poisson(0.4 * use) * rng.exponential(1, use.shape)
    y = use * 10 ** rng.uniform(-1, 2, (9, 1))
    assert not faults(examine(y, metered=True))
    y[y.mean(axis=1).argmin(), 1400:] = 0
    assert faults(examine(y, metered=True)) == {y.mean(axis=1).argmin(): "dead"}


@pytest.mark.parametrize(("sizes", "new"), [([1, 1, 1, 2, 2], 6), ([1] * 5, 1)])
def test_known_capacities_stand_and_a_new_machine_is_learnt_in_their_unit(sizes, new):
    given = Stub(known=np.arange(5) < 4, capacity=np.array([3, 3, 3, 7, 1]))
    with np.errstate(all="ignore"):
        found = capacities(Fleet(np.c_[sizes] * PANELS), given, DEFAULTS)
    assert found == pytest.approx([3, 3, 3, 7, new], rel=0.05)


@pytest.mark.parametrize(
    ("increments", "size"),
    [(np.where(AT < 60, 1, 3), 2), (10 * (AT == 3), 2.5), (80 * (AT % 40 == 39), 2)],
    ids=["over the first quarter", "a single increment", "rare increments"],
)
def test_the_size_of_a_meter_beside_two_that_count_by_ones(increments, size):
    fleet = Fleet(np.vstack([increments, np.ones((2, 480))]))
    assert meter_sizes(fleet, DEFAULTS)[0] == pytest.approx(size)


def has_sizes(readings, **more):
    with np.errstate(all="ignore"):
        return (capacities(Fleet(readings, **more), None, DEFAULTS) != 1).any()


def test_only_dates_show_that_the_nights_were_left_out():
    machines, day = np.c_[[1, 1, 1, 2, 2]] * PANELS, AT % 48 < 26
    assert has_sizes(machines[:, day], times=1.0 * AT[day], dated=True)
    assert not has_sizes(machines[:, day], times=1.0 * AT[day])
    assert has_sizes(machines, times=np.cumsum(np.where(AT % 5 < 3, 100.0, 1)), dated=True)


def test_machines_have_sizes_if_no_majority_is_alike_though_none_is_far_larger():
    assert has_sizes(np.c_[[1.15, 1.15, 1, 0.8, 0.6]] * PANELS)
