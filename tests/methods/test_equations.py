"""Every method against a plain transcription of its equations, through `replay` and `Node`."""

import networkx as nx
import numpy as np
import pytest
from methods import transcription

import truefuse
from truefuse.methods.combiners import COMBINERS
from truefuse.methods.gains import GAINS


def world(seed, dim=3, missing=0.0, rounds=25):
    rng = np.random.default_rng(seed)
    graph = nx.gnp_random_graph(9, 0.4, seed=seed)
    graph.add_node(9)  # hears nobody
    u = rng.normal(size=(rounds, 10, dim))
    y = u @ rng.normal(size=dim) / dim + 0.1 * rng.normal(size=(rounds, 10))
    y[:, 2] += 3
    y[rng.random(y.shape) < missing] = np.nan
    u[rng.random(u.shape) < missing / dim / 3] = np.inf
    return u, y, graph


def drive_nodes(u, y, graph, method, **options):
    degrees = {v: len(graph[v]) + 1 for v in graph}
    nodes = [truefuse.Node(v, graph[v], u.shape[2], method, degrees, **options) for v in graph]
    out = np.empty(u.shape)
    for t in range(len(u)):
        phi = [n.adapt({j: (u[t, j], y[t, j]) for j in [n.id, *n.neighbours]}) for n in nodes]
        out[t] = [n.combine({j: phi[j] for j in n.neighbours}) for n in nodes]
    return out


@pytest.mark.parametrize(("dim", "missing"), [(1, 0), (3, 0), (3, 0.4), (9, 0.1)])
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("nc-lms", {"step": 0.03}),
        ("dlms", {}),
        ("dlms", {"weights": "metropolis"}),
        ("sa-dlms", {"weights": "metropolis"}),
        ("au-dlms", {}),
        ("au-dlms", {"a": 0.9, "b": 1.5, "weights": "metropolis", "step": 0.1}),
    ],
)
def test_the_papers_methods(method, options, dim, missing):
    u, y, graph = world(dim, dim, missing)
    expected = transcription.run(u, y, graph, **transcription.PAPER[method] | options)
    for run in (truefuse.replay, drive_nodes):
        np.testing.assert_allclose(run(u, y, graph, method, **options), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("readings", ["own", "shared"])
@pytest.mark.parametrize("gain", GAINS)
def test_each_gain(gain, readings):
    u, y, graph = world(4, missing=0.1)
    options = {"gain": gain, "readings": readings, "a": 0.7, "power": 1.3}
    found = truefuse.replay(u, y, graph, "diffusion", **options)
    np.testing.assert_allclose(found, transcription.run(u, y, graph, **options), atol=1e-10)


@pytest.mark.parametrize("combiner", COMBINERS)
def test_each_combiner(combiner):
    u, y, graph = world(5)
    options = {"combiner": combiner, "gain": "huber", "liars": 2, "radius": 0.03}
    found = truefuse.replay(u, y, graph, "diffusion", **options)
    np.testing.assert_allclose(found, transcription.run(u, y, graph, **options), atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("memory", ["auto", 20])
def test_nodes_running_trust_equal_replay(memory):
    u, y, graph = world(6, missing=0.1, rounds=150)
    found = drive_nodes(u, y, graph, "trust", memory=memory)
    np.testing.assert_allclose(found, truefuse.replay(u, y, graph, memory=memory), atol=1e-9)


def test_links_with_zero_error_share_all_the_weight():
    node = truefuse.Node(0, [1, 2], dim=1, method="au-dlms")
    node.adapt({0: ([1], 0.5), 1: ([1], 0), 2: ([2], 0)})
    assert node.combine({1: [4], 2: [8]}) == [6]


def test_an_estimate_without_its_reading_has_no_weight():
    node = truefuse.Node(0, [1, 2], dim=1, method="au-dlms", a=1)
    node.adapt({1: ([1], 0.5)})
    assert node.combine({1: [4], 2: [8]}) == [4]
    phi = node.adapt({1: ([1], 4.5)})
    assert node.combine({2: [8]}) == phi != 4


@pytest.mark.parametrize("combiner", COMBINERS)
def test_a_node_that_hears_nothing_usable_keeps_its_estimate(combiner):
    node = truefuse.Node(0, [1, 2], dim=2, method="diffusion", combiner=combiner)
    node.adapt({0: ([1, 2], 3)})
    before = node.combine({})
    node.adapt({1: ([np.nan, 1], 1), 2: None})
    assert np.array_equal(node.combine({1: [np.inf, 0], 2: [0, np.nan]}), before)
    assert before.all()


def test_trust_without_liars_is_nearly_as_good_as_pooled_least_squares():
    rng = np.random.default_rng(7)
    excess = []
    for _ in range(20):
        u = rng.normal(size=(500, 8, 3)) @ rng.normal(size=(3, 3))
        y = u @ [1, 2, 3] + rng.normal(size=(500, 8))
        rows = u.reshape(-1, 3)
        found = truefuse.replay(u, y, nx.complete_graph(8), memory=np.inf)[-1, 0]
        best = np.linalg.lstsq(rows, y.ravel())[0]
        excess.append([np.mean((rows @ (x - [1, 2, 3])) ** 2) for x in (found, best)])
    ours, theirs = np.mean(excess, axis=0)
    assert theirs * 0.8 < ours < theirs * 2
