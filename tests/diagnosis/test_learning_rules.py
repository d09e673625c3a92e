"""What is learnt of a fleet, one rule at a time. Each function is called by itself."""

from dataclasses import replace

import numpy as np
import pytest
from fleets import DAY, examine, inverters, thermometers

from truefuse.diagnosis.fleet import Fleet, consensus
from truefuse.diagnosis.learnt.baseline import Baseline
from truefuse.diagnosis.learnt.capacities import capacities, meter_sizes, of_no_class
from truefuse.diagnosis.learnt.comparison import calibrate, compare
from truefuse.diagnosis.learnt.distances import Distances, among_several
from truefuse.diagnosis.learnt.groups import learn_groups
from truefuse.diagnosis.learnt.learning import block_count, jitters, noise_curve
from truefuse.diagnosis.learnt.membership import form_groups
from truefuse.diagnosis.learnt.peers import learn_peers
from truefuse.diagnosis.learnt.profile import learn_profile, long_gap
from truefuse.diagnosis.owner import Owner, Tolerance
from truefuse.diagnosis.statistics import mean_squared_differences, quantiles, spaced
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
AT, RNG, NAN = np.arange(480), np.random.default_rng, np.nan


def rooms(nodes=5, **more):
    return thermometers(nodes, len(AT), **more)


def panels(nodes=6):
    return inverters(nodes, len(AT))


def changed(readings, cells, values):
    readings = readings.copy()
    readings[cells] = values
    return readings


def column(*values):
    return np.array(values, dtype=float)[:, None]


@pytest.mark.parametrize(
    ("residuals", "shared"), [((1, 5), 1), ((-5, -1), -1), ((-1, 5), 0), ((5, NAN), 0)]
)
def test_a_formula_breaks_a_tie(residuals, shared):
    fleet = Fleet(column(*residuals), predicted=column(0, 0))
    assert consensus(fleet, np.ones((2, 1), dtype=bool)).shared == shared
    assert fleet.quorum == 2


def test_the_consensus_of_angles_and_of_very_many_nodes():
    fleet = Fleet(column(350, 355, 20), angle=True)
    assert consensus(fleet, fleet.readings > 0).shared % 360 == pytest.approx(355)
    many = Fleet(np.ones((70_000, 1)))
    assert consensus(many, many.readings > 0).shared == 1


def test_the_recent_rounds_of_a_stream_are_sampled_no_more_than_its_older_ones():
    older = Fleet(np.ones((1, 800))).sample(np.ones(800, dtype=bool), 100)
    kept = np.append(older, range(800, 1000))
    stream = Fleet(np.ones((1, 300)), kept=kept)
    assert len(stream.sample(stream.heard, 300)) == pytest.approx(125, abs=5)


def test_readings_that_are_left_out_are_neither_absent_nor_impossible():
    first, second = np.eye(2, dtype=bool)[:, None]
    left = Fleet(np.ones((1, 2)), excused=first, impossible=first | second).without(second)
    assert (left.excused.tolist(), left.impossible.tolist()) == ([[True, True]], [[True, False]])


def test_statistics_of_nothing():
    assert np.isnan(quantiles(np.empty((2, 0)), [0.5])).all()
    assert (spaced(0, 5).size, long_gap(np.array([50]))) == (0, 0)
    assert mean_squared_differences(column(NAN), column(1)) == (0, 0)
    assert Fleet(column(1), times=np.zeros(1), dated=True).duration(AT[:0]) == np.inf
    large = 1e9 + rooms()
    assert mean_squared_differences(large, large)[0].min() >= 0


def profile(readings, **more):
    return learn_profile(Fleet(readings, **more), DEFAULTS)


def test_zero_is_rest_unless_readings_cross_it_or_are_angles():
    assert profile(panels()).rest == profile(-panels()).rest == pytest.approx(1.6, abs=0.4)
    assert profile(panels(), angle=True).rest == profile(rooms() - 20).rest == 0
    assert profile(rooms() - 20).active(np.array([0, NAN])).tolist() == [True, False]


def test_the_busy_level_of_machines_that_seldom_work():
    assert profile(panels() * (AT < DAY)).high > 50


def test_only_small_readings_of_either_sign_are_near_zero():
    assert profile(panels()).near_zero(np.array([-9, -1, 1, 9])).tolist() == [0, 1, 1, 0]


def test_the_scatter_is_that_of_fresh_readings_with_peers():
    held = np.where(AT > 100, 20.0, rooms())
    lonely = np.where((AT > 100) & column(0, 1, 1, 1, 1).astype(bool), NAN, rooms())
    resting = np.where(AT > 100, 1e-4 * rooms(), rooms())
    for readings in held, lonely, resting:
        assert profile(readings).scatter == pytest.approx(0.1, abs=0.04)


def test_a_node_with_few_changes_takes_the_profile_of_its_group():
    found = profile(changed(rooms().round(1), 0, 10 + 5 * (AT // 100)))
    assert found.resolution == pytest.approx(0.1)
    assert found.usual_run[0] == 1


def test_long_runs_are_usual_only_if_they_are_even_and_not_at_a_limit():
    slow = rooms()[:, AT // 4 * 4]
    on_and_off = rooms()[:, np.where(AT % 30 < 26, AT // 30 * 30, AT)]
    clipped = np.where(AT % 12 < 10, 30.0, rooms())
    runs = [profile(y).usual_run[0] for y in (slow, on_and_off, clipped, -clipped)]
    assert runs == [4, 2, 1, 1]


def test_the_older_part_of_a_stream_shows_no_runs_or_gaps():
    kept = np.append(5 * AT[:400], 2000 + AT[:80])
    slow = rooms()[:, np.where(AT < 400, AT, AT // 4 * 4)]
    gappy = np.where((AT < 400) & (AT % 40 < 20), NAN, rooms())
    assert profile(slow, kept=kept).usual_run[0] == 4
    assert profile(gappy, kept=kept).usual_gap[0] == 1


def test_the_usual_gap_of_a_node_with_few_rows():
    seldom = np.where(AT % 50 == 0, rooms(), NAN)
    assert profile(changed(rooms(), 0, seldom[0])).usual_gap[0] == 50
    assert profile(changed(rooms(), (0, AT % 200 > 0), NAN)).usual_gap[0] == 1
    kept = np.append(5 * AT[:460], 2300 + AT[:20])
    assert profile(seldom, kept=kept).usual_gap[0] == 50


def test_two_rests_are_not_usual():
    assert profile(rooms() * (AT % 240 > 20)).usual_rest == 0


HILL = 20 - np.abs(AT - 240) / 24 + RNG(0).normal(0, 0.001, (3, len(AT)))


@pytest.mark.parametrize(
    ("readings", "limited"),
    [
        (changed(HILL, 0, HILL[0].clip(max=19)), True),
        (changed(HILL, 0, HILL[0].clip(max=19.9)), False),
        (changed(HILL, (0, slice(100, 150)), 30), False),
        (changed(HILL, (0, slice(241, 300)), 20.1), False),
        (changed(HILL, 0, HILL[0].clip(max=19))[:, :250], False),
        (changed(HILL, 0, np.roll(HILL[0].clip(max=19), -220)), False),
        (changed(HILL, (0, AT % 100 < 2), 30), True),
        (changed(HILL, (0, AT % 100 == 0), 30), False),
        (changed(HILL, np.s_[:2, 100:150], 30), True),
        (changed(HILL[:1], np.s_[:, 100:150], 30), False),
        (np.round(HILL / 4)[:, 2 * AT % 480], False),
        (20.0 + RNG(0).binomial(12, 0.6, HILL.shape).clip(max=11), False),
    ],
    ids=[
        *("reached gradually", "briefly", "jumped to", "left with a jump", "at the end"),
        *("at the start", "often", "in single rows", "by most", "by one alone", "few steps"),
        "the thin end of coarse readings",
    ],
)
def test_a_ceiling(readings, limited):
    assert np.isfinite(profile(readings).ceiling[0]) == limited


def test_a_limit_margin_is_never_within_the_scatter():
    found = profile(rooms())
    assert replace(found, span=8, scatter=0.1).limit_margin(DEFAULTS) == 2
    assert replace(found, span=8, scatter=1).limit_margin(DEFAULTS) == 3


SIZES = column(1, 1, 1, 1, 2, 2)


def sizes(readings, given=None, **more):
    return capacities(Fleet(readings, **more), given, DEFAULTS)


@pytest.mark.parametrize(
    ("readings", "more"),
    [
        (SIZES * panels(), {"angle": True}),
        (SIZES * panels(), {"predicted": panels()}),
        ((SIZES * panels())[3:5], {}),
        ((SIZES * panels())[:, 16:48], {}),
        (SIZES * (panels() + 30), {}),
        (SIZES * (panels() - 30), {}),
        (SIZES * panels()[:, AT % DAY < 25], {}),
        (column(1, 1, 1, 1, 1, 10) * panels(), {}),
        (column(1, 1, 1, 1, 1, 0.5) * panels(), {}),
    ],
    ids=[
        *("angles", "a formula", "two", "few busy rows", "never at rest", "signed"),
        *("seldom at rest", "one far too large", "one smaller"),
    ],
)
def test_no_sizes_are_learnt(readings, more):
    assert (sizes(readings, **more) == 1).all()


@pytest.mark.parametrize(
    ("readings", "wanted"),
    [
        (-SIZES * panels(), [1, 1, 1, 1, 2, 2]),
        (changed(SIZES * panels(), np.s_[5, 2 * DAY :], 0), [1, 1, 1, 1, 2, 2]),
        (column(1, 1, 1, 1, 2, 100) * panels(), [1, 1, 1, 1, 2, 1]),
        (column(1, 1, 1, 1, 2, 0.01) * panels(), [1, 1, 1, 1, 2, 1]),
        (column(1, 1, 1, 0.8, 0.6, 0.4) * panels(), [1, 1, 1, 0.8, 0.6, 0.4]),
    ],
    ids=["negative", "dead for most of the log", "a larger unit", "a smaller unit", "no majority"],
)
def test_sizes_are_learnt(readings, wanted):
    assert sizes(readings) == pytest.approx(wanted, rel=0.06)


def test_a_machine_is_of_no_class_only_where_most_have_one():
    assert of_no_class(np.array([1, 1, 1, 2]), DEFAULTS).tolist() == [False, False, False, True]
    assert not of_no_class(np.array([1, 1, 2, 3]), DEFAULTS).any()


def test_the_size_of_a_meter():
    steps = np.ones((6, len(AT)))
    steps[2, 200:], steps[3, 5], steps[4], steps[5, 20:] = 5, 1e6, 0, 0
    assert meter_sizes(Fleet(steps), DEFAULTS) == pytest.approx(1)
    steps[2, :5], steps[2, 20:], steps[3] = 5, 0, AT % 2
    assert meter_sizes(Fleet(steps), DEFAULTS)[2:4] == pytest.approx([2, 0.5], rel=0.05)


def groups(readings, tolerance=None, **more):
    return learn_groups(Fleet(readings, **more), DEFAULTS, tolerance).tolist()


FREEZER = -18 + np.sin(0.9 * AT)


def test_angles_and_nodes_under_a_formula_are_one_group():
    y = np.vstack([rooms(3), FREEZER])
    assert groups(y) == [0, 0, 0, 1]
    assert groups(y, angle=True) == groups(y, predicted=y) == [0] * 4


@pytest.mark.parametrize(
    ("other", "group"),
    [
        (np.full(len(AT), -18.0), 0),
        (FREEZER / 1000, 0),
        (np.where(AT < 8, FREEZER, NAN), 0),
        (rooms(1)[0] + 100, 0),
        (rooms(1)[0] * 100, 0),
        (rooms(1)[0] * 100 + 1e6, 1),
        (np.where(AT < 70, rooms(1)[0], FREEZER), 0),
    ],
    ids=[
        *("stuck", "dead", "few rows", "an offset", "another unit", "moves far more"),
        "was one of them",
    ],
)
def test_whether_a_node_is_of_a_group(other, group):
    assert groups(np.vstack([rooms(4), other])) == [0, 0, 0, 0, group]


def test_a_tolerance_takes_in_only_a_few_that_move_as_little_and_are_not_far():
    def joined(others):
        return not any(groups(np.vstack([rooms(4, swing=0, offsets=0.02), others]), Tolerance(1)))

    still = RNG(5).normal(0, 0.1, (3, len(AT)))
    assert joined(25 + still[0])
    assert not joined(50 + still[0])
    assert not joined(25 + still)
    assert not joined(25 + 4 * still[0])
    assert not joined(25 + still[0] / 4)


def test_a_node_has_no_peers_where_none_share_its_rows_or_none_beat_the_median():
    noise = RNG(0).normal(size=(12, 200))
    assert (learn_peers(noise, DEFAULTS).index == -1).all()
    noise[0, 5:] = NAN
    index = learn_peers(noise[:4], DEFAULTS).index
    assert (index[0] == -1).all() and sorted(index[1, :3]) == [-1, 2, 3]


def test_only_peers_with_weight_are_named():
    noise = RNG(0).normal(size=(5, 200))
    noise[1] = noise[0] + 0.1 * noise[1]
    assert learn_peers(noise, DEFAULTS).leading()[0] == [1]


LEARNT = examine(rooms()).baseline.parts[0]


def test_the_noise_beyond_the_levels_that_were_seen():
    curve = replace(LEARNT, levels=np.array([0, 10]), noise=np.array([1, 2]))
    assert curve.noise_at(np.array([-100, 5, 110]), DEFAULTS) == pytest.approx([4, 1.5, 5])


def test_a_node_without_a_past_keeps_its_profile_and_is_nobodys_peer():
    left = LEARNT.without(np.arange(5) == 1)
    assert (left.known[1], left.gain[1], left.profile) == (False, 1, LEARNT.profile)
    assert set(left.peers.index[0]) == {-1, 2, 3, 4}


def test_what_was_learnt_stands_and_only_a_node_without_a_past_is_learnt_anew():
    newer = replace(LEARNT, offset=LEARNT.offset + 5, history=LEARNT.history + 5)
    both = replace(LEARNT, known=np.arange(5) != 1).completed(newer)
    assert both.offset - LEARNT.offset == pytest.approx([0, 5, 0, 0, 0])
    assert (both.history == LEARNT.history).all()


def test_a_difference_of_angles_wraps_and_no_other_does():
    differences = [Fleet(column(0), angle=angle).less(np.array(359), 1) for angle in (True, False)]
    assert differences == [-2, 358]
    far = replace(LEARNT, offset=np.array([0, 0, 0, 0, 359]), gain=np.ones(5))
    assert [Distances(far, angle, DEFAULTS).nearest[4] for angle in (True, False)] == [1, 359]


def test_a_node_without_a_past_is_near_no_other():
    nearest = Distances(replace(LEARNT, known=np.arange(5) < 1), False, DEFAULTS).nearest
    assert np.isnan(nearest).all()


def test_a_baseline_for_some_nodes_alone():
    baseline = Baseline(np.repeat([0, 1], 5), [LEARNT, LEARNT]).only_for([6])
    assert baseline.groups.tolist() == [-1] * 5 + [0] * 5
    assert baseline.parts[0].known.tolist() == [False, True, False, False, False]


def test_a_given_group_takes_the_past_of_most_of_its_nodes():
    baseline, fleet = Baseline(np.repeat([0, 1, -1], 5), [LEARNT, LEARNT]), Fleet(rooms(15))
    owner = Owner(groups={0: 0, 5: 0, 6: 0, 10: 1, 11: 1})
    mixed, new, *_ = form_groups(fleet, baseline, owner, DEFAULTS)
    assert (mixed.baseline.known.tolist(), new.baseline) == ([False, True, True], None)


def test_a_node_with_a_wild_gain_has_no_vote_and_a_last_voter_has_no_deviation():
    for gain in 0.1, 10:
        fleet, voting = Fleet(column(1, 7)), np.ones((2, 1), dtype=bool)
        found = calibrate(fleet, np.zeros(2), np.array([1, gain]), voting, DEFAULTS)
        assert found.level[0] == 1
        assert np.isnan(found.deviations).ravel().tolist() == [True, False]


def compared(readings, baseline, **more):
    return compare(Fleet(readings, **more), baseline, readings == readings, DEFAULTS)


def test_an_expected_reading_lies_within_the_limits_and_an_angle_within_a_turn():
    limits = replace(LEARNT.profile, floor=np.full(5, 18.0), ceiling=np.full(5, 22.0))
    expected = compared(changed(rooms(), np.s_[:, 0], NAN), replace(LEARNT, profile=limits))[0]
    assert (expected[:, 1:].min(), expected[:, 1:].max()) == (18, 22)
    assert np.isnan(expected[:, 0]).all()
    assert compared((rooms() - 20) % 360, LEARNT, angle=True).expected.min() >= 0


def test_an_absurd_reading_has_a_finite_score_and_does_not_bias_its_peers():
    for absurd in 1e100, -1e100:
        scores = compared(column(absurd, 20, 20, 20, 20), LEARNT).scores
        assert np.isfinite(scores).all() and np.abs(scores[1:]).max() < 3


def test_few_rows_make_short_blocks_and_rounds_apart_show_no_jitter():
    assert [block_count(rows, DEFAULTS) for rows in (0, 5, 40, 80, 4000)] == [1, 5, 12, 20, 64]
    assert np.isnan(jitters(np.zeros(3), np.array([0, 1, 5]))).tolist() == [True, False, True]


LEVEL = np.broadcast_to(np.linspace(0, 1, 3600), (3, 3600))
WHITE = RNG(0).normal(size=LEVEL.shape)


@pytest.mark.parametrize(
    ("deviation", "lowest", "highest"),
    [
        (column(1, 1, 10), 1, 1),
        (np.where(LEVEL > 0.99, 10, 1), 1, 1.35),
        (np.where(LEVEL > 0.985, 0.1, 1), 1, 0.9),
        (np.where(LEVEL > 0.985, 30, np.where(LEVEL > 0.9, 4, 1)), 1, 10),
        (np.where(LEVEL > 0.985, 4.5, np.where(LEVEL > 0.9, 3, 1)), 1, 4.5),
        (np.where(LEVEL < 0.1, 0, np.where(LEVEL > 0.9, 100, 1)), 0.28, 23),
    ],
    ids=["a noisy node", "an episode", "a quiet top", "both", "growing", "extremes"],
)
def test_the_noise_at_the_lowest_and_the_highest_level(deviation, lowest, highest):
    noise = noise_curve(WHITE * deviation, LEVEL, 1e-9)[1]
    assert noise[[0, -1]] == pytest.approx([lowest, highest], rel=0.2)


@np.errstate(all="raise")
def test_an_exact_log_has_the_least_noise_and_gives_no_warning():
    for level in LEVEL, 0 * LEVEL:
        assert set(noise_curve(0 * WHITE, level, 0.5)[1]) == {0.5}


def test_several_nodes_are_a_share_of_many_and_half_of_a_few():
    assert [among_several(np.arange(n), DEFAULTS) for n in (0, 3, 11, 201)] == [0, 1, 8, 190]


def allowance(offsets, wanders=0.0, past=0, accepted=False, gain=1.0):
    """That of the first node, where the signal's deviation is 3 and the noise's is 0.1."""
    history = np.outer(np.arange(5) == 0, wanders / 1.4826 * (-1) ** np.arange(64))
    baseline = replace(
        LEARNT,
        offset=np.array(offsets) - (gain - 1) * 20 * (np.arange(5) == 0),
        gain=np.array([gain, 1, 1, 1, 1]),
        history=history,
        renewed=np.where(accepted, np.zeros(5), NAN),
    )
    return Distances(baseline, False, DEFAULTS).allowance(past)[0]


@pytest.mark.parametrize(
    ("offsets", "more", "wanted"),
    [
        ([0, 0.1, 0.2, 0.3, 0.4], {}, 0),
        ([0, 0.1, 0.2, 0.3, 0.4], {"wanders": 1.1}, 5.5),
        ([0, 1, 2, 3, 4], {}, 5),
        ([0, 0.25, 0.5, 0.75, 1], {}, 0),
        ([0, 0.1, 0.2, 0.3, 0.4], {"wanders": 1}, 5),
        ([0, 1, 2, 3, 4], {"past": 1e5, "wanders": 0.08}, 0),
        ([0, 0.1, 2, 3, 4], {}, 5),
        ([-2, 1, 2, 3, 4], {}, 15),
        ([-2, 1, 2, 3, 4], {"accepted": True}, 5),
        ([0, 1, 2, 3, 4], {"past": 1e5}, 0),
        ([0, 1, 2, 3, 4], {"past": 1e5, "wanders": 0.2}, 5),
        ([0, 0.1, 9, 9.1, 9.2], {"past": 1e5}, 45),
        ([0, 0.1, 9, 9.1, 9.2], {"accepted": True}, 0),
    ],
)
def test_how_much_a_place_could_explain(offsets, more, wanted):
    assert allowance(offsets, **more) == pytest.approx(wanted, rel=0.1)


def test_a_steady_node_with_another_gain_has_a_place_of_its_own():
    assert allowance([0, 1, 2, 3, 4], past=1e5, gain=1.3) > 0
