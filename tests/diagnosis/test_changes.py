"""The steps of the search for lasting changes. Each is given only the numbers that it reads."""

from dataclasses import replace
from types import SimpleNamespace as Stub

import numpy as np
import pytest
from small_fleets import NAN, ROOMS, STILL, add, inspected, noise

from truefuse.diagnosis.detectors import changes
from truefuse.diagnosis.detectors.changes import YEAR, _Change, _Scan, _Tested
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.statistics import MAD_TO_DEVIATION, Stretch
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
GROUP = Stub(settings=DEFAULTS, fleet=Stub(quorum=3))


def one_window(values):
    """As (nodes, splits, windows)."""
    return np.array(values, dtype=float)[:, None, None]


@pytest.mark.parametrize(
    ("scores", "suspects", "set_aside"),
    [
        ([9, 8, 7, 0, 0], 3, {0: [0, 1], 1: [0, 1]}),
        ([9, 3.5, 5, 0, 0], 2, {0: [0], 1: [0, 1]}),
        ([4.4, 3.1, 0, 0, 0], 2, {0: [0], 1: [0, 1]}),
    ],
    ids=["most nodes are sound", "a sure one keeps its weak peer", "so does a far stronger one"],
)
def test_which_nodes_have_changed_and_which_are_no_peers_of_each(scores, suspects, set_aside):
    scan = Stub(
        _group=GROUP,
        _candidates=lambda: np.arange(5) < suspects,
        _test=lambda aside: Stub(scores=one_window(scores), aside=np.flatnonzero(aside).tolist()),
        _change=lambda node, tested: (node, tested.aside),
    )
    assert dict(_Scan.changes(scan)) == set_aside


@pytest.mark.parametrize(("scores", "count"), [([9] * 7, 4), ([9] * 3, 1), ([9, 2, 0, 0, 0], 1)])
def test_candidates_have_a_high_score_and_leave_enough_peers(scores, count):
    peers = Stub(strongest=lambda strength: strength > 0)
    scan = Stub(
        _group=Stub(settings=DEFAULTS, baseline=Stub(peers=peers)),
        _points=None,
        _shifts=lambda points: (one_window(scores), np.ones((len(scores), 1))),
        _residuals=lambda trusted: None,
        _scores=lambda residuals: Stub(scores=one_window(scores)),
    )
    assert _Scan._candidates(scan).sum() == count


@pytest.mark.parametrize(
    ("shifts", "score", "sure"),
    [([1, 0.1, 0.1], 6, True), ([1, 1, 1], 6, False), ([1, 1, 1], 14, True), ([1, 1], 6, True)],
)
def test_a_shift_that_several_nodes_show_needs_a_far_higher_score(shifts, score, sure):
    scan = Stub(_group=GROUP, _weight=1, _past=0, _splits=[4])
    scan._shaped = lambda node, sure, series, size: (sure, size)
    tested = _Tested(np.zeros((1, 8)), one_window([score]), one_window(shifts), np.ones((1, 1)))
    assert _Scan._change(scan, 0, tested) == (sure, 1)


def placebo(length, suspects=0):
    """Of seven nodes that leave a past of four blocks by 1 to 7 times their wander."""
    sizes, before = np.arange(1.0, 8), np.arange(4 + length)[None] < 4
    scan = Stub(_group=GROUP, _before=before, _lengths=np.array([length]))
    scan._windows = np.array([[4, 4 + length]])
    tested = _Tested(sizes[:, None] * ~before, None, one_window(sizes), np.ones((7, 1)))
    return _Scan._placebo(scan, tested, suspects).item() / MAD_TO_DEVIATION


def test_the_placebo_is_the_median_shift_without_up_to_two_suspects():
    assert [placebo(16, suspects) for suspects in range(4)] == pytest.approx([4, 3, 3, 3])
    assert placebo(8) == pytest.approx(4)


ALTERNATING = np.outer([10, 1, 1, 1], np.tile([-1, 0, 1, 0], 12))
SPIKY = np.tile([0.1, -0.1, 0.1, 8, -0.1, 0.1, -0.1, -8, 0.1, -0.1, 0.1, 0], (4, 4))


@pytest.mark.parametrize(
    ("residuals", "past", "left"),
    [
        (ALTERNATING, 0, [0.4] * 4),
        (ALTERNATING, 3, [1, 0.4, 0.4, 0.4]),
        (SPIKY, 0, [1] * 4),
    ],
    ids=["a cycle", "a node that has lost its peer", "never more than all"],
)
def test_the_share_of_the_wander_that_a_long_window_keeps(residuals, past, left):
    scan = Stub(_group=GROUP, _past=past, _lengths=np.array([16]))
    assert _Scan._averaging(scan, residuals).ravel().tolist() == left


def test_a_gap_spoils_only_its_own_node_and_a_past_needs_four_blocks():
    scan = _Scan(inspected(ROOMS), 64)
    scan._points[0, :2] = NAN
    assert np.isfinite(scan._residuals(np.ones(5, dtype=bool))[1:]).all()
    shift, _ = scan._shifts(scan._points)
    assert np.isfinite(shift[:2, :2]).all(axis=-1).tolist() == [[False, True], [True, True]]


def scan_with(readings, **baseline):
    group = inspected(readings)
    group.baseline = replace(group.baseline, **baseline)
    return _Scan(group, 64)


def test_the_least_change_grows_with_the_noise_and_beyond_the_levels_that_were_seen():
    def least(readings=STILL, **baseline):
        usual = {"noise": np.ones(2), "jitter": np.ones(5), "levels": np.array([-50, 50])}
        scan = scan_with(readings, own_noise=np.ones(5), **usual | baseline)
        return DEFAULTS.suspect_change * scan._least[0]

    assert least() == least(jitter=np.full(5, 9)) == least(STILL - 20) == pytest.approx(0.6)
    assert least(levels=np.array([0, 10])) == pytest.approx(0.6 + 3 * 0.03 * 10, rel=0.02)


def test_a_window_that_is_shorter_than_a_block_of_the_baseline_counts_for_less():
    usual, long = (scan_with(ROOMS, block_length=n)._weight.max() for n in (7.5, 4 * 240))
    assert (usual, long) == pytest.approx((1, 0.6), abs=0.11)


def steps(*parts, length=100):
    """A series of zeros but for these parts, each a start, a stop and a value."""
    series = np.zeros(length)
    for start, stop, value in parts:
        series[start:stop] = value
    return series


@pytest.mark.parametrize(
    ("parts", "joined", "blocks"),
    [
        ([(20, 40, 1), (25, 26, -100)], False, (20, 40)),
        ([(20, 40, 1), (5, 6, 100)], False, (20, 40)),
        ([(20, 40, 1)], True, (0, 20)),
        ([(10, 20, 1)], True, (10, 20)),
    ],
    ids=["a spike within", "a spike before", "joined its group", "joined it only for a while"],
)
def test_the_blocks_of_a_step(parts, joined, blocks):
    scan = Stub(_group=GROUP, _past=0, _has_joined=lambda node, block: joined)
    assert _Scan._shaped(scan, 0, True, steps(*parts, length=40), 1).blocks == blocks


def test_a_node_has_joined_its_group_only_without_a_baseline_and_beside_a_majority():
    def has_joined(readings, installed=False):
        group = inspected(readings)
        group.installed[:] = installed
        return _Scan(group, 64)._has_joined(0, 20)

    assert has_joined(add(-3, 0, 150, into=STILL))
    assert has_joined(add(noise(0.5, 150) - 3, 0, 150))
    assert not has_joined(add(-3, 0, 150), installed=True)
    assert not has_joined(add(-3, 0, 150)[:2])


def gain_is_undone(rows, sound_rows, offset=0, installed=False):
    """The node's gain of 1.5 sets in after `sound_rows`."""
    level = offset + 1.0 + np.arange(rows)[None] % 15
    deviations = -0.5 * (level - np.median(level)) * (np.arange(rows) < sound_rows)
    group = Stub(settings=DEFAULTS, sample=range(rows), installed=np.array([installed]))
    group.sampled, group.baseline = Stub(deviations=deviations, level=level), Stub(gain=np.r_[1.5])
    return (changes._as_at_first(group) != deviations).any()


def test_a_gain_that_a_new_node_lacked_for_long_at_first_is_no_calibration():
    assert gain_is_undone(1024, 64) and gain_is_undone(128, 32)
    assert not gain_is_undone(1024, 24) and not gain_is_undone(128, 8)
    assert not gain_is_undone(1024, 64, offset=1000)
    assert not gain_is_undone(1024, 64, installed=True)


@pytest.mark.parametrize(("given", "left"), [(None, 0), ("a baseline", 2)])
def test_a_yearly_cycle_is_removed_only_where_there_is_no_baseline(given, left):
    years = np.arange(24) / 24
    points = np.array([np.sin(2 * np.pi * years), NAN * years])
    fleet = Fleet(points, times=YEAR * years, dated=True)
    group = Stub(settings=DEFAULTS, fleet=fleet, given=given, sample=np.arange(24))
    assert np.ptp(changes._without_seasons(group, points)[0]) == pytest.approx(left)


ROUNDS = {
    "at most a block beyond its own": ([(10, 90, 5)], (4, 6), (30, 70)),
    "in the first block": ([(3, 20, 5)], (0, 2), (3, 20)),
    "no readings": ([(40, 60, NAN)], (4, 6), (40, 40)),
    "no residuals": ([], (4, 6), (40, 40)),
    "a plain end in the last block": ([(50, 95, 20)], (5, 10), (50, 95)),
    "a partial recovery in the last block": ([(50, 95, 20), (95, 100, 8)], (5, 10), (50, 100)),
    "a recovery within the noise": ([(50, 98, 2)], (5, 10), (50, 100)),
    "a partial recovery long ago": ([(40, 63, 20), (63, 100, 8)], (4, 6), (40, 63)),
}


@pytest.mark.parametrize(("parts", "blocks", "rounds"), ROUNDS.values(), ids=ROUNDS)
def test_the_rounds_of_a_change_in_blocks_of_ten(parts, blocks, rounds):
    scores = steps(*parts)[None]
    group = Stub(settings=DEFAULTS, residuals=lambda node, at, comparison: scores[node, at])
    comparison = Stub(scores=scores, expected=np.full((1, 100), 20))
    change = _Change(0, True, Stretch(*blocks), False)
    assert changes._in_rounds(group, change, np.arange(0, 101, 10), comparison) == rounds


def test_a_change_that_three_rows_show_is_dropped(monkeypatch):
    monkeypatch.setattr(changes, "_in_rounds", lambda *_: Stretch(300, 303))
    assert not list(changes.find_changes(inspected(add(1, 300))))
