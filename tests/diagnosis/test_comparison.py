"""Which peers a reading is predicted from."""

from dataclasses import replace
from types import SimpleNamespace as Stub

import numpy as np
import pytest
from small_fleets import (
    NAN,
    ROOMS,
    inspected,
    noise,
)

from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.comparison import _from_sound_peers, calibrate, compare
from truefuse.diagnosis.learnt.peers import Peers, learn_peers
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
PEERS = learn_peers(noise(0.1, (4, 2000)), DEFAULTS)
LEARNT = inspected(ROOMS).baseline


def predicted(deviations, voting=(1, 1, 1, 1), extreme=5):
    """For the last node, where the noise's deviation is 1."""
    baseline = Stub(peers=PEERS, usual_noise=1, extreme=extreme)
    arrays = np.c_[deviations] * 1.0, np.c_[list(voting)] > 0, np.ones((4, 1))
    return _from_sound_peers(*arrays, baseline, DEFAULTS)[0][-1, 0]


def test_a_peer_is_set_aside_if_it_has_no_vote_or_is_far_off():
    assert predicted([2, 0, 0, 0], voting=[0, 1, 1, 1]) == predicted([9, 0, 0, 0]) == 0


def test_a_peer_is_kept_within_the_usual_tails_or_if_only_one_other_is_left():
    assert predicted([2.8, 0, 0, 0], extreme=1) > 0
    assert predicted([9, 0, 0, 0], extreme=30) > 0
    assert predicted([9, NAN, NAN, 0]) > 0


def test_a_node_without_a_vote_does_not_shield_a_wrong_peer():
    assert predicted([9, 99, 0, 0], voting=[1, 0, 1, 1]) == 0


def test_only_the_strongest_among_its_peers_is_set_aside():
    assert PEERS.strongest(np.array([1.0, 3, 2, 0])).tolist() == [False, True, False, False]


def test_an_angle_has_no_level():
    voting = np.ones(ROOMS.shape, dtype=bool)
    part = calibrate(Fleet(ROOMS, angle=True), np.zeros(5), np.ones(5), voting, DEFAULTS)
    assert not part.level.any()


def test_under_a_formula_each_node_has_the_noise_of_its_own_level():
    peers = Peers(np.full_like(LEARNT.peers.index, -1), LEARNT.peers.covariance)
    ones, formula = np.ones(5), np.c_[[0.0, 0, 0, 0, 10]]
    baseline = replace(LEARNT, peers=peers, offset=0 * ones, gain=ones, own_noise=ones)
    baseline = replace(baseline, levels=np.array([0, 10]), noise=np.array([1, 4]))
    fleet = Fleet(formula + np.c_[[0, 0, 0, 4, 4]], formula)
    assert compare(fleet, baseline, formula >= 0, DEFAULTS).scores[3:, 0].tolist() == [4, 1]
