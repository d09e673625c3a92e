"""Single rules of the search for outages and silences."""

import numpy as np
import pytest
from small_fleets import ALL, AT, NAN, PANELS, ROOMS, inspected, put

from truefuse.diagnosis.detectors.outages import _are_rests, _freezes, _silences, find_outages
from truefuse.diagnosis.detectors.silent import find_silent
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_rows_that_were_left_out_of_a_log_are_no_outage():
    fleet = Fleet(put(NAN, 100, 200, ALL), reports=(1.0 * AT, AT >= 0))
    assert find_outages(fleet, False, DEFAULTS)[0] == []


@pytest.mark.parametrize(
    ("read", "reported", "wanted"),
    [
        (AT < 5, (AT < 100) | (AT > 199) & (AT < 460), [(99, 200), (459, 479)]),
        (AT % 20 == 0, AT % 20 == 0, []),
        (AT < 0, AT >= 0, [(0, 479)]),
    ],
    ids=["a silence that the rows show", "a slow logger", "rows without any reading"],
)
def test_the_outages_of_a_fleet_with_a_baseline(read, reported, wanted):
    fleet = Fleet(np.where(read, ROOMS, NAN), reports=(1.0 * AT, reported))
    assert [outage[1:3] for outage in find_outages(fleet, True, DEFAULTS)[0]] == wanted


def test_short_gaps_do_not_make_long_ones_that_recur_unusual():
    times = np.cumsum([1.0] * 30 + [20] * 5 + [100] * 3 + [1])
    assert _silences(times, times > 0, 0, DEFAULTS) == []


def test_the_nights_of_a_negative_quantity_are_no_freeze():
    readings = put(0, 0, 1, ALL, -PANELS - 0.01 * np.c_[1:6])[:, :70]
    assert not _freezes(Fleet(readings), AT[:70], DEFAULTS).size


def test_nodes_that_report_in_turns_for_a_while_are_not_frozen():
    readings = np.where((AT < 100) | (np.c_[:5] == AT % 5), ROOMS, NAN)
    assert not _freezes(Fleet(readings), AT, DEFAULTS).size


@pytest.mark.parametrize(("moving", "frozen"), [(1, False), (12, True)])
def test_where_repeats_are_common_a_freeze_must_far_outlast_the_long_ones(moving, frozen):
    lengths = ([2] * 3 + [8] + [1] * 4 * moving) * 5 + [40, 1]
    readings = np.repeat(ROOMS[:, : len(lengths)], lengths, axis=1)
    assert bool(_freezes(Fleet(readings), AT[: sum(lengths)], DEFAULTS).size) == frozen


def test_rests_are_regular_only_once_there_are_more_than_three():
    def last_is_a_rest(holds):
        return _are_rests(np.zeros(480), np.array(holds), AT, DEFAULTS)[-1]

    assert last_is_a_rest([(0, 20), (50, 70), (200, 400)])
    assert not last_is_a_rest([(0, 20), (50, 70), (100, 120), (200, 400)])


def test_even_a_very_long_log_may_end_at_most_200_rounds_apart():
    group = inspected(put(NAN, -250, into=np.tile(ROOMS[:2], 125)))
    assert [span[:3] for span in find_silent(group)] == [(0, 59_750, 60_000)]
