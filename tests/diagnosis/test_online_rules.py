"""The single rules by which a stream is reviewed, and by which its findings become alerts."""

from dataclasses import replace
from types import SimpleNamespace as Stub

import numpy as np
import pytest
from diagnosis.profiles import plain_profile
from fleets import examine, inverters, thermometers

from truefuse.diagnosis.findings import OUT_OF_RANGE, Episode, Fault, NodeVerdict, Outage
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.online import alerts, trends
from truefuse.diagnosis.online.alerts import Alert, OpenFindings
from truefuse.diagnosis.online.monitor import Monitor
from truefuse.diagnosis.online.newest import newest_round
from truefuse.diagnosis.online.record import StreamRecord
from truefuse.diagnosis.online.schedule import BURST, SIGNS, ReviewSchedule, Signs
from truefuse.diagnosis.owner import WHOLE_FLEET, Limits, Owner, Pause, Renewal, Tolerance
from truefuse.diagnosis.thresholds import DEFAULTS

NAN = np.nan
OFFSET, SILENT, STUCK = Alert(0, "offset", 5, 1), Alert(0, "silent", 7), Alert(0, "stuck", 6)
WORSE, WARM = Alert(0, "gain", 9, 4), Alert(0, OUT_OF_RANGE, 3, 2)


def by_node(*own):
    return {alert.node: alert for alert in own if alert}


@pytest.fixture
def review(monkeypatch):
    """One node's alert after a review that finds it so `now`, and whether that is new."""

    def run(old, now, verdict="faulty", reason="ongoing", pending=None, last_wrong=0, **flags):
        monkeypatch.setattr(alerts, "finding_of", lambda *_: now)
        episode = Episode(0, np.array([last_wrong]), False, Fault("offset"), 0, 0)
        found = Stub(verdicts=[NodeVerdict(verdict, reason)], episodes=[episode], outages=[])
        urgent, excused = (np.array([flags.get(name, False)]) for name in ("urgent", "excused"))
        before, fleet = OpenFindings(by_node(old), {}, by_node(pending)), Fleet(np.ones((1, 100)))
        after, opened = alerts.next_findings(before, fleet, found, urgent, excused, DEFAULTS)
        return after.alerts.get(0), bool(opened)

    return run


def test_a_slow_fault_must_show_twice_and_any_other_once(review):
    assert review(None, OFFSET) == (None, False)
    assert review(None, OFFSET, pending=OFFSET) == (OFFSET, True)
    assert review(None, OFFSET, urgent=True) == review(STUCK, OFFSET) == (OFFSET, True)
    assert review(None, STUCK) == (STUCK, True)


def test_an_alert_stays_until_its_fault_has_plainly_ended(review):
    assert review(OFFSET, None, "ok", "") == (None, False)
    assert review(OFFSET, None, "ok", "", last_wrong=95) == (OFFSET, False)
    assert review(OFFSET, None, "unknown", "few rows") == (OFFSET, False)


def test_only_a_sure_worsening_is_a_new_alert(review):
    assert review(OFFSET, WORSE) == (WORSE, True)
    assert review(OFFSET, WORSE, "suspect") == (OFFSET, False)
    assert review(OFFSET._replace(size=np.inf), WORSE) == (OFFSET._replace(size=4), False)


def test_only_silence_takes_the_place_of_out_of_range(review):
    assert review(WARM, STUCK) == review(WARM, SILENT, excused=True) == (WARM, False)
    assert review(WARM, SILENT) == (SILENT, True)


def test_an_excused_node_is_not_silent(review):
    assert review(None, SILENT, excused=True) == (None, False)
    assert review(SILENT, None, "unknown", "few rows", excused=True) == (None, False)


@pytest.mark.parametrize(
    ("kind", "excused", "opens"), [("stuck", False, 0), ("silent", False, 1), ("silent", True, 0)]
)
def test_an_outage_opens_if_it_is_of_another_kind_and_not_excused(kind, excused, opens):
    before = OpenFindings(by_node(Alert(WHOLE_FLEET, "stuck", 0)), {}, {})
    found = Stub(verdicts=[], episodes=[], outages=[Outage(kind, 5, 9, True)])
    flags, fleet = np.array([excused]), Fleet(np.ones((1, 10)))
    assert len(alerts.next_findings(before, fleet, found, flags, flags, DEFAULTS)[1]) == opens


def test_out_of_range_opens_on_a_reading_outside_and_keeps_its_furthest():
    def ranged(findings, excess):
        return alerts.with_ranges(findings, np.array([3.0]), np.array([excess]))[0]

    suspected = OpenFindings({}, by_node(OFFSET), {})
    assert ranged(suspected, -1) == suspected
    assert (warm := ranged(suspected, 2)) == OpenFindings(by_node(WARM), {}, {})
    assert ranged(ranged(warm, 5), 1).alerts[0].size == 5


@pytest.mark.parametrize(
    ("alert", "owner", "paused", "stands"),
    [
        (OFFSET, Owner(renewals={0: Renewal(6, 0)}), [0, 0], False),
        (OFFSET, Owner(renewals={0: Renewal(4, 0)}), [0, 0], True),
        (STUCK, Owner(renewals={0: Renewal(8, 0)}), [0, 0], True),
        (STUCK, Owner(harmless=frozenset([(0, "stuck")])), [0, 0], False),
        (Alert(WHOLE_FLEET, "stuck", 0), Owner(), [0, 1], True),
        (Alert(WHOLE_FLEET, "stuck", 0), Owner(), [1, 1], False),
    ],
)
def test_what_a_note_explains(alert, owner, paused, stands):
    left = alerts.unexplained(OpenFindings(by_node(alert), {}, {}), owner, np.array(paused, bool))
    assert bool(left.alerts) == stands


def test_a_machines_error_is_a_share_of_its_output():
    profile, expected = plain_profile(1, usual_rest=20), np.array([10.0, 30])
    assert alerts.error_sizes(expected / 2, expected, profile, DEFAULTS).tolist() == [0.5, 0.5]


def calls(sign, rounds):
    """The rounds that call for a review, where a sign is shown (x), absent (.) or unseen (?)."""
    schedule, row, found = ReviewSchedule(1, DEFAULTS), np.array(SIGNS)[:, None] == sign, []
    for round, mark in enumerate(rounds, 1):
        if schedule.note(Signs(row & (mark == "x"), row & (mark != "?"), np.full(row.shape, 4)))[0]:
            found += [round] * schedule.takes_review(round, True)
    return found


def test_a_sign_calls_for_ever_fewer_reviews_and_only_far_outlasts_a_gap():
    assert calls("zero", "x" * 20) == [4, 6, 9, 13, 19]
    assert calls("zero", "xx?xx") == calls("far", "xx.xx") == [5]
    assert calls("zero", "xx.xx") == []


def test_reviews_are_never_too_frequent_or_too_rare():
    def gaps(first, urgent):
        schedule, rounds = ReviewSchedule(4, DEFAULTS), range(first, first + 600)
        return np.diff([n for n in rounds if schedule.takes_review(n, urgent)])

    assert set(gaps(0, urgent=True)[BURST:]) == {18}
    assert gaps(0, urgent=False).min() == 27
    assert set(gaps(10**6, urgent=False)) == {256}


def test_the_record_keeps_a_sample_of_all_its_past_and_excuses_a_newcomer():
    record = StreamRecord(1, settings := replace(DEFAULTS, sampled_rounds=64, recent_rounds=16))
    for time in range(1000):
        record.append(time, np.ones(1), None)
    assert 0 < np.count_nonzero(record.times < 250) < 32
    record.add_nodes(1)
    record.append(1000, np.ones(2), None)
    assert (~record.fleet(False).excused).sum(axis=1).tolist() == [len(record.times), 1]
    state = record.state()
    with pytest.raises(ValueError, match="out of order"):
        StreamRecord.restore(state | {"numbers": state["numbers"][::-1]}, 1001, settings)


@pytest.mark.parametrize(
    ("later", "limits", "nears"),
    [
        (np.linspace(0, 3, 20), Limits(high=8), True),
        (np.linspace(0, -3, 20), Limits(low=-8), True),
        (np.linspace(0, 3, 20), Limits(low=-8), False),
        (np.full(4, 1.2), Limits(high=8), False),
        ([5] * 40 + [3] * 4, Limits(high=8), False),
    ],
    ids=["rises", "falls", "away from its limit", "hardly beyond its cycle", "has turned back"],
)
def test_nearing_a_limit(later, limits, nears):
    readings = np.append(np.sin(np.arange(100)), later)[None]
    assert trends.nearing_limits(readings, limits, DEFAULTS)[0] == nears


def test_only_a_recent_jump_counts():
    departures = np.sin(np.arange(100)) + 9 * (np.arange(100) > [[30], [90]])
    assert trends.jumped(departures, DEFAULTS).tolist() == [False, True]


@pytest.mark.parametrize(("start", "stop", "count"), [(20, 40, 1), (18, 40, 0), (20, 22, 0)])
def test_a_new_name_begins_after_the_old_and_keeps_reporting(start, stop, count):
    readings, times = np.full((2, 40), NAN), np.arange(40.0)
    readings[0, :20], readings[1, start:stop] = np.sin(times[:20]), np.sin(times[start:stop])
    assert len(trends.new_names(readings, times, [0], [1], DEFAULTS)) == count


@pytest.fixture(scope="module")
def learnt():
    return examine(thermometers(5, 200, swing=0)).baseline


def newest(baseline, readings, sizes=NAN, tolerance=None, repeated=False):
    now = Fleet(np.array(readings, dtype=float)[:, None])
    flags, sizes = (np.full(len(readings), own) for own in (repeated, sizes))
    return newest_round(now, baseline, flags, sizes, tolerance, DEFAULTS)


def signs_of_first(*arguments, **more):
    return {SIGNS[at] for at in np.flatnonzero(newest(*arguments, **more).signs.shown[:, 0])}


def test_the_signs_that_call_for_a_review(learnt):
    high, alerted = [22, 20, 20, 20, 20], [2, NAN, NAN, NAN, NAN]
    assert signs_of_first(learnt, high) == {"far"}
    assert signs_of_first(learnt, high, tolerance=Tolerance(3)) == set()
    assert signs_of_first(learnt, high, alerted) == set()
    assert signs_of_first(learnt, [30, *high[1:]], alerted) == {"far"}
    assert signs_of_first(learnt, [20] * 5, alerted) == {"calm"}
    assert signs_of_first(learnt, [0, *high[1:]]) == {"zero", "far"}


def test_a_repeat_at_the_ceiling_is_no_sign(learnt):
    (part,) = learnt.parts
    clipping = replace(learnt, parts=[replace(part, profile=plain_profile(5, ceiling=20))])
    assert signs_of_first(learnt, [20] * 5, repeated=True) == {"repeated"}
    assert signs_of_first(clipping, [20] * 5, repeated=True) == set()


def test_nodes_in_alert_have_no_vote_on_what_is_expected(learnt):
    found = newest(learnt, [25, 25, 25, 20, 20], [5, 5, 5, NAN, NAN])
    assert found.expected == pytest.approx(20, abs=0.5)


def test_machines_at_rest_are_expected_to_read_alike():
    baseline = examine(inverters(5, 200)).baseline
    assert np.ptp(newest(baseline, [0.2] * 5).expected) == 0


def test_the_consensus_is_that_of_the_largest_group():
    y = np.vstack([thermometers(5, 200), thermometers(3, 200, seed=1, swing=0) - 40])
    step = Monitor(8, baseline=examine(y).baseline).update(0, y[:, 0])
    assert step.consensus == pytest.approx(y[0, 0], abs=1)


def feed(monitor, *rows, times=1):
    for row in rows * times:
        step = monitor.update((monitor.time or 0) + 1, np.array(row, dtype=float))
    return step


def limited(**more):
    (monitor := Monitor(1)).take_knowledge(Owner(limits=Limits(high=8), hold=20, **more))
    return monitor


def test_a_node_is_nearing_from_when_it_leaves_its_limits_until_its_alert_or_its_silence():
    for later, nearing in (9, [0]), (NAN, []):
        feed(monitor := limited(), [9], times=4)
        feed(monitor, [later], times=12)
        assert monitor.nearing() == nearing
    feed(monitor, [9], times=10)
    assert (list(monitor.alerts), monitor.nearing()) == ([0], [])


def test_out_of_range_ends_with_the_limits_and_begins_anew_after_maintenance():
    feed(monitor := limited(pauses=(Pause(0, 5, 25),)), [9], times=45)
    assert not monitor.alerts
    assert feed(monitor, [9]).opened[0].since == 26
    monitor.take_knowledge(Owner())
    feed(monitor, [9], times=DEFAULTS.episode_rows)
    assert not monitor.alerts


def test_absurd_numbers_are_no_readings():
    monitor = Monitor(3)
    monitor.update(0, np.array([1e200, 1, 1]), np.array([1, 1e200, 1]))
    assert np.isfinite(monitor.state()["record"][:, 0, 0]).tolist() == [False, False, True]


def test_learning_ends_on_time_unless_most_rounds_were_empty():
    y = thermometers(400, DEFAULTS.learning_rounds)
    feed(monitor := Monitor(400), *y.T)
    assert not monitor.learning
    y[:, :30] = NAN
    feed(monitor := Monitor(5), *y[:5].T)
    assert monitor.learning


@pytest.fixture
def in_alert(learnt):
    """A given baseline needs no learning."""
    y = thermometers(5, 12, seed=1, offsets=0, swing=0)
    y[0] += 3
    feed(monitor := Monitor(5, baseline=learnt), *y.T)
    assert list(monitor.alerts) == [0]
    return monitor


def test_a_node_in_alert_is_flagged_even_when_it_reads_well(in_alert):
    assert feed(in_alert, [20] * 5).flagged.tolist() == [True, False, False, False, False]


def test_a_note_brings_a_review(in_alert):
    in_alert.take_knowledge(Owner(tolerance=Tolerance(9)))
    assert feed(in_alert, [23, 20, 20, 20, 20]).closed


def test_a_node_in_maintenance_has_no_vote(learnt):
    monitor = Monitor(5, baseline=learnt)
    monitor.take_knowledge(Owner(pauses=tuple(Pause(node, 0, 9) for node in range(3))))
    assert feed(monitor, [40, 40, 40, 20, 20]).consensus == pytest.approx(20, abs=0.5)


def test_an_old_alert_does_not_come_back_just_after_maintenance(in_alert):
    in_alert.take_knowledge(Owner(pauses=(Pause(0, 13, 14),)))
    for row in thermometers(5, 4, seed=2, offsets=0, swing=0).T:
        feed(in_alert, row)
        in_alert._schedule.force_review()
        assert not in_alert.alerts


def test_the_consensus_of_angles_is_an_angle():
    step = Monitor(3, angle=True).update(0, np.array([1.0, 2, 3]), np.array([361.0, 362, 363]))
    assert step.consensus == pytest.approx(2)


@pytest.mark.parametrize(
    ("jumping", "far", "rounds", "held"),
    [(3, 4, 99, 3), (3, 1, 99, 0), (3, 40, 99, 0), (3, 4, 600, 0), (2, 4, 99, 0), (15, 4, 99, 0)],
    ids=["held", "a spike", "long enough", "a long record", "too few", "no minority"],
)
def test_which_nodes_that_jumped_are_judged_by_the_last_baseline(jumping, far, rounds, held):
    y = thermometers(30, rounds, swing=0)
    monitor = Monitor(30, baseline=examine(y[:, :90]).baseline)
    y[:jumping, -4:] += 5 * (-1) ** np.arange(jumping)[:, None]
    monitor._record.rounds, monitor._schedule.counts[0, SIGNS.index("far"), :jumping] = rounds, far
    assert len(monitor._jumped_together(Fleet(y))) == held
