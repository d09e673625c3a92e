"""The steps by which a baseline is learnt."""

from dataclasses import replace
from types import SimpleNamespace as Stub

import numpy as np
import pytest
from diagnosis.profiles import plain_profile
from small_fleets import (
    AT,
    NAN,
    OTHERS,
    ROOMS,
    add,
    marked,
    noise,
    put,
)

from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt import learning
from truefuse.diagnosis.learnt.learning import fit_lines, learn_baseline, noise_curve
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
WHITE = noise(1, (5, 2048))
ROWS = np.arange(2048)


def learnt(readings, sound=True, **profile):
    nodes, sound = len(readings), (readings == readings) & sound
    profile = plain_profile(nodes, **profile)
    return learn_baseline(Fleet(readings), AT, sound, profile, np.ones(nodes), None, DEFAULTS)


def test_a_node_is_not_calibrated_without_peers_or_on_nine_rows():
    assert not learnt(put(NAN, 0, 100, OTHERS, put(NAN, 100))).known[0]
    brief = learnt(put(NAN, 9, into=put(2 * ROOMS[0], 0)))
    assert (brief.known[0], brief.offset[0], brief.gain[0]) == (False, 0, 1)


def test_the_range_of_a_node_is_that_of_its_sound_readings():
    assert learnt(put(99, 400), ~marked(AT[400:])).ranges[0, -1] < 30


def test_the_noise_of_an_exact_log_is_a_billionth_of_its_level():
    assert learnt(ROOMS[[0] * 3], resolution=0, high=1e9).noise == pytest.approx(1)


def test_of_two_nodes_a_noisy_stretch_does_not_set_the_noise():
    assert learnt(add(noise(5, 180), 300)[:2]).usual_noise < 0.2


def test_a_new_node_is_calibrated_against_the_known_ones():
    def line(signal, new, offset, gain):
        fleet, rows = Fleet(np.array([new, signal, signal])), np.ones((3, 480), dtype=bool)
        known = np.array([False, True, True])
        given = Stub(known=known, offset=offset * known, gain=np.where(known, gain, 1.0))
        return [own[0] for own in fit_lines(fleet, rows, rows, given, DEFAULTS)]

    assert line(ROOMS[0], ROOMS[0] + 1, offset=5.0, gain=2) == pytest.approx([6, 2], rel=0.05)


def test_a_known_node_does_not_give_way_to_a_new_one():
    """If both gave way, they would meet halfway: at an offset of 4, or a gain of 4/3."""
    signal, rows = np.sin(AT), np.ones((2, 480), dtype=bool)
    given = Stub(known=np.array([True, False]), offset=np.zeros(2), gain=np.ones(2))
    offset, _ = fit_lines(Fleet(np.array([signal, signal + 8])), rows, rows, given, DEFAULTS)
    _, gain = fit_lines(Fleet(np.array([signal, 2 * signal])), rows, rows, given, DEFAULTS)
    assert offset[1] > 5 and gain[1] > 1.5


def test_a_nodes_own_noise_does_not_shrink_its_gain():
    level = np.tile(np.sin(ROWS), (5, 1))
    part = Stub(level=level, deviations=0.5 * level + WHITE * np.c_[[1, 0, 0, 0, 0]])
    assert learning._line(part, level == level, DEFAULTS)[1][0] == pytest.approx(0.5, abs=0.1)


def test_noisy_peers_do_not_shrink_the_gain_of_a_quiet_node():
    level = np.tile(np.sin(ROWS), (5, 1))
    part = Stub(level=level, deviations=0.5 * level + WHITE * np.c_[[0, 1, 1, 1, 1]])
    assert learning._line(part, level == level, DEFAULTS)[1][0] == pytest.approx(0.5, abs=0.05)


def test_brief_quiet_spells_do_not_set_a_nodes_own_noise():
    residuals = WHITE.copy()
    residuals[0, ROWS // 32 % 3 > 0] *= 5
    assert learning._own_noise(residuals, 0.01, DEFAULTS)[0] > 3


def test_only_a_stretch_that_is_far_noisier_than_most_is_left_out():
    kept = learning._without_noisy_stretches(np.array([[1.0, 1, 4, 1, 6, 1, 1, 1]]), DEFAULTS)
    assert np.flatnonzero(np.isnan(kept)).tolist() == [4]


def test_a_constant_signal_has_one_level():
    assert len(noise_curve(WHITE, 0 * WHITE, 0.01)[0]) == 1


def test_the_very_top_of_a_long_log_does_not_set_the_highest_noise():
    level = np.tile(ROWS, (5, 1))
    sizes = np.select([level > 2040, level > 1800], [6, 3], 1)
    assert noise_curve(sizes, level, 0.01)[1][-1] == pytest.approx(3 * 1.4826, rel=0.01)


def test_a_log_that_is_exact_but_for_its_highest_levels_has_noise_there():
    assert noise_curve(1.0 * (AT[None] > 420), AT[None], 0.1)[1][-1] > 1


LEARNT = replace(learnt(ROOMS), levels=np.array([0, 2048]), noise=np.ones(2))


@pytest.fixture
def refined(monkeypatch):
    def from_scores(scores):
        monkeypatch.setattr(learning, "compare", lambda *_: Stub(scores=scores))
        level = np.broadcast_to(ROWS, scores.shape)
        return learning._refined(LEARNT, Fleet(scores), scores == scores, level, 0.01, DEFAULTS)

    return from_scores


def test_the_noise_is_learnt_again_and_gaussian_scores_have_no_tail(refined):
    found = refined(2 * WHITE)
    assert (found.usual_noise, found.tail) == pytest.approx((2, 1), rel=0.1)
    assert refined(np.sign(WHITE)).extreme == DEFAULTS.outlier


def test_tails_come_from_rounds_with_a_majority_if_there_are_any(refined):
    scores = WHITE.copy()
    scores[:2, ::20], scores[2:, ::20] = 20, NAN
    assert refined(scores[:3]).tail < 1.2
    assert refined(5 * WHITE[:2]).tail == pytest.approx(5, rel=0.15)


def test_heavy_tails_in_one_stretch_count_only_in_a_group_with_a_majority(refined):
    scores = np.where((ROWS < 500) & (ROWS % 10 == 0), 20, WHITE)
    assert refined(scores).tail > 5 and refined(scores[:2]).tail < 1.2


def test_the_extreme_score_is_never_below_the_usual_ones(refined):
    assert refined(np.full((2, 2048), 10.0)).extreme == 10
