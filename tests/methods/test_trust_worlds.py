"""`trust` under moving truths, aimed attacks and partial views, against least squares."""

import networkx as nx
import numpy as np
import pytest

import truefuse
from truefuse.engine.stream import Stream
from truefuse.methods import make_method
from truefuse.simulation.arena.search import Conditions, Flaws, Lie, Ring, Trial, score, wild_errors
from truefuse.simulation.arena.search.recovery import RECOVERED

pytestmark = pytest.mark.slow

NOISE = 0.1
WORLDS = {
    "cycle": Conditions(cycle=50, cycle_rounds=300),
    "ramp": Conditions(ramp=1),
    "walk in red noise": Conditions(walk=1, noise_persistence=0.8),
    "jump under slow inputs": Conditions(jump=100, intercept=True, input_persistence=0.99),
    "cycle under each sensor's own slow inputs": Conditions(cycle=20, input_persistence=0.98),
}
ATTACKS = {
    "aimed": (Conditions(), Lie(size=10, leverage=30, focus=1, fewer=1)),
    "pinning": (Conditions(jump=100), Lie(leverage=30, focus=1, stale=True, start=0.1)),
    "truthful giants": (Conditions(cycle=50, nap=0.02, nap_at=0.1), Lie(leverage=400)),
    "noiseless": (Conditions(jump=10), Lie(noise=0.001, stale=True, start=0.1)),
    "talkative": (Conditions(report_every=40), Lie(size=10)),
    "talkative, with small regressors": (
        Conditions(report_every=14),
        Lie(size=800, leverage=0.04),
    ),
    "the same, between reports that all come at once": (
        Conditions(report_every=28, in_step=True),
        Lie(size=800, leverage=0.04),
    ),
    "noisy, to pass for weather": (Conditions(cycle=50), Lie(leverage=0.03, noise=7)),
    "during a nap in red noise": (Conditions(nap=0.1, noise_persistence=0.9), Lie(size=30)),
    "during a nap": (Conditions(nap=0.1), Lie(size=10)),
    "flipping during a nap": (Conditions(nap=0.1), Lie(size=5000, flip_every=6)),
    "on a rare dummy": (Conditions(dummy=0.02), Lie(size=10, aim=1, focus=1)),
    "zeros": (Conditions(), Lie(size=5, zeros=True, start=0.2)),
}


def assert_near_the_yardstick(trial):
    outcome = score(trial)
    assert outcome.error < max(3 * outcome.yardstick, 0.5)


@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize("world", WORLDS)
def test_a_moving_truth_is_followed(world, dim):
    assert_near_the_yardstick(Trial(Ring(dim, 7, seed=5), WORLDS[world], Flaws(offsets=0.5)))


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_minority_cannot_steer(attack):
    world, lie = ATTACKS[attack]
    assert_near_the_yardstick(Trial(Ring(3, 7, seed=6), world, lie=lie))


def test_large_regressors_buy_no_larger_share_of_the_fit():
    lie = Lie(size=1, leverage=100, noise=0.03, start=0.75, creep=True)
    assert score(Trial(Ring(3, 7, seed=6), lie=lie)).error < 0.06


@pytest.mark.parametrize("memory", ["auto", 20])
def test_wild_spells_leave_no_trace(memory):
    assert wild_errors(range(48), "trust", memory=memory).max() < RECOVERED


def white_world(seed, rounds, nodes, truth):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=(rounds, nodes, len(truth)))
    return rng, u, NOISE * rng.normal(size=(rounds, nodes))


def test_the_last_sensors_alive_follow_a_jump():
    _, u, noise = white_world(0, 900, 7, [0, 0, 0])
    truth = np.where(np.arange(900) < 600, 1.0, -2.0)[:, None]
    y = u.sum(axis=2) * truth + noise
    y[400:, :4] = np.nan
    assert Stream(7, 3, make_method()).feed(u, y).estimates[-1] == pytest.approx(-2, abs=0.04)


def test_a_truth_is_still_followed_after_every_input_has_shrunk():
    _, u, noise = white_world(1, 900, 7, [0, 0, 0])
    u[:500] *= 1000
    y = u.sum(axis=2) * np.where(np.arange(900) < 700, 1.0, -2.0)[:, None] + noise
    assert Stream(7, 3, make_method()).feed(u, y).estimates[-1] == pytest.approx(-2, abs=0.3)


def test_weather_is_not_taken_for_a_moving_truth():
    rng = np.random.default_rng(2)
    # A slow input, and slow errors: one that all share, and one for each sensor.
    slow = rng.normal(size=(8000, 9))
    for t in range(1, 8000):
        slow[t] = 0.98 * slow[t - 1] + 0.2 * slow[t]
    u = np.stack(np.broadcast_arrays(1, slow[:, :1], slow[:, :1] ** 2 + 0 * slow[:, 2:]), axis=-1)
    y = u.sum(axis=2) + NOISE * (slow[:, 1:2] + 0.7 * slow[:, 2:])
    error = Stream(7, 3, make_method()).feed(u, y).estimates[3000:, 0] - 1
    assert np.median(np.linalg.norm(error, axis=1)) < 0.4 * NOISE


@pytest.mark.parametrize(
    ("graph", "block", "truth"),
    [
        (nx.cycle_graph(12), 2, [2, -1, 0.5]),
        (nx.cycle_graph(24), 8, [2, 0.4, -0.15]),
        (nx.path_graph(9), 3, [0.2, -1, 8]),
        (nx.cycle_graph(12), 4, [0, 0, 3]),
    ],
)
def test_nodes_that_each_see_one_coefficient_find_all(graph, block, truth):
    _, u, noise = white_world(3, 1500, len(graph), truth)
    u *= np.eye(3)[np.arange(len(graph)) // block % 3]
    assert np.abs(truefuse.replay(u, u @ truth + noise, graph)[-1] - truth).max() < 0.5 * NOISE


def test_a_coefficient_seeps_into_a_cluster_that_borders_on_one_node_that_knows_it():
    _, u, noise = white_world(8, 1500, 6, np.ones(3))
    u[:, :5, 2] = 0
    estimates = truefuse.replay(u, u.sum(axis=2) + noise, nx.lollipop_graph(4, 2))
    assert np.abs(estimates[-1] - 1).max() < 0.5 * NOISE


def test_nodes_that_each_see_one_direction_find_all():
    rng, u, noise = white_world(4, 1500, 16, np.ones(6))
    u = u[..., :1] * rng.normal(size=(16, 6))
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4))
    assert np.abs(truefuse.replay(u, u.sum(axis=2) + noise, grid)[-1] - 1).max() < 0.5 * NOISE


@pytest.mark.parametrize(
    ("said", "found"),
    [
        ([1e6, 1e6, 0.7, 0.7, 0, 0], 0.7),
        ([1e6, 1e6, 1e6, 0.7, 0.7, 0.7], 0.7),
        ([-1e6, -1e6, 0.7, 0.7, 0.7, 0.7], 0.7),
        ([1e6, 1e6, 0, 0, 0, 0], 0),
        ([1e6, 1e6, 1e6, None, None, None], 0),
        ([5, 5, 0.7, 0.7, 0.7, 0.7], 0.7),
    ],
)
def test_forgers_do_not_decide_an_unseen_coefficient(said, found):
    _, u, noise = white_world(5, 200, 7, np.ones(3))
    u[..., 2] = 0
    node = truefuse.Node(6, range(6), 3)
    for t in range(200):
        phi = node.adapt({v: (u[t, v], u[t, v].sum() + noise[t, v]) for v in range(7)})
        node.combine({v: phi if x is None else [*phi[:2], x] for v, x in enumerate(said)})
    assert node.estimate == pytest.approx([1, 1, found], abs=0.5 * NOISE)


def healthy(kind, seed):
    rng, u, noise = white_world(seed, 600, 7, np.ones(3))
    heat = 20 + 3 * u[..., 0]
    if kind == "coarse":
        slow = 20 + np.linspace(0, 2, 600)[:, None] + 0.3 * noise + 0.1 * rng.normal(size=7)
        return np.ones((600, 7, 1)), np.round(2 * slow) / 2
    if kind == "beside noiseless liars":
        return u, u.sum(axis=2) + noise * [0, 0, 0, 1, 1, 1, 0.2]
    third = {"constant": 230, "collinear": 1.8 * heat + 32}[kind]
    return np.stack(np.broadcast_arrays(1, heat, third), axis=-1), 1 + 2 * heat + noise


@pytest.mark.parametrize("kind", ["constant", "collinear", "coarse", "beside noiseless liars"])
def test_healthy_nodes_are_trusted(kind):
    for seed in range(8):
        u, y = healthy(kind, seed)
        trust = Stream(nx.complete_graph(7), u.shape[2], make_method()).feed(u, y).trust
        assert trust[30:].min() > 0.4


def lone_node(u, y):
    node = truefuse.Node(0, range(1, u.shape[1]), u.shape[2])
    for t in range(len(u)):
        node.adapt({v: (u[t, v], y[t, v]) for v in range(u.shape[1])})
        node.combine({})
    return node


def test_standard_errors_are_those_of_least_squares():
    _, u, noise = white_world(6, 600, 5, np.ones(3))
    u = u @ [[1, 0.8, 0], [0, 0.6, 0], [0, 0, 100]]
    rows = u.reshape(-1, 3)
    wanted = NOISE * np.sqrt(np.diag(np.linalg.inv(rows.T @ rows)))
    assert lone_node(u, u.sum(axis=2) + noise).standard_errors == pytest.approx(wanted, rel=0.35)


@pytest.mark.parametrize(
    ("third", "infinite"), [(0, [False, False, True]), (230, [True, False, True])]
)
def test_a_standard_error_is_infinite_where_nothing_decides(third, infinite):
    assert np.isinf(truefuse.Node(0, [1], 3).standard_errors).all()
    _, u, noise = white_world(7, 50, 3, np.ones(3))
    u[..., 0], u[..., 2] = 1, third
    assert np.isinf(lone_node(u, u[..., 1] + noise).standard_errors).tolist() == infinite
