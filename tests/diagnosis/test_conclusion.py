"""From spans to episodes, flags and verdicts. The spans are given, as if by a detector."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from fleets import examine
from small_fleets import (
    ALL,
    APART,
    AT,
    NAN,
    OTHERS,
    PANELS,
    ROOMS,
    STILL,
    add,
    cases,
    every,
    inspected,
    marked,
    noise,
    put,
)

from truefuse.diagnosis.conclusion import _expected, _final_spans, _measures, _reasons_for_unknown
from truefuse.diagnosis.detectors.tolerance import beyond_tolerance, find_out_of_tolerance, held_to
from truefuse.diagnosis.episodes import episodes_of, shortfall
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.owner import (
    NOTHING_KNOWN,
    WHOLE_FLEET,
    Limits,
    Owner,
    Pause,
    Renewal,
    Tolerance,
)
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.diagnosis.whole import FAILURE_DETECTORS, diagnose

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
BASELINE = examine(ROOMS).baseline
WHOLE = Span(0, 0, 480, from_start=True)
WITHIN_ONE = Owner(Tolerance(1))


def episodes(readings, spans, **more):
    """Against the sound fleet's readings."""
    return episodes_of(inspected(readings, spans, **more), spans, ROOMS)


def span(start, stop, *rest, **more):
    return {"spans": [Span(0, start, stop, *rest, **more)]}


ROWS = {
    "three rows are no episode": (ROOMS, span(100, 103), []),
    "but they are a failure": (ROOMS, span(100, 103, "stuck"), [(100, 103, False)]),
    "the edge of a surer one": (
        ROOMS,
        {"spans": [Span(0, 100, 200), Span(0, 100, 210, sure=False)]},
        [(100, 200, False)],
    ),
    "a sure edge": (
        ROOMS,
        {"spans": [Span(0, 100, 200), Span(0, 100, 210)]},
        [(100, 200, False), (200, 210, False)],
    ),
    "ends just before the log": (ROOMS, span(100, 475), [(100, 475, True)]),
    "the same, if it is lasting": (ROOMS, span(100, 475, lasting=True), [(100, 480, True)]),
    "the same, if it is a failure": (ROOMS, span(100, 475, "stuck"), [(100, 475, False)]),
    "lasting, but over": (ROOMS, span(100, 465, lasting=True), [(100, 465, False)]),
    "a silence begins by day": (
        put(NAN, 30, 110, into=PANELS),
        span(30, 110, "silent"),
        [(48, 110, False)],
    ),
    "stuck by night alone": (
        put(50, 30, 40, into=PANELS),
        span(30, 40, "stuck"),
        [(30, 40, False)],
    ),
    "rows with impossible inputs": (
        put(NAN, 100, 110),
        span(100, 110, "impossible input") | {"impossible": marked(AT[100:110])},
        [(100, 110, False)],
    ),
}


@cases(ROWS)
def test_the_rows_of_an_episode(readings, more, wanted):
    found = episodes(readings, **more)
    assert [(e.rounds[0], e.rounds[-1] + 1, e.ongoing) for e in found] == wanted


def test_only_the_end_of_a_lasting_episode_is_vague():
    def ongoing(start, **more):
        few = replace(DEFAULTS, blocks=8)
        return episodes(ROOMS, [Span(0, start, 465, **more)], settings=few)[0].ongoing

    assert ongoing(100, lasting=True)
    assert not ongoing(100) and not ongoing(400, lasting=True)


def test_of_very_many_episodes_the_shortest_are_not_described():
    spans = [Span(0, 0, 90), Span(0, 100, 190), Span(0, 200, 210), Span(0, 300, 310, "stuck")]
    found = episodes(add(3), spans, settings=replace(DEFAULTS, most_episodes=1))
    assert [e.fault.kind for e in found] == ["offset", "offset", "stuck", "noisy"]


@pytest.mark.parametrize(
    ("unusual", "kind"), [(AT[100:130], "impossible input"), (AT[125:200], "offset")]
)
def test_wrong_readings_that_come_with_unusual_inputs(unusual, kind):
    (found,) = episodes(add(3, 100, 130), [Span(0, 100, 200)], unusual=marked(unusual))
    assert found.fault.kind == kind


def test_severity_grows_with_the_error_but_not_without_end():
    sizes = 3, 15, 1e3, 1e9
    small, large, *absurd = (episodes(add(x, 400), [Span(0, 400, 480)])[0].severity for x in sizes)
    assert large == pytest.approx(5 * small) and absurd[0] == absurd[1]
    steady = episodes_of(inspected(add(1, 400, into=STILL)), [Span(0, 400, 480)], STILL)
    assert 5 < steady[0].severity / 80 <= DEFAULTS.largest
    assert episodes(put(NAN, 400), [Span(0, 400, 480, "silent")])[0].severity == 80 * DEFAULTS.off


def test_what_has_no_loss_and_no_shortfall():
    def lost(kind="", readings=ROOMS - 3, **more):
        return episodes(readings, [Span(0, 400, 480, kind)], **more)[0].lost

    assert lost() == pytest.approx(240)
    assert np.isnan([lost(angle=True), lost("silent"), lost("impossible input")]).all()
    assert np.isnan(episodes_of(inspected(ROOMS), [Span(0, 0, 9, "drift")], NAN * ROOMS)[0].lost)
    expected = np.where(AT > 9, 1.25 * ROOMS[0], NAN)
    assert shortfall(inspected(ROOMS), 0, expected, AT > 0) == pytest.approx(0.2)
    assert np.isnan(shortfall(inspected(ROOMS, angle=True), 0, expected, AT > 0))
    assert np.isnan(shortfall(inspected(ROOMS), 0, expected - 25, AT > 0))


def concluded(readings, *spans, baseline=None, divided=False, owner=NOTHING_KNOWN, **more):
    detectors = [*FAILURE_DETECTORS, lambda group: spans]
    return diagnose(Fleet(readings, **more), baseline, divided, DEFAULTS, detectors, owner)


LATE = Span(0, 300, 480, lasting=True)
FAR = add(3, into=add(5, 300))


@pytest.mark.parametrize(
    ("spans", "kept"),
    [
        ([WHOLE, LATE], [(0, True)]),
        ([WHOLE, WHOLE._replace(sure=False)], [(0, True)]),
        ([WHOLE._replace(sure=False), LATE._replace(out_of_tolerance=True)], [(300, True)]),
        ([WHOLE._replace(sure=False), LATE._replace(sure=False)], [(0, False)]),
        ([WHOLE._replace(sure=False), Span(0, 300, 480, "stuck")], [(0, False), (300, True)]),
    ],
)
def test_a_node_that_was_never_sound_has_one_finding_unless_another_is_surer(spans, kept):
    found = concluded(FAR, *spans)
    assert sorted((e.rounds[0], e.sure) for e in found.episodes) == kept


def test_without_a_majority_only_brief_episodes_are_kept():
    found = concluded(FAR, WHOLE, LATE, Span(1, 0, 9, out_of_tolerance=True), divided=True)
    assert [e.node for e in found.episodes] == [1]
    assert found.verdicts[0][:2] == ("unknown", "no majority")


def test_a_node_that_was_never_sound_is_expected_to_read_as_the_others_and_is_not_learnt():
    for more in {}, {"predicted": ROOMS}:
        found = concluded(add(3), WHOLE, **more)
        assert np.median(found.expected[0] - ROOMS[0]) == pytest.approx(0, abs=0.2)
        assert found.baseline.parts[0].known.tolist() == [False] + [True] * 4
        assert found.verdicts[0].offset == pytest.approx(3, abs=0.3)


def test_what_a_suspect_would_have_read_while_it_failed():
    readings = put(0, 400, into=add(-4, into=APART))
    found = concluded(readings, WHOLE._replace(sure=False))
    assert np.median(found.expected[0, 400:] - APART[0, 400:]) == pytest.approx(-4, abs=0.5)


def test_at_rest_a_sound_reading_is_its_own_expectation_and_a_failed_one_has_the_others():
    readings = put(50, 60, 100, into=PANELS + 0.01 * np.c_[:5] * (AT % 2))
    found = concluded(readings)
    assert found.expected[:, 81] == pytest.approx([0.025, 0.01, 0.02, 0.03, 0.04])


def test_which_readings_are_flagged_and_which_surely_wrong():
    def flags(readings, *spans, at=100, **more):
        found = concluded(readings, *spans, **more)
        return bool(found.flagged[0, at]), bool(found.wrong[0, at])

    assert flags(add(5, 100, 101)) == (True, True)
    assert flags(add(0.9, 100, 101)) == (True, False)
    assert flags(add(5, 100, 101), owner=Owner(Tolerance(6))) == (False, False)
    assert flags(ROOMS, owner=Owner(Tolerance(6))) == (False, False)
    assert flags(add(9, 100, 101, into=APART)) == (True, False)
    assert flags(put(NAN, 100, 101, slice(2, 5), add(5, 100, 101))) == (True, False)
    assert flags(put(NAN, 90, 150)) == (False, False)
    assert flags(put(50, 60, 100, into=PANELS), at=81) == (True, True)
    assert flags(add(0.3, 90, 150), Span(0, 90, 150, sure=False)) == (True, False)
    assert flags(add(0.3, 90, 150), Span(0, 90, 150)) == (True, True)
    assert flags(add(5, 100, 101, into=FAR), LATE._replace(sure=False, rival=1)) == (True, False)
    assert flags(put(None, 90, 150)[:1]) == (True, False)


def test_rows_with_impossible_inputs_are_not_in_the_shortfall():
    found = concluded(add(-10, 100, 102), impossible=marked([100, 101]))
    assert found.verdicts[0].shortfall == pytest.approx(
        concluded(ROOMS).verdicts[0].shortfall, abs=5e-4
    )


def test_a_calibration_is_measured_anew_against_a_baseline_and_outside_episodes():
    found = concluded(add(0.5, into=add(5, 200)), LATE._replace(start=200), baseline=BASELINE)
    first, before = found.verdicts[0], concluded(ROOMS).verdicts[0]
    assert first.offset + 20 * first.gain == pytest.approx(
        before.offset + 20 * before.gain + 0.5, abs=0.1
    )
    assert first.usual_residual == pytest.approx(0.5, abs=0.1)


def test_no_calibration_for_a_node_alone_or_without_readings_and_no_baseline_from_few_rows():
    assert np.isnan(concluded(ROOMS[:1]).verdicts[0].gain)
    assert np.isnan(concluded(put(NAN, 0)).verdicts[0].gain)
    assert concluded(ROOMS[:, :8]).baseline is None
    assert concluded(ROOMS[:, :8], baseline=BASELINE).baseline
    assert concluded(ROOMS[[0, 0, 0]]).verdicts[0].score == pytest.approx(0, abs=1e-3)


def test_nodes_without_peers_of_their_own_name_some_others():
    peers = concluded(put(NAN, 5)).peers
    assert peers[0] == [1, 2, 3, 4] and 0 not in peers[1]


@pytest.mark.parametrize(
    ("readings", "more", "reason"),
    [
        (add(9)[:2], {}, "no majority"),
        (add(1)[:2], {}, ""),
        (add(0.3, into=STILL)[:2], {}, ""),
        (add(9)[:2], {"predicted": ROOMS[:2]}, ""),
        (add(9)[:2], {"baseline": examine(add(9)[:2]).baseline}, ""),
        (ROOMS[:3] + 9 * np.c_[:3], {}, ""),
    ],
)
def test_two_that_always_differed_widely_have_no_majority(readings, more, reason):
    one_group = Owner(groups=dict.fromkeys(range(len(readings)), 0))
    assert concluded(readings, owner=one_group, **more).verdicts[0].reason == reason


@pytest.mark.parametrize(
    ("start", "seconds", "learnt"),
    [(400, 3600, True), (450, 7200, False), (400, 60, False), (200, 60, True)],
)
def test_a_renewal_is_learnt_once_enough_of_it_was_seen(start, seconds, learnt):
    owner = Owner(renewals={0: Renewal(start * seconds, made=7)})
    found = concluded(ROOMS, baseline=BASELINE, owner=owner, **every(seconds))
    assert (found.baseline.parts[0].renewed[0] == 7) == learnt


def test_a_renewed_node_is_not_wrong_from_the_start():
    assert not concluded(add(3), WHOLE, owner=Owner(renewals={0: Renewal(0, 7)})).episodes


def test_a_detector_that_compares_needs_ten_rows_or_four_and_a_baseline():
    def is_run(rows, **more):
        return bool(concluded(ROOMS[:, :rows], Span(0, 0, rows, "stuck"), **more).episodes)

    assert is_run(10) and is_run(5, baseline=BASELINE)
    assert not is_run(9) and not is_run(3, baseline=BASELINE)


@pytest.mark.parametrize(
    ("pauses", "outages"),
    [
        ([(WHOLE_FLEET, 95, 205), (WHOLE_FLEET, 400, 410)], 0),
        ([(0, 95, 205)], 1),
        ([(WHOLE_FLEET, 150, 400)], 1),
        ([(WHOLE_FLEET, 0, 150)], 1),
    ],
)
def test_an_outage_is_planned_only_if_the_whole_fleets_maintenance_covers_it(pauses, outages):
    owner = Owner(pauses=tuple(Pause(*pause) for pause in pauses))
    assert len(concluded(put(NAN, 100, 200, ALL), owner=owner).outages) == outages


def test_readings_out_of_range_are_flagged_and_not_compared():
    found = diagnose(Fleet(add(30, 100, 150)), owner=Owner(limits=Limits(0, 30)))
    assert [e.fault.kind for e in found.episodes] == ["out of range"]
    assert (found.flagged[0, 120], found.unlisted) == (True, 0)


def test_a_pause_ends_a_breach_of_the_lower_limit():
    owner = Owner(limits=Limits(low=0), pauses=(Pause(WHOLE_FLEET, 400, 480),))
    found = diagnose(Fleet(add(-30, 100)), owner=owner)
    assert [(e.rounds[0], e.rounds[-1], e.ongoing) for e in found.episodes] == [(100, 399, False)]
    assert found.verdicts[0][:2] == ("faulty", "breached")


def test_episodes_beyond_the_most_that_are_listed_are_counted():
    found = diagnose(Fleet(put(0, 100, 150, slice(2))), settings=replace(DEFAULTS, most_episodes=1))
    assert (len(found.episodes), found.unlisted) == (1, 1)


def test_a_silence_counts_among_the_rows_of_which_a_share_is_given():
    assert concluded(put(NAN, 360)).verdicts[0].share == 0.25


def test_a_score_is_relative_to_the_typical_node():
    assert np.median([verdict.score for verdict in concluded(ROOMS).verdicts]) == 1


def test_a_pause_and_a_renewal_too_short_to_learn_leave_rows_out():
    owner = Owner(pauses=(Pause(0, 100, 199),), renewals={1: Renewal(475, 7)})
    verdicts = concluded(ROOMS, owner=owner).verdicts
    assert [(v.rows, v.reason) for v in verdicts[:3]] == [(380, ""), (0, "few rows"), (480, "")]


def test_the_owners_notes_within_one_group():
    owner = Owner(
        renewals={1: Renewal(0, 0), 5: Renewal(1, 1)}, harmless={(1, "dead"), (5, "stuck")}
    )
    own = owner.of(np.array([3, 5]))
    assert (own.renewals, own.harmless) == ({1: Renewal(1, 1)}, {(1, "stuck")})


def beyond(readings, owner=WITHIN_ONE, **more):
    found = find_out_of_tolerance(inspected(readings, owner=owner, **more))
    return [(s.node, s.start, s.stop, s.from_start) for s in found]


EXACT = np.tile(20.0 + AT % 7, (5, 1))
TOLERANCES = {
    "from the start": (add(-2), {}, [(0, 0, 480, True)]),
    "since the baseline": (add(2), {"given": BASELINE.parts[0]}, [(0, 0, 480, False)]),
    "for a few rows": (add(9, 100, 120), {}, []),
    "for most of a short log": (add(9, 10)[:, :30], {}, [(0, 10, 30, False)]),
    "for three rows of a very short one": (add(9, 3)[:, :6], {}, []),
    "twice": (add(3, 300, into=add(3, 100, 200)), {}, [(0, 100, 200, False), (0, 300, 480, False)]),
    "of two, each from the other": (add(1.6)[:2], {}, [(0, 0, 480, True), (1, 0, 480, True)]),
    "under a formula": (add(2), {"predicted": ROOMS}, [(0, 0, 480, True)]),
    "by less than the resolution": (add(1.05, into=EXACT), {}, []),
    "alone": (ROOMS[:1], {}, []),
    "of two under a formula": (add(1.6)[:2], {"predicted": ROOMS[2:4]}, [(0, 0, 480, True)]),
    "by less than the noise": (put(ROOMS[1:].mean(axis=0) + 1 + noise(0.3), 0), {}, []),
    "as in the baseline": (add(2), {"given": inspected(add(2)).baseline}, []),
}


@cases(TOLERANCES)
def test_beyond_a_tolerance(readings, more, wanted):
    assert beyond(readings, **more) == wanted


def test_a_tolerance_of_an_angle_lies_around_an_angle():
    around = held_to(inspected((ROOMS - 20) % 360, angle=True), 0)
    assert 0 <= around.min() < around.max() < 360
    assert held_to(inspected(ROOMS - 20), 0).min() < 0


OUT = Span(0, 100, 400, lasting=True, out_of_tolerance=True)


@pytest.mark.parametrize(
    ("error", "spans", "kept"),
    [
        (3, [OUT, Span(0, 100, 400, "drift", lasting=True)], [("drift", True)]),
        (3, [OUT, Span(0, 300, 400, "drift", lasting=True)], [("", True)]),
        (3, [OUT, Span(0, 100, 390)], [("", True)]),
        (3, [OUT, Span(0, 100, 390, noisy=True)], [("", True)]),
        (3, [OUT, Span(0, 100, 120)], [("", True), ("", True)]),
        (3, [OUT, Span(0, 420, 440), Span(0, 20, 40)], [("", True), ("", False), ("", False)]),
        (3, [WHOLE, LATE], []),
        (3, [LATE._replace(noisy=True)], [("", True)]),
        (3, [Span(0, 100, 120, "stuck")], [("stuck", False)]),
        (0.9, [Span(0, 100, 200)], []),
        (0.5, [LATE._replace(noisy=True)], []),
    ],
)
def test_what_is_kept_under_a_tolerance(error, spans, kept):
    readings = put(ROOMS[1:].mean(axis=0) + error + ROOMS[0] - ROOMS.mean(axis=0), 0)
    found = beyond_tolerance(inspected(readings, owner=WITHIN_ONE), spans)
    assert [(s.kind, s.out_of_tolerance) for s in found] == kept


def test_a_suspect_that_always_differed_is_left_out_of_the_baseline():
    found = concluded(add(-4, into=APART), WHOLE._replace(sure=False), Span(1, 100, 110, "stuck"))
    assert found.baseline.parts[0].known.tolist() == [False] + [True] * 4


def test_a_spike_is_not_surely_wrong_in_a_node_that_is_in_doubt():
    assert concluded(add(5, 100, 101)).wrong[0, 100]
    assert not concluded(add(5, 100, 101), divided=True).wrong.any()


def test_under_a_tolerance_only_what_lies_beyond_it_is_found_and_measured_from_the_group():
    found = concluded(add(0.7, 300, into=add(0.3, nodes=1)), LATE, owner=WITHIN_ONE)
    assert not found.episodes
    assert np.median(found.expected[1] - found.expected[2]) == 0


def test_a_renewed_node_is_learnt_afresh_and_keeps_its_own_level_under_a_tolerance():
    owner = Owner(Tolerance(1), renewals={0: Renewal(0, made=7)})
    first = diagnose(Fleet(add(3)), BASELINE, owner=owner)
    assert not first.episodes
    assert diagnose(Fleet(add(6)), first.baseline, owner=owner).verdicts[0].verdict == "faulty"


def test_a_renewal_does_not_hide_a_later_change():
    assert concluded(add(5, 300), LATE, owner=Owner(renewals={0: Renewal(0, 7)})).episodes


def test_failures_are_found_in_a_log_too_short_to_compare():
    assert concluded(put(0, 0)[:, :9]).verdicts[0].cause.fault.kind == "dead"


def test_a_node_in_maintenance_throughout_says_so():
    assert (
        concluded(ROOMS, owner=Owner(pauses=(Pause(0, 0, 480),))).verdicts[0].reason
        == "maintenance"
    )


def test_a_group_that_shows_too_little_has_no_baseline():
    found = concluded(put(NAN, 5, None, 4), owner=Owner(groups={4: 0}))
    assert (found.baseline.groups.tolist(), len(found.baseline.parts)) == ([0, 0, 0, 0, -1], 1)


def test_a_stream_has_no_wrong_clocks():
    readings = put(NAN, 450, None, OTHERS, put(NAN, 0, 30))
    assert concluded(readings).clock_errors[0] == 30
    assert not concluded(readings, kept=AT).clock_errors.any()


def test_a_large_machine_is_described_in_its_own_units():
    sizes = np.c_[[2, 2, 1, 1, 1]]
    found = diagnose(Fleet(sizes * put(0.7 * PANELS[0, 288:], 288, into=PANELS)))
    assert found.verdicts[0].cause.fault[:2] == ("gain", pytest.approx(-0.3, abs=0.02))
    assert found.expected[0, 300] == pytest.approx(2 * PANELS[0, 300], rel=0.05)


def test_the_rounds_of_a_stuck_machine_are_those_of_the_day_and_of_its_own_readings():
    readings = put(NAN, 100, 102, into=put(50, 70, 110, into=PANELS))
    (found,) = episodes(readings, [Span(0, 70, 110, "stuck")])
    assert found.rounds.tolist() == [70, 71, *range(96, 100), *range(102, 110)]


def test_a_shortfall_is_of_the_rounds_that_count():
    expected = np.where(AT < 100, 9 * ROOMS[0], ROOMS[0])
    assert shortfall(inspected(ROOMS), 0, expected, AT >= 100) == 0


@pytest.mark.parametrize("sure", [True, False])
def test_a_later_finding_that_is_no_surer_gives_way_to_one_from_the_start(sure):
    spans = [s._replace(sure=sure, out_of_tolerance=True) for s in (WHOLE, LATE)]
    assert _final_spans(inspected(ROOMS, spans), None, divided=False) == spans[:1]


@pytest.mark.parametrize(("sure", "while_failed"), [(True, 0), (False, 3)])
def test_only_a_suspect_keeps_its_own_offset_while_it_has_failed(sure, while_failed):
    group = inspected(add(3), [Span(0, 400, 480, "stuck")])
    offsets = _expected(group, [WHOLE._replace(sure=sure)])[0] - ROOMS[0]
    assert np.median(offsets[:400]) == pytest.approx(0, abs=0.3)
    assert np.median(offsets[400:]) == pytest.approx(while_failed, abs=0.3)


def test_under_a_tolerance_each_of_two_is_expected_to_read_as_the_other():
    assert (_expected(inspected(add(3)[:2], owner=WITHIN_ONE), [WHOLE])[0] == ROOMS[1]).all()


def test_a_missing_reading_within_a_failure_is_not_flagged():
    found = concluded(put(NAN, 120, 122, into=put(None, 100, 200)))
    assert found.flagged[0, 119:121].tolist() == found.wrong[0, 119:121].tolist() == [True, False]


def test_a_missing_reading_has_an_expected_value():
    assert _expected(inspected(put(NAN, 9, 10)), [])[0, 9] == pytest.approx(ROOMS[0, 9], abs=0.5)


def test_a_spike_far_beyond_the_tolerance_is_flagged():
    assert concluded(add(9, 100, 101), owner=WITHIN_ONE).flagged[0, 100]


def test_a_node_alone_has_no_surely_wrong_readings_even_when_it_is_faulty():
    found = concluded(add(40, 300)[:1], Span(0, 300, 480))
    assert found.verdicts[0].verdict == "faulty" and not found.wrong.any()


def test_a_shortfall_leaves_out_missing_rows_and_those_with_impossible_inputs():
    readings = put(NAN, 300, 301, into=put(ROOMS[0, 240:] / 2, 240))
    found = concluded(readings, baseline=BASELINE, impossible=marked(AT[:240]))
    assert found.verdicts[0].shortfall == pytest.approx(0.5, abs=0.02)


def test_a_node_with_no_readings_is_not_in_the_baseline():
    assert not concluded(put(NAN, 0)).baseline.parts[0].known[0]


def test_a_level_that_the_owner_has_just_accepted_excuses_no_later_change():
    readings, step = add(-15, 300, into=add(-10, into=APART)), Span(0, 300, 480)
    assert not concluded(readings, step).episodes
    assert concluded(readings, step, owner=Owner(renewals={0: Renewal(0, 7)})).episodes


@pytest.mark.parametrize(
    ("apart", "wander", "reason"), [(1, 0, "no majority"), (0.3, 0, ""), (1, 0.4, "")]
)
def test_two_have_no_majority_if_they_differ_steadily_and_beyond_the_noise(apart, wander, reason):
    group = inspected(STILL[:2])
    group.baseline = SimpleNamespace(spread=0.1, usual_noise=0.1)
    distances = SimpleNamespace(peers=1, nearest=np.full(2, apart), wander=np.full(2, wander))
    assert _reasons_for_unknown(group, np.full(2, 480), distances, False) == [reason] * 2


@pytest.mark.parametrize(("metered", "reason"), [(False, "other size"), (True, "")])
def test_a_meter_may_be_of_any_size(metered, reason):
    group = inspected(ROOMS, metered=metered)
    group.capacity = np.array([2, 1, 1, 1, 1])
    assert (
        _reasons_for_unknown(group, np.full(5, 480), SimpleNamespace(peers=4), False)[0] == reason
    )


def test_failed_readings_count_neither_in_the_usual_residual_nor_in_the_score():
    readings = put(99, 100)
    group = inspected(readings, [Span(0, 100, 480, "stuck")])
    first, *_ = _measures(group, ROOMS + 0.1, flagged=marked([]))
    assert (first["usual_residual"], first["score"]) == pytest.approx((0.1, 1))


def test_the_size_of_a_gain_is_a_share_whatever_the_capacity():
    group = inspected(put(0.7 * ROOMS[0], 0))
    group.capacity = np.full(5, 2)
    (found,) = episodes_of(group, [Span(0, 0, 480)], ROOMS)
    assert found.fault[:2] == ("gain", pytest.approx(-0.3))


def test_an_episode_of_wrong_values_has_no_failed_rows():
    group = inspected(add(3), [Span(0, 100, 150, "stuck")])
    assert episodes_of(group, [Span(0, 100, 200)], ROOMS)[0].rounds[0] == 150


def test_a_failure_keeps_its_rows_beside_impossible_inputs():
    (found,) = episodes(ROOMS, [Span(0, 100, 110, "stuck")], impossible=marked([7]))
    assert len(found.rounds) == 10


def test_a_short_drift_has_a_size_and_rows_with_no_expected_value_have_a_kind():
    assert episodes(add(3), [Span(0, 0, 5, "drift")])[0].fault.size == pytest.approx(3)
    assert episodes_of(inspected(ROOMS), [Span(0, 0, 9)], NAN * ROOMS)[0].fault.kind == "noisy"


def test_under_a_steady_signal_severity_still_grows_to_twelve_deviations():
    group = inspected(add(9, 400, into=STILL), [Span(0, 400, 480)])
    group.profile = replace(group.profile, span=0)
    assert episodes_of(group, group.spans, STILL)[0].severity == pytest.approx(
        80 * DEFAULTS.largest
    )


def test_a_few_rows_after_a_baseline_are_an_outage_only_in_a_log():
    readings = put(NAN, 5, None, ALL)
    assert concluded(readings, baseline=BASELINE).outages
    assert not concluded(readings).outages
    assert not concluded(readings, baseline=BASELINE, kept=AT).outages


def test_rounds_that_only_a_wrong_clock_has_made_are_no_silence_of_the_others():
    assert not concluded(put(NAN, 450, None, OTHERS, put(NAN, 0, 30))).episodes


def test_an_offset_is_in_the_machines_own_units():
    group = inspected(add(3))
    group.capacity = np.full(5, 2)
    assert episodes_of(group, [Span(0, 0, 480)], ROOMS)[0].fault[:2] == ("offset", pytest.approx(6))


def test_the_noise_of_an_angle_does_not_grow_with_it():
    group = inspected(put(320, 400, into=ROOMS + 280), [Span(0, 400, 480)], angle=True)
    assert episodes_of(group, group.spans, ROOMS + 280)[0].fault.kind == "stuck"
