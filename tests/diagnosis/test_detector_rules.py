"""The detectors, one rule at a time. Each is called by itself, on a fleet that shows the rule."""

import numpy as np
import pytest
from fleets import DAY, inverters, thermometers
from small_fleets import (
    ALL,
    AT,
    NAN,
    OTHERS,
    PANELS,
    ROOMS,
    STILL,
    add,
    cases,
    inspected,
    marked,
    put,
)

from truefuse.diagnosis.detectors.clocks import clock_errors
from truefuse.diagnosis.detectors.dead import find_dead
from truefuse.diagnosis.detectors.impossible import find_impossible
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.detectors.noisy import find_noisy
from truefuse.diagnosis.detectors.outages import find_outages
from truefuse.diagnosis.detectors.silent import find_silent
from truefuse.diagnosis.detectors.stuck import find_frozen, find_stuck
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.owner import NOTHING_KNOWN
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
STREAM = np.append(50 * AT[:200], 10_000 + AT[:280])  # the rounds that a stream's record has kept


def found(detector, readings, after=(), **more):
    return [span[:3] for span in detector(inspected(readings, after, **more))]


@pytest.mark.parametrize(
    ("first", "last", "nodes", "error"),
    [(50, 150, 3, 30), (50, 150, 2, 0), (25, 125, 3, 0), (20, 150, 3, 0)],
)
def test_a_clock_is_wrong_if_both_ends_are_far_off_alike(first, last, nodes, error):
    present = (np.c_[[first, 20, 20]] <= AT) & (np.c_[[last, 120, 120]] >= AT)
    errors = clock_errors(present[:nodes], AT * 1.0, DEFAULTS)
    assert errors.tolist() == [error, 0, 0][:nodes]


NIGHTS_LEFT_OUT = AT + 100.0 * (AT // 100)
DRY = 14, 14, 15, 15, 16, 30, 35, 40, 100  # rounds between showers
SHOWERS = ROOMS * np.hstack([np.arange(dry + 25) < 25 for dry in DRY])[: len(AT)]
OUTAGES = {
    "rows that are missing": (ROOMS, {"times": AT + 50.0 * (AT > 99)}, [("silent", 99, 150)]),
    "a few that are missing": (ROOMS, {"times": AT + 8.0 * (AT > 99)}, []),
    "nights that are left out": (ROOMS, {"times": NIGHTS_LEFT_OUT}, []),
    "rounds that a stream dropped": (ROOMS[:, 198:], {"kept": STREAM[198:]}, []),
    "empty rounds that a stream kept": (
        put(NAN, 100, 120, ALL),
        {"kept": STREAM},
        [("silent", 4950, 6000)],
    ),
    "too few rows": (put(NAN, 5, None, ALL), {}, []),
    "a node alone that freezes": (put(None, 100, 200)[:1], {}, []),
    "a log that hardly ever moves": (put(None, 5, None, ALL), {}, []),
    "nodes that report in turns": (np.where(np.c_[:5] == AT % 5, ROOMS, NAN)[:, :200], {}, []),
    "all at one ceiling": (put(30, 100, 200, ALL), {}, []),
    "all at one floor": (put(10, 100, 200, ALL), {}, []),
    "each at its own ceiling twice": (np.where(AT % 240 < 30, 30.0 + np.c_[:5], ROOMS), {}, []),
    "each at its own extreme once": (
        put(30.0 + np.c_[:5], 100, 200, ALL),
        {},
        [("stuck", 100, 199)],
    ),
    "zeros before the start": (put(0, 0, 100, ALL), {}, []),
    "irregular rests": (SHOWERS, {}, []),
    "one node moves on": (put(None, 100, 200, OTHERS, ROOMS + 50.0 * AT), {}, []),
    "one node sinks on": (put(None, 100, 200, OTHERS, ROOMS - 50.0 * AT), {}, []),
    "nights of a negative quantity": (-PANELS, {}, []),
    "a slow logger": (ROOMS[:, AT // 15 * 15], {}, []),
}


@cases(OUTAGES)
def test_outages(readings, more, wanted):
    outages, _ = find_outages(Fleet(readings, **more), False, DEFAULTS)
    assert [outage[:3] for outage in outages] == wanted


def test_a_freeze_that_ends_in_a_silence_is_over():
    fleet = Fleet(put(NAN, 400, None, ALL, put(None, 300, None, ALL)))
    outages, reporting = find_outages(fleet, False, DEFAULTS)
    assert [(o.kind, o.ongoing) for o in outages] == [("stuck", False), ("silent", True)]
    assert np.flatnonzero(reporting)[-1] == 300


@pytest.mark.parametrize(
    ("rows", "rounds", "wanted"), [(5, 100, [("silent", 4, 99, True)]), (5, 15, []), (100, 100, [])]
)
def test_a_fleet_with_a_baseline_is_silent_after_next_to_no_rows(rows, rounds, wanted):
    fleet = Fleet(put(NAN, rows, None, ALL)[:, :rounds])
    assert find_outages(fleet, True, DEFAULTS)[0] == wanted


def test_only_a_log_shows_by_its_empty_rows_that_readings_were_due():
    assert find_outages(Fleet(NAN * ROOMS), False, DEFAULTS)[1].all()
    assert not find_outages(Fleet(NAN * ROOMS), True, DEFAULTS)[1].any()
    assert not find_outages(Fleet(NAN * ROOMS, kept=AT), False, DEFAULTS)[1].any()


@pytest.mark.parametrize(
    ("rounds", "wanted"),
    [(np.r_[100:103], [(0, 100, 103)]), (np.r_[100:102], []), (np.r_[100:200:8], [])],
)
def test_impossible_inputs_count_when_they_are_several_and_dense(rounds, wanted):
    readings = np.where(marked(rounds), NAN, ROOMS)
    assert found(find_impossible, readings, impossible=marked(rounds)) == wanted


LONG = thermometers(3, 4000)
SILENCES = {
    "rows that were left out": (put(NAN, 100), {"excused": marked(AT[100:])}, []),
    "put in later": (put(NAN, 0, 100), {}, []),
    "codes from the start": (put(NAN, 0, 100), {"coded": marked(AT[:100])}, [(0, 0, 100)]),
    "a log that ends a little early": (put(NAN, 3985, into=LONG), {}, []),
    "a stream that does": (put(NAN, 3985, into=LONG), {"kept": np.r_[:4000]}, [(0, 3985, 4000)]),
    "codes for a little at the start": (
        put(NAN, 0, 15, into=LONG),
        {"coded": np.outer([1, 0, 0], np.r_[:4000] < 15) > 0},
        [],
    ),
    "no reading at all": (put(NAN, 0), {}, [(0, 0, 480)]),
    "not since the baseline": (
        put(NAN, 0, 100),
        {"given": inspected(ROOMS).baseline},
        [(0, 0, 100)],
    ),
    "as long a gap in the middle": (put(NAN, 100, 115, into=LONG), {}, [(0, 100, 115)]),
    "mostly at night": (put(NAN, 20, 50, into=PANELS), {}, []),
}


@cases(SILENCES)
def test_silences(readings, more, wanted):
    assert found(find_silent, readings, **more) == wanted


def test_a_group_that_is_all_silent_is_due_unless_it_sleeps():
    def due(readings):
        fleet, everything = Fleet(put(NAN, 400, None, ALL, readings)), np.ones(len(AT), dtype=bool)
        return Inspection(fleet, None, everything, NOTHING_KNOWN, DEFAULTS).due[400:].any()

    assert due(ROOMS) and not due(PANELS)


SHOWER = np.outer(np.arange(12) < 2, AT // 5 == 54) * (50 + AT % 7) + inverters(12, len(AT))
SINKING = ROOMS - np.interp(AT, [100, 300], [0, 1]) * marked(AT) * (ROOMS - 0.01 * STILL + 0.2)
ZEROS = {
    "by day": (put(0, 100, 110, into=PANELS), {}, [(0, 100, 110)]),
    "of an angle": (put(0, 100, 200), {"angle": True}, []),
    "in three rows": (put(0, 100, 103), {}, []),
    "at night and in two rows of the day": (put(0, 70, 96, into=PANELS), {}, []),
    "beside one busy node at night": (put(50 + AT[:10], 270, 280, into=PANELS), {}, []),
    "beside two busy nodes of twelve": (SHOWER, {}, []),
    "beside nodes that are stuck": (put(50, 265, 285, slice(2), PANELS), {}, []),
    "beside a faint light": (put(3 + AT[:10] / 10, 270, 280, slice(2), PANELS), {}, []),
    "a small share of a low level": (
        put(1, 270, 280, into=put(12 + AT[:10] / 10, 270, 280, OTHERS, PANELS)),
        {},
        [],
    ),
    "as the formula says": (
        put(50 + AT[:10], 270, 280, slice(3), PANELS),
        {"predicted": PANELS},
        [],
    ),
    "beside one busy node, for a whole night": (put(50 + AT[:22], 265, 287, into=PANELS), {}, []),
    "beside one busy node, for days": (put(0, 300, None, OTHERS, PANELS)[:2], {}, [(1, 300, 480)]),
    "beside one busy node, briefly": (put(0, 100, 106)[:2], {}, []),
    "of all, though the formula is busy": (put(0, 100, 110, ALL), {"predicted": ROOMS}, []),
    "beside one and a busy formula": (
        put(0, 100, 106)[:2],
        {"predicted": ROOMS[:2]},
        [(0, 100, 106)],
    ),
    "exactly, after sinking slowly": (
        np.where(np.abs(SINKING) < 0.6, 0, SINKING),
        {},
        [(0, 294, 480)],
    ),
    "after sinking slowly": (SINKING, {}, []),
    "after a jump, with noise": (put(0.01 * STILL[0, 300:] - 0.2, 300), {}, [(0, 300, 480)]),
}


@cases(ZEROS)
def test_zeros(readings, more, wanted):
    assert found(find_dead, readings, **more) == wanted


def test_a_reading_has_only_one_failure():
    impossible = [Span(0, 100, 200, "impossible input")]
    assert found(find_dead, put(0, 100, 200), after=impossible) == []
    assert found(find_stuck, put(None, 100, 200), after=impossible) == []
    assert found(find_frozen, put(None, 100, 200), after=impossible, frozen=marked(AT)) == []


CLIPPED = put(ROOMS[0].clip(max=23), 0)
HOLDS = {
    "briefly, while the others move": (put(None, 94, 102), {}, [(0, 94, 102)]),
    "briefly, beside one other": (put(None, 94, 102)[:2], {}, []),
    "for long, beside one other": (put(None, 94, 130)[:2], {}, [(0, 94, 130)]),
    "briefly, beside a formula": (put(None, 94, 102)[:1], {"predicted": ROOMS[:1]}, [(0, 94, 102)]),
    "briefly, and so do most": (put(None, 94, 102, slice(5), thermometers(7, len(AT))), {}, []),
    "for long, and so do all": (put(None, 94, 130, ALL), {}, []),
    "as the formula moves, and so do all": (put(None, 94, 102, ALL), {"predicted": ROOMS}, []),
    "at zero": (put(0, 100, 200), {}, []),
    "at a ceiling, with the others near it": (CLIPPED, {}, []),
    "at a floor, with the others near it": (-CLIPPED, {}, []),
    "at a ceiling, as the others fall": (put(23, 108, 140, into=CLIPPED), {}, [(0, 98, 140)]),
    "at a floor, as the others rise": (-put(23, 108, 140, into=CLIPPED), {}, [(0, 98, 140)]),
    "for five rows": (put(None, 94, 99), {}, []),
    "as a slow node does": (put(ROOMS[0, AT // 8 * 8], 0), {}, []),
    "by a whole record, whose formula holds too": (
        put(None, 94, 102),
        {"predicted": put(None, 94, 102)},
        [(0, 94, 102)],
    ),
    "as the node's formula moves, and the others hardly": (
        put(None, 94, 102, into=STILL),
        {"predicted": put(ROOMS[0], 0, into=STILL)},
        [(0, 94, 102)],
    ),
    "alone": (put(None, 100, 130)[:1], {}, [(0, 100, 130)]),
    "alone, with few steps": (put(None, 100, 130, into=(AT % 9.0 + 20)[None]), {}, []),
    "alone, briefly at zero": (put(0, 100, 150)[:1], {}, []),
    "alone, long at zero": (put(0, 100, 200)[:1], {}, [(0, 100, 200)]),
    "alone, at zero for three nights": (put(0, 72, 200, into=PANELS)[:1], {}, []),
    "by a node that often repeats": (put(None, 100, 130, into=STILL[:, AT // 2 * 2]), {}, []),
}


@cases(HOLDS)
def test_one_value_is_held(readings, more, wanted):
    assert found(find_stuck, readings, **more) == wanted


def test_failed_peers_do_not_show_that_a_node_should_move():
    failed = [Span(node, 0, len(AT), "impossible input") for node in range(1, 5)]
    assert found(find_stuck, put(None, 94, 130), after=failed) == []


@pytest.mark.parametrize(
    ("readings", "rounds", "wanted"),
    [
        (put(None, 100, 120), AT[100:110], [(0, 100, 110)]),
        (put(None, 100, 120), AT[100:120:2], []),
        (ROOMS, AT[100:110], []),
        (put(NAN, 104, 106, into=put(None, 100, 120)), AT[100:110], [(0, 100, 110)]),
    ],
)
def test_a_frozen_device_needs_an_unbroken_run_of_one_value(readings, rounds, wanted):
    assert found(find_frozen, readings, frozen=marked(rounds)) == wanted


def test_what_has_no_vote_in_the_next_detector():
    group = inspected(ROOMS)
    spans = [
        Span(0, 0, 9, "silent"),
        Span(1, 0, 9),
        Span(2, 0, 9, sure=False),
        Span(3, 0, 9, sure=False, lasting=True),
        Span(4, 0, 9, sure=False, lasting=True, rival=0),
    ]
    group.take(spans)
    assert not group.failed.any()
    assert group.wrong[:, 0].tolist() == [False, True, False, True, False]
    assert np.isnan(group.sampled.deviations[:, 0]).tolist() == group.wrong[:, 0].tolist()


def test_an_impossible_input_and_the_repeats_of_a_slow_node_are_not_compared():
    assert not inspected(ROOMS, impossible=marked([7])).usable[0, 7]
    slow = ROOMS[:, AT // 3 * 3]
    assert inspected(np.vstack([slow[0], ROOMS[1:]])).usable[0].mean() == pytest.approx(1 / 3)
    assert inspected(slow).usable.all()
    assert inspected(np.vstack([slow[0].round(), ROOMS[1:]])).usable[0].mean() > 0.7


@pytest.mark.parametrize("sign", [1, -1])
def test_a_reading_at_a_limit_is_compared_only_while_the_others_are_well_within(sign):
    readings = sign * put(23, 36, 38, into=np.vstack([ROOMS[0].clip(max=23), ROOMS[1:]]))
    group = inspected(readings)
    assert group.usable[0, [12, 36]].tolist() == [False, True]
    assert not group.clipped.any()


def test_while_most_nodes_clip_only_a_reading_below_theirs_counts():
    group = inspected(add(-2, 9, 12, 1, put(ROOMS[2:].clip(max=23), 0, None, slice(2, 5))))
    assert group.clipped[:, 11].tolist() == [False, False, True, True, True]
    above, below, clipped = group.comparison.scores[:3, 11]
    assert above == 0 and below < -3 and np.isnan(clipped)


def test_a_failed_reading_is_not_compared():
    assert not inspected(ROOMS, [Span(0, 0, 9, "stuck")]).usable[0, :9].any()


def test_a_log_in_which_nodes_report_in_turns_is_sampled_in_more_rounds():
    readings = np.where(np.r_[:5000] % 2 == np.c_[[0, 0, 1, 1]], thermometers(4, 5000), NAN)
    assert len(inspected(readings).sample) == 2 * DEFAULTS.sampled_rounds


def test_under_a_formula_a_fleet_is_at_rest_if_it_or_all_its_readings_say_so():
    assert not inspected(put(0, DAY, 2 * DAY, ALL, PANELS), predicted=PANELS).active[DAY + 12]
    assert not inspected(put(50, 30, 31, into=PANELS), predicted=PANELS).active[30]


def test_noise_is_found_after_a_stuck_start():
    rng = np.random.default_rng(3)
    readings = 20 + np.sin(np.arange(480) / 20) + 0.05 * rng.normal(size=(6, 480))
    readings[0] += rng.normal(size=480)
    readings[0, :300] = 50
    assert [span[0] for span in found(find_noisy, readings, [Span(0, 0, 300, "stuck")])] == [0]
