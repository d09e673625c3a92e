"""What needs no majority, and what only looks like it."""

import numpy as np
import pytest
from fleets import DAY, examine, faults, inverters, spans, thermometers

from truefuse.diagnosis.kinds import describe
from truefuse.diagnosis.thresholds import DEFAULTS


def test_the_last_sound_sensor_of_three_is_not_outvoted():
    y = thermometers(3)
    y[0, 200:], y[1, 800:] = y[0, 200], y[1, 800]
    found = examine(y)
    assert spans(found) == [(0, "stuck", 200, 1199), (1, "stuck", 800, 1199)]
    assert found.verdicts[2].verdict == "ok"


def test_a_coarse_sensor_is_stuck_only_once_the_others_leave_it_behind():
    y = np.round(thermometers() / 2) * 2
    assert not examine(y).episodes
    y[1, 600:660] = y[1, 600]
    assert [(node, kind) for node, kind, *_ in spans(examine(y))] == [(1, "stuck")]


def test_one_coarse_sensor_among_fine_ones():
    y = thermometers(swing=1)
    y[1] = np.round(y[1] * 2) / 2
    assert "stuck" not in [kind for _, kind, *_ in spans(examine(y))]


def test_a_noisy_sensor_that_falls_quiet_is_stuck_though_nothing_moves():
    y = thermometers(swing=0)
    y[1, 600:620] = y[1, 600]
    assert spans(examine(y)) == [(1, "stuck", 600, 619)]


def test_cells_at_rest_are_not_stuck():
    y = np.round(thermometers(), 2)
    y[:, 600:700] = y[0, 600] + 0.01 * np.random.default_rng(0).integers(0, 2, (5, 100))
    y[1, 600:700] = y[1, 600]
    assert not examine(y).episodes


def test_a_logger_that_freezes_or_stops_for_everyone():
    y = thermometers()
    y[:, 300:400], y[:, 800:900] = y[:, [300]], np.nan
    found = examine(y)
    assert not found.episodes
    assert found.outages == [("stuck", 300, 399, False), ("silent", 799, 900, False)]
    assert examine(y[:, :350]).outages == [("stuck", 300, 349, True)]
    assert examine(y[:, :850]).outages[1] == ("silent", 799, 849, True)


def test_nights_limits_and_calms_are_no_outage():
    y = inverters()
    assert not examine(np.minimum(inverters(rounds=DAY * 30) * 9, 55)[:, :-30]).outages
    assert not examine(np.where(y[0] > 0, y, np.nan)).outages
    assert not examine(np.round(thermometers(swing=0.4, offsets=1)[:3] / 2) * 2).outages


def test_a_channel_with_no_reading_is_silent():
    y = thermometers()
    y[1] = np.nan
    assert faults(examine(y)) == {1: "silent"}


def test_a_hygrometer_that_saturates_before_its_peers():
    y = 20 + 14 * (thermometers(3) - 16)
    y[0] = np.minimum(y[0] + 15, np.quantile(y[0], 0.9))
    assert not examine(y[:, : 2 * DAY]).episodes


def test_machines_that_hold_their_rated_power_while_a_formula_moves():
    rng = np.random.default_rng(0)
    predicted = 1000 + 500 * np.sin(np.arange(600) / 30) + rng.normal(0, 60, (5, 600))
    y = predicted + rng.normal(0, 5, predicted.shape)
    predicted[:, 560:] = rng.normal(1900, 40, (5, 40))
    y[:, 560:] = rng.normal(1900, 0.3, (5, 40))
    y[1, 591:] = 1900
    assert "stuck" not in [kind for _, kind, *_ in spans(examine(y, predicted=predicted))]


def test_a_sensor_that_glides_down_to_zero_is_cold_and_not_dead():
    y = thermometers(swing=1)
    y[1, 600:800] *= np.abs(np.linspace(-1, 1, 200)) ** 3
    assert "dead" not in [kind for _, kind, *_ in spans(examine(y))]


def test_a_whole_record_that_freezes_fits_its_formula_and_is_stuck():
    predicted = np.random.default_rng(0).normal(20, 4, (5, 600))
    y = predicted + np.random.default_rng(1).normal(0, 0.1, predicted.shape)
    y[2, 200:], predicted[2, 200:] = y[2, 200], predicted[2, 200]
    assert spans(examine(y, predicted=predicted)) == [(2, "stuck", 200, 599)]


def test_a_shared_clipping_limit():
    y = np.minimum(inverters() * np.linspace(0.95, 1.05, 6)[:, None], 55)
    assert not examine(y).episodes
    y[1, 1000:] = 55
    assert faults(examine(y)) == {1: "stuck"}


def test_an_outage_of_most_of_the_fleet():
    y = inverters()
    y[:4, 10 * DAY + 6 : 10 * DAY + 18] = 0
    found = examine(y)
    assert spans(found) == [(node, "dead", 486, 497) for node in range(4)]
    assert not faults(found)


def test_a_lone_witness_is_believed_of_days_but_not_of_nights():
    y = inverters(3)
    y[:2, 20 * DAY :] = 0
    assert faults(examine(y)) == {0: "dead", 1: "dead"}
    y = inverters(5)
    y[1, 15 * DAY :] += np.random.default_rng(0).normal(20, 1, 15 * DAY)
    found = examine(y)
    assert (faults(found), {episode.node for episode in found.episodes}) == ({1: "offset"}, {1})


def test_a_machine_that_dies_at_night_is_dead_since_the_morning():
    y = inverters()
    truth = y[1].copy()
    y[1, 20 * DAY - 10 :] = -0.1
    verdict = examine(y).verdicts[1]
    assert (verdict.since, verdict.share) == (20 * DAY, pytest.approx(1 / 3))
    assert verdict.cause.lost == pytest.approx(truth[20 * DAY :].sum(), rel=0.01)
    assert verdict.shortfall == pytest.approx(truth[20 * DAY :].sum() / truth.sum(), rel=0.02)


def test_a_temperature_that_passes_through_zero():
    assert not examine(np.round(thermometers(swing=1) - 20, 1)).episodes


@pytest.mark.parametrize(
    ("gap", "expected"),
    [
        (slice(500, 505), []),
        (slice(500, 560), [(1, "silent", 500, 559)]),
        (slice(0, 300), []),
        (slice(900, None), [(1, "silent", 900, 1199)]),
    ],
    ids=["a few lost rows", "a gap", "installed late", "gone"],
)
def test_silence(gap, expected):
    y = thermometers()
    y[1, gap] = np.nan
    assert spans(examine(y)) == expected
    assert not examine(y, excused=np.isnan(y)).episodes


def test_nodes_that_sleep_at_night_or_report_slowly_are_not_silent():
    y = inverters()
    y[1:][y[1:] == 0] = np.nan
    assert not examine(y).episodes
    y = thermometers()
    y[0, np.arange(1200) % 20 > 0] = np.nan
    y[1] = y[1, np.arange(1200) // 12 * 12]
    assert not examine(y).episodes


def test_exports_that_end_a_little_apart():
    y = thermometers(rounds=6000)
    y[1, -20:] = np.nan
    assert not examine(y).episodes


def test_a_last_silence_is_in_doubt_where_others_came_back():
    y = thermometers()
    y[1, -60:] = np.nan
    assert examine(y).verdicts[1].verdict == "faulty"
    y[0, 100:130] = y[2, 400:430] = y[3, 700:730] = np.nan
    assert examine(y).verdicts[1][:2] == ("unknown", "dropout")


def test_a_standby_draw_is_rest():
    y = inverters()
    y[1, 20 * DAY :] = 0
    y[y == 0] = np.random.default_rng(0).normal(-0.3, 0.1, np.count_nonzero(y == 0))
    found = examine(y)
    assert (faults(found), found.verdicts[0].rows) == ({1: "dead"}, 15 * DAY)


def test_a_machine_with_more_panels_reaches_the_limit_first():
    y = np.minimum(inverters() * np.array([[0.9], [1.15], [1], [0.95], [1], [1.05]]), 70)
    assert "stuck" not in [kind for _, kind, *_ in spans(examine(y))]


def test_a_sensor_that_reports_only_changes_may_hold_its_value():
    y = np.round(thermometers(swing=0) / 0.07) * 0.07
    fresh = np.random.default_rng(0).random(1200) < 0.6
    fresh[600:620] = False
    y[1] = y[1, np.maximum.accumulate(np.arange(1200) * fresh)]
    assert not examine(y).episodes


def test_a_machine_that_falls_short_while_all_others_clip():
    y = np.minimum(inverters(), 55)
    noon = slice(10 * DAY + 9, 10 * DAY + 15)
    assert (y[:, noon] == 55).all()
    y[1, noon] = [30, 31, 29, 30, 32, 28]
    (episode,) = examine(y).episodes
    assert (episode.node, episode.lost) == (1, pytest.approx(6 * 25, rel=0.05))


def test_a_name_with_one_stray_row_is_unknown():
    y = thermometers()
    y[1, np.arange(1200) != 30] = np.nan
    assert examine(y).verdicts[1][:2] == ("unknown", "few rows")


@pytest.mark.parametrize(("nodes", "share"), [(3, 0.003), (3, 0.5), (6, 0.003)])
def test_two_that_clip_are_not_stuck_because_the_others_fail(nodes, share):
    y = np.minimum(inverters(nodes), 55)
    y[2:, 10 * DAY : 11 * DAY] = share * inverters(nodes)[2:, 10 * DAY : 11 * DAY]
    assert {episode.node for episode in examine(y).episodes} == set(range(2, nodes))


def test_a_held_value_is_not_stuck_if_nothing_else_moved():
    readings, noise = np.full(50, 3.46), np.full(50, 0.001)
    kinds = [
        describe(
            readings, readings - 3.47 - swing * np.linspace(0, 1, 50), noise, False, DEFAULTS
        ).kind
        for swing in (0.001, 0.1)
    ]
    assert [kind == "stuck" for kind in kinds] == [False, True]


def test_a_fleet_that_drops_to_zero_or_rests_for_days_has_an_outage():
    for y, start in (thermometers(), 1100), (inverters(), 27 * DAY + DAY // 2):
        y[:, start:] = 0
        assert examine(y).outages == [("stuck", start, y.shape[1] - 1, True)]


def test_a_clock_that_is_hours_ahead_makes_nobody_silent():
    y = np.full((5, 1230), np.nan)
    y[0, 30:], y[1:, :1200] = thermometers()[0], thermometers()[1:]
    found = examine(y)
    assert set(faults(found)) <= {0} and found.clock_errors.tolist() == [30, 0, 0, 0, 0]
