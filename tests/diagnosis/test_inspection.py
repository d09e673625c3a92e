"""Which nodes are known, and in which rounds a group is at work."""

from dataclasses import replace

import numpy as np
import pytest
from diagnosis.profiles import plain_profile
from small_fleets import (
    AT,
    ROOMS,
    inspected,
    marked,
)

from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.owner import Owner, Renewal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
GIVEN = inspected(ROOMS).baseline


@pytest.mark.parametrize(
    ("known", "last_note", "renewed"), [(True, 7, False), (True, 3, True), (False, 7, True)]
)
def test_a_node_is_learnt_afresh_until_its_note_is_in_the_baseline(known, last_note, renewed):
    given = replace(GIVEN, known=np.full(5, known), renewed=np.full(5, last_note))
    group = inspected(ROOMS, given=given, owner=Owner(renewals={0: Renewal(0, made=7)}))
    assert (group.renewed[0], group.installed[0]) == (renewed, not renewed)


def one_round(readings, failed=0, formula=None, **profile):
    """A group whose first few readings have `failed`."""
    readings = np.c_[readings] * 1.0
    predicted = None if formula is None else np.c_[formula] * 1.0
    group = inspected(readings, predicted=predicted)
    group.failed[:failed], group.profile = True, plain_profile(len(readings), rest=1, **profile)
    return group


def test_a_failed_reading_at_the_ceiling_is_not_clipped():
    assert not one_round([50, 50, 20], failed=2, ceiling=50).clipped.any()


def test_a_failed_reading_does_not_show_that_a_group_is_at_work():
    assert one_round([50, 0, 0], formula=[50, 0, 0]).active[0]
    assert not one_round([50, 0], failed=1, formula=[0, 50]).active[0]
    assert not one_round([0, 0, 0, 9], failed=1, formula=[50, 0, 0, 0]).active[0]


def test_readings_are_due_where_all_have_failed_but_not_where_sound_ones_rest():
    assert one_round([0, 0], failed=2).due[0]
    assert not one_round([0, 0]).due[0]


def test_a_node_with_a_formula_is_not_alone():
    assert Fleet(ROOMS[:1]).alone and not Fleet(ROOMS[:1], ROOMS[:1]).alone


def test_a_stream_is_sampled_only_in_eligible_rounds():
    stream = Fleet(ROOMS, kept=np.append(5 * AT[:400], 2000 + AT[:80]))
    assert stream.sample(AT < 100, 480).tolist() == AT[:100].tolist()


def test_leaving_a_reading_out_makes_no_other_impossible():
    assert not Fleet(ROOMS, impossible=marked([7])).without(marked([7])).impossible.any()


def test_the_profile_of_a_baseline_stands():
    assert inspected(2 * ROOMS, given=GIVEN).profile is GIVEN.profile
