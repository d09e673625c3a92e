"""Whether one run of equal readings is stuck, beside peers that move in straight lines."""

from dataclasses import replace

import numpy as np
import pytest
from diagnosis.profiles import plain_profile
from small_fleets import AT, ROOMS, inspected, marked, put

from truefuse.diagnosis.detectors.stuck import _are_stuck, find_frozen, find_stuck

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# The first and last reading of a peer, while the node holds 20.
FALLS, RISES, HOLDS, HIGH, SINKS = (20, 10), (20, 30), (20, 20), (25, 25), (25, 24)
LONG, CEILING, FLOOR = {"rows": 48}, {"ceiling": 20}, {"floor": 20}
NEVER_REPEATS = LONG | {"repeats": 0}
STUCK = {
    "for longer than ever, beside one peer": ([FALLS], LONG),
    "at a ceiling that half hold, for longer than ever": ([FALLS, HOLDS] * 2, CEILING | LONG),
    "at a floor, where still peers do not count": ([RISES, (40, 40)] * 2, FLOOR),
    "at a ceiling, as the formula falls": ([SINKS] * 2, CEILING | {"formula": FALLS}),
    "at a ceiling, as peers fall and the formula holds": ([FALLS], CEILING | {"formula": HOLDS}),
    "as the formula and a few peers move": ([SINKS, HIGH, HIGH], {"formula": FALLS}),
    "without its noise, as the formula moves a little": (
        [],
        NEVER_REPEATS | {"formula": (20, 20.2)},
    ),
    "without its noise, as a peer moves": ([SINKS], NEVER_REPEATS | {"formula": (20, 20.02)}),
    "far longer than ever, though it often repeats": ([(20, 20.2)] * 2, {"rows": 240}),
}
SOUND = {
    "long, as it often repeats": ([(20, 20.2)] * 2, {"rows": 200}),
    "far longer than ever, but with no peer": ([], {"rows": 240}),
    "no longer than before, beside one peer": ([FALLS], {}),
    "at a ceiling that half hold": ([FALLS, HOLDS] * 2, CEILING),
    "as the formula and most peers hold": ([FALLS, HIGH, HIGH], {"formula": HOLDS}),
    "as only the formula moves": ([HIGH] * 2, LONG | {"formula": FALLS}),
    "as peers move by two steps": ([(20, 20.02)] * 2, NEVER_REPEATS),
    "with less noise than a step": ([(20, 20.044)] * 2, NEVER_REPEATS | {"scatter": 0.005}),
    "at a ceiling that peers were always below": ([(15, 14)] * 2, CEILING),
    "at a ceiling that peers come down to": ([(25, 19)] * 2, CEILING),
    "at a ceiling that peers leave only at the end": ([(20, 17)] * 2, CEILING | LONG),
    "at a ceiling that peers leave for three rows": ([(20, 16)] * 2, CEILING | {"rows": 8}),
}


def is_stuck(peers, rows=24, formula=None, **profile):
    readings = np.array([np.linspace(*ends, rows) for ends in (HOLDS, *peers)])
    predicted = formula and np.tile(np.linspace(*formula, rows), (len(readings), 1))
    group = inspected(readings, predicted=predicted)
    group.profile = plain_profile(len(readings), **profile)
    return _are_stuck(group, *np.c_[[0, 0, rows, rows]])[0]


@pytest.mark.parametrize("case", STUCK | SOUND)
def test_a_run_of_one_value(case):
    peers, more = (STUCK | SOUND)[case]
    assert is_stuck(peers, **more) == (case in STUCK)


def test_zero_is_a_value_like_any_other_where_readings_cross_it():
    spans = find_stuck(inspected(put(0, 100, 200, into=ROOMS - 20)))
    assert [span[:3] for span in spans] == [(0, 100, 200)]


@pytest.mark.parametrize(("usual_rest", "stuck"), [(5, True), (20, False)])
def test_a_node_alone_is_stuck_at_zero_only_after_many_times_its_usual_rest(usual_rest, stuck):
    group = inspected(put(0, 100, 200)[:1])
    group.profile = replace(group.profile, usual_rest=usual_rest)
    assert bool(list(find_stuck(group))) == stuck


def test_a_freeze_begins_when_the_whole_device_repeats():
    spans = find_frozen(inspected(put(None, 100, 120), frozen=marked(AT[105:115])))
    assert [span[:3] for span in spans] == [(0, 105, 115)]
