"""What each number of a released state of `trust` becomes, on hand-made states."""

import numpy as np
import pytest

from truefuse.methods import NodeState
from truefuse.methods.trust.migration import migrate

BELOW = [0.0, 0.0, 0.5, 0.0]
NODE_1 = {"fit": [1, 2], "below": BELOW, "pivots": [4, 0], "typical noise": [2], "age": [10]}
LINK_1 = {"readings": [90], "noise": [8], "quick pull": [1, 1], "estimate doubt": [0.25]}
NODE_2 = {"fit": [1, 2], "below": BELOW, "pivots": [4, 1], "noise": [4]}
LINK_2 = {
    "readings": [10],
    "level": [3],
    "slow mass": [0.5],
    "slow below": BELOW,
    "slow pivots": [2, 0.5],
    "slow fit": [0.5, 0],
}


def migrated(version, node=None, link=None):
    """The memories of a node of two like links, and those of one link."""
    usual_node, usual_link = (NODE_1, LINK_1) if version == 1 else (NODE_2, LINK_2)
    links = dict.fromkeys("ab", usual_link | (link or {}))
    new = migrate(NodeState("trust", [1, 2], usual_node | (node or {}), links, version), 3)
    assert all(np.isfinite(v).all() for v in (new.memories | new.links["a"]).values())
    return new.memories, new.links["a"]


def test_version_2_keeps_all_that_it_had_and_is_reviewed_at_the_next_reading():
    node, link = migrated(2)
    assert node.items() >= NODE_2.items() and link.items() >= LINK_2.items()
    assert (node["unreviewed"], link["quick standing"], link["share"]) == ([8], [1], [1])
    assert (node["regularised below"], node["regularised pivots"]) == (BELOW, [4, 1])


@pytest.mark.parametrize(("pivot", "projection"), [(1, 0), (0, 1), (1e-30, 1)])
@pytest.mark.parametrize("name", ["weak", "unknown"])
def test_only_the_direction_that_the_readings_left_open_is_weak(name, pivot, projection):
    node, _ = migrated(2, {"pivots": [4, pivot]})
    lower = np.eye(2) + np.reshape(node[f"{name} below"], (2, 2))
    inverse, direction = np.linalg.inv(lower), np.array([-1, 2]) / 5**0.5
    damping = inverse.T * np.divide(node[name], node[f"{name} pivots"]) @ inverse
    assert damping == pytest.approx(projection * np.outer(direction, direction), abs=1e-6)


@pytest.mark.filterwarnings("error")
def test_an_empty_state_of_version_1_raises_no_warning():
    assert migrate(NodeState("trust", [1, 2], {}, {}, 1), 3).links == {}


def test_a_links_own_fit_is_the_nodes_plus_its_fit_of_the_residuals():
    _, link = migrated(2)
    lower = np.eye(2) + np.reshape(BELOW, (2, 2))
    information = 10 * lower @ np.diag([4, 1]) @ lower.T
    assert np.linalg.solve(lower.T, link["stable fit"]) == pytest.approx([2, 2])
    assert link["stable inverse"] == pytest.approx(np.diag(np.linalg.inv(information)))
    assert link["stable trace"] == pytest.approx([np.trace(information)])


@pytest.mark.parametrize(
    ("noise", "level", "variance"), [(4, 3, 12), (4, 0.1, 4), (0, 1, 1e-100)], ids=str
)
def test_a_links_own_noise_is_at_least_the_typical_one(noise, level, variance):
    _, link = migrated(2, {"noise": [noise]}, {"level": [level]})
    assert link["stable log noise"] == pytest.approx([np.log(variance)])


@pytest.mark.parametrize(("readings", "stable", "reactive"), [(1, 1, 1), (10, 10, 2), (99, 25, 2)])
def test_an_own_fit_is_worth_no_more_readings_than_the_link_had_sent(readings, stable, reactive):
    _, link = migrated(2, link={"readings": [readings]})
    assert (link["stable mass"], link["reactive mass"]) == ([stable], [reactive])


@pytest.mark.parametrize("empty", ["readings", "slow mass"])
def test_a_link_that_had_no_fit_gets_none(empty):
    assert "stable fit" not in migrated(2, link={empty: [0]})[1]


@pytest.mark.parametrize(
    ("below", "pivots", "inverse"), [([0] * 4, [2, 0], [0.025, 0]), (BELOW, [0, 0.5], [0, 0.1])]
)
def test_a_link_gets_no_vote_on_a_coefficient_that_it_had_not_seen(below, pivots, inverse):
    _, link = migrated(2, link={"slow below": below, "slow pivots": pivots})
    assert link["stable inverse"] == pytest.approx(inverse)


def test_version_1_gives_its_fit_to_every_candidate():
    node, _ = migrated(1)
    assert (node["fit"], node["fits"], node["below"]) == ([1, 2], [1, 2] * 3, BELOW)
    assert (node["ages"], node["noise"]) == ([10] * 3, [2])
    assert migrated(1, {"age": [-1]})[0]["ages"] == [0] * 3


def test_version_1_shares_its_information_among_the_links_and_keeps_their_pulls():
    _, link = migrated(1)
    assert (link["quick below"], link["quick pivots"]) == (BELOW, [0.5, 0])
    assert (link["quick fit"], link["estimate doubt"], link["readings"]) == ([2, 0], [0.25], [20])
    assert migrated(1, link={"readings": [5]})[1]["readings"] == [5]
    assert "quick fit" not in migrated(1, link={"readings": [0]})[1]


@pytest.mark.parametrize(("noise", "level"), [(0, 1), (8, 4), (1e9, 1000)])
def test_the_noise_level_of_a_link_of_version_1_is_bounded(noise, level):
    assert migrated(1, link={"noise": [noise]})[1]["level"] == [level]
