"""From episodes to a verdict, on episodes that are written out by hand."""

import numpy as np
import pytest

from truefuse.diagnosis.detectors.limits import with_excursions
from truefuse.diagnosis.detectors.routine import stand_out
from truefuse.diagnosis.findings import OUT_OF_RANGE, Episode, Fault, NodeVerdict
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.diagnosis.verdicts import _series_up_to, judge, passing_silence

ROUNDS = 1000
OK = "ok", "", None


def episode(start, stop=ROUNDS, kind="offset", sure=True, node=0):
    rounds = np.arange(start, stop)
    return Episode(node, rounds, stop == ROUNDS, Fault(kind), len(rounds), 0, sure)


def bursts(first, count, every=30, rows=10, kind="offset"):
    return [episode(at, at + rows, kind) for at in first + every * np.arange(count)]


def judged(episodes, dropout=0):
    return judge(episodes, np.ones(ROUNDS, dtype=bool), "", dropout, DEFAULTS)


CASES = {
    "not sure": ([episode(900, sure=False)], ("suspect", "ongoing", 900)),
    "a long silence that is over": ([episode(100, 700, "silent")], ("suspect", "lasting", 100)),
    "silences that go on coming": (bursts(820, 6, kind="silent"), ("faulty", "ongoing", 820)),
    "bursts of two kinds": ([*bursts(820, 5), episode(970, 980, "stuck")], OK),
    "bursts too few": (bursts(850, 5), OK),
    "bursts that have ended": (bursts(700, 6), OK),
    "bursts too sparse": (bursts(500, 6, every=90, rows=4), OK),
    "bursts long after one": ([episode(0, 10), *bursts(820, 6)], ("faulty", "ongoing", 820)),
    "two episodes": (bursts(100, 2, every=300, rows=100), OK),
    "three short episodes": (bursts(100, 3, every=300, rows=30), OK),
    "recurring after another kind": (
        [episode(0, 10, "stuck"), *bursts(100, 3, every=300, rows=50)],
        ("faulty", "recurring", 100),
    ),
    "ongoing after another kind": (
        [episode(800, 900, "stuck"), episode(900)],
        ("faulty", "ongoing", 900),
    ),
    "the later of two that go on": (
        [episode(900, kind="stuck"), episode(800)],
        ("faulty", "ongoing", 900),
    ),
    "a brief episode within a long one": (
        [episode(100, 600), episode(110, 115), episode(900)],
        ("faulty", "ongoing", 100),
    ),
    "lasting, and a brief one long after": (
        [episode(0, 5), episode(100, 700), episode(990, 995)],
        ("faulty", "lasting", 100),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_its_reason_and_its_start(case):
    episodes, wanted = CASES[case]
    found = judged(episodes)
    assert (found.verdict, found.reason, found.since) == wanted


@pytest.mark.parametrize(
    ("episodes", "wanted"),
    [
        ([episode(950, kind="silent")], ("unknown", "dropout")),
        ([episode(900, kind="silent")], ("faulty", "ongoing")),
        ([episode(950)], ("faulty", "ongoing")),
        ([episode(500, 550, "silent")], ("ok", "")),
        ([episode(100, 700, "silent"), episode(950, kind="silent")], ("faulty", "lasting")),
    ],
)
def test_only_a_short_last_silence_may_be_a_dropout(episodes, wanted):
    assert judged(episodes, dropout=60)[:2] == wanted


def test_a_share_of_the_rows_is_at_most_all_of_them():
    assert judged([episode(0), episode(0, kind="stuck")]).share == 1


def test_dropouts_are_expected_once_several_nodes_have_come_back():
    def wait(*episodes):
        return passing_silence(list(episodes), DEFAULTS)

    own, other = bursts(0, 3, kind="silent"), episode(0, 10, "silent", node=1)
    assert wait(*own, other) == 40
    assert wait(*own) == wait(own[0], other) == 0
    assert wait(*own, episode(990, kind="silent", node=1)) == wait(*own, episode(0, 9, node=1)) == 0


@pytest.mark.parametrize(
    ("verdict", "kind", "stop", "named"),
    [
        ("faulty", "stuck", 950, "stuck"),
        ("faulty", "stuck", ROUNDS, OUT_OF_RANGE),
        ("faulty", "silent", ROUNDS, "silent"),
        ("suspect", "offset", 950, OUT_OF_RANGE),
    ],
)
def test_which_is_named_of_a_breach_and_another_fault(verdict, kind, stop, named):
    before = NodeVerdict(verdict, "ongoing", episode(500, kind=kind), 500, rows=900)
    after = with_excursions(before, [episode(900, stop, OUT_OF_RANGE)])
    assert (after.verdict, after.cause.fault.kind) == ("faulty", named)


@pytest.mark.parametrize(
    ("runs", "failures"),
    [
        ([[5] * 3], [5] * 3),  # one node shows no routine
        ([[5] * 3, [5] * 3, [], []], [5] * 6),  # nor do half of them
        ([[5] * 9, [5] * 9, [5] * 9, [*[5] * 8, 20]], [20]),
        ([[5] * 3, [5] * 3, [5] * 3, [6] * 10], [6] * 10),
        ([[5, 5, 20]] * 4, []),
        ([[9] * 3, [9] * 3, [9, 9, 20], [5] * 3, [5] * 3], []),
    ],
)
def test_which_runs_stand_out_from_a_groups_routine(runs, failures):
    nodes, lengths = np.repeat(np.arange(len(runs)), list(map(len, runs))), np.hstack(runs)
    found = stand_out(nodes, lengths.astype(int), np.ones(len(runs), dtype=bool), DEFAULTS)
    assert lengths[found].tolist() == failures


def test_one_fault_may_go_by_several_kinds_of_wrong_values():
    assert judged([episode(800, 900, "gain"), episode(900)]).since == 800


def test_a_breach_that_goes_on_is_ongoing_and_without_one_a_verdict_stands():
    sound = NodeVerdict("ok", "", rows=900)
    assert with_excursions(sound, [episode(900, kind=OUT_OF_RANGE)]).reason == "ongoing"
    assert with_excursions(sound, []) is sound


def test_a_routine_that_three_of_five_nodes_have_is_none():
    nodes, lengths = np.repeat([0, 1, 2], 3), np.full(9, 5)
    assert stand_out(nodes, lengths, np.ones(5, dtype=bool), DEFAULTS).all()


def test_the_series_of_a_fault_ends_with_the_episode_that_is_asked_for():
    early, last = episode(0, 10), episode(20, 30)
    series = _series_up_to(last, [early, last, episode(900, 910)], np.arange(ROUNDS), DEFAULTS)
    assert [e.rounds[0] for e in series] == [0, 20]
