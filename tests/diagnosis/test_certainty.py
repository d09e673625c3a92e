"""Whose a difference is, and whether it is sure. The spans are given, as if by a detector."""

from dataclasses import replace
from types import SimpleNamespace as Stub

import numpy as np
import pytest
from diagnosis.profiles import plain_profile
from fleets import examine, thermometers
from small_fleets import (
    APART,
    AT,
    NAN,
    ROOMS,
    STILL,
    add,
    cases,
    every,
    inspected,
    noise,
    put,
)

from truefuse.diagnosis import certainty
from truefuse.diagnosis.certainty import attributed, graded
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.learnt.distances import Distances
from truefuse.diagnosis.owner import Owner
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
LATE, WHOLE = Span(0, 300, 480), Span(0, 0, 480, from_start=True)
RAMP = np.linspace(0, 1, 180)
WIDE = thermometers(5, len(AT), swing=40)
ALONE = ROOMS[:1]
STEP = add(10, 300)


def late(**more):
    return {"span": LATE._replace(**more)}


def grade(readings, span=LATE, beside=(), **more):
    group = inspected(readings, [span, *beside], **more)
    found = graded(group, span, Distances(group.baseline, group.fleet.angle, DEFAULTS))
    return found and ("sure" if found.sure else "suspect")


CHANGES = {
    "far less than a place explains": (add(-1.9, 300, into=APART), {}, None),
    "the same, beyond a tolerance": (
        add(-1.9, 300, into=APART),
        late(out_of_tolerance=True),
        "sure",
    ),
    "the same, of one of two": (add(-1.9, 300, into=APART), late(rival=1), "suspect"),
    "nearly what a place explains": (add(-3.5, 300, into=APART), {}, "suspect"),
    "more than a place explains": (add(-7, 300, into=APART), {}, "sure"),
    "more, but of one of two": (add(-7, 300, into=APART), late(rival=1), "suspect"),
    "more, but not beyond chance": (
        add(-7, 300, into=APART),
        late(sure=False, lasting=True),
        "suspect",
    ),
    "far more, and lasting": (add(-12, 300, into=APART), late(sure=False, lasting=True), "sure"),
    "far more, but not lasting": (add(-12, 300, into=APART), late(sure=False), "suspect"),
    "far, but less than the signal": (
        add(5, 300, into=WIDE),
        late(sure=False, lasting=True),
        "suspect",
    ),
    "slight, and not sure": (add(0.5, 300, into=WIDE), late(sure=False), None),
    "slight, but sure": (add(0.5, 300, into=WIDE), {}, "sure"),
    "a drift counts by its end": (add(-7.3 * RAMP, 300, into=APART), late(kind="drift"), "sure"),
    "a step by most of its rows": (add(-7.3 * RAMP, 300, into=APART), {}, "suspect"),
    "without a past": (add(10), late(start=0), "suspect"),
    "without a past, under a formula": (add(10), late(start=0) | {"predicted": ROOMS}, "sure"),
    "shorter than the hold": (STEP, {"owner": Owner(hold=200)}, None),
    "smooth, on a first day": (add(2 * RAMP, 300, into=STILL), every(60), "suspect"),
    "smooth, after a day": (add(2 * RAMP, 300, into=STILL), every(600), "sure"),
    "smooth, where the signal varies": (add(2 * RAMP, 300), every(60), "sure"),
    "smooth, under a formula": (
        add(2 * RAMP, 300, into=STILL),
        every(60) | {"predicted": 0 * STILL + 20},
        "sure",
    ),
    "sudden, on a first day": (add(1.5, 300, into=STILL), every(60), "sure"),
    "noise, where nodes are close": (add(noise(0.3)), late(start=0, noisy=True), "sure"),
    "noise, where they are not": (add(noise(0.5, 180), 300, into=APART), late(noisy=True), None),
    "gross, of a node far from the rest": (
        add(-40, 300, into=add(-10, into=APART)),
        {},
        "sure",
    ),
    "not gross, of such a node": (add(-15, 300, into=add(-10, into=APART)), {}, None),
    "gross, but not beyond chance": (
        add(-40, 300, into=add(-10, into=APART)),
        late(sure=False),
        "suspect",
    ),
}
FROM_THE_START = {
    "beside close nodes": (add(3), {}, "sure"),
    "beside nodes that stand apart": (add(-20, into=APART), {}, "suspect"),
    "not beyond chance": (add(3), {"span": WHOLE._replace(sure=False)}, "suspect"),
    "under a steady signal": (add(1, into=STILL), {}, "suspect"),
    "far, under a steady signal": (add(5, into=STILL), {}, "sure"),
    "noisy, under it": (add(noise(0.5), into=STILL), {"span": WHOLE._replace(noisy=True)}, "sure"),
}
A_NODE_ALONE = {
    "a gross jump": (add(40, 300, into=ALONE), {}, "sure"),
    "a gross fall": (add(-40, 300, into=ALONE), {}, "sure"),
    "a modest jump": (add(12, 300, into=ALONE), {}, None),
    "a gross jump on a first day": (add(40, 300, into=ALONE), every(60), "suspect"),
    "of an angle": (add(100, 300, into=ALONE), {"angle": True}, None),
    "in three rows": (add(40, 300, into=ALONE), late(stop=303), None),
    "after five rows": (add(40, 5, into=ALONE), late(start=5), None),
    "after as large a swing": (add(40, 300, into=add(35, 100, 110, into=ALONE)), {}, None),
    "of a step of the resolution": (put(23, 300, into=20.0 + (AT[None] % 40 == 0)), {}, None),
    "a short drift": (add(40 * RAMP, 300, into=ALONE), late(kind="drift"), "sure"),
    "a drift far longer than the past": (
        add(np.linspace(0, 40, 420), 60, into=ALONE),
        late(start=60, kind="drift"),
        None,
    ),
    "as long a jump": (add(40, 60, into=ALONE), late(start=60), "sure"),
}


@cases(CHANGES)
def test_a_change(readings, more, wanted):
    assert grade(readings, **more) == wanted


@cases(FROM_THE_START)
def test_a_difference_from_the_start(readings, more, wanted):
    assert grade(readings, **{"span": WHOLE} | more) == wanted


@cases(A_NODE_ALONE)
def test_a_node_alone(readings, more, wanted):
    assert grade(readings, **more) == wanted


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({}, "sure"),
        ({"node": 1}, "suspect"),
        ({"sure": False}, "suspect"),
        ({"lasting": False}, "suspect"),
    ],
)
def test_a_place_does_not_explain_a_node_that_has_also_moved(change, wanted):
    moved = LATE._replace(lasting=True)._replace(**change)
    assert grade(add(1, into=STILL), WHOLE, beside=[moved]) == wanted


def test_a_baseline_is_the_past_of_a_node_alone():
    given = examine(ALONE).baseline.parts[0]
    assert grade(ALONE + 40, LATE._replace(start=0), given=given) == "sure"
    drift = Span(0, 0, 480, "drift")
    assert grade(ALONE + AT / 12, drift, given=given) == "sure"


OTHER = Span(1, 300, 480)
OF_TWO = {
    "the one that moved": (STEP[:2], {}, [(0, 300, None)]),
    "once, if both were found": (STEP[:2], {"found": [LATE, OTHER]}, [(0, 300, None)]),
    "a later span by itself": (
        add(10, 100, 200, 1, STEP[:2]),
        {"found": [LATE, Span(1, 100, 200)]},
        [(0, 300, None), (1, 100, None)],
    ),
    "an earlier span by itself": (
        add(10, 100, 200, 1, STEP[:2]),
        {"found": [Span(1, 100, 200), LATE]},
        [(1, 100, None), (0, 300, None)],
    ),
    "neither, if both moved alike": (
        add(-8, 300, None, 1, STEP[:2]),
        {},
        [(1, 300, 0), (0, 300, 1)],
    ),
    "neither, if the move is a usual one": (add(0.6, 300)[:2], {}, [(1, 300, 0), (0, 300, 1)]),
    "a failure stays": (STEP[:2], {"found": [OTHER._replace(kind="stuck")]}, [(1, 300, None)]),
    "a formula is a third": (STEP[:2], {"predicted": ROOMS[:2]}, [(1, 300, None)]),
    "a third node": (STEP[:3], {}, [(1, 300, None)]),
    "a third that is wrong": (STEP[:3], {"spans": [Span(2, 0, 480)]}, [(0, 300, None)]),
    "a third that is absent": (put(NAN, 0, None, 2, STEP[:3]), {}, [(0, 300, None)]),
}


@cases(OF_TWO)
def test_which_of_two_is_wrong(readings, more, wanted):
    group = inspected(readings, **{name: more[name] for name in more.keys() - {"found"}})
    spans = attributed(group, more.get("found", [OTHER]))
    assert [(span.node, span.start, span.rival) for span in spans] == wanted


def test_two_findings_of_one_node_are_both_attributed():
    spans = [LATE, LATE._replace(start=310)]
    assert {span.start for span in attributed(inspected(STEP[:2]), spans)} == {300, 310}


def test_a_peer_that_clips_is_still_a_peer():
    first = np.c_[[True, False]] & (AT >= 0)
    group = Stub(fleet=Stub(predicted=None), usable=first, wrong=first, clipped=~first)
    assert certainty._only_peer(group, LATE) == 1


@pytest.mark.parametrize(("resolution", "high", "move"), [(0.1, 30, 10), (0, 1e8, 10)])
def test_a_node_that_never_moved_before_is_measured_in_its_least_step(resolution, high, move):
    group = inspected(1.0 * (AT[None] >= 300))
    group.profile = plain_profile(1, resolution=resolution, high=high, rest=-1)
    assert certainty._relative_move(group, group.fleet.readings, 0, LATE) == pytest.approx(move)


def test_a_node_that_is_far_from_its_nearest_is_sure_though_its_residuals_are_small():
    distances = Stub(nearest=[5], noise=0.1, in_one_place=[True])
    assert certainty._graded_from_start(inspected(STILL), WHOLE, Stub(size=0.1), distances).sure


def test_a_drift_counts_for_no_more_than_a_jump_of_its_size():
    assert grade(add(12, 400, into=ALONE), Span(0, 400, 480, "drift")) is None


def test_a_change_just_beyond_a_wide_allowance_is_not_sure_by_its_size():
    distances = Stub(allowance=lambda past: [5], usual=0.1, noise=0.01)
    span, seen = LATE._replace(sure=False, lasting=True), Stub(size=6, duration=np.inf)
    assert not certainty._graded_change(inspected(ROOMS), span, seen, distances).sure


@pytest.mark.parametrize(("onset", "start", "sudden"), [(9, 9, True), (5, 9, False), (0, 2, False)])
def test_a_change_is_sudden_against_the_four_rows_before_it(onset, start, sudden):
    group = Stub(settings=DEFAULTS, usable=[AT >= 0], comparison=None)
    group.residuals = lambda node, rounds, comparison: 1.0 * (rounds >= onset)
    assert certainty._is_sudden(group, LATE._replace(start=start), size=1) == sudden


def test_a_node_that_a_baseline_lacks_has_only_its_own_rows_as_its_past():
    given = replace(examine(ROOMS, **every(60)).baseline.parts[0], known=np.arange(5) > 0)
    group = inspected(ROOMS, given=given, **every(60))
    assert [certainty._past(group, LATE._replace(start=n))[1] for n in (5, 101)] == [0, 6000]


def test_a_gross_jump_exceeds_the_whole_range_that_a_node_had():
    group = inspected(put(42, 0))
    assert certainty._beyond(group, 0, AT, np.array([0, 10, 11, 21])) == 1
