"""Single rules of a group's profile."""

import numpy as np
import pytest
from small_fleets import AT, NAN, OTHERS, PANELS, ROOMS, noise, put

from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.profile import _limits, _returns, learn_profile
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_small_draw_at_rest_does_not_count_in_the_busy_level(sign):
    readings = np.where(AT < 24, PANELS, 0.01 * (AT % 3))
    assert learn_profile(Fleet(sign * readings), DEFAULTS).high > 50


def test_a_reading_without_a_peer_shows_no_scatter():
    readings = put(NAN, 100, None, OTHERS)[:2]
    readings[0, :100] = readings[1, :100] + noise(1, 100)
    readings = np.hstack([readings, readings[::-1]])
    assert learn_profile(Fleet(readings), DEFAULTS).scatter == pytest.approx(0.5, abs=0.15)


def test_a_node_that_reports_in_bursts_has_the_gap_between_them():
    readings = np.where(AT % 40 < 5, ROOMS, NAN)
    assert learn_profile(Fleet(readings), DEFAULTS).usual_gap[0] == 36


def test_a_node_that_mostly_swings_between_its_extremes_takes_its_groups_runs():
    readings = put(20 + AT // 4 % 2, 0, into=ROOMS[:, AT // 2 * 2])
    readings[0, 100:104] = 20.5
    found = learn_profile(Fleet(readings), DEFAULTS)
    assert (found.usual_run[0], found.repeats[0]) == (2, 1)


@pytest.mark.parametrize(("rows", "returns"), [(8, 1), (12, DEFAULTS.limit_runs)])
def test_a_slow_node_must_hold_its_peak_for_several_of_its_runs(rows, returns):
    values = np.repeat([1.0, 2, 3, 4, 5, 4, 3, 2, 1, 0, 1, 2], [4] * 4 + [rows] + [4] * 7)
    assert _returns(values, 5, 2, DEFAULTS) == returns


def test_an_extreme_that_a_minority_shares_is_no_limit():
    assert np.isnan(_limits(np.array([5.0, 5, 6, 7, 8]), np.ones(5), DEFAULTS)).all()


def test_the_recent_rounds_of_a_long_stream_all_count_in_its_profile():
    """Of so long a log, only some stretches would be looked at."""
    rounds = np.arange(20_000)
    readings = np.tile(np.sin(np.where(rounds < 19_900, rounds, rounds // 4 * 4)), (30, 1))
    kept = np.where(rounds < 19_900, 2 * rounds, rounds + 19_900)
    assert learn_profile(Fleet(readings, kept=kept), DEFAULTS).usual_run[0] == 4
