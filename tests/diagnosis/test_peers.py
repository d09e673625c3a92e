"""The weights of a node's peers."""

import numpy as np
import pytest
from small_fleets import NAN, noise, put

from truefuse.diagnosis.learnt.peers import PEERS, Peers, learn_peers
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def independent(nodes):
    """Each has the next as its only peer, which predicts it as well as the median does."""
    index = np.full((nodes, PEERS), -1)
    index[:, 0] = np.roll(np.arange(nodes), -1)
    return Peers(index, np.tile(np.eye(PEERS + 1), (nodes, 1, 1)))


@pytest.mark.parametrize(("nodes", "weight"), [(PEERS + 1, 1), (PEERS + 2, 0.5)])
def test_the_median_takes_a_share_of_the_weight_only_in_a_large_group(nodes, weight):
    assert independent(nodes).with_all[0][0, 0] == pytest.approx(weight)


def test_an_empty_place_among_the_peers_is_not_the_last_node():
    peers = independent(4)
    peers.index[1, 1] = 0
    predicted, _ = peers.predict(np.c_[[0.0, 1, 0, 9]], np.ones((4, 1), dtype=bool))
    assert predicted[0] == pytest.approx(1)


def test_a_prediction_without_peers_is_never_more_precise_than_with_them():
    peers = independent(3)
    peers.covariance[:, -1, -1] = 0.25
    assert (peers.predict(np.zeros((3, 1)), np.zeros((3, 1), dtype=bool))[1] == 1).all()


def test_two_peers_that_share_no_rows_are_not_taken_for_copies_of_each_other():
    deviations = put(NAN, 0, 240, 2, put(NAN, 240, None, 1, noise(1, (3, 480))))
    covariance = learn_peers(deviations, DEFAULTS).covariance[0]
    assert covariance[0, 1] == pytest.approx(covariance[0, 0] / 2, rel=0.2)
