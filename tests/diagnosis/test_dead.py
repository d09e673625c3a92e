"""Which zeros the other nodes contradict."""

from dataclasses import replace

import numpy as np
import pytest
from diagnosis.profiles import plain_profile
from small_fleets import (
    AT,
    NAN,
    PANELS,
    ROOMS,
    inspected,
    put,
)

from truefuse.diagnosis.detectors.dead import _contradicted, find_dead

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def dead(readings, **profile):
    group = inspected(readings)
    group.profile = replace(group.profile, **profile)
    return [span[:3] for span in find_dead(group)]


def test_four_zeros_are_enough_even_with_gaps_between_them():
    assert dead(put(0, 100, 104)) == [(0, 100, 104)]
    assert dead(put([0, NAN, 0, NAN, 0, NAN, 0], 100, 107)) == [(0, 100, 107)]


@pytest.mark.parametrize(("every", "wanted"), [(2, [(0, 100, 300)]), (10, [])])
def test_a_single_peer_must_be_busy_for_much_of_the_time(every, wanted):
    readings = ROOMS[:2].copy()
    readings[:, 100:300] *= np.outer([0, 1], AT[:200] % every == 0)
    assert dead(readings, usual_rest=20) == wanted


def test_a_machine_that_never_wakes_is_dead_though_it_sank_slowly_at_dusk():
    assert dead(put(0.01 * (AT[264:] % 2), 264, into=PANELS)) == [(0, 264, 480)]


def contradicted(readings, formula=None, **profile):
    """Whether the first node is in the first round, and whether by enough others."""
    readings = np.array(readings, dtype=float)
    group = inspected(readings, predicted=formula and np.full(readings.shape, formula))
    group.profile = plain_profile(len(readings), rest=1, **profile)
    return [bool(flags[0, 0]) for flags in _contradicted(group, np.array([0]))]


def test_peers_that_hold_one_value_count_only_at_their_ceiling():
    readings = [[0] * 8, [50] * 8, [50] * 8]
    assert contradicted(readings) == [False, False]
    assert contradicted(readings, ceiling=50) == [True, True]


def test_scatter_explains_a_zero_only_in_a_node_that_has_read_something_else():
    assert contradicted([[0, 9], [50, 51], [50, 51]], scatter=20) == [False, False]
    assert contradicted([[0, NAN], [50, 51], [50, 51]], scatter=20) == [True, True]


@pytest.mark.parametrize("formula", [None, 100])
def test_a_small_reading_is_no_zero(formula):
    assert contradicted([[2], [100], [100]], formula) == [False, False]


def test_a_formula_alone_contradicts_nothing():
    assert contradicted([[0], [0]], formula=100) == [False, False]
