"""How far nodes stand from each other, and what a place could explain."""

from dataclasses import replace

import numpy as np
import pytest
from diagnosis.profiles import plain_profile
from small_fleets import (
    ROOMS,
    inspected,
)

from truefuse.diagnosis.learnt.distances import Distances
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
LEARNT = replace(inspected(ROOMS).baseline, spread=3, offset=np.zeros(5), gain=np.ones(5))


def distances(**baseline):
    return Distances(replace(LEARNT, **baseline), False, DEFAULTS)


def test_in_a_large_group_one_close_node_is_not_enough():
    offset = np.array([0, 0] + [5] * 10)
    many = distances(offset=offset, gain=np.ones(12), known=np.ones(12, dtype=bool))
    assert many.nearest[:3].tolist() == [5, 5, 0]


def test_the_median_of_a_long_block_has_the_noise_of_its_sampled_rows():
    history = np.outer(np.arange(5) == 0, 0.1 * (-1) ** np.arange(64))
    assert distances(history=history, jitter=np.ones(5), block_length=1e4).wander[0] == 0


def test_the_usual_distance_is_at_least_the_wander_and_the_noise_at_least_a_step():
    found = distances(profile=plain_profile(5, resolution=1))
    found.wander = np.full(5, 2)
    assert (found.usual, found.noise) == (2, 1)


def test_a_node_without_peers_shares_no_place():
    alone = distances(known=np.arange(5) == 0)
    alone.wander = np.full(5, 0.01)
    assert not alone.in_one_place[0]
    assert alone.allowance(past=1e6)[0] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("given", "past", "wanted"),
    [
        ({"nearest": [2, 0, 0, 0, 0]}, 0, 10),
        ({"wander": [0, 1, 1, 1, 1]}, 1e6, 5),
        ({"wander": [9, 0, 0, 0, 0], "to_majority": [5, 0, 0, 0, 0]}, 0, 45),
    ],
    ids=["far from its nearest", "steady among nodes that wander", "elsewhere, and wandering"],
)
def test_what_the_first_nodes_place_could_explain(given, past, wanted):
    found = distances()
    vars(found).update({name: np.array(own, dtype=float) for name, own in given.items()})
    assert found.allowance(past)[0] == wanted
