"""Which group a node joins, and what is kept of its baseline."""

from dataclasses import replace
from types import SimpleNamespace as Stub

import numpy as np
import pytest
from small_fleets import (
    AT,
    ROOMS,
    inspected,
    noise,
)

from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.baseline import Baseline
from truefuse.diagnosis.learnt.membership import form_groups
from truefuse.diagnosis.owner import Owner
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
LEARNT = inspected(ROOMS).baseline
FREEZERS = -18 + np.sin(0.9 * AT) + noise(0.01, (5, 480))


def members(readings, baseline=None, groups=None, **more):
    found = form_groups(Fleet(readings, **more), baseline, Owner(groups=groups or {}), DEFAULTS)
    return [group.nodes.tolist() for group in found]


def test_the_owner_may_place_every_node():
    assert members(ROOMS[:3], groups={0: 0, 1: 1, 2: 0}) == [[0, 2], [1]]


def test_meters_of_very_different_sizes_are_one_group():
    increments = np.c_[[1, 1, 1, 100]] * (5 + noise(1, (4, 480)))
    assert members(increments) == [[0, 1, 2], [3]]
    assert members(increments, metered=True) == [[0, 1, 2, 3]]


def test_a_new_node_joins_the_known_group_that_it_is_like():
    baseline = Baseline(np.repeat([0, 1, -1], [5, 5, 1]), [LEARNT, LEARNT])
    readings = np.vstack([ROOMS, FREEZERS, FREEZERS[0]])
    assert members(readings, baseline) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9, 10]]


def test_a_baseline_gives_each_node_the_offset_of_its_own_group():
    baseline = Baseline(np.array([1, -1, 0]), [Stub(offset=[5]), Stub(offset=[7])])
    assert baseline.offset.tolist() == [7, 0, 5]


def test_choosing_a_node_without_a_past_does_not_give_it_one():
    baseline = Baseline(np.zeros(5, dtype=int), [replace(LEARNT, known=np.arange(5) > 0)])
    assert baseline.only_for([0, 1]).parts[0].known.tolist() == [False, True, False, False, False]
