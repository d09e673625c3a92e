"""Which nodes are linked into a group, on sine waves of unrelated periods."""

import numpy as np
import pytest
from small_fleets import AT, NAN

from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.groups import (
    LANDMARKS,
    _components,
    _distances,
    _rejoined,
    learn_groups,
)
from truefuse.diagnosis.owner import Tolerance
from truefuse.diagnosis.statistics import spaced
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
A, B, C, D = (np.sin(pace * AT) for pace in (0.5, 1.3, 2.2, 0.3))
LIKE_A = (A + B) / 2**0.5
ROW = [A, A + 1, A + 2]
GROUPS = {
    "no rows in common": ([np.where(AT < 200, A, NAN), np.where(AT > 280, B + 99, NAN)], [0, 1]),
    "two pairs that only read alike": ([A, A, B, B], [0, 0, 1, 1]),
    "the same, if one pair is loose": ([A, A, B + 0.6 * C, B + 0.6 * D], [0, 0, 1, 1]),
    "a single node that reads alike": ([A, A, B], [0, 0, 0]),
    "one whose swing covers the others": ([A, A, A, 20 + 50 * B], [0, 0, 0, 1]),
    "two with only a level in common": ([A, 5 * B], [0, 1]),
    "two that also move together": ([A, 5 * A], [0, 0]),
    "far, but it moves with them and as far": ([*ROW, LIKE_A + 9], [0, 0, 0, 0]),
    "far, and it moves by itself": ([*ROW, B + 9], [0, 0, 0, 1]),
    "far, and it moves much further": ([*ROW, 4 * LIKE_A + 11], [0, 0, 0, 1]),
    "all far from each other": ([A, B + 100, C + 200], [0, 1, 2]),
    "with them early on": ([*ROW, np.where((AT > 9) & (AT < 60), A, B + 99)], [0, 0, 0, 0]),
}


@pytest.mark.parametrize(("readings", "wanted"), GROUPS.values(), ids=GROUPS)
def test_the_groups_of(readings, wanted):
    assert _components(np.array(readings), DEFAULTS).tolist() == wanted


@pytest.mark.parametrize("sign", [1, -1])
def test_a_node_that_is_often_at_zero_is_not_taken_for_dead(sign):
    readings = np.array([A + 200, A + 200, sign * 50 * B.clip(min=0)])
    assert learn_groups(Fleet(readings), DEFAULTS).tolist() == [0, 0, 1]


def test_a_tolerance_takes_a_node_into_the_nearest_group_that_fits():
    readings = A + np.c_[[0, 0, 0, 9, 9, 6]]
    groups = _rejoined(readings, np.array([0, 0, 0, 1, 1, 2]), Tolerance(1), DEFAULTS)
    assert groups.tolist() == [0, 0, 0, 1, 1, 1]


def test_nodes_with_no_rows_in_common_are_infinitely_far_apart():
    readings = np.array([[1, NAN], [NAN, 1]])
    assert np.isinf(_distances(readings, np.arange(2), np.eye(2, dtype=bool))).all()


def test_a_single_node_that_reads_alike_is_linked_though_it_is_no_landmark():
    readings = np.array([A, B] + [A] * 600)
    assert 1 not in spaced(len(readings), LANDMARKS)
    assert not _components(readings[:, :40], DEFAULTS).any()
